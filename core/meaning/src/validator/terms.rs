//! What one program computes in each segment, in terms of what the cells held at its top.

use index_vec::{IndexVec, define_index_type, index_vec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::program::{
    ASSERTED_ZERO, Action, Alu, Cell, Home, Kind, Operation, Program, Span, StatementId, UNDEFINED,
    mix,
};
use crate::skeleton::{FIRST, SegmentId, Skeleton};

define_index_type! {
    /// An operation with its inputs.
    pub struct UseId = u32;
}

/// How many operations deep a term is carried into an earlier segment.
const LIFT_DEPTH: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Undefined,
    AssertedZero,
    Constant(u32),
    /// What a physical cell held when the function was entered.
    Input(Cell),
    /// What the cell holds at the top of the segment.
    Top(Cell),
    /// An output, by position.
    Result(UseId, u16),
    /// A result that is only made in a later segment, and so equals nothing in this one.
    Later(UseId),
}

#[derive(Clone, Copy)]
pub struct Application {
    pub step: StatementId,
    pub inputs: Span,
    /// The segment that has the step.
    pub home: SegmentId,
    /// How many stores and effects come before it there.
    pub effects_before: u32,
}

#[derive(Clone, Copy)]
pub struct Summary {
    /// The cells that it writes, sorted, with their values at its end.
    written: Span,
    pub applications: Span,
    pub condition: Term,
    /// A hash of the order of its loads, stores and effects.
    pub memory_order: u64,
}

pub struct Terms<'a> {
    pub program: &'a Program,
    pub applications: IndexVec<UseId, Application>,
    pub summaries: IndexVec<SegmentId, Summary>,
    inputs: Vec<Term>,
    written: Vec<(Cell, Term)>,
    lifted: FxHashMap<(StatementId, SmallVec<[Term; 4]>), UseId>,
}

fn at_top(program: &Program, segment: SegmentId, cell: Cell) -> Term {
    match program.cells[cell].home {
        _ if cell == UNDEFINED => Term::Undefined,
        _ if cell == ASSERTED_ZERO => Term::AssertedZero,
        Home::Constant(value) => Term::Constant(value),
        _ if segment != FIRST => Term::Top(cell),
        Home::Physical(_) => Term::Input(cell),
        _ => Term::Undefined,
    }
}

impl<'a> Terms<'a> {
    pub fn new(program: &'a Program, skeleton: &Skeleton, side: usize) -> Self {
        let steps = program.steps.len();
        let mut terms = Self {
            program,
            applications: IndexVec::with_capacity(steps),
            summaries: IndexVec::with_capacity(skeleton.len()),
            inputs: Vec::with_capacity(3 * steps),
            written: Vec::with_capacity(3 * steps),
            lifted: FxHashMap::default(),
        };
        let mut current: IndexVec<Cell, Option<Term>> = index_vec![None; program.cells.len()];
        let (mut touched, mut moved) = (Vec::with_capacity(64), SmallVec::<[Term; 32]>::new());
        for (home, segment) in skeleton.iter_enumerated() {
            let first = terms.applications.len();
            let (mut effects_before, mut memory_order) = (0, 0);
            let nodes = segment.nodes[side].iter().map(|&node| &program.nodes[node]);
            for id in nodes.flat_map(|node| node.step_ids()) {
                let step = &program.steps[id];
                if side == 1 && step.only_waives() {
                    continue;
                }
                let read =
                    |&cell: &Cell| current[cell].unwrap_or_else(|| at_top(program, home, cell));
                let inputs = program.list(step.inputs).iter().map(read);
                let application = terms.applications.next_idx();
                let mut absorbed = None;
                match &step.action {
                    Action::Move => {
                        moved.clear();
                        moved.extend(inputs);
                    }
                    Action::Clear(_) => {}
                    Action::Apply(operation) => {
                        let start = terms.inputs.len();
                        terms.inputs.extend(inputs);
                        let inputs = Span::new(start..terms.inputs.len());
                        terms.applications.push(Application {
                            step: id,
                            inputs,
                            home,
                            effects_before,
                        });
                        absorbed = terms.absorbed(application);
                        if absorbed.is_some() {
                            terms.applications.pop();
                        }
                        if operation.kind.is_observed() || operation.kind.reads_memory() {
                            effects_before += u32::from(operation.kind.is_observed());
                            memory_order = mix(memory_order, operation.signature);
                        }
                    }
                }
                for (position, &cell) in program.list(step.outputs).iter().enumerate() {
                    let term = match step.action {
                        Action::Move => moved[position],
                        Action::Clear(_) => Term::Undefined,
                        Action::Apply(_) => {
                            absorbed.unwrap_or(Term::Result(application, position as u16))
                        }
                    };
                    if current[cell].replace(term).is_none() {
                        touched.push(cell);
                    }
                }
            }
            let last = segment.nodes[side].last();
            let condition = last
                .and_then(|&node| program.nodes[node].condition)
                .map(|(cell, _)| cell);
            let condition = condition
                .and_then(|cell| current[cell])
                .unwrap_or(Term::Undefined);
            touched.sort_unstable();
            let start = terms.written.len();
            terms.written.extend(
                touched
                    .drain(..)
                    .filter_map(|cell| Some((cell, current[cell].take()?))),
            );
            terms.summaries.push(Summary {
                written: Span::new(start..terms.written.len()),
                applications: Span::new(first..terms.applications.len()),
                condition,
                memory_order,
            });
        }
        terms
    }

    /// The input that an AND or OR yields as it is: `x & x`, or `x & (x & y)`. AMDGPU's lowering
    /// of control flow removes such operations on masks.
    fn absorbed(&self, id: UseId) -> Option<Term> {
        let kind = self.operation(id).kind;
        let (Kind::Alu(Alu::And | Alu::Or), &[a, b]) = (kind, self.inputs(id)) else {
            return None;
        };
        let absorbs = |outer: Term, other: Term| match outer {
            Term::Result(inner, _) if self.operation(inner).kind == kind => {
                outer == other || self.inputs(inner).contains(&other)
            }
            _ => outer == other,
        };
        let found = [(a, b), (b, a)]
            .into_iter()
            .find(|&(outer, other)| other != Term::Undefined && absorbs(outer, other));
        found
            .filter(|_| self.program.diverges)
            .map(|(outer, _)| outer)
    }

    #[inline]
    pub fn operation(&self, id: UseId) -> &'a Operation {
        let step = &self.program.steps[self.applications[id].step];
        step.operation().expect("only operations are applied")
    }

    #[inline]
    pub fn inputs(&self, id: UseId) -> &[Term] {
        &self.inputs[self.applications[id].inputs.range()]
    }

    pub fn applications_in(&self, segment: SegmentId) -> impl Iterator<Item = UseId> + use<> {
        self.summaries[segment].applications.range().map(UseId::new)
    }

    pub fn observations_in(&self, segment: SegmentId) -> impl Iterator<Item = UseId> {
        self.applications_in(segment)
            .filter(|&id| self.operation(id).kind.is_observed())
    }

    /// A term of a segment, restated for its predecessor `pred`.
    #[inline]
    pub fn lift(&mut self, term: Term, pred: SegmentId) -> Term {
        self.lift_within(term, pred, LIFT_DEPTH)
    }

    fn lift_within(&mut self, term: Term, pred: SegmentId, depth: u32) -> Term {
        match term {
            Term::Top(cell) => {
                let written = &self.written[self.summaries[pred].written.range()];
                match written.binary_search_by_key(&cell, |entry| entry.0) {
                    Ok(found) => written[found].1,
                    Err(_) => at_top(self.program, pred, cell),
                }
            }
            Term::Result(id, position) => {
                let pure = matches!(
                    self.operation(id).kind,
                    Kind::Alu(_)
                        | Kind::Sum { .. }
                        | Kind::Opaque
                        | Kind::Load {
                            invariant: true,
                            ..
                        }
                );
                if !pure || depth == 0 {
                    return Term::Later(id);
                }
                let application = self.applications[id];
                let lift = |at| self.lift_within(self.inputs[at], pred, depth - 1);
                let inputs: SmallVec<[Term; 4]> = application.inputs.range().map(lift).collect();
                let lifted = self
                    .lifted
                    .entry((application.step, inputs))
                    .or_insert_with_key(|key| {
                        let start = self.inputs.len();
                        self.inputs.extend_from_slice(&key.1);
                        let inputs = Span::new(start..self.inputs.len());
                        self.applications.push(Application {
                            inputs,
                            ..application
                        })
                    });
                Term::Result(*lifted, position)
            }
            closed => closed,
        }
    }
}
