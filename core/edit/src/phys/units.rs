//! Physical registers as sets of units, from the table or from guesses.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{Function, Inst, LiveIn, PhysReg, RegOperand, Reserved, Target, Unit};
use mirfuzz_target::HasArch;
use mirfuzz_verify::reservation_varies;
use rustc_hash::FxHashSet;

use super::{Guesses, mentioned, sorted};

pub(super) struct Units<'a> {
    target: Option<&'static Target>,
    reserved: Reserved,
    /// Registers that the table reserves because its processor lacks them, as gfx900 lacks `$agpr0`.
    /// A function that names them is for another processor, which tracks them.
    foreign: FxHashSet<PhysReg>,
    guesses: &'a Guesses,
    /// Guessed units follow those of the table.
    first_guessed: usize,
    /// The function may have a frame pointer, which is reserved.
    may_have_frame: bool,
    /// Callee-saved registers that the function does not save are live everywhere.
    saves_registers: bool,
}

impl<'a> Units<'a> {
    pub fn new(function: &Function, guesses: &'a Guesses) -> Self {
        let target = function.target();
        let is_save_slot = |fields: &mirfuzz_ir::Mapping| {
            fields
                .text("callee-saved-register")
                .is_some_and(|name| !name.is_empty())
        };
        Self {
            target,
            reserved: Reserved::new(function),
            foreign: foreign_registers(function),
            guesses,
            first_guessed: target.map_or(0, Target::unit_count),
            may_have_frame: function.properties.get("frameInfo").is_some(),
            saves_registers: function
                .stack
                .iter()
                .any(|object| is_save_slot(&object.fields)),
        }
    }

    /// The empty set, with room for every unit.
    pub fn none(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.first_guessed + self.guesses.units.len())
    }

    pub fn all(&self) -> FixedBitSet {
        let mut all = self.none();
        all.insert_range(..);
        all
    }

    fn guessed(&self, reg: PhysReg) -> Option<usize> {
        self.guesses
            .units
            .get(&reg)
            .map(|unit| self.first_guessed + unit)
    }

    pub fn of(&self, reg: PhysReg) -> impl Iterator<Item = usize> + use<> {
        let known = self.target.map_or(&[][..], |target| target.unit_lanes(reg));
        let guessed = if known.is_empty() {
            self.guessed(reg)
        } else {
            None
        };
        known.iter().map(|(unit, _)| unit.index()).chain(guessed)
    }

    /// The units of an operand; none unless it names a physical register.
    pub fn named_by(&self, operand: &RegOperand) -> impl Iterator<Item = usize> + use<> {
        operand
            .reg
            .phys()
            .map(|reg| self.of(reg))
            .into_iter()
            .flatten()
    }

    pub fn listed(&self, live_in: &LiveIn) -> impl Iterator<Item = usize> + use<> {
        let LiveIn { reg, lanes } = *live_in;
        let known = self
            .target
            .into_iter()
            .flat_map(move |target| target.units_in(reg, lanes));
        known.map(Unit::index).chain(self.guessed(reg))
    }

    /// Whether a read of the register needs it to be live.
    pub fn is_tracked(&self, reg: PhysReg) -> bool {
        let known = match self.target.and_then(|target| target.reg(reg)) {
            Some(info) if self.guesses.learnt => !info.constant,
            Some(info) => {
                !(info.constant
                    || info.frame_reserved && self.may_have_frame
                    || info.callee_saved && self.saves_registers)
            }
            None => self.guessed(reg).is_some(),
        };
        let is_reserved = self.reserved.contains(reg) && !self.foreign.contains(&reg);
        known && !is_reserved && !self.guesses.trusted.contains(&reg)
    }

    pub fn covers(&self, whole: PhysReg, part: PhysReg) -> bool {
        self.target.is_some_and(|target| target.covers(whole, part))
    }

    /// Removes from `set` what the register masks of `inst` clobber.
    pub fn clobber(&self, inst: &Inst, set: &mut FixedBitSet) {
        for mask in inst.reg_masks() {
            match (
                self.target.and_then(|target| target.preserved_units(mask)),
                &self.guesses.survivors,
            ) {
                (Some(preserved), _) => set.intersect_with(&preserved),
                (None, Some(survivors)) => set.intersect_with(survivors),
                (None, None) => {}
            }
        }
    }

    /// What the caller expects back, once the prologue exists.
    pub fn callee_saved(&self, function: &Function) -> FixedBitSet {
        let mut units = self.none();
        if let Some(target) = self.target.filter(|_| self.saves_registers) {
            let saved = mentioned(function)
                .filter(|&reg| target.reg(reg).is_some_and(|info| info.callee_saved));
            units.extend(saved.flat_map(|reg| self.of(reg)));
        }
        units
    }

    /// The units that may be live into a block other than the entry. While a function has PHIs,
    /// LLVM allows that only for registers that it does not allocate.
    pub fn may_cross_blocks(&self, function: &Function) -> FixedBitSet {
        let mut units = self.all();
        if function.properties.flag("noPhis") == Some(false) || function.insts().any(Inst::is_phi) {
            let classes = self.target.map_or(&[][..], |target| &target.classes().raw);
            for reg in sorted(mentioned(function)) {
                if classes
                    .iter()
                    .any(|class| class.allocatable && class.contains(reg))
                {
                    self.of(reg).for_each(|unit| units.remove(unit));
                }
            }
            units.remove_range(self.first_guessed..);
        }
        units
    }

    /// Names for live-in lists: `regs`, largest first, and then their parts. A tuple that the
    /// function does not mention may not exist in its release, so no part is one.
    pub fn with_parts(&self, mut regs: Vec<PhysReg>) -> Vec<PhysReg> {
        let info = |reg| self.target.and_then(|target| target.reg(reg));
        // Tuples are named after their members, as in `$sgpr0_sgpr1` and `$d0_d1`.
        let is_tuple = |name: &str| {
            name.split_once('_').is_some_and(|(first, rest)| {
                first.get(..1) == rest.get(..1) && first.ends_with(|c: char| c.is_ascii_digit())
            })
        };
        let is_plain = |&part: &PhysReg| {
            info(part).is_some_and(|info| !info.artificial && !is_tuple(&info.name))
        };
        let parts = regs
            .iter()
            .filter_map(|&reg| info(reg))
            .flat_map(|info| &info.sub_regs);
        let mut parts = sorted(parts.map(|&(_, part)| part).filter(is_plain));
        for names in [&mut regs, &mut parts] {
            names.retain(|&reg| self.of(reg).next().is_some());
            names.sort_by_key(|&reg| {
                Reverse((self.of(reg).count(), info(reg).map(|info| info.bits)))
            });
        }
        [regs, parts].concat()
    }
}

fn foreign_registers(function: &Function) -> FxHashSet<PhysReg> {
    let Some(target) = function
        .target()
        .filter(|_| function.description().is_some())
    else {
        return FxHashSet::default();
    };
    let is_reserved = |reg: &PhysReg| target.reg(*reg).is_some_and(|info| info.reserved);
    let mut regs: FxHashSet<_> = mentioned(function).filter(is_reserved).collect();
    regs.retain(|&reg| {
        let mut classes = target.classes().iter();
        reservation_varies(function, reg)
            && classes.any(|class| class.allocatable && class.contains(reg))
    });
    regs
}
