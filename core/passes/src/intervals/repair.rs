//! Makes a register well-formed again after some of its defs or reads have come or gone.

use mirfuzz_ir::{Inst, LaneMask, Reg, RegFlags, RegOperand, VReg, inst, op};
use smallvec::{SmallVec, smallvec};

use super::{Editor, Interval, NodeId};
use crate::Error;

impl Editor<'_> {
    /// Updates the interval and the `undef`, `internal` and `dead` flags, and gives each set of
    /// connected values a register of its own. Returns those registers.
    pub fn repair(&mut self, vreg: VReg) -> Result<SmallVec<[VReg; 2]>, Error> {
        self.mark_internal_defs(vreg);
        self.refresh(vreg);
        if !self.intervals[vreg].subs.is_empty() || self.lacks_def(vreg) {
            let defined = self.defined_lanes(vreg);
            if self.mark_undefined_reads(vreg, &defined) {
                self.refresh(vreg);
            }
            if self.lacks_def(vreg) {
                self.define_on_all_paths(vreg, &defined)?;
                self.refresh(vreg);
            }
        }
        self.mark_dead_defs(vreg);
        Ok(self.separate(vreg))
    }

    /// In a bundle, a sub-register def after the first keeps what the bundle has written so far.
    fn mark_internal_defs(&mut self, vreg: VReg) {
        for &node in &self.mentions[vreg] {
            let mut written = false;
            for inst in &mut self.nodes[node].insts {
                let written_before = written;
                let own = |operand: &&mut RegOperand| operand.reg == Reg::Virt(vreg);
                for def in inst
                    .regs_mut()
                    .filter(own)
                    .filter(|operand| operand.is_def())
                {
                    let internal = written_before && def.sub.is_some();
                    def.flags.set(RegFlags::INTERNAL, internal);
                    if internal {
                        def.flags -= RegFlags::UNDEF;
                    }
                    written = true;
                }
            }
        }
    }

    /// Whether some path reaches a read without passing a def.
    fn lacks_def(&self, vreg: VReg) -> bool {
        let mut values = self.intervals[vreg]
            .main
            .0
            .iter()
            .map(|segment| segment.value);
        values.any(|value| value.is_boundary() && self.layout.is_root(self.layout.block_at(value)))
    }

    /// The interval of the register just refreshed, without the stretches that no def reaches.
    fn defined_lanes(&mut self, vreg: VReg) -> Interval {
        let subs = self.intervals[vreg].subs.clone();
        let mut main = Default::default();
        if subs.is_empty() {
            main = self
                .calculator
                .range(&self.layout, &self.accesses, Some(LaneMask::ALL));
        }
        Interval { main, subs }
    }

    /// Flags the reads that find no lane, and the sub-register defs that have none to keep.
    fn mark_undefined_reads(&mut self, vreg: VReg, defined: &Interval) -> bool {
        let mut changed = false;
        for (&node, access) in self.mentions[vreg].iter().zip(&self.accesses) {
            if access.reads.is_empty() && !access.keeps {
                continue;
            }
            let live = defined.lanes_at(access.slot);
            for operand in self.nodes[node].insts.iter_mut().flat_map(Inst::regs_mut) {
                if operand.reg != Reg::Virt(vreg) || !operand.reads() || operand.is_internal() {
                    continue;
                }
                let wanted = if operand.is_def() {
                    !access.writes
                } else {
                    self.function.lanes(vreg, operand.sub)
                };
                if !live.overlaps(wanted) {
                    operand.flags |= RegFlags::UNDEF;
                    changed = true;
                }
            }
        }
        changed
    }

    /// Puts an `IMPLICIT_DEF` at the end of each block that brings nothing to a PHI value.
    fn define_on_all_paths(&mut self, vreg: VReg, defined: &Interval) -> Result<(), Error> {
        let values = defined.by_lanes().flat_map(|(_, range)| range.values());
        let mut preds: Vec<_> = values
            .filter(|value| value.is_boundary())
            .flat_map(|value| {
                self.layout.preds[self.layout.block_at(value)]
                    .iter()
                    .copied()
            })
            .collect();
        preds.sort_unstable();
        preds.dedup();
        for pred in preds {
            let terminators = self.terminators(pred);
            let live = defined.lanes_at(self.slot(terminators).previous())
                | defined.lanes_at(self.layout.end(pred).previous());
            if live.is_empty() {
                let def = inst!(op::IMPLICIT_DEF, RegOperand::def(vreg));
                self.insert_before(terminators, smallvec![def])?;
            }
        }
        Ok(())
    }

    fn mark_dead_defs(&mut self, vreg: VReg) {
        for index in 0..self.accesses.len() {
            let access = self.accesses[index];
            if access.writes.is_empty() {
                continue;
            }
            let node: NodeId = self.mentions[vreg][index];
            let unread = self.intervals[vreg]
                .main
                .value_at(access.slot.after())
                .is_none();
            // The interval does not show reads inside a bundle.
            let dead = unread && self.lone(node).is_some();
            for def in self
                .operands_mut(node, vreg)
                .filter(|operand| operand.is_def())
            {
                def.flags.set(RegFlags::DEAD, dead);
            }
        }
    }
}
