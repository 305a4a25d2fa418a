//! AMD GPUs of the GCN, CDNA and RDNA families.

use mirfuzz_ir::{inst, op};

use super::{AfterJump, Description, read};
use crate::processor::processor;

pub static DESCRIPTION: Description = Description {
    name: "amdgpu",
    triples: &["amdgcn"],
    processors: &[
        processor!("amdgpu", "amdgcn", "gfx900", ""),
        processor!(
            "amdgpu-cdna",
            "amdgcn",
            "gfx942",
            "",
            "gfx908",
            "gfx90a",
            "gfx94",
            "gfx95"
        ),
        processor!(
            "amdgpu-rdna",
            "amdgcn",
            "gfx1100",
            "",
            "gfx10",
            "gfx11",
            "gfx12",
            "gfx13"
        ),
    ],
    has_waves: true,
    has_stable_lanes: true,
    has_optional_lanes: false,
    copies_keep_width: true,
    is_reserved_somewhere: |file, number| {
        matches!(
            (file, number),
            ("vgpr", Some(24..)) | ("sgpr", Some(64..)) | ("agpr", _)
        )
    },
    is_plain_branch: |_, inst| {
        matches!(
            inst.opcode,
            op::S_BRANCH
                | op::S_CBRANCH_SCC0
                | op::S_CBRANCH_SCC1
                | op::S_CBRANCH_VCCZ
                | op::S_CBRANCH_VCCNZ
                | op::S_CBRANCH_EXECZ
                | op::S_CBRANCH_EXECNZ
        )
    },
    after_jump: AfterJump::IgnoresAll,
    usual_branches: |_, target, to| {
        let scc = read(target, "scc")?.implicit();
        Some((inst![op::S_BRANCH, to], inst![op::S_CBRANCH_SCC1, to, scc]))
    },
};
