//! LLVM Machine IR as data, its text form, and target tables.
//!
//! This crate is internal to mirfuzz: its API may change in any release.
//!
//! A function is plain data that anyone may edit. It needs no target table. With one, the ids of
//! opcodes, registers, classes and sub-register indexes are rows of that table; see [`Names`].

mod block;
pub mod cfg;
mod facts;
mod function;
mod ids;
mod inst;
mod lanes;
mod layout;
mod names;
pub mod op;
mod operand;
mod reserved;
pub mod target;
mod text;
mod unknown;
mod yaml;

pub use block::{Block, LiveIn, Successor};
pub use cfg::Cfg;
pub use function::{Function, FunctionLiveIn, Label, Module, StackObject, Stage, VRegInfo};
pub use ids::{BlockId, ClassId, InstRef, MaskId, Opcode, PhysReg, StackId, SubRegIdx, Unit, VReg};
pub use index_vec::IndexVec;
pub use inst::{Annotations, Inst};
pub use lanes::LaneMask;
pub use names::Names;
pub use operand::{Operand, Reg, RegFlags, RegMask, RegOperand};
pub use reserved::Reserved;
pub use target::Target;
pub use text::{
    FunctionText, MAX_FILE_BYTES, ParseError, Show, SourceLines, dump, embedded_triple, parse,
    parse_with_lines, split,
};
pub use unknown::Unknown;
pub use yaml::{Mapping, Yaml};
