//! Basic blocks.

use std::ops::Range;

use crate::{BlockId, Inst, LaneMask, PhysReg};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    /// The `N` of `bb.N`. It stays when blocks move, because text such as jump tables refers to it.
    pub number: u32,
    /// The IR block's name, as in `bb.0.entry`.
    pub ir_name: Option<String>,
    /// What stands in parentheses after the label, such as `landing-pad` and `align 4`.
    pub attributes: Vec<String>,
    pub successors: Vec<Successor>,
    /// Print `successors:` even where a reader would infer the same list.
    pub lists_successors: bool,
    pub live_ins: Vec<LiveIn>,
    pub insts: Vec<Inst>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Successor {
    pub block: BlockId,
    pub weight: Option<u32>,
}

impl From<BlockId> for Successor {
    fn from(block: BlockId) -> Self {
        Self {
            block,
            weight: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LiveIn {
    pub reg: PhysReg,
    /// [`LaneMask::ALL`] unless the text gives a mask.
    pub lanes: LaneMask,
}

impl From<PhysReg> for LiveIn {
    fn from(reg: PhysReg) -> Self {
        Self {
            reg,
            lanes: LaneMask::ALL,
        }
    }
}

impl Block {
    #[inline]
    pub fn succs(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + '_ {
        self.successors.iter().map(|successor| successor.block)
    }

    pub fn add_successor(&mut self, block: BlockId) {
        if !self.succs().any(|known| known == block) {
            self.successors.push(block.into());
        }
    }

    /// Whether an attribute starts with `name`.
    pub fn has_attribute(&self, name: &str) -> bool {
        self.attributes
            .iter()
            .any(|attribute| attribute.starts_with(name))
    }

    /// How many PHIs the block starts with.
    #[inline]
    pub fn phi_count(&self) -> usize {
        self.insts.iter().take_while(|inst| inst.is_phi()).count()
    }

    /// The bundle that holds the instruction, header included. A lone instruction is its own bundle.
    #[inline]
    pub fn bundle_at(&self, index: usize) -> Range<usize> {
        let start = self.insts[..=index]
            .iter()
            .rposition(|inst| !inst.bundled)
            .unwrap_or(0);
        let rest = self.insts[index + 1..]
            .iter()
            .take_while(|inst| inst.bundled)
            .count();
        start..index + 1 + rest
    }

    /// All bundles and lone instructions, in order.
    #[inline]
    pub fn bundles(&self) -> impl DoubleEndedIterator<Item = &[Inst]> {
        self.insts.chunk_by(|_, next| next.bundled)
    }

    /// The last bundle or lone instruction, debug instructions aside; empty if there is none.
    pub fn last_bundle(&self) -> &[Inst] {
        let last = self.bundles().rfind(|bundle| !bundle[0].is_debug());
        last.unwrap_or_default()
    }

    /// The positions of [`Self::bundles`].
    #[inline]
    pub fn bundle_ranges(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.bundles().scan(0, |start, bundle| {
            let range = *start..*start + bundle.len();
            *start = range.end;
            Some(range)
        })
    }
}
