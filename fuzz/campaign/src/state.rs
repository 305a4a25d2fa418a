//! `campaign.json`: all that is needed to go on with a campaign, or to merge it with others.

use std::collections::BTreeMap;

use mirfuzz_subject::Signature;
use mirfuzz_target::passes;
use serde::{Deserialize, Serialize};

use super::steering::Steering;
use crate::finding::Finding;
use crate::guidance::{Coverage, Lineage, Seen};
use crate::triage::Group;

/// How often each name occurred.
pub type Counts = BTreeMap<String, u64>;

pub(super) fn count(counts: &mut Counts, name: &str, more: u64) {
    match counts.get_mut(name) {
        Some(known) => *known += more,
        None => drop(counts.insert(name.to_owned(), more)),
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub version: u32,
    /// What decides the cases. A campaign only goes on under the same settings.
    pub settings: BTreeMap<String, String>,
    pub totals: Totals,
    /// In the order they were met.
    pub entries: Vec<Entry>,
    /// One for each track, under its description.
    pub(super) tracks: BTreeMap<String, TrackState>,
    #[serde(default)]
    pub(super) groups: BTreeMap<String, Group>,
    /// With a subject that has coverage.
    #[serde(default)]
    pub coverage: Option<Coverage>,
    #[serde(default)]
    pub(super) seen: Seen,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct TrackState {
    /// How many of the track's cases are judged.
    pub done: u64,
    pub failures: u64,
    pub steering: Steering,
    /// The cases that had a new feature, and how many of them are from rounds that have ended.
    #[serde(default)]
    pub kept: Vec<Lineage>,
    #[serde(default)]
    pub parents: usize,
    /// The cases of the rounds in which guidance kept none.
    #[serde(default)]
    pub barren: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub cases: u64,
    /// The cases that some pass changed.
    #[serde(default)]
    pub changed: u64,
    #[serde(default)]
    pub passes: BTreeMap<String, PassTotals>,
    pub instructions: u64,
    pub seconds: f64,
    pub verdicts: Counts,
    /// Why cases were inconclusive.
    pub reasons: Counts,
    /// In how many cases each waiver applied.
    #[serde(default)]
    pub waivers: Counts,
    pub features: Counts,
    /// How the programs that were run came out.
    #[serde(default)]
    pub executions: Counts,
    /// What came of running both subjects.
    pub comparisons: Counts,
    /// Failures that were dropped because the baseline does not get the case right either.
    pub shared_with_baseline: u64,
    pub transformations: BTreeMap<String, Transformation>,
    /// Files of the corpus that could not be used, each with the reason.
    pub unusable_files: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PassTotals {
    /// The cases that it ran on.
    pub cases: u64,
    pub changed: u64,
    /// The changed ones that are not inconclusive after it.
    pub judged: u64,
}

/// How often a built-in pass did one thing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Transformation {
    /// Cases that its pass ran on.
    pub cases: u64,
    /// Those in which it happened.
    pub fired: u64,
    pub times: u64,
}

/// One failure that was kept, with the count of all those like it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    /// The id of the first entry with this signature.
    pub group: String,
    pub signature: Signature,
    pub count: u64,
    /// How many of those were counted by their signature alone.
    #[serde(default)]
    pub unexamined: u64,
    /// When it was first met.
    pub seconds: f64,
    #[serde(default)]
    pub cause: Option<String>,
    /// It is examined whatever its group has shown.
    #[serde(default)]
    pub(crate) is_urgent: bool,
    /// `--per-signature` asked for it, so only a finding of the same shape makes it a duplicate.
    #[serde(default)]
    pub(crate) stands_by_shape: bool,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// Still to be reduced.
    Pending(Box<Finding>),
    /// It has a folder under `findings/`.
    Reported,
    /// It is a duplicate of this finding.
    MergedInto(String),
    /// A case of `--known` has its cause.
    Known,
    /// The user has removed its folder, and so dealt with it.
    Removed,
}

impl Entry {
    pub fn is_pending(&self) -> bool {
        matches!(self.fate, Fate::Pending(_))
    }

    pub fn has_finding(&self) -> bool {
        matches!(self.fate, Fate::Reported | Fate::MergedInto(_))
    }
}

impl State {
    pub const VERSION: u32 = 2;

    pub(crate) fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == id)
    }

    pub(crate) fn in_group<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries
            .iter()
            .filter(move |entry| entry.group == group)
    }

    /// The failures that nobody has looked at, and that may be anything.
    pub fn unexamined(&self) -> u64 {
        let of_entry = |entry: &Entry| {
            if entry.is_pending() {
                entry.count
            } else {
                entry.unexamined
            }
        };
        self.entries.iter().map(of_entry).sum()
    }

    /// The passes that the user named, and of whose work nothing was judged. Without names, all passes,
    /// if that holds for all.
    pub fn untested_passes(&self) -> Vec<&str> {
        let ran = self
            .totals
            .passes
            .iter()
            .filter(|(pass, _)| !passes::info(pass).is_analysis);
        let (untested, tested): (Vec<_>, Vec<_>) = ran.partition(|(_, totals)| totals.judged == 0);
        let named = self.settings.get("passes").map_or("", String::as_str);
        let counts = |pass: &&str| {
            tested.is_empty() || named.split([',', ';', ' ']).any(|name| name == *pass)
        };
        untested
            .into_iter()
            .map(|(pass, _)| pass.as_str())
            .filter(counts)
            .collect()
    }

    pub fn known(&self) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(|entry| matches!(entry.fate, Fate::Known | Fate::Removed))
    }

    pub fn pending(&self) -> impl Iterator<Item = &Finding> {
        self.entries.iter().filter_map(|entry| match &entry.fate {
            Fate::Pending(finding) => Some(&**finding),
            _ => None,
        })
    }
}

impl Totals {
    pub fn inconclusive(&self) -> u64 {
        self.reasons.values().sum()
    }

    /// Leaves `seconds` alone: work that ran side by side does not add up.
    pub(super) fn add(&mut self, other: &Self) {
        self.cases += other.cases;
        self.changed += other.changed;
        for (name, theirs) in &other.passes {
            let ours = self.passes.entry(name.clone()).or_default();
            ours.cases += theirs.cases;
            ours.changed += theirs.changed;
            ours.judged += theirs.judged;
        }
        self.instructions += other.instructions;
        self.shared_with_baseline += other.shared_with_baseline;
        for (ours, theirs) in [
            (&mut self.verdicts, &other.verdicts),
            (&mut self.reasons, &other.reasons),
            (&mut self.waivers, &other.waivers),
            (&mut self.features, &other.features),
            (&mut self.executions, &other.executions),
            (&mut self.comparisons, &other.comparisons),
        ] {
            theirs
                .iter()
                .for_each(|(name, &more)| count(ours, name, more));
        }
        for (name, theirs) in &other.transformations {
            let ours = self.transformations.entry(name.clone()).or_default();
            ours.cases += theirs.cases;
            ours.fired += theirs.fired;
            ours.times += theirs.times;
        }
        self.unusable_files.extend(other.unusable_files.clone());
    }
}
