//! Mutators that replace, remove, move and bundle whole instructions.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Inst, InstRef, Reg, RegFlags, RegOperand, Stage, inst, op};

use super::chooser::Chooser;
use super::site::Site;

const LONGEST_BUNDLE: usize = 4;
const LONGEST_MOVE: usize = 12;

pub(super) fn make_implicit_def(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let only_result = |inst: &Inst| {
        let mut results = inst
            .defs()
            .filter(|def| !def.is_implicit() && def.reg != Reg::None);
        results.next().copied().filter(|_| results.next().is_none())
    };
    let (at, def) = chooser.pick(
        site.ordinary()
            .filter_map(|(at, inst)| Some((at, only_result(inst)?))),
    )?;
    let is_generic = def.reg.virt().is_some_and(|vreg| site.is_generic(vreg))
        && site.function.properties.flag("selected") != Some(true);
    let opcode = if is_generic {
        op::G_IMPLICIT_DEF
    } else {
        op::IMPLICIT_DEF
    };
    site.function[at] = inst![opcode, def.without(RegFlags::EARLY_CLOBBER)];
    Some(())
}

pub(super) fn delete(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let (at, _) = chooser.pick(site.ordinary())?;
    site.function.blocks[at.block].insts.remove(at.index);
    Some(())
}

/// Whether `a` writes a register that `b` mentions.
fn disturbs(site: &Site, a: &Inst, b: &Inst) -> bool {
    a.defs()
        .any(|def| b.regs().any(|other| site.may_overlap(def.reg, other.reg)))
}

/// Moves an instruction up or down its block, past others that it shares no register with.
pub(super) fn shift(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let (at, inst) = chooser.pick(site.ordinary())?;
    let insts = &site.function.blocks[at.block].insts;
    let can_pass = |&index: &usize| {
        let other = &insts[index];
        other.is_debug()
            || (site.is_alone(InstRef { index, ..at })
                && site.is_ordinary(other)
                && !disturbs(site, inst, other)
                && !disturbs(site, other, inst))
    };
    let up = (0..at.index).rev().take(LONGEST_MOVE).take_while(can_pass);
    let down = (at.index + 1..insts.len())
        .take(LONGEST_MOVE)
        .take_while(can_pass);
    let to = chooser.pick(up.chain(down))?;
    let insts = &mut site.function.blocks[at.block].insts;
    let moved = insts.remove(at.index);
    insts.insert(to, moved);
    Some(())
}

/// Puts a header on some neighbours. Passes expect that only after allocation, and expand no pseudo inside.
pub(super) fn bundle(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let target = site
        .function
        .target()
        .filter(|_| site.stage == Stage::PostRa)?;
    let is_real = |inst: &Inst| {
        let is_shared_pseudo = matches!(
            inst.opcode,
            op::COPY | op::SUBREG_TO_REG | op::KILL | op::IMPLICIT_DEF
        );
        let has_stack_operand = inst
            .operands
            .iter()
            .any(|it| matches!(it, mirfuzz_ir::Operand::Stack(_)));
        !is_shared_pseudo
            && !has_stack_operand
            && !site
                .function
                .has_flag(inst, OpcodeFlags::META | OpcodeFlags::GENERIC)
    };
    let (first, _) = chooser.pick(site.ordinary().filter(|(_, inst)| is_real(inst)))?;
    let insts = &site.function.blocks[first.block].insts;
    // A read is either `internal` or not, so it cannot take only a part from inside.
    let splits = |def: &RegOperand, read: &RegOperand| match (def.reg, read.reg) {
        (Reg::Phys(def), Reg::Phys(read)) => target.overlap(def, read) && !target.covers(def, read),
        _ => false,
    };
    let can_join = |&index: &usize| {
        let (inst, mut defs) = (
            &insts[index],
            insts[first.index..index].iter().flat_map(Inst::defs),
        );
        site.is_alone(InstRef { index, ..first })
            && site.is_ordinary(inst)
            && is_real(inst)
            && !defs.any(|def| inst.uses().any(|read| splits(def, read)))
    };
    let last = chooser.pick(
        (first.index + 1..insts.len())
            .take(LONGEST_BUNDLE - 1)
            .take_while(can_join),
    )?;
    mirfuzz_edit::bundle(&mut site.function, first.block, first.index..last + 1, true);
    Some(())
}

pub(super) fn unbundle(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    let starts = site
        .function
        .blocks
        .iter_enumerated()
        .flat_map(|(block, contents)| {
            let is_loose = |inst: &Inst| {
                inst.opcode == op::BUNDLE || inst.is_debug() || site.is_ordinary(inst)
            };
            let loose = contents.bundle_ranges().filter(move |range| {
                range.len() > 1 && contents.insts[range.clone()].iter().all(is_loose)
            });
            loose.map(move |range| InstRef {
                block,
                index: range.start,
            })
        });
    let at = chooser.pick(starts)?;
    mirfuzz_edit::unbundle(&mut site.function, at);
    Some(())
}
