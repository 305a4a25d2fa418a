//! Calls, returns and the stack pointer.
//!
//! Arguments and results are known by their registers. A return also observes the stack pointer,
//! the address that it goes to, and the registers that [`crate::frame`] says it must preserve.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Inst, Operand, PhysReg, Reg, RegFlags, RegOperand};
use smallvec::smallvec;

use super::Lowerer;
use super::cells::Cells;
use super::emit::Side;
use crate::annotations::Alias;
use crate::frame::{Location, Stage};
use crate::program::{Access, Cell, Effect, Home, Kind, Role, Traits, UNDEFINED, fingerprint, mix};
use crate::rows::{Binary, Control, Meaning, Space};

/// Where the frame is laid out, the first function puts its calls' arguments this far below it.
/// On a stack that grows upwards, they are half as far above.
const ARGUMENT_DISTANCE: i64 = 1 << 19;

impl Lowerer<'_> {
    fn pointer_bits(&self) -> u32 {
        self.program.stack_pointer.len() as u32 * self.layouts.cell_bits
    }

    pub(super) fn move_stack_pointer(&mut self, distance: i64) {
        let (cells, bits) = (self.program.stack_pointer.clone(), self.pointer_bits());
        let old = self.low_bits(&cells, bits);
        let new = self.add_constant(old, distance, bits);
        self.assign(&[(cells, self.fields_of(&[new]))]);
    }

    /// The address that a value of the stack pointer stands for.
    pub(super) fn stack_address(&mut self, cells: &[Cell], bits: u32) -> Cell {
        let value = self.low_bits(cells, bits);
        match self.setting.wave_shift {
            Some(shift @ 1..) => {
                let shift = self.constant(shift.into(), bits);
                self.binary(Binary::ShiftRight, bits, value, shift)
            }
            _ => value,
        }
    }

    pub(super) fn enter_function(&mut self) {
        let setting = self.setting;
        let is_placed = |object: &Location| matches!(object, Location::Entry(_));
        if setting.stage != Stage::Same || setting.objects.iter().any(is_placed) {
            let cells = self.program.stack_pointer.clone();
            self.entry_stack = self.hidden_cells(&cells);
            self.copy(&self.entry_stack.clone(), &cells);
        }
        if setting.stage == Stage::Promised {
            self.move_stack_pointer(match setting.wave_shift {
                Some(shift) => (ARGUMENT_DISTANCE / 2) << shift,
                None => -ARGUMENT_DISTANCE,
            });
        }
        for &(reg, _) in &setting.preserved {
            let cells = self.physical_cells(reg);
            let shadows = self.hidden_cells(&cells);
            self.copy(&shadows, &cells);
            self.shadows.extend(cells.into_iter().zip(shadows));
        }
    }

    /// The pseudos around a call make room for its arguments, less what pushes will make.
    pub(super) fn adjust_call_frame(&mut self, inst: &Inst) -> Option<()> {
        let pushed = self.layouts.facts.pushed_bytes.and_then(|at| inst.imm(at));
        let distance = match self.function.has_flag(inst, OpcodeFlags::FRAME_SETUP) {
            true => pushed.unwrap_or(0).wrapping_sub(inst.imm(0)?),
            false => inst.imm(0)?,
        };
        // A wave's frame has that room already.
        if distance != 0 && self.setting.wave_shift.is_none() {
            self.stack_pointer?;
            self.move_stack_pointer(distance);
        }
        for def in inst.defs() {
            if def.is_dead() && !self.ignores_flags(def) {
                let cells = self.cells(def);
                self.copy(&cells, &[]);
            }
        }
        Some(())
    }

    fn is_stack_or_bookkeeping(&self, operand: &RegOperand) -> bool {
        operand.reg.phys().is_some_and(|reg| {
            self.layouts.bookkeeping.contains(&reg)
                || self
                    .stack_pointer
                    .is_some_and(|it| self.target.overlap(it, reg))
        })
    }

    /// A register that a call or return reads beyond those of its opcode.
    pub(super) fn add_argument(&mut self, inst: &Inst, index: usize, reads: &mut Side) {
        let Some(operand) = inst
            .reg(index)
            .filter(|it| it.is_use() && it.reg != Reg::None)
        else {
            return;
        };
        let covering = operand.reg.phys().is_some() && self.covers_another(inst, operand);
        let is_link = operand
            .reg
            .phys()
            .is_some_and(|reg| Some(reg) == self.layouts.link);
        // An epilogue restores such a register, unless a convention that MIR does not give spares it.
        let is_restored = self.setting.stage == Stage::Promised
            && self.function.has_flag(inst, OpcodeFlags::RETURN)
            && operand
                .reg
                .phys()
                .is_some_and(|reg| self.is_partly_saved(reg));
        let role = match operand.reg {
            _ if self.is_stack_or_bookkeeping(operand) => return,
            Reg::Phys(_) if !operand.flags.contains(RegFlags::RENAMABLE) => Role::Register {
                optional: covering || is_link || self.ignores_flags(operand),
            },
            _ if covering => Role::Covering,
            _ => Role::Extra,
        };
        let mut cells = self.read(operand);
        if is_restored {
            cells.fill(UNDEFINED);
        }
        reads.add(index, role, &cells);
    }

    fn is_partly_saved(&self, reg: PhysReg) -> bool {
        let parts = self.target.reg(reg).into_iter().flat_map(|it| &it.sub_regs);
        let mut regs = parts.map(|it| it.1).chain([reg]);
        regs.any(|it| self.target.reg(it).is_some_and(|it| it.callee_saved))
    }

    /// Whether a def of a call or return gives a register a new value.
    pub(super) fn is_result(&self, inst: &Inst, def: &RegOperand) -> bool {
        def.reg != Reg::None
            && !self.is_stack_or_bookkeeping(def)
            && !self.covers_another(inst, def)
    }

    fn shadows_of(&mut self, reg: PhysReg) -> Cells {
        let cells = self.physical_cells(reg).into_iter();
        cells
            .filter_map(|cell| self.shadows.get(&cell).copied())
            .collect()
    }

    /// What a call observes beyond its operands.
    pub(super) fn observe_at_call(&mut self, reads: &mut Side) {
        let cells = self.program.stack_pointer.clone();
        let bytes = self
            .setting
            .argument_bytes
            .get(self.calls_seen)
            .copied()
            .flatten();
        self.calls_seen += 1;
        if self.setting.stage == Stage::Same {
            reads.add_fixed(&cells);
            for &size in &self.setting.sizes {
                reads.add_fixed(&self.constants(size as i64, self.layouts.cells_in(32)));
            }
            // A callee may follow the chain of frames.
            for &reg in &self.setting.frame_pointers {
                reads.add_fixed(&self.shadows_of(reg));
            }
            return;
        }
        let (bits, per_thread) = (self.pointer_bits(), self.setting.wave_shift.is_some());
        let access = Access {
            space: if per_thread {
                Space::Private
            } else {
                Space::Global
            },
            address_bits: bits as u8,
            offset: 0,
            bytes: 0,
            per_thread,
            is_push: false,
            may_probe: false,
            alias: Alias::default(),
        };
        let address = self.stack_address(&cells, bits);
        let arguments = self.load_from(address, access, 8 * bytes.unwrap_or(0));
        let arguments = self.cells_with(&arguments);
        let own = if per_thread {
            self.vector_copy(&arguments)
        } else {
            arguments
        };
        reads.add_fixed(&own);
        if bytes.is_some() && !per_thread {
            let misalignment = self.misalignment();
            reads.add(
                u16::MAX.into(),
                Role::Preserved { sure: false },
                &misalignment,
            );
        }
    }

    fn vector_copy(&mut self, cells: &[Cell]) -> Cells {
        let copy: Cells = cells
            .iter()
            .map(|_| self.new_cell(Home::Temporary, true))
            .collect();
        self.copy(&copy, cells);
        copy
    }

    /// How far the stack pointer is from the alignment that a callee expects.
    fn misalignment(&mut self) -> Cells {
        if self.setting.stage == Stage::Promised {
            return self.constants(0, 1);
        }
        let (hooks, bits) = (&self.target.table().hooks, self.layouts.cell_bits);
        let [now, entry] = [&self.program.stack_pointer, &self.entry_stack].map(|cells| cells[0]);
        let moved = self.binary(Binary::Sub, bits, now, entry);
        let distance = self.add_constant(moved, hooks.local_area_offset.into(), bits);
        let mask = self.constant(hooks.stack_alignment.saturating_sub(1).into(), bits);
        smallvec![self.binary(Binary::And, bits, distance, mask)]
    }

    /// The reserved registers that the code at the other end reads without saying so.
    fn observe_environment(&mut self, reads: &mut Side) {
        for &reg in &self.setting.environment {
            let cells = self.physical_cells(reg);
            reads.add(u16::MAX.into(), Role::Preserved { sure: false }, &cells);
        }
    }

    /// What a return observes beyond its operands. It goes to `destination`, else by the link register.
    pub(super) fn observe_at_return(
        &mut self,
        inst: &Inst,
        destination: Option<Cells>,
        reads: &mut Side,
    ) {
        self.calls_seen += usize::from(self.function.has_flag(inst, OpcodeFlags::CALL));
        let stack = match self.setting.stage {
            Stage::Promised => &self.entry_stack,
            _ => &self.program.stack_pointer,
        };
        let place = u16::MAX.into();
        // A return without a row may move the stack pointer itself, as an unwinder's does.
        let sure = Meaning::of(self.function, inst).is_some();
        reads.add(place, Role::Preserved { sure }, stack);
        let mut link = destination;
        for &(reg, sure) in &self.setting.preserved {
            let shadows = self.shadows_of(reg);
            match Some(reg) == self.layouts.link {
                true => link = link.or(Some(shadows)),
                false => reads.add(place, Role::Preserved { sure }, &shadows),
            }
        }
        reads.add(
            place,
            Role::Preserved { sure: true },
            &link.unwrap_or_default(),
        );
    }

    /// A call, tail call or return that has a row.
    pub(super) fn transfer(&mut self, inst: &Inst, meaning: &Meaning, destination: Option<Cells>) {
        let is_call = matches!(meaning.control, Control::Call(_));
        let (mut reads, mut writes) = (Side::default(), Side::default());
        let mut signature = fingerprint(std::mem::discriminant(&meaning.control));
        if let Control::Return(_) = meaning.control {
            self.observe_at_return(inst, destination, &mut reads);
        } else {
            reads.add_fixed(&destination.unwrap_or_default());
            match is_call {
                true => self.observe_at_call(&mut reads),
                false => self.observe_at_return(inst, None, &mut reads),
            }
        }
        self.observe_environment(&mut reads);
        let mut results = Vec::new();
        for (index, operand) in inst
            .operands
            .iter()
            .enumerate()
            .filter(|it| !meaning.explains(it.0))
        {
            match operand.as_reg() {
                Some(def) if def.is_def() => {
                    results.extend((is_call && self.is_result(inst, def)).then_some((index, def)))
                }
                Some(_) => self.add_argument(inst, index, &mut reads),
                None if matches!(operand, Operand::RegMask(_)) && self.setting.trusts_masks => {}
                None if is_call => signature = mix(signature, self.operand_signature(operand)),
                None => {}
            }
        }
        for (number, &(index, def)) in (0..).zip(&results) {
            let role = match def.reg {
                Reg::Phys(_) => Role::Register { optional: false },
                _ => Role::Fixed(number),
            };
            writes.add(index, role, &self.cells(def));
        }
        let traits = Traits {
            sees_memory: true,
            changes_memory: is_call,
            ..Traits::default()
        };
        let effect = if is_call {
            Effect::Call
        } else {
            Effect::Return
        };
        self.apply(Kind::Effect(effect), signature, traits, [&reads, &writes]);
        for (_, def) in results {
            self.forget_top_half(def);
        }
    }
}
