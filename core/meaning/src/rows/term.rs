//! A *term* is a value under construction. Terms simplify as they are built, so that opcodes that
//! do one thing in different ways give one expression: `orr x0, xzr, x1` is a bare read.

use std::ops;

use super::builder::{B, Builder};
use super::operation::{ones, signed};
use super::{Binary, Condition, Expr, Unary, Value, ValueId};

#[derive(Clone, Copy)]
pub struct Term<'b> {
    pub b: B<'b>,
    pub id: ValueId,
    pub bits: u32,
}

/// The second input of an operation. A number takes the width of the first.
pub trait Input<'b>: Copy {
    fn beside(self, first: Term<'b>) -> Term<'b>;
}

impl<'b> Input<'b> for Term<'b> {
    fn beside(self, _: Term<'b>) -> Term<'b> {
        self
    }
}

impl<'b> Input<'b> for i64 {
    fn beside(self, first: Term<'b>) -> Term<'b> {
        first.b.constant(first.bits, self)
    }
}

/// The first is lowest. There is at least one.
pub fn join<'b>(parts: impl IntoIterator<Item = Term<'b>>) -> Term<'b> {
    let joined = parts.into_iter().reduce(Term::concat);
    joined.expect("rows join at least one part")
}

impl<'b> Builder<'b> {
    pub fn term(&'b self, bits: u32, expr: Expr) -> Term<'b> {
        let (value, values) = (Value { bits, expr }, &mut self.meaning.borrow_mut().values);
        let known = values.position(|other| *other == value);
        let id = known.unwrap_or_else(|| values.push(value));
        Term { b: self, id, bits }
    }

    /// Cut or sign-extended to the width.
    pub fn constant(&'b self, bits: u32, value: i64) -> Term<'b> {
        match bits {
            ..=64 => self.term(bits, Expr::Constant(value as u64 & ones(bits))),
            _ => (self.constant(64, value)).concat(self.constant(bits - 64, value >> 63)),
        }
    }

    pub fn undefined(&'b self, bits: u32) -> Term<'b> {
        self.term(bits, Expr::Undefined)
    }

    pub fn function(&'b self, name: &'static str, inputs: &[Term], bits: u32) -> Term<'b> {
        let function = Expr::Function {
            name,
            inputs: inputs.iter().map(|input| input.id).collect(),
            commutes: matches!(name, "fadd" | "fmul" | "fma" | "fnma" | "fmad"),
        };
        self.term(bits, function)
    }
}

impl<'b> Term<'b> {
    fn expr(self) -> Expr {
        self.b.meaning.borrow().values[self.id].expr.clone()
    }

    fn other(self, id: ValueId) -> Self {
        let bits = self.b.meaning.borrow().values[id].bits;
        Self { id, bits, ..self }
    }

    pub fn as_constant(self) -> Option<u64> {
        match self.b.meaning.borrow().values[self.id].expr {
            Expr::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_condition(self) -> Condition {
        let (value, holds_on) = match self.expr() {
            Expr::Binary(Binary::Xor, a, b) if self.other(b).as_constant() == Some(1) => (a, false),
            _ => (self.id, true),
        };
        Condition { value, holds_on }
    }

    // Taking apart and putting together.

    pub fn slice(self, low: u32, bits: u32) -> Self {
        debug_assert!(bits > 0 && low + bits <= self.bits);
        let inside = |id| low + bits <= self.other(id).bits;
        match self.expr() {
            _ if bits == self.bits => self,
            Expr::Constant(value) => self.b.constant(bits, (value >> low) as i64),
            Expr::Undefined => self.b.undefined(bits),
            Expr::Slice { of, low: start } => self.other(of).slice(start + low, bits),
            Expr::Concat { low: part, .. } | Expr::SignExtend(part) if inside(part) => {
                self.other(part).slice(low, bits)
            }
            Expr::Concat { low: below, high } => {
                let (below, high) = (self.other(below), self.other(high));
                match low.checked_sub(below.bits) {
                    Some(start) => high.slice(start, bits),
                    None => (below.slice(low, below.bits - low))
                        .concat(high.low(low + bits - below.bits)),
                }
            }
            _ => self.b.term(bits, Expr::Slice { of: self.id, low }),
        }
    }

    pub fn low(self, bits: u32) -> Self {
        self.slice(0, bits)
    }

    pub fn bit(self, position: u32) -> Self {
        self.slice(position, 1)
    }

    pub fn sign(self) -> Self {
        self.bit(self.bits - 1)
    }

    pub fn lane(self, number: u32, bits: u32) -> Self {
        self.slice(number * bits, bits)
    }

    pub fn lanes(self, bits: u32) -> impl DoubleEndedIterator<Item = Self> {
        (0..self.bits / bits).map(move |number| self.lane(number, bits))
    }

    pub fn concat(self, high: Self) -> Self {
        let bits = self.bits + high.bits;
        match (self.expr(), high.expr()) {
            (Expr::Constant(a), Expr::Constant(b)) if bits <= 64 => {
                self.b.constant(bits, (a | b << self.bits) as i64)
            }
            (Expr::Undefined, Expr::Undefined) => self.b.undefined(bits),
            (
                Expr::Slice { of, low },
                Expr::Slice {
                    of: same,
                    low: next,
                },
            ) if of == same && next == low + self.bits => self.other(of).slice(low, bits),
            _ => {
                let (low, high) = (self.id, high.id);
                self.b.term(bits, Expr::Concat { low, high })
            }
        }
    }

    /// With `part` in place of the bits from `low` on.
    pub fn insert(self, low: u32, part: Self) -> Self {
        let end = low + part.bits;
        let below = (low > 0).then(|| self.low(low));
        let above = (end < self.bits).then(|| self.slice(end, self.bits - end));
        join([below, Some(part), above].into_iter().flatten())
    }

    pub fn repeat(self, bits: u32) -> Self {
        join(std::iter::repeat_n(self, (bits / self.bits) as usize))
    }

    /// Cut, or extended by zeros.
    pub fn zext(self, bits: u32) -> Self {
        match bits <= self.bits {
            true => self.low(bits),
            false => self.concat(self.b.constant(bits - self.bits, 0)),
        }
    }

    /// Cut, or extended by its sign.
    pub fn sext(self, bits: u32) -> Self {
        match self.expr() {
            _ if bits <= self.bits => self.low(bits),
            Expr::Constant(value) => self.b.constant(bits, signed(value, self.bits)),
            Expr::SignExtend(of) => self.other(of).sext(bits),
            _ => self.b.term(bits, Expr::SignExtend(self.id)),
        }
    }

    pub fn extend(self, bits: u32, signed: bool) -> Self {
        if signed {
            self.sext(bits)
        } else {
            self.zext(bits)
        }
    }

    /// With the order of its lanes reversed.
    pub fn reverse(self, lane_bits: u32) -> Self {
        join(self.lanes(lane_bits).rev())
    }

    pub fn map(self, lane_bits: u32, each: impl FnMut(Self) -> Self) -> Self {
        join(self.lanes(lane_bits).map(each))
    }

    pub fn zip(self, other: Self, lane_bits: u32, each: impl Fn(Self, Self) -> Self) -> Self {
        let pairs = self.lanes(lane_bits).zip(other.lanes(lane_bits));
        join(pairs.map(|(a, b)| each(a, b)))
    }

    // Operations.

    pub fn unary(self, op: Unary) -> Self {
        match self.as_constant() {
            Some(a) => self.b.constant(self.bits, op.evaluate(self.bits, a) as i64),
            None => self.b.term(self.bits, Expr::Unary(op, self.id)),
        }
    }

    pub fn binary(self, op: Binary, other: impl Input<'b>) -> Self {
        use Binary::*;
        let (b, other) = (self.b, other.beside(self));
        debug_assert_eq!(self.bits, other.bits);
        if self.bits > 64 {
            debug_assert!(matches!(op, And | Or | Xor));
            return self.zip(other, 64, |a, b| a.binary(op, b));
        }
        let (bits, all) = (if op.is_test() { 1 } else { self.bits }, ones(self.bits));
        match (op, self.as_constant(), other.as_constant()) {
            (_, Some(x), Some(y)) => b.constant(bits, op.evaluate(self.bits, x, y) as i64),
            (_, Some(_), None) if op.commutes() => other.binary(op, self),
            (Add | Sub | Or | Xor | ShiftLeft | ShiftRight, _, Some(0)) => self,
            (ShiftRightSigned | RotateRight, _, Some(0)) | (Mul, _, Some(1)) => self,
            (And | Mul, _, Some(0)) => other,
            (Below | AddOverflows | SubOverflows, _, Some(0)) => b.constant(1, 0),
            (And, _, Some(mask)) if mask == all => self,
            (Or, _, Some(mask)) if mask == all => other,
            (Sub, _, Some(y)) => self + (y as i64).wrapping_neg(),
            (And | Or, ..) if self.id == other.id => self,
            (Xor | Sub, ..) if self.id == other.id => b.constant(bits, 0),
            (Equal, ..) if self.id == other.id => b.constant(1, 1),
            (Add | Xor, _, Some(_)) => match self.expr() {
                Expr::Binary(inner, x, y)
                    if inner == op && self.other(y).as_constant().is_some() =>
                {
                    self.other(x).binary(op, self.other(y).binary(op, other))
                }
                _ => b.term(bits, Expr::Binary(op, self.id, other.id)),
            },
            _ => b.term(bits, Expr::Binary(op, self.id, other.id)),
        }
    }

    pub fn sar(self, amount: impl Input<'b>) -> Self {
        self.binary(Binary::ShiftRightSigned, amount)
    }

    pub fn ror(self, amount: impl Input<'b>) -> Self {
        self.binary(Binary::RotateRight, amount)
    }

    pub fn equals(self, other: impl Input<'b>) -> Self {
        self.binary(Binary::Equal, other)
    }

    pub fn below(self, other: impl Input<'b>) -> Self {
        self.binary(Binary::Below, other)
    }

    pub fn less(self, other: impl Input<'b>) -> Self {
        self.binary(Binary::Less, other)
    }

    /// Of a truth value.
    pub fn select(self, yes: Self, no: Self) -> Self {
        debug_assert_eq!((self.bits, yes.bits), (1, no.bits));
        let Condition { value, holds_on } = self.as_condition();
        match self.as_constant() {
            Some(0) => no,
            Some(_) => yes,
            None if yes.id == no.id => yes,
            None if yes.bits > 64 => yes.zip(no, 64, |yes, no| self.select(yes, no)),
            None if !holds_on => self.other(value).select(no, yes),
            None => {
                let (condition, bits, yes, no) = (value, yes.bits, yes.id, no.id);
                self.b.term(bits, Expr::Select { condition, yes, no })
            }
        }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident),*) => {$(
        impl<'b, I: Input<'b>> ops::$operator<I> for Term<'b> {
            type Output = Self;

            fn $method(self, other: I) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(
    Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor,
    Shl shl ShiftLeft, Shr shr ShiftRight
);

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.b.constant(self.bits, 0) - self
    }
}
