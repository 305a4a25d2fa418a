//! Shortens the command: fewer passes, a later start, fewer flags.

use mirfuzz_ir::Module;
use mirfuzz_subject::{self as subject, Anchor, Passes, Setup};
use mirfuzz_target::passes::{Allocation, info};

use crate::Case;
use crate::goal::Held;

fn is_allocator(pass: &str) -> bool {
    info(pass).allocation == Allocation::Assigns
}

/// Makes `candidate` the case if it is interesting.
fn adopt(case: &mut Case, held: &Held, candidate: Case) -> Result<bool, subject::Error> {
    let holds = (candidate.has_form() || !case.has_form()) && held.holds(&candidate)?;
    tracing::debug!(holds, "tried {}", candidate.setup.command_line());
    if holds {
        *case = candidate;
    }
    Ok(holds)
}

pub(super) fn adopt_setup(
    case: &mut Case,
    held: &Held,
    setup: Setup,
) -> Result<bool, subject::Error> {
    let module = case.module.clone();
    adopt(case, held, Case { setup, module })
}

/// The MIR after `passes`, if the subject gets that far.
fn output_of(case: &Case, passes: Passes) -> Result<Option<Module>, subject::Error> {
    match case
        .setup
        .with_passes(passes)
        .run(&[&case.module], false, &mut |_| Ok(()))
    {
        Ok(mut runs) => Ok(runs.remove(0).output.ok()),
        Err(subject::Error::Refused { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether anything changed.
pub(super) fn passes(case: &mut Case, held: &Held) -> Result<bool, subject::Error> {
    let original = case.setup.passes.clone();
    if let Passes::Range { start, .. } = &original {
        let stop_before = |stop| {
            output_of(
                case,
                Passes::Range {
                    start: start.clone(),
                    stop: Some(stop),
                },
            )
        };
        if let Some(isolated) = isolate_in_range(&case.setup, held, &stop_before)? {
            *case = isolated;
        }
    }
    cut_tail(case, held)?;
    start_later(case, held)?;
    // The last pass is needed, or the tail would be shorter.
    for position in (0..case.setup.passes.names().len().saturating_sub(1)).rev() {
        let mut names = case.setup.passes.names().to_vec();
        if !is_allocator(&names.remove(position))
            || info(&names[position]).allocation != Allocation::Rewrites
        {
            adopt_setup(case, held, case.setup.with_passes(Passes::List(names)))?;
        }
    }
    Ok(case.setup.passes != original)
}

fn cut_tail(case: &mut Case, held: &Held) -> Result<(), subject::Error> {
    let names = case.setup.passes.names().to_vec();
    let guilty = names
        .iter()
        .position(|name| Some(name) == held.guilty.as_ref());
    for length in guilty.unwrap_or(0) + 1..names.len() {
        if adopt_setup(
            case,
            held,
            case.setup.with_passes(Passes::list(&names[..length])),
        )? {
            break;
        }
    }
    Ok(())
}

/// Starts from the MIR before the latest pass from which the failure still shows. That need not be
/// the guilty one: MIR does not record live intervals or an assignment.
fn start_later(case: &mut Case, held: &Held) -> Result<(), subject::Error> {
    let names = case.setup.passes.names().to_vec();
    for start in (1..names.len())
        .rev()
        .filter(|&start| !is_allocator(&names[start - 1]))
    {
        if let Some(module) = output_of(case, Passes::list(&names[..start]))?
            && adopt(
                case,
                held,
                Case::new(
                    case.setup.with_passes(Passes::list(&names[start..])),
                    module,
                ),
            )?
        {
            break;
        }
    }
    Ok(())
}

/// Finds a short run of passes inside a range that is interesting on the MIR just before it.
pub(super) fn isolate_in_range(
    setup: &Setup,
    held: &Held,
    stop_at: &dyn Fn(Anchor) -> Result<Option<Module>, subject::Error>,
) -> Result<Option<Case>, subject::Error> {
    /// How many passes before the guilty one may be needed to bring its state about.
    const LOOK_BACK: [usize; 5] = [0, 1, 2, 4, 8];
    let Some(pass) = &held.guilty else {
        return Ok(None);
    };
    let stops = setup.subject.stops(setup)?;
    let guilty: Vec<_> = (0..stops.len())
        .filter(|&at| stops[at].pass == *pass)
        .collect();
    for (first, last) in LOOK_BACK.iter().flat_map(|back| {
        guilty
            .iter()
            .filter_map(|&last| Some((last.checked_sub(*back)?, last)))
    }) {
        let start = Anchor {
            after: false,
            ..stops[first].clone()
        };
        let Some(module) = stop_at(start.clone())? else {
            continue;
        };
        // A pass made by name may lack the settings that the pipeline gives it.
        let by_name = Passes::list(stops[first..=last].iter().map(|stop| &stop.pass));
        let in_place = Passes::Range {
            start: Some(start),
            stop: Some(stops[last].clone()),
        };
        for passes in [by_name, in_place] {
            let candidate = Case::new(setup.with_passes(passes), module.clone());
            if candidate.setup.passes == setup.passes {
                return Ok(None);
            } else if held.holds(&candidate)? {
                return Ok(Some(candidate));
            }
        }
    }
    Ok(None)
}

pub(super) fn flags(case: &mut Case, held: &Held, last: bool) -> Result<(), subject::Error> {
    fewer_flags(&mut case.setup, last, &|setup| {
        let (setup, module) = (setup.clone(), case.module.clone());
        held.holds(&Case { setup, module })
    })
}

/// Drops flags, all at once and then singly. Those of the verifier keep candidates valid, so they
/// stay until the `last` call, and `-verify-machineinstrs` stays for good.
pub(super) fn fewer_flags(
    setup: &mut Setup,
    last: bool,
    holds: &dyn Fn(&Setup) -> Result<bool, subject::Error>,
) -> Result<(), subject::Error> {
    let stays = |option: &String| {
        option == "-verify-machineinstrs" || (!last && option.starts_with("-verify-"))
    };
    let loose: Vec<_> = setup
        .options
        .iter()
        .filter(|option| !stays(option))
        .cloned()
        .collect();
    let mut try_without = |dropped: &[String]| -> Result<bool, subject::Error> {
        let mut shorter = setup.clone();
        shorter.options.retain(|option| !dropped.contains(option));
        let holds = holds(&shorter)?;
        tracing::debug!(holds, "tried {}", shorter.command_line());
        if holds {
            *setup = shorter;
        }
        Ok(holds)
    };
    if !loose.is_empty() && !try_without(&loose)? && loose.len() > 1 {
        for option in loose.chunks(1) {
            try_without(option)?;
        }
    }
    fewer_features(setup, holds)
}

/// For some targets clang names each of the hundreds of features that are off.
fn fewer_features(
    setup: &mut Setup,
    holds: &dyn Fn(&Setup) -> Result<bool, subject::Error>,
) -> Result<(), subject::Error> {
    let features = setup.machine.features.split(',');
    let enabled: Vec<_> = features.filter(|it| !it.starts_with('-')).collect();
    let mut shorter = setup.clone();
    shorter.machine.features = enabled.join(",");
    if shorter.machine != setup.machine
        && shorter.machine.target() == setup.machine.target()
        && holds(&shorter)?
    {
        *setup = shorter;
    }
    Ok(())
}
