//! Steps that remove or replace whole instructions.

use std::collections::BTreeSet;

use mirfuzz_edit::retain_insts;
use mirfuzz_ir::{BlockId, Function, Inst, InstRef, Reg, RegFlags, VReg, inst, op};

use super::Picker;
use crate::call_frames::is_call_frame;

/// All instructions but bundle headers and those that account for a block's successors.
pub(super) fn removable(function: &Function) -> impl Iterator<Item = (InstRef, &Inst)> {
    function
        .blocks
        .iter_enumerated()
        .flat_map(move |(block, contents)| {
            let indirect_branch = indirect_branch(function, block);
            contents
                .insts
                .iter()
                .enumerate()
                .filter_map(move |(index, inst)| {
                    let has_members = contents
                        .insts
                        .get(index + 1)
                        .is_some_and(|next| next.bundled);
                    let stays = inst.named_blocks().next().is_some()
                        || indirect_branch == Some(index)
                        || (inst.opcode == op::BUNDLE && has_members);
                    (!stays).then_some((InstRef { block, index }, inst))
                })
        })
}

/// The last instruction, if the block has a successor that nothing else explains.
fn indirect_branch(function: &Function, block: BlockId) -> Option<usize> {
    let contents = &function.blocks[block];
    let explained = |successor: BlockId| {
        let mut operands = contents.insts.iter().rev().flat_map(|inst| &inst.operands);
        successor == block + 1
            || function.blocks[successor].has_attribute("landing-pad")
            || operands.any(|operand| operand.as_block() == Some(successor))
    };
    contents
        .insts
        .iter()
        .rposition(|inst| !inst.is_debug())
        .filter(|_| !contents.succs().all(explained))
}

/// The two ends of a call frame go together, because llc rejects one without the other.
pub(super) fn remove_all(function: &mut Function, picked: &BTreeSet<InstRef>) {
    if picked.is_empty() {
        return;
    }
    let ends = function
        .located_insts()
        .filter(|(_, inst)| is_call_frame(function, inst));
    let ends: Vec<_> = ends.map(|(at, _)| at).collect();
    let frames = ends
        .chunks(2)
        .filter(|frame| frame.iter().any(|end| picked.contains(end)));
    let partners: BTreeSet<_> = frames.flatten().copied().collect();
    retain_insts(function, |at, _| {
        !picked.contains(&at) && !partners.contains(&at)
    });
}

pub(super) fn remove(function: &mut Function, picker: &mut Picker) {
    let picked = removable(function)
        .map(|(at, _)| at)
        .filter(|_| picker.take())
        .collect();
    remove_all(function, &picked);
}

fn defined_vregs(inst: &Inst) -> impl Iterator<Item = VReg> + '_ {
    inst.defs().filter_map(|def| def.reg.virt())
}

/// Removes every instruction that mentions a register. They are seldom neighbours, so no chunk of
/// `instructions` holds just them.
pub(super) fn registers(function: &mut Function, picker: &mut Picker) {
    let defined: BTreeSet<_> = function.insts().flat_map(defined_vregs).collect();
    let vregs: BTreeSet<_> = defined
        .into_iter()
        .filter(|_| picker.take())
        .map(Reg::Virt)
        .collect();
    let mentions = |inst: &Inst| inst.regs().any(|operand| vregs.contains(&operand.reg));
    let picked = removable(function)
        .filter(|(_, inst)| mentions(inst))
        .map(|(at, _)| at)
        .collect();
    remove_all(function, &picked);
}

pub(super) fn register_defs(function: &mut Function, picker: &mut Picker) {
    let mut replacements = Vec::new();
    for (at, inst) in removable(function) {
        let is_placeholder = matches!(inst.opcode, op::IMPLICIT_DEF | op::G_IMPLICIT_DEF);
        if is_placeholder || function.is_terminator(inst) || is_call_frame(function, inst) {
            continue;
        }
        let results = inst
            .defs()
            .filter(|def| def.reg != Reg::None && !(def.is_implicit() && def.is_dead()));
        if let Some(def) = results
            .filter(|_| picker.take())
            .min_by_key(|def| def.is_implicit())
        {
            let generic = def
                .reg
                .virt()
                .is_some_and(|vreg| function.vregs[vreg].ty.is_some());
            let opcode = if generic {
                op::G_IMPLICIT_DEF
            } else {
                op::IMPLICIT_DEF
            };
            let def = def.without(RegFlags::IMPLICIT | RegFlags::EARLY_CLOBBER);
            replacements.push((
                at,
                Inst {
                    bundled: inst.bundled,
                    ..inst![opcode, def]
                },
            ));
        }
    }
    for (at, replacement) in replacements {
        function[at] = replacement;
    }
    for block in &mut function.blocks {
        block.insts.sort_by_key(|inst| !inst.is_phi());
    }
}

pub(super) fn bundles(function: &mut Function, picker: &mut Picker) {
    let mut picked = Vec::new();
    for (block, contents) in function.blocks.iter_enumerated() {
        let bundles = contents
            .bundle_ranges()
            .filter(|range| range.len() > 1 && picker.take());
        picked.extend(bundles.map(|range| InstRef {
            block,
            index: range.start,
        }));
    }
    for at in picked.into_iter().rev() {
        mirfuzz_edit::unbundle(function, at);
    }
}
