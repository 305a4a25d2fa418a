//! Kill flags for the allocated registers.
//!
//! They are found on the physical registers, not in the intervals: the undefined lanes of a tuple
//! may hold another value, which a kill of the tuple would end too.

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{Function, Inst, RegFlags, Unit};

use crate::context::Context;

pub fn set(function: &mut Function, cx: &Context) {
    let target = cx.target;
    let mut live = FixedBitSet::with_capacity(target.unit_count());
    for block in function.blocks.indices() {
        live.clear();
        for successor in function.blocks[block].succs() {
            for live_in in &function.blocks[successor].live_ins {
                live.extend(target.units_in(live_in.reg, live_in.lanes).map(Unit::index));
            }
        }
        let insts = &mut function.blocks[block].insts;
        for bundle in insts.chunk_by_mut(|_, next| next.bundled).rev() {
            step(bundle, &mut live, cx);
        }
    }
}

/// Flags the last reads, and turns the units live after the bundle into those live before it.
fn step(bundle: &mut [Inst], live: &mut FixedBitSet, cx: &Context) {
    let target = cx.target;
    let lone = bundle.len() == 1;
    for inst in bundle.iter_mut().filter(|inst| !inst.is_debug()) {
        // An implicit def of a super-register may only describe liveness, and ends no value.
        let ending = inst
            .defs()
            .filter(|def| lone && (!def.is_implicit() || def.flags.contains(RegFlags::RENAMABLE)));
        for reg in ending.filter_map(|def| def.reg.phys()) {
            target.units(reg).for_each(|unit| live.remove(unit.index()));
        }
        for read in inst
            .regs_mut()
            .rev()
            .filter(|operand| operand.is_use() && !operand.is_undef())
        {
            let Some(reg) = read.reg.phys() else { continue };
            let mut last = true;
            target
                .units(reg)
                .for_each(|unit| last &= !live.put(unit.index()));
            if read.flags.contains(RegFlags::RENAMABLE) {
                read.flags
                    .set(RegFlags::KILLED, last && lone && !cx.reserved.contains(reg));
            }
        }
    }
}
