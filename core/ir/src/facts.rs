//! Questions about an instruction that take both its function and the target table.

use crate::target::{ClassInfo, OpcodeFlags, OpcodeInfo};
use crate::{BlockId, Function, Inst, LaneMask, SubRegIdx, VReg, op};

impl Function {
    #[inline]
    pub fn opcode_info(&self, inst: &Inst) -> Option<&'static OpcodeInfo> {
        self.target()?.opcode(inst.opcode)
    }

    /// Whether the table gives the opcode any of `flags`.
    #[inline]
    pub fn has_flag(&self, inst: &Inst, flags: OpcodeFlags) -> bool {
        self.opcode_info(inst)
            .is_some_and(|info| info.flags.intersects(flags))
    }

    /// For an opcode that no table describes, anything that names a block counts.
    #[inline]
    pub fn is_terminator(&self, inst: &Inst) -> bool {
        match self.opcode_info(inst) {
            Some(info) => info.flags.contains(OpcodeFlags::TERMINATOR),
            None => inst.named_blocks().next().is_some(),
        }
    }

    /// Whether control never reaches the next instruction; `None` if no table says.
    pub fn is_barrier(&self, inst: &Inst) -> Option<bool> {
        match inst.opcode {
            op::G_BR | op::G_BRINDIRECT | op::G_BRJT => Some(true),
            op::PHI | op::COPY | op::IMPLICIT_DEF | op::KILL | op::BUNDLE | op::G_BRCOND => {
                Some(false)
            }
            _ => self
                .opcode_info(inst)
                .map(|info| info.flags.contains(OpcodeFlags::BARRIER)),
        }
    }

    /// Where the terminators of a block start, or its length. It is never inside a bundle.
    pub fn first_terminator(&self, block: BlockId) -> usize {
        let block = &self.blocks[block];
        let (mut first, mut position) = (block.insts.len(), block.insts.len());
        for bundle in block.bundles().rev() {
            position -= bundle.len();
            if bundle.iter().any(|inst| self.is_terminator(inst)) {
                first = position;
            } else if !bundle[0].is_debug() {
                break;
            }
        }
        first
    }

    /// The def that the use at `index` is tied to, by the text or by the opcode.
    #[inline]
    pub fn tied_def(&self, inst: &Inst, index: usize) -> Option<usize> {
        let operand = inst.reg(index).filter(|operand| operand.is_use())?;
        let by_opcode = || {
            let info = self.opcode_info(inst).filter(|_| !operand.is_implicit())?;
            let def = info.operands.get(index)?.tied_def?;
            // In another release the opcode may lack this very operand.
            (inst.explicit_operands().len() >= info.operands.len()).then_some(def)
        };
        operand.tied_def.or_else(by_opcode).map(usize::from)
    }

    #[inline]
    pub fn class_info(&self, vreg: VReg) -> Option<&'static ClassInfo> {
        self.target()?.class(self.vregs[vreg].class?)
    }

    /// The lanes of `%vreg.sub`. Where no table says, all lanes.
    #[inline]
    pub fn lanes(&self, vreg: VReg, sub: Option<SubRegIdx>) -> LaneMask {
        let lanes = match sub {
            Some(sub) => self
                .target()
                .and_then(|table| table.sub_reg(sub))
                .map(|info| info.lanes),
            None => self.class_info(vreg).map(|class| class.lanes),
        };
        lanes.unwrap_or(LaneMask::ALL)
    }
}
