//! Testing candidates before it is known whether their answers matter.
//!
//! A batch is cut into *shares*, each for one call of the predicate. Workers take the shares in
//! order, and give up those behind one that holds an interesting candidate.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use mirfuzz_ir::Module;

use crate::{Answer, Predicate};

/// The most candidates in a batch after a success. Successes come in runs, and each wastes the
/// rest of its batch.
const FIRST_APPETITE: usize = 24;
/// Each batch without a success multiplies the appetite by this.
const GROWTH: usize = 4;
/// Where a share is one candidate, several for each worker keep all busy while one test is slow.
const SHARES_PER_WORKER: usize = 4;

pub(crate) struct Speculation<'a> {
    predicate: &'a dyn Predicate,
    jobs: usize,
    appetite: usize,
}

impl<'a> Speculation<'a> {
    pub fn new(predicate: &'a dyn Predicate, jobs: usize) -> Self {
        Self {
            predicate,
            jobs: jobs.max(1),
            appetite: FIRST_APPETITE,
        }
    }

    fn workers(&self, instructions: usize) -> usize {
        if self.predicate.is_worth_a_thread(instructions) {
            self.jobs
        } else {
            1
        }
    }

    /// How many candidates of about this size make a batch.
    pub fn batch_size(&self, instructions: usize) -> usize {
        match (
            self.workers(instructions),
            self.predicate.capacity(instructions),
        ) {
            (1, ..=1) => 1,
            (workers, ..=1) => workers.saturating_mul(SHARES_PER_WORKER),
            (workers, capacity) => workers
                .saturating_mul(capacity)
                .min(self.appetite.max(workers)),
        }
    }

    pub fn test(&mut self, batch: &[Module], instructions: usize) -> Answer {
        let workers = self.workers(instructions);
        let share = batch
            .len()
            .div_ceil(workers)
            .min(self.predicate.capacity(instructions))
            .max(1);
        let answer = self.test_shares(batch, share, workers);
        self.appetite = match answer {
            Answer::Interesting(_) => FIRST_APPETITE,
            _ => self.appetite.saturating_mul(GROWTH),
        };
        answer
    }

    fn test_shares(&self, batch: &[Module], share: usize, workers: usize) -> Answer {
        let (next, end) = (AtomicUsize::new(0), AtomicUsize::new(batch.len()));
        // A worker ends with the first of its shares that settles the matter, and where that starts.
        let work = || loop {
            let start = next.fetch_add(share, Ordering::Relaxed);
            let is_outdated = || start >= end.load(Ordering::Relaxed);
            if is_outdated() {
                return None;
            }
            let candidates = &batch[start..batch.len().min(start + share)];
            let answer = match self.predicate.first_interesting(candidates, &is_outdated) {
                Answer::None => continue,
                Answer::Interesting(position) => Answer::Interesting(start + position),
                Answer::Stop => Answer::Stop,
            };
            end.fetch_min(start + 1, Ordering::Relaxed);
            return Some((start, answer));
        };
        thread::scope(|scope| {
            let helpers = 1..workers.min(batch.len().div_ceil(share));
            let helpers: Vec<_> = helpers.map(|_| scope.spawn(work)).collect();
            let own = work();
            let others = helpers.into_iter().filter_map(|helper| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            let first = others.chain(own).min_by_key(|&(start, _)| start);
            first.map_or(Answer::None, |(_, answer)| answer)
        })
    }
}
