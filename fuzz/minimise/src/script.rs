//! A user's script as the reducer's predicate, with the protocol of llvm-reduce.
//!
//! The script is run as `SCRIPT ARGS... FILE`, in the current folder. Status 0 means interesting.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use mirfuzz_ir::Module;
use mirfuzz_reducer::{Answer, Predicate};
use mirfuzz_subject::process::{self, End, Limits};

/// Unless a time limit is given, a test may take this many times as long as the first one.
const SLOWDOWN: u32 = 10;
const SHORTEST_LIMIT: Duration = Duration::from_secs(10);
const FIRST_LIMIT: Duration = Duration::from_secs(3600);
/// Several candidates for each worker keep all busy while one test is slow.
const CANDIDATES_PER_JOB: usize = 4;
/// How much of a failing script's output an error shows.
const EXCERPT_LINES: usize = 10;

#[derive(Clone, Debug)]
pub struct Options {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub jobs: usize,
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
        "the test depends on how the file is laid out: on what `mirfuzz fmt` makes of the input, it {0}"
    )]
    Layout(String),
    #[error("the test also finds an empty function interesting, so there is nothing to keep")]
    EmptyIsInteresting,
}

/// What the first runs of a script showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checked {
    /// The script is content with a file that no llc can read, as `grep` is.
    pub accepts_unreadable: bool,
}

pub struct Script {
    options: Options,
    limits: Limits,
    runs: AtomicU64,
    cut_short: AtomicU64,
    error: Option<Error>,
}

impl Script {
    pub fn new(mut options: Options) -> Self {
        // llvm-reduce takes a bare name to be in the current folder.
        if options.program.is_file() {
            options.program = Path::new(".").join(&options.program);
        }
        let limits = Limits {
            time: options.time_limit.unwrap_or(FIRST_LIMIT),
            ..Limits::default()
        };
        Self {
            options,
            limits,
            runs: AtomicU64::new(0),
            cut_short: AtomicU64::new(0),
            error: None,
        }
    }

    /// Makes sure that the script tells this input, `text` read as `module`, from an empty function.
    pub fn check(&mut self, text: &str, module: &Module) -> Result<Checked, Error> {
        let started = Instant::now();
        self.expect_interesting(text, Error::NotInteresting)?;
        if self.options.time_limit.is_none() {
            self.limits.time = SHORTEST_LIMIT.max(started.elapsed() * SLOWDOWN);
        }
        let printed = module.to_string();
        let again = self.run(&printed)?;
        if !again.succeeded() {
            self.expect_interesting(text, Error::Flaky)?;
            let blame = if self.run(&printed)?.succeeded() || printed == text {
                Error::Flaky
            } else {
                Error::Layout
            };
            return Err(blame(describe(&again)));
        }
        if self
            .run(&mirfuzz_reducer::emptied(module).to_string())?
            .succeeded()
        {
            return Err(Error::EmptyIsInteresting);
        }
        let unreadable = format!("{printed}---\nname: unreadable\nbody: |\n  not MIR\n...\n");
        Ok(Checked {
            accepts_unreadable: self.run(&unreadable)?.succeeded(),
        })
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
    pub fn take_error(&mut self) -> Option<Error> {
        self.error.take()
    }

    fn expect_interesting(&self, text: &str, otherwise: fn(String) -> Error) -> Result<(), Error> {
        let output = self.run(text)?;
        if output.succeeded() {
            Ok(())
        } else {
            Err(otherwise(describe(&output)))
        }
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
        Ok(output)
    }

    /// Workers take the candidates in order, and give up those behind one that is known to be interesting.
    fn search(&self, candidates: &[Module]) -> Result<Option<usize>, Error> {
        let (next, first) = (AtomicUsize::new(0), AtomicUsize::new(candidates.len()));
        let work = || -> Result<(), Error> {
            loop {
                let position = next.fetch_add(1, Ordering::Relaxed);
                let is_outdated = || position >= first.load(Ordering::Relaxed);
                if is_outdated() {
                    return Ok(());
                }
                match self.run_unless(&candidates[position].to_string(), &is_outdated) {
                    Ok(output) if output.succeeded() => {
                        _ = first.fetch_min(position, Ordering::Relaxed)
                    }
                    Err(error) if !is_outdated() => return Err(error),
                    _ => {}
                }
            }
        };
        thread::scope(|scope| {
            let helpers: Vec<_> = (1..self.options.jobs.min(candidates.len()))
                .map(|_| scope.spawn(work))
                .collect();
            work()?;
            helpers.into_iter().try_for_each(|helper| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })?;
        Ok(Some(first.into_inner()).filter(|&position| position < candidates.len()))
    }
}

impl Predicate for Script {
    fn first_interesting(&mut self, candidates: &[Module]) -> Answer {
        match self.search(candidates) {
            Ok(found) => found.map_or(Answer::None, Answer::Interesting),
            Err(error) => {
                self.error = Some(error);
                Answer::Stop
            }
        }
    }

    fn batch_size(&self, _instructions: usize) -> usize {
        if self.options.jobs > 1 {
            self.options.jobs.saturating_mul(CANDIDATES_PER_JOB)
        } else {
            1
        }
    }
}

/// How a run ended and the last lines that it printed, to follow the words "the test".
fn describe(output: &process::Output) -> String {
    let mut text = match output.end {
        End::Exited(status) => format!("exited with status {status}"),
        End::Signalled(signal) => format!("was ended by signal {signal}"),
        End::TimedOut => "timed out".to_owned(),
        End::OutOfMemory => "used too much memory".to_owned(),
        End::Flooded => "printed too much".to_owned(),
    };
    let printed = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let lines: Vec<_> = printed.iter().flat_map(|stream| stream.lines()).collect();
    for line in &lines[lines.len().saturating_sub(EXCERPT_LINES)..] {
        text.extend(["\n  | ", line]);
    }
    text
}
