//! Liveness of physical registers, by register unit.
//!
//! A unit is *available* where every path has a def of it that no register mask has clobbered, and
//! *live* where flags and live-in lists say so too. A read that finds no live unit is mended by
//! making its available units live, and marked `undef` if it has none.

mod backward;
mod forward;
mod guesses;
mod units;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, Function, Inst, InstRef, LiveIn, PhysReg, RegFlags};
use smallvec::SmallVec;

use crate::flags::{Update, mark_undef};
use crate::flow::Flow;
use forward::Survey;
pub(crate) use guesses::Guesses;
use units::Units;

/// How much of a register has to be live where it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    AnyLane,
    /// All that is available.
    EveryLane,
}

/// Units that have to be live at a read.
struct Demand {
    at: InstRef,
    reg: PhysReg,
    internal: bool,
    units: SmallVec<[usize; 4]>,
}

fn mentioned(function: &Function) -> impl Iterator<Item = PhysReg> {
    let listed = function
        .blocks
        .iter()
        .flat_map(|block| &block.live_ins)
        .map(|live_in| live_in.reg);
    listed.chain(
        function
            .insts()
            .flat_map(Inst::regs)
            .filter_map(|operand| operand.reg.phys()),
    )
}

fn sorted(regs: impl Iterator<Item = PhysReg>) -> Vec<PhysReg> {
    let mut regs: Vec<_> = regs.collect();
    regs.sort_unstable();
    regs.dedup();
    regs
}

pub(crate) fn repair(function: &mut Function, flow: &Flow, guesses: &Guesses, need: Need) {
    let units = Units::new(function, guesses);
    if !mentioned(function).any(|reg| units.is_tracked(reg)) {
        return;
    }
    let survey = Survey::new(function, flow, &units, need);
    for &(block, position) in survey.unfounded_live_ins.iter().rev() {
        function.blocks[block].live_ins.remove(position);
    }
    for read in &survey.unreached {
        let Some(operand) = function[read.at].reg_mut(read.position) else {
            continue;
        };
        if read.defined_in_bundle {
            operand.flags.insert(RegFlags::INTERNAL);
        } else {
            mark_undef(operand);
        }
    }
    if !survey.demands.is_empty() || !survey.demands_at_end.is_empty() {
        supply(function, flow, &units, &survey);
    }
}

/// Makes the demanded units live, from their reads back to their defs.
fn supply(function: &mut Function, flow: &Flow, units: &Units, survey: &Survey) {
    let count = function.blocks.len();
    let mut at_end: IndexVec<BlockId, FixedBitSet> = index_vec![units.none(); count];
    let mut missing = at_end.clone();
    let mut outdated: IndexVec<BlockId, bool> = index_vec![false; count];
    for (block, demand) in &survey.demands_at_end {
        at_end[*block].extend(demand.units.iter().copied());
        outdated[*block] = true;
    }
    survey
        .demands
        .iter()
        .for_each(|demand| outdated[demand.at.block] = true);

    let mut pending: Vec<_> = flow
        .order
        .iter()
        .copied()
        .filter(|&block| outdated[block])
        .collect();
    while let Some(id) = pending.pop() {
        outdated[id] = false;
        let block = &mut function.blocks[id];
        let first = survey
            .demands
            .partition_point(|demand| demand.at.block < id);
        let end = survey
            .demands
            .partition_point(|demand| demand.at.block <= id);
        let mut wanted = at_end[id].clone();
        backward::walk(
            block,
            units,
            &survey.demands[first..end],
            &mut wanted,
            Update::DropStale,
        );
        block
            .live_ins
            .iter()
            .flat_map(|live_in| units.listed(live_in))
            .for_each(|unit| wanted.remove(unit));
        for &pred in &flow.preds[id] {
            if !wanted.is_subset(&at_end[pred]) {
                at_end[pred].union_with(&wanted);
                if !std::mem::replace(&mut outdated[pred], true) {
                    pending.push(pred);
                }
            }
        }
        missing[id] = wanted;
    }

    let names = units.with_parts(sorted(mentioned(function)));
    for (block, missing) in function.blocks.iter_mut().zip(&mut missing) {
        for &reg in &names {
            if missing.is_clear() {
                break;
            }
            if units.of(reg).all(|unit| missing.contains(unit)) {
                units.of(reg).for_each(|unit| missing.remove(unit));
                block.live_ins.push(LiveIn::from(reg));
            }
        }
    }
}

/// Keeps only what predecessors do not supply.
pub(crate) fn clear_live_ins(function: &mut Function, flow: &Flow, guesses: &Guesses) {
    let units = Units::new(function, guesses);
    for (id, block) in function.blocks.iter_mut_enumerated().skip(1) {
        if !flow.preds[id].is_empty() && !forward::is_entered_from_outside(block) {
            block
                .live_ins
                .retain(|live_in| !units.is_tracked(live_in.reg));
        }
    }
}

pub(crate) fn set_flags(function: &mut Function, flow: &Flow) {
    let guesses = Guesses::default();
    let units = Units::new(function, &guesses);
    let restored = units.callee_saved(function);
    for id in function.blocks.indices() {
        let mut live = if flow.succs[id].is_empty() {
            restored.clone()
        } else {
            units.none()
        };
        let listed = flow.succs[id]
            .iter()
            .flat_map(|&next| &function.blocks[next].live_ins);
        live.extend(listed.flat_map(|live_in| units.listed(live_in)));
        backward::walk(
            &mut function.blocks[id],
            &units,
            &[],
            &mut live,
            Update::SetExact,
        );
    }
}
