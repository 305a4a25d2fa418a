//! Judges a subject after each of its passes: the verifier, then the pass's contract, then meaning.
//!
//! A pass is blamed only for a rule that its own input kept. A case with debug instructions also
//! runs without them, and must give the same code.

pub mod audit;
mod debug;
mod effect;
pub mod execute;
pub mod replay;
mod steps;

use mirfuzz_ir::Module;
use mirfuzz_passes::Counters;
use mirfuzz_verify::contract;

pub use debug::DEBUG_INVARIANCE;
pub use mirfuzz_subject::{Error, Failure, Kind, Reason, Signature};
use mirfuzz_subject::{Halt, Passes, Setup, Subject};
use steps::{Judge, Trail};

#[derive(Clone, Debug)]
pub enum Verdict {
    /// Every pass was shown right for all paths and inputs.
    Proved,
    /// No oracle objects, but there is no proof.
    Agreed,
    Fail(Box<Failure>),
    Inconclusive(Reason),
}

impl Verdict {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Agreed => "agreed",
            Self::Fail(_) => "fail",
            Self::Inconclusive(_) => "inconclusive",
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Fail(failure) => Some(failure),
            _ => None,
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fail(failure) => failure.signature.fmt(out),
            Self::Inconclusive(reason) => write!(out, "inconclusive ({reason})"),
            _ => out.write_str(self.name()),
        }
    }
}

impl From<Halt> for Verdict {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Failed(failure) => Self::Fail(failure),
            Halt::Inconclusive(reason) => Self::Inconclusive(reason),
        }
    }
}

/// What is checked besides the verifier and the contracts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checks {
    pub meaning: bool,
    pub debug_invariance: bool,
    /// If off, llc's last output is compared with its input, and only a failure is traced pass by
    /// pass. That saves a process for each pass, and misses what a later pass hides.
    pub every_pass: bool,
    /// Fill [`Judgement::effects`].
    pub effects: bool,
    /// No oracle blames llc for input that lacks the form which a pass expects. With this on, its
    /// own crashes and verifier errors on such input are inconclusive too, as is GlobalISel giving up.
    pub excuses_aborts: bool,
}

impl Default for Checks {
    fn default() -> Self {
        Self {
            meaning: true,
            debug_invariance: true,
            every_pass: true,
            effects: false,
            excuses_aborts: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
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
    let is_coarse = setup.subject.llc().is_some()
        && (is_range || (!checks.every_pass && setup.passes.names().len() > 1));
    let mut judgements = judge_once(setup, &cases, checks, !is_coarse)?;
    if is_coarse {
        let needs_tracing = |case: &usize| match &judgements[*case].verdict {
            Verdict::Fail(failure) => !(is_range && failure.by_subject),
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
    // The built-in passes refuse what they do not take, and answer for all the rest.
    if setup.subject.llc().is_some() {
        for (judgement, case) in judgements.iter_mut().zip(cases) {
            if let Some(reason) = judgement
                .verdict
                .failure()
                .and_then(|failure| excuse(setup, case, failure, checks))
            {
                judgement.verdict = Verdict::Inconclusive(reason);
            }
        }
    }
    Ok(judgements)
}

/// How GlobalISel says that it lacks a case. A compiler then falls back on the other selector.
const GIVING_UP: [&str; 3] = [
    "unable to legalize instruction: ",
    "unable to map instruction: ",
    "cannot select: ",
];

/// Why the input is to blame: the first pass or the guilty one does not claim to take it.
fn excuse(setup: &Setup, case: &Module, failure: &Failure, checks: &Checks) -> Option<Reason> {
    let Signature { pass, detail, .. } = &failure.signature;
    let breach = match failure.by_subject {
        true if !checks.excuses_aborts => None,
        true if GIVING_UP.iter().any(|words| detail.starts_with(words)) => {
            return Some(Reason::Rejected(detail.clone()));
        }
        true => setup.unmet_expectation(case),
        false => setup
            .unmet_expectation(case)
            .or_else(|| contract::unmet_expectation(pass, failure.before.as_ref()?)),
    };
    Some(Reason::WrongForm(breach?.name()))
}

fn judge_once(
    setup: &Setup,
    cases: &[&Module],
    checks: &Checks,
    every_pass: bool,
) -> Result<Vec<Judgement>, Error> {
    let compares_twins = checks.debug_invariance && setup.passes.prints_mir();
    let twin = |(case, module): (usize, &&Module)| Some((case, debug::stripped(module)?));
    let twins: Vec<_> = cases
        .iter()
        .enumerate()
        .filter(|_| compares_twins)
        .filter_map(twin)
        .collect();
    let inputs: Vec<_> = cases
        .iter()
        .copied()
        .chain(twins.iter().map(|(_, twin)| twin))
        .collect();
    let mut trails = vec![Trail::default(); inputs.len()];
    let mut codes: Vec<Option<Vec<u64>>> = vec![None; inputs.len()];
    for (position, (case, _)) in twins.iter().enumerate() {
        codes[*case] = Some(Vec::new());
        codes[cases.len() + position] = Some(Vec::new());
    }
    let mut judge = Judge::new(setup, checks);
    let runs = setup.run(&inputs, every_pass, &mut |step| {
        if let Some(codes) = &mut codes[step.case] {
            let unchanged = codes
                .last()
                .copied()
                .filter(|_| std::ptr::eq(step.before, step.after));
            codes.push(unchanged.unwrap_or_else(|| debug::code_hash(step.after)));
        }
        if step.case < cases.len() {
            judge.step(step, &mut trails[step.case])
        } else {
            Ok(())
        }
    })?;
    let finished = runs
        .into_iter()
        .zip(trails)
        .take(cases.len())
        .map(|(run, trail)| {
            let (verdict, output) = match run.output {
                Ok(output) => (trail.verdict, Some(output)),
                Err(halt) => (halt.into(), None),
            };
            Judgement {
                verdict,
                output,
                counters: run.counters,
                effects: trail.effects,
            }
        });
    let mut judgements: Vec<_> = finished.collect();
    for ((case, twin), twin_codes) in twins.iter().zip(&codes[cases.len()..]) {
        let differs = codes[*case]
            .iter()
            .flatten()
            .zip(twin_codes.iter().flatten())
            .any(|(with, without)| with != without);
        if differs
            && judgements[*case].verdict.failure().is_none()
            && let Some(failure) = debug::explain(setup, cases[*case], twin)?
        {
            judgements[*case].verdict = Verdict::Fail(Box::new(failure));
        }
    }
    Ok(judgements)
}

/// Both subjects' verdicts on one case. Each is held against the input, not against the other.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub built_in: Verdict,
    pub llc: Verdict,
}

impl Comparison {
    /// Which subject departs from the input's meaning, or fails otherwise, in words.
    pub fn conclusion(&self) -> &'static str {
        match (
            self.built_in.failure().is_some(),
            self.llc.failure().is_some(),
        ) {
            (false, false) => "neither subject departs from the input",
            (true, false) => "only the built-in passes depart from the input",
            (false, true) => "only llc departs from the input",
            (true, true) => "both subjects depart from the input",
        }
    }
}

/// Runs the cases on the llc of `setup`, and on `built_in` with the same passes.
pub fn compare_subjects(
    setup: &Setup,
    built_in: &Subject,
    cases: &[Module],
) -> Result<Vec<Comparison>, Error> {
    let ours = judge(&setup.with_subject(built_in.clone()), cases)?;
    Ok(ours
        .into_iter()
        .zip(judge(setup, cases)?)
        .map(|(built_in, llc)| Comparison { built_in, llc })
        .collect())
}
