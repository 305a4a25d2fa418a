//! Shows the steps of an llc, which prints MIR only at its end.

use mirfuzz_ir::{Function, Module};
use mirfuzz_target::passes::THUMB2_IT;

use super::batch::Batch;
use super::dump::telling_stops;
use super::{Llc, reply};
use crate::{Anchor, Error, Halt, Passes, Reason, Reply, Run, Setup, Step, Watch};

/// One process's worth of passes. llc prints MIR only at its end, so showing the output of every
/// pass takes one leg for each prefix of the list.
struct Leg {
    passes: Passes,
    last_pass: String,
    /// It starts from the output of the leg before, not from where that one started.
    continues: bool,
    spans_passes: bool,
}

fn legs(llc: &Llc, setup: &Setup, cases: &[&Module], every_pass: bool) -> Result<Vec<Leg>, Error> {
    let whole = |last_pass: &str| {
        let spans_passes = setup.passes.names().len() != 1;
        vec![Leg {
            passes: setup.passes.clone(),
            last_pass: last_pass.to_owned(),
            continues: false,
            spans_passes,
        }]
    };
    Ok(match &setup.passes {
        Passes::List(names) if names.is_empty() => whole("none"),
        Passes::List(names) if every_pass || !setup.passes.fits_one_process() => {
            // The pass without a name needs a process of its own.
            let parts = names.chunk_by(|one, next| one != THUMB2_IT && next != THUMB2_IT);
            let prefixes = parts.flat_map(|part| (1..=part.len()).map(|length| &part[..length]));
            let leg = |prefix: &[String]| Leg {
                passes: Passes::List(prefix.to_vec()),
                last_pass: prefix[prefix.len() - 1].clone(),
                continues: prefix.len() == 1,
                spans_passes: false,
            };
            prefixes.map(leg).collect()
        }
        Passes::List(names) => whole(&names[names.len() - 1]),
        Passes::Range {
            start,
            stop: Some(stop),
        } if every_pass => {
            let leg = |stop: Anchor| Leg {
                last_pass: stop.pass.clone(),
                passes: Passes::Range {
                    start: start.clone(),
                    stop: Some(stop),
                },
                continues: false,
                spans_passes: false,
            };
            let legs: Vec<_> = telling_stops(llc, setup, cases)?
                .into_iter()
                .map(leg)
                .collect();
            if legs.is_empty() {
                whole(&stop.pass)
            } else {
                legs
            }
        }
        Passes::NewManager(text) => whole(text),
        Passes::Range { stop, .. } => whole(stop.as_ref().map_or("asm-printer", |stop| &stop.pass)),
    })
}

/// A case between two legs.
struct Progress {
    /// What the next leg reads, if not the case itself.
    source: Option<Module>,
    latest: Result<Option<Module>, Halt>,
}

pub(super) fn run(
    llc: &Llc,
    setup: &Setup,
    cases: &[&Module],
    every_pass: bool,
    watch: &mut Watch<'_>,
) -> Result<Vec<Run>, Error> {
    let mut progress: Vec<_> = cases
        .iter()
        .map(|_| Progress {
            source: None,
            latest: Ok(None),
        })
        .collect();
    for leg in legs(llc, setup, cases, every_pass)? {
        let running: Vec<_> = (0..cases.len())
            .filter(|&case| progress[case].latest.is_ok())
            .collect();
        if leg.continues {
            progress
                .iter_mut()
                .for_each(|case| case.source = case.latest.as_ref().ok().cloned().flatten());
        }
        let inputs: Vec<_> = running
            .iter()
            .map(|&case| progress[case].source.as_ref().unwrap_or(cases[case]))
            .collect();
        let replies = match Batch::new(llc, &setup.with_passes(leg.passes.clone()), &inputs).all() {
            // llc lists some passes of its pipeline by a name that it cannot stop at.
            Err(Error::Refused { .. })
                if matches!(setup.passes, Passes::Range { .. }) && leg.passes != setup.passes =>
            {
                reply::check_command(llc, setup)?;
                continue;
            }
            replies => replies?,
        };
        for (case, reply) in running.into_iter().zip(replies) {
            let before = progress[case]
                .latest
                .as_ref()
                .ok()
                .and_then(Option::as_ref)
                .unwrap_or(cases[case]);
            let source = progress[case].source.as_ref().unwrap_or(cases[case]);
            let source =
                Some(source).filter(|&source| !leg.continues && !std::ptr::eq(source, before));
            progress[case].latest = leg
                .finish(setup, case, source, before, reply, watch)
                .map(Some);
        }
    }
    let output = |(case, input): (Progress, &&Module)| {
        case.latest
            .map(|latest| latest.unwrap_or_else(|| (*input).clone()))
    };
    Ok(progress
        .into_iter()
        .zip(cases)
        .map(|case| Run {
            output: output(case),
            counters: None,
            features: Vec::new(),
        })
        .collect())
}

impl Leg {
    fn finish(
        &self,
        setup: &Setup,
        case: usize,
        source: Option<&Module>,
        input: &Module,
        reply: Reply,
        watch: &mut Watch<'_>,
    ) -> Result<Module, Halt> {
        let output = match reply.end {
            Err(Halt::Failed(mut failure)) => {
                let guilty = reply.function.and_then(|name| named(input, &name));
                failure.before = guilty.or(input.functions.first()).cloned();
                return Err(Halt::Failed(failure));
            }
            Err(halt) => return Err(halt),
            Ok(()) if !self.passes.prints_mir() => return Err(Reason::Assembly.into()),
            Ok(()) => read_output(setup, &reply.stdout, input)?,
        };
        for (position, before) in input.functions.iter().enumerate() {
            let in_place = output
                .functions
                .get(position)
                .filter(|after| after.name == before.name);
            let missing = || Reason::Unreadable(format!("the function {} is missing", before.name));
            let after = in_place
                .or_else(|| named(&output, &before.name))
                .ok_or_else(missing)?;

            watch(&Step {
                case,
                pass: &self.last_pass,
                spans_passes: self.spans_passes,
                source: source.and_then(|source| named(source, &before.name)),
                before,
                after,
            })?;
        }
        Ok(output)
    }
}

fn named<'a>(module: &'a Module, name: &str) -> Option<&'a Function> {
    module
        .functions
        .iter()
        .find(|function| function.name == name)
}

fn read_output(setup: &Setup, text: &str, input: &Module) -> Result<Module, Reason> {
    let target = input
        .functions
        .first()
        .map_or_else(|| setup.machine.target(), Function::target);
    let mut output =
        mirfuzz_ir::parse(text, target).map_err(|error| Reason::Unreadable(error.message))?;
    // llc makes up IR for a file that has none.
    if input.ir.is_none() {
        output.ir = None;
    }
    output.comments.clone_from(&input.comments);
    Ok(output)
}
