//! Joins the folders of several campaigns into one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::finding::Finding;
use crate::state::{Entry, Fate, State};
use crate::triage::fold;
use crate::{Error, Folder};

/// Duplicate findings become one, with the smallest reproducer and all the counts.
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
    let mut findings = Vec::new();
    for (position, input) in inputs.iter().enumerate() {
        add_totals(&mut folder.state, &input.state);
        for finding in input.findings() {
            findings.extend(
                input
                    .state
                    .entry(&finding.record.id)
                    .map(|entry| (position, entry, finding)),
            );
        }
    }
    findings.sort_by_key(|(_, entry, finding)| (&entry.group, finding.record.instructions));
    let mut new_ids = BTreeMap::new();
    for (position, entry, finding) in findings {
        new_ids.insert((position, &entry.id), report(&mut folder, entry, finding)?);
    }
    let entries = || {
        inputs.iter().enumerate().flat_map(|(position, input)| {
            input
                .state
                .entries
                .iter()
                .map(move |entry| (position, entry))
        })
    };
    for (position, entry) in
        entries().filter(|(_, entry)| entry.fate != Fate::Reported && !entry.is_pending())
    {
        let fate = match &entry.fate {
            Fate::MergedInto(id) => new_ids
                .get(&(position, id))
                .cloned()
                .map_or(Fate::Known, Fate::MergedInto),
            _ => Fate::Known,
        };
        let id = free_id(&folder.state, &entry.group);
        fold(
            &mut folder.state,
            Entry {
                id,
                fate,
                ..entry.clone()
            },
        );
    }
    for (_, entry) in entries() {
        match &entry.fate {
            Fate::Pending(finding) if folder.state.in_group(&entry.group).next().is_none() => {
                _ = report(&mut folder, entry, finding)?
            }
            Fate::Pending(_) => {
                let id = free_id(&folder.state, &entry.group);
                folder.state.entries.push(Entry {
                    id,
                    ..entry.clone()
                });
            }
            _ => {}
        }
    }
    folder.save()?;
    Ok(folder)
}

fn add_totals(state: &mut State, input: &State) {
    state.totals.add(&input.totals);
    state.totals.seconds = state.totals.seconds.max(input.totals.seconds);
    for (name, value) in &input.settings {
        let values = state
            .settings
            .entry(name.clone())
            .or_insert_with(|| value.clone());
        if !values.split("; ").any(|known| known == value) {
            *values += &format!("; {value}");
        }
    }
}

/// Each campaign numbers the failures of a group on its own.
fn free_id(state: &State, group: &str) -> String {
    let mut ids = [group.to_owned()]
        .into_iter()
        .chain((2..).map(|number| format!("{group}-{number}")));
    ids.find(|id| state.entry(id).is_none()).unwrap_or_default()
}

/// Gives the id of the finding that it ends as.
fn report(folder: &mut Folder, entry: &Entry, finding: &Finding) -> Result<String, Error> {
    let (id, mut finding) = (free_id(&folder.state, &entry.group), finding.clone());
    finding.record.id.clone_from(&id);
    // The first of a group is in every campaign, and is no case that the user asked to see apart.
    let fate = folder.report(finding, entry.stands_by_shape && entry.id != entry.group)?;
    let last = match &fate {
        Fate::MergedInto(earlier) => earlier.clone(),
        _ => id.clone(),
    };
    fold(
        &mut folder.state,
        Entry {
            id,
            fate,
            ..entry.clone()
        },
    );
    Ok(last)
}
