//! Runs a stored case as its first lines say, and holds the outcome against the one they record.

use crate as oracle;
use mirfuzz_ir::Module;
use mirfuzz_subject::{Error, Expected, Failure, Header, Kind, Reason, Setup};
use serde::Serialize;

use crate::{Checks, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Pass,
    Inconclusive,
    Fail,
}

#[derive(Clone, Debug)]
pub struct Replayed {
    pub outcome: Outcome,
    pub verdict: Verdict,
    /// `None` if the file records nothing for this subject.
    pub as_recorded: Option<bool>,
}

impl Replayed {
    pub fn failure(&self) -> Option<&Failure> {
        self.verdict.failure()
    }
}

/// The worst outcome of the setups, of which there is at least one; all have the same subject.
pub fn replay(setups: &[(Setup, Module)], header: Option<&Header>) -> Result<Replayed, Error> {
    // A case that is about a crash or a broken rule need not compute anything.
    let recorded_kind = header
        .and_then(|header| header.signature.as_ref())
        .map(|signature| signature.kind);
    let needs_meaning = header.is_none() || recorded_kind == Some(Kind::WrongCode);
    let outcome_of = |verdict: &Verdict| match verdict {
        Verdict::Fail(_) => Outcome::Fail,
        Verdict::Proved | Verdict::Agreed | Verdict::Inconclusive(Reason::Assembly) => {
            Outcome::Pass
        }
        Verdict::Inconclusive(Reason::Meaning(_)) if !needs_meaning => Outcome::Pass,
        Verdict::Inconclusive(_) => Outcome::Inconclusive,
    };
    let mut worst: Option<Verdict> = None;
    for (setup, case) in setups {
        let verdict = oracle::judge_one(setup, case, &Checks::default())?.verdict;
        if worst
            .as_ref()
            .is_none_or(|worst| outcome_of(&verdict) > outcome_of(worst))
        {
            worst = Some(verdict);
        }
    }
    let (verdict, (setup, _)) = worst.zip(setups.first()).ok_or(Error::NoRunLine)?;
    let outcome = outcome_of(&verdict);
    let expected = header.map_or(Some(Expected::Passes), |header| {
        header.expected(&setup.subject)
    });
    let as_recorded = expected.map(|expected| match expected {
        Expected::Passes => outcome == Outcome::Pass,
        Expected::Fails => outcome == Outcome::Fail,
        Expected::FailsWith(signature) => verdict
            .failure()
            .is_some_and(|failure| failure.signature == *signature),
    });
    Ok(Replayed {
        outcome,
        verdict,
        as_recorded,
    })
}
