//! The built-in machine passes, from SSA form to scheduled code, with faults that can be switched on.
//!
//! This crate is internal to mirfuzz: its API may change in any release.
//!
//! It shares no analysis with the judges in `mirfuzz-check`, and so none of their mistakes.

mod context;
mod counter;
mod driver;
mod error;
mod fault;
mod pass;

pub use counter::{Counter, Counters, Tally};
pub use driver::Driver;
pub use error::Error;
pub use fault::{Fault, Faults};
pub use pass::{PASSES, Pass, pipeline};
