//! Branches, predicates and PHIs.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Block, BlockId, Inst, InstRef, Operand, PhysReg, Reg, RegOperand, Yaml, op};
use smallvec::SmallVec;

use super::Lowerer;
use super::emit::{Guard, Side, node_of};
use crate::frame::Stage;
use crate::program::{Cell, Kind, NodeId, Primitive, Role, Traits, fingerprint, mix};
use crate::rows::{Binary, Meaning};

pub enum Exit {
    Branch(Guard, BlockId),
    /// To one of these; with none, the function ends.
    Choice(Option<Cell>, SmallVec<[NodeId; 2]>),
}

pub struct PhiInput {
    phi: InstRef,
    source: RegOperand,
    /// Whether a terminator defines the source.
    late: bool,
}

pub fn named_block(inst: &Inst) -> Option<BlockId> {
    inst.operands.iter().find_map(Operand::as_block)
}

fn is_pad(block: &Block) -> bool {
    block.has_attribute("landing-pad") || block.has_attribute("inlineasm-br-indirect-target")
}

impl Lowerer<'_> {
    /// Each PHI gets cells of its own that its predecessors write, as PHI elimination would have
    /// it. So a vector PHI follows each thread's own path.
    pub(super) fn collect_phis(&mut self) {
        let function = self.function;
        for (block, contents) in function.blocks.iter_enumerated() {
            let phis = contents
                .insts
                .iter()
                .enumerate()
                .filter(|(_, inst)| inst.is_phi());
            for (index, inst) in phis {
                let Some(def) = inst.reg(0) else { continue };
                let (phi, result) = (InstRef { block, index }, self.written_cells(def));
                let cells = self.hidden_cells(&result);
                self.phi_cells.insert(phi, cells);
                for (&source, from) in inst.phi_inputs() {
                    let insts = &function.blocks[from].insts[function.first_terminator(from)..];
                    let late = insts
                        .iter()
                        .flat_map(Inst::defs)
                        .any(|def| def.reg == source.reg);
                    self.phi_inputs
                        .entry(from)
                        .or_default()
                        .push(PhiInput { phi, source, late });
                }
            }
        }
    }

    /// Hands over the inputs that `terminator` defines, or for `None` those that none defines.
    pub(super) fn give_phi_inputs(&mut self, terminator: Option<&Inst>) {
        let at = self.at;
        let Some(inputs) = self.phi_inputs.remove(&at.block) else {
            return;
        };
        let is_due = |input: &&PhiInput| match terminator {
            Some(inst) => inst.defs().any(|def| def.reg == input.source.reg),
            None => !input.late,
        };
        for input in inputs.iter().filter(is_due) {
            let (to, mut from) = (self.phi_cells[&input.phi].clone(), self.read(&input.source));
            from.extend(self.top_half(&input.source));
            self.at = input.phi;
            if self.give_truths(&to, &input.source).is_none() {
                self.copy(&to, &from);
            }
        }
        self.at = at;
        self.phi_inputs.insert(at.block, inputs);
    }

    pub(super) fn take_phis(&mut self, block: &Block, vector: bool) {
        if self.phi_cells.is_empty() {
            return;
        }
        for (index, inst) in block
            .insts
            .iter()
            .enumerate()
            .filter(|(_, inst)| inst.is_phi())
        {
            let Some(def) = inst.reg(0) else { continue };
            self.begin(index);
            let (to, from) = (self.written_cells(def), self.phi_cells[&self.at].clone());
            if self.is_vector(&to) == vector {
                self.copy(&to, &from);
                if def.is_dead() {
                    self.copy(&to, &[]);
                }
            }
        }
    }

    /// The edges of exceptions and of `asm goto`, which no terminator names.
    pub(super) fn leave_for_pads(&mut self, block: &Block) {
        let pads = block
            .succs()
            .filter(|&successor| is_pad(&self.function.blocks[successor]));
        let mut targets: SmallVec<[NodeId; 2]> = pads.map(node_of).collect();
        if !targets.is_empty() {
            let (choice, next) = (self.chance("unwind"), self.new_node());
            targets.push(next);
            self.leave(Some(choice), &targets, next);
        }
    }

    /// The call or `asm goto` before `end` from which the block leaves for its pads. Where the frame
    /// is laid out there is none, as the unwinder would have to mend the stack pointer.
    pub(super) fn thrower(&self, block: &Block, end: usize) -> Option<usize> {
        let mut successors = block.succs();
        let has_pads = successors.any(|it| is_pad(&self.function.blocks[it]));
        (has_pads && self.setting.stage == Stage::Same).then_some(())?;
        let insts = &block.insts[..end];
        let last_before = |end: usize| {
            let leaves = |it: &Inst| {
                it.opcode == op::INLINEASM_BR || self.function.has_flag(it, OpcodeFlags::CALL)
            };
            insts[..end].iter().rposition(leaves)
        };
        let label = insts.iter().rposition(|it| it.opcode == op::EH_LABEL);
        label.and_then(last_before).or_else(|| last_before(end))
    }

    pub(super) fn take_exit(&mut self) {
        let Some(exit) = self.exit.take() else { return };
        let next = self.new_node();
        match exit {
            Exit::Branch(guard, target) => self.fork(guard, node_of(target), next, next),
            Exit::Choice(condition, targets) => self.leave(condition, &targets, next),
        }
    }

    fn fork(&mut self, guard: Guard, taken: NodeId, not_taken: NodeId, next: NodeId) {
        let targets = if guard.runs_on {
            [not_taken, taken]
        } else {
            [taken, not_taken]
        };
        self.leave(Some(guard.condition), &targets, next);
    }

    /// Runs the rest of a predicated call, return or other effect in a node of its own.
    pub(super) fn branch_around(&mut self) {
        if let Some(guard) = self.guard.take() {
            let (body, rejoin) = (self.new_node(), self.new_node());
            self.fork(guard, body, rejoin, body);
            self.rejoin = Some(rejoin);
        }
    }

    /// The place of the condition code, which the register of the flags follows. That of an
    /// instruction that cannot be predicated is data.
    pub(super) fn predicate_operand(&self, inst: &Inst) -> Option<usize> {
        let info = self
            .layouts
            .facts
            .predication
            .and(self.function.opcode_info(inst))?;
        let first = info.operands.iter().position(|operand| operand.predicate)?;
        let predicable = info
            .flags
            .intersects(OpcodeFlags::PREDICABLE | OpcodeFlags::BRANCH);
        (predicable && inst.imm(first).is_some() && inst.reg(first + 1).is_some()).then_some(first)
    }

    pub(super) fn is_predicated(&self, inst: &Inst) -> bool {
        let always = self.layouts.facts.predication.map(|it| it.1);
        self.predicate_operand(inst)
            .is_some_and(|first| inst.imm(first) != always)
    }

    /// The operand that denies a write of the flags which the hardware makes all the same. The
    /// opcodes concerned have it among their defs, and the others at their end.
    pub(super) fn hidden_flag_def(&self, inst: &Inst) -> Option<(usize, PhysReg)> {
        let facts = self.layouts.facts;
        let flags = self
            .layouts
            .flags
            .filter(|_| facts.narrow_opcodes_set_flags)?;
        let info = self.function.opcode_info(inst)?;
        let index = info.operands.iter().position(|it| it.optional_def)?;
        let is_hidden = index < self.predicate_operand(inst)?
            && inst.reg(index)?.reg == Reg::None
            && self.it_block.is_empty()
            && !self.is_predicated(inst);
        is_hidden.then_some((index, flags))
    }

    /// The guard of an instruction that has no row.
    pub(super) fn predicate(&mut self, inst: &Inst) -> Option<Guard> {
        let meaning = self
            .is_predicated(inst)
            .then(|| Meaning::of_predicate(self.function, inst))??;
        self.guard_of(inst, &meaning)
    }

    pub(super) fn stop_after(&mut self, inst: &Inst) {
        let ends = self.function.has_flag(inst, OpcodeFlags::RETURN)
            || self.function.has_flag(inst, OpcodeFlags::BARRIER)
                && self.function.has_flag(inst, OpcodeFlags::TERMINATOR)
                && self.function.blocks[self.at.block].successors.is_empty();
        if ends && self.exit.is_none() {
            self.exit = Some(Exit::Choice(None, SmallVec::new()));
        }
    }

    pub(super) fn jump(&mut self, target: BlockId) {
        self.exit = Some(match self.guard.take() {
            Some(guard) => Exit::Branch(guard, target),
            None => Exit::Choice(None, [node_of(target)].into_iter().collect()),
        });
    }

    /// The entries of each jump table, as blocks.
    fn jump_tables(&self) -> Vec<Vec<BlockId>> {
        let function = self.function;
        let numbered = |name: &Yaml| {
            let number = name
                .as_text()?
                .strip_prefix("%bb.")?
                .split('.')
                .next()?
                .parse()
                .ok()?;
            let mut successors = function.blocks[self.at.block].succs();
            successors.find(|&block| function.blocks[block].number == number)
        };
        let tables = function.properties.map("jumpTable");
        let tables = tables
            .and_then(|it| it.get("entries")?.as_list())
            .unwrap_or_default();
        let blocks = |table: &Yaml| {
            table
                .as_map()?
                .get("blocks")?
                .as_list()?
                .iter()
                .map(numbered)
                .collect()
        };
        tables.iter().filter_map(blocks).collect()
    }

    /// Which entry an address stands for is not known, but is the same in both functions. So the
    /// targets are the entries of the tables that lead only to successors, then any others.
    pub(super) fn jump_indirectly(&mut self, address: Cell) {
        let blocks = &self.function.blocks;
        let mut targets = self.jump_tables().concat();
        let successors = blocks[self.at.block].succs();
        let mut others: Vec<_> = successors
            .filter(|it| !is_pad(&blocks[*it]) && !targets.contains(it))
            .collect();
        // A successor without a label is where control goes on if a predicated jump is not taken.
        let block = &blocks[self.at.block];
        if (block.insts.get(self.at.index)).is_some_and(|jump| self.is_predicated(jump)) {
            let later = block.insts[self.at.index + 1..].iter();
            let onward = later.filter_map(named_block).next();
            let onward = onward.unwrap_or(self.at.block + 1);
            let is_label = |it: &String| it.contains("address-taken");
            others.retain(|&it| it != onward || blocks[it].attributes.iter().any(is_label));
        }
        others.sort_by_key(|&block| &blocks[block].ir_name);
        targets.extend(others);
        let bits = self.program.cells[address].bits.into();
        let choice = self.compute(Primitive::Scramble, bits, &[address]);
        self.exit = Some(Exit::Choice(
            Some(choice),
            targets.into_iter().map(node_of).collect(),
        ));
    }

    /// Entries follow each other from some address, which depends on all else that the pseudo says.
    pub(super) fn read_table(&mut self, inst: &Inst) -> Option<()> {
        let name = self.function.names.opcode(inst.opcode);
        self.layouts
            .facts
            .table_readers
            .contains(&name)
            .then_some(())?;
        let [def, spare, table, index] = [inst.reg(0)?, inst.reg(1)?, inst.reg(2)?, inst.reg(3)?];
        let signature = mix(
            fingerprint(name),
            self.operand_signature(inst.operands.get(4)?),
        );
        let (mut reads, index) = (Side::default(), self.read(index));
        reads.add(2, Role::Fixed(0), &self.read(table));
        let start = self.result_of(
            Kind::Pure,
            signature,
            Traits::default(),
            &reads,
            index.len(),
        );
        let [start, index] = [start, index].map(|cells| self.low_bits(&cells, 64));
        let address = self.binary(Binary::Add, 64, start, index);
        let address = self.cells_with(&self.fields_of(&[address]));
        self.define(inst, spare, &[]);
        self.define(inst, def, &address);
        Some(())
    }

    /// A branch without a row. Its condition is one more result of it.
    pub(super) fn unknown_branch(&mut self, inst: &Inst) -> Option<()> {
        let function = self.function;
        if !function.is_terminator(inst) || function.has_flag(inst, OpcodeFlags::RETURN) {
            return None;
        }
        let Some(target) = named_block(inst) else {
            function
                .has_flag(inst, OpcodeFlags::INDIRECT_BRANCH)
                .then_some(())?;
            self.branch_around();
            let choice = self.apply_opaque(inst, None, 1)[0];
            self.jump_indirectly(choice);
            return Some(());
        };
        let only_jumps = |operand: &Operand| operand.as_block().is_some() || operand.is_implicit();
        let is_jump = function.is_barrier(inst) == Some(true) || self.guard.is_some();
        if !is_jump {
            let result = self.apply_opaque(inst, None, 1)[0];
            let condition = self.low_bits(&[result], 1);
            self.guard = Some(Guard {
                condition,
                runs_on: true,
            });
        } else if !inst.operands.iter().all(only_jumps) || inst.defs().next().is_some() {
            self.branch_around();
            self.apply_opaque(inst, Some(crate::program::Effect::Other), 0);
        }
        self.jump(target);
        Some(())
    }
}
