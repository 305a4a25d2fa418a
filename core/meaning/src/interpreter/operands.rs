//! Shows a value that moved wrongly at the instruction that reads it.
//!
//! A test for equality hides most wrong inputs: it fails on both. A pass that only moves values
//! has erred all the same, once an instruction that it kept reads another value.

use mirfuzz_ir::{Inst, InstRef};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::machine::Steering;
use super::{Interpreter, Recipe};
use crate::Difference;
use crate::program::{Action, Cell, Home, Program};
use crate::validator::Mismatch;
use crate::witness::{Clash, Log, Sighting, Value};

/// How many inputs are tried. Large numbers are unlikely to be equal by chance.
const TRIES: u32 = 4;

/// The registers and slots that the last run of an instruction read, with their values.
fn operands(program: &Program, log: &Log, at: InstRef) -> Vec<(Sighting, SmallVec<[Value; 8]>)> {
    let statement = |time: u32| &program.statements[log.steps[time as usize].0];
    let times = (0..log.steps.len() as u32)
        .rev()
        .skip_while(|&time| statement(time).at != at);
    let mut all = Vec::new();
    for time in times.take_while(|&time| statement(time).at == at) {
        let inputs = program.list(statement(time).inputs);
        let groups: Vec<&[Cell]> = match &statement(time).action {
            Action::Apply(operation) => program
                .ports(operation.reads)
                .iter()
                .map(|it| &inputs[it.cells.range()])
                .collect(),
            Action::Compute(crate::program::Primitive::Gather(_), _) => vec![inputs],
            Action::Move(_) | Action::Clear(_) => Vec::new(),
            _ => inputs.chunks(1).collect(),
        };
        for group in groups {
            let is_named = |cell: &Cell| {
                !program.exec.contains(cell)
                    && matches!(
                        program.cells[*cell].home,
                        Home::Virtual(..) | Home::Physical(_) | Home::Slot(..)
                    )
            };
            let cells: SmallVec<_> = group.iter().copied().filter(is_named).collect();
            let values = cells
                .iter()
                .map(|&cell| log.value_before(program, time, cell))
                .collect();
            all.extend((!cells.is_empty()).then_some((Sighting { at, time, cells }, values)));
        }
    }
    all
}

fn first_difference(expected: &[Value], actual: &[Value]) -> Option<usize> {
    let mut pairs = expected.iter().zip(actual);
    pairs.position(|(b, a)| matches!(b, Value::Number(_)) && b != a)
}

impl Interpreter<'_> {
    pub fn try_operands(&mut self, mismatch: &Mismatch) {
        for (readers, run) in mismatch
            .readers
            .iter()
            .flat_map(|readers| (0..TRIES).map(move |run| (readers, run)))
        {
            let recipe = Recipe {
                inputs: self.inputs(24 * run, &[]),
                fuels: [u32::MAX; 2],
                steerings: mismatch.paths.each_ref().map(|path| Steering::Route(path)),
            };
            let logs = self.logs(&recipe, 0);
            let [before, after] =
                [0, 1].map(|side| operands(self.pair.programs[side], &logs[side], readers[side]));
            // Commuting changes the order, so an operand may match any.
            let matches =
                |b: &[Value], a: &[Value]| b.len() == a.len() && first_difference(b, a).is_none();
            // The validator only guesses which of several like instructions correspond.
            let has_twin = |own: &[(Sighting, SmallVec<[Value; 8]>)], side: usize| {
                let (function, program) = (self.pair.functions[side], self.pair.programs[side]);
                let visited: FxHashSet<_> = (logs[side].steps.iter())
                    .map(|step| program.statements[step.0].at)
                    .collect();
                let is_twin = |(at, inst): (InstRef, &Inst)| {
                    at != readers[side]
                        && inst.opcode == function[readers[side]].opcode
                        && visited.contains(&at)
                        && {
                            let others = operands(program, &logs[side], at);
                            own.iter()
                                .all(|b| others.iter().any(|a| matches(&b.1, &a.1)))
                        }
                };
                function.located_insts().any(is_twin)
            };
            if has_twin(&before, 1) || has_twin(&after, 0) {
                continue;
            }
            let (mut wrong, mut spare) = (Vec::new(), after.iter().collect::<Vec<_>>());
            for operand in &before {
                match spare.iter().position(|other| matches(&operand.1, &other.1)) {
                    Some(found) => drop(spare.remove(found)),
                    None => wrong.push(operand),
                }
            }
            let pair = wrong
                .into_iter()
                .filter(|_| before.len() == after.len())
                .find_map(|b| {
                    // A row may read one operand more often than the other, so counts say nothing.
                    let is_kept = after.iter().any(|a| matches(&b.1, &a.1));
                    let is_old = |a: &[Value]| before.iter().any(|b| matches(&b.1, a));
                    let a = (spare.iter())
                        .find(|a| a.1.len() == b.1.len() && !(is_kept && is_old(&a.1)))?;
                    Some((b, a, first_difference(&b.1, &a.1)?))
                });
            if let Some((b, a, position)) = pair {
                let is_lost = !matches!(a.1[position], Value::Number(_));
                let kind = if is_lost {
                    Difference::LostValue
                } else {
                    Difference::WrongValue
                };
                let clash = Clash::new(kind, [Some(b.0.clone()), Some(a.0.clone())], 0);
                return self.report(&Clash { position, ..clash }, &recipe, &logs);
            }
        }
    }
}
