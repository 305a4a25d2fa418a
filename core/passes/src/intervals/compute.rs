//! Computes the interval of one register from its accesses.
//!
//! Liveness spreads backwards from the reads. Every block that it enters starts with a PHI value,
//! and PHI values that merge only one other value are then replaced by it. The work is
//! proportional to the accesses and to the blocks where the register is live, less those in [`Passages`].

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, LaneMask};

use super::passages::Passages;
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
    /// The start of the passage that leads here, and the end of the longest that starts here.
    passage_from: Option<BlockId>,
    passage_to: Option<BlockId>,
}

impl Mark {
    /// The predecessors of the marked block, or the one block that stands for them.
    fn sources<'a>(&'a self, layout: &'a Layout, block: BlockId) -> &'a [BlockId] {
        self.passage_from
            .as_ref()
            .map_or(&layout.preds[block], std::slice::from_ref)
    }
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
    passages: Option<Passages>,
}

impl Calculator {
    pub fn new(layout: &Layout) -> Self {
        Self {
            marks: index_vec![Mark::default(); layout.preds.len()],
            touched: Vec::new(),
            pending: Vec::new(),
            passages: Passages::new(layout),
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
            self.find_passage(layout, accesses, block);
            let entered = self.marks[block];
            for &pred in entered.sources(layout, block) {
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

    fn find_passage(&mut self, layout: &Layout, accesses: &[Access], to: BlockId) {
        let Some(passages) = &self.passages else {
            return;
        };
        let earlier = &accesses[..accesses.partition_point(|access| access.block < to)];
        let earliest = earlier
            .last()
            .map_or(BlockId::new(0), |access| access.block);
        if let Some(from) = passages.start(layout, earliest, to) {
            self.marks[to].passage_from = Some(from);
            let end = &mut self.touch(from).passage_to;
            *end = Some(to).max(*end);
        }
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
                    && (everywhere || mark.sources(layout, block).iter().any(brings_value))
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
                    let inputs = self.marks[block]
                        .sources(layout, block)
                        .iter()
                        .map(|&pred| self.leaving(pred));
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
        // The segments so far cover the blocks before this one.
        let mut covered = BlockId::new(0);
        for &block in &self.touched {
            let mark = &self.marks[block];
            let next = mark.passage_to.unwrap_or(block + 1);
            if next <= covered {
                continue;
            }
            let start = layout.start(block.max(std::mem::replace(&mut covered, next)));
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
                    segment.end = layout.start(next);
                }
                range.push(segment);
            }
        }
        range
    }
}

#[cfg(test)]
mod tests {
    use mirfuzz_ir::{Function, inst, op};

    use super::*;

    #[test]
    fn passages_change_no_range() {
        let mut state = 1_u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (state >> 33) as usize % bound
        };
        let mut taken = 0;
        for _ in 0..3000 {
            let (mut function, count) = (Function::new("f", None), 20 + below(40));
            for block in 0..count {
                let id = function.new_block();
                function.blocks[id].insts.push(inst!(op::KILL));
                let other = (block + below(12)).saturating_sub(5);
                let onward = (below(30) > 0).then_some(block + 1);
                for to in onward.into_iter().chain((below(6) == 0).then_some(other)) {
                    function.blocks[id].add_successor(BlockId::new(to.min(count - 1)));
                }
            }
            let layout = Layout::new(&function);
            let mut accesses = Vec::new();
            for block in function.blocks.indices() {
                let [reads, writes] = [(); 2].map(|()| LaneMask(below(4) as u64));
                accesses.extend((below(12) == 0).then_some(Access {
                    slot: Slot::at(2 * block.index() + 1),
                    block,
                    reads,
                    writes,
                    early_clobber: false,
                    keeps: false,
                    resets: below(4) == 0,
                }));
            }
            let mut quick = Calculator::new(&layout);
            let mut plain = Calculator::new(&layout);
            plain.passages = None;
            assert_eq!(
                quick.interval(&layout, &accesses, LaneMask(3)),
                plain.interval(&layout, &accesses, LaneMask(3)),
                "{accesses:?} in {:?}",
                layout.preds
            );
            let leads_to = |to| quick.passages.as_ref()?.start(&layout, BlockId::new(0), to);
            taken += function.blocks.indices().filter_map(leads_to).count();
        }
        assert!(taken > 10_000, "{taken}");
    }
}
