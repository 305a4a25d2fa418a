//! Makes and judges a run of one track's cases. It depends on nothing but its arguments.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::time::Instant;

use mirfuzz_generate::{self as generate, Config, Features, Weights, mutate};
use mirfuzz_ir::{Module, Stage};
use mirfuzz_oracle::{self as oracle, Checks, Judgement, PassEffect, Verdict};
use mirfuzz_passes::Counters;
use mirfuzz_subject::{BuiltIn, Error, Reason, Setup};
use mirfuzz_target::Form;
use mirfuzz_target::passes::{Allocation, info};

use super::corpus::{Corpus, MUTANTS_PER_VISIT};
use super::plan::{Plan, Track};
use super::state::{Totals, Transformation, count};
use super::steering::{Nuisance, Observation};
use crate::Known;
use crate::guidance::{self, Lineage, Seen};
use crate::triage::{Cause, FailingCase};

/// llc starts once more for each pass that is judged apart, which pays only on short lists
/// and on those that the user names.
const MOST_PASSES_JUDGED_APART: usize = 4;

const MUTANT_DRAWS: u64 = 4;

pub struct Batch {
    pub track: usize,
    pub positions: Range<u64>,
    pub weights: Weights,
    /// The cases that this batch may vary.
    pub parents: Vec<Lineage>,
}

#[derive(Default)]
pub struct Judged {
    pub totals: Totals,
    pub observations: Vec<Observation>,
    pub failures: Vec<FailingCase>,
    /// The features that each case was the first of the batch to have, with its lineage if it can be varied.
    pub novelties: Vec<(Vec<u32>, Option<Lineage>)>,
    seen: Seen,
}

/// Cases with what is known of each.
#[derive(Default)]
struct Cases {
    modules: Vec<Module>,
    features: Vec<Features>,
    origins: Vec<String>,
    /// Empty unless the campaign is guided.
    lineages: Vec<Lineage>,
}

impl Cases {
    fn push(&mut self, module: Module, features: Features, origin: String) {
        self.modules.push(module);
        self.features.push(features);
        self.origins.push(origin);
    }
}

pub fn run(
    plan: &Plan,
    known: &Known,
    batch: &Batch,
    until: Option<Instant>,
) -> Result<Judged, Error> {
    let mut judged = Judged::default();
    let timed = |setup: &Setup| {
        let mut setup = setup.clone();
        setup.limits.until = until;
        setup
    };
    let seed = plan.settings.seed;
    let numbers = batch
        .positions
        .clone()
        .map(|position| plan.case_number(batch.track, position));
    match &plan.tracks[batch.track] {
        Track::Generated { config, setup } => {
            let config = Config {
                weights: batch.weights.clone(),
                ..config.clone()
            };
            let mut cases = Cases::default();
            for number in numbers {
                if plan.guides() {
                    let lineage = guidance::lineage(&batch.parents, seed, number);
                    let case = guidance::case(plan, &config, setup, &lineage);
                    let features = Features::of(&case.functions[0]);
                    cases.push(
                        case,
                        features,
                        format!("guided case {number} of seed {seed}"),
                    );
                    cases.lineages.push(lineage);
                    continue;
                }
                let case = if plan.allows_unusual(setup) {
                    generate::seeded(&config, seed, number)
                } else {
                    generate::seeded_usual(&config, setup.first_pass(), seed, number)
                };
                cases.push(
                    generate::module_of(vec![case.function]),
                    case.features,
                    format!("case {number} of seed {seed}"),
                );
            }
            judged.judge(plan, &timed(setup), &cases)?;
        }
        Track::Programs(track) => {
            judged = track.run(plan, batch.track, batch.positions.clone(), until)?
        }
        Track::Mutated(corpus) => judged.visit(plan, corpus, batch, numbers, timed)?,
    }
    judged.mark_known(plan, known)?;
    Ok(judged)
}

/// Puts a failure that was met outside a batch through all that a batch's failures go through.
pub fn confirm(
    plan: &Plan,
    known: &Known,
    failing: FailingCase,
) -> Result<Option<FailingCase>, Error> {
    let FailingCase {
        origin,
        setup,
        case,
        ..
    } = failing;
    let checks = Checks {
        input: true,
        ..checks(plan, &setup)
    };
    let judgement = oracle::judge_with(&setup, std::slice::from_ref(&case), &checks)?.remove(0);
    let (Verdict::Fail(failure), None) = (judgement.verdict, judgement.ill_formed) else {
        return Ok(None);
    };
    let failures = vec![FailingCase::new(origin, setup.clone(), case, *failure)];
    let mut judged = Judged {
        failures,
        ..Judged::default()
    };
    if *setup.subject == *plan.settings.subject {
        judged.try_other_releases(plan, &setup)?;
    }
    judged.mark_known(plan, known)?;
    Ok(judged.failures.pop())
}

impl Judged {
    fn mark_known(&mut self, plan: &Plan, known: &Known) -> Result<(), Error> {
        let mut answers = BTreeMap::new();
        for failing in self
            .failures
            .iter_mut()
            .filter(|_| plan.settings.baseline.is_none())
        {
            let FailingCase {
                setup,
                case,
                failure,
                ..
            } = &failing;
            let cause = Cause::of(&*setup.subject, failure);
            if cause.is_direct {
                failing.is_known = match answers.entry(cause.name) {
                    Entry::Occupied(answer) => *answer.get(),
                    Entry::Vacant(answer) => {
                        *answer.insert(known.explains(&plan.settings, setup, case, failure)?)
                    }
                };
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        plan: &Plan,
        corpus: &Corpus,
        batch: &Batch,
        numbers: impl Iterator<Item = u64>,
        timed: impl Fn(&Setup) -> Setup,
    ) -> Result<(), Error> {
        let (file, setup) =
            corpus.visit(plan.case_number(0, batch.positions.start / MUTANTS_PER_VISIT))?;
        let (setup, seed) = (timed(&setup), plan.settings.seed);
        if file.parents.is_empty() {
            self.totals
                .unusable_files
                .insert(file.name.clone(), "llc cannot lower it".to_owned());
            return Ok(());
        }
        let unusable = match oracle::judge_one(&setup, &file.parents[0], &checks(plan, &setup))
            .map(|judgement| judgement.verdict)
        {
            Ok(Verdict::Inconclusive(Reason::Rejected(_))) => Some("the subject rejects it"),
            Ok(Verdict::Fail(_)) if !setup.subject.abilities().answers_for_any_input => {
                Some("fails before any mutation")
            }
            Err(Error::Refused { .. }) => Some("llc refuses its flags"),
            other => other.map(|_| None)?,
        };
        if let Some(reason) = unusable {
            self.totals
                .unusable_files
                .insert(file.name.clone(), reason.to_owned());
            return Ok(());
        }
        let mut cases = Cases::default();
        for number in numbers {
            let parent = &file.parents[(number % file.parents.len() as u64) as usize];
            let options = mutate::Options {
                verify: setup.verify_options().for_ir(parent.ir.as_deref()),
                stage: setup
                    .first_pass()
                    .is_some_and(|pass| info(pass).expects.contains(&Form::TwoAddress))
                    .then_some(Stage::PreRa),
                ..Default::default()
            };
            let is_fit = |mutant: &mutate::Mutant| {
                (plan.allows_unusual(&setup)
                    || setup
                        .unusual(&mutant.module)
                        .is_within(&setup.unusual(parent)))
                    && (setup.unmet_expectation(&mutant.module).is_none()
                        || setup.unmet_expectation(parent).is_some())
            };
            // Another draw keeps the count of cases up where a mutant is not fit.
            let mut draws = (0..MUTANT_DRAWS)
                .filter_map(|draw| mutate::seeded(parent, &options, seed ^ draw << 56, number));
            if let Some(mutant) = draws.find(is_fit) {
                let features = Features::of(&mutant.module.functions[mutant.function]);
                let origin = format!(
                    "mutant {number} of seed {seed}, from {} by {}",
                    file.name,
                    mutant.applied.join(", ")
                );
                cases.push(mutant.module, features, origin);
            }
        }
        if cases.modules.is_empty() {
            self.totals
                .unusable_files
                .insert(file.name.clone(), "no mutator applies".to_owned());
            return Ok(());
        }
        self.judge(plan, &setup, &cases)
    }

    fn judge(&mut self, plan: &Plan, setup: &Setup, cases: &Cases) -> Result<(), Error> {
        let judgements = oracle::judge_with(setup, &cases.modules, &checks(plan, setup))?;
        let second = plan
            .settings
            .built_in
            .clone()
            .filter(|_| BuiltIn::has(&setup.passes))
            .map(|second| setup.with_subject(second));
        let second_verdicts = second
            .as_ref()
            .map(|second| oracle::judge(second, &cases.modules))
            .transpose()?;
        let mut counters = Counters::default();
        for (
            index,
            Judgement {
                verdict,
                counters: fired,
                effects,
                waivers,
                passes,
                features: mut reached,
                ..
            },
        ) in judgements.into_iter().enumerate()
        {
            let (case, features) = (&cases.modules[index], cases.features[index]);
            self.count(case, features, &verdict);
            self.count_passes(&passes);
            reached.retain(|&feature| !self.seen.contains(feature));
            if self.seen.add(&reached) {
                // The variations of a failing case mostly fail in the same way.
                let lineage = cases
                    .lineages
                    .get(index)
                    .filter(|_| verdict.failure().is_none());
                self.novelties.push((reached, lineage.cloned()));
            }
            waivers
                .iter()
                .for_each(|waiver| count(&mut self.totals.waivers, waiver.name(), 1));
            fired.inspect(|fired| counters.add(fired));
            self.observations.push(Observation {
                features,
                nuisance: verdict.failure().map(Nuisance::of),
                effects,
            });

            let built_in = second_verdicts.as_ref().map(|verdicts| &verdicts[index]);
            let comparison = built_in.map(|built_in| oracle::conclusion(built_in, &verdict));
            comparison.inspect(|conclusion| count(&mut self.totals.comparisons, conclusion, 1));
            for (setup, verdict) in [(setup, &verdict)]
                .into_iter()
                .chain(second.as_ref().zip(built_in))
            {
                self.failures
                    .extend(verdict.failure().map(|failure| FailingCase {
                        comparison,
                        ..FailingCase::new(
                            cases.origins[index].clone(),
                            setup.clone(),
                            case.clone(),
                            failure.clone(),
                        )
                    }));
            }
        }
        for (counter, tally) in counters.iter().filter(|(_, tally)| tally.cases > 0) {
            let row = Transformation {
                cases: tally.cases,
                fired: tally.fired,
                times: tally.times,
            };
            self.totals
                .transformations
                .insert(format!("{}: {}", counter.pass(), counter.name()), row);
        }
        self.try_other_releases(plan, setup)
    }

    pub(crate) fn count(&mut self, case: &Module, features: Features, verdict: &Verdict) {
        let totals = &mut self.totals;
        totals.cases += 1;
        totals.instructions += mirfuzz_reducer::instruction_count(case) as u64;
        features
            .iter()
            .for_each(|feature| count(&mut totals.features, feature.name(), 1));
        count(&mut totals.verdicts, verdict.name(), 1);
        if let Verdict::Inconclusive(reason) = verdict {
            count(&mut totals.reasons, reason.name(), 1);
        }
    }

    pub(crate) fn count_passes(&mut self, passes: &[PassEffect]) {
        self.totals.changed += u64::from(passes.iter().any(|effect| effect.changed));
        for (position, effect) in passes.iter().enumerate() {
            // An assignment shows only once it is rewritten.
            let assigns = info(&effect.pass).allocation == Allocation::Assigns;
            let shown = passes
                .get(position + 1)
                .filter(|_| assigns && !effect.changed)
                .unwrap_or(effect);
            let totals = self.totals.passes.entry(effect.pass.clone()).or_default();
            totals.cases += 1;
            totals.changed += u64::from(shown.changed);
            totals.judged += u64::from(shown.changed && shown.judged);
        }
    }

    pub(crate) fn try_other_releases(&mut self, plan: &Plan, setup: &Setup) -> Result<(), Error> {
        let is_main = |failing: &FailingCase| *failing.setup.subject == *setup.subject;
        let cases: Vec<_> = self
            .failures
            .iter()
            .filter(|failing| is_main(failing))
            .map(|failing| failing.case.clone())
            .collect();
        if cases.is_empty() {
            return Ok(());
        }
        let settings = &plan.settings;
        for other in settings.other_releases.iter().chain(&settings.baseline) {
            let verdicts = match oracle::judge(&setup.with_subject(other.clone()), &cases) {
                // It lacks a pass or a flag, so it says nothing about these cases.
                Err(Error::Refused { .. }) => continue,
                verdicts => verdicts?,
            };
            for (failing, verdict) in self
                .failures
                .iter_mut()
                .filter(|failing| is_main(failing))
                .zip(verdicts)
            {
                match verdict {
                    Verdict::Fail(_) => failing.fails_on.extend(other.release()),
                    Verdict::Inconclusive(
                        Reason::Rejected(_)
                        | Reason::WrongForm(_)
                        | Reason::Unreadable(_)
                        | Reason::OutOfRegisters
                        | Reason::Disturbed(_),
                    ) => {}
                    _ => failing.passes_on.extend(other.release()),
                }
            }
        }
        if let Some(baseline) = settings
            .baseline
            .as_ref()
            .and_then(|baseline| baseline.release())
        {
            let before = self.failures.len();
            self.failures
                .retain(|failing| !is_main(failing) || failing.passes_on.last() == Some(&baseline));
            self.totals.shared_with_baseline += (before - self.failures.len()) as u64;
        }
        Ok(())
    }
}

fn checks(plan: &Plan, setup: &Setup) -> Checks {
    let every_pass =
        plan.settings.passes.is_some() || setup.passes.names().len() <= MOST_PASSES_JUDGED_APART;
    Checks {
        every_pass,
        effects: plan.steers(),
        excuses_crashes: true,
        input: false,
        ..Checks::default()
    }
}
