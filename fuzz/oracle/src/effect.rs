//! A coarse description of what a pass changed, for a subject that shows no coverage.

use std::hash::{Hash, Hasher};

use mirfuzz_ir::{Function, Operand, op};
use mirfuzz_subject::Step;
use rustc_hash::FxHasher;

const TRAITS: usize = 12;

/// How often the function has each of the things that passes add and remove.
fn census(function: &Function) -> [i64; TRAITS] {
    let mut counts = [0; TRAITS];
    counts[0] = function.blocks.len() as i64;
    for inst in function.insts() {
        let is_copy = inst.opcode == op::COPY;
        let has_parts = inst.regs().any(|reg| reg.sub.is_some());
        let traits: [bool; TRAITS - 1] = [
            is_copy && !has_parts,
            is_copy && has_parts,
            inst.opcode == op::IMPLICIT_DEF,
            inst.opcode == op::KILL,
            inst.is_phi(),
            matches!(
                inst.opcode,
                op::REG_SEQUENCE | op::INSERT_SUBREG | op::SUBREG_TO_REG
            ),
            inst.bundled,
            inst.operands
                .iter()
                .any(|operand| matches!(operand, Operand::Stack(_))),
            inst.uses().any(|reg| reg.is_undef()),
            inst.defs().any(|reg| reg.is_undef()),
            !is_copy && !inst.is_phi() && inst.opcode != op::IMPLICIT_DEF,
        ];
        counts[1..]
            .iter_mut()
            .zip(traits)
            .for_each(|(count, has)| *count += i64::from(has));
    }
    counts
}

/// `None` if the pass neither added nor removed anything, and kept the order.
pub(super) fn of(step: &Step<'_>) -> Option<u64> {
    let (before, after) = (census(step.before), census(step.after));
    let opcodes = |function| Function::insts(function).map(|inst| inst.opcode);
    if before == after && opcodes(step.before).eq(opcodes(step.after)) {
        return None;
    }
    let mut hasher = FxHasher::default();
    step.pass.hash(&mut hasher);
    for change in after
        .iter()
        .zip(before)
        .map(|(after, before)| after - before)
    {
        // None, a few, or many.
        (change.signum(), change.abs() > 3).hash(&mut hasher);
    }
    Some(hasher.finish())
}
