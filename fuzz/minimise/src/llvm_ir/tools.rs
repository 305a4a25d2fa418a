//! The programs that come with an llc: llvm-dis, and llvm-reduce with a test that runs in mirfuzz.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mirfuzz_subject::Subject;
use mirfuzz_subject::process::{self, Limits, Output};
use rustix::fs::{CWD, FileType, Mode};

/// The test that llvm-reduce runs. It hands the name of each candidate to mirfuzz through one pipe,
/// and takes its exit status from another. So llc is opened once, and one place knows signatures.
const RELAY: &str =
    r#"printf '%s\n' "$2" >"$1/questions" && read -r status <"$1/answers" && exit "$status""#;
/// Each test has its own limit, and llvm-reduce as a whole none.
const FOREVER: Duration = Duration::from_secs(u32::MAX as u64);

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("cannot find the {tool} that goes with {llc}; install it beside llc")]
    Missing { tool: &'static str, llc: String },
    #[error("{program} fails: {message}")]
    Failed { program: String, message: String },
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error("cannot exchange candidates with llvm-reduce: {0}")]
    Exchange(#[from] io::Error),
}

/// A tool of llc's own build or release: only that is sure to print IR which llc reads.
pub(super) fn find(tool: &'static str, llc: &dyn Subject) -> Result<PathBuf, ToolError> {
    let on_path = |name: &Path| {
        let folders = std::env::var_os("PATH")?;
        let mut files = std::env::split_paths(&folders).map(|folder| folder.join(name));
        files.find(|file| file.is_file())
    };
    let beside = || {
        let program = llc.program()?;
        let program = on_path(program).unwrap_or_else(|| program.to_owned());
        Some(program.canonicalize().ok()?.with_file_name(tool)).filter(|file| file.is_file())
    };
    beside()
        .or_else(|| on_path(format!("{tool}-{}", llc.release()?).as_ref()))
        .or_else(|| on_path(tool.as_ref()))
        .ok_or_else(|| ToolError::Missing {
            tool,
            llc: llc.to_string(),
        })
}

pub(super) fn failure(program: &Path, output: &Output) -> ToolError {
    ToolError::Failed {
        program: program.display().to_string(),
        message: format!("it {}", crate::script::describe(output)),
    }
}

/// The text of a file of bitcode.
pub fn disassemble(bitcode: &[u8], llc: &dyn Subject) -> Result<String, ToolError> {
    let program = find("llvm-dis", llc)?;
    let limits = Limits {
        output: mirfuzz_ir::MAX_FILE_BYTES,
        ..Limits::default()
    };
    let output = process::run(Command::new(&program), bitcode, &limits)?;
    if !output.succeeded() {
        return Err(failure(&program, &output));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs llvm-reduce on `text`, one test at a time, until it ends or `test` gives `None`.
///
/// Its result is the last candidate that `test` accepts. In the second case there is no output.
pub(super) fn run_llvm_reduce(
    program: &Path,
    text: &str,
    test: &mut dyn FnMut(&str) -> Option<bool>,
) -> Result<Option<Output>, ToolError> {
    let scratch = process::scratch_dir()?;
    let folder = scratch.path();
    let (questions, mut answers) = (
        pipe(&folder.join("questions"))?,
        pipe(&folder.join("answers"))?,
    );
    fs::write(folder.join("relay.sh"), RELAY)?;
    fs::write(folder.join("input.ll"), text)?;
    // It runs in another folder.
    let mut command = match program.components().count() {
        1 => Command::new(program),
        _ => Command::new(std::path::absolute(program)?),
    };
    command
        .args([
            "--test=/bin/sh",
            "--test-arg=relay.sh",
            "--test-arg=.",
            "input.ll",
        ])
        .current_dir(folder)
        .env("TMPDIR", folder)
        .env("LLVM_DISABLE_SYMBOLIZATION", "1");
    let limits = Limits {
        time: FOREVER,
        ..Limits::default()
    };
    let is_cancelled = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let tool = scope.spawn(|| {
            let ended = process::run_unless(command, &[], &limits, &|| {
                is_cancelled.load(Ordering::Relaxed)
            });
            // An empty question says that no more will come.
            (&questions).write_all(b"\n").map(|()| ended)
        });
        let mut serve = || -> io::Result<bool> {
            for name in BufReader::new(&questions).lines() {
                let name = name?;
                if name.is_empty() {
                    break;
                }
                let candidate = fs::read(folder.join(name))?;
                let Some(is_interesting) = test(&String::from_utf8_lossy(&candidate)) else {
                    return Ok(false);
                };
                answers.write_all(if is_interesting { b"0\n" } else { b"1\n" })?;
            }
            Ok(true)
        };
        let served = serve();
        is_cancelled.store(true, Ordering::Relaxed);
        let ended = tool
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        match (served?, ended) {
            (false, _) | (_, Err(process::Error::Stopped)) => Ok(None),
            (true, ended) => Ok(Some(ended?)),
        }
    })
}

/// A named pipe, open at both ends, so that neither side ever waits to open it.
fn pipe(path: &Path) -> io::Result<File> {
    rustix::fs::mknodat(CWD, path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
    File::options().read(true).write(true).open(path)
}
