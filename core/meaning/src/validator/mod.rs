//! Proves, for all paths and inputs, that every observation reads the values it read before.
//!
//! Both programs are cut into the same segments, and each segment is run on symbols. That leaves
//! *claims*: this term of the second program is whatever that term of the first defines. Stores,
//! effects and branches make the first ones. A claim about two results of one operation passes to
//! their inputs; a claim about what cells hold at the top of a segment passes to its predecessors.
//! A claim that comes round again holds by induction. If none fails, that is the proof.
//!
//! So the pass gives no help, and copies, spills, repeated, hoisted and deleted instructions need
//! no cases of their own. The limits: the skeleton of the control flow and the order of effects must
//! stay, no algebra is known but commuting, and a wave counts as a single thread.

mod matcher;
mod replay;
mod terms;

use std::ops::Range;

use rustc_hash::FxHashSet;

use self::matcher::{Claim, Failure, Matcher, Progress};
use self::terms::{Term, UseId};
use super::program::StatementId;
use super::skeleton::{FIRST, SegmentId, Skeleton};
use super::{Obstacle, Pair, Witness};

/// How many claims there may be for each step of the two programs, and how many more.
const CLAIMS_PER_STEP: usize = 400;
const BASE_CLAIMS: usize = 1 << 18;

pub enum Validation {
    Proof,
    /// On some path, which need not be feasible, one value stands in the place of another.
    Mismatch(Mismatch),
    /// An observation depends on an unknown opcode that was rewritten. Runs can only agree by
    /// missing that observation.
    Rewritten,
    Unknown(Obstacle),
}

/// The operands of two corresponding instructions, or the conditions that end a path.
pub struct Mismatch {
    path: Vec<SegmentId>,
    operands: Option<[(StatementId, Range<usize>); 2]>,
    position: usize,
}

/// Why a claim was made.
#[derive(Clone, Copy)]
enum Origin {
    Condition,
    /// For the claim of this number, at the top of a successor.
    Successor(u32),
    /// For an input of the operations of this number.
    Input {
        operations: u32,
        operand: u16,
        position: u16,
    },
}

struct Goal {
    claim: Claim,
    origin: Origin,
    /// Whether a failure may be due to an earlier choice of operands.
    doubt: bool,
}

/// Two applications whose inputs are compared.
struct Operations {
    segment: SegmentId,
    ids: [UseId; 2],
    /// The claim about their results; effects have none.
    goal: Option<u32>,
}

struct Search<'a> {
    matcher: Matcher<'a>,
    goals: Vec<Goal>,
    operations: Vec<Operations>,
    compared: FxHashSet<(SegmentId, [UseId; 2])>,
}

pub fn validate(pair: &Pair) -> Validation {
    let Some(skeleton) = pair.skeleton() else {
        return Validation::Unknown(Obstacle::ChangedControlFlow);
    };
    let steps = pair.programs[0].steps.len() + pair.programs[1].steps.len();
    let mut search = Search {
        matcher: Matcher::new(pair, skeleton),
        goals: Vec::with_capacity(2 * steps),
        operations: Vec::with_capacity(steps / 2),
        compared: FxHashSet::with_capacity_and_hasher(steps / 2, <_>::default()),
    };
    match search.claim_observations(skeleton) {
        Some(()) => search.run(BASE_CLAIMS + CLAIMS_PER_STEP * steps),
        None => Validation::Unknown(Obstacle::ChangedInstructions),
    }
}

impl Mismatch {
    pub fn witness(&self, pair: &Pair) -> Option<Witness> {
        let (clash, logs) = replay::replay(pair, self)?;
        Some(pair.witness(&clash, &logs, false))
    }
}

impl Search<'_> {
    fn claim_observations(&mut self, skeleton: &Skeleton) -> Option<()> {
        let mut roots = Vec::new();
        for (segment, contents) in skeleton.iter_enumerated() {
            let [before, after] = &self.matcher.sides;
            let mut actual = after.observations_in(segment);
            for b in before.observations_in(segment) {
                let same =
                    |&a: &UseId| after.operation(a).signature == before.operation(b).signature;
                roots.push(Operations {
                    segment,
                    ids: [b, actual.next().filter(same)?],
                    goal: None,
                });
            }
            if actual.next().is_some() {
                return None;
            }
            if contents.forks {
                let terms = [before, after].map(|side| side.summaries[segment].condition);
                let claim = Claim { segment, terms };
                self.goals.push(Goal {
                    claim,
                    origin: Origin::Condition,
                    doubt: false,
                });
            }
        }
        // Two stores alike in all but their operands may have changed places.
        let reordered = |segment: SegmentId| {
            let [b, a] = self
                .matcher
                .sides
                .each_ref()
                .map(|side| side.summaries[segment].memory_order);
            b != a
        };
        let doubts: Vec<bool> = roots.iter().map(|root| reordered(root.segment)).collect();
        roots
            .into_iter()
            .zip(doubts)
            .for_each(|(root, doubt)| self.claim_inputs(root, doubt));
        Some(())
    }

    fn claim_inputs(&mut self, operations: Operations, doubt: bool) {
        let Operations { segment, ids, .. } = operations;
        let (pairing, unsure) = self.matcher.pairing(segment, ids);
        let unannounced = self.matcher.sides[0]
            .operation(ids[0])
            .traits
            .keeps_unannounced;
        let number = self.operations.len() as u32;
        self.operations.push(operations);
        for (claim, operand, position) in self.matcher.claims(segment, ids, &pairing) {
            let origin = Origin::Input {
                operations: number,
                operand: operand as u16,
                position: position as u16,
            };
            self.goals.push(Goal {
                claim,
                origin,
                doubt: doubt || unsure || unannounced,
            });
        }
    }

    fn run(&mut self, budget: usize) -> Validation {
        let (mut observed, mut failed, mut blind) = (false, false, false);
        let exec = self.matcher.sides[0].program.exec;
        let mut number = 0;
        while let Some(&Goal { claim, doubt, .. }) = self.goals.get(number as usize) {
            match self.matcher.advance(claim) {
                Progress::Vacuous => {}
                Progress::Equal => {
                    let is_exec = |cell| exec.is_some_and(|exec| exec.contains(&cell));
                    observed |= !matches!(claim.terms[0], Term::Input(cell) if is_exec(cell));
                }
                Progress::Earlier if self.matcher.assumed.insert(claim) => {
                    for &pred in &self.matcher.skeleton[claim.segment].preds {
                        let claim = self.matcher.lift(claim, pred);
                        self.goals.push(Goal {
                            claim,
                            origin: Origin::Successor(number),
                            doubt,
                        });
                    }
                }
                Progress::Earlier => {}
                Progress::SameOperation(ids) => {
                    observed |= !self.matcher.sides[0]
                        .operation(ids[0])
                        .kind
                        .is_interpreted();
                    if self.compared.insert((claim.segment, ids)) {
                        // If it became a move, what it is paired with is another of its kind.
                        let doubt = doubt || self.matcher.may_be_replaced(ids[0]);
                        self.claim_inputs(
                            Operations {
                                segment: claim.segment,
                                ids,
                                goal: Some(number),
                            },
                            doubt,
                        );
                    }
                }
                Progress::Unequal(Failure::Firm) if !doubt => {
                    return Validation::Mismatch(self.mismatch(number));
                }
                Progress::Unequal(_) => {
                    failed = true;
                    blind |= self.matcher.is_doubtful(claim.terms);
                }
            }
            if self.goals.len() > budget {
                return Validation::Unknown(Obstacle::TooLarge);
            }
            number += 1;
        }
        match (failed, observed) {
            _ if blind => Validation::Rewritten,
            (true, _) => Validation::Unknown(Obstacle::ChangedInstructions),
            (false, true) => Validation::Proof,
            (false, false) => Validation::Unknown(Obstacle::NothingObserved),
        }
    }

    /// Whether the two are the same instruction: in this segment, after equally many of their kind.
    fn correspond(&self, operations: &Operations) -> bool {
        let [before, after] = [0, 1].map(|side| {
            let (terms, id) = (&self.matcher.sides[side], operations.ids[side]);
            let alike =
                |&other: &UseId| terms.operation(other).signature == terms.operation(id).signature;
            terms
                .applications_in(operations.segment)
                .filter(alike)
                .position(|other| other == id)
        });
        operations.goal.is_none() || before.is_some() && before == after
    }

    /// Follows a failed claim back to the first instruction that reads the wrong value.
    fn mismatch(&mut self, mut goal: u32) -> Mismatch {
        let mut path = vec![self.goals[goal as usize].claim.segment];
        while let Some(&last) = path.last().filter(|&&last| last != FIRST) {
            path.push(self.matcher.skeleton[last].preds[0]);
        }
        path.reverse();
        loop {
            match self.goals[goal as usize].origin {
                Origin::Condition => {
                    return Mismatch {
                        path,
                        operands: None,
                        position: 0,
                    };
                }
                Origin::Successor(successor) => {
                    goal = successor;
                    path.push(self.goals[goal as usize].claim.segment);
                }
                Origin::Input {
                    operations,
                    operand,
                    position,
                } => {
                    let operations = &self.operations[operations as usize];
                    if let Some(outer) = operations.goal.filter(|_| !self.correspond(operations)) {
                        goal = outer;
                        continue;
                    }
                    let Operations { segment, ids, .. } = *operations;
                    let ranges = self.matcher.pairing(segment, ids).0[usize::from(operand)].clone();
                    let operands = [0, 1].map(|side| {
                        (
                            self.matcher.sides[side].applications[ids[side]].step,
                            ranges[side].clone(),
                        )
                    });
                    return Mismatch {
                        path,
                        operands: Some(operands),
                        position: position.into(),
                    };
                }
            }
        }
    }
}
