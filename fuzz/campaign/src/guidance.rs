//! Guides a campaign by the edges that its cases reach in the subject.
//!
//! - A *feature* is an edge with about how often a case took it.
//! - A case that has a new feature is *kept*, and later cases of its track are variations of kept ones.
//! - A *lineage* is the numbers of a case and of all that it was varied from. It makes the case again,
//!   so nothing else is stored.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arbitrary::Unstructured;
use mirfuzz_generate::{self as generate, Config, mutate};
use mirfuzz_ir::Module;
use mirfuzz_subject::{FEATURES_PER_EDGE, Instrumented, Setup};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::Plan;

/// It bounds the time to make a case again.
const LONGEST_LINEAGE: usize = 24;
/// One case in so many is new, and no variation.
const FRESH_ONE_IN: u32 = 3;
const BYTES_PER_INSTRUCTION: usize = 32;
/// A variation may be this many times as long as a new case.
const MOST_GROWTH: usize = 4;
const LISTED_FUNCTIONS: usize = 20;

pub type Lineage = Vec<u64>;

/// The features that a campaign has seen, a bit for each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    edges: usize,
    words: Vec<u64>,
}

impl Seen {
    /// Starts afresh unless the subject still has so many edges.
    pub fn keep_if_of(&mut self, edges: usize) {
        if self.edges != edges {
            *self = Self {
                edges,
                words: Vec::new(),
            };
        }
    }

    pub fn contains(&self, feature: u32) -> bool {
        self.words
            .get(feature as usize / 64)
            .is_some_and(|word| word >> (feature % 64) & 1 != 0)
    }

    /// Says whether any is new.
    pub fn add(&mut self, features: &[u32]) -> bool {
        let is_new = features.iter().any(|&feature| !self.contains(feature));
        for &feature in features {
            let word = feature as usize / 64;
            self.words.resize(self.words.len().max(word + 1), 0);
            self.words[word] |= 1 << (feature % 64);
        }
        is_new
    }

    fn has_edge(&self, edge: u32) -> bool {
        (0..FEATURES_PER_EDGE).any(|times| self.contains(edge * FEATURES_PER_EDGE + times))
    }
}

/// What a campaign has reached of the subject's instrumented code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// By source file.
    pub files: BTreeMap<String, Edges>,
    /// The largest, each with its file and the number of its edges.
    pub never_entered: Vec<(String, String, usize)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Edges {
    pub reached: usize,
    pub all: usize,
}

impl Coverage {
    /// Headers are left out: their templates count once for each file that uses them.
    pub fn of(functions: &[Instrumented], seen: &Seen) -> Self {
        let mut coverage = Self::default();
        let is_placed = |function: &Instrumented| function.file.ends_with(".cpp");
        let has_places = functions.iter().any(is_placed);
        for function in functions
            .iter()
            .filter(|function| is_placed(function) || !has_places)
        {
            let reached = function
                .edges
                .clone()
                .filter(|&edge| seen.has_edge(edge))
                .count();
            let edges = coverage.files.entry(function.file.clone()).or_default();
            edges.reached += reached;
            edges.all += function.edges.len();
            if reached == 0 {
                coverage.never_entered.push((
                    function.name.clone(),
                    function.file.clone(),
                    function.edges.len(),
                ));
            }
        }
        coverage
            .never_entered
            .sort_by_key(|(.., edges)| Reverse(*edges));
        coverage.never_entered.truncate(LISTED_FUNCTIONS);
        coverage
    }
}

fn random(seed: u64, number: u64) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(number);
    random
}

/// The lineage of case `number`. Later kept cases are likelier parents, as they have been varied less.
pub fn lineage(kept: &[Lineage], seed: u64, number: u64) -> Lineage {
    let mut random = random(!seed, number);
    if kept.is_empty() || random.random_ratio(1, FRESH_ONE_IN) {
        return vec![number];
    }
    let parent = &kept[random
        .random_range(0..kept.len())
        .max(random.random_range(0..kept.len()))];
    parent
        .iter()
        .take(LONGEST_LINEAGE - 1)
        .copied()
        .chain([number])
        .collect()
}

/// A variation changes some of the generator's bytes, and so some statements; or adds statements; or mutates the MIR.
pub fn case(plan: &Plan, config: &Config, setup: &Setup, lineage: &[u64]) -> Module {
    let (seed, is_free) = (plan.settings.seed, plan.allows_unusual(setup));
    let (mut config, largest) = (config.clone(), config.size * MOST_GROWTH);
    let bytes_for = |size: usize| size * BYTES_PER_INSTRUCTION + 512;
    let mut bytes = vec![0; bytes_for(largest)];
    random(seed, lineage[0]).fill(&mut bytes[..]);
    let mut mutations = Vec::new();
    for &number in &lineage[1..] {
        let mut random = random(seed, number);
        match random.random_range(0..6) {
            0 | 1 => mutations.push(number),
            2 if config.size < largest => config.size = largest.min(config.size.div_ceil(2) * 3),
            _ => {
                for _ in 0..random.random_range(1..=8) {
                    // Few cases use more than the first half.
                    let at = random.random_range(0..bytes_for(config.size) / 2);
                    let length = random.random_range(1..=8);
                    random.fill(&mut bytes[at..at + length]);
                }
            }
        }
    }
    let config = &config;
    let mut decisions = Unstructured::new(&bytes);
    let generated = match is_free {
        true => Some(generate::generate(config, &mut decisions)),
        false => generate::generate_usual(config, setup.first_pass(), &mut decisions),
    };
    let generated = generated
        .unwrap_or_else(|| generate::seeded_usual(config, setup.first_pass(), seed, lineage[0]));
    let options = mutate::Options {
        verify: setup.verify_options(),
        stage: Some(config.stage),
        ..Default::default()
    };
    let is_fit = |mutant: &Module| {
        setup.unmet_expectation(mutant).is_none()
            && (is_free || setup.unusual(mutant).names().is_empty())
    };
    mutations.into_iter().fold(
        generate::module_of(vec![generated.function]),
        |module, number| {
            let mutant =
                mutate::seeded(&module, &options, seed, number).map(|mutant| mutant.module);
            mutant.filter(is_fit).unwrap_or(module)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_are_counted_by_file_whatever_their_counts() {
        let function = |name: &str, file: &str, edges| Instrumented {
            name: name.to_owned(),
            file: file.to_owned(),
            edges,
        };
        let functions = [
            function("join", "A.cpp", 0..3),
            function("split", "A.cpp", 3..9),
            function("push", "vector.h", 9..99),
        ];
        let mut seen = Seen::default();
        assert!(seen.add(&[0, 2 * FEATURES_PER_EDGE + 1]) && !seen.add(&[0]) && seen.add(&[3]));
        let coverage = Coverage::of(&functions, &seen);
        assert_eq!(
            (
                coverage.files.len(),
                coverage.files["A.cpp"].reached,
                coverage.files["A.cpp"].all
            ),
            (1, 2, 9)
        );
        assert_eq!(
            coverage.never_entered,
            [("split".to_owned(), "A.cpp".to_owned(), 6)]
        );
    }
}
