//! Kill and dead flags.

use mirfuzz_ir::{Function, RegFlags, RegOperand};

use crate::flow::Flow;
use crate::{phys, virt};

/// What a backward walk does with what it finds out about a flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Update {
    DropStale,
    SetExact,
}

impl Update {
    /// `ends` says that nothing needs the operand's value later.
    pub fn apply(self, operand: &mut RegOperand, ends: bool) {
        let flag = if operand.is_def() {
            RegFlags::DEAD
        } else {
            RegFlags::KILLED
        };
        if !ends {
            operand.flags.remove(flag);
        } else if self == Self::SetExact {
            operand.flags.insert(flag);
        }
    }
}

/// Flags every last read `killed` and every unread def `dead`, and nothing else.
///
/// It relies on the live-in lists, so repair first. Reserved registers, and physical registers
/// that no table describes, keep the flags that they have.
pub fn set_kill_and_dead_flags(function: &mut Function) {
    if function.tracks_liveness {
        let flow = Flow::new(function);
        virt::set_flags(function, &flow);
        phys::set_flags(function, &flow);
    }
}

pub(crate) fn mark_undef(operand: &mut RegOperand) {
    *operand = operand
        .with(RegFlags::UNDEF)
        .without(RegFlags::KILLED | RegFlags::INTERNAL);
}
