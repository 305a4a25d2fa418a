//! `virtregrewriter`: replaces virtual registers by those that the allocator chose.
//!
//! What the intervals knew then has to be said in the code: by live-in lists, kill flags, and a
//! `KILL` wherever a copy moves nothing but still defines something.

mod copies;
mod kills;
mod live_ins;

use mirfuzz_ir::{Function, LaneMask, PhysReg, Reg, RegFlags, RegOperand, Target, VReg, op};

use crate::context::Context;
use crate::intervals::{Assignment, Editor, Kept, NodeId};
use crate::{Counter, Error};

/// As in llc, nothing happens unless the allocator ran just before.
pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let Some(assignment) = cx.kept.assignment.take() else {
        return Ok(());
    };
    Editor::run(function, cx, |editor, cx| {
        live_ins::add(editor, &assignment)?;
        editor.edit_debug_operands(|operand, vreg, is_live| {
            let reg = physical(cx.target, &assignment, &operand, vreg).filter(|_| is_live(vreg))?;
            Some(RegOperand {
                reg: reg.into(),
                sub: None,
                ..operand
            })
        });
        for node in editor.nodes.indices() {
            rewrite(editor, cx, &assignment, node)?;
        }
        editor.intervals.clear();
        Ok(())
    })?;
    cx.kept = Kept::default();
    function.vregs.clear();
    function
        .live_ins
        .iter_mut()
        .for_each(|live_in| live_in.vreg = None);
    kills::set(function, cx);
    Ok(())
}

fn physical(
    target: &Target,
    assignment: &Assignment,
    operand: &RegOperand,
    vreg: VReg,
) -> Option<PhysReg> {
    target.part(assignment[vreg]?, operand.sub)
}

fn rewrite(
    editor: &mut Editor,
    cx: &mut Context,
    assignment: &Assignment,
    node: NodeId,
) -> Result<(), Error> {
    let slot = editor.slot(node);
    let mut bundle = std::mem::take(&mut editor.nodes[node].insts);
    let only_copies = bundle.iter().all(|inst| inst.opcode == op::COPY);
    let is_bundle = bundle.len() > 1;
    let mut identities = Vec::new();
    for (index, inst) in bundle
        .iter_mut()
        .enumerate()
        .filter(|(_, inst)| !inst.is_debug())
    {
        let copy = inst.as_copy();
        for operand in inst.regs_mut() {
            let Reg::Virt(vreg) = operand.reg else {
                continue;
            };
            let reg = physical(cx.target, assignment, operand, vreg).ok_or_else(|| {
                Error::unsupported("the target lacks a part of an allocated register")
            })?;
            (operand.reg, operand.sub) = (reg.into(), None);
            if only_copies {
                operand.flags -= RegFlags::EARLY_CLOBBER;
            }
            operand.flags |= RegFlags::RENAMABLE;
            if operand.is_def() {
                operand.flags -= RegFlags::UNDEF | RegFlags::INTERNAL;
            }
        }
        let is_identity = inst.as_copy().is_some_and(|(to, from)| to.reg == from.reg);
        let Some((to, from)) = copy.filter(|_| is_identity) else {
            continue;
        };
        cx.count(Counter::IdentityCopies);
        // A copy defines all its lanes, also those that its source had no def for.
        let missing = from.reg.virt().map_or(LaneMask::NONE, |vreg| {
            editor.function.lanes(vreg, from.sub) - editor.intervals[vreg].lanes_at(slot)
        });
        let defines_lanes = from.is_undef() || !missing.is_empty();
        // The members of a bundle say between them which parts of the tuple have a value.
        let builds_tuple = is_bundle && to.sub.is_some();
        if defines_lanes || builds_tuple || inst.operands.len() > 2 || !only_copies {
            cx.count(Counter::Kills);
            inst.opcode = op::KILL;
        } else {
            identities.push(index);
        }
    }
    identities
        .into_iter()
        .rev()
        .for_each(|index| drop(bundle.remove(index)));
    editor.nodes[node].insts = bundle;
    copies::unbundle(&mut editor.nodes[node].insts, cx)
}
