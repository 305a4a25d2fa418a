//! `mirfuzz run`.

use std::path::PathBuf;

use anyhow::{Context, bail};
use mirfuzz_ir::{Function, Module};
use mirfuzz_oracle::{self as oracle, Checks, Judgement, Reason, Verdict};
use mirfuzz_subject::files::{Content, Output};
use mirfuzz_subject::{BuiltIn, Llc, Passes, RunLine, Setup, SharedSubject};

use crate::input::{Input, MachineArgs};
use crate::{Status, terminal};

/// Run passes on a file, judge the output of each, and print the result
///
/// The verifier, the pass's contract and the meaning are checked after every pass. The MIR is
/// printed even if a check fails, as long as the passes come to an end.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mirfuzz run case.mir --passes register-coalescer,greedy,virtregrewriter\n  \
                        mirfuzz run case.mir --passes register-coalescer --llc llc-22 --compare"
)]
pub struct Args {
    /// A MIR file, or - for standard input
    file: PathBuf,
    /// The passes, in order [default: those of the RUN line, else the built-in pipeline]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Option<Vec<String>>,
    /// Switch on a fault of the built-in passes, or `all`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    fault: Vec<String>,
    /// Run this llc instead of the built-in passes
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Run the built-in passes too, and say which subject departs from the input
    #[arg(long, requires = "llc")]
    compare: bool,
    /// Write the MIR here instead of to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineArgs,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let input = Input::read(&args.file, &args.machine.machine()?)?;
    let file = args
        .output
        .as_deref()
        .filter(|path| path.as_os_str() != "-");
    let file = file
        .map(|path| Output::named(path, Content::Code, &[&args.file]))
        .transpose()?;
    let built_in = BuiltIn::with_faults(&args.fault)?;
    let subject = match &args.llc {
        Some(_) if !args.fault.is_empty() && !args.compare => {
            bail!("--fault is for the built-in passes, and --llc replaces them")
        }
        Some(llc) => Llc::open(llc)?,
        None => built_in.clone(),
    };
    let setup = setup(&args, subject, &input)?;
    let judgement = oracle::judge_one(&setup, &input.module, &Checks::default())?;
    if let Verdict::Inconclusive(Reason::Rejected(why)) = &judgement.verdict {
        bail!(
            "{} cannot run on {}: {why}",
            setup.subject,
            input.source.name
        );
    }
    let status = report(&setup.subject, &judgement);
    let output = match (judgement.output, judgement.verdict.failure()) {
        (None, Some(failure)) if !failure.by_subject => unjudged_output(&setup, &input.module)?,
        (output, _) => output,
    };

    let status = if args.compare {
        compare(
            &setup.with_subject(built_in),
            &input.module,
            judgement.verdict,
            status,
        )?
    } else {
        status
    };
    match (output, file) {
        (Some(output), Some(file)) => file.write(output.to_string())?,
        (Some(output), None) => terminal::print(output)?,
        (None, _) => {}
    }
    Ok(status)
}

fn setup(args: &Args, subject: SharedSubject, input: &Input) -> anyhow::Result<Setup> {
    let name = &input.source.name;
    if !input.machine.is_known() {
        bail!("{name} names no target; give one with --mtriple");
    }
    if !subject.abilities().has_pipeline && input.machine.target().is_none() {
        bail!("the built-in passes have no table for the target of {name}; use --llc or --table");
    }
    let line = RunLine::all(&input.source.text)
        .into_iter()
        .next()
        .filter(|line| line.passes.prints_mir());
    if args.passes.is_none()
        && let Some(word) = line.as_ref().and_then(|line| line.unsupported.clone())
    {
        return Err(oracle::Error::Unsupported(word)).context(name.clone());
    }
    RunLine::note(&input.source.text)
        .filter(|_| args.passes.is_none())
        .into_iter()
        .for_each(terminal::message);
    let (passes, options) = match (&args.passes, line) {
        (Some(names), _) => (Passes::list(names), Vec::new()),
        (None, Some(line)) => (line.passes, line.options),
        (None, None) => {
            let arch = input
                .machine
                .arch()
                .context("this target has no default passes; name some with --passes")?;
            let stage = input
                .module
                .functions
                .iter()
                .map(Function::stage)
                .max()
                .context("the file has no function")?;
            (BuiltIn::passes(arch, stage), Vec::new())
        }
    };
    let mut setup = Setup::new(subject, input.machine.clone(), passes);
    options
        .into_iter()
        .for_each(|option| setup.add_option(option));
    Ok(setup)
}

/// The oracle stops at the first pass that breaks, and the subject may not.
fn unjudged_output(setup: &Setup, module: &Module) -> anyhow::Result<Option<Module>> {
    Ok(setup
        .run(&[module], false, &mut |_| Ok(()))?
        .remove(0)
        .output
        .ok())
}

fn report(subject: &SharedSubject, judgement: &Judgement) -> Status {
    let verdict = &judgement.verdict;
    let place = judgement
        .place
        .as_ref()
        .map(|(pass, function)| format!(" after {pass} in {}", function.escape_debug()));
    terminal::message(format_args!(
        "{subject}: {verdict}{}",
        place.unwrap_or_default()
    ));
    verdict.suspicion().into_iter().for_each(terminal::message);
    judgement.note().into_iter().for_each(terminal::message);
    match verdict {
        Verdict::Unchanged | Verdict::Proved | Verdict::Agreed => Status::Clean,
        Verdict::Inconclusive(_) => Status::Inconclusive,
        Verdict::Fail(failure) => {
            terminal::message(
                failure
                    .witness
                    .as_ref()
                    .unwrap_or(&failure.message)
                    .trim_end(),
            );
            Status::Found
        }
    }
}

fn compare(
    built_in: &Setup,
    module: &Module,
    llc: Verdict,
    status: Status,
) -> anyhow::Result<Status> {
    let judgement = oracle::judge_one(built_in, module, &Checks::default())?;
    let other = report(&built_in.subject, &judgement);
    terminal::message(oracle::conclusion(&judgement.verdict, &llc));
    Ok(if status == Status::Found || other == Status::Clean {
        status
    } else {
        other
    })
}
