//! Choosing what to read and where to write.

use mirfuzz_ir::{LaneMask, Operand, PhysReg, Reg, RegFlags, RegOperand, VReg, inst, op};

use super::Feature;
use super::builder::Builder;
use super::dice::rotated;
use super::palette::{KindId, Part};
use super::pool::{Content, Guard, Place, Variable};

/// What a reader asks of its operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// A def reaches it.
    Reached,
    /// Some lane may hold a value.
    Data,
    /// Every lane holds a value on every path.
    Value,
}

impl Variable {
    pub fn offers(&self, part: &Part, need: Need) -> bool {
        let is_live = match self.reg {
            Reg::Phys(_) => self.reached.contains(part.lanes),
            _ => self.reached.overlaps(part.lanes),
        };
        is_live
            && match need {
                Need::Reached => true,
                Need::Data => self.content.maybe.overlaps(part.lanes),
                Need::Value => self.content.surely.contains(part.lanes),
            }
    }
}

impl Builder<'_, '_> {
    pub fn whole(&self, reg: Reg, kind: KindId) -> Place {
        Place {
            reg,
            kind,
            part: &self.kind(kind).whole,
        }
    }

    /// One of the sizes that this case uses.
    pub fn any_kind(&mut self) -> KindId {
        self.dice
            .pick(&self.style.kinds)
            .copied()
            .unwrap_or_default()
    }

    /// A part of a variable that fits `kind` and passes `test`. Recent variables are likelier.
    pub fn find(&mut self, kind: KindId, test: impl Fn(&Variable, &Part) -> bool) -> Option<Place> {
        let count = self.pool.0.len();
        let skipped = self.dice.below(count * 3 / 2).saturating_sub(count / 2);
        let turn = self.dice.below(256);
        let (older, newer) = self.pool.0.split_at(count - skipped);
        older
            .iter()
            .rev()
            .chain(newer.iter().rev())
            .find_map(|variable| {
                let views = &self.kind(variable.kind).views[kind];
                let part =
                    rotated(views, (turn * views.len()) >> 8).find(|part| test(variable, part))?;
                Some(Place {
                    reg: variable.reg,
                    kind: variable.kind,
                    part,
                })
            })
    }

    /// Something to read, defined on the spot if the pool has nothing.
    pub fn source(&mut self, kind: KindId, need: Need) -> Option<Place> {
        let place = self.find(kind, |variable, part| variable.offers(part, need));
        let place = place.or_else(|| self.produce(kind))?;
        self.busy.push(place.reg);
        Some(place)
    }

    /// An operand for which any value will do, or none at all.
    pub fn loose_operand(&mut self, kind: KindId) -> Option<(RegOperand, Content)> {
        let need = match self.dice.below(16) {
            14 | 15 if self.allows(Feature::UndefRead) => {
                return Some((self.undef_operand(kind)?, Content::UNDEFINED));
            }
            13 => Need::Reached,
            _ => Need::Data,
        };
        let place = self.source(kind, need)?;
        Some(self.read(place))
    }

    /// An `undef` read, of a register that is live or of a blank one.
    pub fn undef_operand(&mut self, kind: KindId) -> Option<RegOperand> {
        let known = if self.dice.chance(60) {
            self.find(kind, |_, _| true)
        } else {
            None
        };
        let operand = match known {
            Some(place) => self.operand(place),
            None if self.is_allocated() => {
                RegOperand::read(*self.dice.pick(&self.kind(kind).regs)?)
            }
            None => RegOperand::read(self.blank_register(kind)),
        };
        Some(operand.with(RegFlags::UNDEF))
    }

    /// A virtual register without a value. Passes on SSA form expect even that to have a def.
    pub fn blank_register(&mut self, kind: KindId) -> VReg {
        let reg = self.function.new_vreg(self.kind(kind).class);
        if self.is_ssa() {
            self.push(inst!(op::IMPLICIT_DEF, RegOperand::def(reg)));
        }
        reg
    }

    pub fn operand(&self, place: Place) -> RegOperand {
        match place.reg {
            Reg::Phys(reg) => {
                let mut operand =
                    RegOperand::read(self.palette.target.part(reg, place.part.sub).unwrap_or(reg));
                operand
                    .flags
                    .set(RegFlags::RENAMABLE, self.allows(Feature::Renamable));
                operand
            }
            reg => RegOperand::read(reg).with_sub(place.part.sub),
        }
    }

    /// Registers outside the pool belong to recipes, and hold values.
    pub fn read(&mut self, place: Place) -> (RegOperand, Content) {
        self.busy.push(place.reg);
        let content = self
            .pool
            .get_mut(place.reg)
            .map_or(Content::DEFINED, |variable| {
                variable.unread -= place.part.lanes;
                variable.content.of_part(place.part, self.palette.target)
            });
        (self.operand(place), content)
    }

    /// Whether a part may be overwritten with `content`, keeping the rest.
    pub fn overwrite_test(&self, content: Content) -> impl Fn(&Variable, &Part) -> bool + use<> {
        let takes_parts = self.is_allocated() || self.allows(Feature::PartialDef);
        move |variable, part| {
            !variable.guard.frozen
                && (content.is_defined() || !variable.guard.kept.overlaps(part.lanes))
                && (part.sub.is_none() || takes_parts && !part.clears_rest)
        }
    }

    /// Where a result goes. With `apart`, not into anything that the statement has touched.
    pub fn destination(&mut self, kind: KindId, content: Content, apart: bool) -> Option<Place> {
        if self.is_ssa() {
            return self.fresh(kind);
        }
        if self.dice.chance(self.style.reuse) {
            let (busy, may_overwrite) =
                (std::mem::take(&mut self.busy), self.overwrite_test(content));
            let wastes = self.dice.chance(30);
            let place = self.find(kind, |variable, part| {
                may_overwrite(variable, part)
                    && (wastes || !variable.unread.overlaps(part.lanes))
                    && !(apart && busy.contains(&variable.reg))
            });
            self.busy = busy;
            if place.is_some() {
                return place;
            }
        }
        if (self.is_allocated() || self.allows(Feature::UndefDef)) && self.dice.chance(35) {
            let wider = self.any_kind();
            let wider = *self.dice.pick(&self.kind(wider).narrower)?;
            if let Some(part) = self.dice.pick(&self.kind(wider).views[kind]) {
                return Some(Place {
                    part,
                    ..self.fresh_exactly(wider)?
                });
            }
        }
        self.fresh(kind)
    }

    /// The def operand for writing `content` to `place`, which joins the pool.
    pub fn write(&mut self, place: Place, content: Content) -> RegOperand {
        let mut def = self.operand(place).with(RegFlags::DEF);
        let old = self.pool.take(place.reg);
        let mut variable = old.unwrap_or(Variable {
            reg: place.reg,
            kind: place.kind,
            reached: LaneMask::NONE,
            content: Content::UNDEFINED,
            guard: Guard::default(),
            unread: LaneMask::NONE,
            is_copy: false,
        });
        if place.part.sub.is_some() && old.is_none() {
            if self.is_allocated() {
                // So that the whole may be read, and nothing that it held before shows through.
                self.push(inst!(op::IMPLICIT_DEF, RegOperand::def(place.reg)));
                variable.reached = self.kind(place.kind).whole.lanes;
            } else {
                def = def.with(RegFlags::UNDEF);
            }
        }
        self.left_ssa |= def.sub.is_some();
        self.busy.push(place.reg);
        let content = variable
            .content
            .with_part(place.part, content, self.palette.target);
        self.pool.0.push(Variable {
            reached: variable.reached | place.part.lanes,
            content,
            unread: (variable.unread | place.part.lanes) & content.maybe,
            is_copy: false,
            ..variable
        });
        def
    }

    pub fn copy_into(&mut self, place: Place, source: RegOperand, content: Content) {
        let def = self.write(place, content);
        let mut copy = inst!(op::COPY, def, source);
        if self.is_allocated() && place.part.sub.is_some() && self.dice.chance(30) {
            // How the rewriter says that the other lanes stay.
            let whole = RegOperand::read(place.reg).implicit();
            copy.operands
                .extend([whole, whole.with(RegFlags::DEF)].map(Operand::from));
        }
        self.push(copy);
        if let Some(variable) = self.pool.0.last_mut() {
            variable.is_copy = true;
        }
    }

    /// A new variable that fits `kind`. It joins the pool when it is written.
    pub fn fresh(&mut self, kind: KindId) -> Option<Place> {
        let kind = *self.dice.pick(&self.kind(kind).narrower)?;
        self.fresh_exactly(kind)
    }

    pub fn fresh_exactly(&mut self, kind: KindId) -> Option<Place> {
        let info = self.kind(kind);
        let reg = if self.is_allocated() {
            let start = self.dice.below(info.regs.len());
            self.allocate(&info.regs, start)?.into()
        } else {
            self.function.new_vreg(info.class).into()
        };
        self.busy.push(reg);
        Some(self.whole(reg, kind))
    }

    /// A register outside the pool that nothing overwrites until [`Self::pinned`] is cut back.
    pub fn lasting(&mut self, kind: KindId) -> Place {
        let info = self.kind(kind);
        if !self.is_allocated() {
            let reg = self.function.new_vreg(info.class);
            return self.whole(reg.into(), kind);
        }
        // At worst it takes the register of an operand that its own def reads.
        let reg = self.allocate(&info.lasting_regs, 0).or_else(|| {
            self.busy.clear();
            self.allocate(&info.lasting_regs, 0)
        });
        let reg = reg.expect("nesting is too shallow to use them up");
        self.pinned.push(reg);
        self.whole(reg.into(), kind)
    }

    /// Takes one of `regs`, if possible without pushing out a variable that still matters.
    fn allocate(&mut self, regs: &[PhysReg], start: usize) -> Option<PhysReg> {
        let target = self.palette.target;
        let is_free = |reg: PhysReg| {
            let taken = self.busy.iter().filter_map(|busy| busy.phys());
            !taken
                .chain(self.pinned.iter().copied())
                .any(|other| target.overlap(reg, other))
        };
        let is_harmless = |reg: PhysReg| {
            let matters =
                |variable: &&Variable| variable.is_unread() || !variable.guard.kept.is_empty();
            let mut precious = self
                .pool
                .0
                .iter()
                .filter(matters)
                .filter_map(|held| held.reg.phys());
            !precious.any(|other| target.overlap(reg, other))
        };
        let candidates = || rotated(regs, start).copied().filter(|&reg| is_free(reg));
        let reg = candidates()
            .find(|&reg| is_harmless(reg))
            .or_else(|| candidates().next())?;
        self.retire(reg);
        Some(reg)
    }

    /// Forgets the variables that live in a register about to be overwritten.
    pub fn retire(&mut self, reg: PhysReg) {
        let target = self.palette.target;
        self.pool.0.retain(|variable| {
            variable
                .reg
                .phys()
                .is_none_or(|own| !target.overlap(own, reg))
        });
    }
}
