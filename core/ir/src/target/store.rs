//! The file format of a table: a magic line, a version byte, then zlib-compressed postcard.
//! Version 2 appends the hooks' answers to what version 1 holds.
//!
//! Thousands of AMDGPU tuples differ only in where they start. So a register's units and parts are
//! stored relative to it, once for all that share them, and lists of registers as differences.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Table, Target};
use crate::{LaneMask, PhysReg, SubRegIdx, Unit};

const MAGIC: &[u8] = b"mirfuzz target table\n";
const VERSION: u8 = 2;
const MAX_UNPACKED_BYTES: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("not a mirfuzz target table; make one with `mirfuzz target import`")]
    NotATable,
    #[error("the table has format version {0}, and this mirfuzz reads up to {VERSION}")]
    Version(u8),
    #[error("the table is damaged: {0}")]
    Damaged(String),
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// Its registers have no units and parts here.
    table: Table,
    layouts: Vec<RegParts>,
    /// For each register, its shape and its first unit.
    placements: Vec<(usize, u32)>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct RegParts {
    units: Vec<(u32, LaneMask)>,
    parts: Vec<(SubRegIdx, i32)>,
}

fn register_lists(table: &mut Table) -> impl Iterator<Item = &mut Vec<PhysReg>> {
    let classes = table
        .classes
        .iter_mut()
        .flat_map(|class| [&mut class.regs, &mut class.allocation_order]);
    classes.chain(table.masks.iter_mut().map(|mask| &mut mask.preserved))
}

impl Stored {
    fn new(mut table: Table) -> Self {
        let (mut layouts, mut placements) = (Vec::new(), Vec::new());
        let mut positions = FxHashMap::default();
        for (reg, info) in table.regs.iter_mut_enumerated() {
            let first = info.units.first().map_or(0, |(unit, _)| unit.raw());
            let distance = |part: PhysReg| part.raw().wrapping_sub(reg.raw()) as i32;
            let shape = RegParts {
                units: info
                    .units
                    .drain(..)
                    .map(|(unit, lanes)| (unit.raw() - first, lanes))
                    .collect(),
                parts: info
                    .sub_regs
                    .drain(..)
                    .map(|(index, part)| (index, distance(part)))
                    .collect(),
            };
            let position = *positions.entry(shape).or_insert_with_key(|shape| {
                layouts.push(shape.clone());
                layouts.len() - 1
            });
            placements.push((position, first));
        }
        for list in register_lists(&mut table) {
            let mut previous = 0;
            for reg in list {
                *reg = PhysReg::from_raw(
                    reg.raw()
                        .wrapping_sub(std::mem::replace(&mut previous, reg.raw())),
                );
            }
        }
        Self {
            table,
            layouts,
            placements,
        }
    }

    fn into_table(self) -> Option<Table> {
        let Self {
            mut table,
            layouts,
            placements,
        } = self;
        for ((reg, info), (position, first)) in table.regs.iter_mut_enumerated().zip(placements) {
            let RegParts { units, parts } = layouts.get(position)?;
            let part = |distance| PhysReg::from_raw(reg.raw().wrapping_add_signed(distance));
            info.units = units
                .iter()
                .map(|&(unit, lanes)| (Unit::from_raw(first.wrapping_add(unit)), lanes))
                .collect();
            info.sub_regs = parts
                .iter()
                .map(|&(index, distance)| (index, part(distance)))
                .collect();
        }
        for list in register_lists(&mut table) {
            let mut sum = 0u32;
            for reg in list {
                sum = sum.wrapping_add(reg.raw());
                *reg = PhysReg::from_raw(sum);
            }
        }
        Some(table)
    }
}

impl Table {
    pub fn into_bytes(mut self) -> Vec<u8> {
        let hooks = std::mem::take(&mut self.hooks);
        let plain = postcard::to_stdvec(&(Stored::new(self), hooks))
            .expect("rows hold only numbers, text and lists");
        [
            MAGIC,
            &[VERSION],
            &miniz_oxide::deflate::compress_to_vec_zlib(&plain, 9),
        ]
        .concat()
    }
}

impl Target {
    /// zlib's checksum is what detects a damaged file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, TableError> {
        let damaged = |error: &dyn ToString| TableError::Damaged(error.to_string());
        let (&version, packed) = bytes
            .strip_prefix(MAGIC)
            .and_then(<[u8]>::split_first)
            .ok_or(TableError::NotATable)?;
        if !(1..=VERSION).contains(&version) {
            return Err(TableError::Version(version));
        }
        let plain =
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, MAX_UNPACKED_BYTES)
                .map_err(|error| damaged(&error))?;
        let (mut stored, rest): (Stored, _) =
            postcard::take_from_bytes(&plain).map_err(|error| damaged(&error))?;
        if version > 1 {
            stored.table.hooks = postcard::from_bytes(rest).map_err(|error| damaged(&error))?;
        }
        Ok(Self::new(
            stored
                .into_table()
                .ok_or_else(|| damaged(&"a register has no shape"))?,
        ))
    }
}
