//! What a campaign runs: its tracks, and which case numbers each gets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use mirfuzz_generate::{Config, Feature, Weights};
use mirfuzz_ir::Stage;
use mirfuzz_passes::Fault;
use mirfuzz_subject::{
    self as subject, Anchor, BuiltIn, Machine, Passes, Setup, SharedSubject, Subject,
};
use mirfuzz_target::Arch;
use mirfuzz_target::passes::{self, info};

use super::Error;
use super::corpus::Corpus;
use crate::programs::{self, InputKind, ProgramTrack};

/// What the user asks for.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The built-in passes run with one of their faults at a time.
    pub subject: SharedSubject,
    /// Built-in passes to run on every case that llc gets.
    pub built_in: Option<SharedSubject>,
    /// If empty, all that apply.
    pub inputs: Vec<InputKind>,
    /// If empty: that of the fault or of the passes, else AMDGPU; for a corpus, all.
    pub targets: Vec<Arch>,
    /// If absent, the campaign rotates through the target's pipelines.
    pub passes: Option<Passes>,
    pub llc_options: Vec<String>,
    pub corpus: Option<PathBuf>,
    /// The processor of generated cases. For a corpus, what overrides its files' own.
    pub machine: Machine,
    pub seed: u64,
    pub size: usize,
    pub shard: Shard,
    pub steering: bool,
    /// Let llc have what its pipeline never hands to a pass.
    pub unusual: bool,
    /// Failures count only if this llc gets the case right.
    pub baseline: Option<SharedSubject>,
    /// Cases of one signature that fail on different ones of these are different findings.
    pub other_releases: Vec<SharedSubject>,
    /// How many cases of one signature are reduced at least.
    pub per_signature: usize,
    /// If not, the first failure of each signature is reported as it is, and the others are only counted.
    pub reduces: bool,
    /// One batch of programs in this many is audited; with 0, none. A program that runs wrongly always is.
    pub audit_every: u64,
    pub timeout: Duration,
}

impl Settings {
    /// The defaults of the command line.
    pub fn new(subject: SharedSubject) -> Self {
        Self {
            subject,
            built_in: None,
            inputs: Vec::new(),
            targets: Vec::new(),
            passes: None,
            llc_options: Vec::new(),
            corpus: None,
            machine: Machine::default(),
            seed: 0,
            size: Config::DEFAULT_SIZE,
            shard: Shard { index: 1, count: 1 },
            steering: true,
            unusual: false,
            baseline: None,
            other_releases: Vec::new(),
            per_signature: 1,
            reduces: true,
            audit_every: programs::AUDIT_EVERY,
            timeout: Setup::DEFAULT_TIMEOUT,
        }
    }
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
    Programs(Box<ProgramTrack>),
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
            Self::Programs(track) => track.description(),
        }
    }

    pub fn subject(&self) -> Option<&(dyn Subject + 'static)> {
        match self {
            Self::Generated { setup, .. } => Some(&*setup.subject),
            Self::Programs(track) => Some(&*track.setup.subject),
            Self::Mutated(_) => None,
        }
    }

    fn kind(&self) -> InputKind {
        match self {
            Self::Generated { .. } | Self::Mutated(_) => InputKind::Mir,
            Self::Programs(track) => track.kind,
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
        let is_chosen = !settings.inputs.is_empty();
        let kinds = if is_chosen {
            settings.inputs.clone()
        } else {
            programs::usual_kinds(&settings)
        };
        for kind in BTreeSet::from_iter(kinds.iter().copied()) {
            match kind {
                InputKind::Mir => match tracks_of_mir(&settings) {
                    // Lowered programs have the form that any pass takes.
                    Err(Error::TakesGeneric(_)) if !is_chosen && kinds.len() > 1 => {}
                    more => tracks.extend(more?),
                },
                _ => tracks.extend(tracks_of_programs(kind, &settings)?),
            }
        }
        let mut seen = BTreeSet::new();
        tracks.retain(|track| seen.insert(track.description()));
        if tracks.is_empty() {
            Err(Error::NothingToRun)
        } else {
            Ok(Self { settings, tracks })
        }
    }

    /// The judges that it has to do without, in words.
    pub fn shortcomings(&self) -> BTreeSet<String> {
        let of_track = |track: &Track| match track {
            Track::Programs(track) => track.shortcomings(),
            _ => Vec::new(),
        };
        self.tracks.iter().flat_map(of_track).collect()
    }

    fn kinds(&self) -> BTreeSet<InputKind> {
        self.tracks.iter().map(Track::kind).collect()
    }

    /// A track's place among those of its kind, and how many those are.
    fn place(&self, track: usize) -> (u64, u64) {
        let kind = self.tracks[track].kind();
        let count =
            |tracks: &[Track]| tracks.iter().filter(|other| other.kind() == kind).count() as u64;
        (count(&self.tracks[..track]), count(&self.tracks))
    }

    /// What one case on each track of this one's kind costs. Kinds get about equal time by it.
    pub fn cost_of_turn(&self, track: usize) -> u64 {
        let cost = if self.tracks[track].kind() == InputKind::Mir {
            1
        } else {
            programs::COST
        };
        cost * self.place(track).1
    }

    /// The number of a track's `position`th case in this shard. Each kind numbers its own cases. They go
    /// round its tracks, and whole turns go round the shards, so every shard has every track.
    pub fn case_number(&self, track: usize, position: u64) -> u64 {
        let (Shard { index, count }, (place, tracks)) = (self.settings.shard, self.place(track));
        (position * count + index - 1) * tracks + place
    }

    /// How many of a track's cases in this shard are among the campaign's first `cases`.
    pub fn positions_below(&self, track: usize, cases: u64) -> u64 {
        // The kinds take turns, in which MIR has as many cases as one program costs.
        let share = |kind: &InputKind| {
            if *kind == InputKind::Mir {
                programs::COST
            } else {
                1
            }
        };
        let (kinds, kind) = (self.kinds(), self.tracks[track].kind());
        let (turn, before): (u64, u64) = (
            kinds.iter().map(share).sum(),
            kinds.range(..kind).map(share).sum(),
        );
        let own =
            cases / turn * share(&kind) + (cases % turn).saturating_sub(before).min(share(&kind));
        let stride = self.settings.shard.count * self.place(track).1;
        own.saturating_sub(self.case_number(track, 0))
            .div_ceil(stride)
    }

    /// The built-in passes answer for any input, so they always get it.
    pub fn allows_unusual(&self, setup: &Setup) -> bool {
        self.settings.unusual || setup.subject.abilities().answers_for_any_input
    }

    /// A failure is worth avoiding only where it costs a process, and mutants have no weights.
    pub fn steers(&self) -> bool {
        self.settings.steering
            && !self.guides()
            && self.settings.subject.abilities().batches
            && self.settings.corpus.is_none()
    }

    /// Edges say better than statistics which cases are worth more work.
    pub fn guides(&self) -> bool {
        self.settings.steering && self.settings.subject.abilities().has_coverage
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
        let kinds: Vec<_> = self.kinds().iter().map(InputKind::to_string).collect();
        let rows = [
            ("subject", settings.subject.to_string()),
            ("both", names(settings.built_in.as_slice())),
            (
                "input",
                if kinds == ["mir"] {
                    String::new()
                } else {
                    kinds.join(",")
                },
            ),
            (
                "machine",
                if settings.corpus.is_none() {
                    settings.machine.llc_args().join(" ")
                } else {
                    String::new()
                },
            ),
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
            (
                "steering",
                if self.steers() || self.guides() {
                    "on"
                } else {
                    ""
                }
                .to_owned(),
            ),
            (
                "unusual",
                if settings.unusual { "on" } else { "" }.to_owned(),
            ),
            ("baseline", names(settings.baseline.as_slice())),
            ("compare", names(&settings.other_releases)),
        ];
        rows.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}

fn tracks_of_mir(settings: &Settings) -> Result<Vec<Track>, Error> {
    if settings.machine.table.is_some()
        || (settings.machine.is_known() && settings.machine.arch().is_none())
    {
        return Err(Error::Input(
            InputKind::Mir,
            "it is generated only for the targets of --target, with their own tables",
        ));
    }
    let mut tracks = Vec::new();
    for subject in one_fault_at_a_time(&settings.subject)? {
        let fault = subject.faults().first().copied();
        for arch in targets(settings, fault)? {
            let pipelines = match &settings.passes {
                Some(passes) => vec![(passes.clone(), Vec::new())],
                None => subject.rotation(arch)?,
            };
            for (passes, options) in pipelines {
                let runs =
                    |fault: Fault| passes.names().iter().any(|name| name == fault.pass().name);
                if fault.is_none_or(runs) && (settings.built_in.is_none() || BuiltIn::has(&passes))
                {
                    let machine = settings.machine.or(&Machine::for_arch(arch));
                    let mut setup = Setup::new(subject.clone(), machine, passes);
                    options
                        .into_iter()
                        .for_each(|option| setup.add_option(option));
                    tracks.push(generated(setup, arch, settings)?);
                }
            }
        }
    }
    Ok(tracks)
}

fn tracks_of_programs(kind: InputKind, settings: &Settings) -> Result<Vec<Track>, Error> {
    if let Some(why) = programs::obstacle(kind, settings) {
        return Err(Error::Input(kind, why));
    }
    let machine = settings.machine.clone().or_embedded("");
    let arches = match machine.arch() {
        arch if machine.is_known() => vec![arch],
        _ => targets(settings, None)?.into_iter().map(Some).collect(),
    };
    let track = |arch| {
        Ok(Track::Programs(Box::new(ProgramTrack::new(
            kind, arch, settings,
        )?)))
    };
    arches.into_iter().map(track).collect()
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

/// Those asked for that have all the named passes. One that lacks a pass is an error, unless all were asked for.
fn targets(settings: &Settings, fault: Option<Fault>) -> Result<Vec<Arch>, Error> {
    let names = settings.passes.as_ref().map_or(&[][..], Passes::names);
    let lacks = |arch: Arch| {
        names
            .iter()
            .find(|name| !passes::owner(name).includes(Some(arch)))
    };
    let refusal = |arch: Arch| {
        Some(Error::OtherTarget(
            lacks(arch)?.clone(),
            arch.name().to_owned(),
        ))
    };
    let mut chosen = settings.targets.clone();
    if let Some(arch) = settings.machine.arch() {
        chosen = vec![arch];
    }
    if chosen.is_empty() {
        let preferred = fault.map_or(Arch::Amdgpu, Fault::arch);
        let mut able = [preferred]
            .into_iter()
            .chain(Arch::ALL)
            .filter(|&arch| lacks(arch).is_none());
        chosen.push(able.next().unwrap_or(preferred));
    } else if chosen == Arch::ALL && Arch::ALL.into_iter().any(|arch| lacks(arch).is_none()) {
        chosen.retain(|&arch| lacks(arch).is_none());
    }
    chosen
        .iter()
        .copied()
        .find_map(refusal)
        .map_or(Ok(chosen), Err)
}

/// The stage of the cases that all the passes take. A first pass that the registry lacks is looked for in the subject's own pipeline.
fn stage_for(setup: &Setup) -> Result<Stage, Error> {
    let names = setup.passes.names();
    if let Some(name) = names.iter().find(|name| info(name).takes_generic) {
        return Err(Error::TakesGeneric(name.clone()));
    }
    let mut preferred = setup.passes.stage();
    if let Some(first) = names.first().filter(|first| !info(first).is_listed()) {
        let mut whole = setup.with_passes(Passes::default());
        let stops = setup.subject.stops(&whole)?;
        let last = |stops: &[Anchor], name: &str| stops.iter().rposition(|stop| stop.pass == name);
        if let Some(position) = last(&stops, first) {
            let ends = [
                ("phi-node-elimination", Stage::Ssa),
                ("virtregrewriter", Stage::PreRa),
            ];
            let end = ends
                .into_iter()
                .find(|(end, _)| last(&stops, end) > Some(position));
            preferred = end.map_or(Stage::PostRa, |(_, stage)| stage);
        } else {
            whole.add_option("-global-isel");
            let stops = setup.subject.stops(&whole)?;
            if last(&stops, first)
                .is_some_and(|position| Some(position) < last(&stops, "instruction-select"))
            {
                return Err(Error::TakesGeneric(first.clone()));
            }
        }
    }
    let mut stages = [preferred].into_iter().chain(Stage::ALL);
    let fitting = stages.find(|&stage| passes::first_misfit(names, stage).is_none());
    fitting.ok_or_else(|| {
        Error::WrongForm(
            passes::first_misfit(names, preferred)
                .unwrap_or_default()
                .to_owned(),
        )
    })
}

fn generated(mut setup: Setup, arch: Arch, settings: &Settings) -> Result<Track, Error> {
    let stage = stage_for(&setup)?;
    setup.options.extend(settings.llc_options.iter().cloned());
    setup.limits.time = settings.timeout;
    let mut config = Config {
        size: settings.size,
        lowered: setup.passes.need_lowered_control_flow(stage),
        ..Config::new(arch, stage)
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
    if setup
        .first_pass()
        .is_some_and(|pass| info(pass).reads_lifetimes)
    {
        config.weights.set(Feature::Lifetime, Weights::ALWAYS);
    }
    Ok(Track::Generated {
        config,
        setup: Box::new(setup),
    })
}
