//! What registers and memory hold on entry. It depends on the seed and the run, never on the
//! program, so both sides of a comparison get the same.

use rustc_hash::FxHashMap;

use crate::program::{Symbol, SymbolKind, mix};

/// The stack pointer on entry. It fits in 32 bits even if it counts the bytes of 64 threads.
pub const STACK: u64 = 0x0300_0000;
/// How far the stack reaches to either side of that.
pub const STACK_REACH: u64 = 1 << 20;
/// That of a stack that grows upwards, so that frames lie below [`STACK`] either way.
pub const WAVE_STACK: u64 = STACK - STACK_REACH / 2;
/// Where the symbols of each kind start. All lie below 2^31, as small code models demand.
const DERIVED: u64 = 0x1000_0000;
const GLOBALS: u64 = 0x2000_0000;
const OBJECTS: u64 = 0x3000_0000;
/// Where aimed runs put what their inputs point to.
pub const HEAP: u64 = 0x7000_0000;

/// Values for some inputs, by key, that take the place of those which the seed gives.
pub type Pins = FxHashMap<u64, u64>;

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pins: Option<&'a Pins>,
    seed: u64,
    run: u32,
    narrow_wave: bool,
    /// Constants that a program may compare its inputs with.
    dictionary: &'a [u64],
    /// Arguments and the results of calls are 32-bit numbers, sign-extended.
    pub extended: bool,
    /// Which two threads of each half of the wave play it. All do within 24 runs.
    pub pair_of_threads: u8,
}

pub fn is_on_stack(address: u64) -> bool {
    address.abs_diff(STACK) < STACK_REACH
}

pub fn is_in_a_frame(address: u64) -> bool {
    is_on_stack(address) || (OBJECTS..HEAP).contains(&address)
}

/// Whether no call changes the byte: it is a constant, or lies in this frame.
pub fn survives_calls(address: u64) -> bool {
    (DERIVED..GLOBALS).contains(&address) || (STACK - STACK_REACH..STACK).contains(&address)
}

pub fn address_of(Symbol { kind, id }: Symbol) -> u64 {
    match kind {
        SymbolKind::Derived => DERIVED + (id & 0x0fff_ff00),
        SymbolKind::Global => GLOBALS + (id & 0x0fff_ff00),
        // Numbers are small, but for a few special areas.
        SymbolKind::Object => OBJECTS + ((id ^ id >> 20 ^ id >> 44) % 0x3ffd) * 0x1_0000,
    }
}

impl<'a> Inputs<'a> {
    pub fn new(seed: u64, run: u32, narrow_wave: bool, dictionary: &'a [u64]) -> Self {
        Self {
            pins: None,
            seed: mix(mix(0, seed), run.into()),
            run,
            narrow_wave,
            dictionary,
            extended: false,
            pair_of_threads: ((run - run / 3) % 16) as u8,
        }
    }

    pub fn with<'p>(self, pins: &'p Pins) -> Inputs<'p>
    where
        'a: 'p,
    {
        Inputs {
            pins: Some(pins),
            ..self
        }
    }

    pub fn has_pins(&self) -> bool {
        self.pins.is_some()
    }

    #[inline]
    fn pin(&self, key: u64) -> Option<u64> {
        self.pins?.get(&key).copied()
    }

    #[inline]
    pub fn noise(&self, key: u64) -> u64 {
        mix(self.seed, key)
    }

    /// Whether calls change memory in this run. Where they do, an invariant load may see a change
    /// that LLVM knows cannot happen, and the run then shows nothing.
    pub fn calls_write(&self) -> bool {
        self.run / 4 % 2 != self.run % 2
    }

    /// Distinct values tell lanes apart. Small ones end loops and make comparisons come out equal.
    #[inline]
    pub fn number(&self, key: u64) -> u64 {
        let noise = self.noise(key);
        let (dice, bits) = ((noise >> 40) as usize, noise);
        match (self.run % 4, dice % 4) {
            (0, _) | (2, 0) | (3, 0 | 1) => mix(noise, 0),
            (_, 1..) if !self.dictionary.is_empty() => {
                let near = [0, 0, 1, u64::MAX][bits as usize % 4];
                self.dictionary[dice / 4 % self.dictionary.len()].wrapping_add(near)
            }
            (1, _) => bits % 4,
            (2, 1) => (bits % 4).wrapping_neg(),
            _ => bits % 16,
        }
    }

    /// What a register holds on entry or after a call.
    pub fn argument(&self, key: u64) -> u64 {
        let number = self.pin(key).unwrap_or_else(|| self.number(key));
        match self.extended {
            true => number as i32 as u64,
            false => number,
        }
    }

    /// Eight bytes of memory, as one number if `wide` allows, else as two.
    pub fn chunk(&self, key: u64, wide: bool) -> u64 {
        self.pin(key)
            .unwrap_or_else(|| match wide && !key.is_multiple_of(3) {
                true => self.number(key),
                false => self.number(key) << 32 | self.number(!key) & 0xffff_ffff,
            })
    }

    pub fn is_narrow(&self) -> bool {
        self.narrow_wave
    }

    pub fn lanes(&self) -> [u8; 4] {
        [0, 1, 32, 33].map(|lane| lane + 2 * self.pair_of_threads)
    }

    pub fn all_enter(&self) -> bool {
        self.run % 3 != 2
    }

    /// The threads that enter, one bit each.
    pub fn threads(&self) -> u8 {
        let all = if self.narrow_wave { 0b11 } else { 0b1111 };
        match self.noise(u64::MAX) as u8 & all {
            some if some != 0 && !self.all_enter() => some,
            _ => all,
        }
    }
}
