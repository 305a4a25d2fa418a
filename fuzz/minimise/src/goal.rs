//! What makes a case interesting, and how to test that at the least cost.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use mirfuzz_ir::Module;
use mirfuzz_oracle::{self as oracle, Checks, Failure, Kind, Reason, Signature, Verdict};
use mirfuzz_subject::{self as subject, Halt, Passes, Reply, Setup, Subject, generalise};

use crate::baseline::Baseline;
use crate::{Case, Error};

/// A candidate that takes this many times as long as the input is taken to hang.
const PATIENCE: u32 = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Whatever the first run shows. An abort of llc's comes before any oracle's complaint.
    FirstFailure,
    /// What [`oracle::judge`] said of the input.
    Signature(Signature),
    /// The subject prints this, as its output or as a message.
    Text(String),
}

/// What a test of one candidate showed.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) interesting: bool,
    pub(super) failure: Option<Failure>,
}

/// How a run ended, as far as a match of text has to hold it. Otherwise the text could be matched
/// in llc's complaint about a broken candidate.
#[derive(PartialEq)]
enum Ending {
    Output,
    Failure,
    /// With the reason, less its numbers and names.
    Inconclusive(String),
}

impl Ending {
    fn of<T>(end: &Result<T, Halt>) -> Self {
        match end {
            Ok(_) => Self::Output,
            Err(Halt::Failed(_)) => Self::Failure,
            Err(Halt::Inconclusive(reason)) => Self::Inconclusive(generalise(&reason.to_string())),
        }
    }
}

enum Wanted {
    /// llc stops with this signature.
    Abort(Signature),
    /// The oracle gives this signature.
    Verdict(Signature),
    Text(String, Ending),
    /// llc reads the case, and then refuses it in the same way.
    Refusal(String),
}

pub(super) struct Held {
    wanted: Wanted,
    /// The oracle has the last word, as it has for a campaign's finding.
    judged: bool,
    /// Candidates are tested alone and with the full time limit.
    careful: bool,
    /// How long the input took.
    usual_time: Duration,
    /// llc's verifier has stopped on candidates for an oracle's verdict.
    meets_aborts: AtomicBool,
    pub(super) baselines: Vec<Baseline>,
    /// The pass in which the input failed, if it did.
    pub(super) guilty: Option<String>,
}

impl fmt::Display for Held {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.wanted {
            Wanted::Abort(signature) | Wanted::Verdict(signature) => signature.fmt(out),
            Wanted::Text(text, Ending::Inconclusive(why)) => {
                write!(out, "`{text}`, in a run that ends with {why}")
            }
            Wanted::Text(text, _) => write!(out, "`{text}`"),
            Wanted::Refusal(why) => write!(out, "llc's abort on the input itself ({why})"),
        }
    }
}

fn failure_of<T>(end: Result<T, Halt>) -> Option<Failure> {
    match end {
        Err(Halt::Failed(failure)) => Some(*failure),
        _ => None,
    }
}

impl Held {
    /// Also checks that the input is interesting twice, and an empty function is not.
    pub(super) fn learn(case: &mut Case, goal: &Goal) -> Result<(Self, Option<Failure>), Error> {
        let started = Instant::now();
        let (mut held, failure) = Self::of_first_run(case, goal)?;
        held.usual_time = started.elapsed();
        // Where memory is corrupted, the shim may fail in another way than llc does.
        if case.setup.subject.plain().is_some() && !held.holds(case)? {
            case.turn_plain();
        }
        if !matches!(goal, Goal::Signature(_)) {
            let pair = [mirfuzz_reducer::emptied(&case.module), case.module.clone()];
            loop {
                match held
                    .test(&case.setup, &pair)?
                    .iter()
                    .position(|seen| seen.interesting)
                {
                    Some(0) => return Err(Error::EmptyIsInteresting),
                    Some(_) => break,
                    None if held.take_care() => {}
                    None => return Err(Error::Flaky),
                }
            }
        }
        Ok((held, failure))
    }

    fn of_first_run(
        Case { setup, module }: &Case,
        goal: &Goal,
    ) -> Result<(Self, Option<Failure>), Error> {
        if !matches!(goal, Goal::Signature(_)) {
            let reply = setup.reply(module)?;
            if let Some(held) = Self::of_reply(setup, goal, &reply, &module.to_string())? {
                return Ok((held, failure_of(reply.end)));
            }
            // A pass may verify its input more closely than the reader does.
            if let Err(Halt::Inconclusive(Reason::Rejected(why))) = &reply.end
                && setup.subject.abilities().has_pipeline
                && setup.unmet_expectation(module).is_none()
                && setup
                    .with_passes(Passes::list(["none"]))
                    .reply(module)?
                    .end
                    .is_ok()
            {
                return Ok((Self::new(Wanted::Refusal(generalise(why)), None), None));
            }
        }
        let failure = match (
            oracle::judge_one(setup, module, &Checks::default())?.verdict,
            goal,
        ) {
            (Verdict::Fail(failure), Goal::Signature(wanted)) if failure.signature != *wanted => {
                return Err(Error::NotInteresting(format!(
                    "it shows `{}`, not `{wanted}`",
                    failure.signature
                )));
            }
            (Verdict::Fail(failure), _) => *failure,
            (Verdict::Inconclusive(reason @ (Reason::Rejected(_) | Reason::OutOfRegisters)), _) => {
                return Err(Error::NotInteresting(format!(
                    "{reason}; to reduce that message, use --match TEXT"
                )));
            }
            (verdict, _) => {
                return Err(Error::NotInteresting(format!(
                    "it does not fail on {}; the verdict is {verdict}",
                    setup.subject
                )));
            }
        };
        let signature = failure.signature.clone();
        let is_abort = failure.by_subject && setup.subject.abilities().batches;
        let wanted = if is_abort {
            Wanted::Abort(signature)
        } else {
            Wanted::Verdict(signature)
        };
        let held = Self {
            judged: true,
            ..Self::new(wanted, Some(failure.signature.pass.clone()))
        };
        Ok((held, Some(failure)))
    }

    fn new(wanted: Wanted, guilty: Option<String>) -> Self {
        Self {
            wanted,
            judged: false,
            careful: false,
            usual_time: Duration::MAX,
            meets_aborts: AtomicBool::new(false),
            baselines: Vec::new(),
            guilty,
        }
    }

    /// `None` if it takes an oracle to say.
    pub(super) fn of_reply(
        setup: &Setup,
        goal: &Goal,
        reply: &Reply,
        input: &str,
    ) -> Result<Option<Self>, Error> {
        let held = |wanted, careful| {
            let guilty = failure_of(reply.end.clone()).map(|failure| failure.signature.pass);
            Some(Self {
                careful,
                ..Self::new(wanted, guilty)
            })
        };
        Ok(match (goal, &reply.end) {
            // Such a complaint quotes the input, so only llc's own words in it can be meant.
            (Goal::Text(text), Err(Halt::Inconclusive(Reason::Rejected(why))))
                if input.contains(text) || !reply.stderr.contains(text) =>
            {
                return Err(Error::NotInteresting(format!(
                    "{} rejects it: {why}",
                    setup.subject
                )));
            }
            (Goal::Text(text), end)
                if reply.stdout.contains(text) || reply.stderr.contains(text) =>
            {
                // A batch keeps apart only the MIR of its functions, and the message that ends it.
                let is_kept_apart =
                    end.is_err() || (setup.passes.prints_mir() && reply.stdout.contains(text));
                held(Wanted::Text(text.clone(), Ending::of(end)), !is_kept_apart)
            }
            (Goal::Text(text), _) => {
                return Err(Error::NotInteresting(format!(
                    "`{text}` is not printed by {}",
                    setup.subject
                )));
            }
            (Goal::Signature(wanted), Err(Halt::Failed(failure)))
                if failure.signature != *wanted =>
            {
                None
            }
            (_, Err(Halt::Failed(failure))) if setup.subject.abilities().batches => {
                held(Wanted::Abort(failure.signature.clone()), false)
            }
            _ => None,
        })
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.wanted {
            Wanted::Text(text, _) => Some(text),
            _ => None,
        }
    }

    pub(super) fn signature(&self) -> Option<&Signature> {
        match &self.wanted {
            Wanted::Abort(signature) | Wanted::Verdict(signature) => Some(signature),
            Wanted::Text(..) | Wanted::Refusal(_) => None,
        }
    }

    /// Gives up all shortcuts. False if there were none left.
    pub(super) fn take_care(&mut self) -> bool {
        !std::mem::replace(&mut self.careful, true)
    }

    pub(super) fn shares_processes(&self, setup: &Setup) -> bool {
        !self.careful && setup.subject.abilities().batches && setup.passes.fits_one_process()
    }

    pub(super) fn needs_output(&self) -> bool {
        matches!(
            self.wanted,
            Wanted::Verdict(_) | Wanted::Text(_, Ending::Output)
        )
    }

    pub(super) fn wants(&self, reply: &Reply) -> bool {
        match (&self.wanted, &reply.end) {
            (Wanted::Text(text, ending), end) => {
                Ending::of(end) == *ending
                    && (reply.stdout.contains(text) || reply.stderr.contains(text))
            }
            (Wanted::Refusal(held), Err(Halt::Inconclusive(Reason::Rejected(why)))) => {
                generalise(why) == *held
            }
            (Wanted::Abort(signature), Err(Halt::Failed(failure))) => {
                failure.signature == *signature
            }
            _ => false,
        }
    }

    fn seen(&self, reply: Reply) -> Seen {
        Seen {
            interesting: self.wants(&reply),
            failure: failure_of(reply.end),
        }
    }

    fn seen_by_oracle(&self, verdict: Verdict) -> Seen {
        let Verdict::Fail(failure) = verdict else {
            return Seen::default();
        };
        Seen {
            interesting: self.signature() == Some(&failure.signature),
            failure: Some(*failure),
        }
    }

    /// Tests the case alone and in full. `None` if it is not interesting.
    pub(super) fn check(
        &self,
        Case { setup, module }: &Case,
    ) -> Result<Option<Seen>, subject::Error> {
        let seen = if self.judged {
            self.seen_by_oracle(oracle::judge_one(setup, module, &Checks::default())?.verdict)
        } else {
            self.seen(setup.reply(module)?)
        };
        Ok(Some(seen).filter(|seen| seen.interesting))
    }

    /// Whether a shorter command still shows it. One that llc refuses does not.
    pub(super) fn holds(&self, case: &Case) -> Result<bool, subject::Error> {
        match self.test(&case.setup, std::slice::from_ref(&case.module)) {
            Ok(seen) => Ok(seen.iter().any(|seen| seen.interesting)),
            Err(subject::Error::Refused { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Every candidate that hangs costs a whole time limit. The result gets the full one.
    fn short_time(&self, subject: &dyn Subject) -> Duration {
        match self.signature() {
            Some(signature) if signature.kind == Kind::Hang => subject.ample_time(),
            _ => subject
                .ample_time()
                .max(self.usual_time.saturating_mul(PATIENCE)),
        }
    }

    /// Tests candidates in order, at least up to the first interesting one.
    pub(super) fn test(
        &self,
        setup: &Setup,
        candidates: &[Module],
    ) -> Result<Vec<Seen>, subject::Error> {
        let mut setup = setup.clone();
        if !self.careful {
            setup.limits.time = setup.limits.time.min(self.short_time(&*setup.subject));
        }
        let shares = |one: &Module| self.shares_processes(&setup) && one.ir.is_none();
        let mut all: Vec<Seen> = Vec::new();
        while !all.iter().any(|seen| seen.interesting)
            && let Some(group) = candidates[all.len()..]
                .chunk_by(|one, next| shares(one) && shares(next))
                .next()
        {
            let mut results = self.test_together(&setup, group)?;
            for baseline in &self.baselines {
                keep_passing(baseline, &setup, group, &mut results)?;
            }
            all.extend(results);
        }
        Ok(all)
    }

    fn test_together(&self, setup: &Setup, group: &[Module]) -> Result<Vec<Seen>, subject::Error> {
        if matches!(self.wanted, Wanted::Verdict(_)) || (self.careful && self.judged) {
            return self.screen_and_judge(setup, group);
        }
        let group: Vec<_> = group.iter().collect();
        let replies = if self.needs_output() || group.len() == 1 {
            setup
                .subject
                .replies(setup, &group)?
                .into_iter()
                .map(Some)
                .collect()
        } else {
            setup
                .subject
                .search(setup, &group, &|reply| self.wants(reply))?
        };
        let seen = |reply: Option<Reply>| reply.map(|reply| self.seen(reply)).unwrap_or_default();
        Ok(replies.into_iter().map(seen).collect())
    }

    /// Near some failures lie many that make llc's verifier abort, at a process each. Once that has
    /// happened, a group runs without it, and only the candidates that then show the failure run with it.
    fn screen_and_judge(
        &self,
        setup: &Setup,
        group: &[Module],
    ) -> Result<Vec<Seen>, subject::Error> {
        let judge = |setup: &Setup, group: &[Module]| -> Result<Vec<Seen>, subject::Error> {
            let judgements = oracle::judge_with(setup, group, &self.checks(setup))?;
            Ok(judgements
                .into_iter()
                .map(|judgement| self.seen_by_oracle(judgement.verdict))
                .collect())
        };
        let unverified = setup.without_verifier();
        if group.len() == 1 || unverified == *setup {
            return judge(setup, group);
        }
        if !self.meets_aborts.load(Ordering::Relaxed) {
            let mut results = judge(setup, group)?;
            // Other failures are dropped here too, so that the way taken does not show.
            for seen in results.iter_mut().filter(|seen| !seen.interesting) {
                if seen
                    .failure
                    .take()
                    .is_some_and(|failure| failure.by_subject)
                {
                    self.meets_aborts.store(true, Ordering::Relaxed);
                }
            }
            return Ok(results);
        }
        let mut results = judge(&unverified, group)?;
        for (position, candidate) in group.chunks(1).enumerate() {
            // How any other candidate fails with the verifier on is not known.
            results[position] = if results[position].interesting {
                judge(setup, candidate)?.remove(0)
            } else {
                Seen::default()
            };
            if results[position].interesting {
                results.truncate(position + 1);
                break;
            }
        }
        Ok(results)
    }

    /// Leaves out the oracles that would speak only after the one that is wanted.
    fn checks(&self, setup: &Setup) -> Checks {
        let debug_invariance = self
            .signature()
            .is_some_and(|signature| signature.detail == oracle::DEBUG_INVARIANCE);
        let is_wrong_code = self
            .signature()
            .is_some_and(|signature| signature.kind == Kind::WrongCode);
        Checks {
            meaning: debug_invariance || is_wrong_code || setup.passes.names().len() != 1,
            debug_invariance,
            ..Checks::default()
        }
    }
}

/// Leaves interesting only the candidates that the baseline gets right.
fn keep_passing(
    baseline: &Baseline,
    setup: &Setup,
    candidates: &[Module],
    results: &mut [Seen],
) -> Result<(), subject::Error> {
    let open = results
        .iter_mut()
        .zip(candidates)
        .filter(|(seen, _)| seen.interesting);
    let (results, candidates): (Vec<_>, Vec<_>) = open
        .map(|(seen, candidate)| (seen, candidate.clone()))
        .unzip();
    for (seen, passes) in results
        .into_iter()
        .zip(baseline.passes(setup, &candidates)?)
    {
        if !passes {
            *seen = Seen::default();
        }
    }
    Ok(())
}
