//! The last resort: places again, all together, the registers that one instruction cannot do without.
//!
//! Taken one at a time, the first of two wide tuples may land where it leaves no room for the second.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use mirfuzz_ir::{PhysReg, VReg};

use super::matrix::Matrix;
use super::{Allocator, UNSPILLABLE};

/// How many places the search tries before it gives up.
const STEPS: usize = 600;

/// A register, and the places where only spillable ones are in its way.
struct Member {
    vreg: VReg,
    places: Vec<PhysReg>,
}

impl Allocator<'_, '_> {
    /// Returns whether `vreg` has a register now. If not, others may have lost theirs.
    pub(super) fn repack(&mut self, vreg: VReg) -> bool {
        let mut group = vec![vreg];
        for reg in self.order(vreg) {
            let occupants = self.occupants(vreg, reg).into_iter().flatten();
            group.extend(occupants.filter(|&other| self.is_unspillable(other)));
        }
        group.sort_unstable_by_key(|&vreg| (Reverse(self.editor.class(vreg).bits), vreg));
        group.dedup();
        group.iter().for_each(|&vreg| self.unassign(vreg));
        let members: Vec<_> = group.iter().map(|&vreg| self.member(vreg)).collect();
        let mut chosen = Vec::new();
        if !self.search(
            &members,
            &mut Matrix::empty(self.cx.target),
            &mut chosen,
            &mut { STEPS },
        ) {
            return false;
        }
        for (vreg, reg) in group.into_iter().zip(chosen) {
            self.occupants(vreg, reg)
                .into_iter()
                .flatten()
                .for_each(|victim| self.evict(victim));
            self.assign(vreg, reg);
        }
        true
    }

    fn is_unspillable(&self, vreg: VReg) -> bool {
        self.states[vreg].weight >= UNSPILLABLE
    }

    /// What is in the way of `vreg` in `reg`, once each; `None` stands for the register itself.
    fn occupants(&self, vreg: VReg, reg: PhysReg) -> Vec<Option<VReg>> {
        let mut occupants = Vec::new();
        let _ = self
            .matrix
            .for_each_conflict(&self.editor.intervals[vreg], reg, |_, occupant| {
                if !occupants.contains(&occupant.vreg) {
                    occupants.push(occupant.vreg);
                }
                ControlFlow::Continue(())
            });
        occupants
    }

    fn member(&self, vreg: VReg) -> Member {
        let masks = self.matrix.masks_crossed(&self.editor.intervals[vreg].main);
        let can_go =
            |occupant: Option<VReg>| occupant.is_some_and(|other| !self.is_unspillable(other));
        let places = self.order(vreg).filter(|&reg| {
            self.matrix.survives(reg, &masks) && self.occupants(vreg, reg).into_iter().all(can_go)
        });
        Member {
            vreg,
            places: places.collect(),
        }
    }

    fn search(
        &self,
        members: &[Member],
        taken: &mut Matrix,
        chosen: &mut Vec<PhysReg>,
        steps: &mut usize,
    ) -> bool {
        let [Member { vreg, places }, rest @ ..] = members else {
            return true;
        };
        let interval = &self.editor.intervals[*vreg];
        for &reg in places {
            if *steps == 0 {
                break;
            }
            *steps -= 1;
            if taken.is_free(interval, reg) {
                taken.assign(*vreg, interval, reg);
                chosen.push(reg);
                if self.search(rest, taken, chosen, steps) {
                    return true;
                }
                chosen.pop();
                taken.unassign(*vreg, interval, reg);
            }
        }
        false
    }
}
