//! Shrinks a generated program that fails, together with llc's flags.
//!
//! It is shrunk as data, so the result is still free of undefined behaviour and knows its answer.
//! Candidates share a process, and the first that still fails in the same way is kept.

use mirfuzz_generate::program::Program;
use mirfuzz_oracle::execute::RUNS_WRONGLY;
use mirfuzz_oracle::programs::{self, Judges, Outcome};
use mirfuzz_oracle::{Kind, Signature};
use mirfuzz_reducer::Completion;
use mirfuzz_subject::runner::Runner;
use mirfuzz_subject::{Error, Setup};

/// The flag that only makes llc look, and that no finding loses.
const VERIFY: &str = "-verify-machineinstrs";
/// Bounds on the number of searches, so that a reduction ends the same way on any machine.
const MAX_SEARCHES: usize = 600;
const MAX_SEARCHES_FOR_HANG: usize = 60;
/// Candidates for a hang get this much less time. The result is checked with all of it.
const HANG_IMPATIENCE: u32 = 6;
const WIDEST_WINDOW: usize = 24;

#[derive(Clone, Debug)]
pub struct Shrunk {
    /// It is named `f`.
    pub program: Program,
    pub setup: Setup,
    /// How it fails alone. A wrong run may now be traced to another pass.
    pub outcome: Outcome,
    pub end: Completion,
}

struct Shrinker<'a> {
    program: Program,
    setup: Setup,
    signature: &'a Signature,
    judges: Judges<'a>,
    /// Nothing is kept that runs rightly.
    runs_wrongly: bool,
    searches_left: usize,
}

/// `None` if the program does not fail with `signature`. A stop ends it with the best so far.
pub fn shrink(
    setup: &Setup,
    program: &Program,
    signature: &Signature,
    runner: Option<&Runner>,
    max_tests: Option<u64>,
) -> Result<Option<Shrunk>, Error> {
    let is_wrong_code = signature.kind == Kind::WrongCode;
    let judges = Judges {
        audit: signature.detail != RUNS_WRONGLY,
        runner: runner.filter(|_| is_wrong_code),
    };
    let alone = |setup: &Setup, program: &Program| -> Result<Option<Shrunk>, Error> {
        let program = named(program.clone(), "f".to_owned());
        let outcome = programs::judge(setup, std::slice::from_ref(&program), judges)?.remove(0);
        let failure = outcome.judgement.verdict.failure();
        let fails = failure.is_some_and(|failure| failure.signature == *signature)
            || (!judges.audit && outcome.runs_wrongly());
        Ok(fails.then(|| Shrunk {
            program,
            setup: setup.clone(),
            outcome,
            end: Completion::Stopped,
        }))
    };
    let Some(first) = alone(setup, program)? else {
        return Ok(None);
    };
    let by_subject = first
        .outcome
        .judgement
        .verdict
        .failure()
        .is_some_and(|failure| failure.by_subject);
    let runs_wrongly = first.outcome.runs_wrongly();
    let mut shrinker = Shrinker {
        program: first.program.clone(),
        setup: setup.clone(),
        signature,
        judges: Judges {
            audit: judges.audit && !by_subject,
            runner: runner.filter(|_| runs_wrongly),
        },
        runs_wrongly,
        searches_left: MAX_SEARCHES,
    };
    if signature.kind == Kind::Hang {
        shrinker.searches_left = MAX_SEARCHES_FOR_HANG;
        shrinker.setup.limits.time = setup.limits.time / HANG_IMPATIENCE;
    }
    let budget = max_tests.and_then(|most| usize::try_from(most).ok());
    shrinker.searches_left = shrinker.searches_left.min(budget.unwrap_or(usize::MAX));
    let end = match shrinker.run() {
        Err(error) if error.is_stop() => Completion::Stopped,
        end => end?,
    };
    // The last check is made however late it is, or all the work would be lost.
    shrinker.setup.limits = setup.limits;
    shrinker.setup.limits.until = None;
    Ok(Some(match alone(&shrinker.setup, &shrinker.program) {
        Ok(Some(last)) => Shrunk { end, ..last },
        Err(error) if !error.is_stop() => return Err(error),
        _ => first,
    }))
}

fn named(mut program: Program, name: String) -> Program {
    program.name = name;
    program
}

impl Shrinker<'_> {
    fn run(&mut self) -> Result<Completion, Error> {
        self.drop_flags()?;
        loop {
            let has_shrunk = self.sweep()?;
            if self.searches_left == 0 {
                return Ok(Completion::Budget);
            }
            if !has_shrunk && !self.drop_flags()? {
                return Ok(Completion::Minimal);
            }
        }
    }

    fn search(&mut self, setup: &Setup, candidates: &[Program]) -> Result<Option<usize>, Error> {
        self.searches_left = self.searches_left.saturating_sub(1);
        let wanted = |outcome: &Outcome| {
            let failure = outcome.judgement.verdict.failure();
            (!self.runs_wrongly || outcome.runs_wrongly())
                && (self.signature.detail == RUNS_WRONGLY
                    || failure.is_some_and(|failure| failure.signature == *self.signature))
        };
        programs::search(setup, candidates, self.judges, &wanted)
    }

    /// Says whether any went.
    fn drop_flags(&mut self) -> Result<bool, Error> {
        let before = self.setup.options.len();
        for at in 0..before {
            // Earlier flags go first: a later one may only qualify them.
            let mut setup = self.setup.clone();
            let position = at - (before - setup.options.len());
            if setup.options.remove(position) != VERIFY {
                let same = [self.program.clone()];
                match self.search(&setup, &same) {
                    Ok(Some(_)) => self.setup = setup,
                    Ok(None) | Err(Error::Refused { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(self.setup.options.len() < before)
    }

    /// Tries every edit once. Says whether any was kept.
    fn sweep(&mut self) -> Result<bool, Error> {
        let (setup, platform) = (self.setup.clone(), programs::platform_of(&self.setup));
        let (mut next, mut window, mut has_shrunk) = (0, 4, false);
        while self.searches_left > 0 {
            let cost = self.program.cost(&platform);
            let smaller = self
                .program
                .edited(next)
                .filter(|(_, program)| program.cost(&platform) < cost);
            let renamed =
                smaller.map(|(number, program)| (number, named(program, format!("f{number}"))));
            let (numbers, mut candidates): (Vec<_>, Vec<_>) = renamed.take(window).unzip();
            let Some(last) = numbers.last() else {
                break;
            };
            (next, window) = match self.search(&setup, &candidates)? {
                Some(at) => {
                    self.program = named(candidates.swap_remove(at), "f".to_owned());
                    has_shrunk = true;
                    (numbers[at], 4.max(window / 2))
                }
                None => (last + 1, WIDEST_WINDOW.min(window * 2)),
            };
        }
        Ok(has_shrunk)
    }
}
