//! A delta reducer for MIR. It knows a [`Predicate`], and no compiler.
//!
//! - A *step* is one kind of edit, and a *site* one place where it applies. A *chunk* is a run of
//!   sites that are edited together.
//! - A *candidate* is the best case so far, with one chunk edited and its liveness repaired. It is
//!   *interesting* if it still shows the failure.
//! - A *batch* is the candidates that a sequential run would test next if none were interesting.
//!
//! A [`ReductionStep`] only proposes edits. The engine tests a candidate only if it is smaller, new,
//! and breaks no rule that the best case so far keeps. The result depends on the input, the
//! [`Options`] and the predicate's answers alone: never on timing, nor on how many candidates are
//! tested at once.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

mod call_frames;
mod candidate;
mod cost;
mod engine;
mod llvm_ir;
mod references;
mod schedule;
mod speculation;
mod steps;
mod sweep;
mod syntax;
mod usual;

use mirfuzz_ir::Module;
use mirfuzz_verify as verify;

pub use engine::reduce;
pub use steps::{ReductionStep, STEPS, emptied};

/// Says which candidates still show the failure.
pub trait Predicate: Sync {
    /// The candidates are alternatives, best first. Those after the answer do not matter, and once
    /// `is_outdated` says so, none does.
    fn first_interesting(&self, candidates: &[Module], is_outdated: &dyn Fn() -> bool) -> Answer;

    /// How many candidates of about this many instructions one call takes cheaply.
    fn capacity(&self, _instructions: usize) -> usize {
        1
    }

    /// Whether a call takes longer than it takes to start a thread.
    fn is_worth_a_thread(&self, _instructions: usize) -> bool {
        true
    }
}

impl<F: Fn(&Module) -> bool + Sync> Predicate for F {
    fn first_interesting(&self, candidates: &[Module], _: &dyn Fn() -> bool) -> Answer {
        candidates
            .iter()
            .position(self)
            .map_or(Answer::None, Answer::Interesting)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The position of the first interesting candidate.
    Interesting(usize),
    None,
    /// Ends the reduction. A predicate that failed keeps its error.
    Stop,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The steps that may run. Their order is always that of [`STEPS`].
    pub steps: Vec<&'static ReductionStep>,
    /// Ends the reduction after this many tests, counted as in [`Progress::tests`].
    pub max_tests: Option<u64>,
    /// How often the full list of steps may run.
    pub max_rounds: Option<u32>,
    pub patience: Option<Patience>,
    /// How many calls of the predicate may run at once.
    pub jobs: usize,
    /// The pass that gets the case. If the input has the form that it expects, so has every candidate.
    pub first_pass: Option<String>,
    /// No candidate has more of anything that the pipeline never hands to that pass than the best case has.
    pub stays_usual: bool,
    /// Without embedded IR, rejections cost far less than acceptances, as when a failure ends a batch of llc's.
    /// The engine then tries more chunks, to succeed with fewer and larger ones.
    pub cheap_rejections: bool,
    /// The predicate would not notice a file that llc rejects, so edits that only llc can judge are left out.
    pub cautious: bool,
    /// How candidates are verified. The strict rules always apply.
    pub verify: verify::Options,
}

/// When to give up on a large case, for a caller that has other ways to make it shrink.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// How many tests it may take to remove a quarter of the instructions. The opening round is free.
    pub tests: u64,
    pub above_instructions: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            steps: STEPS.iter().collect(),
            max_tests: None,
            max_rounds: None,
            patience: None,
            jobs: 1,
            first_pass: None,
            stays_usual: false,
            cheap_rejections: false,
            cautious: false,
            verify: verify::Options::default(),
        }
    }
}

/// Reported after every batch.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub best: &'a Module,
    /// Whether `best` is new.
    pub improved: bool,
    pub step: &'static str,
    /// The answers used so far. Those after the first interesting candidate of a batch do not count.
    pub tests: u64,
}

#[derive(Clone, Debug)]
pub struct Reduction {
    pub module: Module,
    pub tests: u64,
    pub end: Completion,
}

/// Why a reduction ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// No single edit of any step leaves an interesting case.
    Minimal,
    /// [`Options::max_tests`] or [`Options::max_rounds`] was reached.
    Budget,
    /// [`Options::patience`] ran out.
    Stalled,
    /// The predicate or the progress callback asked for it.
    Stopped,
}

/// The instructions of all functions, bundle headers included.
pub fn instruction_count(module: &Module) -> usize {
    module
        .functions
        .iter()
        .map(|function| function.inst_count())
        .sum()
}
