//! RISC-V: the base set, M, Zba, Zbb, Zbs, and the moves and plain arithmetic of F and D.

use super::builder::B;
use super::common::*;
use super::term::Term;
use super::{Above, Control, Rows, Unary};

/// As a width: that of a general register.
const XLEN: u32 = 0;
/// The rounding mode that `$frm` holds.
const DYNAMIC: i64 = 7;

pub fn add(rows: &mut Rows) {
    registers(rows);
    immediates(rows);
    addresses(rows);
    memory(rows);
    floating_point(rows);
    control(rows);
}

/// Extends the sign of a narrow result, as the `W` opcodes do.
fn set(b: B, value: Term) -> Option<()> {
    b.write(0, value.sext(b.pointer_bits()), Above::Kept)
}

/// A narrow number is boxed in ones, which no valid program looks at.
fn set_float(b: B, value: Term) -> Option<()> {
    b.write(0, value, Above::Undefined)
}

fn width(b: B, bits: u32) -> u32 {
    if bits == XLEN { b.pointer_bits() } else { bits }
}

fn read(b: B<'_>, index: usize, bits: u32) -> Option<Term<'_>> {
    b.read(index, width(b, bits))
}

fn zext(value: Term<'_>) -> Term<'_> {
    value.zext(value.b.pointer_bits())
}

fn symbol<'b>(b: B<'b>, index: usize, flags: &str) -> Option<Term<'b>> {
    b.symbol(index, flags, b.pointer_bits())
}

fn base(b: B<'_>, index: usize) -> Option<Term<'_>> {
    b.base(index, b.pointer_bits())
}

fn low_part(symbol: Term<'_>) -> Term<'_> {
    symbol.low(12).sext(symbol.bits)
}

/// Twelve bits with a sign. Frame lowering brings a larger offset from a stack object into range.
fn offset(b: B<'_>) -> Option<Term<'_>> {
    let number = || match b.is_stack_object(1) {
        true => b.imm(2, ..),
        false => b.field_in(2, -2048..2048),
    };
    let part = symbol(b, 2, "riscv-lo").map(low_part);
    part.or_else(|| Some(b.constant(b.pointer_bits(), number()?)))
}

const SET_IF_LESS: Op2 = |a, b| a.less(b).zext(a.bits);
const SET_IF_BELOW: Op2 = |a, b| a.below(b).zext(a.bits);
const SET_BIT: Op2 = |a, b| a | SHIFT_LEFT(a.b.constant(a.bits, 1), b);
const CLEAR_BIT: Op2 = |a, b| a & !SHIFT_LEFT(a.b.constant(a.bits, 1), b);
const INVERT_BIT: Op2 = |a, b| a ^ SHIFT_LEFT(a.b.constant(a.bits, 1), b);
const EXTRACT_BIT: Op2 = |a, b| SHIFT_RIGHT(a, b) & 1;

fn registers(rows: &mut Rows) {
    let with_word_form: [(&str, Op2); 12] = [
        ("ADD", ADD),
        ("SUB", SUB),
        ("MUL", MUL),
        ("DIV", DIV_SIGNED),
        ("DIVU", DIV),
        ("REM", |a, b| a - DIV_SIGNED(a, b) * b),
        ("REMU", |a, b| a - DIV(a, b) * b),
        ("SLL", SHIFT_LEFT),
        ("SRL", SHIFT_RIGHT),
        ("SRA", SHIFT_RIGHT_SIGNED),
        ("ROR", ROTATE_RIGHT),
        ("ROL", |a, b| a.ror(-b)),
    ];
    let whole: [(&str, Op2); 28] = [
        ("AND", AND),
        ("OR", OR),
        ("XOR", XOR),
        ("ANDN", AND_NOT),
        ("ORN", OR_NOT),
        ("XNOR", XOR_NOT),
        ("SLT", SET_IF_LESS),
        ("SLTU", SET_IF_BELOW),
        ("MULH", MUL_HIGH_SIGNED),
        ("MULHU", MUL_HIGH),
        ("MULHSU", |a, b| {
            MUL_HIGH(a, b) - (a.sar(i64::from(a.bits - 1)) & b)
        }),
        ("MIN", MIN_SIGNED),
        ("MAX", MAX_SIGNED),
        ("MINU", MIN),
        ("MAXU", MAX),
        ("SH1ADD", |a, b| (a << 1) + b),
        ("SH2ADD", |a, b| (a << 2) + b),
        ("SH3ADD", |a, b| (a << 3) + b),
        ("ADD_UW", |a, b| a.low(32).zext(a.bits) + b),
        ("SH1ADD_UW", |a, b| (a.low(32).zext(a.bits) << 1) + b),
        ("SH2ADD_UW", |a, b| (a.low(32).zext(a.bits) << 2) + b),
        ("SH3ADD_UW", |a, b| (a.low(32).zext(a.bits) << 3) + b),
        ("BSET", SET_BIT),
        ("BCLR", CLEAR_BIT),
        ("BINV", INVERT_BIT),
        ("BEXT", EXTRACT_BIT),
        ("PACK", |a, b| a.low(a.bits / 2).concat(b.low(a.bits / 2))),
        ("PACKH", |a, b| a.low(8).concat(b.low(8)).zext(a.bits)),
    ];
    let words = with_word_form.map(|(name, op)| (format!("{name}W"), op, 32));
    let all = with_word_form.into_iter().chain(whole);
    for (name, op, bits) in all.map(|(name, op)| (name.into(), op, XLEN)).chain(words) {
        rows.add(name, move |b| {
            set(b, op(read(b, 1, bits)?, read(b, 2, bits)?))
        });
    }
    // `CTZW` has no row, because QEMU 7 counts past its 32 bits and so cannot test one.
    let unary: [(&str, u32, Op1); 9] = [
        ("CLZ", XLEN, |a| a.unary(Unary::LeadingZeros)),
        ("CLZW", 32, |a| a.unary(Unary::LeadingZeros)),
        ("CTZ", XLEN, |a| a.unary(Unary::TrailingZeros)),
        ("CPOP", XLEN, |a| a.unary(Unary::CountOnes)),
        ("CPOPW", 32, |a| a.unary(Unary::CountOnes)),
        ("SEXT_B", 8, |a| a),
        ("SEXT_H", 16, |a| a),
        ("ZEXT_H_RV64", 16, zext),
        ("REV8_RV64", XLEN, |a| a.reverse(8)),
    ];
    for (name, bits, op) in unary {
        rows.add(name, move |b| set(b, op(read(b, 1, bits)?)));
    }
}

fn immediates(rows: &mut Rows) {
    rows.add("ADDI", |b| set(b, base(b, 1)? + offset(b)?));
    let signed: [(&str, u32, Op2); 6] = [
        ("ADDIW", 32, ADD),
        // A load that an extension is folded into gives the same expression.
        ("ANDI", XLEN, |a, b| match b.as_constant() {
            Some(0xff) => a.low(8).zext(a.bits),
            _ => a & b,
        }),
        ("ORI", XLEN, OR),
        ("XORI", XLEN, XOR),
        ("SLTI", XLEN, SET_IF_LESS),
        ("SLTIU", XLEN, SET_IF_BELOW),
    ];
    let positions: [(&str, u32, Op2); 13] = [
        ("SLLI", XLEN, SHIFT_LEFT),
        ("SRLI", XLEN, SHIFT_RIGHT),
        ("SRAI", XLEN, SHIFT_RIGHT_SIGNED),
        ("RORI", XLEN, ROTATE_RIGHT),
        ("SLLIW", 32, SHIFT_LEFT),
        ("SRLIW", 32, SHIFT_RIGHT),
        ("SRAIW", 32, SHIFT_RIGHT_SIGNED),
        ("RORIW", 32, ROTATE_RIGHT),
        ("SLLI_UW", XLEN, |a, b| a.low(32).zext(a.bits) << b),
        ("BSETI", XLEN, SET_BIT),
        ("BCLRI", XLEN, CLEAR_BIT),
        ("BINVI", XLEN, INVERT_BIT),
        ("BEXTI", XLEN, EXTRACT_BIT),
    ];
    let all = signed.map(|row| (row, true)).into_iter();
    for ((name, bits, op), is_signed) in all.chain(positions.map(|row| (row, false))) {
        rows.add(name, move |b| {
            let bits = width(b, bits);
            let range = if is_signed {
                -2048..2048
            } else {
                0..bits.into()
            };
            let number = b.constant(bits, b.field_in(2, range)?);
            set(b, op(read(b, 1, bits)?, number))
        });
    }
    rows.add("PseudoMovImm", |b| {
        let number = b
            .imm(1, ..)
            .filter(|&n| b.pointer_bits() == 64 || i32::try_from(n).is_ok())?;
        set(b, b.constant(64, number))
    });
}

fn addresses(rows: &mut Rows) {
    fn high_part(b: B<'_>) -> Option<Term<'_>> {
        let symbol = symbol(b, 1, "riscv-hi")?;
        Some(symbol - low_part(symbol))
    }
    rows.add("LUI", |b| {
        let number = || Some(b.constant(32, b.imm(1, 0..1 << 20)? << 12));
        set(b, high_part(b).or_else(number)?)
    });
    rows.add("PseudoMovAddr", |b| {
        set(b, high_part(b)? + low_part(symbol(b, 2, "riscv-lo")?))
    });
}

fn memory(rows: &mut Rows) {
    fn address(b: B<'_>) -> Option<Term<'_>> {
        Some(base(b, 1)? + offset(b)?)
    }
    for (size, bits) in [("B", 8), ("H", 16), ("W", 32), ("D", 64)] {
        rows.add(format!("L{size}"), move |b| {
            set(b, b.load(address(b)?, bits))
        });
        rows.add(format!("S{size}"), move |b| {
            b.store(address(b)?, read(b, 0, bits)?)
        });
        if bits < 64 {
            rows.add(format!("L{size}U"), move |b| {
                set(b, zext(b.load(address(b)?, bits)))
            });
        }
        if bits > 8 {
            rows.add(format!("FL{size}"), move |b| {
                set_float(b, b.load(address(b)?, bits))
            });
            rows.add(format!("FS{size}"), move |b| {
                b.store(address(b)?, b.read(0, bits)?)
            });
        }
    }
}

fn floating_point(rows: &mut Rows) {
    let signs: [(&str, Op2); 3] = [
        ("FSGNJ", |_, sign| sign),
        ("FSGNJN", |_, sign| !sign),
        ("FSGNJX", XOR),
    ];
    let binary = [
        ("FADD", FLOAT_ADD),
        ("FSUB", FLOAT_SUB),
        ("FMUL", FLOAT_MUL),
        ("FDIV", FLOAT_DIV),
    ];
    for (size, moved, bits) in [("H", "H", 16), ("S", "W", 32), ("D", "D", 64)] {
        rows.add(format!("FMV_{moved}_X"), move |b| {
            set_float(b, read(b, 1, bits)?)
        });
        rows.add(format!("FMV_X_{moved}"), move |b| set(b, b.read(1, bits)?));
        for (name, op) in signs {
            rows.add(format!("{name}_{size}"), move |b| {
                let (number, other) = (b.read(1, bits)?, b.read(2, bits)?);
                set_float(b, number.insert(bits - 1, op(number.sign(), other.sign())))
            });
        }
        for (name, op) in binary.into_iter().filter(|_| bits > 16) {
            rows.add(format!("{name}_{size}"), move |b| {
                b.imm_is(3, DYNAMIC)?;
                set_float(b, op(b.read(1, bits)?, b.read(2, bits)?))
            });
        }
    }
}

fn control(rows: &mut Rows) {
    let relations: [(&str, &str, Op2); 3] = [
        ("BEQ", "BNE", |a, b| a.equals(b)),
        ("BLT", "BGE", |a, b| a.less(b)),
        ("BLTU", "BGEU", |a, b| a.below(b)),
    ];
    for (plain, inverse, op) in relations {
        for (name, inverted) in [(plain, 0), (inverse, 1)] {
            rows.add(name, move |b| {
                b.jump_if(op(read(b, 0, XLEN)?, read(b, 1, XLEN)?) ^ inverted, 2)
            });
        }
    }
    // Instruction selection leaves these for branches. The codes are in the order of `relations`.
    for (class, bits) in [("GPR", XLEN), ("FPR32", 32), ("FPR64", 64)] {
        rows.add(format!("Select_{class}_Using_CC_GPR"), move |b| {
            let code = b.imm(3, 0..6)?;
            let holds = relations[code as usize / 2].2(read(b, 1, XLEN)?, read(b, 2, XLEN)?);
            let chosen = (holds ^ code & 1).select(read(b, 4, bits)?, read(b, 5, bits)?);
            b.write(0, chosen, Above::Undefined)
        });
    }
    rows.add("PseudoBR", |b| b.jump(0));
    rows.add("PseudoBRIND", |b| {
        b.imm_is(1, 0)?;
        b.go(Control::IndirectJump(read(b, 0, XLEN)?.id))
    });
    let calls: [(&str, fn(_) -> _); 2] = [
        ("PseudoCALL", Control::Call),
        ("PseudoTAIL", Control::TailCall),
    ];
    for (name, call) in calls {
        rows.add(name, move |b| b.go(call(symbol(b, 0, "riscv-call")?.id)));
        rows.add(format!("{name}Indirect"), move |b| {
            b.go(call(read(b, 0, XLEN)?.id))
        });
    }
    rows.add("PseudoRET", |b| {
        b.go(Control::Return(Some(
            b.read_unnamed("x1", b.pointer_bits())?.id,
        )))
    });
}
