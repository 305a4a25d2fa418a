//! Runs cases on a subject, and judges their steps.

use mirfuzz_ir::{Function, Module};
use mirfuzz_passes::Counters;
use mirfuzz_subject::{Halt, Passes, Reply, Setup};
use mirfuzz_target::passes::PASSES;
use mirfuzz_verify::{Rule, contract, verify};

use crate::steps::with_consequence;
use crate::{
    Checks, Error, Failure, Kind, Reason, Signature, StepJudge, Verdict, Waiver, Waivers, audit,
    debug, effect, programs,
};

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    pub verdict: Verdict,
    pub waivers: Waivers,
    /// The pass and the function of the step that the verdict comes from, if it is inconclusive.
    pub place: Option<(String, String)>,
    /// The first rule that the input breaks, in words.
    pub ill_formed: Option<String>,
    /// What each pass that ran did, in order.
    pub passes: Vec<PassEffect>,
    /// What the last pass left, unless the case ended early.
    pub output: Option<Module>,
    /// What the built-in passes did.
    pub counters: Option<Box<Counters>>,
    /// For each pass that changed the code, a hash of the pass and of the kind of change: which sorts
    /// of instruction became fewer or more, and about how many. A new value is a new behaviour.
    pub effects: Vec<u64>,
    /// See [`mirfuzz_subject::Run::features`].
    pub features: Vec<u32>,
}

/// What one pass did to all functions of a case.
#[derive(Clone, Debug)]
pub struct PassEffect {
    /// For passes that ran as one step, all their names.
    pub pass: String,
    pub changed: bool,
    /// No step of it is inconclusive.
    pub judged: bool,
}

impl Judgement {
    /// That the input is ill-formed, unless the verdict says so.
    pub fn note(&self) -> Option<String> {
        let is_said = matches!(self.verdict, Verdict::Inconclusive(Reason::IllFormed(_)));
        self.ill_formed
            .as_ref()
            .filter(|_| !is_said)
            .map(|rule| format!("the input is ill-formed: {rule}"))
    }

    /// Notes one more step of `pass`.
    pub fn add_effect(&mut self, pass: &str, changed: bool, judged: bool) {
        match self.passes.iter_mut().find(|known| known.pass == pass) {
            Some(known) => {
                (known.changed, known.judged) = (known.changed || changed, known.judged && judged)
            }
            None => self.passes.push(PassEffect {
                pass: pass.to_owned(),
                changed,
                judged,
            }),
        }
    }
}

/// One verdict for each case, with all oracles on. No verdict depends on the other cases.
pub fn judge(setup: &Setup, cases: &[Module]) -> Result<Vec<Verdict>, Error> {
    let judgements = judge_with(setup, cases, &Checks::default())?;
    Ok(judgements
        .into_iter()
        .map(|judgement| judgement.verdict)
        .collect())
}

/// A failure is one that the plain subject has too.
pub fn judge_one(setup: &Setup, case: &Module, checks: &Checks) -> Result<Judgement, Error> {
    let judgement = judge_with(setup, std::slice::from_ref(case), checks)?.remove(0);
    match setup
        .subject
        .plain()
        .filter(|_| judgement.verdict.failure().is_some())
    {
        Some(subject) => Ok(Judgement {
            features: judgement.features,
            ..judge_one(
                &Setup {
                    subject,
                    ..setup.clone()
                },
                case,
                checks,
            )?
        }),
        None => Ok(judgement),
    }
}

pub fn judge_with(
    setup: &Setup,
    cases: &[Module],
    checks: &Checks,
) -> Result<Vec<Judgement>, Error> {
    let programs: Option<Vec<_>> = cases
        .iter()
        .map(|case| programs::ir_of(setup, case))
        .collect();
    if let Some(programs) = programs.filter(|programs| !programs.is_empty()) {
        return programs
            .into_iter()
            .map(|ir| programs::judge_stored(setup, ir))
            .collect();
    }
    let cases: Vec<_> = cases.iter().collect();
    // A range may hold a hundred passes, and llc names the one that it stops in.
    let is_range = matches!(setup.passes, Passes::Range { .. });
    let is_coarse = !setup.subject.abilities().shows_steps_freely
        && (is_range || (!checks.every_pass && setup.passes.names().len() > 1));
    let mut judgements = judge_once(setup, &cases, checks, !is_coarse)?;
    if is_coarse {
        let needs_tracing = |case: &usize| match &judgements[*case].verdict {
            // An earlier pass may have left what llc's verifier sees only later.
            Verdict::Fail(failure) => {
                !(is_range && failure.by_subject) || failure.signature.kind == Kind::Invalid
            }
            Verdict::Inconclusive(Reason::Suspect(_)) => true,
            Verdict::Inconclusive(Reason::Meaning(_)) => checks.every_pass,
            _ => false,
        };
        let mut open: Vec<_> = (0..cases.len()).filter(needs_tracing).collect();
        // A dump takes a process for each case, and exact MIR one for each pass.
        if is_range && !open.is_empty() && open.len() < setup.subject.stops(setup)?.len() {
            for case in std::mem::take(&mut open) {
                let judgement = &mut judgements[case];
                if !audit::settle(setup, cases[case], judgement)? {
                    open.push(case);
                }
            }
        }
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
        for (judgement, case) in judgements.iter_mut().zip(&cases) {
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
    if checks.input {
        judgements
            .iter_mut()
            .zip(cases)
            .for_each(|(judgement, case)| hold_against_input(setup, case, judgement));
    }
    Ok(judgements)
}

/// The first rule that a case breaks, in words. Also whether all that it breaks are rules which LLVM's
/// own passes leave broken, so that its pipeline has such input.
pub fn ill_formedness(setup: &Setup, case: &Module) -> Option<(String, bool)> {
    let options = setup.verify_options().for_ir(case.ir.as_deref());
    let mut violations = case.functions.iter().flat_map(|function| {
        verify(function, &options)
            .violations
            .into_iter()
            .map(move |violation| (function, violation))
    });
    let is_lax = |rule: Rule| {
        PASSES
            .iter()
            .any(|pass| pass.lax_rules.contains(&rule.name()))
    };
    let first = violations.next()?;
    let grave = [first]
        .into_iter()
        .chain(violations)
        .find(|(_, violation)| !is_lax(violation.rule));
    let is_only_lax = grave.is_none();
    let (function, violation) = grave.unwrap_or(first);
    Some((violation.render(function), is_only_lax))
}

/// Nothing is proved of ill-formed input. That the subject stops on it is still a fact.
fn hold_against_input(setup: &Setup, case: &Module, judgement: &mut Judgement) {
    let Some((rule, is_only_lax)) = ill_formedness(setup, case) else {
        return;
    };
    let is_open = match &judgement.verdict {
        Verdict::Fail(failure) => !failure.by_subject && !is_only_lax,
        verdict => verdict.ran_cleanly(),
    };
    if is_open {
        judgement
            .waivers
            .extend(judgement.verdict.failure().map(|_| Waiver::InputIllFormed));
        (judgement.verdict, judgement.place) =
            (Verdict::Inconclusive(Reason::IllFormed(rule.clone())), None);
    }
    judgement.ill_formed = Some(rule);
}

/// Has the subject compute live intervals for output that breaks only a strict rule, as its later passes
/// would. Where that fails, and does not on the pass's input, the broken rule is a failure.
fn try_latent(
    setup: &Setup,
    cases: &[&Module],
    latent: Vec<(usize, Failure)>,
    judgements: &mut [Judgement],
) -> Result<(), Error> {
    let mut probe = setup.with_passes(Passes::list(["liveintervals"]));
    probe.add_option("-verify-machineinstrs");
    let alone = |case: usize, function: &Function| Module {
        functions: vec![function.clone()],
        ..cases[case].clone()
    };
    let failures = |modules: Vec<Module>| -> Result<Vec<Option<Box<Failure>>>, Error> {
        if modules.is_empty() {
            return Ok(Vec::new());
        }
        let replies = probe.subject.replies(&probe, &Vec::from_iter(&modules))?;
        let failure = |reply: Reply| match reply.end {
            Err(Halt::Failed(failure)) => Some(failure),
            _ => None,
        };
        Ok(replies.into_iter().map(failure).collect())
    };
    let (mut open, mut outputs) = (Vec::new(), Vec::new());
    for (case, first) in latent {
        if let (Some(before), Some(after)) = (&first.before, &first.after)
            && judgements[case].verdict.failure().is_none()
            && after.has_vregs()
            && contract::unmet_expectation("register-coalescer", after).is_none()
        {
            outputs.push(alone(case, after));
            open.push((alone(case, before), (case, first)));
        }
    }
    let (inputs, suspects): (Vec<_>, Vec<_>) = open
        .into_iter()
        .zip(failures(outputs)?)
        .filter_map(|((input, latent), later)| Some((input, (latent, later?))))
        .unzip();
    for (((case, first), later), of_input) in suspects.into_iter().zip(failures(inputs)?) {
        if of_input.is_none() && judgements[case].verdict.failure().is_none() {
            judgements[case].verdict = with_consequence(first, &later).into();
        }
    }
    Ok(())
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
        true if !checks.excuses_crashes && failure.signature.kind != Kind::Invalid => None,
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
    let all_passes = setup.passes.to_string();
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
        let is_open = matches!(judged.verdict, Verdict::Inconclusive(_));
        judgement.add_effect(
            if step.spans_passes {
                &all_passes
            } else {
                step.pass
            },
            judged.changed,
            !is_open,
        );
        match judged.verdict {
            Verdict::Fail(failure) => return Err(Halt::Failed(failure)),
            Verdict::Inconclusive(reason @ Reason::Rejected(_)) => return Err(reason.into()),
            verdict => {
                if judgement.verdict.weaken(verdict) && is_open {
                    judgement.place = Some((step.pass.to_owned(), step.before.name.clone()));
                }
            }
        }
        if checks.effects {
            judgement.effects.extend(effect::of(step));
        }
        Ok(())
    })?;
    for (case, (judgement, run)) in judgements.iter_mut().zip(runs).enumerate() {
        (judgement.counters, judgement.features) = (run.counters, run.features);
        match run.output {
            Ok(output) => judgement.output = Some(output),
            Err(Halt::Failed(mut failure)) if failure.by_subject => {
                judgement.add_effect(&failure.signature.pass, true, true);
                judge.blame_first(case, &mut failure);
                judgement.verdict = Verdict::Fail(failure);
            }
            Err(halt) => (judgement.verdict, judgement.place) = (halt.into(), None),
        }
    }
    try_latent(setup, cases, judge.into_latent().collect(), &mut judgements)?;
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
