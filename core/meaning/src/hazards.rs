//! A *hazard* is a way in which code can go wrong without any statement showing it. A pass that
//! adds one gets no favourable verdict.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, Opcode, Operand, PhysReg, Reg, RegOperand, op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::annotations::{MemoryOperand, has_flag, is_frame_code};
use crate::lower::Layouts;
use crate::program::fingerprint;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Hazard {
    /// An atomic access that is lowered as a plain one, and must be neither torn nor repeated.
    Unordered {
        manner: u64,
    },
    /// No table says which opcodes put up with that.
    Misaligned(Opcode),
    UseAfterLifetime,
    /// A use of the frame once the epilogue has given it up, and a signal may have overwritten it.
    UseAfterRelease,
    /// Two freezes of one undefined value may differ.
    Freeze,
    /// A copy to a scalar register, which is right only for a value that all threads share.
    LosesThreads,
    /// An operand that the statements take for equal to any other of its kind.
    Metadata(u64),
    /// How many bytes a callee is said to take off the stack.
    Popped(i64),
}

#[derive(Default)]
pub struct Hazards {
    counts: FxHashMap<Hazard, usize>,
    /// Instructions whose result is their own address.
    positions: usize,
    labels: usize,
    /// Calls that have an `EH_LABEL` on both sides.
    guarded_calls: usize,
    has_it_blocks: bool,
    has_condition_outside_it_block: bool,
}

impl Hazards {
    pub fn of(function: &Function, layouts: &Layouts) -> Self {
        let mut all = Self::default();
        for block in &function.blocks {
            all.add_lifetimes(&block.insts);
            all.add_guarded_calls(function, &block.insts);
            all.add_conditions(function, layouts, &block.insts);
            all.add_epilogue(function, layouts, &block.insts);
        }
        for inst in function.insts().filter(|inst| !inst.is_debug()) {
            all.add_accesses(layouts, inst);
            all.add_operands(function, inst);
            all.add_spill(function, layouts, inst);
            all.add_copy(function, layouts, inst);
            all.positions += usize::from(reads_position(function, layouts, inst));
        }
        all
    }

    fn add_accesses(&mut self, layouts: &Layouts, inst: &Inst) {
        for access in MemoryOperand::all(inst) {
            if access.is_unordered_atomic() {
                let manner = access.manner();
                *self.counts.entry(Hazard::Unordered { manner }).or_default() += 1;
            }
            if let Some((bytes, alignment)) = access.size_and_alignment()
                && (layouts.facts.may_need_more_alignment)(bytes, alignment)
            {
                self.counts.insert(Hazard::Misaligned(inst.opcode), 1);
            }
        }
    }

    fn add_spill(&mut self, function: &Function, layouts: &Layouts, inst: &Inst) {
        let alignment = |operand: &Operand| match operand {
            Operand::Stack(id) => function
                .stack
                .get(*id)?
                .fields
                .text("alignment")?
                .parse()
                .ok(),
            _ => None,
        };
        if let Some(alignment) = inst.operands.iter().find_map(alignment)
            && let Some(spill) = layouts.target.spill(inst.opcode)
            && (layouts.facts.may_need_more_alignment)(spill.bytes.into(), alignment)
        {
            self.counts.insert(Hazard::Misaligned(inst.opcode), 1);
        }
    }

    fn add_copy(&mut self, function: &Function, layouts: &Layouts, inst: &Inst) {
        let is_vector = |operand: RegOperand| match operand.reg {
            Reg::Phys(reg) => Some(layouts.reg(reg)?.vector),
            Reg::Virt(vreg) => {
                let class = function.vregs[vreg]
                    .class
                    .filter(|&it| Some(it) != layouts.truth_class);
                Some(layouts.class(class?)?.vector)
            }
            Reg::None => None,
        };
        if let Some((to, from)) = layouts.exec.and(inst.as_copy())
            && [to, from].map(is_vector) == [Some(false), Some(true)]
        {
            *self.counts.entry(Hazard::LosesThreads).or_default() += 1;
        }
    }

    fn add_epilogue(&mut self, function: &Function, layouts: &Layouts, block: &[Inst]) {
        let names = |operand: &RegOperand, is_base: &dyn Fn(PhysReg) -> bool| {
            operand.reg.phys().is_some_and(is_base)
        };
        let is_stack_pointer = |reg| Some(reg) == layouts.stack_pointer;
        let is_base = |reg| {
            is_stack_pointer(reg) || layouts.target.reg(reg).is_some_and(|it| it.frame_reserved)
        };
        let moves_stack = |inst: &Inst| inst.defs().any(|it| names(it, &is_stack_pointer));
        let uses_frame = |inst: &Inst| {
            function.has_flag(inst, OpcodeFlags::MAY_LOAD | OpcodeFlags::MAY_STORE)
                && !function.has_flag(inst, OpcodeFlags::CALL | OpcodeFlags::RETURN)
                && !is_frame_code(inst)
                && !moves_stack(inst)
                && (inst.uses().any(|it| names(it, &is_base))
                    || MemoryOperand::all(inst).any(|it| it.is_in_frame()))
        };
        let mut epilogue = block
            .iter()
            .skip_while(|it| !(has_flag(it, "frame-destroy") && moves_stack(it)));
        if epilogue.any(uses_frame) {
            self.counts.insert(Hazard::UseAfterRelease, 1);
        }
    }

    fn add_operands(&mut self, function: &Function, inst: &Inst) {
        if function.has_flag(inst, OpcodeFlags::GENERIC) {
            if function.names.opcode(inst.opcode) == "G_FREEZE" {
                *self.counts.entry(Hazard::Freeze).or_default() += 1;
            }
            for operand in &inst.operands {
                if matches!(operand, Operand::Text(text) if text.starts_with('!')) {
                    self.counts
                        .insert(Hazard::Metadata(fingerprint(operand)), 1);
                }
            }
        }
        if function.has_flag(inst, OpcodeFlags::FRAME_DESTROY)
            && let Some(bytes) = inst.imm(1)
        {
            self.counts.insert(Hazard::Popped(bytes), 1);
        }
    }

    fn add_lifetimes(&mut self, block: &[Inst]) {
        let mut ended = FxHashSet::default();
        for inst in block.iter().filter(|inst| !inst.is_debug()) {
            for operand in &inst.operands {
                let Operand::Stack(object) = operand else {
                    continue;
                };
                match inst.opcode {
                    op::LIFETIME_END => _ = ended.insert(object),
                    op::LIFETIME_START => _ = ended.remove(object),
                    _ if ended.contains(object) && !inst.memory().is_empty() => {
                        *self.counts.entry(Hazard::UseAfterLifetime).or_default() += 1;
                    }
                    _ => {}
                }
            }
        }
    }

    fn add_guarded_calls(&mut self, function: &Function, block: &[Inst]) {
        let mut calls = None;
        for inst in block {
            if inst.opcode == op::EH_LABEL {
                self.labels += 1;
                self.guarded_calls += calls.replace(0).unwrap_or(0);
            } else if function.has_flag(inst, OpcodeFlags::CALL) {
                calls = calls.map(|calls| calls + 1);
            }
        }
    }

    fn add_conditions(&mut self, function: &Function, layouts: &Layouts, block: &[Inst]) {
        let Some((_, always)) = layouts.facts.predication else {
            return;
        };
        let mut covered = 0_u32;
        for inst in block {
            if Some(inst.opcode) == layouts.predicator {
                self.has_it_blocks = true;
                covered = 4_u32.saturating_sub(inst.imm(1).unwrap_or(0).trailing_zeros());
                continue;
            }
            let mut operands = function
                .opcode_info(inst)
                .into_iter()
                .flat_map(|it| &it.operands);
            let Some(code) = operands
                .position(|it| it.predicate)
                .and_then(|at| inst.imm(at))
            else {
                continue;
            };
            self.has_condition_outside_it_block |=
                covered == 0 && code != always && !function.has_flag(inst, OpcodeFlags::BRANCH);
            covered = covered.saturating_sub(1);
        }
    }

    pub fn are_exceeded_by(&self, after: &Self) -> bool {
        let grew =
            |(hazard, &count): (_, &usize)| self.counts.get(hazard).is_none_or(|&old| count > old);
        let is_torn = |hazard: &Hazard| {
            matches!(hazard, Hazard::Unordered { .. }) && !after.counts.contains_key(hazard)
        };
        after.counts.iter().any(grew)
            || self.counts.keys().any(is_torn)
            || after.positions < self.positions
            || after.labels == self.labels && after.guarded_calls < self.guarded_calls
            || self.has_it_blocks
                && !self.has_condition_outside_it_block
                && after.has_condition_outside_it_block
    }
}

/// With a symbol among its operands, it computes the symbol's address instead.
fn reads_position(function: &Function, layouts: &Layouts, inst: &Inst) -> bool {
    let (facts, target) = (layouts.facts, layouts.target);
    let counter = facts
        .program_counter
        .and_then(|name| target.reg_named(name));
    let is_reader = |name| target.opcode_named(name) == Some(inst.opcode);
    let reads = facts.position_reader.is_some_and(is_reader)
        || counter.is_some() && inst.uses().any(|it| it.reg.phys() == counter);
    reads
        && !function.has_flag(inst, OpcodeFlags::BRANCH)
        && !inst
            .operands
            .iter()
            .any(|it| matches!(it, Operand::Text(_)))
}
