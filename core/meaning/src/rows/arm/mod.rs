//! Thumb2 with its 16-bit encodings, and ARM mode.
//!
//! Rows leave the predicate to [`predicate`], which runs after each of them.

mod integer;
mod memory;
mod vector;

use mirfuzz_ir::Reg;
use mirfuzz_target::Arch;

use super::builder::B;
use super::common::arm_condition;
use super::term::Term;
use super::{Above, Control, Rows};

const ALWAYS: u32 = 14;

pub fn add(rows: &mut Rows) {
    integer::add(rows);
    memory::add(rows);
    vector::add(rows);
    control(rows);
}

/// Makes the predicate the guard, unless the row has taken it as data.
pub fn predicate(b: B) -> Option<()> {
    let first = b.info.operands.iter().position(|operand| operand.predicate);
    let Some(first) = first.filter(|&at| b.arch == Arch::Thumb2 && !b.is_explained(at)) else {
        return Some(());
    };
    let holds = condition(b, first)?;
    if holds.as_constant().is_none() {
        b.only_if(holds);
    }
    Some(())
}

/// A condition code, and the `$cpsr` or `$noreg` after it.
fn condition(b: B<'_>, index: usize) -> Option<Term<'_>> {
    let code = b.field_in(index, 0..=ALWAYS.into())? as u32;
    let names_flags = b.register_name(index + 1) == Some("cpsr");
    (names_flags || code == ALWAYS && b.is_no_register(index + 1)).then_some(())?;
    arm_condition(b, code)
}

fn set(b: B, index: usize, value: Term) -> Option<()> {
    b.write(index, value, Above::Kept)
}

fn read(b: B<'_>, index: usize) -> Option<Term<'_>> {
    b.read(index, 32)
}

/// Sets the flags, unless the opcode has an operand that says not to.
fn set_flags<'b>(b: B<'b>, flags: impl FnOnce() -> [Term<'b>; 4]) -> Option<()> {
    let optional = b.info.operands.iter().position(|info| info.optional_def);
    match optional {
        Some(index) if b.operand(index)?.as_reg()?.reg == Reg::None => Some(()),
        _ => b.set_flags(flags),
    }
}

fn control(rows: &mut Rows) {
    for name in ["t2B", "t2Bcc", "tB", "tBcc", "B", "Bcc"] {
        rows.add(name, |b| b.jump(0));
    }
    for (name, inverted) in [("tCBZ", 0), ("tCBNZ", 1)] {
        rows.add(name, move |b| {
            b.jump_if(read(b, 0)?.equals(0) ^ inverted, 1)
        });
    }
    for name in ["tBX_RET", "BX_RET", "MOVPCLR"] {
        rows.add(name, |b| {
            b.go(Control::Return(Some(b.read_unnamed("lr", 32)?.id)))
        });
    }
    let (call, tail_call): (fn(_) -> _, fn(_) -> _) = (Control::Call, Control::TailCall);
    // The opcodes with a symbol and with a register, and the operand that holds it.
    let calls = [
        ("tBL", "tBLXr", 2, call),
        ("BL", "BLX", 0, call),
        ("BL_pred", "BLX_pred", 0, call),
        ("tTAILJMPdND", "tTAILJMPr", 0, tail_call),
        ("TAILJMPd", "TAILJMPr", 0, tail_call),
    ];
    for (direct, indirect, index, control) in calls {
        rows.add(direct, move |b| b.go(control(b.symbol(index, "", 32)?.id)));
        rows.add(indirect, move |b| b.go(control(read(b, index)?.id)));
    }
    rows.add("TCRETURNdi", |b| {
        b.imm_is(1, 0)?;
        b.go(Control::TailCall(b.symbol(0, "", 32)?.id))
    });
    rows.add("TCRETURNri", |b| {
        b.imm_is(1, 0)?;
        b.go(Control::TailCall(read(b, 0)?.id))
    });
    // Only `nop`.
    for name in ["tHINT", "t2HINT", "HINT"] {
        rows.add(name, |b| b.imm_is(0, 0));
    }
}
