//! The oracles for one function and one pass.

use mirfuzz_check::meaning::{self, Baseline};
use mirfuzz_check::{contract, verify};

use super::{Checks, Failure, Kind, Reason, Signature, Verdict, effect};
use crate::subject::{Halt, Setup, Step};

/// What the steps of one case have shown so far.
#[derive(Clone)]
pub(super) struct Trail {
    /// The weakest of their verdicts. A failure ends the case instead.
    pub(super) verdict: Verdict,
    pub(super) effects: Vec<u64>,
}

impl Default for Trail {
    fn default() -> Self {
        Self {
            verdict: Verdict::Proved,
            effects: Vec::new(),
        }
    }
}

impl Trail {
    fn weaken(&mut self, verdict: Verdict) {
        if !matches!(self.verdict, Verdict::Inconclusive(_)) {
            self.verdict = verdict;
        }
    }
}

pub(super) struct Judge {
    checks: Checks,
    rules: verify::Options,
    /// The last output that was compared, with its case and its function's name.
    baseline: Option<(usize, String, Baseline)>,
}

impl Judge {
    pub(super) fn new(setup: &Setup, checks: &Checks) -> Self {
        Self {
            checks: *checks,
            rules: setup.verify_options(),
            baseline: None,
        }
    }

    pub(super) fn step(&mut self, step: &Step<'_>, trail: &mut Trail) -> Result<(), Halt> {
        let untouched = std::ptr::eq(step.before, step.after);
        if !untouched {
            self.verify(step)?;
        }
        if !step.spans_passes
            && let Some(breach) = contract::check(step.pass, step.before, step.after).first()
        {
            return Err(failure(
                step,
                Kind::Contract,
                breach.promise.name(),
                breach.render(step.after),
            )
            .into());
        }
        if untouched {
            return Ok(());
        }
        if self.checks.effects {
            trail.effects.extend(effect::of(step));
        }
        if !self.checks.meaning {
            trail.weaken(Verdict::Agreed);
            return Ok(());
        }
        match self.compare(step) {
            meaning::Verdict::Proved => {}
            meaning::Verdict::Agreed => trail.weaken(Verdict::Agreed),
            meaning::Verdict::Inconclusive(reason) => {
                trail.weaken(Verdict::Inconclusive(Reason::Meaning(reason.name())))
            }
            meaning::Verdict::Differs(witness) => {
                let failure = failure(
                    step,
                    Kind::WrongCode,
                    witness.kind.name(),
                    witness.summary(),
                );
                return Err(Failure {
                    witness: Some(witness.to_string()),
                    ..failure
                }
                .into());
            }
        }
        Ok(())
    }

    fn verify(&self, step: &Step<'_>) -> Result<(), Halt> {
        let report = verify::verify(step.after, &self.rules);
        if report.is_clean() {
            return Ok(());
        }
        match report.first_new(verify::broken_rules(step.before, &self.rules)) {
            Some(violation) => Err(failure(
                step,
                Kind::Invalid,
                violation.rule.name(),
                violation.render(step.after),
            )
            .into()),
            None => Ok(()),
        }
    }

    fn compare(&mut self, step: &Step<'_>) -> meaning::Verdict {
        self.baseline
            .take_if(|(case, name, _)| *case != step.case || *name != step.before.name);
        let fresh = || {
            (
                step.case,
                step.before.name.clone(),
                Baseline::new(step.before, &meaning::Options::default()),
            )
        };
        self.baseline
            .get_or_insert_with(fresh)
            .2
            .advance(step.after)
    }
}

pub(super) fn failure(step: &Step<'_>, kind: Kind, detail: &str, message: String) -> Failure {
    Failure {
        signature: Signature::new(kind, step.pass, detail),
        message,
        witness: None,
        before: Some(step.before.clone()),
        after: Some(step.after.clone()),
        by_subject: false,
    }
}
