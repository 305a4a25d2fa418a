//! The blocks through which one virtual register is live.
//!
//! [`Shortcuts`] lead past most blocks that do not mention it, and those are left out.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::BlockId;
use mirfuzz_verify::Shortcuts;

use super::{Mention, same_block, same_step};
use crate::flow::Flow;

#[derive(Clone, Copy, Default)]
pub(super) struct InBlock {
    pub defines: bool,
    pub live_out: bool,
    /// The block's position in [`LiveRange::live_in`], if the register is live into it.
    pub live_in: Option<usize>,
    /// The latest of [`LiveRange::edges`] that leaves the block.
    last_edge: Option<usize>,
}

/// An edge or a shortcut along which the register is live.
struct Edge {
    /// A position in [`LiveRange::live_in`].
    to: usize,
    /// The one before it that leaves the same block.
    sibling: Option<usize>,
}

/// Scratch space that serves one register after another.
pub(super) struct LiveRange<'a> {
    pub flow: &'a Flow,
    pub blocks: IndexVec<BlockId, InBlock>,
    pub live_in: Vec<BlockId>,
    touched: Vec<BlockId>,
    edges: Vec<Edge>,
    shortcuts: Option<Shortcuts>,
}

impl<'a> LiveRange<'a> {
    pub fn new(flow: &'a Flow) -> Self {
        let blocks = index_vec![InBlock::default(); flow.preds.len()];
        Self {
            flow,
            blocks,
            live_in: Vec::new(),
            touched: Vec::new(),
            edges: Vec::new(),
            shortcuts: Shortcuts::if_worthwhile(&flow.preds),
        }
    }

    pub fn compute(&mut self, mentions: &[Mention]) {
        for block in self.touched.drain(..) {
            self.blocks[block] = InBlock::default();
        }
        self.live_in.clear();
        self.edges.clear();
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
        if let Some(shortcuts) = self.shortcuts.as_mut().filter(|_| !self.live_in.is_empty()) {
            // The flag on a PHI's input depends on what is live into the PHI's own block.
            let phis = mentions.iter().filter(|it| it.at.block != it.block);
            shortcuts.set_stops(
                self.touched
                    .iter()
                    .copied()
                    .chain(phis.map(|it| it.at.block)),
            );
        }
        let mut done = 0;
        while let Some(&block) = self.live_in.get(done) {
            let source = self.shortcuts.as_ref().and_then(|it| it.source(block));
            let preds = source
                .as_ref()
                .map_or(&self.flow.preds[block][..], std::slice::from_ref);
            let to = done;
            done += 1;
            for &pred in preds {
                let sibling = self.blocks[pred].last_edge.replace(self.edges.len());
                self.edges.push(Edge { to, sibling });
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

    /// The next blocks that the register is live into, each with its position in [`Self::live_in`].
    pub fn live_succs(&self, block: BlockId) -> impl Iterator<Item = (BlockId, usize)> + '_ {
        let last = self.blocks[block].last_edge;
        std::iter::successors(last, |&edge| self.edges[edge].sibling)
            .map(|edge| self.edges[edge].to)
            .map(|position| (self.live_in[position], position))
    }
}
