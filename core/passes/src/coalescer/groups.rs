//! Registers that have been joined, and the union of their intervals.
//!
//! Operands are renamed once, after the last join. Until then a group's ranges say where its
//! lanes hold a value that matters. They leave out undefined values, which anything may overwrite,
//! and they do not shrink when a copy goes. So a join costs no more than the smaller side.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{Inst, LaneMask, Reg, RegOperand, SubRegIdx, Target, VReg};

use super::classes::Union;
use crate::intervals::{Editor, NodeId, Range, Segment, Slot, SubRange, copies_like_parts, refine};

/// A group's register, or a part of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub leader: VReg,
    pub sub: Option<SubRegIdx>,
}

impl Place {
    pub fn operand(self, old: RegOperand) -> RegOperand {
        RegOperand {
            reg: self.leader.into(),
            sub: self.sub,
            ..old
        }
    }
}

#[derive(Clone, Default)]
struct Member {
    /// The register that took this one in, and where.
    host: Option<(VReg, Option<SubRegIdx>)>,
    joined: bool,
    pinned: bool,
    /// For a leader that some copy mentions, a partition of its lanes.
    subs: Vec<SubRange>,
    /// For a leader, the instructions with an early-clobber def that mention its group.
    early_clobbers: Vec<NodeId>,
}

pub struct Groups(IndexVec<VReg, Member>);

impl Groups {
    pub fn new(editor: &Editor) -> Self {
        let mut members = index_vec![Member::default(); editor.intervals.len()];
        for (id, node) in editor.nodes.iter_enumerated() {
            if node
                .insts
                .iter()
                .flat_map(Inst::defs)
                .any(RegOperand::is_early_clobber)
            {
                for vreg in crate::intervals::mentioned(&node.insts) {
                    members[vreg].early_clobbers.push(id);
                }
            }
            // A join could make the members of such a bundle depend on each other.
            let pins = node.insts.len() > 1 && !copies_like_parts(&node.insts);
            if !pins && editor.plain_copy(id).is_none() {
                continue;
            }
            for vreg in crate::intervals::mentioned(&node.insts) {
                let member = &mut members[vreg];
                member.pinned |= pins;
                if member.subs.is_empty() {
                    member.subs = values_that_matter(editor, vreg);
                }
            }
        }
        Self(members)
    }

    /// Where an operand lies in its group; `None` for a physical register.
    pub fn resolve(&self, target: &Target, operand: &RegOperand) -> Option<Place> {
        let Reg::Virt(mut leader) = operand.reg else {
            return None;
        };
        let mut sub = operand.sub;
        while let Some((host, index)) = self.0[leader].host {
            (leader, sub) = (host, target.compose(index, sub)?);
        }
        Some(Place { leader, sub })
    }

    pub fn is_joined(&self, vreg: VReg) -> bool {
        self.0[vreg].joined
    }

    pub fn is_pinned(&self, vreg: VReg) -> bool {
        self.0[vreg].pinned
    }

    pub fn subs(&self, leader: VReg) -> &[SubRange] {
        &self.0[leader].subs
    }

    pub fn early_clobbers(&self, leader: VReg) -> &[NodeId] {
        &self.0[leader].early_clobbers
    }

    pub fn segment_count(&self, leader: VReg) -> usize {
        self.subs(leader).iter().map(|sub| sub.range.0.len()).sum()
    }

    /// The one value that all of `lanes` have at `slot`.
    pub fn value_at(&self, leader: VReg, lanes: LaneMask, slot: Slot) -> Option<Slot> {
        let subs = self
            .subs(leader)
            .iter()
            .filter(|sub| sub.lanes.overlaps(lanes));
        let mut values = subs.map(|sub| sub.range.value_at(slot));
        let first = values.next()??;
        values.all(|value| value == Some(first)).then_some(first)
    }

    /// The lanes whose value from before the instruction at `slot` is still needed after it.
    pub fn live_across(&self, leader: VReg, slot: Slot) -> LaneMask {
        let passes = |segment: &Segment| !segment.starts_at_def() || segment.start < slot;
        self.subs(leader)
            .iter()
            .filter(|sub| sub.range.segment_at(slot.register()).is_some_and(passes))
            .fold(LaneMask::NONE, |all, sub| all | sub.lanes)
    }

    /// `placed` is the lanes of the host that each sub-range of the guest becomes.
    pub fn join(&mut self, union: Union, placed: &[LaneMask]) {
        let guest = std::mem::take(&mut self.0[union.guest].subs);
        self.0[union.guest].host = Some((union.host, union.index));
        self.0[union.guest].joined = true;
        let early_clobbers = std::mem::take(&mut self.0[union.guest].early_clobbers);
        self.0[union.host].early_clobbers.extend(early_clobbers);
        let host = &mut self.0[union.host].subs;
        for (from, &lanes) in guest.iter().zip(placed) {
            refine(host, lanes);
            for into in host.iter_mut().filter(|sub| sub.lanes.overlaps(lanes)) {
                merge(&mut into.range, &from.range);
            }
        }
    }

    /// Notes that the copy at `slot` now copies `lanes` onto themselves, and so will go. Where it
    /// found no value, it leaves none.
    pub fn drop_identity(&mut self, leader: VReg, lanes: LaneMask, slot: Slot) {
        let member = &mut self.0[leader];
        member.joined = true;
        for sub in member
            .subs
            .iter_mut()
            .filter(|sub| sub.lanes.overlaps(lanes))
        {
            if sub.range.value_at(slot).is_none() {
                sub.range.remove_value(slot.register());
            }
        }
    }
}

fn values_that_matter(editor: &Editor, vreg: VReg) -> Vec<SubRange> {
    let all = editor.function.lanes(vreg, None);
    let defined = |segment: &&Segment| !editor.is_undefined_value(segment.value);
    let subs = editor.intervals[vreg]
        .by_lanes()
        .map(|(lanes, range)| SubRange {
            lanes: lanes & all,
            range: Range(range.0.iter().filter(defined).copied().collect()),
        });
    subs.collect()
}

/// Where two segments overlap they hold the same value, and the one that starts first names it.
fn merge(into: &mut Range, from: &Range) {
    let Some((start, end)) = from.span() else {
        return;
    };
    let first = into.0.partition_point(|segment| segment.end <= start);
    let last = into.0.partition_point(|segment| segment.start < end);
    let mut window = from.0.clone();
    window.extend(into.0.drain(first..last));
    window.sort_by_key(|segment| segment.start);
    let mut covered = start.min(window[0].start);
    window.retain(|segment| {
        segment.start = segment.start.max(covered);
        covered = covered.max(segment.end);
        segment.start < segment.end
    });
    into.0.insert_from_slice(first, &window);
}
