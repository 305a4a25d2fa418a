//! The work that a campaign hands to its threads.

use std::ops::ControlFlow;
use std::time::Instant;

use mirfuzz_ir::Module;
use mirfuzz_minimise::{self as minimise, Goal, Input};
use mirfuzz_reducer::Completion;
use mirfuzz_subject::{Choice, Error, Machine, Setup, process};

use super::batch::{self, Batch, Judged};
use super::plan::Plan;
use crate::finding::Finding;
use crate::triage::FailingCase;
use crate::{Known, programs};

/// Bounds a reduction whose every test is slow. It counts tests, so that results stay reproducible.
const MAX_TESTS: u64 = 20_000;

/// A failure on its way to the reducer.
pub struct Unreduced {
    pub finding: Box<Finding>,
    pub setup: Setup,
    pub case: Module,
}

impl Unreduced {
    /// From the text that an earlier run left.
    pub fn restore(plan: &Plan, finding: &Finding) -> Result<Self, crate::Error> {
        let settings = &plan.settings;
        let choice = Choice {
            subject: finding
                .record
                .llc
                .as_ref()
                .map(|_| settings.subject.clone()),
            machine: Machine {
                table: settings.machine.table,
                ..Machine::default()
            },
            passes: None,
        };
        let setup = Setup::of_file(&finding.original, &choice)?.swap_remove(0);
        let case = mirfuzz_ir::parse(&finding.original, setup.machine.target())?;
        Ok(Self {
            finding: Box::new(finding.clone()),
            setup,
            case,
        })
    }
}

/// What came of examining a failure.
pub struct Reduced {
    pub finding: Box<Finding>,
    pub setup: Setup,
    /// Candidates that failed in other ways.
    pub met: Vec<FailingCase>,
    pub is_known: bool,
    /// The time ran out or the user interrupted.
    pub was_stopped: bool,
    /// The plain subject does not have the failure.
    pub is_refuted: bool,
}

pub enum Job {
    Judge {
        sequence: u64,
        batch: Batch,
        until: Option<Instant>,
    },
    Reduce {
        unreduced: Box<Unreduced>,
        until: Option<Instant>,
    },
}

pub enum Done {
    Judged {
        sequence: u64,
        batch: Batch,
        result: Result<Box<Judged>, Error>,
    },
    Reduced(Result<Box<Reduced>, Error>),
}

impl Job {
    pub fn run(self, plan: &Plan, known: &Known) -> Done {
        match self {
            Self::Judge {
                sequence,
                batch,
                until,
            } => {
                let result = batch::run(plan, known, &batch, until).map(Box::new);
                Done::Judged {
                    sequence,
                    batch,
                    result,
                }
            }
            Self::Reduce { unreduced, until } => {
                Done::Reduced(reduce(plan, known, *unreduced, until))
            }
        }
    }
}

/// A case that cannot be reduced stays as it is.
fn reduce(
    plan: &Plan,
    known: &Known,
    unreduced: Unreduced,
    until: Option<Instant>,
) -> Result<Box<Reduced>, Error> {
    let Unreduced {
        mut finding,
        mut setup,
        case,
    } = unreduced;
    let settings = &plan.settings;
    (setup.limits.time, setup.limits.until) = (settings.timeout, until);
    let options = minimise::Options {
        reducer: mirfuzz_reducer::Options {
            max_tests: Some(if settings.reduces { MAX_TESTS } else { 0 }),
            ..Default::default()
        },
        // What is left of anything unusual is then needed, and says how far the failure reaches.
        stays_usual: !setup.subject.abilities().answers_for_any_input,
        goal: Goal::Signature(finding.record.signature()),
        must_pass: settings
            .baseline
            .iter()
            .filter(|_| *setup.subject == *settings.subject)
            .cloned()
            .collect(),
        ..Default::default()
    };
    let is_over =
        || until.is_some_and(|until| Instant::now() >= until) || process::stop_requested();
    let (origin, mut met) = (
        format!("a candidate in the reduction of {}", finding.record.id),
        Vec::new(),
    );
    let mut on_event = |event: minimise::Event<'_>| {
        if let minimise::Event::OtherFailure {
            module,
            setup,
            failure,
        } = event
        {
            met.push(FailingCase::new(
                origin.clone(),
                setup.clone(),
                module.clone(),
                failure.clone(),
            ));
        }
        if is_over() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let minimised = match programs::regenerate(&setup, &case) {
        Some(program) => {
            programs::minimise(&setup, &program, &mut finding, &options, &mut on_event)
        }
        None => minimise::minimise(&setup, Input::Mir(case), &options, &mut on_event),
    };
    let mut reduced = Box::new(Reduced {
        finding,
        setup,
        met: Vec::new(),
        is_known: false,
        was_stopped: false,
        is_refuted: false,
    });
    let conclude = || {
        let minimised = minimised?;
        reduced.was_stopped = minimised.end == Completion::Stopped && is_over();
        if let Some(failure) = &minimised.failure {
            reduced
                .finding
                .set_reduced(&minimised.setup, &minimised.module, failure);
            reduced.finding.record.minimal = minimised.end == Completion::Minimal;
            reduced.is_known = !reduced.was_stopped
                && known.explains(settings, &minimised.setup, &minimised.module, failure)?;
        }
        // With a fault on, every failure has the same cause.
        for failing in met
            .into_iter()
            .filter(|failing| failing.setup.subject.faults().is_empty())
        {
            reduced.met.extend(batch::confirm(plan, known, failing)?);
        }
        Ok(())
    };
    match conclude() {
        Ok(()) => {}
        Err(minimise::Error::Subject(error)) if error.is_stop() => reduced.was_stopped = true,
        Err(minimise::Error::Subject(error)) if !matches!(error, Error::NoLlc(_)) => {
            return Err(error);
        }
        Err(minimise::Error::NotInteresting(_)) if reduced.setup.subject.plain().is_some() => {
            reduced.is_refuted = true
        }
        Err(refusal) => {
            reduced.finding.record.message += &format!("\n\nIt was not reduced: {refusal}.")
        }
    }
    Ok(reduced)
}
