//! AArch64. Every write zeroes the rest of its register: `$x0` for `$w0`, `$z0` for `$d0`.

mod integer;
mod memory;
mod vector;

use super::builder::B;
use super::common::arm_condition;
use super::term::Term;
use super::{Above, Control, Rows};

const WIDTHS: [(&str, u32); 2] = [("W", 32), ("X", 64)];

pub fn add(rows: &mut Rows) {
    integer::add(rows);
    memory::add(rows);
    vector::add(rows);
    addresses(rows);
    control(rows);
}

fn set(b: B, index: usize, value: Term) -> Option<()> {
    b.write(index, value, Above::Zero)
}

fn condition(b: B<'_>, index: usize) -> Option<Term<'_>> {
    arm_condition(b, b.imm_below(index, 16)?)
}

/// The place of a symbol within its page.
fn page_offset(b: B<'_>, index: usize) -> Option<Term<'_>> {
    let symbol = b.symbol(index, "aarch64-pageoff, aarch64-nc", 64)?;
    Some(symbol.low(12).zext(64))
}

fn got_offset(b: B<'_>, index: usize) -> Option<Term<'_>> {
    let entry = b.got_entry(index, "aarch64-pageoff, aarch64-got, aarch64-nc")?;
    Some(entry.low(12).zext(64))
}

fn page(b: B<'_>, index: usize) -> Option<Term<'_>> {
    let symbol = (b.symbol(index, "aarch64-page", 64))
        .or_else(|| b.got_entry(index, "aarch64-page, aarch64-got"))?;
    Some(symbol - symbol.low(12).zext(64))
}

fn addresses(rows: &mut Rows) {
    rows.add("LOADgot", |b| {
        set(b, 0, b.load(b.got_entry(1, "aarch64-got")?, 64))
    });
    rows.add("ADRP", |b| set(b, 0, page(b, 1)?));
    rows.add("G_ADD_LOW", |b| {
        set(b, 0, b.read_padded(1, 64)? + page_offset(b, 2)?)
    });
    for name in [
        "MOVaddr",
        "MOVaddrJT",
        "MOVaddrCP",
        "MOVaddrBA",
        "MOVaddrEXT",
    ] {
        rows.add(name, |b| set(b, 0, page(b, 1)? + page_offset(b, 2)?));
    }
}

fn control(rows: &mut Rows) {
    rows.add("B", |b| b.jump(0));
    rows.add("Bcc", |b| {
        b.jump_if(arm_condition(b, b.imm_below(0, 14)?)?, 1)
    });
    for (size, bits) in WIDTHS {
        for (test, inverted) in [("Z", 0), ("NZ", 1)] {
            rows.add(format!("CB{test}{size}"), move |b| {
                b.jump_if(b.read(0, bits)?.equals(0) ^ inverted, 1)
            });
            // The opcode holds the top bit of the position.
            let positions = i64::from(bits) - 32..i64::from(bits);
            rows.add(format!("TB{test}{size}"), move |b| {
                let position = b.imm(1, positions.clone())? as u32;
                b.jump_if(!b.read(0, bits)?.bit(position) ^ inverted, 2)
            });
        }
    }
    rows.add("BR", |b| b.go(Control::IndirectJump(b.read(0, 64)?.id)));
    rows.add("BL", |b| b.go(Control::Call(b.symbol(0, "", 64)?.id)));
    rows.add("BLR", |b| b.go(Control::Call(b.read(0, 64)?.id)));
    rows.add("TCRETURNdi", |b| {
        b.imm_is(1, 0)?;
        b.go(Control::TailCall(b.symbol(0, "", 64)?.id))
    });
    rows.add("TCRETURNri", |b| {
        b.imm_is(1, 0)?;
        b.go(Control::TailCall(b.read(0, 64)?.id))
    });
    rows.add("RET_ReallyLR", |b| {
        b.go(Control::Return(Some(b.read_unnamed("lr", 64)?.id)))
    });
    // LLVM marks `$lr` as `undef` here, and relies on its value all the same.
    rows.add("RET", |b| {
        let address = b.read_unnamed(b.register_name(0)?, 64)?;
        b.go(Control::Return(Some(address.id)))
    });
    // Only `nop`: other hints sign addresses or wait for events.
    rows.add("HINT", |b| b.imm_is(0, 0));
}
