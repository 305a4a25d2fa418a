//! Arithmetic on general registers.

use super::super::builder::B;
use super::super::common::*;
use super::super::term::Term;
use super::super::{Rows, Unary};
use super::{WIDTHS, condition, page_offset, set};

/// Reads the second input, from operand 2 on, at a width.
type Form = for<'b> fn(B<'b>, u32) -> Option<Term<'b>>;

pub fn add(rows: &mut Rows) {
    for (size, bits) in WIDTHS {
        sums(rows, size, bits);
        logic(rows, size, bits);
        constants(rows, size, bits);
        bit_fields(rows, size, bits);
        products(rows, size, bits);
        conditionals(rows, size, bits);
    }
}

/// `kinds` is how many of `lsl`, `lsr`, `asr` and `ror` the opcode has.
fn shifted(b: B<'_>, bits: u32, kinds: u32) -> Option<Term<'_>> {
    let (value, shifter) = (b.read(2, bits)?, b.imm_below(3, kinds << 6)?);
    let amount = i64::from(Some(shifter & 63).filter(|&amount| amount < bits)?);
    Some(match shifter >> 6 {
        0 => value << amount,
        1 => value >> amount,
        2 => value.sar(amount),
        _ => value.ror(amount),
    })
}

/// `whole` tells whether the opcode is the one for inputs of 64 bits.
fn extended(b: B<'_>, bits: u32, whole: bool) -> Option<Term<'_>> {
    let code = b.imm_below(3, 64)?;
    let (from, signed, amount) = (8 << (code >> 3 & 3), code & 32 != 0, code & 7);
    (amount <= 4 && (from == 64) == whole).then_some(())?;
    Some(b.read(2, from)?.extend(bits, signed) << i64::from(amount))
}

fn sum_immediate(b: B<'_>, bits: u32) -> Option<Term<'_>> {
    let shift = b.field(3, |shift| matches!(shift, 0 | 12))?;
    Some(b.constant(bits, b.field_in(2, 0..4096)? << shift))
}

fn sums(rows: &mut Rows, size: &str, bits: u32) {
    let forms: [(&str, Form); 5] = [
        ("ri", sum_immediate),
        ("rr", |b, bits| b.read(2, bits)),
        ("rs", |b, bits| shifted(b, bits, 3)),
        ("rx", |b, bits| extended(b, bits, false)),
        ("rx64", |b, bits| extended(b, bits, true)),
    ];
    fn finish<'b>(b: B<'b>, sum: Sum<'b>, sets_flags: bool) -> Option<()> {
        if sets_flags {
            b.set_flags(|| sum.nzcv())?;
        }
        set(b, 0, sum.result)
    }
    for (s, sets_flags) in [("", false), ("S", true)] {
        for (name, with_carry, subtracts) in [("ADD", "ADC", false), ("SUB", "SBC", true)] {
            for (form, input) in forms.into_iter().take(if bits == 64 { 5 } else { 4 }) {
                let opcode = format!("{name}{s}{size}{form}");
                let takes_symbols = opcode == "ADDXri";
                rows.add(opcode, move |b| {
                    let symbol = takes_symbols.then(|| page_offset(b, 2)).flatten();
                    let right = match symbol {
                        Some(offset) => b.imm_is(3, 0).map(|()| offset)?,
                        None => input(b, bits)?,
                    };
                    let sum = Sum::new(b.base(1, bits)?, right, subtracts, None);
                    finish(b, sum, sets_flags)
                });
            }
            rows.add(format!("{with_carry}{s}{size}r"), move |b| {
                let sum = Sum::with_arm_carry(b.read(1, bits)?, b.read(2, bits)?, subtracts)?;
                finish(b, sum, sets_flags)
            });
        }
    }
}

/// A run of ones, rotated within an element, which is repeated.
fn logical_immediate(b: B<'_>, bits: u32) -> Option<Term<'_>> {
    let code = b.imm_below(2, 1 << 13)?;
    let element = 1 << (code >> 12 << 6 | !code & 63).checked_ilog2()?;
    let (run, rotation) = (code & (element - 1), code >> 6 & 63);
    (element <= bits && run + 1 < element && rotation < element).then_some(())?;
    let ones = b.constant(element, (u64::MAX >> (63 - run)) as i64);
    Some(ones.ror(i64::from(rotation)).repeat(bits))
}

fn logic(rows: &mut Rows, size: &str, bits: u32) {
    let forms: [(&str, Form); 3] = [
        ("rr", |b, bits| b.read(2, bits)),
        ("rs", |b, bits| shifted(b, bits, 4)),
        ("ri", logical_immediate),
    ];
    // The name, the operation, how many of the forms it has, and whether it sets flags.
    let operations = [
        ("AND", AND, 3, false),
        ("ANDS", AND, 3, true),
        ("ORR", OR, 3, false),
        ("EOR", XOR, 3, false),
        ("BIC", AND_NOT, 2, false),
        ("BICS", AND_NOT, 2, true),
        ("ORN", OR_NOT, 2, false),
        ("EON", XOR_NOT, 2, false),
    ];
    for (name, op, count, sets_flags) in operations {
        for (form, input) in forms.into_iter().take(count) {
            rows.add(format!("{name}{size}{form}"), move |b| {
                let result = op(b.read(1, bits)?, input(b, bits)?);
                if sets_flags {
                    let clear = b.constant(1, 0);
                    b.set_flags(|| [result.sign(), result.equals(0), clear, clear])?;
                }
                set(b, 0, result)
            });
        }
    }
}

fn constants(rows: &mut Rows, size: &str, bits: u32) {
    let place = move |b: B, index| {
        b.field(index, |shift| {
            shift % 16 == 0 && (0..bits.into()).contains(&shift)
        })
        .map(|it| it as u32)
    };
    for (name, inverted) in [("MOVZ", 0), ("MOVN", -1)] {
        rows.add(format!("{name}{size}i"), move |b| {
            let value = b.field_in(1, 0..0x1_0000)? << place(b, 2)?;
            set(b, 0, b.constant(bits, value ^ inverted))
        });
    }
    rows.add(format!("MOVK{size}i"), move |b| {
        let part = b.constant(16, b.field_in(2, 0..0x1_0000)?);
        set(b, 0, b.read(1, bits)?.insert(place(b, 3)?, part))
    });
    rows.add(format!("MOVi{bits}imm"), move |b| {
        let value = match bits {
            32 => b.imm(1, -1 << 31..1 << 32)?,
            _ => b.imm(1, ..)?,
        };
        set(b, 0, b.constant(bits, value))
    });
}

fn bit_fields(rows: &mut Rows, size: &str, bits: u32) {
    for (name, signed) in [("UBFM", false), ("SBFM", true)] {
        rows.add(format!("{name}{size}ri"), move |b| {
            let (rotation, top) = (b.imm_below(2, bits)?, b.imm_below(3, bits)?);
            let (source, left) = (b.read(1, bits)?, i64::from(bits - rotation));
            let result = match (top + 1 == bits, signed) {
                (true, false) => source >> i64::from(rotation),
                (true, true) => source.sar(i64::from(rotation)),
                _ if top + 1 == rotation => source << left,
                _ if top < rotation => source.low(top + 1).extend(bits, signed) << left,
                _ => (source.slice(rotation, top + 1 - rotation)).extend(bits, signed),
            };
            set(b, 0, result)
        });
    }
    rows.add(format!("BFM{size}ri"), move |b| {
        let (old, source) = (b.read(1, bits)?, b.read(2, bits)?);
        let (rotation, top) = (b.imm_below(3, bits)?, b.imm_below(4, bits)?);
        let result = match top < rotation {
            true => old.insert(bits - rotation, source.low(top + 1)),
            false => old.insert(0, source.slice(rotation, top + 1 - rotation)),
        };
        set(b, 0, result)
    });
    rows.add(format!("EXTR{size}rri"), move |b| {
        let both = b.read(2, bits)?.concat(b.read(1, bits)?);
        set(b, 0, both.slice(b.imm_below(3, bits)?, bits))
    });
    let unary: [(&str, Op1); 4] = [
        ("CLZ", |a| a.unary(Unary::LeadingZeros)),
        ("RBIT", |a| a.unary(Unary::ReverseBits)),
        ("REV", |a| a.reverse(8)),
        ("REV16", |a| a.map(16, |half| half.reverse(8))),
    ];
    for (name, op) in unary {
        rows.add(format!("{name}{size}r"), move |b| {
            set(b, 0, op(b.read(1, bits)?))
        });
    }
}

fn products(rows: &mut Rows, size: &str, bits: u32) {
    let binary: [(&str, Op2); 6] = [
        ("LSLV", SHIFT_LEFT),
        ("LSRV", SHIFT_RIGHT),
        ("ASRV", SHIFT_RIGHT_SIGNED),
        ("RORV", ROTATE_RIGHT),
        ("UDIV", |a, b| b.equals(0).select(b, DIV(a, b))),
        ("SDIV", |a, b| b.equals(0).select(b, DIV_SIGNED(a, b))),
    ];
    for (name, op) in binary {
        rows.add(format!("{name}{size}r"), move |b| {
            set(b, 0, op(b.read(1, bits)?, b.read(2, bits)?))
        });
    }
    for (name, op) in [("MADD", ADD), ("MSUB", SUB)] {
        rows.add(format!("{name}{size}rrr"), move |b| {
            let product = b.read(1, bits)? * b.read(2, bits)?;
            set(b, 0, op(b.read(3, bits)?, product))
        });
    }
    if bits == 32 {
        return;
    }
    for (sign, signed, high) in [("U", false, MUL_HIGH), ("S", true, MUL_HIGH_SIGNED)] {
        for (name, op) in [("MADDL", ADD), ("MSUBL", SUB)] {
            rows.add(format!("{sign}{name}rrr"), move |b| {
                let factor = |index| Some(b.read(index, 32)?.extend(64, signed));
                set(b, 0, op(b.read(3, 64)?, factor(1)? * factor(2)?))
            });
        }
        rows.add(format!("{sign}MULHrr"), move |b| {
            set(b, 0, high(b.read(1, 64)?, b.read(2, 64)?))
        });
    }
}

/// The flags of a conditional comparison: those of operand 2 if the condition fails.
pub fn set_flags_if<'b>(b: B<'b>, flags: impl FnOnce() -> [Term<'b>; 4]) -> Option<()> {
    let (otherwise, holds) = (b.imm(2, 0..16)?, condition(b, 3)?);
    b.set_flags(|| {
        let flags = flags();
        [0, 1, 2, 3].map(|n| holds.select(flags[n], b.constant(1, otherwise >> (3 - n))))
    })
}

fn conditionals(rows: &mut Rows, size: &str, bits: u32) {
    let otherwise: [(&str, Op1); 4] = [
        ("CSEL", |a| a),
        ("CSINC", |a| a + 1),
        ("CSINV", |a| !a),
        ("CSNEG", |a| -a),
    ];
    for (name, op) in otherwise {
        rows.add(format!("{name}{size}r"), move |b| {
            let (yes, no) = (b.read(1, bits)?, op(b.read(2, bits)?));
            set(b, 0, condition(b, 3)?.select(yes, no))
        });
    }
    let forms: [(&str, Form); 2] = [
        ("r", |b, bits| b.read(1, bits)),
        ("i", |b, bits| Some(b.constant(bits, b.imm(1, 0..32)?))),
    ];
    for (name, subtracts) in [("CCMN", false), ("CCMP", true)] {
        for (form, input) in forms {
            rows.add(format!("{name}{size}{form}"), move |b| {
                let sum = Sum::new(b.read(0, bits)?, input(b, bits)?, subtracts, None);
                set_flags_if(b, || sum.nzcv())
            });
        }
    }
}
