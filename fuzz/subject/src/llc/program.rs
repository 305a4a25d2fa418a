//! Finding an llc, starting it, and asking what it supports.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mirfuzz_target::passes::THUMB2_IT;

use super::batch::History;
use crate::process::{self, End, Limits, Output};
use crate::{Error, Machine, Passes, flags};

/// A question takes milliseconds, but the first start of a large llc may read gigabytes.
const QUESTION_LIMITS: Limits = Limits {
    time: Duration::from_secs(10),
    memory: 4 << 30,
    output: 4 << 20,
    until: None,
};

/// After this many confirmations alone, an end that a batch reports is taken at its word.
const CONFIRMATIONS: u32 = 2;

#[derive(Debug)]
pub struct Llc {
    pub(super) program: PathBuf,
    pub(super) version: String,
    pub(super) release: u32,
    starts: AtomicU64,
    /// How long `--version` took, which tells a debug build or a slow disk.
    pub(super) start_time: Duration,
    answers: Mutex<BTreeMap<Vec<String>, Arc<Answer>>>,
    /// How often an end seen in a batch was seen again alone; `None` once it was not.
    confirmed: Mutex<BTreeMap<String, Option<u32>>>,
    /// By command line. It sizes windows, and changes no verdict.
    histories: Mutex<BTreeMap<Vec<String>, History>>,
}

/// What llc says to a command line with an empty file.
#[derive(Debug)]
pub(super) struct Answer {
    pub(super) end: End,
    pub(super) text: String,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Llc {
    /// Takes a path, or a name on `PATH`. Each program is asked for its version once.
    pub fn open(program: impl AsRef<Path>) -> Result<Arc<Self>, Error> {
        static OPENED: Mutex<Vec<Arc<Llc>>> = Mutex::new(Vec::new());
        let program = program.as_ref();
        // It may be started in another folder.
        let absolute = std::path::absolute(program)
            .ok()
            .filter(|_| program.components().count() > 1);
        let program = absolute.as_deref().unwrap_or(program);
        let mut opened = lock(&OPENED);
        if let Some(llc) = opened.iter().find(|llc| llc.program == program) {
            return Ok(llc.clone());
        }
        let llc = Arc::new(Self::identify(program)?);
        opened.push(llc.clone());
        Ok(llc)
    }

    /// `llc-RELEASE` on `PATH`, or plain `llc` if it has that release.
    pub fn of_release(release: u32) -> Result<Arc<Self>, Error> {
        let name = format!("llc-{release}");
        match Self::open(&name) {
            Err(Error::NoLlc(_)) => Self::open("llc")
                .ok()
                .filter(|llc| llc.release == release)
                .ok_or(Error::NoLlc(name)),
            other => other,
        }
    }

    fn identify(program: &Path) -> Result<Self, Error> {
        let name = program.display().to_string();
        let mut command = Command::new(program);
        command.arg("--version");
        let started = Instant::now();
        let output = match process::run(command, &[], &QUESTION_LIMITS) {
            Err(process::Error::Run { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
                return Err(Error::NoLlc(name));
            }
            other => other?,
        };
        let text = String::from_utf8_lossy(&output.stdout);
        let version = text
            .split_once("LLVM version ")
            .and_then(|(_, rest)| rest.split_whitespace().next());
        let release = version.and_then(|version| version.split('.').next()?.parse().ok());
        match (version, release) {
            (Some(version), Some(release)) if output.succeeded() => Ok(Self {
                program: program.to_owned(),
                version: version.to_owned(),
                release,
                starts: AtomicU64::new(1),
                start_time: started.elapsed(),
                answers: Mutex::default(),
                confirmed: Mutex::default(),
                histories: Mutex::default(),
            }),
            _ if output.succeeded() => Err(Error::NotLlc {
                program: name,
                why: "`--version` names no LLVM version".to_owned(),
            }),
            _ => Err(Error::NotLlc {
                program: name,
                why: format!("on `--version` it {}", describe(output.end)),
            }),
        }
    }

    /// How many processes were started so far.
    pub fn starts(&self) -> u64 {
        self.starts.load(Ordering::Relaxed)
    }

    /// Leaves out the keys that an older release works out by itself, and refuses to read.
    pub(super) fn readable(&self, mir: String) -> String {
        const SINCE: u32 = 20;
        const KEYS: [&str; 4] = ["isSSA:", "noPhis:", "noVRegs:", "hasFakeUses:"];
        if self.release >= SINCE {
            return mir;
        }
        mir.split_inclusive('\n')
            .filter(|line| !KEYS.iter().any(|key| line.starts_with(key)))
            .collect()
    }

    /// Whether llc has this flag, given as `-name` or `-name=value`.
    pub fn has_option(&self, option: &str) -> Result<bool, Error> {
        let help = self.ask(vec!["--help-hidden".to_owned()])?;
        let listed = help
            .text
            .lines()
            .filter_map(|line| line.split_whitespace().next());
        Ok(listed
            .filter(|word| word.starts_with('-'))
            .any(|word| flags::name(word).trim_end_matches('[') == flags::name(option)))
    }

    /// Those of `passes`, by current name, that llc has. It is an error if it lacks the machine.
    pub fn known_passes<'a>(
        &self,
        machine: &Machine,
        passes: &[&'a str],
    ) -> Result<Vec<&'a str>, Error> {
        let mut asked: Vec<_> = passes
            .iter()
            .copied()
            .filter(|&pass| pass != THUMB2_IT)
            .collect();
        let mut unknown = Vec::new();
        loop {
            let answer = self.ask(
                [
                    machine.llc_args(),
                    Passes::list(&asked).llc_args(self.release),
                ]
                .concat(),
            )?;
            let is_named = |pass: &&str| {
                let spelt = mirfuzz_target::passes::name_in(pass, self.release);
                answer
                    .text
                    .contains(&format!("run-pass {spelt} is not registered"))
            };
            match asked.iter().position(is_named) {
                Some(position) => unknown.push(asked.remove(position)),
                None if answer.end == End::Exited(0) => break,
                None => return Err(self.refusal(&answer)),
            }
        }
        Ok(passes
            .iter()
            .copied()
            .filter(|pass| !unknown.contains(pass))
            .collect())
    }

    /// Runs llc on an empty file, once for each command line.
    pub(super) fn ask(&self, args: Vec<String>) -> Result<Arc<Answer>, Error> {
        if let Some(answer) = lock(&self.answers).get(&args) {
            return Ok(answer.clone());
        }
        let output = self.start(&args, "mir", "", &QUESTION_LIMITS)?;
        let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        let answer = Arc::new(Answer {
            end: output.end,
            text,
        });
        if super::diagnosis::disturbance(answer.end, &answer.text).is_none() {
            lock(&self.answers).insert(args, answer.clone());
        }
        Ok(answer)
    }

    pub(super) fn refusal(&self, answer: &Answer) -> Error {
        let complaint = answer.text.lines().find(|line| !line.trim().is_empty());
        let message = match (answer.end, complaint) {
            (End::Exited(_) | End::Signalled(_), Some(line)) => line.chars().take(300).collect(),
            (end, _) => format!("even on an empty file it {}", describe(end)),
        };
        Error::Refused {
            program: self.program.display().to_string(),
            message,
        }
    }

    /// Feeds `input`, which is `mir` or `ir`, through pipes.
    pub fn start(
        &self,
        args: &[String],
        language: &str,
        input: &str,
        limits: &Limits,
    ) -> Result<Output, Error> {
        self.start_with(Command::new(&self.program), args, language, input, limits)
    }

    /// For many functions at once. Huge pages save glibc a quarter of llc's start. A case alone runs
    /// without them, so that memory is laid out as it is for whoever runs its RUN line.
    pub(super) fn start_batch(
        &self,
        args: &[String],
        input: &str,
        limits: &Limits,
    ) -> Result<Output, Error> {
        const TUNABLES: &str = "GLIBC_TUNABLES";
        let mut command = Command::new(&self.program);
        if std::env::var_os(TUNABLES).is_none() {
            command.env(TUNABLES, "glibc.malloc.hugetlb=1");
        }
        self.start_with(command, args, "mir", input, limits)
    }

    fn start_with(
        &self,
        mut command: Command,
        args: &[String],
        language: &str,
        input: &str,
        limits: &Limits,
    ) -> Result<Output, Error> {
        // Symbolising a stack dump takes three times as long as the run.
        command
            .args(args)
            .args(["-x", language, "-o", "-"])
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        if self.release < 12 {
            command.arg("-disable-symbolication");
        }
        let scratch = flags::needs_scratch_folder(args)
            .then(process::scratch_dir)
            .transpose()?;
        if let Some(folder) = &scratch {
            command.current_dir(folder);
        }
        self.starts.fetch_add(1, Ordering::Relaxed);
        let output = process::run(command, input.as_bytes(), limits)?;
        tracing::debug!(
            "{} {} on {} bytes of {language} {}",
            self.program.display(),
            args.join(" "),
            input.len(),
            describe(output.end)
        );
        Ok(output)
    }

    pub(super) fn history(&self, args: &[String]) -> History {
        lock(&self.histories).get(args).copied().unwrap_or_default()
    }

    pub(super) fn set_history(&self, args: Vec<String>, history: History) {
        lock(&self.histories).insert(args, history);
    }

    pub(super) fn is_confirmed(&self, end: &str) -> bool {
        lock(&self.confirmed)
            .get(end)
            .is_some_and(|&times| times >= Some(CONFIRMATIONS))
    }

    pub(super) fn is_refuted(&self, end: &str) -> bool {
        lock(&self.confirmed).get(end) == Some(&None)
    }

    pub(super) fn note_confirmation(&self, end: String, held: bool) {
        let mut confirmed = lock(&self.confirmed);
        let times = confirmed.entry(end).or_insert(Some(0));
        *times = times.filter(|_| held).map(|times| times + 1);
    }
}

/// Completes "it ...".
pub(super) fn describe(end: End) -> String {
    match end {
        End::Exited(code) => format!("exits with status {code}"),
        End::Signalled(signal) => format!("dies of {}", signal_name(signal)),
        End::TimedOut => "does not finish".to_owned(),
        End::OutOfMemory => "exceeds the memory limit".to_owned(),
        End::Flooded => "prints without end".to_owned(),
    }
}

pub(super) fn signal_name(number: i32) -> &'static str {
    use rustix::process::Signal;
    let names = [
        (Signal::SEGV, "SIGSEGV"),
        (Signal::ABORT, "SIGABRT"),
        (Signal::ILL, "SIGILL"),
        (Signal::BUS, "SIGBUS"),
        (Signal::FPE, "SIGFPE"),
        (Signal::TRAP, "SIGTRAP"),
        (Signal::KILL, "SIGKILL"),
    ];
    names
        .iter()
        .find(|(signal, _)| signal.as_raw() == number)
        .map_or("a signal", |(_, name)| name)
}
