//! Judges a case's range of passes from one dump, in place of one process for each pass.

use mirfuzz_ir::Module;
use mirfuzz_subject::{Error, Setup};

use super::{Options, Progress};
use crate::{DEBUG_INVARIANCE, Judgement, Kind, Reason, Signature, Verdict};

/// Gives `judgement`, which is of the range as a whole, the verdict of its steps. It says `false`, and
/// changes nothing, if exact MIR is needed: for a failure, or for what a dump lacks.
pub(crate) fn settle(
    setup: &Setup,
    case: &Module,
    judgement: &mut Judgement,
) -> Result<bool, Error> {
    // A difference from end to end may be none pass by pass. Any other failure is there to be placed.
    let may_vanish =
        |found: &Signature| found.kind == Kind::WrongCode && found.detail != DEBUG_INVARIANCE;
    if judgement
        .verdict
        .failure()
        .is_some_and(|failure| !may_vanish(&failure.signature))
    {
        return Ok(false);
    }
    let Some(dump) = setup.subject.dump(setup, case)? else {
        return Ok(false);
    };
    let options = Options {
        machine: setup.machine.clone(),
        release: setup.release(),
        ..Options::default()
    };
    let (mut verdict, mut place) = (Verdict::Unchanged, None);
    let report = super::dump(&dump[..], &options, &mut |progress| {
        let Progress::Function(function) = progress else {
            return;
        };
        for step in &function.steps {
            if verdict.weaken(step.verdict.clone()) && !step.verdict.is_right() {
                place = Some((step.pass.clone(), function.name.clone()));
            }
        }
    });
    let Some(report) = report.ok().filter(|report| !report.is_interrupted) else {
        return Ok(false);
    };
    let is_exact = report.findings.is_empty()
        && report.verdicts.steps() > 0
        && !report
            .reasons
            .keys()
            .any(|reason| reason.starts_with("dump-"))
        && (verdict.is_right() || matches!(verdict, Verdict::Inconclusive(Reason::Meaning(_))));
    if is_exact {
        (judgement.verdict, judgement.place) = (verdict, place);
        judgement.waivers.extend(report.waivers.into_keys());
    }
    Ok(is_exact)
}
