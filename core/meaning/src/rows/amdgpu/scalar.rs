//! The scalar unit.

use super::super::builder::B;
use super::super::common::*;
use super::super::term::Term;
use super::super::{Above, Rows, Unary};
use super::compare::{RELATIONS, less};
use super::vector::{by_halves, field, first_one};
use super::{EXEC, set, source};

pub fn add(rows: &mut Rows) {
    moves(rows);
    for bits in [32, 64] {
        logic(rows, bits);
    }
    arithmetic(rows);
    comparisons(rows);
}

fn set_scc(b: B, value: Term) -> Option<()> {
    b.write_implicit("scc", value, Above::Zero)
}

/// Most operations on bits tell in `$scc` whether their result has any.
fn set_and_test(b: B, value: Term) -> Option<()> {
    set_scc(b, !value.equals(0))?;
    set(b, 0, value)
}

/// The immediate of sixteen bits, which LLVM writes with or without a sign.
fn short(b: B<'_>, index: usize, signed: bool) -> Option<Term<'_>> {
    Some(
        b.constant(16, b.imm(index, -0x8000..0x1_0000)?)
            .extend(32, signed),
    )
}

fn moves(rows: &mut Rows) {
    let moves = [
        ("S_MOV_B32", 32),
        ("S_MOV_B32_term", 32),
        ("S_MOV_B64", 64),
        ("S_MOV_B64_term", 64),
        ("S_MOV_B64_IMM_PSEUDO", 64),
    ];
    for (name, bits) in moves {
        rows.add(name, move |b| set(b, 0, source(b, 1, bits)?));
    }
    rows.add("S_MOVK_I32", |b| set(b, 0, short(b, 1, true)?));
    rows.add("S_BREV_B32", |b| {
        set(b, 0, source(b, 1, 32)?.unary(Unary::ReverseBits))
    });
    for (name, bits) in [("S_SEXT_I32_I8", 8), ("S_SEXT_I32_I16", 16)] {
        rows.add(name, move |b| {
            set(b, 0, source(b, 1, 32)?.low(bits).sext(32))
        });
    }
    for bits in [32, 64] {
        rows.add(format!("S_CSELECT_B{bits}"), move |b| {
            let holds = b.read_implicit("scc", 1)?;
            set(b, 0, holds.select(source(b, 1, bits)?, source(b, 2, bits)?))
        });
    }
}

fn logic(rows: &mut Rows, bits: u32) {
    // The name, the operation, and whether control flow uses it on `$exec`.
    let operations: [(&str, Op2, bool); 8] = [
        ("AND", AND, true),
        ("OR", OR, true),
        ("XOR", XOR, true),
        ("ANDN2", AND_NOT, true),
        ("ORN2", OR_NOT, false),
        ("XNOR", XOR_NOT, false),
        ("NAND", |a, b| !(a & b), false),
        ("NOR", |a, b| !(a | b), false),
    ];
    for (name, op, steers) in operations {
        for suffix in ["", "_term"].into_iter().take(1 + usize::from(steers)) {
            rows.add(format!("S_{name}_B{bits}{suffix}"), move |b| {
                set_and_test(b, op(source(b, 1, bits)?, source(b, 2, bits)?))
            });
            if steers && (suffix.is_empty() || name == "AND") {
                rows.add(format!("S_{name}_SAVEEXEC_B{bits}{suffix}"), move |b| {
                    let old = b.read(b.implicit_use(&EXEC)?, bits)?;
                    let new = op(source(b, 1, bits)?, old);
                    set_scc(b, !new.equals(0))?;
                    set(b, 0, old)?;
                    set(b, b.implicit_def(&EXEC)?, new)
                });
            }
        }
    }
    rows.add(format!("S_NOT_B{bits}"), move |b| {
        set_and_test(b, !source(b, 1, bits)?)
    });
    let shifts = [
        ("LSHL_B", SHIFT_LEFT),
        ("LSHR_B", SHIFT_RIGHT),
        ("ASHR_I", SHIFT_RIGHT_SIGNED),
    ];
    for (name, op) in shifts {
        rows.add(format!("S_{name}{bits}"), move |b| {
            set_and_test(b, op(source(b, 1, bits)?, source(b, 2, 32)?.zext(bits)))
        });
    }
}

fn arithmetic(rows: &mut Rows) {
    // The name, whether it subtracts, takes a carry, and sets `$scc` on a signed overflow.
    let sums = [
        ("S_ADD_U32", false, false, false),
        ("S_ADDC_U32", false, true, false),
        ("S_ADD_I32", false, false, true),
        ("S_SUB_U32", true, false, false),
        ("S_SUBB_U32", true, true, false),
        ("S_SUB_I32", true, false, true),
    ];
    for (name, subtracts, carries, signed) in sums {
        rows.add(name, move |b| {
            let carry = if carries {
                Some(b.read_implicit("scc", 1)?)
            } else {
                None
            };
            let sum = Sum::new(source(b, 1, 32)?, source(b, 2, 32)?, subtracts, carry);
            set_scc(b, if signed { sum.overflow() } else { sum.carry() })?;
            set(b, 0, sum.result)
        });
    }
    rows.add("S_ADDK_I32", |b| {
        let sum = Sum::new(source(b, 1, 32)?, short(b, 2, true)?, false, None);
        set_scc(b, sum.overflow())?;
        set(b, 0, sum.result)
    });
    // This one is said to write `$scc`, and does not.
    rows.add("S_MULK_I32", |b| {
        set(b, 0, source(b, 1, 32)? * short(b, 2, true)?)
    });
    // Compilers do not use the `$scc` of these.
    for (sign, signed) in [("U", false), ("I", true)] {
        for (name, smaller) in [("MIN", true), ("MAX", false)] {
            rows.add(format!("S_{name}_{sign}32"), move |b| {
                let (left, right) = (source(b, 1, 32)?, source(b, 2, 32)?);
                let (low, high) = if smaller {
                    (left, right)
                } else {
                    (right, left)
                };
                set(b, 0, less(low, high, signed).select(left, right))
            });
        }
    }
    // Nor of these.
    for shift in 1..=4 {
        rows.add(format!("S_LSHL{shift}_ADD_U32"), move |b| {
            set(b, 0, (source(b, 1, 32)? << shift) + source(b, 2, 32)?)
        });
    }
    for (name, signed) in [("S_BFE_U32", false), ("S_BFE_I32", true)] {
        rows.add(name, move |b| {
            let place = b.imm(2, 0..32 << 16)?;
            let [start, bits] = [place & 31, place >> 16].map(|n| b.constant(32, n));
            set_and_test(b, field(&[source(b, 1, 32)?, start, bits], signed))
        });
    }
    for (name, count) in [
        ("S_FLBIT_I32_B32", Unary::LeadingZeros),
        ("S_FF1_I32_B32", Unary::TrailingZeros),
    ] {
        rows.add(name, move |b| {
            set(b, 0, first_one(source(b, 1, 32)?, count))
        });
    }
    rows.add("S_BCNT1_I32_B32", |b| {
        set_and_test(b, source(b, 1, 32)?.unary(Unary::CountOnes))
    });
    for (name, op) in [("S_BITSET0_B32", AND_NOT), ("S_BITSET1_B32", OR)] {
        rows.add(name, move |b| {
            let bit = SHIFT_LEFT(b.constant(32, 1), source(b, 1, 32)?);
            set(b, 0, op(source(b, 2, 32)?, bit))
        });
    }
    let products = [
        ("S_MUL_I32", MUL),
        ("S_MUL_HI_U32", MUL_HIGH),
        ("S_MUL_HI_I32", MUL_HIGH_SIGNED),
    ];
    for (name, op) in products {
        rows.add(name, move |b| {
            set(b, 0, op(source(b, 1, 32)?, source(b, 2, 32)?))
        });
    }
    for (name, subtracts) in [("S_ADD_U64_PSEUDO", false), ("S_SUB_U64_PSEUDO", true)] {
        rows.add(name, move |b| {
            set(
                b,
                0,
                by_halves(source(b, 1, 64)?, source(b, 2, 64)?, subtracts),
            )
        });
    }
}

fn comparisons(rows: &mut Rows) {
    for (relation, holds) in RELATIONS {
        let relation = if relation == "NE" { "LG" } else { relation };
        for (sign, signed) in [("U", false), ("I", true)] {
            rows.add(format!("S_CMP_{relation}_{sign}32"), move |b| {
                set_scc(b, holds(source(b, 0, 32)?, source(b, 1, 32)?, signed))
            });
            rows.add(format!("S_CMPK_{relation}_{sign}32"), move |b| {
                set_scc(b, holds(source(b, 0, 32)?, short(b, 1, signed)?, signed))
            });
        }
        if matches!(relation, "EQ" | "LG") {
            rows.add(format!("S_CMP_{relation}_U64"), move |b| {
                set_scc(b, holds(source(b, 0, 64)?, source(b, 1, 64)?, false))
            });
        }
    }
    for (name, inverted) in [("S_BITCMP1_B32", 0), ("S_BITCMP0_B32", 1)] {
        rows.add(name, move |b| {
            set_scc(
                b,
                SHIFT_RIGHT(source(b, 0, 32)?, source(b, 1, 32)?).bit(0) ^ inverted,
            )
        });
    }
}
