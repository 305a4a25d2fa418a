//! Splits a register around the stretches where a physical register is taken.
//!
//! The value is copied into a new register before each stretch and back after it. The rest then
//! fits the physical register, and the stretches find others or are spilled.
//!
//! A stretch lies in one block. For a vector register it also lies where `$exec` is fully restored
//! and does not change, so that the same threads are copied out and back.

use std::ops::ControlFlow;

use mirfuzz_ir::target::ClassInfo;
use mirfuzz_ir::{LaneMask, PhysReg, RegFlags, RegOperand, SubRegIdx, Target, VReg, inst, op};
use smallvec::{SmallVec, smallvec};

use super::{Allocator, Stage, State, UNSPILLABLE};
use crate::intervals::{Bundle, NodeId, Slot, mentioned};
use crate::{Counter, Error};

const MOST_STRETCHES: usize = 4;
/// A register with more conflicts than this, counted by unit, is not looked at further.
const MOST_CONFLICTS: usize = 128;
/// What a copy costs, in loads or stores.
const COPY_COST: f32 = 0.25;

/// The slots of the first and the last instruction.
type Stretch = (Slot, Slot);

pub(super) struct Plan {
    reg: PhysReg,
    stretches: SmallVec<[Stretch; MOST_STRETCHES]>,
}

impl Allocator<'_, '_> {
    /// The best way to split, unless spilling is cheaper.
    pub(super) fn plan_split(&self, vreg: VReg) -> Option<Plan> {
        if self.states[vreg].stage != Stage::Deferred || self.is_constant(vreg) {
            return None;
        }
        let plans = self.order(vreg).filter_map(|reg| self.plan_for(vreg, reg));
        let priced = plans.map(|plan| (self.price(vreg, &plan, |_| false), plan));
        let (_, plan) = priced.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let has_room = |(first, last): Stretch| {
            self.free_between(vreg, (first.previous(), last.after()), None)
                .is_some()
        };
        let worthwhile = self.states[vreg].weight >= UNSPILLABLE
            || self.price(vreg, &plan, has_room)
                <= self.memory_cost(vreg, &self.editor.mentions[vreg]);
        worthwhile.then_some(plan)
    }

    fn plan_for(&self, vreg: VReg, reg: PhysReg) -> Option<Plan> {
        let interval = &self.editor.intervals[vreg];
        let layout = &self.editor.layout;
        let mut conflicts = SmallVec::<[Stretch; 16]>::new();
        let walk = self.matrix.for_each_conflict(interval, reg, |own, other| {
            let (start, end) = (own.start.max(other.start), own.end.min(other.end));
            let local = !start.is_boundary() && end < layout.end(layout.block_at(start));
            if !local || conflicts.len() == MOST_CONFLICTS {
                return ControlFlow::Break(());
            }
            conflicts.push((start.before(), end.before()));
            ControlFlow::Continue(())
        });
        walk.continue_value()?;
        let clobbers = self.matrix.clobbers(&interval.main);
        let fatal = clobbers.filter(|&(_, mask)| !self.matrix.survives(reg, &[mask]));
        conflicts.extend(
            fatal
                .map(|(slot, _)| (slot.before(), slot.before()))
                .take(MOST_CONFLICTS),
        );
        conflicts.sort_unstable();
        conflicts.dedup();
        conflicts
            .iter_mut()
            .for_each(|conflict| *conflict = self.widened(*conflict));
        conflicts.sort_unstable();
        let mut stretches = SmallVec::<[Stretch; MOST_STRETCHES]>::new();
        for (first, last) in conflicts {
            match stretches.last_mut() {
                Some(open) if self.belong_together(vreg, *open, first) => open.1 = open.1.max(last),
                _ => stretches.push((first, last)),
            }
            if stretches.len() > MOST_STRETCHES {
                return None;
            }
        }
        let possible = stretches
            .iter()
            .all(|&stretch| self.can_carve(vreg, stretch));
        (possible && !stretches.is_empty()).then_some(Plan { reg, stretches })
    }

    /// Keeps the copies from coming between an instruction and its loads and stores. There they
    /// would need registers at the same time as operands that cannot give way. It stays in its block.
    fn widened(&self, (mut first, mut last): Stretch) -> Stretch {
        let editor = &*self.editor;
        let carries_over = |node: NodeId, slot: Slot| {
            let both = [node, editor.node_at(slot)].into_iter();
            let is_label = editor.nodes[node].insts.is_empty();
            !is_label
                && both
                    .flat_map(|node| mentioned(&editor.nodes[node].insts))
                    .any(|other| {
                        self.states[other].stage == Stage::Last
                            && editor.intervals[other].main.value_at(slot).is_some()
                    })
        };
        while let (before, _) = editor.neighbours(editor.node_at(first))
            && carries_over(before, first)
        {
            first = editor.slot(before);
        }
        while let (_, after) = editor.neighbours(editor.node_at(last))
            && carries_over(after, last.after())
        {
            last = editor.slot(after);
        }
        (first, last)
    }

    /// Whether there is no point in copying back between a stretch and a conflict at `next`.
    fn belong_together(&self, vreg: VReg, (_, last): Stretch, next: Slot) -> bool {
        let layout = &self.editor.layout;
        next <= last
            || (next < layout.end(layout.block_at(last))
                && self
                    .mentions_in(vreg, (last.after(), next.previous()))
                    .is_empty())
    }

    fn can_carve(&self, vreg: VReg, (first, last): Stretch) -> bool {
        let terminators = self.editor.terminators(self.editor.layout.block_at(first));
        let limit = self.editor.slot(terminators);
        last < limit
            && self.copies_around(vreg, (first, last)) > 0
            && !(self.editor.is_vector(vreg) && self.exec_changes(first, limit.previous()))
    }

    fn mentions_in(&self, vreg: VReg, (first, last): Stretch) -> &[NodeId] {
        let mentions = &self.editor.mentions[vreg];
        let start = mentions.partition_point(|&node| self.editor.slot(node) < first);
        let count = mentions[start..].partition_point(|&node| self.editor.slot(node) <= last);
        &mentions[start..start + count]
    }

    fn copies_around(&self, vreg: VReg, (first, last): Stretch) -> u8 {
        let is_live = |slot| u8::from(!self.editor.intervals[vreg].lanes_at(slot).is_empty());
        is_live(first) + is_live(last.after())
    }

    /// In loads and stores. A stretch for which there is no room is spilled.
    fn price(&self, vreg: VReg, plan: &Plan, has_room: impl Fn(Stretch) -> bool) -> f32 {
        let prices = plan.stretches.iter().map(|&stretch| {
            let frequency = self.frequencies[self.editor.layout.block_at(stretch.0)];
            let copies = frequency * f32::from(self.copies_around(vreg, stretch));
            if has_room(stretch) {
                copies * COPY_COST
            } else {
                copies + self.memory_cost(vreg, self.mentions_in(vreg, stretch))
            }
        });
        prices.sum()
    }

    pub(super) fn split(&mut self, vreg: VReg, plan: &Plan) -> Result<(), Error> {
        self.cx.count(Counter::Splits);
        let state = State {
            stage: Stage::Piece,
            ..State::default()
        };
        for &(first, last) in &plan.stretches {
            let piece = self.editor.new_relative(vreg);
            let inside = self.mentions_in(vreg, (first, last)).to_vec();
            inside
                .iter()
                .for_each(|&node| self.editor.rename(node, vreg, piece));
            if let Some(copy) = self.copy_live_lanes(vreg, first, piece, vreg)? {
                self.editor
                    .insert_before(self.editor.node_at(first), copy)?;
            }
            if let Some(copy) = self.copy_live_lanes(vreg, last.after(), vreg, piece)? {
                self.editor.insert_after(self.editor.node_at(last), copy)?;
            }
            for piece in self.editor.repair(piece)? {
                self.admit(piece, state);
                // In memory its copies are its store and its load, so it has no claim on a register.
                if inside.is_empty() {
                    self.states[piece].weight = 0.0;
                }
            }
        }
        for rest in self.editor.repair(vreg)? {
            self.admit(
                rest,
                State {
                    hint: Some(plan.reg),
                    ..state
                },
            );
        }
        Ok(())
    }

    /// Copies the lanes that `vreg` has live at `slot`: some of them in a bundle without a header.
    fn copy_live_lanes(
        &mut self,
        vreg: VReg,
        slot: Slot,
        to: VReg,
        from: VReg,
    ) -> Result<Option<Bundle>, Error> {
        let (interval, class) = (&self.editor.intervals[vreg], self.editor.class(vreg));
        let live = interval.lanes_at(slot);
        if live.is_empty() {
            return Ok(None);
        }
        let undefined = interval.lanes_where(slot, |value| self.editor.is_undefined_value(value));
        let (to, from) = (RegOperand::def(to), RegOperand::read(from));
        if (live - undefined).contains(class.lanes) || !self.cx.target.table().tracks_lanes {
            return Ok(Some(smallvec![inst!(op::COPY, to, from)]));
        }
        let mut bundle = Bundle::new();
        // Lanes from an IMPLICIT_DEF need a def in the new register, but not their contents.
        for (lanes, from) in [
            (live - undefined, from),
            (undefined, from.with(RegFlags::UNDEF)),
        ] {
            for sub in cover(self.cx.target, class, lanes & class.lanes)? {
                let mut copy = inst!(op::COPY, to.with_sub(sub), from.with_sub(sub));
                copy.bundled = !bundle.is_empty();
                if let Some(def) = copy.reg_mut(0).filter(|_| sub.is_some()) {
                    def.flags |= if bundle.is_empty() {
                        RegFlags::UNDEF
                    } else {
                        RegFlags::INTERNAL
                    };
                }
                bundle.push(copy);
            }
        }
        if bundle.len() > 1 {
            self.cx.count(Counter::PartialCopyBundles);
        }
        Ok(Some(bundle))
    }
}

/// Parts that together are exactly `lanes`, the widest first.
fn cover(
    target: &Target,
    class: &ClassInfo,
    mut lanes: LaneMask,
) -> Result<Vec<Option<SubRegIdx>>, Error> {
    if lanes == class.lanes {
        return Ok(vec![None]);
    }
    let mut parts = Vec::new();
    while !lanes.is_empty() {
        let copyable = class.parts.iter().filter(|(_, part)| part.is_some());
        let (index, covered) = copyable
            .filter_map(|&(index, _)| Some((index, target.sub_reg(index)?.lanes)))
            .filter(|&(_, part)| !part.is_empty() && lanes.contains(part))
            .min_by_key(|(_, part)| std::cmp::Reverse(part.count()))
            .ok_or_else(|| {
                Error::unsupported(format!(
                    "no sub-registers of {} cover the lanes {lanes}",
                    class.name
                ))
            })?;
        parts.push(Some(index));
        lanes -= covered;
    }
    Ok(parts)
}
