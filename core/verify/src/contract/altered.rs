//! A pass that only moves values leaves the immediates of an instruction alone.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, InstRef, Opcode, Operand};
use rustc_hash::FxHashMap;

/// Commuting changes immediates, and the allocator makes and rewrites accesses to the frame.
fn is_fixed(function: &Function, inst: &Inst) -> bool {
    let may_change = OpcodeFlags::COMMUTABLE | OpcodeFlags::META | OpcodeFlags::GENERIC;
    let is_transfer = function.has_flag(inst, OpcodeFlags::CALL | OpcodeFlags::RETURN);
    let counts_operands = function.has_flag(inst, OpcodeFlags::VARIADIC)
        && (!is_transfer || function.has_flag(inst, OpcodeFlags::SIDE_EFFECTS));
    function.opcode_info(inst).is_some()
        && !function.has_flag(inst, may_change)
        && !counts_operands
        && !inst.memory().contains("%stack.")
}

fn immediates(inst: &Inst) -> Vec<i64> {
    inst.operands.iter().filter_map(Operand::as_imm).collect()
}

/// The instruction of `after` that is the only one of its opcode to have new immediates, and that
/// has taken the place of another in its block.
pub fn altered_instruction(before: &Function, after: &Function) -> Option<InstRef> {
    let mut gains = FxHashMap::<(Opcode, Vec<i64>), (isize, Option<InstRef>)>::default();
    // A new block on an edge may invert a branch.
    let keeps_blocks = before.blocks.len() == after.blocks.len();
    for (function, sign) in [(before, -1), (after, 1)] {
        let counts =
            |inst| is_fixed(function, inst) && (keeps_blocks || !function.is_terminator(inst));
        for (at, inst) in function.located_insts().filter(|it| counts(it.1)) {
            let (gain, place) = gains.entry((inst.opcode, immediates(inst))).or_default();
            (*gain, *place) = (*gain + sign, Some(at));
        }
    }
    let mut changes = FxHashMap::<Opcode, Vec<(isize, Vec<i64>, InstRef)>>::default();
    for ((opcode, numbers), (gain, place)) in gains.into_iter().filter(|it| it.1.0 != 0) {
        changes
            .entry(opcode)
            .or_default()
            .push((gain, numbers, place?));
    }
    let altered = changes.into_iter().filter_map(|(opcode, mut changes)| {
        changes.sort_unstable();
        let [(-1, old, _), (1, _, at)] = &changes[..] else {
            return None;
        };
        let count = |function: &Function| {
            let mut insts = function
                .blocks
                .get(at.block)
                .into_iter()
                .flat_map(|it| &it.insts);
            insts
                .by_ref()
                .filter(|it| it.opcode == opcode && immediates(it) == *old)
                .count()
        };
        (count(after) < count(before)).then_some(*at)
    });
    altered.min()
}
