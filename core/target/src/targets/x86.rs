//! x86, in 32 and 64 bits.

use mirfuzz_ir::inst;

use super::{AfterJump, Description, read};
use crate::processor::processor;

pub static DESCRIPTION: Description = Description {
    name: "x86-64",
    triples: &["x86", "amd64", "i386", "i486", "i586", "i686"],
    processors: &[
        processor!("x86-64", "x86_64", "", ""),
        processor!("i686", "i686", "", "+sse2", "i386", "i486", "i586", "i686"),
    ],
    has_waves: false,
    has_stable_lanes: false,
    has_optional_lanes: false,
    copies_keep_width: false,
    is_reserved_somewhere: |_, number| number >= Some(16),
    is_plain_branch: |function, inst| {
        matches!(function.names.opcode(inst.opcode), "JMP_1" | "JCC_1")
            && !inst.uses().any(|flags| flags.is_undef())
    },
    after_jump: AfterJump::IgnoresBranches,
    usual_branches: |_, target, to| {
        let (jump, branch) = (target.opcode_named("JMP_1")?, target.opcode_named("JCC_1")?);
        let flags = read(target, "eflags")?.implicit();
        Some((inst![jump, to], inst![branch, to, 4, flags]))
    },
};
