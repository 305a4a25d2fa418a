//! Runs a stored case as its first lines say, and holds the outcome against the one they record.

use std::path::Path;

use crate as oracle;
use mirfuzz_ir::{Module, ParseError};
use mirfuzz_subject::{
    Choice, Error, Expected, Failure, Header, Kind, Reason, RunLine, Setup, Subject, files,
};
use serde::Serialize;

use crate::{Checks, Verdict, Waiver, audit};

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
    /// What a reader should know besides: that the input is ill-formed, or that flags were left out.
    pub notes: Vec<String>,
    /// Why it passes without a verdict on its meaning.
    pub waiver: Option<Waiver>,
    /// `None` if the file records nothing for this subject.
    pub as_recorded: Option<bool>,
}

impl Replayed {
    pub fn failure(&self) -> Option<&Failure> {
        self.verdict.failure()
    }
}

/// Why a stored case cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum Unrunnable {
    #[error(transparent)]
    Subject(#[from] Error),
    #[error(transparent)]
    Syntax(#[from] ParseError),
    #[error("the file holds no function")]
    Empty,
}

/// Whether a file is a finding's original case, for which its reduced one stands.
pub fn is_unreduced(path: &Path) -> bool {
    path.ends_with("original.mir") && path.with_file_name("finding.json").exists()
}

/// Whether a file in a folder is a case: MIR, or LLVM IR with a RUN line for which no MIR stands.
pub fn is_case(path: &Path) -> bool {
    let has_run_line = || files::read_text(path).is_ok_and(|text| !RunLine::all(&text).is_empty());
    let is_ir = files::is_llvm_ir(path) && !path.with_extension("mir").exists();
    (files::is_mir(path) && !is_unreduced(path)) || (is_ir && has_run_line())
}

/// Replays the text of a file, and gives its first setup too.
pub fn replay_file(text: &str, choice: &Choice) -> Result<(Setup, Replayed), Unrunnable> {
    let is_ir = audit::is_llvm_ir(text);
    let mut choice = choice.clone();
    // Given an llc, LLVM IR needs no RUN line to say what to do with it.
    if is_ir && choice.subject.is_some() && RunLine::all(text).is_empty() {
        choice.passes.get_or_insert_default();
    }
    let mut runs = Vec::new();
    for setup in Setup::of_file(text, &choice)? {
        let (setup, case) = if is_ir {
            audit::case_of_ir(setup, text)?
        } else {
            let case = mirfuzz_ir::parse(text, setup.machine.target())?;
            (setup, case)
        };
        if case.functions.is_empty() && case.ir.is_none() {
            return Err(Unrunnable::Empty);
        }
        runs.push((setup, case));
    }
    let mut replayed = replay(&runs, Header::read(text)?.as_ref())?;
    replayed.notes.extend(RunLine::note(text));
    Ok((runs.swap_remove(0).0, replayed))
}

/// The worst outcome of the setups, of which there is at least one; all have the same subject.
pub fn replay(setups: &[(Setup, Module)], header: Option<&Header>) -> Result<Replayed, Error> {
    let recorded_kind = header
        .and_then(|header| header.signature.as_ref())
        .map(|signature| signature.kind);
    let needs_meaning = header.is_none() || recorded_kind == Some(Kind::WrongCode);
    let outcome_of = |verdict: &Verdict| match verdict {
        Verdict::Fail(_) => Outcome::Fail,
        Verdict::Unchanged
        | Verdict::Proved
        | Verdict::Agreed
        | Verdict::Inconclusive(Reason::Assembly) => Outcome::Pass,
        Verdict::Inconclusive(Reason::Meaning(_) | Reason::Suspect(_)) if !needs_meaning => {
            Outcome::Pass
        }
        Verdict::Inconclusive(_) => Outcome::Inconclusive,
    };
    let (mut worst, mut notes) = (None::<Verdict>, Vec::new());
    for (setup, case) in setups {
        let judgement = oracle::judge_one(setup, case, &Checks::default())?;
        notes.extend(judgement.note());
        let verdict = judgement.verdict;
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
        header.expected(&*setup.subject)
    });
    let as_recorded = expected.map(|expected| match expected {
        Expected::Passes => outcome == Outcome::Pass,
        Expected::Fails => outcome == Outcome::Fail,
        Expected::FailsWith(signature) => verdict
            .failure()
            .is_some_and(|failure| failure.signature.is_recorded_as(signature)),
    });
    let is_waived =
        outcome == Outcome::Pass && matches!(verdict, Verdict::Inconclusive(Reason::Meaning(_)));
    notes.dedup();
    Ok(Replayed {
        notes,
        waiver: is_waived.then_some(Waiver::MeaningNotAtIssue),
        outcome,
        verdict,
        as_recorded,
    })
}

/// One file under one subject.
#[derive(Default, Serialize)]
pub struct Row {
    pub file: String,
    pub subject: String,
    /// `None` if the file could not be run; `error` then says why.
    pub outcome: Option<Outcome>,
    /// The signature, the reason, or how it passed.
    pub summary: String,
    pub kind: Option<&'static str>,
    pub pass: Option<String>,
    pub message: Option<String>,
    /// Filled by whoever names causes.
    pub cause: Option<String>,
    pub notes: Vec<String>,
    pub as_recorded: Option<bool>,
    pub waiver: Option<&'static str>,
    pub error: Option<String>,
    /// The passes ran and broke no rule, whatever is known of the meaning.
    #[serde(skip)]
    pub ran_cleanly: bool,
}

impl Row {
    pub fn of(subject: &dyn Subject, replayed: &Replayed) -> Self {
        let failure = replayed.failure();
        Self {
            subject: subject.to_string(),
            outcome: Some(replayed.outcome),
            summary: match &replayed.verdict {
                Verdict::Inconclusive(reason) if replayed.outcome == Outcome::Pass => {
                    format!("valid; meaning not judged ({reason})")
                }
                Verdict::Inconclusive(reason) => reason.to_string(),
                verdict => verdict.to_string(),
            },
            kind: failure.map(|failure| failure.signature.kind.name()),
            pass: failure.map(|failure| failure.signature.pass.clone()),
            message: failure
                .map(|failure| {
                    let fullest = failure.witness.as_ref().unwrap_or(&failure.message);
                    fullest.trim_end().to_owned()
                })
                .or_else(|| replayed.verdict.suspicion().map(str::to_owned)),
            waiver: replayed.waiver.map(Waiver::name),
            notes: replayed.notes.clone(),
            as_recorded: replayed.as_recorded,
            ran_cleanly: replayed.verdict.ran_cleanly() || replayed.outcome == Outcome::Pass,
            ..Self::default()
        }
    }

    pub fn is_bad(&self, expect: bool) -> bool {
        if expect {
            self.as_recorded == Some(false)
        } else {
            self.outcome == Some(Outcome::Fail)
        }
    }
}
