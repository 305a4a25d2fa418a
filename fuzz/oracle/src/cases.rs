//! Runs cases on a subject, and judges their steps.

use mirfuzz_ir::Module;
use mirfuzz_passes::Counters;
use mirfuzz_subject::{Halt, Passes, Setup};
use mirfuzz_verify::contract;

use crate::{
    Checks, Error, Failure, Reason, Signature, StepJudge, Verdict, Waiver, Waivers, debug, effect,
};

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    pub verdict: Verdict,
    pub waivers: Waivers,
    /// What the last pass left, unless the case ended early.
    pub output: Option<Module>,
    /// What the built-in passes did.
    pub counters: Option<Box<Counters>>,
    /// For each pass that changed the code, a hash of the pass and of the kind of change: which sorts
    /// of instruction became fewer or more, and about how many. A new value is a new behaviour.
    pub effects: Vec<u64>,
}

/// One verdict for each case, with all oracles on. No verdict depends on the other cases.
pub fn judge(setup: &Setup, cases: &[Module]) -> Result<Vec<Verdict>, Error> {
    let judgements = judge_with(setup, cases, &Checks::default())?;
    Ok(judgements
        .into_iter()
        .map(|judgement| judgement.verdict)
        .collect())
}

pub fn judge_one(setup: &Setup, case: &Module, checks: &Checks) -> Result<Judgement, Error> {
    Ok(judge_with(setup, std::slice::from_ref(case), checks)?.remove(0))
}

pub fn judge_with(
    setup: &Setup,
    cases: &[Module],
    checks: &Checks,
) -> Result<Vec<Judgement>, Error> {
    let cases: Vec<_> = cases.iter().collect();
    // A range may hold a hundred passes, and llc names the one that it stops in.
    let is_range = matches!(setup.passes, Passes::Range { .. });
    let is_coarse = !setup.subject.abilities().shows_steps_freely
        && (is_range || (!checks.every_pass && setup.passes.names().len() > 1));
    let mut judgements = judge_once(setup, &cases, checks, !is_coarse)?;
    if is_coarse {
        let needs_tracing = |case: &usize| match &judgements[*case].verdict {
            Verdict::Fail(failure) => !(is_range && failure.by_subject),
            Verdict::Inconclusive(Reason::Suspect(_)) => true,
            Verdict::Inconclusive(Reason::Meaning(_)) => checks.every_pass,
            _ => false,
        };
        let open: Vec<_> = (0..cases.len()).filter(needs_tracing).collect();
        if !open.is_empty() {
            let traced = judge_once(
                setup,
                &open.iter().map(|&case| cases[case]).collect::<Vec<_>>(),
                checks,
                true,
            )?;
            open.into_iter()
                .zip(traced)
                .for_each(|(case, judgement)| judgements[case] = judgement);
        }
    }
    if !setup.subject.abilities().answers_for_any_input {
        for (judgement, case) in judgements.iter_mut().zip(cases) {
            if let Some((waiver, reason)) = judgement
                .verdict
                .failure()
                .and_then(|failure| excuse(setup, case, failure, checks))
            {
                tracing::debug!("waived as {}: {}", waiver.name(), judgement.verdict);
                judgement.waivers.insert(waiver);
                judgement.verdict = Verdict::Inconclusive(reason);
            }
        }
    }
    Ok(judgements)
}

/// How GlobalISel says that it lacks a case.
const GIVING_UP: [&str; 3] = [
    "unable to legalize instruction: ",
    "unable to map instruction: ",
    "cannot select: ",
];

/// Why the subject is not to blame for a failure.
fn excuse(
    setup: &Setup,
    case: &Module,
    failure: &Failure,
    checks: &Checks,
) -> Option<(Waiver, Reason)> {
    let Signature { pass, detail, .. } = &failure.signature;
    let rejected = |waiver| Some((waiver, Reason::Rejected(detail.clone())));
    let is_early_tie_check = setup.release().is_some_and(|release| release <= 10)
        && pass == "phi-node-elimination"
        && detail == "Two-address instruction operands must be identical";
    let breach = match failure.by_subject {
        true if is_early_tie_check => return rejected(Waiver::EarlyTieCheck),
        true if !checks.excuses_aborts => None,
        true if GIVING_UP.iter().any(|words| detail.starts_with(words)) => {
            return rejected(Waiver::GlobalIselGivesUp);
        }
        true => setup.unmet_expectation(case),
        false => setup
            .unmet_expectation(case)
            .or_else(|| contract::unmet_expectation(pass, failure.before.as_ref()?)),
    };
    Some((Waiver::InputInWrongForm, Reason::WrongForm(breach?.name())))
}

fn judge_once(
    setup: &Setup,
    cases: &[&Module],
    checks: &Checks,
    every_pass: bool,
) -> Result<Vec<Judgement>, Error> {
    let mut judgements = vec![Judgement::default(); cases.len()];
    let mut stripped = Vec::new();
    if checks.debug_invariance && setup.passes.prints_mir() {
        for (case, module) in cases.iter().enumerate() {
            let without = debug::stripped(module, &mut judgements[case].waivers);
            stripped.extend(without.map(|without| (case, without)));
        }
    }
    let inputs: Vec<_> = cases
        .iter()
        .copied()
        .chain(stripped.iter().map(|(_, without)| without))
        .collect();
    let mut codes: Vec<Option<Vec<u64>>> = vec![None; inputs.len()];
    for (position, (case, _)) in stripped.iter().enumerate() {
        codes[*case] = Some(Vec::new());
        codes[cases.len() + position] = Some(Vec::new());
    }
    let mut judge = StepJudge::new(setup, checks);
    let runs = setup.run(&inputs, every_pass, &mut |step| {
        if let Some(codes) = &mut codes[step.case] {
            let unchanged = codes
                .last()
                .copied()
                .filter(|_| std::ptr::eq(step.before, step.after));
            codes.push(unchanged.unwrap_or_else(|| debug::code_hash(step.after)));
        }
        let Some(judgement) = judgements.get_mut(step.case) else {
            return Ok(());
        };
        let judged = judge.judge(step);
        judgement.waivers.extend(judged.waivers);
        match judged.verdict {
            Verdict::Fail(failure) => return Err(Halt::Failed(failure)),
            Verdict::Inconclusive(reason @ Reason::Rejected(_)) => return Err(reason.into()),
            verdict => judgement.verdict.weaken(verdict),
        }
        if checks.effects {
            judgement.effects.extend(effect::of(step));
        }
        Ok(())
    })?;
    for (judgement, run) in judgements.iter_mut().zip(runs) {
        judgement.counters = run.counters;
        match run.output {
            Ok(output) => judgement.output = Some(output),
            Err(halt) => judgement.verdict = halt.into(),
        }
    }
    for ((case, without), codes_without) in stripped.iter().zip(&codes[cases.len()..]) {
        let mut pairs = codes[*case]
            .iter()
            .flatten()
            .zip(codes_without.iter().flatten());
        if pairs.any(|(with, without)| with != without)
            && judgements[*case].verdict.failure().is_none()
            && let Some(failure) = debug::explain(setup, cases[*case], without)?
        {
            judgements[*case].verdict = failure.into();
        }
    }
    Ok(judgements)
}
