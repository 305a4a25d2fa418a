//! AMDGPU's `$exec`: thread masks and structured control flow.
//!
//! The pseudos mean what they are lowered to. That includes where: `SI_END_CF`, and the half of
//! `SI_ELSE` that wakes threads, take effect at the top of their block.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Block, Inst, Reg, op};
use mirfuzz_target::{Arch, HasArch};
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::Cells;
use super::control::{Exit, named_block};
use super::emit::Guard;
use crate::Obstacle;
use crate::program::{Alu, Cell, Home, UNDEFINED};

impl Lowerer<'_> {
    /// As many halves of `$exec` as a mask of `count` cells has.
    pub(super) fn exec(&mut self, count: usize) -> Cells {
        self.program.narrow_wave |= count == 1;
        self.program
            .exec
            .into_iter()
            .flatten()
            .take(count)
            .collect()
    }

    pub(super) fn ballot(&mut self, condition: Cell, count: usize) -> Cells {
        let halves = (0..).zip(self.exec(count));
        halves
            .map(|(half, exec)| self.alu(Alu::Ballot(half), &[condition, exec]))
            .collect()
    }

    pub(super) fn nonzero(&mut self, cells: &[Cell]) -> Option<Cell> {
        let high = cells.get(1).copied().unwrap_or_else(|| self.constant(0));
        Some(self.alu(Alu::Nonzero, &[*cells.first()?, high]))
    }

    pub(super) fn mask(&mut self, inst: &Inst, index: usize) -> Option<Cells> {
        Some(self.read(inst.reg(index)?)).filter(|cells| matches!(cells.len(), 1 | 2))
    }

    /// Whether the instruction is `SI_END_CF` or `SI_ELSE`, and which operand wakes threads.
    fn waking_operand(&self, inst: &Inst) -> Option<usize> {
        match inst.opcode {
            op::SI_END_CF => Some(0),
            op::SI_ELSE => Some(1),
            _ => None,
        }
        .filter(|_| self.target.arch() == Some(Arch::Amdgpu))
    }

    pub(super) fn writes_exec(&self, inst: &Inst) -> bool {
        let is_exec = |reg| {
            self.layouts
                .exec
                .is_some_and(|exec| self.target.overlap(reg, exec))
        };
        inst.defs().any(|def| def.reg.phys().is_some_and(is_exec))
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
        let Some(mask) = self
            .waking_operand(inst)
            .and_then(|index| self.mask(inst, index))
        else {
            self.failure.get_or_insert(Obstacle::Malformed);
            return;
        };
        let exec = self.exec(mask.len());
        if inst.opcode == op::SI_ELSE {
            let saved: Cells = exec
                .iter()
                .map(|_| self.new_cell(Home::Temporary, false))
                .collect();
            self.copy(&saved, &exec);
            self.saved_exec = saved;
        }
        let woken = self.alu_each(Alu::Or, &exec, &mask);
        self.copy(&exec, &woken);
    }

    /// A pseudo's branch comes after the moves that follow it as terminators.
    pub(super) fn exit_waits(&mut self) -> bool {
        let Some(Exit::Branch(guard, target)) =
            self.exit.as_ref().filter(|_| self.program.exec.is_some())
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
            && next.is_some_and(|inst| function.names.opcode(inst.opcode).ends_with("_term"));
        if waits {
            let condition = self.new_cell(Home::Temporary, false);
            self.copy(&[condition], &[guard.condition]);
            self.exit = Some(Exit::Branch(Guard { condition, ..guard }, target));
        }
        waits
    }

    /// The pseudos that change `$exec` and branch, and the conditional branches.
    pub(super) fn wave_branch(&mut self, inst: &Inst, name: &str) -> Option<Guard> {
        self.program.exec?;
        let mut on_nonzero = true;
        let tested = match name {
            "SI_IF" | "SI_ELSE" => {
                let mask = self.mask(inst, 1)?;
                let exec = self.exec(mask.len());
                let (stay, wait) = if name == "SI_IF" {
                    let stay = self.alu_each(Alu::And, &exec, &mask);
                    let wait = self.alu_each(Alu::Xor, &stay, &exec);
                    (stay, wait)
                } else {
                    let saved = self.saved_exec.clone();
                    let wait = self.alu_each(Alu::And, &exec, &saved);
                    (self.alu_each(Alu::Xor, &exec, &wait), wait)
                };
                self.copy(&exec, &stay);
                self.define_at(inst, 0, &wait)?;
                self.spoil_scc(inst);
                on_nonzero = false;
                exec
            }
            "SI_LOOP" => {
                let done = self.mask(inst, 0)?;
                let exec = self.exec(done.len());
                let stay = self.alu_each(Alu::AndNot, &exec, &done);
                self.copy(&exec, &stay);
                self.spoil_scc(inst);
                exec
            }
            _ => {
                let test = match name {
                    "SI_WATERFALL_LOOP" => "EXECNZ",
                    _ => name.strip_prefix("S_CBRANCH_")?,
                };
                self.program.has_waterfall |= test == "EXECNZ" && self.follows_exec_xor();
                on_nonzero = matches!(test, "SCC1" | "VCCNZ" | "EXECNZ");
                if test.starts_with("SCC") {
                    let scc = self.implicit_use(inst, "scc")?[0];
                    let condition = self.alu_with(Alu::And, scc, 1);
                    return Some(Guard {
                        condition,
                        runs_on: on_nonzero,
                    });
                }
                self.implicit_use(
                    inst,
                    if test.starts_with("VCC") {
                        "vcc"
                    } else {
                        "exec"
                    },
                )?
            }
        };
        Some(Guard {
            condition: self.nonzero(&tested)?,
            runs_on: on_nonzero,
        })
    }

    fn follows_exec_xor(&self) -> bool {
        let mut earlier = self.function.blocks[self.at.block].insts[..self.at.index].iter();
        earlier
            .rfind(|inst| self.writes_exec(inst))
            .is_some_and(|inst| {
                self.function
                    .names
                    .opcode(inst.opcode)
                    .starts_with("S_XOR_")
            })
    }

    /// The first implicit read of the named register, or of its low half.
    pub(super) fn implicit_use(&mut self, inst: &Inst, name: &str) -> Option<Cells> {
        let is_named = |reg: Reg| {
            reg.phys()
                .is_some_and(|reg| self.function.names.reg(reg).trim_end_matches("_lo") == name)
        };
        Some(
            self.read(
                inst.uses()
                    .find(|reg| reg.is_implicit() && is_named(reg.reg))?,
            ),
        )
    }

    pub(super) fn spoil_scc(&mut self, inst: &Inst) {
        self.set_scc(inst, |_| Some(UNDEFINED));
    }

    /// Computes `$scc`, unless it is dead or not written.
    pub(super) fn set_scc(&mut self, inst: &Inst, value: impl FnOnce(&mut Self) -> Option<Cell>) {
        let def = inst
            .defs()
            .find(|def| def.is_implicit() && self.is_scc(def.reg));
        if let Some(def) = def.filter(|def| !def.is_dead())
            && let Some(value) = value(self)
        {
            self.define(inst, def, &[value]);
        }
    }

    fn is_scc(&self, reg: Reg) -> bool {
        reg.phys()
            .is_some_and(|reg| self.function.names.reg(reg) == "scc")
    }

    /// A copy between `$scc` and a wider register converts.
    pub(super) fn copy_of_scc(&mut self, inst: &Inst) -> Option<()> {
        let (to, from) = self.program.exec.and(inst.as_copy())?;
        let values = match (self.is_scc(to.reg), self.is_scc(from.reg)) {
            (true, false) => {
                let source = self.mask(inst, 1)?;
                [self.nonzero(&source)?, self.constant(0)]
            }
            (false, true) => {
                let scc = self.read(&from)[0];
                [self.alu_with(Alu::And, scc, 1), self.constant(0)]
            }
            _ => return None,
        };
        self.define_at(inst, 0, &values)
    }
}
