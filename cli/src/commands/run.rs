//! `mirfuzz run`.

use std::path::PathBuf;

use anyhow::{Context, bail};
use mirfuzz_ir::{Function, Module};
use mirfuzz_oracle::{self as oracle, Checks, Judgement, Reason, Verdict, audit};
use mirfuzz_subject::files::{Content, Output};
use mirfuzz_subject::{BuiltIn, Llc, Passes, RunLine, Setup, SharedSubject};

use crate::input::{MachineArgs, Source};
use crate::{Status, terminal};

/// Run passes on a file, judge the output of each, and print the result
///
/// The verifier, the pass's contract and the meaning are checked after every pass. The MIR is
/// printed even if a check fails, as long as the passes come to an end. LLVM IR is first brought to
/// the start of the passes; without any, it goes through all of llc, and nothing is printed.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mirfuzz run case.mir --passes register-coalescer,greedy,virtregrewriter\n  \
                        mirfuzz run case.mir --passes register-coalescer --llc llc-22 --compare"
)]
pub struct Args {
    /// A file of MIR, or with --llc of LLVM IR or bitcode; - for standard input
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
    let source = Source::read_with(&args.file, args.llc.as_ref().map(|_| &subject))?;
    let (setup, case) = prepare(&args, subject, &source)?;
    let judgement = oracle::judge_one(&setup, &case, &Checks::default())?;
    if let Verdict::Inconclusive(Reason::Rejected(why)) = &judgement.verdict {
        bail!("{} cannot run on {}: {why}", setup.subject, source.name);
    }
    let status = report(&setup.subject, &judgement);
    let output = match (judgement.output, judgement.verdict.failure()) {
        (None, Some(failure)) if !failure.by_subject && setup.passes.prints_mir() => {
            unjudged_output(&setup, &case)?
        }
        (output, _) => output,
    };

    let status = if args.compare {
        compare(
            &setup.with_subject(built_in),
            &case,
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

fn prepare(
    args: &Args,
    subject: SharedSubject,
    source: &Source,
) -> anyhow::Result<(Setup, Module)> {
    let (name, text) = (&source.name, &source.text);
    let machine = args.machine.machine()?.for_file(text);
    let has_pipeline = subject.abilities().has_pipeline;
    let is_ir = has_pipeline && audit::is_llvm_ir(text);
    let mir = (!is_ir)
        .then(|| source.parse(machine.target()))
        .transpose()?;
    if !machine.is_known() {
        bail!("{name} names no target; give one with --mtriple");
    }
    if !has_pipeline && machine.target().is_none() {
        bail!("the built-in passes have no table for the target of {name}; use --llc or --table");
    }
    let line = RunLine::all(text).into_iter().next();
    let line = line.filter(|line| is_ir || line.passes.prints_mir());
    if args.passes.is_none()
        && let Some(word) = line.as_ref().and_then(|line| line.unsupported.clone())
    {
        return Err(oracle::Error::Unsupported(word)).context(name.clone());
    }
    RunLine::note(text)
        .filter(|_| args.passes.is_none())
        .into_iter()
        .for_each(terminal::message);
    let (passes, options) = match (&args.passes, line, &mir) {
        (Some(names), ..) => (Passes::list(names), Vec::new()),
        (None, Some(line), _) => (line.passes, line.options),
        (None, None, None) => (Passes::default(), Vec::new()),
        (None, None, Some(mir)) => {
            let arch = machine
                .arch()
                .context("this target has no default passes; name some with --passes")?;
            let stage = mir.functions.iter().map(Function::stage).max();
            (
                BuiltIn::passes(arch, stage.context("the file has no function")?),
                Vec::new(),
            )
        }
    };
    let mut setup = Setup::new(subject, machine, passes);
    options
        .into_iter()
        .for_each(|option| setup.add_option(option));
    match mir {
        Some(mir) => Ok((setup, mir)),
        None => Ok(audit::case_of_ir(setup, text)?),
    }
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
