//! Runs two programs on the same inputs and compares what they observe.
//!
//! It knows what the palette computes, so it judges passes that rewrite instructions or control
//! flow. It sees only the paths that its inputs take. Any other opcode yields a hash of its inputs.

mod compare;
mod doubt;
mod inputs;
mod machine;
mod word;

use std::ops::Range;

use self::compare::{Run, first_clash};
use self::inputs::Inputs;
pub use self::machine::Trace;
use self::machine::{Decision, Machine, RunEnd, Watcher};
use self::word::Share;
use super::changes::Changes;
use super::program::{Home, NodeId, Program, StatementId};
use super::witness::{Clash, Log, Value};
use super::{Difference, Equivalence, Obstacle, Pair};

/// A run may take this many steps for each step of its program, and some more.
const FUEL_PER_STEP: u32 = 16;
const BASE_FUEL: u32 = 1500;
/// A second program that runs out where the first did not gets this much more.
const PATIENCE: u32 = 16;

/// The traces of a program, by run. They are kept only if they depend on nothing else.
#[derive(Default)]
pub struct Traces(Vec<Option<Trace>>);

impl Traces {
    fn slot(&mut self, run: u32) -> &mut Option<Trace> {
        if self.0.len() <= run as usize {
            self.0.resize_with(run as usize + 1, || None);
        }
        &mut self.0[run as usize]
    }
}

pub struct Interpreter<'a> {
    pub pair: &'a Pair<'a>,
    pub seed: u64,
    pub narrow_wave: bool,
}

enum Outcome {
    Agrees,
    Differs(Equivalence),
    /// The run shows nothing.
    Silent(Obstacle),
    /// The run shows a difference that may be none.
    Doubtful(Obstacle),
}

fn fuel(program: &Program) -> u32 {
    let size = (program.steps.len() + program.nodes.len()) as u32;
    size.saturating_mul(FUEL_PER_STEP).saturating_add(BASE_FUEL)
}

struct Logger<'a> {
    program: &'a Program,
    thread: usize,
    log: Log,
}

fn value_of(share: Share) -> Value {
    match share.undefined {
        0 => Value::Number(share.bits),
        u32::MAX => Value::Undefined,
        undefined => Value::Partly {
            bits: share.bits,
            undefined,
        },
    }
}

impl Watcher for Logger<'_> {
    fn started(&mut self, machine: &Machine) {
        self.log.initial = machine
            .cells
            .iter()
            .map(|word| value_of(word.share(self.thread)))
            .collect();
    }

    fn entered(&mut self, node: NodeId) {
        self.log.nodes.push(node);
    }

    fn stepped(&mut self, step: StatementId, writers: u8, machine: &Machine) {
        let outputs = self.program.list(self.program.steps[step].outputs).iter();
        let values = outputs.map(|&cell| {
            let written = !self.program.cells[cell].vector || writers >> self.thread & 1 == 1;
            written.then(|| value_of(machine.cells[cell].share(self.thread)))
        });
        self.log.push(step, values);
    }
}

impl Interpreter<'_> {
    /// Tries `runs`, using and adding to the traces of both programs.
    pub fn judge(&self, runs: Range<u32>, mut traces: [&mut Traces; 2]) -> Equivalence {
        let (mut agreed, mut doubt, mut silence) = (false, None, Obstacle::NothingObserved);
        for run in runs {
            let inputs = Inputs::new(self.seed, run, self.narrow_wave, &[]);
            match self.try_inputs(inputs, traces.each_mut().map(|traces| traces.slot(run))) {
                Outcome::Agrees => agreed = true,
                Outcome::Differs(verdict) => return verdict,
                Outcome::Silent(reason) => silence = silence.max(reason),
                Outcome::Doubtful(reason) => doubt = Some(reason),
            }
        }
        match doubt {
            None if agreed => Equivalence::Agreed,
            _ => Equivalence::Inconclusive(doubt.unwrap_or(silence)),
        }
    }

    /// Looks for a difference with inputs near the first program's constants.
    pub fn search(&self, runs: Range<u32>) -> Option<Equivalence> {
        let constants = self.pair.programs[0]
            .cells
            .iter()
            .filter_map(|info| match info.home {
                Home::Constant(value) => Some(value),
                _ => None,
            });
        let dictionary: Vec<u32> = constants.collect();
        runs.into_iter().find_map(|run| {
            let words = if run % 8 < 4 { &dictionary[..] } else { &[] };
            let inputs = Inputs::new(self.seed, run, self.narrow_wave, words);
            match self.try_inputs(inputs, [&mut None, &mut None]) {
                Outcome::Differs(verdict) => Some(verdict),
                _ => None,
            }
        })
    }

    fn try_inputs(
        &self,
        inputs: Inputs,
        [kept_before, kept_after]: [&mut Option<Trace>; 2],
    ) -> Outcome {
        let programs @ [before, after] = self.pair.programs;
        let mut fuels = [fuel(before), fuel(after)];
        let expected = &*kept_before
            .get_or_insert_with(|| Machine::new(programs, 0, inputs).run(fuels[0], &[], &mut ()));
        let same_shape = self.pair.skeleton().is_some();
        let guided = same_shape && expected.decisions.iter().any(|decision| decision.guessed);
        let model = if guided { &expected.decisions[..] } else { &[] };
        let mut actual = Machine::new(programs, 1, inputs).run(fuels[1], model, &mut ());
        let retried = actual.end == RunEnd::OutOfFuel && expected.end != RunEnd::OutOfFuel;
        if retried {
            fuels[1] = fuels[0].max(fuels[1]).saturating_mul(PATIENCE);
            actual = Machine::new(programs, 1, inputs).run(fuels[1], model, &mut ());
        }
        let runs = [
            Run::new(before, expected, same_shape),
            Run::new(after, &actual, same_shape),
        ];
        // Counting operations is only worth it once a branch goes another way.
        let clash = first_clash(runs, same_shape, true).and_then(|clash| {
            let changes = self.pair.changes();
            if changes.only_moves && !changes.memory_reordered && !changes.branches_changed {
                return Some(clash);
            }
            first_clash(runs, same_shape && !changes.branches_changed, false)
        });
        let outcome = match (clash, expected.end, actual.end) {
            (Some(clash), ..) => self.explain(&clash, inputs, fuels, model),
            (_, RunEnd::Finished, RunEnd::OutOfFuel) if runs[0].is_complete() => {
                Outcome::Doubtful(Obstacle::OutOfFuel)
            }
            (_, RunEnd::Finished, RunEnd::UnknownThreads) => {
                Outcome::Doubtful(Obstacle::ChangedInstructions)
            }
            _ if runs.iter().all(Run::observes_something) => Outcome::Agrees,
            (_, RunEnd::OutOfFuel, _) => Outcome::Silent(Obstacle::OutOfFuel),
            _ if runs[0].is_complete() => Outcome::Silent(Obstacle::NothingObserved),
            _ => Outcome::Silent(Obstacle::UndefinedControl),
        };
        *kept_after =
            (!guided && !retried && !after.waives && !after.has_waterfall).then_some(actual);
        outcome
    }

    fn explain(
        &self,
        clash: &Clash,
        inputs: Inputs,
        fuels: [u32; 2],
        model: &[Decision],
    ) -> Outcome {
        let changes: &Changes = self.pair.changes();
        // A guess is only the same on both sides if the branch is.
        let shares_branches = changes.only_moves && !changes.branches_changed;
        if changes.effects_replaced || !model.is_empty() && !shares_branches {
            return Outcome::Doubtful(Obstacle::ChangedInstructions);
        }
        let logs = [0, 1].map(|side| {
            let program = self.pair.programs[side];
            let mut logger = Logger {
                program,
                thread: clash.thread,
                log: Log::default(),
            };
            let model = if side == 0 { &[] } else { model };
            Machine::new(self.pair.programs, side, inputs).run(fuels[side], model, &mut logger);
            logger.log
        });
        let tainted = |side: usize| {
            let mut sighting = clash.sightings[side].clone();
            // Whatever the expected value is made of, it is not undefined.
            if let (Some(sighting), 0, Difference::LostValue) = (&mut sighting, side, clash.kind) {
                sighting.cells.clear();
            }
            doubt::is_tainted(
                self.pair.programs[side],
                &logs[side],
                sighting.as_ref(),
                changes,
            )
        };
        if tainted(0) || tainted(1) {
            return Outcome::Doubtful(Obstacle::ChangedInstructions);
        }
        Outcome::Differs(Equivalence::Differs(Box::new(
            self.pair.witness(clash, &logs, true),
        )))
    }
}
