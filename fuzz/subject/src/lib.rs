//! What is under test, and how a case is put to it.
//!
//! - A *subject* runs passes: the built-in ones, a real llc, or a program linked with LLVM. Callers know it by the [`Subject`] trait.
//! - A *setup* is a subject with a machine, passes and llc's other flags.
//! - A *case* is one input file. A *batch* is many cases for one setup.
//! - A *step* is one function before and after one pass. A subject shows its steps to a [`Watch`].
//! - A *reply* is what a subject prints for a case, and how it ends.
//!
//! No oracle lives here: the only failures are those that the subject itself reports.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

mod absent;
mod built_in;
pub mod compiler;
pub mod extract;
pub mod files;
mod flags;
mod header;
pub mod installation;
mod lit;
mod llc;
mod machine;
mod outcome;
mod passes;
pub mod process;
mod run_line;
pub mod runner;
mod setup;
mod signature;
mod subject;

use mirfuzz_passes::Fault;

pub use absent::Absent;
pub use built_in::BuiltIn;
pub use header::{Expected, Header, Recorded};
pub use llc::linked::{FEATURES_PER_EDGE, Instrumented, Linked};
pub use llc::{Llc, programs};
pub use machine::Machine;
pub use outcome::{Failure, Halt, Reason, Reply, Run, Step, Watch};
pub use passes::{Anchor, Passes};
pub use run_line::RunLine;
pub use setup::{Choice, Setup, target_name};
pub use signature::{Kind, Signature, generalise, plain_name, stable_hash};
pub use subject::{Abilities, SharedSubject, Subject, Wanted};

/// Why nothing can be judged. What goes wrong with one case is a [`Halt`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error(transparent)]
    Installation(#[from] installation::Error),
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
    #[error(
        "a RUN line has `{0}`, which takes lit or a shell to work out; write its flags out, or give the command after `--`"
    )]
    Unsupported(String),
    #[error("no fault is named `{0}`; the faults are: {all}", all = Fault::ALL.iter().map(|fault| fault.name()).collect::<Vec<_>>().join(", "))]
    UnknownFault(String),
    #[error("there is no built-in pass `{0}`; use --llc, or one of: {all}", all = mirfuzz_passes::PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", "))]
    UnknownPass(String),
    #[error("the built-in passes need a list of passes, and cannot run {0}")]
    NeedsPassList(String),
    #[error("LLVM IR needs an llc to turn it into MIR")]
    NeedsMir,
}

impl Error {
    /// Whether Ctrl-C or [`process::Limits::until`] ended the work.
    pub fn is_stop(&self) -> bool {
        matches!(
            self,
            Self::Process(process::Error::Stopped)
                | Self::Installation(installation::Error::Process(process::Error::Stopped))
        )
    }
}
