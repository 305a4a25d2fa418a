//! Liveness of virtual registers.
//!
//! Registers are taken one at a time, each through the blocks that mention it and those where its
//! values meet. A bundle is one step, as in LLVM's live intervals, and the input of a PHI is read
//! at the end of its predecessor.

mod last_reads;
mod range;
mod split;
mod unreached;

use mirfuzz_ir::{
    BlockId, Function, Inst, InstRef, LaneMask, RegFlags, RegOperand, VReg, inst, op,
};

use crate::Repair;
use crate::flags::Update;
use crate::flow::Flow;
use range::LiveRange;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    /// An operand of a BUNDLE header, which only repeats what the bundle does.
    Header,
    PhiInput,
    Debug,
}

/// One operand that names a virtual register.
#[derive(Clone, Copy)]
struct Mention {
    vreg: VReg,
    /// The block and the bundle in which it takes effect.
    block: BlockId,
    step: usize,
    at: InstRef,
    position: usize,
    role: Role,
    lanes: LaneMask,
    /// A working copy, written back at the end.
    operand: RegOperand,
}

impl Mention {
    fn writes(&self) -> bool {
        self.operand.is_def() && self.role == Role::Plain
    }

    /// Whether it is a def that keeps nothing of the old value.
    fn resets(&self) -> bool {
        self.writes() && !self.operand.reads()
    }

    /// Whether it needs the value from before its step.
    fn reads_outside(&self) -> bool {
        self.operand.reads() && !self.operand.is_internal() && self.role != Role::Debug
    }
}

fn same_block(a: &Mention, b: &Mention) -> bool {
    a.block == b.block
}

fn same_step(a: &Mention, b: &Mention) -> bool {
    a.block == b.block && a.step == b.step
}

/// All mentions, by register and then in the order in which they take effect.
fn collect(function: &Function) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let mut step = 0;
    for (at, inst) in function.located_insts() {
        if !inst.bundled || at.index == 0 {
            step = at.index;
        }
        for (position, operand) in inst.operands.iter().enumerate() {
            let Some((&operand, vreg)) = operand
                .as_reg()
                .and_then(|reg| Some((reg, reg.reg.virt()?)))
            else {
                continue;
            };
            let next_block = || inst.operands.get(position + 1)?.as_block();
            let (role, block, step) = if inst.is_debug() || operand.flags.contains(RegFlags::DEBUG)
            {
                (Role::Debug, at.block, step)
            } else if inst.opcode == op::BUNDLE {
                (Role::Header, at.block, step)
            } else if let Some(pred) = next_block().filter(|_| inst.is_phi() && operand.is_use()) {
                (Role::PhiInput, pred, usize::MAX)
            } else {
                (Role::Plain, at.block, step)
            };
            let lanes = function.lanes(vreg, operand.sub);
            mentions.push(Mention {
                vreg,
                block,
                step,
                at,
                position,
                role,
                lanes,
                operand,
            });
        }
    }
    mentions.sort_unstable_by_key(|it| (it.vreg, it.block, it.step, it.at, it.position));
    mentions
}

fn write_back(function: &mut Function, mentions: &[Mention]) {
    for mention in mentions {
        function[mention.at].operands[mention.position] = mention.operand.into();
    }
}

/// Returns whether it split a register.
pub(crate) fn repair(function: &mut Function, flow: &Flow, how: &Repair) -> bool {
    let mut all = collect(function);
    if all.is_empty() {
        return false;
    }
    let mut range = LiveRange::new(flow);
    if how.define_missing && !function.is_ssa() {
        define_at_roots(function, &all, &mut range);
        all = collect(function);
    }
    let mut new_defs = Vec::new();
    let mut did_split = false;
    for mentions in all.chunk_by_mut(|a, b| a.vreg == b.vreg) {
        unreached::mark(mentions, &mut range);
        last_reads::update(mentions, &range, Update::DropStale);
        if how.split_values {
            did_split |= split::rename_components(function, mentions, &range);
        }
        define_generic(function, mentions, &mut new_defs);
    }
    write_back(function, &all);
    insert_at_tops(function, new_defs);
    did_split
}

pub(crate) fn set_flags(function: &mut Function, flow: &Flow) {
    let mut all = collect(function);
    let mut range = LiveRange::new(flow);
    for mentions in all.chunk_by_mut(|a, b| a.vreg == b.vreg) {
        range.compute(mentions);
        last_reads::update(mentions, &range, Update::SetExact);
    }
    write_back(function, &all);
}

/// Defines each register that has a def somewhere in the roots that it is live into.
fn define_at_roots(function: &mut Function, all: &[Mention], range: &mut LiveRange) {
    let mut new_defs = Vec::new();
    for mentions in all
        .chunk_by(|a, b| a.vreg == b.vreg)
        .filter(|it| it.iter().any(Mention::writes))
    {
        range.compute(mentions);
        let def = RegOperand::def(mentions[0].vreg);
        new_defs.extend(
            range
                .live_roots()
                .map(|root| (root, inst![op::IMPLICIT_DEF, def])),
        );
    }
    insert_at_tops(function, new_defs);
}

/// Replaces `undef` reads of a generic register by reads of a `G_IMPLICIT_DEF` in their block.
fn define_generic(
    function: &mut Function,
    mentions: &mut [Mention],
    new_defs: &mut Vec<(BlockId, Inst)>,
) {
    let vreg = mentions[0].vreg;
    let is_generic = function.vregs[vreg].ty.is_some()
        && function.class_info(vreg).is_none()
        && function.properties.flag("selected") != Some(true);
    if !is_generic {
        return;
    }
    for in_block in mentions.chunk_by_mut(same_block) {
        let mut stand_in = None;
        for read in in_block
            .iter_mut()
            .filter(|it| it.operand.is_use() && it.operand.is_undef())
        {
            let stand_in = *stand_in.get_or_insert_with(|| {
                let new = function.new_vreg_like(vreg);
                new_defs.push((read.block, inst![op::G_IMPLICIT_DEF, RegOperand::def(new)]));
                new
            });
            read.operand = RegOperand {
                reg: stand_in.into(),
                ..read.operand.without(RegFlags::UNDEF)
            };
        }
    }
}

fn insert_at_tops(function: &mut Function, mut insts: Vec<(BlockId, Inst)>) {
    insts.sort_by_key(|(block, _)| *block);
    for group in insts.chunk_by(|a, b| a.0 == b.0) {
        let block = &mut function.blocks[group[0].0];
        let top = block.phi_count();
        block
            .insts
            .splice(top..top, group.iter().map(|(_, inst)| inst.clone()));
    }
}
