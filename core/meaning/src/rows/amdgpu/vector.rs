//! Moves and arithmetic of the vector unit.

use super::super::builder::B;
use super::super::common::*;
use super::super::term::Term;
use super::super::{Expr, Rows, Unary};
use super::sources::Type::{Bit, Float, Int};
use super::sources::{Encoding, Sources, Type, set_mask, thread_bit};
use super::{VCC, mask, set, source, under_exec};

type Op = for<'b> fn(&[Term<'b>]) -> Term<'b>;

/// The end of an opcode, and its encoding.
type Forms = &'static [(&'static str, Encoding)];

const E32: (&str, Encoding) = ("_e32", Encoding::Plain);
const E64: (&str, Encoding) = ("_e64", Encoding::Plain);
const SDWA: (&str, Encoding) = ("_sdwa", Encoding::Sdwa);
const T16: (&str, Encoding) = ("_t16_e64", Encoding::Plain);
const BARE: Forms = &[("", Encoding::Plain)];
const LONG: Forms = &[E64];
const BOTH: Forms = &[E32, E64];
const WITH_SDWA: Forms = &[E32, E64, SDWA];

const WORD: &[Type] = &[Int(32)];
const WORDS_2: &[Type] = &[Int(32); 2];
const WORDS_3: &[Type] = &[Int(32); 3];
const HALVES: &[Type] = &[Int(16); 2];
/// A shift of 64 bits, whose amount comes first.
const LONG_SHIFT: &[Type] = &[Int(32), Int(64)];

fn low_24(value: Term<'_>, signed: bool) -> Term<'_> {
    value.low(24).extend(32, signed)
}

/// The field of `v[0]` that starts at `v[1]` and has `v[2]` bits.
pub fn field<'b>(v: &[Term<'b>], signed: bool) -> Term<'b> {
    let (start, spare) = (v[1] & 31, v[0].b.constant(32, 32) - (v[2] & 31));
    match signed {
        true => (v[0].sar(start) << spare).sar(spare),
        false => v[0] >> start << spare >> spare,
    }
}

pub fn first_one(value: Term<'_>, count: Unary) -> Term<'_> {
    value.unary(count) | value.equals(0).sext(32)
}

/// Each byte of `v[2]` chooses a byte of the other two, the sign of one of their halves, or a constant.
fn permute<'b>(v: &[Term<'b>]) -> Term<'b> {
    let both = v[1].concat(v[0]);
    v[2].map(8, |choice| {
        let byte = (both >> (choice.zext(64) << 3)).low(8);
        let sign = (both >> ((choice.zext(64) & 3) << 4)).bit(15);
        let filler = choice.below(12).select(sign, !choice.equals(12));
        choice.below(8).select(byte, filler.sext(8))
    })
}

/// A sum or difference of 64 bits, spelt as the two instructions that it becomes.
pub fn by_halves<'b>(a: Term<'b>, b: Term<'b>, subtracts: bool) -> Term<'b> {
    let low = Sum::new(a.low(32), b.low(32), subtracts, None);
    let high = Sum::new(a.lane(1, 32), b.lane(1, 32), subtracts, Some(low.carry()));
    low.result.concat(high.result)
}

fn align_bits<'b>(v: &[Term<'b>]) -> Term<'b> {
    (v[1].concat(v[0]) >> (v[2] & 31).zext(64)).low(32)
}

/// `V_` and the name, its forms, its inputs, and the operation.
#[rustfmt::skip]
const INTEGER: &[(&str, Forms, &[Type], Op)] = &[
    ("NOT_B32", &[E32], WORD, |v| !v[0]),
    ("BFREV_B32", BOTH, WORD, |v| v[0].unary(Unary::ReverseBits)),
    ("FFBH_U32", BOTH, WORD, |v| first_one(v[0], Unary::LeadingZeros)),
    ("FFBL_B32", BOTH, WORD, |v| first_one(v[0], Unary::TrailingZeros)),
    ("MUL_HI_U32_U24", BOTH, WORDS_2, |v| MUL_HIGH(low_24(v[0], false), low_24(v[1], false))),
    ("MIN_I16", &[E32, E64, T16], HALVES, |v| MIN_SIGNED(v[0], v[1])),
    ("MAX_I16", &[E32, E64, T16], HALVES, |v| MAX_SIGNED(v[0], v[1])),
    ("ADD_U32", &[E32, SDWA], WORDS_2, |v| v[0] + v[1]),
    ("SUB_U32", &[E32, SDWA], WORDS_2, |v| v[0] - v[1]),
    ("SUBREV_U32", &[E32], WORDS_2, |v| v[1] - v[0]),
    ("AND_B32", WITH_SDWA, WORDS_2, |v| v[0] & v[1]),
    ("OR_B32", WITH_SDWA, WORDS_2, |v| v[0] | v[1]),
    ("XOR_B32", WITH_SDWA, WORDS_2, |v| v[0] ^ v[1]),
    ("LSHLREV_B32", WITH_SDWA, WORDS_2, |v| SHIFT_LEFT(v[1], v[0])),
    ("LSHRREV_B32", WITH_SDWA, WORDS_2, |v| SHIFT_RIGHT(v[1], v[0])),
    ("ASHRREV_I32", WITH_SDWA, WORDS_2, |v| SHIFT_RIGHT_SIGNED(v[1], v[0])),
    ("MIN_U32", BOTH, WORDS_2, |v| MIN(v[0], v[1])),
    ("MAX_U32", BOTH, WORDS_2, |v| MAX(v[0], v[1])),
    ("MIN_I32", BOTH, WORDS_2, |v| MIN_SIGNED(v[0], v[1])),
    ("MAX_I32", BOTH, WORDS_2, |v| MAX_SIGNED(v[0], v[1])),
    ("MUL_U32_U24", WITH_SDWA, WORDS_2, |v| low_24(v[0], false) * low_24(v[1], false)),
    ("MUL_I32_I24", BOTH, WORDS_2, |v| low_24(v[0], true) * low_24(v[1], true)),
    ("MUL_LO_U32", LONG, WORDS_2, |v| v[0] * v[1]),
    ("MUL_HI_U32", LONG, WORDS_2, |v| MUL_HIGH(v[0], v[1])),
    ("MUL_HI_I32", LONG, WORDS_2, |v| MUL_HIGH_SIGNED(v[0], v[1])),
    ("MAD_U32_U24", LONG, WORDS_3, |v| low_24(v[0], false) * low_24(v[1], false) + v[2]),
    ("MAD_I32_I24", LONG, WORDS_3, |v| low_24(v[0], true) * low_24(v[1], true) + v[2]),
    ("ADD3_U32", LONG, WORDS_3, |v| v[0] + v[1] + v[2]),
    ("OR3_B32", LONG, WORDS_3, |v| v[0] | v[1] | v[2]),
    ("XOR3_B32", LONG, WORDS_3, |v| v[0] ^ v[1] ^ v[2]),
    ("XAD_U32", LONG, WORDS_3, |v| (v[0] ^ v[1]) + v[2]),
    ("AND_OR_B32", LONG, WORDS_3, |v| v[0] & v[1] | v[2]),
    ("LSHL_OR_B32", LONG, WORDS_3, |v| SHIFT_LEFT(v[0], v[1]) | v[2]),
    ("LSHL_ADD_U32", LONG, WORDS_3, |v| SHIFT_LEFT(v[0], v[1]) + v[2]),
    ("ADD_LSHL_U32", LONG, WORDS_3, |v| SHIFT_LEFT(v[0] + v[1], v[2])),
    ("BFI_B32", LONG, WORDS_3, |v| select_bits(v[0], v[1], v[2])),
    ("BFE_U32", LONG, WORDS_3, |v| field(v, false)),
    ("BFE_I32", LONG, WORDS_3, |v| field(v, true)),
    ("ALIGNBIT_B32_opsel", LONG, WORDS_3, align_bits),
    ("ALIGNBIT_B32", &[T16], &[Int(32), Int(32), Int(16)], align_bits),
    ("PERM_B32", LONG, WORDS_3, permute),
    ("BCNT_U32_B32", LONG, WORDS_2, |v| v[0].unary(Unary::CountOnes) + v[1]),
    ("LSHLREV_B64", LONG, LONG_SHIFT, |v| SHIFT_LEFT(v[1], v[0].zext(64))),
    ("LSHRREV_B64", LONG, LONG_SHIFT, |v| SHIFT_RIGHT(v[1], v[0].zext(64))),
    ("ASHRREV_I64", LONG, LONG_SHIFT, |v| SHIFT_RIGHT_SIGNED(v[1], v[0].zext(64))),
    ("ADD_U64_PSEUDO", BARE, &[Int(64); 2], |v| by_halves(v[0], v[1], false)),
    ("SUB_U64_PSEUDO", BARE, &[Int(64); 2], |v| by_halves(v[0], v[1], true)),
    ("ADD_U16", WITH_SDWA, HALVES, |v| v[0] + v[1]),
    ("SUB_U16", WITH_SDWA, HALVES, |v| v[0] - v[1]),
    ("SUBREV_U16", &[E32], HALVES, |v| v[1] - v[0]),
    ("ADD_NC_U16", &[T16], HALVES, |v| v[0] + v[1]),
    ("SUB_NC_U16", &[T16], HALVES, |v| v[0] - v[1]),
    ("AND_B16", &[T16], HALVES, |v| v[0] & v[1]),
    ("OR_B16", &[T16], HALVES, |v| v[0] | v[1]),
    ("XOR_B16", &[T16], HALVES, |v| v[0] ^ v[1]),
    ("MUL_LO_U16", &[E32, E64, SDWA, T16], HALVES, |v| v[0] * v[1]),
    ("MIN_U16", &[E32, E64, T16], HALVES, |v| MIN(v[0], v[1])),
    ("MAX_U16", &[E32, E64, T16], HALVES, |v| MAX(v[0], v[1])),
    ("LSHLREV_B16", &[E32, E64, T16], HALVES, |v| SHIFT_LEFT(v[1], v[0])),
    ("LSHRREV_B16", &[E32, E64, T16], HALVES, |v| SHIFT_RIGHT(v[1], v[0])),
    ("ASHRREV_I16", &[E32, E64, T16], HALVES, |v| SHIFT_RIGHT_SIGNED(v[1], v[0])),
    ("MOV_B16_t16", BOTH, &[Int(16)], |v| v[0]),
    ("CNDMASK_B32", WITH_SDWA, &[Int(32), Int(32), Bit], |v| v[2].select(v[1], v[0])),
    ("CNDMASK_B16", &[T16], &[Int(16), Int(16), Bit], |v| v[2].select(v[1], v[0])),
];

const SINGLES_2: &[Type] = &[Float(32); 2];
const SINGLES_3: &[Type] = &[Float(32); 3];

#[rustfmt::skip]
const FLOATING: &[(&str, Forms, &[Type], Op)] = &[
    ("ADD_F32", BOTH, SINGLES_2, |v| FLOAT_ADD(v[0], v[1])),
    ("SUB_F32", BOTH, SINGLES_2, |v| FLOAT_SUB(v[0], v[1])),
    ("SUBREV_F32", &[E32], SINGLES_2, |v| FLOAT_SUB(v[1], v[0])),
    ("MUL_F32", BOTH, SINGLES_2, |v| FLOAT_MUL(v[0], v[1])),
    ("ADD_F64", LONG, &[Float(64); 2], |v| FLOAT_ADD(v[0], v[1])),
    ("MUL_F64", LONG, &[Float(64); 2], |v| FLOAT_MUL(v[0], v[1])),
    ("MAC_F32", BOTH, SINGLES_3, |v| v[0].b.function("fmad", v, 32)),
    ("MAD_F32", LONG, SINGLES_3, |v| v[0].b.function("fmad", v, 32)),
    ("FMAC_F32", BOTH, SINGLES_3, |v| v[0].b.function("fma", v, 32)),
    ("FMA_F32", LONG, SINGLES_3, |v| v[0].b.function("fma", v, 32)),
    ("FMA_F64", LONG, &[Float(64); 3], |v| v[0].b.function("fma", v, 64)),
];

/// The name, the function, its input, and the width of its result.
const FLOATING_UNARY: &[(&str, &str, Type, u32)] = &[
    ("CVT_F32_I32", "sitofp", Int(32), 32),
    ("CVT_F32_U32", "uitofp", Int(32), 32),
    ("CVT_F64_I32", "sitofp", Int(32), 64),
    ("CVT_F64_U32", "uitofp", Int(32), 64),
    ("CVT_I32_F32", "fptosi", Float(32), 32),
    ("CVT_U32_F32", "fptoui", Float(32), 32),
    ("CVT_I32_F64", "fptosi", Float(64), 32),
    ("CVT_U32_F64", "fptoui", Float(64), 32),
    ("CVT_F32_F64", "fpconvert", Float(64), 32),
    ("CVT_F64_F32", "fpconvert", Float(32), 64),
    ("TRUNC_F32", "ftrunc", Float(32), 32),
    ("TRUNC_F64", "ftrunc", Float(64), 64),
    ("FLOOR_F32", "ffloor", Float(32), 32),
    ("FLOOR_F64", "ffloor", Float(64), 64),
    ("CEIL_F32", "fceil", Float(32), 32),
    ("CEIL_F64", "fceil", Float(64), 64),
    ("RCP_F32", "freciprocal", Float(32), 32),
    ("RCP_F64", "freciprocal", Float(64), 64),
    ("RCP_IFLAG_F32", "freciprocal", Float(32), 32),
];

pub fn add(rows: &mut Rows) {
    for &(name, forms, types, op) in INTEGER.iter().chain(FLOATING) {
        for &(suffix, encoding) in forms {
            rows.add(format!("V_{name}{suffix}"), move |b| {
                let sources = Sources::read(b, types, encoding, true)?;
                let result = op(&sources.values);
                sources.finish(result)
            });
        }
    }
    for &(name, function, ty, bits) in FLOATING_UNARY {
        for &(suffix, encoding) in BOTH {
            rows.add(format!("V_{name}{suffix}"), move |b| {
                let sources = Sources::read(b, &[ty], encoding, true)?;
                set(b, 0, b.function(function, &sources.values, bits))
            });
        }
    }
    // One input of these is a literal.
    let fused = [
        ("MADAK", "fmad"),
        ("MADMK", "fmad"),
        ("FMAAK", "fma"),
        ("FMAMK", "fma"),
    ];
    for (name, function) in fused {
        rows.add(format!("V_{name}_F32"), move |b| {
            under_exec(b)?;
            let inputs = [source(b, 1, 32)?, source(b, 2, 32)?, source(b, 3, 32)?];
            set(b, 0, b.function(function, &inputs, 32))
        });
    }
    moves(rows);
    saturating(rows);
    with_carries(rows);
    dual_issue(rows);
}

fn moves(rows: &mut Rows) {
    let moves = [
        ("V_MOV_B32_e32", 32),
        ("V_MOV_B32_e64", 32),
        ("V_MOV_B64_e32", 64),
        ("V_MOV_B64_PSEUDO", 64),
        ("V_ACCVGPR_READ_B32_e64", 32),
        ("V_ACCVGPR_WRITE_B32_e64", 32),
        ("V_ACCVGPR_MOV_B32", 32),
        ("AV_MOV_B32_IMM_PSEUDO", 32),
        ("AV_MOV_B64_IMM_PSEUDO", 64),
    ];
    for (name, bits) in moves {
        rows.add(name, move |b| {
            // With `$m0` it is an indexed move.
            under_exec(b).filter(|()| b.implicit_use(&["m0"]).is_none())?;
            set(b, 0, source(b, 1, bits)?)
        });
    }
    rows.add("V_SWAP_B32", |b| {
        under_exec(b)?;
        set(b, 0, b.read(2, 32)?)?;
        set(b, 1, b.read(3, 32)?)
    });
    rows.add("V_READFIRSTLANE_B32", |b| {
        under_exec(b)?;
        set(b, 0, b.term(32, Expr::FirstActive(source(b, 1, 32)?.id)))
    });
}

/// The last operand of these asks for a result that stops at the end of its range.
fn saturating(rows: &mut Rows) {
    for (name, subtracts, first) in [("ADD", false, 1), ("SUB", true, 1), ("SUBREV", true, 2)] {
        rows.add(format!("V_{name}_U32_e64"), move |b| {
            under_exec(b)?;
            let sum = Sum::new(
                source(b, first, 32)?,
                source(b, 3 - first, 32)?,
                subtracts,
                None,
            );
            let clamps = b.constant(1, b.imm(3, -1..=1)?);
            let limit = b.constant(32, if subtracts { 0 } else { -1 });
            set(b, 0, (sum.carry() & clamps).select(limit, sum.result))
        });
    }
}

fn with_carries(rows: &mut Rows) {
    // The name, its forms, and whether it subtracts, has its inputs reversed, and takes a carry.
    let sums = [
        ("ADD_CO", WITH_SDWA, false, false, false),
        ("SUB_CO", BOTH, true, false, false),
        ("SUBREV_CO", BOTH, true, true, false),
        ("ADDC", BOTH, false, false, true),
        ("SUBB", BOTH, true, false, true),
        ("SUBBREV", BOTH, true, true, true),
    ];
    for (name, forms, subtracts, reversed, carries) in sums {
        for &form in forms {
            rows.add(format!("V_{name}_U32{}", form.0), move |b| {
                let types = &[Int(32), Int(32), Bit][..2 + usize::from(carries)];
                let sources = Sources::read(b, types, form.1, true)?;
                let (v, first) = (&sources.values, usize::from(reversed));
                let sum = Sum::new(v[first], v[1 - first], subtracts, v.get(2).copied());
                set_mask(
                    b,
                    if form == E64 {
                        1
                    } else {
                        b.implicit_def(&VCC)?
                    },
                    sum.carry(),
                )?;
                sources.finish(sum.result)
            });
        }
    }
    for (name, signed) in [("U64_U32", false), ("I64_I32", true)] {
        for variant in ["", "_gfx11"] {
            // Compilers do not use the carry.
            rows.add(format!("V_MAD_{name}{variant}_e64"), move |b| {
                let v =
                    Sources::read(b, &[Int(32), Int(32), Int(64)], Encoding::Plain, true)?.values;
                let product = v[0].extend(64, signed) * v[1].extend(64, signed);
                let carry = b.function(if signed { "imad.carry" } else { "umad.carry" }, &v, 1);
                set_mask(b, 1, carry)?;
                set(b, 0, product + v[2])
            });
        }
    }
}

/// Two operations in one instruction: the results of both, then the inputs of each.
fn dual_issue(rows: &mut Rows) {
    type Half = for<'b> fn(B<'b>, usize) -> Option<Term<'b>>;
    let halves: [(&str, usize, Half); 5] = [
        ("MOV_B32", 1, |b, at| source(b, at, 32)),
        ("CNDMASK_B32", 2, |b, at| {
            let holds = thread_bit(mask(b, b.implicit_use(&VCC)?)?);
            Some(holds.select(source(b, at + 1, 32)?, source(b, at, 32)?))
        }),
        ("ADD_U32", 2, |b, at| {
            Some(source(b, at, 32)? + source(b, at + 1, 32)?)
        }),
        ("AND_B32", 2, |b, at| {
            Some(source(b, at, 32)? & source(b, at + 1, 32)?)
        }),
        ("LSHLREV_B32", 2, |b, at| {
            Some(SHIFT_LEFT(source(b, at + 1, 32)?, source(b, at, 32)?))
        }),
    ];
    for (first_name, inputs, first) in halves.into_iter().take(2) {
        let variants = ["gfx11", "gfx12"].map(|family| halves.map(|half| (half, family)));
        for &((second_name, _, second), family) in variants.as_flattened() {
            rows.add(
                format!("V_DUAL_{first_name}_e32_X_{second_name}_e32_{family}"),
                move |b| {
                    under_exec(b)?;
                    set(b, 0, first(b, 2)?)?;
                    set(b, 1, second(b, 2 + inputs)?)
                },
            );
        }
    }
}
