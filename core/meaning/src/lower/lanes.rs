//! Vector registers that hold scalars in single lanes, as spills of scalar registers do.
//!
//! Such a register counts as a table from lanes to values. Instructions on it ignore `$exec`.

use mirfuzz_ir::{Function, Inst, Operand};

use super::Lowerer;
use crate::program::Primitive;
use crate::rows::Above;

/// Each pseudo of a spill, and the opcode that it becomes.
const WRITES: [&str; 2] = ["SI_SPILL_S32_TO_VGPR", "V_WRITELANE_B32"];
const READS: [&str; 2] = ["SI_RESTORE_S32_FROM_VGPR", "V_READLANE_B32"];

pub fn reads_lane(function: &Function, inst: &Inst) -> bool {
    READS.contains(&function.names.opcode(inst.opcode))
}

impl Lowerer<'_> {
    /// Until all registers are allocated, the real opcodes come only from intrinsics, whose
    /// registers also have a value for each thread.
    pub(super) fn lane_move(&mut self, inst: &Inst) -> Option<()> {
        self.layouts.exec?;
        let name = self.function.names.opcode(inst.opcode);
        let is_among =
            |[pseudo, real]: [&str; 2]| name == pseudo || name == real && self.setting.is_allocated;
        let (writes, reads) = (is_among(WRITES), is_among(READS));
        (writes || reads).then_some(())?;
        let lane = inst.imm(2).filter(|lane| (0..64).contains(lane))? as u8;
        let mut word = |index: usize| {
            let cells = match inst.operands.get(index)? {
                Operand::Imm(value) => self.constants(*value, self.layouts.cells_in(32)),
                // A prologue flags the register `undef` though it has filled other lanes.
                Operand::Reg(table) if index == 3 => self.cells(table),
                other => self.read(other.as_reg()?),
            };
            Some(self.low_bits(&cells, 32))
        };
        let (def, source) = (inst.reg(0)?, word(1)?);
        let table = if writes { Some(word(3)?) } else { None };
        let result = match table {
            Some(table) => self.compute(Primitive::WriteLane(lane), 32, &[source, table]),
            None => {
                let is_spill = name == READS[0] || self.has_written_lanes();
                self.compute(Primitive::ReadLane { lane, is_spill }, 32, &[source])
            }
        };
        self.program.crosses_lanes = true;
        if writes {
            let cells = self.cells(def);
            self.lane_holders.extend(cells);
        }
        let write = self.write_of(inst, def, self.fields_of(&[result]), Above::Kept);
        self.assign(&[write]);
        Some(())
    }

    /// Whether the instruction also reads and writes for the threads that are not active.
    pub(super) fn ignores_exec(&self, inst: &Inst) -> bool {
        let name = || self.function.names.opcode(inst.opcode);
        self.layouts.exec.is_some()
            && (WRITES.contains(&name())
                || READS.contains(&name())
                || self.layouts.whole_wave.iter().any(|it| it.0 == inst.opcode))
    }

    fn has_written_lanes(&mut self) -> bool {
        let function = self.function;
        *self.writes_lanes.get_or_insert_with(|| {
            let mut names = function.insts().map(|it| function.names.opcode(it.opcode));
            names.any(|name| WRITES.contains(&name))
        })
    }
}
