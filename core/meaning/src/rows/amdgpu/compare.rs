//! Comparisons of the vector unit, which give masks.

use super::super::Rows;
use super::super::common::compare_floats;
use super::super::term::Term;
use super::sources::{Encoding, Sources, Type, set_mask};
use super::{EXEC, VCC};

/// Of two inputs, and whether they have a sign.
type Relation = for<'b> fn(Term<'b>, Term<'b>, bool) -> Term<'b>;

pub fn less<'b>(a: Term<'b>, b: Term<'b>, signed: bool) -> Term<'b> {
    if signed { a.less(b) } else { a.below(b) }
}

pub const RELATIONS: [(&str, Relation); 6] = [
    ("EQ", |a, b, _| a.equals(b)),
    ("NE", |a, b, _| !a.equals(b)),
    ("LT", less),
    ("GE", |a, b, signed| !less(a, b, signed)),
    ("GT", |a, b, signed| less(b, a, signed)),
    ("LE", |a, b, signed| !less(b, a, signed)),
];

/// The name, the name of the inverse, and the relation.
const FLOAT_RELATIONS: [(&str, &str, Relation); 7] = [
    ("EQ", "NEQ", |a, b, _| compare_floats(a, b)[0]),
    ("LT", "NLT", |a, b, _| compare_floats(a, b)[1]),
    ("GT", "NGT", |a, b, _| compare_floats(b, a)[1]),
    ("LE", "NLE", |a, b, _| {
        compare_floats(a, b)[1] | compare_floats(a, b)[0]
    }),
    ("GE", "NGE", |a, b, _| {
        compare_floats(b, a)[1] | compare_floats(a, b)[0]
    }),
    ("LG", "NLG", |a, b, _| {
        compare_floats(a, b)[1] | compare_floats(b, a)[1]
    }),
    ("U", "O", |a, b, _| compare_floats(a, b)[2]),
];

#[derive(Clone, Copy)]
struct Comparison {
    relation: Relation,
    ty: Type,
    signed: bool,
    inverted: bool,
}

impl Comparison {
    /// `stem` is the relation and the type.
    fn add(self, rows: &mut Rows, stem: &str) {
        let mut add = |name: String, encoding, implicit: Option<[&'static str; 2]>| {
            rows.add(name, move |b| {
                let values = Sources::read(b, &[self.ty; 2], encoding, false)?.values;
                let holds = (self.relation)(values[0], values[1], self.signed);
                let index = implicit.map_or(Some(0), |names| b.implicit_def(&names))?;
                set_mask(b, index, holds ^ i64::from(self.inverted))
            });
        };
        // Newer processors have registers of 16 bits, and comparisons that write `$exec` alone.
        let narrow = self.ty == Type::Int(16);
        let newer = if narrow { "_t16" } else { "" };
        for variant in ["", "_t16"].into_iter().take(1 + usize::from(narrow)) {
            add(
                format!("V_CMP_{stem}{variant}_e32"),
                Encoding::Plain,
                Some(VCC),
            );
            add(format!("V_CMP_{stem}{variant}_e64"), Encoding::Plain, None);
        }
        // LLVM does not shrink these, so nothing could test their short forms.
        let stays_long =
            matches!(self.ty, Type::Int(32 | 64)) && matches!(&stem[..3], "GE_" | "LE_");
        for size in ["e64", "e32"]
            .into_iter()
            .take(if stays_long { 1 } else { 2 })
        {
            add(
                format!("V_CMPX_{stem}{newer}_nosdst_{size}"),
                Encoding::Plain,
                Some(EXEC),
            );
        }
        if matches!(self.ty, Type::Int(16 | 32)) {
            add(format!("V_CMP_{stem}_sdwa"), Encoding::Sdwa, None);
        }
    }
}

pub fn add(rows: &mut Rows) {
    for bits in [16, 32, 64] {
        for (name, relation) in RELATIONS {
            // LLVM selects the unsigned opcode for a test of equality.
            let count = if matches!(name, "EQ" | "NE") { 1 } else { 2 };
            for (sign, signed) in [("U", false), ("I", true)].into_iter().take(count) {
                let (ty, inverted) = (Type::Int(bits), false);
                Comparison {
                    relation,
                    ty,
                    signed,
                    inverted,
                }
                .add(rows, &format!("{name}_{sign}{bits}"));
            }
        }
    }
    for bits in [32, 64] {
        for (plain, inverse, relation) in FLOAT_RELATIONS {
            for (name, inverted) in [(plain, false), (inverse, true)] {
                let (ty, signed) = (Type::Float(bits), true);
                Comparison {
                    relation,
                    ty,
                    signed,
                    inverted,
                }
                .add(rows, &format!("{name}_F{bits}"));
            }
        }
    }
}
