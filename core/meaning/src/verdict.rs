//! What a comparison can say.

use std::fmt;

use super::Witness;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Equivalence {
    /// The validator showed it for all paths and inputs.
    Proved,
    /// The interpreter saw no difference, and observed at least one defined lane.
    Agreed,
    Differs(Box<Witness>),
    Inconclusive(Obstacle),
}

impl Equivalence {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Agreed => "agreed",
            Self::Differs(_) => "differs",
            Self::Inconclusive(_) => "inconclusive",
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
    ChangedControlFlow,
    DivergentThreads,
    Unconfirmed,
    TooLarge,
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
            Self::ChangedControlFlow => "changed-control-flow",
            Self::DivergentThreads => "divergent-threads",
            Self::Unconfirmed => "unconfirmed",
            Self::TooLarge => "too-large",
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NoTable => "the two functions do not share a target table",
            Self::UnknownRegister => "the lanes of a register, class or index are not known",
            Self::Malformed => "an instruction lacks the operands that its opcode needs",
            Self::NothingObserved => "no defined lane is observed",
            Self::OutOfFuel => "the runs did not end",
            Self::UndefinedControl => "an address or the set of active threads is undefined",
            Self::ChangedInstructions => "instructions whose meaning is not known were changed",
            Self::ChangedControlFlow => "the control flow changed",
            Self::DivergentThreads => "the validator does not follow threads that diverge",
            Self::Unconfirmed => "a value moved wrongly on some path, but no input shows it",
            Self::TooLarge => "the proof outgrew its budget",
        })
    }
}
