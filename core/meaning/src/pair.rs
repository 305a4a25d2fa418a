//! Two lowered functions, and how the findings of both judges become a verdict.

use std::cell::{OnceCell, RefCell};
use std::ops::ControlFlow::{self, Break, Continue};

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, RegFlags, op};

use crate::annotations::Promises;
use crate::changes::{Changes, GenericDoubt, changes_properties, generic_doubt};
use crate::details::{
    Details, changes_constants, disturbs_the_body, lowers_a_convention, spends_a_promise,
};
use crate::frame::{Frames, Setting, Stage, returns_as_usual};
use crate::interpreter::{Findings, Interpreter, Traces};
use crate::lower::{Layouts, lower};
use crate::program::Program;
use crate::skeleton::{Skeleton, have_same_shape};
use crate::validator::{
    Assumptions, Liveness, Mismatch, Validation, holds_for_each_thread, liveness, validate,
};
use crate::{Equivalence, Exemption, Harm, Judges, Obstacle, Options, PassKind, Witness};

/// Statements that the interpreter may spend, roughly, on looking for an input that shows more.
const SEARCH_EFFORT: usize = 100_000;
const MAX_SEARCH_RUNS: usize = 400;
/// How many inputs are forced along the path of a mismatch.
const ROUTED_RUNS: u32 = 48;
/// How many paths may be forced to run all of a function: where its frame was laid out, and where
/// they only look for a difference.
const LAYOUT_TOURS: u32 = 256;
const SEARCH_TOURS: u32 = 48;

/// A function with the work that depends on it and its setting alone.
pub struct Lowered {
    pub setting: Setting,
    pub program: Program,
    skeleton: Skeleton,
    /// With whole writes, and with writes under `$exec`.
    liveness: [OnceCell<Option<Liveness>>; 2],
    promises: OnceCell<Promises>,
    details: OnceCell<Details>,
}

impl Lowered {
    pub fn new(
        function: &Function,
        layouts: &Layouts,
        setting: &Setting,
    ) -> Result<Self, Obstacle> {
        let program = lower(function, layouts, setting)?;
        Ok(Self {
            setting: setting.clone(),
            skeleton: Skeleton::new(&program),
            program,
            liveness: <_>::default(),
            promises: OnceCell::new(),
            details: OnceCell::new(),
        })
    }
}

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

/// The function before a pass and the function after it.
pub struct Pair<'a> {
    pub functions: [&'a Function; 2],
    pub programs: [&'a Program; 2],
    pub layouts: &'a Layouts,
    pub frames: &'a Frames,
    pub pass: PassKind,
    lowered: [&'a Lowered; 2],
    same_shape: OnceCell<bool>,
    changes: OnceCell<Changes>,
    exemptions: RefCell<Vec<Exemption>>,
}

impl<'a> Pair<'a> {
    pub fn new(
        functions: [&'a Function; 2],
        lowered: [&'a Lowered; 2],
        layouts: &'a Layouts,
        frames: &'a Frames,
        pass: PassKind,
    ) -> Self {
        Self {
            functions,
            programs: lowered.map(|it| &it.program),
            layouts,
            frames,
            pass,
            lowered,
            same_shape: OnceCell::new(),
            changes: OnceCell::new(),
            exemptions: RefCell::default(),
        }
    }

    pub fn skeletons(&self) -> [&'a Skeleton; 2] {
        self.lowered.map(|it| &it.skeleton)
    }

    /// `None` if it is too large.
    pub fn liveness(&self, masked: bool) -> [Option<&'a Liveness>; 2] {
        self.lowered.map(|it| {
            it.liveness[usize::from(masked)]
                .get_or_init(|| liveness(&it.program, &it.skeleton, masked))
                .as_ref()
        })
    }

    pub fn has_same_shape(&self) -> bool {
        *self
            .same_shape
            .get_or_init(|| have_same_shape(self.programs, self.skeletons()))
    }

    pub fn changes(&self) -> &Changes {
        self.changes
            .get_or_init(|| Changes::new(self.functions, self.programs))
    }

    pub fn diverges(&self) -> bool {
        self.programs.iter().any(|program| program.diverges)
    }

    pub fn narrow_wave(&self) -> bool {
        self.programs.iter().any(|program| program.narrow_wave)
    }

    /// `still_differs` is asked about a pair whose second function makes no claim about liveness.
    pub fn harm(&self, still_differs: impl FnOnce(&Pair) -> bool) -> Harm {
        let mut trusting = self.functions[1].clone();
        trusting.tracks_liveness = false;
        for operand in trusting.insts_mut().flat_map(Inst::regs_mut) {
            operand.flags -= RegFlags::KILLED | RegFlags::DEAD | RegFlags::UNDEF;
        }
        let Ok(lowered) = Lowered::new(&trusting, self.layouts, &self.lowered[1].setting) else {
            return Harm::Value;
        };
        let pair = Pair::new(
            [self.functions[0], &trusting],
            [self.lowered[0], &lowered],
            self.layouts,
            self.frames,
            self.pass,
        );
        if still_differs(&pair) {
            Harm::Value
        } else {
            Harm::Liveness
        }
    }

    /// The verdict, and the exemptions that it rests on.
    pub fn judge(
        self,
        options: &Options,
        traces: [&mut Traces; 2],
    ) -> (Equivalence, Vec<Exemption>) {
        let verdict = match self.ask_judges(options, traces) {
            Equivalence::Proved | Equivalence::Agreed if self.frames.is_damaged => {
                Equivalence::Inconclusive(Obstacle::ChangedFrame)
            }
            Equivalence::Proved | Equivalence::Agreed if self.promises_more() => {
                Equivalence::Inconclusive(Obstacle::ChangedAnnotations)
            }
            Equivalence::Proved | Equivalence::Agreed if self.changes_details() => {
                Equivalence::Inconclusive(Obstacle::ChangedInstructions)
            }
            Equivalence::Differs(_) | Equivalence::Suspect(_) if self.frames.is_obscure => {
                Equivalence::Inconclusive(Obstacle::ChangedFrame)
            }
            Equivalence::Differs(_) | Equivalence::Suspect(_)
                if generic_doubt(self.functions) == GenericDoubt::Opcodes =>
            {
                Equivalence::Inconclusive(Obstacle::ChangedInstructions)
            }
            Equivalence::Differs(_) | Equivalence::Suspect(_)
                if lowers_a_convention(self.functions, self.layouts) =>
            {
                Equivalence::Inconclusive(Obstacle::ChangedInstructions)
            }
            Equivalence::Differs(witness)
                if self.frames.settings[0].stage == Stage::Promised
                    && self.may_follow_convention(&witness) =>
            {
                Equivalence::Suspect(witness)
            }
            // A waterfall loop makes one call or access into several.
            Equivalence::Differs(_) | Equivalence::Suspect(_)
                if self.programs[1].has_waterfall
                    && self.skeletons()[1].forks > self.skeletons()[0].forks =>
            {
                Equivalence::Inconclusive(Obstacle::DivergentThreads)
            }
            // A pass may reach one object from the address of another.
            Equivalence::Differs(witness)
                if self.frames.has_moved && self.pass == PassKind::PlacesObjects =>
            {
                Equivalence::Suspect(witness)
            }
            Equivalence::Differs(witness)
                if self.pass != PassKind::MovesValues
                    && (spends_a_promise(self.functions)
                        || generic_doubt(self.functions) == GenericDoubt::Poison) =>
            {
                Equivalence::Suspect(witness)
            }
            verdict => verdict,
        };
        let [before, after] = self.programs;
        let mut exemptions = self.exemptions.into_inner();
        exemptions.extend(before.supersedes.then_some(Exemption::SupersededLanes));
        exemptions.extend(after.has_waterfall.then_some(Exemption::WaterfallLiveness));
        let assumes_masks = after.has_unknown_masks && verdict != Equivalence::Proved;
        exemptions.extend(assumes_masks.then_some(Exemption::UnknownMasks));
        exemptions.extend(
            self.frames.settings[0]
                .trusts_masks
                .then_some(Exemption::CalleeMasks),
        );
        exemptions.extend((after.hints < before.hints).then_some(Exemption::DroppedHints));
        exemptions.retain(|_| matches!(verdict, Equivalence::Proved | Equivalence::Agreed));
        (verdict, exemptions)
    }

    /// MIR does not give the calling convention, by which a function may pop its arguments.
    fn may_follow_convention(&self, witness: &Witness) -> bool {
        let before = self.functions[0];
        let has_arguments = before
            .stack
            .iter()
            .any(|it| it.fixed && !it.is_spill_slot());
        let sets_stack_pointer = |inst: &Inst| {
            inst.opcode == op::INLINEASM
                && inst
                    .defs()
                    .any(|it| it.reg.phys() == self.layouts.stack_pointer)
        };
        let is_special =
            has_arguments || self.layouts.exec.is_some() || before.insts().any(sets_stack_pointer);
        !returns_as_usual(before) || self.is_at_return(witness) && is_special
    }

    fn is_at_return(&self, witness: &Witness) -> bool {
        let before = self.functions[0];
        let observer = witness.trails[0].observer;
        let inst = observer.and_then(|at| before.blocks.get(at.block)?.insts.get(at.index));
        inst.is_some_and(|inst| before.has_flag(inst, OpcodeFlags::RETURN))
    }

    fn promises_more(&self) -> bool {
        let [before, after] = [0, 1].map(|side| {
            self.lowered[side]
                .promises
                .get_or_init(|| Promises::of(self.functions[side]))
        });
        before.are_exceeded_by(after, self.frames.has_merged) || changes_properties(self.functions)
    }

    fn changes_details(&self) -> bool {
        let [before, after] = [0, 1].map(|side| {
            self.lowered[side]
                .details
                .get_or_init(|| Details::of(self.functions[side], self.layouts))
        });
        before.may_trap_less_than(after)
            || before.hazards.are_exceeded_by(&after.hazards)
            || before.has_mark_missing_from(after)
            || match self.frames.settings[0].stage {
                Stage::Same => before.writes_other_reserved_registers_than(after),
                _ => disturbs_the_body(self.functions, self.layouts),
            }
    }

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
                    lead: (self.pass == PassKind::IgnoresConditions).then_some(lead),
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

    fn ask_judges(&self, options: &Options, traces: [&mut Traces; 2]) -> Equivalence {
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
        let mut interpreter = Interpreter::new(self, options.seed);
        interpreter.try_runs(0..runs, traces);
        let lack = self.run_errand(errand, &mut interpreter, runs);
        let Findings {
            fault,
            suspicion,
            doubt,
            silence,
            agrees,
            ..
        } = interpreter.findings;
        match (fault, suspicion, doubt.or(lack)) {
            (Some(witness), ..) => Equivalence::Differs(witness),
            (_, Some(witness), _) => Equivalence::Suspect(witness),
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
                    interpreter.try_route(&lead, 0..ROUTED_RUNS / 4);
                }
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
        interpreter.search(search, |it| it.doubt.is_some());
        // A route cannot force a selection that stands for a branch.
        let [before, after] = self.skeletons();
        if interpreter.findings.fault.is_none() && before.forks == after.forks {
            interpreter.try_route(mismatch, 0..ROUTED_RUNS);
        }
        if interpreter.findings.fault.is_none() && self.pass == PassKind::MovesValues {
            interpreter.try_operands(mismatch);
        }
        self.search_all_paths(interpreter);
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
