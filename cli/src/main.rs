//! The `mirfuzz` command line: arguments and the terminal.

mod commands;
mod input;
mod summary;
mod terminal;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use mirfuzz_subject::files;

use commands::Command;

// Passes and judges make many small, short-lived vectors.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A fuzzer, differential oracle and test-case reducer for LLVM Machine IR.
#[derive(Parser)]
#[command(name = "mirfuzz", version, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Show each llc command and each decision
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", hide_default_value = true, hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new(), action = clap::ArgAction::Set, value_name = "BOOL")]
    verbose: bool,
}

const EXIT_STATUS: &str = "Exit status: 0 nothing wrong, 1 something found, 2 bad usage or input, 3 inconclusive.\n\
                           `mirfuzz COMMAND --help` shows an example.";

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Clean = 0,
    Found = 1,
    BadInput = 2,
    Inconclusive = 3,
    /// What `git bisect run` takes for "cannot be tested".
    Skip = 125,
}

/// `-j`, or one for each core.
fn jobs(asked: Option<NonZeroUsize>) -> usize {
    asked
        .or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get)
}

fn main() -> ExitCode {
    let run = |args| {
        let cli = Cli::parse_from(with_two_dashes(args));
        if cli.verbose {
            terminal::show_trace();
        }
        cli.command.run()
    };
    match with_response_files(std::env::args_os()).and_then(run) {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&error);
            ExitCode::from(Status::BadInput as u8)
        }
    }
}

/// As in LLVM's tools, `@FILE` stands for the words in that file, if there is one. The value of
/// `--match` or `--function` may well start so, and what follows `--` is another program's.
fn with_response_files(mut args: impl Iterator<Item = OsString>) -> anyhow::Result<Vec<OsString>> {
    let mut expanded: Vec<OsString> = Vec::new();
    for arg in args.by_ref() {
        let is_text = expanded
            .last()
            .and_then(|last| last.to_str())
            .is_some_and(|last| {
                matches!(
                    last.trim_start_matches('-'),
                    "match" | "function" | "test-arg"
                )
            });
        match arg
            .to_str()
            .and_then(|arg| arg.strip_prefix('@'))
            .map(Path::new)
        {
            Some(file) if !is_text && file.is_file() => {
                let words = shlex::split(
                    files::read_text(file)?
                        .trim_start_matches('\u{feff}')
                        .replace('\r', "")
                        .as_str(),
                );
                let words =
                    words.with_context(|| format!("{}: a quote is not closed", file.display()))?;
                expanded.extend(words.into_iter().map(OsString::from));
            }
            _ => expanded.push(arg),
        }
        if expanded.last().is_some_and(|last| last == "--") {
            break;
        }
    }
    expanded.extend(args);
    Ok(expanded)
}

/// LLVM's tools take a long flag with one dash, so `-mtriple=T` means `--mtriple=T` here too.
fn with_two_dashes(mut args: Vec<OsString>) -> Vec<OsString> {
    let mut command = Cli::command();
    // This hands the global flags down.
    command.build();
    let mut is_value = false;
    for arg in args.iter_mut().skip(1).take_while(|arg| *arg != "--") {
        let Some(text) = arg.to_str().filter(|_| !std::mem::take(&mut is_value)) else {
            continue;
        };
        if let Some(subcommand) = command.find_subcommand(text) {
            command = subcommand.clone();
        } else if let Some(flag) = text.strip_prefix('-') {
            let name = flag
                .trim_start_matches('-')
                .split('=')
                .next()
                .unwrap_or_default();
            let Some(known) = command
                .get_arguments()
                .find(|known| known.get_long() == Some(name))
            else {
                continue;
            };
            is_value = known.get_action().takes_values() && !flag.contains('=');
            if !flag.starts_with('-') {
                *arg = format!("--{flag}").into();
            }
        }
    }
    args
}
