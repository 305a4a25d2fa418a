//! x86.

use super::{Facts, UNKNOWN};

pub const FACTS: Facts = Facts {
    low_half: Some("sub_32bit"),
    nests: true,
    pushed_bytes: Some(2),
    narrows_operands: true,
    flags: Some("eflags"),
    bookkeeping: &["ssp", "rip", "eip"],
    stacked: &["fp0", "fp1", "fp2", "fp3", "fp4", "fp5", "fp6"],
    frame_address_object: Some(8),
    stack_borrowers: &["MOVPC32r"],
    observers: &["NOOP"],
    plain_load: Some("MOV8rm"),
    may_need_more_alignment: |bytes, alignment| bytes >= 16 && alignment < bytes,
    divisions: &[
        "DIV8r", "DIV16r", "DIV32r", "DIV64r", "IDIV8r", "IDIV16r", "IDIV32r", "IDIV64r",
    ],
    markers: &[
        "SEH_BeginEpilogue",
        "SEH_EndEpilogue",
        "SEH_EndPrologue",
        "SEH_Epilogue",
        "SEH_PushFrame",
        "SEH_PushReg",
        "SEH_SaveReg",
        "SEH_SaveXMM",
        "SEH_SetFrame",
        "SEH_StackAlign",
        "SEH_StackAlloc",
    ],
    ..UNKNOWN
};
