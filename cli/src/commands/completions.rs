//! `mirfuzz completions`.

use clap::CommandFactory;

use crate::{Cli, Status, terminal};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mirfuzz completions bash > ~/.local/share/bash-completion/completions/mirfuzz"
)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "mirfuzz", &mut script);
    terminal::print(String::from_utf8(script)?)?;
    Ok(Status::Clean)
}
