//! 32-bit ARM.

use super::{Facts, UNKNOWN};

pub const FACTS: Facts = Facts {
    cell_bits: 32,
    fine_cell_bits: 32,
    flags: Some("cpsr"),
    link: Some("lr"),
    platform_register: Some("r9"),
    program_counter: Some("pc"),
    bookkeeping: &["itstate"],
    predication: Some(("t2IT", 14)),
    narrow_opcodes_set_flags: true,
    observers: &["tHINT", "t2HINT", "HINT"],
    may_need_more_alignment: |bytes, alignment| alignment < bytes.min(4),
    ..UNKNOWN
};
