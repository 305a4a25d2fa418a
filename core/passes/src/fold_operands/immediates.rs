//! Which operands of the AMDGPU palette can be constants.

use std::ops::RangeInclusive;

use mirfuzz_ir::{Function, Inst, InstRef, Opcode, Operand, Target, op};

use crate::edits::implicit_use;
use crate::targets::amdgpu::{exec_mask, is_vgpr};
use crate::values::{Value, Values};

/// Constants that fit in the operand field. Any other is a literal, of which an instruction has
/// at most one.
const INLINE: RangeInclusive<i64> = -16..=64;

#[derive(Clone, Copy)]
pub(super) struct Constant {
    value: i64,
    bits: u32,
}

/// A constant is the same for every thread at every time, so it can cross register files.
pub(super) fn constant(function: &Function, values: &Values, value: Value) -> Option<Constant> {
    let first = values
        .origins(function, value)
        .last()
        .map_or(value, |origin| origin.value);
    let def = values
        .def(function, first.vreg)
        .filter(|_| first.sub.is_none())?;
    let immediate = def.imm(1)?;
    match def.opcode {
        op::S_MOV_B32 | op::V_MOV_B32_e32 => Some(Constant {
            value: (immediate as i32).into(),
            bits: 32,
        }),
        op::S_MOV_B64 if INLINE.contains(&immediate) => Some(Constant {
            value: immediate,
            bits: 64,
        }),
        _ => None,
    }
}

/// Makes the operand at `index` the constant, if the instruction has a form that takes it.
pub(super) fn fold(
    function: &mut Function,
    target: &Target,
    at: InstRef,
    index: usize,
    constant: Constant,
) -> bool {
    let inst = &function[at];
    let inline = INLINE.contains(&constant.value);
    let (bits, allowed) = match inst.opcode {
        op::COPY => return index == 1 && copy_to_move(function, target, at, constant).is_some(),
        op::S_MOV_B32
        | op::S_NOT_B32
        | op::S_ADD_U32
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
        | op::S_CMP_GT_U32 => (32, inline || !has_literal(inst)),
        op::S_MOV_B64
        | op::S_AND_B64
        | op::S_OR_B64
        | op::S_XOR_B64
        | op::S_ANDN2_B64
        | op::S_CSELECT_B64 => (64, inline),
        op::V_CMP_EQ_U32_e64
        | op::V_CMP_NE_U32_e64
        | op::V_CMP_LT_U32_e64
        | op::V_CMP_GT_U32_e64 => (32, inline),
        op::V_CNDMASK_B32_e64 => (32, inline && index != 5),
        op::V_MOV_B32_e32 | op::V_LSHLREV_B32_e32 | op::V_MAC_F32_e32 => (32, index == 1),
        opcode => match commuted(opcode) {
            Some(other) if index == 2 && constant.bits == 32 => {
                // Only the first source can be a constant, and the second must be a vector register.
                let first = inst.reg(1).and_then(Value::read_by);
                let swaps = first.is_some_and(|first| is_vgpr(function, first.vreg));
                if swaps {
                    let inst = &mut function[at];
                    inst.opcode = other;
                    inst.operands[2] = constant.value.into();
                    inst.operands.swap(1, 2);
                }
                return swaps;
            }
            other => (32, other.is_some() && index == 1),
        },
    };
    let folds = allowed && bits == constant.bits;
    if folds {
        function[at].operands[index] = constant.value.into();
    }
    folds
}

fn has_literal(inst: &Inst) -> bool {
    inst.operands.iter().any(|operand| match operand {
        Operand::Reg(_) => false,
        Operand::Imm(value) => !INLINE.contains(value),
        _ => true,
    })
}

/// The opcode that gives the same result from swapped sources.
fn commuted(opcode: Opcode) -> Option<Opcode> {
    match opcode {
        op::V_ADD_U32_e32 | op::V_AND_B32_e32 | op::V_OR_B32_e32 | op::V_XOR_B32_e32 => {
            Some(opcode)
        }
        op::V_SUB_U32_e32 => Some(op::V_SUBREV_U32_e32),
        op::V_SUBREV_U32_e32 => Some(op::V_SUB_U32_e32),
        _ => None,
    }
}

fn copy_to_move(
    function: &mut Function,
    target: &Target,
    at: InstRef,
    constant: Constant,
) -> Option<()> {
    let copy = Some(&function[at]).filter(|copy| copy.operands.len() == 2)?;
    let class = function.vregs[copy.reg(0)?.reg.virt()?].class?;
    let moves: &[Opcode] = if constant.bits == 32 {
        &[op::S_MOV_B32, op::V_MOV_B32_e32]
    } else {
        &[op::S_MOV_B64]
    };
    let writes_class = |&opcode: &Opcode| {
        let result = || target.class(target.opcode(opcode)?.operands.first()?.class?);
        result().is_some_and(|result| result.includes(class))
    };
    let opcode = moves.iter().copied().find(writes_class)?;
    let copy = &mut function[at];
    copy.opcode = opcode;
    copy.operands[1] = constant.value.into();
    copy.operands.extend(
        exec_mask(target)
            .filter(|_| opcode == op::V_MOV_B32_e32)
            .map(implicit_use),
    );
    Some(())
}
