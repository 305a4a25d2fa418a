//! Virtual registers as LLVM's verifier sees them: whole, and a bundle at a time.
//!
//! A register is live after any def that is not dead, and until any kill or dead def. A read of
//! one that is not live asks the predecessors for it. The request fails if it reaches a block that
//! killed the register, or the end of the entry block. Requests that leave the entry block's top
//! or end in an unreachable block are overlooked; the strict rules catch those.

use mirfuzz_ir::{BlockId, VReg};
use smallvec::SmallVec;

use super::accesses::{Access, Accesses, by_block, by_bundle, is_plainly_local};
use super::flow::{Flow, Spread};
use super::{Rule, Verifier};

pub(super) fn check_declarations(verifier: &mut Verifier, accesses: &Accesses) {
    if accesses.is_empty() {
        return;
    }
    let claims = |key| verifier.function.properties.flag(key) == Some(true);
    let (claims_ssa, mut claims_none) = (claims("isSSA"), claims("noVRegs"));
    for (vreg, own) in accesses.by_register() {
        if std::mem::take(&mut claims_none) {
            own[0].blame(verifier, Rule::FalseProperty);
        }
        if !has_usable_class(verifier, vreg) {
            own[0].blame(verifier, Rule::VirtualClass);
        }
        if claims_ssa {
            let mut defs = own
                .iter()
                .filter(|access| access.operand.is_def())
                .enumerate();
            if let Some((_, def)) =
                defs.find(|(earlier, def)| *earlier > 0 || def.operand.sub.is_some())
            {
                def.blame(verifier, Rule::NotSsa);
            }
        }
    }
}

fn has_usable_class(verifier: &Verifier, vreg: VReg) -> bool {
    let info = &verifier.function.vregs[vreg];
    match verifier.function.class_info(vreg) {
        Some(class) => class.allocatable || verifier.exact.is_none(),
        None => info.ty.is_some() || (info.class.is_some() && verifier.exact.is_none()),
    }
}

/// Without `tracksRegLiveness` LLVM's verifier lets a register have no def, but its passes do not.
pub(super) fn check_untracked(verifier: &mut Verifier, accesses: &Accesses) {
    for (_, own) in accesses.by_register() {
        if own.iter().all(|access| access.operand.is_use())
            && let Some(read) = own.iter().find(|access| access.reads())
        {
            read.blame(verifier, Rule::ReadWithoutDef);
        }
    }
}

pub(super) fn check_liveness(verifier: &mut Verifier, accesses: &Accesses, flow: &mut Flow) {
    let mut batch = SmallVec::<[&[Access]; 64]>::new();
    for (_, own) in accesses
        .by_register()
        .filter(|(_, own)| !is_plainly_local(own))
    {
        if own.iter().all(|access| access.operand.is_use()) {
            if let Some(read) = own.iter().find(|access| access.reads()) {
                read.blame(verifier, Rule::NeverDefined);
            }
            continue;
        }
        describe(verifier, own, 1 << batch.len(), flow);
        batch.push(own);
        if batch.len() == batch.inline_size() {
            solve(verifier, &batch, flow);
            batch.clear();
        }
    }
    solve(verifier, &batch, flow);
}

/// What one block does to one register.
#[derive(Default)]
struct Summary<'a> {
    /// The first read that asks the predecessors.
    request: Option<&'a Access>,
    read_after_kill: Option<&'a Access>,
    live: bool,
    ever_killed: bool,
}

fn summarise(in_block: &[Access]) -> Summary<'_> {
    let mut summary = Summary::default();
    for bundle in by_bundle(in_block) {
        let (mut killed, mut dead, mut defined) = (false, false, false);
        for access in bundle {
            if access.reads() {
                killed |= access.operand.is_killed();
                if !summary.live && summary.ever_killed {
                    summary.read_after_kill.get_or_insert(access);
                } else if !summary.live && access.from.is_none() {
                    summary.request.get_or_insert(access);
                }
            }
            if access.operand.is_def() {
                dead |= access.operand.is_dead();
                defined |= !access.operand.is_dead();
            }
        }
        summary.ever_killed |= killed;
        summary.live = defined || (summary.live && !killed && !dead);
    }
    summary
}

/// Enters a register's blocks into the flow. `bottom` marks those that leave it killed.
fn describe(verifier: &mut Verifier, own: &[Access], bit: u64, flow: &mut Flow) {
    let bit_if = |condition: bool| if condition { bit } else { 0 };
    for in_block in by_block(own) {
        let summary = summarise(in_block);
        if let Some(read) = summary.read_after_kill {
            read.blame(verifier, Rule::ReadAfterKill);
        }
        let cell = flow.edit(in_block[0].block);
        cell.live_in |= bit_if(summary.request.is_some());
        cell.supplied |= bit_if(summary.live);
        cell.bottom |= bit_if(summary.ever_killed && !summary.live);
        cell.barrier = cell.supplied;
    }
    for from in own
        .iter()
        .filter(|access| access.reads())
        .filter_map(|access| access.from)
    {
        flow.edit(from).live_out |= bit;
    }
}

fn solve(verifier: &mut Verifier, batch: &[&[Access]], flow: &mut Flow) {
    if batch.is_empty() {
        return;
    }
    flow.solve_liveness(false);
    let entry = BlockId::new(0);
    let undefined = flow.get(entry).live_out & !flow.get(entry).supplied;
    let killed = flow.union(|_, cell| cell.bottom & cell.live_out);
    if killed != 0 {
        blame_marked_reads(verifier, batch, killed, flow, Rule::ReadAfterKill);
    }
    if undefined & !killed != 0 {
        flow.reset_marks(|_, cell| cell.barrier = cell.supplied);
        flow.edit(entry).bottom = undefined;
        blame_marked_reads(
            verifier,
            batch,
            undefined & !killed,
            flow,
            Rule::NotDominated,
        );
    }
    flow.clear();
}

/// Follows the marks forward, to name for each of the `guilty` registers a read that they reach.
fn blame_marked_reads(
    verifier: &mut Verifier,
    batch: &[&[Access]],
    guilty: u64,
    flow: &mut Flow,
    rule: Rule,
) {
    flow.spread_marks(Spread::Forward);
    for (position, own) in batch
        .iter()
        .enumerate()
        .filter(|(position, _)| guilty >> position & 1 != 0)
    {
        let marked = |marks: u64| marks >> position & 1 != 0;
        let requests = by_block(own).filter_map(|in_block| summarise(in_block).request);
        let inputs = own
            .iter()
            .filter(|access| access.reads() && access.from.is_some());
        let reached = requests.chain(inputs).find(|read| match read.from {
            Some(from) => marked(flow.get(from).bottom),
            None => marked(flow.get(read.block).top),
        });
        reached.unwrap_or(&own[0]).blame(verifier, rule);
    }
}
