//! Edits that keep a MIR function well-formed.
//!
//! - *Liveness* is what `killed`, `dead`, `undef` and `internal` flags, live-in lists and BUNDLE
//!   headers claim. A *repair* makes those claims true again.
//! - *Surgery* changes the control-flow graph, and keeps branches, PHIs and jump tables in step.
//! - A *guess* stands for a fact about a physical register that no table has.
//!
//! Edits of bundles and of control flow keep the structure right and leave liveness alone. Make
//! any number of them, or change the function directly, then call [`repair_liveness`] once.
//! Everything here takes any parsed function, with a target table or without.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

mod branches;
mod bundles;
mod flags;
mod flow;
mod implicit;
mod phys;
mod references;
mod renumber;
mod repair;
mod surgery;
mod virt;

pub use bundles::{bundle, rebuild_header, retain_insts, unbundle};
pub use flags::set_kill_and_dead_flags;
pub use implicit::spell_implicit_operands;
pub use renumber::renumber;
pub use repair::{Repair, recompute_live_ins, repair_liveness};
pub use surgery::{
    add_edge, bypass_blocks, merge_blocks, remove_blocks, remove_edges, split_block,
};
