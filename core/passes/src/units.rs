//! Liveness of physical registers within a block, by register unit.

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{Block, BlockId, Function, Inst, PhysReg, RegMask, RegOperand, Target, op};

use crate::effects::describes_liveness;
use crate::targets::Backend;

pub(crate) struct LiveUnits {
    target: &'static Target,
    backend: &'static Backend,
    units: FixedBitSet,
}

impl LiveUnits {
    pub fn new(target: &'static Target) -> Self {
        Self {
            target,
            backend: Backend::of(target),
            units: FixedBitSet::with_capacity(target.unit_count()),
        }
    }

    pub fn start_at_top(&mut self, block: &Block) {
        self.units.clear();
        self.add_live_ins(block);
    }

    pub fn start_at_bottom(&mut self, function: &Function, block: BlockId) {
        self.units.clear();
        for successor in function.blocks[block].succs() {
            self.add_live_ins(&function.blocks[successor]);
        }
    }

    fn add_live_ins(&mut self, block: &Block) {
        for live_in in &block.live_ins {
            for unit in self.target.units_in(live_in.reg, live_in.lanes) {
                self.units.insert(unit.index());
            }
        }
    }

    #[inline]
    pub fn add(&mut self, reg: PhysReg) {
        self.target
            .units(reg)
            .for_each(|unit| self.units.insert(unit.index()));
    }

    #[inline]
    fn remove(&mut self, reg: PhysReg) {
        self.target
            .units(reg)
            .for_each(|unit| self.units.remove(unit.index()));
    }

    #[inline]
    pub fn has_any(&self, reg: PhysReg) -> bool {
        self.target
            .units(reg)
            .any(|unit| self.units.contains(unit.index()))
    }

    #[inline]
    pub fn has_all(&self, reg: PhysReg) -> bool {
        self.target
            .units(reg)
            .all(|unit| self.units.contains(unit.index()))
    }

    fn clobber(&mut self, mask: &RegMask) {
        if let Some(preserved) = self.target.preserved_units(mask) {
            self.units.intersect_with(&preserved);
        }
    }

    /// Walking backwards: what the instruction overwrites is not needed before it. A predicated
    /// def may not happen.
    pub fn remove_overwritten(&mut self, function: &Function, inst: &Inst) {
        if (self.backend.condition)(function, inst).is_some() {
            return;
        }
        let target = self.target;
        physical(inst, |def| {
            def.is_def() && !describes_liveness(target, inst, def)
        })
        .for_each(|reg| self.remove(reg));
        inst.reg_masks().for_each(|mask| self.clobber(mask));
    }

    /// Walking backwards: what the instruction reads is needed before it.
    pub fn add_reads(&mut self, inst: &Inst) {
        physical(inst, |operand| operand.is_use() && operand.reads()).for_each(|reg| self.add(reg));
    }

    /// Walking forwards over a bundle or a lone instruction, trusting its flags.
    pub fn step_forwards(&mut self, bundle: &[Inst]) {
        match bundle {
            [header, contents @ ..] if header.opcode == op::BUNDLE => {
                contents
                    .iter()
                    .flat_map(Inst::reg_masks)
                    .for_each(|mask| self.clobber(mask));
                self.step_over_all(std::slice::from_ref(header));
                // The header lists a register even if the contents end with its kill.
                for inst in contents.iter().filter(|inst| !inst.is_debug()) {
                    self.step_over_all(std::slice::from_ref(inst));
                }
            }
            [inst] if inst.is_debug() => {}
            _ => self.step_over_all(bundle),
        }
    }

    fn step_over_all(&mut self, insts: &[Inst]) {
        for inst in insts {
            physical(inst, |operand| operand.is_killed() || operand.is_dead())
                .for_each(|reg| self.remove(reg));
            inst.reg_masks().for_each(|mask| self.clobber(mask));
        }
        for inst in insts {
            physical(inst, |operand| operand.is_def() && !operand.is_dead())
                .for_each(|reg| self.add(reg));
        }
    }
}

/// The physical registers of the operands that pass `test`.
#[inline]
pub(crate) fn physical(
    inst: &Inst,
    test: impl Fn(&RegOperand) -> bool,
) -> impl Iterator<Item = PhysReg> {
    inst.regs()
        .filter(move |operand| test(operand))
        .filter_map(|operand| operand.reg.phys())
}
