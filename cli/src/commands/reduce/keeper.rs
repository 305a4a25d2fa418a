//! Keeps the best case so far on disk, and the user informed.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use mirfuzz_ir::Module;
use mirfuzz_reducer::{Completion, Progress, Reduction, instruction_count};
use mirfuzz_subject::{Setup, Signature, files, process};

use super::Args;
use crate::{Status, terminal};

/// llvm-reduce's name for the result, and the one used where that is the input's.
const DEFAULT_NAMES: [&str; 2] = ["reduced.mir", "reduced-again.mir"];
/// How often a log that is no terminal gets a line.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Keeper {
    file: Option<PathBuf>,
    prints_result: bool,

    input_bytes: usize,
    /// The size of the best case so far, in words.
    size: String,
    other_failures: BTreeSet<Signature>,
    status_line: ProgressBar,
    started: Instant,
    last_logged: Instant,
    /// What went wrong inside a callback.
    error: Option<files::Error>,
}

impl Keeper {
    pub fn new(args: &Args, input: &Path, text: &str) -> Result<Self> {
        let standard_stream = Path::new("-");
        let file = match args.output.as_deref() {
            None if args.in_place && (input == standard_stream || args.is_llvm_ir()) => {
                bail!("--in-place needs a MIR file to replace; name the result with -o")
            }
            None if args.in_place => Some(input),
            None => DEFAULT_NAMES
                .iter()
                .map(Path::new)
                .find(|name| !is_same_file(name, input)),
            Some(output) if output == standard_stream => None,
            Some(output) if is_same_file(output, input) => {
                bail!("-o names the input; to replace it, use --in-place")
            }
            Some(output) => Some(output),
        };
        Ok(Self {
            prints_result: file.is_none() || (args.output.is_none() && !args.in_place),
            file: file.map(Path::to_owned),

            input_bytes: text.len(),
            size: String::new(),
            other_failures: BTreeSet::new(),
            status_line: if terminal::is_interactive() {
                ProgressBar::new_spinner()
            } else {
                ProgressBar::hidden()
            },
            started: Instant::now(),
            last_logged: Instant::now(),
            error: None,
        })
    }

    pub fn note(&self, text: impl Display) {
        self.status_line.suspend(|| terminal::message(text));
    }

    /// Where drafts go. A device or a pipe takes the final result only.
    fn draft_file(&self) -> Option<&Path> {
        self.file
            .as_deref()
            .filter(|file| file.is_file() || !file.exists())
    }

    pub fn keep(&mut self, module: &Module) -> Result<(), files::Error> {
        let text = module.to_string();
        self.size = describe(module, &text);
        self.draft_file()
            .map_or(Ok(()), |file| files::write(file, text))
    }

    /// With a setup, the case on disk starts with its RUN and MIRFUZZ lines.
    pub fn progress(
        &mut self,
        progress: &Progress,
        setup: Option<(&Setup, Option<&Signature>)>,
    ) -> ControlFlow<()> {
        if progress.improved {
            let mut best = progress.best.clone();
            setup
                .into_iter()
                .for_each(|(setup, signature)| setup.stamp(&mut best, signature));
            let kept = self.keep(&best);
            self.go_on(kept)?;
        }
        let rate = progress.tests as f64 / self.started.elapsed().as_secs_f64();
        let line = format!(
            "{} | {} | {} tests, {rate:.0}/s",
            self.size, progress.step, progress.tests
        );
        let log_is_due = self.status_line.is_hidden() && self.last_logged.elapsed() >= LOG_INTERVAL;
        if log_is_due || (tracing::enabled!(tracing::Level::DEBUG) && progress.improved) {
            self.last_logged = Instant::now();
            self.note(&line);
        }
        self.status_line.set_message(line);
        self.go_on(Ok(()))
    }

    pub fn other_failure(
        &mut self,
        module: &Module,
        setup: &Setup,
        signature: &Signature,
    ) -> ControlFlow<()> {
        if !self.other_failures.insert(signature.clone()) {
            return ControlFlow::Continue(());
        }
        let Some(file) = self.draft_file() else {
            self.note(format_args!(
                "also met, and saved only with -o FILE: {signature}"
            ));
            return ControlFlow::Continue(());
        };
        let mut module = module.clone();
        setup.stamp(&mut module, Some(signature));
        let text = module.to_string();
        // An earlier run's file may be the only copy of another bug, or this run's input.
        let names = (1..).map(|number| file.with_extension(format!("other-{number}.mir")));
        let mut free = names
            .filter(|name| !name.exists() || files::read_text(name).is_ok_and(|old| old == text));
        let Some(name) = free.next() else {
            return ControlFlow::Continue(());
        };
        self.note(format_args!(
            "also met, and saved as {}: {signature}",
            name.display()
        ));
        self.go_on(files::write(&name, text))
    }

    fn go_on(&mut self, written: Result<(), files::Error>) -> ControlFlow<()> {
        self.error = self.error.take().or(written.err());
        if self.error.is_some() || process::stop_requested() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    pub fn finish(mut self, reduction: &Reduction) -> Result<Status> {
        self.status_line.finish_and_clear();
        if let Some(error) = self.error.take() {
            return Err(error.into());
        }
        let text = reduction.module.to_string();
        self.file
            .as_deref()
            .map(|file| files::write(file, &text))
            .transpose()?;
        if self.prints_result {
            terminal::print(&text)?;
        }
        let (verb, status) = match reduction.end {
            Completion::Minimal => ("reduced", Status::Clean),
            Completion::Budget => ("reached the limit after reducing", Status::Clean),
            Completion::Stopped => ("stopped after reducing", Status::Inconclusive),
        };
        let place = self
            .file
            .as_deref()
            .map(|file| format!(": {}", file.display()))
            .unwrap_or_default();
        terminal::message(format_args!(
            "{verb} {} bytes to {} in {} tests and {:.1} s{place}",
            self.input_bytes,
            describe(&reduction.module, &text),
            reduction.tests,
            self.started.elapsed().as_secs_f64(),
        ));
        Ok(status)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.status_line.finish_and_clear();
    }
}

fn describe(module: &Module, text: &str) -> String {
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let blocks = module
        .functions
        .iter()
        .map(|function| function.blocks.len())
        .sum();
    format!(
        "{}, {}, {} bytes",
        counted(instruction_count(module), "instruction"),
        counted(blocks, "block"),
        text.len()
    )
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|known| identity(other) == Some(known))
}
