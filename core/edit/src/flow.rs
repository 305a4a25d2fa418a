//! The control-flow graph as liveness sees it.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::cfg::{DepthFirst, Neighbours, predecessors};
use mirfuzz_ir::{BlockId, Function};
use smallvec::SmallVec;

use crate::branches::{branches_to, ends_in_barrier};

/// Unlike [`mirfuzz_ir::Cfg`], it orders unreachable blocks too: they must be well-formed as well.
pub(crate) struct Flow {
    pub preds: Neighbours,
    pub succs: Neighbours,
    /// Where no virtual register has a value: the entry, blocks without predecessors, and one
    /// block of each cycle that nothing enters.
    pub is_root: IndexVec<BlockId, bool>,
    /// All blocks, in reverse post-order from the roots.
    pub order: Vec<BlockId>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let succs: Neighbours = function
            .blocks
            .indices()
            .map(|block| successors(function, block))
            .collect();
        let after = |block: BlockId| succs[block].iter().copied();
        let preds = predecessors(count, after);

        let mut is_root = index_vec![false; count];
        let mut walk = DepthFirst::new(count);
        let sources = succs
            .indices()
            .filter(|&block| block == 0 || preds[block].is_empty());
        for root in sources.chain(succs.indices()) {
            is_root[root] |= walk.visit(root, after);
        }
        let mut order = walk.post_order;
        order.reverse();
        Self {
            preds,
            succs,
            is_root,
            order,
        }
    }
}

/// The successors of a block, without a fall-through that the reader assumed for want of a table.
pub(crate) fn successors(function: &Function, id: BlockId) -> SmallVec<[BlockId; 4]> {
    let block = &function.blocks[id];
    let assumed = |next: BlockId| {
        next == id + 1
            && !block.lists_successors
            && ends_in_barrier(function, id)
            && !block.insts.iter().any(|inst| branches_to(inst, next))
            && block.succs().eq(function.inferred_successors(id))
    };
    block.succs().filter(|&next| !assumed(next)).collect()
}

/// Makes the successor lists say what [`successors`] does.
pub(crate) fn drop_assumed_edges(function: &mut Function) {
    for id in function.blocks.indices() {
        let real = successors(function, id);
        let block = &mut function.blocks[id];
        if block.successors.len() > real.len() {
            block.successors.retain(|edge| real.contains(&edge.block));
            block.lists_successors = true;
        }
    }
}
