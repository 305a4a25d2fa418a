//! Whether two functions mean the same.
//!
//! A lane holds a value or is undefined. The second function is right if it observes the same
//! value wherever the first observes a defined lane. Both are lowered to programs on cells. The
//! validator tries to prove the claim, and the interpreter to refute it.

mod changes;
mod interpreter;
mod lower;
mod program;
pub mod rows;
mod skeleton;
mod validator;
mod verdict;
mod witness;

use std::cell::OnceCell;
use std::sync::Arc;

use mirfuzz_ir::Function;

use self::changes::{Changes, is_beyond_judging};
use self::interpreter::{Interpreter, Traces};
use self::lower::{Layouts, lower};
use self::program::{Commutes, Effect, Kind, Program};
use self::skeleton::Skeleton;
use self::validator::{Validation, validate};
pub use self::verdict::{Equivalence, Exemption, Obstacle};
pub use self::witness::{Difference, Harm, Trail, Witness};

/// Steps that the interpreter may spend, roughly, on showing a mismatch that the validator found.
const SEARCH_EFFORT: usize = 40_000;
const MAX_SEARCH_RUNS: usize = 400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Judges {
    /// The validator, then the interpreter unless there is a proof.
    #[default]
    Both,
    Validator,
    Interpreter,
}

/// What is known of the pass that made the second function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PassKind {
    /// It may know more of an opcode than the judges do.
    #[default]
    Any,
    /// It copies, renames, reorders and deletes, and does not reason about what an opcode computes.
    MovesValues,
}

impl PassKind {
    /// Of the passes with these names, run one after the other.
    pub fn of<Name: AsRef<str>>(passes: impl IntoIterator<Item = Name>) -> Self {
        let moves = |name: Name| mirfuzz_target::passes::info(name.as_ref()).only_moves_values;
        match passes.into_iter().map(moves).min() {
            Some(true) => Self::MovesValues,
            _ => Self::Any,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub pass: PassKind,
    pub judges: Judges,
    /// How many inputs the interpreter tries. It tries more where the validator suspects a fault.
    pub runs: u32,
    /// Chooses the inputs.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pass: PassKind::Any,
            judges: Judges::Both,
            runs: 6,
            seed: 0,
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
    layouts: Option<Arc<Layouts>>,
    lowered: Option<Lowered>,
    /// Whether it is known to observe a defined lane.
    observes: bool,
    exemptions: Vec<Exemption>,
}

struct Lowered {
    program: Program,
    traces: Traces,
}

impl Lowered {
    fn new(function: &Function, layouts: &Layouts) -> Result<Self, Obstacle> {
        Ok(Self {
            program: lower(function, layouts)?,
            traces: Traces::default(),
        })
    }
}

impl Reference {
    pub fn new(before: &Function, options: &Options) -> Self {
        let layouts = before.target().map(Layouts::of);
        Self {
            options: *options,
            function: before.clone(),
            layouts,
            lowered: None,
            observes: false,
            exemptions: Vec::new(),
        }
    }

    /// Says what kind of pass makes the functions that are compared from now on.
    pub fn set_pass(&mut self, pass: PassKind) {
        self.options.pass = pass;
    }

    /// Those that the last comparison made use of.
    pub fn exemptions(&self) -> &[Exemption] {
        &self.exemptions
    }

    pub fn compare(&mut self, after: &Function) -> Equivalence {
        if self.is_unchanged(after) {
            self.unchanged()
        } else {
            self.judge(after).0
        }
    }

    /// Compares, then makes `after` the reference: one call for each pass of a pipeline.
    pub fn advance(&mut self, after: &Function) -> Equivalence {
        if self.is_unchanged(after) {
            return self.unchanged();
        }
        let (verdict, lowered) = self.judge(after);
        if self.function.target() != after.target() {
            self.layouts = after.target().map(Layouts::of);
        }
        self.function.clone_from(after);
        self.lowered = lowered;
        self.observes = matches!(verdict, Equivalence::Proved | Equivalence::Agreed);
        verdict
    }

    /// llc adds keys and declarations when it prints a function, which mean nothing here.
    fn is_unchanged(&self, after: &Function) -> bool {
        let before = &self.function;
        let mut vregs = before.vregs.iter().zip(&after.vregs);
        self.options.judges != Judges::Interpreter
            && before.blocks == after.blocks
            && before.tracks_liveness == after.tracks_liveness
            && before.stack == after.stack
            && before.names == after.names
            && vregs.all(|(old, new)| (old.class, &old.ty) == (new.class, &new.ty))
    }

    fn unchanged(&mut self) -> Equivalence {
        self.exemptions.clear();
        if !self.observes
            && let Some(layouts) = &self.layouts
        {
            self.lowered = self
                .lowered
                .take()
                .or_else(|| Lowered::new(&self.function, layouts).ok());
            if let Some(Lowered { program, .. }) = &self.lowered
                && let Validation::Unknown(reason @ Obstacle::NothingObserved) =
                    validate(&Pair::new([&self.function; 2], [program; 2], layouts))
            {
                return Equivalence::Inconclusive(reason);
            }
        }
        self.observes = true;
        Equivalence::Unchanged
    }

    fn judge(&mut self, after: &Function) -> (Equivalence, Option<Lowered>) {
        self.try_to_judge(after).map_or_else(
            |reason| (Equivalence::Inconclusive(reason), None),
            |(verdict, lowered)| (verdict, Some(lowered)),
        )
    }

    fn try_to_judge(&mut self, after: &Function) -> Result<(Equivalence, Lowered), Obstacle> {
        let layouts = self
            .layouts
            .as_deref()
            .filter(|own| Some(own.target) == after.target());
        let layouts = layouts.ok_or(Obstacle::NoTable)?;
        let old = match &mut self.lowered {
            Some(old) => old,
            empty => empty.insert(Lowered::new(&self.function, layouts)?),
        };
        let mut new = Lowered::new(after, layouts)?;
        let pair = Pair::new(
            [&self.function, after],
            [&old.program, &new.program],
            layouts,
        );
        let verdict = pair.judge(&self.options, [&mut old.traces, &mut new.traces]);
        let used = [old.program.waives, new.program.has_waterfall];
        let used = Exemption::ALL.into_iter().zip(used).filter(|it| it.1);
        self.exemptions = used.map(|it| it.0).collect();
        // The inputs of a run depend on the size of the first program's wave.
        if old.program.narrow_wave != new.program.narrow_wave {
            new.traces = Traces::default();
        }
        Ok((verdict, new))
    }
}

/// The function before a pass and the function after it.
struct Pair<'a> {
    functions: [&'a Function; 2],
    programs: [&'a Program; 2],
    layouts: &'a Layouts,
    skeleton: OnceCell<Option<Skeleton>>,
    changes: OnceCell<Changes>,
}

impl<'a> Pair<'a> {
    fn new(functions: [&'a Function; 2], programs: [&'a Program; 2], layouts: &'a Layouts) -> Self {
        Self {
            functions,
            programs,
            layouts,
            skeleton: OnceCell::new(),
            changes: OnceCell::new(),
        }
    }

    fn skeleton(&self) -> Option<&Skeleton> {
        self.skeleton
            .get_or_init(|| skeleton::pair(self.programs))
            .as_ref()
    }

    fn changes(&self) -> &Changes {
        self.changes
            .get_or_init(|| Changes::new(self.functions, self.programs))
    }

    /// Whether the interpreter knows what decides the path and what is loaded, so that a mismatch
    /// which no input shows is likely to be harmless.
    fn is_interpreted(&self) -> bool {
        let knows_branches = self.programs[0].cell_bits == 32;
        self.programs[0]
            .operations()
            .all(|operation| match operation.kind {
                Kind::OpaqueLoad | Kind::Effect(Effect::Store) => false,
                Kind::Opaque => knows_branches && operation.traits.commutes != Commutes::Somehow,
                _ => true,
            })
    }

    fn judge(&self, options: &Options, traces: [&mut Traces; 2]) -> Equivalence {
        match self.ask_judges(options, traces) {
            Equivalence::Differs(_) if is_beyond_judging(self.functions, self.programs) => {
                Equivalence::Inconclusive(Obstacle::ChangedInstructions)
            }
            verdict => verdict,
        }
    }

    fn ask_judges(&self, options: &Options, traces: [&mut Traces; 2]) -> Equivalence {
        let diverges = self.programs.iter().any(|program| program.diverges);
        let finding = (options.judges != Judges::Interpreter).then(|| validate(self));
        let rewritten = matches!(finding, Some(Validation::Rewritten));
        let (mismatch, reason) = match finding {
            Some(Validation::Proof) if !diverges => return Equivalence::Proved,
            Some(Validation::Mismatch(mismatch)) => (Some(mismatch), Obstacle::Unconfirmed),
            Some(Validation::Rewritten) => (None, Obstacle::ChangedInstructions),
            Some(Validation::Unknown(reason)) => (None, reason),
            Some(Validation::Proof) | None => (None, Obstacle::DivergentThreads),
        };
        let on_paper = || {
            let witness = mismatch
                .as_ref()
                .filter(|_| !self.is_interpreted() && !self.changes().branches_changed);
            match witness.and_then(|mismatch| mismatch.witness(self)) {
                Some(witness) => Equivalence::Differs(Box::new(witness)),
                None => Equivalence::Inconclusive(reason),
            }
        };
        if options.judges == Judges::Validator {
            return on_paper();
        }
        let narrow_wave = self.programs[0].narrow_wave;
        let interpreter = Interpreter {
            pair: self,
            seed: options.seed,
            narrow_wave,
        };
        match interpreter.judge(0..options.runs, traces) {
            differs @ Equivalence::Differs(_) => differs,
            _ if rewritten => Equivalence::Inconclusive(reason),
            _ if mismatch.is_some() => {
                let more =
                    (SEARCH_EFFORT / self.programs[0].steps.len().max(1)).min(MAX_SEARCH_RUNS);
                let runs = options.runs..options.runs.saturating_add(more as u32);
                interpreter.search(runs).unwrap_or_else(on_paper)
            }
            verdict => verdict,
        }
    }
}
