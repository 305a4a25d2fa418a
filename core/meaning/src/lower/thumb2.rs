//! Thumb2: predication, integer and NEON arithmetic, memory and spills.

use std::ops::Range;

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Inst, Operand, Reg, RegOperand};
use mirfuzz_target::{Arch, HasArch};

use super::Lowerer;
use super::cells::Cells;
use super::emit::Guard;
use crate::program::{Alu, Cell};

const ALWAYS: i64 = 14;

/// The operand that holds the base address, and the offset in bytes.
fn addressing(inst: &Inst, name: &str) -> Option<(usize, i64)> {
    Some(match name {
        "t2LDRi12" | "t2STRi12" | "t2LDRi8" | "t2STRi8" => (1, inst.imm(2)?),
        "tLDRi" | "tSTRi" | "tLDRspi" | "tSTRspi" => (1, inst.imm(2)?.checked_mul(4)?),
        "t2LDRDi8" | "t2STRDi8" => (2, inst.imm(3)?),
        "VLDRS" | "VLDRD" | "VSTRS" | "VSTRD" => {
            let mode = inst.imm(2)?;
            (1, (mode & 0xff) * if mode & 0x100 == 0 { 4 } else { -4 })
        }
        "VLDMQIA" | "VSTMQIA" | "VLD1q64" | "VLD1d64TPseudo" | "VLD1d64QPseudo" => (1, 0),
        "VST1q64" | "VST1d64TPseudo" | "VST1d64QPseudo" => (0, 0),
        "VLDMDIA" | "VSTMDIA" | "VLDMSIA" | "VSTMSIA" | "t2LDMIA" | "t2STMIA" => (0, 0),
        _ => return None,
    })
}

/// The 32-bit element that a NEON modified immediate stands for.
fn neon_immediate(encoded: i64) -> Option<u32> {
    let byte = (encoded & 0xff) as u32;
    match encoded >> 8 {
        mode @ (0 | 2 | 4 | 6) => Some(byte << (4 * mode)),
        0xc => Some(byte << 8 | 0xff),
        0xd => Some(byte << 16 | 0xffff),
        _ => None,
    }
}

impl Lowerer<'_> {
    /// The condition code and the `$cpsr` after it. A conditional move's are data, not a predicate.
    pub(super) fn predicate_operands(&self, inst: &Inst) -> Range<usize> {
        let info = self.function.opcode_info(inst);
        let info = info.filter(|_| self.target.arch() == Some(Arch::Thumb2));
        let first =
            info.and_then(|info| info.operands.iter().position(|operand| operand.predicate));
        match first {
            Some(first)
                if !self.function.names.opcode(inst.opcode).contains("cc")
                    || self.function.has_flag(inst, OpcodeFlags::BRANCH) =>
            {
                first..first + 2
            }
            _ => 0..0,
        }
    }

    pub(super) fn predicate_code(&self, inst: &Inst) -> Option<i64> {
        inst.imm(self.predicate_operands(inst).next()?)
            .filter(|code| (0..ALWAYS).contains(code))
    }

    fn cpsr(&self) -> Option<RegOperand> {
        self.target.reg_named("cpsr").map(RegOperand::read)
    }

    fn condition(&mut self, code: i64, flags: &RegOperand) -> Option<Guard> {
        let flags = *self
            .read(flags)
            .first()
            .filter(|_| (0..ALWAYS).contains(&code))?;
        let condition = self.alu(Alu::Condition(code as u8 & !1), &[flags]);
        Some(Guard {
            condition,
            runs_on: code & 1 == 0,
        })
    }

    /// In an IT block the hardware takes the condition from the IT instruction.
    pub(super) fn predicate(&mut self, inst: &Inst) -> Option<Guard> {
        let operands = Some(self.predicate_operands(inst)).filter(|range| !range.is_empty())?;
        let code = self.it_block.pop().or_else(|| self.predicate_code(inst))?;
        let flags = inst
            .reg(operands.start + 1)
            .copied()
            .filter(|flags| flags.reg != Reg::None);
        self.condition(code, &flags.or_else(|| self.cpsr())?)
    }

    /// Whether it is a store that [`Self::store`] can predicate.
    pub(super) fn is_plain_store(&self, inst: &Inst) -> bool {
        addressing(inst, self.function.names.opcode(inst.opcode)).is_some()
            && self.has_plain_memory(inst)
    }

    pub(super) fn thumb2(&mut self, inst: &Inst, name: &str) -> Option<()> {
        if let Some((base, offset)) = addressing(inst, name) {
            return self.thumb2_memory(inst, base, offset);
        }
        match name {
            "t2IT" => {
                let (code, mask) = (inst.imm(0)?, inst.imm(1)? & 0xf);
                let others = (mask.trailing_zeros() + 1..4).map(|bit| code ^ (mask >> bit & 1));
                self.it_block = others.chain([code]).collect();
                Some(())
            }
            "t2MOVCCr" | "t2MOVCCi" | "t2MOVCCi16" | "t2MOVCCi32imm" | "VMOVScc" | "VMOVDcc" => {
                let count = self.def_width(inst)?;
                let (old, new) = (self.source(inst, 1, count)?, self.source(inst, 2, count)?);
                let guard = self.guard.take();
                let guard = guard.or_else(|| self.condition(inst.imm(3)?, inst.reg(4)?));
                let chosen = guard.map_or(new.clone(), |guard| self.select_each(guard, &new, &old));
                self.define_at(inst, 0, &chosen)
            }
            _ if name.starts_with('V') => self.neon(inst, name),
            _ => self.thumb2_integer(inst, name),
        }
    }

    fn thumb2_integer(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let sets_flags = inst.defs().find(|def| {
            def.reg
                .phys()
                .is_some_and(|reg| self.function.names.reg(reg) == "cpsr")
                && !def.is_dead()
        });
        let (alu, left, right) = match name {
            "t2CMPri" | "t2CMPrr" | "tCMPi8" | "tCMPr" | "tCMPhir" | "t2CMNri" => {
                let inputs = [self.word(inst, 0)?, self.word(inst, 1)?];
                let flags = self.alu(
                    if name == "t2CMNri" {
                        Alu::AddFlags
                    } else {
                        Alu::SubFlags
                    },
                    &inputs,
                );
                sets_flags
                    .into_iter()
                    .for_each(|def| self.define(inst, def, &[flags]));
                return Some(());
            }
            "t2TSTri" | "t2TSTrr" | "t2TEQri" | "t2TEQrr" => {
                let inputs = [self.word(inst, 0)?, self.word(inst, 1)?];
                let bits = self.alu(
                    if name.contains("TST") {
                        Alu::And
                    } else {
                        Alu::Xor
                    },
                    &inputs,
                );
                let flags = self.alu(Alu::SignFlags, &[bits]);
                sets_flags
                    .into_iter()
                    .for_each(|def| self.define(inst, def, &[flags]));
                return Some(());
            }
            "tMOVr" | "t2MOVr" | "t2MOVi" | "t2MOVi16" | "t2MOVi32imm" => {
                let value = self.word(inst, 1)?;
                return self.finish_integer(inst, value, sets_flags, (Alu::SignFlags, &[value]));
            }
            "t2MOVTi16" => {
                let (old, top) = (self.word(inst, 1)?, inst.imm(2)? as u32);
                (
                    Alu::Or,
                    self.alu_with(Alu::And, old, 0xffff),
                    self.constant(top << 16),
                )
            }
            "t2MVNi" | "t2MVNr" => (Alu::Xor, self.word(inst, 1)?, self.constant(u32::MAX)),
            "t2RSBri" => (Alu::Sub, self.word(inst, 2)?, self.word(inst, 1)?),
            _ => {
                let alu = match name {
                    "t2ADDrr" | "t2ADDri" | "t2ADDri12" => Alu::Add,
                    "t2SUBrr" | "t2SUBri" | "t2SUBri12" => Alu::Sub,
                    "t2ANDrr" | "t2ANDri" => Alu::And,
                    "t2BICrr" | "t2BICri" => Alu::AndNot,
                    "t2ORRrr" | "t2ORRri" => Alu::Or,
                    "t2EORrr" | "t2EORri" => Alu::Xor,
                    "t2MUL" => Alu::Mul,
                    _ => return None,
                };
                (alu, self.word(inst, 1)?, self.word(inst, 2)?)
            }
        };
        let result = self.alu(alu, &[left, right]);
        let flags: (_, &[Cell]) = match alu {
            Alu::Add => (Alu::AddFlags, &[left, right]),
            Alu::Sub => (Alu::SubFlags, &[left, right]),
            _ => (Alu::SignFlags, &[result]),
        };
        self.finish_integer(inst, result, sets_flags, flags)
    }

    fn finish_integer(
        &mut self,
        inst: &Inst,
        result: Cell,
        sets_flags: Option<&RegOperand>,
        (alu, inputs): (Alu, &[Cell]),
    ) -> Option<()> {
        if let Some(def) = sets_flags {
            let flags = self.alu(alu, inputs);
            self.define(inst, def, &[flags]);
        }
        self.define_at(inst, 0, &[result])
    }

    fn neon(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let count = self.def_width(inst)?;
        let alu = match name {
            "VMOVS" | "VMOVD" | "VMOVSR" | "VMOVRS" => return self.move_source(inst),
            "VMOVv2i32" | "VMOVv4i32" => {
                let element = self.constant(neon_immediate(inst.imm(1)?)?);
                return self.define_at(inst, 0, &Cells::from_elem(element, count));
            }
            "VMOVDRR" => {
                let halves = [self.word(inst, 1)?, self.word(inst, 2)?];
                return self.define_at(inst, 0, &halves);
            }
            "VMOVRRD" => {
                let halves = self.source(inst, 2, 2)?;
                self.define_at(inst, 0, &halves[..1])?;
                return self.define_at(inst, 1, &halves[1..]);
            }
            "VSETLNi32" => {
                let mut lanes = self.source(inst, 1, 2)?;
                *lanes.get_mut(inst.imm(3)? as usize)? = self.word(inst, 2)?;
                return self.define_at(inst, 0, &lanes);
            }
            "VGETLNi32" => {
                let lane = *self.source(inst, 1, 2)?.get(inst.imm(2)? as usize)?;
                return self.define_at(inst, 0, &[lane]);
            }
            "VORRd" | "VORRq" => Alu::Or,
            "VANDd" | "VANDq" => Alu::And,
            "VEORd" | "VEORq" => Alu::Xor,
            "VADDv2i32" | "VADDv4i32" => Alu::Add,
            "VSUBv2i32" | "VSUBv4i32" => Alu::Sub,
            _ => return None,
        };
        let (left, right) = (self.source(inst, 1, count)?, self.source(inst, 2, count)?);
        // This is how a vector register is copied.
        let is_copy = alu == Alu::Or && left == right;
        let result = if is_copy {
            left
        } else {
            self.alu_each(alu, &left, &right)
        };
        self.define_at(inst, 0, &result)
    }

    /// Every register but the base and the predicate's is data, in the order of memory.
    fn thumb2_memory(&mut self, inst: &Inst, base: usize, offset: i64) -> Option<()> {
        let predicate = self.predicate_operands(inst);
        let is_data =
            |&(index, _): &(usize, &Operand)| index != base && !predicate.contains(&index);
        let data = inst.explicit_operands().iter().enumerate().filter(is_data);
        let data: Vec<&RegOperand> = data.filter_map(|(_, operand)| operand.as_reg()).collect();
        let loads = data.first()?.is_def();
        let stored: Cells = data.iter().flat_map(|reg| self.read(reg)).collect();
        let loaded = if let Some(slot) = self.spill_slot(inst.operands.get(base)?) {
            let slot = self.slot_cells(slot, offset, stored.len(), false)?;
            if !loads {
                let stored = match self.guard {
                    Some(guard) => self.select_each(guard, &stored, &slot),
                    None => stored,
                };
                self.copy(&slot, &stored);
                return Some(());
            }
            slot
        } else {
            let invariant = loads && self.loads_invariant(inst);
            (invariant || self.has_plain_memory(inst)).then_some(())?;
            let address = [self.word(inst, base)?, self.constant(0)];
            if !loads {
                self.store(address, offset as i32, &stored);
                return Some(());
            }
            self.load(address, offset as i32, stored.len(), invariant)
        };
        let mut rest = &loaded[..];
        for def in data {
            let words;
            (words, rest) = rest.split_at(self.cells(def).len());
            self.define(inst, def, words);
        }
        Some(())
    }

    fn select_each(&mut self, guard: Guard, new: &[Cell], old: &[Cell]) -> Cells {
        let (yes, no) = if guard.runs_on {
            (new, old)
        } else {
            (old, new)
        };
        let select = |(&yes, &no)| self.alu(Alu::Select, &[yes, no, guard.condition]);
        yes.iter().zip(no).map(select).collect()
    }
}
