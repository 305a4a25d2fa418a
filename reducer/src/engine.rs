//! The loop: gather a batch of candidates, ask the predicate, keep the first interesting one.
//!
//! A batch holds what a sequential run would test next if every answer were "no". After a "yes"
//! the schedule returns to where that candidate was made, and the rest of the batch is forgotten.
//! That is why the size of a batch cannot change the result.

use std::ops::ControlFlow;

use mirfuzz_ir::Module;
use rustc_hash::FxHashSet;

use crate::candidate::{Builder, Case, Standing};
use crate::schedule::Schedule;
use crate::speculation::Speculation;
use crate::{Answer, Completion, Options, Predicate, Progress, Reduction, instruction_count};

/// After this many chunks a batch goes out as it is, so that progress is reported and a stop heard.
const CHUNKS_PER_BATCH: usize = 512;

/// Shrinks a module that the predicate finds interesting. The module itself is not tested.
pub fn reduce(
    module: Module,
    predicate: &dyn Predicate,
    options: &Options,
    progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Reduction {
    let milestone = (instruction_count(&module), 0);
    let builder = Builder::new(&module, options);
    let best = builder.measure(module);
    let schedule = Schedule::new(options);
    let mut engine = Engine {
        builder,
        best,
        schedule,
        rejected: FxHashSet::default(),
        tests: 0,
        milestone,
    };
    let mut speculation = Speculation::new(predicate, options.jobs);
    let end = loop {
        let budget = options.max_tests.map(|most| (most, Completion::Budget));
        let limit = budget
            .into_iter()
            .chain(engine.stall(options))
            .min_by_key(|&(most, _)| most);
        let left = match limit {
            Some((most, end)) if most <= engine.tests => break end,
            Some((most, _)) => usize::try_from(most - engine.tests).unwrap_or(usize::MAX),
            None => usize::MAX,
        };
        let batch = engine.gather(&speculation, left);
        let answer = match batch.modules.as_slice() {
            [] => Answer::None,
            candidates => speculation.test(candidates, batch.instructions / candidates.len()),
        };
        let improved = match answer {
            Answer::Stop => break Completion::Stopped,
            Answer::Interesting(position) => engine.settle(batch, Some(position)),
            Answer::None => engine.settle(batch, None),
        };
        let step = engine.schedule.step_name();
        let report = Progress {
            best: &engine.best.module,
            improved,
            step,
            tests: engine.tests,
        };
        if progress(&report).is_break() {
            break Completion::Stopped;
        }
        if let Some(end) = engine.schedule.end() {
            break end;
        }
    };
    Reduction {
        module: engine.best.module,
        tests: engine.tests,
        end,
    }
}

struct Engine<'a> {
    builder: Builder<'a>,
    best: Case,
    schedule: Schedule<'a>,
    /// The fingerprints of candidates that were not interesting.
    rejected: FxHashSet<u64>,
    tests: u64,
    /// The instructions and the tests when the case had last shrunk by a quarter.
    milestone: (usize, u64),
}

#[derive(Default)]
struct Batch<'a> {
    modules: Vec<Module>,
    /// Of all modules together.
    instructions: usize,
    /// For each module, the schedule as it stood when the module was made.
    origins: Vec<(Standing, Schedule<'a>)>,
}

impl<'a> Engine<'a> {
    /// The count of tests at which patience runs out.
    fn stall(&self, options: &Options) -> Option<(u64, Completion)> {
        let patience = options.patience?;
        (instruction_count(&self.best.module) > patience.above_instructions)
            .then_some((self.milestone.1 + patience.tests, Completion::Stalled))
    }

    fn gather(&mut self, speculation: &Speculation, most: usize) -> Batch<'a> {
        let mut batch = Batch::default();
        for _ in 0..CHUNKS_PER_BATCH {
            let Some((step, sites)) = self.schedule.next(&self.best.module) else {
                break;
            };
            let is_new = |fingerprint| {
                !self.rejected.contains(&fingerprint)
                    && batch
                        .origins
                        .iter()
                        .all(|(other, _)| other.fingerprint != fingerprint)
            };
            let Some(case) = self.builder.build(&self.best, step, sites, is_new) else {
                continue;
            };
            batch.instructions += instruction_count(&case.module);
            batch.modules.push(case.module);
            batch.origins.push((case.standing, self.schedule.clone()));
            let count = batch.modules.len();
            if count >= most.min(speculation.batch_size(batch.instructions / count)) {
                break;
            }
        }
        batch
    }

    /// Takes in which candidate is the first interesting one, and says whether it is the new best.
    fn settle(&mut self, batch: Batch<'a>, interesting: Option<usize>) -> bool {
        let candidates = batch.modules.into_iter().zip(batch.origins);
        for (position, (module, (standing, schedule))) in candidates.enumerate() {
            self.tests += 1;
            if schedule.is_opening() {
                self.milestone.1 = self.tests;
            }
            if Some(position) == interesting {
                let instructions = instruction_count(&module);
                if 4 * instructions <= 3 * self.milestone.0 {
                    self.milestone = (instructions, self.tests);
                }
                self.best = Case { module, standing };
                self.schedule = schedule;
                self.schedule.accept(&self.best.module);
                return true;
            }
            self.rejected.insert(standing.fingerprint);
        }
        false
    }
}
