//! Settles the claims that are left where terms differ.
//!
//! A *claim* says that the second term is whatever the first defines. Each has several *ways* to
//! follow from other claims: from those about the arguments, in either order; from those about the
//! terms that meet in a `Phi`; from what a branch has shown; or, as an assumption, from samples.
//! A claim holds unless all its ways fail, so one that comes round again holds by induction.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::facts::Known;
use super::memory::{Extent, Passing};
use super::observe::Demands;
use super::product::Graph;
use super::terms::{Args, Head, Term};
use super::walk::World;
use crate::rows::Binary;

/// How deep a term is rewritten to restate it for an arrival.
const MAX_LIFT_DEPTH: u32 = 48;
/// How many selections deep a claim is split into cases.
const MAX_CASES: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Claim {
    pub terms: [Term; 2],
    pub known: Known,
    /// How many of the facts are cases that claims have told apart.
    pub cases: u8,
}

/// A claim that another needs, and the arrival for which it is made, if it is at an earlier cut.
type Need = (Claim, Option<usize>);
type Needs = SmallVec<[Need; 4]>;

struct Goal {
    claim: Claim,
    /// The way that is being tried.
    way: u16,
    has_failed: bool,
    /// The need that failed first, with its arrival.
    cause: Option<(usize, Option<usize>)>,
    /// The goals that need it, each with its way and the arrival.
    dependants: SmallVec<[(usize, u16, Option<usize>); 1]>,
}

/// What the claims hold by, beyond proof.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Assumptions {
    pub samples: bool,
    pub no_alias: bool,
    pub extensions: bool,
}

/// The claims from one of the given ones down to one that nothing supports.
pub struct Refutation {
    pub root: usize,
    pub chain: Vec<Need>,
}

pub enum Unsettled {
    Refuted(Refutation),
    /// It ran out over this one of the given claims.
    Budget {
        root: usize,
    },
}

pub struct Solver<'a> {
    pub world: &'a mut World,
    pub graph: &'a Graph,
    pub cell_bits: u8,
    pub may_sample: bool,
    /// Whether the pass may know that an argument or the result of a call is sign-extended.
    pub trusts_extensions: bool,
    pub assumptions: Assumptions,
    /// How many terms it has restated.
    pub restated: usize,
}

enum Way {
    Needs(Needs),
    NotApplicable,
    NoMore,
}

impl Solver<'_> {
    /// `budget` counts claims and restated terms.
    pub fn settle(&mut self, roots: &[Claim], budget: usize) -> Result<(), Unsettled> {
        let (mut goals, mut ids) = (Vec::<Goal>::new(), FxHashMap::<Claim, usize>::default());
        let mut queue = VecDeque::new();
        let mut goal_of = |claim, goals: &mut Vec<Goal>, queue: &mut VecDeque<usize>| {
            *ids.entry(claim).or_insert_with(|| {
                queue.push_back(goals.len());
                goals.push(Goal {
                    claim,
                    way: 0,
                    has_failed: false,
                    cause: None,
                    dependants: smallvec![],
                });
                goals.len() - 1
            })
        };
        // One root at a time, so that the first to fail is the earliest.
        for (root, &claim) in roots.iter().enumerate() {
            let top = goal_of(claim, &mut goals, &mut queue);
            while let Some(id) = queue.pop_front().filter(|_| !goals[top].has_failed) {
                if goals.len() + self.restated > budget {
                    return Err(Unsettled::Budget { root });
                }
                let way = goals[id].way;
                match self.way(goals[id].claim, way) {
                    Way::NotApplicable => {
                        goals[id].way += 1;
                        queue.push_front(id);
                    }
                    Way::Needs(needs) => {
                        for (need, arrival) in needs.into_iter().filter(|it| !it.0.is_trivial()) {
                            let other = goal_of(need, &mut goals, &mut queue);
                            goals[other].dependants.push((id, way, arrival));
                            if goals[other].has_failed {
                                give_up_way(&mut goals, &mut queue, other, (id, way, arrival));
                                break;
                            }
                        }
                    }
                    Way::NoMore => {
                        goals[id].has_failed = true;
                        for dependant in std::mem::take(&mut goals[id].dependants) {
                            give_up_way(&mut goals, &mut queue, id, dependant);
                        }
                    }
                }
            }
            if goals[top].has_failed {
                let causes = std::iter::successors(Some((top, None)), |&(id, _)| goals[id].cause);
                let chain = causes
                    .map(|(id, arrival)| (goals[id].claim, arrival))
                    .collect();
                return Err(Unsettled::Refuted(Refutation { root, chain }));
            }
        }
        Ok(())
    }

    fn way(&mut self, claim: Claim, way: u16) -> Way {
        let [b, a] = claim.terms;
        let terms = &mut self.world.terms;
        let pairs = match (terms.head(a), way) {
            _ if claim.is_trivial() => Some(smallvec![]),
            (Head::Among { first }, _) => {
                let count = usize::from(b.bits.div_ceil(self.cell_bits));
                let start = usize::from(way.checked_sub(1).unwrap_or(first));
                match terms.args(a).get(start..start + count).map(Args::from) {
                    Some(cells) => Some(smallvec![[b, terms.concat(&cells)]]),
                    None if way > 0 => return Way::NoMore,
                    None => None,
                }
            }
            (_, 0) if claim.known != Known::default() && claim.cases == 0 => {
                return Way::Needs(smallvec![(
                    Claim {
                        known: Known::default(),
                        cases: 0,
                        ..claim
                    },
                    None
                )]);
            }
            (Head::Input(_) | Head::Result { .. }, 0)
                if self.trusts_extensions && terms.head(b) == Head::Fill =>
            {
                let is_given = matches!(
                    terms.head(terms.args(b)[0]),
                    Head::Input(_) | Head::Result { .. }
                );
                self.assumptions.extensions |= is_given;
                is_given.then(SmallVec::new)
            }
            (_, 0) => None,
            (_, 1 | 2) => self.by_parts(b, a, way == 2),
            (_, 3) => self.by_narrowing(b, a),
            (_, 4) => self.by_choice(b, a, claim.known),
            (_, 5) => {
                return self
                    .by_arrivals(b, a)
                    .map_or(Way::NotApplicable, Way::Needs);
            }
            (_, 6) => return self.by_cases(claim).map_or(Way::NotApplicable, Way::Needs),
            (_, 7)
                if self.may_sample
                    && claim.known == Known::default()
                    && super::sample::agree(terms, b, a) =>
            {
                self.assumptions.samples = true;
                Some(smallvec![])
            }
            _ => return Way::NoMore,
        };
        let need = |terms| (Claim { terms, ..claim }, None);
        pairs.map_or(Way::NotApplicable, |pairs| {
            Way::Needs(pairs.into_iter().map(need).collect())
        })
    }

    /// The likelier way first, and the `other` second.
    fn by_parts(&mut self, b: Term, a: Term, other: bool) -> Option<SmallVec<[[Term; 2]; 4]>> {
        let terms = &mut self.world.terms;
        let (heads, wholes) = (
            [b, a].map(|it| terms.head(it)),
            [b, a].map(|it| terms.whole(it)),
        );
        let [old, mut new] = [b, a].map(|it| Args::from(terms.args(it)));
        match heads {
            _ if b.bits != a.bits => return None,
            [Head::Concat, _] | [_, Head::Concat] if !other => {
                let (mut pairs, mut low) = (smallvec![], 0);
                for part in if heads[0] == Head::Concat { old } else { new } {
                    pairs.push([b, a].map(|it| terms.slice(it, low, part.bits)));
                    low += part.bits;
                }
                return Some(pairs);
            }
            [
                Head::Load {
                    space,
                    offset: first,
                },
                Head::Load {
                    space: there,
                    offset: second,
                },
            ] if !other => {
                (space == there && b.low % 8 == a.low % 8 && old[1].bits == new[1].bits)
                    .then_some(())?;
                let [first, second] =
                    [(first, b), (second, a)].map(|(chunk, it)| chunk + u64::from(it.low / 8));
                let load = Extent {
                    space: Some(space),
                    base: old[1],
                    offset: first,
                    bytes: (b.low % 8 + b.bits).div_ceil(8),
                };
                self.may_cross([old[0], new[0]], load, b)?;
                return Some(smallvec![[
                    old[1],
                    self.world
                        .terms
                        .with_constant(Binary::Add, new[1], second.wrapping_sub(first))
                ]]);
            }
            [Head::Concat | Head::Load { .. }, _] | [_, Head::Concat] => return None,
            _ if wholes != [b, a] => {
                let is_alike =
                    b.low == a.low && wholes[0].bits == wholes[1].bits && heads[0] == heads[1];
                return (is_alike && !other && !old.is_empty()).then(|| smallvec![wholes]);
            }
            // A constant may have moved in or out of a loop's counter.
            [Head::Binary(binary @ (Binary::Add | Binary::Xor)), _]
                if terms.value(old[1]).is_some() =>
            {
                let inverse = if binary == Binary::Add {
                    Binary::Sub
                } else {
                    binary
                };
                return (!other).then(|| smallvec![[old[0], terms.binary(inverse, a, old[1])]]);
            }
            [first, second] if first != second || old.len() != new.len() || old.is_empty() => {
                return None;
            }
            _ => {}
        }
        let symmetric = match heads[0] {
            Head::Binary(binary) if binary.commutes() => 0b11,
            Head::Operation { symmetric, .. } => u32::from(symmetric) << 2,
            _ => 0,
        };
        if symmetric == 0 && other {
            return None;
        }
        // Each operand takes the first that resembles it. The other way exchanges the last two.
        let places: SmallVec<[usize; 4]> = (0..old.len().min(32))
            .filter(|it| symmetric >> it & 1 == 1)
            .collect();
        for (rank, &place) in places.iter().enumerate() {
            let mut rest = places[rank..].iter();
            let fits = |&&it: &&usize| {
                !old[place].is_undefined() && self.graph.resembles(terms, old[place], new[it], 3)
            };
            let found = rest
                .clone()
                .find(|&&it| new[it] == old[place])
                .or_else(|| rest.find(fits));
            let found = *found.unwrap_or(&place);
            new.swap(place, found);
        }
        if let (true, &[.., first, second]) = (other, &places[..]) {
            new.swap(first, second);
        }
        let mut pairs: SmallVec<_> = old.iter().zip(&new).map(|(&b, &a)| [b, a]).collect();
        if let Head::Operation { .. } = heads[0] {
            self.may_cross([old[0], new[0]], Extent::somewhere(b), b)?;
            pairs.drain(..2);
            pairs.extend(self.further_operands(old[1], &new[1..]));
        }
        Some(pairs)
    }

    fn may_cross(&mut self, memories: [Term; 2], load: Extent, node: Term) -> Option<()> {
        let World { terms, places, .. } = &*self.world;
        let passing = places.crossing(terms, memories, load, places.alias(node), |phi| {
            self.graph.sources(terms, phi)
        });
        self.assumptions.no_alias |= passing == Passing::Assumed;
        (passing != Passing::Unsafe).then_some(())
    }

    /// The second operation may list more implicit operands, or others that cover the same.
    fn further_operands(&mut self, expected: Term, actual: &[Term]) -> Vec<[Term; 2]> {
        let (terms, mut demands) = (&mut self.world.terms, Demands::default());
        let [old, new] = [expected, actual[0]].map(|it| Args::from(terms.args(it)));
        let outline = |it: &Term| {
            (
                it.bits,
                terms.args(*it).len() * usize::from(terms.head(*it) == Head::List),
            )
        };
        if old.len() <= new.len() && old.iter().zip(&new).all(|(b, a)| outline(b) == outline(a)) {
            return old.into_iter().zip(new).map(Into::into).collect();
        }
        let (mut cells, mut pool) = (Vec::new(), Vec::new());
        actual
            .iter()
            .for_each(|&it| terms.unpack(it, self.cell_bits, &mut pool));
        for operand in old {
            let first = cells.len();
            terms.unpack(operand, self.cell_bits, &mut cells);
            demands.add_among(terms, &cells[first..], &pool, first);
        }
        demands.pairs
    }

    fn by_narrowing(&mut self, b: Term, a: Term) -> Option<SmallVec<[[Term; 2]; 4]>> {
        let narrowed = [b, a].map(|it| self.world.terms.narrowed(it));
        (narrowed != [b, a]).then(|| smallvec![narrowed])
    }

    /// Uses what branches have shown, or else what a selection of the first term leaves open.
    fn by_choice(&mut self, b: Term, a: Term, known: Known) -> Option<SmallVec<[[Term; 2]; 4]>> {
        let World { terms, facts, .. } = &mut *self.world;
        let mut decided = |term: Term| {
            if terms.head(term) == Head::Select
                && let Some(truth) = facts.truth(terms, known, terms.args(term)[0])
            {
                return terms.slice(
                    terms.args(term)[if truth { 1 } else { 2 }],
                    term.low,
                    term.bits,
                );
            }
            for (condition, truth) in facts.latest(known) {
                let equality = terms
                    .operands(condition, Binary::Equal)
                    .filter(|it| truth && terms.value(it[1]).is_some());
                let [value, constant] =
                    equality.unwrap_or([condition, terms.constant(truth.into(), 1)]);
                let mut low = 0;
                for part in terms.parts(value) {
                    if part.id == term.id
                        && part.low <= term.low
                        && term.low + term.bits <= part.low + part.bits
                        && terms.value(term).is_none()
                    {
                        return terms.slice(constant, low + term.low - part.low, term.bits);
                    }
                    low += part.bits;
                }
            }
            term
        };
        let simpler = [decided(b), decided(a)];
        if simpler != [b, a] {
            return Some(smallvec![simpler]);
        }
        let (head @ (Head::Select | Head::Masked), &[condition, yes, no]) =
            (terms.whole_head(b)?, terms.args(b))
        else {
            return None;
        };
        (head == Head::Masked || yes.is_undefined() || no.is_undefined()).then_some(())?;
        match (terms.whole_head(a), terms.args(a)) {
            (Some(other), &[same, first, second]) if other == head && same == condition => {
                Some(smallvec![[yes, first], [no, second]])
            }
            _ => Some(smallvec![[yes, a], [no, a]]),
        }
    }

    /// The claim for each truth of the condition of a selection.
    fn by_cases(&mut self, claim: Claim) -> Option<Needs> {
        let World { terms, facts, .. } = &mut *self.world;
        let selection = claim
            .terms
            .into_iter()
            .find(|&it| terms.head(it) == Head::Select)?;
        let condition = terms.args(selection)[0];
        // Where its condition is undefined, so is a selection.
        let is_sound = selection == claim.terms[0] || !terms.has_gaps(condition);
        (is_sound
            && claim.cases < MAX_CASES
            && facts.truth(terms, claim.known, condition).is_none())
        .then_some(())?;
        let case = |truth| {
            let known = facts.add(terms, claim.known, condition, truth);
            (
                Claim {
                    known,
                    cases: claim.cases + 1,
                    ..claim
                },
                None,
            )
        };
        Some([false, true].map(case).into_iter().collect())
    }

    /// Restates the claim for each arrival at the last visit that either term depends on.
    fn by_arrivals(&mut self, b: Term, a: Term) -> Option<Needs> {
        let terms = &self.world.terms;
        let age = terms.age(b).max(terms.age(a));
        let is_phi = |it| match terms.head(it) {
            Head::ReadLane(_) => matches!(terms.head(terms.args(it)[0]), Head::Phi { .. }),
            head => matches!(head, Head::Phi { .. }),
        };
        (age.is_multiple_of(2) && (is_phi(b) || is_phi(a))).then_some(())?;
        let graph = self.graph;
        let restate = |&arrival: &usize| {
            let (known, memo) = (
                self.graph.arrivals[arrival].known,
                &mut FxHashMap::default(),
            );
            let [b, a] = [b, a].map(|it| self.lifted(it, age, arrival, MAX_LIFT_DEPTH, memo));
            Some((
                Claim {
                    terms: [b?, a?],
                    known,
                    cases: 0,
                },
                Some(arrival),
            ))
        };
        graph
            .arrivals_at(age as usize / 2)
            .iter()
            .map(restate)
            .collect()
    }

    fn lifted(
        &mut self,
        term: Term,
        age: u32,
        arrival: usize,
        depth: u32,
        memo: &mut FxHashMap<u32, Term>,
    ) -> Option<Term> {
        let terms = &self.world.terms;
        if terms.age(term) < age {
            return Some(term);
        }
        let (head, whole) = (terms.head(term), terms.whole(term));
        let lifted = match (head, memo.get(&term.id)) {
            (Head::Phi { slot, .. }, _) => self.graph.arrivals[arrival].values[slot as usize],
            (_, Some(&known)) if known.bits == whole.bits => known,
            _ => {
                let (args, depth) = (Args::from(terms.args(term)), depth.checked_sub(1)?);
                let args: Args = args
                    .into_iter()
                    .map(|it| self.lifted(it, age, arrival, depth, memo))
                    .collect::<Option<_>>()?;
                let World { terms, places, .. } = &mut *self.world;
                let rebuilt = places.rebuilt(terms, whole, &args);
                memo.insert(term.id, rebuilt);
                self.restated += 1;
                rebuilt
            }
        };
        Some(self.world.terms.slice(lifted, term.low, term.bits))
    }
}

impl Claim {
    fn is_trivial(&self) -> bool {
        self.terms[0] == self.terms[1] || self.terms[0].is_undefined()
    }
}

fn give_up_way(
    goals: &mut [Goal],
    queue: &mut VecDeque<usize>,
    failed: usize,
    (id, way, arrival): (usize, u16, Option<usize>),
) {
    let goal = &mut goals[id];
    if goal.way == way && !goal.has_failed {
        goal.cause.get_or_insert((failed, arrival));
        goal.way += 1;
        queue.push_front(id);
    }
}
