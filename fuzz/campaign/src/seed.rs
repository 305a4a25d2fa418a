//! A folder of regression cases, each with the outcome that it had when it was added.

use std::path::{Path, PathBuf};

use mirfuzz_oracle::replay::{Outcome, Unrunnable, replay_file};
use mirfuzz_subject::files::{self, Output};
use mirfuzz_subject::{Choice, Header, SharedSubject, target_name};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] files::Error),
    #[error(transparent)]
    Unrunnable(#[from] Unrunnable),
    #[error("the case has no outcome to record: {0}")]
    NoOutcome(String),
}

/// Adds a finding's folder or a case to `seeds`, with whether it fails on each of `others`.
pub fn add(path: &Path, seeds: &Path, others: &[SharedSubject]) -> Result<PathBuf, Error> {
    let file = if path.is_dir() {
        path.join("reduced.mir")
    } else {
        path.to_owned()
    };
    let source = files::read_text(&file)?;
    let (setup, replayed) = replay_file(&source, &Choice::default())?;
    if replayed.outcome == Outcome::Inconclusive {
        return Err(Error::NoOutcome(replayed.verdict.to_string()));
    }
    let signature = replayed.failure().map(|failure| failure.signature.clone());
    let mut header = Header::new(&*setup.subject, signature);
    let mut case = mirfuzz_ir::parse(&source, setup.machine.target()).map_err(Unrunnable::from)?;
    setup.stamp(&mut case, None);
    let folder = seeds.join(header.seed_folder(&target_name(&setup.machine)));
    let ir = Some(path.join("reduced.ll")).filter(|file| file.is_file());
    let ir = ir.map(|file| files::read_text(&file)).transpose()?;
    let seed = place_in(&folder, path, &header, &case.to_string(), ir.as_deref())?;
    let earlier = seed.exists().then(|| files::read_text(&seed)).transpose()?;
    // What was recorded of other releases stays, unless it is tried again.
    for text in [Some(&source), earlier.as_ref()].into_iter().flatten() {
        let recorded = Header::read(text)
            .map_err(Unrunnable::from)?
            .unwrap_or_default();
        recorded
            .fails_on
            .iter()
            .for_each(|&release| header.record(release, true));
        recorded
            .passes_on
            .iter()
            .for_each(|&release| header.record(release, false));
    }
    let is_other_release = |other: &&SharedSubject| {
        setup
            .release()
            .is_some_and(|own| other.release() != Some(own))
    };
    for other in others.iter().filter(is_other_release) {
        // An llc that cannot run the case is left out of the record.
        if let Ok((_, replayed)) = replay_file(&source, &Choice::of(other.clone()))
            && let Some(release) = other.release()
            && replayed.outcome != Outcome::Inconclusive
        {
            header.record(release, replayed.outcome == Outcome::Fail);
        }
    }
    case.comments[1] = header.to_string();
    std::fs::create_dir_all(&folder).map_err(files::Error::writing(&folder))?;
    if let Some(text) = ir {
        Output::beside_others(&seed.with_extension("ll"), text.as_bytes()).write(text)?;
        if case.functions.is_empty() {
            return Ok(seed.with_extension("ll"));
        }
    }
    // Only the MIRFUZZ line of an earlier seed differs, and all that it said is kept.
    Output::in_place(&seed).write(case.to_string())?;
    Ok(seed)
}

/// Another case of the same name is kept; the same case gets its record renewed.
fn place_in(
    folder: &Path,
    source: &Path,
    header: &Header,
    text: &str,
    ir: Option<&str>,
) -> Result<PathBuf, Error> {
    let body = |text: &str| {
        text.lines()
            .filter(|line| !line.contains("MIRFUZZ:"))
            .collect::<String>()
    };
    let name = source
        .canonicalize()
        .ok()
        .and_then(|path| Some(path.file_stem()?.to_string_lossy().into_owned()));
    let name = match (name.as_deref(), &header.signature) {
        (Some("reduced") | None, Some(signature)) => signature.id(&body(text)),
        (name, _) => name.unwrap_or("case").to_owned(),
    };
    let mut seed = folder.join(format!("{name}.mir"));
    for number in 2.. {
        let is_free_for = |file: &Path, text: &str| -> Result<bool, Error> {
            Ok(!file.exists() || body(&files::read_text(file)?) == body(text))
        };
        if is_free_for(&seed, text)?
            && is_free_for(&seed.with_extension("ll"), ir.unwrap_or_default())?
        {
            break;
        }
        seed = folder.join(format!("{name}.{number}.mir"));
    }
    Ok(seed)
}
