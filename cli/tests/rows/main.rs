//! Holds the rows of `mirfuzz_meaning::rows` against real execution.
//!
//! Every row is tried, on a few seeded instructions. MIRFUZZ_ROW_INSTANCES sets how many, and
//! MIRFUZZ_ROW_SEED which. A test whose tools are missing shows as ignored. With
//! MIRFUZZ_REQUIRE_LLC set, it runs and fails.

mod cpu;
mod evaluate;
mod functions;
mod gpu;
mod interpreter;
mod numbers;
mod snapshots;

use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

fn trial(
    name: impl Into<String>,
    tools: &[&str],
    test: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    let is_missing = |tool: &&str| Command::new(tool).arg("--version").output().is_err();
    let required = std::env::var_os("MIRFUZZ_REQUIRE_LLC").is_some();
    Trial::test(name, test).with_ignored_flag(tools.iter().any(is_missing) && !required)
}

/// The standard output of a tool, or what it said as it failed.
fn output_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let ran = command.env("LLVM_DISABLE_SYMBOLIZATION", "1").output();
    let ran = ran.map_err(|error| format!("{command:?}: {error}"))?;
    if ran.status.success() {
        return Ok(ran.stdout);
    }
    let said = String::from_utf8_lossy(&ran.stderr);
    let errors = said.lines().filter(|line| {
        ["error", "ERROR", "***"]
            .iter()
            .any(|word| line.contains(word))
    });
    let errors: Vec<_> = errors.take(3).collect();
    Err(format!(
        "{:?}, {}: {}",
        command.get_program(),
        ran.status,
        errors.join(" ")
    ))
}

fn report(failures: &[String]) -> Result<(), Failed> {
    match failures.len() {
        0 => Ok(()),
        count => Err(format!("{count} failures\n{}", failures.join("\n")).into()),
    }
}

fn main() {
    let trials = cpu::trials()
        .into_iter()
        .chain(gpu::trials())
        .chain(interpreter::trials());
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
