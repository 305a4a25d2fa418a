//! `mirfuzz replay`.

mod output;

use std::cell::OnceCell;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use mirfuzz_campaign::triage::Cause;
use mirfuzz_engines::{self as engines, FuzzTarget};
use mirfuzz_oracle::replay::{self, Outcome, Row, Unrunnable};
use mirfuzz_subject::files::{Content, Output};
use mirfuzz_subject::{Choice, Passes};
use rayon::prelude::*;

use crate::input::{self, MachineArgs, Source};
use crate::{Status, terminal};

const EXAMPLES: &str = "Examples:
  mirfuzz replay seeds --expect
  mirfuzz replay mirfuzz-out/1 --llc llc-14 --llc llc-19 --llc llc-22
  git bisect run sh -c 'ninja -C build llc || exit 125; mirfuzz replay --bisect --llc build/bin/llc bug.mir'";

/// Run stored cases as their RUN and MIRFUZZ lines say, with every oracle
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files of MIR, LLVM IR or bitcode, or folders of cases; of a finding's folder, only reduced.mir
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The llc to use; repeat it for a table of case against release
    #[arg(long, value_name = "PATH")]
    llc: Vec<PathBuf>,
    /// Use the subject that is linked with this LLVM; may be repeated, as --llc
    #[arg(long, value_name = "PATH", conflicts_with = "fault")]
    llvm_config: Vec<PathBuf>,
    /// Use the built-in passes with these faults; `none` for no fault
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "llc"
    )]
    fault: Vec<String>,
    /// Run these passes in place of the file's
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// The files are inputs of this libFuzzer or AFL++ target, such as crash artifacts
    #[arg(long, value_name = "NAME", value_parser = fuzz_target)]
    fuzz_target: Option<&'static FuzzTarget>,
    /// With --fuzz-target: write each failing input to this folder as a .mir case
    #[arg(long, value_name = "DIR", requires = "fuzz_target")]
    out: Option<PathBuf>,
    /// Exit 1 only if an outcome differs from the one that its file records
    #[arg(long)]
    expect: bool,
    /// For `git bisect run`: exit 125 where this llc cannot run the case
    #[arg(long)]
    bisect: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Cases to run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    machine: MachineArgs,
}

fn fuzz_target(name: &str) -> Result<&'static FuzzTarget> {
    FuzzTarget::named(name).ok_or_else(|| {
        anyhow!(
            "the targets are: {}",
            engines::TARGETS.map(|target| target.name).join(", ")
        )
    })
}

impl Args {
    fn choices(&self) -> Result<Vec<Choice>> {
        let mut subjects: Vec<_> = input::llcs(&self.llc)?.into_iter().map(Some).collect();
        for path in &self.llvm_config {
            subjects.push(Some(input::linked(path)?));
        }
        if subjects.is_empty() {
            subjects.push(input::chosen_subject(None, &self.fault)?);
        }
        let machine = self.machine.machine()?;
        let passes = (!self.passes.is_empty()).then(|| Passes::list(&self.passes));
        let choice = |subject| Choice {
            subject,
            machine: machine.clone(),
            passes: passes.clone(),
        };
        Ok(subjects.into_iter().map(choice).collect())
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let files = input::files_in(&self.paths, |path| match self.fuzz_target {
            Some(_) => !path.ends_with("README.txt"),
            None => replay::is_case(path),
        })?;
        anyhow::ensure!(
            !files.is_empty(),
            "there is no case to replay in the given folders"
        );
        Ok(files)
    }

    /// One row for each choice.
    fn rows(&self, path: &Path, choices: &[Choice]) -> Vec<Row> {
        let source = OnceCell::new();
        let row = |choice: &Choice| -> Result<Row> {
            if let Some(target) = self.fuzz_target {
                let subject = choice
                    .subject
                    .clone()
                    .map_or_else(engines::subject_of_environment, Ok)?;
                return Ok(target.replay(path, &subject, self.out.as_deref())?);
            }
            let source = source
                .get_or_init(|| Source::read_with(path, choice.subject.as_ref()))
                .as_ref()
                .map_err(|error| anyhow!("{error:#}"))?;
            match replay::replay_file(&source.text, choice) {
                Err(Unrunnable::Syntax(error)) => Err(source.excerpt(error).into()),
                other => Ok(other.map(|(setup, replayed)| Row {
                    cause: replayed
                        .failure()
                        .map(|failure| Cause::of(&*setup.subject, failure).name),
                    ..Row::of(&*setup.subject, &replayed)
                })?),
            }
        };
        let or_error = |choice| Row {
            file: path.display().to_string(),
            ..row(choice).unwrap_or_else(|error| Row {
                error: Some(format!("{error:#}")),
                ..Row::default()
            })
        };
        choices.iter().map(or_error).collect()
    }
}

pub fn run(args: Args) -> Result<Status> {
    let (choices, files) = match args
        .choices()
        .and_then(|choices| Ok((choices, args.files()?)))
    {
        Err(error) if args.bisect => {
            terminal::error(&error);
            return Ok(Status::Skip);
        }
        prepared => prepared?,
    };
    let junit = args
        .junit
        .as_deref()
        .map(|path| Output::named(path, Content::Data, &files))
        .transpose()?;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(crate::jobs(args.jobs).min(files.len()))
        .build()?;
    let rows = files
        .par_iter()
        .with_max_len(1)
        .flat_map_iter(|file| args.rows(file, &choices));
    let rows: Vec<_> = pool.install(|| rows.collect());

    if let Some(file) = junit {
        file.write(output::junit(&rows, args.expect)?)?;
    }
    if args.json {
        terminal::print_json(&serde_json::json!({ "results": rows }))?;
    } else {
        terminal::print(output::table(&rows, choices.len(), args.expect))?;
    }
    for (row, error) in rows
        .iter()
        .filter_map(|row| Some((row, row.error.as_ref()?)))
    {
        terminal::message(if error.starts_with("error") {
            error.clone()
        } else {
            format!("error: {}: {error}", row.file)
        });
    }
    for row in &rows {
        row.notes
            .iter()
            .for_each(|note| terminal::message(format_args!("note: {}: {note}", row.file)));
    }
    terminal::message(output::totals(&rows, args.expect));
    Ok(status(&rows, &args))
}

fn status(rows: &[Row], args: &Args) -> Status {
    if rows.iter().any(|row| row.is_bad(args.expect)) {
        Status::Found
    } else if args.bisect {
        if rows
            .iter()
            .all(|row| row.ran_cleanly || row.as_recorded == Some(true))
        {
            Status::Clean
        } else {
            Status::Skip
        }
    } else if rows.iter().any(|row| row.error.is_some()) {
        Status::BadInput
    } else if !args.expect
        && rows
            .iter()
            .any(|row| row.outcome == Some(Outcome::Inconclusive))
    {
        Status::Inconclusive
    } else {
        Status::Clean
    }
}
