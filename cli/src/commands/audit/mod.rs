//! `mirfuzz audit`.

mod output;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use mirfuzz_oracle::audit::{self, Options, Progress, Report};
use mirfuzz_subject::compiler::{Compiler, Stdout};
use mirfuzz_subject::files;

use crate::input::MachineArgs;
use crate::{Status, terminal};

/// Check every machine pass of a real compile, and name the one that goes wrong
///
/// Runs llc, clang or rustc once with the flags for a dump, or reads a dump that was saved from
/// -print-changed or -print-after-all. Each pass that changed a function is held to the verifier, its
/// contract and the function's meaning. The compiler still writes its own outputs and messages.
#[derive(clap::Args)]
#[command(
    override_usage = "mirfuzz audit [OPTIONS] (DUMP | -- COMPILER ARGS...)",
    after_help = "Examples:\n  mirfuzz audit -- clang -O2 -g -c kernel.c\n  mirfuzz audit dump.txt --mtriple aarch64"
)]
pub struct Args {
    /// A saved dump, or - for standard input
    #[arg(required_unless_present = "compiler", conflicts_with = "compiler")]
    dump: Option<PathBuf>,
    /// The compiler and its arguments
    #[arg(last = true, value_name = "COMPILER ARGS")]
    compiler: Vec<OsString>,
    /// Only this function, by its name in the object file; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Write each failure as a finding, reduced if a matching llc is at hand
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The major version of the LLVM that printed a saved dump [default: that of the tables]
    #[arg(long, value_name = "N")]
    release: Option<u32>,
    /// Also list every step with its verdict
    #[arg(long)]
    steps: bool,
    /// Print one JSON object; the compiler's standard output then goes to standard error
    #[arg(long)]
    json: bool,
    /// How many functions to judge at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(
        flatten,
        next_help_heading = "Target (default: from the compiler, or from IR in the dump)"
    )]
    machine: MachineArgs,
}

pub fn run(args: Args) -> Result<Status> {
    terminal::stop_on_interrupt()?;
    let options = Options {
        machine: args.machine.machine()?,
        release: args.release,
        functions: args.function.clone(),
        jobs: crate::jobs(args.jobs),
        modules: None,
    };
    let mut display = Display::new(&args);
    let report = match (&args.dump, args.compiler.split_first()) {
        (Some(path), _) => {
            let source = display.reading(path)?;
            audit::dump(source, &options, &mut |progress| display.show(&progress))?
        }
        (None, Some((program, rest))) => {
            let mut compiler = Compiler::identify(program, rest.to_vec())?;
            if args.json {
                compiler.stdout = Stdout::Diverted;
            }
            audit::compile(&compiler, &options, &mut |progress| display.show(&progress))?
        }
        (None, None) => unreachable!("clap demands one of the two"),
    };
    let steps = display.finish();
    if let Some(folder) = &args.out {
        for (index, finding) in report.findings.iter().enumerate() {
            let failure = &finding.failure;
            let name = format!(
                "{}-{}-{index}",
                failure.signature.pass,
                failure.signature.detail.replace(['/', ' '], "_")
            );
            std::fs::create_dir_all(folder)?;
            for (side, function) in [("before", &failure.before), ("after", &failure.after)] {
                if let Some(function) = function {
                    let run = finding.machine.llc_args().join(" ");
                    files::write(
                        &folder.join(format!("{name}.{side}.mir")),
                        format!(
                            "# RUN: llc {run} -run-pass={} %s\n{function}",
                            failure.signature.pass
                        ),
                    )?;
                }
            }
        }
    }
    output::warnings(&report, &args).for_each(terminal::message);
    if args.json {
        terminal::print_json(&output::json(&report, steps.as_deref()))?;
    } else {
        terminal::print(output::Text(&report, steps.as_deref().unwrap_or_default()))?;
    }
    Ok(status(&report))
}

fn status(report: &Report) -> Status {
    if !report.findings.is_empty() {
        Status::Found
    } else if report.verdicts.decided() == 0 || report.is_interrupted {
        Status::Inconclusive
    } else {
        Status::Clean
    }
}

/// What is shown while an audit runs.
struct Display {
    bar: ProgressBar,
    /// A saved dump's other lines are nothing that a compiler says now.
    passes_messages: bool,
    functions: usize,
    failures: usize,
    steps: Option<Vec<output::Step>>,
}

impl Display {
    fn new(args: &Args) -> Self {
        let bar = match terminal::is_interactive() {
            true => ProgressBar::no_length(),
            false => ProgressBar::hidden(),
        };
        let display = Self {
            bar,
            passes_messages: args.dump.is_none(),
            functions: 0,
            failures: 0,
            steps: args.steps.then(Vec::new),
        };
        display.style("{spinner} {elapsed} {wide_msg}");
        display
    }

    fn style(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style);
        }
    }

    fn reading(&self, path: &Path) -> Result<Box<dyn Read>> {
        if path == Path::new("-") {
            return Ok(Box::new(std::io::stdin()));
        }
        let file = std::fs::File::open(path).map_err(files::Error::reading(path))?;
        self.bar.set_length(file.metadata()?.len());
        self.style("{bar:30} {percent:>3}% {wide_msg}");
        Ok(Box::new(self.bar.wrap_read(file)))
    }

    fn show(&mut self, progress: &Progress<'_>) {
        match progress {
            Progress::Message(line) if self.passes_messages => {
                // If standard error is closed, there is nobody left to tell.
                self.bar.suspend(|| _ = std::io::stderr().write_all(line));
            }
            Progress::Message(_) => {}
            Progress::Compiling { functions } if self.passes_messages => {
                self.bar.set_length(*functions as u64);
                self.style("{bar:30} {pos}/{len} {wide_msg}");
            }
            Progress::Compiling { .. } => {}
            Progress::Function(function) => {
                self.functions += usize::from(!function.is_continued);
                self.failures += usize::from(function.finding.is_some());
                if self.passes_messages {
                    self.bar.set_position(self.functions as u64);
                }
                self.bar
                    .set_message(format!("{} failed; {}", self.failures, function.name));
                if let Some(steps) = &mut self.steps {
                    steps.extend(output::Step::all_of(function));
                }
            }
        }
    }

    fn finish(mut self) -> Option<Vec<output::Step>> {
        let mut steps = self.steps.take()?;
        steps.sort_by_key(|step| step.dump_line);
        Some(steps)
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
