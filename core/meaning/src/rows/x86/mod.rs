//! x86. A *place* is a register operand or the five operands of an address, so that one
//! description serves an instruction and the forms that a load or store is folded into.

mod integer;
mod shifts;
mod vector;
mod widening;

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
            Self::Memory(index) => Some(b.load(address(b, index, b.pointer_bits())?, bits)),
        }
    }

    fn set<'b>(self, b: B<'b>, value: Term<'b>) -> Option<()> {
        match self {
            Self::Register(index) => b.write(index, value, above(value)),
            Self::Memory(index) => b.store(address(b, index, b.pointer_bits())?, value),
        }
    }
}

pub fn add(rows: &mut Rows) {
    integer::add(rows);
    shifts::add(rows);
    vector::add(rows);
    widening::add(rows);
    for bits in [32, 64] {
        stack(rows, bits);
        calls(rows, bits);
    }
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
    // Without an index no scale is encoded, and LLVM leaves a zero there at times.
    let scale = match b.is_no_register(index) {
        true => b
            .imm(first + 1, ..)
            .filter(|n| matches!(n, 1 | 2 | 4 | 8))?,
        false => b.field(first + 1, |n| matches!(n, 1 | 2 | 4 | 8))?,
    };
    if b.register_name(base) == Some("rip") {
        b.is_no_register(index).then_some(())?;
        let entry = || b.got_entry(displacement, "x86-gotpcrel");
        return Some(b.symbol(displacement, "", 64).or_else(entry)?.low(bits));
    }
    let mut sum = b.constant(bits, 0);
    if b.is_stack_object(base) {
        sum = b.base(base, b.pointer_bits())?.zext(bits);
    } else if !b.is_no_register(base) {
        sum = b.read(base, bits)?;
    }
    if !b.is_no_register(index) {
        sum = sum + (b.read(index, bits)? << i64::from(scale.ilog2()));
    }
    let number = || Some(b.constant(bits, b.imm(displacement, -1 << 31..1 << 31)?));
    let symbol = b.symbol(displacement, "", b.pointer_bits());
    Some(sum + symbol.map(|symbol| symbol.zext(bits)).or_else(number)?)
}

/// An immediate for an operation of this width. It has at most 32 bits, and may be a symbol.
fn immediate(b: B<'_>, index: usize, bits: u32) -> Option<Term<'_>> {
    if let Some(symbol) = b.symbol(index, "", b.pointer_bits()).filter(|_| bits >= 32) {
        return Some(symbol.zext(bits));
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

fn stack(rows: &mut Rows, bits: u32) {
    let (pointer, bytes) = (if bits == 64 { "rsp" } else { "esp" }, i64::from(bits / 8));
    let push = move |value: Term| {
        let top = value.b.read_implicit(pointer, bits)? - bytes;
        value.b.write_implicit(pointer, top, Above::Kept)?;
        value.b.store(top, value)
    };
    let full = if bits == 64 { "i32" } else { "i" };
    rows.add(format!("PUSH{bits}r"), move |b| push(b.read(0, bits)?));
    rows.add(format!("PUSH{bits}rmm"), move |b| {
        push(Place::Memory(0).get(b, bits)?)
    });
    rows.add(format!("PUSH{bits}{full}"), move |b| {
        push(immediate(b, 0, bits)?)
    });
    rows.add(format!("PUSH{bits}i8"), move |b| {
        push(b.constant(bits, b.imm(0, -128..128)?))
    });
    rows.add(format!("POP{bits}r"), move |b| {
        let top = b.read_implicit(pointer, bits)?;
        b.write_implicit(pointer, top + bytes, Above::Kept)?;
        set(b, b.load(top, bits))
    });
}

fn calls(rows: &mut Rows, bits: u32) {
    let mode = if bits == 64 { "64" } else { "" };
    let callee = move |b: B| {
        Some(
            b.symbol(0, "", bits)
                .or_else(|| b.symbol(0, "x86-plt", bits))?
                .id,
        )
    };
    rows.add(format!("CALL{mode}pcrel32"), move |b| {
        b.go(Control::Call(callee(b)?))
    });
    rows.add(format!("TAILJMPd{mode}"), move |b| {
        b.go(Control::TailCall(callee(b)?))
    });
    rows.add(format!("TAILJMPd{mode}_CC"), move |b| {
        b.only_if(condition(b, 1)?);
        b.go(Control::TailCall(callee(b)?))
    });
    // The immediate after the target is an adjustment of the stack.
    rows.add(format!("TCRETURNdi{mode}"), move |b| {
        b.imm_is(1, 0)?;
        b.go(Control::TailCall(callee(b)?))
    });
    rows.add(format!("TCRETURNdi{mode}cc"), move |b| {
        b.imm_is(1, 0)?;
        b.only_if(condition(b, 2)?);
        b.go(Control::TailCall(callee(b)?))
    });
    for (form, place) in Place::either(0) {
        let target = move |b: B| Some(place.get(b, bits)?.id);
        rows.add(format!("JMP{bits}{form}"), move |b| {
            b.go(Control::IndirectJump(target(b)?))
        });
        rows.add(format!("CALL{bits}{form}"), move |b| {
            b.go(Control::Call(target(b)?))
        });
        rows.add(format!("TAILJMP{form}{mode}"), move |b| {
            b.go(Control::TailCall(target(b)?))
        });
        rows.add(format!("TCRETURN{form}i{mode}"), move |b| {
            b.imm_is(place.end(), 0)?;
            b.go(Control::TailCall(target(b)?))
        });
    }
    rows.add(format!("RET{bits}"), |b| b.go(Control::Return(None)));
}

fn control(rows: &mut Rows) {
    // Instruction selection leaves these for branches.
    for (class, bits) in [
        ("GR8", 8),
        ("GR16", 16),
        ("GR32", 32),
        ("FR32", 32),
        ("FR64", 64),
        ("VR128", 128),
    ] {
        rows.add(format!("CMOV_{class}"), move |b| {
            let chosen = condition(b, 3)?.select(b.read(2, bits)?, b.read(1, bits)?);
            b.write(0, chosen, Above::Undefined)
        });
    }
    rows.add("JMP_1", |b| b.jump(0));
    rows.add("JCC_1", |b| b.jump_if(condition(b, 1)?, 0));
    rows.add("RET", |b| {
        b.imm_is(0, 0)?;
        b.go(Control::Return(None))
    });
    for name in ["NOOP", "ENDBR64"] {
        rows.add(name, |_| Some(()));
    }
}
