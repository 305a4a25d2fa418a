//! Decides what each failure is: a new finding, a duplicate, known, or not looked at.
//!
//! - A *group* is the failures with one signature, target and subject. That is no evidence of one bug.
//! - A failure is *examined* when its [`Cause`] is named, which mostly takes a reduction. Only then
//!   can it be a duplicate or known.
//! - A group that has no finding has all its failures examined, since any may be the new one. Once it
//!   has one, the run has failed anyway, and only a sample is. The rest count as *unexamined*.
//!
//! Failures are settled in the order that they were met, and whether one is examined depends only on
//! those before it in its group. So the number of workers changes nothing.

mod cause;
mod edits;
mod known;

use std::collections::{BTreeSet, VecDeque};

use mirfuzz_ir::Module;
use mirfuzz_oracle::programs::ir_of;
use mirfuzz_subject::{Failure, Kind, Setup, target_name};
use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::state::{Entry, Fate, State, count};
use crate::worker::{Reduced, Unreduced};
use crate::{Error, Event, Folder, Plan};
pub use cause::Cause;
pub(crate) use known::replayed_cause;
pub use known::{Known, is_known_below};

/// The search waits while this many failures do.
const LONGEST_QUEUE: usize = 256;
/// However many causes a group turns up, no more are examined for that reason alone.
const MOST_BY_CURIOSITY: u64 = 8;

#[derive(Clone)]
pub struct FailingCase {
    /// Where the case came from, in words.
    pub origin: String,
    pub setup: Setup,
    pub case: Module,
    pub failure: Failure,
    pub fails_on: Vec<u32>,
    pub passes_on: Vec<u32>,
    pub comparison: Option<&'static str>,
    /// A known case has its direct cause.
    pub is_known: bool,
}

impl FailingCase {
    pub fn new(origin: String, setup: Setup, case: Module, failure: Failure) -> Self {
        Self {
            origin,
            setup,
            case,
            failure,
            fails_on: Vec::new(),
            passes_on: Vec::new(),
            comparison: None,
            is_known: false,
        }
    }

    fn group(&self) -> String {
        let (target, subject) = (
            target_name(&self.setup.machine),
            self.setup.subject.family(),
        );
        // What is seen from LLVM IR must not pass for a repeat of what only MIR has shown.
        let from = if ir_of(&self.setup, &self.case).is_some() {
            " from IR"
        } else {
            ""
        };
        self.failure
            .signature
            .id(&format!("{target} {subject} {:?}{from}", self.fails_on))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Group {
    pub(crate) seen: u64,
    examined: u64,
    /// How many of the last ones that were examined had nothing new.
    repeats: u64,
    /// What the pass has been seen to do on a witness's trail.
    edits: BTreeSet<String>,
}

struct Queued {
    id: String,
    group: String,
    /// Until a worker takes it.
    work: Option<Box<Unreduced>>,
    result: Option<Box<Reduced>>,
}

pub(crate) struct Triage<'a> {
    plan: &'a Plan,
    known: &'a Known,
    queue: VecDeque<Queued>,
    /// The other failures that reductions have met, one for each group.
    met: Vec<FailingCase>,
}

impl<'a> Triage<'a> {
    /// Takes up the failures that an earlier run left.
    pub(crate) fn new(plan: &'a Plan, known: &'a Known, state: &State) -> Result<Self, Error> {
        let mut queue = VecDeque::new();
        for entry in &state.entries {
            if let Fate::Pending(finding) = &entry.fate {
                let work = Some(Box::new(Unreduced::restore(plan, finding)?));
                queue.push_back(Queued {
                    id: entry.id.clone(),
                    group: entry.group.clone(),
                    work,
                    result: None,
                });
            }
        }
        Ok(Self {
            plan,
            known,
            queue,
            met: Vec::new(),
        })
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.queue.is_empty()
    }

    pub(crate) fn is_swamped(&self) -> bool {
        self.queue.len() >= LONGEST_QUEUE
    }

    /// Counts a failure, and queues it if it may have to be examined. Says whether it starts a group.
    pub(crate) fn admit(
        &mut self,
        failing: FailingCase,
        state: &mut State,
        events: &mut dyn FnMut(Event<'_>),
    ) -> bool {
        let (key, signature) = (failing.group(), failing.failure.signature.clone());
        let cause = Cause::of(&*failing.setup.subject, &failing.failure);
        let is_queued = self.queue.iter().any(|queued| queued.group == key);
        let group = state.groups.entry(key.clone()).or_default();
        group.seen += 1;
        let (ordinal, edits) = (group.seen, group.edits.len());
        if signature.kind == Kind::WrongCode && !cause.is_direct {
            group.edits.extend(edits::on_trail(&failing.failure));
        }
        // Wrong code has few signatures and many causes.
        let sampled_every = if signature.kind == Kind::WrongCode {
            4
        } else {
            16_u64
        };
        let is_asked_for = ordinal <= self.plan.settings.per_signature as u64;
        let is_sampled =
            group.edits.len() > edits || sampled_every.pow(ordinal.ilog(sampled_every)) == ordinal;
        let is_urgent = is_asked_for || (is_sampled && self.plan.settings.reduces);
        let mut entry = Entry {
            id: if ordinal == 1 {
                key.clone()
            } else {
                format!("{key}-{ordinal}")
            },
            group: key,
            signature,
            count: 1,
            unexamined: 0,
            seconds: state.totals.seconds,
            cause: cause.is_direct.then_some(cause.name),
            is_urgent,
            stands_by_shape: is_asked_for,
            fate: Fate::Known,
        };
        // With a baseline, a crash site alone does not make a failure known.
        let needs_reduction = !cause.is_direct
            || (self.plan.settings.baseline.is_some()
                && self.known.has_lookalike(&failing.setup, &entry.signature));
        let first = state
            .entries
            .iter_mut()
            .find(|first| first.group == entry.group);
        tracing::debug!(
            failing.is_known,
            needs_reduction,
            is_urgent,
            "{} fails as {}",
            failing.origin,
            entry.id
        );
        if failing.is_known {
            fold(state, entry);
        } else if let Some(first) = first.filter(|_| !needs_reduction && !is_asked_for) {
            first.count += 1;
        } else if !is_queued && !is_wanted(self.plan, state, &entry) {
            pass_over(state, &entry.group);
        } else {
            let finding = Box::new(Finding::new(entry.id.clone(), &failing));
            entry.fate = Fate::Pending(finding.clone());
            let work = Unreduced {
                finding,
                setup: failing.setup,
                case: failing.case,
            };
            self.queue.push_back(Queued {
                id: entry.id.clone(),
                group: entry.group.clone(),
                work: Some(Box::new(work)),
                result: None,
            });
            if ordinal == 1 {
                events(Event::Met(&entry));
            }
            state.entries.push(entry);
        }
        ordinal == 1
    }

    /// Admits the failures that reductions have met and the search has not. Says whether there were any.
    pub(crate) fn admit_met(
        &mut self,
        state: &mut State,
        events: &mut dyn FnMut(Event<'_>),
    ) -> bool {
        let mut met = std::mem::take(&mut self.met);
        met.retain(|failing| !state.groups.contains_key(&failing.group()));
        let any = !met.is_empty();
        met.into_iter()
            .for_each(|failing| _ = self.admit(failing, state, events));
        any
    }

    /// The next failure whose reduction is sure or likely to count.
    pub(crate) fn next(&mut self, state: &State) -> Option<Box<Unreduced>> {
        let mut ahead = BTreeSet::new();
        self.queue.iter_mut().find_map(|queued| {
            let is_first = ahead.insert(queued.group.clone());
            queued.work.take_if(|_| {
                let settled = || {
                    state
                        .in_group(&queued.group)
                        .filter(|entry| !entry.is_pending())
                };
                let is_all_known =
                    settled().next().is_some() && settled().all(|entry| !entry.has_finding());
                is_first
                    || is_all_known
                    || state.entry(&queued.id).is_some_and(|entry| entry.is_urgent)
            })
        })
    }

    /// Takes a reduction, and settles all that can be settled now.
    pub(crate) fn take(
        &mut self,
        reduced: Box<Reduced>,
        folder: &mut Folder,
        events: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Error> {
        if let Some(queued) = self
            .queue
            .iter_mut()
            .find(|queued| queued.id == reduced.finding.record.id)
        {
            queued.result = Some(reduced);
        }
        while let Some(reduced) = self
            .queue
            .front_mut()
            .and_then(|queued| queued.result.take())
        {
            let group = self
                .queue
                .pop_front()
                .map(|queued| queued.group)
                .unwrap_or_default();
            self.settle(*reduced, &group, folder, events)?;
            self.drop_unwanted(&group, &mut folder.state);
        }
        Ok(())
    }

    fn settle(
        &mut self,
        reduced: Reduced,
        key: &str,
        folder: &mut Folder,
        events: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Error> {
        let Reduced {
            finding,
            setup,
            met,
            is_known,
            was_stopped,
            is_refuted,
        } = reduced;
        let (id, state) = (finding.record.id.clone(), &mut folder.state);
        // Half a reduction cannot tell a failure from those that it looks like. The next run goes on with it.
        if was_stopped
            && (self
                .known
                .has_lookalike(&setup, &finding.record.signature())
                || state.in_group(key).any(|entry| !entry.is_pending()))
        {
            return Ok(());
        }
        for failing in met {
            if self
                .met
                .iter()
                .all(|earlier| earlier.group() != failing.group())
            {
                self.met.push(failing);
            }
        }
        let Some(position) = state.entries.iter().position(|entry| entry.id == id) else {
            return Ok(());
        };
        if is_refuted {
            let cases = state.entries.remove(position).count;
            let failures = state.totals.verdicts.entry("fail".to_owned()).or_default();
            *failures = failures.saturating_sub(cases);
            count(&mut state.totals.verdicts, "inconclusive", cases);
            count(&mut state.totals.reasons, "not-confirmed-by-llc", cases);
            return Ok(());
        }
        let cause = Some(finding.record.cause.clone());
        // A finding whose folder the user has removed is dealt with.
        let is_known = is_known
            || state
                .in_group(key)
                .any(|entry| entry.fate == Fate::Removed && entry.cause == cause);
        let by_shape = state.entries[position].stands_by_shape;
        let fate = if is_known {
            Fate::Known
        } else {
            folder.report(*finding, by_shape)?
        };
        tracing::debug!("{id} is {fate:?}, with the cause {cause:?}");
        let state = &mut folder.state;
        let group = state.groups.entry(key.to_owned()).or_default();
        group.examined += 1;
        group.repeats = if fate == Fate::Reported {
            0
        } else {
            group.repeats + 1
        };
        if fate == Fate::Reported {
            (state.entries[position].fate, state.entries[position].cause) = (fate, cause);
            folder
                .latest()
                .inspect(|finding| events(Event::Reported(finding)));
            return folder.save();
        }
        let entry = Entry {
            fate,
            cause,
            ..state.entries.remove(position)
        };
        fold(state, entry);
        Ok(())
    }

    fn drop_unwanted(&mut self, group: &str, state: &mut State) {
        while let Some(position) = self.queue.iter().position(|queued| queued.group == group)
            && let Some(at) = state
                .entries
                .iter()
                .position(|entry| entry.id == self.queue[position].id)
            && !is_wanted(self.plan, state, &state.entries[at])
        {
            self.queue.remove(position);
            state.entries.remove(at);
            pass_over(state, group);
        }
    }
}

/// For a failure whose group has no earlier one in the queue.
fn is_wanted(plan: &Plan, state: &State, entry: &Entry) -> bool {
    let patience = if entry.signature.kind == Kind::WrongCode {
        3
    } else {
        1
    };
    let is_curious = |group: &Group| group.repeats < patience && group.examined < MOST_BY_CURIOSITY;
    entry.is_urgent
        || !state.in_group(&entry.group).any(Entry::has_finding)
        || (plan.settings.reduces && state.groups.get(&entry.group).is_none_or(is_curious))
}

fn pass_over(state: &mut State, group: &str) {
    if let Some(entry) = state
        .entries
        .iter_mut()
        .find(|entry| entry.group == group && entry.has_finding())
    {
        entry.count += 1;
        entry.unexamined += 1;
    }
}

/// Adds a settled entry, or its counts to an earlier one that says the same.
pub(crate) fn fold(state: &mut State, entry: Entry) {
    let says_same = |earlier: &&mut Entry| {
        let is_its_finding = matches!(&entry.fate, Fate::MergedInto(id) if *id == earlier.id);
        earlier.group == entry.group
            && (is_its_finding
                || (earlier.fate == entry.fate
                    && earlier.cause == entry.cause
                    && entry.fate != Fate::Reported))
    };
    match state.entries.iter_mut().find(says_same) {
        Some(earlier) => {
            earlier.count += entry.count;
            earlier.unexamined += entry.unexamined;
            earlier.seconds = earlier.seconds.min(entry.seconds);
        }
        None => state.entries.push(entry),
    }
}
