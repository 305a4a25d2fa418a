//! 64-bit ARM.

use super::{Facts, UNKNOWN};

pub const FACTS: Facts = Facts {
    low_half: Some("sub_32"),
    nests: true,
    zeroes_above: true,
    orders_parts_by_name: true,
    flags: Some("nzcv"),
    link: Some("lr"),
    zero: &["wzr", "xzr"],
    observers: &["HINT", "NOP"],
    whole_moves: &["ORR_ZZZ"],
    table_readers: &["JumpTableDest8", "JumpTableDest16", "JumpTableDest32"],
    markers: &[
        "SEH_AddFP",
        "SEH_AllocZ",
        "SEH_EpilogEnd",
        "SEH_EpilogStart",
        "SEH_PACSignLR",
        "SEH_PrologEnd",
        "SEH_SaveAnyRegQP",
        "SEH_SaveAnyRegQPX",
        "SEH_SaveFPLR",
        "SEH_SaveFPLR_X",
        "SEH_SaveFReg",
        "SEH_SaveFRegP",
        "SEH_SaveFRegP_X",
        "SEH_SaveFReg_X",
        "SEH_SavePReg",
        "SEH_SaveReg",
        "SEH_SaveRegP",
        "SEH_SaveRegP_X",
        "SEH_SaveReg_X",
        "SEH_SaveZReg",
        "SEH_SetFP",
        "SEH_StackAlloc",
        "SEH_Nop",
    ],
    ..UNKNOWN
};
