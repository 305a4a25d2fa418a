//! Judges a subject after each of its passes.
//!
//! - An *oracle* is one check of a step: the verifier, the pass's contract, meaning, or debug invariance.
//! - A *verdict* is what the oracles together say of a step. That on a case is the weakest of its steps'.
//! - A *waiver* lets a subject off a verdict for a stated reason, and is counted.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

pub mod audit;
mod cases;
mod change;
mod debug;
mod effect;
pub mod execute;
pub mod programs;
pub mod replay;
mod steps;
mod verdict;
mod waivers;

pub use cases::{Judgement, PassEffect, ill_formedness, judge, judge_one, judge_with};
pub use debug::DEBUG_INVARIANCE;
pub use mirfuzz_subject::{Error, Failure, Kind, Reason, Signature};
pub use steps::{StepJudge, StepJudgement};
pub use verdict::{Verdict, conclusion};
pub use waivers::{Waiver, Waivers};

/// What is checked besides the verifier and the contracts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checks {
    pub meaning: bool,
    pub debug_invariance: bool,
    /// If off, llc's last output is compared with its input, and only a failure is traced pass by
    /// pass. That saves a process for each pass, and misses what a later pass hides.
    pub every_pass: bool,
    /// Fill [`Judgement::effects`].
    pub effects: bool,
    /// No pass is blamed for what it makes of input in a form that it does not take. With this on, it is
    /// not for crashing or hanging on that either, nor is GlobalISel for giving up.
    pub excuses_crashes: bool,
    /// Check that the input is well-formed. Off for cases that are made so.
    pub input: bool,
}

impl Default for Checks {
    fn default() -> Self {
        Self {
            meaning: true,
            debug_invariance: true,
            every_pass: true,
            effects: false,
            excuses_crashes: false,
            input: true,
        }
    }
}
