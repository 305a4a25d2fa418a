//! Sparse dataflow over 64 facts at a time.
//!
//! A caller gives each register or lane of a batch one bit, describes the blocks that mention it,
//! and solves. Only blocks where something is live are visited, and [`Shortcuts`] lead past most of
//! those that the batch does not mention. So what a cell says is complete only for the blocks that
//! the caller described, and for those where control starts.

use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, Cfg, Function};
use smallvec::SmallVec;

use super::Shortcuts;
use super::branches::fallthrough_is_guessed;

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub live_in: u64,
    pub live_out: u64,
    /// What the block supplies itself, so that liveness goes no further up.
    pub supplied: u64,
    /// A second fact, at the block's two ends. It only travels where its bit is live.
    pub top: u64,
    pub bottom: u64,
    /// The marks that cannot pass between `top` and `bottom`.
    pub barrier: u64,
    /// The block that stands for its predecessors, if any.
    source: Option<BlockId>,
    /// Its incoming edges are among [`Flow::live_succs`].
    linked: bool,
    touched: bool,
    queued: bool,
}

pub(super) struct Flow<'a> {
    cfg: &'a Cfg,
    shortcuts: Option<Shortcuts>,
    /// The edges and shortcuts that liveness has followed, forwards.
    live_succs: IndexVec<BlockId, SmallVec<[BlockId; 2]>>,
    cells: IndexVec<BlockId, Cell>,
    touched: Vec<BlockId>,
    /// Taking blocks in layout order, or against it, lets facts travel together.
    queue: BinaryHeap<(isize, BlockId)>,
    /// The blocks whose edge to the next one may not exist, sorted.
    guessed: Vec<BlockId>,
}

/// Whether marks also travel from a block to its predecessors.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spread {
    Forward,
    BothWays,
}

impl<'a> Flow<'a> {
    pub fn new(function: &Function, cfg: &'a Cfg) -> Self {
        let count = function.blocks.len();
        let guessed = function
            .blocks
            .indices()
            .filter(|&id| fallthrough_is_guessed(function, id));
        let guessed: Vec<_> = guessed.collect();
        Self {
            cfg,
            // A shortcut does not tell whether it passes a guessed edge.
            shortcuts: guessed
                .is_empty()
                .then(|| Shortcuts::if_worthwhile(&cfg.preds))
                .flatten(),
            live_succs: index_vec![SmallVec::new(); count],
            cells: index_vec![Cell::default(); count],
            touched: Vec::with_capacity(count),
            queue: BinaryHeap::new(),
            guessed,
        }
    }

    pub fn has_guessed_edges(&self) -> bool {
        !self.guessed.is_empty()
    }

    pub fn get(&self, block: BlockId) -> &Cell {
        &self.cells[block]
    }

    pub fn edit(&mut self, block: BlockId) -> &mut Cell {
        let cell = &mut self.cells[block];
        if !cell.touched {
            cell.touched = true;
            self.touched.push(block);
        }
        cell
    }

    /// The bits that `select` gives for any block that the batch has touched.
    pub fn union(&self, select: impl Fn(BlockId, &Cell) -> u64) -> u64 {
        self.touched
            .iter()
            .fold(0, |bits, &block| bits | select(block, &self.cells[block]))
    }

    /// Ends a batch.
    pub fn clear(&mut self) {
        for block in self.touched.drain(..) {
            self.cells[block] = Cell::default();
            self.live_succs[block].clear();
        }
    }

    /// Replaces the marks of every block that the batch has touched.
    pub fn reset_marks(&mut self, mut reset: impl FnMut(BlockId, &mut Cell)) {
        for &block in &self.touched {
            let cell = &mut self.cells[block];
            (cell.top, cell.bottom, cell.barrier) = (0, 0, 0);
            reset(block, cell);
        }
    }

    fn enqueue(&mut self, block: BlockId, direction: isize) {
        if !std::mem::replace(&mut self.edit(block).queued, true) {
            self.queue
                .push((direction * block.index().cast_signed(), block));
        }
    }

    fn enqueue_where(&mut self, direction: isize, wanted: impl Fn(&Cell) -> bool) {
        for position in 0..self.touched.len() {
            let block = self.touched[position];
            if wanted(&self.cells[block]) {
                self.enqueue(block, direction);
            }
        }
    }

    fn dequeue(&mut self) -> Option<BlockId> {
        let (_, block) = self.queue.pop()?;
        self.cells[block].queued = false;
        Some(block)
    }

    fn link(&mut self, block: BlockId) {
        let source = self.shortcuts.as_ref().and_then(|it| it.source(block));
        self.cells[block].source = source;
        for &pred in preds(self.cfg, block, &source) {
            self.edit(pred);
            self.live_succs[pred].push(block);
        }
    }

    /// Extends `live_in` and `live_out` backwards. Guessed edges are followed only if asked for.
    pub fn solve_liveness(&mut self, follow_guesses: bool) {
        const BACKWARD: isize = 1;
        if let Some(shortcuts) = &mut self.shortcuts {
            shortcuts.set_stops(self.touched.iter().copied());
        }
        self.enqueue_where(BACKWARD, |cell| cell.live_in | cell.live_out != 0);
        while let Some(block) = self.dequeue() {
            let cell = &mut self.cells[block];
            cell.live_in |= cell.live_out & !cell.supplied;
            let wanted = cell.live_in;
            if wanted == 0 {
                continue;
            }
            if !std::mem::replace(&mut cell.linked, true) {
                self.link(block);
            }
            let source = self.cells[block].source;
            for &pred in preds(self.cfg, block, &source) {
                let gained = wanted & !self.cells[pred].live_out;
                let guessed = || pred + 1 == block && self.guessed.binary_search(&pred).is_ok();
                if gained != 0 && (follow_guesses || !guessed()) {
                    self.cells[pred].live_out |= gained;
                    self.enqueue(pred, BACKWARD);
                }
            }
        }
    }

    /// Extends `top` and `bottom` along the edges on which their bits are live.
    pub fn spread_marks(&mut self, spread: Spread) {
        const FORWARD: isize = -1;
        self.enqueue_where(FORWARD, |cell| cell.top | cell.bottom != 0);
        while let Some(block) = self.dequeue() {
            let cell = &mut self.cells[block];
            cell.bottom |= cell.top & !cell.barrier;
            if spread == Spread::BothWays {
                cell.top |= cell.bottom & !cell.barrier & cell.live_in;
            }
            let Cell {
                top,
                bottom,
                source,
                ..
            } = *cell;
            for position in 0..self.live_succs[block].len() {
                let successor = self.live_succs[block][position];
                let cell = &mut self.cells[successor];
                let gained = bottom & cell.live_in & !cell.top;
                if gained != 0 {
                    cell.top |= gained;
                    self.enqueue(successor, FORWARD);
                }
            }
            for &pred in preds(self.cfg, block, &source) {
                if spread == Spread::BothWays && top & !self.cells[pred].bottom != 0 {
                    self.cells[pred].bottom |= top;
                    self.enqueue(pred, FORWARD);
                }
            }
        }
    }
}

fn preds<'a>(cfg: &'a Cfg, block: BlockId, source: &'a Option<BlockId>) -> &'a [BlockId] {
    source
        .as_ref()
        .map_or(&cfg.preds[block], std::slice::from_ref)
}
