//! Writing new branches.

use mirfuzz_ir::{BlockId, Function, Inst, Operand, Reg, RegFlags, inst, op};
use mirfuzz_target::HasArch;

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
    (function.description()?.usual_branches)(function, function.target()?, BlockId::new(0))
}
