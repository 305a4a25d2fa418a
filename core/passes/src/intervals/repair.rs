//! Makes a register well-formed again after some of its defs or reads have come or gone.

use std::collections::BTreeSet;

use mirfuzz_ir::{BlockId, Inst, LaneMask, Reg, RegFlags, RegOperand, VReg, inst, op};
use smallvec::{SmallVec, smallvec};

use super::{Editor, Interval, Slot};
use crate::Error;

impl Editor<'_> {
    /// Updates the interval and the `undef`, `internal` and `dead` flags, and gives each set of
    /// connected values a register of its own. Returns those registers.
    pub fn repair(&mut self, vreg: VReg) -> Result<SmallVec<[VReg; 2]>, Error> {
        if self.mentions[vreg].is_empty() {
            self.intervals[vreg] = Interval::default();
            return Ok(SmallVec::new());
        }
        self.mark_internal_defs(vreg);
        self.refresh(vreg);
        if !self.intervals[vreg].subs.is_empty() || self.lacks_def(vreg) {
            let defined = self.take_defined_lanes(vreg);
            if self.mark_undefined_reads(vreg, &defined) || defined.subs.is_empty() {
                self.refresh(vreg);
            } else {
                self.intervals[vreg] = defined;
            }
            if self.lacks_def(vreg) {
                self.define_on_all_paths(vreg)?;
                self.refresh(vreg);
            }
            self.feed_loops(vreg)?;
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

    /// Takes the interval of the register just refreshed. Its lanes are not live where no def
    /// reaches them, even if it has no sub-ranges.
    fn take_defined_lanes(&mut self, vreg: VReg) -> Interval {
        let mut interval = std::mem::take(&mut self.intervals[vreg]);
        if interval.subs.is_empty() {
            interval.main =
                self.calculator
                    .range(&self.layout, &self.accesses, Some(LaneMask::ALL));
        }
        interval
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
    fn define_on_all_paths(&mut self, vreg: VReg) -> Result<(), Error> {
        let defined = &self.take_defined_lanes(vreg);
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
            if self.lanes_leaving(defined, pred).is_empty() {
                self.define_at_end(pred, RegOperand::def(vreg))?;
            }
        }
        Ok(())
    }

    /// The lanes that are live at the terminators of a block, or after them.
    fn lanes_leaving(&self, interval: &Interval, block: BlockId) -> LaneMask {
        interval.lanes_at(self.slot(self.terminators(block)).previous())
            | interval.lanes_at(self.layout.end(block).previous())
    }

    fn define_at_end(&mut self, block: BlockId, def: RegOperand) -> Result<(), Error> {
        let def = inst!(op::IMPLICIT_DEF, def);
        self.insert_before(self.terminators(block), smallvec![def])
    }

    /// Gives a first def to lanes that an instruction in a loop only ever gets from itself. The
    /// read cannot become `undef`: from the second trip on it may see a value.
    fn feed_loops(&mut self, vreg: VReg) -> Result<(), Error> {
        let rereads = self
            .accesses
            .iter()
            .filter(|access| access.reads.overlaps(access.writes));
        let nodes = rereads.map(|access| self.node_at(access.slot));
        let reads: Vec<_> = nodes
            .flat_map(|node| self.operands(node, vreg).map(move |&read| (node, read)))
            .filter(|(_, read)| read.is_use() && !read.is_undef() && !read.is_internal())
            .collect();
        for (node, read) in reads {
            let lanes = self.function.lanes(vreg, read.sub);
            let entries = self.entries_without_def(vreg, lanes, self.slot(node));
            let mut changed = false;
            for block in entries.into_iter().flatten() {
                let live = self.lanes_leaving(&self.intervals[vreg], block);
                if !live.overlaps(lanes) {
                    let mut def = RegOperand::def(vreg).with_sub(read.sub);
                    def.flags
                        .set(RegFlags::UNDEF, read.sub.is_some() && live.is_empty());
                    self.define_at_end(block, def)?;
                    changed = true;
                }
            }
            if changed {
                self.refresh(vreg);
            }
        }
        Ok(())
    }

    /// The blocks from which `lanes` come to the instruction at `slot` undefined; `None` if the def
    /// of another instruction reaches it.
    fn entries_without_def(
        &self,
        vreg: VReg,
        lanes: LaneMask,
        slot: Slot,
    ) -> Option<BTreeSet<BlockId>> {
        let mut entries = BTreeSet::new();
        for (_, range) in self.intervals[vreg]
            .by_lanes()
            .filter(|(held, _)| held.overlaps(lanes))
        {
            let mut pending: SmallVec<[Slot; 4]> = range.value_at(slot).into_iter().collect();
            let mut seen = BTreeSet::new();
            while let Some(value) = pending.pop() {
                if !value.is_boundary() && value.before() != slot {
                    return None;
                }
                if value.is_boundary() && seen.insert(value) {
                    for &pred in &self.layout.preds[self.layout.block_at(value)] {
                        match range.value_at(self.layout.end(pred).previous()) {
                            Some(input) => pending.push(input),
                            None => _ = entries.insert(pred),
                        }
                    }
                }
            }
        }
        Some(entries)
    }

    /// In a bundle only the last def is flagged, as the others are kept by it.
    fn mark_dead_defs(&mut self, vreg: VReg) {
        let own = |operand: &RegOperand| operand.reg == Reg::Virt(vreg);
        for (&node, access) in self.mentions[vreg].iter().zip(&self.accesses) {
            if access.writes.is_empty() {
                continue;
            }
            let mut dead = self.intervals[vreg]
                .main
                .value_at(access.slot.after())
                .is_none();
            for inst in self.nodes[node].insts.iter_mut().rev() {
                for def in inst
                    .regs_mut()
                    .filter(|operand| own(operand) && operand.is_def())
                {
                    def.flags.set(RegFlags::DEAD, dead);
                }
                dead &= !inst
                    .regs()
                    .any(|other| own(other) && (other.is_def() || other.is_internal()));
            }
        }
    }
}
