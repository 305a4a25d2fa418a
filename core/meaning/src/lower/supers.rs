//! Implicit defs of physical super-registers, and `KILL`, which only describe liveness.
//!
//! They move no data and destroy no lane. But to LLVM they end the values of the lanes that the
//! instruction neither reads nor writes, so a pass may drop what was left there. Such a lane is
//! demanded only if it belongs to a tuple that is being written part by part.

use mirfuzz_ir::{Inst, PhysReg, RegOperand, op};
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::Cells;
use crate::program::{Cause, Cell};

/// No tuple has more parts.
const MAX_PARTS: usize = 64;

fn first_def(inst: &Inst) -> Option<PhysReg> {
    inst.reg(0)
        .filter(|def| def.is_def() && !def.is_implicit())?
        .reg
        .phys()
}

impl Lowerer<'_> {
    fn super_defs<'i>(&self, inst: &'i Inst) -> impl Iterator<Item = (&'i RegOperand, PhysReg)> {
        let defs = inst.defs().filter_map(|def| Some((def, def.reg.phys()?)));
        defs.filter(|&(def, reg)| {
            (inst.opcode == op::KILL || self.covers_another(inst, def))
                && !self.reserved.contains(reg)
        })
    }

    /// The parts of `whole` that a run of instructions writes, up to one that writes anything
    /// else or overwrites a part. Such runs come from expanding a copy, so only the last is one.
    fn run_of_parts<'i>(
        &self,
        whole: PhysReg,
        insts: impl Iterator<Item = &'i Inst>,
    ) -> Vec<PhysReg> {
        let mut parts = Vec::new();
        for inst in insts.filter(|inst| !inst.is_debug()).take(MAX_PARTS) {
            let is_new =
                |&part: &PhysReg| !parts.iter().any(|&other| self.target.overlap(part, other));
            match first_def(inst)
                .filter(|&part| self.target.covers(whole, part))
                .filter(is_new)
            {
                Some(part)
                    if inst.opcode != op::KILL && (inst.opcode != op::COPY || parts.is_empty()) =>
                {
                    parts.push(part)
                }
                _ => break,
            }
        }
        parts
    }

    pub(super) fn waive_leftovers(&mut self, inst: &Inst) {
        let supers: SmallVec<[_; 2]> = self.super_defs(inst).collect();
        for &(def, whole) in &supers {
            let insts = self.function.blocks[self.at.block].insts[..=self.at.index]
                .iter()
                .rev();
            let parts = self
                .run_of_parts(whole, insts)
                .into_iter()
                .map(RegOperand::def);
            let is_real = |operand: &&RegOperand| match operand.is_def() {
                true => !supers
                    .iter()
                    .any(|&(other, _)| std::ptr::eq(other, *operand)),
                false => !operand.is_undef(),
            };
            let operands = inst.regs().filter(is_real).copied().chain(parts);
            let (mut kept, mut read) = (Cells::new(), Cells::new());
            for operand in operands {
                let is_source = operand.is_use() && !operand.is_implicit();
                match is_source && inst.opcode != op::KILL {
                    true => read.extend(self.written_cells(&operand)),
                    false => kept.extend(self.written_cells(&operand)),
                }
            }
            let mut cells = self.cells(def);
            cells.retain(|cell| !kept.contains(cell));
            // The rewriter adds no implicit use of a register that is read already. So such a read
            // may mean that the old lanes stay, or be of another value in the same register.
            if !self.setting.supersedes_read_lanes {
                self.program.keeps_read_lanes |= cells.iter().any(|cell| read.contains(cell));
                cells.retain(|cell| !read.contains(cell));
            }
            self.program.supersedes |= !cells.is_empty();
            self.waive(&cells);
        }
    }

    pub(super) fn waive(&mut self, cells: &[Cell]) {
        self.program.waives |= !cells.is_empty();
        self.clear(cells, Cause::Superseded);
    }

    /// Whether the current instruction writes a part of a tuple that a later one completes. LLVM
    /// calls such a def dead when it recomputes flags, and keeps it all the same.
    pub(super) fn is_early_part(&self, def: &RegOperand) -> bool {
        let insts = &self.function.blocks[self.at.block].insts[self.at.index..];
        let completes = |(last, inst): (usize, &Inst)| {
            self.super_defs(inst).any(|(flags, whole)| {
                let parts = self.run_of_parts(whole, insts[..=last].iter().rev());
                !flags.is_dead() && parts.iter().any(|&part| def.reg.phys() == Some(part))
            })
        };
        let mut later = insts.iter().enumerate().skip(1).take(MAX_PARTS);
        !def.is_implicit() && def.reg.phys().is_some() && later.any(completes)
    }
}
