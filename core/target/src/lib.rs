//! What LLVM's tables lack: a description of each target and processor, and the registry of passes.
//!
//! - A *target* is one of LLVM's back ends, named by an [`Arch`] and described by a [`Description`].
//! - A *processor* is a triple, a CPU and features of one target. Each has an embedded table.
//! - A *form* is a property of a function that passes expect, keep or make, such as SSA.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

pub mod passes;
mod processor;
mod targets;

pub use passes::{Form, PassInfo};
pub use processor::Processor;
pub use targets::{AfterJump, Arch, Description, HasArch};
