//! `mirfuzz reduce`.

mod args;
mod keeper;

use std::path::Path;

use anyhow::{Context, Result, bail};
use mirfuzz_ir::Module;
use mirfuzz_minimise::{self as minimise, Event, Job, Language, llvm_ir};
use mirfuzz_reducer::STEPS;
use mirfuzz_subject::{BuiltIn, Choice, Passes, Setup, files};

use crate::input::{Source, chosen_subject};
use crate::{Status, terminal};
pub use args::Args;
use keeper::Keeper;

pub fn run(args: Args) -> Result<Status> {
    let Some(file) = args.file.as_deref().filter(|_| !args.print_delta_passes) else {
        let rows = STEPS
            .iter()
            .map(|step| format!("{:<27}{}\n", step.name, step.summary));
        terminal::print(rows.collect::<String>())?;
        return Ok(Status::Clean);
    };
    let source = read(file, &args)?;
    let job = args.job(&source.text)?;
    let mut keeper = Keeper::new(&args, file, &source.text)?;
    terminal::stop_on_interrupt()?;
    let events = &mut |event: Event<'_>| keeper.hear(event);
    let reduced = match (args.script(), args.fuzz_target) {
        (Some(script), _) => job.with_script(script, &args.machine.machine()?, events),
        // Such a target tests mirfuzz itself.
        (None, Some(target)) if !target.judges_passes() => {
            let title = |module: &Module| {
                let checked = target.check(module.to_string().as_bytes(), &BuiltIn::sound());
                checked.err().map(|crash| crash.title)
            };
            job.with_title(&title, events).transpose().with_context(|| {
                format!(
                    "the input is not interesting: as MIR, it does not fail `{0}`; `cargo fuzz tmin {0}` shrinks the bytes",
                    target.name
                )
            })?
        }
        (None, _) => job.with_commands(&setups(&args, &job)?, events),
    };
    match reduced {
        Ok(reduced) => keeper.finish(reduced),
        Err(minimise::Error::Parse(error)) => Err(source.excerpt(error).into()),
        Err(error) => Err(error.into()),
    }
}

/// The text of the file, or the text that its bytes stand for.
fn read(file: &Path, args: &Args) -> Result<Source> {
    let bytes = || match file.to_str() {
        Some("-") => files::read_bytes(Path::new("/dev/stdin")),
        _ => files::read_bytes(file),
    };
    let text = if let Some(target) = args.fuzz_target {
        let subject = chosen_subject(None, &args.fault)?;
        let subject = subject.map_or_else(mirfuzz_engines::subject_of_environment, Ok)?;
        target.case(&bytes()?, &subject)?.to_string()
    } else if args.is_bitcode() {
        let Some(llc) = args.command.first().map(Into::into).or(args.llc.clone()) else {
            bail!("bitcode needs an llc: give `-- llc ARGS` or --llc");
        };
        llvm_ir::disassemble(&bytes()?, &*crate::input::llc(&llc)?)?
    } else {
        return Source::read(file);
    };
    let name = file.display().to_string();
    Ok(Source { name, text })
}

fn setups(args: &Args, job: &Job) -> Result<Vec<Setup>> {
    let linked = args
        .llvm_config
        .as_deref()
        .map(crate::input::linked)
        .transpose()?;
    let mut choice = Choice {
        subject: linked.or(chosen_subject(args.llc.as_ref(), &args.fault)?),
        machine: args.machine.machine()?,
        passes: None,
    };
    let mut setups = match args.command.split_first() {
        Some((program, flags)) => vec![Setup::of_command(program, flags, &choice, job.text)?],
        None => match Setup::of_file(job.text, &choice) {
            Err(mirfuzz_subject::Error::NoRunLine)
                if job.input == Language::LlvmIr && args.llc.is_some() =>
            {
                choice.passes = Some(Passes::default());
                Setup::of_file(job.text, &choice)?
            }
            setups => setups?,
        },
    };
    for setup in &mut setups {
        setup.limits.time = args.timeout.unwrap_or(setup.limits.time);
    }
    Ok(setups)
}
