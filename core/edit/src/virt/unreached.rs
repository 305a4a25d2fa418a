//! Reads of a virtual register that lack a def.
//!
//! LLVM wants some def of the register on every path to a read, and a def of one of the lanes that
//! it reads on at least one path.

use mirfuzz_ir::{LaneMask, RegFlags};

use super::range::LiveRange;
use super::{Mention, same_block, same_step};
use crate::flags::mark_undef;

/// Marks such reads `undef`, or `internal` if their bundle has the def. Leaves `range` up to date.
pub(super) fn mark(mentions: &mut [Mention], range: &mut LiveRange) {
    if !mentions.iter().any(Mention::writes) {
        mentions
            .chunk_by_mut(same_step)
            .for_each(|step| give_up_reads(step, LaneMask::NONE));
    }
    range.compute(mentions);
    if mark_undefined_paths(mentions, range) {
        range.compute(mentions);
    }
    let has_partial_def = mentions
        .iter()
        .any(|it| it.writes() && it.operand.sub.is_some());
    if has_partial_def && mark_undefined_lanes(mentions, range) {
        range.compute(mentions);
    }
}

fn lacks(mention: &Mention, defined: LaneMask) -> bool {
    let wanted = if mention.operand.is_def() {
        LaneMask::ALL
    } else {
        mention.lanes
    };
    mention.reads_outside() && !wanted.overlaps(defined)
}

/// Deals with the reads of a step for which nothing in `defined` will do.
fn give_up_reads(step: &mut [Mention], defined: LaneMask) {
    let mut inside = LaneMask::NONE;
    for inst in step.chunk_by_mut(|a, b| a.at == b.at) {
        for read in inst.iter_mut().filter(|read| lacks(read, defined)) {
            if lacks(read, inside) {
                mark_undef(&mut read.operand);
            } else {
                read.operand.flags.insert(RegFlags::INTERNAL);
            }
        }
        inside = inst
            .iter()
            .filter(|it| it.writes())
            .fold(inside, |all, def| all | def.lanes);
    }
}

fn mark_undefined_paths(mentions: &mut [Mention], range: &LiveRange) -> bool {
    let mut pending: Vec<_> = range.live_roots().collect();
    if pending.is_empty() {
        return false;
    }
    let mut lacks_def: Vec<_> = range
        .live_in
        .iter()
        .map(|&block| range.flow.is_root[block])
        .collect();
    while let Some(block) = pending.pop() {
        for (next, position) in range
            .live_succs(block)
            .filter(|_| !range.blocks[block].defines)
        {
            if !std::mem::replace(&mut lacks_def[position], true) {
                pending.push(next);
            }
        }
    }
    for in_block in mentions.chunk_by_mut(same_block) {
        if range.blocks[in_block[0].block]
            .live_in
            .is_some_and(|position| lacks_def[position])
        {
            for step in in_block.chunk_by_mut(same_step) {
                give_up_reads(step, LaneMask::NONE);
                if step.iter().any(Mention::writes) {
                    break;
                }
            }
        }
    }
    true
}

/// The lanes that may be defined after a step.
fn after(step: &[Mention], before: LaneMask) -> LaneMask {
    let kept = if step.iter().any(Mention::resets) {
        LaneMask::NONE
    } else {
        before
    };
    step.iter()
        .filter(|it| it.writes())
        .fold(kept, |all, def| all | def.lanes)
}

fn mark_undefined_lanes(mentions: &mut [Mention], range: &LiveRange) -> bool {
    let mut passes_on = vec![true; range.live_in.len()];
    let mut pending = Vec::new();
    for in_block in mentions.chunk_by(same_block) {
        let block = in_block[0].block;
        let written = in_block
            .chunk_by(same_step)
            .fold(LaneMask::NONE, |lanes, step| after(step, lanes));
        pending.push((block, written));
        if let Some(position) = range.blocks[block].live_in {
            passes_on[position] = !in_block.iter().any(Mention::resets);
        }
    }
    let mut on_entry = vec![LaneMask::NONE; range.live_in.len()];
    while let Some((block, lanes)) = pending.pop() {
        for (next, position) in range.live_succs(block) {
            let new = lanes - on_entry[position];
            on_entry[position] |= new;
            if !new.is_empty() && passes_on[position] {
                pending.push((next, new));
            }
        }
    }

    let mut changed = false;
    for in_block in mentions.chunk_by_mut(same_block) {
        let position = range.blocks[in_block[0].block].live_in;
        let mut defined = position.map_or(LaneMask::NONE, |position| on_entry[position]);
        for step in in_block.chunk_by_mut(same_step) {
            if step.iter().any(|read| lacks(read, defined)) {
                give_up_reads(step, defined);
                changed = true;
            }
            defined = after(step, defined);
        }
    }
    changed
}
