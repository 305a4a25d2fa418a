//! The work that a campaign hands to its threads.

use std::ops::ControlFlow;
use std::time::Instant;

use mirfuzz_ir::Module;
use mirfuzz_minimise::{self as minimise, Goal, Input};
use mirfuzz_subject::{Choice, Error, Machine, Setup, process};

use super::batch::{self, Batch, Judged};
use super::plan::Plan;
use crate::finding::Finding;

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
    Reduced(Result<Box<Finding>, Error>),
}

impl Job {
    pub fn run(self, plan: &Plan) -> Done {
        match self {
            Self::Judge {
                sequence,
                batch,
                until,
            } => {
                let result = batch::run(plan, &batch, until).map(Box::new);
                Done::Judged {
                    sequence,
                    batch,
                    result,
                }
            }
            Self::Reduce { unreduced, until } => Done::Reduced(reduce(plan, *unreduced, until)),
        }
    }
}

/// A case that cannot be reduced stays as it is.
fn reduce(
    plan: &Plan,
    unreduced: Unreduced,
    until: Option<Instant>,
) -> Result<Box<Finding>, Error> {
    let Unreduced {
        mut finding,
        mut setup,
        case,
    } = unreduced;
    let settings = &plan.settings;
    (setup.limits.time, setup.limits.until) = (settings.timeout, until);
    let options = minimise::Options {
        reducer: mirfuzz_reducer::Options {
            max_tests: Some(MAX_TESTS),
            ..Default::default()
        },
        jobs: 1,
        stays_usual: !setup.subject.abilities().answers_for_any_input,
        goal: Goal::Signature(finding.record.signature()),
        must_pass: settings
            .baseline
            .iter()
            .filter(|_| *setup.subject == *settings.subject)
            .cloned()
            .collect(),
    };
    let mut go_on = |_: minimise::Event<'_>| {
        let is_late = until.is_some_and(|until| Instant::now() >= until);
        if is_late || process::stop_requested() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    match minimise::minimise(&setup, Input::Mir(case), &options, &mut go_on) {
        Ok(minimised) => {
            if let Some(failure) = &minimised.failure {
                finding.set_reduced(&minimised.setup, &minimised.module, failure);
                finding.record.minimal = minimised.end == mirfuzz_reducer::Completion::Minimal;
            }
        }
        Err(minimise::Error::Subject(error)) if error.is_stop() => {}
        Err(minimise::Error::Subject(error)) => return Err(error),
        Err(refusal) => finding.record.message += &format!("\n\nIt was not reduced: {refusal}."),
    }
    Ok(finding)
}
