//! Arithmetic on general registers.

use std::ops::Range;

use super::super::builder::B;
use super::super::common::*;
use super::super::term::Term;
use super::super::{Flag, Rows, Unary};
use super::{condition, read, set, set_flags};

/// The second input of a data-processing instruction, and any carry that the shifter gives it.
#[derive(Clone, Copy)]
struct Shifted<'b> {
    value: Term<'b>,
    carry: Option<Term<'b>>,
}

/// Reads a second input that starts at an operand.
type Form = for<'b> fn(B<'b>, usize) -> Option<Shifted<'b>>;

/// In the order of LLVM's codes, which start at 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shift {
    Asr,
    Lsl,
    Lsr,
    Ror,
}

const SHIFTS: [(&str, &str, Shift); 4] = [
    ("ASR", "asr", Shift::Asr),
    ("LSL", "lsl", Shift::Lsl),
    ("LSR", "lsr", Shift::Lsr),
    ("ROR", "ror", Shift::Ror),
];

impl Shift {
    pub fn from_code(code: u32) -> Option<Self> {
        Some(SHIFTS.get(code.checked_sub(1)? as usize)?.2)
    }

    pub fn apply<'b>(self, value: Term<'b>, amount: Term<'b>) -> Term<'b> {
        match self {
            Self::Asr => value.sar(amount),
            Self::Lsl => value << amount,
            Self::Lsr => value >> amount,
            Self::Ror => value.ror(amount),
        }
    }

    /// Only `lsl` can be by zero. The encodings of the others mean something else there.
    fn by_constant(self, value: Term<'_>, amount: u32) -> Option<Shifted<'_>> {
        let fits = amount < 32 && (amount > 0 || self == Self::Lsl);
        fits.then(|| self.by_register(value, value.b.constant(32, amount.into())))
    }

    /// An amount of zero keeps the carry.
    fn by_register<'b>(self, value: Term<'b>, amount: Term<'b>) -> Shifted<'b> {
        let amount = amount.low(8).zext(32);
        let all_but_last = self.apply(value, amount - 1);
        let last_out = all_but_last.bit(if self == Self::Lsl { 31 } else { 0 });
        Shifted {
            value: self.apply(value, amount),
            carry: Some(amount.equals(0).select(value.b.undefined(1), last_out)),
        }
    }
}

impl<'b> From<Term<'b>> for Shifted<'b> {
    fn from(value: Term<'b>) -> Self {
        Self { value, carry: None }
    }
}

const WORD: Range<i64> = -1 << 31..1 << 32;

const REGISTER: Form = |b, index| Some(read(b, index)?.into());
const SHIFTED_BY_CONSTANT: Form = |b, index| {
    let (value, code) = (read(b, index)?, b.imm_below(index + 1, 256)?);
    Shift::from_code(code & 7)?.by_constant(value, code >> 3)
};
const SHIFTED_BY_REGISTER: Form = |b, index| {
    let (value, amount) = (read(b, index)?, read(b, index + 1)?);
    Some(Shift::from_code(b.imm_below(index + 2, 8)?)?.by_register(value, amount))
};
/// A byte anywhere in the word, or repeated.
const THUMB_IMMEDIATE: Form = |b, index| {
    let number = b.imm(index, WORD)? as u32;
    let (low, high) = (number & 0xff, number & 0xff00);
    let repeated = [low, low * 0x1_0001, high * 0x1_0001, low * 0x101_0101].contains(&number);
    (repeated || number >> number.trailing_zeros() < 256).then(|| rotated(b, number, !repeated))
};
/// A byte, rotated by an even amount.
const ARM_IMMEDIATE: Form = |b, index| {
    let number = b.imm(index, WORD)? as u32;
    let fits = (0..16).any(|half| number.rotate_left(2 * half) < 256);
    fits.then(|| rotated(b, number, number >= 256))
};

fn rotated(b: B<'_>, number: u32, rotates: bool) -> Shifted<'_> {
    let value = b.constant(32, number.into());
    let carry = rotates.then(|| value.sign());
    Shifted { value, carry }
}

fn unsigned<const LIMIT: i64>(b: B<'_>, index: usize) -> Option<Shifted<'_>> {
    Some(b.constant(32, b.imm(index, 0..LIMIT)?).into())
}

#[derive(Clone, Copy)]
enum Alu {
    Logic(Op2),
    Sum {
        subtracts: bool,
        carries: bool,
    },
    /// The second input less the first.
    Reverse,
}

const fn sum(subtracts: bool, carries: bool) -> Alu {
    Alu::Sum { subtracts, carries }
}

const PLUS: Alu = sum(false, false);
const MINUS: Alu = sum(true, false);
const MOVE: Alu = Alu::Logic(|_, b| b);
const MOVE_NOT: Alu = Alu::Logic(|_, b| !b);

impl Alu {
    /// Sets the flags, and gives the result.
    fn run<'b>(self, left: Term<'b>, right: Shifted<'b>) -> Option<Term<'b>> {
        let (b, Shifted { value, carry }) = (left.b, right);
        let sum = match self {
            Self::Logic(op) => {
                let (result, kept) = (op(left, value), b.undefined(1));
                set_flags(b, || {
                    [result.sign(), result.equals(0), carry.unwrap_or(kept), kept]
                })?;
                return Some(result);
            }
            Self::Sum { subtracts, carries } if carries => {
                Sum::with_arm_carry(left, value, subtracts)?
            }
            Self::Sum { subtracts, .. } => Sum::new(left, value, subtracts, None),
            Self::Reverse => Sum::new(value, left, true, None),
        };
        set_flags(b, || sum.nzcv())?;
        Some(sum.result)
    }

    /// For an opcode with one input.
    fn run_on<'b>(self, input: Shifted<'b>) -> Option<()> {
        set(input.value.b, 0, self.run(input.value, input)?)
    }
}

const THUMB_FORMS: [(&str, Form); 3] = [
    ("i", THUMB_IMMEDIATE),
    ("r", REGISTER),
    ("s", SHIFTED_BY_CONSTANT),
];
const ARM_FORMS: [(&str, Form); 4] = [
    ("i", ARM_IMMEDIATE),
    ("r", REGISTER),
    ("si", SHIFTED_BY_CONSTANT),
    ("sr", SHIFTED_BY_REGISTER),
];
const MODES: [(&str, &[(&str, Form)]); 2] = [("t2", &THUMB_FORMS), ("", &ARM_FORMS)];

pub fn add(rows: &mut Rows) {
    data_processing(rows);
    narrow_encodings(rows);
    moves(rows);
    conditional_moves(rows);
    for mode in ["t2", ""] {
        products(rows, mode);
        bit_fields(rows, mode);
    }
}

/// `first` is the place of the first input.
fn binary(rows: &mut Rows, name: impl Into<Box<str>>, alu: Alu, first: usize, form: Form) {
    rows.add(name, move |b| {
        set(b, 0, alu.run(b.base(first, 32)?, form(b, first + 1)?)?)
    });
}

fn comparison(rows: &mut Rows, name: impl Into<Box<str>>, alu: Alu, form: Form) {
    rows.add(name, move |b| alu.run(read(b, 0)?, form(b, 1)?).map(drop));
}

fn data_processing(rows: &mut Rows) {
    let operations = [
        ("ADD", PLUS),
        ("ADC", sum(false, true)),
        ("SUB", MINUS),
        ("SBC", sum(true, true)),
        ("RSB", Alu::Reverse),
        ("AND", Alu::Logic(AND)),
        ("ORR", Alu::Logic(OR)),
        ("EOR", Alu::Logic(XOR)),
        ("BIC", Alu::Logic(AND_NOT)),
    ];
    for (mode, forms) in MODES {
        let thumb_only = (mode == "t2").then_some(("ORN", Alu::Logic(OR_NOT)));
        for &(suffix, form) in forms {
            for (name, alu) in operations.into_iter().chain(thumb_only) {
                binary(rows, format!("{mode}{name}r{suffix}"), alu, 1, form);
            }
            let negative = if suffix == "i" { "CMN" } else { "CMNz" };
            let tests = [("TST", Alu::Logic(AND)), ("TEQ", Alu::Logic(XOR))];
            for (name, alu) in [("CMP", MINUS), (negative, PLUS)].into_iter().chain(tests) {
                comparison(rows, format!("{mode}{name}r{suffix}"), alu, form);
            }
            rows.add(format!("{mode}MVN{suffix}"), move |b| {
                MOVE_NOT.run_on(form(b, 1)?)
            });
            if suffix != "s" {
                rows.add(format!("{mode}MOV{suffix}"), move |b| {
                    MOVE.run_on(form(b, 1)?)
                });
            }
        }
    }
    for (name, alu, op) in [("ADD", PLUS, ADD), ("SUB", MINUS, SUB)] {
        binary(rows, format!("t2{name}spImm"), alu, 1, THUMB_IMMEDIATE);
        // The opcode, how many values the immediate has, and what it counts.
        let without_flags = [
            (format!("t2{name}ri12"), 4096, 1),
            (format!("t2{name}spImm12"), 4096, 1),
            (format!("t{name}spi"), 128, 4),
        ];
        let from_stack = (name == "ADD").then(|| ("tADDrSPi".into(), 256, 4));
        for (opcode, limit, unit) in without_flags.into_iter().chain(from_stack) {
            rows.add(opcode, move |b| {
                let offset = b.constant(32, b.imm(2, 0..limit)? * unit);
                set(b, 0, op(b.base(1, 32)?, offset))
            });
        }
    }
    for (name, _, shift) in SHIFTS {
        rows.add(format!("t2{name}ri"), move |b| {
            MOVE.run_on(shift.by_constant(read(b, 1)?, b.imm(2, 1..32)? as u32)?)
        });
        rows.add(format!("t2{name}rr"), move |b| {
            MOVE.run_on(shift.by_register(read(b, 1)?, read(b, 2)?))
        });
    }
    for (name, shift) in [("t2LSRs1", Shift::Lsr), ("t2ASRs1", Shift::Asr)] {
        rows.add(name, move |b| {
            MOVE.run_on(shift.by_constant(read(b, 1)?, 1)?)
        });
    }
    rows.add("t2RRX", |b| {
        let input = read(b, 1)?;
        MOVE.run_on(Shifted {
            value: input.slice(1, 31).concat(b.flag(Flag::Carry)?),
            carry: Some(input.bit(0)),
        })
    });
}

/// Most have their `$cpsr` as operand 1.
fn narrow_encodings(rows: &mut Rows) {
    let operations: [(&str, Alu, Form); 12] = [
        ("tADDi3", PLUS, unsigned::<8>),
        ("tADDi8", PLUS, unsigned::<256>),
        ("tADDrr", PLUS, REGISTER),
        ("tSUBi3", MINUS, unsigned::<8>),
        ("tSUBi8", MINUS, unsigned::<256>),
        ("tSUBrr", MINUS, REGISTER),
        ("tADC", sum(false, true), REGISTER),
        ("tSBC", sum(true, true), REGISTER),
        ("tAND", Alu::Logic(AND), REGISTER),
        ("tORR", Alu::Logic(OR), REGISTER),
        ("tEOR", Alu::Logic(XOR), REGISTER),
        ("tBIC", Alu::Logic(AND_NOT), REGISTER),
    ];
    for (name, alu, form) in operations {
        binary(rows, name, alu, 2, form);
    }
    binary(rows, "tMUL", Alu::Logic(MUL), 2, REGISTER);
    binary(rows, "tRSB", Alu::Reverse, 2, |b, _| {
        Some(b.constant(32, 0).into())
    });
    let comparisons: [(&str, Alu, Form); 5] = [
        ("tCMPi8", MINUS, unsigned::<256>),
        ("tCMPr", MINUS, REGISTER),
        ("tCMPhir", MINUS, REGISTER),
        ("tCMNz", PLUS, REGISTER),
        ("tTST", Alu::Logic(AND), REGISTER),
    ];
    for (name, alu, form) in comparisons {
        comparison(rows, name, alu, form);
    }
    rows.add("tMOVi8", |b| MOVE.run_on(unsigned::<256>(b, 2)?));
    rows.add("tMVN", |b| MOVE_NOT.run_on(REGISTER(b, 2)?));
    for name in ["tADDhirr", "tADDspr"] {
        rows.add(name, |b| set(b, 0, read(b, 1)? + read(b, 2)?));
    }
    for (name, _, shift) in SHIFTS {
        let form = if shift == Shift::Ror { "" } else { "rr" };
        rows.add(format!("t{name}{form}"), move |b| {
            MOVE.run_on(shift.by_register(read(b, 2)?, read(b, 3)?))
        });
        if shift != Shift::Ror {
            rows.add(format!("t{name}ri"), move |b| {
                MOVE.run_on(shift.by_constant(read(b, 2)?, b.imm(3, 1..32)? as u32)?)
            });
        }
    }
    for (name, bits, signed) in EXTENSIONS {
        rows.add(format!("t{name}"), move |b| {
            set(b, 0, b.read(1, bits)?.extend(32, signed))
        });
    }
    rows.add("tREV", |b| set(b, 0, read(b, 1)?.reverse(8)));
}

/// A number of 16 bits, or that half of a symbol.
fn half_word(b: B<'_>, index: usize, half: u32) -> Option<Term<'_>> {
    let symbol = b.symbol(index, ["arm-lo16", "arm-hi16"][half as usize], 32);
    let number = || Some(b.constant(16, b.imm(index, 0..0x1_0000)?));
    symbol.map(|symbol| symbol.lane(half, 16)).or_else(number)
}

fn word(b: B<'_>, index: usize) -> Option<Term<'_>> {
    let number = || Some(b.constant(32, b.imm(index, WORD)?));
    b.symbol(index, "", 32).or_else(number)
}

fn moves(rows: &mut Rows) {
    rows.add("tMOVr", |b| set(b, 0, read(b, 1)?));
    for mode in ["t2", ""] {
        rows.add(format!("{mode}MOVi16"), |b| {
            set(b, 0, half_word(b, 1, 0)?.zext(32))
        });
        rows.add(format!("{mode}MOVTi16"), |b| {
            set(b, 0, read(b, 1)?.low(16).concat(half_word(b, 2, 1)?))
        });
        rows.add(format!("{mode}MOVi32imm"), |b| set(b, 0, word(b, 1)?));
    }
}

/// Operand 1 is the old value. The condition is at `index`.
pub fn move_if(new: Term, index: usize) -> Option<()> {
    let (b, bits) = (new.b, new.bits);
    set(b, 0, condition(b, index)?.select(new, b.read(1, bits)?))
}

fn conditional_moves(rows: &mut Rows) {
    rows.add("tMOVCCr_pseudo", |b| move_if(read(b, 2)?, 3));
    for (mode, immediate) in [("t2", THUMB_IMMEDIATE), ("", ARM_IMMEDIATE)] {
        rows.add(format!("{mode}MOVCCr"), |b| move_if(read(b, 2)?, 3));
        rows.add(format!("{mode}MOVCCi"), move |b| {
            move_if(immediate(b, 2)?.value, 3)
        });
        rows.add(format!("{mode}MVNCCi"), move |b| {
            move_if(!immediate(b, 2)?.value, 3)
        });
        rows.add(format!("{mode}MOVCCi16"), |b| {
            move_if(unsigned::<0x1_0000>(b, 2)?.value, 3)
        });
        rows.add(format!("{mode}MOVCCi32imm"), |b| {
            move_if(b.constant(32, b.imm(2, WORD)?), 3)
        });
    }
    for (_, name, shift) in SHIFTS {
        rows.add(format!("t2MOVCC{name}"), move |b| {
            move_if(
                shift
                    .by_constant(read(b, 2)?, b.imm(3, 1..32)? as u32)?
                    .value,
                4,
            )
        });
    }
}

fn products(rows: &mut Rows, mode: &'static str) {
    // Only ARM mode has an operand for `$cpsr` here, which compilers leave as `$noreg`.
    let no_flags = |b: B| {
        let optional = b.info.operands.iter().position(|info| info.optional_def);
        optional
            .is_none_or(|index| b.is_no_register(index))
            .then_some(())
    };
    let divide: [(&str, Op2); 4] = [
        ("MUL", MUL),
        ("SMMUL", MUL_HIGH_SIGNED),
        ("UDIV", |a, b| b.equals(0).select(b, DIV(a, b))),
        ("SDIV", |a, b| b.equals(0).select(b, DIV_SIGNED(a, b))),
    ];
    for (name, op) in divide {
        rows.add(format!("{mode}{name}"), move |b| {
            no_flags(b)?;
            set(b, 0, op(read(b, 1)?, read(b, 2)?))
        });
    }
    for (name, op) in [("MLA", ADD), ("MLS", SUB)] {
        rows.add(format!("{mode}{name}"), move |b| {
            no_flags(b)?;
            set(b, 0, op(read(b, 3)?, read(b, 1)? * read(b, 2)?))
        });
    }
    for (sign, signed) in [("U", false), ("S", true)] {
        for (name, accumulates) in [("MULL", false), ("MLAL", true)] {
            rows.add(format!("{mode}{sign}{name}"), move |b| {
                no_flags(b)?;
                let mut total = read(b, 2)?.extend(64, signed) * read(b, 3)?.extend(64, signed);
                if accumulates {
                    total = total + read(b, 4)?.concat(read(b, 5)?);
                }
                set(b, 0, total.low(32))?;
                set(b, 1, total.lane(1, 32))
            });
        }
    }
    for (halves, left, right) in [("BB", 0, 0), ("BT", 0, 1), ("TB", 1, 0), ("TT", 1, 1)] {
        fn factor(b: B<'_>, index: usize, half: u32) -> Option<Term<'_>> {
            Some(read(b, index)?.lane(half, 16).sext(32))
        }
        rows.add(format!("{mode}SMUL{halves}"), move |b| {
            set(b, 0, factor(b, 1, left)? * factor(b, 2, right)?)
        });
    }
}

const EXTENSIONS: [(&str, u32, bool); 4] = [
    ("UXTB", 8, false),
    ("UXTH", 16, false),
    ("SXTB", 8, true),
    ("SXTH", 16, true),
];

fn bit_fields(rows: &mut Rows, mode: &str) {
    fn rotated_bytes(b: B<'_>, index: usize) -> Option<Term<'_>> {
        Some(read(b, index)?.ror(8 * b.imm(index + 1, 0..4)?))
    }
    for (name, bits, signed) in EXTENSIONS {
        rows.add(format!("{mode}{name}"), move |b| {
            set(b, 0, rotated_bytes(b, 1)?.low(bits).extend(32, signed))
        });
        let (stem, size) = name.split_at(3);
        rows.add(format!("{mode}{stem}A{size}"), move |b| {
            set(
                b,
                0,
                read(b, 1)? + rotated_bytes(b, 2)?.low(bits).extend(32, signed),
            )
        });
    }
    for (name, signed) in [("UBFX", false), ("SBFX", true)] {
        rows.add(format!("{mode}{name}"), move |b| {
            let low = b.imm_below(2, 32)?;
            let field = read(b, 1)?.slice(low, b.imm_below(3, 32 - low)? + 1);
            set(b, 0, field.extend(32, signed))
        });
    }
    // The start and width of the one run of zeros in a mask.
    let field = |b: B, index| {
        let run = Some(!(b.imm(index, WORD)? as u32)).filter(|&run| run != 0)?;
        let (low, bits) = (run.trailing_zeros(), run.count_ones());
        (low + bits + run.leading_zeros() == 32).then_some((low, bits))
    };
    rows.add(format!("{mode}BFC"), move |b| {
        let (low, bits) = field(b, 2)?;
        set(b, 0, read(b, 1)?.insert(low, b.constant(bits, 0)))
    });
    rows.add(format!("{mode}BFI"), move |b| {
        let (low, bits) = field(b, 3)?;
        set(b, 0, read(b, 1)?.insert(low, read(b, 2)?.low(bits)))
    });
    let unary: [(&str, Op1); 4] = [
        ("CLZ", |a| a.unary(Unary::LeadingZeros)),
        ("RBIT", |a| a.unary(Unary::ReverseBits)),
        ("REV", |a| a.reverse(8)),
        ("REV16", |a| a.map(16, |half| half.reverse(8))),
    ];
    for (name, op) in unary {
        rows.add(format!("{mode}{name}"), move |b| set(b, 0, op(read(b, 1)?)));
    }
}
