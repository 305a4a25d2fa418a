//! Steps that remove or replace whole instructions.

use std::collections::BTreeSet;

use mirfuzz_edit::retain_insts;
use mirfuzz_ir::{
    BlockId, Function, IndexVec, Inst, InstRef, Reg, RegFlags, RegOperand, SubRegIdx, VReg, inst,
    op,
};

use super::Picker;
use crate::call_frames::is_call_frame;

/// All instructions but bundle headers and those that account for a block's successors.
fn removable(function: &Function) -> impl Iterator<Item = (InstRef, &Inst)> {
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
                    let branches = !inst.is_phi()
                        && inst
                            .operands
                            .iter()
                            .any(|operand| operand.as_block().is_some());
                    let stays = branches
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
fn remove_all(function: &mut Function, picked: &BTreeSet<InstRef>) {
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

pub(super) fn copies(function: &mut Function, picker: &mut Picker) {
    let mut joins = Joins::new(function);
    let mut physical = Vec::new();
    for (at, inst) in function.located_insts() {
        let Some((destination, source)) = inst.as_copy() else {
            continue;
        };
        if let (Reg::Phys(_), Reg::Phys(_)) = (destination.reg, source.reg) {
            physical.extend((!picker.cautious() && picker.take()).then_some((
                at,
                destination.reg,
                source.reg,
            )));
        }
        let (narrow, wide) = if destination.sub.is_some() {
            (source, destination)
        } else {
            (destination, source)
        };
        if can_join(function, &narrow, &wide, picker) && picker.take() {
            joins.add(function, at, &narrow, &wide);
        }
    }
    for (at, destination, source) in physical {
        forward_in_block(function, at, destination, source);
        joins.removed.insert(at);
    }
    joins.apply(function);
}

pub(super) fn bypass(function: &mut Function, picker: &mut Picker) {
    let mut joins = Joins::new(function);
    for (at, inst) in removable(function).filter(|(_, inst)| inst.opcode != op::COPY) {
        let Some(result) = inst.defs().next() else {
            continue;
        };
        for input in inst.uses().filter(|input| input.reads()) {
            let fits = can_join(function, result, input, picker)
                && bits(function, result) == bits(function, input);
            if fits && picker.take() {
                joins.add(function, at, result, input);
            }
        }
    }
    joins.apply(function);
}

fn bits(function: &Function, operand: &RegOperand) -> Option<u32> {
    match operand.sub {
        Some(sub) => function.target()?.sub_reg(sub)?.bits,
        None => Some(function.class_info(operand.reg.virt()?)?.bits),
    }
}

/// Whether `new` can stand for the whole virtual register `old`.
fn can_join(function: &Function, old: &RegOperand, new: &RegOperand, picker: &Picker) -> bool {
    let (Reg::Virt(old_vreg), Reg::Virt(new_vreg)) = (old.reg, new.reg) else {
        return false;
    };
    let (old_info, new_info) = (&function.vregs[old_vreg], &function.vregs[new_vreg]);
    let alike = old_info.class == new_info.class && new.sub.is_none();
    old_vreg != new_vreg
        && old.sub.is_none()
        && old_info.ty == new_info.ty
        && (alike || !picker.cautious())
}

fn forward_in_block(function: &mut Function, copy: InstRef, destination: Reg, source: Reg) {
    for inst in &mut function.blocks[copy.block].insts[copy.index + 1..] {
        let reads = inst
            .regs_mut()
            .filter(|operand| operand.is_use() && operand.reg == destination);
        reads.for_each(|operand| operand.reg = source);
        if inst
            .defs()
            .any(|def| def.reg == destination || def.reg == source)
        {
            break;
        }
    }
}

type Part = (VReg, Option<SubRegIdx>);

/// Virtual registers that become parts of others, and the instructions that this makes needless.
struct Joins {
    replacements: IndexVec<VReg, Option<Part>>,
    removed: BTreeSet<InstRef>,
}

impl Joins {
    fn new(function: &Function) -> Self {
        Self {
            replacements: function.vregs.iter().map(|_| None).collect(),
            removed: BTreeSet::new(),
        }
    }

    fn add(&mut self, function: &Function, at: InstRef, old: &RegOperand, new: &RegOperand) {
        if let (Some(old), Some(new)) = (old.reg.virt(), self.resolve(function, new))
            && self.replacements[old].is_none()
            && new.0 != old
            && self.removed.insert(at)
        {
            self.replacements[old] = Some(new);
        }
    }

    /// `None` also where two sub-register indexes meet that cannot be composed.
    fn resolve(&self, function: &Function, operand: &RegOperand) -> Option<Part> {
        let (mut vreg, mut sub) = (operand.reg.virt()?, operand.sub);
        while let Some((whole, outer)) = self.replacements[vreg] {
            vreg = whole;
            sub = if outer.and(sub).is_some() {
                function.target()?.compose(outer, sub)?
            } else {
                outer.or(sub)
            };
        }
        Some((vreg, sub))
    }

    fn apply(self, function: &mut Function) {
        let operands = function.insts().flat_map(Inst::regs);
        let parts: Vec<_> = operands
            .map(|operand| self.resolve(function, operand))
            .collect();
        for (operand, part) in function.insts_mut().flat_map(Inst::regs_mut).zip(parts) {
            if let Some((vreg, sub)) = part {
                (operand.reg, operand.sub) = (vreg.into(), sub);
            }
        }
        remove_all(function, &self.removed);
    }
}
