//! `mirfuzz replay`.

mod output;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow};
use mirfuzz_campaign::finding;
use mirfuzz_engines::{self as engines, FuzzTarget};
use mirfuzz_oracle::Verdict;
use mirfuzz_oracle::replay::{self, Outcome, Replayed};
use mirfuzz_subject::{Choice, Header, Passes, Reason, Setup, Subject, files};
use serde::Serialize;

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
    /// Files, or folders of .mir files; of a finding's folder, only reduced.mir
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The llc to use; repeat it for a table of case against release
    #[arg(long, value_name = "PATH")]
    llc: Vec<PathBuf>,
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

/// One file under one subject.
#[derive(Default, Serialize)]
struct Row {
    file: String,
    subject: String,
    /// `None` if the file could not be run; `error` then says why.
    outcome: Option<Outcome>,
    /// The signature, the reason, or how it passed.
    summary: String,
    kind: Option<&'static str>,
    pass: Option<String>,
    message: Option<String>,
    as_recorded: Option<bool>,
    error: Option<String>,
    /// The passes ran and broke no rule, whatever is known of the meaning.
    #[serde(skip)]
    ran_cleanly: bool,
}

impl Row {
    fn of(subject: &Subject, replayed: &Replayed) -> Self {
        let failure = replayed.failure();
        Self {
            subject: subject.to_string(),
            outcome: Some(replayed.outcome),
            summary: match &replayed.verdict {
                Verdict::Inconclusive(reason) if replayed.outcome == Outcome::Pass => {
                    format!("valid; meaning not judged ({reason})")
                }
                Verdict::Inconclusive(reason) => reason.to_string(),
                verdict => verdict.to_string(),
            },
            kind: failure.map(|failure| failure.signature.kind.name()),
            pass: failure.map(|failure| failure.signature.pass.clone()),
            message: failure.map(|failure| {
                let fullest = failure.witness.as_ref().unwrap_or(&failure.message);
                fullest.trim_end().to_owned()
            }),
            as_recorded: replayed.as_recorded,
            ran_cleanly: matches!(replayed.verdict, Verdict::Inconclusive(Reason::Meaning(_)))
                || replayed.outcome == Outcome::Pass,
            ..Self::default()
        }
    }

    fn is_bad(&self, expect: bool) -> bool {
        if expect {
            self.as_recorded == Some(false)
        } else {
            self.outcome == Some(Outcome::Fail)
        }
    }
}

/// Also for `mirfuzz seed`.
pub fn replay_source(source: &Source, choice: &Choice) -> Result<(Setup, Replayed)> {
    let setups = Setup::of_file(&source.text, choice)?;
    let with_case = |setup: Setup| Ok((setup.clone(), source.parse(setup.machine.target())?));
    let mut runs = setups
        .into_iter()
        .map(with_case)
        .collect::<Result<Vec<_>>>()?;
    let is_empty = |case: &mirfuzz_ir::Module| case.functions.is_empty() && case.ir.is_none();
    anyhow::ensure!(!is_empty(&runs[0].1), "the file holds no function");
    let replayed = replay::replay(&runs, Header::read(&source.text)?.as_ref())?;
    Ok((runs.swap_remove(0).0, replayed))
}

impl Args {
    fn choices(&self) -> Result<Vec<Choice>> {
        let from_engine = std::env::var(engines::FAULT_VARIABLE)
            .ok()
            .filter(|_| self.fuzz_target.is_some());
        let from_engine = from_engine.map(|names| {
            names
                .split(',')
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect()
        });
        let base = Choice {
            llc: None,
            faults: (!self.fault.is_empty())
                .then(|| self.fault.clone())
                .or(from_engine),
            machine: self.machine.machine()?,
            passes: (!self.passes.is_empty()).then(|| Passes::list(&self.passes)),
        };
        let mut choices: Vec<_> = self
            .llc
            .iter()
            .map(|llc| Choice {
                llc: Some(llc.clone()),
                ..base.clone()
            })
            .collect();
        if choices.is_empty() {
            choices.push(base);
        }
        choices
            .iter()
            .try_for_each(|choice| choice.subject().map(drop))?;
        Ok(choices)
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let is_unreduced = |path: &Path| {
            path.ends_with("original.mir") && path.with_file_name("finding.json").exists()
        };
        let files = input::files_in(&self.paths, |path| match self.fuzz_target {
            Some(_) => !path.ends_with("README.txt"),
            None => files::is_mir(path) && !is_unreduced(path),
        })?;
        anyhow::ensure!(
            !files.is_empty(),
            "there is no case to replay in the given folders"
        );
        Ok(files)
    }

    fn artifact(&self, target: &FuzzTarget, path: &Path, choice: &Choice) -> Result<Row> {
        let (bytes, subject) = (
            files::read_bytes(path)?,
            choice.subject()?.unwrap_or(Subject::BUILT_IN),
        );
        if !target.judges_passes() {
            let crash = target.check(&bytes, &subject).err();
            return Ok(Row {
                subject: target.name.to_owned(),
                outcome: Some(if crash.is_some() {
                    Outcome::Fail
                } else {
                    Outcome::Pass
                }),
                summary: crash
                    .as_ref()
                    .map(|crash| crash.title.clone())
                    .unwrap_or_default(),
                as_recorded: Some(crash.is_none()),
                ran_cleanly: crash.is_none(),
                message: crash.map(|crash| crash.to_string()),
                ..Row::default()
            });
        }
        let engines::Case { mut module, setup } = target.case(&bytes, &subject)?;
        let replayed = replay::replay(
            &[(setup.clone(), module.clone())],
            Some(&Header::new(&subject, None)),
        )?;
        if let Some((folder, failure)) = self.out.as_ref().zip(replayed.failure()) {
            setup.stamp(&mut module, Some(&failure.signature));
            let text = module.to_string();
            std::fs::create_dir_all(folder).map_err(files::Error::writing(folder))?;
            files::write(
                &folder.join(finding::id(&failure.signature, &text) + ".mir"),
                text,
            )?;
        }
        Ok(Row::of(&subject, &replayed))
    }

    /// One row for each choice.
    fn rows(&self, path: &Path, choices: &[Choice]) -> Vec<Row> {
        let source = self.fuzz_target.is_none().then(|| Source::read(path));
        let row = |choice| match (&source, self.fuzz_target) {
            (Some(Ok(source)), _) => replay_source(source, choice)
                .map(|(setup, replayed)| Row::of(&setup.subject, &replayed)),
            (Some(Err(error)), _) => Err(anyhow!("{error:#}")),
            (None, target) => self.artifact(target.context("no fuzz target")?, path, choice),
        };
        let or_error = |choice| {
            let row = row(choice).unwrap_or_else(|error| Row {
                error: Some(format!("{error:#}")),
                ..Row::default()
            });
            Row {
                file: path.display().to_string(),
                ..row
            }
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
    let next = AtomicUsize::new(0);
    let work = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        positions
            .map_while(|position| Some((position, args.rows(files.get(position)?, &choices))))
            .collect::<Vec<_>>()
    };
    let mut table: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (1..crate::jobs(args.jobs).min(files.len()))
            .map(|_| scope.spawn(work))
            .collect();
        let own = work();
        workers
            .into_iter()
            .flat_map(|worker| {
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .chain(own)
            .collect()
    });
    table.sort_by_key(|(position, _)| *position);
    let rows: Vec<_> = table.into_iter().flat_map(|(_, rows)| rows).collect();

    if let Some(path) = &args.junit {
        files::write(path, output::junit(&rows, args.expect)?)?;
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
