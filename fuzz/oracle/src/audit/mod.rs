//! Judges every machine pass of a compile, from the dump that the compiler prints.
//!
//! - A *step* is a function and a pass that changed it: two snapshots in a row.
//! - A *finding* is the first step of a function that fails, or the compiler's crash.
//!
//! One thread splits the dump, and hands each function's snapshots to one of the workers, through a
//! short queue. So a slow judge holds the compiler back, and memory follows the largest function.

mod dispatch;
mod gaps;
mod lower;
mod range;
mod report;
mod reproduce;
mod shelf;
mod worker;

use std::io::{self, Read};
use std::path::PathBuf;

use mirfuzz_subject::Machine;
use mirfuzz_subject::compiler::{self, Compiler, Modules};
use mirfuzz_subject::process::{self, End};

pub use gaps::judge_with_gaps;
pub use lower::{case_of_ir, is_llvm_ir};
pub(crate) use range::settle;
pub use report::{Finding, FunctionReport, Report, StepReport, Suspect, Tally, Unreadable};
pub use reproduce::{Reproduction, reproduce};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What the user says of the target. The rest is learnt from the compiler, or from IR in the dump.
    pub machine: Machine,
    /// The release of the LLVM that printed a saved dump.
    pub release: Option<u32>,
    /// Only these, unless there is none.
    pub functions: Vec<String>,
    /// At least one is used.
    pub jobs: usize,
    /// A folder in which to keep each module that the dump holds; see [`Finding::module`].
    pub modules: Option<PathBuf>,
}

pub enum Progress<'a> {
    /// One of the compiler's own messages, with its line end.
    Message(&'a [u8]),
    /// The back end has started on a module. With those before it, there are this many functions.
    Compiling { functions: usize },
    /// A function's steps are judged. More follow later if a module pass interrupts the pipeline.
    Function(&'a FunctionReport),
}

pub type Watch<'a> = dyn FnMut(Progress<'_>) + 'a;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Compiler(#[from] compiler::Error),
    #[error("cannot read the dump: {0}")]
    Read(io::Error),
    #[error("cannot use a temporary file: {0}")]
    Temporary(#[from] io::Error),
    #[error("the dump does not say what it was compiled for; name the target with --mtriple")]
    NoTarget,
}

impl Error {
    pub fn is_stop(&self) -> bool {
        matches!(
            self,
            Self::Compiler(compiler::Error::Process(process::Error::Stopped))
        )
    }
}

/// Runs a compiler, and judges its dump as it comes. After Ctrl-C, the report is of what came before.
pub fn compile(
    compiler: &Compiler,
    options: &Options,
    watch: &mut Watch<'_>,
) -> Result<Report, Error> {
    let options = Options {
        release: options.release.or(compiler.release()),
        ..options.clone()
    };
    let modules = compiler.modules(&options.machine);
    let (ended, mut audit) = dispatch::run(&options, modules, watch, |sink| {
        compiler.run(&options.functions, &mut |bytes| _ = sink(bytes))
    })?;
    match ended {
        Ok(ended) => {
            (audit.report.end, audit.report.output) = (Some(ended.end), ended.output);
            Ok(audit.conclude(ended.end, Some(compiler)))
        }
        Err(compiler::Error::Process(process::Error::Stopped)) => {
            audit.report.is_interrupted = true;
            Ok(audit.conclude(End::Exited(0), None))
        }
        Err(error) => Err(error.into()),
    }
}

/// Judges a dump that was saved or pasted.
pub fn dump(
    mut source: impl Read,
    options: &Options,
    watch: &mut Watch<'_>,
) -> Result<Report, Error> {
    let modules = Modules::new(options.machine.clone(), Machine::default(), String::new());
    let (read, mut audit) = dispatch::run(options, modules, watch, |sink| {
        let mut piece = vec![0; 256 << 10];
        while !process::stop_requested() {
            match source.read(&mut piece) {
                Ok(0) => return Ok(true),
                Ok(length) if sink(&piece[..length]) => {}
                Ok(_) => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::Read(error)),
            }
        }
        Ok(false)
    })?;
    audit.report.is_interrupted = !read?;
    // How the compiler ended is not known, but its messages may show a crash.
    Ok(audit.conclude(End::Exited(1), None))
}
