//! Tries the judges on what `scripts/lib/compile-real-code` wrote. `scripts/check/real-code` runs it.

mod damage;
mod false_alarms;
mod pairs;
mod sensitivity;
mod trace;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mirfuzz_target::Arch;

#[derive(Parser)]
struct Args {
    /// The folder that scripts/lib/compile-real-code filled
    dir: PathBuf,
    /// Only pairs whose name, such as x86-64/lua.greedy, holds this text
    #[arg(long, global = true)]
    only: Vec<String>,
    #[command(subcommand)]
    experiment: Experiment,
}

#[derive(Subcommand)]
enum Experiment {
    /// Judge each pair as llc made it; exits 1 on any complaint
    FalseAlarms {
        /// Check rules and contracts, but not meaning
        #[arg(long)]
        rules_only: bool,
    },
    /// Damage the outputs, and count how many damages to live values are caught
    Sensitivity {
        /// Damages of each kind per pair of files
        #[arg(long, default_value_t = 25)]
        count: usize,
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// Write each miss here as a pair of files
        #[arg(long)]
        misses: Option<PathBuf>,
        /// Exit 1 if a smaller percentage is caught
        #[arg(long, default_value_t = 99.9)]
        at_least: f64,
    },
    /// Damage the one function of DIR/after.mir in several ways, and judge each against DIR/before.mir
    Damage {
        #[arg(value_parser = |name: &str| Arch::ALL.into_iter().find(|it| it.name() == name).ok_or("no such target"))]
        target: Arch,
        pass: String,
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
}

fn main() -> anyhow::Result<ExitCode> {
    let args = Args::parse();
    let pairs = || pairs::find(&args.dir, &args.only);
    match args.experiment {
        Experiment::FalseAlarms { rules_only } => {
            return Ok(ExitCode::from(u8::from(
                false_alarms::run(&pairs()?, rules_only)? > 0,
            )));
        }
        Experiment::Sensitivity {
            count,
            seed,
            misses,
            at_least,
        } => {
            let caught = sensitivity::run(&pairs()?, count, seed, misses.as_deref())?;
            return Ok(ExitCode::from(u8::from(caught < at_least)));
        }
        Experiment::Damage { target, pass, seed } => {
            sensitivity::damage_step(&args.dir, target, &pass, seed)?
        }
    }
    Ok(ExitCode::SUCCESS)
}
