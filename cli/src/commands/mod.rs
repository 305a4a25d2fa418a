//! One module for each command.

mod audit;
mod check;
mod completions;
mod export;
mod fmt;
mod fuzz;
mod generate;
mod merge;
mod reduce;
mod replay;
mod run;
mod seed;
mod target;
mod verify;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    Fuzz(Box<fuzz::Args>),
    Audit(audit::Args),
    Reduce(reduce::Args),
    Replay(replay::Args),
    Check(check::Args),
    Verify(verify::Args),
    Run(run::Args),
    Gen(generate::Args),
    Fmt(fmt::Args),
    Merge(merge::Args),
    Seed(seed::Args),
    Export(export::Args),
    Target(target::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Audit(args) => audit::run(args),
            Self::Reduce(args) => reduce::run(args),
            Self::Fuzz(args) => fuzz::run(*args),
            Self::Replay(args) => replay::run(args),
            Self::Merge(args) => merge::run(args),
            Self::Seed(args) => seed::run(args),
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
