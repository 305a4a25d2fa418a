//! Mutators of flags, sub-register indexes and registers.

use mirfuzz_ir::{Operand, Reg, RegFlags, RegOperand, SubRegIdx, VReg, op};

use super::chooser::Chooser;
use super::site::{Site, Slot};

pub(super) fn set_undef(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let can_be_undef = |slot: &Slot| {
        !slot
            .operand
            .reg
            .virt()
            .is_some_and(|vreg| site.is_generic(vreg))
    };
    let slot = chooser.pick(
        site.slots()
            .filter(|slot| slot.operand.reads() && !slot.operand.is_internal())
            .filter(can_be_undef),
    )?;
    site.set(
        slot,
        slot.operand.with(RegFlags::UNDEF).without(RegFlags::KILLED),
    );
    Some(())
}

/// The repair puts the flag back where no def reaches.
pub(super) fn clear_undef(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let is_known =
        |slot: &Slot| site.function.target().is_some() || slot.operand.reg.virt().is_some();
    let slot = chooser.pick(
        site.slots()
            .filter(|slot| slot.operand.is_undef())
            .filter(is_known),
    )?;
    site.set(slot, slot.operand.without(RegFlags::UNDEF));
    Some(())
}

/// Sets all the flags that are true, or about half of them.
pub(super) fn set_kills(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    mirfuzz_edit::set_kill_and_dead_flags(&mut site.function);
    if chooser.one_in(2) {
        clear_kills(site, chooser);
    }
    Some(())
}

pub(super) fn clear_kills(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    // A `dead` flag of a physical register tells passes that they may drop the instruction.
    for operand in site.function.insts_mut().flat_map(|inst| inst.regs_mut()) {
        if (operand.is_killed() || operand.reg.virt().is_some()) && chooser.one_in(2) {
            operand.flags.remove(RegFlags::KILLED | RegFlags::DEAD);
        }
    }
    Some(())
}

/// Another part of the register that can stand wherever this one does.
fn sibling(site: &Site, vreg: VReg, index: SubRegIdx, chooser: &mut Chooser) -> Option<SubRegIdx> {
    let (target, class) = (site.function.target()?, site.function.class_info(vreg)?);
    let family = |index| Some((class.part_class(index)?, target.sub_reg(index)?.bits?));
    let own = family(index)?;
    let indexes = class.parts.iter().map(|&(other, _)| other);
    chooser.pick(indexes.filter(|&other| other != index && family(other) == Some(own)))
}

pub(super) fn change_index(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    if chooser.one_in(4) {
        return change_inserted_index(site, chooser);
    }
    let is_copy = |slot: &Slot| site.function[slot.at].opcode == op::COPY;
    let slots = site
        .slots()
        .filter(|slot| slot.operand.sub.is_some() && site.is_alone(slot.at));
    let slot =
        chooser.pick(slots.filter(|slot| {
            is_copy(slot) || (!site.is_tied(*slot) && site.is_only_mention(*slot))
        }))?;
    let index = sibling(site, slot.operand.reg.virt()?, slot.operand.sub?, chooser)?;
    site.set(slot, slot.operand.with_sub(index));
    Some(())
}

/// Changes the index of an INSERT_SUBREG, or of an input of a REG_SEQUENCE by swapping it with another.
fn change_inserted_index(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let (at, inst) = chooser.pick(
        site.ordinary()
            .filter(|(_, inst)| matches!(inst.opcode, op::INSERT_SUBREG | op::REG_SEQUENCE)),
    )?;
    let indexes = || {
        inst.operands
            .iter()
            .enumerate()
            .filter_map(|(position, it)| Some((position, it.as_sub_reg_idx()?)))
    };
    let (position, old) = chooser.pick(indexes())?;
    let new = sibling(site, inst.reg(0)?.reg.virt()?, old, chooser)?;
    if let Some((other, _)) = indexes().find(|&(_, index)| index == new) {
        site.function[at].operands[other] = Operand::SubRegIdx(old);
    } else if inst.opcode == op::REG_SEQUENCE {
        return None;
    }
    site.function[at].operands[position] = Operand::SubRegIdx(new);
    Some(())
}

/// Whether one register may be read in place of the other.
pub(super) fn is_like(site: &Site, a: Reg, b: Reg) -> bool {
    match (a, b, site.function.target()) {
        (Reg::Virt(a), Reg::Virt(b), _) => {
            let (a, b) = (&site.function.vregs[a], &site.function.vregs[b]);
            a.class == b.class && a.ty == b.ty
        }
        (Reg::Phys(a), Reg::Phys(b), Some(target)) => {
            let mut classes = target
                .classes()
                .iter()
                .rev()
                .filter(|class| class.allocatable && class.contains(a));
            classes.next().is_some_and(|smallest| smallest.contains(b))
        }
        _ => false,
    }
}

/// Whether the read may take any register that [`is_like`] its own.
pub(super) fn can_rewire(site: &Site, slot: Slot) -> bool {
    let inst = &site.function[slot.at];
    slot.operand.is_use()
        && site.is_alone(slot.at)
        && match slot.operand.reg {
            Reg::Virt(_) => {
                inst.opcode == op::COPY || (!site.is_tied(slot) && site.is_only_mention(slot))
            }
            _ => inst.opcode == op::COPY && inst.operands.len() == 2,
        }
}

pub(super) fn rewire(site: &mut Site, slot: Slot, reg: Reg) {
    site.set(
        slot,
        RegOperand {
            reg,
            ..slot.operand.without(RegFlags::UNDEF | RegFlags::RENAMABLE)
        },
    );
}

/// Makes a read take a register that was mentioned shortly before.
pub(super) fn read_another(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    const WINDOW: usize = 48;
    let slots: Vec<_> = site.slots().collect();
    let (number, &slot) = chooser.pick(
        slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| can_rewire(site, **slot)),
    )?;
    let is_new = |reg| site.function[slot.at].regs().all(|own| own.reg != reg);
    let earlier = slots[..number]
        .iter()
        .rev()
        .take(WINDOW)
        .map(|other| other.operand.reg);
    let reg =
        chooser.pick(earlier.filter(|&reg| is_new(reg) && is_like(site, slot.operand.reg, reg)))?;
    rewire(site, slot, reg);
    Some(())
}
