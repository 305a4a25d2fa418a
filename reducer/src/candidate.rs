//! From a chunk of a step to a case that is worth a test.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use mirfuzz_edit::Repair;
use mirfuzz_ir::{Function, Module};
use mirfuzz_verify::contract::unmet_expectation;
use mirfuzz_verify::contract::unusual::Census;
use mirfuzz_verify::{self as verify, Rule};

use crate::cost::Cost;
use crate::references::names_missing_block;
use crate::{Options, ReductionStep, call_frames, usual};

/// How often a candidate is mended. Each time may lay bare one more COPY in a chain.
const MENDINGS: usize = 8;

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
    /// Empty unless the case has to stay usual.
    unusual: Census,
}

pub(crate) struct Builder<'a> {
    options: &'a Options,
    /// For each of the input's functions, by name: a repair that spares its flaws, and one that does not.
    repairs: BTreeMap<String, [Repair; 2]>,
    /// The input has the form that the first pass expects.
    keeps_form: bool,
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
            keeps_form: has_form(input, options),
        }
    }

    pub fn measure(&self, module: Module) -> Case {
        let (cost, fingerprint) = cost_and_fingerprint(&module);
        let (violations, unusual) = (self.violations(&module), self.census(&module));
        Case {
            module,
            standing: Standing {
                cost,
                fingerprint,
                violations,
                unusual,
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
        let repair = |function: &mut Function| {
            let [sparing, thorough] = &self.repairs[&function.name];
            let is_known_sound = !is_flawed && function.target().is_some();
            if is_known_sound { thorough } else { sparing }.apply(function);
        };
        if !keeps_flaws {
            to_repair
                .into_iter()
                .for_each(|position| repair(&mut module.functions[position]));
        }
        let unusual = self.keep_usual(&mut module, best, repair)?;
        let (cost, fingerprint) = cost_and_fingerprint(&module);
        let is_smaller = cost < best.standing.cost;
        if !(is_smaller || is_flawed) || !is_new(fingerprint) {
            return None;
        }
        let violations = self.violations(&module);
        let sound = no_worse(&violations, &best.standing.violations)
            && (is_smaller || violations != best.standing.violations)
            && (!self.keeps_form || has_form(&module, self.options))
            && !module.functions.iter().any(names_missing_block)
            && call_frames::mismatches(&module) <= call_frames::mismatches(&best.module);
        sound.then_some(Case {
            module,
            standing: Standing {
                cost,
                fingerprint,
                violations,
                unusual,
            },
        })
    }

    fn census(&self, module: &Module) -> Census {
        if self.options.stays_usual {
            Census::of(module, self.options.first_pass.as_deref())
        } else {
            Census::default()
        }
    }

    /// Mends `module` until it is no more unusual than `best`, and gives its census.
    fn keep_usual(
        &self,
        module: &mut Module,
        best: &Case,
        repair: impl Fn(&mut Function),
    ) -> Option<Census> {
        for _ in 0..MENDINGS {
            let census = self.census(module);
            if census.is_within(&best.standing.unusual) {
                return Some(census);
            }
            // Steps keep the order of the functions.
            let mut earlier = best.module.functions.iter();
            let mut changed = false;
            for function in &mut module.functions {
                let before = earlier.find(|before| before.name == function.name)?;
                if usual::mend(function, before, self.options.first_pass.as_deref()) {
                    repair(function);
                    changed = true;
                }
            }
            changed.then_some(())?;
        }
        None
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

fn has_form(module: &Module, options: &Options) -> bool {
    let mut functions = module.functions.iter();
    let pass = options.first_pass.as_deref();
    pass.is_none_or(|pass| functions.all(|function| unmet_expectation(pass, function).is_none()))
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
