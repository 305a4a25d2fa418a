//! What comes of running a case.

use std::fmt;

use mirfuzz_ir::{Function, InstRef, Module};
use mirfuzz_passes::Counters;

use super::{Signature, generalise};

/// All that a report needs.
#[derive(Clone, Debug)]
pub struct Failure {
    pub signature: Signature,
    /// What the subject printed, or what the oracle found.
    pub message: String,
    /// For wrong code: inputs, path, values and the lane diagram.
    pub witness: Option<String>,
    /// For wrong code: the instructions compute the right value, and only flags or live-in lists disown it.
    pub only_liveness: bool,
    /// For wrong code: the instructions on the value's way, in `before` and in `after`.
    pub trails: [Vec<InstRef>; 2],
    /// For a wrong run: the instructions and intrinsics of the LLVM IR, but for the common ones.
    pub operations: Vec<String>,
    /// The guilty pass's input. If llc stops inside a range of passes, this is the range's input.
    pub before: Option<Function>,
    /// Its output, if it printed one.
    pub after: Option<Function>,
    /// The subject stopped by itself, so that no oracle is needed to see the failure.
    pub by_subject: bool,
}

impl Failure {
    pub fn of_subject(signature: Signature, message: String) -> Self {
        Self {
            signature,
            message,
            witness: None,
            only_liveness: false,
            trails: Default::default(),
            operations: Vec::new(),
            before: None,
            after: None,
            by_subject: true,
        }
    }
}

/// Why a case has no verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    OutOfRegisters,
    /// The subject does not take the input, for this reason.
    Rejected(String),
    /// The case fails, but lacks the form that the pass expects. This is the name of that promise.
    WrongForm(&'static str),
    /// llc printed something that is not MIR.
    Unreadable(String),
    /// llc ran to the end of its pipeline without a complaint, and assembly cannot be judged.
    Assembly,
    /// The output is valid, and nobody can tell whether it means the same. This is the reason's name.
    Meaning(&'static str),
    /// The output differs, in a way that rests on an opcode which the pass may know more of. This is the witness.
    Suspect(String),
    /// The input breaks this rule, so nothing that a pass makes of it is right or wrong.
    IllFormed(String),
    /// Something outside ended the subject: a signal, or a full disk.
    Disturbed(String),
}

impl Reason {
    /// A kebab-case name to count by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::OutOfRegisters => "out-of-registers",
            Self::Rejected(_) => "input-rejected",
            Self::WrongForm(_) => "input-in-wrong-form",
            Self::Unreadable(_) => "output-unreadable",
            Self::Assembly => "output-is-assembly",
            Self::Meaning(name) => name,
            Self::Suspect(_) => "suspect",
            Self::IllFormed(_) => "input-ill-formed",
            Self::Disturbed(_) => "disturbed",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(why)
            | Self::Unreadable(why)
            | Self::IllFormed(why)
            | Self::Disturbed(why) => write!(out, "{}: {why}", self.name()),
            Self::WrongForm(promise) => write!(out, "{}: {promise}", self.name()),
            _ => out.write_str(self.name()),
        }
    }
}

/// Why a case did not reach the end of its passes.
#[derive(Clone, Debug)]
pub enum Halt {
    Failed(Box<Failure>),
    Inconclusive(Reason),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

impl From<Reason> for Halt {
    fn from(reason: Reason) -> Self {
        Self::Inconclusive(reason)
    }
}

#[derive(Clone, Debug)]
pub struct Run {
    pub output: Result<Module, Halt>,
    /// Only the built-in passes count what they do.
    pub counters: Option<Box<Counters>>,
    /// With coverage: each edge that the case took, times [`crate::FEATURES_PER_EDGE`], plus about the logarithm of how often.
    pub features: Vec<u32>,
}

/// One function on its way through one pass.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// The position in the batch.
    pub case: usize,
    pub pass: &'a str,
    /// Other passes ran too, and `pass` is only the last.
    pub spans_passes: bool,
    /// What the process read, if earlier passes ran in it. Their analyses may know more than `before` shows.
    pub source: Option<&'a Function>,
    pub before: &'a Function,
    pub after: &'a Function,
}

/// Sees each step of a case in order. An error ends that case.
pub type Watch<'a> = dyn FnMut(&Step<'_>) -> Result<(), Halt> + 'a;

/// What a subject makes of one case, without any oracle.
#[derive(Clone, Debug)]
pub struct Reply {
    pub end: Result<(), Halt>,
    pub stdout: String,
    pub stderr: String,
    /// The function that it stopped in.
    pub function: Option<String>,
}

impl Reply {
    pub(crate) fn printed(stdout: String) -> Self {
        Self {
            end: Ok(()),
            stdout,
            stderr: String::new(),
            function: None,
        }
    }

    /// Equal for ends that count as the same.
    pub(crate) fn identity(&self) -> String {
        match &self.end {
            Ok(()) => String::new(),
            Err(Halt::Failed(failure)) => failure.signature.to_string(),
            Err(Halt::Inconclusive(reason)) => generalise(&reason.to_string()),
        }
    }
}
