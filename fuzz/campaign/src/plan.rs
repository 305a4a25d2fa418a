//! What a campaign runs: its tracks, and which case numbers each gets.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use mirfuzz_generate::{Config, Feature};
use mirfuzz_passes::Fault;
use mirfuzz_subject::{self as subject, BuiltIn, Machine, Passes, Setup, SharedSubject, Subject};
use mirfuzz_target::Arch;
use mirfuzz_target::passes::info;

use super::Error;
use super::corpus::Corpus;

/// What the user asks for.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The built-in passes run with one of their faults at a time.
    pub subject: SharedSubject,
    /// Built-in passes to run on every case that llc gets.
    pub built_in: Option<SharedSubject>,
    /// If empty: the fault's target, else AMDGPU; for a corpus, all.
    pub targets: Vec<Arch>,
    /// If absent, the campaign rotates through the target's pipelines.
    pub passes: Option<Passes>,
    pub llc_options: Vec<String>,
    pub corpus: Option<PathBuf>,
    /// For a corpus: what overrides its files' own targets.
    pub machine: Machine,
    pub seed: u64,
    pub size: usize,
    pub shard: Shard,
    pub steering: bool,
    /// Failures count only if this llc gets the case right.
    pub baseline: Option<SharedSubject>,
    /// Cases of one signature that fail on different ones of these are different findings.
    pub other_releases: Vec<SharedSubject>,
    /// How many cases of one signature are reduced.
    pub per_signature: usize,
    pub timeout: Duration,
}

/// Share `index`, counted from 1, of `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((index.parse::<u32>().ok()?, count.parse::<u32>().ok()?))
        });
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self {
                index: index.into(),
                count: count.into(),
            }),
            _ => Err("expected I/N with I from 1 to N, such as 2/8"),
        }
    }
}

/// One stream of cases, steered on its own.
pub enum Track {
    Generated { config: Config, setup: Box<Setup> },
    Mutated(Corpus),
}

impl Track {
    pub fn description(&self) -> String {
        match self {
            Self::Generated { config, setup } => format!(
                "{} of {}: {}",
                config.stage.name(),
                setup.subject,
                setup.llc_args().join(" ")
            ),
            Self::Mutated(_) => "corpus".to_owned(),
        }
    }

    pub fn subject(&self) -> Option<&(dyn Subject + 'static)> {
        match self {
            Self::Generated { setup, .. } => Some(&*setup.subject),
            Self::Mutated(_) => None,
        }
    }
}

pub struct Plan {
    pub settings: Settings,
    pub tracks: Vec<Track>,
}

impl Plan {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let mut tracks = Vec::new();
        if let Some(folder) = &settings.corpus {
            tracks.push(Track::Mutated(Corpus::load(folder, &settings)?));
            return Ok(Self { settings, tracks });
        }
        for subject in one_fault_at_a_time(&settings.subject)? {
            let fault = subject.faults().first().copied();
            let own = [fault.map_or(Arch::Amdgpu, Fault::arch)];
            for &arch in if settings.targets.is_empty() {
                &own
            } else {
                settings.targets.as_slice()
            } {
                let pipelines = match &settings.passes {
                    Some(passes) => vec![(passes.clone(), Vec::new())],
                    None => subject.rotation(arch)?,
                };
                for (passes, options) in pipelines {
                    let runs =
                        |fault: Fault| passes.names().iter().any(|name| name == fault.pass().name);
                    if fault.is_none_or(runs)
                        && (settings.built_in.is_none() || BuiltIn::has(&passes))
                    {
                        let mut setup =
                            Setup::new(subject.clone(), Machine::for_arch(arch), passes);
                        options
                            .into_iter()
                            .for_each(|option| setup.add_option(option));
                        tracks.push(generated(setup, arch, &settings));
                    }
                }
            }
        }
        let mut seen = std::collections::BTreeSet::new();
        tracks.retain(|track| seen.insert(track.description()));
        if tracks.is_empty() {
            Err(Error::NothingToRun)
        } else {
            Ok(Self { settings, tracks })
        }
    }

    /// The number of a track's `position`th case in this shard. Cases go round the tracks, and
    /// whole turns go round the shards, so every shard has every track.
    pub fn case_number(&self, track: usize, position: u64) -> u64 {
        let Shard { index, count } = self.settings.shard;
        (position * count + index - 1) * self.tracks.len() as u64 + track as u64
    }

    /// How many of a track's cases in this shard have a number below `cases`.
    pub fn positions_below(&self, track: usize, cases: u64) -> u64 {
        let stride = self.settings.shard.count * self.tracks.len() as u64;
        cases
            .saturating_sub(self.case_number(track, 0))
            .div_ceil(stride)
    }

    /// A failure is worth avoiding only where it costs a process, and mutants have no weights.
    pub fn steers(&self) -> bool {
        self.settings.steering
            && self.settings.subject.abilities().batches
            && self.settings.corpus.is_none()
    }

    /// What has to stay the same for a campaign to go on, by the name of its flag.
    pub fn identity(&self) -> BTreeMap<String, String> {
        let settings = &self.settings;
        let names = |subjects: &[SharedSubject]| {
            subjects
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let rows = [
            ("subject", settings.subject.to_string()),
            ("both", names(settings.built_in.as_slice())),
            (
                "target",
                settings
                    .targets
                    .iter()
                    .map(|arch| arch.name())
                    .collect::<Vec<_>>()
                    .join(","),
            ),
            (
                "passes",
                settings
                    .passes
                    .as_ref()
                    .map(|passes| passes.names().join(","))
                    .unwrap_or_default(),
            ),
            ("llc-arg", settings.llc_options.join(" ")),
            (
                "corpus",
                settings
                    .corpus
                    .as_ref()
                    .map(|folder| folder.display().to_string())
                    .unwrap_or_default(),
            ),
            ("seed", settings.seed.to_string()),
            ("size", settings.size.to_string()),
            (
                "shard",
                format!("{}/{}", settings.shard.index, settings.shard.count),
            ),
            ("steering", if self.steers() { "on" } else { "" }.to_owned()),
            ("baseline", names(settings.baseline.as_slice())),
            ("compare", names(&settings.other_releases)),
        ];
        rows.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}

/// With several faults on, the earliest would hide the others.
fn one_fault_at_a_time(subject: &SharedSubject) -> Result<Vec<SharedSubject>, subject::Error> {
    if subject.faults().is_empty() {
        return Ok(vec![subject.clone()]);
    }
    subject
        .faults()
        .iter()
        .map(|fault| BuiltIn::with_faults([fault.name()]))
        .collect()
}

fn generated(mut setup: Setup, arch: Arch, settings: &Settings) -> Track {
    setup.options.extend(settings.llc_options.iter().cloned());
    setup.limits.time = settings.timeout;
    let mut config = Config {
        size: settings.size,
        lowered: setup.passes.need_lowered_control_flow(),
        ..Config::new(arch, setup.passes.stage())
    };
    config.release = setup.release().unwrap_or(config.release);
    // A variable needs embedded IR, and functions with embedded IR cannot share a process.
    if setup
        .passes
        .names()
        .iter()
        .any(|pass| info(pass).reads_debug_variables)
    {
        config.weights.set(Feature::DebugValue, 0);
    }
    Track::Generated {
        config,
        setup: Box::new(setup),
    }
}
