//! Floating point and Advanced SIMD: moves, constants, lanes and plain arithmetic.

use super::super::Rows;
use super::super::builder::B;
use super::super::common::*;
use super::super::term::{Term, join};
use super::integer::set_flags_if;
use super::{condition, set};

/// The name of an arrangement, its width, and the width of a lane.
const SHAPES: [(&str, u32, u32); 7] = [
    ("v8i8", 64, 8),
    ("v16i8", 128, 8),
    ("v4i16", 64, 16),
    ("v8i16", 128, 16),
    ("v2i32", 64, 32),
    ("v4i32", 128, 32),
    ("v2i64", 128, 64),
];

pub fn add(rows: &mut Rows) {
    moves(rows);
    constants(rows);
    lanes(rows);
    for (size, bits) in [("S", 32), ("D", 64)] {
        floating_point(rows, size, bits);
    }
    for (shape, bits, lane) in SHAPES {
        arithmetic(rows, shape, bits, lane);
        if lane == 8 {
            bitwise(rows, shape, bits);
        }
    }
}

fn moves(rows: &mut Rows) {
    let moves = [
        ("FMOVSr", 32),
        ("FMOVWSr", 32),
        ("FMOVSWr", 32),
        ("FMOVDr", 64),
        ("FMOVXDr", 64),
        ("FMOVDXr", 64),
    ];
    for (name, bits) in moves {
        rows.add(name, move |b| set(b, 0, b.read(1, bits)?));
    }
}

fn constants(rows: &mut Rows) {
    for (name, bits) in [("FMOVH0", 16), ("FMOVS0", 32), ("FMOVD0", 64)] {
        rows.add(name, move |b| set(b, 0, b.constant(bits, 0)));
    }
    for (name, bits) in [("MOVID", 64), ("MOVIv2d_ns", 128)] {
        rows.add(name, move |b| {
            let half = b.constant(64, byte_mask(b.imm_below(1, 256)?));
            set(b, 0, half.repeat(bits))
        });
    }
    for (name, bits) in [("MOVIv8b_ns", 64), ("MOVIv16b_ns", 128)] {
        rows.add(name, move |b| {
            set(
                b,
                0,
                b.constant(8, b.imm(1, 0..256)?).repeat(64).repeat(bits),
            )
        });
    }
    fn shifted_byte(b: B<'_>, index: usize, lane: u32, bits: u32) -> Option<Term<'_>> {
        let shift = b
            .imm_below(index + 1, lane)
            .filter(|shift| shift % 8 == 0)?;
        let element = b.constant(lane, b.imm(index, 0..256)? << shift);
        Some(element.repeat(64).repeat(bits))
    }
    for (shape, bits, lane) in SHAPES.into_iter().filter(|s| matches!(s.2, 16 | 32)) {
        for (name, inverted) in [("MOVI", 0), ("MVNI", -1)] {
            rows.add(format!("{name}{shape}"), move |b| {
                set(b, 0, shifted_byte(b, 1, lane, bits)? ^ inverted)
            });
        }
        for (name, op) in [("ORR", OR), ("BIC", AND_NOT)] {
            rows.add(format!("{name}{shape}"), move |b| {
                set(b, 0, op(b.read(1, bits)?, shifted_byte(b, 2, lane, bits)?))
            });
        }
    }
}

/// The lane of a Q register that the next operand numbers.
fn lane_of(b: B<'_>, index: usize, lane: u32) -> Option<Term<'_>> {
    Some(
        b.read(index, 128)?
            .lane(b.imm_below(index + 1, 128 / lane)?, lane),
    )
}

fn lanes(rows: &mut Rows) {
    for lane in [8, 16, 32, 64] {
        let insert = move |value: Term| {
            let b = value.b;
            let at = b.imm_below(2, 128 / lane)? * lane;
            set(b, 0, b.read(1, 128)?.insert(at, value))
        };
        rows.add(format!("INSvi{lane}gpr"), move |b| insert(b.read(3, lane)?));
        rows.add(format!("INSvi{lane}lane"), move |b| {
            insert(lane_of(b, 3, lane)?)
        });
        rows.add(format!("UMOVvi{lane}"), move |b| {
            set(b, 0, lane_of(b, 1, lane)?.zext(lane.max(32)))
        });
        rows.add(format!("DUPi{lane}"), move |b| {
            set(b, 0, lane_of(b, 1, lane)?)
        });
        for to in [32, 64].into_iter().filter(|&to| to > lane) {
            rows.add(format!("SMOVvi{lane}to{to}"), move |b| {
                set(b, 0, lane_of(b, 1, lane)?.sext(to))
            });
        }
    }
    for (shape, bits, lane) in SHAPES {
        rows.add(format!("DUP{shape}gpr"), move |b| {
            set(b, 0, b.read(1, lane)?.repeat(bits))
        });
        rows.add(format!("DUP{shape}lane"), move |b| {
            set(b, 0, lane_of(b, 1, lane)?.repeat(bits))
        });
        for half in 0..2 {
            rows.add(format!("ZIP{}{shape}", half + 1), move |b| {
                let input = |index| Some(b.read(index, bits)?.lane(half, bits / 2));
                set(b, 0, interleave(input(1)?, input(2)?, lane))
            });
            rows.add(format!("UZP{}{shape}", half + 1), move |b| {
                let both = b.read(1, bits)?.concat(b.read(2, bits)?);
                set(b, 0, join(both.lanes(lane).skip(half as usize).step_by(2)))
            });
        }
    }
}

fn floating_point(rows: &mut Rows, size: &str, bits: u32) {
    let binary = [
        ("FADD", FLOAT_ADD),
        ("FSUB", FLOAT_SUB),
        ("FMUL", FLOAT_MUL),
        ("FDIV", FLOAT_DIV),
    ];
    for (name, op) in binary {
        rows.add(format!("{name}{size}rr"), move |b| {
            set(b, 0, op(b.read(1, bits)?, b.read(2, bits)?))
        });
    }
    for (name, op) in [("FNEG", FLOAT_NEGATE), ("FABS", FLOAT_ABS)] {
        rows.add(format!("{name}{size}r"), move |b| {
            set(b, 0, op(b.read(1, bits)?))
        });
    }
    rows.add(format!("FMOV{size}i"), move |b| {
        let value = arm_float_immediate(b.imm_below(1, 256)?, bits);
        set(b, 0, b.constant(bits, value))
    });
    rows.add(format!("FCSEL{size}rrr"), move |b| {
        set(
            b,
            0,
            condition(b, 3)?.select(b.read(1, bits)?, b.read(2, bits)?),
        )
    });
    fn flags<'b>(left: Term<'b>, right: Term<'b>) -> [Term<'b>; 4] {
        let [equal, less, unordered] = compare_floats(left, right);
        [less, equal, !less, unordered]
    }
    rows.add(format!("FCMP{size}rr"), move |b| {
        let (left, right) = (b.read(0, bits)?, b.read(1, bits)?);
        b.set_flags(|| flags(left, right))
    });
    rows.add(format!("FCMP{size}ri"), move |b| {
        let left = b.read(0, bits)?;
        b.set_flags(|| flags(left, b.constant(bits, 0)))
    });
    rows.add(format!("FCCMP{size}rr"), move |b| {
        let (left, right) = (b.read(0, bits)?, b.read(1, bits)?);
        set_flags_if(b, || flags(left, right))
    });
}

fn arithmetic(rows: &mut Rows, shape: &str, bits: u32, lane: u32) {
    // The name, the operation, and its widest lane.
    let binary = [
        ("ADD", ADD, 64),
        ("SUB", SUB, 64),
        ("MUL", MUL, 32),
        ("CMEQ", ALL_IF_EQUAL, 64),
        ("CMGT", ALL_IF_GREATER, 64),
    ];
    for (name, op, _) in binary.into_iter().filter(|row| lane <= row.2) {
        rows.add(format!("{name}{shape}"), move |b| {
            set(b, 0, b.read(1, bits)?.zip(b.read(2, bits)?, lane, op))
        });
    }
    if lane <= 32 {
        for (name, op) in [("MLA", ADD), ("MLS", SUB)] {
            rows.add(format!("{name}{shape}"), move |b| {
                let products = b.read(2, bits)?.zip(b.read(3, bits)?, lane, MUL);
                set(b, 0, b.read(1, bits)?.zip(products, lane, op))
            });
        }
    }
}

fn bitwise(rows: &mut Rows, shape: &str, bits: u32) {
    let binary = [
        ("AND", AND),
        ("ORR", OR),
        ("EOR", XOR),
        ("BIC", AND_NOT),
        ("ORN", OR_NOT),
    ];
    for (name, op) in binary {
        rows.add(format!("{name}{shape}"), move |b| {
            set(b, 0, op(b.read(1, bits)?, b.read(2, bits)?))
        });
    }
    rows.add(format!("NOT{shape}"), move |b| set(b, 0, !b.read(1, bits)?));
    // The operands that hold the mask and the two choices.
    let selects = [
        ("BSP", [1, 2, 3]),
        ("BSL", [1, 2, 3]),
        ("BIT", [3, 2, 1]),
        ("BIF", [3, 1, 2]),
    ];
    for (name, places) in selects {
        rows.add(format!("{name}{shape}"), move |b| {
            let [mask, yes, no] = places.map(|index| b.read(index, bits));
            set(b, 0, select_bits(mask?, yes?, no?))
        });
    }
    rows.add(format!("EXT{shape}"), move |b| {
        let both = b.read(1, bits)?.concat(b.read(2, bits)?);
        set(b, 0, both.slice(8 * b.imm_below(3, bits / 8)?, bits))
    });
}
