//! Instructions.

use std::sync::Arc;

use crate::{BlockId, Opcode, Operand, RegMask, RegOperand, op};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub opcode: Opcode,
    /// In LLVM's order: defs first, implicit operands last.
    pub operands: Vec<Operand>,
    /// In one bundle with the instruction before it. A bundle's first instruction, header or not, has `false`.
    pub bundled: bool,
    pub notes: Option<Arc<Annotations>>,
}

/// What stands around an instruction's operands, kept as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Annotations {
    /// Words before the opcode, such as `frame-setup nsw`.
    pub flags: String,
    /// Items after the operands, such as `debug-location !7`.
    pub trailers: Vec<String>,
    /// What follows `::`, such as `(load (s32) from %stack.0)`.
    pub memory: String,
}

/// Builds an [`Inst`] from an opcode and anything that converts to an [`Operand`].
#[macro_export]
macro_rules! inst {
    ($opcode:expr $(, $operand:expr)* $(,)?) => {
        $crate::Inst::new($opcode, vec![$($crate::Operand::from($operand)),*])
    };
}

impl Inst {
    #[inline]
    pub fn new(opcode: Opcode, operands: Vec<Operand>) -> Self {
        Self {
            opcode,
            operands,
            bundled: false,
            notes: None,
        }
    }

    pub fn notes_mut(&mut self) -> &mut Annotations {
        Arc::make_mut(self.notes.get_or_insert_default())
    }

    /// The memory operands as text; empty if there are none.
    pub fn memory(&self) -> &str {
        self.notes.as_ref().map_or("", |notes| &notes.memory)
    }

    pub fn with_memory(mut self, memory: impl Into<String>) -> Self {
        self.notes_mut().memory = memory.into();
        self
    }

    #[inline]
    pub fn reg(&self, index: usize) -> Option<&RegOperand> {
        self.operands.get(index)?.as_reg()
    }

    #[inline]
    pub fn reg_mut(&mut self, index: usize) -> Option<&mut RegOperand> {
        self.operands.get_mut(index)?.as_reg_mut()
    }

    #[inline]
    pub fn imm(&self, index: usize) -> Option<i64> {
        self.operands.get(index)?.as_imm()
    }

    /// All register operands, `$noreg` included.
    #[inline]
    pub fn regs(&self) -> impl DoubleEndedIterator<Item = &RegOperand> {
        self.operands.iter().filter_map(Operand::as_reg)
    }

    #[inline]
    pub fn regs_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut RegOperand> {
        self.operands.iter_mut().filter_map(Operand::as_reg_mut)
    }

    #[inline]
    pub fn defs(&self) -> impl DoubleEndedIterator<Item = &RegOperand> {
        self.regs().filter(|reg| reg.is_def())
    }

    #[inline]
    pub fn uses(&self) -> impl DoubleEndedIterator<Item = &RegOperand> {
        self.regs().filter(|reg| reg.is_use())
    }

    #[inline]
    pub fn reg_masks(&self) -> impl Iterator<Item = &RegMask> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::RegMask(mask) => Some(mask),
            _ => None,
        })
    }

    /// The operands before the first implicit one.
    #[inline]
    pub fn explicit_operands(&self) -> &[Operand] {
        let implicit = self.operands.iter().position(Operand::is_implicit);
        &self.operands[..implicit.unwrap_or(self.operands.len())]
    }

    #[inline]
    pub fn is_phi(&self) -> bool {
        matches!(self.opcode, op::PHI | op::G_PHI)
    }

    /// The inputs of a PHI, each with its predecessor.
    pub fn phi_inputs(&self) -> impl Iterator<Item = (&RegOperand, BlockId)> {
        let pairs = self.operands.get(1..).unwrap_or_default().chunks_exact(2);
        pairs.filter_map(|pair| Some((pair[0].as_reg()?, pair[1].as_block()?)))
    }

    /// Removes the inputs of a PHI whose predecessor `goes` picks.
    pub fn remove_phi_inputs(&mut self, goes: impl Fn(BlockId) -> bool) {
        let is_picked = |operand: &Operand| operand.as_block().is_some_and(&goes);
        while let Some(at) = self.operands.iter().rposition(is_picked) {
            self.operands.drain(at.saturating_sub(1)..=at);
        }
    }

    /// The blocks that it branches to or takes the address of. A PHI does neither.
    #[inline]
    pub fn named_blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        let operands = if self.is_phi() {
            &[][..]
        } else {
            &self.operands
        };
        operands.iter().filter_map(Operand::as_block)
    }

    /// The destination and the source, if this is a COPY.
    #[inline]
    pub fn as_copy(&self) -> Option<(RegOperand, RegOperand)> {
        if self.opcode != op::COPY {
            return None;
        }
        Some((*self.reg(0)?, *self.reg(1)?))
    }

    /// Debug instructions read nothing and keep nothing alive.
    #[inline]
    pub fn is_debug(&self) -> bool {
        matches!(
            self.opcode,
            op::DBG_VALUE | op::DBG_VALUE_LIST | op::DBG_INSTR_REF | op::DBG_PHI | op::DBG_LABEL
        )
    }
}
