//! The cells whose value matters at the top of each node.

use index_vec::{IndexVec, index_vec};

use crate::program::{Cell, Home, MAYBE_ZERO, NodeId, Program};
use crate::skeleton::Skeleton;

/// Sums the lengths of all lists. Beyond it, the states of a proof would take gigabytes.
const MAX_ENTRIES: usize = 12 << 20;

pub type Liveness = IndexVec<NodeId, Vec<Cell>>;

/// If `masked`, a write to a vector cell keeps the old value for some threads.
pub fn liveness(program: &Program, skeleton: &Skeleton, masked: bool) -> Option<Liveness> {
    let is_variable = |cell: Cell| {
        cell > MAYBE_ZERO
            && !matches!(
                program.cells[cell].home,
                Home::Constant(_) | Home::Symbol(_)
            )
    };
    let mut seen_in: IndexVec<Cell, Option<NodeId>> = index_vec![None; program.cells.len()];
    let mut written_in = seen_in.clone();
    let mut crosses: IndexVec<Cell, bool> = index_vec![false; program.cells.len()];
    // Whether the node reads the cell before writing it, or writes it.
    let mut mentions: Vec<(Cell, bool, NodeId)> = Vec::with_capacity(program.lists.len() / 2);
    for (id, node) in program
        .nodes
        .iter_enumerated()
        .filter(|it| skeleton.ranks[it.0] != u32::MAX)
    {
        let mut mention = |cell: Cell, reads: bool| {
            let is_first = seen_in[cell].replace(id) != Some(id);
            if reads && is_first && is_variable(cell) {
                crosses[cell] = true;
                mentions.push((cell, true, id));
            } else if !reads && written_in[cell].replace(id) != Some(id) {
                mentions.push((cell, false, id));
            }
        };
        program.exec.iter().for_each(|&cell| mention(cell, true));
        for statement in node
            .statement_ids()
            .map(|it| &program.statements[it])
            .filter(|it| !it.only_waives())
        {
            program
                .list(statement.inputs)
                .iter()
                .for_each(|&cell| mention(cell, true));
            for &cell in program
                .list(statement.outputs)
                .iter()
                .filter(|&&it| !masked || !program.cells[it].vector)
            {
                mention(cell, false);
            }
        }
        node.condition
            .into_iter()
            .for_each(|(cell, _)| mention(cell, true));
    }
    mentions.retain(|it| crosses[it.0]);
    mentions.sort_unstable();
    let mut live: Liveness = index_vec![Vec::new(); program.nodes.len()];
    let mut writers: IndexVec<NodeId, Option<Cell>> = index_vec![None; program.nodes.len()];
    let (mut pending, mut entries) = (Vec::new(), 0);
    for group in mentions.chunk_by(|a, b| a.0 == b.0) {
        let cell = group[0].0;
        for &(_, reads, node) in group {
            match reads {
                true => pending.push(node),
                false => writers[node] = Some(cell),
            }
        }
        while let Some(node) = pending.pop() {
            if live[node].last() != Some(&cell) {
                live[node].push(cell);
                entries += 1;
                pending.extend(
                    skeleton.preds[node]
                        .iter()
                        .filter(|&&pred| writers[pred] != Some(cell)),
                );
            }
        }
        if entries > MAX_ENTRIES {
            return None;
        }
    }
    Some(live)
}
