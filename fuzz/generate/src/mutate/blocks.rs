//! Mutators of the control-flow graph.

use mirfuzz_ir::{BlockId, Function, InstRef};

use super::chooser::Chooser;
use super::site::Site;

/// Whether an instruction stands between the two pseudos around a call.
pub(super) fn is_in_call_sequence(function: &Function, at: InstRef) -> bool {
    let block = &function.blocks[at.block];
    let markers = block.insts[..at.index]
        .iter()
        .filter(|inst| function.names.opcode(inst.opcode).contains("CALLSTACK"));
    block.has_attribute("call-frame-size") != (markers.count() % 2 == 1)
}

/// Edges are free to change only where blocks carry no more than their code.
fn has_plain_edges(site: &Site) -> bool {
    let is_plain =
        |attribute: &String| attribute.starts_with("align") || attribute.contains("%ir-block");
    !site.is_divergent
        && site
            .function
            .blocks
            .iter()
            .all(|block| block.attributes.iter().all(is_plain))
}

fn edges(function: &Function) -> impl Iterator<Item = (BlockId, BlockId)> {
    function
        .blocks
        .iter_enumerated()
        .flat_map(|(from, block)| block.succs().map(move |to| (from, to)))
}

pub(super) fn split(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let function = &site.function;
    let (at, _) = chooser.pick(site.ordinary())?;
    let block = &function.blocks[at.block];
    // Such an edge belongs to an instruction in the middle of the block.
    let leaves_early = block.succs().any(|next| {
        ["landing-pad", "inlineasm-br"]
            .iter()
            .any(|attribute| function.blocks[next].has_attribute(attribute))
    });
    // The instructions that restore the execution mask have to stay at the top.
    let parts_prologue = site.is_divergent
        && block.insts[at.index..function.first_terminator(at.block).max(at.index)]
            .iter()
            .any(|it| !site.is_ordinary(it));
    if leaves_early || parts_prologue || is_in_call_sequence(function, at) {
        return None;
    }
    mirfuzz_edit::split_block(&mut site.function, at).map(drop)
}

pub(super) fn merge(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let only_edges =
        edges(&site.function).filter(|&(from, _)| site.function.blocks[from].successors.len() == 1);
    let (_, block) = chooser.pick(only_edges).filter(|_| has_plain_edges(site))?;
    mirfuzz_edit::merge_blocks(&mut site.function, &[block]).then_some(())
}

pub(super) fn add_edge(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let blocks = &site.function.blocks;
    let from = chooser.pick(
        blocks
            .indices()
            .filter(|&from| blocks[from].successors.len() == 1),
    )?;
    let to = chooser
        .pick(blocks.indices().skip(1))
        .filter(|_| has_plain_edges(site))?;
    mirfuzz_edit::add_edge(&mut site.function, from, to).then_some(())
}

/// Removes one way out of a conditional branch, where the block that it led to has another way in.
pub(super) fn remove_edge(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let function = &site.function;
    let forks = |from: BlockId| {
        let block = &function.blocks[from];
        let terminators = &block.insts[function.first_terminator(from)..];
        let is_plain_branch = |inst: &mirfuzz_ir::Inst| {
            inst.operands.iter().any(|it| it.as_block().is_some())
                && inst.defs().all(|def| def.is_implicit())
        };
        block.successors.len() == 2
            && !terminators.is_empty()
            && terminators.iter().all(is_plain_branch)
    };
    let (from, to) = chooser
        .pick(edges(function).filter(|&(from, _)| forks(from)))
        .filter(|_| has_plain_edges(site))?;
    edges(function).find(|&(other, same)| same == to && other != from && other != to)?;
    mirfuzz_edit::remove_edges(&mut site.function, &[(from, to)]).then_some(())
}
