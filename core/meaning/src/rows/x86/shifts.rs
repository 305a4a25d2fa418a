//! Shifts, rotations, and operations on single bits.

use super::super::Rows;
use super::super::builder::B;
use super::super::common::*;
use super::super::term::Term;
use super::{Place, WIDTHS, flags_of, set, spoil_flags};

/// The last bit that a shift by this much, from 1 to below the width, moves out.
type LastOut = for<'b> fn(Term<'b>, u32) -> Term<'b>;

const OUT_AT_TOP: LastOut = |input, count| input.bit(input.bits - count);
const OUT_AT_BOTTOM: LastOut = |input, count| input.bit(count - 1);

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

/// The count has five bits, or six for the widest operations.
fn count_in_cl(b: B<'_>, bits: u32) -> Option<Term<'_>> {
    Some(b.read_implicit("cl", 8)?.zext(bits) & i64::from(bits.max(32) - 1))
}

/// A count of zero keeps the flags, so they are known only for a constant count.
fn set_shift_flags<'b>(result: Term<'b>, carry: Option<Term<'b>>) -> Option<()> {
    let b = result.b;
    match carry {
        Some(carry) => b.set_flags(|| flags_of(result, carry, b.undefined(1))),
        None => spoil_flags(b),
    }
}

fn shifts(rows: &mut Rows, bits: u32) {
    let operations: [(&str, Op2, Option<LastOut>); 5] = [
        ("SHL", |a, count| a << count, Some(OUT_AT_TOP)),
        ("SHR", |a, count| a >> count, Some(OUT_AT_BOTTOM)),
        ("SAR", |a, count| a.sar(count), Some(OUT_AT_BOTTOM)),
        (
            "ROL",
            |a, count| a.ror(-count & i64::from(a.bits - 1)),
            None,
        ),
        ("ROR", |a, count| a.ror(count), None),
    ];
    for (name, op, last_out) in operations {
        for (form, to, from) in Place::UPDATED {
            let by_constant = move |b: B, count: u32| {
                let input = from.get(b, bits)?;
                let result = op(input, b.constant(bits, count.into()));
                let carry = last_out.filter(|_| count > 0).map(|bit| bit(input, count));
                set_shift_flags(result, carry)?;
                to.set(b, result)
            };
            rows.add(format!("{name}{bits}{form}i"), move |b| {
                by_constant(b, b.imm_below(from.end(), bits)?)
            });
            rows.add(format!("{name}{bits}{form}1"), move |b| by_constant(b, 1));
            rows.add(format!("{name}{bits}{form}CL"), move |b| {
                spoil_flags(b)?;
                to.set(b, op(from.get(b, bits)?, count_in_cl(b, bits)?))
            });
        }
    }
}

fn double_shifts(rows: &mut Rows, bits: u32) {
    for (name, leftwards, last_out) in [("SHLD", true, OUT_AT_TOP), ("SHRD", false, OUT_AT_BOTTOM)]
    {
        for (form, to, from) in Place::UPDATED {
            rows.add(format!("{name}{bits}{form}ri8"), move |b| {
                let (input, filler) = (from.get(b, bits)?, b.read(from.end(), bits)?);
                let count = b.imm(from.end() + 1, 1..i64::from(bits))? as u32;
                let result = match leftwards {
                    true => filler.concat(input).slice(bits - count, bits),
                    false => input.concat(filler).slice(count, bits),
                };
                set_shift_flags(result, Some(last_out(input, count)))?;
                to.set(b, result)
            });
            if bits == 16 {
                continue;
            }
            rows.add(format!("{name}{bits}{form}rCL"), move |b| {
                let (input, filler) = (from.get(b, bits)?, b.read(from.end(), bits)?);
                let count = count_in_cl(b, bits)?;
                let rest = b.constant(bits, bits.into()) - count;
                spoil_flags(b)?;
                match leftwards {
                    true => to.set(b, input << count | filler >> rest),
                    false => to.set(b, input >> count | filler << rest),
                }
            });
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
