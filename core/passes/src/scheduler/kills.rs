//! Kill flags for a block in its new order.

use mirfuzz_ir::{Function, Inst, RegFlags, op};

use crate::Fault;
use crate::context::Context;
use crate::units::LiveUnits;

/// `live` holds what is live out of the block.
pub(super) fn recompute(
    function: &Function,
    cx: &Context,
    live: &mut LiveUnits,
    insts: &mut [Inst],
) {
    for bundle in insts.chunk_by_mut(|_, next| next.bundled).rev() {
        match bundle {
            [header, contents @ ..] if header.opcode == op::BUNDLE => {
                let walks_past_kills = cx.has(Fault::BundleKillTooEarly);
                for inst in contents.iter_mut().rev() {
                    flag_last_reads(function, cx, live, inst, walks_past_kills);
                }
                for operand in header.regs_mut().filter(|operand| operand.is_use()) {
                    let mut reads = contents.iter().flat_map(Inst::uses);
                    let killed = reads.any(|read| {
                        read.reg == operand.reg && read.is_killed() && !read.is_internal()
                    });
                    operand.flags.set(RegFlags::KILLED, killed);
                }
                live.add_reads(header);
            }
            [inst] => flag_last_reads(function, cx, live, inst, false),
            // Without a header the reads have no order, so none of them is the last.
            _ => {
                for inst in bundle.iter_mut().filter(|inst| !inst.is_debug()) {
                    inst.regs_mut()
                        .for_each(|operand| operand.flags -= RegFlags::KILLED);
                    live.add_reads(inst);
                }
            }
        }
    }
}

/// A read kills its register if no unit of it is needed afterwards, under any of its names.
fn flag_last_reads(
    function: &Function,
    cx: &Context,
    live: &mut LiveUnits,
    inst: &mut Inst,
    walks_past_kills: bool,
) {
    if inst.is_debug() {
        return;
    }
    live.remove_overwritten(function, inst);
    for operand in inst.regs_mut().filter(|operand| operand.is_use()) {
        let Some(reg) = operand.reg.phys() else {
            continue;
        };
        let had_flag = operand.is_killed();
        let is_last = operand.reads() && !live.has_any(reg);
        let is_tracked = !cx.may_be_reserved(reg);
        operand
            .flags
            .set(RegFlags::KILLED, is_last && (is_tracked || had_flag));
        if operand.reads() && !(walks_past_kills && had_flag && is_last && !operand.is_internal()) {
            live.add(reg);
        }
    }
}
