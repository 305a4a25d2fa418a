//! The variables in scope, and what is known of their lanes.

use mirfuzz_ir::{LaneMask, Reg, Target};

use super::palette::{KindId, Part};

/// A variable, or a part of it. After allocation `reg` is the physical register of the whole.
#[derive(Clone, Copy)]
pub struct Place {
    pub reg: Reg,
    pub kind: KindId,
    pub part: &'static Part,
}

/// Which lanes of a value are defined. [`LaneMask::ALL`] stands for all, whatever the size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Content {
    /// On some path: worth reading.
    pub maybe: LaneMask,
    /// On every path: fit for a condition.
    pub surely: LaneMask,
}

impl Content {
    pub const DEFINED: Self = Self {
        maybe: LaneMask::ALL,
        surely: LaneMask::ALL,
    };
    pub const DOUBTFUL: Self = Self {
        maybe: LaneMask::ALL,
        surely: LaneMask::NONE,
    };
    pub const UNDEFINED: Self = Self {
        maybe: LaneMask::NONE,
        surely: LaneMask::NONE,
    };

    pub fn is_defined(self) -> bool {
        self.surely == LaneMask::ALL
    }

    /// What is known where two paths meet.
    pub fn meet(self, other: Self) -> Self {
        Self {
            maybe: self.maybe | other.maybe,
            surely: self.surely & other.surely,
        }
    }

    pub fn of_part(self, part: &Part, target: &Target) -> Self {
        let narrow = |lanes: LaneMask| match lanes & part.lanes {
            inside if inside == part.lanes => LaneMask::ALL,
            LaneMask::NONE => LaneMask::NONE,
            inside => target.lanes_in_part(part.sub, inside),
        };
        Self {
            maybe: narrow(self.maybe),
            surely: narrow(self.surely),
        }
    }

    /// The whole, after `value` is written to `part`.
    pub fn with_part(self, part: &Part, value: Self, target: &Target) -> Self {
        let widen = |lanes: LaneMask| match lanes {
            LaneMask::ALL | LaneMask::NONE => lanes & part.lanes,
            _ => target.lanes_in_whole(part.sub, lanes) & part.lanes,
        };
        let maybe = (self.maybe - part.lanes) | widen(value.maybe);
        let surely = (self.surely - part.lanes) | widen(value.surely);
        // The bits above such a part may have no lane that could be marked undefined.
        Self {
            maybe,
            surely: if part.clears_rest {
                LaneMask::NONE
            } else {
                surely
            },
        }
    }
}

/// What the enclosing control flow forbids.
#[derive(Clone, Copy, Default)]
pub struct Guard {
    /// The next round of a loop counts on these lanes being defined.
    pub kept: LaneMask,
    /// A scalar from outside a divergent region, which only some threads would see change.
    pub frozen: bool,
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub reg: Reg,
    pub kind: KindId,
    /// The lanes that a def reaches, be it only an `IMPLICIT_DEF`.
    pub reached: LaneMask,
    pub content: Content,
    pub guard: Guard,
    /// The lanes whose values nothing has read yet.
    pub unread: LaneMask,
    pub is_copy: bool,
}

impl Variable {
    /// Whether a value would be lost with it.
    pub fn is_unread(&self) -> bool {
        !self.unread.is_empty()
    }
}

/// Every variable here has a def on all paths. The latest written is last.
#[derive(Clone, Default)]
pub struct Pool(pub Vec<Variable>);

impl Pool {
    pub fn get(&self, reg: Reg) -> Option<&Variable> {
        self.0.iter().rfind(|variable| variable.reg == reg)
    }

    pub fn get_mut(&mut self, reg: Reg) -> Option<&mut Variable> {
        self.0.iter_mut().rfind(|variable| variable.reg == reg)
    }

    pub fn take(&mut self, reg: Reg) -> Option<Variable> {
        let position = self.0.iter().rposition(|variable| variable.reg == reg)?;
        Some(self.0.remove(position))
    }

    /// Keeps what holds on both paths.
    pub fn meet(&mut self, other: &Self) {
        self.0.retain_mut(|ours| {
            let Some(theirs) = other
                .get(ours.reg)
                .filter(|theirs| theirs.kind == ours.kind)
            else {
                return false;
            };
            // A physical register has to be live out of every predecessor.
            ours.reached = match ours.reg {
                Reg::Phys(_) => ours.reached & theirs.reached,
                _ => ours.reached | theirs.reached,
            };
            ours.content = ours.content.meet(theirs.content);
            ours.unread |= theirs.unread;
            true
        });
    }

    /// Lifts the guards that were set since `earlier`.
    pub fn restore_guards(&mut self, earlier: &Self) {
        for variable in &mut self.0 {
            variable.guard = earlier
                .get(variable.reg)
                .map(|old| old.guard)
                .unwrap_or_default();
        }
    }
}
