//! The cases of `--known`, and whether a failure is one of theirs.
//!
//! A stored signature only chooses which of them to ask. Each is run again, and speaks for a failure
//! only if it still fails, for the same cause, on the same compilers.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use mirfuzz_ir::Module;
use mirfuzz_minimise::{self as minimise, Goal, Input, Minimised};
use mirfuzz_oracle::replay::{Unrunnable, replay_file};
use mirfuzz_oracle::{self as oracle, Checks};
use mirfuzz_subject::{
    self as subject, Choice, Failure, Header, Llc, Machine, Recorded, Setup, SharedSubject,
    Signature, files,
};

use super::cause::{Cause, family};
use crate::finding::Record;
use crate::{Error, Settings, stored};

#[derive(Default)]
pub struct Known(Vec<KnownCase>);

struct KnownCase {
    text: String,
    header: Header,
    signature: Signature,
    /// Filled when it is first asked for; `None` inside if the case no longer fails.
    evidence: Mutex<Option<Option<Arc<Evidence>>>>,
}

struct Evidence {
    cause: Cause,
    /// Another build of the subject's release, on which the case was recorded.
    recorded_on: Option<SharedSubject>,
    baseline_fails: bool,
}

impl Known {
    /// Takes every case with a signature below the folders; of a finding, the reduced one.
    pub fn load(folders: &[PathBuf]) -> Result<Self, Error> {
        let mut cases = Vec::new();
        for folder in folders {
            for path in files::below(folder)? {
                if path.ends_with("finding.json") {
                    stored::read::<Record>(&path, Record::VERSION)?;
                } else if (files::is_mir(&path) && !oracle::replay::is_unreduced(&path))
                    || path.extension().is_some_and(|extension| extension == "ll")
                {
                    let text = files::read_text(&path)?;
                    let header = Header::read(&text)
                        .map_err(|cause| Error::InFile(path.display().to_string(), cause))?
                        .unwrap_or_default();
                    if let Some(signature) = header.signature.clone() {
                        cases.push(KnownCase {
                            text,
                            header,
                            signature,
                            evidence: Mutex::default(),
                        });
                    }
                }
            }
        }
        Ok(Self(cases))
    }

    /// The cases that could have the cause of this failure.
    fn lookalikes<'a>(
        &'a self,
        setup: &'a Setup,
        signature: &'a Signature,
    ) -> impl Iterator<Item = &'a KnownCase> {
        self.0.iter().filter(move |known| {
            (known.header.subject == Recorded::BuiltIn) == setup.release().is_none()
                && known.header.faults == setup.subject.fault_names()
                && (!known.header.faults.is_empty()
                    || (family(&known.signature.pass) == family(&signature.pass)
                        && known.signature.has_site() == signature.has_site()))
        })
    }

    pub(crate) fn has_lookalike(&self, setup: &Setup, signature: &Signature) -> bool {
        self.lookalikes(setup, signature).next().is_some()
    }

    /// `case` is reduced, unless the cause of its failure is direct.
    pub(crate) fn explains(
        &self,
        settings: &Settings,
        setup: &Setup,
        case: &Module,
        failure: &Failure,
    ) -> Result<bool, subject::Error> {
        let cause = Cause::of(&*setup.subject, failure);
        let baseline = settings
            .baseline
            .as_ref()
            .filter(|_| *setup.subject == *settings.subject);
        for known in self.lookalikes(setup, &failure.signature) {
            let Some(evidence) = known.evidence(setup, settings.machine.table, baseline)? else {
                continue;
            };
            // The baseline gets this case right, so a bug that the baseline has is another.
            let is_same = match baseline {
                Some(_) => evidence.cause == cause && !evidence.baseline_fails,
                None => evidence.cause.name == cause.name,
            };
            let fails_there_too = |other: &SharedSubject| -> Result<bool, subject::Error> {
                let judged =
                    oracle::judge_one(&setup.with_subject(other.clone()), case, &Checks::default());
                match judged {
                    Err(subject::Error::Refused { .. }) => Ok(true),
                    judged => Ok(!judged?.verdict.ran_cleanly()),
                }
            };
            if is_same
                && evidence
                    .recorded_on
                    .as_ref()
                    .map_or(Ok(true), fails_there_too)?
            {
                tracing::debug!("known by `{}`: {}", known.signature, cause.name);
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl KnownCase {
    fn evidence(
        &self,
        setup: &Setup,
        table: Option<&'static mirfuzz_ir::Target>,
        baseline: Option<&SharedSubject>,
    ) -> Result<Option<Arc<Evidence>>, subject::Error> {
        let mut evidence = self.evidence.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = &*evidence {
            return Ok(known.clone());
        }
        let cause_on = |subject: &SharedSubject| replayed_cause(&self.text, subject, table);
        let recorded_on = setup
            .release()
            .filter(|_| self.header.subject == Recorded::of(&*setup.subject));
        let recorded_on =
            recorded_on.and_then(|release| Some(Llc::of_release(release).ok()? as SharedSubject));
        let mut found = None;
        if let Some(cause) = cause_on(&setup.subject)? {
            // A second bug of the subject's must not become part of the known one's name.
            let other = recorded_on.filter(|other| **other != *setup.subject);
            let as_recorded = other.as_ref().map(cause_on).transpose()?.flatten();
            found = Some(Arc::new(Evidence {
                recorded_on: other.filter(|_| as_recorded.is_some()),
                cause: as_recorded.unwrap_or(cause),
                baseline_fails: baseline.map(cause_on).transpose()?.flatten().is_some(),
            }));
        }
        Ok(evidence.insert(found).clone())
    }
}

/// For a fuzz engine, which meets failures one at a time and has one folder of known cases.
///
/// # Panics
/// If the folder cannot be read, rather than let the engine stop on a bug that it has.
pub fn is_known_below(folder: &Path, setup: &Setup, case: &Module, failure: &Failure) -> bool {
    static KNOWN: OnceLock<Known> = OnceLock::new();
    let known = KNOWN.get_or_init(|| {
        Known::load(&[folder.to_owned()]).unwrap_or_else(|error| panic!("{error}"))
    });
    let settings = Settings::new(setup.subject.clone());
    if !known.has_lookalike(setup, &failure.signature) {
        return false;
    } else if Cause::of(&*setup.subject, failure).is_direct {
        return known
            .explains(&settings, setup, case, failure)
            .unwrap_or(false);
    }
    let input = oracle::programs::ir_of(setup, case)
        .map_or_else(|| Input::Mir(case.clone()), |ir| Input::Ir(ir.to_owned()));
    let options = minimise::Options {
        stays_usual: true,
        goal: Goal::Signature(failure.signature.clone()),
        ..Default::default()
    };
    match minimise::minimise(setup, input, &options, &mut |_| ControlFlow::Continue(())) {
        Ok(Minimised {
            module,
            setup,
            failure: Some(failure),
            ..
        }) => known
            .explains(&settings, &setup, &module, &failure)
            .unwrap_or(false),
        _ => false,
    }
}

/// The cause of a stored case's failure on a subject; `None` if it does not fail there.
pub(crate) fn replayed_cause(
    text: &str,
    subject: &SharedSubject,
    table: Option<&'static mirfuzz_ir::Target>,
) -> Result<Option<Cause>, subject::Error> {
    let table = table.filter(|table| {
        let own = Machine::default().for_file(text);
        own.arch() == Machine::of_table(table).arch()
    });
    let choice = Choice {
        machine: Machine {
            table,
            ..Machine::default()
        },
        ..Choice::of(subject.clone())
    };
    match replay_file(text, &choice) {
        Ok((_, replayed)) => Ok(replayed
            .failure()
            .map(|failure| Cause::of(&**subject, failure))),
        Err(Unrunnable::Subject(error)) if error.is_stop() => Err(error),
        Err(_) => Ok(None),
    }
}
