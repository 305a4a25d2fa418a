//! `mirfuzz reduce`.

mod args;
mod artifact;
mod keeper;

use std::ops::ControlFlow;

use anyhow::{Result, bail};
use mirfuzz_ir::Module;
use mirfuzz_minimise::script::{self, Script};
use mirfuzz_minimise::{self as minimise, Event, Goal, minimise};
use mirfuzz_reducer::{Options, Reduction, STEPS};
use mirfuzz_subject::{Choice, Machine, Setup};
use mirfuzz_verify as verify;

use crate::input::Source;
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
    let source = match args.fuzz_target {
        Some(target) => artifact::read(target, file, &args)?,
        None => Source::read(file)?,
    };
    let machine = args.machine.machine()?;
    let mut keeper = Keeper::new(&args, file, &source.text)?;
    terminal::stop_on_interrupt()?;
    let reduction = match (&args.test, args.fuzz_target) {
        (Some(program), _) => {
            let script = Script::new(script::Options {
                program: program.clone(),
                args: args.test_arg.clone(),
                // Scripts written for llvm-reduce may not bear being run twice at once.
                jobs: args.jobs.map_or(1, usize::from),
                time_limit: args.timeout,
                preserve_debug_environment: args.preserve_debug_environment,
            });
            with_script(script, &args, &source, &machine, &mut keeper)?
        }
        (None, Some(target)) if !target.judges_passes() => {
            artifact::reduce_own_crash(target, &args, &source, &mut keeper)?
        }
        (None, _) => with_subject(&args, &source, machine, &mut keeper)?,
    };
    keeper.finish(&reduction)
}

fn read_mir(args: &Args, source: &Source, machine: &Machine) -> Result<Module> {
    if args.is_llvm_ir() {
        bail!("LLVM IR needs an llc to turn it into MIR: give `-- llc ARGS`, or use llvm-reduce");
    }
    let module = source.parse(machine.target())?;
    if module.functions.is_empty() {
        bail!("{} holds no machine function", source.name);
    }
    Ok(module)
}

fn with_script(
    mut script: Script,
    args: &Args,
    source: &Source,
    flags: &Machine,
    keeper: &mut Keeper,
) -> Result<Reduction> {
    let machine = flags.for_file(&source.text);
    let module = read_mir(args, source, &machine)?;
    if !machine.is_known() {
        keeper.note(
            "note: no target is named, so edits go by the text alone; --mtriple gives better ones",
        );
    }
    let cautious = script.check(&source.text, &module)?.accepts_unreadable;
    if cautious {
        keeper.note("note: the test accepts a file that llc cannot read, so edits that only llc can judge are left out");
    }
    let verify = verify::Options {
        other_processor: !machine.matches_table(),
        ..verify::Options::STRICT
    };
    let options = Options {
        cautious,
        verify,
        ..args.reducer_options()
    };
    keeper.keep(&module)?;
    let reduction = mirfuzz_reducer::reduce(module, &mut script, &options, &mut |progress| {
        keeper.progress(progress, None)
    });
    if script.runs_cut_short() > 0 {
        keeper.note(format_args!(
            "note: {} tests were killed for their time or memory; see --timeout",
            script.runs_cut_short()
        ));
    }
    match script.take_error() {
        Some(error) if !mirfuzz_subject::process::stop_requested() => Err(error.into()),
        _ => Ok(Reduction {
            tests: script.runs(),
            ..reduction
        }),
    }
}

/// Reduces under the first of the file's commands that fails.
fn with_subject(
    args: &Args,
    source: &Source,
    machine: Machine,
    keeper: &mut Keeper,
) -> Result<Reduction> {
    let choice = Choice {
        subject: crate::input::chosen_subject(args.llc.as_ref(), &args.fault)?,
        machine,
        passes: None,
    };
    let setups = match args.command.split_first() {
        Some((program, flags)) => vec![Setup::of_command(program, flags, &choice, &source.text)?],
        None => Setup::of_file(&source.text, &choice)?,
    };
    let options = minimise::Options {
        must_pass: Vec::new(),
        stays_usual: false,
        reducer: args.reducer_options(),
        jobs: args.jobs_for_subject(),
        goal: args.matching.clone().map_or(Goal::FirstFailure, Goal::Text),
    };
    let mut first_error = None;
    for mut setup in setups {
        setup.limits.time = args.timeout.unwrap_or(setup.limits.time);
        let input = if args.is_llvm_ir() {
            minimise::Input::Ir(source.text.clone())
        } else {
            minimise::Input::Mir(read_mir(args, source, &setup.machine)?)
        };
        let mut held = None;
        let mut on_event = |event: Event<'_>| match event {
            Event::Learnt(signature) => {
                held = signature.cloned();
                held.iter()
                    .for_each(|signature| keeper.note(format_args!("holding: {signature}")));
                ControlFlow::Continue(())
            }
            Event::Progress(progress, setup) => {
                keeper.progress(progress, Some((setup, held.as_ref())))
            }
            Event::OtherFailure {
                module,
                setup,
                failure,
            } => keeper.other_failure(module, setup, &failure.signature),
        };
        match minimise(&setup, input, &options, &mut on_event) {
            Ok(minimised) => {
                return Ok(Reduction {
                    module: minimised.module,
                    tests: minimised.tests,
                    end: minimised.end,
                });
            }
            Err(error @ minimise::Error::NotInteresting(_)) => _ = first_error.get_or_insert(error),
            Err(error) => return Err(error.into()),
        }
    }
    Err(first_error.map_or_else(|| mirfuzz_subject::Error::NoRunLine.into(), Into::into))
}
