//! Two lowered functions, and how the findings of both judges become a verdict.

mod judges;

use std::cell::{OnceCell, RefCell};

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, RegFlags, op};

use crate::annotations::Promises;
use crate::changes::{Changes, GenericDoubt, changes_properties, generic_doubt};
use crate::details::{
    Details, disturbs_the_body, hands_on_an_early_clobber, lowers_a_convention, spends_a_promise,
};
use crate::frame::{Frames, Setting, Stage, returns_as_usual};
use crate::interpreter::Traces;
use crate::lower::{Layouts, lower};
use crate::program::Program;
use crate::skeleton::{Skeleton, have_same_shape};
use crate::validator::{Liveness, liveness};
use crate::{Difference, Equivalence, Exemption, Harm, Obstacle, Options, PassKind, Witness};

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
            .get_or_init(|| Changes::new(self.functions, self.programs, self.pass))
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
            Equivalence::Differs(_) | Equivalence::Suspect(_)
                if self.pass == PassKind::AddsAnEntry =>
            {
                Equivalence::Inconclusive(Obstacle::ChangedControlFlow)
            }
            // A pass may reach one object from the address of another.
            Equivalence::Differs(witness)
                if self.frames.has_moved && self.pass == PassKind::PlacesObjects =>
            {
                Equivalence::Suspect(witness)
            }
            Equivalence::Differs(witness)
                if self.pass != PassKind::MovesValues
                    && (spends_a_promise(self.functions, self.frames.settings[0].has_poison)
                        || generic_doubt(self.functions) == GenericDoubt::Poison
                        || witness.kind == Difference::LostValue
                            && hands_on_an_early_clobber(self.functions)) =>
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
}
