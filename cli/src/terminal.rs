//! Standard output, standard error and Ctrl-C.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Writes results to standard output. Unlike `print!`, it returns an error on a closed pipe.
pub fn print(text: impl Display) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write!(out, "{text}")?;
    out.flush()
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(print(serde_json::to_string_pretty(value)? + "\n")?)
}

/// One line on standard error. If that is closed, there is nobody left to tell.
pub fn message(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn error(error: &anyhow::Error) {
    match error.downcast_ref::<crate::input::Excerpt>() {
        Some(excerpt) => message(excerpt),
        None => message(format_args!("error: {error:#}")),
    }
}

/// Sends what the libraries trace to standard error.
pub fn show_trace() {
    let lines = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .without_time()
        .with_level(false)
        .with_target(false);
    lines.with_max_level(tracing::Level::DEBUG).init();
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Whether standard error can show a status line that changes in place.
pub fn is_interactive() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn has_colour() -> bool {
    is_interactive() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Progress: one line that changes in place on a terminal, and a line now and then elsewhere.
pub struct StatusLine {
    line: Option<ProgressBar>,
    shown: Instant,
}

impl StatusLine {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_msg}")
            .ok()
            .filter(|_| is_interactive());
        Self {
            line: style.map(|style| ProgressBar::no_length().with_style(style)),
            shown: Instant::now(),
        }
    }

    pub fn set(&mut self, text: impl FnOnce() -> String) {
        let interval = Duration::from_millis(if self.line.is_some() { 100 } else { 10_000 });
        if self.shown.elapsed() >= interval {
            self.shown = Instant::now();
            match &self.line {
                Some(line) => line.set_message(text()),
                None => message(text()),
            }
        }
    }

    /// A line that stays.
    pub fn above(&self, text: impl Display) {
        match &self.line {
            Some(line) => line.suspend(|| message(text)),
            None => message(text),
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.line.as_ref().inspect(|line| line.finish_and_clear());
    }
}

/// Makes Ctrl-C and SIGTERM ask for a stop. The second one ends the program at once.
pub fn stop_on_interrupt() -> anyhow::Result<()> {
    use mirfuzz_subject::process::{request_stop, stop_requested};
    const INTERRUPTED: i32 = 130;
    Ok(ctrlc::set_handler(|| {
        if stop_requested() {
            std::process::exit(INTERRUPTED);
        }
        request_stop();
    })?)
}
