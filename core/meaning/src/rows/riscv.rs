//! RV64: the base set, M, Zba, Zbb, Zbs, and the moves and plain arithmetic of F and D.

use super::builder::B;
use super::common::*;
use super::term::Term;
use super::{Above, Control, Rows, Unary};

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
    b.write(0, value.sext(64), Above::Kept)
}

/// A narrow number is boxed in ones, which no valid program looks at.
fn set_float(b: B, value: Term) -> Option<()> {
    b.write(0, value, Above::Undefined)
}

/// The low bits of a register of 64, so that a table for RV32 gets no rows.
fn read(b: B<'_>, index: usize, bits: u32) -> Option<Term<'_>> {
    (b.width(index)? == 64).then(|| b.read(index, bits))?
}

fn base(b: B<'_>, index: usize) -> Option<Term<'_>> {
    b.base(index, 64)
}

fn low_part(symbol: Term<'_>) -> Term<'_> {
    symbol.low(12).sext(64)
}

/// Twelve bits with a sign. Frame lowering brings a larger offset from a stack object into range.
fn offset(b: B<'_>) -> Option<Term<'_>> {
    let number = || match b.is_stack_object(1) {
        true => b.imm(2, ..),
        false => b.imm(2, -2048..2048),
    };
    let symbol = b.symbol(2, "riscv-lo", 64).map(low_part);
    symbol.or_else(|| Some(b.constant(64, number()?)))
}

const SET_IF_LESS: Op2 = |a, b| a.less(b).zext(64);
const SET_IF_BELOW: Op2 = |a, b| a.below(b).zext(64);
const SET_BIT: Op2 = |a, b| a | SHIFT_LEFT(a.b.constant(64, 1), b);
const CLEAR_BIT: Op2 = |a, b| a & !SHIFT_LEFT(a.b.constant(64, 1), b);
const INVERT_BIT: Op2 = |a, b| a ^ SHIFT_LEFT(a.b.constant(64, 1), b);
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
        ("MULHSU", |a, b| MUL_HIGH(a, b) - (a.sar(63) & b)),
        ("MIN", MIN_SIGNED),
        ("MAX", MAX_SIGNED),
        ("MINU", MIN),
        ("MAXU", MAX),
        ("SH1ADD", |a, b| (a << 1) + b),
        ("SH2ADD", |a, b| (a << 2) + b),
        ("SH3ADD", |a, b| (a << 3) + b),
        ("ADD_UW", |a, b| a.low(32).zext(64) + b),
        ("SH1ADD_UW", |a, b| (a.low(32).zext(64) << 1) + b),
        ("SH2ADD_UW", |a, b| (a.low(32).zext(64) << 2) + b),
        ("SH3ADD_UW", |a, b| (a.low(32).zext(64) << 3) + b),
        ("BSET", SET_BIT),
        ("BCLR", CLEAR_BIT),
        ("BINV", INVERT_BIT),
        ("BEXT", EXTRACT_BIT),
        ("PACK", |a, b| a.low(32).concat(b.low(32))),
        ("PACKH", |a, b| a.low(8).concat(b.low(8)).zext(64)),
    ];
    let words = with_word_form.map(|(name, op)| (format!("{name}W"), op, 32));
    let all = with_word_form.into_iter().chain(whole);
    for (name, op, bits) in all.map(|(name, op)| (name.into(), op, 64)).chain(words) {
        rows.add(name, move |b| {
            set(b, op(read(b, 1, bits)?, read(b, 2, bits)?))
        });
    }
    // `CTZW` has no row, because QEMU 7 counts past its 32 bits and so cannot test one.
    let unary: [(&str, u32, Op1); 9] = [
        ("CLZ", 64, |a| a.unary(Unary::LeadingZeros)),
        ("CLZW", 32, |a| a.unary(Unary::LeadingZeros)),
        ("CTZ", 64, |a| a.unary(Unary::TrailingZeros)),
        ("CPOP", 64, |a| a.unary(Unary::CountOnes)),
        ("CPOPW", 32, |a| a.unary(Unary::CountOnes)),
        ("SEXT_B", 8, |a| a),
        ("SEXT_H", 16, |a| a),
        ("ZEXT_H_RV64", 16, |a| a.zext(64)),
        ("REV8_RV64", 64, |a| a.reverse(8)),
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
        ("ANDI", 64, |a, b| match b.as_constant() {
            Some(0xff) => a.low(8).zext(64),
            _ => a & b,
        }),
        ("ORI", 64, OR),
        ("XORI", 64, XOR),
        ("SLTI", 64, SET_IF_LESS),
        ("SLTIU", 64, SET_IF_BELOW),
    ];
    let positions: [(&str, u32, Op2); 13] = [
        ("SLLI", 64, SHIFT_LEFT),
        ("SRLI", 64, SHIFT_RIGHT),
        ("SRAI", 64, SHIFT_RIGHT_SIGNED),
        ("RORI", 64, ROTATE_RIGHT),
        ("SLLIW", 32, SHIFT_LEFT),
        ("SRLIW", 32, SHIFT_RIGHT),
        ("SRAIW", 32, SHIFT_RIGHT_SIGNED),
        ("RORIW", 32, ROTATE_RIGHT),
        ("SLLI_UW", 64, |a, b| a.low(32).zext(64) << b),
        ("BSETI", 64, SET_BIT),
        ("BCLRI", 64, CLEAR_BIT),
        ("BINVI", 64, INVERT_BIT),
        ("BEXTI", 64, EXTRACT_BIT),
    ];
    let signed = signed.map(|row| (row, -2048..2048));
    let positions = positions.map(|row| (row, 0..i64::from(row.1)));
    for ((name, bits, op), range) in signed.into_iter().chain(positions) {
        rows.add(name, move |b| {
            let number = b.constant(bits, b.imm(2, range.clone())?);
            set(b, op(read(b, 1, bits)?, number))
        });
    }
    rows.add("PseudoMovImm", |b| set(b, b.constant(64, b.imm(1, ..)?)));
}

fn addresses(rows: &mut Rows) {
    fn high_part(b: B<'_>) -> Option<Term<'_>> {
        let symbol = b.symbol(1, "riscv-hi", 64)?;
        Some(symbol - low_part(symbol))
    }
    rows.add("LUI", |b| {
        let number = || Some(b.constant(32, b.imm(1, 0..1 << 20)? << 12));
        set(b, high_part(b).or_else(number)?)
    });
    rows.add("PseudoMovAddr", |b| {
        set(b, high_part(b)? + low_part(b.symbol(2, "riscv-lo", 64)?))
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
                set(b, b.load(address(b)?, bits).zext(64))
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
                b.jump_if(op(read(b, 0, 64)?, read(b, 1, 64)?) ^ inverted, 2)
            });
        }
    }
    rows.add("PseudoBR", |b| b.jump(0));
    rows.add("PseudoBRIND", |b| {
        b.imm_is(1, 0)?;
        b.go(Control::IndirectJump(read(b, 0, 64)?.id))
    });
    let calls: [(&str, fn(_) -> _); 2] = [
        ("PseudoCALL", Control::Call),
        ("PseudoTAIL", Control::TailCall),
    ];
    for (name, call) in calls {
        rows.add(name, move |b| b.go(call(b.symbol(0, "riscv-call", 64)?.id)));
        rows.add(format!("{name}Indirect"), move |b| {
            b.go(call(read(b, 0, 64)?.id))
        });
    }
    rows.add("PseudoRET", |b| {
        b.go(Control::Return(Some(b.read_unnamed("x1", 64)?.id)))
    });
}
