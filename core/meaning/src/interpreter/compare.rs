//! Finds the first observation on which two traces differ.
//!
//! Effects are compared in order. Stores are compared byte by byte within each interval, since a
//! pass may reorder, merge or split those that do not overlap.

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::machine::{Event, RunEnd, Time, Trace};
use super::memory::Stored;
use crate::Difference;
use crate::changes::ports_align;
use crate::program::{Cut, Effect, Kind, Operation, Port, Program, Role, StatementId};
use crate::share::Share;
use crate::witness::{Clash, Sighting};

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub program: &'a Program,
    pub trace: &'a Trace,
    /// What happens from here on follows a guess that the other run need not share.
    horizon: Time,
}

impl<'a> Run<'a> {
    pub fn both(
        programs: [&'a Program; 2],
        traces: [&'a Trace; 2],
        shares_guesses: bool,
    ) -> [Self; 2] {
        let [mut before, after] =
            [0, 1].map(|side| Self::new(programs[side], traces[side], shares_guesses));
        // A call that nothing follows does not return, so anything may follow it in the second.
        if let Some(last) = before.trace.events.last()
            && before.trace.end == RunEnd::Finished
            && before.operation(last).kind == Kind::Effect(Effect::Call)
            && before.trace.stores.iter().all(|it| it.time < last.time)
        {
            before.horizon = before.horizon.min(last.time + 1);
        }
        [before, after]
    }

    fn new(program: &'a Program, trace: &'a Trace, shares_guesses: bool) -> Self {
        let guess = trace
            .decisions
            .iter()
            .find(|it| it.guessed && !shares_guesses);
        Self {
            program,
            trace,
            horizon: guess.map_or(Time::MAX, |decision| decision.time),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.trace.end == RunEnd::Finished && self.horizon == Time::MAX
    }

    fn has_closed(&self, interval: u32) -> bool {
        let end = self.trace.interval_ends.get(interval as usize);
        end.map_or(self.is_complete(), |&end| end < self.horizon)
    }

    fn events(&self) -> impl Iterator<Item = &'a Event> {
        let events = self.trace.events.iter();
        events.take_while(|event| event.time < self.horizon)
    }

    fn operation(&self, event: &Event) -> &'a Operation {
        let statement = &self.program.statements[event.statement];
        statement.operation().expect("events come from operations")
    }

    fn sighting(
        &self,
        statement: StatementId,
        time: Time,
        inputs: Range<usize>,
    ) -> Option<Sighting> {
        let statement = &self.program.statements[statement];
        let cells = self
            .program
            .list(statement.inputs)
            .get(inputs)
            .unwrap_or_default();
        Some(Sighting {
            at: statement.at,
            time,
            cells: cells.into(),
        })
    }

    fn at_event(&self, event: &Event, inputs: Range<usize>) -> Option<Sighting> {
        self.sighting(event.statement, event.time, inputs)
    }

    fn at_store(&self, store: &Stored, inputs: Range<usize>) -> Option<Sighting> {
        self.sighting(store.statement, store.time, inputs)
    }

    pub fn at_decision(&self, ordinal: usize) -> Option<Sighting> {
        let decision = self.trace.decisions.get(ordinal)?;
        let (cell, at) = self.program.nodes[decision.node].condition?;
        Some(Sighting {
            at,
            time: decision.time,
            cells: smallvec![cell],
        })
    }

    fn share(&self, event: &Event, position: usize, thread: usize) -> Share {
        self.trace.shares[event.shares.start as usize + position * self.trace.threads + thread]
    }

    /// The threads for which an input of an event counts.
    fn observers(&self, event: &Event, position: usize) -> impl Iterator<Item = usize> + use<> {
        let cell = self
            .program
            .list(self.program.statements[event.statement].inputs)[position];
        let info = &self.program.cells[cell];
        let is_scalar = !info.vector && !self.operation(event).traits.per_thread;
        let set = if is_scalar { 1 } else { event.active };
        (0..self.trace.threads).filter(move |thread| set >> thread & 1 == 1)
    }

    /// Whether the run observes any defined lane. Those that every function has do not count.
    pub fn observes_something(&self) -> bool {
        let in_event = |event: &Event| {
            let cells = self
                .program
                .list(self.program.statements[event.statement].inputs);
            let ports = self.program.ports(self.operation(event).reads).iter();
            let own = ports.filter(|port| !matches!(port.role, Role::Preserved { .. }));
            own.flat_map(|port| port.cells.range()).any(|position| {
                let unknown = Share::unknown(self.program.cell_bits);
                !self.program.exec.contains(&cells[position])
                    && self
                        .observers(event, position)
                        .any(|t| self.share(event, position, t) != unknown)
            })
        };
        let trace = self.trace;
        self.events().any(in_event)
            || trace.stores.iter().any(|store| store.time < self.horizon)
            || trace
                .decisions
                .iter()
                .any(|it| !it.guessed && it.time < self.horizon)
    }
}

pub fn kind_of(expected: Share, actual: Share) -> Difference {
    match actual.undefined & !expected.undefined {
        0 => Difference::WrongValue,
        _ => Difference::LostValue,
    }
}

/// `decisions` says whether the branches correspond one to one, and `conditions` whether their
/// conditions do too.
pub fn first_clash(runs: [Run; 2], decisions: bool, conditions: bool) -> Option<Clash> {
    let branches = decisions.then(|| in_decisions(runs, conditions)).flatten();
    let time = |clash: &Clash| {
        clash.sightings[0]
            .as_ref()
            .map_or(Time::MAX, |seen| seen.time)
    };
    let events = in_events(runs);
    // After an effect that only the second has, its intervals of stores are out of step.
    let extra = events
        .as_ref()
        .filter(|it| it.kind == Difference::WrongEffect)
        .and_then(|it| it.sightings[1].as_ref());
    let stores = in_stores(runs).filter(|store| {
        let later = |extra: &Sighting| {
            store.sightings[1]
                .as_ref()
                .is_some_and(|it| it.time > extra.time)
        };
        !extra.is_some_and(later)
    });
    [branches, events, in_end(runs), stores]
        .into_iter()
        .flatten()
        .min_by_key(time)
}

fn in_decisions([before, after]: [Run; 2], conditions: bool) -> Option<Clash> {
    let mut pairs = before.trace.decisions.iter().zip(&after.trace.decisions);
    let ordinal = pairs.position(|(b, a)| !b.guessed && (a.guessed || a.choice != b.choice))?;
    let lost = after.trace.decisions[ordinal].guessed;
    let kind = if lost {
        Difference::LostValue
    } else {
        Difference::WrongValue
    };
    (lost || conditions).then(|| {
        Clash::new(
            kind,
            [before.at_decision(ordinal), after.at_decision(ordinal)],
            0,
        )
    })
}

/// The second run cannot go on where the first had no trouble.
fn in_end([before, after]: [Run; 2]) -> Option<Clash> {
    let guess = after
        .trace
        .decisions
        .iter()
        .position(|it| it.guessed && it.time == after.horizon);
    let (sighting, thread) = match (guess, after.trace.end) {
        (Some(ordinal), _) => (after.at_decision(ordinal)?, 0),
        (
            None,
            RunEnd::Stuck {
                statement,
                time,
                cell,
                thread,
            },
        ) => {
            let at = after.program.statements[statement].at;
            (
                Sighting {
                    at,
                    time,
                    cells: smallvec![cell],
                },
                thread,
            )
        }
        _ => return None,
    };
    before
        .is_complete()
        .then(|| Clash::new(Difference::LostValue, [None, Some(sighting)], thread))
}

fn in_events(runs @ [before, after]: [Run; 2]) -> Option<Clash> {
    let (mut expected, mut actual) = (before.events(), after.events());
    // A difference that rests on a guess must not hide a sure one.
    let mut presumed = None;
    loop {
        let (b, a) = (expected.next(), actual.next());
        let differs = match (b, a) {
            (Some(b), Some(a)) => before.operation(b).signature != after.operation(a).signature,
            (Some(_), None) => after.is_complete(),
            (None, Some(_)) => before.is_complete(),
            (None, None) => false,
        };
        if differs {
            let sightings =
                [(before, b), (after, a)].map(|(run, event)| run.at_event(event?, 0..0));
            return Some(Clash::new(Difference::WrongEffect, sightings, 0));
        }
        let (Some(b), Some(a)) = (b, a) else {
            return presumed;
        };
        match in_operands(runs, b, a) {
            Some(clash) if !clash.is_presumed => return Some(clash),
            clash => presumed = presumed.or(clash),
        }
    }
}

fn in_operands([before, after]: [Run; 2], b: &Event, a: &Event) -> Option<Clash> {
    let events = [(before, b), (after, a)];
    let ports = events.map(|(run, event)| run.program.ports(run.operation(event).reads));
    let cells = events.map(|(run, event)| {
        run.program
            .list(run.program.statements[event.statement].inputs)
    });
    // The cells of the first, and for each where the second has it.
    let compare =
        |expected: Range<usize>, shown: Range<usize>, place: &dyn Fn(usize) -> Option<usize>| {
            expected.clone().enumerate().find_map(|(position, at)| {
                let found = |t| {
                    place(position).map_or(Share::unknown(after.program.cell_bits), |at| {
                        after.share(a, at, t)
                    })
                };
                let thread = before
                    .observers(b, at)
                    .find(|&t| !before.share(b, at, t).allows(found(t)))?;
                let sightings = [
                    before.at_event(b, expected.clone()),
                    after.at_event(a, shown.clone()),
                ];
                let kind = kind_of(before.share(b, at, thread), found(thread));
                Some(Clash {
                    position,
                    ..Clash::new(kind, sightings, thread)
                })
            })
        };
    let in_window = |expected, window: Range<usize>| {
        compare(expected, window.clone(), &|position| {
            window.clone().nth(position)
        })
    };
    let member = 64 / before.program.cell_bits as usize;
    let aligned = ports_align(ports[0], ports[1]);
    ports[0]
        .iter()
        .enumerate()
        .find_map(|(index, port): (usize, &Port)| {
            let (own, opposite) = (
                port.cells.range(),
                ports[1].get(index).map(|other| other.cells.range()),
            );
            // The members of a tuple need not be neighbours in the super-register that replaces it.
            let is_somewhere = |start: usize| {
                let part = start..own.end.min(start + member);
                let mut starts = 0..(cells[1].len() + 1).saturating_sub(part.len());
                starts.any(|at| in_window(part.clone(), at..at + part.len()).is_none())
            };
            match port.role {
                Role::Register { optional } => {
                    let twin = |at: usize| {
                        crate::changes::twin(
                            [before.program, after.program],
                            cells[0][at],
                            ports[1],
                            cells[1],
                        )
                    };
                    let twins: SmallVec<[_; 8]> = own.clone().map(twin).collect();
                    let shown = twins[0].map_or(0..0, |first| first..first + own.len());
                    (!optional || !twins.contains(&None))
                        .then(|| compare(own, shown, &|position| twins[position]))?
                }
                Role::Covering if !aligned || opposite.is_none() => None,
                Role::Extra if !aligned && own.clone().step_by(member).all(is_somewhere) => None,
                role => {
                    let clash = in_window(own, opposite.unwrap_or_default())?;
                    Some(Clash {
                        is_presumed: role == Role::Preserved { sure: false },
                        ..clash
                    })
                }
            }
        })
}

fn in_stores(runs @ [before, after]: [Run; 2]) -> Option<Clash> {
    let key = |store: &Stored| (store.interval, store.place);
    let mut rest = runs.map(|run| &run.trace.stores[..]);
    let (mut wrong, mut unmatched) = (
        None::<([&Stored; 2], Difference, bool)>,
        [None::<&Stored>; 2],
    );
    let is_earlier =
        |known: Option<&Stored>, new: &Stored| known.is_none_or(|known| new.time < known.time);
    while let Some(next) = rest
        .iter()
        .filter_map(|stores| stores.first())
        .map(key)
        .min()
    {
        let groups = [0, 1].map(|side| {
            let group;
            (group, rest[side]) =
                rest[side].split_at(rest[side].iter().take_while(|it| key(it) == next).count());
            &group[..group.partition_point(|it| it.time < runs[side].horizon)]
        });
        let is_same = |(b, a): (&Stored, &Stored)| b.mask == a.mask && b.value.allows(a.value);
        if groups[0].len() == groups[1].len() && groups[0].iter().zip(groups[1]).all(is_same) {
            continue;
        }
        let closed = runs.map(|run| run.has_closed(next.0));
        for cut in (0..64).step_by(8).map(|low| Cut { low, bits: 8 }) {
            let [mut b, mut a] = groups.map(|group| {
                let writers = group.iter().filter(|it| it.mask >> cut.low & 1 == 1);
                writers.collect::<SmallVec<[_; 4]>>()
            });
            // A store that another overwrites may come and go.
            let is_overwritten = b.len() != a.len();
            if is_overwritten && closed == [true; 2] {
                (b, a) = (b.pop().into_iter().collect(), a.pop().into_iter().collect());
            }
            let mut pairs = b.iter().zip(&a);
            if let Some((&b, &a)) = pairs.find(|(b, a)| !b.value.cut(cut).allows(a.value.cut(cut)))
                && is_earlier(wrong.map(|it| it.0[0]), b)
            {
                wrong = Some((
                    [b, a],
                    kind_of(b.value.cut(cut), a.value.cut(cut)),
                    is_overwritten,
                ));
            }
            let lone = match (b.first(), a.first()) {
                // A store that changes nothing may go.
                (Some(&b), None)
                    if closed[1]
                        && b.value.cut(cut).undefined == 0
                        && b.kept >> cut.low & 0xff != 0xff =>
                {
                    Some((0, b))
                }
                (None, Some(&a)) if closed[0] => Some((1, a)),
                _ => None,
            };
            if let Some((side, store)) =
                lone.filter(|&(side, store)| is_earlier(unmatched[side], store))
            {
                unmatched[side] = Some(store);
            }
        }
    }
    let [missing, extra] = unmatched;
    if let Some(([b, a], kind, is_overwritten)) = wrong.filter(|it| is_earlier(missing, it.0[0])) {
        let sightings = [before.at_store(b, 1..2), after.at_store(a, 1..2)];
        return Some(Clash {
            is_store: true,
            is_overwritten,
            ..Clash::new(kind, sightings, b.place.thread.into())
        });
    }
    let first = missing.or(extra)?;
    let sightings =
        [(before, missing), (after, extra)].map(|(run, store)| run.at_store(store?, 0..1));
    let moved = missing
        .zip(extra)
        .filter(|(b, a)| b.place == a.place && b.mask & a.mask != 0);
    Some(Clash {
        is_store: true,
        store_order: moved.map_or(Ordering::Equal, |(b, a)| b.interval.cmp(&a.interval)),
        // A push fills the padding of an argument, or is popped at once.
        is_presumed: missing.is_none() && first.is_on_stack,
        ..Clash::new(
            Difference::WrongEffect,
            sightings,
            first.place.thread.into(),
        )
    })
}
