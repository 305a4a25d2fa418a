//! The ways in which a pass can end without a result.

use mirfuzz_ir::{Function, Inst};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The input is not something that the pass takes. This is no failure of the pass.
    #[error("unsupported input: {0}")]
    Unsupported(String),
    /// The function needs more registers at once than exist. This is no failure of the pass.
    #[error("ran out of registers: {0}")]
    OutOfRegisters(String),
    /// The pass does not come to an end: a hang.
    #[error("ran out of fuel")]
    OutOfFuel,
    /// The live intervals that the pass kept differ from fresh ones: invalid output.
    #[error("the live intervals are wrong: {detail}")]
    WrongIntervals {
        /// A kebab-case name for the kind of difference, free of register numbers.
        rule: &'static str,
        detail: String,
    },
}

impl Error {
    pub(crate) fn unsupported(why: impl Into<String>) -> Self {
        Self::Unsupported(why.into())
    }
}

pub(crate) fn malformed(function: &Function, inst: &Inst) -> Error {
    Error::unsupported(format!("unexpected operands in `{}`", function.show(inst)))
}
