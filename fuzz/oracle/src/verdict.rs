//! What the oracles say of a step or a case.

use std::fmt;

use mirfuzz_subject::{Failure, Halt, Reason};

#[derive(Clone, Debug, Default, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// No pass changed anything, so nothing was tested.
    #[default]
    Unchanged,
    /// Every pass was shown right for all paths and inputs.
    Proved,
    /// No oracle objects, but there is no proof.
    Agreed,
    Fail(Box<Failure>),
    Inconclusive(Reason),
}

impl Verdict {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// No oracle objects, and none is in doubt.
    pub fn is_right(&self) -> bool {
        matches!(self, Self::Unchanged | Self::Proved | Self::Agreed)
    }

    /// The passes ran to their end and broke no rule, whatever is known of the meaning.
    pub fn ran_cleanly(&self) -> bool {
        self.is_right()
            || matches!(
                self,
                Self::Inconclusive(Reason::Meaning(_) | Reason::Suspect(_) | Reason::IllFormed(_))
            )
    }

    /// The witness of a difference that rests on an opcode without a meaning.
    pub fn suspicion(&self) -> Option<&str> {
        match self {
            Self::Inconclusive(Reason::Suspect(witness)) => Some(witness.trim_end()),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Fail(failure) => Some(failure),
            _ => None,
        }
    }

    /// Makes this the verdict on one more step too. Of two that are equally weak, the first stays.
    /// Says whether it changed.
    pub fn weaken(&mut self, next: Self) -> bool {
        let weakness = |verdict: &Self| match verdict {
            Self::Unchanged => 0,
            Self::Proved => 1,
            Self::Agreed => 2,
            Self::Inconclusive(Reason::Suspect(_)) => 4,
            Self::Inconclusive(_) => 3,
            Self::Fail(_) => 5,
        };
        let is_weaker = weakness(&next) > weakness(self);
        if is_weaker {
            *self = next;
        }
        is_weaker
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fail(failure) => failure.signature.fmt(out),
            Self::Inconclusive(reason) => write!(out, "inconclusive ({reason})"),
            _ => out.write_str(self.name()),
        }
    }
}

impl From<Halt> for Verdict {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Failed(failure) => Self::Fail(failure),
            Halt::Inconclusive(reason) => Self::Inconclusive(reason),
        }
    }
}

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Self {
        Self::Fail(Box::new(failure))
    }
}

/// Which of two subjects departs from a case's meaning, or fails otherwise, in words.
pub fn conclusion(built_in: &Verdict, llc: &Verdict) -> &'static str {
    match (built_in.failure().is_some(), llc.failure().is_some()) {
        (false, false) => "neither subject departs from the input",
        (true, false) => "only the built-in passes depart from the input",
        (false, true) => "only llc departs from the input",
        (true, true) => "both subjects depart from the input",
    }
}
