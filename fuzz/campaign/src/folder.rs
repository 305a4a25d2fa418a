//! A campaign's output folder. Killed at any moment, it holds only whole findings.
//!
//! A failure is first saved in `campaign.json` as pending. Once reduced, its folder is written
//! under another name and renamed, and only then does the entry say so.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use mirfuzz_subject::files::{self, Output};

use super::Error;
use super::state::{Fate, State};
use crate::finding::Finding;
use crate::stored;

const STATE_FILE: &str = "campaign.json";
const PAGE_FILE: &str = "index.html";
/// Earlier releases named their drafts so, and nothing more.
const ANY_UNFINISHED: &str = ".unfinished-";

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

                (Fate::Reported, false) => entry.fate = Fate::Removed,
                _ => {}
            }
        }
        let is_there = |id: &String| findings.iter().any(|finding| finding.record.id == *id);
        for entry in &mut state.entries {
            if matches!(&entry.fate, Fate::MergedInto(id) if !is_there(id)) {
                entry.fate = Fate::Removed;
            }
            // Version 1 has no groups, and examines all that it keeps.
            if state.version == 1 {
                state.groups.entry(entry.group.clone()).or_default().seen += entry.count;
                (entry.is_urgent, entry.stands_by_shape) = (true, true);
            }
        }
        Ok(Self {
            path: path.to_owned(),
            state,
            findings,
            _lock: None,
        })
    }

    /// Takes a folder for writing. It is an earlier campaign's, or has nothing that a campaign would write.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let findings = path.join("findings");
        if !path.join(STATE_FILE).exists()
            && let Some(file) = in_the_way(path)
        {
            return Err(Error::NotACampaign(
                path.display().to_string(),
                file.display().to_string(),
            ));
        }
        fs::create_dir_all(&findings).map_err(files::Error::writing(path))?;
        let lock = File::open(path).map_err(files::Error::reading(path))?;
        // Some network file systems have no locks, and are used all the same.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::Busy(path.display().to_string()));
        }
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
        remove_unfinished(path).map_err(files::Error::writing(path))?;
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

    /// The findings under each cause, those with the worst finding first.
    pub fn causes(&self) -> Vec<(String, Vec<&Finding>)> {
        let mut causes: Vec<(String, Vec<_>)> = Vec::new();
        for finding in self.findings() {
            let cause = finding.record.cause();
            match causes.iter_mut().find(|(known, _)| *known == cause) {
                Some((_, findings)) => findings.push(finding),
                None => causes.push((cause, vec![finding])),
            }
        }
        causes
    }

    pub(super) fn latest(&self) -> Option<&Finding> {
        self.findings.last()
    }

    /// Writes a finding's folder, unless it is a duplicate.
    pub(super) fn report(&mut self, finding: Finding, by_shape: bool) -> Result<Fate, Error> {
        let mut earlier = self.findings.iter().map(|known| &known.record);
        if let Some(earlier) =
            earlier.find(|known| known.is_duplicate_of(&finding.record, by_shape))
        {
            return Ok(Fate::MergedInto(earlier.id.clone()));
        }
        let (id, write) = (&finding.record.id, files::Error::writing(&self.path));
        let draft = self.path.join(format!("{}{id}", files::UNFINISHED));
        fs::create_dir(&draft).map_err(&write)?;
        let written = finding
            .write(&draft)
            .and_then(|()| fs::rename(&draft, self.path.join("findings").join(id)).map_err(&write));
        written.inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;
        drop(write);
        self.findings.push(finding);
        Ok(Fate::Reported)
    }

    /// Brings a folder of version 1 up to date, with `cause_of` naming the cause of each finding.
    pub(super) fn migrate(
        &mut self,
        cause_of: impl Fn(&Finding) -> Result<Option<String>, Error>,
    ) -> Result<(), Error> {
        if self.state.version == State::VERSION {
            return Ok(());
        }
        for finding in &mut self.findings {
            let cause = cause_of(finding)?;
            let mut entries = self.state.entries.iter_mut();
            if let Some(entry) = entries.find(|entry| entry.id == finding.record.id) {
                entry.cause.clone_from(&cause);
            }
            finding.record.cause = cause.unwrap_or_default();
            finding.write_description(&self.path.join("findings").join(&finding.record.id))?;
        }
        // That release did not mark its page, so nothing says whether the user has changed it.
        let page = self.path.join(PAGE_FILE);
        if page.is_file() && !files::is_own(&page) {
            let old = files::read_bytes(&page)?;
            Output::beside_others(&self.path.join("index-earlier.html"), &old).write(old)?;
            fs::remove_file(&page).map_err(files::Error::writing(&page))?;
        }
        self.state.version = State::VERSION;
        Ok(())
    }

    /// `index.html`, or a name beside it if the user has changed that.
    pub fn page(&self) -> Output {
        Output::chosen(&self.path.join(PAGE_FILE), &[] as &[&Path])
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
            let unexamined = entries.clone().map(|entry| entry.unexamined).sum();
            let mut also: Vec<_> = entries
                .map(|entry| entry.signature.clone())
                .filter(|other| *other != record.signature())
                .collect();
            also.sort();
            also.dedup();
            if (count, unexamined, &also) != (record.count, record.unexamined, &record.also) {
                (record.count, record.unexamined, record.also) = (count, unexamined, also);
                let folder = self.path.join("findings").join(&record.id);
                // The user may have moved it away while the campaign runs.
                if folder.exists() {
                    finding.write_description(&folder)?;
                }
            }
        }
        Ok(self.page().write_page(&crate::page::page(self))?)
    }
}

fn has_prefix(path: &Path, prefix: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// Something of the user's that a campaign in this folder would take for its own.
fn in_the_way(folder: &Path) -> Option<PathBuf> {
    let is_taken = |path: &PathBuf| {
        path.ends_with(PAGE_FILE)
            || (has_prefix(path, ANY_UNFINISHED) && !has_prefix(path, files::UNFINISHED))
    };
    children(folder)
        .filter(is_taken)
        .chain(children(&folder.join("findings")))
        .min()
}

/// Only from the places where a campaign makes drafts.
fn remove_unfinished(folder: &Path) -> std::io::Result<()> {
    let in_findings = children(&folder.join("findings")).flat_map(|finding| children(&finding));
    for path in children(folder)
        .chain(in_findings)
        .filter(|path| has_prefix(path, ANY_UNFINISHED))
    {
        if path.symlink_metadata()?.is_dir() {
            fs::remove_dir_all(path)?
        } else {
            fs::remove_file(path)?
        }
    }
    Ok(())
}
