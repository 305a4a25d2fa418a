//! Runs of blocks that a value crosses in one piece, so that its range need not visit them.
//!
//! The blocks between `from` and `to` in the layout are a *passage* if control enters them and `to`
//! only from `from` or from among them, and each of them leads on to `to`. A register that is live
//! into `to`, and that they do not mention, is live through all of them with the value that leaves `from`.

use mirfuzz_ir::BlockId;

use super::Layout;

/// A shorter run is walked as quickly.
const SHORTEST: usize = 8;
/// How many starts are tried for one passage.
const TRIES: usize = 8;

/// What a block, or each of a run of blocks, asks of a passage that holds it.
#[derive(Clone, Copy)]
struct Demand {
    /// It starts no later than this. `None` rules out any.
    from: Option<usize>,
    /// It ends no sooner than this.
    to: usize,
}

const NOTHING: Demand = Demand {
    from: Some(usize::MAX),
    to: 0,
};

/// A segment tree of demands: node `n` sums up nodes `2n` and `2n + 1`, and the leaves are the blocks.
pub struct Passages(Vec<Demand>);

impl Passages {
    /// `None` for a small function, and for one with a loop that has a second way in: there a
    /// walk may leave PHI values that a passage would lose.
    pub fn new(layout: &Layout) -> Option<Self> {
        let count = layout.preds.len();
        if count <= SHORTEST {
            return None;
        }
        let leaves = count.next_power_of_two();
        let mut tree = vec![NOTHING; 2 * leaves];
        let mut onward = vec![usize::MAX; count];
        for (block, preds) in layout.preds.iter().enumerate().rev() {
            for pred in preds.iter().filter(|pred| pred.index() < block) {
                onward[pred.index()] = block;
            }
        }
        for (block, preds) in layout.preds.iter().enumerate() {
            tree[leaves + block] = Demand {
                from: preds.first().map(|it| it.index()).filter(|&it| it < block),
                to: onward[block].max(preds.last().map_or(0, |it| it.index() + 1)),
            };
        }
        for node in (1..leaves).rev() {
            let (left, right) = (tree[2 * node], tree[2 * node + 1]);
            tree[node] = Demand {
                from: left.from.min(right.from),
                to: left.to.max(right.to),
            };
        }
        let passages = Self(tree);
        let has_one_way_in = |(header, latch): (usize, usize)| {
            let is_entered = |demand: Demand| demand.from < Some(header);
            passages.last(header + 1..latch + 1, &is_entered).is_none()
        };
        let latches = layout
            .preds
            .iter()
            .map(|preds| preds.last().map_or(0, |it| it.index()));
        latches.enumerate().all(has_one_way_in).then_some(passages)
    }

    /// Where a long passage to `to` starts, at `earliest` or later.
    pub fn start(&self, layout: &Layout, earliest: BlockId, to: BlockId) -> Option<BlockId> {
        let (first, last) = (*layout.preds[to].first()?, *layout.preds[to].last()?);
        let (mut from, to) = (earliest.index(), to.index());
        for _ in 0..TRIES {
            if last >= to || first < from || from + SHORTEST > to {
                break;
            }
            let objects = |demand: Demand| demand.from < Some(from) || demand.to > to;
            match self.last(from + 1..to, &objects) {
                Some(block) => from = block,
                None => return Some(BlockId::new(from)),
            }
        }
        None
    }

    /// The last of `blocks` that passes `test`, which also passes the sum of any run that holds such a one.
    fn last(
        &self,
        blocks: std::ops::Range<usize>,
        test: &impl Fn(Demand) -> bool,
    ) -> Option<usize> {
        let mut open = smallvec::SmallVec::<[_; 32]>::new();
        open.push((1, 0, self.0.len() / 2));
        while let Some((node, start, length)) = open.pop() {
            if start.max(blocks.start) >= blocks.end.min(start + length) || !test(self.0[node]) {
                continue;
            }
            if length == 1 {
                return Some(start);
            }
            let half = length / 2;
            open.extend([(2 * node, start, half), (2 * node + 1, start + half, half)]);
        }
        None
    }
}
