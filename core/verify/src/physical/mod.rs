//! The liveness of physical registers, block by block.
//!
//! A read needs one live register unit. LLVM keeps a set of registers instead, in which a tuple
//! stays live after each of its parts was killed, and it ignores the lane masks of live-ins. That
//! set is slow to keep and accepts more, so it is only replayed for a block where units fail: it
//! decides whether the read is invalid or just ill-formed.

mod live_sets;
mod missing_lanes;

use mirfuzz_ir::{
    Block, BlockId, Function, Inst, InstRef, LaneMask, LiveIn, PhysReg, RegFlags, RegOperand,
    Target, Unit, Unknown, op,
};
use rustc_hash::FxHashSet;

use super::branches::is_entered_abnormally;
use super::reserved::may_be_reserved;
use super::{Culprit, Rule, Skip, Verifier};
use live_sets::{LiveSet, Miss, Registers, Units, walk};
use missing_lanes::Gaps;

fn is_debug(inst: &Inst, operand: &RegOperand) -> bool {
    operand.flags.contains(RegFlags::DEBUG) || inst.is_debug()
}

pub(super) fn physical(inst: &Inst) -> impl Iterator<Item = (usize, PhysReg, &RegOperand)> {
    inst.operands
        .iter()
        .enumerate()
        .filter_map(|(position, operand)| {
            let operand = operand.as_reg()?;
            let reg = operand.reg.phys()?;
            (!is_debug(inst, operand)).then_some((position, reg, operand))
        })
}

fn reads_from_outside(operand: &RegOperand) -> bool {
    operand.is_use() && !operand.is_undef() && !operand.is_internal()
}

pub(super) fn check(verifier: &mut Verifier) {
    let function = verifier.function;
    let Some(target) = verifier
        .target
        .filter(|target| knows_every_register(function, target))
    else {
        return check_by_name(verifier);
    };
    check_entry(verifier);
    let pristine = pristine_registers(function, target);
    let has_phis = function
        .blocks
        .iter()
        .any(|block| block.insts.first().is_some_and(Inst::is_phi));
    let mut live = Units::none(target);
    let (mut misses, mut gaps) = (Vec::new(), Gaps::default());
    for (id, block) in function.blocks.iter_enumerated() {
        live.set.clear();
        pristine.iter().for_each(|&reg| live.insert(reg));
        for live_in in &block.live_ins {
            live.set.extend(listed_units(verifier, target, live_in));
        }
        walk(block, &mut live, |miss| {
            let inst = &block.insts[miss.index];
            if !verifier.is_reserved(miss.reg) && !is_vouched_for(target, inst, miss.reg) {
                misses.push(miss);
            }
        });
        if !misses.is_empty() {
            blame_misses(verifier, id, &pristine, &misses);
            misses.clear();
        }
        check_successors(verifier, id, &live, &mut gaps);
        if has_phis && id.index() > 0 && !is_entered_abnormally(block) {
            for reg in block.live_ins.iter().map(|live_in| live_in.reg) {
                if is_allocatable(target, reg)
                    && !verifier.is_reserved(reg)
                    && !may_be_reserved(verifier, reg)
                {
                    verifier.fail(id, Rule::AllocatableLiveIn, Culprit::Reg(reg.into()));
                }
            }
        }
    }
    if !gaps.is_empty() {
        missing_lanes::check(verifier, target, &pristine, &gaps);
    }
}

fn listed_units<'a>(
    verifier: &Verifier,
    target: &'a Target,
    live_in: &LiveIn,
) -> impl Iterator<Item = usize> + use<'a> {
    // Releases number the lanes differently.
    let lanes = if verifier.same_release {
        live_in.lanes
    } else {
        LaneMask::ALL
    };
    target.units_in(live_in.reg, lanes).map(Unit::index)
}

/// Live intervals take the entry's live-ins for defs at its top, which no predecessor has live out.
fn check_entry(verifier: &mut Verifier) {
    let (function, entry) = (verifier.function, BlockId::new(0));
    if let Some(&pred) = verifier
        .cfg
        .preds
        .get(entry)
        .and_then(|preds| preds.first())
        && function.blocks[entry]
            .live_ins
            .iter()
            .any(|live_in| !verifier.is_reserved(live_in.reg))
        && function.has_vregs()
    {
        verifier.fail(entry, Rule::EntryInLoop, Culprit::Block(pred));
    }
}

/// An unknown register may overlap any other.
fn knows_every_register(function: &Function, target: &Target) -> bool {
    let live_ins = function
        .blocks
        .iter()
        .flat_map(|block| &block.live_ins)
        .map(|live_in| live_in.reg);
    let mentioned = function.insts().flat_map(physical).map(|(_, reg, _)| reg);
    !function.names.has_local_names()
        || live_ins
            .chain(mentioned)
            .all(|reg| target.reg(reg).is_some())
}

/// Once the prologue exists, the callee-saved registers that it leaves alone are live everywhere.
fn pristine_registers(function: &Function, target: &Target) -> Vec<PhysReg> {
    let named = |text: &str| target.reg_named(text.strip_prefix('$')?);
    let saved = function
        .stack
        .iter()
        .filter_map(|object| named(object.fields.text("callee-saved-register")?));
    let saved: Vec<PhysReg> = saved.collect();
    let frame = function.properties.map("frameInfo");
    if saved.is_empty()
        && !function.unknown.contains(Unknown::SAVED_REGISTERS)
        && frame.and_then(|frame| frame.flag("isCalleeSavedInfoValid")) != Some(true)
    {
        return Vec::new();
    }
    let mut pristine = Vec::new();
    match function.properties.get("calleeSavedRegisters") {
        Some(listed) => listed.for_each_text(&mut |text| pristine.extend(named(text))),
        None => pristine.extend(
            target
                .regs()
                .iter_enumerated()
                .filter(|(_, info)| info.callee_saved)
                .map(|(reg, _)| reg),
        ),
    }
    pristine.retain(|reg| !saved.contains(reg));
    pristine
}

/// An implicit operand of a super-register speaks for its parts.
pub(super) fn is_vouched_for(target: &Target, inst: &Inst, reg: PhysReg) -> bool {
    physical(inst).any(|(_, whole, operand)| {
        let covers = || {
            target
                .units(reg)
                .all(|unit| target.units(whole).any(|own| own == unit))
        };
        operand.is_implicit() && whole != reg && covers()
    })
}

pub(super) fn is_allocatable(target: &Target, reg: PhysReg) -> bool {
    target
        .classes()
        .iter()
        .any(|class| class.allocatable && class.contains(reg))
}

fn blame_misses(verifier: &mut Verifier, id: BlockId, pristine: &[PhysReg], misses: &[Miss]) {
    let block = &verifier.function.blocks[id];
    let mut live = Registers {
        target: verifier.target,
        set: FxHashSet::default(),
    };
    let listed = block.live_ins.iter().map(|live_in| &live_in.reg);
    pristine
        .iter()
        .chain(listed)
        .for_each(|&reg| live.insert(reg));
    let mut invalid = Vec::new();
    walk(block, &mut live, |miss| invalid.push(miss));
    for miss in misses {
        if may_be_reserved(verifier, miss.reg) {
            verifier.skip(Skip::PhysicalLiveness);
            continue;
        }
        let rule = if invalid.binary_search(miss).is_ok() {
            Rule::UndefinedPhysical
        } else {
            Rule::NoLiveUnit
        };
        verifier.fail(
            InstRef {
                block: id,
                index: miss.index,
            },
            rule,
            Culprit::Operand(miss.position),
        );
    }
}

/// LLVM checks only the live-ins that are not allocatable and overlap nothing: the flags.
fn check_successors(verifier: &mut Verifier, id: BlockId, live: &Units, gaps: &mut Gaps) {
    let (blocks, target) = (&verifier.function.blocks, live.target);
    for successor in blocks[id].succs() {
        for live_in in &blocks[successor].live_ins {
            let reg = live_in.reg;
            if live.has_part_of(reg) {
                if verifier.options.latent {
                    let listed = listed_units(verifier, target, live_in);
                    let missing = listed.filter(|&unit| !live.set.contains(unit));
                    gaps.extend(missing.map(|unit| (id, successor, unit)));
                }
                continue;
            }
            if verifier.is_reserved(reg) || may_be_reserved(verifier, reg) {
                continue;
            }
            let aliases = || {
                target
                    .regs()
                    .indices()
                    .filter(|&other| target.overlap(reg, other))
                    .count()
            };
            let culprit = Culprit::RegFrom(reg.into(), id);
            if target.unit_lanes(reg).len() == 1 && !is_allocatable(target, reg) && aliases() == 1 {
                verifier.fail(successor, Rule::FlagsNotLiveOut, culprit);
            } else if !needs_no_def(target, &blocks[successor], reg) {
                verifier.fail(successor, Rule::LiveInNotLiveOut, culprit);
            }
        }
    }
}

/// The unwinder defines a landing pad's live-ins. And LLVM lists callee-saved registers as live
/// into a returning block even where it restores them, as ARM's `$lr` is popped into `$pc`.
fn needs_no_def(target: &Target, block: &Block, reg: PhysReg) -> bool {
    let is_read = || {
        let mut operands = block.insts.iter().flat_map(physical);
        operands.any(|(_, other, operand)| operand.reads() && target.overlap(reg, other))
    };
    let callee_saved = target.reg(reg).is_some_and(|info| info.callee_saved);
    block.has_attribute("landing-pad")
        || (callee_saved && block.successors.is_empty() && !is_read())
}

/// Without a table any register may overlap another or be reserved, so reads go unchecked. What
/// remains is a flags register that is live into a block from one that has nothing live at all.
fn check_by_name(verifier: &mut Verifier) {
    let function = verifier.function;
    let (mut set_implicitly, mut named) = (FxHashSet::default(), FxHashSet::default());
    for inst in function.insts().filter(|inst| inst.opcode != op::KILL) {
        for (_, reg, operand) in physical(inst) {
            if reads_from_outside(operand) {
                verifier.skip(Skip::PhysicalLiveness);
            }
            if !operand.is_implicit() || inst.reg_masks().next().is_some() {
                named.insert(reg);
            } else if operand.is_def() {
                set_implicitly.insert(reg);
            }
        }
    }
    for (id, block) in function.blocks.iter_enumerated() {
        let mut live = Registers {
            target: None,
            set: block.live_ins.iter().map(|live_in| live_in.reg).collect(),
        };
        walk(block, &mut live, |_| {});
        let guessed = super::branches::fallthrough_is_guessed(function, id);
        for successor in block
            .succs()
            .filter(|&next| live.set.is_empty() && !(guessed && next == id + 1))
        {
            for reg in function.blocks[successor]
                .live_ins
                .iter()
                .map(|live_in| live_in.reg)
            {
                if set_implicitly.contains(&reg) && !named.contains(&reg) {
                    verifier.fail(
                        successor,
                        Rule::FlagsNotLiveOut,
                        Culprit::RegFrom(reg.into(), id),
                    );
                }
            }
        }
    }
}
