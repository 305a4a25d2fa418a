//! *Aimed* runs, whose inputs are worked out so that they go where random ones do not.
//!
//! A run is recorded on a `tape`. To *turn* it at a fork, `invert` finds other values for the few
//! inputs that decide there, and *pins* them. The result is a free run like any other, so what it
//! shows counts against every pass. Waves are left to the explorer.

mod invert;
mod tape;

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};

use self::invert::{Inverter, Wish, wish_at_fork};
use self::tape::{Entry, Piece, Source, Tape};
use super::inputs::{HEAP, Inputs, Pins};
use super::machine::{Machine, Steering};
use super::{BASE_FUEL, Findings, Interpreter};
use crate::Pair;
use crate::program::{NodeId, Primitive, mix, ones};

/// Statements that the aimed runs of one errand may take.
const EFFORT: usize = 1_500_000;
/// A run is recorded for so many nodes beyond the fork that is turned.
const FORESIGHT: usize = 160;
/// Through how many pointers in a row one recording is moved apart.
const INDIRECTIONS: usize = 4;
/// How often a turn is tried, and how often an earlier fork that it upsets is turned back.
const TRIES: usize = 3;
const REPAIRS: usize = 3;
/// How many forks may refuse to turn on the way to one goal.
const REFUSALS: usize = 8;
/// How many seeds start a run along a route, and how many comparisons each then turns.
const STARTS: u32 = 8;
const SHAKES: usize = 12;

/// A run of the first program, and the means to change it.
struct Aim<'a> {
    pair: &'a Pair<'a>,
    inputs: Inputs<'a>,
    pins: Pins,
    tape: Tape<'a>,
    dice: u64,
    effort: usize,
}

impl<'a> Aim<'a> {
    fn new(pair: &'a Pair<'a>, inputs: Inputs<'a>, effort: usize) -> Self {
        let mut aim = Self {
            pair,
            inputs,
            pins: Pins::default(),
            tape: Tape::new(pair.programs[0], 0),
            dice: inputs.noise(0),
            effort,
        };
        aim.look_ahead(0);
        aim
    }

    fn look_ahead(&mut self, visit: usize) {
        let mut pins = std::mem::take(&mut self.pins);
        self.tape = self.record(&mut pins, visit + FORESIGHT);
        self.pins = pins;
    }

    /// Also pins pointers far apart, as a run in which they meet by chance shows little.
    fn record(&mut self, pins: &mut Pins, horizon: usize) -> Tape<'a> {
        let mut depth = 0;
        loop {
            let mut tape = Tape::new(self.pair.programs[0], horizon);
            let machine = Machine::new(self.pair, 0, self.inputs.with(pins), Steering::Free(&[]));
            self.spend(machine.run(BASE_FUEL, &mut tape).length as usize);
            let count = pins.len();
            for pointer in tape.small_pointers.iter().filter(|_| depth < INDIRECTIONS) {
                let Entry {
                    value,
                    source: Source::Input(key),
                } = tape.entries[pointer.entry]
                else {
                    continue;
                };
                let place = HEAP + (self.inputs.noise(key) & 0x0fff_0000);
                let rest = value & !(ones(pointer.cut.bits) << pointer.cut.low);
                pins.entry(key).or_insert(rest | place << pointer.cut.low);
            }
            if pins.len() == count {
                return tape;
            }
            depth += 1;
        }
    }

    /// Starting a run costs about as much as a statement for every few cells.
    fn spend(&mut self, statements: usize) {
        let start = self.pair.programs[0].cells.len() / 8;
        self.effort = self.effort.saturating_sub(statements + start + 1);
    }

    fn roll(&mut self) -> u64 {
        self.dice = mix(self.dice, 1);
        self.dice
    }

    fn wish(&self, tape: &Tape, visit: usize, target: NodeId) -> Option<(Piece, Wish)> {
        let targets = &self.pair.programs[0].nodes[tape.visits[visit].node].targets;
        let choice = targets.iter().position(|&it| it == target)?;
        wish_at_fork(tape, tape.visits[visit].condition?, targets.len(), choice)
    }

    /// Grants a wish about the present run, if the run can then still start with `path`.
    fn change(&mut self, (piece, wish): (Piece, Wish), path: &[NodeId]) -> Option<()> {
        let dice = self.roll();
        let mut pins = Inverter::pins_for(&self.tape, &self.pins, piece, wish, dice)?;
        for _ in 0..=REPAIRS {
            let tape = self.record(&mut pins, path.len() + FORESIGHT);
            let kept = tape
                .visits
                .iter()
                .zip(path)
                .take_while(|it| it.0.node == *it.1)
                .count();
            let Some(&target) = path.get(kept) else {
                (self.pins, self.tape) = (pins, tape);
                return Some(());
            };
            let (piece, wish) = self.wish(&tape, kept - 1, target)?;
            pins = Inverter::pins_for(&tape, &pins, piece, wish, self.roll())?;
        }
        None
    }

    fn path_to(&self, visit: usize) -> Vec<NodeId> {
        self.tape.visits[..=visit]
            .iter()
            .map(|it| it.node)
            .collect()
    }

    /// Makes the run go on to `target` after this visit.
    fn turn(&mut self, visit: usize, target: NodeId) -> bool {
        let Some(wish) = self.wish(&self.tape, visit, target) else {
            return false;
        };
        let mut path = self.path_to(visit);
        path.push(target);
        (0..TRIES).any(|_| self.effort > 0 && self.change(wish, &path).is_some())
    }

    /// For each node, how many edges lie between it and the nearest goal.
    fn distances(&mut self, is_goal: &dyn Fn(NodeId) -> bool) -> IndexVec<NodeId, u32> {
        let preds = &self.pair.skeletons()[0].preds;
        self.spend(preds.len() / 8);
        let mut distances = index_vec![u32::MAX; preds.len()];
        let mut queue: VecDeque<_> = preds
            .indices()
            .filter(|&it| is_goal(it))
            .map(|it| (it, 0))
            .collect();
        while let Some((node, distance)) = queue.pop_front() {
            if distances[node] == u32::MAX {
                distances[node] = distance;
                queue.extend(preds[node].iter().map(|&it| (it, distance + 1)));
            }
        }
        distances
    }

    /// Keeps the visits before `from`, and leads the run on to a goal. Gives the visit there.
    fn reach(&mut self, from: usize, is_goal: &dyn Fn(NodeId) -> bool) -> Option<usize> {
        let (nodes, distances) = (&self.pair.programs[0].nodes, self.distances(is_goal));
        // A turn may be undone by a later one, so each edge is tried only a few times.
        let (mut tried, mut refusals) = (Vec::new(), 0);
        while refusals < REFUSALS && self.effort > 0 {
            let visits = &self.tape.visits;
            if let Some(found) = (from..visits.len()).find(|&it| is_goal(visits[it].node)) {
                return Some(found);
            }
            let forks = (from.saturating_sub(1)..visits.len() - 1)
                .filter(|&it| visits[it].condition.is_some());
            let turns = forks.flat_map(|visit| {
                let (fork, taken) = (visits[visit].node, visits[visit + 1].node);
                let others = nodes[fork].targets.iter().filter(move |&&it| it != taken);
                others.map(move |&target| (visit, [fork, target]))
            });
            let open = turns.filter_map(|(visit, edge)| {
                let earlier = tried.iter().filter(|it: &&(usize, _)| it.1 == edge);
                let is_new = earlier.clone().all(|it| it.0 != visit);
                let tries = earlier.count() as u32;
                (is_new && tries < 3).then_some((
                    distances[edge[1]].checked_add(tries)?,
                    visit,
                    edge,
                ))
            });
            let (_, visit, edge) = open.filter(|it| it.0 != u32::MAX).min()?;
            tried.push((visit, edge));
            refusals += usize::from(!self.turn(visit, edge[1]));
        }
        None
    }

    /// Leads the run along a route, but for the parts that no input takes. Gives its last visit on it.
    fn follow(&mut self, route: &[NodeId]) -> usize {
        let (mut visit, mut position, mut stride) = (0, 0, 1);
        while position + 1 < route.len() {
            position = (position + stride).min(route.len() - 1);
            let node = route[position];
            if visit + 1 == self.tape.visits.len() {
                self.look_ahead(visit);
            }
            let is_next = self
                .tape
                .visits
                .get(visit + 1)
                .is_some_and(|it| it.node == node);
            let reached = match is_next || self.turn(visit, node) {
                true => Some(visit + 1),
                false => self.reach(visit + 1, &|it| it == node),
            };
            (visit, stride) = reached.map_or((visit, 4 * stride), |it| (it, 1));
        }
        let end = route[position];
        (stride > 1)
            .then(|| self.reach(0, &|it| it == end))
            .map_or(visit, |it| it.unwrap_or(0))
    }

    /// Leads the run from a visit to an end, where all that it has stored is observed.
    fn finish(&mut self, from: usize) {
        let nodes = &self.pair.programs[0].nodes;
        self.reach(from + 1, &|it| {
            nodes[it].targets.is_empty() && !nodes[it].is_unreachable
        });
    }

    /// Has a selection take its other value, one shortly before a visit most likely, and keeps the way there.
    fn shake(&mut self, visit: usize) -> Option<()> {
        let (dice, tape) = (self.roll() as usize, &self.tape);
        let end = tape
            .visits
            .get(visit + 1)
            .map_or(tape.entries.len(), |it| it.entries);
        let conditions = tape.entries.raw[..end]
            .iter()
            .rev()
            .filter_map(|it| match &it.source {
                Source::Compute(Primitive::Select, _, operands) => Some(operands[0]),
                _ => None,
            });
        let conditions: Vec<_> = conditions.take(2 << (dice % 6)).collect();
        let condition = conditions[(dice / 6).checked_rem(conditions.len())?];
        let wish = Wish {
            value: !tape.value(condition),
            mask: 1,
        };
        self.change((condition, wish), &self.path_to(visit))
    }
}

impl Interpreter<'_> {
    fn can_aim(&self) -> bool {
        self.pair.programs[0].exec.is_empty() && self.findings.fault.is_none()
    }

    fn try_aim(&mut self, aim: &mut Aim, settled: usize) {
        aim.finish(settled);
        aim.spend(2 * aim.tape.entries.len());
        self.try_inputs(aim.inputs.with(&aim.pins), [&mut None, &mut None]);
    }

    /// Where opcodes without a meaning have changed, no run can lead to an agreement.
    fn aiming_effort(&self) -> usize {
        match self.pair.changes().is_transparent {
            true => EFFORT,
            false => EFFORT / 10,
        }
    }

    /// Looks for inputs that take a route of the first program, and show a difference there.
    pub fn aim_along(&mut self, route: &[NodeId]) {
        let (pair, mut effort) = (self.pair, self.aiming_effort());
        for start in 0..STARTS {
            if !self.can_aim() || effort == 0 {
                break;
            }
            // Small numbers end loops, and large ones tell values apart.
            let mut aim = Aim::new(
                pair,
                self.inputs([2, 1, 4, 3][start as usize % 4] + 8 * start, &[]),
                effort,
            );
            let visit = aim.follow(route);
            self.try_aim(&mut aim, visit);
            let targets = &pair.programs[0].nodes[aim.tape.visits[visit].node].targets;
            for shake in 0..SHAKES {
                let target = targets.get(shake / 2 % targets.len().max(1));
                let (has_changed, settled) =
                    match target.filter(|_| shake % 2 == 0 && targets.len() > 1) {
                        _ if !self.can_aim() => break,
                        Some(&target) => (aim.turn(visit, target), visit + 1),
                        None => (aim.shake(visit).is_some(), visit),
                    };
                if has_changed {
                    self.try_aim(&mut aim, settled);
                }
            }
            effort = aim.effort;
        }
    }

    /// Aims runs at the nodes that none has passed through, until the findings are `enough`.
    pub fn aim_everywhere(&mut self, enough: impl Fn(&Findings) -> bool) {
        let (pair, mut effort) = (self.pair, self.aiming_effort());
        let mut seen = self.findings.covered[0].clone();
        for start in 0..STARTS {
            if !self.can_aim() || effort == 0 || enough(&self.findings) {
                break;
            }
            let mut aim = Aim::new(pair, self.inputs(5 * start + 2, &[]), effort);
            while self.can_aim()
                && let Some(visit) = aim.reach(0, &|it| !seen[it.index()])
            {
                (aim.tape.visits.iter())
                    .take(visit + 1)
                    .for_each(|it| seen[it.node.index()] = true);
                self.try_aim(&mut aim, visit);
                (aim.tape.visits.iter()).for_each(|it| seen[it.node.index()] = true);
            }
            effort = aim.effort;
        }
    }
}
