//! Tracks whose cases are generated programs in LLVM IR.
//!
//! - A track of the kind `ir` takes them through all of llc. One of the kind `lowered` takes them to
//!   just before a pass, mutates some, and runs that pass alone.
//! - A track has one target. Each batch *draws* one of its processors, and flags for llc.
//! - A failing program travels as a case that has only LLVM IR. Its first comment, the *recipe*, says how
//!   to generate it again, so that it can be shrunk as data even after a restart.

mod lowered;
mod reduce;

use std::ops::Range;
use std::time::Instant;

use mirfuzz_generate::Features;
use mirfuzz_generate::program::{self, Platform, Program};
use mirfuzz_ir::Module;
use mirfuzz_oracle::execute::Execution;
use mirfuzz_oracle::programs::{self as oracle, Judges, Outcome};
use mirfuzz_oracle::{Judgement, Kind, Verdict};
use mirfuzz_subject::runner::{Obstacle, Runner};
use mirfuzz_subject::{self as subject, Machine, Setup, SharedSubject, programs, target_name};
use mirfuzz_target::Arch;

use crate::batch::Judged;
use crate::state::count;
use crate::{Error, FailingCase, Plan, Settings};
pub(crate) use lowered::lower_file;
pub use reduce::{ProgramRecord, as_ll, instruction_count};
pub(crate) use reduce::{minimise, regenerate};

/// How many programs share a process. More would save little, and lose more to each crash.
pub(crate) const BATCH: u64 = 32;
/// About how many generated functions of MIR are judged in the time of one program.
pub(crate) const COST: u64 = 24;
/// An audit takes several times as long as llc, so by default only one batch in this many is audited.
pub const AUDIT_EVERY: u64 = 4;
/// Stands among the passes for all that llc does to a program.
const WHOLE_PIPELINE: &str = "all-of-llc";
const RECIPE: &str = "; PROGRAM: ";

/// What a campaign makes its cases of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum InputKind {
    Mir,
    Ir,
    Lowered,
}

pub struct ProgramTrack {
    pub(crate) kind: InputKind,
    /// With the first processor, and without drawn flags.
    pub(crate) setup: Setup,
    processors: Vec<(Machine, Result<Runner, Obstacle>)>,
}

impl ProgramTrack {
    /// `arch` is `None` for a triple of another target.
    pub(crate) fn new(
        kind: InputKind,
        arch: Option<Arch>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let release = settings.subject.release().unwrap_or_default();
        let Machine {
            triple,
            cpu,
            features,
            table,
            ..
        } = settings.machine.clone().or_embedded("");
        let asked = Platform {
            triple,
            cpu,
            features,
            release,
        };
        let machine = |platform: Platform| Machine {
            triple: platform.triple,
            cpu: platform.cpu,
            features: platform.features,
            table,
            ..Machine::default()
        };
        let machines: Vec<_> = asked.choices(arch).into_iter().map(machine).collect();
        let passes = settings
            .passes
            .clone()
            .filter(|_| kind == InputKind::Lowered);
        let mut setup = Setup::new(
            settings.subject.clone(),
            machines[0].clone(),
            passes.unwrap_or_default(),
        );
        setup.options.extend(settings.llc_options.iter().cloned());
        setup.limits.time = settings.timeout;
        programs::check(&setup)?;
        let with_runner = |machine: Machine| {
            let runner = Runner::find(&machine);
            (machine, runner)
        };
        Ok(Self {
            kind,
            setup,
            processors: machines.into_iter().map(with_runner).collect(),
        })
    }

    pub(crate) fn description(&self) -> String {
        format!(
            "{} of {}: {}",
            self.kind,
            self.setup.subject,
            self.setup.llc_args().join(" ")
        )
    }

    /// The judges that it has to do without, in words.
    pub(crate) fn shortcomings(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.setup.machine.target().is_none() {
            notes.push(format!(
                "there is no table for {}, so no pass is audited; `mirfuzz target import` makes one for --table",
                target_name(&self.setup.machine)
            ));
        }
        let obstacles = self
            .processors
            .iter()
            .filter_map(|(_, runner)| runner.as_ref().err());
        notes.extend(
            obstacles
                .filter(|_| self.kind == InputKind::Ir)
                .map(|obstacle| obstacle.to_string()),
        );
        notes
    }

    /// Makes and judges the cases at these positions, which lie within one batch.
    pub(crate) fn run(
        &self,
        plan: &Plan,
        track: usize,
        positions: Range<u64>,
        until: Option<Instant>,
    ) -> Result<Judged, subject::Error> {
        let settings = &plan.settings;
        let turn = positions.start / BATCH;
        let round = turn / self.processors.len() as u64;
        let (machine, runner) = &self.processors[(turn % self.processors.len() as u64) as usize];
        let mut setup = self.setup.clone();
        (setup.machine, setup.limits.until) = (machine.clone(), until);
        let platform = oracle::platform_of(&setup);
        let draw = plan.case_number(track, turn * BATCH);
        // Each processor is first tried as it is.
        if round > 0 {
            for flag in platform.drawn_flags(settings.seed, draw) {
                programs::add_if_taken(&mut setup, flag)?;
            }
        }
        let recipe = |position| Recipe {
            seed: settings.seed,
            number: plan.case_number(track, position),
            size: program_size(settings.size),
        };
        let recipes: Vec<_> = positions.map(recipe).collect();
        let mut batch = ProgramBatch {
            plan,
            programs: recipes
                .iter()
                .map(|recipe| recipe.program(&platform))
                .collect(),
            recipes,
            runner: runner.as_ref().ok(),
            audits: (round + 1).checked_rem(settings.audit_every) == Some(0)
                || self.kind == InputKind::Lowered,
            judged: Judged::default(),
        };
        match self.kind {
            InputKind::Lowered => batch.judge_lowered(&setup, round, draw)?,
            _ => batch.judge_whole(&setup)?,
        }
        if self.kind == InputKind::Ir && setup.subject.abilities().has_coverage {
            let ir = program::module(&platform, &batch.programs);
            setup.limits = programs::limits(&setup, batch.programs.len());
            let features = setup.subject.features_of_program(&setup, &ir)?;
            batch.judged.novelties.push((features, None));
        }
        Ok(batch.judged)
    }
}

/// `--size` counts instructions of MIR, and scales programs in proportion.
fn program_size(size: usize) -> usize {
    (size * program::DEFAULT_SIZE)
        .div_ceil(mirfuzz_generate::Config::DEFAULT_SIZE)
        .min(program::MAX_SIZE)
}

#[derive(Clone, Copy)]
struct Recipe {
    seed: u64,
    number: u64,
    size: usize,
}

impl Recipe {
    fn program(self, platform: &Platform) -> Program {
        program::seeded(platform, self.size, self.seed, self.number)
    }

    fn line(self) -> String {
        format!(
            "{RECIPE}seed {} number {} size {}\n",
            self.seed, self.number, self.size
        )
    }

    fn read(ir: &str) -> Option<Self> {
        let line = ir.lines().find_map(|line| line.strip_prefix(RECIPE))?;
        let mut numbers = line.split(' ').skip(1).step_by(2);
        Some(Self {
            seed: numbers.next()?.parse().ok()?,
            number: numbers.next()?.parse().ok()?,
            size: numbers
                .next()?
                .parse()
                .ok()
                .filter(|&size| size <= program::MAX_SIZE)?,
        })
    }

    fn origin(self) -> String {
        format!("program {} of seed {}", self.number, self.seed)
    }
}

/// A program's module. For wrong code, comments give its input and its answer.
fn text_of(setup: &Setup, program: &Program, kind: Kind) -> String {
    let platform = oracle::platform_of(setup);
    match kind {
        Kind::WrongCode => oracle::with_answer(&platform, program),
        _ => program::module(&platform, [program]),
    }
}

/// Whether `program` fails on another llc. `None` if that cannot take it.
fn fails_on(
    other: &SharedSubject,
    setup: &Setup,
    program: &Program,
    judges: Judges<'_>,
) -> Result<Option<bool>, subject::Error> {
    let setup = setup.with_subject(other.clone());
    let platform = oracle::platform_of(&setup);
    match programs::check(&setup) {
        Err(subject::Error::Refused { .. }) => return Ok(None),
        checked => checked?,
    }
    if platform.release < program::OLDEST_RELEASE || !program.suits(&platform) {
        return Ok(None);
    }
    let says = std::cell::Cell::new(None);
    oracle::search(&setup, std::slice::from_ref(program), judges, &|outcome| {
        let verdict = &outcome.judgement.verdict;
        let fails = verdict.failure().is_some() || outcome.runs_wrongly();
        let is_unrun = matches!(outcome.execution, Some(Execution::NotRun(_)));
        let is_through = verdict.ran_cleanly();
        says.set((fails || (is_through && !is_unrun)).then_some(fails));
        false
    })?;
    Ok(says.get())
}

/// The judges that it takes to see how `outcome` fails.
fn judges_for<'a>(outcome: &Outcome, runner: Option<&'a Runner>) -> Judges<'a> {
    let by_subject = outcome
        .judgement
        .verdict
        .failure()
        .is_some_and(|failure| failure.by_subject);
    Judges {
        audit: !by_subject && !outcome.runs_wrongly(),
        runner: runner.filter(|_| outcome.runs_wrongly()),
    }
}

struct ProgramBatch<'a> {
    plan: &'a Plan,
    recipes: Vec<Recipe>,
    programs: Vec<Program>,
    runner: Option<&'a Runner>,
    audits: bool,
    judged: Judged,
}

impl<'a> ProgramBatch<'a> {
    fn judges(&self) -> Judges<'a> {
        Judges {
            audit: self.audits,
            runner: self.runner,
        }
    }

    fn judge_whole(&mut self, setup: &Setup) -> Result<(), subject::Error> {
        for (at, outcome) in oracle::judge(setup, &self.programs, self.judges())?
            .into_iter()
            .enumerate()
        {
            self.take(setup, at, &outcome)?;
        }
        Ok(())
    }

    fn count(&mut self, case: &Module, judgement: &Judgement) {
        self.judged
            .count(case, Features::default(), &judgement.verdict);
        self.judged.count_passes(&judgement.passes);
        for waiver in &judgement.waivers {
            count(&mut self.judged.totals.waivers, waiver.name(), 1);
        }
    }

    /// Counts what all of llc made of a program, and keeps its failure.
    fn take(&mut self, setup: &Setup, at: usize, outcome: &Outcome) -> Result<(), subject::Error> {
        let mut judgement = outcome.judgement.clone();

        let is_judged = !matches!(judgement.verdict, Verdict::Inconclusive(_));
        judgement.add_effect(WHOLE_PIPELINE, true, is_judged);
        self.count(&Module::default(), &judgement);
        let text = program::module(&oracle::platform_of(setup), [&self.programs[at]]);
        self.judged.totals.instructions += instruction_count(&text) as u64;
        if let Some(execution) = &outcome.execution {
            count(&mut self.judged.totals.executions, execution.name(), 1);
        }
        let Some(failure) = judgement.verdict.failure() else {
            return Ok(());
        };
        let (program, recipe, settings) =
            (&self.programs[at], self.recipes[at], &self.plan.settings);
        let case =
            oracle::as_case(&(recipe.line() + &text_of(setup, program, failure.signature.kind)));
        let mut failing = FailingCase::new(recipe.origin(), setup.clone(), case, failure.clone());
        let mut last = None;
        for other in settings.other_releases.iter().chain(&settings.baseline) {
            last = fails_on(other, setup, program, judges_for(outcome, self.runner))?;
            match last {
                Some(true) => failing.fails_on.extend(other.release()),
                Some(false) => failing.passes_on.extend(other.release()),
                None => {}
            }
        }
        if settings.baseline.is_some() && last != Some(false) {
            self.judged.totals.shared_with_baseline += 1;
        } else {
            self.judged.failures.push(failing);
        }
        Ok(())
    }
}

/// Why a campaign cannot make programs of this kind.
pub(crate) fn obstacle(kind: InputKind, settings: &Settings) -> Option<&'static str> {
    let (subject, passes) = (&settings.subject, settings.passes.as_ref());
    let obstacles = [
        (
            !subject.abilities().has_pipeline || subject.program().is_none(),
            "it needs --llc",
        ),
        (
            subject.release() < Some(program::OLDEST_RELEASE),
            "this llc is too old for it",
        ),
        (
            settings.built_in.is_some(),
            "--both takes only generated MIR",
        ),
        (
            kind == InputKind::Ir && passes.is_some(),
            "it runs all of llc; for --passes, use --input lowered",
        ),
        (
            passes.is_some_and(|passes| !passes.fits_one_process()),
            "thumb2-it can only be run alone",
        ),
    ];
    obstacles
        .into_iter()
        .find_map(|(holds, why)| holds.then_some(why))
}

/// The kinds that a campaign makes if the user names none.
pub(crate) fn usual_kinds(settings: &Settings) -> Vec<InputKind> {
    let mut kinds = vec![InputKind::Ir, InputKind::Lowered];
    kinds.retain(|&kind| obstacle(kind, settings).is_none());
    // The generator of MIR knows the instructions of one processor for each target.
    if settings.machine == Machine::default() || kinds.is_empty() {
        kinds.push(InputKind::Mir);
    }
    kinds
}
