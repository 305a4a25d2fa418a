//! What the passes know of each target. A target that they generate code for is one file here.

pub(crate) mod amdgpu;
pub(crate) mod arm;

use mirfuzz_ir::target::{ClassInfo, RegInfo};
use mirfuzz_ir::{ClassId, Function, Inst, Opcode, Operand, PhysReg, RegOperand, Target, inst};
use mirfuzz_target::{Arch, HasArch};

use crate::Error;
use crate::greedy::spill_code::SpillForm;
use crate::pseudos::{Lowered, MoveForm};

pub(crate) struct Backend {
    /// The register that selects the threads which a vector instruction writes.
    pub exec_mask: fn(&Target) -> Option<PhysReg>,
    /// Whether a register holds one value per thread, and is written under that mask.
    pub is_vector: fn(&RegInfo) -> bool,
    /// The parts of a physical register can be live, and be allocated, apart, even where LLVM
    /// does not track lanes. Elsewhere a write of one part may change bits that belong to no lane.
    pub has_independent_parts: bool,
    /// The condition of an instruction that does not always run.
    pub condition: fn(&Function, &Inst) -> Option<i64>,
    /// Whether an instruction can read the second register in place of the first, for all that its
    /// classes do not say.
    pub may_forward: fn(&Target, &Inst, PhysReg, PhysReg) -> bool,
    /// A COPY may then read any register, whatever its class.
    pub copies_take_any_class: bool,

    /// Wider moves come first.
    pub moves: &'static [MoveForm],
    /// Takes the opcode, the result and the source.
    pub build_move: fn(&Target, Opcode, RegOperand, Operand) -> Inst,
    /// Its own pseudos that stand for moves.
    pub pseudos: &'static [Opcode],
    pub lower: for<'a> fn(&Target, &'a Inst) -> Option<Lowered<'a>>,
    /// The plain form of an opcode that is a terminator only to keep spills before it.
    pub without_terminator_flag: fn(Opcode) -> Option<Opcode>,

    pub spill_form: fn(&Function, &Target, ClassId) -> Option<SpillForm>,
    /// Names a stack pointer, if spills need that. Returns whether one is now reserved that was not.
    pub declare_stack_pointer: fn(&mut Function) -> bool,
}

/// For any other target: its copies stay copies, and nothing is spilled.
const PLAIN: Backend = Backend {
    exec_mask: |_| None,
    is_vector: |_| false,
    has_independent_parts: false,
    condition: |_, _| None,
    may_forward: |_, _, _, _| true,
    copies_take_any_class: false,
    moves: &[],
    build_move: |_, opcode, result, source| inst!(opcode, result, source),
    pseudos: &[],
    lower: |_, _| None,
    without_terminator_flag: |_| None,
    spill_form: |_, _, _| None,
    declare_stack_pointer: |_| false,
};

impl Backend {
    pub fn of(target: &Target) -> &'static Self {
        match target.arch() {
            Some(Arch::Amdgpu) => &amdgpu::BACKEND,
            Some(Arch::Thumb2) => &arm::BACKEND,
            _ => &PLAIN,
        }
    }

    pub fn is_vector_class(&self, target: &Target, class: &ClassInfo) -> bool {
        let first = class.regs.first().and_then(|&reg| target.reg(reg));
        first.is_some_and(self.is_vector)
    }

    pub fn allocates_by_lane(&self, target: &Target) -> bool {
        self.has_independent_parts || target.table().tracks_lanes
    }
}

pub(crate) fn reg_named(target: &Target, name: &str) -> Result<PhysReg, Error> {
    target
        .reg_named(name)
        .ok_or_else(|| Error::unsupported(format!("the table lacks ${name}")))
}
