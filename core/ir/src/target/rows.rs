//! The rows of a target table, as the extractor prints them and as they are stored.

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};

use crate::{ClassId, LaneMask, MaskId, PhysReg, SubRegIdx, Unit};

/// Everything that is read out of LLVM for one processor. A change here is a new format version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Table {
    /// LLVM's major version.
    pub release: u32,
    pub triple: String,
    pub cpu: String,
    pub features: String,
    /// Whether LLVM tracks liveness by lane on this target unless told otherwise.
    pub tracks_lanes: bool,
    pub unit_count: u32,
    pub regs: IndexVec<PhysReg, RegInfo>,
    pub sub_regs: IndexVec<SubRegIdx, SubRegInfo>,
    /// A class comes before its sub-classes.
    pub classes: IndexVec<ClassId, ClassInfo>,
    pub masks: IndexVec<MaskId, MaskInfo>,
    /// Distinct descriptions; many opcodes share one.
    pub descriptions: Vec<OpcodeInfo>,
    /// Each opcode's name and its position in `descriptions`.
    pub opcodes: Vec<(String, u32)>,
    /// Printed and stored after the rest.
    #[serde(skip)]
    pub hooks: super::Hooks,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RegInfo {
    /// As in MIR, without the `$`.
    pub name: String,
    /// Sorted by unit, each with the lanes of this register that it holds.
    pub units: Vec<(Unit, LaneMask)>,
    /// All sub-registers, sorted by index.
    pub sub_regs: Vec<(SubRegIdx, PhysReg)>,
    /// The size in the widest class that holds it, or 0.
    pub bits: u32,
    /// Reserved in every function.
    pub reserved: bool,
    /// Reserved in some functions only: frame and base pointers, and registers past a GPU function's budget.
    pub frame_reserved: bool,
    /// Always reads the same, like `$wzr`.
    pub constant: bool,
    /// Stands for bits that no instruction can name, like `$hax`.
    pub artificial: bool,
    /// Saved by the callee in the C calling convention.
    pub callee_saved: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SubRegInfo {
    pub name: String,
    pub lanes: LaneMask,
    /// In bits; `None` if the part is not contiguous or has no fixed place.
    pub offset: Option<u32>,
    pub bits: Option<u32>,
    /// `(inner, both)`, sorted: part `inner` of this part is part `both` of the whole.
    pub compositions: Vec<(SubRegIdx, SubRegIdx)>,
    /// `(inner, outer)`: lane `inner` of this part is the lanes `outer` of the whole.
    pub lane_map: Vec<(u8, LaneMask)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClassInfo {
    /// As in MIR: lower case.
    pub name: String,
    pub bits: u32,
    pub spill_bytes: u32,
    pub spill_alignment: u32,
    /// A class without sub-registers has lane 0 alone, whatever its size.
    pub lanes: LaneMask,
    pub allocatable: bool,
    /// False if its registers have bits outside every sub-register, as `$rax` has.
    pub covered_by_sub_regs: bool,
    /// LLVM tracks lanes only for classes that have this.
    pub has_disjoint_sub_regs: bool,
    /// Sorted.
    pub regs: Vec<PhysReg>,
    /// LLVM's allocation order, without the registers that a function with no attributes reserves.
    pub allocation_order: Vec<PhysReg>,
    /// Sorted, so larger classes come first; holds the class itself.
    pub sub_classes: Vec<ClassId>,
    /// The indexes that all its registers have, sorted, each with the smallest class of those parts.
    pub parts: Vec<(SubRegIdx, Option<ClassId>)>,
    /// The largest legal class that a register of this class may be widened to.
    pub widest: Option<ClassId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MaskInfo {
    pub name: String,
    /// Sorted.
    pub preserved: Vec<PhysReg>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpcodeInfo {
    pub flags: OpcodeFlags,
    /// How many of the operands are defs; they come first.
    pub def_count: u16,
    pub operands: Vec<OperandInfo>,
    pub implicit_defs: Vec<PhysReg>,
    pub implicit_uses: Vec<PhysReg>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OperandInfo {
    pub kind: OperandKind,
    pub class: Option<ClassId>,
    pub tied_def: Option<u16>,
    pub early_clobber: bool,
    pub predicate: bool,
    /// A def that may be `$noreg`, like the `$cpsr` of an ARM instruction.
    pub optional_def: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperandKind {
    Register,
    Immediate,
    Memory,
    PcRelative,
    /// A register of a generic instruction.
    Generic,
    /// Unknown, or a kind of the target's own, such as "register or constant".
    Other,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub struct OpcodeFlags: u32 {
        const VARIADIC = 1;
        const VARIADIC_DEFS = 1 << 1;
        const TERMINATOR = 1 << 2;
        const BRANCH = 1 << 3;
        const INDIRECT_BRANCH = 1 << 4;
        const BARRIER = 1 << 5;
        const RETURN = 1 << 6;
        const CALL = 1 << 7;
        const MAY_LOAD = 1 << 8;
        const MAY_STORE = 1 << 9;
        const SIDE_EFFECTS = 1 << 10;
        const COMMUTABLE = 1 << 11;
        const PREDICABLE = 1 << 12;
        const REMATERIALIZABLE = 1 << 13;
        const CHEAP_AS_MOVE = 1 << 14;
        const MOVE_IMMEDIATE = 1 << 15;
        const MOVE_REGISTER = 1 << 16;
        const COMPARE = 1 << 17;
        const SELECT = 1 << 18;
        const CONVERTIBLE_TO_THREE_ADDRESS = 1 << 19;
        const CONVERGENT = 1 << 20;
        const PSEUDO = 1 << 21;
        /// Emits no code.
        const META = 1 << 22;
        /// A `G_` opcode.
        const GENERIC = 1 << 23;
        const DELAY_SLOT = 1 << 24;
        const MAY_RAISE_FP_EXCEPTION = 1 << 25;
        /// Opens and closes the stack frame of a call. A table of format version 1 lacks these.
        const FRAME_SETUP = 1 << 26;
        const FRAME_DESTROY = 1 << 27;
    }
}

impl ClassInfo {
    #[inline]
    pub fn contains(&self, reg: PhysReg) -> bool {
        self.regs.binary_search(&reg).is_ok()
    }

    /// Whether `other` is this class or one of its sub-classes.
    #[inline]
    pub fn includes(&self, other: ClassId) -> bool {
        self.sub_classes.binary_search(&other).is_ok()
    }

    /// Whether all its registers have the part.
    #[inline]
    pub fn has_part(&self, index: SubRegIdx) -> bool {
        super::look_up(&self.parts, index).is_some()
    }

    /// The smallest class that holds this part of all its registers.
    #[inline]
    pub fn part_class(&self, index: SubRegIdx) -> Option<ClassId> {
        super::look_up(&self.parts, index).flatten()
    }
}
