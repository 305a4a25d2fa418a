//! What gfx900 can encode, for copies and the opcodes of the palette.
//!
//! A vector instruction reads at most one scalar register or literal, and in its 64-bit encoding
//! no literal. A scalar instruction has room for one literal.

use mirfuzz_ir::target::OpcodeInfo;
use mirfuzz_ir::{Function, Inst, InstRef, Operand, Reg, SubRegIdx, Target, op};
use mirfuzz_target::{Arch, HasArch};

use super::{Culprit, Rule, Verifier};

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

pub(super) fn check(
    verifier: &mut Verifier,
    at: InstRef,
    inst: &Inst,
    target: &Target,
    info: &OpcodeInfo,
) {
    if target.arch() != Some(Arch::Amdgpu) {
        return;
    }
    let function = verifier.function;
    if let Some((to, from)) = inst.as_copy()
        && is_vector(function, from.reg)
        && is_scalar(function, to.reg)
        && !verifier.is_ssa()
    {
        verifier.fail(at, Rule::VectorToScalar, Culprit::Operand(1));
    }
    let Some(encoding) = encoding(inst) else {
        return;
    };
    let mut taken = None;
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
        let no_room = encoding == Encoding::Vector64 && matches!(source, Source::Literal(_));
        if no_room || *taken.get_or_insert(source) != source {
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
