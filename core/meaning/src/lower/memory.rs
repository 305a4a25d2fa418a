//! Loads, stores and spills. A spill slot is cells, like a register; all other memory is bytes.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Inst, Operand, Reg, RegOperand, StackId};
use smallvec::smallvec;

use super::Lowerer;
use super::cells::Cells;
use super::emit::Side;
use super::fields::{Fields, Write, slice, width};
use super::row::Values;
use crate::Obstacle;
use crate::annotations::{Alias, MemoryOperand, is_frame_code};
use crate::frame::{Location, Stage};
use crate::program::{
    Access, Action, Cell, Effect, Home, Kind, Traits, UNDEFINED, fingerprint, mix,
};
use crate::rows::{Binary, Expr, Meaning, Space, Store, ValueId};

/// No register is larger, so no spill is.
const MAX_SLOT_BYTES: u64 = 1024;
const POLICY_BITS: u8 = 5;

/// What the memory operands of an instruction say.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub alias: Alias,
    /// Volatile or atomic.
    pub ordered: bool,
    pub fences: bool,
    /// The caches that its row says it goes past.
    pub policy: u8,
    /// The size of the argument that it stores. A push also fills the padding, which no callee reads.
    pub argument_bits: Option<u32>,
    /// Stands for the widths, orderings and address spaces.
    pub signature: u64,
}

enum Destination {
    /// With the offset in bits.
    Slot(Cells, u32),
    Memory(Cell, Access),
}

pub struct PreparedStore(Destination, Fields);

impl Lowerer<'_> {
    pub(super) fn manner_of(&self, inst: &Inst) -> Manner {
        let mut manner = Manner::default();
        for (position, operand) in MemoryOperand::all(inst).enumerate() {
            let (alias, so_far) = (
                operand.alias(self.function, self.layouts.facts.constant_spaces),
                manner.alias,
            );
            manner.alias = match position {
                0 => alias,
                _ if alias == so_far => alias,
                _ => Alias {
                    object: match (so_far.object, alias.object) {
                        (0, _) | (_, 0) => 0,
                        (first, second) if first == second => first,
                        (first, second) => first.rotate_left(7) ^ second | 1,
                    },
                    offset: so_far.offset.min(alias.offset),
                    bytes: so_far.bytes.saturating_add(alias.bytes),
                    invariant: so_far.invariant && alias.invariant,
                    in_frame: so_far.in_frame && alias.in_frame,
                    is_spill: so_far.is_spill && alias.is_spill,
                    is_bounded: so_far.is_bounded || alias.is_bounded,
                    ..alias
                },
            };
            manner.ordered |= operand.is_ordered();
            if position == 0 {
                let bytes = operand
                    .argument_bytes()
                    .filter(|it| matches!(it, 1 | 2 | 4));
                manner.argument_bits = bytes.map(|it| 8 * it as u32);
            }
            manner.fences |= operand.fences();
            manner.signature |= operand.manner();
        }
        let is_constant = |operand: &Operand| match operand {
            Operand::Stack(id) => self
                .function
                .stack
                .get(*id)
                .is_some_and(|it| it.fields.flag("isImmutable") == Some(true)),
            Operand::Text(text) => text
                .rsplit(' ')
                .next()
                .is_some_and(|it| it.starts_with("%const.")),
            _ => false,
        };
        if self.function.has_flag(inst, OpcodeFlags::MAY_LOAD) {
            manner.alias.invariant |= inst.operands.iter().any(is_constant);
            // A pass can read a constant whose text the judges cannot.
            manner.alias.is_bounded |= inst.memory().contains("from constant-pool");
            manner.alias.in_frame |= inst
                .operands
                .iter()
                .any(|it| matches!(it, Operand::Stack(_)));
        }
        manner
    }

    pub(super) fn spill_slot(&self, operand: &Operand) -> Option<StackId> {
        match *operand {
            Operand::Stack(id) if self.setting.objects.get(id) == Some(&Location::Slot) => Some(id),
            _ => None,
        }
    }

    /// The first `count` cells of a slot. Each thread has its own of one that holds a vector register.
    fn cells_of_slot(&mut self, slot: StackId, count: usize, vector: bool) -> Cells {
        let cell = |position: usize| match self.slots.get(&(slot, vector, position)) {
            Some(&cell) => cell,
            None => {
                let cell = self.new_cell(Home::Slot(slot, position as u16), vector);
                self.slots.insert((slot, vector, position), cell);
                cell
            }
        };
        (0..count).map(cell).collect()
    }

    /// All that fit in it.
    pub(super) fn slot_cells(&mut self, inst: &Inst, slot: StackId) -> Cells {
        let bytes = self.function.stack[slot]
            .size()
            .unwrap_or(0)
            .min(MAX_SLOT_BYTES);
        let count = (8 * bytes as u32).div_ceil(self.layouts.cell_bits);
        let vector = self.moves_vectors(inst);
        self.cells_of_slot(slot, count as usize, vector)
    }

    fn moves_vectors(&mut self, inst: &Inst) -> bool {
        let mut regs = inst.explicit_operands().iter().filter_map(Operand::as_reg);
        self.layouts.exec.is_some()
            && regs.any(|reg| {
                let cells = self.cells(reg);
                self.is_vector(&cells)
            })
    }

    /// The cells of the spill slot that an address is in, and its offset in bits.
    fn in_slot(&mut self, values: &Values, address: ValueId) -> Option<(Cells, u32)> {
        let (operand, offset) = values.place(address)?;
        let cells = self.slot_cells(values.inst, self.spill_slot(operand)?);
        let offset = u64::try_from(offset)
            .unwrap_or(u64::MAX)
            .min(MAX_SLOT_BYTES);
        Some((cells, 8 * offset as u32))
    }

    fn access(&self, space: Space, address_bits: u32, per_thread: bool) -> Access {
        Access {
            space,
            address_bits: address_bits as u8,
            offset: 0,
            bytes: 0,
            per_thread,
            is_push: false,
            may_probe: false,
            alias: self.manner.alias,
        }
    }

    /// A volatile or atomic access is an effect, which observes its address, and the value that it
    /// stores or that this thread left there.
    fn ordered_access(
        &mut self,
        address: Cell,
        access: Access,
        value: &[Cell],
        loaded_bits: u32,
    ) -> Cells {
        let mut reads = Side::default();
        reads.add_fixed(&self.cells_with(&self.fields_of(&[address])));
        reads.add_fixed(value);
        if access.per_thread {
            reads.add_fixed(&self.program.exec);
            // It may go past more caches than it must.
            for bit in 0..POLICY_BITS {
                let is_set = self.manner.policy >> bit & 1 == 1;
                reads.add_fixed(&if is_set {
                    self.constants(1, 1)
                } else {
                    smallvec![UNDEFINED]
                });
            }
        }
        let extent = fingerprint((access.space, value.len(), loaded_bits));
        let traits = Traits {
            per_thread: access.per_thread,
            sees_memory: self.manner.fences,
            changes_memory: self.manner.fences,
            ..Traits::default()
        };
        let count = loaded_bits.div_ceil(self.layouts.cell_bits) as usize;
        self.result_of(
            Kind::Effect(Effect::Ordered),
            mix(self.manner.signature, extent),
            traits,
            &reads,
            count,
        )
    }

    pub(super) fn load_from(&mut self, address: Cell, access: Access, bits: u32) -> Fields {
        let mut fields = Fields::new();
        for low in (0..bits).step_by(64) {
            let size = (bits - low).min(64);
            let (offset, bytes, result) = (low as u16 / 8, size as u8 / 8, self.temporary(size));
            self.emit(
                Action::Load(Access {
                    offset,
                    bytes,
                    ..access
                }),
                &[result],
                &[address],
            );
            fields.extend(self.fields_of(&[result]));
        }
        fields
    }

    pub(super) fn load(
        &mut self,
        values: &mut Values,
        space: Space,
        address: ValueId,
        bits: u32,
    ) -> Option<Fields> {
        bits.is_multiple_of(8).then_some(())?;
        if let Some((cells, low)) = self.in_slot(values, address) {
            return Some(slice(&self.fields_of(&cells), low, bits));
        }
        let pooled = values.place(address).filter(|_| !self.manner.ordered);
        if let Some(fields) =
            pooled.and_then(|(operand, offset)| self.pooled_constant(operand, offset, bits))
        {
            return Some(fields);
        }
        let per_thread = self.moves_vectors(values.inst);
        let access = self.access(space, values.meaning.values[address].bits, per_thread);
        let address = self.number(values, address)?;
        let found = self.load_from(address, access, bits);
        if self.manner.ordered {
            let found = self.cells_with(&found);
            let cells = self.ordered_access(address, access, &found, bits);
            return Some(slice(&self.fields_of(&cells), 0, bits));
        }
        Some(found)
    }

    pub(super) fn prepare_store(
        &mut self,
        values: &mut Values,
        store: &Store,
    ) -> Option<PreparedStore> {
        let value = self
            .value(values, store.value)
            .filter(|it| width(it).is_multiple_of(8))?;
        let is_push = values.meaning.stores.len() == 1 && !values.meaning.writes.is_empty();
        let bits = self
            .manner
            .argument_bits
            .filter(|_| is_push)
            .unwrap_or(u32::MAX);
        let value = slice(&value, 0, width(&value).min(bits));
        let destination = match self.in_slot(values, store.address) {
            Some((cells, low)) => Destination::Slot(cells, low),
            None => {
                let bits = values.meaning.values[store.address].bits;
                let mut written = values.inst.defs().filter_map(|def| def.reg.phys());
                let access = Access {
                    is_push: written.any(|reg| Some(reg) == self.layouts.stack_pointer),
                    may_probe: self.setting.stage == Stage::LaidOut
                        && values.meaning.values[store.value].expr == Expr::Constant(0)
                        && is_frame_code(values.inst),
                    ..self.access(store.space, bits, store.per_thread)
                };
                Destination::Memory(self.number(values, store.address)?, access)
            }
        };
        Some(PreparedStore(destination, value))
    }

    /// Emits a store to memory, or gives the write that a store to a spill slot is.
    pub(super) fn store(
        &mut self,
        PreparedStore(destination, value): PreparedStore,
    ) -> Option<Write> {
        let (address, access) = match destination {
            Destination::Slot(cells, low) => {
                if low + width(&value) > cells.len() as u32 * self.layouts.cell_bits {
                    self.fail(Obstacle::ChangedFrame);
                }
                return Some(self.overlay(&cells, &cells, low, &value));
            }
            Destination::Memory(address, access) => (address, access),
        };
        if self.manner.ordered {
            let cells = self.cells_with(&value);
            self.ordered_access(address, access, &cells, 0);
        }
        let runs = self.guard.map(|guard| match guard.runs_on {
            true => guard.condition,
            false => {
                let one = self.constant(1, 1);
                self.binary(Binary::Xor, 1, guard.condition, one)
            }
        });
        let bits = width(&value);
        for low in (0..bits).step_by(64) {
            let size = (bits - low).min(64);
            let part = self.gather(&slice(&value, low, size));
            let (offset, bytes) = (low as u16 / 8, size as u8 / 8);
            let inputs: Cells = [address, part].into_iter().chain(runs).collect();
            self.emit(
                Action::Store(Access {
                    offset,
                    bytes,
                    ..access
                }),
                &[],
                &inputs,
            );
        }
        None
    }

    /// An instruction just as LLVM makes it to spill or reload a register.
    pub(super) fn spill(&mut self, inst: &Inst) -> Option<()> {
        let spill = self.target.spill(inst.opcode)?;
        let operands = inst.explicit_operands();
        let slot = self.spill_slot(operands.get(usize::from(spill.slot))?)?;
        let reg = inst.reg(spill.register.into())?;
        let is_plain = |(index, operand): (usize, &Operand)| {
            index == usize::from(spill.register)
                || operand
                    .as_reg()
                    .is_none_or(|it| it.reg == Reg::None || self.layouts.exec.is_some())
        };
        let immediates = operands.iter().filter_map(Operand::as_imm);
        (immediates.eq(spill.immediates.iter().copied())
            && operands.iter().enumerate().all(is_plain))
        .then_some(())?;
        let mut cells = self.read(reg);
        // The class is any of those that the opcode spills, and may have gaps.
        let least = self.layouts.class(spill.class)?.cell_count;
        cells.truncate(least.max(self.layouts.cells_in(8 * spill.bytes)));
        // A slot may be smaller than our cells of a register that scales or has fields.
        let mut place = match self.function.stack[slot].size()? >= u64::from(spill.bytes) {
            true => {
                let vector = self.moves_vectors(inst);
                self.cells_of_slot(slot, cells.len(), vector)
            }
            false => self.slot_cells(inst, slot),
        };
        place.resize(cells.len(), UNDEFINED);
        match reg.is_def() {
            true => self.define(inst, reg, &place),
            false => self.copy(&place, &cells),
        }
        Some(())
    }

    /// Lowers the opcode that LLVM folds into this one, with the memory as one more register.
    pub(super) fn unfold(&mut self, inst: &Inst) -> Option<()> {
        let fold = self
            .target
            .fold(inst.opcode)
            .filter(|_| self.folded.is_none() && !self.manner.ordered)?;
        let (first, opcode) = (
            usize::from(fold.first),
            self.target.opcode_at(fold.unfolded),
        );
        let places = first..first + usize::from(fold.address_operands);
        let (address, info) = (
            inst.operands.get(places.clone())?,
            self.target.opcode(opcode)?,
        );
        let class = info.operands.get(first)?.class?;
        let bits = self.layouts.class(class)?.cell_count as u32 * self.layouts.cell_bits;
        let writes = first < usize::from(info.def_count);

        let is_free = |&&reg: &&_| {
            let is_plain = self.target.reg(reg).is_some_and(|it| !it.reserved);
            is_plain
                && !inst
                    .regs()
                    .any(|it| it.reg.phys().is_some_and(|it| self.target.overlap(it, reg)))
        };
        let stand_in = *self.target.class(class)?.regs.iter().find(is_free)?;
        let cells = self.folded_memory(address, bits, writes)?;
        let stand_ins = [RegOperand::def(stand_in), RegOperand::read(stand_in)];
        let stand_ins = stand_ins
            .into_iter()
            .skip((!writes).into())
            .take(fold.registers.into());
        let mut unfolded = Inst {
            opcode,
            ..inst.clone()
        };
        unfolded
            .operands
            .splice(places, stand_ins.map(Operand::from));
        self.folded = Some((stand_in, cells));
        self.manner = Manner::default();
        self.target_instruction(&unfolded);
        self.folded = None;
        Some(())
    }

    /// The memory at an address, as cells. Only those of a spill slot can be written.
    fn folded_memory(&mut self, address: &[Operand], bits: u32, writes: bool) -> Option<Cells> {
        let opcode = self.target.opcode_named(self.layouts.facts.plain_load?)?;
        let class = self.target.opcode(opcode)?.operands.first()?.class?;
        let def = RegOperand::def(*self.target.class(class)?.regs.first()?);
        let load = Inst::new(opcode, [&[def.into()], address].concat());
        let meaning = Meaning::of(self.function, &load)?;
        let (space, address) = meaning.values.iter().find_map(|value| match value.expr {
            Expr::Load { space, address } => Some((space, address)),
            _ => None,
        })?;
        let values = &mut Values::new(&load, &meaning);
        (!writes || self.in_slot(values, address).is_some()).then_some(())?;
        let fields = self.load(values, space, address, bits)?;
        Some(self.cells_with(&fields))
    }
}
