//! The passes that llc would run for a command line.
//!
//! Stack dumps and banners give a pass's title, and flags want its name. `-debug-pass=Structure`
//! prints both lists, which differ in length but have the verifier at the same places.

use mirfuzz_target::passes::{THUMB2_IT, current_name};

use super::Llc;
use crate::{Anchor, Error, Passes, Setup};

pub(super) const VERIFIER_TITLE: &str = "Verify generated machine code";
const THUMB2_IT_TITLE: &str = "Thumb IT blocks insertion pass";

/// A machine pass.
pub(super) struct Scheduled {
    /// The current name, if it has one.
    pub(super) name: Option<String>,
    /// The titles of the analyses that run for it, then its own.
    pub(super) titles: Vec<String>,
}

pub(super) fn schedule(llc: &Llc, setup: &Setup) -> Result<Vec<Scheduled>, Error> {
    let mut args = setup.llc_args();
    args.retain(|arg| !arg.starts_with("-verify-machineinstrs"));
    args.extend(["-verify-machineinstrs", "-debug-pass=Structure"].map(str::to_owned));
    Ok(read(&llc.ask(args)?.text))
}

fn read(text: &str) -> Vec<Scheduled> {
    const ARGUMENTS: &str = "Pass Arguments:";
    let Some((_, listing)) = text.split_once(ARGUMENTS) else {
        return Vec::new();
    };
    let mut lines = listing.lines();
    let names: Vec<_> = lines
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect();
    let titles: Vec<_> = lines
        .take_while(|line| !line.starts_with(ARGUMENTS))
        .map(str::trim)
        .collect();
    let groups = names
        .split(|&name| name == "-machineverifier")
        .zip(titles.split(|&title| title == VERIFIER_TITLE));
    let mut passes: Vec<_> = groups
        .map(|(names, titles)| Scheduled {
            name: match titles.last() {
                Some(&THUMB2_IT_TITLE) => Some(THUMB2_IT.to_owned()),
                _ => names
                    .last()
                    .map(|name| current_name(name.trim_start_matches('-')).to_owned()),
            },
            titles: titles.iter().map(|&title| title.to_owned()).collect(),
        })
        .collect();
    // After the last verifier comes the printer, and before the first, what all passes share.
    passes.pop();
    if passes.first().is_some_and(|first| {
        first
            .titles
            .last()
            .is_none_or(|title| title.ends_with("Pass Manager"))
    }) {
        passes.remove(0);
    }
    passes
}

/// The place after each pass of a range at which llc can stop, in order.
pub(super) fn stops(llc: &Llc, setup: &Setup) -> Result<Vec<Anchor>, Error> {
    let Passes::Range { start, stop } = &setup.passes else {
        return Ok(Vec::new());
    };
    // Instances are counted from the start of the whole pipeline.
    let mut all: Vec<Anchor> = Vec::new();
    for pass in schedule(llc, &setup.with_passes(Passes::default()))?
        .into_iter()
        .filter_map(|pass| pass.name)
    {
        let instance = all.iter().filter(|earlier| earlier.pass == pass).count();
        all.push(Anchor {
            pass,
            instance,
            after: true,
        });
    }
    let position = |anchor: &Anchor| {
        let found = all
            .iter()
            .position(|known| known.pass == anchor.pass && known.instance == anchor.instance);
        found.map(|position| position + usize::from(anchor.after))
    };
    // A start that is no machine pass lies before them all.
    let first = start.as_ref().and_then(position).unwrap_or(0);
    let end = stop.as_ref().map_or(Some(all.len()), position).unwrap_or(0);
    let inside = all.get(first..end).unwrap_or_default();
    Ok(inside
        .iter()
        .filter(|stop| stop.pass != THUMB2_IT)
        .cloned()
        .collect())
}

/// The name of the pass with this title, or of the pass that this analysis runs for.
pub(super) fn name_of(schedule: &[Scheduled], title: &str, is_list: bool) -> Option<String> {
    let own = schedule
        .iter()
        .find(|pass| pass.titles.last().is_some_and(|last| last == title));
    let served = || {
        schedule
            .iter()
            .rfind(|pass| is_list && pass.titles.iter().any(|known| known == title))
    };
    own.or_else(served)?.name.clone()
}
