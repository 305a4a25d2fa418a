//! Runs two programs on the same inputs and compares what they observe.
//!
//! It computes what the rows describe, so it judges passes that rewrite instructions or control
//! flow. Any other opcode yields a hash of its inputs. A *free* run goes where its inputs take it.
//! A *routed* run follows a given path whatever the conditions say, so what it shows is on paper:
//! no input need take that path.

mod aim;
mod compare;
mod doubt;
mod explorer;
mod inputs;
mod lanes;
mod machine;
mod memory;
mod operands;
mod routes;

use std::collections::BTreeSet;
use std::ops::Range;

use self::compare::{Run, first_clash};
use self::doubt::{Weight, weigh};
use self::explorer::Explorer;
use self::inputs::Inputs;
pub use self::machine::Trace;
use self::machine::{Machine, RunEnd, Steering, Watcher};
pub use self::memory::FRAME_REACH;
use super::program::{Action, Home, NodeId, Primitive, Program, StatementId, ones};
use super::reorder::accesses;
use super::share::Share;

use super::witness::{Clash, Log, Sighting, Value};
use super::{Difference, Harm, Obstacle, Pair, PassKind, Witness};

/// A run starts with this much fuel, and earns more by reaching new code.
const BASE_FUEL: u32 = 3000;
/// A second program that runs out where the first did not gets this much more.
const PATIENCE: u32 = 16;

/// Exploring ends after so many runs in a row that reach nothing new.
const IDLE_RUNS: u32 = 4;

/// The traces of a program, by run. They are kept only if they depend on nothing else.
#[derive(Default)]
pub struct Traces {
    runs: Vec<Option<Trace>>,
    narrow_wave: bool,
}

impl Traces {
    pub fn keep_only_for(&mut self, narrow_wave: bool) {
        if std::mem::replace(&mut self.narrow_wave, narrow_wave) != narrow_wave {
            self.runs.clear();
        }
    }

    fn slot(&mut self, run: u32) -> &mut Option<Trace> {
        if self.runs.len() <= run as usize {
            self.runs.resize_with(run as usize + 1, || None);
        }
        &mut self.runs[run as usize]
    }
}

/// What the runs so far have shown.
#[derive(Default)]
pub struct Findings {
    pub fault: Option<Box<Witness>>,
    pub suspicion: Option<Box<Witness>>,
    /// The nodes of the first program on a forced route that showed a difference, but no fault.
    pub trail: Option<Vec<NodeId>>,
    /// A run showed a difference that may be none.
    pub doubt: Option<Obstacle>,
    /// Why a run showed nothing.
    pub silence: Option<Obstacle>,
    /// A free run of the first program observed a defined value, or might have if it had gone on.
    pub is_observant: bool,
    /// A free run observed a defined value, and no difference.
    pub agrees: bool,
    /// For each node of each program, whether a run without a difference went through it.
    pub covered: [Vec<bool>; 2],
    /// A bit for each thread of a half wave that has played in such a run.
    pub threads: u32,
}

impl Findings {
    pub fn cover(&mut self, visited: [&[bool]; 2]) {
        for (covered, visited) in self.covered.iter_mut().zip(visited) {
            covered
                .iter_mut()
                .zip(visited)
                .for_each(|(all, &new)| *all |= new);
        }
    }
}

pub struct Interpreter<'a> {
    pair: &'a Pair<'a>,
    seed: u64,
    pub findings: Findings,
}

/// How two runs were made, so that they can be made again.
#[derive(Clone, Copy)]
struct Recipe<'a> {
    inputs: Inputs<'a>,
    fuels: [u32; 2],
    steerings: [Steering<'a>; 2],
}

struct Logger<'a> {
    program: &'a Program,
    thread: usize,
    log: Log,
}

fn value_of(share: Share, width: u32) -> Value {
    match share.undefined & ones(width) {
        0 => Value::Number(share.bits),
        undefined if undefined == ones(width) => Value::Undefined,
        undefined => Value::Partly {
            bits: share.bits,
            undefined,
        },
    }
}

impl Watcher for Logger<'_> {
    fn started(&mut self, machine: &Machine) {
        let value = |cell| value_of(machine.share(cell, self.thread), self.program.cell_bits);
        self.log.initial = self.program.cells.indices().map(value).collect();
    }

    fn entered(&mut self, node: NodeId) {
        self.log.nodes.push(node);
    }

    fn stepped(&mut self, id: StatementId, writers: u8, machine: &Machine) {
        let statement = &self.program.statements[id];
        let width = match statement.action {
            Action::Compute(Primitive::Binary(binary), _) if binary.is_test() => 1,
            Action::Compute(Primitive::ThreadBit, _) => 1,
            Action::Compute(_, bits) => bits.into(),
            Action::Load(access) => 8 * u32::from(access.bytes),
            _ => self.program.cell_bits,
        };
        let values = self.program.list(statement.outputs).iter().map(|&cell| {
            let written = !self.program.cells[cell].vector || writers >> self.thread & 1 == 1;
            written.then(|| value_of(machine.share(cell, self.thread), width))
        });
        if let Some(gaps) = machine.wave_gaps(statement) {
            self.log.wave_gaps.insert(self.log.steps.len() as u32, gaps);
        }
        self.log.push(id, values);
    }
}

impl<'a> Interpreter<'a> {
    pub fn new(pair: &'a Pair<'a>, seed: u64) -> Self {
        let covered = pair
            .programs
            .map(|program| vec![false; program.nodes.len()]);
        Self {
            pair,
            seed,
            findings: Findings {
                covered,
                ..Findings::default()
            },
        }
    }

    fn inputs<'d>(&self, run: u32, dictionary: &'d [u64]) -> Inputs<'d> {
        let mut inputs = Inputs::new(self.seed, run, self.pair.narrow_wave(), dictionary);
        inputs.extended = self.pair.pass == PassKind::ReadsSignatures;
        inputs
    }

    /// Makes free runs, using and adding to the traces of both programs.
    pub fn try_runs(&mut self, runs: Range<u32>, mut traces: [&mut Traces; 2]) {
        for run in runs {
            if self.findings.fault.is_none() {
                self.try_inputs(
                    self.inputs(run, &[]),
                    traces.each_mut().map(|traces| traces.slot(run)),
                );
            }
        }
    }

    /// The programs' constants and their negations; then those that only one of them has, if any.
    fn dictionaries(&self) -> [Vec<u64>; 2] {
        let [before, after] = self.pair.programs.map(|program| {
            let constants = program.cells.iter().filter_map(|info| match info.home {
                Home::Constant(value) if info.bits > 1 => {
                    Some(Share::defined(value).sign_extend(info.bits, 64).bits)
                }
                _ => None,
            });
            constants
                .flat_map(|value| [value, value.wrapping_neg()])
                .collect::<BTreeSet<_>>()
        });
        let all: Vec<u64> = before.union(&after).copied().collect();
        let changed: Vec<u64> = before.symmetric_difference(&after).copied().collect();
        [all.clone(), if changed.is_empty() { all } else { changed }]
    }

    /// Makes free runs with inputs near the programs' constants, until one shows a fault or the
    /// findings are `enough`.
    pub fn search(&mut self, runs: Range<u32>, enough: impl Fn(&Findings) -> bool) {
        let dictionaries = self.dictionaries();
        for run in runs {
            if self.findings.fault.is_some() || enough(&self.findings) {
                break;
            }
            let words = match run % 16 {
                0..8 => &dictionaries[0][..],
                8..12 => &dictionaries[1],
                _ => &[],
            };
            self.try_inputs(self.inputs(run, words), [&mut None, &mut None]);
        }
    }

    fn run(&self, side: usize, recipe: &Recipe, watcher: &mut impl Watcher) -> Trace {
        Machine::new(self.pair, side, recipe.inputs, recipe.steerings[side])
            .run(recipe.fuels[side], watcher)
    }

    fn try_inputs(&mut self, inputs: Inputs, [kept_before, kept_after]: [&mut Option<Trace>; 2]) {
        let (pair, free) = (self.pair, Steering::Free(&[]));
        let [before, after] = pair.programs;
        let mut recipe = Recipe {
            inputs,
            fuels: [BASE_FUEL; 2],
            steerings: [free; 2],
        };
        let expected = &*kept_before.get_or_insert_with(|| self.run(0, &recipe, &mut ()));
        let same_shape = pair.has_same_shape();
        let guided = same_shape && expected.decisions.iter().any(|decision| decision.guessed);
        if guided {
            recipe.steerings[1] = Steering::Free(&expected.decisions);
        }
        let mut actual = self.run(1, &recipe, &mut ());
        let retried = actual.end == RunEnd::OutOfFuel && expected.end != RunEnd::OutOfFuel;
        if retried {
            recipe.fuels[1] = expected.length.max(actual.length).saturating_mul(PATIENCE);
            actual = self.run(1, &recipe, &mut ());
        }
        let runs = Run::both([before, after], [expected, &actual], same_shape);
        // Counting operations is only worth it once something differs.
        let clash = first_clash(runs, same_shape, true).and_then(|clash| {
            let keeps_branches = same_shape && !pair.changes().branches_changed;
            match keeps_branches && pair.pass == PassKind::MovesValues {
                true => Some(clash),
                false => first_clash(runs, keeps_branches, false),
            }
        });
        let findings = &mut self.findings;
        findings.is_observant |= runs[0].observes_something() || !runs[0].is_complete();
        match (clash, expected.end, actual.end) {
            // A guess is only the same on both sides if the branch is.
            (Some(_), ..) if guided && pair.changes().branches_changed => {
                findings.silence = Some(Obstacle::UndefinedControl)
            }
            (Some(clash), ..) => self.explain(&clash, &recipe, runs),
            (_, RunEnd::Finished, RunEnd::OutOfFuel) if runs[0].is_complete() => {
                findings.doubt = Some(Obstacle::OutOfFuel)
            }
            (_, RunEnd::Finished, RunEnd::UnknownThreads) => {
                findings.doubt = Some(Obstacle::ChangedInstructions)
            }
            _ if runs.iter().all(Run::observes_something) => {
                findings.agrees = true;
                findings.threads |= u32::from(inputs.all_enter()) * (0b11 << inputs.lanes()[0]);
                self.cover(runs);
            }
            (_, RunEnd::OutOfFuel, _) => {
                findings.silence = findings.silence.max(Some(Obstacle::OutOfFuel))
            }
            _ if runs[0].is_complete() => self.cover(runs),
            _ => findings.silence = Some(Obstacle::UndefinedControl),
        }
        *kept_after =
            (!guided && !retried && !after.waives && !after.has_waterfall).then_some(actual);
    }

    /// Makes runs whose comparisons are dictated, until the findings are `enough`. They only add to
    /// what is covered, as a pass may rightly count on a comparison.
    pub fn explore(&mut self, enough: impl Fn(&Findings) -> bool) {
        let pair = self.pair;
        let (mut explorer, mut idle) = (None, 0);
        for run in 0.. {
            if idle == IDLE_RUNS || enough(&self.findings) {
                break;
            }
            let explorer = explorer.get_or_insert_with(|| Explorer::new(pair));
            // All threads enter, and their values are far apart.
            let mut inputs = self.inputs(12 * run + 4 * (run % 2), &[]);
            inputs.pair_of_threads = (self.findings.threads.trailing_ones() / 2 % 16) as u8;
            let progress = |findings: &Findings, explorer: &Explorer| {
                let covered = findings.covered.iter().flatten().filter(|&&it| it).count();
                (covered, findings.threads, explorer.unseen())
            };
            let known = progress(&self.findings, explorer);
            let mut trace = |side, steering| {
                let machine = Machine::new(pair, side, inputs, steering);
                machine.led_by(explorer).run(BASE_FUEL, &mut ())
            };
            let (expected, same_shape) = (trace(0, Steering::Free(&[])), pair.has_same_shape());
            let actual = trace(
                1,
                Steering::Free(if same_shape { &expected.decisions } else { &[] }),
            );
            let runs = Run::both(pair.programs, [&expected, &actual], same_shape);
            let ends = [&expected, &actual].map(|it| std::mem::discriminant(&it.end));
            let agrees = first_clash(runs, false, false).is_none()
                && (ends[0] == ends[1] || expected.end == RunEnd::OutOfFuel);
            if agrees {
                self.findings.threads |= 0b11 << inputs.lanes()[0];
                self.cover(runs);
            }
            idle = if agrees && progress(&self.findings, explorer) != known {
                0
            } else {
                idle + 1
            };
        }
    }

    fn cover(&mut self, runs: [Run; 2]) {
        self.findings.cover(runs.map(|run| &run.trace.visited[..]));
    }

    fn logs(&self, recipe: &Recipe, thread: usize) -> [Log; 2] {
        [0, 1].map(|side| {
            let mut logger = Logger {
                program: self.pair.programs[side],
                thread,
                log: Log::default(),
            };
            self.run(side, recipe, &mut logger);
            logger.log
        })
    }

    fn explain(&mut self, clash: &Clash, recipe: &Recipe, runs: [Run; 2]) {
        let changes = self.pair.changes();
        // LLVM knows that such inputs do not occur.
        if runs.iter().any(|run| run.trace.breaks_promise)
            || runs[0].trace.is_unreachable && self.pair.pass > PassKind::IgnoresConditions
        {
            return;
        }
        // A selection on an undefined value may have become a branch on it.
        let [before, after] = self.pair.skeletons();
        let is_at_a_fork = |seen: &Sighting| {
            runs[1]
                .trace
                .decisions
                .iter()
                .any(|it| it.time == seen.time && it.guessed)
        };
        if let [None, Some(seen)] = &clash.sightings
            && after.forks > before.forks
            && is_at_a_fork(seen)
        {
            self.findings.silence = Some(Obstacle::UndefinedControl);
            return;
        }
        let logs = self.logs(recipe, clash.thread);
        let accesses = [0, 1].map(|side| {
            let end = clash.sightings[side]
                .as_ref()
                .map_or(usize::MAX, |it| it.time as usize + 1);
            let statements = &self.pair.programs[side].statements;
            accesses(
                logs[side]
                    .steps
                    .iter()
                    .take(end)
                    .map(|it| &statements[it.0]),
            )
        });
        let mut meetings = runs.iter().flat_map(|run| &run.trace.meetings);
        if meetings.any(|&keys| changes.reordering.concerns(keys, &accesses)) {
            return;
        }
        if changes.effects_replaced {
            self.findings.doubt = Some(Obstacle::ChangedInstructions);
            return;
        }
        self.report(clash, recipe, &logs);
    }

    fn report(&mut self, clash: &Clash, recipe: &Recipe, logs: &[Log; 2]) {
        let pair = self.pair;
        let executed = matches!(recipe.steerings[0], Steering::Free(_));
        let witness = |kind| {
            Box::new(pair.witness(clash, kind, logs, executed.then(|| recipe.inputs.lanes())))
        };
        match weigh(pair, clash, logs) {
            Weight::Nothing => self.findings.doubt = Some(Obstacle::ChangedInstructions),
            // A pass that reasons may know that no input takes the path.
            Weight::Fault(kind) if executed || pair.pass <= PassKind::IgnoresConditions => {
                // A guess at a branch on a lost value may be all that makes a later value wrong.
                let has_guessed = self
                    .run(1, recipe, &mut ())
                    .decisions
                    .iter()
                    .any(|it| it.guessed);
                let harm = pair.harm(|lenient| {
                    let traces = [0, 1].map(|side| {
                        Interpreter::new(lenient, self.seed).run(side, recipe, &mut ())
                    });
                    let runs = Run::both(lenient.programs, traces.each_ref(), true);
                    kind != Difference::LostValue && !has_guessed
                        || first_clash(runs, executed && lenient.has_same_shape(), true).is_some()
                });
                let mut witness = witness(if harm == Harm::Liveness {
                    Difference::LostValue
                } else {
                    kind
                });
                witness.harm = harm;
                self.findings.fault = Some(witness);
            }
            Weight::Fault(kind) | Weight::Suspicion(kind) => {
                self.findings.suspicion.get_or_insert_with(|| witness(kind));
            }
        }
    }
}
