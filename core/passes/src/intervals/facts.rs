//! Kinds of instruction and register that the coalescer and the allocator tell apart.

use mirfuzz_ir::target::{ClassInfo, OpcodeFlags};
use mirfuzz_ir::{Inst, Reg, RegOperand, Target, VReg, op};

use super::{Editor, NodeId, Slot};

impl Editor<'_> {
    pub fn target(&self) -> &'static Target {
        self.function.target().expect("the driver demands a table")
    }

    /// For a register that an instruction mentions.
    pub fn class(&self, vreg: VReg) -> &'static ClassInfo {
        let class = self.function.class_info(vreg);
        class.expect("the editor only opens functions whose registers have classes")
    }

    pub fn is_vector(&self, vreg: VReg) -> bool {
        self.backend
            .is_vector_class(self.target(), self.class(vreg))
    }

    pub fn allocates_by_lane(&self) -> bool {
        self.backend.allocates_by_lane(self.target())
    }

    pub fn lone(&self, node: NodeId) -> Option<&Inst> {
        match self.nodes[node].insts.as_slice() {
            [inst] => Some(inst),
            _ => None,
        }
    }

    fn reads_exec(&self, operand: &RegOperand) -> bool {
        operand.is_use()
            && operand.is_implicit()
            && self.exec.is_some_and(|it| operand.reg == it.into())
    }

    /// The destination and source of a lone COPY that does nothing else.
    pub fn plain_copy(&self, node: NodeId) -> Option<(RegOperand, RegOperand)> {
        let inst = self.lone(node)?;
        let (to, from) = inst.as_copy()?;
        let plain = to.is_def()
            && from.is_use()
            && !to.is_early_clobber()
            && inst.regs().skip(2).all(|extra| self.reads_exec(extra));
        plain.then_some((to, from))
    }

    /// The def of an `IMPLICIT_DEF` or of a copy of nothing.
    pub fn undefined_def(&self, node: NodeId) -> Option<RegOperand> {
        let inst = self.lone(node)?;
        if inst.opcode == op::IMPLICIT_DEF && inst.operands.len() == 1 {
            return inst.defs().next().copied();
        }
        let (to, from) = self.plain_copy(node)?;
        from.is_undef().then_some(to)
    }

    pub fn is_undefined_value(&self, value: Slot) -> bool {
        self.undefined_def(self.node_at(value)).is_some()
    }

    /// An instruction that gives its first operand the same value wherever it stands.
    pub fn constant(&self, node: NodeId) -> Option<&Inst> {
        let inst = self.lone(node)?;
        let effects = OpcodeFlags::MAY_LOAD
            | OpcodeFlags::MAY_STORE
            | OpcodeFlags::SIDE_EFFECTS
            | OpcodeFlags::TERMINATOR
            | OpcodeFlags::META;
        let flags = self.function.opcode_info(inst)?.flags;
        if !flags.contains(OpcodeFlags::REMATERIALIZABLE) || flags.intersects(effects) {
            return None;
        }
        let def = inst
            .reg(0)
            .filter(|def| def.is_def() && !def.is_early_clobber())?;
        let vreg = def.reg.virt()?;
        // Each thread that reads the copy of a vector constant is active where the copy is made.
        let harmless = |operand: &RegOperand| {
            operand.reg == Reg::None || (self.reads_exec(operand) && self.is_vector(vreg))
        };
        inst.regs().skip(1).all(harmless).then_some(inst)
    }
}
