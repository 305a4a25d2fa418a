//! GlobalISel's opcodes on scalars of up to 64 bits, on targets without waves.
//!
//! An operand is as wide as its type. Where LLVM says that a result is poison, it is undefined.

use mirfuzz_ir::Operand;

use super::builder::B;
use super::common::*;
use super::term::Term;
use super::{Above, Rows};
use crate::annotations::MemoryOperand;

fn bits(b: B, index: usize) -> Option<u32> {
    b.type_width(index).filter(|bits| (1..=64).contains(bits))
}

fn read(b: B<'_>, index: usize) -> Option<Term<'_>> {
    b.read_padded(index, bits(b, index)?)
}

/// An operand of the result's type.
fn input(b: B<'_>, index: usize) -> Option<Term<'_>> {
    read(b, index).filter(|value| Some(value.bits) == bits(b, 0))
}

fn set(b: B, value: Term) -> Option<()> {
    (b.type_width(0)? == value.bits).then(|| b.write(0, value, Above::Undefined))?
}

fn text<'b>(b: B<'b>, index: usize) -> Option<&'b str> {
    match b.operand(index)? {
        Operand::Text(text) => Some(text),
        _ => None,
    }
}

fn padded(value: Term<'_>, bits: u32) -> Term<'_> {
    match bits > value.bits {
        true => value.concat(value.b.undefined(bits - value.bits)),
        false => value.low(bits),
    }
}

pub fn add(rows: &mut Rows) {
    arithmetic(rows);
    conversions(rows);
    memory(rows);
    choices(rows);
}

fn arithmetic(rows: &mut Rows) {
    rows.add("G_CONSTANT", |b| {
        let value = match text(b, 1)?.split_once(' ')?.1 {
            "true" => 1,
            "false" => 0,
            digits => digits.parse::<i128>().ok()? as i64,
        };
        set(b, b.constant(bits(b, 0)?, value))
    });
    let operations: [(&str, Op2); 13] = [
        ("G_ADD", ADD),
        ("G_PTR_ADD", ADD),
        ("G_SUB", SUB),
        ("G_MUL", MUL),
        ("G_UMULH", MUL_HIGH),
        ("G_SMULH", MUL_HIGH_SIGNED),
        ("G_AND", AND),
        ("G_OR", OR),
        ("G_XOR", XOR),
        ("G_UMIN", MIN),
        ("G_UMAX", MAX),
        ("G_SMIN", MIN_SIGNED),
        ("G_SMAX", MAX_SIGNED),
    ];
    for (name, op) in operations {
        rows.add(name, move |b| set(b, op(input(b, 1)?, input(b, 2)?)));
    }
    let divisions: [(&str, Op2); 4] = [
        ("G_UDIV", DIV),
        ("G_SDIV", DIV_SIGNED),
        ("G_UREM", |a, b| a - DIV(a, b) * b),
        ("G_SREM", |a, b| a - DIV_SIGNED(a, b) * b),
    ];
    for (name, op) in divisions {
        rows.add(name, move |b| {
            let (left, right) = (input(b, 1)?, input(b, 2)?);
            let poison = b.undefined(left.bits);
            set(b, right.equals(0).select(poison, op(left, right)))
        });
    }
    let shifts: [(&str, Op2); 3] = [
        ("G_SHL", |a, b| a << b),
        ("G_LSHR", |a, b| a >> b),
        ("G_ASHR", |a, b| a.sar(b)),
    ];
    for (name, op) in shifts {
        rows.add(name, move |b| {
            let (value, amount) = (input(b, 1)?, read(b, 2)?);
            let fits = amount.zext(64).below(i64::from(value.bits));
            let shifted = op(value, amount.zext(value.bits));
            set(b, fits.select(shifted, b.undefined(value.bits)))
        });
    }
}

fn conversions(rows: &mut Rows) {
    for name in ["G_TRUNC", "G_ZEXT", "G_PTRTOINT", "G_INTTOPTR"] {
        rows.add(name, |b| set(b, read(b, 1)?.zext(bits(b, 0)?)));
    }
    rows.add("G_SEXT", |b| set(b, read(b, 1)?.sext(bits(b, 0)?)));
    rows.add("G_ANYEXT", |b| set(b, padded(read(b, 1)?, bits(b, 0)?)));
    rows.add("G_SEXT_INREG", |b| {
        let value = input(b, 1)?;
        let kept = b.imm(2, 1..=value.bits.into())?;
        set(b, value.low(kept as u32).sext(value.bits))
    });
}

/// The bits of the one access that the instruction makes.
fn access_bits(b: B) -> Option<u32> {
    let mut accesses = MemoryOperand::all(b.inst);
    let (bytes, _) = accesses.next()?.size_and_alignment()?;
    let is_whole_bytes = !b.inst.memory().contains("(s1)");
    (accesses.next().is_none() && is_whole_bytes && (1..=64).contains(&bytes))
        .then_some(8 * bytes as u32)
}

fn memory(rows: &mut Rows) {
    rows.add("G_FRAME_INDEX", |b| {
        b.is_stack_object(1)
            .then(|| set(b, b.base(1, bits(b, 0)?)?))?
    });
    rows.add("G_GLOBAL_VALUE", |b| set(b, b.symbol(1, "", bits(b, 0)?)?));
    rows.add("G_LOAD", |b| {
        let (width, loaded) = (b.type_width(0)?, access_bits(b)?);
        (loaded == width || bits(b, 0)? > loaded).then_some(())?;
        set(b, padded(b.load(read(b, 1)?, loaded), width))
    });
    for (name, signed) in [("G_ZEXTLOAD", false), ("G_SEXTLOAD", true)] {
        rows.add(name, move |b| {
            let width = bits(b, 0)?;
            let loaded = access_bits(b).filter(|&loaded| loaded < width)?;
            set(b, b.load(read(b, 1)?, loaded).extend(width, signed))
        });
    }
    rows.add("G_STORE", |b| {
        let stored = access_bits(b)?;
        (b.type_width(0)? == stored || bits(b, 0)? > stored).then_some(())?;
        b.store(read(b, 1)?, b.read_padded(0, stored)?)
    });
}

/// A truth value is 0 or 1, and its lowest bit decides.
fn choices(rows: &mut Rows) {
    rows.add("G_ICMP", |b| {
        let left = read(b, 2)?;
        let right = read(b, 3).filter(|right| right.bits == left.bits)?;
        let holds = match text(b, 1)?.strip_prefix("intpred(")?.strip_suffix(')')? {
            "eq" => left.equals(right),
            "ne" => !left.equals(right),
            "ult" => left.below(right),
            "uge" => !left.below(right),
            "ugt" => right.below(left),
            "ule" => !right.below(left),
            "slt" => left.less(right),
            "sge" => !left.less(right),
            "sgt" => right.less(left),
            "sle" => !right.less(left),
            _ => return None,
        };
        set(b, holds.zext(bits(b, 0)?))
    });
    rows.add("G_SELECT", |b| {
        set(b, read(b, 1)?.bit(0).select(input(b, 2)?, input(b, 3)?))
    });
    rows.add("G_BR", |b| b.jump(0));
    rows.add("G_BRCOND", |b| b.jump_if(read(b, 0)?.bit(0), 1));
}
