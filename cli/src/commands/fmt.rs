//! `mirfuzz fmt`.

use std::fmt::Write;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::thread;

use mirfuzz_ir::{FunctionText, ParseError};

use crate::input::{MachineArgs, Source};
use crate::{Status, terminal};

/// Read MIR of any target and print it in one layout
///
/// Comment lines that start with `#` move to the top. Comments inside a body are dropped, as llc drops them.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mirfuzz fmt crash.mir > tidy.mir")]
pub struct Args {
    /// A MIR file, or - for standard input
    file: PathBuf,
    // Accepted so that one set of flags serves every command; the text alone decides the layout.
    #[command(flatten)]
    _machine: MachineArgs,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let source = Source::read(&args.file)?;
    let pieces = format(&source.text).map_err(|error| source.excerpt(error))?;
    pieces.iter().try_for_each(terminal::print)?;
    Ok(Status::Clean)
}

/// The output in pieces. Only text is kept, since a function takes several times the memory of its text.
fn format(text: &str) -> Result<Vec<String>, ParseError> {
    let (head, functions) = mirfuzz_ir::split(text, None)?;
    let share = functions.len().div_ceil(crate::jobs(None)).max(1);
    thread::scope(|scope| {
        let workers: Vec<_> = functions
            .chunks(share)
            .map(|functions| scope.spawn(|| format_functions(functions)))
            .collect();
        let pieces = workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
        [Ok(head.to_string())].into_iter().chain(pieces).collect()
    })
}

fn format_functions(functions: &[FunctionText<'_>]) -> Result<String, ParseError> {
    let mut text = String::new();
    for function in functions {
        _ = write!(text, "{}", function.parse()?);
    }
    Ok(text)
}
