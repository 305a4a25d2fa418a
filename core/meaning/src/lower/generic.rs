//! The opcodes that every target has.

use index_vec::index_vec;
use mirfuzz_ir::{Inst, Reg, RegOperand, op};

use super::Lowerer;
use super::cells::Cells;
use crate::Obstacle;
use crate::program::{ASSERTED_ZERO, Cell, UNDEFINED};

/// Cells to write, each with the cell to read. Later pairs override earlier ones.
#[derive(Default)]
struct Moves {
    to: Cells,
    from: Cells,
}

impl Moves {
    fn add(&mut self, to: &[Cell], from: &[Cell]) {
        self.to.extend_from_slice(to);
        self.from
            .extend_from_slice(&from[..from.len().min(to.len())]);
        self.from.resize(self.to.len(), UNDEFINED);
    }
}

/// Whether the opcode emits an instruction of its own, which a copy need not.
fn is_real(inst: &Inst) -> bool {
    use op::*;
    !inst.is_phi()
        && !matches!(
            inst.opcode,
            COPY | IMPLICIT_DEF | KILL | EXTRACT_SUBREG | INSERT_SUBREG
        )
        && !matches!(
            inst.opcode,
            COPY_TO_REGCLASS | INLINEASM | INLINEASM_BR | BUNDLE
        )
}

impl Lowerer<'_> {
    pub(super) fn generic(&mut self, inst: &Inst) -> Option<()> {
        let mut moves = Moves::default();
        let complete = match inst.opcode {
            op::COPY if self.copy_of_scc(inst).is_some() => return Some(()),
            op::COPY | op::COPY_TO_REGCLASS | op::KILL => self.copy_like(inst, &mut moves),
            op::IMPLICIT_DEF | op::G_IMPLICIT_DEF | op::INIT_UNDEF => {
                inst.reg(0).map(|def| self.add_copy(&mut moves, def, &[]))
            }
            op::EXTRACT_SUBREG => self.extract(inst, &mut moves),
            op::REG_SEQUENCE | op::INSERT_SUBREG | op::SUBREG_TO_REG => {
                self.build(inst, &mut moves)
            }
            op::CFI_INSTRUCTION | op::EH_LABEL | op::GC_LABEL | op::ANNOTATION_LABEL => Some(()),
            op::LIFETIME_START | op::LIFETIME_END | op::PSEUDO_PROBE => Some(()),
            _ => return None,
        };
        if complete.is_none() {
            self.failure.get_or_insert(Obstacle::Malformed);
        } else if !moves.to.is_empty() {
            self.copy(&moves.to, &moves.from);
        }
        Some(())
    }

    /// Lowers a bundle of copies without a header, which reads all its sources first.
    pub(super) fn parallel_copies(&mut self, bundle: &[Inst]) -> bool {
        let mut moves = Moves::default();
        let mut insts = bundle.iter().filter(|inst| !inst.is_debug());
        let parallel = insts.all(|inst| {
            matches!(inst.opcode, op::COPY | op::KILL)
                && !inst.uses().any(RegOperand::is_internal)
                && self.copy_like(inst, &mut moves).is_some()
        });
        if parallel {
            self.copy(&moves.to, &moves.from);
        }
        parallel
    }

    /// A copy to the low half of a register may zero the top half, or vanish.
    fn add_copy(&mut self, moves: &mut Moves, def: &RegOperand, from: &[Cell]) {
        let to = self.cells(def);
        if to[..] != *from {
            moves.add(&self.top_half(def), &[]);
        }
        moves.add(&to, from);
    }

    fn copy_like(&mut self, inst: &Inst, moves: &mut Moves) -> Option<()> {
        if inst.opcode == op::KILL {
            // It moves nothing, so a virtual result is good only if it is also the source.
            for def in inst
                .defs()
                .filter(|def| def.reg.virt().is_some() && !def.is_implicit())
            {
                if !inst.uses().any(|source| source.reg == def.reg) {
                    self.add_copy(moves, def, &[]);
                }
            }
            return Some(());
        }
        let from = self.read(inst.reg(1)?);
        self.add_copy(moves, inst.reg(0)?, &from);
        Some(())
    }

    fn extract(&mut self, inst: &Inst, moves: &mut Moves) -> Option<()> {
        let part = self.part(inst.reg(1)?, inst.operands.get(2)?.as_sub_reg_idx()?)?;
        let from = self.read(&part);
        self.add_copy(moves, inst.reg(0)?, &from);
        Some(())
    }

    /// A background, overlaid with parts.
    fn build(&mut self, inst: &Inst, moves: &mut Moves) -> Option<()> {
        let (def, operands) = (inst.reg(0)?, inst.explicit_operands());
        let whole = self.cells(def);
        let (background, parts) = match inst.opcode {
            op::INSERT_SUBREG => (self.read(inst.reg(1)?), operands.get(2..)?),
            op::SUBREG_TO_REG => {
                let parts = operands.get(operands.len().checked_sub(2)?..)?;
                let index = parts[1].as_sub_reg_idx()?;
                let zeroed = Some(index) == self.layouts.low_half
                    && self.is_really_written(parts[0].as_reg()?);
                let rest = if zeroed {
                    self.constant(0)
                } else {
                    ASSERTED_ZERO
                };
                (whole.iter().map(|_| rest).collect(), parts)
            }
            _ => (Cells::new(), operands.get(1..)?),
        };
        moves.add(&whole, &background);
        for pair in parts.chunks(2) {
            let part = self.part(def, pair.get(1)?.as_sub_reg_idx()?)?;
            let from = self.read(pair[0].as_reg()?);
            match inst.opcode {
                op::SUBREG_TO_REG => moves.add(&self.cells(&part), &from),
                _ => self.add_copy(moves, &part, &from),
            }
        }
        // One pair for each cell, so that a witness can follow a value backwards.
        let pairs = std::mem::take(moves);
        for (&to, &from) in pairs.to.iter().zip(&pairs.from).rev() {
            if !moves.to.contains(&to) {
                moves.add(&[to], &[from]);
            }
        }
        Some(())
    }

    /// Whether the value of a whole virtual register surely comes from a real instruction.
    fn is_really_written(&mut self, source: &RegOperand) -> bool {
        let (Reg::Virt(vreg), None, false) = (source.reg, source.sub, source.is_undef()) else {
            return false;
        };
        let function = self.function;
        let writes_whole = |inst: &Inst, def: &RegOperand| {
            is_real(inst) && def.sub.is_none() && !def.is_implicit()
        };
        let really = self.really_written.get_or_insert_with(|| {
            let mut really = index_vec![true; function.vregs.len()];
            for inst in function.insts() {
                for def in inst.defs().filter(|def| !writes_whole(inst, def)) {
                    def.reg
                        .virt()
                        .into_iter()
                        .for_each(|vreg| really[vreg] = false);
                }
            }
            really
        });
        let earlier = &function.blocks[self.at.block].insts[..self.at.index];
        let last_def = |inst: &Inst| {
            inst.defs()
                .find(|def| def.reg == source.reg)
                .map(|def| writes_whole(inst, def))
        };
        really[vreg] || earlier.iter().rev().find_map(last_def) == Some(true)
    }
}
