//! A function whose layout is open for change.
//!
//! While it is open, each block's fall-through is recorded apart from the layout. Closing it adds
//! the jumps that the new layout needs.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, Function, Inst, Operand, RegFlags, op};
use rustc_hash::FxHashMap;

use super::models::Models;
use crate::branches::{branches_to, destination, is_barrier, is_indirect_exit, is_predicated};
use crate::flow;
use crate::references::{Fate, redirect_blocks};

pub(super) struct Patient<'a> {
    pub function: &'a mut Function,
    pub models: Models,
    /// Where control goes when it runs off the end of a block.
    pub falls_to: IndexVec<BlockId, Option<BlockId>>,
    /// May hold blocks that are predecessors no longer.
    preds: IndexVec<BlockId, Vec<BlockId>>,
    removed: IndexVec<BlockId, Option<Heir>>,
}

/// The block that takes the place of a removed one in jump tables, if any.
#[derive(Clone, Copy)]
struct Heir(Option<BlockId>);

impl<'a> Patient<'a> {
    pub fn open(function: &'a mut Function) -> Self {
        let flow = flow::Flow::new(function);
        let falls_to = function
            .blocks
            .indices()
            .map(|block| fall_through(function, block))
            .collect();
        flow::drop_assumed_edges(function);
        let preds = flow.preds.iter().map(|preds| preds.to_vec()).collect();
        let removed = index_vec![None; function.blocks.len()];
        Self {
            models: Models::new(function),
            function,
            falls_to,
            preds,
            removed,
        }
    }

    pub fn is_removed(&self, block: BlockId) -> bool {
        self.removed[block].is_some()
    }

    pub fn has_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.function.blocks[from].succs().any(|next| next == to)
    }

    pub fn preds(&self, block: BlockId) -> Vec<BlockId> {
        let mut preds = self.preds[block].clone();
        preds.sort_unstable();
        preds.dedup();
        preds.retain(|&pred| self.has_edge(pred, block));
        preds
    }

    pub fn new_block(&mut self) -> BlockId {
        self.falls_to.push(None);
        self.preds.push(Vec::new());
        self.removed.push(None);
        self.function.new_block()
    }

    /// Adds an edge to the lists, and nothing else.
    pub fn link(&mut self, from: BlockId, to: BlockId) {
        if !self.has_edge(from, to) {
            let block = &mut self.function.blocks[from];
            block
                .successors
                .iter_mut()
                .for_each(|edge| edge.weight = None);
            block.add_successor(to);
            self.preds[to].push(from);
        }
    }

    /// Gives the edges out of `from` to `to`, which has none.
    pub fn move_edges(&mut self, from: BlockId, to: BlockId) {
        let successors = std::mem::take(&mut self.function.blocks[from].successors);
        for edge in &successors {
            self.preds[edge.block].push(to);
            let inputs = self
                .phis(edge.block)
                .iter_mut()
                .flat_map(|phi| &mut phi.operands);
            inputs
                .filter_map(Operand::as_block_mut)
                .filter(|pred| **pred == from)
                .for_each(|pred| *pred = to);
        }
        self.function.blocks[to].successors = successors;
        self.falls_to[to] = self.falls_to[from].take();
    }

    pub fn phis(&mut self, block: BlockId) -> &mut [Inst] {
        let block = &mut self.function.blocks[block];
        let count = block.phi_count();
        &mut block.insts[..count]
    }

    /// Removes an edge from the lists and the PHIs, and nothing else.
    pub fn unlink(&mut self, from: BlockId, to: BlockId) {
        self.function.blocks[from]
            .successors
            .retain(|edge| edge.block != to);
        for phi in self.phis(to) {
            phi.remove_phi_inputs(|pred| pred == from);
        }
    }

    /// Removes the instructions of a block that `goes` picks, with the bundles that hold them.
    pub fn remove_bundles(&mut self, block: BlockId, goes: impl Fn(&Function, &Inst) -> bool) {
        let ranges: Vec<_> = self.function.blocks[block].bundle_ranges().collect();
        for range in ranges.into_iter().rev() {
            if self.function.blocks[block].insts[range.clone()]
                .iter()
                .any(|inst| goes(self.function, inst))
            {
                self.function.blocks[block].insts.drain(range);
            }
        }
    }

    /// Removes an edge and the branches that take it. The other edges stay.
    pub fn cut(&mut self, from: BlockId, to: BlockId) {
        let was_default = self.falls_to[from] == Some(to) || {
            let insts = &self.function.blocks[from].insts;
            insts
                .iter()
                .any(|inst| branches_to(inst, to) && is_barrier(self.function, inst))
        };
        self.unlink(from, to);
        self.remove_bundles(from, |function, inst| {
            destination(function, inst) == Some(to)
        });
        if was_default {
            let insts = &self.function.blocks[from].insts;
            let last = insts
                .iter()
                .rev()
                .find_map(|inst| destination(self.function, inst));
            self.falls_to[from] = last.filter(|&next| self.has_edge(from, next));
            if last.is_some() {
                self.remove_bundles(from, |function, inst| destination(function, inst) == last);
            }
        }
    }

    /// Drops a block from the layout. Edges into it are cut.
    pub fn remove(&mut self, block: BlockId, heir: Option<BlockId>) {
        for next in self.function.blocks[block].succs().collect::<Vec<_>>() {
            self.unlink(block, next);
        }
        self.preds(block)
            .into_iter()
            .for_each(|pred| self.cut(pred, block));
        self.falls_to[block] = None;
        self.removed[block] = Some(Heir(heir));
    }

    /// Whether direct branches alone say where control goes from the block.
    pub fn has_plain_exits(&self, block: BlockId) -> bool {
        !self.function.blocks[block]
            .insts
            .iter()
            .any(|inst| is_indirect_exit(self.function, inst))
    }

    pub fn layout(&self) -> Vec<BlockId> {
        self.function
            .blocks
            .indices()
            .filter(|&block| !self.is_removed(block))
            .collect()
    }

    pub fn close(self) {
        let order = self.layout();
        self.close_as(&order);
    }

    /// Lays the blocks out as `order`, which holds all that were not removed.
    pub fn close_as(mut self, order: &[BlockId]) {
        for (position, &block) in order.iter().enumerate() {
            self.restore_fall_through(block, order.get(position + 1).copied());
        }
        if order.len() < self.function.blocks.len() {
            self.forget_removed(order);
        }
        // On entering the function, the PHIs of a new entry block have no input.
        if let Some(&entry) = order.first().filter(|&&entry| entry != 0) {
            self.phis(entry)
                .iter_mut()
                .for_each(|phi| phi.operands.truncate(1));
        }
        self.function.reorder_blocks(order);
        for id in self.function.blocks.indices() {
            define_empty_phis(self.function, id);
            let inferred = self.function.inferred_successors(id);
            let block = &mut self.function.blocks[id];
            block.lists_successors |= !block.succs().eq(inferred);
        }
    }

    fn restore_fall_through(&mut self, block: BlockId, next: Option<BlockId>) {
        while let Some(wanted) = self.falls_to[block].filter(|&wanted| Some(wanted) != next) {
            match self.models.jump(wanted) {
                Some(jump) => return self.function.blocks[block].insts.push(jump),
                None => self.cut(block, wanted),
            }
        }
    }

    /// Removes what still names a removed block: its address, or an entry of a jump table.
    fn forget_removed(&mut self, order: &[BlockId]) {
        let removed = self.removed.clone();
        let names_removed = |inst: &Inst| inst.named_blocks().any(|it| removed[it].is_some());
        order
            .iter()
            .for_each(|&block| self.remove_bundles(block, |_, inst| names_removed(inst)));

        let mut heirs = FxHashMap::default();
        for block in removed.indices().filter(|&block| removed[block].is_some()) {
            let line = std::iter::successors(Some(block), |&it| removed[it]?.0).take(removed.len());
            let heir = line.last().filter(|&last| removed[last].is_none());
            heirs.insert(
                self.function.blocks[block].number,
                heir.map(|heir| self.function.blocks[heir].number),
            );
        }
        redirect_blocks(self.function, |number| match heirs.get(&number) {
            None => Fate::Stays,
            Some(None) => Fate::Goes,
            Some(&Some(heir)) => Fate::MovesTo(heir),
        });
    }
}

fn fall_through(function: &Function, block: BlockId) -> Option<BlockId> {
    let next = block + 1;
    if !flow::successors(function, block).contains(&next)
        || function.blocks[next].has_attribute("landing-pad")
    {
        return None;
    }
    let last = function.blocks[block].last_bundle();
    let stops = |inst: &Inst| is_barrier(function, inst) && !is_predicated(function, inst);
    (!last.iter().any(stops)).then_some(next)
}

/// A PHI that lost all its inputs becomes an undefined value.
fn define_empty_phis(function: &mut Function, block: BlockId) {
    let count = function.blocks[block].phi_count();
    let phis = &mut function.blocks[block].insts[..count];
    for phi in phis.iter_mut().filter(|phi| phi.operands.len() == 1) {
        phi.opcode = if phi.opcode == op::G_PHI {
            op::G_IMPLICIT_DEF
        } else {
            op::IMPLICIT_DEF
        };
        phi.regs_mut()
            .for_each(|def| def.flags.remove(RegFlags::EARLY_CLOBBER));
    }
    phis.sort_by_key(|inst| !inst.is_phi());
}
