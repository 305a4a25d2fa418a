//! `processimpdefs`: an IMPLICIT_DEF of a virtual register goes, and its readers are marked
//! `undef`. So does an instruction that only moves such values.

use mirfuzz_ir::{Function, Inst, RegOperand, op};

use crate::context::Context;
use crate::edits::{VRegSet, blank_debug_uses, erase, mark_undef};
use crate::values::in_dominance_order;
use crate::{Counter, Error, Fault};

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    if !function.insts().any(|inst| inst.opcode == op::IMPLICIT_DEF) {
        return Ok(());
    }
    let mut undefined = VRegSet::new(function);
    let mut erased = index_vec::index_vec![Vec::new(); function.blocks.len()];
    for at in in_dominance_order(function) {
        let inst = &function[at];
        if let Some(result) = inst
            .reg(0)
            .filter(|result| result.is_def())
            .and_then(|result| result.reg.virt())
            && gives_undefined(inst, &undefined, cx)
            && inst.defs().count() == 1
        {
            undefined.insert(result);
            erased[at.block].push(at.index);
            cx.count(Counter::ImplicitDefsErased);
        }
    }
    for (block, positions) in erased.iter_mut_enumerated() {
        erase(&mut function.blocks[block].insts, positions);
    }
    blank_debug_uses(function.insts_mut(), |operand| undefined.holds(operand));
    let operands = function.insts_mut().flat_map(Inst::regs_mut);
    operands
        .filter(|operand| undefined.holds(operand))
        .for_each(mark_undef);
    Ok(())
}

fn gives_undefined(inst: &Inst, undefined: &VRegSet, cx: &Context) -> bool {
    let is_undefined = |input: &RegOperand| input.is_undef() || undefined.holds(input);
    match inst.opcode {
        op::IMPLICIT_DEF => true,
        op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG => {
            inst.uses().any(|input| undefined.holds(input))
                && (inst.uses().all(is_undefined) || cx.has(Fault::OneUndefInputSuffices))
        }
        _ => false,
    }
}
