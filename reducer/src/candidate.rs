//! From a chunk of a step to a case that is worth a test.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use mirfuzz_edit::Repair;
use mirfuzz_ir::Module;
use mirfuzz_verify::{self as verify, Rule};

use crate::cost::Cost;
use crate::references::names_missing_block;
use crate::{Options, ReductionStep, call_frames};

pub(crate) struct Case {
    pub module: Module,
    pub standing: Standing,
}

pub(crate) struct Standing {
    cost: Cost,
    /// A hash of the text.
    pub fingerprint: u64,
    /// How often each rule is broken.
    violations: BTreeMap<Rule, usize>,
}

pub(crate) struct Builder<'a> {
    options: &'a Options,
    /// For each of the input's functions, by name: a repair that spares its flaws, and one that does not.
    repairs: BTreeMap<String, [Repair; 2]>,
}

impl<'a> Builder<'a> {
    pub fn new(input: &Module, options: &'a Options) -> Self {
        let repairs = input.functions.iter().map(|function| {
            let sparing = Repair::for_edits_of(function);
            (function.name.clone(), [sparing.clone(), sparing.thorough()])
        });
        Self {
            options,
            repairs: repairs.collect(),
        }
    }

    pub fn measure(&self, module: Module) -> Case {
        let (cost, fingerprint) = cost_and_fingerprint(&module);
        let violations = self.violations(&module);
        Case {
            module,
            standing: Standing {
                cost,
                fingerprint,
                violations,
            },
        }
    }

    /// `None` unless the edit gives a new case that is as well-formed as `best`, and smaller or better formed.
    pub fn build(
        &self,
        best: &Case,
        step: &ReductionStep,
        sites: Range<usize>,
        is_new: impl Fn(u64) -> bool,
    ) -> Option<Case> {
        let mut module = best.module.clone();
        let to_repair = step.apply(&mut module, sites, self.options);
        // A repair also mends what was wrong before, and the failure may depend on just that.
        let is_flawed = !best.standing.violations.is_empty();
        let keeps_flaws = is_flawed
            && !to_repair.is_empty()
            && !self.options.cautious
            && module
                .functions
                .iter()
                .all(|function| function.target().is_some())
            && no_worse(&self.violations(&module), &best.standing.violations);
        if !keeps_flaws {
            for position in to_repair {
                let function = &mut module.functions[position];
                let [sparing, thorough] = &self.repairs[&function.name];
                let is_known_sound = !is_flawed && function.target().is_some();
                if is_known_sound { thorough } else { sparing }.apply(function);
            }
        }
        let (cost, fingerprint) = cost_and_fingerprint(&module);
        let is_smaller = cost < best.standing.cost;
        if !(is_smaller || is_flawed) || !is_new(fingerprint) {
            return None;
        }
        let violations = self.violations(&module);
        let sound = no_worse(&violations, &best.standing.violations)
            && (is_smaller || violations != best.standing.violations)
            && !module.functions.iter().any(names_missing_block)
            && call_frames::mismatches(&module) <= call_frames::mismatches(&best.module);
        sound.then_some(Case {
            module,
            standing: Standing {
                cost,
                fingerprint,
                violations,
            },
        })
    }

    fn violations(&self, module: &Module) -> BTreeMap<Rule, usize> {
        let options = verify::Options {
            strict: true,
            ..self.options.verify
        };
        let mut counts = BTreeMap::new();
        for function in &module.functions {
            for violation in verify::verify(function, &options).violations {
                *counts.entry(violation.rule).or_default() += 1;
            }
        }
        counts
    }
}

fn no_worse(new: &BTreeMap<Rule, usize>, old: &BTreeMap<Rule, usize>) -> bool {
    new.iter()
        .all(|(rule, count)| old.get(rule).is_some_and(|before| count <= before))
}

fn cost_and_fingerprint(module: &Module) -> (Cost, u64) {
    let text = module.to_string();
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    (Cost::of(module, &text), hasher.finish())
}
