//! A campaign: make cases, judge them, group the failures by signature, and reduce one of each.

mod batch;
mod corpus;
pub mod export;
pub mod finding;
mod folder;
mod known;
mod merge;
mod page;
mod plan;
mod schedule;
pub mod seed;
mod state;
mod steering;
pub mod stored;
mod worker;

use std::path::Path;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

pub use folder::Folder;
pub use known::Known;
pub use merge::merge;
pub use plan::{Plan, Settings, Shard};
pub use state::{Counts, Entry, Fate, State, Totals};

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
    /// A failure that is kept, before its reduction.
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
    let mut scheduler = Scheduler::new(plan, budget, known, open(plan, out)?)?;
    scheduler.folder.save()?;
    let (job_sender, jobs) = mpsc::channel::<Job>();
    let (result_sender, results) = mpsc::channel();
    let jobs = Mutex::new(jobs);
    let work = || {
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).recv();
        while let Ok(job) = next() {
            // A panic travels to the coordinator, which would otherwise wait for this job forever.
            _ = result_sender.send(std::panic::catch_unwind(std::panic::AssertUnwindSafe(
                || job.run(plan),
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
                && let Some(job) = scheduler.next_job()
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
    scheduler.folder.save()?;
    Ok(scheduler.folder)
}

fn open(plan: &Plan, out: &Path) -> Result<Folder, Error> {
    let mut folder = Folder::open(out)?;
    let (state, ours) = (&mut folder.state, plan.identity());
    let differs = |name: &&String| state.settings.get(*name) != ours.get(*name);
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
    Ok(folder)
}
