//! Target tables: facts about registers and opcodes, read out of LLVM by the extractor.
//!
//! Look-ups by id give `None` or nothing for ids past the table's end; see [`crate::Names`].

mod hooks;
mod rows;
mod store;

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use fixedbitset::FixedBitSet;
use index_vec::{IndexSlice, IndexVec};
use rustc_hash::FxHashMap;

pub use hooks::{Commutation, Fold, Hooks, Immediates, Spill};
pub use rows::{
    ClassInfo, MaskInfo, OpcodeFlags, OpcodeInfo, OperandInfo, OperandKind, RegInfo, SubRegInfo,
    Table,
};
pub use store::TableError;

use crate::{ClassId, LaneMask, MaskId, Opcode, PhysReg, RegMask, SubRegIdx, Unit, op};

/// A [`Table`] with its indexes. It lives as long as the program, so functions hold a `&'static`.
pub struct Target {
    table: Table,

    descriptions: IndexVec<Opcode, Option<u32>>,
    /// Positions among the hooks' answers.
    commutations: FxHashMap<Opcode, Range<usize>>,
    folds: FxHashMap<Opcode, usize>,
    spills: FxHashMap<Opcode, usize>,
    opcode_ids: FxHashMap<Box<str>, Opcode>,
    reg_ids: FxHashMap<Box<str>, PhysReg>,
    class_ids: FxHashMap<Box<str>, ClassId>,
    sub_reg_ids: FxHashMap<Box<str>, SubRegIdx>,
    reserved_units: FixedBitSet,
    preserved_units: IndexVec<MaskId, OnceLock<FixedBitSet>>,
}

#[inline]
fn look_up<K: Ord + Copy, V: Copy>(sorted: &[(K, V)], key: K) -> Option<V> {
    sorted
        .binary_search_by_key(&key, |entry| entry.0)
        .ok()
        .map(|position| sorted[position].1)
}

fn ids_by_name<I: index_vec::Idx, T>(
    rows: &IndexVec<I, T>,
    name: impl Fn(&T) -> &str,
) -> FxHashMap<Box<str>, I> {
    rows.iter_enumerated()
        .map(|(id, row)| (name(row).into(), id))
        .collect()
}

fn opcode_at(table: &Table, position: u32) -> Opcode {
    let named = table.opcodes.get(position as usize);
    named
        .and_then(|(name, _)| op::named(name))
        .unwrap_or_else(|| {
            Opcode::new(op::NAMES.len() + table.opcodes.len().min(position as usize))
        })
}

impl Target {
    pub fn new(table: Table) -> Self {
        let mut descriptions: IndexVec<Opcode, _> = op::NAMES.iter().map(|_| None).collect();
        let mut opcode_ids =
            FxHashMap::with_capacity_and_hasher(table.opcodes.len(), <_>::default());
        for (name, description) in &table.opcodes {
            let own = descriptions.push(None);
            let id = op::named(name).unwrap_or(own);
            descriptions[id] = Some(*description);
            opcode_ids.insert(name.as_str().into(), id);
        }
        // A tuple is reserved as soon as one part is, so only units that no free register has count.
        let mut reserved_units = FixedBitSet::with_capacity(table.unit_count as usize);
        reserved_units.insert_range(..);
        for reg in table.regs.iter().filter(|reg| !reg.reserved) {
            reg.units
                .iter()
                .for_each(|(unit, _)| reserved_units.remove(unit.index()));
        }
        let id = |position| opcode_at(&table, position);
        let (mut commutations, mut folds) = (FxHashMap::default(), FxHashMap::default());
        for (at, commutation) in table.hooks.commutations.iter().enumerate() {
            commutations
                .entry(id(commutation.opcode))
                .or_insert(at..at)
                .end = at + 1;
        }
        for (at, fold) in table.hooks.folds.iter().enumerate() {
            let chosen = folds.entry(id(fold.opcode)).or_insert(at);
            if fold.is_inverse {
                *chosen = at;
            }
        }
        let spills = table.hooks.spills.iter().enumerate();
        Self {
            commutations,
            folds,
            spills: spills.map(|(at, spill)| (id(spill.opcode), at)).collect(),
            descriptions,
            opcode_ids,
            reg_ids: ids_by_name(&table.regs, |row| &row.name),
            class_ids: ids_by_name(&table.classes, |row| &row.name),
            sub_reg_ids: ids_by_name(&table.sub_regs, |row| &row.name),
            reserved_units,
            preserved_units: table.masks.iter().map(|_| OnceLock::new()).collect(),
            table,
        }
    }

    /// The release, triple, processor and the raw rows.
    #[inline]
    pub fn table(&self) -> &Table {
        &self.table
    }

    // Opcodes.

    #[inline]
    pub fn opcode(&self, opcode: Opcode) -> Option<&OpcodeInfo> {
        self.table
            .descriptions
            .get((*self.descriptions.get(opcode)?)? as usize)
    }

    pub fn opcode_named(&self, name: &str) -> Option<Opcode> {
        self.opcode_ids.get(name).copied()
    }

    pub(crate) fn opcode_name(&self, opcode: Opcode) -> Option<&str> {
        Some(
            &self
                .table
                .opcodes
                .get(opcode.index().checked_sub(op::NAMES.len())?)?
                .0,
        )
    }

    /// Every opcode that the table describes has an id below this.
    pub fn opcode_id_count(&self) -> usize {
        self.descriptions.len()
    }

    /// The id of the opcode at a position in the table.
    pub fn opcode_at(&self, position: u32) -> Opcode {
        opcode_at(&self.table, position)
    }

    pub fn commutations(&self, opcode: Opcode) -> &[Commutation] {
        let range = self.commutations.get(&opcode).cloned();
        &self.table.hooks.commutations[range.unwrap_or_default()]
    }

    /// For an opcode with a memory operand, how it arises from one with a register there.
    pub fn fold(&self, opcode: Opcode) -> Option<&Fold> {
        Some(&self.table.hooks.folds[*self.folds.get(&opcode)?])
    }

    pub fn spill(&self, opcode: Opcode) -> Option<&Spill> {
        Some(&self.table.hooks.spills[*self.spills.get(&opcode)?])
    }

    // Physical registers.

    #[inline]
    pub fn regs(&self) -> &IndexSlice<PhysReg, [RegInfo]> {
        &self.table.regs
    }

    #[inline]
    pub fn reg(&self, reg: PhysReg) -> Option<&RegInfo> {
        self.table.regs.get(reg)
    }

    pub fn reg_named(&self, name: &str) -> Option<PhysReg> {
        self.reg_ids.get(name).copied()
    }

    #[inline]
    pub fn unit_count(&self) -> usize {
        self.table.unit_count as usize
    }

    #[inline]
    pub fn units(&self, reg: PhysReg) -> impl Iterator<Item = Unit> + Clone + '_ {
        self.unit_lanes(reg).iter().map(|&(unit, _)| unit)
    }

    /// The units that hold any of `lanes`, as a live-in list means them.
    #[inline]
    pub fn units_in(&self, reg: PhysReg, lanes: LaneMask) -> impl Iterator<Item = Unit> + '_ {
        self.unit_lanes(reg)
            .iter()
            .filter(move |(_, held)| held.overlaps(lanes))
            .map(|&(unit, _)| unit)
    }

    #[inline]
    pub fn unit_lanes(&self, reg: PhysReg) -> &[(Unit, LaneMask)] {
        self.reg(reg).map_or(&[], |info| &info.units)
    }

    pub(crate) fn reserved_units(&self) -> &FixedBitSet {
        &self.reserved_units
    }

    pub fn overlap(&self, a: PhysReg, b: PhysReg) -> bool {
        let (mut left, mut right) = (self.unit_lanes(a), self.unit_lanes(b));
        while let ([(l, _), left_rest @ ..], [(r, _), right_rest @ ..]) = (left, right) {
            match l.cmp(r) {
                std::cmp::Ordering::Less => left = left_rest,
                std::cmp::Ordering::Greater => right = right_rest,
                std::cmp::Ordering::Equal => return true,
            }
        }
        a == b
    }

    /// Part `index` of a register; the register itself for no index.
    #[inline]
    pub fn part(&self, reg: PhysReg, index: impl Into<Option<SubRegIdx>>) -> Option<PhysReg> {
        match index.into() {
            Some(index) => look_up(&self.reg(reg)?.sub_regs, index),
            None => Some(reg),
        }
    }

    /// The index that selects `part` from `whole`.
    pub fn index_of_part(&self, whole: PhysReg, part: PhysReg) -> Option<SubRegIdx> {
        self.reg(whole)?
            .sub_regs
            .iter()
            .find(|&&(_, reg)| reg == part)
            .map(|&(index, _)| index)
    }

    /// Whether `part` is `whole` or one of its sub-registers.
    pub fn covers(&self, whole: PhysReg, part: PhysReg) -> bool {
        whole == part || self.index_of_part(whole, part).is_some()
    }

    /// The register of `class` whose part `index` is `part`.
    pub fn whole(&self, part: PhysReg, index: SubRegIdx, class: ClassId) -> Option<PhysReg> {
        self.class(class)?
            .regs
            .iter()
            .copied()
            .find(|&reg| self.part(reg, index) == Some(part))
    }

    // Sub-register indexes.

    #[inline]
    pub fn sub_regs(&self) -> &IndexSlice<SubRegIdx, [SubRegInfo]> {
        &self.table.sub_regs
    }

    #[inline]
    pub fn sub_reg(&self, index: SubRegIdx) -> Option<&SubRegInfo> {
        self.table.sub_regs.get(index)
    }

    pub fn sub_reg_named(&self, name: &str) -> Option<SubRegIdx> {
        self.sub_reg_ids.get(name).copied()
    }

    /// The index for `(%reg.outer).inner`. The outer `None` means that there is no such index.
    #[inline]
    pub fn compose(
        &self,
        outer: Option<SubRegIdx>,
        inner: Option<SubRegIdx>,
    ) -> Option<Option<SubRegIdx>> {
        match (outer, inner) {
            (Some(outer), Some(inner)) => {
                look_up(&self.sub_reg(outer)?.compositions, inner).map(Some)
            }
            _ => Some(outer.or(inner)),
        }
    }

    /// Lanes of the part `index`, as lanes of the whole register.
    #[inline]
    pub fn lanes_in_whole(&self, index: Option<SubRegIdx>, lanes: LaneMask) -> LaneMask {
        let Some(info) = index.and_then(|index| self.sub_reg(index)) else {
            return lanes;
        };
        let hit = info
            .lane_map
            .iter()
            .filter(|(inner, _)| lanes.overlaps(LaneMask::lane(*inner as usize)));
        hit.fold(LaneMask::NONE, |all, &(_, outer)| all | outer)
    }

    /// Lanes of the whole register, as lanes of its part `index`. Those outside the part vanish.
    #[inline]
    pub fn lanes_in_part(&self, index: Option<SubRegIdx>, lanes: LaneMask) -> LaneMask {
        let Some(info) = index.and_then(|index| self.sub_reg(index)) else {
            return lanes;
        };
        let hit = info
            .lane_map
            .iter()
            .filter(|(_, outer)| lanes.overlaps(*outer));
        hit.fold(LaneMask::NONE, |all, &(inner, _)| {
            all | LaneMask::lane(inner as usize)
        })
    }

    // Classes.

    #[inline]
    pub fn classes(&self) -> &IndexSlice<ClassId, [ClassInfo]> {
        &self.table.classes
    }

    #[inline]
    pub fn class(&self, class: ClassId) -> Option<&ClassInfo> {
        self.table.classes.get(class)
    }

    pub fn class_named(&self, name: &str) -> Option<ClassId> {
        self.class_ids.get(name).copied()
    }

    /// The largest sub-class of `class`, itself included, that passes `test`.
    pub fn largest_sub_class(
        &self,
        class: ClassId,
        test: impl Fn(ClassId, &ClassInfo) -> bool,
    ) -> Option<ClassId> {
        self.class(class)?
            .sub_classes
            .iter()
            .copied()
            .find(|&sub| test(sub, &self.table.classes[sub]))
    }

    /// The largest class inside both.
    pub fn common_sub_class(&self, a: ClassId, b: ClassId) -> Option<ClassId> {
        let other = self.class(b)?;
        self.largest_sub_class(a, |sub, _| other.includes(sub))
    }

    /// The largest sub-class of `whole` whose registers have their part `index` in `part`.
    pub fn matching_super_class(
        &self,
        whole: ClassId,
        index: SubRegIdx,
        part: ClassId,
    ) -> Option<ClassId> {
        let wanted = self.class(part)?;
        self.largest_sub_class(whole, |_, info| {
            info.part_class(index)
                .is_some_and(|class| wanted.includes(class))
        })
    }

    // Register masks.

    #[inline]
    pub fn masks(&self) -> &IndexSlice<MaskId, [MaskInfo]> {
        &self.table.masks
    }

    pub fn mask_named(&self, name: &str) -> Option<MaskId> {
        self.table.masks.position(|mask| mask.name == name)
    }

    /// The registers that a mask preserves; `None` for a mask that the table lacks.
    pub fn preserved_regs<'a>(&'a self, mask: &'a RegMask) -> Option<&'a [PhysReg]> {
        match mask {
            RegMask::Named(id) => Some(&self.table.masks.get(*id)?.preserved),
            RegMask::Custom(regs) => Some(regs),
        }
    }

    /// The units of [`Self::preserved_regs`]. A mask may keep `$d8` and not the rest of `$q8`.
    pub fn preserved_units(&self, mask: &RegMask) -> Option<std::borrow::Cow<'_, FixedBitSet>> {
        let regs = self.preserved_regs(mask)?;
        let collect = || {
            let mut units = FixedBitSet::with_capacity(self.unit_count());
            units.extend(
                regs.iter()
                    .flat_map(|&reg| self.units(reg))
                    .map(Unit::index),
            );
            units
        };
        Some(match mask {
            RegMask::Named(id) => {
                std::borrow::Cow::Borrowed(self.preserved_units[*id].get_or_init(collect))
            }
            RegMask::Custom(_) => std::borrow::Cow::Owned(collect()),
        })
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "Target({} {}, LLVM {})",
            self.table.triple, self.table.cpu, self.table.release
        )
    }
}
