//! Mutators that add copies, or take them apart. None changes what the function computes.

use mirfuzz_ir::target::ClassInfo;
use mirfuzz_ir::{
    ClassId, Inst, InstRef, LaneMask, Reg, RegFlags, RegOperand, Stage, SubRegIdx, Target, VReg,
    inst, op,
};

use super::chooser::Chooser;
use super::site::{Site, Slot};

/// Wider tuples are rarely legal, and slow to allocate.
const WIDEST_TUPLE_BITS: u32 = 512;

/// A read of a virtual register before which an instruction can be put, or a whole def after which one can.
fn pick_detour(site: &Site, chooser: &mut Chooser) -> Option<(Slot, VReg)> {
    let has_room = |slot: &Slot| {
        let inst = &site.function[slot.at];
        let earlier = site.function.blocks[slot.at.block].insts[..slot.at.index].last();
        if slot.operand.is_def() {
            slot.operand.sub.is_none() && site.is_ordinary(inst)
        } else {
            !inst.is_phi()
                && !slot.operand.is_undef()
                && !earlier.is_some_and(|it| site.function.is_terminator(it))
        }
    };
    let slots = site
        .slots()
        .filter(|slot| slot.operand.reg.virt().is_some() && site.is_alone(slot.at));
    let slot = chooser.pick(
        slots
            .filter(has_room)
            .filter(|&slot| !site.is_tied(slot) && site.is_only_mention(slot)),
    )?;
    Some((slot, slot.operand.reg.virt()?))
}

/// Renames the operand, and lets `carry` move the value between the old register and the new one.
fn detour(site: &mut Site, slot: Slot, old: VReg, carry: impl FnOnce(VReg, VReg) -> Vec<Inst>) {
    let new = site.function.new_vreg_like(old);
    site.set(
        slot,
        RegOperand {
            reg: new.into(),
            ..slot.operand
        },
    );
    if slot.operand.is_def() {
        site.insert(
            InstRef {
                index: slot.at.index + 1,
                ..slot.at
            },
            carry(old, new),
        );
    } else {
        site.insert(slot.at, carry(new, old));
    }
}

pub(super) fn through_copy(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let (slot, vreg) = pick_detour(site, chooser)?;
    detour(site, slot, vreg, |to, from| {
        vec![inst![op::COPY, RegOperand::def(to), RegOperand::read(from)]]
    });
    Some(())
}

pub(super) fn through_tuple(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let (slot, vreg) = pick_detour(site, chooser).filter(|&(_, vreg)| !site.is_generic(vreg))?;
    // SUBREG_TO_REG counts on the zeros above its source, which a part of a tuple lacks.
    let widens = |inst: &Inst| {
        inst.opcode == op::SUBREG_TO_REG && inst.uses().any(|it| it.reg == vreg.into())
    };
    (!site.function.insts().any(widens)).then_some(())?;
    let (class, index) = pick_tuple(site, site.function.vregs[vreg].class?, chooser)?;
    let tuple = site.function.new_vreg(class);
    let is_ssa = site.stage == Stage::Ssa;
    detour(site, slot, vreg, |to, from| {
        let insert = if is_ssa {
            inst![
                op::REG_SEQUENCE,
                RegOperand::def(tuple),
                RegOperand::read(from),
                index
            ]
        } else {
            inst![
                op::COPY,
                RegOperand::def(tuple).with_sub(index).with(RegFlags::UNDEF),
                RegOperand::read(from)
            ]
        };
        vec![
            insert,
            inst![
                op::COPY,
                RegOperand::def(to),
                RegOperand::read(tuple).with_sub(index)
            ],
        ]
    });
    Some(())
}

/// A class with a part that holds a register of `class`: one that the function uses already, or
/// the largest of its size.
fn pick_tuple(site: &Site, class: ClassId, chooser: &mut Chooser) -> Option<(ClassId, SubRegIdx)> {
    let target = site.function.target()?;
    let own = target.class(class)?;
    let holds = |&(index, part): &(SubRegIdx, Option<ClassId>)| {
        let fits = |part| {
            own.includes(part)
                || target
                    .class(part)
                    .is_some_and(|info| info.includes(class) && info.allocatable)
        };
        target
            .sub_reg(index)
            .is_some_and(|info| info.bits == Some(own.bits))
            && part.is_some_and(fits)
    };
    let is_tuple = |info: &ClassInfo| {
        info.allocatable
            && info.has_disjoint_sub_regs
            && !info.allocation_order.is_empty()
            && info.parts.iter().any(holds)
    };
    let used = site.function.vregs.iter().filter_map(|info| info.class);
    let mut tuples: Vec<_> = used
        .filter(|&id| target.class(id).is_some_and(is_tuple))
        .collect();
    if tuples.is_empty() {
        // Classes come largest first, and a larger one may mix register files.
        let is_pure = |info: &ClassInfo| {
            info.parts
                .iter()
                .filter(|part| holds(part))
                .all(|(_, part)| part.is_some_and(|it| own.includes(it)))
        };
        for (id, info) in target.classes().iter_enumerated() {
            let is_new_size = tuples
                .iter()
                .all(|&known| target.classes()[known].bits != info.bits);
            if info.bits <= WIDEST_TUPLE_BITS && is_new_size && is_tuple(info) && is_pure(info) {
                tuples.push(id);
            }
        }
    }
    let tuple = chooser.pick(tuples)?;
    let &(index, _) = chooser.pick(target.class(tuple)?.parts.iter().filter(|part| holds(part)))?;
    Some((tuple, index))
}

/// Part `index` of an operand, if it has one that an instruction can name.
fn part_of(
    site: &Site,
    target: &Target,
    whole: RegOperand,
    index: SubRegIdx,
) -> Option<RegOperand> {
    let flags = whole.flags - RegFlags::KILLED - RegFlags::DEAD;
    match whole.reg {
        Reg::Virt(vreg) => {
            let sub = target.compose(whole.sub, Some(index))??;
            let part = target.class(site.function.class_info(vreg)?.part_class(sub)?)?;
            part.allocatable.then_some(RegOperand {
                sub: Some(sub),
                flags,
                ..whole
            })
        }
        Reg::Phys(reg) => {
            let part = target.part(reg, index)?;
            (!target.reg(part)?.artificial).then_some(RegOperand {
                reg: part.into(),
                flags,
                ..whole
            })
        }
        Reg::None => None,
    }
}

/// Indexes of 32 bits or more that both sides have and that together cover them, in random order.
fn pick_cover(
    site: &Site,
    to: RegOperand,
    from: RegOperand,
    chooser: &mut Chooser,
) -> Option<Vec<(SubRegIdx, RegOperand, RegOperand)>> {
    let target = site.function.target()?;
    let bits = match (to.reg, to.sub) {
        (_, Some(sub)) => target.sub_reg(sub)?.bits?,
        (Reg::Virt(vreg), _) => site.function.class_info(vreg)?.bits,
        (reg, _) => target.reg(reg.phys()?)?.bits,
    };
    let mut parts = Vec::new();
    for (index, info) in target.sub_regs().iter_enumerated() {
        let Some(size) = info.bits.filter(|size| (32..bits).contains(size)) else {
            continue;
        };
        let is_inside = info.offset.is_some_and(|offset| offset + size <= bits);
        if is_inside
            && let Some((to, from)) =
                part_of(site, target, to, index).zip(part_of(site, target, from, index))
        {
            parts.push((index, to, from));
        }
    }
    chooser.shuffle(&mut parts);
    let (mut covered, mut covered_bits) = (LaneMask::NONE, 0);
    parts.retain(|&(index, ..)| {
        let info = &target.sub_regs()[index];
        let is_new = !covered.overlaps(info.lanes);
        if is_new {
            covered |= info.lanes;
            covered_bits += info.bits.unwrap_or(0);
        }
        is_new
    });
    (covered_bits == bits && !parts.is_empty()).then_some(parts)
}

/// Replaces a wide COPY by one for each part, or by a REG_SEQUENCE in SSA form.
pub(super) fn split_by_lanes(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let copies = site
        .ordinary()
        .filter(|(_, inst)| inst.operands.len() == 2)
        .filter_map(|(at, inst)| Some((at, inst.as_copy()?)));
    let (at, (to, from)) =
        chooser.pick(copies.filter(|(_, (to, from))| {
            !site.may_overlap(to.reg, from.reg) && site.is_free(from.reg)
        }))?;
    let parts = pick_cover(site, to, from, chooser)?;
    let is_virtual = to.reg.virt().is_some();
    let mut insts = Vec::new();
    if is_virtual && site.stage == Stage::Ssa {
        from.reg.virt()?;
        insts.push(inst![op::REG_SEQUENCE, to]);
        insts[0].operands.extend(
            parts
                .iter()
                .flat_map(|&(index, _, from)| [from.into(), index.into()]),
        );
    } else {
        for (_, part, from) in parts {
            let is_first = is_virtual && insts.is_empty() && !to.reads();
            let part = if is_first {
                part.with(RegFlags::UNDEF)
            } else {
                part.without(RegFlags::UNDEF)
            };
            insts.push(inst![op::COPY, part, from]);
        }
    }
    let range = at.index..at.index + insts.len();
    site.function.blocks[at.block]
        .insts
        .splice(at.index..=at.index, insts);
    // As live-range splitting would leave them.
    if is_virtual && from.reg.virt().is_some() && range.len() > 1 && chooser.one_in(4) {
        mirfuzz_edit::bundle(&mut site.function, at.block, range, false);
    }
    Some(())
}
