//! What registers and memory hold on entry. It depends on the seed and the run, never on the
//! program, so both sides of a comparison get the same.

use super::word::{Share, Word};
use crate::program::{Bits, mix};

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    seed: u64,
    run: u32,
    narrow_wave: bool,
    /// Constants that a program may compare its inputs with.
    dictionary: &'a [u32],
}

impl<'a> Inputs<'a> {
    pub fn new(seed: u64, run: u32, narrow_wave: bool, dictionary: &'a [u32]) -> Self {
        Self {
            seed: mix(mix(0, seed), run.into()),
            run,
            narrow_wave,
            dictionary,
        }
    }

    #[inline]
    pub fn noise(&self, key: u64) -> u64 {
        mix(self.seed, key)
    }

    /// Distinct values tell lanes apart. Small ones end loops and make comparisons come out equal.
    #[inline]
    pub fn value(&self, key: u64) -> u32 {
        let noise = self.noise(key);
        let (dice, bits) = ((noise >> 32) as usize, noise as u32);
        match (self.run % 4, dice % 4) {
            (0, _) | (2, 0) | (3, 0 | 1) => bits,
            (_, 1..) if !self.dictionary.is_empty() => {
                let near = [0, 0, 1, u32::MAX][bits as usize % 4];
                self.dictionary[dice / 4 % self.dictionary.len()].wrapping_add(near)
            }
            (1, _) => bits % 4,
            (2, 1) => (bits % 4).wrapping_neg(),
            _ => bits % 16,
        }
    }

    pub fn register(&self, bits: Bits, vector: bool, cell_mask: u32) -> Word {
        let key = (bits.owner.index() as u64) << 32 | u64::from(bits.index) << 8;
        let share = |thread| Share::defined(self.value(key | thread as u64) & cell_mask);
        if vector {
            Word::from_fn(share)
        } else {
            Word::uniform(share(0))
        }
    }

    /// The threads that enter, one bit each.
    pub fn threads(&self) -> u8 {
        let all = if self.narrow_wave { 0b11 } else { 0b1111 };
        match self.noise(u64::MAX) as u8 & all {
            some if some != 0 && self.run % 3 == 2 => some,
            _ => all,
        }
    }
}
