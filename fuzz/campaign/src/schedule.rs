//! Hands out batches and reductions, and takes their results in an order that no timing changes.
//!
//! The next batch always belongs to the track that has had the least work, and results count in the
//! order that their batches were handed out. So the findings are the same with any number of workers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mirfuzz_generate::Weights;
use mirfuzz_subject::process;

use super::batch::{Batch, Judged};
use super::corpus::MUTANTS_PER_VISIT;
use super::folder::Folder;
use super::plan::{Plan, Track};
use super::state::TrackState;
use super::steering::{round_end, round_length};
use super::worker::{Done, Job};
use super::{Budget, Error, Event, Known};
use crate::Coverage;
use crate::triage::{FailingCase, Triage};

const BUILT_IN_BATCH: u64 = 20;
/// Enough to make llc's start-up a small part of the time.
const LLC_BATCH: u64 = 800;
/// How many batches each worker may be ahead of a slow one.
const LOOK_AHEAD: u64 = 8;
/// How long reductions may go on after the campaign's time is up.
const REDUCTION_GRACE: Duration = Duration::from_secs(60);
/// A track that reaches nothing new is charged this much more, so that the others get most of the time.
const BARREN_WEIGHT: u64 = 7;
const SAVE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Scheduler<'a> {
    plan: &'a Plan,
    budget: &'a Budget,
    triage: Triage<'a>,
    pub folder: Folder,
    /// The tracks' keys in the state.
    keys: Vec<String>,
    started: Instant,
    earlier_seconds: f64,
    saved: Instant,
    /// For each track, the first position that is not handed out.
    planned: Vec<u64>,
    handed_out: u64,
    counted: u64,
    early_batches: BTreeMap<u64, (Batch, Box<Judged>)>,
    /// Set once a batch is cut short, since none after it can count.
    interrupted: bool,

    reducing: usize,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        plan: &'a Plan,
        budget: &'a Budget,
        known: &'a Known,
        mut folder: Folder,
    ) -> Result<Self, Error> {
        let keys: Vec<_> = plan.tracks.iter().map(Track::description).collect();
        let state = &mut folder.state;
        // Another build numbers its edges in another way.
        let edges = plan
            .settings
            .subject
            .instrumented()
            .iter()
            .map(|function| function.edges.len())
            .sum();
        state.seen.keep_if_of(edges);
        let planned = keys
            .iter()
            .map(|key| state.tracks.entry(key.clone()).or_default().done)
            .collect();

        Ok(Self {
            plan,
            budget,
            triage: Triage::new(plan, known, state)?,
            keys,
            started: Instant::now(),
            earlier_seconds: state.totals.seconds,
            saved: Instant::now(),
            planned,
            handed_out: 0,
            counted: 0,
            early_batches: BTreeMap::new(),
            interrupted: false,

            reducing: 0,

            folder,
        })
    }

    fn track(&self, track: usize) -> &TrackState {
        &self.folder.state.tracks[&self.keys[track]]
    }

    fn deadline(&self) -> Option<Instant> {
        self.budget
            .time
            .and_then(|time| self.started.checked_add(time))
    }

    /// Whether a track's fault, if it is the point of the campaign, has been found.
    fn is_retired(&self, track: usize) -> bool {
        let subject = self.plan.tracks[track].subject();
        let has_found = |other: usize| {
            self.plan.tracks[other].subject() == subject && self.track(other).failures > 0
        };
        self.budget.until_found && (0..self.keys.len()).any(has_found)
    }

    fn next_batch(&mut self) -> Option<Batch> {
        let is_late = self
            .deadline()
            .is_some_and(|deadline| Instant::now() >= deadline);
        let is_far_ahead = self.handed_out - self.counted >= LOOK_AHEAD * self.budget.jobs as u64;
        if is_late
            || is_far_ahead
            || self.triage.is_swamped()
            || self.interrupted
            || process::stop_requested()
        {
            return None;
        }
        let limit = |track| {
            self.budget
                .cases
                .map_or(u64::MAX, |cases| self.plan.positions_below(track, cases))
        };
        let open = (0..self.keys.len())
            .filter(|&track| self.planned[track] < limit(track) && !self.is_retired(track));
        let work = |track: usize| {
            let state = self.track(track);
            (self.planned[track] + state.steering.burden() + state.barren * BARREN_WEIGHT)
                * self.plan.cost_of_turn(track)
        };
        // Ties are spread over the list, so that a short campaign meets every target.
        let track = open.min_by_key(|&track| (work(track), track.reverse_bits()))?;
        let (start, state) = (self.planned[track], self.track(track));
        // The end of its round may add to its work, and only then is it known whose turn it is.
        let is_steered = matches!(self.plan.tracks[track], Track::Generated { .. })
            && (self.plan.steers() || self.plan.guides());
        if is_steered && start == round_end(state.done) {
            return None;
        }
        let (length, weights) = match &self.plan.tracks[track] {
            Track::Mutated(_) => (MUTANTS_PER_VISIT, Weights::default()),
            Track::Programs(_) => (crate::programs::BATCH, Weights::default()),
            Track::Generated { config, setup } if !setup.subject.abilities().batches => {
                (BUILT_IN_BATCH, config.weights.clone())
            }
            // Early batches are small, so that the first findings come early.
            Track::Generated { config, .. } => (
                (round_end(start) / 4).clamp(50, LLC_BATCH),
                state.steering.weights(&config.weights),
            ),
        };
        let end = ((start / length + 1) * length).min(limit(track));
        let parents = state.kept[..state.parents].to_vec();
        self.planned[track] = end;
        Some(Batch {
            parents,
            track,
            positions: start..end,
            weights,
        })
    }

    /// `None` if nothing can start before a running job ends.
    pub fn next_job(&mut self, events: &mut dyn FnMut(Event<'_>)) -> Option<Job> {
        // Reductions come first, but leave half of the workers to the search.
        let is_search_starved = self.reducing >= self.budget.jobs.div_ceil(2);
        let first = if is_search_starved {
            None
        } else {
            self.reduction()
        };
        let job = first.or_else(|| self.search()).or_else(|| self.reduction());
        // A campaign of so many cases must not depend on when a reduction ends, so what those have met waits.
        let is_drained = job.is_none() && self.triage.is_idle() && self.counted == self.handed_out;
        if (is_drained || self.budget.cases.is_none() || self.interrupted)
            && self.triage.admit_met(&mut self.folder.state, events)
        {
            return job.or_else(|| self.reduction());
        }
        job
    }

    fn search(&mut self) -> Option<Job> {
        let batch = self.next_batch()?;
        self.handed_out += 1;
        Some(Job::Judge {
            sequence: self.handed_out - 1,
            batch,
            until: self.deadline(),
        })
    }

    fn reduction(&mut self) -> Option<Job> {
        let unreduced = self.triage.next(&self.folder.state)?;
        self.reducing += 1;
        let until = self
            .deadline()
            .and_then(|deadline| deadline.checked_add(REDUCTION_GRACE));
        Some(Job::Reduce { unreduced, until })
    }

    pub fn admit(
        &mut self,
        failures: Vec<FailingCase>,
        events: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Error> {
        let mut has_new_group = false;
        for failing in failures {
            has_new_group |= self.triage.admit(failing, &mut self.folder.state, events);
        }
        if has_new_group {
            self.folder.save_state()
        } else {
            Ok(())
        }
    }

    pub fn take(&mut self, done: Done, events: &mut dyn FnMut(Event<'_>)) -> Result<(), Error> {
        self.update_clock();
        match done {
            Done::Judged {
                result: Err(error), ..
            } if error.is_stop() => self.interrupted = true,
            Done::Judged {
                sequence,
                batch,
                result,
            } => {
                self.early_batches.insert(sequence, (batch, result?));
                while let Some((batch, judged)) = self.early_batches.remove(&self.counted) {
                    self.counted += 1;
                    self.count_batch(&batch, *judged, events)?;
                }
            }
            Done::Reduced(reduced) => {
                self.reducing -= 1;
                self.triage.take(reduced?, &mut self.folder, events)?;
            }
        }
        Ok(())
    }

    fn count_batch(
        &mut self,
        batch: &Batch,
        judged: Judged,
        events: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Error> {
        if self.is_retired(batch.track) {
            return Ok(());
        }
        let state = &mut self.folder.state;
        state.totals.add(&judged.totals);
        let track = state
            .tracks
            .entry(self.keys[batch.track].clone())
            .or_default();
        track.done = batch.positions.end;
        track.failures += judged.failures.len() as u64;
        for (features, lineage) in judged.novelties {
            if state.seen.add(&features) {
                track.kept.extend(lineage);
            }
        }
        let is_guided =
            self.plan.guides() && matches!(self.plan.tracks[batch.track], Track::Generated { .. });
        if is_guided && track.done == round_end(batch.positions.start) {
            if track.parents == track.kept.len() {
                track.barren += round_length(batch.positions.start);
            }
            track.parents = track.kept.len();
        }
        if let (true, Track::Generated { config, .. }) =
            (self.plan.steers(), &self.plan.tracks[batch.track])
        {
            judged
                .observations
                .iter()
                .for_each(|case| track.steering.observe(case));
            if track.done == round_end(batch.positions.start) {
                track.steering.end_round(&config.weights);
            }
        }
        self.admit(judged.failures, events)
    }

    pub fn note_coverage(&mut self) {
        let (subject, state) = (&self.plan.settings.subject, &mut self.folder.state);
        if subject.abilities().has_coverage {
            state.coverage = Some(Coverage::of(subject.instrumented(), &state.seen));
        }
    }

    fn update_clock(&mut self) {
        self.folder.state.totals.seconds =
            self.earlier_seconds + self.started.elapsed().as_secs_f64();
    }

    /// To be called often.
    pub fn tick(&mut self) -> Result<(), Error> {
        self.update_clock();
        if self.saved.elapsed() >= SAVE_INTERVAL {
            self.folder.save()?;
            self.saved = Instant::now();
        }
        Ok(())
    }
}
