//! Programs that llc takes to just before a pass, so that the pass gets the form that it expects.

use std::ops::Range;

use mirfuzz_generate::mutate;
use mirfuzz_generate::program::{self, Program};
use mirfuzz_ir::{Module, Stage};
use mirfuzz_oracle::programs::{self as oracle, is_of, position_of};
use mirfuzz_oracle::{Checks, Judgement, Reason, StepJudge, Verdict, judge_one};
use mirfuzz_subject::{Anchor, Error, Halt, Passes, Setup, programs, stable_hash};
use mirfuzz_target::Form;
use mirfuzz_target::passes::{Allocation, THUMB2_IT, info};

use super::ProgramBatch;
use crate::FailingCase;

/// Flags that put other passes into the pipeline.
const OTHER_PIPELINES: [&[&str]; 4] = [
    &["-O3"],
    &["-global-isel", "-global-isel-abort=0"],
    &["-O0"],
    &["-O0", "-global-isel", "-global-isel-abort=0"],
];
/// Once this many programs of a batch fail only because their pass runs alone, the rest are not tried.
const MOST_ARTEFACTS: usize = 3;
/// Why such a program has no verdict: MIR does not hold all that llc knows at some places.
const ARTEFACT: &str = "pass-cannot-run-alone";

const CHECKS: Checks = Checks {
    meaning: true,
    debug_invariance: false,
    every_pass: true,
    effects: false,
    excuses_crashes: true,
    input: true,
};

/// How programs become MIR, and what is then run on it.
pub(super) struct Lowering {
    /// All of llc, with flags that put the pass into its pipeline if any do.
    whole: Setup,
    stop: Anchor,
    pub(super) passes: Setup,
}

/// The passes to run for `pass`. An assignment of registers shows only once it is rewritten.
pub(super) fn runnable(pass: &str) -> Passes {
    match info(pass).allocation {
        Allocation::Assigns => Passes::list([pass, "virtregrewriter"]),
        _ => Passes::list([pass]),
    }
}

/// The place before each run of `pass` in the setup's whole pipeline.
pub(super) fn places_before(setup: &Setup, pass: &str) -> Result<Vec<Anchor>, Error> {
    if pass == THUMB2_IT {
        let stops = setup.subject.stops(setup)?.into_iter();
        return Ok(stops.filter(|stop| stop.pass == "if-converter").collect());
    }
    let stops = setup
        .subject
        .stops(setup)?
        .into_iter()
        .filter(|stop| stop.pass == pass);
    Ok(stops
        .map(|stop| Anchor {
            after: false,
            ..stop
        })
        .collect())
}

/// The MIR of `ir` at a place in the pipeline, or the function that llc fails on, if it says.
pub(super) fn lower(
    whole: &Setup,
    stop: &Anchor,
    ir: &str,
) -> Result<Result<Module, Option<String>>, Error> {
    let setup = whole.with_passes(Passes::range(None, Some(stop.clone())));
    let reply = match setup.subject.compile(&setup, ir) {
        // llc lists some passes by a name that it cannot stop at.
        Err(Error::Refused { .. }) => return Ok(Err(None)),
        reply => reply?,
    };
    Ok(match reply.end {
        Ok(()) => {
            let text = without_cfi_labels(&reply.stdout);
            mirfuzz_ir::parse(&text, setup.machine.target()).map_err(|_| None)
        }
        Err(_) => Err(reply.function),
    })
}

/// llc prints the nameless label of a CFI directive, as AArch64's frames have, and cannot read it.
fn without_cfi_labels(mir: &str) -> String {
    let mend = |line: &str| match line.contains(" CFI_INSTRUCTION ") {
        true => line.replace("<mcsymbol >", ""),
        false => line.to_owned(),
    };
    mir.split_inclusive('\n').map(mend).collect()
}

impl Lowering {
    /// For the setup's passes, or else for one that `draw` picks from its pipeline.
    fn find(setup: &Setup, round: u64, draw: u64) -> Result<Option<Self>, Error> {
        let mut whole = setup.with_passes(Passes::default());
        let pick = |mut places: Vec<Anchor>, number: u64| {
            (!places.is_empty())
                .then(|| places.swap_remove((number % places.len() as u64) as usize))
        };
        let Some(first) = setup.passes.names().first() else {
            let mut stops = whole.subject.stops(&whole)?;
            stops.retain(|stop| !info(&stop.pass).is_analysis && stop.pass != "virtregrewriter");
            return Ok(pick(stops, stable_hash(draw.to_string())).map(|stop| Self {
                passes: whole.with_passes(runnable(&stop.pass)),
                stop: Anchor {
                    after: false,
                    ..stop
                },
                whole,
            }));
        };
        let mut places = places_before(&whole, first)?;
        for flags in OTHER_PIPELINES {
            if places.is_empty() {
                let mut other = whole.clone();
                other
                    .options
                    .retain(|option| !option.starts_with("-O") && !option.contains("regalloc"));
                flags
                    .iter()
                    .try_for_each(|flag| programs::add_if_taken(&mut other, flag))?;
                places = places_before(&other, first)?;
                if !places.is_empty() {
                    whole = other;
                }
            }
        }
        let stop = pick(places, round).unwrap_or_else(|| start_of(setup.passes.stage()));
        Ok(Some(Self {
            passes: whole.with_passes(setup.passes.clone()),
            whole,
            stop,
        }))
    }

    fn lower(&self, programs: &[Program]) -> Result<Result<Module, Option<String>>, Error> {
        let ir = program::module(&oracle::platform_of(&self.whole), programs);
        lower(&self.whole.without_verifier(), &self.stop, &ir)
    }
}

/// A user's LLVM IR just before the setup's passes, or before one that `draw` picks, with the setup that runs them.
pub(crate) fn lower_file(
    setup: &Setup,
    ir: &str,
    draw: u64,
) -> Result<Option<(Module, Setup)>, Error> {
    let lowering = match Lowering::find(setup, draw, draw) {
        Err(Error::Refused { .. }) => None,
        found => found?,
    };
    let Some(Lowering {
        whole,
        stop,
        passes,
    }) = lowering
    else {
        return Ok(None);
    };
    Ok(lower(&whole.without_verifier(), &stop, ir)?
        .ok()
        .map(|module| (module, passes)))
}

/// For a pass that is in no pipeline.
fn start_of(stage: Stage) -> Anchor {
    let pass = match stage {
        Stage::Ssa => "finalize-isel",
        Stage::PreRa => "twoaddressinstruction",
        Stage::PostRa => "postrapseudos",
    };
    Anchor {
        pass: pass.to_owned(),
        instance: 0,
        after: true,
    }
}

fn inconclusive(reason: &'static str) -> Judgement {
    Judgement {
        verdict: Verdict::Inconclusive(Reason::Meaning(reason)),
        ..Judgement::default()
    }
}

impl ProgramBatch<'_> {
    /// `round` counts the batches that this processor has had.
    pub(super) fn judge_lowered(
        &mut self,
        setup: &Setup,
        round: u64,
        draw: u64,
    ) -> Result<(), Error> {
        let lowering = Lowering::find(setup, round, draw)?;
        let mut open = Vec::from_iter(Some(0..self.programs.len()));
        let mut artefacts = 0;
        while let Some(range) = open.pop() {
            match (&lowering, range.len()) {
                (Some(lowering), 1) if artefacts < MOST_ARTEFACTS => {
                    artefacts += usize::from(!self.judge_alone(lowering, range.start)?);
                }
                (Some(lowering), 2..) if artefacts < MOST_ARTEFACTS => {
                    open.extend(self.judge_together(lowering, range)?);
                }
                _ => range.for_each(|_| self.count(&Module::default(), &inconclusive(ARTEFACT))),
            }
        }
        Ok(())
    }

    /// Mutates every other program's function in `module`. Gives the names of the mutators.
    fn mutate(&self, setup: &Setup, module: &mut Module, at: usize) -> Option<String> {
        let (recipe, name) = (self.recipes[at], &self.programs[at].name);
        let function = module
            .functions
            .iter_mut()
            .find(|function| function.name == *name)?;
        if stable_hash(name) % 2 == 0 || function.blocks.is_empty() {
            return None;
        }
        let expects_two_addresses = |pass| info(pass).expects.contains(&Form::TwoAddress);
        let options = mutate::Options {
            verify: setup.verify_options().for_ir(module.ir.as_deref()),
            stage: setup
                .first_pass()
                .is_some_and(expects_two_addresses)
                .then_some(Stage::PreRa),
            ..Default::default()
        };
        let parent = Module {
            ir: module.ir.clone(),
            ..function.clone().into()
        };
        let mut mutant = mutate::seeded(&parent, &options, recipe.seed, recipe.number)?;
        let is_usual = self.plan.allows_unusual(setup)
            || setup
                .unusual(&mutant.module)
                .is_within(&setup.unusual(&parent));
        (is_usual && setup.unmet_expectation(&mutant.module).is_none()).then(|| {
            *function = mutant.module.functions.swap_remove(0);
            mutant.applied.join(", ")
        })
    }

    /// Counts the programs that go well in one process. Gives the ranges that have to go again.
    fn judge_together(
        &mut self,
        lowering: &Lowering,
        range: Range<usize>,
    ) -> Result<Vec<Range<usize>>, Error> {
        let (setup, batch) = (&lowering.passes, &self.programs[range.clone()]);
        let around = |function: Option<&str>| {
            let at = range.start + position_of(batch, function).unwrap_or(batch.len() / 2);
            vec![range.start..at, at + 1..range.end, at..at + 1]
        };
        let mut module = match lowering.lower(batch)? {
            Ok(module) => module,
            Err(function) => return Ok(around(function.as_deref())),
        };
        for at in range.clone() {
            self.mutate(setup, &mut module, at);
        }
        let mut judgements = vec![Judgement::default(); batch.len()];
        let mut judge = StepJudge::new(setup, &CHECKS);
        let mut runs = setup.run(&[&module], true, &mut |step| {
            if let Some(at) = batch
                .iter()
                .position(|program| is_of(&step.before.name, program))
            {
                let (judged, judgement) = (judge.judge(step), &mut judgements[at]);
                let changed = !matches!(judged.verdict, Verdict::Unchanged);
                judgement.add_effect(
                    step.pass,
                    changed,
                    !matches!(judged.verdict, Verdict::Inconclusive(_)),
                );
                judgement.waivers.extend(judged.waivers);
                judgement.verdict.weaken(judged.verdict);
            }
            Ok(())
        })?;
        match runs.remove(0).output {
            Ok(_) => {}
            Err(Halt::Failed(failure)) => {
                return Ok(around(
                    failure.before.as_ref().map(|function| &*function.name),
                ));
            }
            Err(Halt::Inconclusive(_)) => return Ok(around(None)),
        }
        let mut again = Vec::new();
        for (at, judgement) in range.zip(&judgements) {
            match judgement.verdict {
                Verdict::Fail(_) => again.push(at..at + 1),
                _ => self.count(&Module::default(), judgement),
            }
        }
        Ok(again)
    }

    /// Says whether the program could be judged.
    fn judge_alone(&mut self, lowering: &Lowering, at: usize) -> Result<bool, Error> {
        let (setup, program) = (&lowering.passes, &self.programs[at..=at]);
        let mut origin = format!("{}, lowered", self.recipes[at].origin());
        let mut judged = None;
        if let Ok(module) = lowering.lower(program)? {
            judged = Some((judge_one(setup, &module, &CHECKS)?, module));
        }
        match &mut judged {
            Some((judgement, module)) if judgement.verdict.ran_cleanly() => {
                if let Some(mutators) = self.mutate(setup, module, at) {
                    origin += &format!(" and mutated by {mutators}");
                    *judgement = judge_one(setup, module, &CHECKS)?;
                }
            }
            // What fails without a mutation should fail from the LLVM IR too, which makes a better finding.
            _ => {
                let outcome = oracle::judge(&lowering.whole, program, self.judges())?.remove(0);
                if outcome.judgement.verdict.failure().is_some() {
                    return self.take(&lowering.whole, at, &outcome).map(|()| true);
                }
                judged = judged.filter(|(judgement, _)| {
                    judgement
                        .verdict
                        .failure()
                        .is_some_and(|failure| !failure.by_subject)
                });
            }
        }
        let Some((judgement, module)) = judged else {
            self.count(&Module::default(), &inconclusive(ARTEFACT));
            return Ok(false);
        };
        self.count(&module, &judgement);
        if let Verdict::Fail(failure) = judgement.verdict {
            let mut own = crate::batch::Judged::default();
            own.failures
                .push(FailingCase::new(origin, setup.clone(), module, *failure));
            own.try_other_releases(self.plan, setup)?;
            self.judged.totals.shared_with_baseline += own.totals.shared_with_baseline;
            self.judged.failures.extend(own.failures);
        }
        Ok(true)
    }
}
