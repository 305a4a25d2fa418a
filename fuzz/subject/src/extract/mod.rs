//! Builds the extractor against an LLVM installation, and reads a target table with it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use mirfuzz_ir::target::Table;

use crate::Machine;
use crate::process::{self, Limits};

const SOURCE: &str = concat!(
    include_str!("table.cpp"),
    include_str!("hooks.cpp"),
    include_str!("main.cpp")
);
const OLDEST_RELEASE: u32 = 17;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error("{step} failed:\n{output}")]
    Step { step: &'static str, output: String },
    #[error("the extractor needs LLVM {OLDEST_RELEASE} or later, and this llvm-config says `{0}`")]
    Release(String),
    #[error("the extractor printed no table: {0}")]
    Output(#[from] serde_json::Error),
}

fn output_of(step: &'static str, command: Command, input: &str) -> Result<String, Error> {
    let limits = Limits {
        time: Duration::from_secs(900),
        memory: 16 << 30,
        output: 1 << 30,
        until: None,
    };
    let output = process::run(command, input.as_bytes(), &limits)?;
    if output.succeeded() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    Err(Error::Step {
        step,
        output: errors.lines().take(20).collect::<Vec<_>>().join("\n"),
    })
}

/// `compiler` is a C++17 compiler, and LLVM's headers must be installed.
pub fn extract(llvm_config: &Path, compiler: &Path, machine: &Machine) -> Result<Table, Error> {
    let config = |flags: &[&str]| {
        let mut command = Command::new(llvm_config);
        command.args(flags);
        output_of("llvm-config", command, "").map(|text| text.trim().to_owned())
    };
    let version = config(&["--version"])?;
    if version
        .split('.')
        .next()
        .and_then(|major| major.parse().ok())
        < Some(OLDEST_RELEASE)
    {
        return Err(Error::Release(version));
    }
    let words = |text: String| shlex::split(&text).unwrap_or_default();
    let folder = process::scratch_dir()?;
    let extractor = folder.path().join("extractor");
    let mut build = Command::new(compiler);
    // The sub-byte classes of some targets trip an assertion in LLVM's headers.
    build
        .args(words(config(&["--cxxflags"])?))
        .args(["-O1", "-DNDEBUG", "-x", "c++", "-", "-x", "none", "-o"]);
    build
        .arg(&extractor)
        .args(words(config(&["--ldflags", "--libs", "--system-libs"])?));
    build.arg(format!("-Wl,-rpath,{}", config(&["--libdir"])?));
    output_of(
        "building the extractor (are LLVM's headers installed?)",
        build,
        SOURCE,
    )?;
    let mut run = Command::new(&extractor);
    run.args([&machine.triple, &machine.cpu, &machine.features]);
    let (table, hooks) = serde_json::from_str(&output_of("the extractor", run, "")?)?;
    Ok(Table { hooks, ..table })
}
