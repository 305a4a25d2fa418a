//! Turns a finding into a case on which llc shows the failure again.
//!
//! llc cannot read most snapshots, for they lack the IR and the frame. So it compiles the module that
//! the dump holds, and stops before the guilty pass.

use std::time::Duration;

use mirfuzz_ir::Module;
use mirfuzz_subject::{Anchor, Error, Passes, Setup, SharedSubject, files};
use mirfuzz_target::passes::{self, Allocation};

use super::Finding;
use crate::{Checks, Failure, Signature, Verdict, judge_one};

/// Real functions are far larger than generated ones.
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[rustfmt::skip]
const LINKAGES: [&str; 7] = ["private", "internal", "linkonce", "linkonce_odr", "weak", "weak_odr", "available_externally"];

pub struct Reproduction {
    pub setup: Setup,
    pub case: Module,
    pub failure: Failure,
}

/// If `llc` does not fail in the same way, the case is the snapshot before the pass.
pub fn reproduce(finding: &Finding, llc: &SharedSubject, options: &[String]) -> Reproduction {
    let mut setup = Setup::new(llc.clone(), finding.machine.clone(), Passes::default());
    setup.options = options.to_vec();
    setup.limits.time = TIME_LIMIT;
    let ir = finding
        .module
        .as_ref()
        .and_then(|path| files::read_text(path).ok());
    if let Some(ir) = &ir {
        if ir.contains("!\"PIC Level\"")
            && !options
                .iter()
                .any(|option| option.contains("relocation-model"))
        {
            setup.add_option("-relocation-model=pic");
        }
        for ir in [&isolated(ir, &finding.function), ir] {
            // An llc that is missing, stopped or refuses a flag still leaves the snapshot.
            if let Ok(Some(reproduction)) = from_ir(finding, &setup, ir) {
                return reproduction;
            }
        }
    }
    let pass = &finding.failure.signature.pass;
    let list = match passes::info(pass).allocation {
        Allocation::Assigns => vec![pass, "virtregrewriter"],
        Allocation::Rewrites => vec!["greedy", pass],
        _ => vec![pass.as_str()],
    };
    Reproduction {
        setup: setup.with_passes(Passes::list(list)),
        case: finding
            .failure
            .before
            .clone()
            .map(Module::from)
            .unwrap_or_default(),
        failure: finding.failure.clone(),
    }
}

fn from_ir(finding: &Finding, setup: &Setup, ir: &str) -> Result<Option<Reproduction>, Error> {
    let wanted = &finding.failure.signature;
    let is_same = |found: &Signature| (found.kind, &found.pass) == (wanted.kind, &wanted.pass);
    for (start, stop) in ranges(&setup.subject.stops(setup)?, &wanted.pass) {
        let up_to_start = Passes::Range {
            start: None,
            stop: Some(start.clone()),
        };
        let reply = setup.subject.compile(&setup.with_passes(up_to_start), ir)?;
        let Ok(mut case) = mirfuzz_ir::parse(&reply.stdout, setup.machine.target()) else {
            continue;
        };
        if reply.end.is_err()
            || !case
                .functions
                .iter()
                .any(|function| function.name == finding.function)
        {
            continue;
        }
        case.comments.clear();
        let setup = setup.with_passes(Passes::Range {
            start: Some(start),
            stop: Some(stop),
        });
        if let Verdict::Fail(failure) = judge_one(&setup, &case, &Checks::default())?.verdict
            && is_same(&failure.signature)
        {
            let failure = *failure;
            return Ok(Some(Reproduction {
                setup,
                case,
                failure,
            }));
        }
    }
    Ok(None)
}

/// The ranges to try, the narrowest first: each run of the pass, then all from before live intervals
/// exist, since they know more than MIR shows.
fn ranges(stops: &[Anchor], pass: &str) -> Vec<(Anchor, Anchor)> {
    let before = |anchor: &Anchor| Anchor {
        after: false,
        ..anchor.clone()
    };
    let does = |anchor: &Anchor, part| passes::info(&anchor.pass).allocation == part;
    let mut ranges = Vec::new();
    for (position, anchor) in stops
        .iter()
        .enumerate()
        .filter(|(_, anchor)| anchor.pass == pass)
    {
        // An allocator and its rewriter work only together.
        let assigner = stops[..position]
            .iter()
            .rfind(|earlier| does(earlier, Allocation::Assigns));
        let rewriter = stops[position..]
            .iter()
            .find(|later| does(later, Allocation::Rewrites));
        let first = assigner.filter(|_| does(anchor, Allocation::Rewrites));
        let last = rewriter.filter(|_| does(anchor, Allocation::Assigns));
        ranges.push((
            before(first.unwrap_or(anchor)),
            last.unwrap_or(anchor).clone(),
        ));
    }
    let early = stops
        .iter()
        .take_while(|anchor| anchor.pass != pass)
        .find(|anchor| anchor.pass == "detect-dead-lanes");
    let widest = early
        .map(before)
        .zip(ranges.last().map(|(_, stop)| stop.clone()));
    ranges.extend(widest);
    ranges
}

/// The module with all functions but one marked as compiled elsewhere, so that llc passes over them.
fn isolated(ir: &str, function: &str) -> String {
    let own = [format!("@{function}("), format!("@\"{function}\"(")];
    let mut text = String::with_capacity(ir.len());
    for line in ir.lines() {
        match line.strip_prefix("define ") {
            Some(rest) if !own.iter().any(|name| rest.contains(name)) => {
                let is_local = rest.starts_with("internal ") || rest.starts_with("private ");
                text += if is_local {
                    "define available_externally dso_local"
                } else {
                    "define available_externally"
                };
                let stays = |word: &&str| {
                    !LINKAGES.contains(word) && *word != "comdat" && !word.starts_with("comdat(")
                };
                text.extend(rest.split(' ').filter(stays).flat_map(|word| [" ", word]));
            }
            _ => text += line,
        }
        text.push('\n');
    }
    text
}
