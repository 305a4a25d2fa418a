//! LLVM IR as the input: lowered to MIR for the reducer, or kept as IR and reduced by llvm-reduce.

mod lower;
mod tools;

use std::path::Path;

use mirfuzz_reducer::Completion;
use mirfuzz_subject::{self as subject, Setup};

use crate::baseline::Baseline;
use crate::goal::Held;
use crate::{Draft, Error, Event, Events, Options, Reduced, shorten};
pub(crate) use lower::lower;
pub use tools::{ToolError, disassemble};

/// What makes a text of LLVM IR interesting.
struct IrTest {
    held: Held,
    /// It takes an oracle to see the failure.
    needs_oracle: bool,
    /// They compile the IR themselves: MIR does not carry over between releases.
    baselines: Vec<Baseline>,
}

impl IrTest {
    fn learn(setup: &Setup, text: &str, options: &Options) -> Result<Self, Error> {
        let reply = setup.subject.compile(setup, text)?;
        let by_reply = Held::of_reply(setup, &options.goal, &reply, text)?;
        let needs_oracle = by_reply.is_none();
        let held = by_reply.map_or_else(|| lower::learn_verdict(setup, text), Ok)?;
        let baselines = options
            .must_pass
            .iter()
            .map(|it| Baseline::for_replies(it, &held));
        let test = Self {
            baselines: baselines.collect(),
            held,
            needs_oracle,
        };
        if let Some(baseline) = test.failing_baseline(setup, text)? {
            return Err(baseline.refusal("it stops on the IR, or shows the same failure"));
        }
        if !test.holds(setup, text)? {
            return Err(Error::Flaky);
        }
        if !needs_oracle && test.shows_failure(setup, "")? {
            return Err(Error::EmptyIsInteresting);
        }
        Ok(test)
    }

    fn shows_failure(&self, setup: &Setup, text: &str) -> Result<bool, subject::Error> {
        if self.needs_oracle {
            return lower::judged_case(setup, text)?
                .map_or(Ok(false), |case| self.held.holds(&case));
        }
        match setup.subject.compile(setup, text) {
            Err(subject::Error::Refused { .. }) => Ok(false),
            reply => Ok(self.held.wants(&reply?)),
        }
    }

    fn failing_baseline(
        &self,
        setup: &Setup,
        text: &str,
    ) -> Result<Option<&Baseline>, subject::Error> {
        for baseline in &self.baselines {
            if !baseline.compiles(setup, text)?
                || (self.needs_oracle && self.shows_failure(&baseline.setup(setup), text)?)
            {
                return Ok(Some(baseline));
            }
        }
        Ok(None)
    }

    fn holds(&self, setup: &Setup, text: &str) -> Result<bool, subject::Error> {
        Ok(self.shows_failure(setup, text)? && self.failing_baseline(setup, text)?.is_none())
    }
}

/// Shrinks LLVM IR with `program`, or with the llvm-reduce that goes with the setup's llc.
///
/// The result starts with its RUN line. It shows the same failure, but may have undefined behaviour.
pub fn reduce(
    setup: &Setup,
    text: &str,
    options: &Options,
    program: Option<&Path>,
    events: &mut Events<'_>,
) -> Result<Reduced, Error> {
    let test = IrTest::learn(setup, text, options)?;
    let program = program.map_or_else(
        || tools::find("llvm-reduce", &*setup.subject),
        |it| Ok(it.to_owned()),
    )?;
    _ = events(Event::Note(&format!("holding: {}", test.held)));
    let (mut best, mut tests) = (text.to_owned(), 0);
    let mut ending = Ok(Completion::Stopped);
    let output = tools::run_llvm_reduce(&program, text, &mut |candidate| {
        if options.reducer.max_tests.is_some_and(|most| tests >= most) {
            ending = Ok(Completion::Budget);
            return None;
        }
        let holds = test
            .holds(setup, candidate)
            .map_err(|error| ending = Err(error))
            .ok()?;
        tests += 1;
        if holds {
            candidate.clone_into(&mut best);
        }
        let (step, draft) = (
            "llvm-reduce",
            holds.then(|| with_run_line(setup, candidate)),
        );
        events(Event::Progress { step, tests, draft }).continue_value()?;
        Some(holds)
    })?;
    let end = match (output, ending) {
        (Some(output), _) if output.succeeded() => Completion::Minimal,
        (Some(output), _) if best == text => return Err(tools::failure(&program, &output).into()),
        (Some(output), _) => {
            _ = events(Event::Note(&format!(
                "note: {}",
                tools::failure(&program, &output)
            )));
            Completion::Stopped
        }
        (None, Err(error)) if !error.is_stop() => return Err(error.into()),
        (None, ending) => ending.unwrap_or(Completion::Stopped),
    };
    let mut setup = setup.clone();
    if end != Completion::Stopped {
        shorten::fewer_flags(&mut setup, true, &|setup| test.holds(setup, &best))?;
        let lines = best
            .lines()
            .filter(|line| !line.starts_with("source_filename"));
        let nameless = lines.collect::<Vec<_>>().join("\n");
        if test.holds(&setup, &nameless)? {
            best = nameless;
        }
    }
    let draft = with_run_line(&setup, &best);
    Ok(Reduced { draft, tests, end })
}

/// In place of the file's own lines of comments, among which may be RUN lines.
fn with_run_line(setup: &Setup, ir: &str) -> Draft {
    let code: Vec<_> = ir.lines().filter(|line| !line.starts_with(';')).collect();
    Draft {
        text: format!(
            "; RUN: {} %s\n{}\n",
            setup.command_line(),
            code.join("\n").trim()
        ),
        size: None,
    }
}
