//! RISC-V, in 32 and 64 bits.

use mirfuzz_ir::inst;

use super::{AfterJump, Description, is_direct_branch, read};
use crate::processor::processor;

pub static DESCRIPTION: Description = Description {
    name: "riscv64",
    triples: &["riscv"],
    processors: &[
        processor!("riscv64", "riscv64", "", "+m,+a,+f,+d,+c,+v"),
        processor!("riscv32", "riscv32", "", "+m,+a,+f,+d,+c,+v", "riscv32"),
    ],
    has_waves: false,
    has_stable_lanes: false,
    has_optional_lanes: true,
    copies_keep_width: false,
    is_reserved_somewhere: |file, number| matches!((file, number), ("x", Some(5..=9 | 16..))),
    is_plain_branch: is_direct_branch,
    after_jump: AfterJump::GivesUp,
    usual_branches: |_, target, to| {
        let jump = target.opcode_named("PseudoBR")?;
        let branch = target.opcode_named("BNE")?;
        let (value, zero) = (read(target, "x10")?, read(target, "x0")?);
        Some((inst![jump, to], inst![branch, value, zero, to]))
    },
};
