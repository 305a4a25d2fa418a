//! Sets of live physical registers, and the walk that takes one through a block.

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{Block, Operand, PhysReg, RegMask, Target};
use rustc_hash::FxHashSet;

use super::{is_debug, physical, reads_from_outside};

/// One way to keep track of what is live.
pub(super) trait LiveSet {
    fn insert(&mut self, reg: PhysReg);
    fn remove(&mut self, reg: PhysReg);
    fn clobber(&mut self, mask: &RegMask);
    fn has_part_of(&self, reg: PhysReg) -> bool;
}

#[derive(Clone)]
pub(super) struct Units<'a> {
    pub target: &'a Target,
    pub set: FixedBitSet,
}

impl<'a> Units<'a> {
    pub fn none(target: &'a Target) -> Self {
        let set = FixedBitSet::with_capacity(target.unit_count());
        Self { target, set }
    }
}

impl LiveSet for Units<'_> {
    fn insert(&mut self, reg: PhysReg) {
        self.target
            .units(reg)
            .for_each(|unit| self.set.insert(unit.index()));
    }

    fn remove(&mut self, reg: PhysReg) {
        self.target
            .units(reg)
            .for_each(|unit| self.set.remove(unit.index()));
    }

    fn clobber(&mut self, mask: &RegMask) {
        if let Some(preserved) = self.target.preserved_units(mask) {
            self.set.intersect_with(&preserved);
        }
    }

    fn has_part_of(&self, reg: PhysReg) -> bool {
        self.target
            .units(reg)
            .any(|unit| self.set.contains(unit.index()))
    }
}

/// Without a table, each name stands alone.
pub(super) struct Registers<'a> {
    pub target: Option<&'a Target>,
    pub set: FxHashSet<PhysReg>,
}

fn with_parts(target: Option<&Target>, reg: PhysReg) -> impl Iterator<Item = PhysReg> {
    let parts = target
        .and_then(|target| target.reg(reg))
        .map_or(&[][..], |info| &info.sub_regs);
    parts.iter().map(|&(_, part)| part).chain([reg])
}

impl LiveSet for Registers<'_> {
    fn insert(&mut self, reg: PhysReg) {
        self.set.extend(with_parts(self.target, reg));
    }

    fn remove(&mut self, reg: PhysReg) {
        with_parts(self.target, reg).for_each(|part| _ = self.set.remove(&part));
    }

    fn clobber(&mut self, mask: &RegMask) {
        match (
            mask,
            self.target.and_then(|target| target.preserved_regs(mask)),
        ) {
            (RegMask::Named(_), Some(sorted)) => {
                self.set.retain(|reg| sorted.binary_search(reg).is_ok())
            }
            (RegMask::Custom(_), Some(listed)) => self.set.retain(|reg| listed.contains(reg)),
            (_, None) => {}
        }
    }

    fn has_part_of(&self, reg: PhysReg) -> bool {
        with_parts(self.target, reg).any(|part| self.set.contains(&part))
    }
}

/// A read of a register of which nothing is live.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Miss {
    pub index: usize,
    pub position: usize,
    pub reg: PhysReg,
}

/// Takes `live` from the top of the block to its bottom, a whole bundle at a time, as LLVM does:
/// all its reads from outside, then all its kills, then all its defs.
pub(super) fn walk(block: &Block, live: &mut impl LiveSet, mut missed: impl FnMut(Miss)) {
    let mut index = 0;
    for bundle in block.bundles() {
        let (mut ends, mut defines) = (false, false);
        for inst in bundle {
            for (position, operand) in inst.operands.iter().enumerate() {
                match operand {
                    Operand::Reg(operand) if !is_debug(inst, operand) => {
                        let Some(reg) = operand.reg.phys() else {
                            continue;
                        };
                        if reads_from_outside(operand) && !live.has_part_of(reg) {
                            missed(Miss {
                                index,
                                position,
                                reg,
                            });
                        }
                        ends |= operand.is_killed() || operand.is_dead();
                        defines |= operand.is_def();
                    }
                    Operand::RegMask(_) => ends = true,
                    _ => {}
                }
            }
            index += 1;
        }
        for inst in bundle.iter().take_while(|_| ends) {
            inst.reg_masks().for_each(|mask| live.clobber(mask));
            for (_, reg, operand) in physical(inst) {
                if operand.is_dead() || (operand.is_killed() && reads_from_outside(operand)) {
                    live.remove(reg);
                }
            }
        }
        for (_, reg, operand) in bundle.iter().take_while(|_| defines).flat_map(physical) {
            if operand.is_def() && !operand.is_dead() {
                live.insert(reg);
            }
        }
    }
}
