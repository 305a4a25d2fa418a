//! Operands and their flags.

use std::sync::Arc;

use crate::{BlockId, MaskId, PhysReg, StackId, SubRegIdx, VReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reg {
    /// `$noreg`.
    None,
    Virt(VReg),
    Phys(PhysReg),
}

impl Reg {
    #[inline]
    pub fn virt(self) -> Option<VReg> {
        match self {
            Self::Virt(vreg) => Some(vreg),
            _ => None,
        }
    }

    #[inline]
    pub fn phys(self) -> Option<PhysReg> {
        match self {
            Self::Phys(reg) => Some(reg),
            _ => None,
        }
    }
}

impl From<VReg> for Reg {
    #[inline]
    fn from(vreg: VReg) -> Self {
        Self::Virt(vreg)
    }
}

impl From<PhysReg> for Reg {
    #[inline]
    fn from(reg: PhysReg) -> Self {
        Self::Phys(reg)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        const DEF = 1;
        const IMPLICIT = 1 << 1;
        const KILLED = 1 << 2;
        const DEAD = 1 << 3;
        const UNDEF = 1 << 4;
        const INTERNAL = 1 << 5;
        const EARLY_CLOBBER = 1 << 6;
        const RENAMABLE = 1 << 7;
        const DEBUG = 1 << 8;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    pub reg: Reg,
    pub sub: Option<SubRegIdx>,
    pub flags: RegFlags,
    /// A `(tied-def N)` written in the text. [`crate::Function::tied_def`] adds the opcode's ties.
    pub tied_def: Option<u16>,
}

macro_rules! flag_tests {
    ($($method:ident: $flag:ident),*) => {$(
        #[inline]
        pub fn $method(&self) -> bool {
            self.flags.contains(RegFlags::$flag)
        }
    )*};
}

impl RegOperand {
    #[inline]
    pub fn read(reg: impl Into<Reg>) -> Self {
        Self {
            reg: reg.into(),
            sub: None,
            flags: RegFlags::empty(),
            tied_def: None,
        }
    }

    #[inline]
    pub fn def(reg: impl Into<Reg>) -> Self {
        Self::read(reg).with(RegFlags::DEF)
    }

    #[inline]
    pub fn with(self, flags: RegFlags) -> Self {
        Self {
            flags: self.flags | flags,
            ..self
        }
    }

    #[inline]
    pub fn without(self, flags: RegFlags) -> Self {
        Self {
            flags: self.flags - flags,
            ..self
        }
    }

    #[inline]
    pub fn with_sub(self, sub: impl Into<Option<SubRegIdx>>) -> Self {
        Self {
            sub: sub.into(),
            ..self
        }
    }

    #[inline]
    pub fn implicit(self) -> Self {
        self.with(RegFlags::IMPLICIT)
    }

    flag_tests!(
        is_def: DEF, is_implicit: IMPLICIT, is_killed: KILLED, is_dead: DEAD, is_undef: UNDEF,
        is_internal: INTERNAL, is_early_clobber: EARLY_CLOBBER
    );

    #[inline]
    pub fn is_use(&self) -> bool {
        !self.is_def()
    }

    /// Whether the register must be live before: a use, or a def that keeps the other lanes.
    /// An `internal` read counts, though its value comes from inside the bundle.
    #[inline]
    pub fn reads(&self) -> bool {
        !self.is_undef() && (self.is_use() || self.sub.is_some())
    }
}

/// The registers that an instruction preserves. It clobbers all others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RegMask {
    Named(MaskId),
    Custom(Arc<[PhysReg]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(RegOperand),
    Imm(i64),
    Block(BlockId),
    /// `%stack.N` or `%fixed-stack.N`.
    Stack(StackId),
    /// `%subreg.sub0`. An index written as a number stays an `Imm` unless the table bears it out.
    SubRegIdx(SubRegIdx),
    RegMask(RegMask),
    /// Anything else, as written: globals, metadata, constants, CFI, operands with target flags.
    Text(Arc<str>),
    /// A block behind `target-flags(...)`, which is the text.
    FlaggedBlock(Arc<str>, BlockId),
}

impl Operand {
    #[inline]
    pub fn as_reg(&self) -> Option<&RegOperand> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    #[inline]
    pub fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    #[inline]
    pub fn is_implicit(&self) -> bool {
        self.as_reg().is_some_and(RegOperand::is_implicit)
    }

    #[inline]
    pub fn as_imm(&self) -> Option<i64> {
        match self {
            Self::Imm(value) => Some(*value),
            _ => None,
        }
    }

    #[inline]
    pub fn as_block(&self) -> Option<BlockId> {
        match self {
            Self::Block(block) | Self::FlaggedBlock(_, block) => Some(*block),
            _ => None,
        }
    }

    #[inline]
    pub fn as_block_mut(&mut self) -> Option<&mut BlockId> {
        match self {
            Self::Block(block) | Self::FlaggedBlock(_, block) => Some(block),
            _ => None,
        }
    }

    #[inline]
    pub fn as_sub_reg_idx(&self) -> Option<SubRegIdx> {
        match self {
            Self::SubRegIdx(index) => Some(*index),
            _ => None,
        }
    }
}

macro_rules! operand_from {
    ($($variant:ident($payload:ty)),*) => {$(
        impl From<$payload> for Operand {
            #[inline]
            fn from(payload: $payload) -> Self {
                Self::$variant(payload)
            }
        }
    )*};
}

operand_from!(
    Reg(RegOperand),
    Imm(i64),
    Block(BlockId),
    Stack(StackId),
    SubRegIdx(SubRegIdx),
    RegMask(RegMask)
);
