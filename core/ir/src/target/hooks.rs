//! What a target's hooks answered when the extractor handed them instructions.
//!
//! An opcode here is a position in [`super::Table::opcodes`]; [`super::Target::opcode_at`] gives
//! its id. A table of format version 1 has no answers.

use serde::{Deserialize, Serialize};

use crate::{ClassId, PhysReg};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Hooks {
    /// Sorted by opcode.
    pub commutations: Vec<Commutation>,
    pub folds: Vec<Fold>,
    pub spills: Vec<Spill>,
    pub stack_pointer: Option<PhysReg>,
    /// The `offset` of a stack object, less this, is its distance from the stack pointer on entry.
    pub local_area_offset: i32,
    pub stack_alignment: u32,
}

/// Two operands that may change places, if the opcode and the immediates change as well.
#[derive(Debug, Serialize, Deserialize)]
pub struct Commutation {
    pub opcode: u32,
    pub operands: [u8; 2],
    pub becomes: u32,
    pub immediates: Immediates,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Immediates {
    /// These pairs of operands change places, and the others stay.
    Exchanged(Vec<[u8; 2]>),
    /// One is a control byte, which must be the first of a pair in `values` and becomes the second.
    Mapped {
        operand: u8,
        values: Vec<[u8; 2]>,
        /// If not, the other immediates must be zero.
        others_free: bool,
    },
}

/// An opcode that does to memory what another does to a register.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fold {
    pub opcode: u32,
    pub unfolded: u32,
    /// Where the address starts, and where the register stands.
    pub first: u8,
    /// Two for a def and the use that is tied to it.
    pub registers: u8,
    pub address_operands: u8,
    /// Several opcodes may fold into one. LLVM unfolds it into this one.
    pub is_inverse: bool,
}

/// An opcode with which LLVM spills or reloads a whole register.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spill {
    pub opcode: u32,
    /// The places of the two operands.
    pub register: u8,
    pub slot: u8,
    /// The largest class that it serves, and the size of that class's slots.
    pub class: ClassId,
    pub bytes: u32,
    /// Its explicit immediates, in order.
    pub immediates: Vec<i64>,
}
