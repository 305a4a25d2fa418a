//! Turns down the generator features that lead to failures already seen, and turns up those that
//! make a pass do something new.
//!
//! Weights change only at the end of a round, whose length is fixed in cases. So they depend on the
//! seed and the verdicts, and not on the clock or the number of workers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::state::{Counts, count};
use crate::generate::{Feature, Features, Weights};

const FIRST_ROUND: u64 = 100;
const LONGEST_ROUND: u64 = 3200;
/// A signature is worth avoiding once it has this many of a round's cases, and one in `NUISANCE_RATE`.
const NUISANCE_CASES: u64 = 3;
const NUISANCE_RATE: u64 = 400;
/// A feature explains some cases if it is this much more common in them than in all cases.
const LIFT: f64 = 1.3;
/// No feature is switched off: other bugs may need it.
const LOWEST_WEIGHT: u8 = 3;
const BEHAVIOUR_WORDS: usize = 128;

/// The case count at which the round that holds case `done` ends.
pub fn round_end(done: u64) -> u64 {
    if done < LONGEST_ROUND {
        FIRST_ROUND * (done / FIRST_ROUND + 1).next_power_of_two()
    } else {
        (done / LONGEST_ROUND + 1) * LONGEST_ROUND
    }
}

/// What steering needs to know of one case.
pub struct Observation {
    pub features: Features,
    pub signature: Option<String>,
    pub effects: Vec<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Sample {
    cases: u64,
    with_feature: Counts,
}

impl Sample {
    fn add(&mut self, features: Features) {
        self.cases += 1;
        features
            .iter()
            .for_each(|feature| count(&mut self.with_feature, feature.name(), 1));
    }

    fn share(&self, feature: Feature) -> f64 {
        self.with_feature
            .get(feature.name())
            .map_or(0.0, |&with| with as f64 / self.cases as f64)
    }

    /// The feature that best tells these cases from `all`.
    fn explanation(&self, all: &Self) -> Option<Feature> {
        let excess = |feature| self.share(feature) - all.share(feature);
        let stands_out = |&feature: &Feature| {
            let noise =
                (all.share(feature) * (1.0 - all.share(feature)) / self.cases as f64).sqrt();
            self.share(feature) >= LIFT * all.share(feature) && excess(feature) > 2.0 * noise
        };
        Feature::ALL
            .iter()
            .copied()
            .filter(stands_out)
            .max_by(|&a, &b| excess(a).total_cmp(&excess(b)))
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
}

impl Steering {
    /// `base` with this track's changes. A feature that `base` switches off stays off.
    pub fn weights(&self, base: &Weights) -> Weights {
        let mut weights = base.clone();
        for &feature in Feature::ALL
            .iter()
            .filter(|&&feature| base.get(feature) > 0)
        {
            weights.set(
                feature,
                self.weights
                    .get(feature.name())
                    .copied()
                    .unwrap_or(base.get(feature)),
            );
        }
        weights
    }

    pub fn observe(&mut self, case: &Observation) {
        self.all.add(case.features);
        if let Some(signature) = &case.signature {
            self.failing
                .entry(signature.clone())
                .or_default()
                .add(case.features);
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
        if is_novel && case.signature.is_none() {
            self.novel.add(case.features);
        }
    }

    pub fn end_round(&mut self, base: &Weights) {
        let (all, novel, failing) = (
            std::mem::take(&mut self.all),
            std::mem::take(&mut self.novel),
            std::mem::take(&mut self.failing),
        );
        let nuisances = failing
            .values()
            .filter(|sample| sample.cases >= NUISANCE_CASES.max(all.cases / NUISANCE_RATE));
        let blamed: Features = nuisances
            .filter_map(|sample| sample.explanation(&all))
            .collect();
        let favoured = novel.explanation(&all);
        let current = self.weights(base);
        self.weights.clear();
        for &feature in Feature::ALL {
            let (weight, usual) = (current.get(feature), base.get(feature));
            let next = match weight.cmp(&usual) {
                _ if blamed.contains(feature) => (weight / 3).max(LOWEST_WEIGHT),
                // A feature that was turned down comes back slowly, so that other bugs behind it get their turn.
                std::cmp::Ordering::Less => weight + weight.div_ceil(4).min(usual - weight),
                _ if favoured == Some(feature) => weight.saturating_add(weight / 4),
                _ => weight - (weight - usual).div_ceil(8),
            };
            if next != usual {
                self.weights.insert(feature.name().to_owned(), next);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(
        steering: &mut Steering,
        case: impl Fn(u64, bool) -> (Option<String>, Vec<u64>),
    ) -> Weights {
        for number in 0..200 {
            let is_rare = number % 10 == 0;
            let features = [Feature::Loop]
                .into_iter()
                .chain(is_rare.then_some(Feature::SelfCopy))
                .collect();
            let (signature, effects) = case(number, is_rare);
            steering.observe(&Observation {
                features,
                signature,
                effects,
            });
        }
        steering.end_round(&Weights::default());
        steering.weights(&Weights::default())
    }

    #[test]
    fn only_the_trigger_is_turned_down_and_it_comes_back() {
        let (mut steering, usual) = (Steering::default(), Weights::default());
        let weights = round(&mut steering, |_, is_rare| {
            (is_rare.then(|| "crash".to_owned()), Vec::new())
        });
        assert!(weights.get(Feature::SelfCopy) < usual.get(Feature::SelfCopy) / 2);
        assert_eq!(weights.get(Feature::Loop), usual.get(Feature::Loop));
        let later = (0..20)
            .map(|_| round(&mut steering, |_, _| (None, Vec::new())))
            .last();
        assert_eq!(later, Some(usual));
    }

    #[test]
    fn what_brings_new_behaviour_is_turned_up() {
        let weights = round(&mut Steering::default(), |number, is_rare| {
            (None, vec![if is_rare { number } else { 0 }])
        });
        assert!(weights.get(Feature::SelfCopy) > Weights::default().get(Feature::SelfCopy));
    }

    #[test]
    fn rounds_double_up_to_a_limit() {
        assert_eq!(
            [0, 99, 100, 250, 400, 3199, 3200, 7000].map(round_end),
            [100, 100, 200, 400, 800, 3200, 6400, 9600]
        );
    }
}
