//! Taking a run of instructions from one function into another.
//!
//! The run gets registers of its own. What it reads from outside comes from the host, and one of
//! its results takes the place of a later read there, so that data flows through it.

use mirfuzz_ir::{Function, Inst, InstRef, Operand, Reg, RegFlags, Stage, VReg};
use rustc_hash::FxHashMap;

use super::chooser::Chooser;
use super::operands::{can_rewire, is_like, rewire};
use super::site::{Site, needs_ssa};

const LONGEST_RUN: usize = 8;

pub(super) fn from_itself(site: &mut Site, chooser: &mut Chooser) -> Option<()> {
    insert(site, &site.function.clone(), chooser)
}

pub(super) fn insert(site: &mut Site, donor: &Function, chooser: &mut Chooser) -> Option<()> {
    let has_types = |function: &Function| function.vregs.iter().any(|info| info.ty.is_some());
    if donor.target() != site.function.target() || has_types(donor) != has_types(&site.function) {
        return None;
    }
    let run = pick_run(
        &Site::new(donor.clone(), donor.stage()),
        site.stage,
        chooser,
    )?;
    let (at, _) = chooser.pick(site.ordinary())?;
    let earlier: Vec<Reg> = site
        .slots()
        .filter(|slot| slot.at < at)
        .map(|slot| slot.operand.reg)
        .collect();

    let mut renamed = FxHashMap::default();
    let mut insts = Vec::new();
    for original in &run {
        let mut inst = translate(site, donor, original)?;
        let written: Vec<Reg> = inst.defs().map(|def| def.reg).collect();
        for operand in inst.regs_mut() {
            let Reg::Virt(old) = operand.reg else {
                continue;
            };
            if let Some(&known) = renamed.get(&old) {
                operand.reg = known;
                continue;
            }
            let new = Reg::Virt(import(site, donor, old)?);
            let is_input = !written.contains(&operand.reg);
            let from_host = earlier
                .iter()
                .copied()
                .filter(|&reg| is_input && is_like(site, new, reg));
            operand.reg = chooser.pick(from_host).unwrap_or(new);
            // A later def must not overwrite the host's register.
            if operand.reg == new
                || !run
                    .iter()
                    .flat_map(Inst::defs)
                    .any(|def| def.reg == Reg::Virt(old))
            {
                renamed.insert(old, operand.reg);
            }
        }
        insts.push(inst);
    }
    if !insts.iter().all(|inst| site.is_ordinary(inst)) {
        return None;
    }

    let results: Vec<Reg> = insts
        .iter()
        .flat_map(Inst::defs)
        .map(|def| def.reg)
        .collect();
    let later = site
        .slots()
        .filter(|slot| slot.at.block == at.block && slot.at >= at && can_rewire(site, *slot));
    let uses = later.flat_map(|slot| results.iter().map(move |&result| (slot, result)));
    if let Some((slot, result)) =
        chooser.pick(uses.filter(|&(slot, result)| is_like(site, slot.operand.reg, result)))
    {
        rewire(site, slot, result);
    }
    site.insert(at, insts);
    Some(())
}

/// Neighbouring instructions that are legal at `stage` and refer to nothing else in their file.
fn pick_run(donor: &Site, stage: Stage, chooser: &mut Chooser) -> Option<Vec<Inst>> {
    let fits = |inst: &Inst| {
        let is_virtual = inst.regs().any(|operand| operand.reg.virt().is_some());
        let suits_stage = match stage {
            Stage::Ssa => donor.stage == Stage::Ssa,
            // Only SSA form lets tied operands differ.
            Stage::PreRa => {
                donor.stage != Stage::PostRa
                    && !needs_ssa(inst)
                    && !has_open_tie(&donor.function, inst)
            }
            Stage::PostRa => donor.stage == Stage::PostRa,
        };
        let is_portable = |operand: &Operand| match operand {
            Operand::Stack(_) => false,
            Operand::Text(text) => !text.contains(['%', '@', '!']),
            _ => true,
        };
        suits_stage
            && (is_virtual || stage == Stage::PostRa)
            && inst.operands.iter().all(is_portable)
            && !inst.memory().contains(['%', '@', '!'])
    };
    let (first, _) = chooser.pick(donor.ordinary().filter(|(_, inst)| fits(inst)))?;
    let rest = donor.function.blocks[first.block]
        .insts
        .iter()
        .enumerate()
        .skip(first.index);
    let run = rest.take_while(|&(index, inst)| {
        donor.is_alone(InstRef { index, ..first }) && donor.is_ordinary(inst) && fits(inst)
    });
    Some(
        run.take(1 + chooser.below(LONGEST_RUN))
            .map(|(_, inst)| inst.clone())
            .collect(),
    )
}

fn has_open_tie(function: &Function, inst: &Inst) -> bool {
    let reg = |position| inst.reg(position).map(|operand| operand.reg);
    (0..inst.operands.len()).any(|position| {
        function
            .tied_def(inst, position)
            .is_some_and(|def| reg(def) != reg(position))
    })
}

/// The instruction with the host's ids for its names. Virtual registers are still the donor's.
fn translate(site: &mut Site, donor: &Function, inst: &Inst) -> Option<Inst> {
    let (names, mut copy) = (&mut site.function.names, inst.clone());
    copy.opcode = names.intern_opcode(donor.names.opcode(inst.opcode))?;
    if copy.notes.is_some() {
        copy.notes_mut().trailers.clear();
    }
    for operand in &mut copy.operands {
        match operand {
            Operand::SubRegIdx(index) => {
                *index = names.intern_sub_reg(donor.names.sub_reg(*index))?
            }
            Operand::Reg(operand) => {
                if let Some(index) = &mut operand.sub {
                    *index = names.intern_sub_reg(donor.names.sub_reg(*index))?;
                }
                if let Reg::Phys(reg) = &mut operand.reg {
                    *reg = names.intern_reg(donor.names.reg(*reg))?;
                }
                operand.flags.remove(RegFlags::KILLED | RegFlags::RENAMABLE);
            }
            _ => {}
        }
    }
    Some(copy)
}

/// A new register of the host, like one of the donor.
fn import(site: &mut Site, donor: &Function, vreg: VReg) -> Option<VReg> {
    let (info, host) = (&donor.vregs[vreg], &mut site.function);
    let class = match info.class {
        Some(class) => Some(host.names.intern_class(donor.names.class(class))?),
        None => None,
    };
    let new = host.new_vreg_like(host.vregs.indices().next()?);
    (host.vregs[new].class, host.vregs[new].ty) = (class, info.ty.clone());
    Some(new)
}
