//! Removes copies without joining: those that nobody reads, and those of constants.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Inst, Reg, RegOperand, VReg, inst, op};

use crate::Error;
use crate::context::Context;
use crate::intervals::{Editor, NodeId, mentioned};

/// Erases the `suspects` whose results are unused, then whatever only they read.
pub fn erase_dead(
    editor: &mut Editor,
    cx: &mut Context,
    mut suspects: Vec<NodeId>,
) -> Result<(), Error> {
    while !suspects.is_empty() {
        cx.burn(suspects.len())?;
        let mut outdated = Vec::new();
        for node in suspects {
            if is_dead(editor, node) {
                outdated.extend(mentioned(&editor.nodes[node].insts));
                editor.erase(node);
            }
        }
        suspects = repair_all(editor, outdated)?;
    }
    Ok(())
}

/// Returns the instructions that still mention the registers.
fn repair_all(editor: &mut Editor, mut vregs: Vec<VReg>) -> Result<Vec<NodeId>, Error> {
    vregs.sort_unstable();
    vregs.dedup();
    let mut nodes = Vec::new();
    for vreg in vregs {
        for piece in editor.repair(vreg)? {
            nodes.extend_from_slice(&editor.mentions[piece]);
        }
    }
    Ok(nodes)
}

fn is_dead(editor: &Editor, node: NodeId) -> bool {
    let Some(inst) = editor.lone(node) else {
        return false;
    };
    let effects = OpcodeFlags::MAY_LOAD
        | OpcodeFlags::MAY_STORE
        | OpcodeFlags::SIDE_EFFECTS
        | OpcodeFlags::TERMINATOR
        | OpcodeFlags::CALL
        | OpcodeFlags::MAY_RAISE_FP_EXCEPTION;
    let unused = |def: &RegOperand| match def.reg {
        Reg::Virt(vreg) => {
            let live = editor.intervals[vreg].lanes_at(editor.slot(node).after());
            !live.overlaps(editor.function.lanes(vreg, def.sub))
        }
        Reg::Phys(reg) => {
            def.is_dead() && editor.target().reg(reg).is_some_and(|info| !info.reserved)
        }
        Reg::None => true,
    };
    inst.reg(0)
        .is_some_and(|first| first.is_def() && first.reg.virt().is_some())
        && inst.defs().all(unused)
        && editor
            .function
            .opcode_info(inst)
            .is_some_and(|info| !info.flags.intersects(effects))
}

/// Replaces each copy of a constant by the instruction that makes the constant.
pub fn copy_constants(
    editor: &mut Editor,
    cx: &mut Context,
    copies: &[NodeId],
) -> Result<(), Error> {
    let mut outdated = Vec::new();
    for &node in copies {
        let Some((to, from)) = editor.plain_copy(node) else {
            continue;
        };
        let Some(source) = from.reg.virt().filter(|_| !from.is_undef()) else {
            continue;
        };
        if to.reg.phys().is_some_and(|reg| cx.reserved.contains(reg)) {
            continue;
        }
        if let Some(replacement) = remade(editor, node, to, from, source) {
            editor.bundle_mut(node)[0] = replacement;
            outdated.push(source);
        }
    }
    let mut suspects = repair_all(editor, outdated)?;
    suspects.extend_from_slice(copies);
    erase_dead(editor, cx, suspects)
}

fn remade(
    editor: &Editor,
    node: NodeId,
    to: RegOperand,
    from: RegOperand,
    source: VReg,
) -> Option<Inst> {
    let (interval, slot) = (&editor.intervals[source], editor.slot(node));
    let lanes = editor.function.lanes(source, from.sub);
    let defined = interval.lanes_where(slot, |value| !editor.is_undefined_value(value));
    if !defined.overlaps(lanes) {
        return Some(inst!(op::IMPLICIT_DEF, to));
    }
    let mut read = interval.by_lanes().filter(|(held, _)| held.overlaps(lanes));
    let value = read.next()?.1.value_at(slot)?;
    if !read.all(|(_, range)| range.value_at(slot) == Some(value)) {
        return None;
    }
    let constant = editor.constant(editor.node_at(value))?;
    let cheap = OpcodeFlags::CHEAP_AS_MOVE | OpcodeFlags::MOVE_IMMEDIATE;
    if !editor.function.has_flag(constant, cheap) {
        return None;
    }
    let wanted = editor
        .function
        .opcode_info(constant)?
        .operands
        .first()?
        .class?;
    let wanted = editor.target().class(wanted)?;
    let fits = match (to.reg, to.sub) {
        (Reg::Phys(reg), _) => wanted.contains(reg),
        (Reg::Virt(vreg), None) => wanted.includes(editor.function.vregs[vreg].class?),
        (Reg::Virt(vreg), Some(sub)) => wanted.includes(editor.class(vreg).part_class(sub)?),
        (Reg::None, _) => false,
    };
    (fits && constant.reg(0)?.sub == from.sub).then(|| {
        let mut inst = constant.clone();
        inst.operands[0] = to.into();
        inst
    })
}
