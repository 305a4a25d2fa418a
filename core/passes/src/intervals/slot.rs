//! Slot indexes: the points of a function in layout order.

use std::fmt;

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, Cfg, Function, Inst};
use smallvec::SmallVec;

/// A point in a function. Each block label and each bundle has four in a row: the one before it,
/// its early-clobber defs, its reads and other defs, and the one after it.
///
/// Debug instructions have none, so that they cannot sway a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u64);

/// The room between two neighbours, for what a pass inserts.
const GAP_BITS: u32 = 40;
const PHASES: u64 = 3;

impl Slot {
    /// The slot before the label or bundle at `position` of a function that nobody has edited.
    pub fn at(position: usize) -> Self {
        Self((position as u64) << GAP_BITS)
    }

    /// The inverse of [`Self::at`]; `None` for inserted code.
    pub fn position(self) -> Option<usize> {
        let position = (self.0 >> GAP_BITS) as usize;
        (Self::at(position) == self.before()).then_some(position)
    }

    pub fn before(self) -> Self {
        Self(self.0 & !PHASES)
    }

    pub fn early(self) -> Self {
        Self(self.before().0 + 1)
    }

    pub fn register(self) -> Self {
        Self(self.before().0 + 2)
    }

    pub fn after(self) -> Self {
        Self(self.0 | PHASES)
    }

    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// For a value or the end of a segment: whether it is at a label, not at an instruction.
    pub fn is_boundary(self) -> bool {
        self == self.before()
    }

    /// The same phase of the instruction at `other`.
    pub fn moved_to(self, other: Self) -> Self {
        Self(other.before().0 | (self.0 & PHASES))
    }

    /// In instructions of the unedited function.
    pub fn distance_to(self, later: Self) -> f32 {
        (later.0 - self.0) as f32 / (1u64 << GAP_BITS) as f32
    }

    /// Whether only a few more insertions can be nested between the two.
    pub fn is_near(self, next: Self) -> bool {
        next.0 - self.0 < 1 << (GAP_BITS / 2)
    }

    /// Evenly spaced slots between an instruction of the unedited function and the next.
    pub fn spread(self, count: usize) -> impl Iterator<Item = Self> {
        let step = Self((1 << GAP_BITS) / (count as u64 + 1)).before().0;
        (1..=count as u64).map(move |index| Self(self.0 + index * step))
    }

    /// Two free slots between neighbours, one near each. Taking the one far from an instruction
    /// leaves room for the many spills or reloads that it may need.
    pub fn room_until(self, next: Self) -> Option<(Self, Self)> {
        let gap = next.0 - self.0;
        let step = Self((gap / 32).max(PHASES + 1)).before().0;
        (step < gap).then(|| (Self(self.0 + step), Self(next.0 - step)))
    }
}

/// As LLVM prints them: the position, then `B`, `e`, `r` or `d`.
impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phase = ['B', 'e', 'r', 'd'][(self.0 & PHASES) as usize];
        write!(out, "{}{phase}", self.0 >> GAP_BITS)
    }
}

pub fn has_slot(bundle: &[Inst]) -> bool {
    !bundle.iter().all(Inst::is_debug)
}

/// Where the blocks lie among the slots, and how they are linked. No pass here changes that.
pub struct Layout {
    /// One more than there are blocks: the last is the end of the function.
    starts: IndexVec<BlockId, Slot>,
    pub preds: IndexVec<BlockId, SmallVec<[BlockId; 4]>>,
}

impl Layout {
    pub fn new(function: &Function) -> Self {
        let mut starts = IndexVec::with_capacity(function.blocks.len() + 1);
        let mut position = 0;
        for block in &function.blocks {
            starts.push(Slot::at(position));
            position += 1 + block.bundles().filter(|bundle| has_slot(bundle)).count();
        }
        starts.push(Slot::at(position));
        Self {
            starts,
            preds: Cfg::new(function).preds,
        }
    }

    pub fn start(&self, block: BlockId) -> Slot {
        self.starts[block]
    }

    pub fn end(&self, block: BlockId) -> Slot {
        self.starts[block + 1]
    }

    pub fn function_end(&self) -> Slot {
        self.starts[self.preds.len_idx()]
    }

    pub fn block_at(&self, slot: Slot) -> BlockId {
        BlockId::new(self.starts.raw.partition_point(|&start| start <= slot) - 1)
    }

    /// The blocks whose label lies in `start..end`.
    pub fn entered(&self, start: Slot, end: Slot) -> impl Iterator<Item = BlockId> + '_ {
        let first = self.starts.raw.partition_point(|&label| label < start);
        let blocks = (first..self.preds.len()).map(BlockId::new);
        blocks.take_while(move |&block| self.starts[block] < end)
    }

    /// Whether control can arrive other than from a predecessor.
    pub fn is_root(&self, block: BlockId) -> bool {
        block.index() == 0 || self.preds[block].is_empty()
    }

    /// An estimate of loop nesting: how many backward branches, to distinct blocks, span each block.
    pub fn loop_depths(&self) -> IndexVec<BlockId, i32> {
        let mut depths = index_vec![0; self.starts.len()];
        for (header, preds) in self.preds.iter_enumerated() {
            if let Some(&latch) = preds.last().filter(|&&latch| latch >= header) {
                depths[header] += 1;
                depths[latch + 1] -= 1;
            }
        }
        let mut depth = 0;
        for change in &mut depths {
            depth += *change;
            *change = depth;
        }
        depths
    }
}
