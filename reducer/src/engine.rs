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
use crate::{Answer, Completion, Options, Predicate, Progress, Reduction, instruction_count};

/// After this many chunks a batch goes out as it is, so that progress is reported and a stop heard.
const CHUNKS_PER_BATCH: usize = 512;

/// Where rejections are cheap, the candidates offered after a success. Each batch without one
/// multiplies that, up to what the predicate asks for: successes come in runs, and waste the rest of a batch.
const FIRST_SPECULATION: usize = 24;
const SPECULATION_GROWTH: usize = 4;

/// Shrinks a module that the predicate finds interesting. The module itself is not tested.
pub fn reduce(
    module: Module,
    predicate: &mut dyn Predicate,
    options: &Options,
    progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Reduction {
    let builder = Builder::new(&module, options);
    let best = builder.measure(module);
    let schedule = Schedule::new(options);
    let mut engine = Engine {
        builder,
        best,
        schedule,
        rejected: FxHashSet::default(),
        tests: 0,
    };
    let first_speculation = if options.cheap_rejections {
        FIRST_SPECULATION
    } else {
        usize::MAX
    };
    let mut speculation = first_speculation;
    let end = loop {
        let budget = options
            .max_tests
            .map_or(u64::MAX, |most| most.saturating_sub(engine.tests));
        if budget == 0 {
            break Completion::Budget;
        }
        let batch = engine.gather(
            predicate,
            speculation.min(usize::try_from(budget).unwrap_or(usize::MAX)),
        );
        let answer = match batch.modules.as_slice() {
            [] => Answer::None,
            candidates => predicate.first_interesting(candidates),
        };
        let improved = match answer {
            Answer::Stop => break Completion::Stopped,
            Answer::Interesting(position) => engine.settle(batch, Some(position)),
            Answer::None => engine.settle(batch, None),
        };
        speculation = if improved {
            first_speculation
        } else {
            speculation.saturating_mul(SPECULATION_GROWTH)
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
}

#[derive(Default)]
struct Batch<'a> {
    modules: Vec<Module>,
    /// For each module, the schedule as it stood when the module was made.
    origins: Vec<(Standing, Schedule<'a>)>,
}

impl<'a> Engine<'a> {
    fn gather(&mut self, predicate: &dyn Predicate, most: usize) -> Batch<'a> {
        let mut batch = Batch::default();
        let mut instructions = 0;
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
            instructions += instruction_count(&case.module);
            batch.modules.push(case.module);
            batch.origins.push((case.standing, self.schedule.clone()));
            let count = batch.modules.len();
            if count >= most.min(predicate.batch_size(instructions / count)) {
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
            if Some(position) == interesting {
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
