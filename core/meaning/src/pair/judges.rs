//! Asks the validator, and has the interpreter do what it leaves open.

use std::ops::ControlFlow::{self, Break, Continue};

use super::Pair;
use crate::details::changes_constants;
use crate::frame::Stage;
use crate::interpreter::{Findings, Interpreter, Traces};
use crate::validator::{Assumptions, Mismatch, Validation, holds_for_each_thread, validate};
use crate::{Equivalence, Exemption, Harm, Judges, Obstacle, Options, PassKind};

/// Statements that the interpreter may spend, roughly, on looking for an input that shows more.
const SEARCH_EFFORT: usize = 100_000;
const MAX_SEARCH_RUNS: usize = 400;
/// How many inputs are forced along the path of a mismatch.
const ROUTED_RUNS: u32 = 48;
/// How many paths may be forced to run all of a function: where its frame was laid out, and where
/// they only look for a difference.
const LAYOUT_TOURS: u32 = 256;
const SEARCH_TOURS: u32 = 48;

/// What the validator leaves to the interpreter.
enum Errand {
    /// It was not asked.
    Run,
    /// It holds under an assumption. If `is_shown`, runs share that assumption, so one is enough.
    Confirm {
        is_shown: bool,
    },
    Show(Mismatch),
    /// Runs must pass through all the code. A `lead` may show a difference that they miss.
    Cover {
        obstacle: Obstacle,
        needs_all_threads: bool,
        lead: Option<Mismatch>,
    },
}

impl Errand {
    fn cover(obstacle: Obstacle) -> Self {
        Self::Cover {
            obstacle,
            needs_all_threads: false,
            lead: None,
        }
    }
}

impl Pair<'_> {
    fn has_threads(&self) -> bool {
        self.diverges() || self.programs.iter().any(|it| it.crosses_lanes)
    }

    /// `Break` with a verdict that needs no runs.
    fn ask_validator(&self) -> ControlFlow<Equivalence, Errand> {
        let setting = &self.frames.settings[0];
        if setting.stage != Stage::Same {
            return Continue(Errand::cover(Obstacle::ChangedFrame));
        }
        // The proof for each thread may fail though nothing has changed.
        if self.has_threads()
            && !setting.trusts_masks
            && self.programs[0].is_twin_of(self.programs[1])
        {
            return Break(Equivalence::Proved);
        }
        Continue(match validate(self) {
            Validation::Holds(assumed) => {
                let used = [
                    (assumed.no_alias, Exemption::AliasAnalysis),
                    (assumed.extensions, Exemption::ExtendedArguments),
                ];
                let mut exemptions = self.exemptions.borrow_mut();
                exemptions.extend(used.iter().filter(|it| it.0).map(|it| it.1));
                if assumed == Assumptions::default()
                    && !setting.trusts_masks
                    && !self.programs[1].has_unknown_masks
                    && (!self.has_threads() || holds_for_each_thread(self))
                {
                    return Break(Equivalence::Proved);
                }
                Errand::Confirm {
                    is_shown: !assumed.samples && !self.has_threads(),
                }
            }
            // A pass that reasons about threads may rightly differ from a wave that is one thread.
            Validation::Mismatch(lead) if self.diverges() && self.pass != PassKind::MovesValues => {
                Errand::Cover {
                    obstacle: Obstacle::DivergentThreads,
                    needs_all_threads: changes_constants(self.functions),
                    lead: (self.pass <= PassKind::IgnoresConditions).then_some(lead),
                }
            }
            Validation::Mismatch(mismatch) => Errand::Show(mismatch),
            Validation::Lead(obstacle, lead) => Errand::Cover {
                obstacle,
                needs_all_threads: false,
                lead: Some(lead),
            },
            Validation::Unknown(obstacle @ Obstacle::NothingObserved) if !self.diverges() => {
                return Break(Equivalence::Inconclusive(obstacle));
            }
            Validation::Unknown(obstacle) => Errand::cover(obstacle),
        })
    }

    pub(super) fn ask_judges(&self, options: &Options, traces: [&mut Traces; 2]) -> Equivalence {
        let errand = match (options.judges != Judges::Interpreter).then(|| self.ask_validator()) {
            Some(Break(verdict)) => return verdict,
            Some(Continue(errand)) => errand,
            None => Errand::Run,
        };
        let runs = match errand {
            _ if options.judges == Judges::Validator => 0,
            Errand::Confirm { is_shown: true } => options.runs.min(1),
            _ => options.runs,
        };
        // LLVM's flags speak of the wave, and may disown what a waiting thread keeps in a register.
        let may_hold_for_the_wave = self.diverges()
            && (matches!(errand, Errand::Confirm { .. }) || options.judges == Judges::Interpreter);
        let mut interpreter = Interpreter::new(self, options.seed);
        interpreter.try_runs(0..runs, traces);
        let lack = self.run_errand(errand, &mut interpreter, runs);
        if let Some(trail) = interpreter.findings.trail.take() {
            interpreter.aim_along(&trail);
        }
        let Findings {
            fault,
            suspicion,
            doubt,
            silence,
            agrees,
            is_observant,
            ..
        } = interpreter.findings;
        match (fault, suspicion, doubt.or(lack)) {
            (Some(witness), ..) if may_hold_for_the_wave && witness.harm == Harm::Liveness => {
                Equivalence::Suspect(witness)
            }
            (Some(witness), ..) => Equivalence::Differs(witness),
            (_, Some(witness), _) => Equivalence::Suspect(witness),
            (.., Some(_)) if runs > 0 && !is_observant && self.skeletons()[0].forks == 0 => {
                Equivalence::Inconclusive(Obstacle::NothingObserved)
            }
            (.., Some(obstacle)) => Equivalence::Inconclusive(obstacle),
            _ if !agrees => Equivalence::Inconclusive(silence.unwrap_or(Obstacle::NothingObserved)),
            _ if options.judges == Judges::Interpreter && !self.changes().is_transparent => {
                Equivalence::Inconclusive(Obstacle::ChangedInstructions)
            }
            _ => Equivalence::Agreed,
        }
    }

    /// Goes on after so many runs. Gives the reason why they are not enough to agree, if any.
    fn run_errand(
        &self,
        errand: Errand,
        interpreter: &mut Interpreter,
        runs: u32,
    ) -> Option<Obstacle> {
        let more = (SEARCH_EFFORT / self.programs[0].size()).min(MAX_SEARCH_RUNS) as u32;
        let search = runs..runs.saturating_add(if runs == 0 { 0 } else { more });
        let is_decided =
            |it: &Findings| it.fault.is_some() || it.doubt.is_some() || it.suspicion.is_some();
        let lays_out = self.frames.settings[0].stage != Stage::Same;
        match errand {
            Errand::Run => None,
            Errand::Confirm { .. } if runs == 0 && self.diverges() => {
                Some(Obstacle::DivergentThreads)
            }
            Errand::Confirm { .. } if runs == 0 => Some(Obstacle::Unconfirmed),
            Errand::Confirm { .. } => {
                let few = search.start..search.end.min(runs + 16);
                interpreter.search(few, |it| it.agrees || is_decided(it));
                None
            }
            Errand::Show(mismatch) => Some(self.pursue(interpreter, &mismatch, search)),
            Errand::Cover { obstacle, .. } if runs == 0 => Some(obstacle),
            // Laying out a frame is held to the other instructions as they are written.
            Errand::Cover { .. }
                if !(self.changes().is_transparent
                    || lays_out && self.changes().keeps_operations) =>
            {
                self.search_all_paths(interpreter);
                interpreter.aim_everywhere(|it| it.doubt.is_some());
                Some(Obstacle::ChangedInstructions)
            }
            Errand::Cover {
                obstacle,
                needs_all_threads,
                lead,
            } => {
                if lays_out && self.has_same_shape() {
                    // Laying out a frame knows nothing of values, so any path is a fair test of it.
                    let toured = interpreter.tour(LAYOUT_TOURS);
                    interpreter
                        .findings
                        .cover(toured.each_ref().map(Vec::as_slice));
                }
                let is_enough = |it: &Findings| {
                    self.is_covered(it) && (!needs_all_threads || it.threads == u32::MAX)
                };
                interpreter.search(search, |it| it.agrees && is_enough(it) || is_decided(it));
                if let Some(lead) = lead.filter(|_| interpreter.findings.fault.is_none()) {
                    interpreter.aim_along(&lead.paths[0]);
                    interpreter.try_route(&lead, 0..ROUTED_RUNS / 4);
                }
                interpreter.aim_everywhere(is_enough);
                interpreter.explore(|it| is_enough(it) || is_decided(it));
                if !lays_out && (!self.diverges() || !is_enough(&interpreter.findings)) {
                    self.search_all_paths(interpreter);
                }
                // No run need show that a new loop ends.
                let [before, after] = self.skeletons();
                (!is_enough(&interpreter.findings) || after.loops > before.loops)
                    .then_some(obstacle)
            }
        }
    }

    /// Looks for a run that shows the mismatch, and gives the obstacle in case there is none.
    fn pursue(
        &self,
        interpreter: &mut Interpreter,
        mismatch: &Mismatch,
        search: std::ops::Range<u32>,
    ) -> Obstacle {
        interpreter.search(search.clone(), |it| it.doubt.is_some());
        if !search.is_empty() && interpreter.findings.doubt.is_none() {
            interpreter.aim_along(&mismatch.paths[0]);
        }
        // A route cannot force a selection that stands for a branch.
        let [before, after] = self.skeletons();
        if interpreter.findings.fault.is_none() && before.forks == after.forks {
            interpreter.try_route(mismatch, 0..ROUTED_RUNS);
        }
        if interpreter.findings.fault.is_none() && self.pass == PassKind::MovesValues {
            interpreter.try_operands(mismatch);
        }
        self.search_all_paths(interpreter);
        if !search.is_empty() {
            interpreter.aim_everywhere(|it| it.doubt.is_some());
        }
        if self.changes().is_transparent {
            Obstacle::Unconfirmed
        } else {
            Obstacle::ChangedInstructions
        }
    }

    fn search_all_paths(&self, interpreter: &mut Interpreter) {
        let findings = &interpreter.findings;
        let is_open = findings.fault.is_none() && findings.doubt.is_none();
        if is_open && self.pass <= PassKind::IgnoresConditions && self.has_same_shape() {
            interpreter.tour(SEARCH_TOURS);
        }
    }

    /// Whether runs have passed through all nodes that can be reached.
    fn is_covered(&self, findings: &Findings) -> bool {
        let mut sides = self.skeletons().into_iter().zip(&findings.covered);
        sides.all(|(skeleton, covered)| {
            skeleton
                .ranks
                .iter()
                .zip(covered)
                .all(|(&rank, &it)| it || rank == u32::MAX)
        })
    }
}
