//! `mirfuzz audit`.

mod output;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use mirfuzz_campaign::{FailingCase, Folder};
use mirfuzz_oracle::audit::{self, Options, Progress, Report, Reproduction};
use mirfuzz_subject::compiler::{self, Compiler, Stdout};
use mirfuzz_subject::{Llc, SharedSubject, Subject, files, process};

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
    /// The llc to reduce with [default: the compiler if it is llc, else llc-N of its release]
    #[arg(long, value_name = "PATH", requires = "out")]
    llc: Option<PathBuf>,
    /// The major version of the LLVM that printed a saved dump [default: that of the tables]
    #[arg(long = "llvm-release", value_name = "N")]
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
    let llc = args.llc.as_ref().map(Llc::open).transpose()?;
    // A folder that cannot be used is better known before the compile than after it.
    args.out.as_deref().map(Folder::open).transpose()?;
    let modules = args
        .out
        .as_ref()
        .map(|_| process::scratch_dir())
        .transpose()?;
    let options = Options {
        machine: args.machine.machine()?,
        release: args
            .release
            .or_else(|| llc.as_ref().filter(|_| args.dump.is_some())?.release()),
        functions: args.function.clone(),
        jobs: crate::jobs(args.jobs),
        modules: modules.as_ref().map(|folder| folder.path().to_owned()),
    };
    let identify =
        |(program, rest): (&OsString, &[OsString])| Compiler::identify(program, rest.to_vec());
    let mut compiler = args.compiler.split_first().map(identify).transpose()?;
    let mut display = Display::new(&args);
    let report = match &mut compiler {
        Some(compiler) => {
            compiler.stdout = if args.json {
                Stdout::Diverted
            } else {
                Stdout::Inherited
            };
            audit::compile(compiler, &options, &mut |progress| display.show(&progress))?
        }
        None => {
            let source = display.reading(args.dump.as_deref().unwrap_or(Path::new("-")))?;
            audit::dump(source, &options, &mut |progress| display.show(&progress))?
        }
    };
    let steps = display.finish();
    output::warnings(&report, &args).for_each(terminal::message);
    let printed = match args.json {
        true => terminal::print_json(&output::json(&report, steps.as_deref())),
        false => Ok(terminal::print(output::Text(
            &report,
            steps.as_deref().unwrap_or_default(),
        ))?),
    };
    if let Some(out) = args.out.as_ref().filter(|_| !report.findings.is_empty()) {
        let llc = match (llc, &compiler) {
            (Some(named), _) => named,
            (None, Some(compiler)) => compiler.matching_llc(),
            (None, None) => compiler::llc_of_release(args.release),
        };
        let flags = compiler
            .as_ref()
            .map(Compiler::llc_options)
            .unwrap_or_default();
        keep(&report, llc, &flags, options.jobs, out)?;
    }
    printed.map(|()| status(&report))
}

/// Writes the findings to `out`, as a campaign would.
fn keep(
    report: &Report,
    llc: SharedSubject,
    flags: &[String],
    jobs: usize,
    out: &Path,
) -> Result<()> {
    terminal::message(format_args!("reducing the failures with {llc}"));
    let mut failures = Vec::new();
    for finding in &report.findings {
        let Reproduction {
            setup,
            case,
            failure,
        } = audit::reproduce(finding, &llc, flags);
        let origin = format!("the audit of {}", finding.function);
        failures.push(FailingCase::new(origin, setup, case, failure));
    }
    let folder = mirfuzz_campaign::collect(failures, llc, jobs, out, &mut |_| {})?;
    for finding in folder.findings() {
        let record = &finding.record;
        terminal::message(format_args!(
            "{}: {} instructions, of {}",
            out.join("findings").join(&record.id).display(),
            record.instructions,
            record.original_instructions
        ));
    }
    Ok(())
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
