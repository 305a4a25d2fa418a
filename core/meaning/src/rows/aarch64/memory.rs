//! Loads and stores, of one register and of pairs, in each addressing mode.

use super::super::Rows;
use super::super::builder::B;
use super::super::term::Term;
use super::{got_offset, page_offset, set};

/// What moves between memory and one register.
#[derive(Clone, Copy)]
struct Access {
    loads: bool,
    bits: u32,
    /// The width to which a load extends the sign.
    signed_to: Option<u32>,
}

/// The letters in an opcode, the bits in memory, and the width of a sign extension.
const SIZES: [(&str, u32, Option<u32>); 14] = [
    ("BB", 8, None),
    ("HH", 16, None),
    ("W", 32, None),
    ("X", 64, None),
    ("B", 8, None),
    ("H", 16, None),
    ("S", 32, None),
    ("D", 64, None),
    ("Q", 128, None),
    ("SBW", 8, Some(32)),
    ("SBX", 8, Some(64)),
    ("SHW", 16, Some(32)),
    ("SHX", 16, Some(64)),
    ("SW", 32, Some(64)),
];

impl Access {
    fn bytes(self) -> i64 {
        (self.bits / 8).into()
    }

    fn transfer<'b>(self, b: B<'b>, index: usize, address: Term<'b>) -> Option<()> {
        if !self.loads {
            return b.store(address, b.read(index, self.bits)?);
        }
        let value = b.load(address, self.bits);
        set(b, index, value.sext(self.signed_to.unwrap_or(self.bits)))
    }

    fn transfer_pair<'b>(self, b: B<'b>, first: usize, address: Term<'b>) -> Option<()> {
        self.transfer(b, first, address)?;
        self.transfer(b, first + 1, address + self.bytes())?;
        (!self.loads || !b.same_register(first, first + 1)).then_some(())
    }
}

/// Writes the new base to operand 0, and gives the address.
fn write_back(b: B<'_>, base: usize, offset: i64, before: bool) -> Option<Term<'_>> {
    let base = b.read(base, 64)?;
    set(b, 0, base + offset)?;
    Some(if before { base + offset } else { base })
}

pub fn add(rows: &mut Rows) {
    for (prefix, loads) in [("LD", true), ("ST", false)] {
        for (size, bits, signed_to) in SIZES {
            let access = Access {
                loads,
                bits,
                signed_to,
            };
            if !loads && signed_to.is_some() {
                continue;
            }
            singles(rows, prefix, size, access);
            if bits >= 32 {
                pairs(rows, prefix, size, access);
            }
        }
        tuples(rows, prefix, loads);
    }
}

fn singles(rows: &mut Rows, prefix: &str, size: &str, access: Access) {
    rows.add(format!("{prefix}R{size}ui"), move |b| {
        let scaled = || Some(b.constant(64, b.field_in(2, 0..4096)? * access.bytes()));
        // `LOADgot`'s row takes an entry to have 64 bits, which on arm64_32 it has not.
        let entry = || got_offset(b, 2).filter(|_| access.bits == 64);
        let offset = page_offset(b, 2).or_else(entry).or_else(scaled)?;
        access.transfer(b, 0, b.base(1, 64)? + offset)
    });
    rows.add(format!("{prefix}UR{size}i"), move |b| {
        access.transfer(b, 0, b.base(1, 64)? + b.field_in(2, -256..256)?)
    });
    for (form, index_bits) in [("roW", 32), ("roX", 64)] {
        rows.add(format!("{prefix}R{size}{form}"), move |b| {
            let index = b.read(2, index_bits)?.extend(64, b.imm(3, 0..2)? == 1);
            let shift = b.imm(4, 0..2)? * i64::from(access.bytes().ilog2());
            access.transfer(b, 0, b.read(1, 64)? + (index << shift))
        });
    }
    for (form, before) in [("pre", true), ("post", false)] {
        rows.add(format!("{prefix}R{size}{form}"), move |b| {
            access.transfer(b, 1, write_back(b, 2, b.field_in(3, -256..256)?, before)?)
        });
    }
}

fn pairs(rows: &mut Rows, prefix: &str, size: &str, access: Access) {
    let offset = move |b: B, index| Some(b.field_in(index, -64..64)? * access.bytes());
    rows.add(format!("{prefix}P{size}i"), move |b| {
        access.transfer_pair(b, 0, b.base(2, 64)? + offset(b, 3)?)
    });
    for (form, before) in [("pre", true), ("post", false)] {
        rows.add(format!("{prefix}P{size}{form}"), move |b| {
            access.transfer_pair(b, 1, write_back(b, 3, offset(b, 4)?, before)?)
        });
    }
}

/// The forms that spill tuples.
fn tuples(rows: &mut Rows, prefix: &str, loads: bool) {
    for (word, count) in [("One", 1), ("Two", 2), ("Three", 3), ("Four", 4)] {
        for (shape, bits) in [("v1d", 64), ("v2d", 128)] {
            let access = Access {
                loads,
                bits: count * bits,
                signed_to: None,
            };
            rows.add(format!("{prefix}1{word}{shape}"), move |b| {
                access.transfer(b, 0, b.base(1, 64)?)
            });
        }
    }
}
