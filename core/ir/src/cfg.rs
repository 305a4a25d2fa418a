//! The control-flow graph and the layout of blocks.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use crate::{BlockId, Function};

/// A snapshot of what follows from the successor lists.
#[derive(Clone, Debug)]
pub struct Cfg {
    /// In layout order, without repeats, unreachable ones included.
    pub preds: IndexVec<BlockId, SmallVec<[BlockId; 4]>>,
    /// The reachable blocks in reverse post-order.
    pub order: Vec<BlockId>,
    pub reachable: IndexVec<BlockId, bool>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let mut preds: IndexVec<BlockId, SmallVec<_>> = index_vec![SmallVec::new(); count];
        for (id, block) in function.blocks.iter_enumerated() {
            for successor in block.succs() {
                if preds[successor].last() != Some(&id) {
                    preds[successor].push(id);
                }
            }
        }
        let mut reachable = index_vec![false; count];
        let mut order = Vec::with_capacity(count);
        let mut path = SmallVec::<[_; 16]>::new();
        if let Some(entry) = function.blocks.indices().next() {
            reachable[entry] = true;
            path.push((entry, function.blocks[entry].succs()));
        }
        while let Some((block, successors)) = path.last_mut() {
            match successors.next_back() {
                Some(next) if !reachable[next] => {
                    reachable[next] = true;
                    path.push((next, function.blocks[next].succs()));
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        Self {
            preds,
            order,
            reachable,
        }
    }
}

impl Function {
    /// The next block in the layout, unless `block` is known to end in a barrier.
    pub fn fallthrough(&self, block: BlockId) -> Option<BlockId> {
        let last = self.blocks[block]
            .bundles()
            .rfind(|bundle| !bundle[0].is_debug());
        let stops = last
            .unwrap_or_default()
            .iter()
            .any(|inst| self.is_barrier(inst) == Some(true));
        (!stops && block + 1 < self.blocks.len()).then(|| block + 1)
    }

    /// The successors that llc assumes for a block that lists none: the blocks that its
    /// instructions name, then the fall-through. Without a table the fall-through may be false.
    pub fn inferred_successors(&self, block: BlockId) -> SmallVec<[BlockId; 4]> {
        let insts = self.blocks[block]
            .insts
            .iter()
            .filter(|inst| !inst.is_phi() && !inst.bundled);
        let named = insts
            .flat_map(|inst| &inst.operands)
            .filter_map(|operand| operand.as_block());
        let mut successors = SmallVec::new();
        for successor in named.chain(self.fallthrough(block)) {
            if !successors.contains(&successor) {
                successors.push(successor);
            }
        }
        successors
    }

    /// Lays the blocks out as `order` and drops those it leaves out. Every `BlockId` changes.
    ///
    /// Edges to dropped blocks and PHI inputs from them go too. The caller removes other
    /// references first, and mends fall-throughs.
    ///
    /// # Panics
    /// If a kept instruction other than a PHI names a dropped block.
    pub fn reorder_blocks(&mut self, order: &[BlockId]) {
        let mut moved: IndexVec<BlockId, Option<BlockId>> = index_vec![None; self.blocks.len()];
        for (position, &old) in order.iter().enumerate() {
            moved[old] = Some(BlockId::new(position));
        }
        self.blocks = order
            .iter()
            .map(|&old| std::mem::take(&mut self.blocks[old]))
            .collect();
        for block in &mut self.blocks {
            block
                .successors
                .retain_mut(|edge| moved[edge.block].map(|new| edge.block = new).is_some());
            for inst in &mut block.insts {
                if inst.is_phi() {
                    let dropped =
                        |at: &crate::Operand| at.as_block().is_some_and(|old| moved[old].is_none());
                    while let Some(at) = inst.operands.iter().rposition(dropped) {
                        inst.operands.drain(at.saturating_sub(1)..=at);
                    }
                }
                for named in inst
                    .operands
                    .iter_mut()
                    .filter_map(|operand| operand.as_block_mut())
                {
                    *named = moved[*named].expect("no instruction names a dropped block");
                }
            }
        }
    }
}
