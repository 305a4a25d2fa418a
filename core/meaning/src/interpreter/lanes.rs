//! The values that scalars leave in the lanes of vector registers.
//!
//! A run plays only four threads. So a register with such lanes holds a *token* that names a table
//! of all 64, and copies and spills carry the token like any other value.

use rustc_hash::FxHashMap;

use crate::program::mix;
use crate::share::Share;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Table {
    hash: u32,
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

    /// Changing a lane adds the change of this to the hash, so equal tables have equal hashes.
    fn weight(&self, lane: u8) -> u32 {
        let Share { bits, undefined } = self.lane(lane);
        mix(mix(0, lane.into()), bits | undefined << 32) as u32
    }
}

const EMPTY: Table = Table {
    hash: 0x1a4e_5b17,
    values: [0; 64],
    undefined: [u32::MAX; 64],
};

impl Lanes {
    fn table(&self, token: Share) -> Option<&Table> {
        self.0
            .get(&(token.bits as u32))
            .filter(|_| token.undefined == 0)
    }

    /// The token for the table of `old`, or an empty one, with one lane changed.
    pub fn write(&mut self, old: Share, lane: u8, value: Share) -> Share {
        let mut table = *self.table(old).unwrap_or(&EMPTY);
        let others = table.hash.wrapping_sub(table.weight(lane));
        table.values[usize::from(lane)] = value.bits as u32;
        table.undefined[usize::from(lane)] = value.undefined as u32;
        table.hash = others.wrapping_add(table.weight(lane));
        // A long run makes enough tables for two to have one hash.
        let mut token = table.hash;
        while *self.0.entry(token).or_insert(table) != table {
            token = token.wrapping_add(1);
        }
        Share::defined(token.into())
    }

    /// `None` if the share is no token.
    pub fn read(&self, token: Share, lane: u8) -> Option<Share> {
        Some(self.table(token)?.lane(lane))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_with_one_hash_stay_apart() {
        // Among so many, some ten pairs of 32-bit hashes are equal.
        let (mut lanes, values) = (Lanes::default(), (0..300_000).map(Share::defined));
        let tokens: Vec<_> = (values.clone())
            .map(|it| lanes.write(Share::unknown(32u32), 5, it))
            .collect();
        assert!(lanes.0.iter().any(|(&token, table)| token != table.hash));
        assert!(
            tokens
                .into_iter()
                .map(|it| lanes.read(it, 5))
                .eq(values.map(Some))
        );
    }
}
