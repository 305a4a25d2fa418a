//! Kill and dead flags of physical registers.

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{Block, Inst, RegFlags, RegOperand, op};
use smallvec::SmallVec;

use super::Demand;
use super::units::Units;
use crate::flags::Update;

pub(super) fn has_live_def(units: &Units, inst: &Inst, unit: usize) -> bool {
    inst.defs()
        .filter(|def| !def.is_dead())
        .any(|def| units.named_by(def).any(|own| own == unit))
}

/// Takes `wanted` from the end of the block to its top, updating flags on the way.
///
/// To set exact flags every read counts. To drop stale ones only `demands` do, which are in order.
pub(super) fn walk(
    block: &mut Block,
    units: &Units,
    mut demands: &[Demand],
    wanted: &mut FixedBitSet,
    update: Update,
) {
    let mut index = block.insts.len();
    // What later instructions of the bundle read from before it.
    let mut from_outside = SmallVec::<[usize; 16]>::new();
    for bundle in block.insts.chunk_by_mut(|_, next| next.bundled).rev() {
        if bundle[0].opcode == op::BUNDLE {
            update_defs(&mut bundle[0], units, update, |unit| wanted.contains(unit));
        }
        for inst in bundle.iter_mut().rev() {
            index -= 1;
            if inst.is_debug() {
                continue;
            }
            let is_header = inst.opcode == op::BUNDLE;
            if !is_header {
                update_defs(inst, units, update, |unit| {
                    wanted.contains(unit) || from_outside.contains(&unit)
                });
                inst.defs()
                    .flat_map(|def| units.named_by(def))
                    .for_each(|unit| wanted.remove(unit));
                units.clobber(inst, wanted);
            }
            update_kills(inst, units, update, |unit| {
                wanted.contains(unit) || (!is_header && from_outside.contains(&unit))
            });

            let mut want = |internal: bool, unit: usize| {
                if internal {
                    wanted.insert(unit)
                } else {
                    from_outside.push(unit)
                }
            };
            while let Some((demand, earlier)) =
                demands.split_last().filter(|(it, _)| it.at.index == index)
            {
                demand
                    .units
                    .iter()
                    .for_each(|&unit| want(demand.internal, unit));
                demands = earlier;
            }
            for read in inst
                .uses()
                .filter(|read| update == Update::SetExact && read.reads())
            {
                units
                    .named_by(read)
                    .for_each(|unit| want(read.is_internal(), unit));
            }
        }
        wanted.extend(from_outside.drain(..));
    }
}

fn is_tracked(units: &Units, operand: &RegOperand) -> bool {
    operand.reg.phys().is_some_and(|reg| units.is_tracked(reg))
}

fn update_defs(inst: &mut Inst, units: &Units, update: Update, is_wanted: impl Fn(usize) -> bool) {
    for position in 0..inst.operands.len() {
        let Some(def) = inst
            .reg(position)
            .filter(|it| it.is_def() && it.reg.phys().is_some())
        else {
            continue;
        };
        let needed = match update {
            Update::SetExact if is_tracked(units, def) => units.named_by(def).any(&is_wanted),
            Update::DropStale if def.is_dead() => units
                .named_by(def)
                .any(|unit| is_wanted(unit) && !has_live_def(units, inst, unit)),
            _ => continue,
        };
        inst.reg_mut(position)
            .into_iter()
            .for_each(|def| update.apply(def, !needed));
    }
}

fn update_kills(inst: &mut Inst, units: &Units, update: Update, is_wanted: impl Fn(usize) -> bool) {
    for read in inst
        .regs_mut()
        .filter(|it| it.is_use() && !it.flags.intersects(RegFlags::UNDEF | RegFlags::DEBUG))
    {
        let concerned = match update {
            Update::SetExact => is_tracked(units, read),
            Update::DropStale => read.is_killed(),
        };
        if concerned {
            let needed = units.named_by(read).any(&is_wanted);
            update.apply(read, !needed);
        }
    }
}
