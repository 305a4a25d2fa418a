//! AMD GPUs. The pseudos of divergent control flow are in `lower/wave.rs`.

use super::{Facts, UNKNOWN};

pub const FACTS: Facts = Facts {
    cell_bits: 32,
    fine_cell_bits: 16,
    link: Some("sgpr30_sgpr31"),
    position_reader: Some("S_GETPC_B64"),
    exec: Some("exec"),
    truth: Some("scc"),
    is_per_thread: |name| name.starts_with("vgpr") || name.starts_with("agpr"),
    zero: &["sgpr_null", "sgpr_null64"],
    bookkeeping: &["flat_scr", "private_rsrc_reg", "sp_reg", "fp_reg"],
    truth_class: Some("vreg_1"),
    synonyms: &[
        ("SI_SPILL_S32_TO_VGPR", "V_WRITELANE_B32"),
        ("SI_RESTORE_S32_FROM_VGPR", "V_READLANE_B32"),
    ],
    observers: &["S_NOP"],
    whole_moves: &["PRED_COPY"],
    constant_spaces: &[4, 6],
    ..UNKNOWN
};
