//! The built-in machine passes, from SSA form to scheduled code, with faults that can be switched on.
//!
//! - A *fault* is a known bug that a pass can be told to have. A *counter* counts one thing that a
//!   pass does.
//! - The *context* goes with one function through its passes. Its *fuel* ends a pass that loops.
//! - A *backend* is what the passes know of one target.
//! - A *live interval* says where a virtual register holds which value, by *slot* and by *lane*.
//!
//! The passes share no analysis with the judges, and so none of their mistakes.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

mod context;
mod counter;
mod driver;
mod error;
mod fault;
mod pass;

// What several passes share.
mod bundle;
mod edits;
mod effects;
mod intervals;
mod targets;
mod units;
mod values;

// The passes.
mod coalescer;
mod control_flow;
mod copy_propagation;
mod dead_code;
mod fold_operands;
mod greedy;
mod if_converter;
mod implicit_defs;
mod it_blocks;
mod load_store;
mod peephole;
mod phi_elimination;
mod pseudos;
mod rename_subregs;
mod rewriter;
mod scheduler;
mod two_address;

pub use counter::{Counter, Counters, Tally};
pub use driver::Driver;
pub use error::Error;
pub use fault::{Fault, Faults};
pub use pass::{PASSES, Pass, pipeline};
