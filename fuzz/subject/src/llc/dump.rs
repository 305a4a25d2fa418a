//! What one process tells of every pass of a range.

use std::collections::BTreeSet;

use mirfuzz_ir::dump::{Event, Moment, Splitter};
use mirfuzz_ir::{MAX_FILE_BYTES, Module};

use super::Llc;
use super::schedule::stops;
use crate::compiler::{PRINTS_CHANGES, dump_flags, pass_of};
use crate::process::{End, Limits};
use crate::{Anchor, Error, Setup};

/// Printing the function around every pass takes longer than the passes do.
const TIME_FACTOR: u32 = 10;

/// They print as changes, for the flags and debug values that they take out, and are no stops.
const ANALYSES: [&str; 2] = ["liveintervals", "livedebugvars"];

/// The dump of a case on its way through the setup's range. `None` if a limit cut it short.
pub(super) fn of(llc: &Llc, setup: &Setup, case: &Module) -> Result<Option<Vec<u8>>, Error> {
    let mut args = setup.llc_args();
    if args.iter().any(|arg| arg.contains("-print-")) {
        return Ok(None);
    }
    args.extend(dump_flags(Some(llc.release)));
    let first = stops(llc, setup)?.into_iter().next();
    args.extend(first.map(|first| {
        format!(
            "-print-before={}",
            mirfuzz_target::passes::name_in(&first.pass, llc.release)
        )
    }));
    let limits = Limits {
        time: setup.limits.time * TIME_FACTOR,
        output: MAX_FILE_BYTES,
        ..setup.limits
    };
    let output = llc.start(&args, "mir", &llc.readable(case.to_string()), &limits)?;
    Ok(matches!(output.end, End::Exited(_) | End::Signalled(_)).then_some(output.stderr))
}

/// The stops of a range, less those of passes that change no case, if to ask saves processes.
pub(super) fn telling_stops(
    llc: &Llc,
    setup: &Setup,
    cases: &[&Module],
) -> Result<Vec<Anchor>, Error> {
    let mut stops = stops(llc, setup)?;
    // About three passes in four change nothing.
    if llc.release < PRINTS_CHANGES || cases.len() * 4 > stops.len() {
        return Ok(stops);
    }
    let mut changing = BTreeSet::new();
    for case in cases {
        let Some(dump) = of(llc, setup, case)? else {
            return Ok(stops);
        };
        Splitter::default().push(&dump, &mut |event| match event {
            Event::Snapshot(snapshot) if snapshot.banner.moment == Moment::After => {
                changing.insert(pass_of(&snapshot.banner));
            }
            _ => {}
        });
    }
    changing.retain(|pass| !ANALYSES.contains(&pass.as_str()));
    // The work of a pass that llc cannot stop at shows at the next stop, so that one must stay near.
    if changing
        .iter()
        .all(|pass| stops.iter().any(|stop| stop.pass == *pass))
    {
        let last = stops.last().cloned();
        stops.retain(|stop| changing.contains(&stop.pass) || Some(stop) == last.as_ref());
    }
    Ok(stops)
}
