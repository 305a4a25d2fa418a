//! Compares the intervals that a pass kept with fresh ones.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{Function, LaneMask, VReg};
use smallvec::SmallVec;

use super::compute::Calculator;
use super::slot::has_slot;
use super::{Access, Interval, Intervals, Layout, Range, Slot, mentioned};
use crate::Error;

fn fresh_intervals(function: &Function) -> Intervals {
    let mut accesses: IndexVec<VReg, SmallVec<[Access; 4]>> =
        index_vec![SmallVec::new(); function.vregs.len()];
    let mut position = 0;
    for (block, contents) in function.blocks.iter_enumerated() {
        position += 1;
        for bundle in contents.bundles().filter(|bundle| has_slot(bundle)) {
            let slot = Slot::at(position);
            position += 1;
            for vreg in mentioned(bundle) {
                if accesses[vreg].last().is_none_or(|last| last.slot != slot) {
                    accesses[vreg].extend(Access::of(function, bundle, (block, slot), vreg));
                }
            }
        }
    }
    let layout = Layout::new(function);
    let mut calculator = Calculator::new(&layout);
    accesses
        .iter_enumerated()
        .map(|(vreg, list)| calculator.interval(&layout, list, function.lanes(vreg, None)))
        .collect()
}

pub fn compare(function: &Function, kept: &Intervals) -> Result<(), Error> {
    let missing = Interval::default();
    for (vreg, fresh) in fresh_intervals(function).iter_enumerated() {
        let kept = kept.get(vreg).unwrap_or(&missing);
        if let Some((lanes, kept, fresh)) = first_difference(kept, fresh) {
            let (rule, part) = match lanes {
                None => ("stale-live-range", String::new()),
                Some(lanes) => ("stale-sub-range", format!(" in lanes {lanes}")),
            };
            let detail = format!(
                "{} is kept as {}{part}, and computed as {}",
                function.show(&vreg),
                describe(kept),
                describe(fresh)
            );
            return Err(Error::WrongIntervals { rule, detail });
        }
    }
    Ok(())
}

/// Kept sub-ranges may be cut finer than fresh ones, so they are compared lane by lane.
fn first_difference<'a>(
    kept: &'a Interval,
    fresh: &'a Interval,
) -> Option<(Option<LaneMask>, &'a Range, &'a Range)> {
    if kept.main != fresh.main {
        return Some((None, &kept.main, &fresh.main));
    }
    if kept.subs == fresh.subs {
        return None;
    }
    kept.by_lanes().find_map(|(lanes, kept)| {
        fresh
            .by_lanes()
            .find(|&(other, fresh)| lanes.overlaps(other) && kept != fresh)
            .map(|(other, fresh)| (Some(lanes & other), kept, fresh))
    })
}

/// Each segment as `[start,end:value)`.
fn describe(range: &Range) -> String {
    if range.0.is_empty() {
        return "empty".to_owned();
    }
    let segments = range.0.iter();
    segments
        .map(|segment| format!("[{},{}:{})", segment.start, segment.end, segment.value))
        .collect()
}
