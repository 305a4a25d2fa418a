//! Register masks. A dump lists the registers that a mask preserves, or only the first of them.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Function, MaskId, PhysReg, RegMask, Target, Unknown};

/// The lists that have been read, each with its mask if that could be told.
#[derive(Default)]
pub struct Masks(FxHashMap<Box<str>, Option<RegMask>>);

impl Masks {
    /// Reads `$r4 $r5 and 35 more...`. `None` if the function has used up its names.
    pub fn listed(&mut self, list: &str, function: &mut Function) -> Option<RegMask> {
        let known = self.0.get(list).cloned().unwrap_or_else(|| {
            let mask = function.target().and_then(|table| identify(list, table));
            self.0.insert(list.into(), mask.clone());
            mask
        });
        known.or_else(|| {
            if list.ends_with("...") {
                function.unknown |= Unknown::REGISTER_MASKS;
            }
            let name = format!("unknown_mask_{:08x}", FxBuildHasher.hash_one(list) as u32);
            function.names.intern_mask(&name).map(RegMask::Named)
        })
    }
}

fn identify(list: &str, table: &Target) -> Option<RegMask> {
    let (listed, more) = list.split_once("and ").unwrap_or((list, ""));
    let names = listed
        .split_whitespace()
        .map(|name| name.trim_start_matches('$'));
    if more.is_empty() {
        // Another release may have registers that the table lacks.
        let mut regs: Vec<_> = names.filter_map(|name| table.reg_named(name)).collect();
        regs.sort_unstable();
        return Some(whole(regs, table));
    }
    let first: Vec<_> = names
        .map(|name| table.reg_named(name))
        .collect::<Option<_>>()?;
    let more: usize = more.strip_suffix(" more...")?.parse().ok()?;
    let mut fitting = table.masks().iter_enumerated().filter(|(_, mask)| {
        mask.preserved.starts_with(&first) && mask.preserved.len() - first.len() == more
    });
    let (id, mask) = fitting.next()?;
    let is_unique = fitting.all(|(_, other)| other.preserved == mask.preserved);
    is_unique.then_some(RegMask::Named(id))
}

/// The table's mask that preserves the same units, so that it has its name as in MIR.
fn whole(regs: Vec<PhysReg>, table: &Target) -> RegMask {
    let same_list = table.masks().position(|mask| mask.preserved == regs);
    let custom = RegMask::Custom(regs.into());
    let same_units = || {
        let units = table.preserved_units(&custom);
        let is_same = |&id: &MaskId| table.preserved_units(&RegMask::Named(id)) == units;
        table.masks().indices().find(is_same)
    };
    same_list.or_else(same_units).map_or(custom, RegMask::Named)
}
