//! Which chunk of which step comes next.
//!
//! A *round* gives each of a list of steps a [`Sweep`]. The opening round drops whole functions and clutter.
//! Coarse rounds then cut the code, into more pieces whenever the last round gained little. Full
//! rounds run every step down to single sites, until one of them changes nothing.

use std::ops::Range;

use mirfuzz_ir::Module;

use crate::steps::Phase;
use crate::sweep::Sweep;
use crate::{Completion, Options, ReductionStep, STEPS, instruction_count};

/// How many pieces the first coarse round cuts a step's sites into.
const FIRST_PIECES: usize = 4;
/// Up to this many instructions, full rounds are cheap enough to start at once.
const SMALL: usize = 16;
/// Above this many instructions, reading a candidate costs so much that no rejection is cheap.
const CHEAP: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Opening,
    Coarse { pieces: usize },
    Full { number: u32 },
}

#[derive(Clone)]
pub(crate) struct Schedule<'a> {
    options: &'a Options,
    round: Round,
    /// The position in [`STEPS`] of the next step to sweep.
    upcoming: usize,
    sweep: Option<(&'static ReductionStep, Sweep)>,
    instructions_before_round: usize,
    round_improved: bool,
    end: Option<Completion>,
}

impl<'a> Schedule<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            round: Round::Opening,
            upcoming: 0,
            sweep: None,
            instructions_before_round: 0,
            round_improved: false,
            end: None,
        }
    }

    pub fn end(&self) -> Option<Completion> {
        self.end
    }

    pub fn is_opening(&self) -> bool {
        self.round == Round::Opening
    }

    pub fn step_name(&self) -> &'static str {
        STEPS[self.upcoming.saturating_sub(1)].name
    }

    /// The next chunk to try on `best`, if the one before it was rejected.
    pub fn next(&mut self, best: &Module) -> Option<(&'static ReductionStep, Range<usize>)> {
        while self.end.is_none() {
            if let Some((step, sweep)) = &mut self.sweep
                && let Some(chunk) = sweep.next()
            {
                return Some((step, chunk));
            }
            self.sweep = None;
            match STEPS.get(self.upcoming) {
                Some(step) => self.start_sweep(step, best),
                None => self.start_round(instruction_count(best)),
            }
        }
        None
    }

    /// Takes in that the latest chunk gave `best`.
    pub fn accept(&mut self, best: &Module) {
        self.round_improved = true;
        if let Some((step, sweep)) = &mut self.sweep {
            sweep.accept(step.count_sites(best, self.options));
        }
    }

    fn start_sweep(&mut self, step: &'static ReductionStep, best: &Module) {
        self.upcoming += 1;
        let (due, pieces) = match self.round {
            Round::Opening => (step.phase == Phase::Opening, usize::MAX),
            Round::Coarse { pieces } => (step.phase == Phase::Coarse, pieces),
            Round::Full { .. } => (true, usize::MAX),
        };
        if due && self.options.steps.contains(&step) {
            let sites = step.count_sites(best, self.options);
            let dense = self.options.cheap_rejections
                && best.ir.is_none()
                && instruction_count(best) <= CHEAP;
            self.sweep = Some((step, Sweep::new(sites, pieces, dense)));
        }
    }

    fn start_round(&mut self, instructions: usize) {
        let shrank = instructions * 3 <= self.instructions_before_round * 2;
        self.round = match self.round {
            Round::Full { .. } if !self.round_improved => {
                self.end = Some(Completion::Minimal);
                return;
            }
            Round::Full { number } => Round::Full { number: number + 1 },
            _ if instructions <= SMALL => Round::Full { number: 1 },
            Round::Opening => Round::Coarse {
                pieces: FIRST_PIECES,
            },
            Round::Coarse { pieces } if shrank => Round::Coarse { pieces },
            Round::Coarse { pieces } if pieces >= instructions => Round::Full { number: 1 },
            Round::Coarse { pieces } => Round::Coarse { pieces: pieces * 4 },
        };
        if let Round::Full { number } = self.round
            && self.options.max_rounds.is_some_and(|most| number > most)
        {
            self.end = Some(Completion::Budget);
        }
        self.upcoming = 0;
        self.instructions_before_round = instructions;
        self.round_improved = false;
    }
}
