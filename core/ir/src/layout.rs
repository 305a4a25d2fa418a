//! The order of blocks, and the edges that follow from it.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use crate::{BlockId, Function, Inst, Operand};

impl Function {
    /// The next block in the layout, unless `block` is known to end in a barrier.
    pub fn fallthrough(&self, block: BlockId) -> Option<BlockId> {
        let mut last = self.blocks[block].last_bundle().iter();
        let stops = last.any(|inst| self.is_barrier(inst) == Some(true));
        (!stops && block + 1 < self.blocks.len()).then(|| block + 1)
    }

    /// The successors that llc assumes for a block that lists none: the blocks that its
    /// instructions name, then the fall-through. Without a table the fall-through may be false.
    pub fn inferred_successors(&self, block: BlockId) -> SmallVec<[BlockId; 4]> {
        let insts = self.blocks[block].insts.iter();
        let named = insts
            .filter(|inst| !inst.bundled)
            .flat_map(Inst::named_blocks);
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
                    inst.remove_phi_inputs(|pred| moved[pred].is_none());
                }
                for named in inst.operands.iter_mut().filter_map(Operand::as_block_mut) {
                    *named = moved[*named].expect("no instruction names a dropped block");
                }
            }
        }
    }
}
