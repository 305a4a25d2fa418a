//! AArch64 and RISC-V: moves, constants and spills.

use mirfuzz_ir::{Inst, Operand, RegOperand, StackId, inst};

use super::cells::{Cells, FOLDED};
use super::{ALL_BYTES, Lowerer};
use crate::program::Alu;

impl Lowerer<'_> {
    fn define_constant(&mut self, inst: &Inst, value: i64) -> Option<()> {
        let count = self.def_width(inst)?;
        let cells = self.constants(value, count);
        self.define_at(inst, 0, &cells)
    }

    fn define_from(&mut self, inst: &Inst, index: usize) -> Option<()> {
        let cells = self.read(inst.reg(index)?);
        self.define_at(inst, 0, &cells)
    }

    /// For cells of a byte. A pass may read the source back from the low part of the result.
    pub(super) fn define_extended(
        &mut self,
        inst: &Inst,
        mut cells: Cells,
        signed: bool,
    ) -> Option<()> {
        let mut fill = self.constant(0);
        if signed {
            let sign = self.alu_with(Alu::BitIs(true), *cells.last()?, 7);
            fill = self.alu_with(Alu::Mul, sign, 0xff);
        }
        cells.resize(self.def_width(inst)?, fill);
        self.define_at(inst, 0, &cells)
    }

    fn is_zero_register(&self, inst: &Inst, index: usize) -> bool {
        let reg = inst.reg(index).and_then(|operand| operand.reg.phys());
        reg.and_then(|reg| self.layouts.reg(reg))
            .is_some_and(|layout| layout.zero)
    }

    fn names_one_register(inst: &Inst, a: usize, b: usize) -> bool {
        let name = |index| {
            inst.reg(index)
                .map(|operand| (operand.reg, operand.sub, operand.is_undef()))
        };
        name(a).is_some() && name(a) == name(b)
    }

    /// The place of a spill slot among the operands.
    pub(super) fn find_spill_slot(&self, inst: &Inst) -> Option<(usize, StackId)> {
        let mut operands = inst.operands.iter().enumerate();
        operands.find_map(|(index, operand)| Some((index, self.spill_slot(operand)?)))
    }

    /// Moves the registers named before the slot to it, or from it. `unit` is what the offset
    /// counts, and `limit` how many bytes of each register move.
    fn spill(&mut self, inst: &Inst, unit: Option<i64>, limit: usize) -> Option<()> {
        let (index, slot) = self.find_spill_slot(inst)?;
        let cell_bytes = self.layouts.cell_bits as usize / 8;
        let mut offset = None;
        for reg in inst.operands[..index].iter().map(Operand::as_reg) {
            let mut cells = self.read(reg?);
            cells.truncate(limit / cell_bytes);
            let bytes = (cells.len() * cell_bytes) as i64;
            let start = inst
                .imm(index + 1)
                .unwrap_or(0)
                .checked_mul(unit.unwrap_or(bytes))?;
            let at = offset.unwrap_or(start);
            let place = self.slot_cells(slot, at, cells.len(), false)?;
            match reg?.is_def() {
                true => self.define(inst, reg?, &place),
                false => self.copy(&place, &cells),
            }
            offset = at.checked_add(bytes);
        }
        offset.map(drop)
    }

    pub(super) fn aarch64(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let shift = || u32::try_from(inst.imm(2)?).ok().filter(|&shift| shift < 64);
        match name {
            "MOVi32imm" | "MOVi64imm" => self.define_constant(inst, inst.imm(1)?),
            "MOVZWi" | "MOVZXi" => self.define_constant(inst, inst.imm(1)? << shift()?),
            "MOVNWi" | "MOVNXi" => self.define_constant(inst, !(inst.imm(1)? << shift()?)),
            "MOVKWi" | "MOVKXi" => {
                let (mut cells, part) = (self.read(inst.reg(1)?), self.constants(inst.imm(2)?, 2));
                let first = usize::try_from(inst.imm(3)?).ok()? / 8;
                cells.get_mut(first..first + 2)?.copy_from_slice(&part);
                self.define_at(inst, 0, &cells)
            }
            "SBFMXri" | "UBFMXri" if (inst.imm(2), inst.imm(3)) == (Some(0), Some(31)) => {
                let low = self.read(inst.reg(1)?).into_iter().take(4).collect();
                self.define_extended(inst, low, name == "SBFMXri")
            }
            "FMOVH0" | "FMOVS0" | "FMOVD0" => self.define_constant(inst, 0),
            "MOVID" | "MOVIv2d_ns" if inst.imm(1) == Some(0) => self.define_constant(inst, 0),
            "ORRWrs" | "ORRXrs" | "ORRWrr" | "ORRXrr"
                if self.is_zero_register(inst, 1) && inst.imm(3).is_none_or(|shift| shift == 0) =>
            {
                self.define_from(inst, 2)
            }
            "ORRv8i8" | "ORRv16i8" | "ORR_ZZZ" if Self::names_one_register(inst, 1, 2) => {
                self.define_from(inst, 1)
            }
            "FMOVSr" | "FMOVDr" | "FMOVWSr" | "FMOVSWr" | "FMOVXDr" | "FMOVDXr" => {
                self.define_from(inst, 1)
            }
            "STRBui" | "STRHui" | "STRSui" | "STRDui" | "STRQui" | "STRWui" | "STRXui"
            | "LDRBui" | "LDRHui" | "LDRSui" | "LDRDui" | "LDRQui" | "LDRWui" | "LDRXui"
            | "STPWi" | "STPXi" | "STPDi" | "STPQi" | "LDPWi" | "LDPXi" | "LDPDi" | "LDPQi" => {
                self.spill(inst, None, ALL_BYTES)
            }
            _ => {
                let tuple = (name.starts_with("ST1") || name.starts_with("LD1"))
                    && (name.ends_with("v1d") || name.ends_with("v2d"))
                    && !name.starts_with("LD1R");
                let scalable = name.starts_with("STR_") || name.starts_with("LDR_");
                (tuple || scalable).then(|| self.spill(inst, None, ALL_BYTES))?
            }
        }
    }

    pub(super) fn riscv(&mut self, inst: &Inst, name: &str) -> Option<()> {
        match name {
            "ADDI" if self.is_zero_register(inst, 1) => self.define_constant(inst, inst.imm(2)?),
            "ADDI" if inst.imm(2) == Some(0) => self.define_from(inst, 1),
            "LUI" => self.define_constant(inst, ((inst.imm(1)? << 12) as i32).into()),
            "PseudoMovImm" => self.define_constant(inst, inst.imm(1)?),
            "FSGNJ_H" | "FSGNJ_S" | "FSGNJ_D" if Self::names_one_register(inst, 1, 2) => {
                self.define_from(inst, 1)
            }
            "VMV1R_V" | "VMV2R_V" | "VMV4R_V" | "VMV8R_V" => self.define_from(inst, 1),
            "SD" | "LD" | "FSD" | "FLD" | "FSW" | "FLW" | "FSH" | "FLH" => {
                self.spill(inst, Some(1), ALL_BYTES)
            }
            "SW" => self.spill(inst, Some(1), 4),
            "LW" => self.riscv_folded_extension(inst, "ADDIW", 0),
            "LBU" => self.riscv_folded_extension(inst, "ANDI", 255),
            _ => {
                let whole = [
                    "VS1R_", "VS2R_", "VS4R_", "VS8R_", "VL1RE", "VL2RE", "VL4RE", "VL8RE",
                ];
                let mut prefixes = whole.iter().chain(&["PseudoVSPILL", "PseudoVRELOAD"]);
                prefixes
                    .any(|prefix| name.starts_with(prefix))
                    .then_some(())?;
                self.spill(inst, Some(1), ALL_BYTES)
            }
        }
    }

    /// A narrow reload is a whole one and the extension that was folded into it.
    fn riscv_folded_extension(&mut self, inst: &Inst, extension: &str, imm: i64) -> Option<()> {
        let (_, slot) = self.find_spill_slot(inst)?;
        let (def, count) = (*inst.reg(0)?, self.def_width(inst)?);
        let cells: Cells = self.slot_cells(slot, inst.imm(2)?, count, false)?;
        self.folded = cells;
        self.opaque(&inst!(
            self.target.opcode_named(extension)?,
            def,
            RegOperand::read(FOLDED),
            imm
        ));
        Some(())
    }
}
