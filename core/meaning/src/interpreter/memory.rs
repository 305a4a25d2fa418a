//! Memory by the byte, kept in aligned chunks of eight.
//!
//! Threads have separate memories, as LLVM orders only one thread's accesses. The stores between
//! two effects that see memory form an *interval*, in which their order is free.

use rustc_hash::{FxHashMap, FxHashSet};

use super::inputs::{Inputs, STACK, STACK_REACH, WAVE_STACK, is_on_stack, survives_calls};
use super::machine::{Draw, Time};
use crate::annotations::Alias;
use crate::program::{Access, Cut, StatementId, mix, ones};
use crate::reorder::{AccessKey, access_key};
use crate::rows::Space;
use crate::share::Share;

/// Until a frame is laid out, the arguments of its calls lie further from its start than this.
pub const FRAME_REACH: u64 = STACK_REACH / 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub thread: u8,
    space: u8,
    /// The address of its first byte.
    pub chunk: u64,
}

#[derive(Debug)]
pub struct Stored {
    pub interval: u32,
    pub place: Place,
    pub time: Time,
    pub statement: StatementId,
    /// The bits of the chunk that it writes.
    pub mask: u64,
    pub value: Share,
    /// The bits that it leaves as they were.
    pub kept: u64,
    pub is_on_stack: bool,
}

#[derive(Clone, Copy, Default)]
struct Chunk {
    written: u64,
    value: Share,
    /// What the last store's memory operand said.
    alias: Alias,
}

impl Chunk {
    fn over(&self, background: Share) -> Share {
        Share {
            bits: background.bits & !self.written | self.value.bits,
            undefined: background.undefined & !self.written | self.value.undefined,
        }
    }
}

#[derive(Default)]
pub struct Memory<'a> {
    chunks: FxHashMap<Place, Chunk>,
    /// How often all of it has changed.
    epoch: u64,
    pub interval: u32,
    /// Where a frame is being laid out, the parts of it that both functions have.
    pub public: Option<&'a [(i64, i64)]>,
    pub grows_up: bool,
    /// The function has nothing in its frame but the `public` objects.
    pub has_only_objects: bool,
    pub stores: Vec<Stored>,
    /// An invariant load saw a change, or a store ran over the end of its object.
    pub breaks_promise: bool,
    /// The accesses that met, though LLVM may know them to be apart.
    pub meetings: FxHashSet<[AccessKey; 2]>,
}

/// The one or two chunks of an access: each place, the bits in it, and their place in the value.
fn parts(
    access: &Access,
    address: u64,
    thread: usize,
) -> impl Iterator<Item = (Place, Cut, u8)> + use<> {
    let mask = ones(access.address_bits);
    let start = address.wrapping_add(access.offset.into()) & mask;
    let space = match access.space {
        Space::Flat => Space::Global,
        other => other,
    };
    let place = |chunk| Place {
        thread: thread as u8,
        space: space as u8,
        chunk,
    };
    let (low, bits) = (8 * (start % 8) as u8, 8 * access.bytes);
    let first = bits.min(64 - low);
    let second = (
        place((start & !7).wrapping_add(8) & mask),
        Cut {
            low: 0,
            bits: bits - first,
        },
        first,
    );
    [(place(start & !7), Cut { low, bits: first }, 0), second]
        .into_iter()
        .filter(|it| it.1.bits > 0)
}

fn is_in_frame(chunk: u64) -> bool {
    (STACK - STACK_REACH..STACK).contains(&chunk)
}

impl Memory<'_> {
    fn origin(&self) -> u64 {
        if self.grows_up { WAVE_STACK } else { STACK }
    }

    /// The bits of a chunk that only one function has: spills, saved registers and arguments.
    fn private(&self, chunk: u64) -> u64 {
        let Some(public) = self.public.filter(|_| is_in_frame(chunk)) else {
            return 0;
        };
        let start = chunk.wrapping_sub(self.origin()) as i64;
        public.iter().fold(u64::MAX, |private, &(low, high)| {
            let [low, high] = [low, high].map(|it| 8 * it.saturating_sub(start).clamp(0, 8) as u32);
            private & !(u64::MAX.unbounded_shl(low) & !u64::MAX.unbounded_shl(high))
        })
    }

    /// Names the input that a chunk holds until the function writes it.
    fn key(&self, access: &Access, place: Place, epoch: u64) -> u64 {
        // Once the frame is laid out, nothing says which arguments are immutable.
        let is_immutable =
            is_on_stack(place.chunk) && (access.alias.invariant || self.public.is_some());
        let epoch = if survives_calls(place.chunk) || is_immutable {
            0
        } else {
            epoch
        };
        mix(epoch << 8 | u64::from(place.space), place.chunk)
    }

    /// The input of which the byte at this address is a part, unless the function has written it.
    pub fn draw_at(&self, inputs: &Inputs, access: &Access, address: u64) -> Option<Draw> {
        let byte = Access {
            offset: 0,
            bytes: 1,
            ..*access
        };
        let (place, Cut { low, .. }, _) = parts(&byte, address, 0).next()?;
        let written = self.chunks.get(&place).map_or(0, |it| it.written);
        let key = self.key(access, place, self.epoch);
        let value = inputs.chunk(key, access.address_bits == 64);
        ((written | self.private(place.chunk)) >> low & 1 == 0).then_some(Draw { key, value, low })
    }

    fn background(&self, inputs: &Inputs, access: &Access, place: Place, epoch: u64) -> Share {
        let key = self.key(access, place, epoch);
        let undefined = self.private(place.chunk);
        let bits = inputs.chunk(key, access.address_bits == 64) & !undefined;
        Share { bits, undefined }
    }

    /// A `frozen` load sees no store: a wave's scalar loads bypass those of its threads.
    pub fn load(
        &mut self,
        inputs: &Inputs,
        access: &Access,
        address: u64,
        thread: usize,
        frozen: bool,
    ) -> Share {
        let mut value = Share::default();
        for (place, cut, at) in parts(access, address, thread) {
            let mut contents =
                self.background(inputs, access, place, if frozen { 0 } else { self.epoch });
            if let Some(chunk) = self.chunks.get(&place).filter(|_| !frozen) {
                contents = chunk.over(contents);
                let meets = chunk.written >> cut.low & ones(cut.bits) != 0;
                self.meetings
                    .extend(meeting(chunk.alias, access, false, place).filter(|_| meets));
            }
            if access.alias.invariant && !is_on_stack(place.chunk) {
                self.breaks_promise |=
                    contents.cut(cut) != self.background(inputs, access, place, 0).cut(cut);
            }
            value = value.with(contents.cut(cut), at);
        }
        value
    }

    /// Gives the number of bytes that others can see.
    pub fn store(
        &mut self,
        inputs: &Inputs,
        access: &Access,
        address: u64,
        thread: usize,
        value: Share,
        (statement, time): (StatementId, Time),
    ) -> u32 {
        let mut seen = 0;
        for (place, cut, at) in parts(access, address, thread) {
            let value = Share::default().with(value.cut(Cut { low: at, ..cut }), cut.low);
            let (mask, private) = (ones(cut.bits) << cut.low, self.private(place.chunk));
            // Unwritten bytes of the frame stand for whatever a callee puts there later.
            let is_unwritten = || {
                self.chunks
                    .get(&place)
                    .is_none_or(|it| it.written & mask == 0)
            };
            if access.may_probe && is_in_frame(place.chunk) && is_unwritten() {
                continue;
            }
            self.breaks_promise |= self.has_only_objects
                && mask & private != 0
                && place.chunk.abs_diff(self.origin()) < FRAME_REACH;
            let background = self.background(inputs, access, place, self.epoch);
            let chunk = self.chunks.entry(place).or_default();
            let old = chunk.over(background);
            let kept = !(old.bits ^ value.bits | old.undefined | value.undefined);
            let meets = chunk.written & mask != 0;
            self.meetings
                .extend(meeting(chunk.alias, access, true, place).filter(|_| meets));
            chunk.value.bits = chunk.value.bits & !mask | value.bits;
            chunk.value.undefined = chunk.value.undefined & !mask | value.undefined;
            (chunk.written, chunk.alias) = (chunk.written | mask, access.alias);
            let (interval, mask) = (self.interval, mask & !private);
            seen += mask.count_ones() / 8;
            self.stores.extend((mask != 0).then_some(Stored {
                interval,
                place,
                time,
                statement,
                mask,
                value,
                kept,
                is_on_stack: access.is_push || is_on_stack(place.chunk),
            }));
        }
        seen
    }

    /// What a call may do to all memory but this frame.
    pub fn scribble(&mut self) {
        self.epoch += 1;
        let lays_out = self.public.is_some();
        self.chunks
            .retain(|place, _| survives_calls(place.chunk) || lays_out && is_on_stack(place.chunk));
    }

    /// A callee uses the stack beyond the stack pointer, and its own arguments. Until the frame is
    /// laid out, those lie far from the objects.
    pub fn forget_beyond(&mut self, stack_pointer: u64) {
        let origin = self.origin();
        let distance = stack_pointer.abs_diff(origin).min(FRAME_REACH);
        let free = match self.grows_up {
            true => (origin + distance).next_multiple_of(8)..STACK,
            false => STACK - STACK_REACH..(origin - distance) & !7,
        };
        if self.public.is_some() {
            self.chunks.retain(|place, _| !free.contains(&place.chunk));
        }
    }
}

/// An object on the stack has several names, but an index that runs into a spill slot is wild.
fn meeting(stored: Alias, access: &Access, is_store: bool, place: Place) -> Option<[AccessKey; 2]> {
    let own = access.alias;
    let is_another = stored.object != 0
        && own.object != 0
        && stored.object != own.object
        && (!is_on_stack(place.chunk)
            || stored.in_frame != own.in_frame && stored.is_spill != own.is_spill);
    is_another.then(|| [access_key(stored, true), access_key(own, is_store)])
}
