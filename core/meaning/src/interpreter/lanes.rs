//! The values that scalars leave in the lanes of vector registers.
//!
//! A run plays only four threads. So a register with such lanes holds a *token* that names a table
//! of all 64, and copies and spills carry the token like any other value.

use rustc_hash::FxHashMap;

use crate::program::mix;
use crate::share::Share;

#[derive(Clone, Copy)]
struct Table {
    values: [u32; 64],
    undefined: [u32; 64],
}

#[derive(Default)]
pub struct Lanes(FxHashMap<u32, Table>);

impl Table {
    fn lane(&self, lane: u8) -> Share {
        Share {
            bits: self.values[usize::from(lane)].into(),
            undefined: self.undefined[usize::from(lane)].into(),
        }
    }

    /// Changing a lane adds the change of this to the token, so equal tables have equal tokens.
    fn weight(&self, lane: u8) -> u32 {
        let Share { bits, undefined } = self.lane(lane);
        mix(mix(0, lane.into()), bits | undefined << 32) as u32
    }
}

const EMPTY: (u32, Table) = (
    0x1a4e_5b17,
    Table {
        values: [0; 64],
        undefined: [u32::MAX; 64],
    },
);

impl Lanes {
    fn table(&self, token: Share) -> Option<&Table> {
        self.0
            .get(&(token.bits as u32))
            .filter(|_| token.undefined == 0)
    }

    /// The token for the table of `old`, or an empty one, with one lane changed.
    pub fn write(&mut self, old: Share, lane: u8, value: Share) -> Share {
        let known = self.table(old).map(|&table| (old.bits as u32, table));
        let (token, mut table) = known.unwrap_or(EMPTY);
        let others = token.wrapping_sub(table.weight(lane));
        table.values[usize::from(lane)] = value.bits as u32;
        table.undefined[usize::from(lane)] = value.undefined as u32;
        let token = others.wrapping_add(table.weight(lane));
        self.0.insert(token, table);
        Share::defined(token.into())
    }

    /// `None` if the share is no token.
    pub fn read(&self, token: Share, lane: u8) -> Option<Share> {
        Some(self.table(token)?.lane(lane))
    }
}
