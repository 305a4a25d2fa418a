//! Instructions that have a row.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Inst, Operand, RegOperand};
use smallvec::SmallVec;

use super::Lowerer;
use super::emit::{Guard, Side};
use super::fields::{Fields, Write, repeated, slice, width};
use crate::annotations::{has_flag, is_frame_code};
use crate::program::{Cell, Kind, Primitive, Traits, UNDEFINED, fingerprint, mix};
use crate::rows::{Binary, Control, Expr, Meaning, Store, Value, ValueId};

/// The values of one instruction, each lowered when it is first needed.
pub struct Values<'m> {
    pub inst: &'m Inst,
    pub meaning: &'m Meaning,
    known: IndexVec<ValueId, Option<Fields>>,
}

impl<'m> Values<'m> {
    pub fn new(inst: &'m Inst, meaning: &'m Meaning) -> Self {
        let known = index_vec![None; meaning.values.len()];
        Self {
            inst,
            meaning,
            known,
        }
    }

    /// The stack object or symbol that an address is in, and the offset.
    pub fn place(&self, address: ValueId) -> Option<(&'m Operand, i64)> {
        let values = &self.meaning.values;
        let spare = 64 - values[address].bits.min(64);
        match &values[address].expr {
            Expr::Address(operand) => Some((operand, 0)),
            &Expr::Binary(Binary::Add, base, offset) => {
                match (&values[base].expr, &values[offset].expr) {
                    (Expr::Address(operand), &Expr::Constant(offset)) => {
                        Some((operand, (offset << spare) as i64 >> spare))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn unexplained(&self) -> impl Iterator<Item = &'m RegOperand> + use<'m> {
        let (operands, meaning) = (self.inst.operands.iter().enumerate(), self.meaning);
        operands
            .filter(|it| !meaning.explains(it.0))
            .filter_map(|it| it.1.as_reg())
    }
}

impl Lowerer<'_> {
    /// Whether it reads a reserved register that sets a mode, such as the rounding or a vector length.
    pub(super) fn reads_mode(&self, operand: &RegOperand) -> bool {
        let overlaps = |reg, other: Option<_>| other.is_some_and(|it| self.target.overlap(reg, it));
        operand.is_use()
            && operand.reg.phys().is_some_and(|reg| {
                self.target.reg(reg).is_some_and(|info| info.reserved)
                    && !overlaps(reg, self.layouts.exec)
                    && !overlaps(reg, self.layouts.stack_pointer)
                    && !self.layouts.bookkeeping.contains(&reg)
            })
    }

    pub(super) fn raises(&self, inst: &Inst) -> bool {
        self.function
            .has_flag(inst, OpcodeFlags::MAY_RAISE_FP_EXCEPTION)
            && !has_flag(inst, "nofpexcept")
    }

    /// Whether the instruction has an operand that matters, and that the row says nothing of.
    fn exceeds_row(&self, values: &Values) -> bool {
        let (inst, meaning) = (values.inst, values.meaning);
        if matches!(
            meaning.control,
            Control::Call(_) | Control::TailCall(_) | Control::Return(_)
        ) {
            return self.manner.ordered;
        }
        let listed = self
            .function
            .opcode_info(inst)
            .map_or(&[][..], |info| &info.implicit_defs);
        let has_function = meaning
            .values
            .iter()
            .any(|it| matches!(it.expr, Expr::Function { .. }));
        let is_observer = self.layouts.observers.contains(&inst.opcode);
        let matters = |operand: &RegOperand| match operand.reg.phys() {
            Some(reg) if self.layouts.bookkeeping.contains(&reg) => false,
            _ if is_observer => true,
            Some(reg) if operand.is_def() => !operand.is_dead() && listed.contains(&reg),
            _ => {
                !has_function
                    && !meaning.changes_nothing()
                    && self.reads_mode(operand)
                    && !self.covers_another(inst, operand)
            }
        };
        let has_other_offset = self.setting.has_other_offsets
            && self.function.has_flag(inst, OpcodeFlags::MAY_LOAD)
            && inst.imm(2).is_some_and(|offset| offset != 0)
            && !inst
                .uses()
                .any(|it| it.reg.phys() == self.layouts.exec && it.is_implicit());
        has_other_offset
            || values.unexplained().any(matters)
            || self.manner.ordered && meaning.guard.is_some()
            || !self.manner.ordered && meaning.policy != 0
    }

    pub(super) fn row(&mut self, inst: &Inst, meaning: &Meaning) -> Option<()> {
        let values = &mut Values::new(inst, meaning);
        (!self.exceeds_row(values)).then_some(())?;
        self.program.hints += usize::from(meaning.changes_nothing());
        self.manner.policy = meaning.policy;
        let guard = self.guard_from(values)?;
        for (id, value) in meaning.values.iter_enumerated() {
            if matches!(value.expr, Expr::Load { .. }) {
                self.value(values, id)?;
            }
        }
        let results = meaning.writes.iter().map(|write| {
            let value = self.value(values, write.value)?;
            Some(self.poisoned(values, write.value, &value).unwrap_or(value))
        });
        let results: SmallVec<[Fields; 2]> = results.collect::<Option<_>>()?;
        let flags = self.flags(values)?;
        let destination = match meaning.control {
            Control::IndirectJump(to) | Control::Call(to) | Control::TailCall(to) => {
                Some(self.snapshot(values, to)?)
            }
            Control::Return(Some(to)) if !self.is_link(values, to) => {
                Some(self.snapshot(values, to)?)
            }
            _ => None,
        };
        // A prologue pushes an undefined register only to make room.
        let makes_room = |store: &Store| {
            let is_undef = |operand| inst.reg(operand).is_some_and(RegOperand::is_undef);
            matches!(meaning.values[store.value].expr, Expr::Read(it) if is_undef(it))
                && is_frame_code(inst)
        };
        let stores = meaning.stores.iter().filter(|it| !makes_room(it));
        let stores = stores.map(|store| self.prepare_store(values, store));
        let stores: SmallVec<[_; 2]> = stores.collect::<Option<_>>()?;

        // Nothing fails from here on.
        self.guard = guard;
        if !matches!(meaning.control, Control::Next | Control::Jump(_)) {
            self.branch_around();
        }
        let mut writes = SmallVec::<[Write; 2]>::new();
        for store in stores {
            writes.extend(self.store(store));
        }
        for (write, value) in meaning.writes.iter().zip(results) {
            let def = inst.reg(write.operand)?;
            self.program.narrow_wave |= width(&value) == 32 && self.writes_exec(inst);
            writes.push(self.write_of(inst, def, value, write.above));
        }
        if let Some((reg, value)) = self.layouts.flags.zip(flags) {
            let cells = self.physical_cells(reg);
            writes.push(self.overlay(&cells, &cells, 0, &value));
        }
        self.assign(&writes);
        if meaning.pops > 0 && self.layouts.stack_pointer.is_some() {
            self.move_stack_pointer(meaning.pops.into());
        }
        match (meaning.control, destination) {
            (Control::Next, _) => {}
            (Control::Jump(target), _) => {
                self.note_waterfall(inst);
                self.jump(target);
            }
            (Control::IndirectJump(_), Some(cells)) => {
                let address = self.gather(&self.fields_of(&cells));
                self.jump_indirectly(address);
            }
            (_, destination) => self.transfer(inst, meaning, destination),
        }
        Some(())
    }

    /// A sum or difference, undefined where it overflows against the instruction's flags.
    fn poisoned(&mut self, values: &mut Values, id: ValueId, result: &Fields) -> Option<Fields> {
        let Value {
            bits,
            expr: Expr::Binary(operation, left, right),
        } = values.meaning.values[id]
        else {
            return None;
        };
        let test = match operation {
            _ if !self.setting.has_poison => None,
            Binary::Add if has_flag(values.inst, "nsw") => Some(Binary::AddOverflows),
            Binary::Sub if has_flag(values.inst, "nsw") => Some(Binary::SubOverflows),
            Binary::Sub if has_flag(values.inst, "nuw") => Some(Binary::Below),
            _ => None,
        }?;
        let (left, right) = (self.number(values, left)?, self.number(values, right)?);
        let condition = self.binary(test, bits, left, right);
        Some(self.under(
            Guard {
                condition,
                runs_on: true,
            },
            &repeated(UNDEFINED, bits),
            result,
        ))
    }

    fn is_link(&self, values: &Values, id: ValueId) -> bool {
        let reg = match values.meaning.values[id].expr {
            Expr::Register(reg) => Some(reg),
            Expr::Read(index) => values.inst.reg(index).and_then(|it| it.reg.phys()),
            _ => None,
        };
        reg.is_some() && reg == self.layouts.link
    }

    /// Cells that keep the value while the instruction writes.
    fn snapshot(&mut self, values: &mut Values, id: ValueId) -> Option<super::Cells> {
        let fields = self.value(values, id)?;
        let cells = self.cells_with(&fields);
        if values.meaning.writes.is_empty() {
            return Some(cells);
        }
        let kept = self.temporaries(cells.len());
        self.copy(&kept, &cells);
        Some(kept)
    }

    /// Each flag has the bit of its number, in the one cell of their register.
    fn flags(&mut self, values: &mut Values) -> Option<Option<Fields>> {
        let (flags, bits) = (&values.meaning.flags, self.layouts.cell_bits);
        if flags.is_empty() {
            return Some(None);
        }
        if flags
            .iter()
            .all(|it| values.meaning.values[it.1].expr == Expr::Undefined)
        {
            return Some(Some(repeated(UNDEFINED, bits)));
        }
        let mut fields = Fields::new();
        for position in 0..flags.len() {
            let &(_, id) = flags.iter().find(|it| it.0 as usize == position)?;
            fields.extend(self.value(values, id)?);
        }
        fields.extend(self.zeros(bits - flags.len() as u32));
        Some(Some(fields))
    }

    fn guard_from(&mut self, values: &mut Values) -> Option<Option<Guard>> {
        let Some(guard) = values.meaning.guard else {
            return Some(None);
        };
        Some(Some(Guard {
            condition: self.number(values, guard.value)?,
            runs_on: guard.holds_on,
        }))
    }

    pub(super) fn guard_of(&mut self, inst: &Inst, meaning: &Meaning) -> Option<Guard> {
        self.guard_from(&mut Values::new(inst, meaning))?
    }

    /// A value of at most 64 bits, in one cell.
    pub(super) fn number(&mut self, values: &mut Values, id: ValueId) -> Option<Cell> {
        let fields = self
            .value(values, id)
            .filter(|it| (1..=64).contains(&width(it)))?;
        let cell = self.gather(&fields);
        if fields.len() > 1 && !matches!(values.meaning.values[id].expr, Expr::Read(_)) {
            values.known[id] = Some(self.fields_of(&[cell]));
        }
        Some(cell)
    }

    pub(super) fn value(&mut self, values: &mut Values, id: ValueId) -> Option<Fields> {
        if let Some(known) = &values.known[id] {
            return Some(known.clone());
        }
        let all = &values.meaning.values;
        let bits = all[id].bits;
        let fields = match all[id].expr {
            Expr::Undefined => repeated(UNDEFINED, bits),
            Expr::Read(index) => {
                let cells = self.read(values.inst.reg(index)?);
                slice(&self.fields_of(&cells), 0, bits)
            }
            Expr::Register(reg) => {
                let cells = self.physical_cells(reg);
                slice(&self.fields_of(&cells), 0, bits)
            }
            Expr::Flag(flag) => {
                let cells = self.physical_cells(self.layouts.flags?);
                slice(&self.fields_of(&cells), flag as u32, 1)
            }
            Expr::Slice { of, low } => slice(&self.value(values, of)?, low, bits),
            Expr::Concat { low, high } => {
                let mut fields = self.value(values, low)?;
                fields.extend(self.value(values, high)?);
                fields
            }
            Expr::Constant(0) if bits > 64 => self.zeros(bits),
            Expr::Load { space, address } => self.load(values, space, address, bits)?,
            Expr::Function {
                name,
                ref inputs,
                commutes,
            } => self.function_of(values, (name, bits), inputs, commutes)?,
            _ => {
                let cell = self.primitive(values, id)?;
                slice(&self.fields_of(&[cell]), 0, bits)
            }
        };
        Some(values.known[id].insert(fields).clone())
    }

    fn primitive(&mut self, values: &mut Values, id: ValueId) -> Option<Cell> {
        let all = &values.meaning.values;
        let bits = Some(all[id].bits).filter(|bits| (1..=64).contains(bits))?;
        let (primitive, bits, inputs): (_, _, &[ValueId]) = match all[id].expr {
            Expr::Constant(value) => return Some(self.constant(value, bits)),
            Expr::Address(ref operand) => return self.address_of(operand, bits),
            Expr::SignExtend(of) => (Primitive::SignExtend(all[of].bits as u8), bits, &[of]),
            Expr::Unary(unary, of) => (Primitive::Unary(unary), bits, &[of]),
            Expr::Binary(Binary::Below, sum, term) if matches!(all[sum].expr, Expr::Binary(Binary::Add, a, b) if a == term || b == term) =>
            {
                return self.carry(values, sum);
            }
            Expr::Binary(binary, left, right) => {
                (Primitive::Binary(binary), all[left].bits, &[left, right])
            }
            Expr::Select { condition, yes, no } => (Primitive::Select, bits, &[condition, yes, no]),
            Expr::ThreadBit(mask) => (Primitive::ThreadBit, all[mask].bits, &[mask]),
            Expr::Ballot(of) | Expr::FirstActive(of) => {
                let is_ballot = matches!(all[id].expr, Expr::Ballot(_));
                let primitive = if is_ballot {
                    Primitive::Ballot
                } else {
                    Primitive::FirstActive
                };
                let value = self.number(values, of)?;
                return Some(self.across_threads(primitive, bits, value));
            }
            _ => return None,
        };
        self.program.narrow_wave |= primitive == Primitive::ThreadBit && bits == 32;
        let inputs = inputs.iter().map(|&input| self.number(values, input));
        let inputs: SmallVec<[Cell; 3]> = inputs.collect::<Option<_>>()?;
        Some(self.compute(primitive, bits, &inputs))
    }

    /// The carry of a sum, spelt so that the order of its terms does not matter.
    fn carry(&mut self, values: &mut Values, id: ValueId) -> Option<Cell> {
        let Value {
            bits,
            expr: Expr::Binary(_, a, b),
        } = values.meaning.values[id]
        else {
            return None;
        };
        let mut top = |id| {
            self.value(values, id)
                .map(|it| self.gather(&slice(&it, bits - 1, 1)))
        };
        let (a, b, sum) = (top(a)?, top(b)?, top(id)?);
        let (both, either) = (
            self.binary(Binary::And, 1, a, b),
            self.binary(Binary::Or, 1, a, b),
        );
        let one = self.constant(1, 1);
        let is_low = self.binary(Binary::Xor, 1, sum, one);
        let wraps = self.binary(Binary::And, 1, either, is_low);
        Some(self.binary(Binary::Or, 1, both, wraps))
    }

    /// An uninterpreted function also depends on the modes that the instruction reads.
    fn function_of(
        &mut self,
        values: &mut Values,
        (name, bits): (&str, u32),
        inputs: &[ValueId],
        commutes: bool,
    ) -> Option<Fields> {
        let raises = self.raises(values.inst);
        let (mut signature, mut reads) = (fingerprint((name, bits)), Side::default());
        for &input in inputs {
            let fields = self.value(values, input)?;
            signature = mix(signature, width(&fields).into());
            reads.add_fixed(&self.cells_with(&fields));
        }
        let mut modes: SmallVec<[_; 2]> = values
            .unexplained()
            .filter(|it| self.reads_mode(it) && !self.covers_another(values.inst, it))
            .collect();
        modes.sort_unstable_by_key(|it| it.reg);
        modes.dedup_by_key(|it| it.reg);
        for mode in modes {
            signature = mix(signature, fingerprint(mode.reg));
            reads.add_fixed(&self.cells(mode));
        }
        let traits = Traits {
            symmetric: if commutes { 0b11 } else { 0 },
            repeatable: inputs.is_empty(),
            raises,
            ..Traits::default()
        };
        let cells = self.result_of(
            Kind::Pure,
            signature,
            traits,
            &reads,
            self.layouts.cells_in(bits),
        );
        Some(slice(&self.fields_of(&cells), 0, bits))
    }
}
