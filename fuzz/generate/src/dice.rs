//! Decisions from bytes.
//!
//! Every statement takes one record of the same length, however many decisions it makes. So a
//! changed byte changes one statement, and the statements after it keep their bytes.

use arbitrary::Unstructured;

pub const RECORD_BYTES: usize = 8;

pub struct Dice<'a, 'data> {
    bytes: &'a mut Unstructured<'data>,
    record: [u8; RECORD_BYTES],
    used: usize,
    /// Stretches a record that runs out.
    spare: u64,
}

impl<'a, 'data> Dice<'a, 'data> {
    pub fn new(bytes: &'a mut Unstructured<'data>) -> Self {
        Self {
            bytes,
            record: [0; RECORD_BYTES],
            used: 0,
            spare: 0,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Past the end of the input, records are zero.
    pub fn next_record(&mut self) {
        self.record = self.bytes.arbitrary().unwrap_or_default();
        self.used = 0;
        self.spare = u64::from_le_bytes(self.record);
    }

    fn byte(&mut self) -> u8 {
        self.used += 1;
        self.record.get(self.used - 1).copied().unwrap_or_else(|| {
            self.spare = (self.spare ^ self.spare >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.spare.to_be_bytes()[0]
        })
    }

    /// A number below `count`, or 0 if there is none.
    pub fn below(&mut self, count: usize) -> usize {
        if count > 1 {
            (usize::from(self.byte()) * count) >> 8
        } else {
            0
        }
    }

    /// True `percent` times in a hundred, and never for a zero byte.
    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) + percent >= 100
    }

    /// True `weight` times in 255.
    pub fn weighted(&mut self, weight: u8) -> bool {
        self.byte().max(1) > u8::MAX - weight
    }

    pub fn pick<'t, T>(&mut self, options: &'t [T]) -> Option<&'t T> {
        options.get(self.below(options.len()))
    }

    /// All options, starting from a random one: the first legal one is the choice.
    pub fn rotate<'t, T>(&mut self, options: &'t [T]) -> impl Iterator<Item = &'t T> + use<'t, T> {
        rotated(options, self.below(options.len()))
    }
}

pub fn rotated<T>(options: &[T], start: usize) -> impl Iterator<Item = &T> {
    let (before, after) = options.split_at(start);
    after.iter().chain(before)
}
