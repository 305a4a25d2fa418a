//! `mirfuzz fmt`.

use std::path::PathBuf;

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
    let module = Source::read(&args.file)?.parse(None)?;
    terminal::print(&module)?;
    // Freeing a large module takes longer than printing it.
    std::mem::forget(module);
    Ok(Status::Clean)
}
