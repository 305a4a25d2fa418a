//! Judges LLVM IR on its way through all of llc, many programs to a process.
//!
//! Three judges look at each program: llc itself, with its verifier and its crashes; the audit, after
//! each pass; and execution. llc stops at the first function that it fails on, so that one is judged
//! alone, and those before and after it go round again. A wrong run is confirmed alone too.

mod attempt;

use mirfuzz_generate::program::{self, Platform, Program};
use mirfuzz_ir::Module;
use mirfuzz_subject::runner::Runner;
use mirfuzz_subject::{Machine, Passes, Setup, programs};

use crate::execute::{self, Execution, Expectation};
use crate::{Error, Judgement, Kind, Reason, Verdict};
use attempt::{Attempt, attempt};

/// llc has no complaint, and nothing else has looked.
const NOT_AUDITED: Reason = Reason::Meaning("not-audited");

/// The judges besides llc itself.
#[derive(Clone, Copy, Default)]
pub struct Judges<'a> {
    /// Without a table for the machine, it is off all the same.
    pub audit: bool,
    pub runner: Option<&'a Runner>,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub judgement: Judgement,
    /// `None` if there was nothing to run it with, or no code to run.
    pub execution: Option<Execution>,
}

impl Outcome {
    pub fn runs_wrongly(&self) -> bool {
        self.execution.as_ref().is_some_and(Execution::is_wrong)
    }
}

/// What programs are written for when `setup` is to compile them.
pub fn platform_of(setup: &Setup) -> Platform {
    let Machine {
        triple,
        cpu,
        features,
        ..
    } = setup.machine.clone();
    Platform {
        triple,
        cpu,
        features,
        release: setup.release().unwrap_or(u32::MAX),
    }
}

/// LLVM IR as a case: a MIR file that has nothing else. llc compiles it as it does the IR.
pub fn as_case(ir: &str) -> Module {
    Module {
        ir: Some(ir.into()),
        ..Module::default()
    }
}

/// The case that any bytes give for `setup`. It knows its answer.
pub fn generated_case(setup: &Setup, bytes: &[u8]) -> Module {
    let platform = platform_of(setup);
    let program = program::of_bytes(&platform, program::DEFAULT_SIZE, bytes);
    as_case(&with_answer(&platform, &program))
}

/// A program's module, with comments that give its input and its answer if it can be run anywhere.
pub fn with_answer(platform: &Platform, program: &Program) -> String {
    let comments = platform
        .has_main()
        .then(|| Expectation::of(program, platform).comments());
    comments.unwrap_or_default() + &program::module(platform, [program])
}

/// The LLVM IR of a case that is [`as_case`], if `setup` takes it through the whole pipeline.
pub fn ir_of<'a>(setup: &Setup, case: &'a Module) -> Option<&'a str> {
    let is_whole = setup.passes == Passes::default() && setup.subject.abilities().has_pipeline;
    case.ir
        .as_deref()
        .filter(|_| is_whole && case.functions.is_empty())
}

/// One outcome for each program. Their names must differ.
pub fn judge(
    setup: &Setup,
    programs: &[Program],
    judges: Judges<'_>,
) -> Result<Vec<Outcome>, Error> {
    let platform = platform_of(setup);
    let mut outcomes = vec![Outcome::default(); programs.len()];
    let mut open = Vec::from_iter(Some(0..programs.len()));
    while let Some(range) = open.pop() {
        let batch = &programs[range.clone()];
        let text = program::module(&platform, batch);
        let alone = |program: &Program, judges| {
            let expectation = Expectation::of(program, &platform);
            judge_ir(
                setup,
                &program::module(&platform, [program]),
                Some(&expectation),
                judges,
            )
        };
        match batch {
            [] => continue,
            [only] => {
                outcomes[range.start] = alone(only, judges)?;
                continue;
            }
            _ => {}
        }
        match attempt(setup, &text, batch.len(), judges.audit)? {
            Attempt::Stopped { function, .. } => {
                let at = range.start
                    + position_of(batch, function.as_deref()).unwrap_or(batch.len() / 2);
                open.extend([range.start..at, at + 1..range.end, at..at + 1]);
            }
            Attempt::Compiled(compiled) => {
                let executions = run(setup, &compiled.object, batch, judges)?;
                for ((outcome, program), execution) in
                    outcomes[range].iter_mut().zip(batch).zip(executions)
                {
                    *outcome = conclude(compiled.judgement(|name| is_of(name, program)), execution);
                    if outcome.runs_wrongly() {
                        *outcome = alone(program, judges)?;
                    }
                }
            }
        }
    }
    Ok(outcomes)
}

/// The first of `programs` whose outcome is `wanted`, as cheaply as can be: nothing is confirmed alone,
/// and no wrong run is traced.
pub fn search(
    setup: &Setup,
    programs: &[Program],
    judges: Judges<'_>,
    wanted: &dyn Fn(&Outcome) -> bool,
) -> Result<Option<usize>, Error> {
    let platform = platform_of(setup);
    let mut open = Vec::from_iter(Some(0..programs.len()));
    while let Some(range) = open.pop() {
        let batch = &programs[range.clone()];
        if batch.is_empty() {
            continue;
        }
        let found = match attempt(
            setup,
            &program::module(&platform, batch),
            batch.len(),
            judges.audit,
        )? {
            Attempt::Stopped { function, halt } => {
                let culprit =
                    position_of(batch, function.as_deref()).or((batch.len() == 1).then_some(0));
                let at = range.start + culprit.unwrap_or(batch.len() / 2);
                let outcome = halt.map(|halt| conclude(judgement(halt.into()), None));
                open.push(at + usize::from(culprit.is_some())..range.end);
                // Where only llc judges, it has nothing against those that it got past.
                if culprit.is_none() || judges.audit || judges.runner.is_some() {
                    open.push(range.start..at);
                }
                culprit.filter(|_| outcome.is_some_and(|outcome| wanted(&outcome)))
            }
            Attempt::Compiled(compiled) => {
                let executions = run(setup, &compiled.object, batch, judges)?;
                batch
                    .iter()
                    .zip(executions)
                    .position(|(program, execution)| {
                        wanted(&conclude(
                            compiled.judgement(|name| is_of(name, program)),
                            execution,
                        ))
                    })
            }
        };
        if let Some(at) = found {
            return Ok(Some(range.start + at));
        }
    }
    Ok(None)
}

/// Judges one module. A wrong run is traced to its pass: by the audit, else by bisection.
pub fn judge_ir(
    setup: &Setup,
    ir: &str,
    expectation: Option<&Expectation>,
    judges: Judges<'_>,
) -> Result<Outcome, Error> {
    // How llc fails is told best without a dump in between.
    let plain = programs::compile(setup, ir, 1)?;
    if let Err(halt) = plain.reply.end {
        return Ok(conclude(judgement(halt.into()), None));
    }
    let runnable = judges.runner.zip(expectation);
    let run =
        |(runner, expectation)| execute::execute(runner, setup, &plain.object, &[expectation]);
    let execution = runnable
        .map(run)
        .transpose()?
        .and_then(|mut executions| executions.pop());
    let mut outcome = conclude(judgement(Verdict::Inconclusive(NOT_AUDITED)), execution);
    if (judges.audit || outcome.runs_wrongly())
        && setup.machine.target().is_some()
        && let Attempt::Compiled(compiled) = attempt(setup, ir, 1, true)?
    {
        outcome = conclude(compiled.judgement(|_| true), outcome.execution);
    }
    let is_explained = outcome
        .judgement
        .verdict
        .failure()
        .is_some_and(|failure| failure.signature.kind == Kind::WrongCode);
    if let (Some((runner, expectation)), Some(Execution::Wrong(how)), false) =
        (runnable, &outcome.execution, is_explained)
    {
        outcome.judgement.verdict = execute::trace(runner, setup, ir, expectation, how)?.into();
    }
    Ok(outcome)
}

/// Judges a stored module with every judge that is to be had. Its comments may give its answer.
pub fn judge_stored(setup: &Setup, ir: &str) -> Result<Judgement, Error> {
    let expectation = match Expectation::read(ir) {
        Ok(expectation) => expectation,
        Err(why) => return Ok(judgement(Verdict::Inconclusive(Reason::Rejected(why)))),
    };
    let runner = expectation
        .as_ref()
        .and_then(|_| Runner::find(&setup.machine).ok());
    let judges = Judges {
        audit: true,
        runner: runner.as_ref(),
    };
    let Outcome {
        mut judgement,
        execution,
    } = judge_ir(setup, ir, expectation.as_ref(), judges)?;
    if expectation.is_some() && execution != Some(Execution::Right) {
        judgement
            .verdict
            .weaken(Verdict::Inconclusive(Reason::Meaning("not-run")));
    }
    Ok(judgement)
}

fn judgement(verdict: Verdict) -> Judgement {
    Judgement {
        verdict,
        ..Judgement::default()
    }
}

/// A right run speaks for the whole compile, whatever the audit could not tell of some step. Where the
/// audit has a witness of a wrong value, two judges disagree, and the step is a suspect. Wrong liveness
/// flags need not show in any run, so they stand.
fn conclude(mut judgement: Judgement, execution: Option<Execution>) -> Outcome {
    if execution == Some(Execution::Right) {
        judgement.verdict = match judgement.verdict {
            Verdict::Fail(failure)
                if failure.signature.kind == Kind::WrongCode && !failure.only_liveness =>
            {
                let witness = failure.witness.unwrap_or(failure.message);
                Verdict::Inconclusive(Reason::Suspect(format!(
                    "{}, but the program runs rightly\n{witness}",
                    failure.signature
                )))
            }
            Verdict::Fail(failure) => Verdict::Fail(failure),
            _ => Verdict::Agreed,
        };
    }
    Outcome {
        judgement,
        execution,
    }
}

fn run(
    setup: &Setup,
    object: &[u8],
    batch: &[Program],
    judges: Judges<'_>,
) -> Result<Vec<Option<Execution>>, Error> {
    let Some(runner) = judges.runner else {
        return Ok(vec![None; batch.len()]);
    };
    let platform = platform_of(setup);
    let expectations: Vec<_> = batch
        .iter()
        .map(|program| Expectation::of(program, &platform))
        .collect();
    let executions = execute::execute(runner, setup, object, &Vec::from_iter(&expectations))?;
    Ok(executions.into_iter().map(Some).collect())
}

/// Whether a function is the program's own, or one that it calls.
pub fn is_of(function: &str, program: &Program) -> bool {
    function.split('.').next() == Some(&program.name)
}

pub fn position_of(batch: &[Program], function: Option<&str>) -> Option<usize> {
    batch
        .iter()
        .position(|program| function.is_some_and(|function| is_of(function, program)))
}
