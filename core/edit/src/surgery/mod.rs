//! Changing the control-flow graph, with branches, fall-throughs, PHIs and jump tables kept right.
//!
//! A new jump is modelled on one that the function has, or is the target's usual one. Where there
//! is neither, an edge that would need it is dropped. Block ids change when blocks come or go.

mod models;
mod patient;

use mirfuzz_ir::{BlockId, Function, Inst, InstRef, Operand, RegFlags, RegOperand, op};

use crate::branches::{destination, is_barrier, is_indirect_exit};
use patient::Patient;

/// Moves the instructions from `at` on into a new block, into which the old one falls.
///
/// `None` if `at` is among the PHIs, inside a bundle or past the first terminator.
pub fn split_block(function: &mut Function, at: InstRef) -> Option<BlockId> {
    let block = &function.blocks[at.block];
    let exit = block
        .insts
        .iter()
        .position(|inst| is_indirect_exit(function, inst));
    let last = function
        .first_terminator(at.block)
        .min(exit.unwrap_or(usize::MAX));
    if !(block.phi_count()..=last).contains(&at.index)
        || block.insts.get(at.index).is_some_and(|it| it.bundled)
    {
        return None;
    }
    let mut patient = Patient::open(function);
    let mut order = patient.layout();
    let tail = patient.new_block();
    patient.function.blocks[tail].insts =
        patient.function.blocks[at.block].insts.split_off(at.index);
    patient.move_edges(at.block, tail);
    patient.link(at.block, tail);
    patient.falls_to[at.block] = Some(tail);
    order.insert(at.block.index() + 1, tail);
    patient.close_as(&order);
    Some(at.block + 1)
}

/// Appends each block to its predecessor, if it has just one and is that one's only successor.
/// Returns whether any was.
pub fn merge_blocks(function: &mut Function, blocks: &[BlockId]) -> bool {
    operate(function, blocks, |patient, block| {
        let [pred] = patient.preds(block)[..] else {
            return false;
        };
        let only_successor = patient.function.blocks[pred].successors.len() == 1;
        if block == 0 || pred == block || !only_successor || !patient.has_plain_exits(pred) {
            return false;
        }
        patient.remove_bundles(pred, |function, inst| destination(function, inst).is_some());
        patient.phis(block).iter_mut().for_each(copy_only_input);
        let mut insts = std::mem::take(&mut patient.function.blocks[block].insts);
        patient.function.blocks[pred].insts.append(&mut insts);
        patient.move_edges(block, pred);
        patient.remove(block, None);
        true
    })
}

fn copy_only_input(phi: &mut Inst) {
    phi.operands.truncate(2);
    phi.opcode = if phi.operands.len() == 2 {
        op::COPY
    } else {
        op::IMPLICIT_DEF
    };
}

/// Removes blocks and the edges into them. The last block that is left stays. Returns whether any went.
pub fn remove_blocks(function: &mut Function, blocks: &[BlockId]) -> bool {
    let mut left = function.blocks.len();
    operate(function, blocks, |patient, block| {
        let goes = left > 1;
        if goes {
            patient.remove(block, None);
            left -= 1;
        }
        goes
    })
}

/// To bypass the headers of a nest of loops would lead all its latches to one block, where every
/// counter then meets every latch. So past this many, conditional branches back to a block just go.
const MOST_LATCHES: usize = 16;

/// Like [`remove_blocks`], but predecessors go on to a successor of the block, if it has one.
pub fn bypass_blocks(function: &mut Function, blocks: &[BlockId]) -> bool {
    let mut left = function.blocks.len();
    operate(function, blocks, |patient, block| {
        if left == 1 {
            return false;
        }
        left -= 1;
        let contents = &patient.function.blocks;
        let is_pad = |block: BlockId| contents[block].has_attribute("landing-pad");
        let onward = patient.falls_to[block]
            .into_iter()
            .chain(contents[block].succs());
        let heir = onward
            .into_iter()
            .find(|&next| next != block && !is_pad(next) && !is_pad(block));
        let mut preds = patient.preds(block);
        let is_latch = |pred: BlockId| pred > block && contents[pred].successors.len() > 1;
        let is_crowded = preds.iter().filter(|&&pred| is_latch(pred)).count() > MOST_LATCHES;
        preds.retain(|&pred| pred != block && !(is_crowded && is_latch(pred)));
        for pred in preds {
            heir.into_iter()
                .for_each(|heir| redirect(patient, pred, block, heir));
        }
        patient.remove(block, heir);
        true
    })
}

/// Makes `pred` go to `heir` wherever it went to `block`, which is a predecessor of `heir`.
fn redirect(patient: &mut Patient, pred: BlockId, block: BlockId, heir: BlockId) {
    if !patient.has_edge(pred, heir) {
        let passed: Vec<_> = patient.phis(block).to_vec();
        for phi in patient.phis(heir) {
            let Some(input) = input_from(phi, block) else {
                continue;
            };
            // A value that only passes through a PHI of `block` is taken from where that gets it.
            let source = passed
                .iter()
                .find(|other| other.reg(0).is_some_and(|def| def.reg == input.reg));
            let earlier = source
                .filter(|_| input.sub.is_none())
                .and_then(|other| input_from(other, pred));
            phi.operands
                .extend([Operand::from(earlier.unwrap_or(input)), pred.into()]);
        }
    }
    patient.unlink(pred, block);
    patient.link(pred, heir);
    let branches = patient.function.blocks[pred]
        .insts
        .iter_mut()
        .filter(|inst| !inst.is_phi());
    let named = branches
        .flat_map(|inst| &mut inst.operands)
        .filter_map(Operand::as_block_mut);
    named
        .chain(&mut patient.falls_to[pred])
        .filter(|named| **named == block)
        .for_each(|named| *named = heir);
}

fn input_from(phi: &Inst, pred: BlockId) -> Option<RegOperand> {
    phi.phi_inputs()
        .find(|&(_, from)| from == pred)
        .map(|(input, _)| input.without(RegFlags::KILLED))
}

/// Removes edges with the branches that take them. Returns whether any existed.
///
/// If a conditional branch loses the other way out, it becomes unconditional.
pub fn remove_edges(function: &mut Function, edges: &[(BlockId, BlockId)]) -> bool {
    if !edges
        .iter()
        .any(|&(from, to)| function.blocks[from].succs().any(|next| next == to))
    {
        return false;
    }
    let mut patient = Patient::open(function);
    edges.iter().for_each(|&(from, to)| patient.cut(from, to));
    patient.close();
    true
}

/// Adds a conditional branch to a block that only falls through or jumps. Returns whether it could.
///
/// PHIs of `to` get the value of their first input on the new edge.
pub fn add_edge(function: &mut Function, from: BlockId, to: BlockId) -> bool {
    let (block, position) = (&function.blocks[from], function.first_terminator(from));
    let only_jumps = match &block.insts[position..] {
        [] => block.succs().eq([from + 1]),
        [jump] => is_barrier(function, jump) && block.succs().eq(destination(function, jump)),
        _ => false,
    };
    let is_ordinary = to != 0 && !function.blocks[to].has_attribute("landing-pad");
    if !only_jumps || !is_ordinary || block.succs().any(|next| next == to) {
        return false;
    }
    let mut patient = Patient::open(function);
    let branch = patient
        .models
        .conditional(to)
        .filter(|_| patient.has_plain_exits(from));
    let possible = branch.is_some() && patient.function.blocks[from].successors.len() == 1;
    if let Some(branch) = branch.filter(|_| possible) {
        patient.function.blocks[from].insts.insert(position, branch);
        patient.link(from, to);
        for phi in patient.phis(to) {
            let Some(model) = phi.reg(1).or(phi.reg(0)) else {
                continue;
            };
            let input = model.without(RegFlags::DEF | RegFlags::DEAD | RegFlags::KILLED);
            phi.operands.extend([Operand::from(input), from.into()]);
        }
    }
    patient.close();
    possible
}

/// Tries `edit` on each block that is still there. Returns whether it succeeded on any.
fn operate(
    function: &mut Function,
    blocks: &[BlockId],
    mut edit: impl FnMut(&mut Patient, BlockId) -> bool,
) -> bool {
    let mut patient = Patient::open(function);
    let mut changed = false;
    for &block in blocks {
        changed |= !patient.is_removed(block) && edit(&mut patient, block);
    }
    patient.close();
    changed
}
