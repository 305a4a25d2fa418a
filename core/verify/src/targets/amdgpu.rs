//! AMDGPU: what copies and the opcodes of the palette can encode, and how waves show in MIR.
//!
//! An instruction has room for one literal. A vector instruction reads its scalar registers and
//! that literal over the *constant bus*, which carries one value, or two from gfx10 on. Before
//! gfx10 the 64-bit encoding has no literal.

use mirfuzz_ir::{Function, Inst, InstRef, Operand, PhysReg, Reg, SubRegIdx, Target, op};
use smallvec::SmallVec;

use super::TargetRules;
use crate::{Culprit, Rule, Verifier};

pub(super) static RULES: TargetRules = TargetRules {
    check_instruction,
    precedes_branches: |function, inst| {
        MASK_TERMINATORS.contains(&function.names.opcode(inst.opcode))
    },
    implicit_stand_in,
    differs: |target, options| {
        let [narrow, wide] = options.wave_sizes;
        if has_narrow_waves(target) {
            wide
        } else {
            narrow
        }
    },
};

/// They are terminators only to keep spill code above the change of `$exec`.
const MASK_TERMINATORS: [&str; 12] = [
    "S_MOV_B32_term",
    "S_MOV_B64_term",
    "S_AND_B32_term",
    "S_AND_B64_term",
    "S_OR_B32_term",
    "S_OR_B64_term",
    "S_XOR_B32_term",
    "S_XOR_B64_term",
    "S_ANDN2_B32_term",
    "S_ANDN2_B64_term",
    "S_AND_SAVEEXEC_B32_term",
    "S_AND_SAVEEXEC_B64_term",
];

/// The floats that are free, as single-precision bits: 0.5, 1, 2 and 4 of either sign.
const INLINE_FLOATS: [u32; 4] = [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000];
const ONE_OVER_TWO_PI: u32 = 0x3e22_f983;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Scalar,
    Vector32,
    Vector64,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Scalar(Reg, Option<SubRegIdx>),
    Literal(i64),
}

/// A wave of 32 threads has its conditions in the low half of `$vcc`.
fn implicit_stand_in(target: &Target, reg: PhysReg) -> Option<PhysReg> {
    let is_vcc = target.reg_named("vcc") == Some(reg);
    target
        .reg_named("vcc_lo")
        .filter(|_| is_vcc && has_narrow_waves(target))
}

fn has_narrow_waves(target: &Target) -> bool {
    is_from_gfx10(target) && !target.table().features.contains("+wavefrontsize64")
}

/// The generations before it are 6 to 9.
fn is_from_gfx10(target: &Target) -> bool {
    let version = target.table().cpu.strip_prefix("gfx");
    version.is_some_and(|version| version.starts_with('1'))
}

fn check_instruction(verifier: &mut Verifier, at: InstRef, inst: &Inst, target: &Target) {
    let function = verifier.function;
    if let Some((to, from)) = inst.as_copy()
        && is_vector(function, from.reg)
        && is_scalar(function, to.reg)
        && !verifier.is_ssa()
    {
        verifier.fail(at, Rule::VectorToScalar, Culprit::Operand(1));
    }
    let (Some(encoding), Some(info)) = (encoding(inst), target.opcode(inst.opcode)) else {
        return;
    };
    let is_wide = is_from_gfx10(target);
    let mut taken = SmallVec::<[Source; 2]>::new();
    let operands = inst.operands.iter().zip(&info.operands).enumerate();
    for (index, (operand, _)) in operands.filter(|(_, (_, wanted))| wanted.class.is_some()) {
        let source = match operand {
            Operand::Imm(value) if !is_inline(*value) => Source::Literal(*value),
            Operand::Reg(reg)
                if encoding != Encoding::Scalar && reg.is_use() && is_scalar(function, reg.reg) =>
            {
                Source::Scalar(reg.reg, reg.sub)
            }
            _ => continue,
        };
        if taken.contains(&source) {
            continue;
        }
        taken.push(source);
        let literals = taken.iter().filter(|it| matches!(it, Source::Literal(_)));
        let literal_room = usize::from(is_wide || encoding != Encoding::Vector64);
        if literals.count() > literal_room || taken.len() > 1 + usize::from(is_wide) {
            return verifier.fail(at, Rule::ConstantBus, Culprit::Operand(index));
        }
    }
}

fn encoding(inst: &Inst) -> Option<Encoding> {
    match inst.opcode {
        op::S_ADD_U32
        | op::S_ADDC_U32
        | op::S_SUB_U32
        | op::S_ADD_I32
        | op::S_SUB_I32
        | op::S_MUL_I32
        | op::S_AND_B32
        | op::S_OR_B32
        | op::S_XOR_B32
        | op::S_LSHL_B32
        | op::S_LSHR_B32
        | op::S_CSELECT_B32
        | op::S_CMP_EQ_U32
        | op::S_CMP_LG_U32
        | op::S_CMP_LT_U32
        | op::S_CMP_GT_U32 => Some(Encoding::Scalar),
        op::V_ADD_U32_e32
        | op::V_SUB_U32_e32
        | op::V_SUBREV_U32_e32
        | op::V_AND_B32_e32
        | op::V_OR_B32_e32
        | op::V_XOR_B32_e32
        | op::V_LSHLREV_B32_e32
        | op::V_MAC_F32_e32 => Some(Encoding::Vector32),
        op::V_CNDMASK_B32_e64
        | op::V_CMP_EQ_U32_e64
        | op::V_CMP_NE_U32_e64
        | op::V_CMP_LT_U32_e64
        | op::V_CMP_GT_U32_e64 => Some(Encoding::Vector64),
        _ => None,
    }
}

fn is_inline(value: i64) -> bool {
    let bits = value as u32;
    (-16..=64).contains(&bits.cast_signed())
        || INLINE_FLOATS.contains(&(bits & !(1 << 31)))
        || bits == ONE_OVER_TWO_PI
}

fn is_scalar(function: &Function, reg: Reg) -> bool {
    let starts = ["sgpr", "sreg", "ccr_sgpr", "vcc", "m0", "exec", "scc"];
    file_of(function, reg).is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
}

fn is_vector(function: &Function, reg: Reg) -> bool {
    let starts = ["vgpr", "vreg", "agpr", "areg", "av_"];
    file_of(function, reg).is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
}

/// A name that starts with the register's file: its own, or that of its class.
fn file_of(function: &Function, reg: Reg) -> Option<&str> {
    match reg {
        Reg::None => None,
        Reg::Virt(vreg) => Some(&function.class_info(vreg)?.name),
        Reg::Phys(reg) => Some(function.names.reg(reg)),
    }
}
