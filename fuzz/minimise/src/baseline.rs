//! Subjects that get the input right, and have to get every candidate right too. Otherwise a
//! reduction may drift to another bug with the same signature.

use mirfuzz_ir::Module;
use mirfuzz_oracle::{self as oracle, Kind, Reason, Verdict};
use mirfuzz_subject::{self as subject, Reply, Setup, SharedSubject};

use crate::goal::Held;
use crate::{Case, Error};

pub(crate) struct Baseline {
    subject: SharedSubject,
    /// The failure is wrong code, and the oracles can tell that this subject's code is right.
    is_judged: bool,
    /// A text that it must not print.
    text: Option<String>,
}

impl Baseline {
    /// An error if the subject does not get the input right.
    pub fn new(subject: &SharedSubject, case: &Case, held: &Held) -> Result<Self, Error> {
        let mut baseline = Self::for_replies(subject, held);
        let setup = baseline.setup(&case.setup);
        let verdict = oracle::judge(&setup, std::slice::from_ref(&case.module))?.remove(0);
        let is_wrong_code = held
            .signature()
            .is_some_and(|it| it.kind == Kind::WrongCode);
        baseline.is_judged = is_wrong_code && verdict.is_right();
        if !baseline.accepts(&verdict) {
            return Err(baseline.refusal(verdict));
        }
        if baseline.text.is_some() && !baseline.accepts_reply(&setup.reply(&case.module)?) {
            return Err(baseline.refusal("it prints the text too"));
        }
        Ok(baseline)
    }

    pub fn for_replies(subject: &SharedSubject, held: &Held) -> Self {
        Self {
            subject: subject.clone(),
            is_judged: false,
            text: held.text().map(str::to_owned),
        }
    }

    pub fn setup(&self, model: &Setup) -> Setup {
        model.with_subject(self.subject.clone())
    }

    pub fn refusal(&self, why: impl std::fmt::Display) -> Error {
        Error::NotInteresting(format!(
            "the baseline, {}, does not pass it either: {why}",
            self.subject
        ))
    }

    fn accepts(&self, verdict: &Verdict) -> bool {
        let ran =
            verdict.ran_cleanly() || matches!(verdict, Verdict::Inconclusive(Reason::Assembly));
        verdict.is_right() || (ran && !self.is_judged)
    }

    fn accepts_reply(&self, reply: &Reply) -> bool {
        let prints = |text: &String| reply.stdout.contains(text) || reply.stderr.contains(text);
        reply.end.is_ok() && !self.text.as_ref().is_some_and(prints)
    }

    /// Whether it gets each candidate right.
    pub fn passes(
        &self,
        setup: &Setup,
        candidates: &[Module],
    ) -> Result<Vec<bool>, subject::Error> {
        let setup = self.setup(setup);
        let verdicts = oracle::judge(&setup, candidates)?;
        let passes = |(candidate, verdict)| {
            Ok(self.accepts(verdict)
                && (self.text.is_none() || self.accepts_reply(&setup.reply(candidate)?)))
        };
        candidates.iter().zip(&verdicts).map(passes).collect()
    }

    pub fn compiles(&self, setup: &Setup, ir: &str) -> Result<bool, subject::Error> {
        let setup = self.setup(setup);
        Ok(self.accepts_reply(&self.subject.compile(&setup, ir)?))
    }
}
