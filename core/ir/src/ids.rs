//! Typed ids. All are small dense integers, whatever numbers a file uses.

use index_vec::define_index_type;

define_index_type! {
    /// A virtual register: an index into [`crate::Function::vregs`].
    pub struct VReg = u32;
}

define_index_type! {
    /// A block's position in the layout, so `id + 1` is where it falls through to.
    pub struct BlockId = u32;
}

define_index_type! {
    /// An index into [`crate::Function::stack`].
    pub struct StackId = u32;
}

define_index_type! {
    /// An opcode. Those in [`crate::op`] have the same id under every table.
    pub struct Opcode = u32;
}

define_index_type! {
    /// A physical register.
    pub struct PhysReg = u32;
}

define_index_type! {
    /// A register unit: two physical registers overlap if they share one.
    pub struct Unit = u32;
}

define_index_type! {
    /// A sub-register index such as `sub0_sub1`.
    pub struct SubRegIdx = u16;
}

define_index_type! {
    /// A register class, or a register bank.
    pub struct ClassId = u16;
}

define_index_type! {
    /// A named register mask such as `csr_aapcs`.
    pub struct MaskId = u16;
}

/// Where an instruction stands. An edit of its block outdates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstRef {
    pub block: BlockId,
    pub index: usize,
}
