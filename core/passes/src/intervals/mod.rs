//! Live intervals: slot indexes, value numbers, PHI values and sub-ranges per lane mask.
//!
//! A pass opens the function in an [`Editor`], which gives instructions ids and slots that survive
//! edits, and brings the intervals of the registers that it touches up to date. What it leaves is
//! [`Kept`] for the next pass, and is compared with a fresh computation in between.

mod access;
mod compare;
mod components;
mod compute;
mod editor;
mod facts;
mod passages;
mod range;
mod repair;
mod slot;

use index_vec::IndexVec;
use mirfuzz_ir::{Function, PhysReg, VReg};

pub use access::{Access, copies_like_parts, mentioned, runs_in_order};
pub use components::Components;
pub use editor::{Bundle, Editor, NodeId};
pub use range::{Interval, Range, Segment, Span, SubRange, for_each_overlap, refine};
pub use slot::{Layout, Slot};

use crate::Error;

pub type Intervals = IndexVec<VReg, Interval>;
pub type Assignment = IndexVec<VReg, Option<PhysReg>>;

/// What the passes around register allocation hand to each other. Any other pass outdates it.
#[derive(Default)]
pub struct Kept {
    intervals: Option<Intervals>,
    /// The last pass changed some code or some interval.
    edited: bool,
    /// Made by the allocator, for the rewriter.
    pub assignment: Option<Assignment>,
}

impl Kept {
    /// Compares the live intervals that a pass kept up to date with fresh ones.
    pub fn check(&mut self, function: &Function) -> Result<(), Error> {
        match &self.intervals {
            Some(intervals) if std::mem::take(&mut self.edited) => {
                compare::compare(function, intervals)
            }
            _ => Ok(()),
        }
    }
}
