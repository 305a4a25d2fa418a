//! `exec & (exec & condition)` is `exec & condition`.

use mirfuzz_ir::{Function, IndexVec, Inst, InstRef, PhysReg, RegFlags, RegOperand, VReg, op};

use crate::Counter;
use crate::context::Context;
use crate::edits::{VRegSet, blank_debug_uses, clear_kills, erase, stands_alone};
use crate::effects::writes;

#[derive(Clone, Copy, Default)]
struct Mentions {
    defs: u32,
    uses: u32,
    last_def: Option<InstRef>,
}

struct Masks<'a> {
    function: &'a Function,
    mentions: &'a IndexVec<VReg, Mentions>,
    exec: PhysReg,
    /// From the last write of `$exec` up to the outer AND.
    since: InstRef,
    outer: InstRef,
}

/// `limited` holds the results of the ANDs that the lowering made.
pub(super) fn run(function: &mut Function, cx: &mut Context, exec: PhysReg, limited: &VRegSet) {
    let mut mentions = index_vec::index_vec![Mentions::default(); function.vregs.len()];
    for (at, inst) in function
        .located_insts()
        .filter(|(_, inst)| !inst.is_debug())
    {
        for operand in inst.regs() {
            let Some(vreg) = operand.reg.virt() else {
                continue;
            };
            let entry: &mut Mentions = &mut mentions[vreg];
            if operand.is_def() {
                entry.defs += 1;
                entry.last_def = Some(at);
            } else {
                entry.uses += 1;
            }
        }
    }
    let (mut extended, mut gone) = (VRegSet::new(function), VRegSet::new(function));
    let mut erased: IndexVec<_, Vec<usize>> =
        index_vec::index_vec![Vec::new(); function.blocks.len()];
    for block in function.blocks.indices() {
        let mut since = InstRef { block, index: 0 };
        for index in 0..function.blocks[block].insts.len() {
            let outer = InstRef { block, index };
            let inst = &function[outer];
            if writes(cx.target, inst, exec) {
                since.index = index + 1;
            }
            if inst.opcode != op::S_AND_B64
                || !inst.reg(0).is_some_and(|result| limited.holds(result))
            {
                continue;
            }
            let masks = Masks {
                function,
                mentions: &mentions,
                exec,
                since,
                outer,
            };
            let Some((inner, masked, condition)) = masks.redundant_and() else {
                continue;
            };
            function[outer].operands[2] = condition.without(RegFlags::KILLED).into();
            if let Some(condition) = condition.reg.virt() {
                extended.insert(condition);
                mentions[condition].uses += 1;
            }
            mentions[masked].uses -= 1;
            if mentions[masked].uses == 0 && function[inner].defs().skip(1).all(RegOperand::is_dead)
            {
                erased[block].push(inner.index);
                gone.insert(masked);
            }
            cx.count(Counter::MasksCombined);
        }
    }
    for (block, positions) in erased.iter_mut_enumerated() {
        erase(&mut function.blocks[block].insts, positions);
    }
    clear_kills(function, &extended);
    if !gone.is_empty() {
        blank_debug_uses(function.insts_mut(), |operand| gone.holds(operand));
    }
}

impl Masks<'_> {
    /// The inner AND, its result, and the condition that it limits.
    fn redundant_and(&self) -> Option<(InstRef, VReg, RegOperand)> {
        let outer = &self.function[self.outer];
        let masked = outer
            .reg(2)
            .filter(|_| outer.reg(1).is_some_and(|mask| self.is_exec(mask)))?;
        let at = self.recent_def(masked)?;
        let inner = Some(&self.function[at]).filter(|inner| inner.opcode == op::S_AND_B64)?;
        let condition = match (inner.reg(1)?, inner.reg(2)?) {
            (mask, condition) | (condition, mask) if self.is_exec(mask) => condition,
            _ => return None,
        };
        let def = self.unique_def(condition)?;
        (!(at..self.outer).contains(&def)).then_some((at, masked.reg.virt()?, *condition))
    }

    fn is_exec(&self, operand: &RegOperand) -> bool {
        let copied = || {
            self.recent_def(operand)
                .and_then(|at| Inst::as_copy(&self.function[at]))
        };
        operand.reg == self.exec.into()
            || copied().is_some_and(|(_, source)| source.reg == self.exec.into())
    }

    fn unique_def(&self, operand: &RegOperand) -> Option<InstRef> {
        let mentions = self.mentions[operand.reg.virt().filter(|_| !operand.is_undef())?];
        mentions.last_def.filter(|_| mentions.defs == 1)
    }

    /// The unique def of a whole register, if it ran under the same `$exec` as the outer AND.
    fn recent_def(&self, operand: &RegOperand) -> Option<InstRef> {
        let at = self
            .unique_def(operand)
            .filter(|at| (self.since..self.outer).contains(at))?;
        let is_whole = operand.sub.is_none() && self.function[at].reg(0)?.sub.is_none();
        (is_whole && stands_alone(&self.function.blocks[at.block].insts, at.index)).then_some(at)
    }
}
