//! `dead-mi-elimination`: erases instructions that have no effect and whose results nobody reads.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, IndexVec, Inst, RegOperand, VReg};

use crate::context::Context;
use crate::edits::{VRegSet, blank_debug_uses, erase, stands_alone};
use crate::effects::{Access, access, is_pinned};
use crate::units::LiveUnits;
use crate::{Counter, Error, Fault};

struct Readers {
    counts: IndexVec<VReg, u32>,
    live: LiveUnits,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let counts = index_vec::index_vec![0; function.vregs.len()];
    let mut readers = Readers {
        counts,
        live: LiveUnits::new(cx.target),
    };
    for vreg in function
        .insts()
        .filter(|inst| !inst.is_debug())
        .flat_map(vregs_read)
    {
        readers.counts[vreg] += 1;
    }
    let mut gone = VRegSet::new(function);
    // Going backwards meets most readers before their defs; the others take another sweep.
    while sweep(function, cx, &mut readers, &mut gone) {
        cx.burn(function.inst_count())?;
    }
    if !gone.is_empty() {
        blank_debug_uses(function.insts_mut(), |operand| gone.holds(operand));
    }
    Ok(())
}

/// Returns whether a def that the sweep had already passed lost its last reader.
fn sweep(
    function: &mut Function,
    cx: &mut Context,
    readers: &mut Readers,
    gone: &mut VRegSet,
) -> bool {
    let mut passed = VRegSet::new(function);
    let mut again = false;
    let mut dead = Vec::new();
    for block in function.blocks.indices().rev() {
        readers.live.start_at_bottom(function, block);
        let insts = &function.blocks[block].insts;
        for (index, inst) in insts
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, inst)| !inst.is_debug())
        {
            let alone = stands_alone(insts, index);
            let results = inst.defs().filter_map(|def| def.reg.virt());
            if alone && is_dead(function, cx, readers, inst) {
                for vreg in vregs_read(inst) {
                    readers.counts[vreg] -= 1;
                    again |= readers.counts[vreg] == 0 && passed.holds(&RegOperand::read(vreg));
                }
                results.for_each(|vreg| gone.insert(vreg));
                dead.push(index);
                cx.count(Counter::DeadErased);
                continue;
            }
            results.for_each(|vreg| passed.insert(vreg));
            if alone {
                readers.live.remove_overwritten(function, inst);
            }
            readers.live.add_reads(inst);
        }
        erase(&mut function.blocks[block].insts, &mut dead);
    }
    again
}

/// A PHI that reads its own result does not keep itself alive.
fn vregs_read(inst: &Inst) -> impl Iterator<Item = VReg> {
    let own = inst
        .reg(0)
        .filter(|_| inst.is_phi())
        .map(|result| result.reg);
    let reads = inst
        .uses()
        .filter(move |operand| !operand.is_undef() && Some(operand.reg) != own);
    reads.filter_map(|operand| operand.reg.virt())
}

fn is_dead(function: &Function, cx: &Context, readers: &Readers, inst: &Inst) -> bool {
    let is_unread = |def: &RegOperand| match (def.reg.virt(), def.reg.phys()) {
        (Some(vreg), _) => readers.counts[vreg] == 0,
        (_, Some(reg)) if cx.may_be_reserved(reg) => false,
        _ if def.is_implicit() && cx.has(Fault::ImplicitDefsIgnored) => true,
        (_, reg) => reg.is_none_or(|reg| !readers.live.has_any(reg)),
    };
    let may_trap = || {
        function.has_flag(inst, OpcodeFlags::MAY_RAISE_FP_EXCEPTION)
            && !inst
                .notes
                .as_ref()
                .is_some_and(|notes| notes.flags.contains("nofpexcept"))
    };
    inst.defs().all(is_unread)
        && inst.defs().next().is_some()
        && !is_pinned(function, inst)
        && access(function, inst) != Access::Ordered
        && !may_trap()
}
