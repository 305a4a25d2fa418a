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
        inside |= written(inst);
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

fn written(step: &[Mention]) -> LaneMask {
    step.iter()
        .filter(|it| it.writes())
        .fold(LaneMask::NONE, |all, def| all | def.lanes)
}

/// The lanes that a step both reads and writes.
fn fed_back(step: &[Mention]) -> LaneMask {
    let reads = step
        .iter()
        .filter(|it| it.operand.is_use() && it.reads_outside());
    reads.fold(LaneMask::NONE, |all, read| all | read.lanes) & written(step)
}

/// The lanes that may be defined after a step, of whose defs only `counted` count.
fn after(step: &[Mention], before: LaneMask, counted: LaneMask) -> LaneMask {
    if step.iter().any(Mention::resets) {
        counted
    } else {
        before | counted
    }
}

/// The lanes that may be defined at the top of each block that the register is live into.
fn on_entry(
    mentions: &[Mention],
    range: &LiveRange,
    counted: impl Fn(&[Mention]) -> LaneMask,
) -> Vec<LaneMask> {
    let mut passes_on = vec![true; range.live_in.len()];
    let mut pending = Vec::new();
    for in_block in mentions.chunk_by(same_block) {
        let block = in_block[0].block;
        let steps = in_block.chunk_by(same_step);
        pending.push((
            block,
            steps.fold(LaneMask::NONE, |lanes, step| {
                after(step, lanes, counted(step))
            }),
        ));
        if let Some(position) = range.blocks[block].live_in {
            passes_on[position] = !in_block.iter().any(Mention::resets);
        }
    }
    let mut defined = vec![LaneMask::NONE; range.live_in.len()];
    while let Some((block, lanes)) = pending.pop() {
        for (next, position) in range.live_succs(block) {
            let new = lanes - defined[position];
            defined[position] |= new;
            if !new.is_empty() && passes_on[position] {
                pending.push((next, new));
            }
        }
    }
    defined
}

fn mark_undefined_lanes(mentions: &mut [Mention], range: &LiveRange) -> bool {
    let from_any_def = on_entry(mentions, range, written);
    // A def may not feed only itself around a loop. Nearly always some def that reads nothing of
    // what it writes shows that, and the analysis need not be repeated for the step in question.
    let from_fresh_defs = on_entry(mentions, range, |step| written(step) - fed_back(step));
    let (mut local, mut entering, mut start) = (LaneMask::NONE, None, 0);
    let mut changed = false;
    while let Some(step) = mentions[start..].chunk_by(same_step).next() {
        let (first, end) = (step[0], start + step.len());
        if start == 0 || mentions[start - 1].block != first.block {
            (local, entering) = (LaneMask::NONE, range.blocks[first.block].live_in);
        }
        let suffices = |defined| !step.iter().any(|read| lacks(read, defined));
        let defined = local
            | match entering {
                None => LaneMask::NONE,
                Some(at) if fed_back(step).is_empty() || suffices(local | from_fresh_defs[at]) => {
                    from_any_def[at]
                }
                Some(at) => {
                    let others = |it: &[Mention]| {
                        if same_step(&it[0], &first) {
                            LaneMask::NONE
                        } else {
                            written(it)
                        }
                    };
                    on_entry(mentions, range, others)[at]
                }
            };
        if !suffices(defined) {
            give_up_reads(&mut mentions[start..end], defined);
            changed = true;
        }
        let step = &mentions[start..end];
        local = after(step, local, written(step));
        entering = entering.filter(|_| !step.iter().any(Mention::resets));
        start = end;
    }
    changed
}
