//! VFP and NEON: moves, constants, lanes and plain arithmetic.

use super::super::Rows;
use super::super::builder::B;
use super::super::common::*;
use super::integer::move_if;
use super::{read, set};

pub fn add(rows: &mut Rows) {
    moves(rows);
    for (size, bits) in [("S", 32), ("D", 64)] {
        floating_point(rows, size, bits);
    }
    for (size, bits) in [("d", 64), ("q", 128)] {
        bitwise(rows, size, bits);
        for lane in [8, 16, 32, 64] {
            lanes(rows, size, bits, lane);
        }
    }
}

fn moves(rows: &mut Rows) {
    for (name, bits) in [("VMOVS", 32), ("VMOVD", 64), ("VMOVSR", 32), ("VMOVRS", 32)] {
        rows.add(name, move |b| set(b, 0, b.read(1, bits)?));
    }
    rows.add("VMOVDRR", |b| set(b, 0, read(b, 1)?.concat(read(b, 2)?)));
    rows.add("VMOVRRD", |b| {
        let halves = b.read(2, 64)?;
        set(b, 0, halves.low(32))?;
        set(b, 1, halves.lane(1, 32))
    });
    for lane in [8, 16, 32] {
        rows.add(format!("VSETLNi{lane}"), move |b| {
            let at = lane * b.imm_below(3, 64 / lane)?;
            set(b, 0, b.read(1, 64)?.insert(at, b.read(2, lane)?))
        });
        let signs: &[_] = if lane == 32 {
            &[("i", false)]
        } else {
            &[("u", false), ("s", true)]
        };
        for &(sign, signed) in signs {
            rows.add(format!("VGETLN{sign}{lane}"), move |b| {
                let value = b.read(1, 64)?.lane(b.imm_below(2, 64 / lane)?, lane);
                set(b, 0, value.extend(32, signed))
            });
        }
    }
}

fn floating_point(rows: &mut Rows, size: &str, bits: u32) {
    let binary = [
        ("VADD", FLOAT_ADD),
        ("VSUB", FLOAT_SUB),
        ("VMUL", FLOAT_MUL),
        ("VDIV", FLOAT_DIV),
    ];
    for (name, op) in binary {
        rows.add(format!("{name}{size}"), move |b| {
            set(b, 0, op(b.read(1, bits)?, b.read(2, bits)?))
        });
    }
    for (name, op) in [("VNEG", FLOAT_NEGATE), ("VABS", FLOAT_ABS)] {
        rows.add(format!("{name}{size}"), move |b| {
            set(b, 0, op(b.read(1, bits)?))
        });
    }
    rows.add(format!("FCONST{size}"), move |b| {
        let value = arm_float_immediate(b.imm_below(1, 256)?, bits);
        set(b, 0, b.constant(bits, value))
    });
    rows.add(format!("VMOV{size}cc"), move |b| {
        move_if(b.read(2, bits)?, 3)
    });
}

fn bitwise(rows: &mut Rows, size: &str, bits: u32) {
    let binary = [
        ("VAND", AND),
        ("VORR", OR),
        ("VEOR", XOR),
        ("VBIC", AND_NOT),
        ("VORN", OR_NOT),
    ];
    for (name, op) in binary {
        rows.add(format!("{name}{size}"), move |b| {
            set(b, 0, op(b.read(1, bits)?, b.read(2, bits)?))
        });
    }
    rows.add(format!("VMVN{size}"), move |b| set(b, 0, !b.read(1, bits)?));
    // The operands that hold the mask and the two choices.
    let selects = [
        ("VBSP", [1, 2, 3]),
        ("VBSL", [1, 2, 3]),
        ("VBIT", [3, 2, 1]),
        ("VBIF", [3, 1, 2]),
    ];
    for (name, places) in selects {
        rows.add(format!("{name}{size}"), move |b| {
            let [mask, yes, no] = places.map(|index| b.read(index, bits));
            set(b, 0, select_bits(mask?, yes?, no?))
        });
    }
}

/// The lane that a modified immediate stands for: a byte, and above it the way to expand it.
fn modified_immediate(b: B, lane: u32) -> Option<i64> {
    let code = b.imm_below(1, 1 << 13)?;
    let byte = i64::from(code & 0xff);
    match (lane, code >> 8) {
        (8, 0xe) => Some(byte),
        (16, mode @ (8 | 0xa)) => Some(byte << (4 * (mode - 8))),
        (32, mode @ (0 | 2 | 4 | 6)) => Some(byte << (4 * mode)),
        (32, 0xc) => Some(byte << 8 | 0xff),
        (32, 0xd) => Some(byte << 16 | 0xffff),
        (64, 0x1e) => Some(byte_mask(code & 0xff)),
        _ => None,
    }
}

fn lanes(rows: &mut Rows, size: &str, bits: u32, lane: u32) {
    let shape = format!("v{}i{lane}", bits / lane);
    rows.add(format!("VMOV{shape}"), move |b| {
        let element = b.constant(lane, modified_immediate(b, lane)?);
        set(b, 0, element.repeat(64).repeat(bits))
    });
    let binary = [("VADD", ADD), ("VSUB", SUB), ("VMUL", MUL)];
    for (name, op) in binary.into_iter().take(if lane < 64 { 3 } else { 2 }) {
        rows.add(format!("{name}{shape}"), move |b| {
            set(b, 0, b.read(1, bits)?.zip(b.read(2, bits)?, lane, op))
        });
    }
    if lane < 64 {
        rows.add(format!("VDUP{lane}{size}"), move |b| {
            set(b, 0, b.read(1, lane)?.repeat(bits))
        });
        rows.add(format!("VDUPLN{lane}{size}"), move |b| {
            let value = b.read(1, 64)?.lane(b.imm_below(2, 64 / lane)?, lane);
            set(b, 0, value.repeat(bits))
        });
    }
    if lane < bits {
        rows.add(format!("VEXT{size}{lane}"), move |b| {
            let both = b.read(1, bits)?.concat(b.read(2, bits)?);
            set(b, 0, both.slice(lane * b.imm_below(3, bits / lane)?, bits))
        });
    }
}
