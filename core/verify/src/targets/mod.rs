//! The rules that only one target has. A target with such rules is one file here.

mod amdgpu;

use mirfuzz_ir::{Function, Inst, InstRef, PhysReg, Target};
use mirfuzz_target::{Arch, HasArch};

use crate::{Options, Verifier};

pub(crate) struct TargetRules {
    /// Checks an instruction whose opcode the function's own table describes.
    pub check_instruction: fn(&mut Verifier, InstRef, &Inst, &Target),
    /// Whether `analyzeBranch` looks past a terminator that stands before the branches.
    pub precedes_branches: fn(&Function, &Inst) -> bool,
    /// The register that may stand for an implicit operand of an opcode.
    pub implicit_stand_in: fn(&Target, PhysReg) -> Option<PhysReg>,
    /// Whether the embedded IR asks for a mode that the table's processor is not in.
    pub differs: fn(&Target, &Options) -> bool,
}

static NONE: TargetRules = TargetRules {
    check_instruction: |_, _, _, _| {},
    precedes_branches: |_, _| false,
    implicit_stand_in: |_, _| None,
    differs: |_, _| false,
};

pub(crate) fn rules_for(function: &Function) -> &'static TargetRules {
    match function.arch() {
        Some(Arch::Amdgpu) => &amdgpu::RULES,
        _ => &NONE,
    }
}
