//! The value of a cell, and arithmetic on it.

use std::array;

use crate::program::Alu;

/// A wave is played by its threads 0, 1, 32 and 33, so that both halves of a mask matter.
pub const THREADS: usize = 4;

/// A value for each thread; in a scalar cell they are equal. Undefined bits are zero in `bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub bits: [u32; THREADS],
    pub undefined: [u32; THREADS],
}

/// One thread's share of a [`Word`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub bits: u32,
    pub undefined: u32,
}

impl Share {
    pub const UNDEFINED: Self = Self {
        bits: 0,
        undefined: u32::MAX,
    };

    #[inline]
    pub fn defined(bits: u32) -> Self {
        Self { bits, undefined: 0 }
    }

    /// Whether `actual` has every bit that this defines.
    #[inline]
    pub fn allows(self, actual: Self) -> bool {
        ((self.bits ^ actual.bits) | actual.undefined) & !self.undefined == 0
    }
}

impl Word {
    pub const UNDEFINED: Self = Self {
        bits: [0; THREADS],
        undefined: [u32::MAX; THREADS],
    };

    #[inline]
    pub fn uniform(share: Share) -> Self {
        Self {
            bits: [share.bits; THREADS],
            undefined: [share.undefined; THREADS],
        }
    }

    #[inline]
    pub fn from_fn(share: impl FnMut(usize) -> Share) -> Self {
        let shares: [Share; THREADS] = array::from_fn(share);
        Self {
            bits: shares.map(|share| share.bits & !share.undefined),
            undefined: shares.map(|share| share.undefined),
        }
    }

    /// Takes the shares of `threads`, one bit each, from `new`.
    #[inline]
    pub fn overwrite(&mut self, new: &Self, threads: u8) {
        for t in 0..THREADS {
            let taken = u32::from(threads >> t & 1).wrapping_neg();
            self.bits[t] ^= (self.bits[t] ^ new.bits[t]) & taken;
            self.undefined[t] ^= (self.undefined[t] ^ new.undefined[t]) & taken;
        }
    }

    #[inline]
    pub fn share(&self, thread: usize) -> Share {
        Share {
            bits: self.bits[thread],
            undefined: self.undefined[thread],
        }
    }
}

const N: u32 = 1 << 31;
const Z: u32 = 1 << 30;
const C: u32 = 1 << 29;
const V: u32 = 1 << 28;

fn flags(result: u32, carry: bool, overflow: bool) -> u32 {
    result & N | (u32::from(result == 0) * Z) | (u32::from(carry) * C) | (u32::from(overflow) * V)
}

fn condition(code: u8, flags: Share) -> Share {
    let [n, z, c, v] = [N, Z, C, V].map(|flag| flags.bits & flag != 0);
    let (needed, holds) = match code {
        0 => (Z, z),
        2 => (C, c),
        4 => (N, n),
        6 => (V, v),
        8 => (C | Z, c && !z),
        10 => (N | V, n == v),
        _ => (N | V | Z, !z && n == v),
    };
    Share {
        bits: holds.into(),
        undefined: u32::from(flags.undefined & needed != 0),
    }
}

/// For operations of which one undefined input bit spoils the whole result.
#[inline]
fn strict([a, b, c]: [&Word; 3], result: impl Fn(u32, u32, u32) -> u32) -> Word {
    Word::from_fn(|t| match a.undefined[t] | b.undefined[t] | c.undefined[t] {
        0 => Share::defined(result(a.bits[t], b.bits[t], c.bits[t])),
        _ => Share::UNDEFINED,
    })
}

/// A defined zero decides an AND. Thread masks are merged that way, with undefined bits for the
/// threads that do not care.
#[inline]
fn and(a: Share, b: Share) -> Share {
    let maybe_set = (a.bits | a.undefined) & (b.bits | b.undefined);
    Share {
        bits: a.bits & b.bits,
        undefined: (a.undefined | b.undefined) & maybe_set,
    }
}

#[inline]
fn not(a: Share) -> Share {
    Share {
        bits: !(a.bits | a.undefined),
        undefined: a.undefined,
    }
}

/// Inputs that the operation lacks are defined zeros. `active` has a bit for each thread.
pub fn evaluate(alu: Alu, inputs: [&Word; 3], active: u8) -> Word {
    let [a, b, c] = inputs;
    let signed = |value: u32| value as i32;
    match alu {
        Alu::Add => strict(inputs, |a, b, _| a.wrapping_add(b)),
        Alu::Sub => strict(inputs, |a, b, _| a.wrapping_sub(b)),
        Alu::Mul | Alu::MulAdd => strict(inputs, |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        Alu::ShiftLeft => strict(inputs, |a, b, _| a.wrapping_shl(b)),
        Alu::ShiftRight => strict(inputs, |a, b, _| a.wrapping_shr(b)),
        Alu::ShiftRightSigned => strict(inputs, |a, b, _| signed(a).wrapping_shr(b) as u32),
        Alu::ReverseBits => strict(inputs, |a, _, _| a.reverse_bits()),
        Alu::BitIs(set) => strict(inputs, |a, b, _| {
            (a.wrapping_shr(b) & 1 == u32::from(set)).into()
        }),
        Alu::Equal => strict(inputs, |a, b, _| (a == b).into()),
        Alu::NotEqual => strict(inputs, |a, b, _| (a != b).into()),
        Alu::Below => strict(inputs, |a, b, _| (a < b).into()),
        Alu::NotBelow => strict(inputs, |a, b, _| (a >= b).into()),
        Alu::Less => strict(inputs, |a, b, _| (signed(a) < signed(b)).into()),
        Alu::NotLess => strict(inputs, |a, b, _| (signed(a) >= signed(b)).into()),
        Alu::Carry => strict(inputs, |a, b, c| {
            ((u64::from(a) + u64::from(b) + u64::from(c)) >> 32) as u32
        }),
        Alu::AddOverflows => strict(inputs, |a, b, _| {
            signed(a).overflowing_add(signed(b)).1.into()
        }),
        Alu::SubOverflows => strict(inputs, |a, b, _| {
            signed(a).overflowing_sub(signed(b)).1.into()
        }),
        Alu::AddFlags => strict(inputs, |a, b, _| {
            let (sum, carry) = a.overflowing_add(b);
            flags(sum, carry, signed(a).overflowing_add(signed(b)).1)
        }),
        Alu::SubFlags => strict(inputs, |a, b, _| {
            flags(
                a.wrapping_sub(b),
                a >= b,
                signed(a).overflowing_sub(signed(b)).1,
            )
        }),
        Alu::SignFlags => {
            let known = strict(inputs, |a, _, _| flags(a, false, false));
            Word {
                undefined: known.undefined.map(|bits| bits | C | V),
                ..known
            }
        }
        Alu::Condition(code) => Word::from_fn(|t| condition(code, a.share(t))),
        Alu::And => Word::from_fn(|t| and(a.share(t), b.share(t))),
        Alu::AndNot => Word::from_fn(|t| and(a.share(t), not(b.share(t)))),
        Alu::Or => Word::from_fn(|t| not(and(not(a.share(t)), not(b.share(t))))),
        Alu::Xor => Word::from_fn(|t| Share {
            bits: a.bits[t] ^ b.bits[t],
            undefined: a.undefined[t] | b.undefined[t],
        }),
        Alu::Nonzero => Word::from_fn(|t| {
            let set = a.bits[t] | b.bits[t] != 0;
            Share {
                bits: set.into(),
                undefined: u32::from(!set && a.undefined[t] | b.undefined[t] != 0),
            }
        }),
        Alu::Select => Word::from_fn(|t| match (c.undefined[t] & 1, c.bits[t] & 1) {
            (0, 1) => a.share(t),
            (0, _) => b.share(t),
            _ => Share::UNDEFINED,
        }),
        Alu::Ballot(half) => {
            let first = 2 * usize::from(half);
            let gather = |of: [u32; THREADS]| of[first] & 1 | (of[first + 1] & 1) << 1;
            let votes = Share {
                bits: gather(a.bits),
                undefined: gather(a.undefined),
            };
            Word::uniform(and(votes, b.share(0)))
        }
        Alu::ThreadBit => Word::from_fn(|t| {
            let half = inputs[t / 2].share(0);
            Share {
                bits: half.bits >> (t % 2) & 1,
                undefined: half.undefined >> (t % 2) & 1,
            }
        }),
        Alu::FirstActive => match active {
            0 => Word::UNDEFINED,
            _ => Word::uniform(a.share(active.trailing_zeros() as usize)),
        },
    }
}
