//! The function under mutation, and the parts of it that have to stay as they are.
//!
//! Passes rely on more than the verifier checks: call sequences, IT blocks and the arithmetic on
//! AMDGPU's execution mask all have a fixed family. A mutant that broke it would prove no bug.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{
    Function, Inst, InstRef, Operand, PhysReg, Reg, RegFlags, RegOperand, Reserved, Stage, VReg, op,
};
use rustc_hash::FxHashSet;

pub(super) struct Site {
    pub function: Function,
    pub stage: Stage,
    /// The function changes the execution mask, so its control flow must stay structured.
    pub is_divergent: bool,
    reserved: Reserved,
    it_state: Option<PhysReg>,
    /// The registers that hold copies and parts of the execution mask.
    masks: FxHashSet<Reg>,
}

/// Where a register operand stands.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub at: InstRef,
    pub position: usize,
    pub operand: RegOperand,
}

pub(super) fn needs_ssa(inst: &Inst) -> bool {
    inst.is_phi()
        || matches!(
            inst.opcode,
            op::REG_SEQUENCE | op::INSERT_SUBREG | op::EXTRACT_SUBREG
        )
}

/// Opcodes whose operands or position mean something to later passes.
fn is_special(function: &Function, inst: &Inst) -> bool {
    let name = function.names.opcode(inst.opcode);
    [
        "CALLSTACK",
        "CONVERGENCECTRL",
        "LABEL",
        "CFI_",
        "SEH_",
        "INLINEASM",
    ]
    .iter()
    .any(|part| name.contains(part))
        || matches!(
            inst.opcode,
            op::STATEPOINT | op::STACKMAP | op::PATCHPOINT | op::FAULTING_OP | op::BUNDLE
        )
        || inst.notes.as_ref().is_some_and(|notes| {
            notes.flags.contains("frame-") || notes.trailers.iter().any(|it| it.contains("symbol"))
        })
}

impl Site {
    pub fn new(function: Function, stage: Stage) -> Self {
        let named = |name| function.names.reg_named(name);
        let exec: Vec<_> = ["exec", "exec_lo", "exec_hi"]
            .into_iter()
            .filter_map(named)
            .map(Reg::Phys)
            .collect();
        let is_divergent = function
            .insts()
            .flat_map(Inst::defs)
            .any(|def| exec.contains(&def.reg));
        let masks = if is_divergent {
            mask_registers(&function, &exec)
        } else {
            FxHashSet::default()
        };
        Self {
            stage,
            is_divergent,
            reserved: Reserved::new(&function),
            it_state: named("itstate"),
            masks,
            function,
        }
    }

    /// Whether the two may share a bit. Without a table any two physical registers may.
    pub fn may_overlap(&self, a: Reg, b: Reg) -> bool {
        match (a, b) {
            (Reg::Phys(a), Reg::Phys(b)) => self
                .function
                .target()
                .is_none_or(|target| target.overlap(a, b)),
            _ => a == b && a != Reg::None,
        }
    }

    /// Whether the register holds ordinary data.
    pub fn is_free(&self, reg: Reg) -> bool {
        match reg {
            Reg::None => false,
            Reg::Virt(_) => !self.masks.contains(&reg),
            Reg::Phys(own) => {
                !self.reserved.contains(own)
                    && self.it_state != Some(own)
                    && !self.masks.iter().any(|&mask| self.may_overlap(mask, reg))
            }
        }
    }

    /// Whether a virtual register has a type and no class yet.
    pub fn is_generic(&self, vreg: VReg) -> bool {
        self.function.vregs[vreg].ty.is_some()
    }

    pub fn is_in_it_block(&self, inst: &Inst) -> bool {
        self.it_state
            .is_some_and(|state| inst.regs().any(|operand| operand.reg == Reg::Phys(state)))
    }

    /// Whether its operands may change.
    fn is_open(&self, inst: &Inst) -> bool {
        let writes_mask = |def: &RegOperand| self.masks.contains(&def.reg);
        !inst.is_debug() && !is_special(&self.function, inst) && !inst.defs().any(writes_mask)
    }

    /// Whether it may be moved, replaced or deleted, and others may be moved past it.
    pub fn is_ordinary(&self, inst: &Inst) -> bool {
        let transfers_control = match self.function.opcode_info(inst) {
            Some(info) => info
                .flags
                .intersects(OpcodeFlags::TERMINATOR | OpcodeFlags::CALL | OpcodeFlags::DELAY_SLOT),
            None => inst.defs().all(RegOperand::is_implicit) && inst.memory().is_empty(),
        };
        self.is_open(inst)
            && !(transfers_control || inst.is_phi() || self.is_in_it_block(inst))
            && inst.operands.iter().all(|operand| {
                operand.as_block().is_none() && !matches!(operand, Operand::RegMask(_))
            })
            && inst
                .defs()
                .all(|def| def.reg == Reg::None || self.is_free(def.reg))
    }

    pub fn is_alone(&self, at: InstRef) -> bool {
        self.function.blocks[at.block].bundle_at(at.index).len() == 1
    }

    /// The ordinary instructions outside bundles.
    pub fn ordinary(&self) -> impl Iterator<Item = (InstRef, &Inst)> {
        self.function
            .located_insts()
            .filter(|&(at, inst)| self.is_alone(at) && self.is_ordinary(inst))
    }

    /// The register operands that may change.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.function
            .located_insts()
            .filter(|(_, inst)| self.is_open(inst))
            .flat_map(move |(at, inst)| {
                inst.operands
                    .iter()
                    .enumerate()
                    .filter_map(move |(position, operand)| {
                        let operand = *operand.as_reg().filter(|it| {
                            self.is_free(it.reg) && !it.flags.contains(RegFlags::DEBUG)
                        })?;
                        Some(Slot {
                            at,
                            position,
                            operand,
                        })
                    })
            })
    }

    /// Whether the operand has to match another one. Without a table, sharing a register counts.
    pub fn is_tied(&self, slot: Slot) -> bool {
        let inst = &self.function[slot.at];
        let tied_to = |position| self.function.tied_def(inst, position);
        let partner = |other: &RegOperand| {
            other.reg == slot.operand.reg && other.is_def() != slot.operand.is_def()
        };
        tied_to(slot.position).is_some()
            || (0..inst.operands.len()).any(|position| tied_to(position) == Some(slot.position))
            || (inst.opcode != op::COPY && inst.regs().any(partner))
    }

    /// Whether no other operand of the instruction names the register. Some encodings depend on that.
    pub fn is_only_mention(&self, slot: Slot) -> bool {
        self.function[slot.at]
            .regs()
            .filter(|other| other.reg == slot.operand.reg)
            .count()
            == 1
    }

    /// Replaces an operand, and keeps the header of its bundle true.
    pub fn set(&mut self, slot: Slot, operand: RegOperand) {
        self.function[slot.at].operands[slot.position] = operand.into();
        mirfuzz_edit::rebuild_header(&mut self.function, slot.at);
    }

    pub fn insert(&mut self, at: InstRef, insts: impl IntoIterator<Item = Inst>) {
        self.function.blocks[at.block]
            .insts
            .splice(at.index..at.index, insts);
    }
}

/// The execution mask, and the registers of its width that flow into it or take their value from it.
fn mask_registers(function: &Function, exec: &[Reg]) -> FxHashSet<Reg> {
    let bits = |reg| match reg {
        Reg::Virt(vreg) => function.class_info(vreg).map(|class| class.bits),
        Reg::Phys(reg) => function.target()?.reg(reg).map(|info| info.bits),
        Reg::None => None,
    };
    let mut masks: FxHashSet<Reg> = exec.iter().copied().collect();
    loop {
        let known = masks.len();
        for inst in function.insts().rev() {
            let reads_exec = inst
                .uses()
                .any(|read| exec.contains(&read.reg) && !read.is_implicit());
            let written = inst
                .defs()
                .find(|def| masks.contains(&def.reg) || reads_exec);
            if let Some(width) = written.map(|def| bits(def.reg)) {
                let explicit = inst
                    .regs()
                    .filter(|operand| !operand.is_implicit() && operand.reg != Reg::None);
                let sets_exec = inst.defs().any(|def| exec.contains(&def.reg));
                masks.extend(
                    explicit
                        .map(|operand| operand.reg)
                        .filter(|&reg| sets_exec || bits(reg) == width),
                );
            }
        }
        if masks.len() == known {
            return masks;
        }
    }
}
