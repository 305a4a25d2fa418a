//! Branches, returns and PHIs.
//!
//! A branch and its inverse get the same condition, so that a pass may swap their targets.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Block, BlockId, Inst, InstRef, Operand, RegOperand};
use mirfuzz_target::{Arch, HasArch};
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::Cells;
use super::emit::{Guard, node_of};
use crate::program::{Cell, Home, NodeId};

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

/// The branch that is taken exactly if the named one is not.
fn inverse_of(arch: Arch, name: &str) -> Option<&'static str> {
    Some(match (arch, name) {
        (Arch::Aarch64, "CBNZW") => "CBZW",
        (Arch::Aarch64, "CBNZX") => "CBZX",
        (Arch::Aarch64, "TBNZW") => "TBZW",
        (Arch::Aarch64, "TBNZX") => "TBZX",
        (Arch::Riscv64, "BNE") => "BEQ",
        (Arch::Riscv64, "BGE") => "BLT",
        (Arch::Riscv64, "BGEU") => "BLTU",
        (Arch::Thumb2, "tCBNZ") => "tCBZ",
        _ => return None,
    })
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
                let (phi, result) = (InstRef { block, index }, self.cells(def));
                let vector = self.is_vector(&result);
                let cells = result
                    .iter()
                    .map(|_| self.new_cell(Home::Temporary, vector))
                    .collect();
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
            let (to, from) = (self.phi_cells[&input.phi].clone(), self.read(&input.source));
            self.at = input.phi;
            self.copy(&to, &from);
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
            let (to, from): (Cells, _) = (self.cells(def), self.phi_cells[&self.at].clone());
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

    /// A predicated call, return or other effect runs in a node of its own. Gives the node after.
    pub(super) fn branch_around(&mut self, inst: &Inst) -> Option<NodeId> {
        let guard = self.guard?;
        if self.effect_of(inst).is_none()
            || named_block(inst).is_some()
            || self.is_plain_store(inst)
        {
            return None;
        }
        let (body, rejoin) = (self.new_node(), self.new_node());
        self.fork(guard, body, rejoin, body);
        self.guard = None;
        Some(rejoin)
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

    pub(super) fn branch(&mut self, inst: &Inst) -> Option<()> {
        let function = self.function;
        if !function.is_terminator(inst) || function.has_flag(inst, OpcodeFlags::RETURN) {
            return None;
        }
        let Some(target) = named_block(inst) else {
            if !function.has_flag(inst, OpcodeFlags::INDIRECT_BRANCH) {
                return None;
            }
            let successors = function.blocks[self.at.block].succs();
            let targets = successors
                .filter(|&next| !is_pad(&function.blocks[next]))
                .map(node_of);
            let choice = self.opaque_condition(inst);
            self.exit = Some(Exit::Choice(Some(choice), targets.collect()));
            return Some(());
        };
        let name = function.names.opcode(inst.opcode);
        let guard = match self.guard.take().or_else(|| self.wave_branch(inst, name)) {
            Some(guard) => guard,
            None if function.is_barrier(inst) == Some(true) || matches!(name, "t2Bcc" | "tBcc") => {
                self.exit = Some(Exit::Choice(None, [node_of(target)].into_iter().collect()));
                return Some(());
            }
            None => self.unknown_branch(inst, name),
        };
        self.exit = Some(Exit::Branch(guard, target));
        Some(())
    }

    fn unknown_branch(&mut self, inst: &Inst, name: &str) -> Guard {
        let (mut plain, mut runs_on) = (inst.clone(), true);
        if self.target.arch() == Some(Arch::Riscv64) && !matches!(name, "BEQ" | "BNE") {
            self.program.relations.push(inst.opcode);
        }
        let inverse = self.target.arch().and_then(|arch| inverse_of(arch, name));
        if let Some(opcode) = inverse.and_then(|name| self.target.opcode_named(name)) {
            (plain.opcode, runs_on) = (opcode, false);
        } else if matches!(name, "JCC_1" | "Bcc") {
            for operand in &mut plain.operands {
                if let Operand::Imm(code) = operand {
                    (runs_on, *code) = (*code & 1 == 0, *code & !1);
                }
            }
        }
        Guard {
            condition: self.opaque_condition(&plain),
            runs_on,
        }
    }
}
