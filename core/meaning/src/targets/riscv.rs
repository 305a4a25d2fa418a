//! RISC-V.

use super::{Facts, UNKNOWN};

pub const FACTS: Facts = Facts {
    cell_bits: 16,
    fine_cell_bits: 16,
    nests: true,
    link: Some("x1"),
    position_reader: Some("AUIPC"),
    zero: &["x0", "x0_w", "x0_h", "x0_pair"],
    whole_moves: &[
        "VMV1R_V",
        "VMV2R_V",
        "VMV4R_V",
        "VMV8R_V",
        "FSGNJ_D_IN32X",
        "FSGNJ_D_INX",
        "FSGNJ_S_INX",
        "FSGNJ_H_INX",
        "PseudoMV_FPR32INX",
        "PseudoMV_FPR16INX",
    ],
    ..UNKNOWN
};
