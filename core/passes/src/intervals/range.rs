//! Segments, ranges and intervals.

use std::ops::ControlFlow;

use mirfuzz_ir::LaneMask;
use smallvec::SmallVec;

use super::Slot;

/// Where a value is live, as `start..end`. A value last read at slot `s` ends at `s`, so one
/// defined at `s` may take its register; early-clobber defs start a slot sooner to forbid that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: Slot,
    pub end: Slot,
    /// The value number: the slot of the def, or of the block's label for a PHI value.
    pub value: Slot,
}

impl Segment {
    pub fn starts_at_def(&self) -> bool {
        self.start == self.value && !self.value.is_boundary()
    }
}

/// Sorted, disjoint segments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range(pub SmallVec<[Segment; 2]>);

impl Range {
    pub fn segment_at(&self, slot: Slot) -> Option<&Segment> {
        let first = self.0.partition_point(|segment| segment.end <= slot);
        self.0.get(first).filter(|segment| segment.start <= slot)
    }

    pub fn value_at(&self, slot: Slot) -> Option<Slot> {
        self.segment_at(slot).map(|segment| segment.value)
    }

    /// Appends a segment that starts no earlier than the last one ends.
    pub fn push(&mut self, segment: Segment) {
        match self.0.last_mut() {
            Some(last) if last.end == segment.start && last.value == segment.value => {
                last.end = segment.end;
            }
            _ => self.0.push(segment),
        }
    }

    pub fn remove_value(&mut self, value: Slot) {
        self.0.retain(|segment| segment.value != value);
    }

    /// Sorted, without repeats.
    pub fn values(&self) -> SmallVec<[Slot; 8]> {
        let mut values: SmallVec<_> = self.0.iter().map(|segment| segment.value).collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    pub fn span(&self) -> Option<(Slot, Slot)> {
        Some((self.0.first()?.start, self.0.last()?.end))
    }
}

/// Something that lasts from one slot until another.
pub trait Span {
    fn bounds(&self) -> (Slot, Slot);
}

impl Span for Segment {
    fn bounds(&self) -> (Slot, Slot) {
        (self.start, self.end)
    }
}

/// Visits the overlapping pairs of two sorted lists, skipping by binary search what lies between.
pub fn for_each_overlap<A: Span, B: Span>(
    mut left: &[A],
    mut right: &[B],
    mut visit: impl FnMut(&A, &B) -> ControlFlow<()>,
) -> ControlFlow<()> {
    while let (Some(a), Some(b)) = (left.first(), right.first()) {
        let ((a_start, a_end), (b_start, b_end)) = (a.bounds(), b.bounds());
        if a_end <= b_start {
            left = &left[left.partition_point(|span| span.bounds().1 <= b_start)..];
        } else if b_end <= a_start {
            right = &right[right.partition_point(|span| span.bounds().1 <= a_start)..];
        } else {
            visit(a, b)?;
            if a_end <= b_end {
                left = &left[1..];
            } else {
                right = &right[1..];
            }
        }
    }
    ControlFlow::Continue(())
}

/// Lanes that are always read and written together, and where they hold a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubRange {
    pub lanes: LaneMask,
    pub range: Range,
}

/// Splits sub-ranges until each lies inside `lanes` or outside.
pub fn refine(subs: &mut Vec<SubRange>, lanes: LaneMask) {
    for index in 0..subs.len() {
        let sub = &mut subs[index];
        if sub.lanes.overlaps(lanes) && !lanes.contains(sub.lanes) {
            let inside = SubRange {
                lanes: sub.lanes & lanes,
                range: sub.range.clone(),
            };
            sub.lanes -= lanes;
            subs.push(inside);
        }
    }
}

/// The liveness of one virtual register.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    /// The register as a whole: every def starts a value, and one that keeps other lanes reads.
    pub main: Range,
    /// A partition of the lanes, or nothing if the register is only used whole.
    pub subs: Vec<SubRange>,
}

impl Interval {
    /// The sub-ranges, or the main range for all lanes.
    pub fn by_lanes(&self) -> impl Iterator<Item = (LaneMask, &Range)> {
        let whole = self.subs.is_empty().then_some((LaneMask::ALL, &self.main));
        let subs = self.subs.iter().map(|sub| (sub.lanes, &sub.range));
        subs.chain(whole)
    }

    pub fn ranges_mut(&mut self) -> impl Iterator<Item = &mut Range> {
        let subs = self.subs.iter_mut().map(|sub| &mut sub.range);
        subs.chain([&mut self.main])
    }

    /// The lanes that are live at `slot` with a value that passes `test`.
    pub fn lanes_where(&self, slot: Slot, test: impl Fn(Slot) -> bool) -> LaneMask {
        self.by_lanes()
            .filter(|(_, range)| range.value_at(slot).is_some_and(&test))
            .fold(LaneMask::NONE, |all, (lanes, _)| all | lanes)
    }

    pub fn lanes_at(&self, slot: Slot) -> LaneMask {
        self.lanes_where(slot, |_| true)
    }
}
