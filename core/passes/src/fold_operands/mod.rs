//! `si-fold-operands`: operands read constants, and the sources of copies and of REG_SEQUENCEs.

mod immediates;

use mirfuzz_ir::{Function, InstRef, op};

use crate::context::Context;
use crate::edits::{VRegSet, clear_kills};
use crate::effects::is_pinned;
use crate::targets::amdgpu::is_vgpr;
use crate::values::{Origin, Value, Values, in_dominance_order};
use crate::{Counter, Error, Fault};

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let values = Values::new(function, cx.target);
    let mut extended = VRegSet::new(function);
    for at in in_dominance_order(function) {
        if function[at].is_phi() || is_pinned(function, &function[at]) {
            continue;
        }
        for index in 0..function[at].explicit_operands().len() {
            let Some(value) = function[at].reg(index).and_then(Value::read_by) else {
                continue;
            };
            if function.tied_def(&function[at], index).is_some() {
                continue;
            }
            if let Some(constant) = immediates::constant(function, &values, value)
                && immediates::fold(function, cx.target, at, index, constant)
            {
                cx.count(Counter::ImmediatesFolded);
            } else if let Some(origin) = replacement(function, cx, &values, at, index, value) {
                function[at].operands[index] = origin.value.operand().into();
                let copy_of_copy = function[at].opcode == op::COPY && !origin.through_sequence;
                if !(copy_of_copy && cx.has(Fault::FoldKeepsKill)) {
                    extended.insert(origin.value.vreg);
                }
                cx.count(if origin.through_sequence {
                    Counter::SequencesFolded
                } else {
                    Counter::CopiesFolded
                });
            }
        }
    }
    clear_kills(function, &extended);
    Ok(())
}

/// The earliest copy of `value` that the operand can take.
fn replacement(
    function: &Function,
    cx: &Context,
    values: &Values,
    at: InstRef,
    index: usize,
    value: Value,
) -> Option<Origin> {
    let inst = &function[at];
    if matches!(inst.opcode, op::COPY | op::REG_SEQUENCE) {
        return values.earliest(function, value, |_| true);
    }
    let allowed = cx
        .target
        .class(function.opcode_info(inst)?.operands.get(index)?.class?)?;
    // A vector instruction may read one scalar register twice, but not two different ones.
    let reads = inst
        .uses()
        .filter(|operand| operand.reg.virt() == Some(value.vreg))
        .count();
    if reads > 1 && !is_vgpr(function, value.vreg) {
        return None;
    }
    values.earliest(function, value, |class| allowed.includes(class))
}
