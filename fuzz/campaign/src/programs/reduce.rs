//! From a failing program to a finding: its smallest LLVM IR, and the smallest MIR that fails likewise.

use std::ops::ControlFlow;

use mirfuzz_generate::program::{self, Program};
use mirfuzz_ir::Module;
use mirfuzz_minimise::{self as minimise, Goal, Input, Minimised};
use mirfuzz_oracle::execute::{Execution, RUNS_WRONGLY};
use mirfuzz_oracle::programs::{self as oracle, Outcome};
use mirfuzz_oracle::{Checks, Failure, Kind, Signature, judge_one};
use mirfuzz_reducer::Completion;
use mirfuzz_subject::programs::INSTRUCTION_SELECTION;
use mirfuzz_subject::runner::Runner;
use mirfuzz_subject::{Error, Header, Llc, Setup, SharedSubject};
use serde::{Deserialize, Serialize};

use super::lowered::{lower, places_before, runnable};
use super::{Recipe, fails_on, judges_for, text_of};
use crate::finding::Finding;

/// Until its IR is dropped, each candidate of MIR takes a process of its own.
const MAX_MIR_TESTS: u64 = 400;
const MAX_MIR_TESTS_OF_HANG: u64 = 10;
/// How far beyond the subject's release other installed ones are looked for.
const LATER_RELEASES: u32 = 8;

/// What a finding of reach `ir` says of its `reduced.ll`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProgramRecord {
    /// It takes the file as its last argument.
    pub command: String,
    /// llc's flags that are needed, besides the processor and the verifier.
    pub needs_flags: Vec<String>,
    /// For wrong code: whether it was seen to run wrongly; `None` if it was not run.
    pub runs_wrongly: Option<bool>,
    /// The same in words.
    pub execution: Option<String>,
    /// The other installed releases of llc.
    pub fails_on: Vec<u32>,
    pub passes_on: Vec<u32>,
}

impl ProgramRecord {
    pub(crate) fn of(setup: &Setup) -> Self {
        let needed = setup
            .options
            .iter()
            .filter(|option| !option.starts_with("-verify-"));
        Self {
            command: setup.command_line(),
            needs_flags: needed.cloned().collect(),
            ..Self::default()
        }
    }
}

/// A file of LLVM IR that starts with its RUN and MIRFUZZ lines.
pub fn as_ll(setup: &Setup, signature: &Signature, record: &ProgramRecord, ir: &str) -> String {
    let header = Header {
        fails_on: record.fails_on.clone(),
        passes_on: record.passes_on.clone(),
        ..Header::new(&*setup.subject, Some(signature.clone()))
    };
    let [run, header] =
        [setup.run_line(), header.to_string()].map(|line| line.replacen('#', ";", 1));
    format!("{run}\n{header}\n{ir}")
}

pub fn instruction_count(ir: &str) -> usize {
    ir.lines().filter(|line| line.starts_with("  ")).count()
}

/// The program that `case` is the text of, if its recipe still makes it.
pub(crate) fn regenerate(setup: &Setup, case: &Module) -> Option<Program> {
    let (ir, platform) = (oracle::ir_of(setup, case)?, oracle::platform_of(setup));
    let program = Recipe::read(ir)?.program(&platform);
    let text = program::module(&platform, [&program]);
    ir.trim_end().ends_with(text.trim_end()).then_some(program)
}

/// Puts the smallest LLVM IR into `finding`, and gives the case that stands for it as MIR.
pub(crate) fn minimise(
    setup: &Setup,
    program: &Program,
    finding: &mut Finding,
    options: &minimise::Options,
    events: &mut dyn FnMut(minimise::Event<'_>) -> ControlFlow<()>,
) -> Result<Minimised, minimise::Error> {
    let (runner, until) = (Runner::find(&setup.machine), setup.limits.until);
    let shrunk = minimise::program::shrink(
        setup,
        program,
        &finding.record.signature(),
        runner.as_ref().ok(),
        options.reducer.max_tests,
    )?;
    let shrunk = shrunk.ok_or(minimise::Error::Flaky)?;
    let failure = shrunk
        .outcome
        .judgement
        .verdict
        .failure()
        .ok_or(minimise::Error::Flaky)?;
    let (mut setup, signature) = (shrunk.setup, &failure.signature);
    let ir = text_of(&setup, &shrunk.program, signature.kind);
    if failure.by_subject && setup.subject.compile(&setup, &ir)?.end.is_ok() {
        setup.add_option("-filetype=obj");
    }
    let mut record = ProgramRecord::of(&setup);
    if signature.kind == Kind::WrongCode {
        (record.runs_wrongly, record.execution) = execution(&shrunk.outcome, &runner);
    }
    let judges = judges_for(&shrunk.outcome, runner.as_ref().ok());
    for other in other_releases(&setup) {
        match fails_on(&other, &setup, &shrunk.program, judges)? {
            Some(true) => record.fails_on.extend(other.release()),
            Some(false) => record.passes_on.extend(other.release()),
            None => {}
        }
    }
    finding.record.pass.clone_from(&signature.pass);
    finding.record.detail.clone_from(&signature.detail);
    finding.record.kind = signature.kind;
    finding.ir = Some(as_ll(&setup, signature, &record, &ir));
    finding.record.program = Some(record);
    if shrunk.end != Completion::Stopped {
        setup.limits.until = until;
        match as_mir(&setup, &ir, failure, options, events) {
            Ok(Some(minimised)) => return Ok(minimised),
            Err(minimise::Error::Subject(error)) if !error.is_stop() => return Err(error.into()),
            _ => {}
        }
    }
    let mut module = oracle::as_case(&ir);
    setup.stamp(&mut module, Some(signature));
    Ok(Minimised {
        module,
        setup,
        failure: Some(failure.clone()),
        tests: 0,
        end: shrunk.end,
    })
}

fn execution(
    outcome: &Outcome,
    runner: &Result<Runner, impl ToString>,
) -> (Option<bool>, Option<String>) {
    let (runs_wrongly, words) = match (&outcome.execution, runner) {
        (Some(Execution::Wrong(how)), Ok(runner)) => (
            Some(true),
            format!("It was seen to run wrongly {runner}: {how}"),
        ),
        (Some(Execution::Right), Ok(runner)) => (
            Some(false),
            format!(
                "It was not seen to run wrongly: {runner}, its one input gives the right answer."
            ),
        ),
        (Some(Execution::NotRun(reason)), _) => (None, format!("It was not run: {reason}.")),
        (_, Err(obstacle)) => (None, format!("It was not run: {}.", obstacle.to_string())),
        (None, _) => (None, "It was not run.".to_owned()),
    };
    (runs_wrongly, Some(words))
}

fn other_releases(setup: &Setup) -> Vec<SharedSubject> {
    let own = setup.release().unwrap_or_default();
    let releases =
        (program::OLDEST_RELEASE..=own.max(22) + LATER_RELEASES).filter(|&release| release != own);
    releases
        .filter_map(|release| Some(Llc::of_release(release).ok()? as SharedSubject))
        .collect()
}

/// The smallest MIR on which the guilty pass fails alone in the same way, if it does on any.
fn as_mir(
    setup: &Setup,
    ir: &str,
    failure: &Failure,
    options: &minimise::Options,
    events: &mut dyn FnMut(minimise::Event<'_>) -> ControlFlow<()>,
) -> Result<Option<Minimised>, minimise::Error> {
    let signature = &failure.signature;
    if signature.detail == RUNS_WRONGLY || signature.pass == INSTRUCTION_SELECTION {
        return Ok(None);
    }
    let mut options = options.clone();
    options.goal = Goal::Signature(signature.clone());
    let most = match signature.kind {
        Kind::Hang => MAX_MIR_TESTS_OF_HANG,
        _ => MAX_MIR_TESTS,
    };
    options.reducer.max_tests = Some(most.min(options.reducer.max_tests.unwrap_or(most)));
    let alone = setup.with_passes(runnable(&signature.pass));
    let mut start = failure
        .by_subject
        .then(|| (setup, Input::Ir(ir.to_owned())));
    for place in places_before(setup, &signature.pass)? {
        let Ok(module) = lower(setup, &place, ir)? else {
            continue;
        };
        match judge_one(&alone, &module, &Checks::default()) {
            Ok(judged)
                if judged
                    .verdict
                    .failure()
                    .is_some_and(|again| again.signature == *signature) =>
            {
                start = Some((&alone, Input::Mir(module)));
                break;
            }
            Ok(_) | Err(Error::Refused { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    // What else the candidates fail with has no LLVM IR behind it, and is left to campaigns on MIR.
    let mut events = |event: minimise::Event<'_>| match event {
        minimise::Event::OtherFailure { .. } => ControlFlow::Continue(()),
        event => events(event),
    };
    match start.map(|(setup, input)| minimise::minimise(setup, input, &options, &mut events)) {
        Some(Ok(minimised)) if minimised.failure.is_some() => Ok(Some(minimised)),
        Some(Err(minimise::Error::Subject(error)))
            if !error.is_stop() && !matches!(error, Error::Refused { .. }) =>
        {
            Err(error.into())
        }
        _ => Ok(None),
    }
}
