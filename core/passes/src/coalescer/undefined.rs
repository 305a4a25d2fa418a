//! Copies of undefined values.
//!
//! Such a copy can usually go, and its readers become `undef`. But if its result meets other
//! values at a join, it is the def that its path contributes, and stays as an `IMPLICIT_DEF`.
//! The intervals are updated by removing the value, not computed again.

use mirfuzz_ir::{BlockId, RegFlags, RegOperand, VReg, inst, op};

use crate::context::Context;
use crate::intervals::{Editor, NodeId, Segment, Slot};
use crate::{Counter, Fault};

pub fn remove_copies(editor: &mut Editor, cx: &mut Context, mut pending: Vec<NodeId>) {
    let mut shrunk = Vec::new();
    while let Some(node) = pending.pop() {
        let Some((to, _)) = editor.plain_copy(node).filter(|(_, from)| from.is_undef()) else {
            continue;
        };
        cx.count(Counter::UndefCopies);
        let value = editor.slot(node).register();
        match to
            .reg
            .virt()
            .filter(|&vreg| can_erase(editor, cx, to, vreg, value))
        {
            Some(vreg) => {
                editor.erase(node);
                remove_value(editor, vreg, value, &mut pending);
                shrunk.push(vreg);
            }
            None => editor.bundle_mut(node)[0] = inst!(op::IMPLICIT_DEF, to),
        }
    }
    shrunk.sort_unstable();
    shrunk.dedup();
    for vreg in shrunk {
        editor.separate(vreg);
    }
}

fn segments_of<'a>(
    editor: &'a Editor,
    vreg: VReg,
    value: Slot,
) -> impl Iterator<Item = &'a Segment> {
    let segments = editor.intervals[vreg].main.0.iter();
    segments.filter(move |segment| segment.value == value)
}

fn can_erase(editor: &Editor, cx: &Context, to: RegOperand, vreg: VReg, value: Slot) -> bool {
    let main = &editor.intervals[vreg].main;
    let has_phi = |label: Slot| main.value_at(label) == Some(label);
    let feeds_phi = |block: BlockId| {
        let mut successors = editor.function.blocks[block].succs();
        successors.any(|next| has_phi(editor.layout.start(next)))
    };
    let meets_others = if cx.has(Fault::UndefCopyErased) {
        let own = main.segment_at(value);
        own.is_some_and(|own| own.end.is_boundary() && has_phi(own.end))
    } else {
        segments_of(editor, vreg, value).any(|segment| {
            let first = editor.layout.block_at(segment.start).index();
            let beyond = editor.layout.block_at(segment.end).index();
            (first..beyond).map(BlockId::new).any(feeds_phi)
        })
    };
    // Lanes that a later sub-register def keeps outlive the value of the main range.
    let is_kept = |segment: &Segment| {
        let access = editor.access(editor.node_at(segment.end), vreg);
        access.is_some_and(|access| access.keeps)
    };
    to.sub.is_none() && !meets_others && !segments_of(editor, vreg, value).any(is_kept)
}

/// Marks the readers of the value `undef`, and adds them to `readers`.
fn remove_value(editor: &mut Editor, vreg: VReg, value: Slot, readers: &mut Vec<NodeId>) {
    let known = readers.len();
    let mentions = &editor.mentions[vreg];
    for segment in segments_of(editor, vreg, value) {
        let first = mentions.partition_point(|&node| editor.slot(node) < segment.start);
        let inside = mentions[first..]
            .iter()
            .take_while(|&&node| editor.slot(node) < segment.end);
        readers.extend(inside);
    }
    for &reader in &readers[known..] {
        for read in editor.operands_mut(reader, vreg) {
            if read.is_use() && !read.is_internal() {
                read.flags |= RegFlags::UNDEF;
            }
        }
    }
    editor.intervals[vreg]
        .ranges_mut()
        .for_each(|range| range.remove_value(value));
}
