//! x86-64. A *place* is a register operand or the five operands of an address, so that one
//! description serves an instruction and the forms that a load or store is folded into.

mod integer;
mod shifts;
mod vector;

use super::builder::B;
use super::term::Term;
use super::{Above, Control, Flag, Rows, Unary};

const WIDTHS: [u32; 4] = [8, 16, 32, 64];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Register(usize),
    /// Base, scale, index, displacement and segment, from this operand on.
    Memory(usize),
}

impl Place {
    /// The letter in an opcode, and the place that starts at the operand.
    fn either(index: usize) -> [(&'static str, Self); 2] {
        [("r", Self::Register(index)), ("m", Self::Memory(index))]
    }

    /// The letter in an opcode, and where an instruction that updates a place writes and reads it.
    const UPDATED: [(&'static str, Self, Self); 2] = [
        ("r", Self::Register(0), Self::Register(1)),
        ("m", Self::Memory(0), Self::Memory(0)),
    ];

    /// The operand after it.
    fn end(self) -> usize {
        match self {
            Self::Register(index) => index + 1,
            Self::Memory(index) => index + 5,
        }
    }

    fn get(self, b: B<'_>, bits: u32) -> Option<Term<'_>> {
        match self {
            Self::Register(index) => b.read(index, bits),
            Self::Memory(index) => Some(b.load(address(b, index, 64)?, bits)),
        }
    }

    fn set<'b>(self, b: B<'b>, value: Term<'b>) -> Option<()> {
        match self {
            Self::Register(index) => b.write(index, value, above(value)),
            Self::Memory(index) => b.store(address(b, index, 64)?, value),
        }
    }
}

pub fn add(rows: &mut Rows) {
    integer::add(rows);
    shifts::add(rows);
    vector::add(rows);
    stack(rows);
    control(rows);
}

/// Only a write of 32 bits clears the rest of a general register.
fn above(value: Term) -> Above {
    if value.bits == 32 {
        Above::Zero
    } else {
        Above::Kept
    }
}

fn set<'b>(b: B<'b>, value: Term<'b>) -> Option<()> {
    Place::Register(0).set(b, value)
}

/// The low bits of an address. `LEA64_32r` reads registers whose top halves may be undefined.
fn address(b: B<'_>, first: usize, bits: u32) -> Option<Term<'_>> {
    let (base, index, displacement) = (first, first + 2, first + 3);
    b.is_no_register(first + 4).then_some(())?;
    let scale = b
        .imm(first + 1, ..)
        .filter(|n| matches!(n, 1 | 2 | 4 | 8))?;
    if b.register_name(base) == Some("rip") {
        b.is_no_register(index).then_some(())?;
        let entry = || b.derived_symbol(displacement, "x86-gotpcrel", 64);
        return Some(b.symbol(displacement, "", 64).or_else(entry)?.low(bits));
    }
    let mut sum = b.constant(bits, 0);
    if b.is_stack_object(base) {
        sum = b.base(base, 64)?.low(bits);
    } else if !b.is_no_register(base) {
        sum = b.read(base, bits)?;
    }
    if !b.is_no_register(index) {
        sum = sum + (b.read(index, bits)? << i64::from(scale.ilog2()));
    }
    Some(sum + immediate(b, displacement, 64)?.low(bits))
}

/// An immediate for an operation of this width. It has at most 32 bits, and may be a symbol.
fn immediate(b: B<'_>, index: usize, bits: u32) -> Option<Term<'_>> {
    if let Some(symbol) = b.symbol(index, "", 64).filter(|_| bits >= 32) {
        return Some(symbol.low(bits));
    }
    let range = match bits {
        64 => -1 << 31..1 << 31,
        _ => -1 << (bits - 1)..1 << bits,
    };
    Some(b.constant(bits, b.imm(index, range)?))
}

/// The flags that follow from a result, with a carry and an overflow.
fn flags_of<'b>(result: Term<'b>, carry: Term<'b>, overflow: Term<'b>) -> [Term<'b>; 5] {
    let parity = !result.low(8).unary(Unary::CountOnes).bit(0);
    [result.sign(), result.equals(0), carry, overflow, parity]
}

fn spoil_flags(b: B) -> Option<()> {
    b.set_flags(|| [b.undefined(1); 5])
}

/// An odd code is the inverse of the one before it.
fn condition(b: B<'_>, index: usize) -> Option<Term<'_>> {
    use Flag::*;
    let code = b.imm(index, 0..16)?;
    let less = || Some(b.flag(Negative)? ^ b.flag(Overflow)?);
    let even = match code >> 1 {
        0 => b.flag(Overflow)?,
        1 => b.flag(Carry)?,
        2 => b.flag(Zero)?,
        3 => b.flag(Carry)? | b.flag(Zero)?,
        4 => b.flag(Negative)?,
        5 => b.flag(Parity)?,
        6 => less()?,
        _ => less()? | b.flag(Zero)?,
    };
    Some(even ^ code & 1)
}

fn stack(rows: &mut Rows) {
    fn push<'b>(b: B<'b>, value: Term<'b>) -> Option<()> {
        let top = b.read_implicit("rsp", 64)? - 8;
        b.write_implicit("rsp", top, Above::Kept)?;
        b.store(top, value)
    }
    rows.add("PUSH64r", |b| push(b, b.read(0, 64)?));
    rows.add("PUSH64rmm", |b| push(b, Place::Memory(0).get(b, 64)?));
    rows.add("PUSH64i32", |b| push(b, immediate(b, 0, 64)?));
    rows.add("PUSH64i8", |b| {
        push(b, b.constant(64, b.imm(0, -128..128)?))
    });
    rows.add("POP64r", |b| {
        let top = b.read_implicit("rsp", 64)?;
        b.write_implicit("rsp", top + 8, Above::Kept)?;
        set(b, b.load(top, 64))
    });
}

fn control(rows: &mut Rows) {
    fn callee(b: B<'_>) -> Option<Term<'_>> {
        b.symbol(0, "", 64).or_else(|| b.symbol(0, "x86-plt", 64))
    }
    rows.add("JMP_1", |b| b.jump(0));
    rows.add("JCC_1", |b| b.jump_if(condition(b, 1)?, 0));
    rows.add("CALL64pcrel32", |b| b.go(Control::Call(callee(b)?.id)));
    rows.add("TAILJMPd64", |b| b.go(Control::TailCall(callee(b)?.id)));
    rows.add("TAILJMPd64_CC", |b| {
        b.only_if(condition(b, 1)?);
        b.go(Control::TailCall(callee(b)?.id))
    });
    // The immediate after the target is an adjustment of the stack.
    rows.add("TCRETURNdi64", |b| {
        b.imm_is(1, 0)?;
        b.go(Control::TailCall(callee(b)?.id))
    });
    rows.add("TCRETURNdi64cc", |b| {
        b.imm_is(1, 0)?;
        b.only_if(condition(b, 2)?);
        b.go(Control::TailCall(callee(b)?.id))
    });
    for (form, place) in Place::either(0) {
        let target = move |b: B| Some(place.get(b, 64)?.id);
        rows.add(format!("JMP64{form}"), move |b| {
            b.go(Control::IndirectJump(target(b)?))
        });
        rows.add(format!("CALL64{form}"), move |b| {
            b.go(Control::Call(target(b)?))
        });
        rows.add(format!("TAILJMP{form}64"), move |b| {
            b.go(Control::TailCall(target(b)?))
        });
        rows.add(format!("TCRETURN{form}i64"), move |b| {
            b.imm_is(place.end(), 0)?;
            b.go(Control::TailCall(target(b)?))
        });
    }
    rows.add("RET64", |b| b.go(Control::Return(None)));
    rows.add("RET", |b| {
        b.imm_is(0, 0)?;
        b.go(Control::Return(None))
    });
    for name in ["NOOP", "ENDBR64"] {
        rows.add(name, |_| Some(()));
    }
}
