//! `mirfuzz seed`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use mirfuzz_campaign::seed;

use crate::{Status, input, terminal};

/// Add findings to a folder of regression cases, each with the outcome that it has now
///
/// Cases for llc go to llvm/, those with a fault to faults/, and others to regressions/.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mirfuzz seed mirfuzz-out/1/findings/* --llc llc-14 --llc llc-19"
)]
pub struct Args {
    /// The folders of findings, or .mir files with a RUN line
    #[arg(required = true, value_name = "FINDING")]
    findings: Vec<PathBuf>,
    /// The folder of seeds
    #[arg(long, value_name = "DIR", default_value = "seeds")]
    dir: PathBuf,
    /// Also record whether the case fails on this llc
    #[arg(long, value_name = "PATH")]
    llc: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<Status> {
    let others = input::llcs(&args.llc)?;
    for path in &args.findings {
        let seed =
            seed::add(path, &args.dir, &others).with_context(|| path.display().to_string())?;
        terminal::message(format_args!("wrote {}", seed.display()));
    }
    Ok(Status::Clean)
}
