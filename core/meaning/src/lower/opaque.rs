//! Any other opcode: an uninterpreted function of the lanes it reads, or an effect.
//!
//! All that is not a register goes into its signature, so two such instructions count as the same
//! only if their opcodes, immediates, symbols, types and manners of access are identical.

use mirfuzz_ir::target::{OpcodeFlags, OpcodeInfo};
use mirfuzz_ir::{Inst, Operand, Reg, RegOperand, op};
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::Cells;
use super::commute::canonical;
use super::control::named_block;
use super::emit::Side;
use crate::Obstacle;
use crate::program::{Effect, Kind, Role, Traits, UNDEFINED, fingerprint, mix};

/// The numbers of defs that the opcode lists as implicit, and of those beyond, start here.
const LISTED_DEFS: u16 = 0x100;
const EXTRA_DEFS: u16 = 0x200;
/// The bits of an `INLINEASM`'s second operand that say it may load or store.
const ASM_TOUCHES_MEMORY: i64 = 8 | 16;

fn indexed_regs(inst: &Inst) -> impl Iterator<Item = (usize, &RegOperand)> {
    let regs = inst.operands.iter().enumerate();
    regs.filter_map(|(index, operand)| Some((index, operand.as_reg()?)))
        .filter(|(_, operand)| operand.reg != Reg::None)
}

fn is_asm(inst: &Inst) -> bool {
    matches!(inst.opcode, op::INLINEASM | op::INLINEASM_BR)
}

impl Lowerer<'_> {
    fn effect_of(&self, inst: &Inst) -> Option<Effect> {
        let Some(flags) = self.function.opcode_info(inst).map(|info| info.flags) else {
            return Some(Effect::Other);
        };
        let observes = is_asm(inst)
            || inst.opcode == op::FAKE_USE
            || self.layouts.observers.contains(&inst.opcode);
        // A pseudo may have a mask only to clobber registers, and then vanish.
        let may_call = observes || !flags.contains(OpcodeFlags::SIDE_EFFECTS);
        if flags.contains(OpcodeFlags::RETURN) {
            Some(Effect::Return)
        } else if flags.contains(OpcodeFlags::CALL) || may_call && inst.reg_masks().next().is_some()
        {
            Some(Effect::Call)
        } else if observes {
            Some(Effect::Observer)
        } else if self.manner.ordered {
            Some(Effect::Ordered)
        } else {
            flags
                .contains(OpcodeFlags::SIDE_EFFECTS)
                .then_some(Effect::Other)
        }
    }

    /// Whether an implicit operand is a proper super-register of another use, or of another def.
    pub(super) fn covers_another(&self, inst: &Inst, operand: &RegOperand) -> bool {
        let mut others = inst
            .regs()
            .filter(|other| other.is_def() == operand.is_def());
        operand.is_implicit()
            && others.any(|other| match (operand.reg, other.reg) {
                (Reg::Phys(whole), Reg::Phys(part)) => {
                    whole != part && self.target.covers(whole, part)
                }
                (whole, part) => whole == part && operand.sub.is_none() && other.sub.is_some(),
            })
    }

    /// How many cells an operand of the opcode has.
    fn operand_width(&self, info: Option<&OpcodeInfo>, index: usize) -> Option<usize> {
        Some(
            self.layouts
                .class(info?.operands.get(index)?.class?)?
                .cell_count,
        )
    }

    /// `$xmm0` is wider than the `fr32` that an operand may take it for.
    fn narrow(&self, info: Option<&OpcodeInfo>, index: usize, cells: &mut Cells) {
        if self.layouts.facts.narrows_operands {
            cells.truncate(self.operand_width(info, index).unwrap_or(usize::MAX));
        }
    }

    /// The value of an operand that a pass may turn into a register, or the reverse: a constant
    /// source on a target with waves, or the `$noreg` that is an undefined tied input on RISC-V.
    fn in_place_of_register(&mut self, inst: &Inst, index: usize) -> Option<Cells> {
        let info = self.function.opcode_info(inst);
        let count = self.operand_width(info, index)?;
        let is_word = count <= self.layouts.cells_in(32);
        match inst.operands[index] {
            // How a wider operand extends a literal depends on the opcode.
            Operand::Imm(value)
                if self.layouts.exec.is_some() && (is_word || (-16..=64).contains(&value)) =>
            {
                Some(self.constants(value, count))
            }
            Operand::Reg(reg) if reg.reg == Reg::None => self
                .function
                .tied_def(inst, index)
                .map(|_| Cells::from_elem(UNDEFINED, count)),
            _ => None,
        }
    }

    fn explicit_inputs(&mut self, inst: &Inst, effect: Option<Effect>, reads: &mut Side) -> u64 {
        let info = self.function.opcode_info(inst);
        let mut signature = fingerprint(self.function.names.opcode(inst.opcode));
        let is_understood =
            |_: &usize| self.guard.is_some() || self.rejoin.is_some() || !self.is_predicated(inst);
        let predicate = self.predicate_operand(inst).filter(is_understood);
        let target = named_block(inst).filter(|_| self.function.is_terminator(inst));
        let is_generic = self.function.has_flag(inst, OpcodeFlags::GENERIC);
        for (index, operand) in inst.operands.iter().enumerate() {
            let reg = operand.as_reg();
            if reg.is_some_and(RegOperand::is_implicit)
                || predicate.is_some_and(|first| index == first || index == first + 1)
                || target.is_some() && operand.as_block() == target
                || reg.is_some() && self.is_argument(inst, index, effect)
            {
                continue;
            }
            if let Some(cells) = self.in_place_of_register(inst, index) {
                signature = mix(signature, fingerprint((false, false)));
                reads.add(index, Role::Fixed(0), &cells);
                continue;
            }
            signature = mix(signature, self.operand_signature(operand));
            if let Some(vreg) = reg.and_then(|it| it.reg.virt()).filter(|_| is_generic) {
                signature = mix(signature, fingerprint(&self.function.vregs[vreg].ty));
            }
            if let Some(slot) = self.spill_slot(operand) {
                reads.add(index, Role::Fixed(0), &self.slot_cells(inst, slot));
            } else if let Some(reg) = reg.filter(|reg| reg.is_use() && reg.reg != Reg::None) {
                let mut cells = self.read(reg);
                self.narrow(info, index, &mut cells);
                reads.add(index, Role::Fixed(0), &cells);
            }
        }
        signature
    }

    /// Whether a call or return reads a register there that its opcode does not have.
    fn is_argument(&self, inst: &Inst, index: usize, effect: Option<Effect>) -> bool {
        let has_fixed_places =
            matches!(inst.opcode, op::STATEPOINT | op::PATCHPOINT | op::STACKMAP);
        let own = self
            .function
            .opcode_info(inst)
            .map_or(0, |info| info.operands.len());
        matches!(effect, Some(Effect::Call | Effect::Return))
            && inst.reg(index).is_some_and(|it| {
                it.is_use() && (it.is_implicit() || index >= own && !has_fixed_places)
            })
    }

    /// The opcode's own, then any modes, then what calls and returns observe, then the rest.
    fn implicit_inputs(
        &mut self,
        inst: &Inst,
        effect: Option<Effect>,
        sees_threads: bool,
        reads: &mut Side,
    ) -> u64 {
        let borrows_stack = self.layouts.stack_borrowers.contains(&inst.opcode);
        let is_data = |reg: &RegOperand| {
            let is_bookkeeping = |it| self.layouts.bookkeeping.contains(&it);
            !borrows_stack && !reg.reg.phys().is_some_and(is_bookkeeping)
        };
        let mut implicit: SmallVec<[_; 8]> = indexed_regs(inst)
            .filter(|&(index, reg)| {
                reg.is_implicit()
                    && reg.is_use()
                    && is_data(reg)
                    && !self.is_argument(inst, index, effect)
            })
            .collect();
        let mut signature = 0;
        let listed = self
            .function
            .opcode_info(inst)
            .map_or(&[][..], |info| &info.implicit_uses);
        for &listed in listed {
            let overlaps = |reg: &RegOperand| {
                reg.reg
                    .phys()
                    .is_some_and(|it| self.target.covers(listed, it))
            };
            let Some(position) = implicit.iter().position(|it| overlaps(it.1)) else {
                continue;
            };
            let (index, reg) = implicit.remove(position);
            signature = mix(signature, fingerprint(listed));
            if sees_threads || Some(listed) != self.layouts.exec {
                reads.add(index, Role::Fixed(0), &self.read(reg));
            }
        }
        let is_mode = |reg: &RegOperand| {
            effect != Some(Effect::Observer)
                && self.reads_mode(reg)
                && !self.covers_another(inst, reg)
        };
        let (mut modes, rest): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) =
            implicit.into_iter().partition(|it| is_mode(it.1));
        modes.retain(|it| it.1.reg.phys().is_none_or(|reg| !listed.contains(&reg)));
        modes.sort_unstable_by_key(|it| it.1.reg);
        modes.dedup_by_key(|it| it.1.reg);
        for (index, reg) in modes {
            signature = mix(signature, fingerprint(reg.reg));
            reads.add(index, Role::Fixed(0), &self.read(reg));
        }
        match effect {
            Some(Effect::Call) => self.observe_at_call(reads),
            Some(Effect::Return) => self.observe_at_return(inst, None, reads),
            _ => {}
        }
        for index in 0..inst.operands.len() {
            if self.is_argument(inst, index, effect) {
                self.add_argument(inst, index, reads);
            }
        }
        for (index, reg) in rest {
            // It only says that a def keeps the rest of a register, or all of it under a predicate.
            let is_kept = |def: &RegOperand| match self.guard {
                Some(_) => self.overlap(def, reg),
                None => def.is_implicit() && def.reg == reg.reg && self.covers_another(inst, def),
            };
            let reads_part = self.covers_another(inst, reg);
            if effect.is_none() && !reads_part && inst.defs().any(is_kept) {
                continue;
            }
            let role = if reg.reg.phys().is_some() && reads_part {
                Role::Covering
            } else {
                Role::Extra
            };
            reads.add(index, role, &self.read(reg));
        }
        signature
    }

    fn opaque_outputs(&mut self, inst: &Inst, effect: Option<Effect>, signature: &mut u64) -> Side {
        let info = self.function.opcode_info(inst);
        let listed = info.map_or(&[][..], |info| &info.implicit_defs);
        let mut writes = Side::default();
        let mut extra_widths = SmallVec::<[usize; 4]>::new();
        for (index, def) in indexed_regs(inst).filter(|(_, reg)| reg.is_def()) {
            let mut cells = self.cells(def);
            let describes_liveness = || match effect {
                Some(_) => self.covers_another(inst, def),
                None => {
                    indexed_regs(inst).any(|(at, other)| at != index && self.overlap(other, def))
                }
            };
            let role = if !def.is_implicit() {
                self.narrow(info, index, &mut cells);
                Role::Fixed(index as u16)
            } else if effect == Some(Effect::Call) && def.reg.phys().is_some() {
                match self.is_result(inst, def) {
                    true => Role::Register { optional: false },
                    false => continue,
                }
            } else if let Some(place) = listed.iter().position(|&reg| def.reg == Reg::Phys(reg)) {
                Role::Fixed(LISTED_DEFS + place as u16)
            } else if describes_liveness() && !self.writes_by_index(inst, def) {
                continue;
            } else {
                extra_widths.push(cells.len());
                Role::Fixed(EXTRA_DEFS.saturating_add(extra_widths.len() as u16))
            };
            writes.add(index, role, &cells);
        }
        // The rewriter may drop one of several such defs, and so renumber the rest.
        if extra_widths.len() > 1 && effect.is_some() {
            *signature = mix(*signature, fingerprint(extra_widths));
        }
        writes
    }

    /// An instruction without a def of its own that is tied to a whole tuple may write any member.
    fn writes_by_index(&self, inst: &Inst, def: &RegOperand) -> bool {
        let is_tied = |it: &RegOperand| it.tied_def.and_then(|at| inst.reg(at.into())) == Some(def);
        self.guard.is_none() && !self.covers_another(inst, def) && inst.uses().any(is_tied)
    }

    pub(super) fn opaque(&mut self, inst: &Inst) {
        if self.unknown_branch(inst).is_none() {
            let effect = self.effect_of(inst);
            if effect.is_some() || self.function.has_flag(inst, OpcodeFlags::MAY_STORE) {
                self.branch_around();
            }
            self.apply_opaque(inst, effect, 0);
        }
    }

    /// Gives `spare` more cells of the result, beyond the defs.
    pub(super) fn apply_opaque(
        &mut self,
        original: &Inst,
        effect: Option<Effect>,
        spare: usize,
    ) -> Cells {
        let form = canonical(self.target, original);
        let inst = form.as_ref().map_or(original, |form| &form.0);
        let has = |flags| self.function.has_flag(inst, flags);
        let slot = inst.operands.iter().find_map(|it| self.spill_slot(it));
        let (loads, stores) = (has(OpcodeFlags::MAY_LOAD), has(OpcodeFlags::MAY_STORE));
        let kind = match effect {
            Some(effect) => Kind::Effect(effect),
            None if slot.is_some() => Kind::Pure,
            None if stores => Kind::Store,
            None if loads && !self.manner.alias.invariant => Kind::Load,
            None => Kind::Pure,
        };
        let listed = self
            .function
            .opcode_info(inst)
            .map_or(&[][..], |info| &info.implicit_uses);
        let per_thread = self.layouts.exec.is_some_and(|exec| listed.contains(&exec));
        let is_convergent = has(OpcodeFlags::CONVERGENT);
        let (commutable, remakeable) = (
            has(OpcodeFlags::COMMUTABLE),
            has(OpcodeFlags::REMATERIALIZABLE),
        );
        if slot.is_some() && effect.is_none() && !loads && !stores {
            self.fail(Obstacle::ChangedFrame);
        }

        let raises = self.raises(inst);
        let mut signature = fingerprint((self.manner.signature, kind));
        let mut writes = self.opaque_outputs(inst, effect, &mut signature);
        // Otherwise each thread gets the same result, whichever others are active.
        let sees_threads = is_convergent
            || !matches!(kind, Kind::Pure | Kind::Load)
            || writes
                .cells
                .iter()
                .any(|&cell| !self.program.cells[cell].vector);
        let mut reads = Side::default();
        signature = mix(signature, self.explicit_inputs(inst, effect, &mut reads));
        signature = mix(
            signature,
            self.implicit_inputs(inst, effect, sees_threads, &mut reads),
        );

        let operands = form.as_ref().and_then(|form| form.1).unwrap_or(0);
        let ports = (0..u16::BITS).zip(&reads.ports);
        let symmetric = ports.filter(|it| operands.unbounded_shr(it.1.operand.into()) & 1 == 1);
        let symmetric = symmetric.fold(0u16, |all, it| all | 1 << it.0);
        let is_complete = form.as_ref().is_some_and(|it| it.1.is_some())
            && symmetric.count_ones() == operands.count_ones();
        let touches_memory = match effect {
            Some(Effect::Observer) => {
                is_asm(inst) && inst.imm(1).is_none_or(|it| it & ASM_TOUCHES_MEMORY != 0)
            }
            Some(Effect::Ordered) => self.manner.fences || stores,
            _ => true,
        };
        let traits = Traits {
            symmetric: if is_complete && effect.is_none() {
                symmetric
            } else {
                0
            },
            commutes_somehow: commutable
                && (!is_complete || effect.is_some())
                && reads.ports.len() > 1,
            may_be_copy: has(OpcodeFlags::MOVE_REGISTER),
            repeatable: kind == Kind::Pure
                && remakeable
                && inst
                    .uses()
                    .all(|used| used.reg == Reg::None || self.ignores_flags(used)),
            per_thread: per_thread && matches!(kind, Kind::Store | Kind::Effect(Effect::Ordered)),
            crosses_lanes: is_convergent || !per_thread && effect.is_none(),
            raises: raises && effect.is_none(),
            sees_memory: effect.is_some() && touches_memory || effect == Some(Effect::Ordered),
            changes_memory: effect.is_some() && touches_memory,
            has_unknown_place: effect == Some(Effect::Ordered) && !self.manner.fences,
            alias: self.manner.alias,
        };

        self.program.crosses_lanes |= traits.crosses_lanes && self.is_vector(&reads.cells);

        // A predicated result is finished from temporaries.
        let defs = writes.ports.clone();
        if self.guard.is_some() {
            writes.cells = self.temporaries(writes.cells.len());
        }
        if let Some(slot) = slot.filter(|_| stores) {
            writes.add(
                u16::MAX.into(),
                Role::Fixed(EXTRA_DEFS - 1),
                &self.slot_cells(inst, slot),
            );
        }
        let spare = self.temporaries(spare);
        writes.add(u16::MAX.into(), Role::Fixed(EXTRA_DEFS), &spare);
        self.apply(kind, signature, traits, [&reads, &writes]);
        for port in &defs {
            let Some(def) = inst.reg(port.operand.into()) else {
                continue;
            };
            if self.guard.is_some() {
                self.define(inst, def, &writes.cells[port.cells.range()]);
            } else if is_asm(inst) || !matches!(port.role, Role::Fixed(..EXTRA_DEFS)) {
                self.forget_top_half(def);
            } else {
                self.finish_def(def, port.cells.len());
            }
        }
        spare
    }

    pub(super) fn forget_top_half(&mut self, def: &RegOperand) {
        let top = self.top_half(def);
        if !top.is_empty() {
            self.copy(&top, &[]);
        }
    }

    /// What a real def does to the cells beyond the `written` ones.
    fn finish_def(&mut self, def: &RegOperand, written: usize) {
        let cells = self.cells(def);
        if written < cells.len() {
            self.copy(&cells[written..], &[]);
        }
        let above = match self.layouts.facts.zeroes_above {
            true => self.above(def),
            false => self.top_half(def),
        };
        if !above.is_empty() {
            let zeros = self.constants(0, above.len());
            self.copy(&above, &zeros);
        }
    }
}
