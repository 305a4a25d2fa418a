//! Writing new branches.

use mirfuzz_ir::{Arch, BlockId, Function, Inst, Operand, Reg, RegFlags, RegOperand, inst, op};

use crate::branches::{destination, is_barrier};

/// Models for new branches: those of the function if it has any, else the target's usual ones.
pub(super) struct Models {
    jump: Option<Inst>,
    conditional: Option<Inst>,
}

impl Models {
    pub fn new(function: &Function) -> Self {
        let (mut jump, mut conditional) = (None, None);
        for bundle in function
            .blocks
            .iter()
            .flat_map(|block| block.bundles().rev().take(3))
        {
            let [branch] = bundle else { continue };
            if destination(function, branch).is_none()
                || branch.defs().any(|def| !def.is_implicit())
            {
                continue;
            }
            if !is_barrier(function, branch) {
                conditional.get_or_insert_with(|| plain_copy(branch));
            } else if branch.uses().all(|read| read.reg == Reg::None) {
                jump.get_or_insert_with(|| plain_copy(branch));
            }
        }
        let (usual_jump, usual_conditional) = usual_branches(function).unzip();
        let is_generic = function.properties.flag("selected") != Some(true)
            && function.vregs.iter().any(|info| info.ty.is_some());
        if is_generic {
            return Self {
                jump: jump.or(Some(inst![op::G_BR, BlockId::new(0)])),
                conditional,
            };
        }
        // The function's own may be a pseudo that has to match another instruction.
        Self {
            jump: jump.or(usual_jump),
            conditional: usual_conditional.or(conditional),
        }
    }

    pub fn jump(&self, to: BlockId) -> Option<Inst> {
        self.jump.clone().map(|model| aimed_at(model, to))
    }

    /// It reads whatever condition happens to be there, or an undefined one after a repair.
    pub fn conditional(&self, to: BlockId) -> Option<Inst> {
        self.conditional.clone().map(|model| aimed_at(model, to))
    }
}

fn plain_copy(branch: &Inst) -> Inst {
    let mut copy = Inst::new(branch.opcode, branch.operands.clone());
    copy.regs_mut()
        .for_each(|operand| operand.flags.remove(RegFlags::KILLED));
    copy
}

fn aimed_at(mut branch: Inst, to: BlockId) -> Inst {
    branch
        .operands
        .iter_mut()
        .filter_map(Operand::as_block_mut)
        .for_each(|block| *block = to);
    branch
}

/// An unconditional and a conditional branch.
fn usual_branches(function: &Function) -> Option<(Inst, Inst)> {
    let target = function.target()?;
    let opcode = |name| target.opcode_named(name);
    let read = |name| target.reg_named(name).map(RegOperand::read);
    let to = BlockId::new(0);
    Some(match target.arch()? {
        Arch::Amdgpu => (
            inst![op::S_BRANCH, to],
            inst![op::S_CBRANCH_SCC1, to, read("scc")?.implicit()],
        ),
        Arch::Thumb2 if is_arm_mode(function) => (
            inst![opcode("B")?, to],
            inst![opcode("Bcc")?, to, 0, read("cpsr")?],
        ),
        Arch::Thumb2 => (
            inst![op::t2B, to, 14, RegOperand::read(Reg::None)],
            inst![op::t2Bcc, to, 0, read("cpsr")?],
        ),
        Arch::Aarch64 => (
            inst![opcode("B")?, to],
            inst![opcode("Bcc")?, 0, to, read("nzcv")?.implicit()],
        ),
        Arch::X86_64 => (
            inst![opcode("JMP_1")?, to],
            inst![opcode("JCC_1")?, to, 4, read("eflags")?.implicit()],
        ),
        Arch::Riscv64 => (
            inst![opcode("PseudoBR")?, to],
            inst![opcode("BNE")?, read("x10")?, read("x0")?, to],
        ),
    })
}

/// The ARM back end has one table for both instruction sets, and Thumb's terminators start with `t`.
fn is_arm_mode(function: &Function) -> bool {
    let mut terminators = function.insts().filter(|inst| function.is_terminator(inst));
    terminators
        .next()
        .is_some_and(|inst| !function.names.opcode(inst.opcode).starts_with('t'))
}
