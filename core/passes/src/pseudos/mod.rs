//! `postrapseudos`: COPY and the other pseudos that stand for moves become real instructions.
//!
//! A copy for which no move is known stays a COPY, and bundles stay as they are.

mod moves;

use mirfuzz_ir::{Function, Inst, Opcode, Operand, PhysReg, Reg, RegFlags, RegOperand, inst, op};
use mirfuzz_target::{Arch, HasArch};

use crate::context::Context;
use crate::edits::mark_undef;
use crate::units::LiveUnits;
use crate::{Counter, Error, Fault};
use moves::Moves;

/// The plain form of an AMDGPU instruction that is a terminator only to keep spills before it.
pub(crate) fn without_terminator_flag(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        op::S_MOV_B64_term => op::S_MOV_B64,
        op::S_AND_B64_term => op::S_AND_B64,
        op::S_OR_B64_term => op::S_OR_B64,
        op::S_XOR_B64_term => op::S_XOR_B64,
        op::S_ANDN2_B64_term => op::S_ANDN2_B64,
        op::S_AND_SAVEEXEC_B64_term => op::S_AND_SAVEEXEC_B64,
        _ => return None,
    })
}

fn is_pseudo(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        op::COPY | op::SUBREG_TO_REG | op::V_MOV_B64_PSEUDO | op::t2MOVCCr
    ) || without_terminator_flag(inst.opcode).is_some()
}

struct Expansion<'a> {
    cx: &'a mut Context,
    moves: Moves,
    live: LiveUnits,
    out: Vec<Inst>,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let (moves, live) = (Moves::new(cx.target), LiveUnits::new(cx.target));
    let mut expansion = Expansion {
        cx,
        moves,
        live,
        out: Vec::new(),
    };
    for block in function.blocks.indices() {
        if !function.blocks[block].insts.iter().any(is_pseudo) {
            continue;
        }
        expansion.live.start_at_top(&function.blocks[block]);
        let mut old = std::mem::take(&mut function.blocks[block].insts)
            .into_iter()
            .peekable();
        expansion.out.reserve(2 * old.len());
        let mut after_terminator = false;
        while let Some(mut inst) = old.next() {
            let start = expansion.out.len();
            if old.peek().is_some_and(|next| next.bundled) {
                expansion.out.push(inst);
                expansion
                    .out
                    .extend(std::iter::from_fn(|| old.next_if(|next| next.bundled)));
                expansion.live.step_forwards(&expansion.out[start..]);
                continue;
            }
            if !after_terminator {
                inst.opcode = without_terminator_flag(inst.opcode).unwrap_or(inst.opcode);
                after_terminator = function.is_terminator(&inst);
            }
            if expansion.expand(&inst).is_none() {
                expansion.out.push(inst);
            }
            expansion.out[start..]
                .chunks(1)
                .for_each(|inst| expansion.live.step_forwards(inst));
        }
        function.blocks[block].insts = std::mem::take(&mut expansion.out);
    }
    Ok(())
}

impl Expansion<'_> {
    /// `None` if the instruction stays.
    fn expand(&mut self, inst: &Inst) -> Option<()> {
        let extras = || &inst.operands[inst.explicit_operands().len()..];
        match (inst.opcode, self.cx.target.arch()) {
            (op::COPY, _) => self.copy(*inst.reg(0)?, *inst.reg(1)?, extras()),
            (op::SUBREG_TO_REG, Some(Arch::Amdgpu | Arch::Thumb2)) => {
                let whole = *inst.reg(0)?;
                let part = self
                    .cx
                    .target
                    .part(whole.reg.phys()?, inst.operands.get(3)?.as_sub_reg_idx()?)?;
                let extras = [&[whole.implicit().into()], extras()].concat();
                self.copy(
                    RegOperand {
                        reg: part.into(),
                        ..whole
                    },
                    *inst.reg(2)?,
                    &extras,
                )
            }
            (op::V_MOV_B64_PSEUDO, Some(Arch::Amdgpu)) => {
                // Each half reads `$exec` on its own.
                let extras = extras().get(1..)?;
                match inst.operands.get(1)? {
                    Operand::Reg(source) => self.copy(*inst.reg(0)?, *source, extras),
                    source => self.split_constant(*inst.reg(0)?, source.as_imm()?, extras),
                }
            }
            (op::t2MOVCCr, Some(Arch::Thumb2)) => {
                let [result, old, new, condition, flags] = inst.explicit_operands() else {
                    return None;
                };
                let old = RegOperand {
                    tied_def: None,
                    ..*old.as_reg()?
                }
                .implicit()
                .without(RegFlags::KILLED);
                let mut new = *new.as_reg()?;
                new.flags
                    .set(RegFlags::KILLED, new.is_killed() && new.reg != old.reg);
                let no_flags_set = RegOperand::read(Reg::None);
                let mut real = inst!(
                    op::t2MOVr,
                    result.clone(),
                    new,
                    condition.clone(),
                    flags.clone(),
                    no_flags_set,
                    old
                );
                real.operands.extend_from_slice(extras());
                self.out.push(real);
                Some(())
            }
            _ => None,
        }
    }

    fn split_constant(&mut self, result: RegOperand, value: i64, extras: &[Operand]) -> Option<()> {
        let [low, high] = self.moves.parts(result.reg.phys()?, 32)[..] else {
            return None;
        };
        for (reg, half) in [(low, value as i32), (high, (value >> 32) as i32)] {
            let result = RegOperand {
                reg: reg.into(),
                ..result
            };
            self.out.push(
                self.moves
                    .build(op::V_MOV_B32_e32, result, i64::from(half).into()),
            );
        }
        self.out.last_mut()?.operands.extend_from_slice(extras);
        Some(())
    }

    fn is_defined(&self, reg: PhysReg) -> bool {
        self.live.has_any(reg) || self.cx.reserved.contains(reg)
    }

    fn copy(
        &mut self,
        destination: RegOperand,
        source: RegOperand,
        extras: &[Operand],
    ) -> Option<()> {
        let (to, from) = (destination.reg.phys()?, source.reg.phys()?);
        let target = self.cx.target;
        if to == from || source.is_undef() {
            // Nothing moves, but the copy may be all that defines some lanes.
            if source.is_undef() || !extras.is_empty() || !self.live.has_all(from) {
                let operands = [&[destination.into(), source.into()], extras].concat();
                self.out.push(Inst::new(op::KILL, operands));
            }
            return Some(());
        }
        let mut steps = self.moves.plan(to, from)?;
        let overwrites_source = |index: usize| {
            steps[index + 1..]
                .iter()
                .any(|later| target.overlap(steps[index].to, later.from))
        };
        if target.overlap(to, from)
            && (0..steps.len()).any(overwrites_source)
            && !self.cx.has(Fault::TupleCopyUpwards)
        {
            steps.reverse();
        }
        let is_tuple = steps.len() > 1;
        for step in &steps {
            let mut part = RegOperand {
                reg: step.from.into(),
                ..source
            };
            if is_tuple && !self.is_defined(step.from) {
                mark_undef(&mut part);
            }
            let mut result = RegOperand {
                reg: step.to.into(),
                ..destination
            };
            if is_tuple && !extras.is_empty() {
                // The extra operands, on the last move, speak of the whole copy.
                part.flags -= RegFlags::KILLED;
                result.flags -= RegFlags::DEAD;
            }
            self.out
                .push(self.moves.build(step.opcode, result, part.into()));
        }
        let last = &mut self.out.last_mut()?.operands;
        for mut extra in extras.iter().cloned() {
            if let Some(extra) = extra.as_reg_mut()
                && is_tuple
                && extra.reg.phys().is_some_and(|reg| target.overlap(reg, to))
            {
                extra.flags -= RegFlags::KILLED;
            }
            if !last.contains(&extra) {
                last.push(extra);
            }
        }
        if is_tuple {
            self.cx.count(Counter::TupleCopies);
        }
        Some(())
    }
}
