//! The conditions that are known to hold on a path, as a tree whose root knows nothing.

use rustc_hash::FxHashMap;

use super::terms::{Term, Terms};
use crate::rows::Binary;

/// How many of the latest conditions are consulted.
const REACH: usize = 24;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Known(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fact {
    earlier: Known,
    condition: Term,
    truth: bool,
}

#[derive(Default)]
pub struct Facts {
    all: Vec<Fact>,
    ids: FxHashMap<Fact, Known>,
}

impl Facts {
    pub fn add(&mut self, terms: &Terms, earlier: Known, condition: Term, truth: bool) -> Known {
        if condition.is_undefined() || terms.value(condition).is_some() {
            return earlier;
        }
        let (condition, inverted) = terms.split(condition, Binary::Xor);
        let fact = Fact {
            earlier,
            condition,
            truth: truth != (inverted == 1),
        };
        *self.ids.entry(fact).or_insert_with(|| {
            self.all.push(fact);
            Known(self.all.len() as u32)
        })
    }

    fn fact(&self, known: Known) -> Option<&Fact> {
        self.all.get((known.0 as usize).checked_sub(1)?)
    }

    /// Conditions with their truth, the latest first.
    pub fn latest(&self, known: Known) -> impl Iterator<Item = (Term, bool)> {
        let facts = std::iter::successors(self.fact(known), |fact| self.fact(fact.earlier));
        facts.take(REACH).map(|fact| (fact.condition, fact.truth))
    }

    pub fn truth(&self, terms: &Terms, known: Known, condition: Term) -> Option<bool> {
        if let Some(value) = terms.value(condition) {
            return Some(value == 1);
        }
        let (condition, inverted) = terms.split(condition, Binary::Xor);
        let (_, truth) = self.latest(known).find(|fact| fact.0 == condition)?;
        Some(truth != (inverted == 1))
    }

    /// What all know, including a last condition that each has learnt for itself.
    pub fn merged(&mut self, terms: &Terms, all: &[Known]) -> Known {
        let shared = all
            .iter()
            .copied()
            .reduce(|a, b| self.shared(a, b))
            .unwrap_or_default();
        let last = |&known: &Known| self.latest(known).next().filter(|_| known != shared);
        match all
            .first()
            .and_then(last)
            .filter(|&fact| all.iter().all(|it| last(it) == Some(fact)))
        {
            Some((condition, truth)) => self.add(terms, shared, condition, truth),
            None => shared,
        }
    }

    /// What both know.
    pub fn shared(&self, mut a: Known, mut b: Known) -> Known {
        while a != b {
            let later = if a.0 > b.0 { &mut a } else { &mut b };
            *later = self
                .fact(*later)
                .map_or_else(Known::default, |fact| fact.earlier);
        }
        a
    }
}
