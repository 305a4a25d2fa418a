//! What is under test, and how a case is put to it.
//!
//! A [`Setup`] runs a batch of cases on the built-in passes or on a real llc, and shows each pass's
//! input and output to its caller. It knows no oracle: the only failures here are the subject's own.

mod built_in;
pub mod compiler;
pub mod extract;
pub mod files;
mod flags;
mod header;
pub mod llc;
mod machine;
mod outcome;
mod passes;
pub mod process;
pub mod runner;

mod run_line;
mod setup;
mod signature;

use std::sync::Arc;

use mirfuzz_passes::Fault;

pub use header::{Expected, Header, Recorded};
pub use llc::Llc;
pub use machine::Machine;
pub use outcome::{Failure, Halt, Reason, Run, Step, Watch};
pub use passes::{Anchor, Passes};

pub use run_line::RunLine;
pub use setup::{Choice, Setup};
pub use signature::{Kind, Signature};

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    BuiltIn { faults: Vec<String> },
    Llc(Arc<Llc>),
}

impl Subject {
    /// The built-in passes without a fault.
    pub const BUILT_IN: Self = Self::BuiltIn { faults: Vec::new() };

    /// Takes names of faults, `all` and `none`.
    pub fn with_faults(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut faults = Vec::new();
        for name in names {
            match name.as_ref() {
                "all" => faults.extend(Fault::ALL),
                "none" => {}
                name => faults
                    .push(Fault::named(name).ok_or_else(|| Error::UnknownFault(name.to_owned()))?),
            }
        }
        let chosen = Fault::ALL.iter().filter(|fault| faults.contains(fault));
        Ok(Self::BuiltIn {
            faults: chosen.map(|fault| fault.name().to_owned()).collect(),
        })
    }

    pub fn llc(&self) -> Option<&Arc<Llc>> {
        match self {
            Self::BuiltIn { .. } => None,
            Self::Llc(llc) => Some(llc),
        }
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::BuiltIn { faults } if faults.is_empty() => out.write_str("the built-in passes"),
            Self::BuiltIn { faults } => write!(
                out,
                "the built-in passes with the fault {}",
                faults.join(", ")
            ),
            Self::Llc(llc) => write!(out, "llc {}", llc.version()),
        }
    }
}

/// Why nothing can be judged. What goes wrong with one case is a [`Halt`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error("cannot find {0}; install it, or name an llc with --llc PATH")]
    NoLlc(String),
    #[error("{program} is not llc: {why}")]
    NotLlc { program: String, why: String },
    /// llc takes no case at all with this command line.
    #[error("{program} refuses to work: {message}")]
    Refused { program: String, message: String },
    #[error("cannot read the MIRFUZZ line: {0}")]
    Header(String),
    #[error(
        "the file has no RUN line that calls llc; add `# RUN: llc -mtriple=TRIPLE -run-pass=PASS %s`"
    )]
    NoRunLine,
    #[error("no fault is named `{0}`; the faults are: {all}", all = Fault::ALL.iter().map(|fault| fault.name()).collect::<Vec<_>>().join(", "))]
    UnknownFault(String),
    #[error("there is no built-in pass `{0}`; use --llc, or one of: {all}", all = mirfuzz_passes::PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", "))]
    UnknownPass(String),
    #[error("the built-in passes need a list of passes, and cannot run {0}")]
    NeedsPassList(String),
}

impl Error {
    /// Whether Ctrl-C or [`process::Limits::until`] ended the work.
    pub fn is_stop(&self) -> bool {
        matches!(self, Self::Process(process::Error::Stopped))
    }
}
