//! Keeps the best case so far on disk, and the user informed.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use mirfuzz_ir::Module;
use mirfuzz_minimise::{Draft, Event, Language, Reduced};
use mirfuzz_reducer::Completion;
use mirfuzz_subject::files::{self, Content, Output};
use mirfuzz_subject::{Setup, Signature, process};

use super::Args;
use crate::{Status, terminal};

/// llvm-reduce's name for the result.
const DEFAULT_NAME: &str = "reduced.mir";
/// How often a log that is no terminal gets a line.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Keeper {
    file: Option<Output>,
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
        let file = output(args, input)?;
        Ok(Self {
            prints_result: file.is_none() || (args.output.is_none() && !args.in_place),
            file,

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

    pub fn hear(&mut self, event: Event<'_>) -> ControlFlow<()> {
        let written = match event {
            Event::Note(text) => {
                self.note(text);
                Ok(())
            }
            Event::Progress { step, tests, draft } => self.progress(step, tests, draft),
            Event::OtherFailure {
                module,
                setup,
                failure,
            } => self.other_failure(module, setup, &failure.signature),
        };
        self.error = self.error.take().or(written.err());
        if self.error.is_some() || process::stop_requested() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn note(&self, text: impl Display) {
        self.status_line.suspend(|| terminal::message(text));
    }

    /// Where drafts go. A device or a pipe takes the final result only.
    fn draft_file(&self) -> Option<&Output> {
        let takes_drafts = |file: &&Output| file.path().is_file() || !file.path().exists();
        self.file.as_ref().filter(takes_drafts)
    }

    fn progress(
        &mut self,
        step: &str,
        tests: u64,
        draft: Option<Draft>,
    ) -> Result<(), files::Error> {
        if let Some(draft) = &draft {
            self.size = describe(draft);
            self.draft_file()
                .map_or(Ok(()), |file| file.write(&draft.text))?;
        }
        let rate = tests as f64 / self.started.elapsed().as_secs_f64();
        let line = format!("{} | {step} | {tests} tests, {rate:.0}/s", self.size);
        let log_is_due = self.status_line.is_hidden() && self.last_logged.elapsed() >= LOG_INTERVAL;
        if log_is_due || (tracing::enabled!(tracing::Level::DEBUG) && draft.is_some()) {
            self.last_logged = Instant::now();
            self.note(&line);
        }
        self.status_line.set_message(line);
        Ok(())
    }

    fn other_failure(
        &mut self,
        module: &Module,
        setup: &Setup,
        signature: &Signature,
    ) -> Result<(), files::Error> {
        if !self.other_failures.insert(signature.clone()) {
            return Ok(());
        }
        let Some(file) = self.draft_file() else {
            self.note(format_args!(
                "also met, and saved only with -o FILE: {signature}"
            ));
            return Ok(());
        };
        let mut module = module.clone();
        setup.stamp(&mut module, Some(signature));
        let text = module.to_string();
        // An earlier run's file may be the only copy of another bug, or this run's input.
        let name = file
            .path()
            .with_extension(format!("other-{}.mir", self.other_failures.len()));
        let other = Output::beside_others(&name, text.as_bytes());
        self.note(format_args!(
            "also met, and saved as {}: {signature}",
            other.path().display()
        ));
        other.write(text)
    }

    pub fn finish(mut self, Reduced { draft, tests, end }: Reduced) -> Result<Status> {
        self.status_line.finish_and_clear();
        if let Some(error) = self.error.take() {
            return Err(error.into());
        }
        let mut place = String::new();
        if let Some(file) = &self.file {
            file.write(&draft.text)?;
            place = format!(": {}", file.path().display());
        }
        if self.prints_result {
            terminal::print(&draft.text)?;
        }
        let (verb, status) = match end {
            Completion::Minimal => ("reduced", Status::Clean),
            Completion::Budget | Completion::Stalled => {
                ("reached the limit after reducing", Status::Clean)
            }
            Completion::Stopped => ("stopped after reducing", Status::Inconclusive),
        };
        terminal::message(format_args!(
            "{verb} {} bytes to {} in {tests} tests and {:.1} s{place}",
            self.input_bytes,
            describe(&draft),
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

/// `None` for standard output.
fn output(args: &Args, input: &Path) -> Result<Option<Output>> {
    let standard_stream = Path::new("-");
    Ok(Some(match args.output.as_deref() {
        None if args.in_place
            && (input == standard_stream || args.input_language() != Language::Mir) =>
        {
            bail!("--in-place needs a MIR file to replace; name the result with -o")
        }
        None if args.in_place => Output::in_place(input),
        None => {
            let chosen = Output::chosen(Path::new(DEFAULT_NAME), &[input]);
            if chosen.path() != Path::new(DEFAULT_NAME) {
                terminal::message(format_args!(
                    "note: {DEFAULT_NAME} is kept, so the result goes to {}",
                    chosen.path().display()
                ));
            }
            chosen
        }
        Some(output) if output == standard_stream => return Ok(None),
        Some(output) => match Output::named(output, Content::Code, &[input]) {
            Err(files::Error::IsInput(_)) => {
                bail!("-o names the input; to replace it, use --in-place")
            }
            named => named?,
        },
    }))
}

fn describe(Draft { text, size }: &Draft) -> String {
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let parts = match *size {
        Some((instructions, blocks)) => format!(
            "{}, {}",
            counted(instructions, "instruction"),
            counted(blocks, "block")
        ),
        None => counted(text.lines().count(), "line"),
    };
    format!("{parts}, {} bytes", text.len())
}
