//! Steps on blocks and edges.

use mirfuzz_ir::{BlockId, Cfg, Function, InstRef};

use super::Picker;

/// Edits the picked blocks, unless that would be all of them.
fn edit_blocks(
    function: &mut Function,
    picker: &mut Picker,
    edit: fn(&mut Function, &[BlockId]) -> bool,
) {
    if function.blocks.len() > 1 {
        let picked: Vec<_> = function
            .blocks
            .indices()
            .filter(|_| picker.take())
            .collect();
        if !picked.is_empty() && picked.len() < function.blocks.len() {
            edit(function, &picked);
        }
    }
}

pub(super) fn blocks(function: &mut Function, picker: &mut Picker) {
    edit_blocks(function, picker, mirfuzz_edit::remove_blocks);
}

pub(super) fn bypass_blocks(function: &mut Function, picker: &mut Picker) {
    edit_blocks(function, picker, mirfuzz_edit::bypass_blocks);
}

pub(super) fn merge_blocks(function: &mut Function, picker: &mut Picker) {
    let cfg = Cfg::new(function);
    let has_one_predecessor = |&block: &BlockId| block.index() > 0 && cfg.preds[block].len() == 1;
    let picked: Vec<_> = function
        .blocks
        .indices()
        .filter(has_one_predecessor)
        .filter(|_| picker.take())
        .collect();
    if !picked.is_empty() {
        mirfuzz_edit::merge_blocks(function, &picked);
    }
}

fn remove_edges(
    function: &mut Function,
    mut pick: impl FnMut(&Function, BlockId, BlockId) -> bool,
) {
    let blocks = function.blocks.iter_enumerated();
    let all = blocks.flat_map(|(from, block)| block.succs().map(move |to| (from, to)));
    let picked: Vec<_> = all.filter(|&(from, to)| pick(function, from, to)).collect();
    if !picked.is_empty() {
        mirfuzz_edit::remove_edges(function, &picked);
    }
}

pub(super) fn edges(function: &mut Function, picker: &mut Picker) {
    remove_edges(function, |_, _, _| picker.take());
}

/// Spares the edge to the nearest block below, so that all sites together leave straight-line code.
pub(super) fn branches(function: &mut Function, picker: &mut Picker) {
    remove_edges(function, |function, from, to| {
        let spared = function.blocks[from]
            .succs()
            .min_by_key(|&other| (other <= from, other));
        spared != Some(to) && picker.take()
    });
}

pub(super) fn jumps(function: &mut Function, picker: &mut Picker) {
    let jumps_to_next = |block: BlockId| {
        let insts = &function.blocks[block].insts;
        let index = insts.iter().rposition(|inst| !inst.is_debug())?;
        let redundant = insts[index].named_blocks().eq([block + 1]);
        redundant.then_some(InstRef { block, index })
    };
    let picked: Vec<_> = function
        .blocks
        .indices()
        .filter_map(jumps_to_next)
        .filter(|_| picker.take())
        .collect();
    mirfuzz_edit::retain_insts(function, |at, _| picked.binary_search(&at).is_err());
}
