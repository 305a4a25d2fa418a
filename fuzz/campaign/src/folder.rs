//! A campaign's output folder. Killed at any moment, it holds only whole findings.
//!
//! A failure is first saved in `campaign.json` as pending. Once reduced, its folder is written
//! under another name and renamed, and only then does the entry say so.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use mirfuzz_subject::files;

use super::Error;
use super::state::{Fate, State};
use crate::finding::Finding;
use crate::stored;

const STATE_FILE: &str = "campaign.json";

pub struct Folder {
    path: PathBuf,
    pub state: State,
    /// Those with a folder, in the order they were reported.
    findings: Vec<Finding>,
    _lock: Option<File>,
}

impl Folder {
    /// Reads a folder that may be in use, and changes nothing in it.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut state: State = stored::read(&path.join(STATE_FILE), State::VERSION)?;
        let mut findings = Vec::new();
        for entry in &mut state.entries {
            if !entry
                .id
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
            {
                return Err(Error::BadId(path.display().to_string()));
            }
            let folder = path.join("findings").join(&entry.id);
            match (&entry.fate, folder.exists()) {
                (Fate::Reported | Fate::Pending(_), true) => {
                    entry.fate = Fate::Reported;
                    let mut finding = Finding::read(&folder)?;
                    finding.record.id.clone_from(&entry.id);
                    findings.push(finding);
                }
                // The user has dealt with it.
                (Fate::Reported, false) => entry.fate = Fate::Known,
                _ => {}
            }
        }
        Ok(Self {
            path: path.to_owned(),
            state,
            findings,
            _lock: None,
        })
    }

    /// Takes a folder for writing. It may be new, empty, or an earlier campaign's.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let findings = path.join("findings");
        fs::create_dir_all(&findings).map_err(files::Error::writing(path))?;
        let lock = File::open(path).map_err(files::Error::reading(path))?;
        // Some network file systems have no locks, and are used all the same.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::Busy(path.display().to_string()));
        }
        remove_unfinished(path).map_err(files::Error::writing(path))?;
        let folder = if path.join(STATE_FILE).exists() {
            Self::read(path)?
        } else {
            let state = State {
                version: State::VERSION,
                ..State::default()
            };
            Self {
                path: path.to_owned(),
                state,
                findings: Vec::new(),
                _lock: None,
            }
        };
        Ok(Self {
            _lock: Some(lock),
            ..folder
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Worst first.
    pub fn findings(&self) -> Vec<&Finding> {
        let mut ranked: Vec<_> = self.findings.iter().collect();
        ranked.sort_by_key(|finding| finding.record.rank());
        ranked
    }

    /// Settles the entry of a finding. Gives it back unless an earlier one has the same shape.
    pub(super) fn report(&mut self, finding: Finding) -> Result<Option<&Finding>, Error> {
        let id = finding.record.id.clone();
        let earlier = self
            .findings
            .iter()
            .find(|known| known.record.is_duplicate_of(&finding.record));
        let fate = match earlier {
            Some(earlier) => Fate::MergedInto(earlier.record.id.clone()),
            None => {
                let write = files::Error::writing(&self.path);
                let draft = self.path.join(format!("{}{id}", files::UNFINISHED));
                fs::create_dir(&draft).map_err(&write)?;
                let written = finding.write(&draft).and_then(|()| {
                    fs::rename(&draft, self.path.join("findings").join(&id)).map_err(&write)
                });
                written.inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;
                self.findings.push(finding);
                Fate::Reported
            }
        };
        let is_new = fate == Fate::Reported;
        self.state
            .entries
            .iter_mut()
            .filter(|entry| entry.id == id)
            .for_each(|entry| entry.fate = fate.clone());
        Ok(self.findings.last().filter(|_| is_new))
    }

    pub(super) fn save_state(&self) -> Result<(), Error> {
        Ok(stored::write(&self.path.join(STATE_FILE), &self.state)?)
    }

    /// Writes the state, brings the findings' counts up to date, and writes `index.html`.
    pub(super) fn save(&mut self) -> Result<(), Error> {
        self.save_state()?;
        for finding in &mut self.findings {
            let record = &mut finding.record;
            let merged = Fate::MergedInto(record.id.clone());
            let entries = self
                .state
                .entries
                .iter()
                .filter(|entry| entry.id == record.id || entry.fate == merged);
            let count = entries.clone().map(|entry| entry.count).sum();
            let mut also: Vec<_> = entries
                .map(|entry| entry.signature.clone())
                .filter(|other| *other != record.signature())
                .collect();
            also.sort();
            also.dedup();
            if (count, &also) != (record.count, &record.also) {
                (record.count, record.also) = (count, also);
                let folder = self.path.join("findings").join(&record.id);
                // The user may have moved it away while the campaign runs.
                if folder.exists() {
                    finding.write_description(&folder)?;
                }
            }
        }
        Ok(files::write(
            &self.path.join("index.html"),
            crate::page::page(&self.state, &self.findings()),
        )?)
    }
}

fn remove_unfinished(path: &Path) -> std::io::Result<()> {
    for entry in walkdir::WalkDir::new(path)
        .min_depth(1)
        .max_depth(3)
        .sort_by_file_name()
        .into_iter()
        .flatten()
    {
        let is_unfinished = entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(files::UNFINISHED.as_bytes());
        if is_unfinished && entry.path().is_dir() {
            fs::remove_dir_all(entry.path())?;
        } else if is_unfinished && entry.path().exists() {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
