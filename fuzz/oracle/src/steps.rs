//! The oracles for one function and one pass: the verifier, then the pass's contract, then meaning.

use std::collections::BTreeMap;

use mirfuzz_ir::{Function, LaneMask};
use mirfuzz_meaning::rows::first_unencodable;
use mirfuzz_meaning::{self as meaning, Difference, Equivalence, Harm, PassKind, Reference};
use mirfuzz_subject::{Machine, Setup, Step};
use mirfuzz_target::HasArch;
use mirfuzz_verify::{self as verify, Rule, contract};

use crate::change::is_same_code;
use crate::{Checks, Failure, Kind, Reason, Signature, Verdict, Waiver, Waivers};

pub struct StepJudgement {
    pub verdict: Verdict,
    pub changed: bool,
    pub waivers: Waivers,
}

/// Judges steps, and is quickest on those of one function in order.
pub struct StepJudge {
    checks_meaning: bool,
    rules: verify::Options,
    options: meaning::Options,
    /// The subject may number lanes otherwise than the table does.
    foreign_lanes: bool,
    keeps_strict_rules: bool,
    /// The last output that was compared, with its case and its function's name.
    reference: Option<(usize, String, Reference)>,
    /// By case and function: the first step that broke a strict rule, for as long as the rule stays broken.
    latent: BTreeMap<(usize, String), (Rule, Failure)>,
    waivers: Waivers,
}

impl StepJudge {
    pub fn new(setup: &Setup, checks: &Checks) -> Self {
        let mut judge = Self::for_llvm(&setup.machine, setup.release());
        judge.checks_meaning = checks.meaning;
        judge.keeps_strict_rules = setup.subject.abilities().answers_for_any_input;
        judge.rules.latent = !judge.keeps_strict_rules;
        judge
    }

    /// With every oracle, for steps that some LLVM made. Without a release, the table's is assumed.
    pub fn for_llvm(machine: &Machine, release: Option<u32>) -> Self {
        Self {
            checks_meaning: true,
            rules: verify::Options {
                release,
                other_processor: !machine.matches_table(),
                latent: true,
                ..verify::Options::STRICT
            },
            options: meaning::Options::default().on(machine.target(), &machine.cpu),
            foreign_lanes: has_foreign_lanes(machine, release),
            keeps_strict_rules: false,
            reference: None,
            latent: BTreeMap::new(),
            waivers: Waivers::new(),
        }
    }

    pub fn judge(&mut self, step: &Step<'_>) -> StepJudgement {
        let mut verdict = if step.after.properties.flag("failedISel") == Some(true) {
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
        let changed = verdict.failure().is_some() || !is_same_code(step.before, step.after);
        match &mut verdict {
            Verdict::Fail(failure) => self.blame_first(step.case, failure),
            Verdict::Proved | Verdict::Agreed if !changed => verdict = Verdict::Unchanged,
            Verdict::Inconclusive(Reason::Meaning("nothing-observed")) if !changed => {
                verdict = Verdict::Unchanged
            }
            Verdict::Unchanged if changed => verdict = Verdict::Proved,
            _ => {}
        }
        StepJudgement {
            verdict,
            changed,
            waivers: std::mem::take(&mut self.waivers),
        }
    }

    /// A strict rule is about liveness. If one was broken on the way to a failure that is about liveness
    /// too, the pass that broke it is to blame.
    pub fn blame_first(&mut self, case: usize, failure: &mut Failure) {
        let Signature { kind, detail, .. } = &failure.signature;
        let Some(key) = failure
            .before
            .as_ref()
            .map(|function| (case, function.name.clone()))
        else {
            return;
        };
        let follows = |(rule, _): &(Rule, Failure)| match kind {
            Kind::Invalid => true,
            // LLVM's output breaks a latent rule too often for anything but its own verifier to be evidence.
            _ if rule.is_latent() => false,
            _ => *kind == Kind::Crash || detail == Difference::LostValue.name(),
        };
        if self.latent.get(&key).is_some_and(follows)
            && let Some((_, first)) = self.latent.remove(&key)
        {
            *failure = with_consequence(first, failure);
        }
    }

    /// The steps that broke a strict rule which is still broken, each with its case.
    pub fn into_latent(self) -> impl Iterator<Item = (usize, Failure)> {
        self.latent
            .into_iter()
            .map(|((case, _), (_, failure))| (case, failure))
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
        } else if !self.checks_meaning && !self.waivers.contains(&Waiver::StrictRuleOnly) {
            return Verdict::Agreed;
        }
        let equivalence = self.compare(step);
        if equivalence.obstacle().is_some()
            && let Some(failure) = check_immediates(step)
        {
            return failure.into();
        }
        match equivalence {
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
        let key = || (step.case, step.before.name.clone());
        let is_mended = |(rule, _): &(Rule, Failure)| {
            violations.iter().all(|violation| violation.rule != *rule)
        };
        if !self.latent.is_empty() && self.latent.get(&key()).is_some_and(is_mended) {
            self.latent.remove(&key());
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
                let (rule, message) = (violation.rule, || violation.render(step.after));
                let failure = || failure(step, Kind::Invalid, rule.name(), message());
                if self.keeps_strict_rules || !rule.is_strict() {
                    return Some(failure());
                }
                if self
                    .latent
                    .get(&key())
                    .is_none_or(|(first, _)| first.is_latent() && !rule.is_latent())
                {
                    self.latent.insert(key(), (rule, failure()));
                }
                Waiver::StrictRuleOnly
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
            ..self.options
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
                Reference::new(step.before, &self.options),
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

/// The promises that decide where the meaning of an altered instruction is not known.
fn check_immediates(step: &Step<'_>) -> Option<Failure> {
    let unencodable =
        first_unencodable(step.after).filter(|_| first_unencodable(step.before).is_none());
    let (promise, complaint, at) = match unencodable {
        Some(at) => (
            "encodable-immediates",
            "the instruction has no room for an immediate",
            at,
        ),
        None if pass_kind(step) == PassKind::MovesValues => (
            "keeps-immediates",
            "the pass only moves values, and has changed an immediate",
            contract::altered_instruction(step.before, step.after)?,
        ),
        None => return None,
    };
    let place = verify::Place::Inst(at).render(step.after);
    Some(failure(
        step,
        Kind::Contract,
        promise,
        format!("{promise}: {complaint} in {place}"),
    ))
}

/// `first` broke a strict rule, and `later` came of it.
pub(crate) fn with_consequence(first: Failure, later: &Failure) -> Failure {
    Failure {
        message: format!(
            "{}\n\nIt leads to `{}`:\n{}",
            first.message, later.signature, later.message
        ),
        witness: later
            .witness
            .as_ref()
            .map(|witness| format!("{}\n\nIt leads to a {witness}", first.message)),
        ..first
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
