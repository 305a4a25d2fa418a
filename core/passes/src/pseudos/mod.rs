//! `postrapseudos`: COPY and the other pseudos that stand for moves become real instructions.
//!
//! A copy for which no move is known stays a COPY, and bundles stay as they are.

mod moves;

use mirfuzz_ir::{Function, Inst, Operand, PhysReg, RegFlags, RegOperand, op};

use crate::context::Context;
use crate::edits::mark_undef;
use crate::targets::Backend;
use crate::units::LiveUnits;
use crate::{Counter, Error, Fault};
pub(crate) use moves::{MoveForm, tiles};

/// What a target's own pseudo becomes.
pub(crate) enum Lowered<'a> {
    /// A copy from the second operand to the first, with further operands.
    Copy(RegOperand, RegOperand, &'a [Operand]),
    Insts(Vec<Inst>),
}

fn is_pseudo(backend: &Backend, inst: &Inst) -> bool {
    matches!(inst.opcode, op::COPY | op::SUBREG_TO_REG)
        || backend.pseudos.contains(&inst.opcode)
        || (backend.without_terminator_flag)(inst.opcode).is_some()
}

struct Expansion<'a> {
    cx: &'a mut Context,
    live: LiveUnits,
    out: Vec<Inst>,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let (backend, live) = (cx.backend, LiveUnits::new(cx.target));
    let mut expansion = Expansion {
        cx,
        live,
        out: Vec::new(),
    };
    for block in function.blocks.indices() {
        if !function.blocks[block]
            .insts
            .iter()
            .any(|inst| is_pseudo(backend, inst))
        {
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
                inst.opcode = (backend.without_terminator_flag)(inst.opcode).unwrap_or(inst.opcode);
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
        match inst.opcode {
            op::COPY => self.copy(*inst.reg(0)?, *inst.reg(1)?, extras()),
            op::SUBREG_TO_REG if !self.cx.backend.moves.is_empty() => {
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
            opcode if self.cx.backend.pseudos.contains(&opcode) => {
                match (self.cx.backend.lower)(self.cx.target, inst)? {
                    Lowered::Copy(to, from, extras) => return self.copy(to, from, extras),
                    Lowered::Insts(insts) => self.out.extend(insts),
                }
                Some(())
            }
            _ => None,
        }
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
        let mut steps = moves::plan(target, self.cx.backend.moves, to, from)?;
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
            self.out.push((self.cx.backend.build_move)(
                target,
                step.opcode,
                result,
                part.into(),
            ));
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
