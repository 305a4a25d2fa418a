//! `si-lower-control-flow`: the pseudos of divergent control flow become arithmetic on `$exec`.
//!
//! Every step has a register of its own, so that the combine afterwards finds unique defs.

mod combine;

use mirfuzz_ir::{
    BlockId, ClassId, Function, Inst, Opcode, Operand, PhysReg, Reg, RegFlags, RegOperand, VReg,
    inst, op,
};

use crate::context::Context;
use crate::edits::implicit_use;
use crate::edits::{VRegSet, as_source};
use crate::error::malformed;
use crate::targets::reg_named;
use crate::{Counter, Error, Fault};

struct Lowering<'a> {
    function: &'a mut Function,
    exec: PhysReg,
    scc: PhysReg,
    mask_class: ClassId,
    reuses_result: bool,
    /// The results of the ANDs that limit a condition to the active threads.
    limited: VRegSet,
    /// The block so far.
    out: Vec<Inst>,
    /// Where in `out` the last instruction that brings threads back ends.
    prologue: usize,
    /// A conditional branch, which waits for the other terminators that are not branches.
    branch: Option<Inst>,
}

fn is_pseudo(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        op::SI_IF | op::SI_ELSE | op::SI_IF_BREAK | op::SI_LOOP | op::SI_END_CF
    )
}

fn has_narrow_masks(function: &Function) -> bool {
    let masks = function
        .insts()
        .filter(|inst| is_pseudo(inst))
        .flat_map(Inst::regs);
    let mut classes = masks
        .filter(|mask| mask.sub.is_none())
        .filter_map(|mask| function.class_info(mask.reg.virt()?));
    classes.any(|class| class.bits == 32)
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    if !function.insts().any(is_pseudo) {
        return Ok(());
    }
    if has_narrow_masks(function) {
        return Err(Error::unsupported(
            "the masks are for waves of 32 threads, not 64",
        ));
    }
    let mask_class = cx.target.class_named("sreg_64");
    let mut lowering = Lowering {
        exec: reg_named(cx.target, "exec")?,
        scc: reg_named(cx.target, "scc")?,
        mask_class: mask_class.ok_or_else(|| Error::unsupported("the table lacks sreg_64"))?,
        reuses_result: cx.has(Fault::SaveexecRedefined),
        limited: VRegSet::new(function),
        out: Vec::new(),
        prologue: 0,
        branch: None,
        function,
    };
    for block in lowering.function.blocks.indices() {
        if lowering.function.blocks[block].insts.iter().any(is_pseudo) {
            lowering.lower_block(block, cx)?;
        }
    }
    let Lowering { exec, limited, .. } = lowering;
    combine::run(function, cx, exec, &limited);
    Ok(())
}

impl Lowering<'_> {
    fn lower_block(&mut self, block: BlockId, cx: &mut Context) -> Result<(), Error> {
        let mut insts = std::mem::take(&mut self.function.blocks[block].insts);
        crate::bundle::dissolve(&mut insts, is_pseudo);
        self.out.reserve(insts.len() + 8);
        self.prologue = 0;
        for inst in insts {
            if self.branch.is_some()
                && inst
                    .operands
                    .iter()
                    .any(|operand| operand.as_block().is_some())
            {
                self.out.extend(self.branch.take());
            }
            let lowered = match inst.opcode {
                op::SI_IF => self.lower_if(&inst),
                op::SI_ELSE => self.lower_else(&inst),
                op::SI_IF_BREAK => self.lower_break(&inst),
                op::SI_LOOP => self.lower_loop(&inst),
                op::SI_END_CF => self.lower_end(&inst),
                _ => {
                    self.out.push(inst);
                    continue;
                }
            };
            lowered.ok_or_else(|| malformed(self.function, &inst))?;
            cx.count(Counter::ControlFlowLowered);
        }
        self.out.extend(self.branch.take());
        self.function.blocks[block].insts = std::mem::take(&mut self.out);
        Ok(())
    }

    fn lower_if(&mut self, pseudo: &Inst) -> Option<()> {
        let (result, condition) = (virtual_result(pseudo)?, as_source(pseudo.reg(1)?));
        let before = self.step_register(result)?;
        let taken = self.function.new_vreg(self.mask_class);
        self.limited.insert(taken);
        self.out.extend([
            inst!(
                op::COPY,
                RegOperand::def(before),
                RegOperand::read(self.exec)
            ),
            self.logic(
                op::S_AND_B64,
                RegOperand::def(taken),
                before,
                condition,
                None,
            ),
            self.logic(
                op::S_XOR_B64,
                result,
                taken,
                RegOperand::read(before),
                Some(pseudo),
            ),
            inst!(
                op::S_MOV_B64_term,
                RegOperand::def(self.exec),
                last_read(taken)
            ),
        ]);
        self.branch_on_exec(op::S_CBRANCH_EXECZ, pseudo.operands.get(2)?)
    }

    fn lower_else(&mut self, pseudo: &Inst) -> Option<()> {
        let (result, waiting) = (
            virtual_result(pseudo)?.without(RegFlags::DEAD),
            as_source(pseudo.reg(1)?),
        );
        let (copy, saved) = (self.step_register(result)?, self.step_register(result)?);
        let exec = RegOperand::def(self.exec);
        let rejoin = inst!(
            op::S_OR_SAVEEXEC_B64,
            RegOperand::def(saved),
            last_read(copy),
            exec.implicit(),
            self.scc_def(None),
            implicit_use(self.exec),
        );
        self.add_to_prologue(waiting, |_, waiting| {
            [inst!(op::COPY, RegOperand::def(copy), waiting), rejoin]
        })?;
        self.out.extend([
            self.logic(op::S_AND_B64, result, self.exec, last_read(saved), None),
            self.logic(
                op::S_XOR_B64_term,
                exec,
                self.exec,
                RegOperand::read(result.reg),
                Some(pseudo),
            ),
        ]);
        self.branch_on_exec(op::S_CBRANCH_EXECZ, pseudo.operands.get(2)?)
    }

    fn lower_break(&mut self, pseudo: &Inst) -> Option<()> {
        let (result, left) = (virtual_result(pseudo)?, as_source(pseudo.reg(2)?));
        let mut condition = as_source(pseudo.reg(1)?);
        if condition.reg == left.reg {
            condition.flags -= RegFlags::KILLED;
        }
        let leaving = self.function.new_vreg(self.mask_class);
        self.limited.insert(leaving);
        self.out.extend([
            self.logic(
                op::S_AND_B64,
                RegOperand::def(leaving),
                self.exec,
                condition,
                None,
            ),
            self.logic(op::S_OR_B64, result, leaving, left, Some(pseudo)),
        ]);
        Some(())
    }

    fn lower_loop(&mut self, pseudo: &Inst) -> Option<()> {
        let (exec, left) = (RegOperand::def(self.exec), as_source(pseudo.reg(0)?));
        self.out
            .push(self.logic(op::S_ANDN2_B64_term, exec, self.exec, left, Some(pseudo)));
        self.branch_on_exec(op::S_CBRANCH_EXECNZ, pseudo.operands.get(1)?)
    }

    fn lower_end(&mut self, pseudo: &Inst) -> Option<()> {
        let (exec, waiting) = (RegOperand::def(self.exec), as_source(pseudo.reg(0)?));
        self.add_to_prologue(waiting, |this, waiting| {
            [this.logic(op::S_OR_B64, exec, this.exec, waiting, Some(pseudo))]
        })
    }

    fn step_register(&mut self, result: RegOperand) -> Option<VReg> {
        if self.reuses_result {
            result.reg.virt()
        } else {
            Some(self.function.new_vreg(self.mask_class))
        }
    }

    /// `$scc` is dead unless the instruction stands in for a pseudo whose `$scc` is not.
    fn scc_def(&self, pseudo: Option<&Inst>) -> RegOperand {
        let own = pseudo.and_then(|pseudo| pseudo.defs().find(|def| def.reg == self.scc.into()));
        own.copied()
            .unwrap_or(RegOperand::def(self.scc).implicit().with(RegFlags::DEAD))
    }

    fn logic(
        &self,
        opcode: Opcode,
        result: RegOperand,
        left: impl Into<Reg>,
        right: RegOperand,
        pseudo: Option<&Inst>,
    ) -> Inst {
        inst!(
            opcode,
            result,
            RegOperand::read(left),
            right,
            self.scc_def(pseudo)
        )
    }

    fn branch_on_exec(&mut self, opcode: Opcode, target: &Operand) -> Option<()> {
        self.branch = Some(inst!(opcode, target.as_block()?, implicit_use(self.exec)));
        Some(())
    }

    /// Threads come back as soon as their mask is known, and so before the vector copies that
    /// were the block's PHIs. `None` if `$scc` is in use there.
    fn add_to_prologue<const N: usize>(
        &mut self,
        mut waiting: RegOperand,
        steps: impl FnOnce(&Self, RegOperand) -> [Inst; N],
    ) -> Option<()> {
        let mask_known = self
            .out
            .iter()
            .rposition(|inst| inst.defs().any(|def| def.reg == waiting.reg));
        let mut position = mask_known.map_or(0, |def| def + 1).max(self.prologue);
        position += self.out[position..]
            .iter()
            .take_while(|inst| inst.bundled)
            .count();
        let mut passed = self.out[position..].iter().filter(|inst| !inst.is_debug());
        if passed
            .clone()
            .flat_map(Inst::uses)
            .any(|operand| operand.reg == waiting.reg)
        {
            waiting.flags -= RegFlags::KILLED;
        }
        let is_scc = |operand: &RegOperand| operand.reg == self.scc.into();
        if passed
            .find(|inst| inst.regs().any(is_scc))
            .is_some_and(|first| first.uses().any(is_scc))
        {
            return None;
        }
        let steps = steps(self, waiting);
        self.out.splice(position..position, steps);
        self.prologue = position + N;
        Some(())
    }
}

fn virtual_result(pseudo: &Inst) -> Option<RegOperand> {
    pseudo
        .reg(0)
        .copied()
        .filter(|result| result.is_def() && result.reg.virt().is_some())
}

fn last_read(vreg: VReg) -> RegOperand {
    RegOperand::read(vreg).with(RegFlags::KILLED)
}
