//! Shrinks a failing case together with its command.
//!
//! - The *goal* says what makes a case interesting. The first run turns it into what is *held*.
//! - A *baseline* is a subject that must get every candidate right.
//! - A *draft* is the best case so far, as the text of a file.
//! - A [`Job`] is a user's file, with a script, a function or commands to say what is interesting.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

mod baseline;
mod goal;
mod job;
pub mod llvm_ir;
mod predicate;
mod pressure;
pub mod program;
pub mod script;
mod session;
mod shorten;

use std::ops::ControlFlow;

use mirfuzz_ir::{Module, ParseError};
use mirfuzz_oracle::Failure;
use mirfuzz_reducer::{Completion, Progress, instruction_count};
use mirfuzz_subject::{self as subject, Setup, SharedSubject};

pub use goal::Goal;
pub use job::{Job, Language};
pub use session::minimise;

pub enum Input {
    Mir(Module),
    /// The text of an LLVM IR file. llc turns it into MIR first.
    Ir(String),
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Its steps and its limits count. The rest is set from the setup and the fields below.
    pub reducer: mirfuzz_reducer::Options,
    /// How many tests run at once. The result does not depend on it.
    pub jobs: usize,
    pub goal: Goal,
    /// The baselines. They run the same passes with the same flags.
    pub must_pass: Vec<SharedSubject>,
    /// No edit adds what the pipeline never hands to the first pass, so that what is left of it is
    /// needed. The result may be a little larger.
    pub stays_usual: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            reducer: mirfuzz_reducer::Options::default(),
            jobs: 1,
            goal: Goal::FirstFailure,
            must_pass: Vec::new(),
            stays_usual: false,
        }
    }
}

pub enum Event<'a> {
    /// Something that the user should know, such as what is held.
    Note(&'a str),
    Progress {
        step: &'a str,
        tests: u64,
        /// Only if it is new.
        draft: Option<Draft>,
    },
    /// A candidate failed in a way not met before.
    OtherFailure {
        module: &'a Module,
        setup: &'a Setup,
        failure: &'a Failure,
    },
}

/// A break stops the reduction.
pub type Events<'a> = dyn FnMut(Event<'_>) -> ControlFlow<()> + 'a;

impl<'a> Event<'a> {
    fn of(progress: &Progress<'a>, draft: impl FnOnce(&Module) -> Draft) -> Self {
        Self::Progress {
            step: progress.step,
            tests: progress.tests,
            draft: progress.improved.then(|| draft(progress.best)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Draft {
    pub text: String,
    /// Its instructions and its blocks; `None` for LLVM IR.
    pub size: Option<(usize, usize)>,
}

impl Draft {
    fn new(module: &Module, text: String) -> Self {
        let blocks = module
            .functions
            .iter()
            .map(|function| function.blocks.len());
        let size = Some((instruction_count(module), blocks.sum()));
        Self { text, size }
    }

    fn of(module: &Module) -> Self {
        Self::new(module, module.to_string())
    }
}

/// How a [`Job`] ends.
#[derive(Clone, Debug)]
pub struct Reduced {
    pub draft: Draft,
    pub tests: u64,
    pub end: Completion,
}

#[derive(Clone, Debug)]
pub struct Minimised {
    /// It starts with the RUN and MIRFUZZ lines of `setup`.
    pub module: Module,
    pub setup: Setup,
    /// How it fails. After a stop, this is how the input failed.
    pub failure: Option<Failure>,
    pub tests: u64,
    pub end: Completion,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Subject(#[from] subject::Error),
    #[error(transparent)]
    Script(#[from] script::Error),
    #[error(transparent)]
    Tool(#[from] llvm_ir::ToolError),
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("the input holds no machine function")]
    NoFunction,
    #[error("LLVM IR needs an llc: give `-- llc ARGS`, or use llvm-reduce with the script")]
    NeedsLlc,
    #[error("the input is not interesting: {0}")]
    NotInteresting(String),
    #[error(
        "the input is interesting on the first run and not on the second; a flaky failure cannot be reduced"
    )]
    Flaky,
    #[error("an empty function is interesting too, so the test does not depend on the input")]
    EmptyIsInteresting,
    #[error("cannot turn the LLVM IR into MIR that shows the failure: {0}")]
    Lowering(String),
}

/// An input and a command that are interesting together.
#[derive(Clone)]
struct Case {
    setup: Setup,
    module: Module,
}

impl Case {
    /// `module` may be llc's output, which llc does not always read back as it is.
    fn new(setup: Setup, mut module: Module) -> Self {
        for function in &mut module.functions {
            mirfuzz_edit::spell_implicit_operands(function);
        }
        Self { setup, module }
    }

    /// Goes over to the plain subject. False if it has that already.
    fn turn_plain(&mut self) -> bool {
        let plain = self.setup.subject.plain();
        plain.map(|plain| self.setup.subject = plain).is_some()
    }

    /// Whether the first pass gets the form that it expects. A smaller case must keep that.
    fn has_form(&self) -> bool {
        self.setup.unmet_expectation(&self.module).is_none()
    }
}
