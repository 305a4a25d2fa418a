//! Loads and stores, of one register, two, and lists.

use std::ops::Range;

use super::super::builder::B;
use super::super::term::Term;
use super::super::{Above, Control, Rows};
use super::integer::Shift;
use super::{read, set};

/// What moves between memory and one register.
#[derive(Clone, Copy)]
struct Access {
    loads: bool,
    bits: u32,
    signed: bool,
}

/// Reads an offset that starts at an operand.
type Offset = for<'b> fn(B<'b>, usize) -> Option<Term<'b>>;

/// When the base moves, if it does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Index {
    Never,
    Before,
    After,
}

const INDEXED: [(&str, Index); 2] = [("_PRE", Index::Before), ("_POST", Index::After)];

impl Access {
    fn new(loads: bool, bits: u32) -> Self {
        Self {
            loads,
            bits,
            signed: false,
        }
    }

    fn transfer<'b>(self, b: B<'b>, index: usize, address: Term<'b>) -> Option<()> {
        match self.loads {
            true => {
                let value = b.load(address, self.bits);
                set(b, index, value.extend(self.bits.max(32), self.signed))
            }
            false => b.store(address, b.read(index, self.bits)?),
        }
    }

    /// Adds the row of an opcode with `count` registers, a base and an offset. The new base is
    /// the last def.
    fn add(self, rows: &mut Rows, name: String, count: usize, index: Index, offset: Offset) {
        let moves_base = index != Index::Never;
        let base = count + usize::from(moves_base);
        let (first, new_base) = if self.loads {
            (0, count)
        } else {
            (base - count, 0)
        };
        rows.add(name, move |b| {
            let start = b.base(base, 32)?;
            let moved = start + offset(b, base + 1)?;
            let address = if index == Index::After { start } else { moved };
            for n in 0..count {
                self.transfer(b, first + n, address + 4 * n as i64)?;
                (!moves_base || !b.same_register(first + n, new_base)).then_some(())?;
            }
            (count == 1 || !self.loads || !b.same_register(0, 1)).then_some(())?;
            if moves_base {
                set(b, new_base, moved)
            } else {
                Some(())
            }
        });
    }
}

/// Frame lowering brings any offset from a stack object into range.
fn number(b: B<'_>, index: usize, range: Range<i64>, unit: i64) -> Option<Term<'_>> {
    let number = match b.is_stack_object(index - 1) {
        true => b.imm(index, ..)?,
        false => b.imm(index, range)?,
    };
    Some(b.constant(32, number) * unit)
}

fn signed<'b>(offset: Term<'b>, subtracts: bool) -> Term<'b> {
    if subtracts { -offset } else { offset }
}

/// LLVM's second addressing mode: a register or `$noreg`, then twelve bits, a sign and a shift.
fn mode_2(b: B<'_>, index: usize) -> Option<Term<'_>> {
    let has_register = !b.is_no_register(index);
    let code = b.imm_below(index + 1, 1 << 18)? & 0xffff;
    let number = b.constant(32, (code & 0xfff).into());
    let offset = match code >> 13 {
        0 if !has_register => number,
        0 if code & 0xfff == 0 => read(b, index)?,
        shift if has_register && (1..32).contains(&(code & 0xfff)) => {
            Shift::from_code(shift)?.apply(read(b, index)?, number)
        }
        _ => return None,
    };
    Some(signed(offset, code >> 12 & 1 == 1))
}

/// The third: a register or `$noreg`, then eight bits and a sign.
fn mode_3(b: B<'_>, index: usize) -> Option<Term<'_>> {
    let has_register = !b.is_no_register(index);
    let code = b.imm(index + 1, 0..1 << 11)?;
    let offset = match has_register {
        true => (code & 0xff == 0).then(|| read(b, index))??,
        false => b.constant(32, code & 0xff),
    };
    Some(signed(offset, code >> 8 & 1 == 1))
}

pub fn add(rows: &mut Rows) {
    let sizes = [
        ("", 32, false),
        ("B", 8, false),
        ("H", 16, false),
        ("SB", 8, true),
        ("SH", 16, true),
    ];
    for (verb, loads) in [("LD", true), ("ST", false)] {
        for (size, bits, signed) in sizes.into_iter().filter(|size| loads || !size.2) {
            let (name, access) = (
                format!("{verb}R{size}"),
                Access {
                    loads,
                    bits,
                    signed,
                },
            );
            thumb(rows, &name, access);
            arm(rows, &name, access);
        }
        pairs(rows, verb, Access::new(loads, 32));
        lists(rows, verb, loads);
        vectors(rows, verb, loads);
    }
    for name in ["t2LDRpci", "tLDRpci"] {
        rows.add(name, |b| set(b, 0, b.load(b.literal(1, 32)?, 32)));
    }
    rows.add("LDRcp", |b| {
        b.imm_is(2, 0)?;
        set(b, 0, b.load(b.literal(1, 32)?, 32))
    });
}

fn thumb(rows: &mut Rows, name: &str, access: Access) {
    let mut plain = |opcode, offset: Offset| access.add(rows, opcode, 1, Index::Never, offset);
    plain(format!("t2{name}i12"), |b, at| number(b, at, 0..4096, 1));
    plain(format!("t2{name}i8"), |b, at| number(b, at, -255..0, 1));
    plain(format!("t2{name}s"), |b, at| {
        Some(read(b, at)? << b.imm(at + 1, 0..4)?)
    });
    match (access.signed, access.bits) {
        (true, _) => plain(format!("t{name}"), read),
        (false, 8) => plain(format!("t{name}i"), |b, at| number(b, at, 0..32, 1)),
        (false, 16) => plain(format!("t{name}i"), |b, at| number(b, at, 0..32, 2)),
        (false, _) => {
            plain(format!("t{name}i"), |b, at| number(b, at, 0..32, 4));
            plain(format!("t{name}spi"), |b, at| {
                let from_stack = b.is_stack_object(1) || b.register_name(1) == Some("sp");
                from_stack.then(|| number(b, at, 0..256, 4))?
            });
        }
    }
    if !access.signed {
        plain(format!("t{name}r"), read);
    }
    for (suffix, index) in INDEXED {
        let offset: Offset = |b, at| number(b, at, -255..256, 1);
        access.add(rows, format!("t2{name}{suffix}"), 1, index, offset);
        if !access.loads && index == Index::Before {
            access.add(rows, format!("t2{name}_preidx"), 1, index, offset);
        }
    }
}

fn arm(rows: &mut Rows, name: &str, access: Access) {
    let twelve_bits: Offset = |b, at| number(b, at, -4095..4096, 1);
    let with_register: Offset = |b, at| read(b, at).and_then(|_| mode_2(b, at));
    let with_number: Offset = |b, at| b.is_no_register(at).then(|| mode_2(b, at))?;
    let forms: &[(&str, Index, Offset)] = match access.signed || access.bits == 16 {
        true => &[
            ("", Index::Never, mode_3),
            ("_PRE", Index::Before, mode_3),
            ("_POST", Index::After, mode_3),
        ],
        false => &[
            ("i12", Index::Never, twelve_bits),
            ("rs", Index::Never, with_register),
            ("_PRE_IMM", Index::Before, twelve_bits),
            ("_PRE_REG", Index::Before, with_register),
            ("_POST_IMM", Index::After, with_number),
            ("_POST_REG", Index::After, with_register),
        ],
    };
    for &(suffix, index, offset) in forms {
        access.add(rows, format!("{name}{suffix}"), 1, index, offset);
    }
}

fn pairs(rows: &mut Rows, verb: &str, access: Access) {
    let offset: Offset = |b, at| {
        let offset = number(b, at, -1020..1021, 1)?;
        (offset.as_constant()? % 4 == 0).then_some(offset)
    };
    for (suffix, index) in INDEXED.into_iter().chain([("i8", Index::Never)]) {
        access.add(rows, format!("t2{verb}RD{suffix}"), 2, index, offset);
    }
    // ARM mode encodes only the first register, which is even.
    rows.add(format!("{verb}RD"), move |b| {
        let [first, second] = [0, 1].map(|index| register_number(b, index));
        let is_pair = first.is_none_or(|n| n % 2 == 0 && second == Some(n + 1));
        is_pair.then_some(())?;
        b.is_no_register(3).then_some(())?;
        let address = b.base(2, 32)? + mode_3(b, 3)?;
        access.transfer(b, 0, address)?;
        access.transfer(b, 1, address + 4)
    });
}

/// How a physical register is encoded.
fn register_number(b: B, index: usize) -> Option<u32> {
    match b.register_name(index)? {
        "sp" => Some(13),
        "lr" => Some(14),
        "pc" => Some(15),
        name => name.get(1..)?.parse().ok(),
    }
}

/// A list of registers, which follows the predicate.
#[derive(Clone, Copy)]
struct List {
    access: Access,
    /// The hardware takes a first register and a count, not a set.
    consecutive: bool,
    /// Whether it ends in `$pc`.
    returns: bool,
}

impl List {
    /// Moves the registers, which lie below the base if `descends`. Gives the new base.
    fn transfer<'b>(self, base: Term<'b>, first: usize, descends: bool) -> Option<Term<'b>> {
        let (b, bytes) = (base.b, i64::from(self.access.bits / 8));
        let (end, mut previous) = (b.explicit_count(), None);
        let size = bytes * end.checked_sub(first).filter(|&count| count > 0)? as i64;
        let lowest = if descends { base - size } else { base };
        for index in first..end {
            // The parts of a virtual tuple get consecutive registers.
            let is_virtual = self.consecutive && b.inst.reg(index)?.reg.virt().is_some();
            let number = if is_virtual {
                index as u32
            } else {
                register_number(b, index)?
            };
            let follows = |last| {
                if self.consecutive {
                    number == last + 1
                } else {
                    number > last
                }
            };
            previous.replace(number).is_none_or(follows).then_some(())?;
            let address = lowest + bytes * (index - first) as i64;
            if self.returns && index + 1 == end {
                (number == 15).then_some(())?;
                b.go(Control::Return(Some(b.load(address, 32).id)))?;
            } else {
                self.access.transfer(b, index, address)?;
            }
        }
        Some(if descends { lowest } else { base + size })
    }

    fn add(self, rows: &mut Rows, name: String, descends: bool, moves_base: bool) {
        rows.add(name, move |b| {
            let base = usize::from(moves_base);
            let moved = self.transfer(b.base(base, 32)?, base + 3, descends)?;
            if !moves_base {
                return Some(());
            }
            let mut listed = base + 3..b.explicit_count();
            listed
                .all(|index| !b.same_register(0, index))
                .then_some(())?;
            set(b, 0, moved)
        });
    }
}

fn lists(rows: &mut Rows, verb: &str, loads: bool) {
    let list = |bits, consecutive| List {
        access: Access::new(loads, bits),
        consecutive,
        returns: false,
    };
    let (general, returning) = (
        list(32, false),
        List {
            returns: true,
            ..list(32, false)
        },
    );
    for (order, descends) in [("IA", false), ("DB", true)] {
        for (suffix, moves_base) in [("", false), ("_UPD", true)] {
            for mode in ["t2", ""] {
                general.add(
                    rows,
                    format!("{mode}{verb}M{order}{suffix}"),
                    descends,
                    moves_base,
                );
            }
            for (size, bits) in [("S", 32), ("D", 64)]
                .into_iter()
                .filter(|_| moves_base || !descends)
            {
                let name = format!("V{verb}M{size}{order}{suffix}");
                list(bits, true).add(rows, name, descends, moves_base);
            }
        }
    }
    let mut on_stack = |name: &str, list: List| {
        rows.add(name, move |b| {
            let moved = list.transfer(b.read_implicit("sp", 32)?, 2, !loads)?;
            b.write_implicit("sp", moved, Above::Kept)
        });
    };
    if !loads {
        on_stack("tPUSH", general);
        return general.add(rows, "tSTMIA_UPD".into(), false, true);
    }
    on_stack("tPOP", general);
    // LLVM gives it no operands for `$sp`.
    rows.add("tPOP_RET", move |b| {
        returning.transfer(b.read_unnamed("sp", 32)?, 2, false)?;
        b.meaning.borrow_mut().pops = 4 * (b.explicit_count() as u32 - 2);
        Some(())
    });
    general.add(rows, "tLDMIA_UPD".into(), false, true);
    // The encoding moves the base, unless the list has it.
    rows.add("tLDMIA", move |b| {
        (3..b.explicit_count())
            .any(|index| b.same_register(0, index))
            .then_some(())?;
        general.transfer(read(b, 0)?, 3, false).map(drop)
    });
    for name in ["t2LDMIA_RET", "LDMIA_RET"] {
        returning.add(rows, name.into(), false, true);
    }
}

fn vectors(rows: &mut Rows, verb: &str, loads: bool) {
    for (size, bits) in [("S", 32), ("D", 64)] {
        rows.add(format!("V{verb}R{size}"), move |b| {
            let literal = b
                .literal(1, 32)
                .filter(|_| loads && b.imm_is(2, 0).is_some());
            let (base, code) = (literal.or_else(|| b.base(1, 32))?, b.imm(2, 0..512)?);
            let offset = signed(b.constant(32, 4 * (code & 0xff)), code > 0xff);
            Access::new(loads, bits).transfer(b, 0, base + offset)
        });
    }
    rows.add(format!("V{verb}MQIA"), move |b| {
        Access::new(loads, 128).transfer(b, 0, b.base(1, 32)?)
    });
    let whole = [8, 16, 32, 64].into_iter().flat_map(|lane| {
        [
            (format!("d{lane}"), 64, true),
            (format!("q{lane}"), 128, true),
        ]
    });
    let spills = [
        ("d64TPseudo".into(), 192, false),
        ("d64QPseudo".into(), 256, false),
    ];
    for (shape, bits, indexed) in whole.chain(spills) {
        let access = Access::new(loads, bits);
        // The operand after the base promises an alignment.
        let transfer = move |b: B, data: usize, base: usize| {
            b.imm_below(base + 1, bits / 8 + 1)
                .filter(|&bytes| matches!(bytes, 0 | 8 | 16 | 32))?;
            access.transfer(b, data, b.base(base, 32)?)
        };
        let name = format!("V{verb}1{shape}");
        rows.add(name.clone(), move |b| {
            if loads {
                transfer(b, 0, 1)
            } else {
                transfer(b, 2, 0)
            }
        });
        if !indexed {
            continue;
        }
        let (new_base, base) = if loads { (1, 2) } else { (0, 1) };
        rows.add(format!("{name}wb_fixed"), move |b| {
            transfer(b, if loads { 0 } else { 3 }, base)?;
            set(b, new_base, read(b, base)? + i64::from(bits / 8))
        });
        rows.add(format!("{name}wb_register"), move |b| {
            transfer(b, if loads { 0 } else { 4 }, base)?;
            set(b, new_base, read(b, base)? + read(b, base + 2)?)
        });
    }
}
