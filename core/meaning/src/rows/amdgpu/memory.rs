//! Loads and stores. Any modifier but the cache policy of a thread's access makes a row decline.

use super::super::builder::B;
use super::super::term::Term;
use super::super::{Rows, Space};
use super::{is_gfx9, set, source, under_exec, unmodified};

/// Reads the operands at these places as an address.
type Address = for<'b> fn(B<'b>, &[usize]) -> Option<Term<'b>>;

/// The end of the name, the bits in memory, and whether a load extends their sign.
const LOADS: [(&str, u32, bool); 8] = [
    ("UBYTE", 8, false),
    ("SBYTE", 8, true),
    ("USHORT", 16, false),
    ("SSHORT", 16, true),
    ("DWORD", 32, false),
    ("DWORDX2", 64, false),
    ("DWORDX3", 96, false),
    ("DWORDX4", 128, false),
];
/// Into a register of 16 bits.
const NARROW_LOADS: [(&str, u32, bool); 3] = [
    ("UBYTE_D16", 8, false),
    ("SBYTE_D16", 8, true),
    ("SHORT_D16", 16, false),
];
const STORES: [(&str, u32); 6] = [
    ("BYTE", 8),
    ("SHORT", 16),
    ("DWORD", 32),
    ("DWORDX2", 64),
    ("DWORDX3", 96),
    ("DWORDX4", 128),
];

/// An addressing mode. After the address and the data come an offset and the modifiers.
#[derive(Clone, Copy)]
struct Mode {
    prefix: &'static str,
    suffix: &'static str,
    space: Space,
    address: Address,
    /// The places of the address in a load.
    in_load: &'static [usize],
    /// And in a store, where the data has the first place that is left.
    in_store: &'static [usize],
}

const POINTER: Address = |b, at| b.read(at[0], 64);
const STACK_POINTER: Address = |b, at| b.base(at[0], 32);

/// A descriptor, an offset for the whole wave, and any for each thread. Only the stack's buffer
/// is understood, and only the memory operand tells that it is meant.
const STACK_BUFFER: Address = |b, at| {
    let on_stack = b.inst.memory().ends_with(", addrspace 5)");
    b.read(at[0], 128).filter(|_| on_stack)?;
    let for_wave = source(b, at[1], 32).filter(|n| is_gfx9(b) || n.as_constant() == Some(0))?;
    match at.get(2) {
        Some(&index) => Some(b.base(index, 32)? + (for_wave >> 6)),
        None => Some(for_wave >> 6),
    }
};

const fn mode(
    (prefix, suffix): (&'static str, &'static str),
    space: Space,
    address: Address,
    [in_load, in_store]: [&'static [usize]; 2],
) -> Mode {
    Mode {
        prefix,
        suffix,
        space,
        address,
        in_load,
        in_store,
    }
}

const MODES: [Mode; 7] = [
    mode(("FLAT", ""), Space::Flat, POINTER, [&[1], &[0]]),
    mode(("GLOBAL", ""), Space::Global, POINTER, [&[1], &[0]]),
    mode(
        ("GLOBAL", "_SADDR"),
        Space::Global,
        |b, at| Some(b.read(at[0], 64)? + b.read(at[1], 32)?.zext(64)),
        [&[1, 2], &[2, 0]],
    ),
    mode(("SCRATCH", ""), Space::Private, STACK_POINTER, [&[1], &[1]]),
    mode(
        ("SCRATCH", "_SADDR"),
        Space::Private,
        STACK_POINTER,
        [&[1], &[1]],
    ),
    mode(
        ("BUFFER", "_OFFSET"),
        Space::Private,
        STACK_BUFFER,
        [&[1, 2], &[1, 2]],
    ),
    mode(
        ("BUFFER", "_OFFEN"),
        Space::Private,
        STACK_BUFFER,
        [&[2, 3, 1], &[2, 3, 1]],
    ),
];

impl Mode {
    fn address<'b>(self, b: B<'b>, places: &[usize]) -> Option<Term<'b>> {
        let offset = places.len() + 1;
        under_exec(b)?;
        b.meaning.borrow_mut().policy = b.imm_below(offset + 1, 32)? as u8;
        unmodified(b, offset + 2)?;
        // A pass may spell a negative offset as an unsigned word, which encodes alike.
        Some((self.address)(b, places)? + i64::from(b.imm(offset, ..)? as i32))
    }

    fn add(self, rows: &mut Rows) {
        let Self { prefix, suffix, .. } = self;
        // The stack's buffer is swizzled by the word, and has no forms for 16-bit registers.
        let widest = if prefix == "BUFFER" { 32 } else { 128 };
        let wide = LOADS.map(|load| (load, "", 32));
        let narrow = NARROW_LOADS.map(|load| (load, "_t16", 16));
        for ((size, bits, signed), variant, least) in wide.into_iter().chain(narrow) {
            if bits <= widest && (least == 32 || widest > 32) {
                rows.add(format!("{prefix}_LOAD_{size}{suffix}{variant}"), move |b| {
                    let value = b.load_from(self.space, self.address(b, self.in_load)?, bits);
                    set(b, 0, value.extend(bits.max(least), signed))
                });
            }
        }
        let data = usize::from(self.in_store.contains(&0));
        for (size, bits) in STORES.into_iter().filter(|store| store.1 <= widest) {
            let count = if bits <= 16 && widest > 32 { 2 } else { 1 };
            for variant in ["", "_t16"].into_iter().take(count) {
                rows.add(
                    format!("{prefix}_STORE_{size}{suffix}{variant}"),
                    move |b| {
                        let address = self.address(b, self.in_store)?;
                        b.store_to(self.space, address, b.read(data, bits)?, true)
                    },
                );
            }
        }
    }
}

/// LDS, as gfx9 and later have it: without `$m0`.
fn local(rows: &mut Rows) {
    /// The operands from `last` on are the flag for the global data share.
    fn base(b: B<'_>, index: usize, last: usize) -> Option<Term<'_>> {
        under_exec(b).and(unmodified(b, last))?;
        b.read(index, 32)
    }
    for bits in [8, 16, 32, 64, 96, 128] {
        let kinds: &[_] = if bits < 32 {
            &[("U", false), ("I", true)]
        } else {
            &[("B", false)]
        };
        for &(kind, signed) in kinds {
            rows.add(format!("DS_READ_{kind}{bits}_gfx9"), move |b| {
                let value = b.load_from(Space::Local, base(b, 1, 3)? + b.imm(2, 0..1 << 16)?, bits);
                set(b, 0, value.extend(bits.max(32), signed))
            });
        }
        rows.add(format!("DS_WRITE_B{bits}_gfx9"), move |b| {
            let address = base(b, 0, 3)? + b.imm(2, 0..1 << 16)?;
            b.store_to(Space::Local, address, b.read(1, bits)?, true)
        });
    }
    // Two accesses, whose offsets count elements.
    for bits in [32, 64] {
        let offset = move |b: B, index| Some(b.imm(index, 0..256)? * i64::from(bits / 8));
        rows.add(format!("DS_READ2_B{bits}_gfx9"), move |b| {
            let load =
                |index| Some(b.load_from(Space::Local, base(b, 1, 4)? + offset(b, index)?, bits));
            set(b, 0, load(2)?.concat(load(3)?))
        });
        rows.add(format!("DS_WRITE2_B{bits}_gfx9"), move |b| {
            [1, 2].into_iter().try_for_each(|data| {
                let address = base(b, 0, 5)? + offset(b, data + 2)?;
                b.store_to(Space::Local, address, b.read(data, bits)?, true)
            })
        });
    }
}

pub fn add(rows: &mut Rows) {
    for mode in MODES {
        mode.add(rows);
    }
    local(rows);
    for (size, words) in [("", 1), ("X2", 2), ("X4", 4), ("X8", 8), ("X16", 16)] {
        for variant in ["", "_ec"].into_iter().take(if words > 1 { 2 } else { 1 }) {
            rows.add(format!("S_LOAD_DWORD{size}_IMM{variant}"), move |b| {
                unmodified(b, 3)?;
                // The hardware drops the low bits of a byte offset. Before gfx8 the offset counts words.
                let offset = b.imm(2, ..).filter(|offset| offset % 4 == 0)?;
                set(b, 0, b.load(b.read(1, 64)? + offset, 32 * words))
            });
        }
    }
}
