//! Any other opcode: an uninterpreted function of the lanes it reads, or an effect.

use mirfuzz_ir::target::{OpcodeFlags, OpcodeInfo};
use mirfuzz_ir::{Inst, Operand, Reg, RegMask, RegOperand, op};
use mirfuzz_target::{Arch, HasArch};
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::{Cells, FOLDED};
use crate::program::{
    Action, Cell, Commutes, Effect, Kind, Operation, Port, Role, Span, Traits, UNDEFINED,
    fingerprint, mix,
};

/// LLVM calls these commutable because it can make up for the exchange in the opcode or an immediate.
const NOT_SYMMETRIC: [&str; 14] = [
    "MOV", "SUB", "CMP", "SH", "BLEND", "PERM", "MASK", "SEL", "Pseudo", "REV", "UNPCK", "TERN",
    "ALIGN", "INSERT",
];
/// The numbers of defs that the opcode lists as implicit, and of those beyond, start here.
const LISTED_DEFS: u16 = 0x100;
const EXTRA_DEFS: u16 = 0x200;

/// Register operands and their cells.
#[derive(Default)]
struct Side {
    cells: Cells,
    ports: SmallVec<[Port; 4]>,
}

impl Side {
    fn add(&mut self, operand: usize, role: Role, cells: &[Cell]) {
        let start = self.cells.len();
        self.cells.extend_from_slice(cells);
        let cells = Span::new(start..self.cells.len());
        self.ports.push(Port {
            cells,
            operand: operand as u16,
            role,
        });
    }
}

fn indexed_regs(inst: &Inst) -> impl Iterator<Item = (usize, &RegOperand)> {
    let regs = inst.operands.iter().enumerate();
    regs.filter_map(|(index, operand)| Some((index, operand.as_reg()?)))
        .filter(|(_, operand)| operand.reg != Reg::None)
}

/// The IR value that a memory operand names, which is how LLVM tells two stores apart.
fn ir_location(memory: &str) -> Option<&str> {
    memory[memory.find("%ir.")?..].split([',', ')']).next()
}

impl Lowerer<'_> {
    pub(super) fn effect_of(&self, inst: &Inst) -> Option<Effect> {
        let Some(flags) = self.function.opcode_info(inst).map(|info| info.flags) else {
            return Some(Effect::Other);
        };
        let name = || self.function.names.opcode(inst.opcode);
        if flags.contains(OpcodeFlags::CALL) || inst.reg_masks().next().is_some() {
            Some(Effect::Call)
        } else if flags.contains(OpcodeFlags::RETURN)
            || matches!(
                inst.opcode,
                op::S_NOP | op::FAKE_USE | op::INLINEASM | op::INLINEASM_BR
            )
            || matches!(name(), "t2HINT" | "tHINT" | "HINT" | "NOOP")
        {
            Some(Effect::Observer)
        } else if flags.contains(OpcodeFlags::MAY_STORE)
            && !flags.contains(OpcodeFlags::SIDE_EFFECTS)
        {
            Some(Effect::Store)
        } else if flags.contains(OpcodeFlags::SIDE_EFFECTS) || inst.memory().contains("volatile") {
            Some(Effect::Other)
        } else {
            None
        }
    }

    /// Whether no store changes what the instruction loads.
    pub(super) fn loads_invariant(&self, inst: &Inst) -> bool {
        let memory = inst.memory();
        let constant = |operand: &Operand| match operand {
            Operand::Stack(id) => {
                let object = self.function.stack.get(*id);
                object.is_some_and(|object| object.fields.flag("isImmutable") == Some(true))
            }
            Operand::Text(text) => text.contains("%const."),
            _ => false,
        };
        !memory.is_empty()
            && ["invariant", "constant-pool", "from got", "jump-table"]
                .iter()
                .any(|w| memory.contains(w))
            || inst.operands.iter().any(constant)
    }

    /// Whether made-up addresses are a fair test: LLVM knows no more about this access than its
    /// operands say, and may not assume that it overlaps no other.
    pub(super) fn has_plain_memory(&self, inst: &Inst) -> bool {
        let memory = inst.memory();
        memory.is_empty()
            || !(memory.contains("%ir.") || memory.contains('@') || memory.contains("volatile"))
    }

    pub(super) fn operand_signature(&self, operand: &Operand) -> u64 {
        match operand {
            Operand::Reg(reg) => fingerprint((reg.reg == Reg::None, reg.is_def())),
            Operand::Imm(value) => mix(1, *value as u64),
            Operand::Stack(id) => match self.function.stack.get(*id) {
                Some(object) if object.fixed => {
                    fingerprint(object.fields.text("offset").unwrap_or("0"))
                }
                Some(object) if object.is_spill_slot() => mix(2, object.number.into()),
                _ => mix(3, self.stack_ranks.get(*id).map_or(0, |&rank| rank.into())),
            },
            // Metadata is numbered anew in each file.
            Operand::Text(text) if text.starts_with('!') => 4,
            Operand::Block(_) | Operand::FlaggedBlock(..) => 5,
            Operand::RegMask(RegMask::Named(mask)) => fingerprint(self.function.names.mask(*mask)),
            other => fingerprint(other),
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

    /// `$xmm0` is wider than the `fr32` that an operand may take it for.
    fn narrow(&self, info: Option<&OpcodeInfo>, index: usize, cells: &mut Cells) {
        let class = info.and_then(|info| info.operands.get(index)?.class);
        if let Some(layout) = class.and_then(|class| self.layouts.class(class))
            && self.target.arch() == Some(Arch::X86_64)
        {
            cells.truncate(layout.cell_count);
        }
    }

    /// The width of an AMDGPU operand that takes a register or a constant.
    fn source_width(&self, inst: &Inst, index: usize) -> Option<usize> {
        let info = self.program.exec.and(self.function.opcode_info(inst))?;
        Some(
            self.layouts
                .class(info.operands.get(index)?.class?)?
                .cell_count,
        )
    }

    /// The value of an operand that a pass may turn into a register, or the reverse: a constant
    /// source on AMDGPU, or the `$noreg` that is an undefined tied input on RISC-V.
    fn in_place_of_register(&mut self, inst: &Inst, index: usize) -> Option<Cells> {
        match &inst.operands[index] {
            Operand::Imm(value) => Some(self.constants(*value, self.source_width(inst, index)?)),
            Operand::Reg(reg) if reg.reg == Reg::None => self
                .function
                .tied_def(inst, index)
                .map(|_| Cells::from_elem(UNDEFINED, 1)),
            _ => None,
        }
    }

    fn opaque_inputs(&mut self, inst: &Inst, effect: Option<Effect>) -> (u64, Side) {
        let info = self.function.opcode_info(inst);
        let mut signature = fingerprint(self.function.names.opcode(inst.opcode));
        let mut reads = Side::default();
        let predicate = self.predicate_operands(inst);
        for (index, operand) in inst.operands.iter().enumerate() {
            let reg = operand.as_reg();
            if reg.is_some_and(RegOperand::is_implicit) || predicate.contains(&index) {
                continue;
            }
            if let Some(cells) = self.in_place_of_register(inst, index) {
                signature = mix(
                    signature,
                    self.operand_signature(&RegOperand::read(FOLDED).into()),
                );
                reads.add(index, Role::Fixed(0), &cells);
                continue;
            }
            signature = mix(signature, self.operand_signature(operand));
            if let Some(reg) = reg.filter(|reg| reg.is_use() && reg.reg != Reg::None) {
                let mut cells = self.read(reg);
                self.narrow(info, index, &mut cells);
                reads.add(index, Role::Fixed(0), &cells);
            }
        }
        let mut implicit: SmallVec<[_; 8]> = indexed_regs(inst)
            .filter(|(_, reg)| reg.is_implicit() && reg.is_use())
            .collect();
        for &listed in info.map_or(&[][..], |info| &info.implicit_uses) {
            let found = implicit
                .iter()
                .position(|(_, reg)| reg.reg == Reg::Phys(listed));
            let Some((index, reg)) = found.map(|position| implicit.remove(position)) else {
                continue;
            };
            // A pure operation gives each thread the same result, whichever others are active.
            if effect.is_some() || Some(listed) != self.layouts.exec {
                reads.add(index, Role::Fixed(0), &self.read(reg));
            }
        }
        if effect.is_some_and(|effect| effect != Effect::Store) {
            for (index, reg) in implicit {
                let covering = reg.reg.phys().is_some() && self.covers_another(inst, reg);
                let role = if covering {
                    Role::Covering
                } else {
                    Role::Extra
                };
                if reg
                    .reg
                    .phys()
                    .is_none_or(|reg| self.function.names.reg(reg) != "itstate")
                {
                    reads.add(index, role, &self.read(reg));
                }
            }
        }
        (signature, reads)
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
            let number = if !def.is_implicit() {
                self.narrow(info, index, &mut cells);
                index as u16
            } else if let Some(place) = listed.iter().position(|&reg| def.reg == Reg::Phys(reg)) {
                LISTED_DEFS + place as u16
            } else if describes_liveness() {
                continue;
            } else {
                extra_widths.push(cells.len());
                EXTRA_DEFS.saturating_add(extra_widths.len() as u16)
            };
            writes.add(index, Role::Fixed(number), &cells);
        }
        // The rewriter may drop one of several such defs, and so renumber the rest.
        if extra_widths.len() > 1 && effect.is_some_and(|effect| effect != Effect::Call) {
            *signature = mix(*signature, fingerprint(extra_widths));
        }
        writes
    }

    fn commutes(&self, inst: &Inst, reads: &Side) -> Commutes {
        let (name, explicit) = (
            self.function.names.opcode(inst.opcode),
            inst.explicit_operands(),
        );
        if !self.function.has_flag(inst, OpcodeFlags::COMMUTABLE) && name != "BEQ" {
            return Commutes::No;
        }
        let is_source = |index: usize| {
            reads
                .ports
                .iter()
                .any(|port| usize::from(port.operand) == index)
        };
        let sources = (0..explicit.len())
            .filter(|&index| is_source(index))
            .count();
        let plain = match self.target.arch() {
            // Modifiers change places with their operands.
            Some(Arch::Amdgpu) => {
                (0..explicit.len()).all(|at| is_source(at) || inst.imm(at).unwrap_or(0) == 0)
            }
            Some(Arch::X86_64) => {
                sources == 2 && !self.function.has_flag(inst, OpcodeFlags::MAY_LOAD)
            }
            _ => true,
        };
        match sources {
            0 | 1 => Commutes::No,
            // Their commuted forms are lowered alike.
            _ if matches!(name, "CMOV16rr" | "CMOV32rr" | "CMOV64rr") => Commutes::No,
            _ if plain && !NOT_SYMMETRIC.iter().any(|word| name.contains(word)) => {
                Commutes::FirstTwo
            }
            _ => Commutes::Somehow,
        }
    }

    fn ports(&mut self, side: &Side) -> Span {
        let start = self.program.ports.len();
        self.program.ports.extend_from_slice(&side.ports);
        Span::new(start..self.program.ports.len())
    }

    fn apply(&mut self, mut operation: Operation, reads: &Side, writes: &Side) {
        (operation.reads, operation.writes) = (self.ports(reads), self.ports(writes));
        self.step(Action::Apply(operation), &writes.cells, &reads.cells);
    }

    /// `count` bytes of a [`Kind::Sum`].
    pub(super) fn sum(
        &mut self,
        terms: &[&RegOperand],
        scale: u8,
        offset: i32,
        count: usize,
    ) -> Cells {
        let (mut reads, result) = (Side::default(), self.temporaries(count));
        for term in terms {
            let mut cells = self.read(term);
            cells.truncate(count);
            reads.add(0, Role::Fixed(0), &cells);
        }
        let (kind, symmetric) = (Kind::Sum { scale, offset }, terms.len() == 2 && scale == 1);
        let commutes = if symmetric {
            Commutes::FirstTwo
        } else {
            Commutes::No
        };
        let traits = Traits {
            commutes,
            ..Traits::default()
        };
        let writes = Side {
            cells: result,
            ..Side::default()
        };
        self.apply(
            Operation::plain(kind, fingerprint((kind, terms.len())), traits),
            &reads,
            &writes,
        );
        writes.cells
    }

    pub(super) fn opaque(&mut self, inst: &Inst) {
        // Hazard recognisers add these.
        if inst.opcode == op::S_NOP && inst.regs().next().is_none() {
            return;
        }
        self.apply_opaque(inst, self.effect_of(inst), 0);
    }

    /// Which way a branch goes.
    pub(super) fn opaque_condition(&mut self, inst: &Inst) -> Cell {
        self.apply_opaque(inst, None, 1)[0]
    }

    /// Gives `spare` more cells of the result, beyond the defs.
    fn apply_opaque(&mut self, inst: &Inst, effect: Option<Effect>, spare: usize) -> Cells {
        let (mut signature, reads) = self.opaque_inputs(inst, effect);
        let mut writes = self.opaque_outputs(inst, effect, &mut signature);
        let loads = self.function.has_flag(inst, OpcodeFlags::MAY_LOAD);
        let kind = match effect {
            Some(effect) => Kind::Effect(effect),
            None if loads && !self.loads_invariant(inst) => Kind::OpaqueLoad,
            None => Kind::Opaque,
        };
        if effect == Some(Effect::Store) {
            signature = mix(signature, fingerprint(ir_location(inst.memory())));
        }
        let listed = self
            .function
            .opcode_info(inst)
            .map_or(&[][..], |info| &info.implicit_uses);
        let per_thread = self.layouts.exec.is_some_and(|exec| listed.contains(&exec));
        let traits = Traits {
            commutes: self.commutes(inst, &reads),
            repeatable: kind == Kind::Opaque
                && self.function.has_flag(inst, OpcodeFlags::REMATERIALIZABLE)
                && inst
                    .uses()
                    .all(|used| used.reg == Reg::None || self.ignores_flags(used)),
            per_thread: per_thread && effect == Some(Effect::Store),
            keeps_unannounced: false,
        };
        // Thread masks and predicated results are finished from temporaries.
        let name = self.function.names.opcode(inst.opcode);
        let makes_masks = per_thread && name.starts_with("V_") && !name.starts_with("V_READ");
        let defs = writes.ports.clone();
        let mut finish = SmallVec::<[_; 2]>::new();
        for port in &defs {
            let cells = &mut writes.cells[port.cells.range()];
            let is_exec = self
                .program
                .exec
                .is_some_and(|exec| exec.contains(&cells[0]));
            let is_mask = makes_masks && !self.is_vector(cells) && !is_exec;
            if is_mask || self.guard.is_some() {
                cells.fill_with(|| self.temporary());
            }
            finish.push(is_mask);
        }
        let spare = self.temporaries(spare);
        writes.add(0, Role::Fixed(u16::MAX), &spare);
        self.apply(Operation::plain(kind, signature, traits), &reads, &writes);
        for (port, is_mask) in defs.iter().zip(finish) {
            let Some(def) = inst.reg(port.operand.into()) else {
                continue;
            };
            let cells = &writes.cells[port.cells.range()];
            if is_mask {
                let mask = self.ballot(cells[0], cells.len());
                self.define(inst, def, &mask);
            } else if self.guard.is_some() {
                self.define(inst, def, cells);
            } else if self.target.arch() != Some(Arch::Amdgpu) {
                let unknown = matches!(inst.opcode, op::INLINEASM | op::INLINEASM_BR)
                    || matches!(port.role, Role::Fixed(EXTRA_DEFS..));
                self.finish_def(def, cells.len(), unknown);
            }
        }
        spare
    }

    /// What a def does to the cells beyond the `written` ones.
    fn finish_def(&mut self, def: &RegOperand, written: usize, unknown: bool) {
        let cells = self.cells(def);
        if written < cells.len() {
            self.copy(&cells[written..], &[]);
        }
        let top = self.top_half(def);
        if !top.is_empty() {
            let zeros = self.constants(0, if unknown { 0 } else { top.len() });
            self.copy(&top, &zeros);
        }
    }
}
