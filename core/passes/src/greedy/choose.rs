//! Picks a physical register: a hinted one, a free one, or the one that is cheapest to clear.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use mirfuzz_ir::{Inst, PhysReg, Reg, RegOperand, SubRegIdx, VReg};
use smallvec::{SmallVec, smallvec};

use super::{Allocator, UNSPILLABLE};
use crate::intervals::{Interval, Range, Segment, Slot};

type Victims = SmallVec<[VReg; 4]>;

/// The part `sub` of the register would best be `reg`, which would save a copy.
struct Hint {
    sub: Option<SubRegIdx>,
    reg: PhysReg,
    gain: f32,
}

/// More copy partners than this are not remembered.
const MOST_HINTS: usize = 6;

impl Allocator<'_, '_> {
    /// The registers that `vreg` may have in this function, in the target's order.
    pub(super) fn order(&self, vreg: VReg) -> impl Iterator<Item = PhysReg> {
        let order = self.editor.class(vreg).allocation_order.iter().copied();
        order
            .filter(|&reg| self.is_allocatable(reg))
            .take(self.cx.register_limit.unwrap_or(usize::MAX))
    }

    fn is_allocatable(&self, reg: PhysReg) -> bool {
        let frame = || {
            self.cx
                .target
                .reg(reg)
                .is_some_and(|info| info.frame_reserved)
        };
        !(self.cx.reserved.contains(reg) || (self.may_have_frame_pointer && frame()))
    }

    pub(super) fn free_register(&self, vreg: VReg, masks: &[usize]) -> Option<PhysReg> {
        let interval = &self.editor.intervals[vreg];
        let hinted = self.hints(vreg).into_iter().filter_map(|hint| {
            self.order(vreg)
                .find(|&reg| self.cx.target.part(reg, hint.sub) == Some(hint.reg))
        });
        let preferred = self.states[vreg].hint.into_iter().chain(hinted);
        preferred
            .chain(self.order(vreg))
            .find(|&reg| self.fits(interval, reg, masks))
    }

    fn fits(&self, interval: &Interval, reg: PhysReg, masks: &[usize]) -> bool {
        self.matrix.survives(reg, masks)
            && self.matrix.is_free(interval, reg)
            && self.is_allocatable(reg)
    }

    /// A register for `vreg` that nothing touches from `start` to `end`. `likely` is tried first.
    pub(super) fn free_between(
        &self,
        vreg: VReg,
        (start, end): (Slot, Slot),
        likely: Option<PhysReg>,
    ) -> Option<PhysReg> {
        let main = Range(smallvec![Segment {
            start,
            end,
            value: start
        }]);
        let masks = self.matrix.masks_crossed(&main);
        let stretch = Interval {
            main,
            subs: Vec::new(),
        };
        likely
            .into_iter()
            .chain(self.order(vreg))
            .find(|&reg| self.fits(&stretch, reg, &masks))
    }

    /// The best first.
    fn hints(&self, vreg: VReg) -> SmallVec<[Hint; MOST_HINTS]> {
        let mut hints = SmallVec::<[Hint; MOST_HINTS]>::new();
        for &node in &self.editor.mentions[vreg] {
            let node = &self.editor.nodes[node];
            for (to, from) in node.insts.iter().filter_map(Inst::as_copy) {
                let (own, other) = if to.reg == Reg::Virt(vreg) {
                    (to, from)
                } else {
                    (from, to)
                };
                let Some((sub, reg)) = self.wish(own, other).filter(|_| own.reg == Reg::Virt(vreg))
                else {
                    continue;
                };
                let gain = self.frequencies[node.block];
                match hints
                    .iter()
                    .position(|hint| (hint.sub, hint.reg) == (sub, reg))
                {
                    Some(known) => hints[known].gain += gain,
                    None if hints.len() < MOST_HINTS => hints.push(Hint { sub, reg, gain }),
                    None => {}
                }
            }
        }
        hints.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        hints
    }

    /// The part of `own`, and the register for it, that make a copy to or from `other` an identity.
    fn wish(&self, own: RegOperand, other: RegOperand) -> Option<(Option<SubRegIdx>, PhysReg)> {
        let whole = match other.reg {
            Reg::Virt(vreg) => self.states.get(vreg)?.reg?,
            physical => physical.phys()?,
        };
        let reg = self.cx.target.part(whole, other.sub)?;
        let class = self.editor.class(own.reg.virt()?);
        let class = match own.sub {
            Some(sub) => self.cx.target.class(class.part_class(sub)?)?,
            None => class,
        };
        class.contains(reg).then_some((own.sub, reg))
    }

    pub(super) fn cheapest_eviction(
        &self,
        vreg: VReg,
        masks: &[usize],
    ) -> Option<(PhysReg, Victims)> {
        let mut best = None;
        let mut limit = f32::INFINITY;
        for reg in self
            .order(vreg)
            .filter(|&reg| self.matrix.survives(reg, masks))
        {
            let (mut victims, mut cost) = (Victims::new(), 0.0);
            let walk =
                self.matrix
                    .for_each_conflict(&self.editor.intervals[vreg], reg, |_, occupant| {
                        let Some(victim) = occupant.vreg else {
                            return ControlFlow::Break(());
                        };
                        if !victims.contains(&victim) {
                            cost += self.states[victim].weight;
                            if cost >= limit || !self.may_evict(vreg, victim, cost) {
                                return ControlFlow::Break(());
                            }
                            victims.push(victim);
                        }
                        ControlFlow::Continue(())
                    });
            if walk.is_continue() {
                (best, limit) = (Some((reg, victims)), cost);
            }
        }
        best
    }

    /// `cost` is the weight of this victim and the others before it.
    fn may_evict(&self, vreg: VReg, victim: VReg, cost: f32) -> bool {
        let weight = self.states[vreg].weight;
        if weight < UNSPILLABLE {
            return cost < weight;
        }
        // Of two that need a register, the one with more places to go moves.
        let rank = |vreg| {
            let class = self.editor.class(vreg);
            (class.bits, Reverse(class.allocation_order.len()))
        };
        self.states[victim].weight < UNSPILLABLE || rank(victim) < rank(vreg)
    }
}
