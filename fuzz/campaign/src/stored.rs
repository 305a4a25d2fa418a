//! JSON files that carry a format version.

use std::path::Path;

use mirfuzz_subject::files;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] files::Error),
    #[error("{0} is damaged: {1}")]
    Damaged(String, serde_json::Error),
    #[error(
        "{file} has format version {found}, and this mirfuzz reads version {known}; use a newer mirfuzz"
    )]
    Version {
        file: String,
        found: u32,
        known: u32,
    },
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

pub fn read<T: DeserializeOwned>(path: &Path, known: u32) -> Result<T, Error> {
    let text = files::read_text(path)?;
    let file = path.display().to_string();
    let damaged = |cause| Error::Damaged(file.clone(), cause);
    match serde_json::from_str::<Versioned>(&text)
        .map_err(damaged)?
        .version
    {
        found if (1..=known).contains(&found) => serde_json::from_str(&text).map_err(damaged),
        found => Err(Error::Version { file, found, known }),
    }
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<(), files::Error> {
    let text = serde_json::to_string_pretty(value)
        .map_err(|cause| files::Error::writing(path)(cause.into()))?;
    files::write(path, text + "\n")
}
