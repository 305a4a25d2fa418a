//! The oracles for one function and one pass.

use mirfuzz_ir::{Function, LaneMask};
use mirfuzz_meaning::{self as meaning, Reference};
use mirfuzz_subject::{Halt, Setup, Step};
use mirfuzz_target::HasArch;
use mirfuzz_verify::{self as verify, contract};

use super::{Checks, Failure, Kind, Reason, Signature, Verdict, effect};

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
    /// The subject may number lanes otherwise than the table does.
    foreign_lanes: bool,
    /// Some of LLVM's passes do not promise every strict rule. The built-in ones do.
    is_llc: bool,
    /// The last output that was compared, with its case and its function's name.
    reference: Option<(usize, String, Reference)>,
}

impl Judge {
    pub(super) fn new(setup: &Setup, checks: &Checks) -> Self {
        Self {
            checks: *checks,
            rules: setup.verify_options(),
            foreign_lanes: has_foreign_lanes(setup),
            is_llc: setup.subject.llc().is_some(),
            reference: None,
        }
    }

    pub(super) fn step(&mut self, step: &Step<'_>, trail: &mut Trail) -> Result<(), Halt> {
        if !self.foreign_lanes || !(has_lane_masks(step.before) || has_lane_masks(step.after)) {
            return self.check(step, trail, false);
        }
        let [before, after] = [step.before, step.after].map(without_lane_masks);
        let source = step.source.map(without_lane_masks);
        self.check(
            &Step {
                source: source.as_ref(),
                before: &before,
                after: &after,
                ..*step
            },
            trail,
            true,
        )
        .map_err(|mut halt| {
            if let Halt::Failed(failure) = &mut halt {
                (failure.before, failure.after) =
                    (Some(step.before.clone()), Some(step.after.clone()));
            }
            halt
        })
    }

    /// If `widened`, live-in lists claim more than the subject did.
    fn check(&mut self, step: &Step<'_>, trail: &mut Trail, widened: bool) -> Result<(), Halt> {
        let untouched = std::ptr::eq(step.before, step.after);
        if !untouched {
            self.verify(step, widened)?;
        }
        if !step.spans_passes
            && let Some(breach) = contract::check(step.pass, step.before, step.after).first()
        {
            return Err(failure(
                step,
                Kind::Contract,
                breach.name(),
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
            meaning::Equivalence::Proved => {}
            meaning::Equivalence::Agreed => trail.weaken(Verdict::Agreed),
            meaning::Equivalence::Inconclusive(reason) => {
                trail.weaken(Verdict::Inconclusive(Reason::Meaning(reason.name())))
            }
            meaning::Equivalence::Differs(witness) => {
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

    fn verify(&self, step: &Step<'_>, widened: bool) -> Result<(), Halt> {
        let mut report = verify::verify(step.after, &self.rules);
        report.violations.retain(|violation| {
            !(widened && violation.rule.is_strict() && violation.at.inst().is_none())
        });
        if report.is_clean() {
            return Ok(());
        }
        let mut excused = verify::broken_rules(step.before, &self.rules);
        if self.is_llc {
            excused = excused | contract::lax_rules(step.pass, step.before);
        }
        match report.first_new(excused) {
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

    /// An earlier pass may leave a value in a lane that its live intervals rightly call undefined,
    /// and MIR does not show those. To drop that value is right if the source never had it.
    fn compare(&mut self, step: &Step<'_>) -> meaning::Equivalence {
        let verdict = self.compare_with_input(step);
        let (meaning::Equivalence::Differs(_), Some(source)) = (&verdict, step.source) else {
            return verdict;
        };
        match meaning::compare(source, step.after, &meaning::Options::default()) {
            meaning::Equivalence::Differs(_) => verdict,
            from_source => from_source,
        }
    }

    fn compare_with_input(&mut self, step: &Step<'_>) -> meaning::Equivalence {
        self.reference
            .take_if(|(case, name, _)| *case != step.case || *name != step.before.name);
        let fresh = || {
            (
                step.case,
                step.before.name.clone(),
                Reference::new(step.before, &meaning::Options::default()),
            )
        };
        self.reference
            .get_or_insert_with(fresh)
            .2
            .advance(step.after)
    }
}

/// A live-in's lane mask is in the numbering of the LLVM that printed it. Between 14 and 22 that
/// stayed the same for AMDGPU and ARM, and changed for others.
fn has_foreign_lanes(setup: &Setup) -> bool {
    let (Some(release), Some(target)) = (setup.release(), setup.machine.target()) else {
        return false;
    };
    let is_stable = |release| {
        target.description().is_some_and(|it| it.has_stable_lanes) && (14..=22).contains(&release)
    };
    release != target.table().release && !(is_stable(release) && is_stable(target.table().release))
}

fn has_lane_masks(function: &Function) -> bool {
    function
        .blocks
        .iter()
        .flat_map(|block| &block.live_ins)
        .any(|live_in| live_in.lanes != LaneMask::ALL)
}

fn without_lane_masks(function: &Function) -> Function {
    let mut widened = function.clone();
    widened
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.live_ins)
        .for_each(|live_in| live_in.lanes = LaneMask::ALL);
    widened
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
