//! The reducer's predicate for a setup.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mirfuzz_ir::Module;
use mirfuzz_oracle::{Failure, Signature};
use mirfuzz_reducer::{Answer, Predicate};
use mirfuzz_subject::{Error, Setup};

use crate::goal::Held;

/// What a function costs llc before its first instruction, in instructions.
const FUNCTION_OVERHEAD: usize = 20;
/// An abort spares the later candidates everything but being read. Output is made for all of them.
const OUTPUT_WEIGHT: usize = 3;
/// Below this size, the built-in passes are through before a thread has started.
const INSTRUCTIONS_PER_THREAD: usize = 500;

pub(crate) struct Tester<'a> {
    setup: &'a Setup,
    held: &'a Held,
    log: Mutex<Log>,
}

/// What the tests have met besides their answers.
#[derive(Default)]
pub(crate) struct Log {
    met: BTreeSet<Signature>,
    /// Candidates that failed otherwise, until the caller takes them.
    pub others: Vec<(Module, Failure)>,
    pub error: Option<Error>,
}

impl<'a> Tester<'a> {
    pub fn new(setup: &'a Setup, held: &'a Held) -> Self {
        let log = Mutex::default();
        Self { setup, held, log }
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Predicate for Tester<'_> {
    fn first_interesting(&self, candidates: &[Module], _: &dyn Fn() -> bool) -> Answer {
        let results = self.held.test(self.setup, candidates);
        let mut log = self.log();
        let Ok(results) = results.map_err(|error| log.error = Some(error)) else {
            return Answer::Stop;
        };
        for (position, seen) in results.into_iter().enumerate() {
            if seen.interesting {
                return Answer::Interesting(position);
            }
            if let Some(failure) = seen.failure
                && log.met.insert(failure.signature.clone())
            {
                log.others.push((candidates[position].clone(), failure));
            }
        }
        Answer::None
    }

    fn capacity(&self, instructions: usize) -> usize {
        if !self.held.shares_processes(self.setup) {
            return 1;
        }
        let weight = if self.held.needs_output() {
            OUTPUT_WEIGHT
        } else {
            1
        };
        self.setup.subject.abilities().instructions_per_start
            / (weight * (instructions + FUNCTION_OVERHEAD))
    }

    fn is_worth_a_thread(&self, instructions: usize) -> bool {
        self.setup.subject.abilities().batches || instructions >= INSTRUCTIONS_PER_THREAD
    }
}
