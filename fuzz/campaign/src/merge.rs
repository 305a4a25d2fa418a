//! Joins the folders of several campaigns into one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Error;
use super::folder::Folder;
use super::state::{Entry, Fate};
use crate::finding::Finding;

/// Findings with the same id or shape become one, with the smallest reproducer and all the counts.
pub fn merge(inputs: &[PathBuf], out: &Path) -> Result<Folder, Error> {
    let inputs = inputs
        .iter()
        .map(|path| Folder::read(path))
        .collect::<Result<Vec<_>, _>>()?;
    for (position, input) in inputs.iter().enumerate() {
        let is_same = |other: &&Folder| {
            other.state.settings == input.state.settings && !input.state.tracks.is_empty()
        };
        if let Some(earlier) = inputs[..position].iter().find(is_same) {
            return Err(Error::SameCases(
                earlier.path().display().to_string(),
                input.path().display().to_string(),
            ));
        }
    }
    let mut folder = Folder::open(out)?;
    if !folder.state.settings.is_empty() {
        return Err(Error::NotEmpty(out.display().to_string()));
    }
    let mut entries: BTreeMap<String, Entry> = BTreeMap::new();
    let mut smallest: BTreeMap<String, Finding> = BTreeMap::new();
    for input in &inputs {
        let state = &mut folder.state;
        state.totals.add(&input.state.totals);
        state.totals.seconds = state.totals.seconds.max(input.state.totals.seconds);
        for (name, value) in &input.state.settings {
            let values = state
                .settings
                .entry(name.clone())
                .or_insert_with(|| value.clone());
            if !values.split("; ").any(|known| known == value) {
                *values += &format!("; {value}");
            }
        }
        for entry in &input.state.entries {
            let merged = entries.entry(entry.id.clone()).or_insert_with(|| Entry {
                count: 0,
                ..entry.clone()
            });
            merged.count += entry.count;
            merged.seconds = merged.seconds.min(entry.seconds);
            if merged.fate == Fate::Known {
                merged.fate = entry.fate.clone();
            }
        }
        for finding in input.findings().into_iter().chain(input.state.pending()) {
            let best = smallest
                .entry(finding.record.id.clone())
                .or_insert_with(|| finding.clone());
            if finding.record.instructions < best.record.instructions {
                *best = finding.clone();
            }
        }
    }
    folder.state.entries = entries.into_values().collect();
    for finding in smallest.into_values() {
        folder.report(finding)?;
    }
    follow_merges(&mut folder.state.entries);
    folder.save()?;
    Ok(folder)
}

/// An entry that one campaign merged into a finding follows that finding, if it is merged in turn.
fn follow_merges(entries: &mut [Entry]) {
    let fates: BTreeMap<_, _> = entries
        .iter()
        .map(|entry| (entry.id.clone(), entry.fate.clone()))
        .collect();
    for entry in entries {
        if let Fate::MergedInto(id) = &entry.fate
            && let Some(further @ Fate::MergedInto(_)) = fates.get(id)
        {
            entry.fate = further.clone();
        }
    }
}
