//! What the oracles say of a step or a case.

use std::fmt;

use mirfuzz_subject::{Failure, Halt, Reason};

#[derive(Clone, Debug, Default, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// Every pass was shown right for all paths and inputs.
    #[default]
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

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Fail(failure) => Some(failure),
            _ => None,
        }
    }

    /// Makes this the verdict on one more step too. Of two that are equally weak, the first stays.
    pub fn weaken(&mut self, next: Self) {
        let weakness = |verdict: &Self| match verdict {
            Self::Proved => 0,
            Self::Agreed => 1,
            Self::Inconclusive(_) => 2,
            Self::Fail(_) => 3,
        };
        if weakness(&next) > weakness(self) {
            *self = next;
        }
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
