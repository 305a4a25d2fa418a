//! What the operators do to one lane. `None` is a result that targets may differ on.

use crate::program::data::{Binary, Conversion, Lanes, Predicate, Unary};
use crate::program::types::{Element, Type};

pub fn unary(operator: Unary, ty: Type, x: u128) -> u128 {
    let bits = ty.lane_bits();
    let (spare, sign) = (128 - bits, 1 << (bits - 1));
    match operator {
        Unary::CountOnes => x.count_ones().into(),
        Unary::LeadingZeros => (x.leading_zeros() - spare).into(),
        Unary::TrailingZeros => x.trailing_zeros().min(bits).into(),
        Unary::SwapBytes => x.swap_bytes() >> spare,
        Unary::ReverseBits => x.reverse_bits() >> spare,
        Unary::Abs => ty.signed(x).unsigned_abs(),
        Unary::FloatNegate => x ^ sign,
        Unary::FloatAbs => x & !sign,
    }
}

/// An amount or a divisor has been made safe.
pub fn binary(operator: Binary, ty: Type, a: u128, b: u128) -> Option<u128> {
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let largest = (ty.ones() >> 1) as i128;
    let saturated = |exact: i128| exact.clamp(-largest - 1, largest) as u128;
    let result = match operator {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << b,
        Binary::LShr => a >> b,
        Binary::AShr => (signed_a >> b) as u128,
        Binary::UDiv => a / b,
        Binary::URem => a % b,
        Binary::SDiv => (signed_a / signed_b) as u128,
        Binary::SRem => (signed_a % signed_b) as u128,
        Binary::SMin => signed_a.min(signed_b) as u128,
        Binary::SMax => signed_a.max(signed_b) as u128,
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::UAddSat => a.saturating_add(b).min(ty.ones()),
        Binary::USubSat => a.saturating_sub(b),
        Binary::SAddSat => saturated(signed_a.saturating_add(signed_b)),
        Binary::SSubSat => saturated(signed_a.saturating_sub(signed_b)),
        // A double has over twice the digits of a float, so rounding twice changes nothing.
        Binary::FAdd => encode(ty, decode(ty, a)? + decode(ty, b)?)?,
        Binary::FSub => encode(ty, decode(ty, a)? - decode(ty, b)?)?,
        Binary::FMul => encode(ty, decode(ty, a)? * decode(ty, b)?)?,
    };
    Some(result & ty.ones())
}

pub fn funnel(left: bool, ty: Type, high: u128, low: u128, amount: u128) -> u128 {
    let bits = u128::from(ty.lane_bits());
    match (amount % bits, left) {
        (0, true) => high,
        (0, false) => low,
        (amount, true) => (high << amount | low >> (bits - amount)) & ty.ones(),
        (amount, false) => (high << (bits - amount) | low >> amount) & ty.ones(),
    }
}

/// The wrapped result, and whether it is not the exact one.
pub fn checked(operator: Binary, signed: bool, ty: Type, a: u128, b: u128) -> (u128, bool) {
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let ((wrapped, is_beyond), exact) = match operator {
        Binary::Add => (a.overflowing_add(b), signed_a.checked_add(signed_b)),
        Binary::Sub => (a.overflowing_sub(b), signed_a.checked_sub(signed_b)),
        _ => (a.overflowing_mul(b), signed_a.checked_mul(signed_b)),
    };
    let result = wrapped & ty.ones();
    let overflows = match signed {
        true => exact != Some(ty.signed(result)),
        false => is_beyond || wrapped != result,
    };
    (result, overflows)
}

pub fn compare(predicate: Predicate, ty: Type, a: u128, b: u128) -> Option<bool> {
    Some(match predicate {
        Predicate::Eq => a == b,
        Predicate::Ne => a != b,
        Predicate::Ult => a < b,
        Predicate::Ule => a <= b,
        Predicate::Ugt => a > b,
        Predicate::Uge => a >= b,
        Predicate::Slt => ty.signed(a) < ty.signed(b),
        Predicate::Sgt => ty.signed(a) > ty.signed(b),
        Predicate::Sle => ty.signed(a) <= ty.signed(b),
        Predicate::Sge => ty.signed(a) >= ty.signed(b),
        Predicate::Olt => decode(ty, a)? < decode(ty, b)?,
        Predicate::Oge => decode(ty, a)? >= decode(ty, b)?,
    })
}

pub fn convert(conversion: Conversion, from: Type, to: Type, x: u128) -> Option<u128> {
    match conversion {
        Conversion::Trunc | Conversion::ZExt | Conversion::Bitcast => Some(x & to.ones()),
        Conversion::SExt => Some(from.signed(x) as u128 & to.ones()),
        // It has at most 32 bits, which a double holds exactly.
        Conversion::SiToFp => encode(to, from.signed(x) as f64),
        Conversion::FpExt | Conversion::FpTrunc => encode(to, decode(from, x)?),
    }
}

/// The same bits in lanes of another width. A lane with any unknown bit is unknown.
pub fn regroup(lanes: &[Option<u128>], from: u32, to: u32, is_big_endian: bool) -> Lanes {
    let (from, to) = (from as usize, to as usize);
    let place = |bit: usize, width: usize| {
        if is_big_endian {
            width - 1 - bit % width
        } else {
            bit % width
        }
    };
    let lane = |at: usize| {
        (at * to..(at + 1) * to).try_fold(0, |lane, bit| {
            Some(lane | (lanes[bit / from]? >> place(bit, from) & 1) << place(bit, to))
        })
    };
    (0..lanes.len() * from / to).map(lane).collect()
}

pub fn is_nan(ty: Type, x: u128) -> bool {
    match ty.element {
        Element::Int(_) => false,
        Element::Float(16) => x & 0x7fff > 0x7c00,
        Element::Float(32) => f32::from_bits(x as u32).is_nan(),
        Element::Float(_) => f64::from_bits(x as u64).is_nan(),
    }
}

/// Some vector units flush what is subnormal to zero. Arithmetic on `half` is not evaluated.
fn decode(ty: Type, x: u128) -> Option<f64> {
    let (number, least) = match ty.lane_bits() {
        32 => (f32::from_bits(x as u32).into(), f32::MIN_POSITIVE.into()),
        64 => (f64::from_bits(x as u64), f64::MIN_POSITIVE),
        _ => return None,
    };
    (number == 0.0 || number.abs() > least).then_some(number)
}

fn encode(ty: Type, number: f64) -> Option<u128> {
    let bits = match ty.lane_bits() {
        32 => (number as f32).to_bits().into(),
        _ => number.to_bits().into(),
    };
    decode(ty, bits).map(|_| bits)
}
