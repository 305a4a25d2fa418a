//! AMDGPU's `$exec`: thread masks and structured control flow.
//!
//! The pseudos mean what they are lowered to. That includes where: `SI_END_CF`, and the half of
//! `SI_ELSE` that wakes threads, take effect at the top of their block.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Block, Inst, Operand, RegOperand, op};
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::Cells;
use super::control::{Exit, named_block};
use super::emit::Guard;
use crate::Obstacle;
use crate::program::{Cell, Home, Primitive, UNDEFINED};
use crate::rows::{Above, Binary};

/// How a waterfall loop puts the threads that it has served to sleep.
const RETIREMENTS: [&str; 4] = ["S_XOR_B32", "S_XOR_B64", "S_XOR_B32_term", "S_XOR_B64_term"];
/// How lowered control flow wakes threads.
const AWAKENINGS: [&str; 4] = [
    "S_OR_B32",
    "S_OR_B64",
    "S_OR_SAVEEXEC_B32",
    "S_OR_SAVEEXEC_B64",
];

impl Lowerer<'_> {
    /// As many cells of `$exec` as a mask of this width has.
    fn exec_cells(&mut self, bits: u32) -> Cells {
        self.program.narrow_wave |= bits == 32;
        let count = self.layouts.cells_in(bits);
        self.program.exec.iter().copied().take(count).collect()
    }

    pub(super) fn exec(&mut self, bits: u32) -> Cell {
        let cells = self.exec_cells(bits);
        self.low_bits(&cells, bits)
    }

    fn set_exec(&mut self, mask: Cell, bits: u32) {
        let (cells, fields) = (self.exec_cells(bits), self.fields_of(&[mask]));
        self.assign(&[(cells, fields)]);
    }

    /// The value of a mask, and its width.
    fn mask(&mut self, inst: &Inst, index: usize) -> Option<(Cell, u32)> {
        self.mask_in(inst.reg(index)?)
    }

    fn mask_in(&mut self, operand: &RegOperand) -> Option<(Cell, u32)> {
        let cells = self.read(operand);
        let bits = cells.len() as u32 * self.layouts.cell_bits;
        matches!(bits, 32 | 64).then(|| (self.low_bits(&cells, bits), bits))
    }

    fn define_result(&mut self, inst: &Inst, value: Cell) -> Option<()> {
        let def = inst
            .reg(0)
            .filter(|def| def.is_def() && !def.is_implicit())?;
        let write = self.write_of(inst, def, self.fields_of(&[value]), Above::Zero);
        self.assign(&[write]);
        Some(())
    }

    /// Whether the instruction is `SI_END_CF` or `SI_ELSE`, and which operand wakes threads.
    fn waking_operand(&self, inst: &Inst) -> Option<usize> {
        match inst.opcode {
            op::SI_END_CF => Some(0),
            op::SI_ELSE => Some(1),
            _ => None,
        }
        .filter(|_| self.layouts.exec.is_some())
    }

    pub(super) fn writes_exec(&self, inst: &Inst) -> bool {
        let is_exec = |reg| {
            self.layouts
                .exec
                .is_some_and(|exec| self.target.overlap(reg, exec))
        };
        inst.defs().any(|def| def.reg.phys().is_some_and(is_exec))
    }

    pub(super) fn wakes_threads(&self, inst: &Inst) -> bool {
        self.writes_exec(inst) && AWAKENINGS.contains(&self.function.names.opcode(inst.opcode))
    }

    /// `(place, index)`: the pseudo at `index` wakes its threads before the bundle at `place`.
    pub(super) fn hoisted_restores(&self, block: &Block) -> SmallVec<[(usize, usize); 2]> {
        let mut restores = SmallVec::<[(usize, usize); 2]>::new();
        for (index, inst) in block.insts.iter().enumerate() {
            let Some(mask) = self.waking_operand(inst).and_then(|at| inst.reg(at)) else {
                continue;
            };
            let must_precede = |earlier: &Inst| {
                earlier.is_phi()
                    || earlier.defs().any(|def| self.overlap(def, mask))
                    || self.writes_exec(earlier) && self.waking_operand(earlier).is_none()
            };
            let last = block.insts[..index].iter().rposition(must_precede);
            let place = last.map_or(0, |last| block.bundle_at(last).end);
            let place = place.max(restores.last().map_or(0, |earlier| earlier.0));
            restores.push((place.min(block.bundle_at(index).start), index));
        }
        restores
    }

    /// Where vector PHIs take effect: after the instructions that wake threads.
    pub(super) fn end_of_prologue(&self, block: &Block) -> usize {
        let in_prologue = |inst: &Inst| {
            inst.is_phi()
                || inst.is_debug()
                || inst.opcode != op::COPY
                    && self.writes_exec(inst)
                    && !self.function.has_flag(inst, OpcodeFlags::TERMINATOR)
        };
        block
            .bundles()
            .take_while(|bundle| in_prologue(&bundle[0]))
            .map(<[Inst]>::len)
            .sum()
    }

    pub(super) fn restore_exec(&mut self, inst: &Inst) {
        let mask = self
            .waking_operand(inst)
            .and_then(|index| self.mask(inst, index));
        let Some((mask, bits)) = mask else {
            return self.fail(Obstacle::Malformed);
        };
        if inst.opcode == op::SI_ELSE {
            let exec = self.exec_cells(bits);
            self.saved_exec = self.hidden_cells(&exec);
            self.copy(&self.saved_exec.clone(), &exec);
        }
        let exec = self.exec(bits);
        let woken = self.binary(Binary::Or, bits, exec, mask);
        self.set_exec(woken, bits);
    }

    /// A pseudo's branch comes after the moves that follow it as terminators.
    pub(super) fn exit_waits(&mut self) -> bool {
        let Some(Exit::Branch(guard, target)) =
            self.exit.as_ref().filter(|_| self.layouts.exec.is_some())
        else {
            return false;
        };
        let (guard, target, function) = (*guard, *target, self.function);
        let (earlier, later) = function.blocks[self.at.block]
            .insts
            .split_at(self.at.index + 1);
        let branch = earlier.iter().rfind(|inst| named_block(inst).is_some());
        let next = later.iter().find(|inst| !inst.is_debug());
        let waits = branch
            .is_some_and(|inst| matches!(inst.opcode, op::SI_IF | op::SI_ELSE | op::SI_LOOP))
            && next.is_some_and(|inst| {
                let leaves = OpcodeFlags::BRANCH | OpcodeFlags::RETURN | OpcodeFlags::BARRIER;
                function.is_terminator(inst)
                    && !function.has_flag(inst, leaves)
                    && named_block(inst).is_none()
            });
        if waits {
            let condition = self.new_cell(Home::Temporary, false);
            self.copy(&[condition], &[guard.condition]);
            self.exit = Some(Exit::Branch(Guard { condition, ..guard }, target));
        }
        waits
    }

    /// The pseudos of structured control flow.
    pub(super) fn wave_pseudo(&mut self, inst: &Inst) -> Option<()> {
        self.layouts.exec?;
        match inst.opcode {
            op::SI_END_CF => {}
            op::SI_IF_BREAK => {
                let ((condition, bits), (done, _)) = (self.mask(inst, 1)?, self.mask(inst, 2)?);
                let exec = self.exec(bits);
                let leaving = self.binary(Binary::And, bits, exec, condition);
                let done = self.binary(Binary::Or, bits, leaving, done);
                self.define_result(inst, done)?;
            }
            op::SI_IF | op::SI_ELSE => {
                let (target, (mask, bits)) = (named_block(inst)?, self.mask(inst, 1)?);
                let exec = self.exec(bits);
                let chosen = match inst.opcode {
                    op::SI_IF => mask,
                    _ => self.low_bits(&self.saved_exec.clone(), bits),
                };
                let both = self.binary(Binary::And, bits, exec, chosen);
                let rest = self.binary(Binary::Xor, bits, exec, both);
                let (stay, wait) = if inst.opcode == op::SI_IF {
                    (both, rest)
                } else {
                    (rest, both)
                };
                self.define_result(inst, wait)?;
                self.set_exec(stay, bits);
                self.exit = Some(Exit::Branch(self.if_no_threads(bits, true), target));
            }
            op::SI_LOOP => {
                let (target, (done, bits)) = (named_block(inst)?, self.mask(inst, 0)?);
                let (exec, ones) = (self.exec(bits), self.constant(u64::MAX, bits));
                let undone = self.binary(Binary::Xor, bits, done, ones);
                let stay = self.binary(Binary::And, bits, exec, undone);
                self.set_exec(stay, bits);
                self.exit = Some(Exit::Branch(self.if_no_threads(bits, false), target));
            }
            _ if self.function.names.opcode(inst.opcode) == "SI_WATERFALL_LOOP" => {
                self.program.has_waterfall = true;
                self.exit = Some(Exit::Branch(
                    self.if_no_threads(64, false),
                    named_block(inst)?,
                ));
            }
            _ => return None,
        }
        for def in inst
            .defs()
            .filter(|def| self.is_truth(def))
            .collect::<SmallVec<[_; 1]>>()
        {
            let cells = self.cells(def);
            self.copy(&cells, &[]);
        }
        Some(())
    }

    fn if_no_threads(&mut self, bits: u32, runs_on: bool) -> Guard {
        let (exec, zero) = (self.exec(bits), self.constant(0, bits));
        let condition = self.binary(Binary::Equal, bits, exec, zero);
        Guard { condition, runs_on }
    }

    /// Notes the branch that closes a lowered waterfall loop.
    pub(super) fn note_waterfall(&mut self, inst: &Inst) {
        if self.layouts.exec.is_some() && inst.opcode == op::S_CBRANCH_EXECNZ {
            let mut earlier = self.function.blocks[self.at.block].insts[..self.at.index].iter();
            let last = earlier.rfind(|inst| self.writes_exec(inst));
            self.program.has_waterfall |=
                last.is_some_and(|it| RETIREMENTS.contains(&self.function.names.opcode(it.opcode)));
        }
    }

    fn is_truth(&self, operand: &RegOperand) -> bool {
        operand
            .reg
            .phys()
            .is_some_and(|reg| Some(reg) == self.layouts.truth)
    }

    /// A copy between `$scc` and a wider register converts.
    pub(super) fn copy_of_truth(&mut self, inst: &Inst) -> Option<()> {
        let (to, from) = self.layouts.truth.and(inst.as_copy())?;
        let value = match (self.is_truth(&to), self.is_truth(&from)) {
            (true, false) => {
                let (source, bits) = self.mask(inst, 1)?;
                let (zero, one) = (self.constant(0, bits), self.constant(1, 1));
                let is_zero = self.binary(Binary::Equal, bits, source, zero);
                self.binary(Binary::Xor, 1, is_zero, one)
            }
            (false, true) => {
                let cells = self.read(&from);
                let truth = self.low_bits(&cells, 1);
                match self.mask(inst, 0).filter(|_| self.setting.spreads_truth) {
                    Some((_, bits)) => self.compute(Primitive::SignExtend(1), bits, &[truth]),
                    None => truth,
                }
            }
            _ => return None,
        };
        self.define_result(inst, value)
    }

    /// A copy between a mask and a truth value for each thread converts. A truth value says
    /// nothing of the threads that are not active.
    pub(super) fn copy_of_truths(&mut self, inst: &Inst) -> Option<()> {
        let (to, from) = self.layouts.truth_class.and(inst.as_copy())?;
        let value = match (self.is_truths(&to), self.is_truths(&from)) {
            (true, false) => {
                let (mask, bits) = self.mask(inst, 1).filter(|_| !self.reads_vector(&from))?;
                self.compute(Primitive::ThreadBit, bits, &[mask])
            }
            (false, true) => {
                let (cells, bits) = (
                    self.read(&from),
                    self.mask(inst, 0).filter(|_| !self.reads_vector(&to))?.1,
                );
                let truth = self.low_bits(&cells, 1);
                let votes = self.across_threads(Primitive::Ballot, bits, truth);
                let (exec, ones) = (self.exec(bits), self.constant(u64::MAX, bits));
                let asleep = self.binary(Binary::Xor, bits, exec, ones);
                let unknown = self.binary(Binary::And, bits, asleep, UNDEFINED);
                self.binary(Binary::Or, bits, votes, unknown)
            }
            _ => return None,
        };
        self.define_result(inst, value)
    }

    /// The current PHI converts a mask as a copy does.
    pub(super) fn give_truths(&mut self, to: &[Cell], source: &RegOperand) -> Option<()> {
        let def = self.function[self.at].reg(0)?;
        (self.is_truths(def) && !self.reads_vector(source)).then_some(())?;
        let (mask, bits) = self.mask_in(source)?;
        let truth = self.compute(Primitive::ThreadBit, bits, &[mask]);
        let mut value = self.fields_of(&[truth]);
        value.extend(self.zeros(to.len() as u32 * self.layouts.cell_bits - 1));
        self.assign(&[(to.into(), value)]);
        Some(())
    }

    fn is_truths(&self, operand: &RegOperand) -> bool {
        let class = operand
            .reg
            .virt()
            .and_then(|it| self.function.vregs[it].class);
        class.is_some() && class == self.layouts.truth_class
    }

    fn reads_vector(&mut self, operand: &RegOperand) -> bool {
        let cells = self.cells(operand);
        self.is_vector(&cells)
    }

    /// The pseudo that LLVM expands into this bundle: the program counter, plus the distance
    /// from each addition to a symbol.
    pub(super) fn relative_address(&self, bundle: &[Inst]) -> Option<Inst> {
        let [header, counter, low, high] = self.layouts.exec.map(|_| bundle)? else {
            return None;
        };
        let name = |inst: &Inst| self.function.names.opcode(inst.opcode);
        let is_expansion = header.opcode == op::BUNDLE
            && name(counter) == "S_GETPC_B64"
            && [low.opcode, high.opcode] == [op::S_ADD_U32, op::S_ADDC_U32];
        let pair = counter.reg(0).filter(|_| is_expansion)?;
        let symbol = |inst: &Inst, half: &str, distance: i64| {
            let half = self
                .target
                .part(pair.reg.phys()?, self.target.sub_reg_named(half)?)?;
            ([inst.reg(0)?.reg, inst.reg(1)?.reg] == [half.into(); 2]).then_some(())?;
            let Operand::Text(text) = inst.operands.get(2)? else {
                return None;
            };
            let (name, offset) = text.rsplit_once(" + ")?;
            Some(Operand::Text(
                match offset.parse::<i64>().ok()?.checked_sub(distance)? {
                    0 => name.into(),
                    rest => format!("{name} + {rest}").into(),
                },
            ))
        };
        let truth = RegOperand::def(self.layouts.truth?).implicit();
        let operands = vec![
            (*pair).into(),
            symbol(low, "sub0", 4)?,
            symbol(high, "sub1", 12)?,
            truth.into(),
        ];
        Some(Inst::new(
            self.target.opcode_named("SI_PC_ADD_REL_OFFSET")?,
            operands,
        ))
    }

    /// Whether an explicit operand names the low half of `$exec`, where that is usually all of it.
    pub(super) fn reads_narrow_wave(&self) -> bool {
        let usual = (self.layouts.facts.narrow_exec)(&self.target.table().cpu);
        usual
            .and_then(|name| self.target.reg_named(name))
            .is_some_and(|exec| {
                let mut regs = self.function.insts().flat_map(Inst::uses);
                regs.any(|it| !it.is_implicit() && it.reg.phys() == Some(exec))
            })
    }

    /// Whether an explicit operand names the top half of `$exec`.
    pub(super) fn names_wide_wave(&self) -> bool {
        let top = self
            .program
            .exec
            .last()
            .map(|&cell| self.program.cells[cell].home);
        let (Some(Home::Physical(top)), true) = (top, self.program.narrow_wave) else {
            return false;
        };
        let mut regs = self
            .function
            .insts()
            .flat_map(Inst::regs)
            .filter(|it| !it.is_implicit());
        regs.any(|it| {
            it.reg
                .phys()
                .is_some_and(|reg| self.target.overlap(reg, top.owner))
        })
    }

    pub(super) fn across_threads(&mut self, primitive: Primitive, bits: u32, value: Cell) -> Cell {
        let exec = self.exec(if primitive == Primitive::Ballot {
            bits
        } else {
            64
        });
        self.compute(primitive, bits, &[value, exec])
    }
}
