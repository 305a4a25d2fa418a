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
    ..UNKNOWN
};
