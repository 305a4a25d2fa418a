//! The reducer's predicate for a setup.

use std::cell::RefCell;
use std::collections::BTreeSet;

use mirfuzz_ir::Module;
use mirfuzz_oracle::{Failure, Signature};
use mirfuzz_reducer::{Answer, Predicate};
use mirfuzz_subject::{Error, Setup};
use mirfuzz_verify::contract::unusual::Census;

use super::goal::{Held, Seen};
use super::{Case, Options};

/// llc reads about this many instructions in the time that it takes to start.
const INSTRUCTIONS_PER_PROCESS: usize = 3000;
/// What a function costs llc before its first instruction, in instructions.
const FUNCTION_OVERHEAD: usize = 20;
/// An abort spares the later candidates everything but being read. Output is made for all of them.
const OUTPUT_WEIGHT: usize = 3;
/// While edits succeed, one of the first few candidates does, and llc reads the rest for nothing.
const APPETITE_AFTER_SUCCESS: usize = 24;
/// Below this size, the built-in passes are through before a thread has started.
const INSTRUCTIONS_PER_THREAD: usize = 500;

pub(super) struct Tester<'a> {
    setup: &'a Setup,
    held: &'a Held,
    jobs: usize,
    /// Candidates must have the form that the first pass expects, as the case has.
    keeps_form: bool,
    /// What the best case has of each unusual thing, if a candidate may have no more.
    most_unusual: Option<Census>,
    /// The most candidates for one process. It grows while none is interesting.
    appetite: usize,
    met: BTreeSet<Signature>,
    /// Candidates that failed otherwise, until the caller takes them.
    others: &'a RefCell<Vec<(Module, Failure)>>,
    error: Option<Error>,
}

impl<'a> Tester<'a> {
    pub(super) fn new(
        case: &'a Case,
        held: &'a Held,
        options: &Options,
        others: &'a RefCell<Vec<(Module, Failure)>>,
    ) -> Self {
        Self {
            setup: &case.setup,
            keeps_form: case.has_form(),
            held,
            most_unusual: options
                .stays_usual
                .then(|| case.setup.unusual(&case.module)),
            jobs: options.jobs.max(1),
            appetite: APPETITE_AFTER_SUCCESS,
            met: BTreeSet::new(),
            others,
            error: None,
        }
    }

    pub(super) fn into_error(self) -> Option<Error> {
        self.error
    }

    fn is_fit(&self, candidate: &Module) -> bool {
        self.most_unusual
            .as_ref()
            .is_none_or(|most| self.setup.unusual(candidate).is_within(most))
            && (!self.keeps_form || self.setup.unmet_expectation(candidate).is_none())
    }

    /// The results of consecutive shares of `share` candidates each.
    fn test_shares(&self, candidates: &[Module], share: usize) -> Vec<Result<Vec<Seen>, Error>> {
        let (setup, held) = (self.setup, self.held);
        let mut shares = candidates.chunks(share);
        let first = shares.next().unwrap_or_default();
        std::thread::scope(|scope| {
            let threads: Vec<_> = shares
                .map(|share| scope.spawn(move || held.test(setup, share)))
                .collect();
            let joined = threads.into_iter().map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            std::iter::once(held.test(setup, first))
                .chain(joined)
                .collect()
        })
    }

    fn test(&mut self, candidates: &[Module]) -> Answer {
        let share = candidates.len().div_ceil(self.jobs).max(1);
        for (index, results) in self.test_shares(candidates, share).into_iter().enumerate() {
            let results = match results {
                Ok(results) => results,
                Err(error) => {
                    self.error = Some(error);
                    return Answer::Stop;
                }
            };
            for (position, seen) in (index * share..).zip(results) {
                if seen.interesting {
                    self.most_unusual = self
                        .most_unusual
                        .as_ref()
                        .map(|_| self.setup.unusual(&candidates[position]));
                    self.appetite = APPETITE_AFTER_SUCCESS.max(2 * position);
                    return Answer::Interesting(position);
                }
                if let Some(failure) = seen
                    .failure
                    .filter(|failure| self.met.insert(failure.signature.clone()))
                {
                    self.others
                        .borrow_mut()
                        .push((candidates[position].clone(), failure));
                }
            }
        }
        self.appetite = self.appetite.saturating_mul(4);
        Answer::None
    }
}

impl Predicate for Tester<'_> {
    fn first_interesting(&mut self, candidates: &[Module]) -> Answer {
        let is_fit = |&position: &usize| self.is_fit(&candidates[position]);
        let fit: Vec<_> = (0..candidates.len()).filter(is_fit).collect();
        if fit.len() == candidates.len() {
            return self.test(candidates);
        }
        match self.test(
            &fit.iter()
                .map(|&position| candidates[position].clone())
                .collect::<Vec<_>>(),
        ) {
            Answer::Interesting(position) => Answer::Interesting(fit[position]),
            other => other,
        }
    }

    fn batch_size(&self, instructions: usize) -> usize {
        if self.held.shares_processes(self.setup) {
            let weight = if self.held.needs_output() {
                OUTPUT_WEIGHT
            } else {
                1
            };
            self.jobs
                * (INSTRUCTIONS_PER_PROCESS / (weight * (instructions + FUNCTION_OVERHEAD)))
                    .clamp(1, self.appetite)
        } else if self.setup.subject.abilities().batches || instructions >= INSTRUCTIONS_PER_THREAD
        {
            self.jobs
        } else {
            1
        }
    }
}
