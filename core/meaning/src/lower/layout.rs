//! Which cells a register has, and where its sub-registers lie among them.
//!
//! The offsets in LLVM's tables are not reliable for tuples, so places follow from how the
//! physical registers nest.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use mirfuzz_ir::target::RegInfo;
use mirfuzz_ir::{ClassId, PhysReg, SubRegIdx, Target, Unit};
use mirfuzz_target::{Arch, HasArch};
use smallvec::SmallVec;

use crate::program::Bits;

/// Matrix registers are larger, and have no parts that need more.
const MAX_OWN_CELLS: u32 = 64;

pub struct Layouts {
    pub target: &'static Target,
    pub cell_bits: u32,
    /// The index of the low half of a general register, where a write to it zeroes the top half.
    pub low_half: Option<SubRegIdx>,
    pub exec: Option<PhysReg>,
    regs: Vec<OnceLock<Box<RegLayout>>>,
    classes: Vec<OnceLock<ClassLayout>>,
}

#[derive(Default)]
pub struct RegLayout {
    /// Lowest first.
    pub cells: Vec<Bits>,
    /// The cells that a real write also zeroes.
    pub top_half: Vec<Bits>,
    /// The units that stand for the cells that this register owns.
    pub own_units: Vec<Unit>,
    pub vector: bool,
    /// Reads as zero and ignores writes.
    pub zero: bool,
    /// Smaller than a cell of a larger register.
    pub too_small: bool,
}

pub struct ClassLayout {
    pub cell_count: usize,
    pub vector: bool,
    parts: Vec<(SubRegIdx, SmallVec<[u16; 8]>)>,
}

impl ClassLayout {
    #[inline]
    pub fn positions(&self, index: SubRegIdx) -> Option<&[u16]> {
        let found = self
            .parts
            .binary_search_by_key(&index, |part| part.0)
            .ok()?;
        Some(&self.parts[found].1)
    }
}

impl Layouts {
    pub fn of(target: &'static Target) -> Arc<Self> {
        static EMBEDDED: [OnceLock<Arc<Layouts>>; Arch::ALL.len()] =
            [const { OnceLock::new() }; Arch::ALL.len()];
        let new = || Arc::new(Self::new(target));
        match target.arch().filter(|arch| arch.target() == target) {
            Some(arch) => EMBEDDED[arch as usize].get_or_init(new).clone(),
            None => new(),
        }
    }

    fn new(target: &'static Target) -> Self {
        let (cell_bits, low_half) = match target.arch() {
            Some(Arch::Amdgpu | Arch::Thumb2) => (32, None),
            Some(Arch::Riscv64) => (16, None),
            Some(Arch::Aarch64) => (8, target.sub_reg_named("sub_32")),
            Some(Arch::X86_64) => (8, target.sub_reg_named("sub_32bit")),
            None => (8, None),
        };
        Self {
            target,
            cell_bits,
            low_half,
            exec: target
                .reg_named("exec")
                .filter(|_| target.arch() == Some(Arch::Amdgpu)),
            regs: target.regs().iter().map(|_| OnceLock::new()).collect(),
            classes: target.classes().iter().map(|_| OnceLock::new()).collect(),
        }
    }

    #[inline]
    pub fn cells_in(&self, bits: u32) -> usize {
        bits.div_ceil(self.cell_bits).max(1) as usize
    }

    #[inline]
    pub fn reg(&self, reg: PhysReg) -> Option<&RegLayout> {
        Some(
            self.regs
                .get(reg.index())?
                .get_or_init(|| Box::new(self.lay_out_reg(reg))),
        )
    }

    #[inline]
    pub fn class(&self, class: ClassId) -> Option<&ClassLayout> {
        Some(
            self.classes
                .get(class.index())?
                .get_or_init(|| self.lay_out_class(class)),
        )
    }

    /// The largest disjoint sub-registers of at least a cell, lowest first.
    fn pieces(&self, reg: PhysReg) -> Vec<PhysReg> {
        let target = self.target;
        let bits = |index: SubRegIdx| target.sub_regs()[index].bits;
        let mut parts = target.regs()[reg].sub_regs.clone();
        parts.retain(|&(index, part)| {
            // The offsets of indexes that TableGen joins from several are not to be trusted.
            let simple = target.sub_regs()[index].name.matches("sub").count() <= 1;
            simple
                && !target.regs()[part].artificial
                && bits(index).is_none_or(|n| n >= self.cell_bits)
        });
        // Of `$q0` and `$d0_d1`, only the first leaves no gap in `$q0_q1`.
        let rank = |info: &RegInfo| (Reverse(info.bits), info.sub_regs.len());
        parts.sort_by_key(|&(_, part)| rank(&target.regs()[part]));
        let mut chosen: Vec<(SubRegIdx, PhysReg)> = Vec::new();
        for (index, part) in parts {
            if !chosen.iter().any(|&(_, other)| target.overlap(part, other)) {
                chosen.push((index, part));
            }
        }
        chosen.sort_by_key(|&(index, _)| {
            let info = &target.sub_regs()[index];
            // AArch64 gives the members of a tuple no offsets, but numbers them.
            (
                info.offset.filter(|_| target.arch() != Some(Arch::Aarch64)),
                &info.name,
            )
        });
        chosen.into_iter().map(|(_, part)| part).collect()
    }

    fn lay_out_reg(&self, reg: PhysReg) -> RegLayout {
        let (target, info) = (self.target, &self.target.regs()[reg]);
        let mut layout = RegLayout {
            own_units: target.units(reg).collect(),
            ..<_>::default()
        };
        let pieces = self.pieces(reg);
        for &piece in &pieces {
            layout
                .cells
                .extend(self.reg(piece).iter().flat_map(|piece| &piece.cells));
            layout
                .own_units
                .retain(|&unit| target.units(piece).all(|other| other != unit));
        }
        if layout.own_units.is_empty() {
            layout.own_units.extend(target.units(reg));
        }
        let own = self.cells_in(info.bits).saturating_sub(layout.cells.len()) as u32;
        if pieces.len() < 2 {
            let indexes = 0..own.min(MAX_OWN_CELLS) as u16;
            layout
                .cells
                .extend(indexes.map(|index| Bits { owner: reg, index }));
        }
        let name = info.name.as_str();
        match target.arch() {
            Some(Arch::Amdgpu) => {
                layout.vector = name.starts_with("vgpr") || name.starts_with("agpr");
                layout.too_small = name.ends_with("_lo16") || name.ends_with("_hi16");
            }
            Some(Arch::Aarch64) => layout.zero = matches!(name, "wzr" | "xzr"),
            Some(Arch::Riscv64) => layout.zero = matches!(name, "x0" | "x0_w" | "x0_h"),
            _ => {}
        }
        if let Some(low_half) = self.low_half {
            let is_whole = |&whole: &PhysReg| {
                target.regs()[whole].bits <= 64 && target.part(whole, low_half) == Some(reg)
            };
            if let Some(owner) = target.regs().indices().find(is_whole) {
                let indexes = 0..self.cells_in(32) as u16;
                layout
                    .top_half
                    .extend(indexes.map(|index| Bits { owner, index }));
            }
        }
        layout
    }

    fn lay_out_class(&self, class: ClassId) -> ClassLayout {
        let info = &self.target.classes()[class];
        let mut layout = ClassLayout {
            cell_count: self.cells_in(info.bits),
            vector: false,
            parts: Vec::new(),
        };
        let Some(&model) = info.allocation_order.first().or(info.regs.first()) else {
            return layout;
        };
        let Some(whole) = self.reg(model) else {
            return layout;
        };
        layout.vector = whole.vector;
        layout.cell_count = match info.parts.is_empty() {
            true => layout.cell_count.min(whole.cells.len()),
            false => whole.cells.len(),
        };
        for &(index, part) in &self.target.regs()[model].sub_regs {
            let place = |bits: &Bits| {
                let position = whole.cells.iter().position(|other| other == bits)?;
                (position < layout.cell_count).then_some(position as u16)
            };
            let positions = self
                .reg(part)
                .and_then(|part| part.cells.iter().map(place).collect());
            // An artificial part, such as the top of `$eax`, has no cells of its own.
            let by_offset = || {
                let part = &self.target.sub_regs()[index];
                let first = (part.offset? / self.cell_bits) as usize;
                let cells = first..first + (part.bits? / self.cell_bits) as usize;
                let fits = !cells.is_empty() && cells.end <= layout.cell_count;
                fits.then(|| cells.map(|position| position as u16).collect())
            };
            let artificial = self.target.regs()[part].artificial;
            let positions = if artificial { by_offset() } else { positions };
            layout
                .parts
                .extend(positions.map(|positions| (index, positions)));
        }
        layout
    }
}
