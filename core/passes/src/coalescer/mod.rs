//! `register-coalescer`: removes copies by giving both sides one register.
//!
//! Copies that nobody reads go first. The others are joined, those in inner loops first. Of the
//! copies that stay, those of constants become moves of the constant, and those of undefined
//! values go or become `IMPLICIT_DEF`.

mod classes;
mod groups;
mod join;
mod simplify;
mod undefined;

use std::cmp::Reverse;

use mirfuzz_ir::{Function, LaneMask, Reg, RegFlags, VReg};

use self::groups::Groups;
use crate::Error;
use crate::context::Context;
use crate::intervals::{Editor, NodeId, mentioned};

/// A join can make two values equal that kept an earlier copy, so failed copies are tried again.
const ROUNDS: usize = 3;

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    Editor::run(function, cx, |editor, cx| {
        let mut copies: Vec<NodeId> = editor.nodes.indices().collect();
        copies.retain(|&node| editor.plain_copy(node).is_some());
        if copies.is_empty() {
            return Ok(());
        }
        simplify::erase_dead(editor, cx, copies.clone())?;
        let groups = join_all(editor, cx, copies.clone())?;
        rewrite(editor, &groups)?;
        simplify::copy_constants(editor, cx, &copies)?;
        undefined::remove_copies(editor, cx, copies);
        Ok(())
    })
}

fn join_all(
    editor: &mut Editor,
    cx: &mut Context,
    mut copies: Vec<NodeId>,
) -> Result<Groups, Error> {
    let depths = editor.layout.loop_depths();
    copies.sort_by_key(|&node| Reverse(depths[editor.nodes[node].block]));
    let mut groups = Groups::new(editor);
    for _ in 0..ROUNDS {
        cx.burn(copies.len())?;
        let before = copies.len();
        copies.retain(|&node| !join::try_join(editor, &mut groups, cx, node));
        if copies.len() == before {
            break;
        }
    }
    Ok(groups)
}

/// Renames the members of each group to its leader, and erases what has become needless.
fn rewrite(editor: &mut Editor, groups: &Groups) -> Result<(), Error> {
    let target = editor.target();
    editor.edit_debug_operands(|operand, vreg, is_live| {
        groups
            .resolve(target, &operand)
            .filter(|_| is_live(vreg))
            .map(|place| place.operand(operand))
    });
    let mut outdated: Vec<VReg> = Vec::new();
    for vreg in editor
        .intervals
        .indices()
        .filter(|&vreg| groups.is_joined(vreg))
    {
        editor.mentions[vreg].clear();
        outdated.push(vreg);
    }
    for node in editor.nodes.indices() {
        if !mentioned(&editor.nodes[node].insts).any(|vreg| groups.is_joined(vreg)) {
            continue;
        }
        if is_needless(editor, groups, node) {
            let sources = mentioned(&editor.nodes[node].insts);
            outdated.extend(sources.filter(|&vreg| !groups.is_joined(vreg)));
            editor.erase(node);
        } else {
            rename_operands(editor, groups, node)?;
        }
    }
    outdated.sort_unstable();
    outdated.dedup();
    for vreg in outdated {
        // Inserted instructions were visited last.
        editor.mentions[vreg].sort_unstable_by_key(|&node| editor.nodes[node].slot);
        editor.repair(vreg)?;
    }
    Ok(())
}

/// Whether the instruction copies what its destination already holds, or would make lanes
/// undefined that another member of the group needs.
fn is_needless(editor: &Editor, groups: &Groups, node: NodeId) -> bool {
    let target = editor.target();
    let lanes_of = |def| {
        let place = groups.resolve(target, &def)?;
        let kept = groups.live_across(place.leader, editor.slot(node));
        Some((editor.function.lanes(place.leader, place.sub), kept))
    };
    if let Some(def) = editor.undefined_def(node) {
        return lanes_of(def).is_some_and(|(written, kept)| kept.overlaps(written));
    }
    editor.plain_copy(node).is_some_and(|(to, from)| {
        lanes_of(to).is_some_and(|(written, kept)| {
            kept.contains(written) || groups.resolve(target, &to) == groups.resolve(target, &from)
        })
    })
}

fn rename_operands(editor: &mut Editor, groups: &Groups, node: NodeId) -> Result<(), Error> {
    let (target, slot) = (editor.target(), editor.slot(node));
    let real = editor.nodes[node]
        .insts
        .iter_mut()
        .filter(|inst| !inst.is_debug());
    for operand in real.flat_map(|inst| inst.regs_mut()) {
        if !matches!(operand.reg, Reg::Virt(vreg) if groups.is_joined(vreg)) {
            continue;
        }
        let place = groups.resolve(target, operand).ok_or_else(|| {
            Error::unsupported("the target lacks an index for a part of a joined register")
        })?;
        if operand.is_def() && place.sub.is_some() {
            let keeps = operand.reads() || groups.live_across(place.leader, slot) != LaneMask::NONE;
            operand.flags.set(RegFlags::UNDEF, !keeps);
        }
        *operand = place.operand(*operand);
        if editor.mentions[place.leader].last() != Some(&node) {
            editor.mentions[place.leader].push(node);
        }
    }
    Ok(())
}
