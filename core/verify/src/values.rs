//! The strict rules for the values of virtual registers: reads have defs, dead defs have no
//! reads, and all values of a register are connected.
//!
//! Each register is followed as a whole, where a partial def also reads. One that has partial defs
//! is followed again by lane, where such a def leaves the other lanes alone unless it is `undef`.

use mirfuzz_ir::{BlockId, Function, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::accesses::{Access, Accesses, by_block, by_bundle, is_plainly_local};
use super::flow::{Flow, Spread};
use super::{Rule, Verifier};

pub(super) fn check(verifier: &mut Verifier, accesses: &Accesses, flow: &mut Flow) {
    let function = verifier.function;
    let mut batch = SmallVec::<[Track; 32]>::new();
    let mut used = 0;
    for (vreg, own) in accesses
        .by_register()
        .filter(|(_, own)| !is_plainly_local(own))
    {
        for lanes in [Some(None), lanes_to_follow(function, vreg, own).map(Some)]
            .into_iter()
            .flatten()
        {
            let width = lanes.map_or(1, |lanes| u64::BITS - lanes.leading_zeros());
            if used + width > u64::BITS {
                solve(verifier, &batch, flow);
                batch.clear();
                used = 0;
            }
            let all = lanes.unwrap_or(1) << used;
            batch.push(Track {
                function,
                vreg,
                own,
                by_lane: lanes.is_some(),
                shift: used,
                all,
            });
            used += width;
        }
    }
    solve(verifier, &batch, flow);
}

/// The register's lanes, if they can differ from the whole and the table knows each part.
fn lanes_to_follow(function: &Function, vreg: VReg, own: &[Access]) -> Option<u64> {
    let class = function.class_info(vreg)?;
    let partial = own
        .iter()
        .any(|access| access.operand.is_def() && access.operand.sub.is_some());
    let known = |access: &Access| {
        class
            .lanes
            .contains(function.lanes(vreg, access.operand.sub))
    };
    (partial && !class.lanes.is_empty() && own.iter().all(known)).then_some(class.lanes.0)
}

/// One register, as a whole or by lane, and its place among the bits of the flow.
struct Track<'a> {
    function: &'a Function,
    vreg: VReg,
    own: &'a [Access],
    by_lane: bool,
    shift: u32,
    all: u64,
}

/// What one bundle does to the bits of a track.
#[derive(Default)]
struct Effect {
    read: u64,
    defined: u64,
    /// Defined, or left undefined by an `undef` def.
    replaced: u64,
    /// Defined by dead defs only.
    dead: u64,
}

impl Effect {
    /// Follows the bits that stem from a def which did not read them. Such a bit proves that a
    /// read has a def other than its own instruction.
    fn ground(&self, grounded: u64) -> u64 {
        let fed_back = self.read & self.defined;
        (grounded & (!self.replaced | fed_back)) | (self.defined & !fed_back)
    }
}

impl Track<'_> {
    fn bits(&self, access: &Access) -> u64 {
        match access.operand.sub {
            Some(_) if self.by_lane => {
                self.function.lanes(self.vreg, access.operand.sub).0 << self.shift
            }
            _ => self.all,
        }
    }

    fn reads(&self, access: &Access) -> bool {
        access.reads() && !(self.by_lane && access.operand.is_def())
    }

    fn effect(&self, bundle: &[Access]) -> Effect {
        let mut effect = Effect::default();
        let mut alive = 0;
        for access in bundle {
            let (operand, bits) = (&access.operand, self.bits(access));
            if self.reads(access) && access.from.is_none() {
                effect.read |= bits;
            }
            if operand.is_def() {
                effect.defined |= bits;
                effect.replaced |= if operand.is_undef() { self.all } else { bits };
                // A dead partial def speaks of its own lanes only.
                if !operand.is_dead() || (operand.sub.is_some() && !self.by_lane) {
                    alive |= bits;
                }
            }
        }
        effect.dead = effect.defined & !alive;
        effect
    }

    fn phi_inputs(&self) -> impl Iterator<Item = (&Access, BlockId)> {
        self.own
            .iter()
            .filter_map(|access| Some((access, access.from.filter(|_| access.reads())?)))
    }

    fn in_block(&self, block: BlockId) -> &[Access] {
        let rest = &self.own[self.own.partition_point(|access| access.block < block)..];
        &rest[..rest.partition_point(|access| access.block == block)]
    }
}

fn solve(verifier: &mut Verifier, batch: &[Track], flow: &mut Flow) {
    if batch.is_empty() {
        return;
    }
    batch.iter().for_each(|track| describe(track, flow));
    flow.solve_liveness(true);
    flow.spread_marks(Spread::Forward);
    let mut sound = 0;
    for track in batch {
        match read_without_def(verifier, track, flow) {
            Some(read) => read.blame(verifier, Rule::ReadWithoutDef),
            None if !track.by_lane => sound |= track.all,
            None => {}
        }
        if !flow.has_guessed_edges() {
            check_dead_defs(verifier, track, flow);
        }
    }
    if !flow.has_guessed_edges() {
        check_roots(verifier, batch, sound, flow);
    }
    check_connected(verifier, batch, flow);
    flow.clear();
}

/// Enters a track's blocks into the flow, with the grounded bits as marks.
fn describe(track: &Track, flow: &mut Flow) {
    for in_block in by_block(track.own) {
        let (mut exposed, mut replaced, mut grounded, mut passing) = (0, 0, 0, track.all);
        for effect in by_bundle(in_block).map(|bundle| track.effect(bundle)) {
            exposed |= effect.read & !replaced;
            replaced |= effect.replaced;
            grounded = effect.ground(grounded);
            passing = effect.ground(passing);
        }
        let cell = flow.edit(in_block[0].block);
        cell.live_in |= exposed;
        cell.supplied |= replaced;
        cell.bottom |= grounded;
        cell.barrier |= track.all & !passing;
    }
    for (input, from) in track.phi_inputs() {
        flow.edit(from).live_out |= track.bits(input);
    }
}

fn read_without_def<'a>(verifier: &Verifier, track: &'a Track, flow: &Flow) -> Option<&'a Access> {
    for in_block in by_block(track.own) {
        let mut grounded = flow.get(in_block[0].block).top;
        for bundle in by_bundle(in_block) {
            for read in bundle.iter().filter(|access| track.reads(access)) {
                let arriving = read.from.map_or(grounded, |from| flow.get(from).bottom);
                if track.bits(read) & arriving == 0 && !has_other_def(verifier, track, read) {
                    return Some(read);
                }
            }
            grounded = track.effect(bundle).ground(grounded);
        }
    }
    None
}

/// Searches backwards for a def of a lane of `read` that is not in its own bundle.
fn has_other_def(verifier: &Verifier, track: &Track, read: &Access) -> bool {
    let mut asked = FxHashMap::<BlockId, u64>::default();
    let mut open = vec![match read.from {
        Some(from) => (from, u32::MAX, track.bits(read)),
        None => (read.block, read.bundle, track.bits(read)),
    }];
    while let Some((block, end, mut wanted)) = open.pop() {
        let in_block = track.in_block(block);
        for bundle in
            by_bundle(&in_block[..in_block.partition_point(|access| access.bundle < end)]).rev()
        {
            let effect = track.effect(bundle);
            let own = read.from.is_none() && (block, bundle[0].bundle) == (read.block, read.bundle);
            if effect.defined & wanted != 0 && !own {
                return true;
            }
            wanted &= !effect.replaced;
        }
        for &pred in &verifier.cfg.preds[block] {
            let asked = asked.entry(pred).or_default();
            if wanted & !*asked != 0 {
                open.push((pred, u32::MAX, wanted & !*asked));
                *asked |= wanted;
            }
        }
    }
    false
}

fn check_dead_defs(verifier: &mut Verifier, track: &Track, flow: &Flow) {
    let is_dead = |access: &&Access| access.operand.is_dead();
    for in_block in
        by_block(track.own).filter(|in_block| in_block.iter().any(|access| is_dead(&access)))
    {
        let mut live = flow.get(in_block[0].block).live_out;
        for bundle in by_bundle(in_block).rev() {
            let effect = track.effect(bundle);
            if effect.dead & live != 0
                && let Some(def) = bundle.iter().find(is_dead)
            {
                return def.blame(verifier, Rule::DeadDefRead);
            }
            live = (live & !effect.replaced) | effect.read;
        }
    }
}

/// No register among `wanted` may be live into the entry, or into a block without predecessors.
fn check_roots(verifier: &mut Verifier, batch: &[Track], wanted: u64, flow: &mut Flow) {
    let cfg = verifier.cfg;
    let into_root = |block: BlockId, live_in: u64| {
        if block.index() == 0 || cfg.preds[block].is_empty() {
            live_in & wanted
        } else {
            0
        }
    };
    let guilty = flow.union(|block, cell| into_root(block, cell.live_in));
    if guilty == 0 {
        return;
    }
    flow.reset_marks(|block, cell| {
        (cell.top, cell.barrier) = (into_root(block, cell.live_in), cell.supplied)
    });
    flow.spread_marks(Spread::Forward);
    for track in batch.iter().filter(|track| track.all & guilty != 0) {
        let reached = track
            .own
            .iter()
            .filter(|access| access.reads())
            .find(|read| {
                let marks = read
                    .from
                    .map_or(flow.get(read.block).top, |from| flow.get(from).bottom);
                marks & track.all != 0
            });
        reached
            .unwrap_or(&track.own[0])
            .blame(verifier, Rule::UndefinedOnPath);
    }
}

/// Values are connected where they meet at the top of a block, and where a def reads the value
/// before it. A mark spreads from the first def along both, and has to reach every other def.
fn check_connected(verifier: &mut Verifier, batch: &[Track], flow: &mut Flow) {
    let has_two_defs = |track: &&Track| {
        track
            .own
            .iter()
            .filter(|access| access.operand.is_def())
            .nth(1)
            .is_some()
    };
    let tracks: SmallVec<[&Track; 32]> = batch
        .iter()
        .filter(|track| !track.by_lane)
        .filter(has_two_defs)
        .collect();
    if tracks.is_empty() {
        return;
    }
    flow.reset_marks(|_, _| {});
    for track in &tracks {
        for (position, (def, end)) in chains(track).enumerate() {
            let cell = flow.edit(def.block);
            match end {
                BlockSide::Top if position == 0 => cell.top |= track.all,
                BlockSide::Bottom if position == 0 => cell.bottom |= track.all,
                _ => {}
            }
            if end != BlockSide::Top {
                cell.barrier |= track.all;
            }
        }
    }
    flow.spread_marks(Spread::BothWays);
    for track in &tracks {
        let apart = chains(track).skip(1).find(|(def, end)| match end {
            BlockSide::Top => flow.get(def.block).top & track.all == 0,
            BlockSide::Bottom => flow.get(def.block).bottom & track.all == 0,
            BlockSide::Neither => true,
        });
        if let Some((def, _)) = apart {
            def.blame(verifier, Rule::DisconnectedValues);
        }
    }
}

/// The end of its block that a def is joined to by defs that read the value before them.
#[derive(Clone, Copy, PartialEq)]
enum BlockSide {
    Top,
    Bottom,
    Neither,
}

/// The first def of each run of values that are joined within their block.
fn chains<'a>(track: &'a Track) -> impl Iterator<Item = (&'a Access, BlockSide)> {
    by_block(track.own).flat_map(|in_block| {
        let defs = by_bundle(in_block).filter_map(|bundle| {
            let def = bundle.iter().find(|access| access.operand.is_def())?;
            Some((
                def,
                bundle
                    .iter()
                    .any(|access| access.reads() && access.from.is_none()),
            ))
        });
        let mut starts = defs
            .enumerate()
            .filter(|&(position, (_, joined))| position == 0 || !joined)
            .peekable();
        std::iter::from_fn(move || {
            let (_, (def, joined)) = starts.next()?;
            let end = match (joined, starts.peek()) {
                (true, _) => BlockSide::Top,
                (false, None) => BlockSide::Bottom,
                (false, Some(_)) => BlockSide::Neither,
            };
            Some((def, end))
        })
    })
}
