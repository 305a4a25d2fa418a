//! Shrinks a failing case together with its command.
//!
//! The first run shows what has to be held. Then the guilty pass is isolated, so that the reducer
//! starts from the MIR just before it; and passes and flags are cut again once the case is small.

mod goal;
mod predicate;
pub mod program;
pub mod script;
mod shorten;

use std::cell::RefCell;
use std::ops::ControlFlow;

use mirfuzz_ir::Module;
use mirfuzz_oracle::{Failure, Signature};
use mirfuzz_reducer::{Completion, Progress};
use mirfuzz_subject::{self as subject, Setup, SharedSubject};

pub use goal::Goal;
use goal::Held;
use predicate::Tester;

pub enum Input {
    Mir(Module),
    /// The text of an LLVM IR file. llc turns it into MIR first.
    Ir(String),
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Its `verify` and `cheap_rejections` are set from the setup.
    pub reducer: mirfuzz_reducer::Options,
    /// How many tests run at once. The result does not depend on it.
    pub jobs: usize,
    pub goal: Goal,
    /// Subjects that must accept every candidate and not fail on it, with the same passes and flags.
    pub must_pass: Vec<SharedSubject>,
    /// No edit adds what instruction selection never emits, so that what is left of it is needed.
    /// The result may be a little larger, and a large case shrinks more slowly.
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
    /// The input is interesting. A text may be matched without any failure.
    Learnt(Option<&'a Signature>),
    /// [`Progress::best`] is interesting under this setup.
    Progress(&'a Progress<'a>, &'a Setup),
    /// A candidate failed in a way not met before.
    OtherFailure {
        module: &'a Module,
        setup: &'a Setup,
        failure: &'a Failure,
    },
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
    /// Whether the first pass gets the form that it expects. A smaller case must keep that.
    fn has_form(&self) -> bool {
        self.setup.unmet_expectation(&self.module).is_none()
    }
}

pub fn minimise(
    setup: &Setup,
    input: Input,
    options: &Options,
    events: &mut dyn FnMut(Event<'_>) -> ControlFlow<()>,
) -> Result<Minimised, Error> {
    let mut case = match input {
        Input::Mir(module) => Case {
            setup: setup.clone(),
            module,
        },
        Input::Ir(text) => shorten::lower(setup, &text, &options.goal)?,
    };
    let (mut held, first) = Held::learn(&case, &options.goal)?;
    held.must_pass.clone_from(&options.must_pass);
    let mut session = Session {
        options,
        events,
        tests: 0,
        end: Completion::Stopped,
    };
    let mut failure = None;
    if (session.events)(Event::Learnt(
        first.as_ref().map(|failure| &failure.signature),
    ))
    .is_continue()
    {
        match session.shrink(&mut case, &mut held) {
            Ok(last) => failure = last,
            Err(error) if error.is_stop() => session.end = Completion::Stopped,
            Err(error) => return Err(error.into()),
        }
    }
    let failure = failure.or(first.filter(|_| session.end == Completion::Stopped));
    case.setup.stamp(
        &mut case.module,
        failure.as_ref().map(|failure| &failure.signature),
    );
    Ok(Minimised {
        module: case.module,
        setup: case.setup,
        failure,
        tests: session.tests,
        end: session.end,
    })
}

struct Session<'a> {
    options: &'a Options,
    events: &'a mut dyn FnMut(Event<'_>) -> ControlFlow<()>,
    tests: u64,
    end: Completion,
}

impl Session<'_> {
    /// `case` is the best so far, however this ends. Gives its failure.
    fn shrink(
        &mut self,
        case: &mut Case,
        held: &mut Held,
    ) -> Result<Option<Failure>, subject::Error> {
        shorten::passes(case, held)?;
        shorten::flags(case, held, false)?;
        let start = case.clone();
        loop {
            self.reduce(case, held)?;
            if self.end == Completion::Stopped {
                return Ok(None);
            }
            if shorten::passes(case, held)? && self.end == Completion::Minimal {
                continue;
            }
            shorten::flags(case, held, true)?;
            match held.check(case)? {
                Some(seen) => return Ok(seen.failure),
                // A shortcut misled the reducer: a batch, or the short time limit of a hang.
                None if held.take_care() => *case = start.clone(),
                // Only a flaky failure gets here. What was checked twice is the last safe result.
                None => {
                    *case = start;
                    self.end = Completion::Stopped;
                    return Ok(None);
                }
            }
        }
    }

    fn reduce(&mut self, case: &mut Case, held: &Held) -> Result<(), subject::Error> {
        let options = mirfuzz_reducer::Options {
            verify: case.setup.verify_options(),
            cheap_rejections: held.shares_processes(&case.setup),
            max_tests: self
                .options
                .reducer
                .max_tests
                .map(|budget| budget.saturating_sub(self.tests)),
            ..self.options.reducer.clone()
        };
        let others = RefCell::new(Vec::new());
        let mut tester = Tester::new(case, held, self.options, &others);
        let (events, earlier, setup) = (&mut self.events, self.tests, &case.setup);
        let mut is_first = true;
        let reduction = mirfuzz_reducer::reduce(
            case.module.clone(),
            &mut tester,
            &options,
            &mut |progress| {
                for (module, failure) in others.take() {
                    events(Event::OtherFailure {
                        module: &module,
                        setup,
                        failure: &failure,
                    })?;
                }
                // The setup may be new, and the best case with it.
                let improved = std::mem::take(&mut is_first) || progress.improved;
                events(Event::Progress(
                    &Progress {
                        tests: earlier + progress.tests,
                        improved,
                        ..*progress
                    },
                    setup,
                ))
            },
        );
        let error = tester.into_error();
        (case.module, self.end) = (reduction.module, reduction.end);
        self.tests += reduction.tests;
        error.map_or(Ok(()), Err)
    }
}
