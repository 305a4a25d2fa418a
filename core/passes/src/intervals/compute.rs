//! Computes the interval of one register from its accesses.
//!
//! Liveness spreads backwards from the reads. Every block that it enters starts with a PHI value,
//! and PHI values that merge only one other value are then replaced by it. The work is
//! proportional to the accesses and to the blocks where the register is live.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, LaneMask};

use super::range::refine;
use super::{Access, Interval, Layout, Range, Segment, Slot, SubRange};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Source {
    #[default]
    Undefined,
    Def(Slot),
    Phi(BlockId),
}

#[derive(Clone, Copy, Default)]
struct Mark {
    touched: bool,
    live_in: bool,
    live_out: bool,
    incoming: Source,
    /// What the block's own instructions leave behind, if they write the lanes.
    outgoing: Option<Source>,
}

/// What an access means for one range.
struct Effect {
    reads: bool,
    leaves: Option<Source>,
}

/// `lanes` is `None` for the main range.
fn effect(access: &Access, lanes: Option<LaneMask>) -> Effect {
    let tracked = lanes.unwrap_or(LaneMask::ALL);
    let leaves = if access.writes.overlaps(tracked) {
        Some(Source::Def(access.def_slot()))
    } else {
        access.resets.then_some(Source::Undefined)
    };
    Effect {
        reads: access.reads.overlaps(tracked) || (lanes.is_none() && access.keeps),
        leaves,
    }
}

impl Effect {
    /// Extends the `open` segment to a read, and on a write moves it to `range` and opens the next.
    fn apply(&self, access: &Access, open: &mut Option<Segment>, range: &mut Range) {
        let def = match self.leaves {
            Some(Source::Def(slot)) => Some(slot),
            _ => None,
        };
        if let Some(segment) = open.as_mut().filter(|_| self.reads) {
            segment.end = def.unwrap_or(access.slot.register());
        }
        if self.leaves.is_some() {
            let next = def.map(|start| Segment {
                start,
                end: start.after(),
                value: start,
            });
            if let Some(finished) = std::mem::replace(open, next) {
                range.push(finished);
            }
        }
    }
}

/// The common case, in one walk: every read follows a write in its own block.
fn local_range(accesses: &[Access], lanes: Option<LaneMask>) -> Option<Range> {
    let (mut range, mut open, mut written_in) = (Range::default(), None, None);
    for access in accesses {
        let effect = effect(access, lanes);
        if effect.reads && written_in != Some(access.block) {
            return None;
        }
        if effect.leaves.is_some() {
            written_in = Some(access.block);
        }
        effect.apply(access, &mut open, &mut range);
    }
    range.0.extend(open);
    Some(range)
}

pub struct Calculator {
    /// All default between two computations.
    marks: IndexVec<BlockId, Mark>,
    touched: Vec<BlockId>,
    pending: Vec<BlockId>,
}

impl Calculator {
    pub fn new(layout: &Layout) -> Self {
        Self {
            marks: index_vec![Mark::default(); layout.preds.len()],
            touched: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// `accesses` are in layout order, and `all` are the lanes of the register's class.
    pub fn interval(&mut self, layout: &Layout, accesses: &[Access], all: LaneMask) -> Interval {
        let mut subs = Vec::new();
        for access in accesses {
            for lanes in [access.reads, access.writes] {
                if lanes.is_empty() || lanes.contains(all) {
                    continue;
                }
                if subs.is_empty() {
                    let range = Range::default();
                    subs.push(SubRange { lanes: all, range });
                }
                refine(&mut subs, lanes);
            }
        }
        for sub in &mut subs {
            sub.range = self.range(layout, accesses, Some(sub.lanes));
        }
        let main = self.range(layout, accesses, None);
        Interval { main, subs }
    }

    /// Lanes are not live where no def reaches them. The main range, for which `lanes` is `None`,
    /// is live up to the block where the path without a def begins.
    pub fn range(
        &mut self,
        layout: &Layout,
        accesses: &[Access],
        lanes: Option<LaneMask>,
    ) -> Range {
        if let Some(range) = local_range(accesses, lanes) {
            return range;
        }
        for access in accesses {
            let effect = effect(access, lanes);
            if effect.reads && self.marks[access.block].outgoing.is_none() {
                self.enter(access.block);
            }
            if effect.leaves.is_some() {
                self.touch(access.block).outgoing = effect.leaves;
            }
        }
        while let Some(block) = self.pending.pop() {
            for &pred in &layout.preds[block] {
                let mark = self.touch(pred);
                mark.live_out = true;
                if mark.outgoing.is_none() {
                    self.enter(pred);
                }
            }
        }
        self.touched.sort_unstable();
        self.place_phis(layout, lanes.is_none());
        self.remove_trivial_phis(layout);
        let range = self.segments(layout, accesses, lanes);
        for block in self.touched.drain(..) {
            self.marks[block] = Mark::default();
        }
        range
    }

    fn touch(&mut self, block: BlockId) -> &mut Mark {
        let mark = &mut self.marks[block];
        if !std::mem::replace(&mut mark.touched, true) {
            self.touched.push(block);
        }
        mark
    }

    fn enter(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.touch(block).live_in, true) {
            self.pending.push(block);
        }
    }

    /// Puts a PHI value into each live-in block that a def reaches, or into all of them.
    fn place_phis(&mut self, layout: &Layout, everywhere: bool) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.touched {
                let mark = self.marks[block];
                let brings_value = |&pred: &BlockId| self.leaving(pred) != Source::Undefined;
                if mark.live_in
                    && mark.incoming == Source::Undefined
                    && (everywhere || layout.preds[block].iter().any(brings_value))
                {
                    self.marks[block].incoming = Source::Phi(block);
                    changed = !everywhere;
                }
            }
        }
    }

    fn remove_trivial_phis(&mut self, layout: &Layout) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.touched {
                let own = Source::Phi(block);
                let mut incoming = self.resolve(self.marks[block].incoming);
                if incoming == own && !layout.is_root(block) {
                    let inputs = layout.preds[block].iter().map(|&pred| self.leaving(pred));
                    let mut others = inputs.filter(|&input| input != own);
                    if let Some(first) = others.next()
                        && others.all(|input| input == first)
                    {
                        incoming = first;
                        changed = true;
                    }
                }
                self.marks[block].incoming = incoming;
            }
        }
    }

    fn leaving(&self, block: BlockId) -> Source {
        let mark = &self.marks[block];
        mark.outgoing.unwrap_or_else(|| self.resolve(mark.incoming))
    }

    /// Follows PHI values that have been replaced.
    fn resolve(&self, mut source: Source) -> Source {
        while let Source::Phi(block) = source
            && self.marks[block].incoming != source
        {
            source = self.marks[block].incoming;
        }
        source
    }

    fn segments(&self, layout: &Layout, accesses: &[Access], lanes: Option<LaneMask>) -> Range {
        let mut range = Range::default();
        let mut accesses = accesses.iter().peekable();
        for &block in &self.touched {
            let mark = &self.marks[block];
            let start = layout.start(block);
            let value = match mark.incoming {
                Source::Undefined => None,
                Source::Def(slot) => Some(slot),
                Source::Phi(block) => Some(layout.start(block)),
            };
            let mut open = value.map(|value| Segment {
                start,
                end: start,
                value,
            });
            while let Some(access) = accesses.next_if(|access| access.block <= block) {
                effect(access, lanes).apply(access, &mut open, &mut range);
            }
            if let Some(mut segment) = open {
                if mark.live_out {
                    segment.end = layout.end(block);
                }
                range.push(segment);
            }
        }
        range
    }
}
