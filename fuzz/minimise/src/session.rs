//! The course of one reduction under a subject.
//!
//! The first run shows what has to be held. Then the guilty pass is isolated, so that the reducer
//! starts from the MIR just before it; and passes and flags are cut again once the case is small.

use mirfuzz_ir::Module;
use mirfuzz_oracle::{Failure, Signature};
use mirfuzz_reducer::{Completion, Patience, Progress, instruction_count};
use mirfuzz_subject::{self as subject, Header, Setup};

use crate::baseline::Baseline;
use crate::goal::Held;
use crate::predicate::Tester;
use crate::{
    Case, Draft, Error, Event, Events, Input, Minimised, Options, llvm_ir, pressure, shorten,
};

/// A large case that resists for this long probably needs its register pressure.
const FIRST_PATIENCE: Patience = Patience {
    tests: 48,
    above_instructions: 80,
};

pub fn minimise(
    setup: &Setup,
    input: Input,
    options: &Options,
    events: &mut Events<'_>,
) -> Result<Minimised, Error> {
    let mut case = match input {
        Input::Mir(module) => Case::new(setup.clone(), module),
        Input::Ir(text) => llvm_ir::lower(setup, &text, &options.goal)?,
    };
    let (mut held, first) = Held::learn(&mut case, &options.goal)?;
    for subject in &options.must_pass {
        held.baselines.push(Baseline::new(subject, &case, &held)?);
    }
    let mut session = Session {
        options,
        events,
        signature: first.as_ref().map(|failure| failure.signature.clone()),
        tests: 0,
        end: Completion::Stopped,
    };
    let mut failure = None;
    let mut notes = std::iter::once(format!("holding: {held}")).chain(flaw(&case));
    if notes.all(|note| (session.events)(Event::Note(&note)).is_continue()) {
        match session.shrink(&mut case, &mut held) {
            Ok(last) => failure = last,
            Err(error) if error.is_stop() => session.end = Completion::Stopped,
            Err(error) => return Err(error.into()),
        }
    }
    let failure = failure.or(first.filter(|_| session.end == Completion::Stopped));
    let signature = failure.as_ref().map(|failure| &failure.signature);
    Ok(Minimised {
        module: stamped(case.module, &case.setup, signature, options),
        setup: case.setup,
        failure,
        tests: session.tests,
        end: session.end,
    })
}

fn flaw(Case { setup, module }: &Case) -> Option<String> {
    let options = setup.verify_options().for_ir(module.ir.as_deref());
    module.functions.iter().find_map(|function| {
        let report = mirfuzz_verify::verify(function, &options);
        let violation = report.violations.first()?.render(function);
        Some(format!(
            "note: the input is ill-formed, so llc may not be to blame: {violation}"
        ))
    })
}

/// With the RUN line, and a MIRFUZZ line that also names the releases of the baselines.
fn stamped(
    mut module: Module,
    setup: &Setup,
    signature: Option<&Signature>,
    options: &Options,
) -> Module {
    setup.stamp(&mut module, signature);
    let mut header = Header::new(&*setup.subject, signature.cloned());
    let plain = header.to_string();
    // A fixed build has the release of the broken one.
    let releases = options.must_pass.iter().filter_map(|it| it.release());
    header
        .passes_on
        .extend(releases.filter(|&it| Some(it) != setup.release()));
    if let Some(line) = module.comments.iter_mut().find(|line| **line == plain) {
        *line = header.to_string();
    }
    module
}

struct Session<'a, 'e> {
    options: &'a Options,
    events: &'a mut Events<'e>,
    /// How the input fails.
    signature: Option<Signature>,
    tests: u64,
    end: Completion,
}

impl Session<'_, '_> {
    /// `case` is the best so far, however this ends. Gives its failure.
    fn shrink(
        &mut self,
        case: &mut Case,
        held: &mut Held,
    ) -> Result<Option<Failure>, subject::Error> {
        shorten::passes(case, held)?;
        shorten::flags(case, held, false)?;
        let mut start = case.clone();
        loop {
            self.reduce_under_pressure(case, held)?;
            if self.end == Completion::Stopped {
                return Ok(None);
            }
            if shorten::passes(case, held)? && self.end == Completion::Minimal {
                continue;
            }
            shorten::flags(case, held, true)?;
            match held.check(case)? {
                Some(seen) => return Ok(seen.failure),
                // A shortcut misled the reducer: the shim, a batch, or the short time limit of a hang.
                None if start.turn_plain() || held.take_care() => *case = start.clone(),
                // Only a flaky failure gets here. What was checked twice is the last safe result.
                None => {
                    *case = start;
                    self.end = Completion::Stopped;
                    return Ok(None);
                }
            }
        }
    }

    /// A command gains a limit on registers only if the case stays large without one. A limit that
    /// is there is lowered as far as it goes.
    fn reduce_under_pressure(
        &mut self,
        case: &mut Case,
        held: &Held,
    ) -> Result<(), subject::Error> {
        let mut patience = pressure::can_rise(&case.setup).then_some(FIRST_PATIENCE);
        loop {
            self.reduce(case, held, patience)?;
            let is_large = instruction_count(&case.module) > FIRST_PATIENCE.above_instructions;
            match (self.end, &mut patience) {
                (Completion::Stalled, Some(patience)) => {
                    if !pressure::raise(case, held)? {
                        patience.tests *= 4;
                    }
                }
                (Completion::Minimal, Some(_))
                    if (is_large || case.setup.register_limit().is_some())
                        && pressure::raise(case, held)? => {}
                _ => return Ok(()),
            }
        }
    }

    fn reduce(
        &mut self,
        case: &mut Case,
        held: &Held,
        patience: Option<Patience>,
    ) -> Result<(), subject::Error> {
        let (setup, earlier) = (&case.setup, self.tests);
        let budget = self.options.reducer.max_tests;
        let options = mirfuzz_reducer::Options {
            verify: setup.verify_options().for_ir(case.module.ir.as_deref()),
            cheap_rejections: held.shares_processes(setup),
            max_tests: budget.map(|budget| budget.saturating_sub(earlier)),
            patience,
            jobs: self.options.jobs,
            first_pass: setup.first_pass().map(str::to_owned),
            stays_usual: self.options.stays_usual,
            ..self.options.reducer.clone()
        };
        let tester = Tester::new(setup, held);
        let mut is_first = true;
        let mut report = |progress: &Progress| {
            let others = std::mem::take(&mut tester.log().others);
            for (module, failure) in &others {
                (self.events)(Event::OtherFailure {
                    module,
                    setup,
                    failure,
                })?;
            }
            let progress = Progress {
                tests: earlier + progress.tests,
                // The setup may be new, and the best case with it.
                improved: std::mem::take(&mut is_first) || progress.improved,
                ..*progress
            };
            (self.events)(Event::of(&progress, |best| {
                Draft::of(&stamped(
                    best.clone(),
                    setup,
                    self.signature.as_ref(),
                    self.options,
                ))
            }))
        };
        let reduction =
            mirfuzz_reducer::reduce(case.module.clone(), &tester, &options, &mut report);
        // The error of a test whose answer was not needed does not count.
        let error = tester
            .log()
            .error
            .take()
            .filter(|_| reduction.end == Completion::Stopped);
        (case.module, self.end) = (reduction.module, reduction.end);
        self.tests += reduction.tests;
        error.map_or(Ok(()), Err)
    }
}
