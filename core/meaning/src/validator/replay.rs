//! Walks both programs along the path of a mismatch, on symbols, for the witness.

use rustc_hash::FxHashMap;

use super::Mismatch;
use crate::program::{ASSERTED_ZERO, Action, Cell, Home, fingerprint};
use crate::witness::{Clash, Log, Sighting, Value};
use crate::{Difference, Pair};

pub fn replay(pair: &Pair, mismatch: &Mismatch) -> Option<(Clash, [Log; 2])> {
    let (before, expected) = walk(pair, mismatch, 0)?;
    let (after, actual) = walk(pair, mismatch, 1)?;
    let found = actual.cells.get(mismatch.position);
    let found = found.map(|&cell| after.value_before(pair.programs[1], actual.time, cell));
    let lost = found.is_none_or(|value| value == Value::Undefined);
    let clash = Clash {
        kind: if lost {
            Difference::LostValue
        } else {
            Difference::WrongValue
        },
        sightings: [Some(expected), Some(actual)],
        position: mismatch.position,
        thread: 0,
    };
    Some((clash, [before, after]))
}

/// The same instruction gives the same symbol in both programs.
fn walk(pair: &Pair, mismatch: &Mismatch, side: usize) -> Option<(Log, Sighting)> {
    let (program, skeleton) = (pair.programs[side], pair.skeleton()?);
    let initial = program
        .cells
        .iter_enumerated()
        .map(|(cell, info)| match info.home {
            Home::Constant(value) => Value::Number(value),
            Home::Physical(bits) => Value::Input(bits),
            _ if cell == ASSERTED_ZERO && side == 1 => Value::Number(0),
            _ => Value::Undefined,
        });
    let mut log = Log {
        initial: initial.collect(),
        ..Log::default()
    };
    let mut cells = log.initial.clone();
    for (visit, &segment) in mismatch.path.iter().enumerate() {
        let mut counts = FxHashMap::<u64, u32>::default();
        for &node in &skeleton[segment].nodes[side] {
            log.nodes.push(node);
            for id in program.nodes[node].step_ids() {
                let step = &program.steps[id];
                let (inputs, outputs) = (program.list(step.inputs), program.list(step.outputs));
                if let Some((_, operand)) = mismatch
                    .operands
                    .as_ref()
                    .map(|both| &both[side])
                    .filter(|it| it.0 == id)
                    && visit + 1 == mismatch.path.len()
                {
                    let cells = inputs.get(operand.clone()).unwrap_or_default().into();
                    let sighting = Sighting {
                        at: step.at,
                        time: log.steps.len() as u32,
                        cells,
                    };
                    return Some((log, sighting));
                }
                if side == 1 && step.only_waives() {
                    log.push(id, outputs.iter().map(|_| None));
                    continue;
                }
                let read: Vec<Value> = inputs.iter().map(|&cell: &Cell| cells[cell]).collect();
                let values = match &step.action {
                    Action::Move => read,
                    Action::Clear(_) => vec![Value::Undefined; outputs.len()],
                    Action::Apply(operation) => {
                        let count = counts.entry(operation.signature).or_default();
                        *count += 1;
                        let symbol = match operation.traits.repeatable {
                            true => fingerprint((operation.signature, read)),
                            false => fingerprint((operation.signature, visit, *count)),
                        };
                        let key = |position| program.output_key(operation, position);
                        (0..outputs.len())
                            .map(|at| Value::Result {
                                symbol,
                                key: key(at),
                            })
                            .collect()
                    }
                };
                outputs
                    .iter()
                    .zip(&values)
                    .for_each(|(&cell, &value)| cells[cell] = value);
                log.push(id, values.into_iter().map(Some));
            }
        }
    }
    let (cell, at) = program.nodes[*log.nodes.last()?].condition?;
    let sighting = Sighting {
        at,
        time: log.steps.len() as u32,
        cells: [cell].into_iter().collect(),
    };
    Some((log, sighting))
}
