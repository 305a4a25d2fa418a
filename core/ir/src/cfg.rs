//! The control-flow graph.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use crate::{BlockId, Function};

pub type Neighbours = IndexVec<BlockId, SmallVec<[BlockId; 4]>>;

/// A snapshot of what follows from the successor lists.
#[derive(Clone, Debug)]
pub struct Cfg {
    /// In layout order, without repeats, unreachable ones included.
    pub preds: Neighbours,
    /// The reachable blocks in reverse post-order.
    pub order: Vec<BlockId>,
    pub reachable: IndexVec<BlockId, bool>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let succs = |block: BlockId| function.blocks[block].succs();
        let mut walk = DepthFirst::new(count);
        if let Some(entry) = function.blocks.indices().next() {
            walk.visit(entry, |block| succs(block).rev());
        }
        walk.post_order.reverse();
        Self {
            preds: predecessors(count, succs),
            order: walk.post_order,
            reachable: walk.seen,
        }
    }
}

/// For each of `count` blocks, in layout order and without repeats.
pub fn predecessors<I: Iterator<Item = BlockId>>(
    count: usize,
    succs: impl Fn(BlockId) -> I,
) -> Neighbours {
    let mut preds: Neighbours = index_vec![SmallVec::new(); count];
    for block in (0..count).map(BlockId::new) {
        for successor in succs(block) {
            if preds[successor].last() != Some(&block) {
                preds[successor].push(block);
            }
        }
    }
    preds
}

/// A depth-first walk, which may start from several roots in turn.
pub struct DepthFirst {
    pub seen: IndexVec<BlockId, bool>,
    pub post_order: Vec<BlockId>,
}

impl DepthFirst {
    pub fn new(count: usize) -> Self {
        Self {
            seen: index_vec![false; count],
            post_order: Vec::with_capacity(count),
        }
    }

    /// Walks the unseen blocks that `root` leads to. Returns whether it was unseen itself.
    pub fn visit<I: Iterator<Item = BlockId>>(
        &mut self,
        root: BlockId,
        succs: impl Fn(BlockId) -> I,
    ) -> bool {
        let mut is_new = |block: BlockId| !std::mem::replace(&mut self.seen[block], true);
        if !is_new(root) {
            return false;
        }
        let mut path = SmallVec::<[_; 16]>::new();
        path.push((root, succs(root)));
        while let Some((block, rest)) = path.last_mut() {
            match rest.find(|&next| is_new(next)) {
                Some(next) => path.push((next, succs(next))),
                None => {
                    self.post_order.push(*block);
                    path.pop();
                }
            }
        }
        true
    }
}
