//! Values with undefined bits, and arithmetic on them.

use crate::program::{Cut, mix, ones};
use crate::rows::{Binary, Unary};

/// What one thread has of a value. Undefined bits are zero in `bits`, and both are zero above
/// the width of the value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub bits: u64,
    pub undefined: u64,
}

impl Share {
    #[inline]
    pub fn defined(bits: u64) -> Self {
        Self { bits, undefined: 0 }
    }

    #[inline]
    pub fn unknown(width: impl Into<u32>) -> Self {
        Self {
            bits: 0,
            undefined: ones(width),
        }
    }

    #[inline]
    fn new(bits: u64, undefined: u64, width: u8) -> Self {
        Self {
            bits: bits & !undefined & ones(width),
            undefined: undefined & ones(width),
        }
    }

    /// Whether `actual` has every bit that this defines.
    #[inline]
    pub fn allows(self, actual: Self) -> bool {
        ((self.bits ^ actual.bits) | actual.undefined) & !self.undefined == 0
    }

    #[inline]
    pub fn cut(self, Cut { low, bits }: Cut) -> Self {
        Self::new(self.bits >> low, self.undefined >> low, bits)
    }

    #[inline]
    pub fn low(self, bits: u8) -> Self {
        self.cut(Cut { low: 0, bits })
    }

    /// With `high` above the low `bits`.
    #[inline]
    pub fn with(self, high: Self, bits: u8) -> Self {
        Self {
            bits: self.bits | high.bits << bits,
            undefined: self.undefined | high.undefined << bits,
        }
    }

    pub fn sign_extend(self, from: u8, to: u8) -> Self {
        let extend = |word: u64| ((word << (64 - from)) as i64 >> (64 - from)) as u64;
        Self::new(extend(self.bits), extend(self.undefined), to)
    }

    pub fn unary(self, unary: Unary, width: u8) -> Self {
        match self.low(width) {
            Self { bits, undefined: 0 } => Self::defined(unary.evaluate(width.into(), bits)),
            _ => Self::unknown(width),
        }
    }

    /// Neighbours stay neighbours, so that the indexes of a table reach all its entries.
    pub fn scramble(self, width: u8) -> Self {
        match self.low(width) {
            Self { bits, undefined: 0 } => {
                Self::new((mix(0, bits >> 10) >> 40) + (bits & 1023), 0, width)
            }
            _ => Self::unknown(width),
        }
    }

    /// A defined zero decides an AND. Thread masks are merged that way, with undefined bits for
    /// the threads that do not care.
    #[inline]
    pub fn binary(self, binary: Binary, width: u8, other: Self) -> Self {
        use Binary::*;
        let (a, b) = (self.low(width), other.low(width));
        let (bits, either) = (
            binary.evaluate(width.into(), a.bits, b.bits),
            a.undefined | b.undefined,
        );
        if either == 0 {
            return Self::defined(bits);
        }
        let undefined = match binary {
            And => either & (a.bits | a.undefined) & (b.bits | b.undefined),
            Or => either & !bits,
            Xor => either,
            // Carries only go up.
            Add | Sub | Mul => either | either.wrapping_neg(),
            ShiftLeft | ShiftRight | ShiftRightSigned | RotateRight if b.undefined == 0 => {
                binary.evaluate(width.into(), a.undefined, b.bits)
            }
            _ => u64::MAX,
        };
        Self::new(bits, undefined, if binary.is_test() { 1 } else { width })
    }

    #[inline]
    pub fn select(self, yes: Self, no: Self, width: u8) -> Self {
        match (self.undefined & 1, self.bits & 1) {
            (0, 1) => yes.low(width),
            (0, _) => no.low(width),
            _ => Self::new(
                yes.bits,
                yes.bits ^ no.bits | yes.undefined | no.undefined,
                width,
            ),
        }
    }
}
