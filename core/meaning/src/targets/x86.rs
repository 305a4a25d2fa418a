//! x86.

use super::{Facts, UNKNOWN};

pub const FACTS: Facts = Facts {
    low_half: Some("sub_32bit"),
    nests: true,
    narrows_operands: true,
    flags: Some("eflags"),
    bookkeeping: &["ssp", "rip", "eip"],
    observers: &["NOOP"],
    plain_load: Some("MOV8rm"),
    ..UNKNOWN
};
