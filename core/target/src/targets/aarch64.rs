//! 64-bit ARM.

use mirfuzz_ir::inst;

use super::{AfterJump, Description, is_direct_branch, read};
use crate::processor::processor;

pub static DESCRIPTION: Description = Description {
    name: "aarch64",
    triples: &["aarch64", "arm64"],
    processors: &[processor!("aarch64", "aarch64", "", "")],
    has_waves: false,
    has_stable_lanes: false,
    has_optional_lanes: true,
    copies_keep_width: false,
    is_reserved_somewhere: |file, number| {
        matches!(
            (file, number),
            ("x" | "w", Some(1..)) | ("ffr" | "vg" | "fpmr" | "zt", _)
        ) || file.starts_with("za")
    },
    is_plain_branch: is_direct_branch,
    after_jump: AfterJump::GivesUp,
    usual_branches: |_, target, to| {
        let (jump, branch) = (target.opcode_named("B")?, target.opcode_named("Bcc")?);
        let flags = read(target, "nzcv")?.implicit();
        Some((inst![jump, to], inst![branch, 0, to, flags]))
    },
};
