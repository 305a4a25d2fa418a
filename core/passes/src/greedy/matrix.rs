//! What occupies each register unit, and when.

use std::borrow::Cow;
use std::ops::ControlFlow;

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{BlockId, Inst, PhysReg, RegMask, Reserved, Target, Unit, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::intervals::{
    Editor, Interval, Range, Segment, Slot, Span, for_each_overlap, runs_in_order,
};
use crate::targets::Backend;

#[derive(Clone, Copy)]
pub struct Occupant {
    pub start: Slot,
    pub end: Slot,
    /// `None` where the code names the physical register itself.
    pub vreg: Option<VReg>,
}

impl Span for Occupant {
    fn bounds(&self) -> (Slot, Slot) {
        (self.start, self.end)
    }
}

/// Positions in the list of distinct register masks.
pub type Masks = SmallVec<[usize; 2]>;

pub struct Matrix {
    target: &'static Target,
    by_lane: bool,
    /// Sorted and disjoint. Only the units in use have an entry, as a target may have thousands.
    units: FxHashMap<Unit, Vec<Occupant>>,
    /// The distinct register masks, with the units that each preserves.
    masks: Vec<(RegMask, Cow<'static, FixedBitSet>)>,
    /// Where they apply, in layout order.
    clobbers: Vec<(Slot, usize)>,
}

impl Matrix {
    pub fn empty(target: &'static Target) -> Self {
        Self {
            target,
            by_lane: Backend::of(target).allocates_by_lane(target),
            units: FxHashMap::default(),
            masks: Vec::new(),
            clobbers: Vec::new(),
        }
    }

    /// Enters the physical registers and masks of a function that has not been edited yet.
    pub fn new(editor: &Editor, reserved: &Reserved) -> Self {
        let target = editor.target();
        let mut matrix = Self::empty(target);
        let tracked = |unit: &Unit| !reserved.contains_unit(*unit);
        let live_in = |block: BlockId| {
            let list = editor.function.blocks[block].live_ins.iter();
            list.flat_map(|entry| target.units_in(entry.reg, entry.lanes))
                .filter(tracked)
        };
        for nodes in editor.nodes.raw.chunk_by(|a, b| a.block == b.block) {
            let (block, label) = (nodes[0].block, nodes[0].slot);
            let Some(contents) = editor.function.blocks.get(block) else {
                break;
            };
            live_in(block).for_each(|unit| matrix.extend(unit, label, label.after()));
            for node in nodes {
                let real = node.insts.iter().filter(|inst| !inst.is_debug());
                let operands = real.flat_map(Inst::regs);
                let units = operands.flat_map(|operand| {
                    let units = operand
                        .reg
                        .phys()
                        .into_iter()
                        .flat_map(|reg| target.units(reg));
                    units.filter(tracked).map(move |unit| (operand, unit))
                });
                let mut defs = SmallVec::<[_; 8]>::new();
                for (operand, unit) in units {
                    if operand.is_def() {
                        defs.push((
                            unit,
                            operand.is_early_clobber() || runs_in_order(&node.insts),
                        ));
                    } else if !operand.is_undef() {
                        matrix.extend(unit, label, node.slot.register());
                    }
                }
                defs.into_iter()
                    .for_each(|(unit, early)| matrix.define(unit, node.slot, early));
                for mask in node.insts.iter().flat_map(Inst::reg_masks) {
                    matrix.add_mask(node.slot.register(), mask);
                }
            }
            for unit in contents.succs().flat_map(live_in) {
                matrix.extend(unit, label, editor.layout.end(block));
            }
        }
        matrix
    }

    /// Keeps a unit's latest value in the block at `label` alive until `end`.
    fn extend(&mut self, unit: Unit, label: Slot, end: Slot) {
        let list = self.units.entry(unit).or_default();
        match list.last_mut() {
            Some(last) if last.end > label => last.end = last.end.max(end),
            _ => list.push(Occupant {
                start: label,
                end,
                vreg: None,
            }),
        }
    }

    fn define(&mut self, unit: Unit, slot: Slot, early: bool) {
        let start = if early { slot.early() } else { slot.register() };
        let list = self.units.entry(unit).or_default();
        match list.last_mut() {
            Some(last) if last.end >= start => {
                last.start = last.start.min(start);
                last.end = slot.after();
            }
            _ => list.push(Occupant {
                start,
                end: slot.after(),
                vreg: None,
            }),
        }
    }

    fn add_mask(&mut self, slot: Slot, mask: &RegMask) {
        let known = self.masks.iter().position(|(known, _)| known == mask);
        let index = known.unwrap_or_else(|| {
            let preserved = self.target.preserved_units(mask).unwrap_or_default();
            self.masks.push((mask.clone(), preserved));
            self.masks.len() - 1
        });
        self.clobbers.push((slot, index));
    }

    /// The masks that a range has to survive, each with its slot.
    pub fn clobbers<'a>(&'a self, range: &'a Range) -> impl Iterator<Item = (Slot, usize)> + 'a {
        range.0.iter().flat_map(|segment| {
            let first = self
                .clobbers
                .partition_point(|&(slot, _)| slot <= segment.start);
            let later = self.clobbers[first..].iter().copied();
            later.take_while(|&(slot, _)| slot < segment.end)
        })
    }

    pub fn masks_crossed(&self, range: &Range) -> Masks {
        let mut masks = Masks::new();
        for (_, mask) in self.clobbers(range) {
            if !masks.contains(&mask) {
                masks.push(mask);
            }
            if masks.len() == self.masks.len() {
                break;
            }
        }
        masks
    }

    pub fn survives(&self, reg: PhysReg, masks: &[usize]) -> bool {
        masks.iter().all(|&mask| {
            let preserved = &self.masks[mask].1;
            self.target
                .units(reg)
                .all(|unit| preserved.contains(unit.index()))
        })
    }

    /// Visits what is in the way of giving `reg` to the interval, masks apart.
    pub fn for_each_conflict(
        &self,
        interval: &Interval,
        reg: PhysReg,
        mut visit: impl FnMut(&Segment, &Occupant) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        footprint(self.target, self.by_lane, interval, reg).try_for_each(|(unit, range)| match self
            .units
            .get(&unit)
        {
            Some(occupants) => for_each_overlap(&range.0, occupants, &mut visit),
            None => ControlFlow::Continue(()),
        })
    }

    pub fn is_free(&self, interval: &Interval, reg: PhysReg) -> bool {
        self.for_each_conflict(interval, reg, |_, _| ControlFlow::Break(()))
            .is_continue()
    }

    pub fn assign(&mut self, vreg: VReg, interval: &Interval, reg: PhysReg) {
        for (unit, range) in footprint(self.target, self.by_lane, interval, reg) {
            let list = self.units.entry(unit).or_default();
            let window = window(list, range);
            let new = range.0.iter().map(|&Segment { start, end, .. }| Occupant {
                start,
                end,
                vreg: Some(vreg),
            });
            list.splice(window.end..window.end, new);
            list[window.start..window.end + range.0.len()].sort_by_key(|occupant| occupant.start);
        }
    }

    /// Follows inserted instructions to their new slots.
    pub fn move_slots(&mut self, moved: impl Fn(Slot) -> Slot) {
        for occupant in self.units.values_mut().flatten() {
            (occupant.start, occupant.end) = (moved(occupant.start), moved(occupant.end));
        }
    }

    pub fn unassign(&mut self, vreg: VReg, interval: &Interval, reg: PhysReg) {
        for (unit, range) in footprint(self.target, self.by_lane, interval, reg) {
            let list = self.units.entry(unit).or_default();
            let window = window(list, range);
            list.extract_if(window, |occupant| occupant.vreg == Some(vreg))
                .for_each(drop);
        }
    }
}

/// The occupants between the first and the last slot of a range.
fn window(list: &[Occupant], range: &Range) -> std::ops::Range<usize> {
    let Some((start, end)) = range.span() else {
        return list.len()..list.len();
    };
    list.partition_point(|occupant| occupant.start < start)
        ..list.partition_point(|occupant| occupant.start < end)
}

/// Each unit of `reg`, with the range of the lanes that it would hold.
fn footprint<'a>(
    target: &'static Target,
    by_lane: bool,
    interval: &'a Interval,
    reg: PhysReg,
) -> impl Iterator<Item = (Unit, &'a Range)> {
    let subs = if by_lane {
        interval.subs.as_slice()
    } else {
        &[]
    };
    target.unit_lanes(reg).iter().map(move |&(unit, lanes)| {
        let holder = subs.iter().find(|sub| sub.lanes.contains(lanes));
        (unit, holder.map_or(&interval.main, |sub| &sub.range))
    })
}
