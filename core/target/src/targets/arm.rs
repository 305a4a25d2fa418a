//! 32-bit ARM: Thumb2, and the ARM instruction set that shares its table.

use mirfuzz_ir::{Function, Reg, RegOperand, inst, op};

use super::{AfterJump, Description, read};
use crate::processor::processor;

pub static DESCRIPTION: Description = Description {
    name: "thumb2",
    triples: &["thumb", "arm"],
    processors: &[
        processor!("thumb2", "thumbv7", "", "+vfp3,+neon"),
        processor!(
            "thumb2-mve",
            "thumbv8.1m.main",
            "",
            "+mve.fp",
            "+mve",
            "cortex-m55",
            "cortex-m85"
        ),
    ],
    has_waves: false,
    has_stable_lanes: true,
    has_optional_lanes: true,
    copies_keep_width: true,
    is_reserved_somewhere: |file, number| {
        matches!((file, number), ("r", Some(6..=11)) | ("d", Some(16..)))
    },
    is_plain_branch: |function, inst| {
        let name = function.names.opcode(inst.opcode);
        matches!(name, "t2B" | "tB" | "B" | "t2Bcc" | "tBcc" | "Bcc")
    },
    after_jump: AfterJump::IgnoresBranches,
    usual_branches: |function, target, to| {
        let cpsr = read(target, "cpsr")?;
        Some(if is_arm_mode(function) {
            let (jump, branch) = (target.opcode_named("B")?, target.opcode_named("Bcc")?);
            (inst![jump, to], inst![branch, to, 0, cpsr])
        } else {
            let always = RegOperand::read(Reg::None);
            (
                inst![op::t2B, to, 14, always],
                inst![op::t2Bcc, to, 0, cpsr],
            )
        })
    },
};

/// Thumb's terminators start with `t`.
fn is_arm_mode(function: &Function) -> bool {
    let mut terminators = function.insts().filter(|inst| function.is_terminator(inst));
    terminators
        .next()
        .is_some_and(|inst| !function.names.opcode(inst.opcode).starts_with('t'))
}
