//! Statements that make values matter: observers, returns, calls and register pressure.

use mirfuzz_ir::{Operand, Reg, RegFlags, RegOperand, inst, op};
use smallvec::SmallVec;

use super::Feature;
use super::asm::inline_asm;
use super::builder::Builder;
use super::emit::Slots;
use super::palette::{KindId, Role};
use super::places::Need;
use super::pool::{Content, Place, Pool, Variable};

/// One instruction reads no more than this, so that it can always be allocated.
const MAX_OPERANDS: usize = 3;
const MAX_PERCENT_OF_BANK: u32 = 50;

/// More variables than this would make a case of nothing but pressure.
const MAX_HELD: u32 = 32;

type Operands = SmallVec<[RegOperand; MAX_OPERANDS]>;

impl Builder<'_, '_> {
    fn emit_reading(&mut self, role: Role, mut operands: Operands) {
        // The rewriter may drop an implicit read of a part in favour of one of the whole register.
        let is_virtual = operands.iter().any(|operand| operand.reg.virt().is_some());
        if is_virtual && self.palette.has_inline_asm {
            self.push(inline_asm(std::mem::take(&mut operands)));
            if role == Role::Observe {
                return;
            }
        }
        self.control(role, &mut Slots::default());
        if let Some(inst) = self.insts().last_mut() {
            inst.operands.extend(
                operands
                    .into_iter()
                    .map(|operand| Operand::from(operand.implicit())),
            );
        }
    }

    /// A read of as much of the variable as is live.
    fn view(&mut self, variable: &Variable) -> Option<RegOperand> {
        let kind = self.kind(variable.kind);
        let mut parts = [&kind.whole].into_iter().chain(&kind.parts);
        let part = parts.find(|part| variable.offers(part, Need::Reached))?;
        Some(
            self.read(Place {
                reg: variable.reg,
                kind: variable.kind,
                part,
            })
            .0,
        )
    }

    /// Observes the variables but for a last few, whose operands it returns.
    fn observe_most(&mut self, variables: &[Variable]) -> Operands {
        let (mut operands, mut percent) = (Operands::new(), 0);
        for variable in variables {
            let share = 100 * self.kind(variable.kind).bits / self.palette.bank(variable.kind).bits;
            let is_full = operands.len() == MAX_OPERANDS || percent + share > MAX_PERCENT_OF_BANK;
            if is_full && !operands.is_empty() {
                self.emit_reading(Role::Observe, std::mem::take(&mut operands));
                percent = 0;
            }
            operands.extend(self.view(variable));
            percent += share;
        }
        operands
    }

    fn observe(&mut self, variables: &[Variable]) {
        let last = self.observe_most(variables);
        if !last.is_empty() {
            self.emit_reading(Role::Observe, last);
        }
    }

    pub fn observe_one(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let (operand, _) = self.loose_operand(kind)?;
        self.emit_reading(Role::Observe, [operand].into_iter().collect());
        Some(())
    }

    /// Drops the oldest variables from a pool that has grown too large.
    pub fn trim_pool(&mut self) {
        let excess = self.pool.0.len().saturating_sub(self.style.pool_limit);
        if excess >= MAX_OPERANDS {
            let unread: SmallVec<[_; 8]> = self
                .pool
                .0
                .drain(..excess)
                .filter(Variable::is_unread)
                .collect();
            self.observe(&unread);
        }
    }

    /// Observes what would go out of scope unread at the end of an arm.
    pub fn observe_locals(&mut self, outer: &Pool) {
        let locals = self
            .pool
            .0
            .iter()
            .filter(|local| local.is_unread() && outer.get(local.reg).is_none());
        let locals: SmallVec<[_; 8]> = locals.copied().collect();
        if !locals.is_empty() && self.dice.chance(70) {
            self.observe(&locals);
        }
    }

    pub fn observe_unread(&mut self) {
        let unread: SmallVec<[_; 8]> = self
            .pool
            .0
            .iter()
            .copied()
            .filter(Variable::is_unread)
            .collect();
        self.observe(&unread);
    }

    /// Returns, having observed at least one defined value.
    pub fn leave_function(&mut self) {
        if self.is_ssa() && self.tries(Feature::Unreachable, 80) {
            self.narrow_to_merges();
        }
        let shows_all = self.dice.chance(50);
        let mut shown: Vec<_> = self
            .pool
            .0
            .iter()
            .filter(|old| shows_all || old.is_unread())
            .copied()
            .collect();
        if shown
            .iter()
            .all(|variable| variable.content.surely.is_empty())
        {
            let value = self.source(0, Need::Value);
            shown = self.pool.0.clone();
            shown.retain(|old| {
                shows_all || old.is_unread() || value.is_some_and(|new| new.reg == old.reg)
            });
        }
        let last = self.observe_most(&shown);
        self.emit_reading(Role::Return, last);
    }

    pub fn debug_value(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let place = self.find(kind, |variable, part| variable.offers(part, Need::Reached))?;
        let (value, none) = (
            self.operand(place)
                .with(RegFlags::DEBUG)
                .without(RegFlags::RENAMABLE),
            RegOperand::read(Reg::None),
        );
        self.push(inst!(op::DBG_VALUE, value, none.with(RegFlags::DEBUG), 0));
        Some(())
    }

    pub fn call(&mut self) -> Option<()> {
        if self.nesting.forbids_calls || self.palette.recipes(Role::Call).is_empty() {
            return None;
        }
        let sizes = self.style.kind_set;
        let kinds = &self.palette.kinds;
        let arguments = self.dice.rotate(&self.palette.arguments);
        let arguments: SmallVec<[_; 8]> = arguments
            .filter(|argument| sizes.contains(kinds[argument.kind].whole.general))
            .collect();
        let mut operands = Operands::new();
        for argument in arguments.iter().take(self.dice.below(3)) {
            let source = self.source(self.kind(argument.kind).whole.general, Need::Data)?;
            let (source, _) = self.read(source);
            if source.reg != argument.reg.into() {
                self.retire(argument.reg);
                self.push(inst!(op::COPY, RegOperand::def(argument.reg), source));
            }
            self.busy.push(argument.reg.into());
            operands.push(RegOperand::read(argument.reg));
        }
        // Under divergence a scalar result would depend on which threads make the call.
        let result = arguments.last().filter(|result| {
            (!self.nesting.is_divergent || self.palette.bank(result.kind).per_thread)
                && self.dice.chance(50)
        });
        operands.extend(result.map(|result| RegOperand::def(result.reg)));
        self.emit_reading(Role::Call, operands);
        self.marks.insert(Feature::Call);
        self.forget_call_clobbered();
        if let Some(result) = result {
            self.receive(result.kind, result.reg, Content::DOUBTFUL);
        }
        Some(())
    }

    pub fn forget_call_clobbered(&mut self) {
        let palette = self.palette;
        self.pool.0.retain(|variable| {
            variable
                .reg
                .phys()
                .is_none_or(|reg| palette.survives_calls(reg))
        });
    }

    /// Sends a value through a physical register, or clobbers some.
    pub fn fixed_register(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let info = self.kind(kind);
        let reg = *self.dice.pick(&info.regs).filter(|_| !info.is_wide())?;
        if self.dice.chance(30) {
            self.emit_reading(Role::Observe, [RegOperand::def(reg)].into_iter().collect());
        } else {
            let source = self.source(kind, Need::Data)?;
            let (source, content) = self.read(source);
            self.push(inst!(op::COPY, RegOperand::def(reg), source));
            if self.dice.chance(50) {
                self.copy();
            }
            if self.dice.chance(50) {
                self.emit_reading(Role::Observe, [RegOperand::read(reg)].into_iter().collect());
            } else {
                self.receive(kind, reg, content);
            }
        }
        self.marks.insert(Feature::FixedReg);
        Some(())
    }

    /// How many variables of a kind are too many for its bank.
    fn overflow(&self, kind: KindId) -> u32 {
        let info = self.kind(kind);
        let registers = self.palette.target.classes()[info.class]
            .allocation_order
            .len() as u32;
        registers.min(self.palette.bank(kind).bits / info.bits) + 1
    }

    /// Keeps more values live than a bank holds, across a few statements.
    pub fn pressure(&mut self) -> Option<()> {
        if self.marks.contains(Feature::Pressure) && self.config.size < 200 {
            return None;
        }
        let kinds = self
            .style
            .kinds
            .iter()
            .copied()
            .filter(|&kind| self.overflow(kind) <= MAX_HELD);
        let mut kinds: SmallVec<[_; 16]> = kinds.collect();
        kinds.sort_by_key(|&kind| self.overflow(kind));
        let kind = *self.dice.pick(&kinds[..kinds.len().min(2)])?;
        let count = self.overflow(kind) as usize + self.dice.below(2);
        let before = self.inst_count;
        let mut held = Vec::with_capacity(count);
        for _ in 0..count {
            self.start_statement();
            let place = self.crowding_value(kind)?;
            held.extend(self.pool.take(place.reg));
            self.trim_pool();
        }
        // Constants among them can be made again rather than spilled.
        let smallest = self
            .palette
            .kinds
            .iter()
            .position(|other| other.bank == self.kind(kind).bank)?;
        for _ in 0..self.dice.below(4) {
            let constant = self.produce(smallest)?;
            held.extend(self.pool.take(constant.reg));
        }
        self.marks.insert(Feature::Pressure);
        // The statements in between keep their share of the case.
        self.inst_count = before + (self.inst_count - before) / 4;
        let count = 1 + self.dice.below(6);
        self.statements(count);
        let turn = self.dice.below(held.len());
        held.rotate_left(turn);
        self.observe(&held);
        Some(())
    }

    /// A value that is not simply a constant, which the allocator would make again at its use.
    fn crowding_value(&mut self, kind: KindId) -> Option<Place> {
        let place = self.fresh_exactly(kind)?;
        if self.kind(kind).is_tuple && self.dice.chance(70) && self.assemble(place, true).is_some()
        {
            return Some(place);
        }
        let place = self.fresh(kind)?;
        let role = if self.tries(Feature::Memory, 50) {
            Role::Load
        } else {
            Role::Arithmetic
        };
        let recipe = self.recipe(role, |recipe| {
            recipe
                .output
                .is_some_and(|output| place.part.fits.contains(output))
                && recipe.needs.is_empty()
                && recipe.steps[0].defs.len() == 1
        });
        let Some(recipe) = recipe else {
            return self.produce(kind);
        };
        self.emit_into(recipe, place).map(|()| place)
    }
}
