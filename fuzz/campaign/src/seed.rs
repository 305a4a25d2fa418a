//! A folder of regression cases, each with the outcome that it had when it was added.

use std::path::{Path, PathBuf};

use mirfuzz_oracle::replay::{Outcome, Unrunnable, replay_file};
use mirfuzz_subject::{Choice, Header, SharedSubject, files, target_name};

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
    let is_other_release = |other: &&SharedSubject| {
        setup
            .release()
            .is_some_and(|own| other.release() != Some(own))
    };
    for other in others.iter().filter(is_other_release) {
        // An llc that cannot run the case is left out of the record.
        match replay_file(&source, &Choice::of(other.clone())).map(|(_, replayed)| replayed.outcome)
        {
            Ok(Outcome::Fail) => header.fails_on.extend(other.release()),
            Ok(Outcome::Pass) => header.passes_on.extend(other.release()),
            _ => {}
        }
    }
    let mut case = mirfuzz_ir::parse(&source, setup.machine.target()).map_err(Unrunnable::from)?;
    setup.stamp(&mut case, None);
    case.comments[1] = header.to_string();
    let text = case.to_string();

    let folder = seeds.join(header.seed_folder(&target_name(&setup.machine)));
    let name = path
        .canonicalize()
        .ok()
        .and_then(|path| Some(path.file_stem()?.to_string_lossy().into_owned()));
    let name = match (name.as_deref(), &header.signature) {
        (Some("reduced") | None, Some(signature)) => signature.id(&text),
        (name, _) => name.unwrap_or("case").to_owned(),
    };
    std::fs::create_dir_all(&folder).map_err(files::Error::writing(&folder))?;
    // Another case of the same name is kept; the same case gets its record renewed.
    let body = |text: &str| {
        text.lines()
            .filter(|line| !line.contains("MIRFUZZ:"))
            .collect::<String>()
    };
    let mut seed = folder.join(format!("{name}.mir"));
    for number in 2.. {
        if !seed.exists() || body(&files::read_text(&seed)?) == body(&text) {
            break;
        }
        seed = folder.join(format!("{name}.{number}.mir"));
    }
    files::write(&seed, text)?;
    Ok(seed)
}
