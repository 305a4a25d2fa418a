//! Whether two functions mean the same.
//!
//! A lane holds a value or is undefined. The second function is right if it observes the same
//! value wherever the first observes a defined lane. Both are lowered to programs on cells. The
//! *validator* tries to prove the claim, and the *interpreter* to refute it with a [`Witness`].
//! The result is an [`Equivalence`]; where the judges cannot tell, it names the [`Obstacle`].
//!
//! What the judges believe of an opcode comes from its row or from LLVM's table. An opcode that
//! neither explains is an uninterpreted function, and must be identical on both sides.

mod annotations;
mod changes;
mod details;
mod frame;
mod hazards;
mod interpreter;
mod lower;
mod pair;
mod program;
mod reorder;
pub mod rows;
mod share;
mod skeleton;
mod targets;
mod validator;
mod verdict;
mod witness;

use std::sync::Arc;

use mirfuzz_ir::{Function, Target};

use self::targets::Facts;
pub use mirfuzz_target::passes::PassKind;

use self::frame::Frames;
use self::interpreter::Traces;
use self::lower::Layouts;
use self::pair::{Lowered, Pair};
pub use self::verdict::{Equivalence, Exemption, Obstacle};
pub use self::witness::{Difference, Harm, Trail, Witness};

/// The keys of a function's YAML that have a part in what it computes.
const MEANINGFUL_KEYS: [&str; 2] = ["constants", "jumpTable"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Judges {
    /// The validator, then the interpreter unless there is a proof.
    #[default]
    Both,
    Validator,
    Interpreter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub pass: PassKind,
    pub judges: Judges,
    /// How many inputs the interpreter tries. It tries more where the validator suspects a fault.
    pub runs: u32,
    /// Chooses the inputs.
    pub seed: u64,
    /// The processor is too old for some rows of its table; see [`Self::on`].
    pub is_old_processor: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pass: PassKind::Any,
            judges: Judges::Both,
            runs: 6,
            seed: 0,
            is_old_processor: false,
        }
    }
}

impl Options {
    /// For code that is compiled for this CPU, which need not be the table's.
    pub fn on(self, table: Option<&Target>, cpu: &str) -> Self {
        let is_old = |table| !(Facts::of(table).counts_offsets_in_bytes)(cpu);
        Self {
            is_old_processor: table.is_some_and(is_old),
            ..self
        }
    }
}

/// Whether `after` observes the same value wherever `before` observes a defined one.
pub fn compare(before: &Function, after: &Function, options: &Options) -> Equivalence {
    Reference::new(before, options).compare(after)
}

/// A function to compare others with. It keeps the work that depends on it alone.
pub struct Reference {
    options: Options,
    function: Function,
    kept: Option<Kept>,
    exemptions: Vec<Exemption>,
}

/// How two functions are lowered.
#[derive(Clone, Copy, Default)]
struct Reading {
    /// They are small enough for any register.
    has_fine_cells: bool,
    /// A stack object whose address is never taken counts as a spill slot.
    hides_private_objects: bool,
    /// An overflow that a flag rules out is poison, and a callee may use all of an object.
    holds_to_promises: bool,
    /// The second function too gives up the lanes that LLVM does not count on.
    waives_on_both_sides: bool,
    /// An implicit def of a super-register also ends the lanes that are only read explicitly.
    supersedes_read_lanes: bool,
}

struct Kept {
    layouts: Arc<Layouts>,
    lowered: Lowered,
    traces: Traces,
}

impl Reference {
    pub fn new(before: &Function, options: &Options) -> Self {
        Self {
            options: *options,
            function: before.clone(),
            kept: None,
            exemptions: Vec::new(),
        }
    }

    /// Says what kind of pass makes the functions that are compared from now on.
    pub fn set_pass(&mut self, pass: PassKind) {
        // Runs have other inputs for such a pass.
        if (pass == PassKind::ReadsSignatures) != (self.options.pass == PassKind::ReadsSignatures) {
            self.kept = None;
        }
        self.options.pass = pass;
    }

    /// Those that the last comparison made use of.
    pub fn exemptions(&self) -> &[Exemption] {
        &self.exemptions
    }

    pub fn compare(&mut self, after: &Function) -> Equivalence {
        self.judge(after).0
    }

    /// Compares, then makes `after` the reference: one call for each pass of a pipeline.
    pub fn advance(&mut self, after: &Function) -> Equivalence {
        let (verdict, kept) = self.judge(after);
        if verdict != Equivalence::Unchanged {
            self.function.clone_from(after);
            self.kept = kept;
        }
        verdict
    }

    /// llc adds keys and declarations when it prints a function, which mean nothing here.
    fn is_unchanged(&self, after: &Function) -> bool {
        let before = &self.function;
        let mut vregs = before.vregs.iter().zip(&after.vregs);
        let table = |function: &'_ Function, key| {
            let value = function.properties.get(key).cloned();
            value.filter(|it| it.as_list().is_none_or(|list| !list.is_empty()))
        };
        self.options.judges != Judges::Interpreter
            && before.blocks == after.blocks
            && before.tracks_liveness == after.tracks_liveness
            && before.stack == after.stack
            && before.names == after.names
            && vregs.all(|(old, new)| (old.class, &old.ty) == (new.class, &new.ty))
            && (Arc::ptr_eq(&before.properties, &after.properties)
                || MEANINGFUL_KEYS
                    .iter()
                    .all(|key| table(before, key) == table(after, key))
                    && !changes::changes_properties([before, after]))
    }

    fn judge(&mut self, after: &Function) -> (Equivalence, Option<Kept>) {
        self.exemptions.clear();
        if self.is_unchanged(after) {
            return (Equivalence::Unchanged, None);
        }
        let mut reading = Reading::default();
        let mut judged = self.try_to_judge(after, reading);
        if matches!(judged, Err(Obstacle::UnknownRegister)) {
            reading.has_fine_cells = true;
            judged = self.try_to_judge(after, reading);
        }
        let is_about_promises = judged.as_ref().is_ok_and(|(verdict, _)| match verdict {
            Equivalence::Inconclusive(Obstacle::ChangedAnnotations | Obstacle::ChangedFrame) => {
                true
            }
            Equivalence::Suspect(_) => details::spends_a_promise([&self.function, after], false),
            _ => false,
        });
        let was_shown = matches!(judged, Ok((Equivalence::Suspect(_), _)));
        if is_about_promises {
            let strict = self.try_to_judge(
                after,
                Reading {
                    holds_to_promises: true,
                    ..reading
                },
            );
            if matches!(&strict, Ok((Equivalence::Differs(witness), _)) if witness.executed || was_shown)
            {
                judged = strict;
            }
        }
        // An opcode without a row makes up another result if only the second function defines a lane.
        if matches!(&judged, Ok((Equivalence::Suspect(_), new)) if new.lowered.program.waives) {
            let alike = self.try_to_judge(
                after,
                Reading {
                    waives_on_both_sides: true,
                    ..reading
                },
            );
            if matches!(alike, Ok((Equivalence::Agreed, _))) {
                judged = alike;
            }
        }
        // Runs take all memory to be visible to callees and callers, which spares an analysis.
        if matches!(judged, Ok((Equivalence::Differs(_), _))) && !self.function.stack.is_empty() {
            reading.hides_private_objects = true;
            let lenient = self.try_to_judge(after, reading);
            if matches!(lenient, Ok((Equivalence::Proved | Equivalence::Agreed, _))) {
                judged = lenient;
            }
        }
        let is_ambiguous =
            (self.kept.as_ref()).is_some_and(|it| it.lowered.program.keeps_read_lanes);
        if let Ok((verdict, _)) = &mut judged
            && let Equivalence::Differs(witness) = verdict
            && is_ambiguous
        {
            reading.supersedes_read_lanes = true;
            let lenient = self.try_to_judge(after, reading);
            if !matches!(lenient, Ok((Equivalence::Differs(_), _))) {
                *verdict = Equivalence::Suspect(witness.clone());
            }
            self.exemptions.clear();
        }
        judged.map_or_else(
            |obstacle| (Equivalence::Inconclusive(obstacle), None),
            |(verdict, kept)| (verdict, Some(kept)),
        )
    }

    fn try_to_judge(
        &mut self,
        after: &Function,
        reading: Reading,
    ) -> Result<(Equivalence, Kept), Obstacle> {
        let fine = reading.has_fine_cells;
        let functions = [&self.function, after];
        let target = after
            .target()
            .filter(|&it| Some(it) == self.function.target());
        let target = target.ok_or(Obstacle::NoTable)?;
        let kept = self.kept.take().filter(|it| it.layouts.is_fine == fine);
        let layouts = kept
            .as_ref()
            .map_or_else(|| Layouts::of(target, fine), |it| it.layouts.clone());
        let mut frames = Frames::new(functions, &layouts, &self.options);
        frames.waives_on_both_sides = reading.waives_on_both_sides;
        frames.settings[0].supersedes_read_lanes = reading.supersedes_read_lanes;
        if reading.holds_to_promises {
            frames.hold_to_promises();
        }
        if reading.hides_private_objects {
            frames.hide_private_objects(functions);
        }
        let lower = |side: usize| {
            Ok(Kept {
                layouts: layouts.clone(),
                lowered: Lowered::new(functions[side], &layouts, &frames.settings[side])?,
                traces: Traces::default(),
            })
        };
        let kept = kept.filter(|it| it.lowered.setting == frames.settings[0]);
        let old = self.kept.insert(kept.map_or_else(|| lower(0), Ok)?);
        let mut new = lower(1)?;
        let pair = Pair::new(
            functions,
            [&old.lowered, &new.lowered],
            &layouts,
            &frames,
            self.options.pass,
        );
        // The inputs of a run depend on the size of the wave.
        let narrow_wave = pair.narrow_wave();
        old.traces.keep_only_for(narrow_wave);
        new.traces.keep_only_for(narrow_wave);
        let (verdict, exemptions) = pair.judge(&self.options, [&mut old.traces, &mut new.traces]);
        self.exemptions = exemptions;
        Ok((verdict, new))
    }
}
