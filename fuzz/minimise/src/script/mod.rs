//! A user's script as the reducer's predicate, with the protocol of llvm-reduce.
//!
//! The script is run as `SCRIPT ARGS... FILE`, in the current folder. Status 0 means interesting.

mod layout;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io};

use mirfuzz_ir::Module;
use mirfuzz_reducer::{Answer, Predicate};
use mirfuzz_subject::process::{self, End, Limits};

/// Unless a time limit is given, a test may take this many times as long as the first one.
const SLOWDOWN: u32 = 10;
const SHORTEST_LIMIT: Duration = Duration::from_secs(10);
const FIRST_LIMIT: Duration = Duration::from_secs(3600);
/// How much of a failing script's output an error shows.
const EXCERPT_LINES: usize = 10;

#[derive(Clone, Debug)]
pub struct Options {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub time_limit: Option<Duration>,
    /// Leave LLVM's crash reports and symbolised stack dumps on, which makes each crash slow.
    pub preserve_debug_environment: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error("cannot write a candidate: {0}")]
    Write(#[from] io::Error),
    #[error("the input is not interesting: the test {0}")]
    NotInteresting(String),
    #[error("the test is flaky: it found the input interesting once, and then {0}")]
    Flaky(String),
    #[error(
        "the test depends on how the file is laid out: on the input as `mirfuzz fmt` prints it, and as LLVM does, it {0}"
    )]
    Layout(String),
    #[error("the test also finds an empty function interesting, so there is nothing to keep")]
    EmptyIsInteresting,
}

pub(crate) struct Script {
    options: Options,
    limits: Limits,
    /// The script needs MIR laid out as LLVM prints it.
    wants_llvms_layout: bool,
    accepts_unreadable: bool,
    runs: AtomicU64,
    cut_short: AtomicU64,
    error: Mutex<Option<Error>>,
}

impl Script {
    /// Makes sure that the script tells this input, `text` read as `module`, from an empty function.
    pub fn checked(mut options: Options, text: &str, module: &Module) -> Result<Self, Error> {
        // llvm-reduce takes a bare name to be in the current folder.
        if options.program.is_file() {
            options.program = Path::new(".").join(&options.program);
        }
        let limits = Limits {
            time: options.time_limit.unwrap_or(FIRST_LIMIT),
            ..Limits::default()
        };
        let mut script = Self {
            options,
            limits,
            wants_llvms_layout: false,
            accepts_unreadable: false,
            runs: AtomicU64::new(0),
            cut_short: AtomicU64::new(0),
            error: Mutex::new(None),
        };
        script.choose_layout(text, module)?;
        let printed = script.print(module);
        let started = Instant::now();
        let again = script.run(&printed)?;
        if !again.succeeded() {
            return Err(Error::Flaky(describe(&again)));
        }
        if script.options.time_limit.is_none() {
            script.limits.time = SHORTEST_LIMIT.max(started.elapsed() * SLOWDOWN);
        }
        if script
            .run(&script.print(&mirfuzz_reducer::emptied(module)))?
            .succeeded()
        {
            return Err(Error::EmptyIsInteresting);
        }
        let unreadable = format!("{printed}---\nname: unreadable\nbody: |\n  not MIR\n...\n");
        script.accepts_unreadable = script.run(&unreadable)?.succeeded();
        Ok(script)
    }

    /// Finds a layout in which the input is interesting. Ours is the shorter.
    fn choose_layout(&mut self, text: &str, module: &Module) -> Result<(), Error> {
        let first = self.run(&self.print(module))?;
        if first.succeeded() {
            return Ok(());
        }
        // No layout helps a script that is killed, and each try would take as long.
        if self.runs_cut_short() == 0 {
            self.wants_llvms_layout = true;
            if self.run(&self.print(module))?.succeeded() {
                return Ok(());
            } else if self.run(text)?.succeeded() {
                return Err(Error::Layout(describe(&first)));
            }
        }
        Err(Error::NotInteresting(describe(&first)))
    }

    /// The text that the script gets.
    pub fn print(&self, module: &Module) -> String {
        if self.wants_llvms_layout {
            layout::as_llvm_prints(module)
        } else {
            module.to_string()
        }
    }

    /// Whether it is content with a file that no llc can read, as `grep` is.
    pub fn accepts_unreadable(&self) -> bool {
        self.accepts_unreadable
    }

    /// All runs so far, the first checks and discarded speculation included.
    pub fn runs(&self) -> u64 {
        self.runs.load(Ordering::Relaxed)
    }

    /// The runs that were killed for their time, memory or output, and so counted as not interesting.
    pub fn runs_cut_short(&self) -> u64 {
        self.cut_short.load(Ordering::Relaxed)
    }

    /// Why the script answered [`Answer::Stop`].
    pub fn take_error(&self) -> Option<Error> {
        self.error
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }

    fn run(&self, text: &str) -> Result<process::Output, Error> {
        self.run_unless(text, &|| false)
    }

    fn run_unless(
        &self,
        text: &str,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<process::Output, Error> {
        // A folder of its own, because scripts leave files beside their input.
        let folder = process::scratch_dir()?;
        let file = folder.path().join("candidate.mir");
        fs::write(&file, text)?;
        let mut command = Command::new(&self.options.program);
        command.args(&self.options.args).arg(&file);
        if !self.options.preserve_debug_environment {
            command
                .env("LLVM_DISABLE_SYMBOLIZATION", "1")
                .env("LLVM_DISABLE_CRASH_REPORT", "1");
        }
        let output = process::run_unless(command, &[], &self.limits, cancelled)?;
        self.runs.fetch_add(1, Ordering::Relaxed);
        if !matches!(output.end, End::Exited(_) | End::Signalled(_)) {
            self.cut_short.fetch_add(1, Ordering::Relaxed);
        }
        tracing::debug!("the test {}", excerpt(&output, usize::MAX));
        Ok(output)
    }
}

impl Predicate for Script {
    fn first_interesting(&self, candidates: &[Module], is_outdated: &dyn Fn() -> bool) -> Answer {
        for (position, candidate) in candidates.iter().enumerate() {
            match self.run_unless(&self.print(candidate), is_outdated) {
                Ok(output) if output.succeeded() => return Answer::Interesting(position),
                Err(error) if !is_outdated() => {
                    *self.error.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
                    return Answer::Stop;
                }
                _ => {}
            }
        }
        Answer::None
    }
}

/// How a run ended and the last lines that it printed, to follow the words "the test".
pub(crate) fn describe(output: &process::Output) -> String {
    excerpt(output, EXCERPT_LINES)
}

fn excerpt(output: &process::Output, most_lines: usize) -> String {
    let mut text = match output.end {
        End::Exited(status) => format!("exited with status {status}"),
        End::Signalled(signal) => format!("was ended by signal {signal}"),
        End::TimedOut => "timed out".to_owned(),
        End::OutOfMemory => "used too much memory".to_owned(),
        End::Flooded => "printed too much".to_owned(),
    };
    let printed = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let lines: Vec<_> = printed.iter().flat_map(|stream| stream.lines()).collect();
    for line in &lines[lines.len().saturating_sub(most_lines)..] {
        text.extend(["\n  | ", line]);
    }
    text
}
