//! The blocks through which one virtual register is live.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::BlockId;

use super::{Mention, same_block, same_step};
use crate::flow::Flow;

#[derive(Clone, Copy, Default)]
pub(super) struct InBlock {
    pub defines: bool,
    pub live_out: bool,
    /// The block's position in [`LiveRange::live_in`], if the register is live into it.
    pub live_in: Option<usize>,
}

/// Scratch space that serves one register after another.
pub(super) struct LiveRange<'a> {
    pub flow: &'a Flow,
    pub blocks: IndexVec<BlockId, InBlock>,
    pub live_in: Vec<BlockId>,
    touched: Vec<BlockId>,
}

impl<'a> LiveRange<'a> {
    pub fn new(flow: &'a Flow) -> Self {
        let blocks = index_vec![InBlock::default(); flow.preds.len()];
        Self {
            flow,
            blocks,
            live_in: Vec::new(),
            touched: Vec::new(),
        }
    }

    pub fn compute(&mut self, mentions: &[Mention]) {
        for block in self.touched.drain(..) {
            self.blocks[block] = InBlock::default();
        }
        self.live_in.clear();
        for in_block in mentions.chunk_by(same_block) {
            let block = in_block[0].block;
            self.touched.push(block);
            for step in in_block.chunk_by(same_step) {
                if step.iter().any(Mention::reads_outside) {
                    self.enter(block);
                }
                if step.iter().any(Mention::writes) {
                    self.blocks[block].defines = true;
                    break;
                }
            }
        }
        let mut done = 0;
        while let Some(&block) = self.live_in.get(done) {
            done += 1;
            for &pred in &self.flow.preds[block] {
                if !std::mem::replace(&mut self.blocks[pred].live_out, true) {
                    self.touched.push(pred);
                    if !self.blocks[pred].defines {
                        self.enter(pred);
                    }
                }
            }
        }
    }

    fn enter(&mut self, block: BlockId) {
        if self.blocks[block].live_in.is_none() {
            self.blocks[block].live_in = Some(self.live_in.len());
            self.live_in.push(block);
        }
    }

    /// The roots from which a path leads to a read and passes no def.
    pub fn live_roots(&self) -> impl Iterator<Item = BlockId> + '_ {
        self.live_in
            .iter()
            .copied()
            .filter(|&block| self.flow.is_root[block])
    }

    /// The successors that the register is live into, each with its position in [`Self::live_in`].
    pub fn live_succs(&self, block: BlockId) -> impl Iterator<Item = (BlockId, usize)> + '_ {
        self.flow.succs[block]
            .iter()
            .filter_map(|&next| Some((next, self.blocks[next].live_in?)))
    }
}
