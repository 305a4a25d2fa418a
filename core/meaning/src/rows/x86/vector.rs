//! SSE, and the same operations in AVX's encodings.
//!
//! A scalar operation that LLVM may commute leaves the rest of its 128 bits undefined.

use super::super::builder::B;
use super::super::common::*;
use super::super::term::{Term, join};
use super::super::{Above, Rows};
use super::Place::{self, Memory, Register};
use super::set;

#[derive(Clone, Copy)]
pub struct Encoding {
    prefix: &'static str,
    suffix: &'static str,
    pub bits: u32,
}

const fn encoding(prefix: &'static str, suffix: &'static str, bits: u32) -> Encoding {
    Encoding {
        prefix,
        suffix,
        bits,
    }
}

const SSE: Encoding = encoding("", "", 128);
pub const AVX: Encoding = encoding("V", "", 128);
pub const AVX_256: Encoding = encoding("V", "Y", 256);
pub const PACKED: [Encoding; 3] = [SSE, AVX, AVX_256];
const NARROW: [Encoding; 2] = [SSE, AVX];
/// AVX-512's encodings of scalars and of vectors that AVX has too.
const SCALAR_EVEX: Encoding = encoding("V", "Z", 128);
const PACKED_EVEX: [Encoding; 2] = [encoding("V", "Z128", 128), encoding("V", "Z256", 256)];

impl Encoding {
    pub fn name(self, mnemonic: &str, form: &str) -> String {
        format!("{}{mnemonic}{}{form}", self.prefix, self.suffix)
    }

    pub fn set(self, value: Term) -> Option<()> {
        let above = if self.prefix.is_empty() {
            Above::Kept
        } else {
            Above::Zero
        };
        value.b.write(0, value, above)
    }

    pub fn set_scalar(self, value: Term) -> Option<()> {
        self.set(value.concat(value.b.undefined(128 - value.bits)))
    }
}

pub fn add(rows: &mut Rows) {
    whole_moves(rows);
    scalar_moves(rows);
    constants(rows);
    for encoding in PACKED {
        arithmetic(rows, encoding);
        rearrangements(rows, encoding);
        shuffles(rows, encoding);
        shifts(rows, encoding);
    }
    for encoding in NARROW {
        for (size, bits) in [("SS", 32), ("SD", 64)] {
            floating_point(rows, encoding, size, bits);
        }
        halves(rows, encoding);
    }
}

fn whole_moves(rows: &mut Rows) {
    let floats = ["MOVAPS", "MOVUPS", "MOVAPD", "MOVUPD"];
    let integers = ["MOVDQA", "MOVDQU"].as_slice();
    let evex_integers = ["MOVDQA32", "MOVDQA64", "MOVDQU32", "MOVDQU64"].as_slice();
    let encodings = PACKED.map(|e| (e, integers)).into_iter();
    for (e, integers) in encodings.chain(PACKED_EVEX.map(|e| (e, evex_integers))) {
        for name in floats.iter().chain(integers) {
            for (form, from) in Place::either(1) {
                rows.add(e.name(name, &format!("r{form}")), move |b| {
                    e.set(from.get(b, e.bits)?)
                });
            }
            rows.add(e.name(name, "mr"), move |b| {
                Memory(0).set(b, b.read(5, e.bits)?)
            });
            if !e.suffix.starts_with('Z') {
                rows.add(e.name(name, "rr_REV"), move |b| e.set(b.read(1, e.bits)?));
            }
        }
    }
}

fn scalar_moves(rows: &mut Rows) {
    for e in [SSE, AVX, SCALAR_EVEX] {
        for (name, bits) in [("MOVSS", 32), ("MOVSD", 64)] {
            rows.add(e.name(name, "rm_alt"), move |b| {
                e.set_scalar(Memory(1).get(b, bits)?)
            });
            rows.add(e.name(name, "rr"), move |b| {
                e.set(b.read(1, 128)?.insert(0, b.read(2, bits)?))
            });
        }
        let to_vector = [
            ("MOVSS", "rm", Memory(1), 32),
            ("MOVSD", "rm", Memory(1), 64),
            ("MOVDI2PDI", "rm", Memory(1), 32),
            ("MOVQI2PQI", "rm", Memory(1), 64),
            ("MOVDI2PDI", "rr", Register(1), 32),
            ("MOV64toPQI", "rr", Register(1), 64),
            ("MOVZPQILo2PQI", "rr", Register(1), 64),
        ];
        for (name, form, from, bits) in to_vector {
            rows.add(e.name(name, form), move |b| {
                e.set(from.get(b, bits)?.zext(128))
            });
        }
        for (name, bits) in [("MOVDI2SS", 32), ("MOV64toSD", 64)] {
            rows.add(e.name(name, "rr"), move |b| e.set_scalar(b.read(1, bits)?));
        }
        let from_vector = [
            ("MOVSS", "mr", Memory(0), 32),
            ("MOVSD", "mr", Memory(0), 64),
            ("MOVPDI2DI", "mr", Memory(0), 32),
            ("MOVPQI2QI", "mr", Memory(0), 64),
            ("MOVPDI2DI", "rr", Register(0), 32),
            ("MOVSS2DI", "rr", Register(0), 32),
            ("MOVPQIto64", "rr", Register(0), 64),
            ("MOVSDto64", "rr", Register(0), 64),
        ];
        for (name, form, to, bits) in from_vector {
            rows.add(e.name(name, form), move |b| {
                to.set(b, b.read(to.end(), bits)?)
            });
        }
    }
}

/// These expand to either encoding, so nothing is known of the bits above them.
fn constants(rows: &mut Rows) {
    let constants = [
        ("V_SET0", 128, 0),
        ("AVX_SET0", 256, 0),
        ("V_SETALLONES", 128, -1),
        ("AVX2_SETALLONES", 256, -1),
        ("FsFLD0SS", 32, 0),
        ("FsFLD0SD", 64, 0),
    ];
    for (name, bits, value) in constants {
        rows.add(name, move |b| {
            b.write(0, b.constant(bits, value), Above::Undefined)
        });
    }
}

/// Adds the `rr` and `rm` forms of an operation on lanes.
fn packed(rows: &mut Rows, e: Encoding, name: &str, lane: u32, op: Op2) {
    for (form, place) in Place::either(2) {
        rows.add(e.name(name, &format!("r{form}")), move |b| {
            e.set(b.read(1, e.bits)?.zip(place.get(b, e.bits)?, lane, op))
        });
    }
}

const FLOAT_OPERATIONS: [(&str, Op2); 4] = [
    ("ADD", FLOAT_ADD),
    ("SUB", FLOAT_SUB),
    ("MUL", FLOAT_MUL),
    ("DIV", FLOAT_DIV),
];

fn arithmetic(rows: &mut Rows, e: Encoding) {
    let bitwise: [(&str, Op2); 4] = [
        ("AND", AND),
        ("ANDN", |a, b| !a & b),
        ("OR", OR),
        ("XOR", XOR),
    ];
    for (name, op) in bitwise {
        for name in [format!("P{name}"), format!("{name}PS"), format!("{name}PD")] {
            packed(rows, e, &name, e.bits, op);
        }
    }
    for (name, op) in FLOAT_OPERATIONS {
        packed(rows, e, &format!("{name}PS"), 32, op);
        packed(rows, e, &format!("{name}PD"), 64, op);
    }
    // The name, the operation, and the sizes that it has.
    let sized: [(&str, Op2, &str); 12] = [
        ("PADD", ADD, "BWDQ"),
        ("PSUB", SUB, "BWDQ"),
        ("PCMPEQ", ALL_IF_EQUAL, "BWDQ"),
        ("PCMPGT", ALL_IF_GREATER, "BWDQ"),
        ("PMINS", MIN_SIGNED, "BWD"),
        ("PMAXS", MAX_SIGNED, "BWD"),
        ("PMINU", MIN, "BWD"),
        ("PMAXU", MAX, "BWD"),
        ("PMULL", MUL, "WD"),
        ("PMULH", MUL_HIGH_SIGNED, "W"),
        ("PMULHU", MUL_HIGH, "W"),
        ("PSUBUS", |a, b| MAX(a, b) - b, "BW"),
    ];
    for (name, op, sizes) in sized {
        for (size, lane) in [('B', 8), ('W', 16), ('D', 32), ('Q', 64)] {
            if sizes.contains(size) {
                packed(rows, e, &format!("{name}{size}"), lane, op);
            }
        }
    }
    packed(rows, e, "PMULUDQ", 64, |a, b| {
        a.low(32).zext(64) * b.low(32).zext(64)
    });
    packed(rows, e, "PMADDWD", 32, |a, b| {
        let product = |half| a.lane(half, 16).sext(32) * b.lane(half, 16).sext(32);
        product(0) + product(1)
    });
}

/// These work on each 128 bits apart.
fn rearrangements(rows: &mut Rows, e: Encoding) {
    let unpacks = [
        ("PUNPCK", "BW", 8),
        ("PUNPCK", "WD", 16),
        ("PUNPCK", "DQ", 32),
        ("PUNPCK", "QDQ", 64),
        ("UNPCK", "PS", 32),
        ("UNPCK", "PD", 64),
    ];
    for (form, place) in Place::either(2) {
        let form = format!("r{form}");
        for (name, size, lane) in unpacks {
            for (side, half) in [("L", 0), ("H", 1)] {
                rows.add(e.name(&format!("{name}{side}{size}"), &form), move |b| {
                    let (left, right) = (b.read(1, e.bits)?, place.get(b, e.bits)?);
                    e.set(left.zip(right, 128, |x, y| {
                        interleave(x.lane(half, 64), y.lane(half, 64), lane)
                    }))
                });
            }
        }
        let packs = [
            ("PACKSSWB", 16, -128, 127),
            ("PACKUSWB", 16, 0, 255),
            ("PACKSSDW", 32, -32768, 32767),
            ("PACKUSDW", 32, 0, 65535),
        ];
        for (name, lane, least, most) in packs {
            rows.add(e.name(name, &form), move |b| {
                let [least, most] = [least, most].map(|limit| b.constant(lane, limit));
                let narrow = |x| MIN_SIGNED(MAX_SIGNED(x, least), most).low(lane / 2);
                let (left, right) = (b.read(1, e.bits)?, place.get(b, e.bits)?);
                e.set(left.zip(right, 128, |x, y| x.concat(y).map(lane, narrow)))
            });
        }
    }
}

/// An immediate of eight bits, which LLVM writes with or without a sign.
fn selector(b: B, index: usize) -> Option<u32> {
    b.imm(index, -128..256).map(|byte| byte as u32 & 0xff)
}

/// Four lanes, each chosen by two bits of the selector.
fn choose_four(from: [Term<'_>; 2], selector: u32) -> Term<'_> {
    let lane = from[0].bits / 4;
    join((0..4).map(|n| from[n / 2].lane(selector >> (2 * n) & 3, lane)))
}

fn shuffles(rows: &mut Rows, e: Encoding) {
    // The name, and the bits that it shuffles.
    let single = [("PSHUFD", 0, 128), ("PSHUFLW", 0, 64), ("PSHUFHW", 64, 64)];
    let avx = (!e.prefix.is_empty()).then_some(("PERMILPS", 0, 128));
    for (name, low, bits) in single.into_iter().chain(avx) {
        for (form, place) in Place::either(1) {
            rows.add(e.name(name, &format!("{form}i")), move |b| {
                let selector = selector(b, place.end())?;
                e.set(place.get(b, e.bits)?.map(128, |x| {
                    x.insert(low, choose_four([x.slice(low, bits); 2], selector))
                }))
            });
        }
    }
    for (form, place) in Place::either(2) {
        let form = format!("r{form}i");
        rows.add(e.name("SHUFPS", &form), move |b| {
            let (selector, right) = (selector(b, place.end())?, place.get(b, e.bits)?);
            e.set(
                b.read(1, e.bits)?
                    .zip(right, 128, |x, y| choose_four([x, y], selector)),
            )
        });
        rows.add(e.name("SHUFPD", &form), move |b| {
            let selector = selector(b, place.end())?;
            let inputs = [b.read(1, e.bits)?, place.get(b, e.bits)?];
            let choose = |n: u32| inputs[n as usize % 2].lane(n & !1 | selector >> n & 1, 64);
            e.set(join((0..e.bits / 64).map(choose)))
        });
        let blends = [
            ("BLENDPS", 32),
            ("BLENDPD", 64),
            ("PBLENDW", 16),
            ("PBLENDD", 32),
        ];
        for (name, lane) in blends
            .into_iter()
            .take(if e.prefix.is_empty() { 3 } else { 4 })
        {
            rows.add(e.name(name, &form), move |b| {
                let selector = selector(b, place.end())?;
                let inputs = [b.read(1, e.bits)?, place.get(b, e.bits)?];
                let choose = |n: u32| inputs[selector as usize >> (n % 8) & 1].lane(n, lane);
                e.set(join((0..e.bits / lane).map(choose)))
            });
        }
    }
}

fn shifts(rows: &mut Rows, e: Encoding) {
    let operations: [(&str, Op2, u32); 3] = [
        ("PSLL", |a, count| a << count, 64),
        ("PSRL", |a, count| a >> count, 64),
        ("PSRA", |a, count| a.sar(count), 32),
    ];
    for (name, op, widest) in operations {
        for (size, lane) in [("W", 16), ("D", 32), ("Q", 64)] {
            if lane <= widest {
                rows.add(e.name(&format!("{name}{size}"), "ri"), move |b| {
                    let count = b.constant(lane, selector(b, 2)?.into());
                    e.set(b.read(1, e.bits)?.map(lane, |x| op(x, count)))
                });
            }
        }
    }
    for (name, leftwards) in [("PSLLDQ", true), ("PSRLDQ", false)] {
        rows.add(e.name(name, "ri"), move |b| {
            let (count, zero) = (8 * b.imm_below(2, 16)?, b.constant(128, 0));
            e.set(b.read(1, e.bits)?.map(128, |x| match leftwards {
                true => zero.concat(x).slice(128 - count, 128),
                false => x.concat(zero).slice(count, 128),
            }))
        });
    }
}

/// Moves of one half or lane.
fn halves(rows: &mut Rows, e: Encoding) {
    for (name, half) in [("MOVLPS", 0), ("MOVLPD", 0), ("MOVHPS", 1), ("MOVHPD", 1)] {
        rows.add(e.name(name, "rm"), move |b| {
            e.set(b.read(1, 128)?.insert(64 * half, Memory(2).get(b, 64)?))
        });
        rows.add(e.name(name, "mr"), move |b| {
            Memory(0).set(b, b.read(5, 128)?.lane(half, 64))
        });
    }
    rows.add(e.name("MOVLHPS", "rr"), move |b| {
        e.set(b.read(1, 64)?.concat(b.read(2, 64)?))
    });
    rows.add(e.name("MOVHLPS", "rr"), move |b| {
        e.set(b.read(1, 128)?.insert(0, b.read(2, 128)?.lane(1, 64)))
    });
    for (size, lane) in [("B", 8), ("W", 16), ("D", 32), ("Q", 64)] {
        rows.add(e.name(&format!("PEXTR{size}"), "rri"), move |b| {
            let value = b.read(1, 128)?.lane(b.imm_below(2, 128 / lane)?, lane);
            set(b, value.zext(lane.max(32)))
        });
        for (form, place) in Place::either(2) {
            rows.add(
                e.name(&format!("PINSR{size}"), &format!("r{form}i")),
                move |b| {
                    let at = lane * b.imm_below(place.end(), 128 / lane)?;
                    e.set(b.read(1, 128)?.insert(at, place.get(b, lane)?))
                },
            );
        }
    }
}

fn floating_point(rows: &mut Rows, e: Encoding, size: &str, bits: u32) {
    for (form, place) in Place::either(2) {
        for (name, op) in FLOAT_OPERATIONS {
            rows.add(
                e.name(&format!("{name}{size}"), &format!("r{form}")),
                move |b| e.set_scalar(op(b.read(1, bits)?, place.get(b, bits)?)),
            );
        }
        rows.add(
            e.name(&format!("CMP{size}"), &format!("r{form}i")),
            move |b| {
                let [equal, less, unordered] =
                    compare_floats(b.read(1, bits)?, place.get(b, bits)?);
                let code = b.imm(place.end(), 0..8)?;
                let holds = [equal, less, less | equal, unordered][code as usize % 4] ^ code >> 2;
                e.set_scalar(holds.sext(bits))
            },
        );
    }
    for (form, place) in Place::either(1) {
        rows.add(
            e.name(&format!("UCOMI{size}"), &format!("r{form}")),
            move |b| {
                let [equal, less, unordered] =
                    compare_floats(b.read(0, bits)?, place.get(b, bits)?);
                let clear = b.constant(1, 0);
                b.set_flags(|| [clear, equal | unordered, less | unordered, clear, unordered])
            },
        );
        for (wide, to) in [("", 32), ("64", 64)] {
            rows.add(
                e.name(&format!("CVTT{size}2SI{wide}"), &format!("r{form}")),
                move |b| set(b, b.function("fptosi", &[place.get(b, bits)?], to)),
            );
        }
    }
    // AVX names the register that supplies the rest of the result.
    let first = if e.prefix.is_empty() { 1 } else { 2 };
    let (other, other_bits) = if bits == 32 { ("SD", 64) } else { ("SS", 32) };
    let unary = [
        (format!("SQRT{size}"), "", "fsqrt", bits),
        (format!("CVTSI2{size}"), "r", "sitofp", 32),
        (format!("CVTSI642{size}"), "r", "sitofp", 64),
        (format!("CVT{other}2{size}"), "r", "fpconvert", other_bits),
    ];
    for (name, to, function, from) in unary {
        for (form, place) in Place::either(first) {
            rows.add(e.name(&name, &format!("{to}{form}")), move |b| {
                b.operand(1)?;
                e.set_scalar(b.function(function, &[place.get(b, from)?], bits))
            });
        }
    }
}
