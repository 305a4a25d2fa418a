//! Which cells a register has, and where its sub-registers lie among them.
//!
//! The offsets in LLVM's tables are not reliable for tuples, so places follow from how the
//! physical registers nest.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use mirfuzz_ir::target::RegInfo;
use mirfuzz_ir::{ClassId, Opcode, PhysReg, SubRegIdx, Target, Unit};
use mirfuzz_target::{Arch, HasArch};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::program::Bits;
use crate::targets::Facts;

/// Matrix registers are larger, and have no parts that need more.
const MAX_OWN_CELLS: u32 = 64;
/// The cells that unrelated registers share are numbered from here.
const SHARED_CELLS: u16 = 0x800;

/// A target's [`Facts`] with their names looked up, and its registers cut into cells of one size.
pub struct Layouts {
    pub target: &'static Target,
    pub facts: &'static Facts,
    pub cell_bits: u32,
    pub is_fine: bool,
    pub low_half: Option<SubRegIdx>,
    pub flags: Option<PhysReg>,
    pub link: Option<PhysReg>,
    pub exec: Option<PhysReg>,
    pub truth: Option<PhysReg>,
    /// A target with waves has none that all functions use.
    pub stack_pointer: Option<PhysReg>,
    pub wave_stack: Option<PhysReg>,
    pub bookkeeping: Vec<PhysReg>,
    pub predicator: Option<Opcode>,
    /// A copy that only keeps passes from reassociating.
    pub arithmetic_fence: Option<Opcode>,
    pub truth_class: Option<ClassId>,
    pub whole_wave: Vec<(Opcode, Opcode)>,
    pub stack_borrowers: Vec<Opcode>,
    pub observers: Vec<Opcode>,
    pub markers: Vec<Opcode>,
    pub bank_spills: Vec<Opcode>,
    pub whole_moves: Vec<Opcode>,
    /// For each unit that several registers without parts have, the first of them.
    shared_units: FxHashMap<Unit, PhysReg>,
    small_parts: FxHashSet<PhysReg>,
    regs: Vec<OnceLock<Box<RegLayout>>>,
    classes: Vec<OnceLock<ClassLayout>>,
    nesting: OnceLock<Nesting>,
}

/// How registers are parts of one hardware register.
#[derive(Default)]
struct Nesting {
    /// The cells above a register, up to the top of the widest one whose low part it is.
    above: FxHashMap<PhysReg, Vec<Bits>>,
    /// The widest register of up to 64 bits that has a cell, and the cell's place in it.
    numbers: FxHashMap<Bits, (PhysReg, u32)>,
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
    /// Whether its registers are low halves, so that a real write zeroes a top half.
    pub is_low_half: bool,
    pub too_small: bool,
    pub parts: Vec<(SubRegIdx, SmallVec<[u16; 8]>)>,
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
    /// If `fine`, with the smaller cells that some functions need.
    pub fn of(target: &'static Target, fine: bool) -> Arc<Self> {
        const SIZES: usize = 2;
        const PROCESSORS: usize = 8;
        static EMBEDDED: [OnceLock<Arc<Layouts>>; Arch::ALL.len() * PROCESSORS * SIZES] =
            [const { OnceLock::new() }; Arch::ALL.len() * PROCESSORS * SIZES];
        let new = || Arc::new(Self::new(target, fine));
        let place = target.arch().and_then(|arch| {
            let table = target.table();
            let mut processors = arch.description().processors.iter().take(PROCESSORS);
            let index = processors.position(|it| {
                (it.triple, it.cpu) == (&table.triple, &table.cpu) && it.table() == target
            })?;
            Some((arch as usize * PROCESSORS + index) * SIZES + usize::from(fine))
        });
        place.map_or_else(new, |place| EMBEDDED[place].get_or_init(new).clone())
    }

    fn new(target: &'static Target, fine: bool) -> Self {
        let facts = Facts::of(target);
        let reg = |name: &str| target.reg_named(name);
        let opcodes = |names: &[&str]| {
            names
                .iter()
                .filter_map(|it| target.opcode_named(it))
                .collect()
        };
        let (mut first_owners, mut shared_units) = (FxHashMap::default(), FxHashMap::default());
        for (leaf, info) in target.regs().iter_enumerated() {
            for &(unit, _) in info.units.iter().filter(|_| info.sub_regs.is_empty()) {
                let first = *first_owners.entry(unit).or_insert(leaf);
                shared_units.extend((first != leaf).then_some((unit, first)));
            }
        }
        let cell_bits = if fine {
            facts.fine_cell_bits
        } else {
            facts.cell_bits
        };
        let words = target.regs().iter().filter(|info| {
            cell_bits > facts.fine_cell_bits
                && info.sub_regs.len() <= (cell_bits / facts.fine_cell_bits) as usize
        });
        let parts = words.flat_map(|info| &info.sub_regs);
        let small = parts
            .filter(|&&(index, _)| target.sub_regs()[index].bits == Some(facts.fine_cell_bits));
        Self {
            target,
            facts,
            cell_bits,
            small_parts: small.map(|&(_, part)| part).collect(),
            is_fine: fine,
            low_half: facts.low_half.and_then(|name| target.sub_reg_named(name)),
            flags: facts.flags.and_then(reg),
            link: facts.link.and_then(reg),
            exec: facts.exec.and_then(reg),
            truth: facts.truth.and_then(reg),
            stack_pointer: target
                .table()
                .hooks
                .stack_pointer
                .filter(|_| facts.exec.is_none()),
            wave_stack: facts.wave_stack.and_then(reg),
            bookkeeping: facts
                .bookkeeping
                .iter()
                .filter_map(|name| reg(name))
                .collect(),
            arithmetic_fence: target.opcode_named("ARITH_FENCE"),
            predicator: facts
                .predication
                .and_then(|(name, _)| target.opcode_named(name)),
            truth_class: facts.truth_class.and_then(|name| target.class_named(name)),
            whole_wave: facts
                .whole_wave
                .iter()
                .filter_map(|&(pseudo, real)| {
                    target.opcode_named(pseudo).zip(target.opcode_named(real))
                })
                .collect(),
            stack_borrowers: opcodes(facts.stack_borrowers),
            observers: opcodes(facts.observers),
            markers: opcodes(facts.markers),
            bank_spills: opcodes(facts.bank_spills),
            whole_moves: opcodes(facts.whole_moves),
            shared_units,
            regs: target.regs().iter().map(|_| OnceLock::new()).collect(),
            classes: target.classes().iter().map(|_| OnceLock::new()).collect(),
            nesting: OnceLock::new(),
        }
    }

    fn nesting(&self) -> &Nesting {
        self.nesting.get_or_init(|| {
            let mut nesting = Nesting::default();
            let mut regs: Vec<_> = self
                .target
                .regs()
                .indices()
                .filter(|_| self.facts.nests)
                .collect();
            let cells = |reg| self.reg(reg).map_or(&[][..], |layout| &layout.cells);
            regs.sort_by_key(|&reg| Reverse(cells(reg).len()));
            for whole in regs {
                if let [part] = self.pieces(whole)[..] {
                    let mut above = cells(whole)[cells(part).len()..].to_vec();
                    above.extend(nesting.above.get(&whole).into_iter().flatten());
                    nesting.above.entry(part).or_insert(above);
                }
                if cells(whole).len() <= self.cells_in(64) {
                    for (place, &cell) in (0..).zip(cells(whole)) {
                        nesting
                            .numbers
                            .entry(cell)
                            .or_insert((whole, place * self.cell_bits));
                    }
                }
            }
            nesting
        })
    }

    /// Whether code elsewhere may read a reserved register, other than by a rule of its own.
    pub fn is_global(&self, reg: PhysReg) -> bool {
        let mut followed = [self.stack_pointer, self.exec, self.link]
            .into_iter()
            .flatten();
        !followed.any(|it| self.target.overlap(it, reg))
            && self
                .target
                .reg(reg)
                .is_some_and(|it| !it.constant && !it.frame_reserved)
    }

    /// The cells above a register in its hardware register: the rest of `$z0`, for `$d0`.
    pub fn above(&self, reg: PhysReg) -> &[Bits] {
        self.nesting().above.get(&reg).map_or(&[], Vec::as_slice)
    }

    /// Names the number that a cell is a part of, and gives the cell's lowest bit in it.
    pub fn number_of(&self, cell: Bits) -> (u64, u32) {
        match self.nesting().numbers.get(&cell) {
            Some(&(whole, low)) => (u64::from(whole.raw()) << 32 | 0xffff, low),
            None => (u64::from(cell.owner.raw()) << 32 | u64::from(cell.index), 0),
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

    /// A part of a register that is smaller than a cell, on a target that also has smaller cells.
    fn is_too_small(&self, reg: PhysReg) -> bool {
        self.small_parts.contains(&reg)
    }

    /// The largest disjoint sub-registers of at least a cell, lowest first.
    fn pieces(&self, reg: PhysReg) -> Vec<PhysReg> {
        let target = self.target;
        let mut parts = target.regs()[reg].sub_regs.clone();
        parts.retain(|&(index, part)| {
            // The offsets of indexes that TableGen joins from several are not to be trusted.
            let simple = target.sub_regs()[index].name.matches("sub").count() <= 1;
            simple && !target.regs()[part].artificial && !self.is_too_small(part)
        });
        // `$z0` scales, and so holds more than `$q0`, which has its size.
        let all = parts.clone();
        parts.retain(|&(_, part)| {
            let bits = target.regs()[part].bits;
            !all.iter().any(|&(_, other)| {
                target.regs()[other].bits == bits
                    && target.covers(other, part)
                    && !target.covers(part, other)
            })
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
            (
                info.offset.filter(|_| !self.facts.orders_parts_by_name),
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
        let mut own = self.cells_in(info.bits).saturating_sub(layout.cells.len());
        match pieces[..] {
            // A register that scales is wider than its size says, and has a unit for the rest.
            [_] if own == 0 && !layout.own_units.is_empty() => own = layout.cells.len(),
            [_, _, ..] => own = 0,
            // The flags fit in one cell.
            _ if Some(reg) == self.flags => own = 1,
            _ => {}
        }
        if layout.own_units.is_empty() {
            layout.own_units.extend(target.units(reg));
        }
        let indexes = 0..own.min(MAX_OWN_CELLS as usize) as u16;
        layout
            .cells
            .extend(indexes.map(|index| Bits { owner: reg, index }));
        for unit in target.units(reg).filter(|_| info.sub_regs.is_empty()) {
            layout
                .cells
                .extend(self.shared_units.get(&unit).map(|&owner| Bits {
                    owner,
                    index: SHARED_CELLS + (unit.raw() % u32::from(SHARED_CELLS)) as u16,
                }));
        }
        layout.vector = (self.facts.is_per_thread)(&info.name);
        layout.zero = self.facts.zero.contains(&info.name.as_str());
        layout.too_small = self.is_too_small(reg);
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

    /// The register that stands for all of its class.
    fn model_of(&self, class: ClassId) -> Option<PhysReg> {
        let info = self.target.class(class)?;
        info.allocation_order.first().or(info.regs.first()).copied()
    }

    /// The positions, in a register of the class, of the cells above a part in its hardware register.
    pub fn above_part(&self, class: ClassId, index: SubRegIdx) -> Option<Vec<usize>> {
        let model = self.model_of(class)?;
        let above = self.above(self.target.part(model, Some(index))?);
        let cells = &self.reg(model)?.cells;
        let positions = (0..self.class(class)?.cell_count).filter(|&it| above.contains(&cells[it]));
        Some(positions.collect())
    }

    fn lay_out_class(&self, class: ClassId) -> ClassLayout {
        let info = &self.target.classes()[class];
        let mut layout = ClassLayout {
            cell_count: self.cells_in(info.bits),
            vector: Some(class) == self.truth_class,
            is_low_half: false,
            too_small: false,
            parts: Vec::new(),
        };
        let Some(model) = self.model_of(class) else {
            return layout;
        };
        let Some(whole) = self.reg(model) else {
            return layout;
        };
        layout.vector = whole.vector;
        layout.is_low_half = !whole.top_half.is_empty();
        layout.too_small = whole.too_small;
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
