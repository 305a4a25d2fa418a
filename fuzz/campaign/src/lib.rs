//! Campaigns: make cases, judge them, sort their failures, and report each new one.
//!
//! - A *track* is one stream of cases for one setup. A *batch* is a run of one track's cases.
//! - A *signature* says how a case fails, and a *cause* why; see [`triage`].
//! - A *finding* is a reduced failure with its report. A campaign's *folder* holds them.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

mod batch;
mod corpus;
pub mod export;
pub mod finding;
mod folder;
mod guidance;
mod merge;
mod page;
mod plan;
pub mod programs;
mod schedule;
pub mod seed;
mod state;
mod steering;
pub mod stored;
pub mod triage;
mod worker;

use std::path::Path;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use mirfuzz_subject::{BuiltIn, SharedSubject};

pub use folder::Folder;
pub use guidance::{Coverage, Edges};
pub use merge::merge;
pub use plan::{Plan, Settings, Shard};
pub use programs::InputKind;
pub use state::{Counts, Entry, Fate, PassTotals, State, Totals};
pub use triage::{FailingCase, Known};

use crate::finding::Finding;
use mirfuzz_subject::{self as subject, files, process};
use plan::Track;
use schedule::Scheduler;
use worker::Job;

const TICK: Duration = Duration::from_millis(200);
const WORKER_STACK_BYTES: usize = 16 << 20;

/// When a campaign ends. With no limit, it runs until it is interrupted.
#[derive(Clone, Debug)]
pub struct Budget {
    /// Case numbers below this, earlier runs in the folder and other shards included.
    pub cases: Option<u64>,
    /// For this run. The reductions that are open by then may take up to a minute more.
    pub time: Option<Duration>,
    /// Ends the search for each fault at its first failure.
    pub until_found: bool,
    pub jobs: usize,
}

pub enum Event<'a> {
    Progress(&'a State),
    /// The first failure with its signature, before its reduction.
    Met(&'a Entry),
    Reported(&'a Finding),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Subject(#[from] subject::Error),
    #[error(transparent)]
    File(#[from] files::Error),
    #[error(transparent)]
    Stored(#[from] stored::Error),
    #[error("{0}: {1}")]
    InFile(String, subject::Error),
    #[error("a failure that campaign.json keeps is damaged: {0}")]
    Pending(#[from] mirfuzz_ir::ParseError),
    #[error("cannot start a worker: {0}")]
    Thread(std::io::Error),
    #[error(
        "nothing to run: no pipeline of this target has the fault's pass, or only built-in passes"
    )]
    NothingToRun,
    #[error("no file in {folder} can be mutated: {reasons}")]
    EmptyCorpus { folder: String, reasons: String },
    #[error("{0} holds no campaign, and one would take {1} for its own; use another folder")]
    NotACampaign(String, String),
    #[error("{0} is a pass of another target than {1}")]
    OtherTarget(String, String),
    #[error(
        "{0} takes GlobalISel's generic instructions, which generated MIR does not have; use --input lowered"
    )]
    TakesGeneric(String),
    #[error("in this list, {0} would get a form of MIR that it does not take")]
    WrongForm(String),
    #[error("--input {0} cannot be used here: {1}")]
    Input(InputKind, &'static str),
    #[error("another campaign is running in {0}")]
    Busy(String),
    #[error(
        "{folder} holds a campaign whose {name} is `{theirs}`, not `{ours}`; use another --out, and --known {folder} to skip its findings"
    )]
    OtherSettings {
        folder: String,
        name: String,
        theirs: String,
        ours: String,
    },
    #[error("{0} already holds a campaign; merge into a new folder")]
    NotEmpty(String),
    #[error("{0} and {1} ran the same cases, which would count twice")]
    SameCases(String, String),
    #[error("campaign.json in {0} is damaged: an id is not a plain name")]
    BadId(String),
}

/// Runs a campaign in `out`, or goes on with the one that is there.
pub fn run(
    plan: &Plan,
    budget: &Budget,
    known: &Known,
    out: &Path,
    events: &mut dyn FnMut(Event<'_>),
) -> Result<Folder, Error> {
    run_from(Vec::new(), plan, budget, known, out, events)
}

/// Makes findings in `out` of failures that were met elsewhere, such as in an audit. A failure that
/// its setup does not show again is reported as it is.
pub fn collect(
    failures: Vec<FailingCase>,
    subject: SharedSubject,
    jobs: usize,
    out: &Path,
    events: &mut dyn FnMut(Event<'_>),
) -> Result<Folder, Error> {
    let plan = Plan {
        settings: Settings {
            per_signature: usize::MAX,
            ..Settings::new(subject)
        },
        tracks: Vec::new(),
    };
    let budget = Budget {
        cases: Some(0),
        time: None,
        until_found: false,
        jobs,
    };
    run_from(failures, &plan, &budget, &Known::default(), out, events)
}

fn run_from(
    failures: Vec<FailingCase>,
    plan: &Plan,
    budget: &Budget,
    known: &Known,
    out: &Path,
    events: &mut dyn FnMut(Event<'_>),
) -> Result<Folder, Error> {
    let mut scheduler = Scheduler::new(plan, budget, known, open(plan, out)?)?;
    scheduler.folder.save()?;
    scheduler.admit(failures, events)?;
    let (job_sender, jobs) = mpsc::channel::<Job>();
    let (result_sender, results) = mpsc::channel();
    let jobs = Mutex::new(jobs);
    let work = || {
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).recv();
        while let Ok(job) = next() {
            // A panic travels to the coordinator, which would otherwise wait for this job forever.
            _ = result_sender.send(std::panic::catch_unwind(std::panic::AssertUnwindSafe(
                || job.run(plan, known),
            )));
        }
    };
    std::thread::scope(|scope| {
        let job_sender = job_sender;
        for _ in 0..budget.jobs {
            std::thread::Builder::new()
                .stack_size(WORKER_STACK_BYTES)
                .spawn_scoped(scope, work)
                .map_err(Error::Thread)?;
        }
        let mut running = 0;
        let mut coordinate = || loop {
            while running < budget.jobs
                && let Some(job) = scheduler.next_job(events)
            {
                _ = job_sender.send(job);
                running += 1;
            }
            if running == 0 {
                return Ok(());
            }
            if let Ok(done) = results.recv_timeout(TICK) {
                running -= 1;
                scheduler.take(
                    done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                    events,
                )?;
            }
            scheduler.tick()?;
            events(Event::Progress(&scheduler.folder.state));
        };
        coordinate().inspect_err(|_: &Error| process::request_stop())
    })?;
    scheduler.note_coverage();
    scheduler.folder.save()?;
    Ok(scheduler.folder)
}

/// The kinds of input of the campaign in `out`, if one has run there. It goes on with those.
pub fn kinds_in(out: &Path) -> Option<Vec<InputKind>> {
    let state = Folder::read(out).ok()?.state;
    let names = state.settings.get("input").map_or("mir", String::as_str);
    (state.totals.cases > 0).then(|| {
        names
            .split(',')
            .filter_map(|name| name.parse().ok())
            .collect()
    })
}

fn open(plan: &Plan, out: &Path) -> Result<Folder, Error> {
    let mut folder = Folder::open(out)?;
    let (state, ours) = (&mut folder.state, plan.identity());
    // Version 1 always used unusual input, and goes on either way.
    let is_open = |name: &&String| state.version == 1 && *name == "unusual";
    let differs = |name: &&String| !is_open(name) && state.settings.get(*name) != ours.get(*name);
    let has_run = state.totals.cases > 0;
    if let Some(name) = state
        .settings
        .keys()
        .chain(ours.keys())
        .find(differs)
        .filter(|_| has_run)
    {
        let [theirs, ours] = [&state.settings, &ours].map(|settings| {
            settings
                .get(name)
                .map_or("not given", |value| value)
                .to_owned()
        });
        return Err(Error::OtherSettings {
            folder: out.display().to_string(),
            name: name.clone(),
            theirs,
            ours,
        });
    }
    if !has_run {
        state.tracks.clear();
    }
    state.settings = ours;
    for track in &plan.tracks {
        if let Track::Mutated(corpus) = track {
            state.totals.unusable_files.extend(corpus.unusable.clone());
        }
    }
    folder.migrate(
        |Finding {
             record, reduced, ..
         }| {
            let subject = match record.llc {
                Some(_) => plan.settings.subject.clone(),
                None => BuiltIn::with_faults(&record.faults)?,
            };
            let cause = triage::replayed_cause(reduced, &subject, plan.settings.machine.table)?;
            Ok(cause.map(|cause| cause.name))
        },
    )?;
    Ok(folder)
}
