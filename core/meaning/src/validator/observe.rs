//! Turns what two walks observed into claims.
//!
//! Effects correspond in order. Between two that see memory, the stores correspond byte by byte.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Extent, Passing, Store};
use super::terms::{Head, Term, Terms};
use super::walk::{Event, Walk, World};
use crate::changes::{ports_align, twin};
use crate::program::{Operation, Role, ones};
use crate::rows::Binary;

/// What the ends of two walks must show.
#[derive(Default)]
pub struct Demands {
    /// The second term must be whatever the first defines.
    pub pairs: Vec<[Term; 2]>,
    /// Whether anything but the registers that every function has is observed.
    pub observes: bool,
    pub assumes_no_alias: bool,
}

/// The walks have different effects, or store to different bytes.
pub struct Imbalance;

impl Demands {
    pub fn add(&mut self, expected: Term, actual: Term) {
        if expected != actual && !expected.is_undefined() {
            self.pairs.push([expected, actual]);
        }
    }

    /// The members of a tuple need not be neighbours in the super-register that replaces it.
    pub fn add_among(
        &mut self,
        terms: &mut Terms,
        expected: &[Term],
        actual: &[Term],
        first: usize,
    ) {
        let member = expected
            .first()
            .map_or(1, |cell| usize::from(64 / cell.bits));
        for (start, cells) in (first..).step_by(member).zip(expected.chunks(member)) {
            let (part, pool) = (
                terms.concat(cells),
                terms.make(
                    Head::Among {
                        first: start as u16,
                    },
                    1,
                    actual,
                ),
            );
            self.add(part, pool);
        }
    }
}

fn operation<'a>(walk: &Walk<'a>, event: &Event) -> &'a Operation {
    walk.program.statements[event.statement]
        .operation()
        .expect("events come from operations")
}

/// `resembles` guesses whether two terms are equal.
pub fn demands(
    world: &mut World,
    walks: &[Walk; 2],
    resembles: &dyn Fn(&Terms, Term, Term) -> bool,
) -> Result<Demands, Imbalance> {
    let [before, after] = walks;
    let signatures = |walk| Walk::signatures(walk);
    if !signatures(before).eq(signatures(after)) {
        return Err(Imbalance);
    }
    let (mut demands, mut done) = (Demands::default(), [0; 2]);
    for events in before.events.iter().zip(&after.events).map(<[_; 2]>::from) {
        operands(&mut world.terms, walks, events, &mut demands);
        if let [Some(expected), Some(actual)] = events.map(|event| event.mask) {
            demands.add(expected, actual);
        }
        if operation(before, events[0]).traits.sees_memory {
            let lists = [0, 1].map(|side| &walks[side].stores[done[side]..events[side].stores]);
            stores(world, lists, resembles, &mut demands)?;
            done = events.map(|event| event.stores);
        }
    }
    stores(
        world,
        [0, 1].map(|side| &walks[side].stores[done[side]..]),
        resembles,
        &mut demands,
    )?;
    Ok(demands)
}

impl Walk<'_> {
    fn signatures(&self) -> impl Iterator<Item = u64> {
        self.events
            .iter()
            .map(|event| operation(self, event).signature)
    }
}

fn operands(terms: &mut Terms, walks: &[Walk; 2], events: [&Event; 2], demands: &mut Demands) {
    let programs = walks.each_ref().map(|walk| walk.program);
    let ports =
        [0, 1].map(|side| programs[side].ports(operation(&walks[side], events[side]).reads));
    let cells = [0, 1]
        .map(|side| programs[side].list(programs[side].statements[events[side].statement].inputs));
    let [expected, actual] = [0, 1].map(|side| &walks[side].inputs[events[side].inputs.range()]);
    let aligned = ports_align(ports[0], ports[1]);
    let missing = Term::undefined(programs[0].cell_bits as u8);
    for (index, port) in ports[0].iter().enumerate() {
        let (own, opposite) = (
            port.cells.range(),
            ports[1].get(index).map(|other| other.cells.range()),
        );
        let counts =
            |at: usize| !expected[at].is_undefined() && !programs[0].exec.contains(&cells[0][at]);
        demands.observes |= !matches!(port.role, Role::Preserved { .. }) && own.clone().any(counts);
        let places: smallvec::SmallVec<[Option<usize>; 8]> = match port.role {
            Role::Register { .. } => own
                .clone()
                .map(|at| twin(programs, cells[0][at], ports[1], cells[1]))
                .collect(),
            Role::Covering if !aligned || opposite.is_none() => continue,
            Role::Extra if !aligned => {
                demands.add_among(terms, &expected[own.clone()], actual, own.start);
                continue;
            }
            _ => (0..own.len())
                .map(|position| opposite.clone()?.nth(position))
                .collect(),
        };
        if port.role != (Role::Register { optional: true }) || !places.contains(&None) {
            own.zip(places).for_each(|(at, place)| {
                demands.add(expected[at], place.map_or(missing, |it| actual[it]))
            });
        }
    }
}

/// Finds for each base that only the second list has one that only the first has, and claims that
/// they are equal, or that the first addresses on them are.
fn pair_bases(
    world: &mut World,
    lists: [&[Store]; 2],
    resembles: &dyn Fn(&Terms, Term, Term) -> bool,
    demands: &mut Demands,
) -> FxHashMap<Term, (Term, u64)> {
    let bases = lists.map(|list| {
        list.iter()
            .map(|it| it.extent.base)
            .collect::<FxHashSet<_>>()
    });
    let [mut old, new] = [0, 1].map(|side| {
        let mut seen = FxHashSet::default();
        let own = lists[side]
            .iter()
            .map(|it| it.extent)
            .filter(|it| !bases[1 - side].contains(&it.base));
        own.filter(|it| seen.insert(it.base)).collect::<Vec<_>>()
    });
    let mut twins = FxHashMap::default();
    for extent in new {
        let is_alike = |it: &Extent| it.space == extent.space && it.base.bits == extent.base.bits;
        let likely = old
            .iter()
            .position(|it| is_alike(it) && resembles(&world.terms, it.base, extent.base));
        let Some(found) = likely
            .or_else(|| old.iter().position(is_alike))
            .map(|at| old.remove(at))
        else {
            continue;
        };
        let distance = if likely.is_some() {
            0
        } else {
            found.offset.wrapping_sub(extent.offset)
        };
        let expected = match extent.space {
            Some(_) => world.terms.with_constant(Binary::Add, found.base, distance),
            None => found.base,
        };
        demands.add(expected, extent.base);
        twins.insert(extent.base, (found.base, distance));
    }
    twins
}

fn stores(
    world: &mut World,
    lists: [&[Store]; 2],
    resembles: &dyn Fn(&Terms, Term, Term) -> bool,
    demands: &mut Demands,
) -> Result<(), Imbalance> {
    // A pass may forget that an operation raises no exception.
    let is_forgotten = |store: &Store| {
        let base = store.extent.base;
        store.is_exception
            && world.origins[0].contains_key(&base.id)
            && lists[0].iter().all(|it| it.extent.base != base)
    };
    let kept: Vec<Store> = lists[1]
        .iter()
        .copied()
        .filter(|it| !is_forgotten(it))
        .collect();
    let lists @ [before, after] = [lists[0], &kept];
    demands.observes |= before.iter().any(|it| !it.is_exception);
    let pairs = || before.iter().zip(after);
    let is_in_step = |(b, a): (&Store, &Store)| {
        let [old, new] = [b.extent, a.extent];
        old == new
            || Extent {
                base: old.base,
                ..new
            } == old
                && resembles(&world.terms, old.base, new.base)
    };
    if before.len() == after.len() && pairs().all(is_in_step) {
        for (b, a) in pairs() {
            if b.extent.base != a.extent.base {
                world.places.twins.insert(a.extent.base, (b.extent.base, 0));
            }
            [
                [b.extent.base, a.extent.base],
                [b.value, a.value],
                [b.runs, a.runs],
            ]
            .into_iter()
            .for_each(|[b, a]| demands.add(b, a));
        }
        return Ok(());
    }
    let twins = pair_bases(world, lists, resembles, demands);
    let translated = |extent: Extent| match twins.get(&extent.base) {
        Some(&(base, distance)) => Extent {
            base,
            offset: extent.offset.wrapping_add(distance) & ones(base.bits),
            ..extent
        },
        None => extent,
    };
    // The stores to each byte, the last first.
    let mut queues = FxHashMap::<Extent, Vec<(usize, u8)>>::default();
    for (index, store) in after.iter().enumerate().rev() {
        for byte in 0..store.extent.bytes {
            queues
                .entry(translated(store.extent).byte(byte))
                .or_default()
                .push((index, byte));
        }
    }
    let mut places: Vec<Range<usize>> = Vec::with_capacity(before.len());
    for store in before {
        let mut place = Range {
            start: usize::MAX,
            end: 0,
        };
        for byte in 0..store.extent.bytes {
            let (index, other) = queues
                .get_mut(&store.extent.byte(byte))
                .and_then(Vec::pop)
                .ok_or(Imbalance)?;
            let terms = &mut world.terms;
            demands.add(
                terms.slice(store.value, 8 * byte, 8),
                terms.slice(after[index].value, 8 * other, 8),
            );
            demands.add(store.runs, after[index].runs);
            place = place.start.min(index)..place.end.max(index);
        }
        places.push(place);
    }
    if queues.values().any(|queue| !queue.is_empty()) {
        return Err(Imbalance);
    }
    world.places.twins.extend(&twins);
    let mut latest = 0;
    for (later, store) in before.iter().enumerate().filter(|it| !it.1.is_exception) {
        let overtaken = (0..later)
            .filter(|&it| latest > places[later].start && places[it].end > places[later].start);
        for other in overtaken
            .map(|it| &before[it])
            .filter(|it| !it.is_exception && it.extent.base != store.extent.base)
        {
            match store
                .extent
                .passing(other.extent, [store.alias, other.alias], &world.terms)
            {
                Passing::Safe => {}
                Passing::Assumed => demands.assumes_no_alias = true,
                Passing::Unsafe => return Err(Imbalance),
            }
        }
        latest = latest.max(places[later].end);
    }
    Ok(())
}
