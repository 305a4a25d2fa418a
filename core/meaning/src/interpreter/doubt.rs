//! Decides whether a difference may come from the interpreter's ignorance of an opcode.

use index_vec::{IndexVec, index_vec};

use crate::changes::Changes;
use crate::program::{ASSERTED_ZERO, Action, Cell, Effect, Kind, Program};
use crate::witness::{Log, Sighting};

/// Whether a doubtful operation has a part in what was seen, or in the way there. Without a
/// sighting, that is the whole run.
pub fn is_tainted(
    program: &Program,
    log: &Log,
    seen: Option<&Sighting>,
    changes: &Changes,
) -> bool {
    let mut tainted: IndexVec<Cell, bool> = index_vec![false; program.cells.len()];
    tainted[ASSERTED_ZERO] = true;
    let mut memory = false;
    let mut scratch = Vec::new();
    let mut steps_left = seen.map_or(log.steps.len(), |seen| seen.time as usize);
    for node in log.nodes.iter().map(|&node| &program.nodes[node]) {
        for id in node.step_ids() {
            let step = &program.steps[id];
            let (inputs, outputs) = (program.list(step.inputs), program.list(step.outputs));
            if steps_left == 0 {
                let is_in_doubt = step
                    .operation()
                    .is_some_and(|operation| match operation.kind {
                        Kind::Effect(Effect::Store) => changes.memory_reordered,
                        // Its last input says whether it runs.
                        Kind::Store { .. } => inputs.last().is_some_and(|&runs| tainted[runs]),
                        _ => false,
                    });
                return is_in_doubt
                    || seen.is_some_and(|seen| seen.cells.iter().any(|&c| tainted[c]));
            }
            steps_left -= 1;
            scratch.clear();
            match &step.action {
                Action::Move => scratch.extend(inputs.iter().map(|&cell| tainted[cell])),
                Action::Clear(_) if step.only_waives() => {}
                Action::Clear(_) => scratch.resize(outputs.len(), false),
                Action::Apply(operation) => {
                    let from_inputs = inputs.iter().any(|&cell| tainted[cell]);
                    memory |= from_inputs && matches!(operation.kind, Kind::Store { .. });
                    let taint = !operation.kind.is_observed() && from_inputs
                        || changes.is_doubtful(operation)
                        || memory && operation.kind.reads_memory();
                    scratch.resize(outputs.len(), taint);
                }
            }
            for (&cell, &taint) in outputs.iter().zip(&scratch) {
                tainted[cell] =
                    taint || tainted[cell] && program.diverges && program.cells[cell].vector;
            }
            if program
                .exec
                .is_some_and(|exec| exec.iter().any(|&cell| tainted[cell]))
            {
                return true;
            }
        }
        if node.condition.is_some_and(|(cell, _)| tainted[cell]) {
            return true;
        }
    }
    seen.map_or(memory, |seen| seen.cells.iter().any(|&cell| tainted[cell]))
}
