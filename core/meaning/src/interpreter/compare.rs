//! Finds the first observation on which two traces differ.
//!
//! Effects are compared in order. Stores are compared address by address, since a pass may
//! reorder or merge those that do not overlap.

use std::ops::Range;

use smallvec::smallvec;

use super::machine::{Event, RunEnd, Stored, Time, Trace};
use super::word::{Share, THREADS, Word};
use crate::Difference;
use crate::changes::ports_align;
use crate::program::{Operation, Port, Program, Role, Span, StatementId};
use crate::witness::{Clash, Sighting};

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub program: &'a Program,
    pub trace: &'a Trace,
    /// What happens from here on follows a guess that the other run need not share.
    horizon: Time,
}

impl<'a> Run<'a> {
    pub fn new(program: &'a Program, trace: &'a Trace, same_shape: bool) -> Self {
        let guess = trace
            .decisions
            .iter()
            .find(|decision| decision.guessed && !same_shape);
        Self {
            program,
            trace,
            horizon: guess.map_or(Time::MAX, |decision| decision.time),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.trace.end == RunEnd::Finished && self.horizon == Time::MAX
    }

    fn events(&self) -> impl Iterator<Item = &'a Event> {
        self.trace
            .events
            .iter()
            .take_while(|event| event.time < self.horizon)
    }

    fn operation(&self, step: StatementId) -> &'a Operation {
        self.program.steps[step]
            .operation()
            .expect("events come from operations")
    }

    fn sighting(&self, step: StatementId, time: Time, inputs: Range<usize>) -> Sighting {
        let step = &self.program.steps[step];
        let cells = self
            .program
            .list(step.inputs)
            .get(inputs)
            .unwrap_or_default();
        Sighting {
            at: step.at,
            time,
            cells: cells.into(),
        }
    }

    fn at_event(&self, event: &Event, inputs: Range<usize>) -> Option<Sighting> {
        Some(self.sighting(event.step, event.time, inputs))
    }

    fn at_store(&self, store: &Stored, inputs: Range<usize>) -> Option<Sighting> {
        Some(self.sighting(store.step, store.time, inputs))
    }

    fn at_decision(&self, ordinal: usize) -> Option<Sighting> {
        let decision = self.trace.decisions[ordinal];
        let (cell, at) = self.program.nodes[decision.node].condition?;
        Some(Sighting {
            at,
            time: decision.time,
            cells: smallvec![cell],
        })
    }

    /// The threads for which an input of an event counts.
    fn observers(&self, event: &Event, position: usize) -> u8 {
        let cell = self.program.list(self.program.steps[event.step].inputs)[position];
        if self.program.cells[cell].vector {
            event.active
        } else {
            1
        }
    }

    /// Whether the run observes any defined lane. That `$exec` is defined does not count.
    pub fn observes_something(&self) -> bool {
        let in_event = |event: &Event| {
            let cells = self.program.list(self.program.steps[event.step].inputs);
            self.trace.words[event.words.range()]
                .iter()
                .enumerate()
                .any(|(position, word)| {
                    !self
                        .program
                        .exec
                        .is_some_and(|exec| exec.contains(&cells[position]))
                        && threads(self.observers(event, position))
                            .any(|t| word.undefined[t] != u32::MAX)
                })
        };
        self.events().any(in_event)
            || self
                .trace
                .stores
                .iter()
                .any(|store| store.time < self.horizon)
            || self
                .trace
                .decisions
                .iter()
                .any(|choice| !choice.guessed && choice.time < self.horizon)
    }
}

fn threads(set: u8) -> impl Iterator<Item = usize> {
    (0..THREADS).filter(move |thread| set >> thread & 1 == 1)
}

fn kind_of(expected: Share, actual: Share) -> Difference {
    match actual.undefined & !expected.undefined {
        0 => Difference::WrongValue,
        _ => Difference::LostValue,
    }
}

fn wrong_effect(sightings: [Option<Sighting>; 2], thread: usize) -> Clash {
    Clash {
        kind: Difference::WrongEffect,
        sightings,
        position: 0,
        thread,
    }
}

/// `decisions` says whether the branches correspond one to one, and `conditions` whether their
/// conditions do too.
pub fn first_clash(runs: [Run; 2], decisions: bool, conditions: bool) -> Option<Clash> {
    let branches = if decisions {
        in_decisions(runs, conditions)
    } else {
        None
    };
    let time = |clash: &Clash| {
        clash.sightings[0]
            .as_ref()
            .map_or(Time::MAX, |seen| seen.time)
    };
    [branches, in_events(runs), in_end(runs), in_stores(runs)]
        .into_iter()
        .flatten()
        .min_by_key(time)
}

fn in_decisions([before, after]: [Run; 2], conditions: bool) -> Option<Clash> {
    let mut pairs = before.trace.decisions.iter().zip(&after.trace.decisions);
    let ordinal = pairs.position(|(b, a)| !b.guessed && (a.guessed || a.choice != b.choice))?;
    let lost = after.trace.decisions[ordinal].guessed;
    (lost || conditions).then(|| Clash {
        kind: if lost {
            Difference::LostValue
        } else {
            Difference::WrongValue
        },
        sightings: [before.at_decision(ordinal), after.at_decision(ordinal)],
        position: 0,
        thread: 0,
    })
}

/// The second run cannot go on where the first had no trouble.
fn in_end([before, after]: [Run; 2]) -> Option<Clash> {
    let guess = after
        .trace
        .decisions
        .iter()
        .position(|d| d.guessed && d.time == after.horizon);
    let (sighting, thread) = match (guess, after.trace.end) {
        (Some(ordinal), _) => (after.at_decision(ordinal)?, 0),
        (
            None,
            RunEnd::Stuck {
                step,
                time,
                cell,
                thread,
            },
        ) => (
            Sighting {
                at: after.program.steps[step].at,
                time,
                cells: smallvec![cell],
            },
            thread,
        ),
        _ => return None,
    };
    let sightings = [None, Some(sighting)];
    before.is_complete().then_some(Clash {
        kind: Difference::LostValue,
        sightings,
        position: 0,
        thread,
    })
}

fn in_events(runs @ [before, after]: [Run; 2]) -> Option<Clash> {
    let (mut expected, mut actual) = (before.events(), after.events());
    loop {
        let (b, a) = match (expected.next(), actual.next()) {
            (Some(b), Some(a)) => (b, a),
            (Some(b), None) if after.is_complete() => {
                return Some(wrong_effect([before.at_event(b, 0..0), None], 0));
            }
            (None, Some(a)) if before.is_complete() => {
                return Some(wrong_effect([None, after.at_event(a, 0..0)], 0));
            }
            _ => return None,
        };
        if before.operation(b.step).signature != after.operation(a.step).signature {
            return Some(wrong_effect(
                [before.at_event(b, 0..0), after.at_event(a, 0..0)],
                0,
            ));
        }
        if let clash @ Some(_) = in_operands(runs, b, a) {
            return clash;
        }
    }
}

fn in_operands([before, after]: [Run; 2], b: &Event, a: &Event) -> Option<Clash> {
    let ports = [(before, b), (after, a)]
        .map(|(run, event)| run.program.ports(run.operation(event.step).reads));
    let (expected, actual) = (
        &before.trace.words[b.words.range()],
        &after.trace.words[a.words.range()],
    );
    let compare = |port: &Port, window: Range<usize>| {
        port.cells.range().enumerate().find_map(|(position, at)| {
            let found = actual[window.clone()]
                .get(position)
                .unwrap_or(&Word::UNDEFINED);
            let differs = |&t: &usize| !expected[at].share(t).allows(found.share(t));
            let thread = threads(before.observers(b, at)).find(differs)?;
            Some(Clash {
                kind: kind_of(expected[at].share(thread), found.share(thread)),
                sightings: [
                    before.at_event(b, port.cells.range()),
                    after.at_event(a, window.clone()),
                ],
                position,
                thread,
            })
        })
    };
    let member = 64 / before.program.cell_bits as usize;
    let aligned = ports_align(ports[0], ports[1]);
    ports[0].iter().enumerate().find_map(|(index, port)| {
        let opposite = ports[1].get(index).map(|other| other.cells.range());
        // The members of a tuple need not be neighbours in the super-register that replaces it.
        let is_somewhere = |start: usize| {
            let cells = Span::new(start..port.cells.range().end.min(start + member));
            let mut starts = 0..(actual.len() + 1).saturating_sub(cells.len());
            starts.any(|at| compare(&Port { cells, ..*port }, at..at + cells.len()).is_none())
        };
        let anywhere = || port.cells.range().step_by(member).all(is_somewhere);
        match port.role {
            Role::Covering if !aligned || opposite.is_none() => None,
            Role::Extra if !aligned && anywhere() => None,
            _ => compare(port, opposite.unwrap_or_default()),
        }
    })
}

fn in_stores([before, after]: [Run; 2]) -> Option<Clash> {
    let mut expected = before
        .trace
        .stores
        .iter()
        .filter(|s| s.time < before.horizon)
        .peekable();
    let mut actual = after
        .trace
        .stores
        .iter()
        .filter(|s| s.time < after.horizon)
        .peekable();
    let (mut wrong, mut missing, mut extra) =
        (None::<(&Stored, &Stored)>, None::<&Stored>, None::<&Stored>);
    let earlier =
        |known: Option<&Stored>, new: &Stored| known.is_none_or(|known| new.time < known.time);
    loop {
        match (expected.peek().copied(), actual.peek().copied()) {
            (None, None) => break,
            (Some(b), Some(a)) if b.place == a.place => {
                if !b.value.allows(a.value) && earlier(wrong.map(|pair| pair.0), b) {
                    wrong = Some((b, a));
                }
                expected.next();
                actual.next();
            }
            (Some(b), a) if a.is_none_or(|a| b.place < a.place) => {
                missing = if earlier(missing, b) {
                    Some(b)
                } else {
                    missing
                };
                expected.next();
            }
            (_, a) => {
                extra = a.filter(|a| earlier(extra, a)).or(extra);
                actual.next();
            }
        }
    }
    let (missing, extra) = (
        missing.filter(|_| after.is_complete()),
        extra.filter(|_| before.is_complete()),
    );
    if let Some((b, a)) = wrong.filter(|&(b, _)| earlier(missing, b)) {
        let sightings = [before.at_store(b, 2..3), after.at_store(a, 2..3)];
        let thread = b.place.thread.into();
        return Some(Clash {
            kind: kind_of(b.value, a.value),
            sightings,
            position: 0,
            thread,
        });
    }
    let thread = missing.or(extra)?.place.thread.into();
    // One store in the place of another has the wrong address, which its low half mostly shows.
    let sightings = [
        missing.and_then(|b| before.at_store(b, 0..2)),
        extra.and_then(|a| after.at_store(a, 0..2)),
    ];
    Some(wrong_effect(sightings, thread))
}
