//! Statements made of recipes: arithmetic, memory, bundles and predication.

use mirfuzz_ir::{Inst, Operand, PhysReg, RegOperand, inst, op};
use smallvec::SmallVec;

use super::Feature;
use super::builder::Builder;
use super::emit::Slots;
use super::palette::{Recipe, Role, Token};

impl Builder<'_, '_> {
    pub fn constant(&mut self) -> Option<()> {
        self.plain(Role::Constant, |_| true)
    }

    pub fn arithmetic(&mut self) -> Option<()> {
        self.marked(Role::Arithmetic, Feature::Arithmetic)
    }

    pub fn two_address(&mut self) -> Option<()> {
        self.plain(Role::Arithmetic, |recipe| {
            recipe.needs.contains(Feature::TiedOperand)
        })
    }

    pub fn early_clobber(&mut self) -> Option<()> {
        if self.palette.has_inline_asm && self.dice.chance(60) {
            return self.early_clobber_asm();
        }
        self.plain(Role::Arithmetic, |recipe| {
            recipe.needs.contains(Feature::EarlyClobber)
        })
    }

    pub fn transfer(&mut self) -> Option<()> {
        self.marked(Role::Transfer, Feature::CrossBankCopy)
    }

    pub fn select(&mut self) -> Option<()> {
        self.marked(Role::Select, Feature::Select)
    }

    pub fn subreg_to_reg(&mut self) -> Option<()> {
        let recipe = self.recipe(Role::Widen, |_| true)?;
        let output = Some(self.fresh(recipe.output?)?);
        self.emit(
            recipe,
            &mut Slots {
                output,
                ..Slots::default()
            },
        )
    }

    pub fn load(&mut self) -> Option<()> {
        self.plain(Role::Load, |_| true)
    }

    pub fn store(&mut self) -> Option<()> {
        self.plain(Role::Store, |_| true)
    }

    pub fn local_access(&mut self) -> Option<()> {
        let role = if self.dice.chance(50) {
            Role::Load
        } else {
            Role::Store
        };
        self.plain(role, |recipe| recipe.needs.contains(Feature::StackObject))
    }

    fn marked(&mut self, role: Role, feature: Feature) -> Option<()> {
        self.plain(role, |_| true)
            .map(|()| self.marks.insert(feature))
    }

    fn plain(&mut self, role: Role, test: impl Fn(&Recipe) -> bool) -> Option<()> {
        let recipe = self.recipe(role, test)?;
        let mut slots = self.slots_for(recipe);
        self.emit(recipe, &mut slots)
    }

    /// Offsets are few, so that loads meet the stores before them.
    fn slots_for(&mut self, recipe: &Recipe) -> Slots {
        let offset = if recipe.bytes == 0 {
            0
        } else {
            recipe.bytes * self.dice.below(4) as i64
        };
        Slots {
            offset,
            ..Slots::default()
        }
    }

    /// Two to four loads of one size at consecutive addresses, with copies or a store in between.
    pub fn neighbour_loads(&mut self) -> Option<()> {
        let has_offset = |recipe: &Recipe| {
            recipe.steps[0]
                .uses
                .iter()
                .flatten()
                .any(|token| matches!(token, Token::Offset { .. }))
        };
        let is_small = self.dice.chance(70);
        let recipe = self.recipe(Role::Load, |recipe| {
            has_offset(recipe) && (!is_small || recipe.bytes <= 8)
        })?;
        let (first, count) = (self.dice.below(4), 2 + self.dice.below(3));
        let turn = self.dice.below(count);
        for index in 0..count {
            self.busy.clear();
            let offset = recipe.bytes * (first + (index + turn) % count) as i64;
            self.emit(
                recipe,
                &mut Slots {
                    offset,
                    ..Slots::default()
                },
            )?;
            if index > 0 {
                self.marks.insert(Feature::NeighbourLoads);
            }
            match self.dice.below(10) {
                7 | 8 => self.copy(),
                9 if self.allows(Feature::Memory) => self.store(),
                _ => None,
            };
        }
        Some(())
    }

    /// One instruction that is not emitted yet. What it needs first reads no variable, so that
    /// may go before other instructions that are waiting too.
    fn waiting(&mut self, role: Role, predicate: Option<(i64, PhysReg)>) -> Option<Inst> {
        let recipe = self.recipe(role, |recipe| {
            recipe.steps.len() == 1 && !recipe.needs.contains(Feature::TiedOperand)
        })?;
        let mut slots = Slots {
            predicate,
            ..self.slots_for(recipe)
        };
        self.instantiate(&recipe.steps[0], &mut slots)
    }

    fn push_bundle(&mut self, insts: impl IntoIterator<Item = Inst>) {
        let start = self.insts().len();
        insts.into_iter().for_each(|inst| self.push(inst));
        let end = self.insts().len();
        mirfuzz_edit::bundle(&mut self.function, self.block, start..end, true);
    }

    pub fn bundle(&mut self) -> Option<()> {
        let mut insts = SmallVec::<[Inst; 4]>::new();
        let roles = [
            Role::Constant,
            Role::Arithmetic,
            Role::Arithmetic,
            Role::Load,
            Role::Store,
        ];
        let roles = &roles[..if self.allows(Feature::Memory) { 5 } else { 3 }];
        for _ in 0..2 + self.dice.below(3) {
            let role = *self.dice.pick(roles)?;
            insts.extend(self.waiting(role, None));
        }
        (!insts.is_empty()).then(|| self.push_bundle(insts))
    }

    /// Sets the flags, and returns up to four instructions under a condition or its opposite.
    fn conditional_run(&mut self) -> Option<SmallVec<[(i64, Inst); 4]>> {
        let flags = self.palette.target.reg_named("cpsr")?;
        self.control(Role::Compare, &mut Slots::default());
        self.busy.clear();
        let condition = self.dice.below(14) as i64;
        let mut run = SmallVec::new();
        for _ in 0..1 + self.dice.below(4) {
            let code = condition ^ i64::from(self.dice.chance(30));
            run.extend(
                self.waiting(Role::Predicable, Some((code, flags)))
                    .map(|inst| (code, inst)),
            );
        }
        Some(run)
    }

    pub fn predicated(&mut self) -> Option<()> {
        self.conditional_run()?
            .into_iter()
            .for_each(|(_, inst)| self.push(inst));
        Some(())
    }

    pub fn it_block(&mut self) -> Option<()> {
        let state = self.palette.target.reg_named("itstate")?;
        let run = self.conditional_run()?;
        let first = run.first()?.0;
        // From the top bit down: whether each later instruction is an "else", then a closing 1.
        let elses = run
            .iter()
            .skip(1)
            .fold(0, |bits, (code, _)| bits << 1 | (code ^ first));
        let mask = (elses << 1 | 1) << (4 - run.len());
        let head = inst!(op::t2IT, first, mask, RegOperand::def(state).implicit());
        let body = run.into_iter().map(|(_, mut inst)| {
            inst.operands
                .push(Operand::from(RegOperand::read(state).implicit()));
            inst
        });
        self.push_bundle([head].into_iter().chain(body));
        Some(())
    }
}
