//! `rename-independent-subregs`: gives lanes that are never used together registers of their own,
//! which the allocator can then place apart.

use mirfuzz_ir::{Function, VReg};

use crate::context::Context;
use crate::intervals::{Components, Editor, NodeId, runs_in_order};
use crate::{Counter, Error, Fault};

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    // As in llc, there is nothing to do on a target that does not ask for liveness by lane.
    if !cx.target.table().tracks_lanes {
        return Ok(());
    }
    Editor::run(function, cx, |editor, cx| {
        for vreg in editor.intervals.indices() {
            let Some(plan) = independent_parts(editor, vreg) else {
                continue;
            };
            cx.count(Counter::Renames);
            for part in editor.distribute(vreg, &plan) {
                if cx.has(Fault::RenameKeepsPartialRead) {
                    editor.refresh(part);
                } else {
                    editor.repair(part)?;
                }
            }
        }
        Ok(())
    })
}

fn independent_parts(editor: &Editor, vreg: VReg) -> Option<Vec<usize>> {
    let interval = &editor.intervals[vreg];
    let mentions = &editor.mentions[vreg];
    // The intervals do not show how values flow inside such a bundle.
    let opaque = |&node: &NodeId| runs_in_order(&editor.nodes[node].insts);
    if interval.subs.len() < 2 || mentions.iter().any(opaque) {
        return None;
    }
    let mut components = Components::new(&editor.layout, interval.by_lanes());
    for &node in mentions {
        for operand in editor.operands(node, vreg) {
            let lanes = editor.function.lanes(vreg, operand.sub);
            components.connect_operand(editor.slot(node), operand, lanes);
        }
    }
    components.into_plan(editor, vreg)
}
