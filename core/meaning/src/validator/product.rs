//! Runs both programs in step, on terms.
//!
//! A *cut* is a pair of nodes, one of each program. A *leg* runs both from a cut to the next, where
//! it *arrives* with a term for each live cell. A *visit* merges the arrivals at a cut and starts
//! the legs from there. Cells that arrive with different terms get a `Phi`, and cells that arrive
//! alike get the same one, whichever program they belong to.
//!
//! A visit does not wait for the edges that close loops, and takes it that they change nothing. An
//! arrival that comes late and shows otherwise gives the cells concerned new *colours*, which keep
//! them apart from then on, and the work since that visit is done again. So when nothing is left
//! to do, the terms at each cut hold for all arrivals, by induction.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use mirfuzz_ir::{Function, Operand};
use rustc_hash::FxHashMap;

use super::facts::Known;
use super::liveness::Liveness;
use super::observe::{Demands, Imbalance, demands};
use super::terms::{Args, Head, Term, Terms};
use super::walk::{Position, Walk, World};
use crate::program::{ENTRY, NodeId, Program};
use crate::rows::Binary;
use crate::skeleton::Skeleton;
use crate::{Obstacle, PassKind};

/// How many ways may be told apart between two cuts, where only one program forks.
const MAX_LEGS: usize = 48;
/// How many pairs of terms one guess at a likeness may open.
const MAX_LOOKS: u32 = 400;

/// Where the cuts are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pacing {
    /// After each fork and at each join, which both programs must have alike.
    Aligned,
    /// After the forks that both have. This follows code that was duplicated, merged or predicated.
    ByForks,
}

/// Ordered so that a cut comes after those that lead to it, loops aside.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cut {
    ranks: [u32; 2],
    /// Whether the nodes are joins that have been passed.
    joined: bool,
    nodes: [NodeId; 2],
}

pub struct Arrival {
    cut: Cut,
    /// `None` at the entry.
    pub leg: Option<usize>,
    /// Memory, the live cells of the first program, and those of the second.
    pub values: Vec<Term>,
    pub known: Known,
}

pub struct Visit {
    cut: Cut,
    values: Vec<Term>,
    known: Known,
    /// How many arrivals and legs there were before it.
    marks: [usize; 2],
}

pub struct Leg {
    pub visit: usize,
    pub nodes: [Vec<NodeId>; 2],
    pub known: Known,
    pub demands: Result<Demands, Imbalance>,
    /// Whether it ends in forks whose targets correspond crosswise.
    pub inverted: Option<bool>,
}

/// What late arrivals have shown of a cut.
#[derive(Default)]
struct Lessons {
    /// For each place of the state: zero, or a colour, which is odd if the value may be undefined.
    colours: Vec<u32>,
    forgets_facts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    End,
    Join(NodeId),
    Fork(NodeId, Term),
}

pub struct Side<'a> {
    pub function: &'a Function,
    pub program: &'a Program,
    pub skeleton: &'a Skeleton,
    pub live: &'a Liveness,
}

pub struct Product<'a> {
    sides: [Side<'a>; 2],
    pub pacing: Pacing,
    pass: PassKind,
    pub world: World,
    walks: [Walk<'a>; 2],
    pub graph: Graph,
    pub legs: Vec<Leg>,
    visited: FxHashMap<Cut, usize>,
    pending: BTreeSet<Cut>,
    lessons: FxHashMap<Cut, Lessons>,
    /// The visits to do again, each with the rank after which its loop has been seen whole.
    stale: BTreeMap<usize, u32>,
    colours_used: u32,
    effects: u32,
}

#[derive(Default)]
pub struct Graph {
    pub arrivals: Vec<Arrival>,
    visits: Vec<Visit>,
    by_cut: FxHashMap<Cut, Vec<usize>>,
}

impl Graph {
    /// The first came before the visit.
    pub fn arrivals_at(&self, visit: usize) -> &[usize] {
        &self.by_cut[&self.visits[visit].cut]
    }

    /// The terms that meet in a `Phi`.
    pub fn sources(&self, terms: &Terms, phi: Term) -> Args {
        let Head::Phi { visit, slot, .. } = terms.head(phi) else {
            return Args::new();
        };
        let arrivals = self.arrivals_at(visit as usize).iter();
        arrivals
            .map(|&it| self.arrivals[it].values[slot as usize])
            .collect()
    }

    /// A guess whether the second term is whatever the first defines.
    pub fn resembles(&self, terms: &Terms, b: Term, a: Term, depth: u32) -> bool {
        self.looks_alike(terms, [b, a], depth, &Cell::new(MAX_LOOKS))
    }

    /// Joins may have hundreds of sources, so the `looks` that are left bound it too.
    fn looks_alike(&self, terms: &Terms, [b, a]: [Term; 2], depth: u32, looks: &Cell<u32>) -> bool {
        if b == a || b.is_undefined() {
            return true;
        }
        looks.set(looks.get().saturating_sub(1));
        let depth = depth.min(looks.get());
        let alike = |b: &[Term], a: &[Term]| {
            b.len() == a.len()
                && (depth == 0
                    || b.iter()
                        .zip(a)
                        .all(|(&b, &a)| self.looks_alike(terms, [b, a], depth - 1, looks)))
        };
        match [b, a].map(|it| (terms.head(it), terms.args(it))) {
            _ if (b.low, b.bits) != (a.low, a.bits) => false,
            [
                (Head::Phi { visit: first, .. }, _),
                (Head::Phi { visit: second, .. }, _),
            ] if first == second => alike(&self.sources(terms, b), &self.sources(terms, a)),
            [(Head::Phi { .. }, _), _] => {
                depth == 0
                    || self.sources(terms, b).iter().any(|&it| {
                        !it.is_undefined() && self.looks_alike(terms, [it, a], depth - 1, looks)
                    })
            }
            [(first, _), (second, _)] if first != second => false,
            [(Head::Binary(binary), b), (_, a)] if binary.commutes() => {
                alike(b, a) || alike(b, &[a[1], a[0]])
            }
            [(Head::Operation { .. }, b), (_, a)] => {
                alike(&b[2..], &a[2..])
                    || b.len() > 3 && a.len() > 3 && alike(&b[2..4], &[a[3], a[2]])
            }
            [(Head::Load { .. }, b), (_, a)] => alike(&b[1..], &a[1..]),
            [(_, b), (_, a)] => alike(b, a),
        }
    }
}

impl<'a> Product<'a> {
    pub fn new(sides: [Side<'a>; 2], pacing: Pacing, pass: PassKind, mut world: World) -> Self {
        Self {
            walks: [0, 1].map(|side| Walk::new(sides[side].program, side, &mut world)),
            sides,
            pacing,
            pass,
            world,
            graph: Graph::default(),
            legs: Vec::new(),
            visited: FxHashMap::default(),
            pending: BTreeSet::new(),
            lessons: FxHashMap::default(),
            stale: BTreeMap::new(),
            colours_used: 0,
            effects: 0,
        }
    }

    pub fn run(&mut self) -> Result<(), Obstacle> {
        self.arrive([ENTRY; 2], false, None, Known::default());
        loop {
            let rank = self.pending.first().map_or(u32::MAX, |cut| cut.ranks[0]);
            if let Some((&visit, _)) = self.stale.iter().find(|it| rank > *it.1) {
                self.undo_from(visit);
            } else if let Some(cut) = self.pending.pop_first() {
                self.visit(cut)?;
            } else {
                return Ok(());
            }
        }
    }

    fn undo_from(&mut self, visit: usize) {
        let graph = &mut self.graph;
        let [arrivals, legs] = graph.visits[visit].marks;
        for undone in graph.visits.drain(visit..) {
            self.visited.remove(&undone.cut);
            self.pending.insert(undone.cut);
        }
        for undone in graph.arrivals.drain(arrivals..) {
            if graph
                .by_cut
                .get_mut(&undone.cut)
                .is_some_and(|all| all.pop().is_some() && all.is_empty())
            {
                self.pending.remove(&undone.cut);
            }
        }
        self.legs.truncate(legs);
        self.stale.split_off(&visit);
    }

    fn arrive(&mut self, nodes: [NodeId; 2], joined: bool, leg: Option<usize>, known: Known) {
        let ranks = [0, 1].map(|side| self.sides[side].skeleton.ranks[nodes[side]]);
        let cut = Cut {
            ranks,
            joined,
            nodes,
        };
        // The stores of both have been claimed to be the same.
        let mut values = Vec::with_capacity(
            1 + self.sides[0].live[nodes[0]].len() + self.sides[1].live[nodes[1]].len(),
        );
        values.push(self.walks[0].memory);
        for (side, &node) in nodes.iter().enumerate() {
            values.extend(
                self.sides[side].live[node]
                    .iter()
                    .map(|&cell| self.walks[side].cells[cell]),
            );
        }
        self.world.fuel = self.world.fuel.saturating_sub(values.len() / 16);
        match self.visited.get(&cut) {
            Some(&visit) => self.check_late(visit, &values, known),
            None => drop(self.pending.insert(cut)),
        }
        self.graph
            .by_cut
            .entry(cut)
            .or_default()
            .push(self.graph.arrivals.len());
        self.graph.arrivals.push(Arrival {
            cut,
            leg,
            values,
            known,
        });
    }

    fn check_late(&mut self, number: usize, values: &[Term], known: Known) {
        let (visit, terms) = (&self.graph.visits[number], &self.world.terms);
        let breaks = |(&assumed, &found): (&Term, &Term)| match terms.head(assumed) {
            Head::Phi { visit, slot, gaps } if visit as usize == number => {
                found != values[slot as usize] || !gaps && terms.has_gaps(found)
            }
            _ => found != assumed,
        };
        let pairs = || visit.values.iter().zip(values);
        let forgets = self.world.facts.shared(visit.known, known) != visit.known;
        if !forgets && !pairs().any(breaks) {
            return;
        }
        let lessons = self.lessons.entry(visit.cut).or_default();
        lessons.forgets_facts |= forgets;
        lessons.colours.resize(values.len(), 0);
        let mut fresh = FxHashMap::default();
        for (colour, pair) in lessons
            .colours
            .iter_mut()
            .zip(pairs())
            .filter(|it| breaks(it.1))
        {
            let gaps = *colour & 1 | u32::from(terms.has_gaps(*pair.1));
            *colour = *fresh.entry((*colour, pair)).or_insert_with(|| {
                self.colours_used += 2;
                self.colours_used | gaps
            });
        }
        self.stale
            .insert(number, self.sides[0].skeleton.loop_ends[visit.cut.nodes[0]]);
    }

    fn merge(&mut self, cut: Cut) -> Visit {
        let graph = &self.graph;
        let arrivals: Vec<&Arrival> = graph.by_cut[&cut]
            .iter()
            .map(|&it| &graph.arrivals[it])
            .collect();
        let (lessons, visit) = (self.lessons.get(&cut), graph.visits.len() as u32);
        let mut values = arrivals[0].values.clone();
        if arrivals.len() > 1 || lessons.is_some() {
            let (terms, mut phis) = (
                &mut self.world.terms,
                FxHashMap::<(u32, Args), Term>::default(),
            );
            for (slot, value) in values.iter_mut().enumerate() {
                let colour = lessons.map_or(0, |it| it.colours[slot]);
                if colour != 0 || arrivals.iter().any(|it| it.values[slot] != *value) {
                    let sources: Args = arrivals.iter().map(|it| it.values[slot]).collect();
                    let gaps = colour & 1 == 1 || sources.iter().any(|&it| terms.has_gaps(it));
                    let bits = sources
                        .iter()
                        .filter(|it| !it.is_undefined())
                        .map(|it| it.bits)
                        .max()
                        .unwrap_or(value.bits);
                    let phi = || {
                        terms.make(
                            Head::Phi {
                                visit,
                                slot: slot as u32,
                                gaps,
                            },
                            bits,
                            &[],
                        )
                    };
                    *value = *phis.entry((colour, sources)).or_insert_with(phi);
                }
            }
        }
        let all: Vec<Known> = arrivals.iter().map(|it| it.known).collect();
        let known = match lessons.is_some_and(|it| it.forgets_facts) {
            true => Known::default(),
            false => self.world.facts.merged(&self.world.terms, &all),
        };
        Visit {
            cut,
            values,
            known,
            marks: [graph.arrivals.len(), self.legs.len()],
        }
    }

    fn visit(&mut self, cut: Cut) -> Result<(), Obstacle> {
        let (visit, number) = (self.merge(cut), self.graph.visits.len());
        let mut ways = vec![visit.known];
        self.visited.insert(cut, number);
        self.graph.visits.push(visit);
        for _ in 0..2 * MAX_LEGS {
            let Some(known) = ways.pop() else {
                return Ok(());
            };
            if let Some(condition) = self.leg(number, known)? {
                let World { terms, facts, .. } = &mut self.world;
                ways.extend([false, true].map(|truth| facts.add(terms, known, condition, truth)));
            }
        }
        Err(Obstacle::ChangedControlFlow)
    }

    fn advance(
        &mut self,
        side: usize,
        mut node: NodeId,
        mut joined: bool,
        position: Position,
    ) -> Result<Stop, Obstacle> {
        let Side {
            program, skeleton, ..
        } = self.sides[side];
        let walk = &mut self.walks[side];
        loop {
            if !std::mem::take(&mut joined)
                && self.pacing == Pacing::Aligned
                && skeleton.is_join(node)
            {
                return Ok(Stop::Join(node));
            }
            if walk.nodes.len() > 2 * program.nodes.len() {
                return Err(Obstacle::ChangedControlFlow);
            }
            walk.run(&mut self.world, node, position)
                .ok_or(Obstacle::TooLarge)?;
            match (
                &program.nodes[node].targets[..],
                program.nodes[node].condition,
            ) {
                ([], _) => return Ok(Stop::End),
                ([_, _], Some((cell, _))) => {
                    return Ok(Stop::Fork(
                        node,
                        self.world.terms.slice(walk.cells[cell], 0, 1),
                    ));
                }
                (_, Some((cell, _))) => return Ok(Stop::Fork(node, walk.cells[cell])),
                (targets, None) => node = targets[0],
            }
        }
    }

    /// The one target that a fork can take.
    fn decided(&self, side: usize, stop: Stop, known: Known) -> Option<NodeId> {
        let Stop::Fork(node, condition) = stop else {
            return None;
        };
        let targets = &self.sides[side].program.nodes[node].targets;
        let truth = (targets.len() == 2)
            .then(|| self.world.facts.truth(&self.world.terms, known, condition))??;
        Some(targets[usize::from(truth)])
    }

    /// Whether a pass that only moves values has left a two-way branch as it was. The terms cannot
    /// tell, since a constant that only one side sees may fold the inversion away.
    fn keeps_branch(&self, forks: [NodeId; 2]) -> bool {
        let branch = |side: usize| {
            let Side {
                function, program, ..
            } = self.sides[side];
            let node = &program.nodes[forks[side]];
            let (_, at) = node.condition.filter(|_| node.targets.len() == 2)?;
            let inst = function.blocks[at.block].insts.get(at.index)?;
            let codes = inst.operands.iter().filter_map(Operand::as_imm);
            Some((inst.opcode, codes.collect::<Vec<_>>()))
        };
        self.pass == PassKind::MovesValues && branch(0).is_some_and(|it| Some(it) == branch(1))
    }

    /// Whether two conditions seem to be each other's inverse, or `None` if they seem unrelated.
    fn relation(&mut self, b: Term, a: Term) -> Option<bool> {
        let terms = &mut self.world.terms;
        let [(old, first), (new, second)] = [b, a].map(|it| terms.split(it, Binary::Xor));
        if b.is_undefined() {
            return Some(false);
        }
        if old == new || self.pass == PassKind::MovesValues {
            return Some(first != second);
        }
        let candidates = [a, terms.not(a)];
        let sampled = candidates
            .into_iter()
            .position(|a| super::sample::agree(terms, b, a));
        sampled.map(|it| it == 1).or_else(|| {
            self.graph
                .resembles(terms, old, new, 6)
                .then_some(first != second)
        })
    }

    fn demands(&mut self) -> Result<Demands, Imbalance> {
        demands(&mut self.world, &self.walks, &|terms, b, a| {
            self.graph.resembles(terms, b, a, 4)
        })
    }

    /// Runs a leg, or gives a condition that must be known first.
    fn leg(&mut self, number: usize, known: Known) -> Result<Option<Term>, Obstacle> {
        let Visit {
            cut, ref values, ..
        } = self.graph.visits[number];
        let lives = [0, 1].map(|side| &self.sides[side].live[cut.nodes[side]]);
        let (first, second) = values[1..].split_at(lives[0].len());
        self.walks[0].restart(lives[0], first, values[0]);
        self.walks[1].restart(lives[1], second, values[0]);
        let by_forks = self.pacing == Pacing::ByForks;
        let deciding = if by_forks { known } else { Known::default() };
        let position = Position {
            visit: number as u32,
            first_effect: self.effects,
            known: deciding,
        };
        let mut stops = [Stop::End; 2];
        for (side, stop) in stops.iter_mut().enumerate() {
            *stop = self.advance(side, cut.nodes[side], cut.joined, position)?;
        }
        let forks = self.sides.each_ref().map(|side| side.skeleton.forks);
        let richer = usize::from(forks[1] > forks[0]);
        let (demands, taken, relation) = loop {
            let taken = [0, 1].map(|side| self.decided(side, stops[side], deciding));
            let relation = match stops {
                [Stop::Fork(b, _), Stop::Fork(a, _)] if self.keeps_branch([b, a]) => Some(false),
                [Stop::Fork(_, b), Stop::Fork(_, a)] if b.bits == 1 && a.bits == 1 => {
                    self.relation(b, a)
                }
                [Stop::Fork(_, b), Stop::Fork(_, a)] => (b.bits == a.bits).then_some(false),
                _ => None,
            };
            let is_in_step = match (stops, taken) {
                (_, [Some(_), Some(_)]) | ([Stop::End, Stop::End], _) => true,
                ([Stop::Fork(..), Stop::Fork(..)], [None, None]) => {
                    relation.is_some() || forks[0] == forks[1]
                }
                _ => false,
            };
            let demands = (is_in_step || !by_forks).then(|| self.demands());
            let behind = match self
                .walks
                .each_ref()
                .map(|walk| walk.events.len() + walk.stores.len())
            {
                [first, second] if is_in_step && first != second => usize::from(second < first),
                _ => richer,
            };
            let is_open = |side: usize| matches!(stops[side], Stop::Fork(_, it) if it.bits == 1 && !it.is_undefined());
            let side = [behind, 1 - behind]
                .into_iter()
                .min_by_key(|&side| (taken[side].is_none(), !is_open(side)))
                .unwrap_or(0);
            match (demands, taken[side], stops[side]) {
                (Some(demands), ..)
                    if demands.is_ok() || !by_forks || forks[0] == forks[1] || !is_open(side) =>
                {
                    break (demands, taken, relation);
                }
                (_, Some(target), _) => {
                    stops[side] = self.advance(side, target, false, position)?
                }
                (_, None, Stop::Fork(_, condition)) if is_open(side) => return Ok(Some(condition)),
                _ => return Err(Obstacle::ChangedControlFlow),
            }
        };
        self.effects += self.walks[0].events.len().max(self.walks[1].events.len()) as u32;
        let nodes = self.walks.each_ref().map(|walk| walk.nodes.clone());
        self.legs.push(Leg {
            visit: number,
            nodes,
            known,
            demands,
            inverted: None,
        });
        self.leave(stops, taken, relation, known).map(|()| None)
    }

    fn leave(
        &mut self,
        stops: [Stop; 2],
        taken: [Option<NodeId>; 2],
        relation: Option<bool>,
        known: Known,
    ) -> Result<(), Obstacle> {
        let leg = self.legs.len() - 1;
        let mut edges = Vec::new();
        match (stops, taken) {
            ([Stop::End, Stop::End], _) => {}
            ([Stop::Join(b), Stop::Join(a)], _) => self.arrive([b, a], true, Some(leg), known),
            (_, [Some(b), Some(a)]) => {
                self.note_fork(leg, Term::TRUE, Term::TRUE, None);
                edges.push(([b, a], known));
            }
            ([Stop::Fork(b, old), Stop::Fork(a, new)], _) => {
                let [first, second] = [(0, b), (1, a)]
                    .map(|(side, node)| &self.sides[side].program.nodes[node].targets);
                if first.len() != second.len() || old.bits != new.bits {
                    return Err(Obstacle::ChangedControlFlow);
                }
                let terms = &mut self.world.terms;
                let inverted = relation.unwrap_or_else(|| {
                    terms.split(old, Binary::Xor).1 != terms.split(new, Binary::Xor).1
                });
                let actual = if inverted { terms.not(new) } else { new };
                for (choice, &target) in first.iter().enumerate() {
                    let nodes = [target, second[choice ^ usize::from(inverted)]];
                    match first.len() {
                        2 => edges.push((
                            nodes,
                            self.world
                                .facts
                                .add(&self.world.terms, known, old, choice == 1),
                        )),
                        _ if edges.contains(&(nodes, known)) => {}
                        _ => edges.push((nodes, known)),
                    }
                }
                self.note_fork(leg, old, actual, Some(inverted));
            }
            _ => return Err(Obstacle::ChangedControlFlow),
        }
        for (nodes, known) in edges {
            let joined = (0..2).all(|side| self.sides[side].skeleton.is_join(nodes[side]));
            self.arrive(nodes, joined, Some(leg), known);
        }
        Ok(())
    }

    fn note_fork(&mut self, leg: usize, expected: Term, actual: Term, inverted: Option<bool>) {
        self.legs[leg].inverted = inverted;
        if let Ok(demands) = &mut self.legs[leg].demands {
            demands.observes |= !expected.is_undefined();
            demands.add(expected, actual);
        }
    }
}
