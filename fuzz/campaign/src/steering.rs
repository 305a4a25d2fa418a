//! Turns down the generator features that lead to failures already seen, and turns up those that
//! make a pass do something new.
//!
//! Bugs lie close together, so a feature is turned down only while failures take more than their
//! share of the work. Work is counted, not timed, and weights change only at the end of a round,
//! whose length is fixed in cases. So they depend on the seed and the verdicts, and not on the
//! clock or the number of workers.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;

use mirfuzz_generate::{Feature, Features, Weights};
use mirfuzz_subject::{Failure, Kind};
use serde::{Deserialize, Serialize};

use super::state::{Counts, count};

const FIRST_ROUND: u64 = 100;
const LONGEST_ROUND: u64 = 6400;
/// The work that failures may add, in percent of that of the cases themselves.
const TOLERATED_BURDEN: u64 = 60;
/// A feature explains some cases if it is this many standard deviations more common in them.
const SIGNIFICANT: f64 = 3.0;
/// No feature is switched off: other bugs may need it.
const LOWEST_WEIGHT: u8 = 1;
const BEHAVIOUR_WORDS: usize = 128;

/// The case count at which the round that holds case `done` ends.
pub fn round_end(done: u64) -> u64 {
    if done < LONGEST_ROUND {
        FIRST_ROUND * (done / FIRST_ROUND + 1).next_power_of_two()
    } else {
        (done / LONGEST_ROUND + 1) * LONGEST_ROUND
    }
}

/// How many cases the round that holds case `done` has.
pub fn round_length(done: u64) -> u64 {
    (round_end(done) / 2).clamp(FIRST_ROUND, LONGEST_ROUND)
}

/// What steering needs to know of one case.
pub struct Observation {
    pub features: Features,
    pub nuisance: Option<Nuisance>,
    pub effects: Vec<u64>,
}

/// A failure, as something that is in the way.
pub struct Nuisance {
    signature: String,
    /// About how many passing cases cost as much.
    burden: u64,
}

impl Nuisance {
    pub fn of(failure: &Failure) -> Self {
        let burden = match failure.signature.kind {
            Kind::Hang => 1000,
            // It ends a process, and the output of the cases before it is lost.
            _ if failure.by_subject => 100,
            // It only hides what later oracles would say of the case.
            _ => 5,
        };
        Self {
            signature: failure.signature.to_string(),
            burden,
        }
    }
}

/// Some of a round's cases.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Sample {
    cases: u64,
    with_feature: Counts,
    #[serde(default)]
    burden: u64,
}

impl Sample {
    fn add(&mut self, features: Features, burden: u64) {
        self.cases += 1;
        self.burden += burden;
        features
            .iter()
            .for_each(|feature| count(&mut self.with_feature, feature.name(), 1));
    }

    fn having(&self, feature: Feature) -> u64 {
        self.with_feature.get(feature.name()).copied().unwrap_or(0)
    }
}

/// How much more often than by chance some cases had each feature. Shares differ from round to
/// round, so each is held against its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Evidence(BTreeMap<String, Excess>);

/// In thousandths, since floats do not come back from JSON bit for bit.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Excess {
    cases: i64,
    variance: i64,
}

impl Evidence {
    fn add(&mut self, some: &Sample, all: &Sample) {
        for &feature in Feature::ALL.iter().filter(|&&one| all.having(one) > 0) {
            let share = all.having(feature) as f64 / all.cases as f64;
            let expected = some.cases as f64 * share;
            let excess = self.0.entry(feature.name().to_owned()).or_default();
            excess.cases += (1e3 * (some.having(feature) as f64 - expected)) as i64;
            excess.variance += (1e3 * expected * (1.0 - share)) as i64;
        }
    }

    /// The feature that stands out most, among those that `counts`.
    fn explanation(&self, counts: impl Fn(Feature) -> bool) -> Option<Feature> {
        let deviations = |feature: Feature| {
            let Excess { cases, variance } = *self.0.get(feature.name())?;
            // One case alone is no evidence, however rare its features.
            let deviations = (cases as f64 / 1e3 - 0.5) / (variance as f64 / 1e3 + 0.1).sqrt();
            (deviations > SIGNIFICANT).then_some((feature, deviations))
        };
        let candidates = Feature::ALL.iter().copied().filter(|&one| counts(one));
        candidates
            .filter_map(deviations)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(feature, _)| feature)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Steering {
    /// The weights that are not the generator's own.
    weights: BTreeMap<String, u8>,
    /// A bit for each behaviour seen, by hash. Collisions only hide some novelty.
    behaviours: Vec<u64>,
    all: Sample,
    novel: Sample,
    failing: BTreeMap<String, Sample>,
    /// By signature, from the rounds that have ended.
    #[serde(default)]
    evidence: BTreeMap<String, Evidence>,
    /// That of the failures in the rounds that have ended.
    #[serde(default)]
    burden: u64,
}

impl Steering {
    /// `base` with this track's changes. A feature that `base` switches off stays off.
    pub fn weights(&self, base: &Weights) -> Weights {
        let mut weights = base.clone();
        for &feature in Feature::ALL.iter().filter(|&&one| base.get(one) > 0) {
            if let Some(&weight) = self.weights.get(feature.name()) {
                weights.set(feature, weight);
            }
        }
        weights
    }

    /// The work that failures added in the rounds that have ended, in cases.
    pub fn burden(&self) -> u64 {
        self.burden
    }

    pub fn observe(&mut self, case: &Observation) {
        let burden = case.nuisance.as_ref().map_or(0, |known| known.burden);
        self.all.add(case.features, burden);
        if let Some(nuisance) = &case.nuisance {
            self.failing
                .entry(nuisance.signature.clone())
                .or_default()
                .add(case.features, burden);
        }
        self.behaviours.resize(BEHAVIOUR_WORDS, 0);
        let mut is_novel = false;
        for effect in &case.effects {
            let (word, bit) = (
                &mut self.behaviours[(effect >> 6) as usize % BEHAVIOUR_WORDS],
                1 << (effect % 64),
            );
            is_novel |= *word & bit == 0;
            *word |= bit;
        }
        if is_novel && case.nuisance.is_none() {
            self.novel.add(case.features, 0);
        }
    }

    pub fn end_round(&mut self, base: &Weights) {
        let (all, novel) = (
            std::mem::take(&mut self.all),
            std::mem::take(&mut self.novel),
        );
        self.burden += all.burden;
        let current = self.weights(base);
        let tolerated = all.cases * TOLERATED_BURDEN / 100;
        let blamed = self.blame(&all, tolerated, &current);
        let mut novelty = Evidence::default();
        novelty.add(&novel, &all);
        let favoured = novelty.explanation(|_| true);
        self.weights.clear();
        for &feature in Feature::ALL {
            let (weight, usual) = (current.get(feature), base.get(feature));
            let next = match weight.cmp(&usual) {
                _ if blamed.contains(feature) => (weight / 4).max(LOWEST_WEIGHT),
                Ordering::Less if all.burden > tolerated => weight,
                // It comes back slowly, so that other bugs behind it get their turn.
                Ordering::Less => weight + weight.div_ceil(4).min(usual - weight),
                _ if favoured == Some(feature) => weight.saturating_add(weight / 4),
                _ => weight - (weight - usual).div_ceil(8),
            };
            if next != usual {
                self.weights.insert(feature.name().to_owned(), next);
            }
        }
    }

    /// The features behind the round's costliest signatures, until the rest can be tolerated.
    fn blame(&mut self, all: &Sample, tolerated: u64, weights: &Weights) -> Features {
        let mut failing: Vec<_> = std::mem::take(&mut self.failing).into_iter().collect();
        failing.sort_by_key(|(_, sample)| Reverse(sample.burden));
        let (mut blamed, mut left) = (Features::default(), all.burden);
        for (signature, sample) in failing {
            let evidence = self.evidence.entry(signature).or_default();
            evidence.add(&sample, all);
            // What explained the signature earlier may be gone from the cases that still show it.
            let is_at_work = |feature| {
                weights.get(feature) > LOWEST_WEIGHT && 3 * sample.having(feature) >= sample.cases
            };
            if left > tolerated
                && let Some(feature) = evidence.explanation(is_at_work)
            {
                blamed.insert(feature);
                left -= sample.burden;
            }
        }
        blamed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn abort() -> Nuisance {
        Nuisance {
            signature: "crash".to_owned(),
            burden: 100,
        }
    }

    /// All cases have a loop, one in ten a self-copy, and four in five a partial def.
    fn round(
        steering: &mut Steering,
        case: impl Fn(u64, Features) -> (Option<Nuisance>, Vec<u64>),
    ) -> Weights {
        for number in 0..200 {
            let features = [Feature::Loop]
                .into_iter()
                .chain((number % 10 == 0).then_some(Feature::SelfCopy))
                .chain((number < 160).then_some(Feature::PartialDef))
                .collect();
            let (nuisance, effects) = case(number, features);
            steering.observe(&Observation {
                features,
                nuisance,
                effects,
            });
        }
        steering.end_round(&Weights::default());
        steering.weights(&Weights::default())
    }

    #[test]
    fn only_the_trigger_is_turned_down_and_it_comes_back() {
        let (mut steering, usual) = (Steering::default(), Weights::default());
        let weights = round(&mut steering, |_, features| {
            (features.contains(Feature::SelfCopy).then(abort), Vec::new())
        });
        assert!(weights.get(Feature::SelfCopy) < usual.get(Feature::SelfCopy) / 2);
        assert_eq!(weights.get(Feature::Loop), usual.get(Feature::Loop));
        assert_eq!(steering.burden(), 20 * abort().burden);
        let later = (0..20)
            .map(|_| round(&mut steering, |_, _| (None, Vec::new())))
            .last();
        assert_eq!(later, Some(usual));
    }

    #[test]
    fn evidence_against_a_common_feature_adds_up_over_rounds() {
        let (mut steering, usual) = (Steering::default(), Weights::default());
        let mut next = || {
            let fails = |number| number < 160 && number % 20 == 1;
            round(&mut steering, |number, _| {
                (fails(number).then(abort), Vec::new())
            })
        };
        assert_eq!(next(), usual);
        let later = (0..6).map(|_| next()).last().unwrap();
        assert!(later.get(Feature::PartialDef) < usual.get(Feature::PartialDef));
    }

    #[test]
    fn failures_that_cost_little_turn_nothing_down() {
        let cheap = || Nuisance {
            burden: 5,
            ..abort()
        };
        let weights = round(&mut Steering::default(), |_, features| {
            (features.contains(Feature::SelfCopy).then(cheap), Vec::new())
        });
        assert_eq!(weights, Weights::default());
    }

    #[test]
    fn what_brings_new_behaviour_is_turned_up() {
        let weights = round(&mut Steering::default(), |number, features| {
            let is_new = features.contains(Feature::SelfCopy);
            (None, vec![if is_new { number } else { 0 }])
        });
        assert!(weights.get(Feature::SelfCopy) > Weights::default().get(Feature::SelfCopy));
    }

    #[test]
    fn rounds_double_up_to_a_limit() {
        assert_eq!(
            [0, 99, 100, 250, 400, 3199, 3200, 7000].map(round_end),
            [100, 100, 200, 400, 800, 3200, 6400, 12800]
        );
    }
}
