//! One module for each command.

mod check;
mod completions;
mod export;
mod fmt;
mod generate;
mod reduce;
mod run;
mod target;
mod verify;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    Reduce(reduce::Args),
    Check(check::Args),
    Verify(verify::Args),
    Run(run::Args),
    Gen(generate::Args),
    Fmt(fmt::Args),
    Export(export::Args),
    Target(target::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Reduce(args) => reduce::run(args),
            Self::Check(args) => check::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Run(args) => run::run(args),
            Self::Gen(args) => generate::run(args),
            Self::Fmt(args) => fmt::run(args),
            Self::Export(args) => export::run(args),
            Self::Target(args) => target::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
