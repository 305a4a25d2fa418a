//! Operations that several targets have, at any width.

use super::builder::B;
use super::term::{Term, join};
use super::{Binary, Flag};

pub type Op1 = for<'b> fn(Term<'b>) -> Term<'b>;
pub type Op2 = for<'b> fn(Term<'b>, Term<'b>) -> Term<'b>;

pub const ADD: Op2 = |a, b| a + b;
pub const SUB: Op2 = |a, b| a - b;
pub const MUL: Op2 = |a, b| a * b;
pub const AND: Op2 = |a, b| a & b;
pub const OR: Op2 = |a, b| a | b;
pub const XOR: Op2 = |a, b| a ^ b;
pub const AND_NOT: Op2 = |a, b| a & !b;
pub const OR_NOT: Op2 = |a, b| a | !b;
pub const XOR_NOT: Op2 = |a, b| a ^ !b;
pub const MUL_HIGH: Op2 = |a, b| a.binary(Binary::MulHigh, b);
pub const MUL_HIGH_SIGNED: Op2 = |a, b| a.binary(Binary::MulHighSigned, b);
pub const DIV: Op2 = |a, b| a.binary(Binary::Div, b);
pub const DIV_SIGNED: Op2 = |a, b| a.binary(Binary::DivSigned, b);
pub const MIN: Op2 = |a, b| a.below(b).select(a, b);
pub const MAX: Op2 = |a, b| a.below(b).select(b, a);
pub const MIN_SIGNED: Op2 = |a, b| a.less(b).select(a, b);
pub const MAX_SIGNED: Op2 = |a, b| a.less(b).select(b, a);

// The amount is taken modulo the width.
pub const SHIFT_LEFT: Op2 = |a, b| a << (b & i64::from(a.bits - 1));
pub const SHIFT_RIGHT: Op2 = |a, b| a >> (b & i64::from(a.bits - 1));
pub const SHIFT_RIGHT_SIGNED: Op2 = |a, b| a.sar(b & i64::from(a.bits - 1));
pub const ROTATE_RIGHT: Op2 = |a, b| a.ror(b);

// Comparisons of lanes, which give all ones or all zeros.
pub const ALL_IF_EQUAL: Op2 = |a, b| a.equals(b).sext(a.bits);
pub const ALL_IF_GREATER: Op2 = |a, b| b.less(a).sext(a.bits);

pub const FLOAT_ADD: Op2 = |a, b| a.b.function("fadd", &[a, b], a.bits);
pub const FLOAT_SUB: Op2 = |a, b| a.b.function("fsub", &[a, b], a.bits);
pub const FLOAT_MUL: Op2 = |a, b| a.b.function("fmul", &[a, b], a.bits);
pub const FLOAT_DIV: Op2 = |a, b| a.b.function("fdiv", &[a, b], a.bits);
pub const FLOAT_NEGATE: Op1 = |a| a ^ 1 << (a.bits - 1);
pub const FLOAT_ABS: Op1 = |a| a & !(1 << (a.bits - 1));

/// Whether two floating-point numbers are equal, less, and unordered. At most one holds.
pub fn compare_floats<'b>(a: Term<'b>, b: Term<'b>) -> [Term<'b>; 3] {
    let infinity = if a.bits == 32 {
        0x7f8 << 20
    } else {
        0x7ff << 52
    };
    let is_nan = |x| a.b.constant(a.bits, infinity).below(FLOAT_ABS(x));
    // An integer with the same order, in which the two zeros are one.
    let rank = |x: Term<'b>| x.sign().select(-FLOAT_ABS(x), x);
    let unordered = is_nan(a) | is_nan(b);
    [
        rank(a).equals(rank(b)) & !unordered,
        rank(a).less(rank(b)) & !unordered,
        unordered,
    ]
}

/// Takes each bit from `yes` where the mask has one, and from `no` elsewhere.
pub fn select_bits<'b>(mask: Term<'b>, yes: Term<'b>, no: Term<'b>) -> Term<'b> {
    yes & mask | no & !mask
}

/// Lanes of the two inputs in turn.
pub fn interleave<'b>(a: Term<'b>, b: Term<'b>, lane_bits: u32) -> Term<'b> {
    let pairs = a.lanes(lane_bits).zip(b.lanes(lane_bits));
    join(pairs.flat_map(|(a, b)| [a, b]))
}

/// An addition or subtraction, with any carry or borrow that goes into it.
#[derive(Clone, Copy)]
pub struct Sum<'b> {
    left: Term<'b>,
    right: Term<'b>,
    subtracts: bool,
    carry_in: Option<Term<'b>>,
    pub result: Term<'b>,
}

impl<'b> Sum<'b> {
    pub fn new(left: Term<'b>, right: Term<'b>, subtracts: bool, carry: Option<Term<'b>>) -> Self {
        let op = if subtracts { SUB } else { ADD };
        let plain = op(left, right);
        Self {
            left,
            right,
            subtracts,
            carry_in: carry,
            result: carry.map_or(plain, |carry| op(plain, carry.zext(left.bits))),
        }
    }

    /// The carry of an addition, or the borrow of a subtraction.
    pub fn carry(self) -> Term<'b> {
        let other = if self.subtracts {
            self.right
        } else {
            self.result
        };
        let plain = match self.subtracts {
            true => self.left.below(other),
            false => other.below(self.left),
        };
        (self.carry_in).map_or(plain, |carry| plain | carry & self.left.equals(other))
    }

    pub fn overflow(self) -> Term<'b> {
        let (a, b, result) = (self.left, self.right, self.result);
        match (self.carry_in, self.subtracts) {
            (None, false) => a.binary(Binary::AddOverflows, b),
            (None, true) => a.binary(Binary::SubOverflows, b),
            (Some(_), false) => ((a ^ result) & (b ^ result)).sign(),
            (Some(_), true) => ((a ^ result) & (a ^ b)).sign(),
        }
    }

    pub fn is_zero(self) -> Term<'b> {
        match self.subtracts && self.carry_in.is_none() {
            true => self.left.equals(self.right),
            false => self.result.equals(0),
        }
    }

    /// The flags of ARM and AArch64, whose carry after a subtraction is the absence of a borrow.
    pub fn nzcv(self) -> [Term<'b>; 4] {
        let carry = self.carry() ^ i64::from(self.subtracts);
        [self.result.sign(), self.is_zero(), carry, self.overflow()]
    }

    /// ARM's and AArch64's `ADC` and `SBC`.
    pub fn with_arm_carry(left: Term<'b>, right: Term<'b>, subtracts: bool) -> Option<Self> {
        let carry = left.b.flag(Flag::Carry)? ^ i64::from(subtracts);
        Some(Self::new(left, right, subtracts, Some(carry)))
    }
}

/// A condition code of ARM and AArch64. An odd code is the inverse of the one before it.
pub fn arm_condition(b: B<'_>, code: u32) -> Option<Term<'_>> {
    use Flag::*;
    let less = || Some(b.flag(Negative)? ^ b.flag(Overflow)?);
    let even = match code >> 1 {
        0 => b.flag(Zero)?,
        1 => b.flag(Carry)?,
        2 => b.flag(Negative)?,
        3 => b.flag(Overflow)?,
        4 => b.flag(Carry)? & !b.flag(Zero)?,
        5 => !less()?,
        6 => !(less()? | b.flag(Zero)?),
        _ => return Some(b.constant(1, 1)),
    };
    Some(even ^ i64::from(code & 1))
}

/// The floating-point number that ARM and AArch64 encode in a byte: a sign, three bits of
/// exponent and four of fraction.
pub fn arm_float_immediate(byte: u32, bits: u32) -> i64 {
    let (fraction_bits, bias) = if bits == 32 { (23, 127) } else { (52, 1023) };
    let byte = i64::from(byte);
    let exponent = bias - 3 + (byte >> 4 & 7 ^ 4);
    (byte >> 7) << (bits - 1) | exponent << fraction_bits | (byte & 15) << (fraction_bits - 4)
}

/// A byte of ones for each bit that is set.
pub fn byte_mask(byte: u32) -> i64 {
    let set = (0..8).filter(|bit| byte >> bit & 1 == 1);
    set.fold(0, |mask, bit| mask | 0xff << (8 * bit))
}
