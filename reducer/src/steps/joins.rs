//! Steps that remove an instruction by putting one of its registers for another.

use std::collections::BTreeSet;

use mirfuzz_ir::{Function, IndexVec, Inst, InstRef, Reg, RegOperand, SubRegIdx, VReg, op};

use super::Picker;
use super::instructions::{removable, remove_all};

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
