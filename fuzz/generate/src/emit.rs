//! Turning a recipe into instructions.

use mirfuzz_ir::target::OpcodeInfo;
use mirfuzz_ir::{
    BlockId, Inst, Operand, PhysReg, Reg, RegFlags, RegOperand, StackId, Stage, inst, op,
};
use smallvec::SmallVec;

use super::Feature;
use super::builder::Builder;
use super::palette::{Line, Recipe, Role, Token};
use super::places::Need;
use super::pool::{Content, Place};

/// ARM's condition code for "always".
const ALWAYS: i64 = 14;

/// Few, so that loads meet the stores before them.
const MAX_LOCALS: usize = 3;
const LOCAL_BYTES: u32 = 128;

/// What fills the holes of a recipe.
#[derive(Clone, Default)]
pub struct Slots {
    pub named: SmallVec<[(u8, Place); 4]>,
    pub label: Option<BlockId>,
    /// In bytes.
    pub offset: i64,
    /// The local object to access, if not any of the lasting ones.
    pub local: Option<StackId>,
    /// Where the result has to go.
    pub output: Option<Place>,
    /// The condition code and the flags register, if the instruction is predicated.
    pub predicate: Option<(i64, PhysReg)>,
    /// Some input so far may be undefined.
    pub is_doubtful: bool,
}

impl Slots {
    pub fn get(&self, name: u8) -> Option<Place> {
        self.named
            .iter()
            .find(|(known, _)| *known == name)
            .map(|&(_, place)| place)
    }

    pub fn bind(&mut self, name: u8, place: Place) {
        self.named.retain(|(known, _)| *known != name);
        self.named.push((name, place));
    }

    fn content(&self) -> Content {
        if self.is_doubtful {
            Content::DOUBTFUL
        } else {
            Content::DEFINED
        }
    }
}

/// A use that shares its register with a def. `None` is an input that does not matter.
type Tie = (usize, Option<Place>);

impl Builder<'_, '_> {
    /// A recipe that this case, at this point, may use.
    pub fn recipe(
        &mut self,
        role: Role,
        test: impl Fn(&Recipe) -> bool,
    ) -> Option<&'static Recipe> {
        let is_legal = |recipe: &&Recipe| {
            self.style.kind_set.includes(recipe.kinds)
                && self.style.features & recipe.needs == recipe.needs
                && !(recipe.gathers && self.nesting.is_divergent)
                && test(recipe)
        };
        let legal: SmallVec<[_; 32]> = self.palette.recipes(role).iter().filter(is_legal).collect();
        self.dice.pick(&legal).copied()
    }

    pub fn new_local(&mut self) -> StackId {
        self.function.new_local(LOCAL_BYTES, 8)
    }

    /// Emits a recipe that every case may use, if the role has any.
    pub fn control(&mut self, role: Role, slots: &mut Slots) {
        if let Some(recipe) = self.dice.pick(self.palette.recipes(role)) {
            self.emit(recipe, slots)
                .expect("control flow needs only a few small registers");
        }
    }

    /// `None` if the registers ran out. What was emitted until then is harmless.
    pub fn emit(&mut self, recipe: &'static Recipe, slots: &mut Slots) -> Option<()> {
        for step in &recipe.steps {
            if !step.opcodes.is_empty() {
                let inst = self.instantiate(step, slots)?;
                self.push(inst);
            } else if self.dice.chance(30) {
                self.copy();
            }
        }
        Some(())
    }

    /// Emits a recipe whose result has to go to `place`.
    pub fn emit_into(&mut self, recipe: &'static Recipe, place: Place) -> Option<()> {
        let offset = recipe.bytes * self.dice.below(8) as i64;
        self.emit(
            recipe,
            &mut Slots {
                output: Some(place),
                offset,
                ..Slots::default()
            },
        )
    }

    /// Emits what the step needs first, and returns its own instruction.
    pub fn instantiate(&mut self, step: &'static Line, slots: &mut Slots) -> Option<Inst> {
        let opcode = *self.dice.pick(&step.opcodes)?;
        let info = self.palette.target.opcode(opcode)?;
        let implicit_count = info.implicit_defs.len() + info.implicit_uses.len();
        let mut operands =
            Vec::with_capacity(step.defs.len() + step.uses.len() + implicit_count + 1);
        operands.resize(step.defs.len(), Operand::Imm(0));
        let mut tie = None;
        for options in &step.uses {
            let token = self.dice.pick(options)?;
            if info
                .operands
                .get(operands.len())
                .is_some_and(|operand| operand.tied_def.is_some())
            {
                tie = Some((operands.len(), self.tied_source(token, slots)?));
                operands.push(RegOperand::read(Reg::None).into());
            } else {
                self.add_use(token, slots, &mut operands)?;
            }
        }
        // Choosing a place may emit code, so all are chosen before any counts as written.
        let mut places = SmallVec::<[_; 2]>::new();
        for (index, token) in step.defs.iter().enumerate() {
            let apart = index > 0 || is_early_clobber(info, index);
            let place = match (token, tie.filter(|_| index == 0)) {
                (Token::Fixed(_), _) => None,
                (_, Some(tie)) => Some(self.tied_place(token, tie, apart, slots, &mut operands)?),
                _ => Some(self.result_place(token, apart, slots)?),
            };
            self.busy.extend(place.map(|place| place.reg));
            places.push(place);
        }
        for (index, (token, place)) in step.defs.iter().zip(places).enumerate() {
            let mut def = self.add_def(token, place, slots)?;
            def.flags
                .set(RegFlags::EARLY_CLOBBER, is_early_clobber(info, index));
            operands[index] = def.into();
            if slots.predicate.is_some() {
                // Where the condition fails, the old value stays.
                operands.push(RegOperand::read(def.reg).implicit().into());
            }
        }
        let defs = info.implicit_defs.iter().map(|&reg| RegOperand::def(reg));
        let uses = info.implicit_uses.iter().map(|&reg| RegOperand::read(reg));
        operands.extend(
            defs.chain(uses)
                .map(|operand| Operand::from(operand.implicit())),
        );
        Some(Inst {
            notes: step.notes.clone(),
            ..Inst::new(opcode, operands)
        })
    }

    fn add_use(
        &mut self,
        token: &Token,
        slots: &mut Slots,
        operands: &mut Vec<Operand>,
    ) -> Option<()> {
        let operand = match *token {
            Token::Fixed(ref operand) => operand.clone(),
            Token::Variable {
                kind,
                needs_value: false,
            } => {
                let (operand, content) = self.loose_operand(kind)?;
                slots.is_doubtful |= !content.is_defined();
                operand.into()
            }
            Token::Variable { .. } | Token::Slot { .. } | Token::Undef => {
                let place = self.tied_source(token, slots)??;
                self.read(place).0.into()
            }
            Token::Range(low, high) => {
                (low + self.dice.below((high - low + 1) as usize) as i64).into()
            }
            Token::Distinct(limit) => {
                self.last_constant += 1;
                (self.last_constant % limit).into()
            }
            Token::Offset { unit } => (slots.offset / unit).into(),
            Token::Local => {
                self.marks.insert(Feature::StackObject);
                let number = self.dice.below(MAX_LOCALS);
                let known = slots.local.or(self.locals.get(number).copied());
                Operand::Stack(known.unwrap_or_else(|| {
                    let fresh = self.new_local();
                    self.locals.push(fresh);
                    fresh
                }))
            }
            Token::Label => slots.label?.into(),
            Token::Predicate => {
                let (code, flags) = slots
                    .predicate
                    .map_or((ALWAYS, Reg::None), |(c, f)| (c, f.into()));
                operands.push(code.into());
                RegOperand::read(flags).into()
            }
        };
        operands.push(operand);
        Some(())
    }

    /// The place behind a register token, never an `undef` read of one.
    fn tied_source(&mut self, token: &Token, slots: &mut Slots) -> Option<Option<Place>> {
        let place = match *token {
            Token::Variable { kind, needs_value } => {
                self.source(kind, if needs_value { Need::Value } else { Need::Data })?
            }
            Token::Slot { name, .. } => slots.get(name).or_else(|| self.input(name))?,
            _ => return Some(None),
        };
        slots.is_doubtful |= !self.read(place).1.is_defined();
        Some(Some(place))
    }

    fn result_place(&mut self, token: &Token, apart: bool, slots: &mut Slots) -> Option<Place> {
        match *token {
            Token::Variable { kind, .. } if slots.predicate.is_some() => {
                let (busy, may_overwrite) =
                    (self.busy.clone(), self.overwrite_test(slots.content()));
                let old = self.find(kind, |variable, part| {
                    variable.offers(part, Need::Reached)
                        && may_overwrite(variable, part)
                        && !(apart && busy.contains(&variable.reg))
                });
                old.or_else(|| self.produce(kind))
            }
            Token::Variable { kind, .. } => slots
                .output
                .take()
                .or_else(|| self.destination(kind, slots.content(), apart)),
            Token::Slot { name, kind } => {
                let old = slots.get(name);
                if kind.is_none() && !self.is_ssa() {
                    self.left_ssa = true;
                    return old;
                }
                let kind = kind.or(old.map(|old| old.kind))?;
                if name.is_ascii_uppercase() {
                    Some(self.lasting(kind))
                } else {
                    self.fresh_exactly(kind)
                }
            }
            _ => None,
        }
    }

    /// The place of a def with a tied use, whose operand it fills in.
    fn tied_place(
        &mut self,
        token: &Token,
        (index, source): Tie,
        apart: bool,
        slots: &mut Slots,
        operands: &mut [Operand],
    ) -> Option<Place> {
        let may_differ = self.is_ssa() || self.config.stage == Stage::PreRa && !self.config.lowered;
        let is_variable = matches!(token, Token::Variable { .. });
        let Some(source) = source else {
            let place = self.result_place(token, apart, slots)?;
            let blank = if self.is_ssa() {
                RegOperand::read(self.blank_register(place.kind))
            } else {
                self.operand(place)
            };
            operands[index] = blank.with(RegFlags::UNDEF).into();
            return Some(place);
        };
        let may_overwrite = self.overwrite_test(slots.content());
        let is_writable = self
            .pool
            .get(source.reg)
            .is_some_and(|old| may_overwrite(old, source.part));
        let place = match *token {
            Token::Variable { .. }
                if !may_differ && !apart && is_writable && self.dice.chance(60) =>
            {
                source
            }
            Token::Variable { kind, .. } => self.fresh(kind)?,
            _ => self.result_place(token, apart, slots)?,
        };
        let (mut operand, content) = self.read(source);
        if !may_differ && place.reg != source.reg {
            if is_variable {
                self.copy_into(place, operand, content);
            } else {
                self.push(inst!(op::COPY, RegOperand::def(place.reg), operand));
            }
            operand = self.operand(place);
        }
        self.left_ssa |= !may_differ;
        operands[index] = operand.into();
        Some(place)
    }

    fn add_def(
        &mut self,
        token: &Token,
        place: Option<Place>,
        slots: &mut Slots,
    ) -> Option<RegOperand> {
        match *token {
            Token::Fixed(ref operand) => Some(operand.as_reg()?.with(RegFlags::DEF)),
            Token::Slot { name, .. } => {
                slots.bind(name, place?);
                Some(self.operand(place?).with(RegFlags::DEF))
            }
            _ if slots.predicate.is_some() => {
                let (_, content) = self.read(place?);
                Some(self.write(place?, slots.content().meet(content)))
            }
            _ => Some(self.write(place?, slots.content())),
        }
    }
}

fn is_early_clobber(info: &OpcodeInfo, index: usize) -> bool {
    info.operands
        .get(index)
        .is_some_and(|operand| operand.early_clobber)
}
