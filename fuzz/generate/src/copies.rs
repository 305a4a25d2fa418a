//! Statements that only move values: copies, undefined values and tuples.

use mirfuzz_ir::{Inst, LaneMask, Operand, RegFlags, RegOperand, inst, op};
use smallvec::SmallVec;

use super::Feature;
use super::builder::Builder;
use super::palette::{KindId, Part, Role};
use super::places::Need;
use super::pool::{Content, Place, Variable};

impl Builder<'_, '_> {
    fn copies_parts(&self) -> bool {
        self.is_allocated() || self.allows(Feature::SubRegCopy)
    }

    /// Something for a COPY to read.
    fn copy_source(&mut self, kind: KindId) -> Option<Place> {
        let (parts, chains) = (self.copies_parts(), self.allows(Feature::CopyChain));
        let need = if self.dice.chance(12) {
            Need::Reached
        } else {
            Need::Data
        };
        let found = self.find(kind, |variable, part| {
            variable.offers(part, need)
                && (parts || part.sub.is_none())
                && (chains || !variable.is_copy)
        });
        found.or_else(|| self.produce(kind))
    }

    /// Copies to another variable, and returns where.
    fn copy_operand(
        &mut self,
        kind: KindId,
        source: RegOperand,
        content: Content,
    ) -> Option<Place> {
        let place = if self.copies_parts() {
            self.destination(kind, content, true)
        } else {
            self.fresh(kind)
        }?;
        self.forget_other_lanes(place, content);
        self.copy_into(place, source, content);
        Some(place)
    }

    /// Now and then, makes the coming def of a part an `undef` one.
    fn forget_other_lanes(&mut self, place: Place, content: Content) {
        let is_free = self
            .pool
            .get(place.reg)
            .is_some_and(|old| old.guard.kept.is_empty());
        if place.part.sub.is_some()
            && is_free
            && !content.maybe.is_empty()
            && self.tries(Feature::UndefDef, 8)
        {
            self.pool.take(place.reg);
        }
    }

    pub fn copy(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let source = self.copy_source(kind)?;
        let (source, content) = self.read(source);
        self.copy_operand(kind, source, content).map(drop)
    }

    /// Copies of copies, each of the whole or a part. The first source is often read again.
    pub fn copy_chain(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let first = self.copy_source(kind)?;
        let mut link = first;
        for _ in 0..2 + self.dice.below(2) {
            let (source, content) = self.read(link);
            link = self.copy_operand(link.part.general, source, content)?;
            if link.part.sub.is_none() && self.copies_parts() && self.dice.chance(50) {
                let variable = *self.pool.get(link.reg)?;
                let mut parts = self.dice.rotate(&self.kind(link.kind).parts);
                link.part = parts
                    .find(|part| variable.offers(part, Need::Data))
                    .unwrap_or(link.part);
            }
        }
        Some(())
    }

    pub fn self_copy(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let may_overwrite = self.overwrite_test(Content::DEFINED);
        let parts = self.copies_parts();
        let place = self.find(kind, |variable, part| {
            variable.offers(part, Need::Data)
                && may_overwrite(variable, part)
                && (parts || part.sub.is_none())
        })?;
        let (source, content) = self.read(place);
        self.copy_into(place, source, content);
        Some(())
    }

    /// A copy from one part of a variable to another, which may overlap it.
    pub fn lane_shuffle(&mut self) -> Option<()> {
        let is_source =
            |old: &Variable, part: &Part| part.sub.is_some() && old.offers(part, Need::Data);
        let kinds: SmallVec<[KindId; 16]> = self.dice.rotate(&self.style.kinds).copied().collect();
        let source = kinds
            .into_iter()
            .find_map(|kind| self.find(kind, is_source))?;
        let kind = source.part.general;
        let (operand, content) = self.read(source);
        let (variable, may_overwrite) = (*self.pool.get(source.reg)?, self.overwrite_test(content));
        let mut parts = self.dice.rotate(&self.kind(source.kind).views[kind]);
        let part =
            parts.find(|part| part.sub != source.part.sub && may_overwrite(&variable, part))?;
        self.copies_parts()
            .then(|| self.copy_into(Place { part, ..source }, operand, content))
    }

    pub fn undef_copy(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let source = self.undef_operand(kind)?;
        self.busy.push(source.reg);
        self.copy_operand(kind, source, Content::UNDEFINED)
            .map(drop)
    }

    pub fn implicit_def(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let place = self.destination(kind, Content::UNDEFINED, false)?;
        let def = self.write(place, Content::UNDEFINED);
        self.push(inst!(op::IMPLICIT_DEF, def));
        Some(())
    }

    /// Gives `def` no value, in a way that the case allows.
    pub fn undefining(&mut self, def: RegOperand, kind: KindId) -> Option<Inst> {
        if self.allows(Feature::UndefCopy)
            && (!self.allows(Feature::ImplicitDef) || self.dice.chance(70))
        {
            let source = self
                .undef_operand(kind)
                .filter(|source| source.reg != def.reg)?;
            Some(inst!(op::COPY, def, source))
        } else {
            self.allows(Feature::ImplicitDef)
                .then(|| inst!(op::IMPLICIT_DEF, def))
        }
    }

    /// A new variable with a value, made without reading the pool or touching the flags.
    pub fn produce(&mut self, kind: KindId) -> Option<Place> {
        let (palette, narrower) = (self.palette, &self.kind(kind).narrower);
        let takes_constant = |kind: &KindId| palette.can_fill(&palette.kinds[*kind].whole);
        let kind = self
            .dice
            .rotate(narrower)
            .copied()
            .find(takes_constant)
            .unwrap_or(kind);
        let place = self.fresh_exactly(kind)?;
        self.fill(place)
            .or_else(|| self.assemble(place, false))
            .map(|()| place)
    }

    /// Writes a constant or a loaded value to all of `place`, if one instruction can.
    pub fn fill(&mut self, place: Place) -> Option<()> {
        let loads = self.allows(Feature::Memory);
        let mut recipes = self.dice.rotate(self.palette.recipes(Role::Constant));
        let fits =
            |output: Option<KindId>| output.is_some_and(|kind| place.part.fits.contains(kind));
        let load = || {
            let mut loads = self.palette.recipes(Role::Load).iter().filter(|_| loads);
            loads.find(|recipe| fits(recipe.output) && recipe.steps[0].defs.len() == 1)
        };
        let recipe = recipes.find(|recipe| fits(recipe.output)).or_else(load)?;
        self.emit_into(recipe, place)
    }

    pub fn tuple(&mut self) -> Option<()> {
        let kinds = &self.palette.kinds;
        let kind = *self
            .dice
            .rotate(&self.style.kinds)
            .find(|&&kind| kinds[kind].is_tuple)?;
        let place = self.fresh(kind)?;
        self.assemble(place, true)
    }

    /// Disjoint parts that pass `test`, in no order.
    fn disjoint_parts(
        &mut self,
        kind: KindId,
        count: usize,
        test: impl Fn(&Part) -> bool,
    ) -> SmallVec<[&'static Part; 4]> {
        let mut covered = LaneMask::NONE;
        let mut next = || {
            let mut parts = self.dice.rotate(&self.kind(kind).parts);
            let part = parts.find(|part| !part.lanes.overlaps(covered) && test(part))?;
            covered |= part.lanes;
            Some(part)
        };
        (0..count).map_while(|_| next()).collect()
    }

    /// Builds a new tuple from parts, which need not cover it. They come from the pool, or else
    /// are constants.
    pub fn assemble(&mut self, tuple: Place, from_pool: bool) -> Option<()> {
        let is_legal = self.allows(Feature::RegSequence)
            || self.allows(Feature::UndefDef)
            || self.is_allocated();
        if !is_legal || !self.kind(tuple.kind).is_tuple {
            return None;
        }
        let is_single = !self.is_ssa() && !self.is_allocated() && !self.allows(Feature::PartialDef);
        let count = if is_single { 1 } else { 2 + self.dice.below(3) };
        let (palette, sizes) = (self.palette, self.style.kind_set);
        let parts = self.disjoint_parts(tuple.kind, count, |part| {
            from_pool && sizes.contains(part.general) || palette.can_fill(part)
        });
        if self.is_ssa() {
            return self.reg_sequence(tuple, &parts, from_pool);
        }
        for part in parts {
            let place = Place { part, ..tuple };
            if !(from_pool && self.copies_parts() && self.dice.chance(60))
                && self.fill(place).is_some()
            {
                continue;
            }
            let wanted =
                |old: &Variable, part: &Part| old.reg != tuple.reg && old.offers(part, Need::Data);
            let found = if from_pool {
                self.find(part.general, wanted)
            } else {
                None
            };
            if let Some(source) = found.or_else(|| self.produce(part.general)) {
                let (source, content) = self.read(source);
                self.copy_into(place, source, content);
            }
        }
        self.pool.get(tuple.reg).map(drop)
    }

    fn reg_sequence(
        &mut self,
        tuple: Place,
        parts: &[&'static Part],
        from_pool: bool,
    ) -> Option<()> {
        let mut operands: Vec<Operand> = vec![RegOperand::def(tuple.reg).into()];
        let mut whole = Content::UNDEFINED;
        for part in parts {
            let (source, content) = if from_pool {
                self.loose_operand(part.general)?
            } else {
                let constant = self.produce(part.general)?;
                self.read(constant)
            };
            whole = whole.with_part(part, content, self.palette.target);
            operands.extend([source.into(), Operand::from(part.sub?)]);
        }
        parts.first()?;
        self.write(tuple, whole);
        self.push(Inst::new(op::REG_SEQUENCE, operands));
        Some(())
    }

    pub fn insert_subreg(&mut self) -> Option<()> {
        let kinds = &self.palette.kinds;
        let kind = *self
            .dice
            .rotate(&self.style.kinds)
            .find(|&&kind| !kinds[kind].parts.is_empty())?;
        let base = self.find(kind, |old, part| {
            part.sub.is_none() && old.offers(part, Need::Reached)
        });
        let base = base.or_else(|| self.produce(kind))?;
        let part = self.dice.pick(&self.kind(base.kind).parts)?;
        let (inserted, content) = self.loose_operand(part.general)?;
        self.insert_part(base, part, inserted, content)
    }

    fn insert_part(
        &mut self,
        base: Place,
        part: &Part,
        inserted: RegOperand,
        content: Content,
    ) -> Option<()> {
        let (base_operand, old) = if part.clears_rest {
            (
                RegOperand::read(self.blank_register(base.kind)),
                Content::UNDEFINED,
            )
        } else {
            self.read(base)
        };
        let place = self.fresh_exactly(base.kind)?;
        let def = self.write(place, old.with_part(part, content, self.palette.target));
        self.push(inst!(
            op::INSERT_SUBREG,
            def,
            base_operand,
            inserted,
            part.sub?
        ));
        Some(())
    }

    /// What splitting makes of a partly live tuple: the same parts, copied in one step.
    pub fn copy_bundle(&mut self) -> Option<()> {
        let kinds = &self.palette.kinds;
        let kind = *self
            .dice
            .rotate(&self.style.kinds)
            .find(|&&kind| kinds[kind].is_tuple)?;
        let source = self
            .find(kind, |_, part| part.sub.is_none())
            .or_else(|| self.produce(kind))?;
        let variable = *self.pool.get(source.reg)?;
        let (count, takes_undef) = (2 + self.dice.below(2), self.allows(Feature::UndefCopy));
        let is_live = |part: &Part| variable.offers(part, Need::Reached);
        let parts = self.disjoint_parts(source.kind, count, |part| takes_undef || is_live(part));
        parts.get(1)?;
        let tuple = self.fresh_exactly(source.kind)?;
        for (index, part) in parts.into_iter().enumerate() {
            let (operand, content) = if is_live(part) && !(takes_undef && self.dice.chance(40)) {
                self.read(Place { part, ..source })
            } else {
                (
                    self.operand(Place { part, ..source }).with(RegFlags::UNDEF),
                    Content::UNDEFINED,
                )
            };
            let mut def = self.write(Place { part, ..tuple }, content);
            def.flags.set(RegFlags::INTERNAL, index > 0);
            self.push(Inst {
                bundled: index > 0,
                ..inst!(op::COPY, def, operand)
            });
        }
        // After a split the old register usually ends here, and both may get the same one.
        if self.dice.chance(75) {
            self.pool.take(source.reg);
        }
        Some(())
    }
}
