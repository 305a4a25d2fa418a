//! The oracles for one function and one pass: the verifier, then the pass's contract, then meaning.

use mirfuzz_ir::{Function, LaneMask};
use mirfuzz_meaning::{self as meaning, Equivalence, Harm, PassKind, Reference};
use mirfuzz_subject::{Machine, Setup, Step};
use mirfuzz_target::HasArch;
use mirfuzz_verify::{self as verify, contract};

use crate::{Checks, Failure, Kind, Reason, Signature, Verdict, Waiver, Waivers};

pub struct StepJudgement {
    pub verdict: Verdict,
    pub waivers: Waivers,
}

/// Judges steps, and is quickest on those of one function in order.
pub struct StepJudge {
    checks_meaning: bool,
    rules: verify::Options,
    /// The subject may number lanes otherwise than the table does.
    foreign_lanes: bool,
    keeps_strict_rules: bool,
    /// The last output that was compared, with its case and its function's name.
    reference: Option<(usize, String, Reference)>,
    waivers: Waivers,
}

impl StepJudge {
    pub fn new(setup: &Setup, checks: &Checks) -> Self {
        Self {
            checks_meaning: checks.meaning,
            keeps_strict_rules: setup.subject.abilities().answers_for_any_input,
            ..Self::for_llvm(&setup.machine, setup.release())
        }
    }

    /// With every oracle, for steps that some LLVM made. Without a release, the table's is assumed.
    pub fn for_llvm(machine: &Machine, release: Option<u32>) -> Self {
        Self {
            checks_meaning: true,
            rules: verify::Options {
                release,
                other_processor: !machine.matches_table(),
                ..verify::Options::STRICT
            },
            foreign_lanes: has_foreign_lanes(machine, release),
            keeps_strict_rules: false,
            reference: None,
            waivers: Waivers::new(),
        }
    }

    pub fn judge(&mut self, step: &Step<'_>) -> StepJudgement {
        let verdict = if step.after.properties.flag("failedISel") == Some(true) {
            self.waivers.insert(Waiver::GlobalIselGivesUp);
            Verdict::Inconclusive(Reason::Rejected(
                "GlobalISel gives up on the function".to_owned(),
            ))
        } else if self.foreign_lanes && (has_lane_masks(step.before) || has_lane_masks(step.after))
        {
            self.check_without_lane_masks(step)
        } else {
            self.check(step)
        };
        StepJudgement {
            verdict,
            waivers: std::mem::take(&mut self.waivers),
        }
    }

    fn check_without_lane_masks(&mut self, step: &Step<'_>) -> Verdict {
        self.waivers.insert(Waiver::ForeignLanes);
        let [before, after] = [step.before, step.after].map(without_lane_masks);
        let source = step.source.map(without_lane_masks);
        let mut verdict = self.check(&Step {
            source: source.as_ref(),
            before: &before,
            after: &after,
            ..*step
        });
        if let Verdict::Fail(failure) = &mut verdict {
            (failure.before, failure.after) = (Some(step.before.clone()), Some(step.after.clone()));
        }
        verdict
    }

    fn check(&mut self, step: &Step<'_>) -> Verdict {
        let untouched = std::ptr::eq(step.before, step.after);
        if !untouched && let Some(failure) = self.verify(step) {
            return failure.into();
        }
        if step.spans_passes {
            self.waivers.insert(Waiver::SeveralPasses);
        } else if let Some(breach) = contract::check(step.pass, step.before, step.after).first() {
            return failure(
                step,
                Kind::Contract,
                breach.name(),
                breach.render(step.after),
            )
            .into();
        }
        if untouched {
            return Verdict::Unchanged;
        } else if !self.checks_meaning {
            return Verdict::Agreed;
        }
        match self.compare(step) {
            Equivalence::Unchanged => Verdict::Unchanged,
            Equivalence::Proved => Verdict::Proved,
            Equivalence::Suspect(witness) => {
                Verdict::Inconclusive(Reason::Suspect(witness.to_string()))
            }
            Equivalence::Agreed => Verdict::Agreed,
            Equivalence::Inconclusive(obstacle) => {
                Verdict::Inconclusive(Reason::Meaning(obstacle.name()))
            }
            Equivalence::Differs(witness) => Failure {
                witness: Some(witness.to_string()),
                only_liveness: witness.harm == Harm::Liveness,
                trails: witness
                    .trails
                    .clone()
                    .map(|trail| trail.sources.into_iter().chain(trail.observer).collect()),
                ..failure(
                    step,
                    Kind::WrongCode,
                    witness.kind.name(),
                    witness.summary(),
                )
            }
            .into(),
        }
    }

    fn verify(&mut self, step: &Step<'_>) -> Option<Failure> {
        let mut violations = verify::verify(step.after, &self.rules).violations;
        if self.waivers.contains(&Waiver::ForeignLanes) {
            // Widened live-in lists claim more than the subject did.
            violations
                .retain(|violation| !violation.rule.is_strict() || violation.at.inst().is_some());
        }
        if violations.is_empty() {
            return None;
        }
        let inherited = verify::broken_rules(step.before, &self.rules);
        let lax = contract::lax_rules(step.pass, step.before);
        for violation in violations {
            self.waivers.insert(if inherited.contains(violation.rule) {
                Waiver::RuleBrokenInInput
            } else if !self.keeps_strict_rules && lax.contains(violation.rule) {
                Waiver::LaxRule
            } else {
                return Some(failure(
                    step,
                    Kind::Invalid,
                    violation.rule.name(),
                    violation.render(step.after),
                ));
            });
        }
        None
    }

    fn compare(&mut self, step: &Step<'_>) -> Equivalence {
        let with_input = self.compare_with_input(step);
        let (Equivalence::Differs(_), Some(source)) = (&with_input, step.source) else {
            return with_input;
        };
        let options = meaning::Options {
            pass: pass_kind(step),
            ..Default::default()
        };
        match meaning::compare(source, step.after, &options) {
            Equivalence::Differs(_) => with_input,
            with_source => {
                self.waivers.insert(Waiver::UndefinedInSource);
                with_source
            }
        }
    }

    fn compare_with_input(&mut self, step: &Step<'_>) -> Equivalence {
        self.reference
            .take_if(|(case, name, _)| *case != step.case || *name != step.before.name);
        let fresh = || {
            (
                step.case,
                step.before.name.clone(),
                Reference::new(step.before, &meaning::Options::default()),
            )
        };
        let (.., reference) = self.reference.get_or_insert_with(fresh);
        reference.set_pass(pass_kind(step));
        let equivalence = reference.advance(step.after);
        self.waivers
            .extend(reference.exemptions().iter().copied().map(Waiver::Meaning));
        equivalence
    }
}

fn pass_kind(step: &Step<'_>) -> PassKind {
    if step.spans_passes {
        PassKind::Any
    } else {
        PassKind::of([step.pass])
    }
}

/// A live-in's lane mask is in the numbering of the LLVM that printed it. Between 14 and 22 that
/// stayed the same for AMDGPU and ARM, and changed for others.
fn has_foreign_lanes(machine: &Machine, release: Option<u32>) -> bool {
    let (Some(release), Some(target)) = (release, machine.target()) else {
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
        before: Some(step.before.clone()),
        after: Some(step.after.clone()),
        by_subject: false,
        ..Failure::of_subject(Signature::new(kind, step.pass, detail), message)
    }
}
