//! One step of comparing two terms, and the choice of which operands to compare.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::terms::{Term, Terms, UseId};
use crate::Pair;
use crate::changes::ports_align;
use crate::program::{Commutes, Port, Role};
use crate::skeleton::{SegmentId, Skeleton};

/// How deep, and how far, the search for the right order of two operands goes.
const PROBE_DEPTH: u32 = 6;
const PROBE_BUDGET: u32 = 2000;

/// That at the top of a segment, the second term is whatever the first one defines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Claim {
    pub segment: SegmentId,
    pub terms: [Term; 2],
}

pub enum Progress {
    /// Nothing is expected.
    Vacuous,
    Equal,
    /// It depends on the predecessors.
    Earlier,
    /// It depends on the inputs of these two.
    SameOperation([UseId; 2]),
    Unequal(Failure),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// Both programs have both values, and one stands in the other's place.
    Firm,
    /// An operation was rewritten, so the two may be equal for reasons that are not known here.
    Soft,
}

/// Inputs of the first application, and those of the second that must match them.
pub type Pairing = SmallVec<[[Range<usize>; 2]; 4]>;

pub struct Matcher<'a> {
    pair: &'a Pair<'a>,
    pub skeleton: &'a Skeleton,
    pub sides: [Terms<'a>; 2],
    /// Taken to hold, until the search finds otherwise.
    pub assumed: FxHashSet<Claim>,
    /// What probes found: a failure, or none up to a depth. Without this, each use of a distant
    /// value would walk all the way to its def.
    probed: FxHashMap<Claim, Result<u32, Failure>>,
    /// By segment and signature, how many more the first program has; made on demand.
    surplus: Option<FxHashMap<(SegmentId, u64), i32>>,
}

impl<'a> Matcher<'a> {
    pub fn new(pair: &'a Pair<'a>, skeleton: &'a Skeleton) -> Self {
        let sides = [0, 1].map(|side| Terms::new(pair.programs[side], skeleton, side));
        let size = pair.programs[0].steps.len();
        let assumed = FxHashSet::with_capacity_and_hasher(2 * size, <_>::default());
        Self {
            pair,
            skeleton,
            sides,
            assumed,
            probed: FxHashMap::default(),
            surplus: None,
        }
    }

    #[inline]
    pub fn lift(&mut self, claim: Claim, pred: SegmentId) -> Claim {
        Claim {
            segment: pred,
            terms: [0, 1].map(|side| self.sides[side].lift(claim.terms[side], pred)),
        }
    }

    #[inline]
    pub fn advance(&mut self, claim: Claim) -> Progress {
        let [before, after] = &self.sides;
        let equal = match claim.terms {
            [Term::Undefined | Term::AssertedZero, _] => return Progress::Vacuous,
            [Term::Top(_), _] | [_, Term::Top(_)] => return Progress::Earlier,
            [Term::Constant(expected), Term::Constant(actual)] => expected == actual,
            [Term::Constant(expected), Term::AssertedZero] => expected == 0,
            [Term::Input(b), Term::Input(a)] => {
                before.program.cells[b].home == after.program.cells[a].home
            }
            [Term::Result(b, b_output), Term::Result(a, a_output)] => {
                let (b_op, a_op) = (before.operation(b), after.operation(a));
                let key = before.program.output_key(b_op, b_output.into());
                if b_op.signature == a_op.signature
                    && b_op.kind == a_op.kind
                    && key == after.program.output_key(a_op, a_output.into())
                {
                    return self.same_moment(claim.segment, [b, a]);
                }
                false
            }
            _ => false,
        };
        if equal {
            Progress::Equal
        } else {
            Progress::Unequal(self.failure(claim.terms))
        }
    }

    fn same_moment(&self, segment: SegmentId, ids: [UseId; 2]) -> Progress {
        let kind = self.sides[0].operation(ids[0]).kind;
        let [b, a] = [0, 1].map(|side| self.sides[side].applications[ids[side]].effects_before);
        if b != a && (kind.is_observed() || kind.reads_memory()) {
            let [b, a] = self
                .sides
                .each_ref()
                .map(|side| side.summaries[segment].memory_order);
            return Progress::Unequal(if b == a { Failure::Firm } else { Failure::Soft });
        }
        // The inputs of effects are compared anyway.
        if kind.is_observed() {
            Progress::Equal
        } else {
            Progress::SameOperation(ids)
        }
    }

    /// Whether the other program has the term's operation too, in the same place.
    fn is_settled(&mut self, side: usize, term: Term) -> bool {
        let (Term::Result(id, _) | Term::Later(id)) = term else {
            return term != Term::AssertedZero;
        };
        let operation = self.sides[side].operation(id);
        if operation.traits.repeatable {
            return self.pair.changes().keeps_repeatable(operation);
        }
        let surplus = self.surplus.get_or_insert_with(|| {
            let mut surplus = FxHashMap::default();
            for (terms, sign) in self.sides.iter().zip([1, -1]) {
                for segment in self.skeleton.indices() {
                    for id in terms.applications_in(segment) {
                        *surplus
                            .entry((segment, terms.operation(id).signature))
                            .or_default() += sign;
                    }
                }
            }
            surplus
        });
        surplus[&(self.sides[side].applications[id].home, operation.signature)] == 0
    }

    /// Whether either term is the result of an unknown opcode that the pass rewrote.
    pub fn is_doubtful(&self, terms: [Term; 2]) -> bool {
        self.sides.iter().zip(terms).any(|(side, term)| match term {
            Term::Result(id, _) | Term::Later(id) => {
                self.pair.changes().is_rewritten(side.operation(id))
            }
            _ => false,
        })
    }

    pub fn may_be_replaced(&self, id: UseId) -> bool {
        self.pair
            .changes()
            .may_be_replaced(self.sides[0].operation(id))
    }

    fn failure(&mut self, [expected, actual]: [Term; 2]) -> Failure {
        // `undef + 1` may be folded, and `undef | 0` may become a move of the undefined input.
        let surely_defined = match expected {
            Term::Result(id, _) | Term::Later(id) => {
                !self.sides[0].operation(id).kind.is_interpreted() && !self.may_be_replaced(id)
            }
            _ => true,
        };
        let firm = actual == Term::Undefined && surely_defined
            || self.is_settled(0, expected) && self.is_settled(1, actual);
        if firm { Failure::Firm } else { Failure::Soft }
    }

    /// The claims that a pairing makes, each with its operand and the position in it.
    pub fn claims<'s>(
        &'s self,
        segment: SegmentId,
        ids: [UseId; 2],
        pairing: &'s [[Range<usize>; 2]],
    ) -> impl Iterator<Item = (Claim, usize, usize)> + 's {
        let inputs = [0, 1].map(|side| self.sides[side].inputs(ids[side]));
        pairing
            .iter()
            .enumerate()
            .flat_map(move |(operand, [expected, actual])| {
                let actual = inputs[1].get(actual.clone()).unwrap_or_default();
                inputs[0][expected.clone()]
                    .iter()
                    .enumerate()
                    .map(move |(position, &expected)| {
                        let actual = actual.get(position).copied().unwrap_or(Term::Undefined);
                        (
                            Claim {
                                segment,
                                terms: [expected, actual],
                            },
                            operand,
                            position,
                        )
                    })
            })
    }

    /// Operand with operand, by position.
    fn straight(&self, ids: [UseId; 2]) -> Pairing {
        let [before, after] = [0, 1].map(|side| {
            self.sides[side]
                .program
                .ports(self.sides[side].operation(ids[side]).reads)
        });
        if before.is_empty() {
            return (0..self.sides[0].inputs(ids[0]).len())
                .map(|at| [at..at + 1, at..at + 1])
                .collect();
        }
        let pair = |(index, port): (usize, &Port)| match after.get(index) {
            Some(other) => [port.cells.range(), other.cells.range()],
            None if port.role == Role::Covering => [0..0, 0..0],
            None => [port.cells.range(), 0..0],
        };
        before.iter().enumerate().map(pair).collect()
    }

    /// Which inputs to compare, and whether a failure among them may be due to that choice.
    pub fn pairing(&mut self, segment: SegmentId, ids: [UseId; 2]) -> (Pairing, bool) {
        let straight = self.straight(ids);
        let operations = [0, 1].map(|side| self.sides[side].operation(ids[side]));
        let ports = [0, 1].map(|side| self.sides[side].program.ports(operations[side].reads));
        if !ports_align(ports[0], ports[1]) {
            let mut pairing = straight;
            for (port, pair) in ports[0].iter().zip(&mut pairing) {
                match port.role {
                    Role::Fixed(_) => {}
                    Role::Covering => *pair = [0..0, 0..0],
                    Role::Extra => self.find_operand(segment, ids, pair),
                }
            }
            return (pairing, true);
        }
        match operations[0].traits.commutes {
            _ if straight.len() < 2 => (straight, false),
            Commutes::No => (straight, false),
            Commutes::FirstTwo => self.order_operands(segment, ids, straight),
            Commutes::Somehow => {
                let failed = self.probe(segment, ids, &straight, 1).err();
                let mut swaps = (0..straight.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
                let explained = |(i, j)| {
                    self.probe(segment, ids, &swapped(&straight, i, j), 1) != Err(Failure::Firm)
                };
                let doubt = failed.is_some() && swaps.any(explained);
                (straight, doubt)
            }
        }
    }

    fn find_operand(&mut self, segment: SegmentId, ids: [UseId; 2], pair: &mut [Range<usize>; 2]) {
        let (width, total) = (pair[0].len(), self.sides[1].inputs(ids[1]).len());
        let windows = (0..(total + 1).saturating_sub(width)).map(|start| start..start + width);
        let fits = |window: &Range<usize>| {
            self.probe(
                segment,
                ids,
                &[[pair[0].clone(), window.clone()]],
                PROBE_DEPTH,
            )
            .is_ok()
        };
        if let Some(window) = [pair[1].clone()].into_iter().chain(windows).find(fits) {
            pair[1] = window;
        }
    }

    /// Rules one order out, looking only as deep as that takes.
    fn order_operands(
        &mut self,
        segment: SegmentId,
        ids: [UseId; 2],
        straight: Pairing,
    ) -> (Pairing, bool) {
        let repeats = |side: usize| {
            let inputs = self.sides[side].inputs(ids[side]);
            inputs.get(straight[0][side].clone()) == inputs.get(straight[1][side].clone())
        };
        // An equal constant in its place settles it, without a search for the other operand's def.
        let same_constant = |[expected, actual]: &[Range<usize>; 2]| {
            let expected = &self.sides[0].inputs(ids[0])[expected.clone()];
            expected
                .iter()
                .all(|term| matches!(term, Term::Constant(_)))
                && self.sides[1].inputs(ids[1]).get(actual.clone()) == Some(expected)
        };
        if repeats(0) || repeats(1) || straight[..2].iter().any(same_constant) {
            return (straight, false);
        }
        let crossed = swapped(&straight, 0, 1);
        for depth in 0..=PROBE_DEPTH {
            if let Err(failure) = self.probe(segment, ids, &crossed[..2], depth) {
                return (straight, failure == Failure::Soft);
            }
            if let Err(failure) = self.probe(segment, ids, &straight[..2], depth) {
                return (crossed, failure == Failure::Soft);
            }
        }
        (straight, true)
    }

    /// Looks for a failure within `depth` operations. Validation none proves nothing.
    fn probe(
        &mut self,
        segment: SegmentId,
        ids: [UseId; 2],
        pairing: &[[Range<usize>; 2]],
        depth: u32,
    ) -> Result<(), Failure> {
        self.probe_within(segment, ids, pairing, depth, &mut { PROBE_BUDGET })
    }

    fn probe_within(
        &mut self,
        segment: SegmentId,
        ids: [UseId; 2],
        pairing: &[[Range<usize>; 2]],
        depth: u32,
        budget: &mut u32,
    ) -> Result<(), Failure> {
        // Cells travel together, so the first of each operand tells enough.
        let firsts = self
            .claims(segment, ids, pairing)
            .filter(|claim| claim.2 == 0 || pairing.len() == 1);
        // Each claim with the position of the one that it was made for.
        let mut queue: SmallVec<[(Claim, Option<usize>); 16]> =
            firsts.map(|claim| (claim.0, None)).collect();
        let mut marked = SmallVec::<[Claim; 16]>::new();
        let mut next = 0;
        while let Some(&(claim, _)) = queue.get(next).filter(|_| *budget > 0) {
            *budget -= 1;
            let outcome = match (self.advance(claim), self.probed.get(&claim).copied()) {
                (Progress::Vacuous | Progress::Equal, _) => Ok(()),
                (Progress::Unequal(failure), _) | (_, Some(Err(failure))) => Err(failure),
                (_, Some(Ok(known))) if known >= depth => Ok(()),
                (Progress::Earlier, _) if self.assumed.contains(&claim) => Ok(()),
                (Progress::Earlier, _) if self.is_too_early(claim) => Err(Failure::Firm),
                (Progress::Earlier, _) => {
                    self.probed.insert(claim, Ok(depth));
                    marked.push(claim);
                    let preds = self.skeleton[claim.segment].preds.iter();
                    queue.extend(preds.map(|&pred| (self.lift(claim, pred), Some(next))));
                    Ok(())
                }
                (Progress::SameOperation(_), _) if depth == 0 => Ok(()),
                (Progress::SameOperation(ids), _) => {
                    self.probed.insert(claim, Ok(depth));
                    marked.push(claim);
                    self.probe_operation(claim.segment, ids, depth - 1, budget)
                }
            };
            if let Err(failure) = outcome {
                for unfinished in marked {
                    self.probed.remove(&unfinished);
                }
                let causes = std::iter::successors(Some(next), |&at| queue[at].1);
                self.probed
                    .extend(causes.map(|at| (queue[at].0, Err(failure))));
                return Err(failure);
            }
            next += 1;
        }
        Ok(())
    }

    /// Whether an older value stands for the result of an operation that the pass left in place.
    fn is_too_early(&mut self, claim: Claim) -> bool {
        let [expected @ Term::Result(id, _), Term::Top(_)] = claim.terms else {
            return false;
        };
        self.sides[0].applications[id].home == claim.segment
            && !self.sides[0].operation(id).traits.repeatable
            && self.is_settled(0, expected)
    }

    fn probe_operation(
        &mut self,
        segment: SegmentId,
        ids: [UseId; 2],
        depth: u32,
        budget: &mut u32,
    ) -> Result<(), Failure> {
        let (straight, traits) = (self.straight(ids), self.sides[0].operation(ids[0]).traits);
        if traits.commutes == Commutes::Somehow || traits.keeps_unannounced {
            return Ok(());
        }
        match self.probe_within(segment, ids, &straight, depth, budget) {
            Err(first) if traits.commutes == Commutes::FirstTwo && straight.len() > 1 => {
                let second =
                    self.probe_within(segment, ids, &swapped(&straight, 0, 1), depth, budget);
                second.map_err(|second| {
                    if first == second {
                        first
                    } else {
                        Failure::Soft
                    }
                })
            }
            outcome => outcome,
        }
    }
}

fn swapped(pairing: &Pairing, i: usize, j: usize) -> Pairing {
    let mut other = pairing.clone();
    (other[i][1], other[j][1]) = (pairing[j][1].clone(), pairing[i][1].clone());
    other
}
