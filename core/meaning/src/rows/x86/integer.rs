//! Moves and arithmetic on general registers.

use super::super::builder::B;
use super::super::common::*;
use super::super::term::Term;
use super::super::{Above, Flag, Rows, Unary};
use super::Place::{self, Memory, Register};
use super::{WIDTHS, above, address, condition, flags_of, immediate, set, spoil_flags};

/// Sets the flags, and gives the result.
type Alu = for<'b> fn(Term<'b>, Term<'b>) -> Option<Term<'b>>;

#[derive(Clone, Copy)]
enum Source {
    In(Place),
    Immediate(usize),
    /// An immediate of eight bits with a sign.
    Byte(usize),
}

impl Source {
    fn get(self, b: B<'_>, bits: u32) -> Option<Term<'_>> {
        match self {
            Self::In(place) => place.get(b, bits),
            Self::Immediate(index) => immediate(b, index, bits),
            Self::Byte(index) => Some(b.constant(bits, b.imm(index, -128..128)?)),
        }
    }

    /// The end of an opcode, and the immediate at the operand.
    fn immediates(index: usize, bits: u32) -> impl Iterator<Item = (&'static str, Self)> {
        let full = (if bits == 64 { "i32" } else { "i" }, Self::Immediate(index));
        let short = (bits > 8).then_some(("i8", Self::Byte(index)));
        [full].into_iter().chain(short)
    }

    /// All that may follow a first input.
    fn after(first: Place, bits: u32) -> impl Iterator<Item = (&'static str, Self)> {
        let places = Place::either(first.end()).into_iter();
        let count = if matches!(first, Register(_)) { 2 } else { 1 };
        let places = places.take(count).map(|(form, at)| (form, Self::In(at)));
        places.chain(Self::immediates(first.end(), bits))
    }
}

pub fn add(rows: &mut Rows) {
    for bits in WIDTHS {
        moves(rows, bits);
        binary(rows, bits);
        unary(rows, bits);
        double_width(rows, bits);
        if bits > 8 {
            without_byte_form(rows, bits);
        }
    }
    constants(rows);
    extensions(rows);
    rows.add("LEA64r", |b| set(b, address(b, 1, 64)?));
    for name in ["LEA32r", "LEA64_32r"] {
        rows.add(name, |b| set(b, address(b, 1, 32)?));
    }
    for (form, place) in Place::either(0) {
        rows.add(format!("SETCC{form}"), move |b| {
            place.set(b, condition(b, place.end())?.zext(8))
        });
    }
}

fn moves(rows: &mut Rows, bits: u32) {
    let wide = if bits == 64 { "32" } else { "" };
    let mut forms = vec![
        ("rr".into(), Register(0), Source::In(Register(1))),
        ("rr_REV".into(), Register(0), Source::In(Register(1))),
        ("rm".into(), Register(0), Source::In(Memory(1))),
        ("mr".into(), Memory(0), Source::In(Register(5))),
        (format!("ri{wide}"), Register(0), Source::Immediate(1)),
        (format!("mi{wide}"), Memory(0), Source::Immediate(5)),
    ];
    if bits == 8 {
        for at in [0, 2, 3] {
            forms.push((format!("{}_NOREX", forms[at].0), forms[at].1, forms[at].2));
        }
    }
    for (form, to, from) in forms {
        rows.add(format!("MOV{bits}{form}"), move |b| {
            to.set(b, from.get(b, bits)?)
        });
    }
}

fn constants(rows: &mut Rows) {
    rows.add("MOV64ri", |b| {
        let number = || Some(b.constant(64, b.imm(1, ..)?));
        set(b, b.symbol(1, "", 64).or_else(number)?)
    });
    rows.add("MOV32ri64", |b| set(b, immediate(b, 1, 32)?.zext(64)));
    for (name, value) in [("MOV32r0", 0), ("MOV32r1", 1), ("MOV32r_1", -1)] {
        rows.add(name, move |b| {
            spoil_flags(b)?;
            set(b, b.constant(32, value))
        });
    }
    for bits in [32, 64] {
        rows.add(format!("SETB_C{bits}r"), move |b| {
            spoil_flags(b)?;
            set(b, b.flag(Flag::Carry)?.sext(bits))
        });
    }
}

fn extensions(rows: &mut Rows) {
    let both = [(16, 8), (32, 8), (32, 16), (64, 8), (64, 16)];
    for (name, signed) in [("MOVZX", false), ("MOVSX", true)] {
        let sizes = both.into_iter().chain(signed.then_some((64, 32)));
        for ((to, from), suffix) in sizes.map(|size| (size, "")).chain([((32, 8), "_NOREX")]) {
            for (form, place) in Place::either(1) {
                rows.add(format!("{name}{to}r{form}{from}{suffix}"), move |b| {
                    set(b, place.get(b, from)?.extend(to, signed))
                });
            }
        }
    }
    for (name, from, to, bits) in [("CWDE", "ax", "eax", 16), ("CDQE", "eax", "rax", 32)] {
        rows.add(name, move |b| {
            let value = b.read_implicit(from, bits)?.sext(2 * bits);
            b.write_implicit(to, value, above(value))
        });
    }
    for (name, bits) in [("CWD", 16), ("CDQ", 32), ("CQO", 64)] {
        // LLVM says that it writes the low half too, which keeps its value.
        rows.add(name, move |b| {
            let (low, high) = halves(bits);
            let value = b.read_implicit(low, bits)?;
            b.write_implicit(low, value, Above::Kept)?;
            b.write_implicit(high, value.sar(i64::from(bits - 1)), above(value))
        });
    }
}

fn sum<'b>(left: Term<'b>, right: Term<'b>, subtracts: bool, carries: bool) -> Option<Term<'b>> {
    let carry = match carries {
        true => Some(left.b.flag(Flag::Carry)?),
        false => None,
    };
    let sum = Sum::new(left, right, subtracts, carry);
    left.b.set_flags(|| {
        let mut flags = flags_of(sum.result, sum.carry(), sum.overflow());
        flags[Flag::Zero as usize] = sum.is_zero();
        flags
    })?;
    Some(sum.result)
}

fn logic(result: Term<'_>) -> Option<Term<'_>> {
    let clear = result.b.constant(1, 0);
    result.b.set_flags(|| flags_of(result, clear, clear))?;
    Some(result)
}

fn binary(rows: &mut Rows, bits: u32) {
    let operations: [(&str, Alu); 7] = [
        ("ADD", |a, b| sum(a, b, false, false)),
        ("ADC", |a, b| sum(a, b, false, true)),
        ("SUB", |a, b| sum(a, b, true, false)),
        ("SBB", |a, b| sum(a, b, true, true)),
        ("AND", |a, b| logic(a & b)),
        ("OR", |a, b| logic(a | b)),
        ("XOR", |a, b| logic(a ^ b)),
    ];
    for (name, op) in operations {
        for (first, to, left) in Place::UPDATED {
            let reversed = (first == "r").then_some(("r_REV", Source::In(Register(2))));
            for (second, right) in Source::after(left, bits).chain(reversed) {
                rows.add(format!("{name}{bits}{first}{second}"), move |b| {
                    to.set(b, op(left.get(b, bits)?, right.get(b, bits)?)?)
                });
            }
        }
    }
    // Of inputs with no bit in common. It becomes an `OR` in one pass and a `LEA` in another.
    let forms = Source::after(Register(1), bits).filter(|form| !matches!(form.0, "m" | "i8"));
    for (second, right) in forms {
        rows.add(format!("ADD{bits}r{second}_DB"), move |b| {
            let (left, right) = (b.read(1, bits)?, right.get(b, bits)?);
            let disjoint = (left & right).equals(0);
            set(b, logic(disjoint.select(left + right, b.undefined(bits)))?)
        });
    }
    for (first, left) in Place::either(0) {
        for (second, right) in Source::after(left, bits) {
            rows.add(format!("CMP{bits}{first}{second}"), move |b| {
                sum(left.get(b, bits)?, right.get(b, bits)?, true, false).map(drop)
            });
            if !matches!(second, "m" | "i8") {
                rows.add(format!("TEST{bits}{first}{second}"), move |b| {
                    logic(left.get(b, bits)? & right.get(b, bits)?).map(drop)
                });
            }
        }
    }
}

fn unary(rows: &mut Rows, bits: u32) {
    for (form, to, from) in Place::UPDATED {
        for (name, subtracts) in [("INC", false), ("DEC", true)] {
            rows.add(format!("{name}{bits}{form}"), move |b| {
                let sum = Sum::new(from.get(b, bits)?, b.constant(bits, 1), subtracts, None);
                b.set_flags(|| flags_of(sum.result, b.undefined(1), sum.overflow()))?;
                to.set(b, sum.result)
            });
        }
        rows.add(format!("NEG{bits}{form}"), move |b| {
            to.set(
                b,
                sum(b.constant(bits, 0), from.get(b, bits)?, true, false)?,
            )
        });
        rows.add(format!("NOT{bits}{form}"), move |b| {
            to.set(b, !from.get(b, bits)?)
        });
    }
}

/// The registers that hold the halves of a product or dividend.
fn halves(bits: u32) -> (&'static str, &'static str) {
    match bits {
        8 => ("al", "ah"),
        16 => ("ax", "dx"),
        32 => ("eax", "edx"),
        _ => ("rax", "rdx"),
    }
}

/// The halves of a product. It sets the flags that tell whether the low half is enough.
fn product<'b>(left: Term<'b>, right: Term<'b>, signed: bool) -> Option<[Term<'b>; 2]> {
    let (b, low) = (left.b, left * right);
    let (high, expected) = match signed {
        true => (MUL_HIGH_SIGNED(left, right), low.sign().sext(low.bits)),
        false => (MUL_HIGH(left, right), b.constant(low.bits, 0)),
    };
    let (unknown, overflow) = (b.undefined(1), !high.equals(expected));
    b.set_flags(|| [unknown, unknown, overflow, overflow, unknown])?;
    Some([low, high])
}

/// The quotient and the remainder, which are undefined where the instruction traps.
fn division<'b>([low, high]: [Term<'b>; 2], by: Term<'b>, signed: bool) -> [Term<'b>; 2] {
    let (b, bits) = (by.b, by.bits);
    let divide = if signed { DIV_SIGNED } else { DIV };
    let (quotient, fits) = if bits < 64 {
        let whole = divide(low.concat(high), by.extend(2 * bits, signed));
        let quotient = whole.low(bits);
        (quotient, quotient.extend(2 * bits, signed).equals(whole))
    } else {
        // Compilers divide numbers of 64 bits. The quotient of a longer one is left uninterpreted.
        let (is_short, name) = match signed {
            true => (high.equals(low.sar(63)), "divide.signed"),
            false => (high.equals(0), "divide"),
        };
        let overflows = is_short & low.equals(i64::MIN) & by.equals(-1) & i64::from(signed);
        (
            is_short.select(divide(low, by), b.function(name, &[low, high, by], 64)),
            !overflows,
        )
    };
    let valid = fits & !by.equals(0);
    [quotient, low - quotient * by].map(|part| valid.select(part, b.undefined(bits)))
}

fn double_width(rows: &mut Rows, bits: u32) {
    let (low, high) = halves(bits);
    for (form, place) in Place::either(0) {
        for (sign, signed) in [("", false), ("I", true)] {
            rows.add(format!("{sign}MUL{bits}{form}"), move |b| {
                let parts = product(b.read_implicit(low, bits)?, place.get(b, bits)?, signed)?;
                b.write_implicit(low, parts[0], above(parts[0]))?;
                match bits {
                    8 => b.write_implicit("ax", parts[0].concat(parts[1]), above(parts[1])),
                    _ => b.write_implicit(high, parts[1], above(parts[1])),
                }
            });
            rows.add(format!("{sign}DIV{bits}{form}"), move |b| {
                let dividend = match bits {
                    8 => b
                        .read_implicit("ax", 16)
                        .map(|ax| [ax.low(8), ax.lane(1, 8)])?,
                    _ => [b.read_implicit(low, bits)?, b.read_implicit(high, bits)?],
                };
                let [quotient, remainder] = division(dividend, place.get(b, bits)?, signed);
                b.write_implicit(low, quotient, above(quotient))?;
                b.write_implicit(high, remainder, above(remainder))?;
                spoil_flags(b)
            });
        }
    }
}

fn without_byte_form(rows: &mut Rows, bits: u32) {
    for (form, place) in Place::either(2) {
        rows.add(format!("IMUL{bits}r{form}"), move |b| {
            set(b, product(b.read(1, bits)?, place.get(b, bits)?, true)?[0])
        });
        rows.add(format!("CMOV{bits}r{form}"), move |b| {
            let (old, new) = (b.read(1, bits)?, place.get(b, bits)?);
            set(b, condition(b, place.end())?.select(new, old))
        });
        // A zero input leaves the whole register as it was.
        let scans: [(&str, Op1); 2] = [
            ("BSF", |a| a.unary(Unary::TrailingZeros)),
            ("BSR", |a| {
                a.unary(Unary::LeadingZeros) ^ i64::from(a.bits - 1)
            }),
        ];
        for (name, op) in scans {
            rows.add(format!("{name}{bits}r{form}"), move |b| {
                let (old, input, unknown) = (b.read(1, bits)?, place.get(b, bits)?, b.undefined(1));
                b.set_flags(|| [unknown, input.equals(0), unknown, unknown, unknown])?;
                let top = if bits == 32 {
                    Above::Undefined
                } else {
                    Above::Kept
                };
                b.write(0, input.equals(0).select(old, op(input)), top)
            });
        }
    }
    for (form, place) in Place::either(1) {
        for (suffix, factor) in Source::immediates(place.end(), bits) {
            rows.add(format!("IMUL{bits}r{form}{suffix}"), move |b| {
                set(
                    b,
                    product(place.get(b, bits)?, factor.get(b, bits)?, true)?[0],
                )
            });
        }
        for (name, op) in [
            ("LZCNT", Unary::LeadingZeros),
            ("TZCNT", Unary::TrailingZeros),
        ] {
            rows.add(format!("{name}{bits}r{form}"), move |b| {
                let (input, unknown) = (place.get(b, bits)?, b.undefined(1));
                let count = input.unary(op);
                b.set_flags(|| [unknown, count.equals(0), input.equals(0), unknown, unknown])?;
                set(b, count)
            });
        }
        rows.add(format!("POPCNT{bits}r{form}"), move |b| {
            let (input, clear) = (place.get(b, bits)?, b.constant(1, 0));
            b.set_flags(|| [clear, input.equals(0), clear, clear, clear])?;
            set(b, input.unary(Unary::CountOnes))
        });
    }
    if bits > 16 {
        rows.add(format!("BSWAP{bits}r"), move |b| {
            set(b, b.read(1, bits)?.reverse(8))
        });
    }
}
