//! Kill and dead flags of one virtual register. They speak of the whole register, whatever
//! sub-register index the operand has.

use super::range::LiveRange;
use super::{Mention, Role, same_block, same_step};
use crate::flags::Update;

pub(super) fn update(mentions: &mut [Mention], range: &LiveRange, update: Update) {
    for in_block in mentions.chunk_by_mut(same_block) {
        let mut live = range.blocks[in_block[0].block].live_out;
        for step in in_block.chunk_by_mut(same_step).rev() {
            if step[0].role == Role::PhiInput {
                for input in step.iter_mut() {
                    let ends = update == Update::DropStale
                        && range.blocks[input.at.block].live_in.is_none();
                    update.apply(&mut input.operand, ends);
                }
            } else {
                update_step(step, live, update);
            }
            live = step.iter().any(Mention::reads_outside)
                || (live && !step.iter().any(Mention::writes));
        }
    }
}

fn update_step(step: &mut [Mention], live_after: bool, update: Update) {
    let mut live = live_after;
    let mut old_value_read = false;
    for inst in step.chunk_by_mut(|a, b| a.at == b.at).rev() {
        let is_header = inst[0].role == Role::Header;
        let dead = if is_header {
            !live_after
        } else {
            !live && !old_value_read
        };
        if inst.iter().any(Mention::writes) {
            live &= !inst.iter().any(Mention::resets);
        }
        let mut killed_here = false;
        for mention in inst.iter_mut().filter(|it| it.role != Role::Debug) {
            let operand = &mut mention.operand;
            if operand.is_def() {
                update.apply(operand, dead && !(live_after && operand.sub.is_some()));
            } else if operand.reads() {
                let read_later = live || (old_value_read && !is_header);
                let repeats =
                    std::mem::replace(&mut killed_here, true) && update == Update::SetExact;
                update.apply(operand, !read_later && !repeats);
            }
        }
        let reads = || {
            inst.iter()
                .filter(|it| it.operand.reads() && it.role == Role::Plain)
        };
        live |= reads().any(|read| read.operand.is_internal() || read.operand.is_def());
        old_value_read |= reads().any(|read| !read.operand.is_internal());
    }
}
