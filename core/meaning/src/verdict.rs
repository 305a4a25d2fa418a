//! What a comparison can say.

use std::fmt;

use super::Witness;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Equivalence {
    /// The pass left the function as it was, which tests nothing.
    Unchanged,
    /// The validator showed it for all paths and inputs.
    Proved,
    /// The interpreter saw no difference, and observed at least one defined lane.
    Agreed,
    Differs(Box<Witness>),
    /// Inconclusive, for the reason [`Obstacle::Suspect`]. The witness holds unless the pass knows
    /// more of an opcode than the judges do.
    Suspect(Box<Witness>),
    Inconclusive(Obstacle),
}

impl Equivalence {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Proved => "proved",
            Self::Agreed => "agreed",
            Self::Differs(_) => "differs",
            Self::Suspect(_) | Self::Inconclusive(_) => "inconclusive",
        }
    }

    /// Why it is inconclusive, if it is.
    pub fn obstacle(&self) -> Option<Obstacle> {
        match self {
            Self::Suspect(_) => Some(Obstacle::Suspect),
            Self::Inconclusive(obstacle) => Some(*obstacle),
            _ => None,
        }
    }

    pub fn witness(&self) -> Option<&Witness> {
        match self {
            Self::Differs(witness) | Self::Suspect(witness) => Some(witness),
            _ => None,
        }
    }
}

/// Why the judges cannot tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Obstacle {
    NoTable,
    UnknownRegister,
    Malformed,
    NothingObserved,
    OutOfFuel,
    UndefinedControl,
    ChangedInstructions,
    ChangedAnnotations,
    ChangedFrame,
    ChangedControlFlow,
    DivergentThreads,
    Unconfirmed,
    TooLarge,
    Suspect,
}

impl Obstacle {
    /// Stable, for counters and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoTable => "no-table",
            Self::UnknownRegister => "unknown-register",
            Self::Malformed => "malformed",
            Self::NothingObserved => "nothing-observed",
            Self::OutOfFuel => "out-of-fuel",
            Self::UndefinedControl => "undefined-control",
            Self::ChangedInstructions => "changed-instructions",
            Self::ChangedAnnotations => "changed-annotations",
            Self::ChangedFrame => "changed-frame",
            Self::ChangedControlFlow => "changed-control-flow",
            Self::DivergentThreads => "divergent-threads",
            Self::Unconfirmed => "unconfirmed",
            Self::TooLarge => "too-large",
            Self::Suspect => "suspect",
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NoTable => "the two functions do not share a target table",
            Self::UnknownRegister => "the lanes of a register, class, index or mask are not known",
            Self::Malformed => "an instruction lacks the operands that its opcode needs",
            Self::NothingObserved => "no defined lane is observed",
            Self::OutOfFuel => "the runs did not end",
            Self::UndefinedControl => "an address or the set of active threads is undefined",
            Self::ChangedInstructions => "instructions whose meaning is not known were changed",
            Self::ChangedAnnotations => "a flag, memory operand or alignment now promises more",
            Self::ChangedFrame => "the stack objects changed in a way that cannot be followed",
            Self::ChangedControlFlow => {
                "the control flow changed, and the runs missed a part of it"
            }
            Self::DivergentThreads => "the validator cannot follow these threads that diverge",
            Self::Unconfirmed => "two values seem to differ on some path, but no input shows it",
            Self::TooLarge => "the proof outgrew its budget",
            Self::Suspect => "they differ, unless the pass knows more of an opcode than mirfuzz",
        })
    }
}

/// Something that the judges do not demand of a pass, though a strict reading of MIR would.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Exemption {
    SupersededLanes,
    WaterfallLiveness,
    AliasAnalysis,
    ExtendedArguments,
    UnknownMasks,
    CalleeMasks,
    DroppedHints,
}

impl Exemption {
    pub const ALL: [Self; 7] = [
        Self::SupersededLanes,
        Self::WaterfallLiveness,
        Self::AliasAnalysis,
        Self::ExtendedArguments,
        Self::UnknownMasks,
        Self::CalleeMasks,
        Self::DroppedHints,
    ];

    /// Stable, for counters and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::SupersededLanes => "superseded-lanes",
            Self::WaterfallLiveness => "waterfall-liveness",
            Self::AliasAnalysis => "alias-analysis",
            Self::ExtendedArguments => "extended-arguments",
            Self::UnknownMasks => "unknown-masks",
            Self::CalleeMasks => "callee-masks",
            Self::DroppedHints => "dropped-hints",
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::SupersededLanes => {
                "to LLVM an implicit def of a super-register ends the values in its other lanes"
            }
            Self::WaterfallLiveness => {
                "threads that wait in a waterfall loop follow no edge, so liveness omits them"
            }
            Self::AliasAnalysis => {
                "LLVM may know from the IR that two reordered accesses are apart"
            }
            Self::ExtendedArguments => {
                "LLVM may know from the IR that an argument is sign-extended"
            }
            Self::UnknownMasks => {
                "a register mask that a dump cut short is taken to preserve everything"
            }
            Self::CalleeMasks => "LLVM may know from a callee's code which registers it preserves",
            Self::DroppedHints => "a wait or hint changes no value, so its absence is not noticed",
        }
    }
}
