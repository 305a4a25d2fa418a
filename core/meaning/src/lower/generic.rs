//! The opcodes that every target has.

use index_vec::index_vec;
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Inst, Reg, RegOperand, VReg, op};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::cells::Cells;
use crate::Obstacle;
use crate::program::{Cell, MAYBE_ZERO, UNDEFINED};
use crate::rows::{Above, Meaning};

/// How many instructions back the def of an operand is looked for.
const NEARBY: usize = 256;

/// Cells to write, each with the cell to read. Later pairs override earlier ones.
#[derive(Default)]
struct Moves {
    to: Cells,
    from: Cells,
    /// Those of `to` whose value the hardware has, but a first program does not count on.
    waived: Cells,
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
            op::COPY
                if self
                    .copy_of_truth(inst)
                    .or_else(|| self.copy_of_truths(inst))
                    .is_some() =>
            {
                return Some(());
            }
            op::COPY | op::COPY_TO_REGCLASS | op::KILL => self.copy_like(inst, &mut moves),
            op::IMPLICIT_DEF | op::G_IMPLICIT_DEF | op::INIT_UNDEF => {
                inst.reg(0).map(|def| self.add_copy(&mut moves, def, None))
            }
            op::EXTRACT_SUBREG => self.extract(inst, &mut moves),
            op::REG_SEQUENCE | op::INSERT_SUBREG | op::SUBREG_TO_REG => {
                self.build(inst, &mut moves)
            }
            op::CFI_INSTRUCTION | op::EH_LABEL | op::GC_LABEL | op::ANNOTATION_LABEL => Some(()),
            op::LIFETIME_START | op::LIFETIME_END | op::PSEUDO_PROBE => Some(()),
            op::FAKE_USE if self.setting.ignores_fake_uses => Some(()),
            opcode if Some(opcode) == self.layouts.arithmetic_fence => {
                self.copy_like(inst, &mut moves)
            }
            opcode if self.layouts.markers.contains(&opcode) => Some(()),
            opcode if Some(opcode) == self.layouts.predicator => self.start_it_block(inst),
            _ if self
                .function
                .has_flag(inst, OpcodeFlags::FRAME_SETUP | OpcodeFlags::FRAME_DESTROY) =>
            {
                return self.adjust_call_frame(inst);
            }
            _ => return None,
        };
        if complete.is_none() {
            self.fail(Obstacle::Malformed);
        } else if !moves.to.is_empty() {
            self.make(&moves);
        }
        Some(())
    }

    fn make(&mut self, moves: &Moves) {
        self.copy(&moves.to, &moves.from);
        self.waive(&moves.waived);
    }

    fn start_it_block(&mut self, inst: &Inst) -> Option<()> {
        let (code, mask) = (inst.imm(0)?, inst.imm(1)? & 0xf);
        let others = (mask.trailing_zeros() + 1..4).map(|bit| code ^ (mask >> bit & 1));
        self.it_block = others.chain([code]).collect();
        Some(())
    }

    /// An opcode of the target's that copies a register whose size is not fixed.
    pub(super) fn whole_move(&mut self, inst: &Inst) -> Option<()> {
        self.layouts
            .whole_moves
            .contains(&inst.opcode)
            .then_some(())?;
        let (def, source) = (inst.reg(0)?, inst.reg(1)?);
        let key = |it: &RegOperand| (it.reg, it.sub, it.is_undef());
        let mut others = inst.explicit_operands().iter().skip(2);
        others
            .all(|it| it.as_reg().map(key) == Some(key(source)))
            .then_some(())?;
        let cells = self.read(source);
        self.define(inst, def, &cells);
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
            self.make(&moves);
        }
        parallel
    }

    /// A copy to the low half of a register may zero the top half, or vanish. So a first program
    /// counts on neither, and a second has a zero where it would have one either way.
    fn add_copy(&mut self, moves: &mut Moves, def: &RegOperand, source: Option<&RegOperand>) {
        let (to, top) = (self.cells(def), self.top_half(def));
        let from = source.map(|it| self.read(it)).unwrap_or_default();
        if to != from && !top.is_empty() {
            let source = source.filter(|it| !it.is_undef());
            let values = match source.filter(|_| def.sub.is_none()) {
                Some(_) if def.reg.phys().is_some() => {
                    moves.waived.extend_from_slice(&top);
                    self.constants(0, top.len())
                }
                Some(source) => self.top_half(source),
                None => Cells::new(),
            };
            moves.add(&top, &values);
        }
        moves.add(&to, &from);
    }

    fn copy_like(&mut self, inst: &Inst, moves: &mut Moves) -> Option<()> {
        if inst.opcode == op::KILL {
            // It moves nothing, so a virtual result is good only if it is also the source.
            for def in inst
                .defs()
                .filter(|def| def.reg.virt().is_some() && !def.is_implicit())
            {
                if !inst.uses().any(|source| source.reg == def.reg) {
                    self.add_copy(moves, def, None);
                }
            }
            return Some(());
        }
        self.add_copy(moves, inst.reg(0)?, Some(inst.reg(1)?));
        Some(())
    }

    fn extract(&mut self, inst: &Inst, moves: &mut Moves) -> Option<()> {
        let part = self.part(inst.reg(1)?, inst.operands.get(2)?.as_sub_reg_idx()?)?;
        self.add_copy(moves, inst.reg(0)?, Some(&part));
        Some(())
    }

    /// A background, overlaid with parts.
    fn build(&mut self, inst: &Inst, moves: &mut Moves) -> Option<()> {
        let (def, operands) = (inst.reg(0)?, inst.explicit_operands());
        let whole = self.cells(def);
        let (background, parts) = match inst.opcode {
            op::INSERT_SUBREG => (
                self.background(inst, &whole, &mut moves.waived)?,
                operands.get(2..)?,
            ),
            op::SUBREG_TO_REG => {
                let parts = operands.get(operands.len().checked_sub(2)?..)?;
                let mut background = Cells::from_elem(MAYBE_ZERO, whole.len());
                if Some(parts[1].as_sub_reg_idx()?) == self.layouts.low_half {
                    let top = self.asserted_top(parts[0].as_reg()?, &whole, &mut moves.waived);
                    let half = whole.len() / 2;
                    background[half..]
                        .iter_mut()
                        .zip(top)
                        .for_each(|(cell, top)| *cell = top);
                }
                (background, parts)
            }
            _ => (Cells::new(), operands.get(1..)?),
        };
        moves.add(&whole, &background);
        let (top, rest) = (
            self.top_half(def),
            inst.reg(1).filter(|_| inst.opcode == op::INSERT_SUBREG),
        );
        moves.add(&top, &rest.map(|it| self.top_half(it)).unwrap_or_default());
        for pair in parts.chunks(2) {
            let part = self.part(def, pair.get(1)?.as_sub_reg_idx()?)?;
            let source = pair[0].as_reg()?;
            match inst.opcode {
                op::SUBREG_TO_REG => moves.add(&self.cells(&part), &self.read(source)),
                _ => self.add_copy(moves, &part, Some(source)),
            }
        }
        // One pair for each cell, so that a witness can follow a value backwards.
        let mut pairs = std::mem::take(moves);
        moves.waived = std::mem::take(&mut pairs.waived);
        for (&to, &from) in pairs.to.iter().zip(&pairs.from).rev() {
            if !moves.to.contains(&to) {
                moves.add(&[to], &[from]);
            }
        }
        Some(())
    }

    /// Where every write zeroes the rest of its register, a pass may count on that zero after
    /// inserting the result into an undefined register. A first program does not.
    fn background(&mut self, inst: &Inst, whole: &[Cell], waived: &mut Cells) -> Option<Cells> {
        let (rest, part) = (inst.reg(1)?, inst.reg(2)?);
        let mut cells = self.read(rest);
        let is_undefined = |def: &Inst| {
            def.opcode == op::IMPLICIT_DEF && def.reg(0).is_some_and(|it| it.reg == rest.reg)
        };
        let earlier = &self.function.blocks[self.at.block].insts[..self.at.index];
        let last_def = earlier
            .iter()
            .rev()
            .take(NEARBY)
            .find(|it| it.defs().any(|def| def.reg == rest.reg));
        if self.layouts.facts.zeroes_above
            && (rest.is_undef() || last_def.is_some_and(is_undefined))
            && self.is_really_written(part)
        {
            cells = Cells::from_elem(MAYBE_ZERO, whole.len());
            for position in self.above_inserted(inst).unwrap_or_default() {
                cells[position] = self.constants(0, 1)[0];
                waived.push(whole[position]);
            }
        }
        Some(cells)
    }

    fn above_inserted(&self, inst: &Inst) -> Option<Vec<usize>> {
        let def = inst.reg(0).filter(|def| def.sub.is_none())?;
        let class = self.function.vregs[def.reg.virt()?].class?;
        let index = inst.operands.get(3)?.as_sub_reg_idx()?;
        self.layouts.above_part(class, index)
    }

    /// The top half of a `SUBREG_TO_REG`. It emits nothing, so this is what the source's register
    /// has there. Instruction selection also uses it where any value will do, so a first program
    /// demands a zero only of a source that a real instruction wrote.
    fn asserted_top(&mut self, source: &RegOperand, whole: &[Cell], waived: &mut Cells) -> Cells {
        let (top, own) = (self.top_half(source), &whole[whole.len() / 2..]);
        if self.is_really_written(source) {
            return self.constants(0, own.len());
        }
        waived.extend_from_slice(own);
        match source.reg {
            _ if source.is_undef() => Cells::new(),
            // It becomes a real move.
            Reg::Phys(_) if top[..] != *own => self.constants(0, own.len()),
            _ => top,
        }
    }

    /// Gives a top half to each virtual register from which a `SUBREG_TO_REG` may get its source.
    pub(super) fn find_top_halves(&mut self) {
        let function = self.function;
        let wholes = |inst: &Inst| -> Vec<VReg> {
            let uses = inst.uses().filter(|it| it.sub.is_none());
            uses.filter_map(|it| it.reg.virt()).collect()
        };
        let assertions = function.insts().filter(|it| it.opcode == op::SUBREG_TO_REG);
        let mut pending: Vec<VReg> = assertions.flat_map(wholes).collect();
        if pending.is_empty() || self.layouts.low_half.is_none() {
            return;
        }
        let mut sources = FxHashMap::<VReg, Vec<VReg>>::default();
        for inst in function
            .insts()
            .filter(|it| it.is_phi() || matches!(it.opcode, op::COPY | op::INSERT_SUBREG))
        {
            if let Some(vreg) = inst.reg(0).and_then(|def| def.reg.virt()) {
                sources.entry(vreg).or_default().extend(wholes(inst));
            }
        }
        while let Some(vreg) = pending.pop() {
            let layout = function.vregs[vreg]
                .class
                .and_then(|it| self.layouts.class(it));
            if layout.is_some_and(|it| it.is_low_half) && !self.top_halves.contains_key(&vreg) {
                let models = self.virtual_cells(vreg, None);
                let top = self.hidden_cells(&models);
                self.top_halves.insert(vreg, top);
                pending.extend(sources.remove(&vreg).unwrap_or_default());
            }
        }
    }

    /// Whether the value of a whole register surely comes from a real instruction.
    fn is_really_written(&mut self, source: &RegOperand) -> bool {
        if source.sub.is_some() || source.is_undef() {
            return false;
        }
        let function = self.function;
        let writes_whole = |inst: &Inst, def: &RegOperand| {
            let leaves_top_open =
                |meaning: Meaning| meaning.writes.iter().any(|it| it.above == Above::Undefined);
            // Only an instruction that may keep its result's old value does that.
            let is_tied = (0..inst.operands.len()).any(|it| function.tied_def(inst, it).is_some());
            is_real(inst)
                && def.sub.is_none()
                && !def.is_implicit()
                && !(is_tied && Meaning::of(function, inst).is_some_and(leaves_top_open))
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
        if source.reg.virt().is_some_and(|vreg| really[vreg]) {
            return true;
        }
        let earlier = &function.blocks[self.at.block].insts[..self.at.index];
        let last_def = |inst: &Inst| {
            let def = inst.defs().find(|def| self.overlap(def, source))?;
            Some(def.reg == source.reg && writes_whole(inst, def))
        };
        earlier.iter().rev().take(NEARBY).find_map(last_def) == Some(true)
    }
}
