//! AMD GPUs. The pseudos of divergent control flow are in `lower/wave.rs`.

use super::{Facts, UNKNOWN};

pub const FACTS: Facts = Facts {
    cell_bits: 32,
    fine_cell_bits: 16,
    link: Some("sgpr30_sgpr31"),
    position_reader: Some("S_GETPC_B64"),
    exec: Some("exec"),
    narrow_exec: |cpu| cpu.starts_with("gfx1").then_some("exec_lo"),
    truth: Some("scc"),
    is_per_thread: |name| name.starts_with("vgpr") || name.starts_with("agpr"),
    zero: &["sgpr_null", "sgpr_null64"],
    bookkeeping: &["flat_scr", "private_rsrc_reg", "sp_reg", "fp_reg"],
    truth_class: Some("vreg_1"),
    wave_stack: Some("sgpr32"),
    whole_wave: &[
        ("WWM_COPY", "COPY"),
        ("SI_SPILL_WWM_V32_SAVE", "SI_SPILL_V32_SAVE"),
        ("SI_SPILL_WWM_V32_RESTORE", "SI_SPILL_V32_RESTORE"),
        ("SI_SPILL_WWM_AV32_SAVE", "SI_SPILL_AV32_SAVE"),
        ("SI_SPILL_WWM_AV32_RESTORE", "SI_SPILL_AV32_RESTORE"),
    ],
    observers: &["S_NOP"],
    markers: &["SI_MASKED_UNREACHABLE"],
    bank_spills: &["V_ACCVGPR_READ_B32_e64", "V_ACCVGPR_WRITE_B32_e64"],
    whole_moves: &["PRED_COPY"],
    counts_offsets_in_bytes: |cpu| {
        let from_gfx8 = [
            "gfx8", "gfx9", "gfx1", "carrizo", "fiji", "iceland", "polaris", "stoney", "tonga",
        ];
        from_gfx8.iter().any(|start| cpu.starts_with(start))
    },
    constant_spaces: &[4, 6],
    ..UNKNOWN
};
