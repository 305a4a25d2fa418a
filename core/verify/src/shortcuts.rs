//! Ways past the blocks that do nothing to a register, so that following it costs about as much
//! as its mentions do, however many blocks it is live across.
//!
//! - Blocks are *ranked* in reverse post-order. A *root* is a block where the walk started.
//! - A *stop* is a block that the caller must not pass, as it mentions the register.
//! - A block's *anchor* is a block that every path to it passes. Its *region* is a run of ranks
//!   just above the anchor's, which holds all that lies on the paths between the two. A block has
//!   no anchor if such a run would hold a root.
//!
//! If the region has no stop, the block's top sees just what the anchor's end does. The anchors
//! form a forest, in which long jumps make each climb logarithmic.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::BlockId;
use mirfuzz_ir::cfg::{DepthFirst, Neighbours};

/// Rank 0 is no block: it stands for "before any root".
type Rank = u32;

/// A way back to the end of the block `to`, past blocks whose ranks lie in `to + 1..=highest`.
#[derive(Clone, Copy, Default)]
struct Jump {
    to: Rank,
    highest: Rank,
}

#[derive(Clone, Copy, Default)]
struct Node {
    to_anchor: Jump,
    /// Several anchors up. The lengths are those of skew binary numbers.
    long: Jump,
    depth: u32,
}

pub struct Shortcuts {
    ranks: IndexVec<BlockId, Rank>,
    /// From rank 1 on.
    blocks: Vec<BlockId>,
    nodes: Vec<Node>,
    /// Sorted.
    stops: Vec<Rank>,
}

impl Shortcuts {
    /// `None` for a graph so small that walking it is cheaper.
    pub fn if_worthwhile(preds: &Neighbours) -> Option<Self> {
        (preds.len() > 12).then(|| Self::new(preds))
    }

    fn new(preds: &Neighbours) -> Self {
        let (blocks, is_root) = rank(preds);
        let mut ranks = index_vec![0; preds.len()];
        for (&block, rank) in blocks.iter().zip(1..) {
            ranks[block] = rank;
        }
        let mut nodes = vec![Node::default(); blocks.len() + 1];

        // Upwards, a region grows until no edge enters it from above.
        let mut closed: Vec<Rank> = Vec::new();
        for &block in blocks.iter().rev() {
            let sources = || preds[block].iter().map(|&pred| ranks[pred]);
            let mut region = Jump {
                to: sources().min().filter(|_| !is_root[block]).unwrap_or(0),
                highest: sources().max().unwrap_or(0),
            };
            while let Some(inner) = closed.pop_if(|inner| *inner <= region.highest) {
                region.include(nodes[inner as usize].to_anchor);
            }
            nodes[ranks[block] as usize].to_anchor = region;
            closed.push(ranks[block]);
        }

        // Downwards, it grows until the anchor is its only way in.
        for rank in 1..nodes.len() {
            let mut region = nodes[rank].to_anchor;
            let mut below = rank as Rank - 1;
            while below > region.to {
                let inner = nodes[below as usize].to_anchor;
                region.include(inner);
                region.highest = region.highest.max(below);
                below = inner.to;
            }
            nodes[rank] = Node::on_top_of(&nodes, region);
        }
        Self {
            ranks,
            blocks,
            nodes,
            stops: Vec::new(),
        }
    }

    pub fn set_stops(&mut self, stops: impl Iterator<Item = BlockId>) {
        self.stops.clear();
        self.stops.extend(stops.map(|block| self.ranks[block]));
        self.stops.sort_unstable();
    }

    /// A block that may stand for all predecessors of `block`: every path to `block` passes it,
    /// and no stop after it.
    pub fn source(&self, block: BlockId) -> Option<BlockId> {
        let is_open = |jump: &Jump| {
            let next = self.stops.partition_point(|&stop| stop <= jump.to);
            jump.to > 0 && self.stops.get(next).is_none_or(|&stop| stop > jump.highest)
        };
        let climb = |rank: Rank| {
            let node = &self.nodes[rank as usize];
            let jump = [node.long, node.to_anchor].into_iter().find(is_open)?;
            Some(jump.to)
        };
        let mut rank = climb(self.ranks[block])?;
        while self.stops.binary_search(&rank).is_err()
            && let Some(further) = climb(rank)
        {
            rank = further;
        }
        Some(self.blocks[rank as usize - 1])
    }
}

impl Jump {
    fn include(&mut self, other: Self) {
        self.to = self.to.min(other.to);
        self.highest = self.highest.max(other.highest);
    }
}

impl Node {
    fn on_top_of(nodes: &[Self], to_anchor: Jump) -> Self {
        let anchor = nodes[to_anchor.to as usize];
        let middle = nodes[anchor.long.to as usize];
        let far = nodes[middle.long.to as usize];
        let mut long = to_anchor;
        if anchor.depth - middle.depth == middle.depth - far.depth {
            long.highest = long.highest.max(to_anchor.to);
            long.include(anchor.long);
            long.include(middle.long);
        }
        Self {
            to_anchor,
            long,
            depth: anchor.depth + 1,
        }
    }
}

/// All blocks by rank, and the roots. The order keeps to the layout where it can, because that
/// keeps the blocks of a loop together.
fn rank(preds: &Neighbours) -> (Vec<BlockId>, IndexVec<BlockId, bool>) {
    let count = preds.len();
    let succs = mirfuzz_ir::cfg::predecessors(count, |block| preds[block].iter().copied());
    let mut is_root = index_vec![false; count];
    let mut walk = DepthFirst::new(count);
    let sources = preds
        .indices()
        .filter(|&block| block == 0 || preds[block].is_empty());
    for root in sources.chain(preds.indices()) {
        is_root[root] |= walk.visit(root, |block| succs[block].iter().rev().copied());
    }
    walk.post_order.reverse();
    (walk.post_order, is_root)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The stops and the roots at which the ways back from the top of `start` end.
    fn ends(
        preds: &Neighbours,
        stops: &[BlockId],
        start: BlockId,
        source: impl Fn(BlockId) -> Option<BlockId>,
    ) -> BTreeSet<(&'static str, BlockId)> {
        let (mut ends, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), vec![start]);
        while let Some(block) = open.pop() {
            if block == 0 || preds[block].is_empty() {
                ends.insert(("root", block));
            }
            for pred in source(block).map_or(preds[block].to_vec(), |source| vec![source]) {
                if stops.contains(&pred) {
                    ends.insert(("stop", pred));
                } else if seen.insert(pred) {
                    open.push(pred);
                }
            }
        }
        ends
    }

    #[test]
    fn shortcuts_lead_where_the_edges_do() {
        let mut state = 1_u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (state >> 33) as usize % bound
        };
        let mut taken = 0;
        for round in 0..2000 {
            let count = 2 + below(40);
            let mut preds: Neighbours = index_vec![Default::default(); count];
            for block in (1..count).filter(|_| below(20) > 0) {
                preds[block].push(BlockId::new(block - 1));
            }
            for _ in 0..below(count) {
                let (from, span) = (below(count), if round % 4 == 0 { count } else { 4 });
                let to = (from + below(2 * span)).saturating_sub(span).min(count - 1);
                preds[to].push(BlockId::new(from));
            }
            let stops: Vec<_> = (0..below(4)).map(|_| BlockId::new(below(count))).collect();
            let mut shortcuts = Shortcuts::new(&preds);
            shortcuts.set_stops(stops.iter().copied());
            for block in preds.indices() {
                taken += usize::from(shortcuts.source(block).is_some());
                assert_eq!(
                    ends(&preds, &stops, block, |block| shortcuts.source(block)),
                    ends(&preds, &stops, block, |_| None),
                    "from {block:?} with stops {stops:?} in {preds:?}"
                );
            }
        }
        assert!(taken > 10_000, "{taken}");
    }

    #[test]
    fn one_shortcut_passes_a_whole_nest_of_loops() {
        const DEPTH: usize = 100;
        let mut preds: Neighbours = index_vec![Default::default(); 2 * DEPTH + 2];
        for block in 1..preds.len() {
            preds[block].push(BlockId::new(block - 1));
        }
        for header in 1..=DEPTH {
            preds[header].push(BlockId::new(2 * DEPTH + 1 - header));
        }
        let (header, latch) = (BlockId::new(10), BlockId::new(2 * DEPTH - 9));
        let mut shortcuts = Shortcuts::new(&preds);
        shortcuts.set_stops([header - 1, latch].into_iter());
        assert_eq!(shortcuts.source(latch), Some(header));
        assert_eq!(shortcuts.source(header), None);
    }
}
