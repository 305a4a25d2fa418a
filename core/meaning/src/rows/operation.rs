//! Operations on 1 to 64 bits. Inputs and results are zero above their width.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    CountOnes,
    /// Of zero, the width.
    LeadingZeros,
    /// Of zero, the width.
    TrailingZeros,
    ReverseBits,
}

/// A complement is `Xor` with all ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MulHigh,
    MulHighSigned,
    /// By zero, all ones.
    Div,
    /// By zero, all ones. Overflow wraps.
    DivSigned,
    And,
    Or,
    Xor,
    /// Shifts by the width or more shift everything out.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// By the amount modulo the width.
    RotateRight,
    // The rest give one bit.
    Equal,
    /// Unsigned.
    Below,
    /// Signed.
    Less,
    AddOverflows,
    SubOverflows,
}

#[inline]
pub(super) fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

#[inline]
pub(super) fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl Unary {
    #[inline]
    pub fn evaluate(self, bits: u32, a: u64) -> u64 {
        match self {
            Self::CountOnes => a.count_ones().into(),
            Self::LeadingZeros => (a.leading_zeros() - (64 - bits)).into(),
            Self::TrailingZeros => a.trailing_zeros().min(bits).into(),
            Self::ReverseBits => a.reverse_bits() >> (64 - bits),
        }
    }
}

impl Binary {
    #[inline]
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | MulHigh | MulHighSigned | And | Or | Xor)
            || matches!(self, Equal | AddOverflows)
    }

    /// Whether the result is one bit, and not as wide as the inputs.
    #[inline]
    pub fn is_test(self) -> bool {
        use Binary::*;
        matches!(self, Equal | Below | Less | AddOverflows | SubOverflows)
    }

    /// `bits` is the width of the inputs.
    #[inline]
    pub fn evaluate(self, bits: u32, a: u64, b: u64) -> u64 {
        let (left, right) = (signed(a, bits), signed(b, bits));
        let overflows = |exact: i128| u64::from(exact != signed(exact as u64, bits).into());
        let result = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh => ((u128::from(a) * u128::from(b)) >> bits) as u64,
            Self::MulHighSigned => ((i128::from(left) * i128::from(right)) >> bits) as u64,
            Self::Div | Self::DivSigned if b == 0 => u64::MAX,
            Self::Div => a / b,
            Self::DivSigned => left.wrapping_div(right) as u64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft | Self::ShiftRight if b >= bits.into() => 0,
            Self::ShiftLeft => a << b,
            Self::ShiftRight => a >> b,
            Self::ShiftRightSigned => (left >> b.min(63)) as u64,
            Self::RotateRight => match (b % u64::from(bits)) as u32 {
                0 => a,
                amount => a >> amount | a << (bits - amount),
            },
            Self::Equal => (a == b).into(),
            Self::Below => (a < b).into(),
            Self::Less => (left < right).into(),
            Self::AddOverflows => overflows(i128::from(left) + i128::from(right)),
            Self::SubOverflows => overflows(i128::from(left) - i128::from(right)),
        };
        result & ones(bits)
    }
}
