//! Shifts, rotations, and operations on single bits.

use super::super::Rows;
use super::super::builder::B;
use super::super::common::*;
use super::super::term::Term;
use super::{Place, WIDTHS, flags_of, set};

/// The last bit that a shift moves out, given its input and a count that is not zero.
const OUT_AT_TOP: Op2 = |input, count| (input << (count - 1)).sign();
const OUT_AT_BOTTOM: Op2 = |input, count| input.sar(count - 1).bit(0);

pub fn add(rows: &mut Rows) {
    for bits in WIDTHS {
        shifts(rows, bits);
        if bits > 8 {
            double_shifts(rows, bits);
            single_bits(rows, bits);
        }
        if bits > 16 {
            bit_manipulation(rows, bits);
        }
    }
}

/// A count of zero keeps all flags, and a rotation keeps those that tell of the result.
fn set_shift_flags<'b>(
    [input, count, result]: [Term<'b>; 3],
    carry: Term<'b>,
    rotates: bool,
) -> Option<()> {
    let unknown = input.b.undefined(1);
    input.b.set_flags(|| {
        let overflow = count
            .equals(1)
            .select(input.sign() ^ result.sign(), unknown);
        let flags = match rotates {
            true => [unknown, unknown, carry, overflow, unknown],
            false => flags_of(
                result,
                count.below(i64::from(input.bits)).select(carry, unknown),
                overflow,
            ),
        };
        flags.map(|flag| count.equals(0).select(unknown, flag))
    })
}

/// Reads a count that starts at an operand, for an operation of a width.
type Count = for<'b> fn(B<'b>, usize, u32) -> Option<Term<'b>>;

const CONSTANT: Count = |b, index, bits| Some(b.constant(bits, b.imm_below(index, bits)?.into()));
/// It has five bits, or six for the widest operations.
const IN_CL: Count =
    |b, _, bits| Some(b.read_implicit("cl", 8)?.zext(bits) & i64::from(bits.max(32) - 1));

fn shifts(rows: &mut Rows, bits: u32) {
    const ROTATE_LEFT: Op2 = |a, count| a.ror(-count & i64::from(a.bits - 1));
    // The name, the operation, its carry, and whether it rotates.
    let operations: [(&str, Op2, Op2, bool); 5] = [
        ("SHL", |a, count| a << count, OUT_AT_TOP, false),
        ("SHR", |a, count| a >> count, OUT_AT_BOTTOM, false),
        ("SAR", |a, count| a.sar(count), OUT_AT_BOTTOM, false),
        (
            "ROL",
            ROTATE_LEFT,
            |a, count| ROTATE_LEFT(a, count).bit(0),
            true,
        ),
        ("ROR", ROTATE_RIGHT, |a, count| a.ror(count).sign(), true),
    ];
    let counts: [(&str, Count); 3] = [
        ("i", CONSTANT),
        ("1", |b, _, bits| Some(b.constant(bits, 1))),
        ("CL", IN_CL),
    ];
    for (name, op, carry, rotates) in operations {
        for (form, to, from) in Place::UPDATED {
            for (suffix, count) in counts {
                rows.add(format!("{name}{bits}{form}{suffix}"), move |b| {
                    let (input, count) = (from.get(b, bits)?, count(b, from.end(), bits)?);
                    let result = op(input, count);
                    set_shift_flags([input, count, result], carry(input, count), rotates)?;
                    to.set(b, result)
                });
            }
        }
    }
}

fn double_shifts(rows: &mut Rows, bits: u32) {
    // `$cl` can count past the end of sixteen bits, and the result is then undefined.
    let counts = [("i8", CONSTANT), ("CL", IN_CL)];
    for (name, leftwards, carry) in [("SHLD", true, OUT_AT_TOP), ("SHRD", false, OUT_AT_BOTTOM)] {
        for (form, to, from) in Place::UPDATED {
            for (suffix, count) in counts.into_iter().take(if bits == 16 { 1 } else { 2 }) {
                rows.add(format!("{name}{bits}{form}r{suffix}"), move |b| {
                    let (input, filler) = (from.get(b, bits)?, b.read(from.end(), bits)?);
                    let count = count(b, from.end() + 1, bits)?;
                    let rest = b.constant(bits, bits.into()) - count;
                    let result = match leftwards {
                        true => input << count | filler >> rest,
                        false => input >> count | filler << rest,
                    };
                    set_shift_flags([input, count, result], carry(input, count), false)?;
                    to.set(b, result)
                });
            }
        }
    }
}

fn single_bits(rows: &mut Rows, bits: u32) {
    // Sets the carry, and gives the input and the mask of the bit.
    fn test(b: B<'_>, from: Place, bits: u32, constant: bool) -> Option<[Term<'_>; 2]> {
        let position = match constant {
            true => b.constant(bits, b.imm_below(from.end(), bits)?.into()),
            false => b.read(from.end(), bits)?,
        };
        let (input, unknown) = (from.get(b, bits)?, b.undefined(1));
        b.set_flags(|| {
            [
                unknown,
                unknown,
                SHIFT_RIGHT(input, position).bit(0),
                unknown,
                unknown,
            ]
        })?;
        Some([input, SHIFT_LEFT(b.constant(bits, 1), position)])
    }
    // With memory, a position in a register may lie outside the operand.
    for (form, to, from) in Place::UPDATED {
        let positions = [("i8", true), ("r", false)].into_iter();
        for (suffix, constant) in positions.take(if form == "r" { 2 } else { 1 }) {
            rows.add(format!("BT{bits}{form}{suffix}"), move |b| {
                test(b, to, bits, constant).map(drop)
            });
            for (name, op) in [("BTS", OR), ("BTR", AND_NOT), ("BTC", XOR)] {
                rows.add(format!("{name}{bits}{form}{suffix}"), move |b| {
                    let [input, mask] = test(b, from, bits, constant)?;
                    to.set(b, op(input, mask))
                });
            }
        }
    }
}

/// BMI and BMI2.
fn bit_manipulation(rows: &mut Rows, bits: u32) {
    fn finish<'b>(result: Term<'b>, carry: Term<'b>) -> Option<()> {
        let b = result.b;
        let (clear, unknown) = (b.constant(1, 0), b.undefined(1));
        b.set_flags(|| [result.sign(), result.equals(0), carry, clear, unknown])?;
        set(b, result)
    }
    for (form, place) in Place::either(1) {
        let shifts = [
            ("SHLX", SHIFT_LEFT),
            ("SHRX", SHIFT_RIGHT),
            ("SARX", SHIFT_RIGHT_SIGNED),
        ];
        for (name, op) in shifts {
            rows.add(format!("{name}{bits}r{form}"), move |b| {
                set(
                    b,
                    op(place.get(b, bits)?, b.read(place.end(), 8)?.zext(bits)),
                )
            });
        }
        rows.add(format!("RORX{bits}{form}i"), move |b| {
            set(
                b,
                place
                    .get(b, bits)?
                    .ror(b.imm(place.end(), 0..i64::from(bits))?),
            )
        });
        // The name, the operation, and whether the carry tells that the input is not zero.
        let lowest_bit: [(&str, Op1, i64); 3] = [
            ("BLSR", |a| a & (a - 1), 0),
            ("BLSMSK", |a| a ^ (a - 1), 0),
            ("BLSI", |a| a & -a, 1),
        ];
        for (name, op, inverted) in lowest_bit {
            rows.add(format!("{name}{bits}r{form}"), move |b| {
                let input = place.get(b, bits)?;
                finish(op(input), input.equals(0) ^ inverted)
            });
        }
    }
    for (form, place) in Place::either(2) {
        rows.add(format!("ANDN{bits}r{form}"), move |b| {
            finish(!b.read(1, bits)? & place.get(b, bits)?, b.constant(1, 0))
        });
    }
}
