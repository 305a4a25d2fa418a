//! Appending steps and nodes.

use mirfuzz_ir::{BlockId, Inst, RegOperand};

use super::Lowerer;
use super::cells::Cells;
use crate::program::{
    ASSERTED_ZERO, Action, Alu, Cause, Cell, Commutes, Home, Kind, Node, NodeId, Operation, Span,
    Statement, Traits, UNDEFINED, fingerprint,
};

/// The condition of a predicated instruction.
#[derive(Clone, Copy)]
pub struct Guard {
    pub condition: Cell,
    /// The truth value on which the instruction runs.
    pub runs_on: bool,
}

impl Operation {
    pub(super) fn plain(kind: Kind, signature: u64, traits: Traits) -> Self {
        Self {
            kind,
            signature,
            traits,
            reads: Span::default(),
            writes: Span::default(),
        }
    }
}

pub fn node_of(block: BlockId) -> NodeId {
    NodeId::new(block.index() + 1)
}

impl Lowerer<'_> {
    pub(super) fn list(&mut self, cells: &[Cell]) -> Span {
        let start = self.program.lists.len();
        self.program.lists.extend_from_slice(cells);
        Span::new(start..self.program.lists.len())
    }

    /// Results for a constant register, or past the end of a slot, go nowhere.
    pub(super) fn step(&mut self, action: Action, outputs: &[Cell], inputs: &[Cell]) {
        let (inputs, outputs) = (self.list(inputs), self.list(outputs));
        for position in outputs.range() {
            let cell = self.program.lists[position];
            if cell <= ASSERTED_ZERO || matches!(self.program.cells[cell].home, Home::Constant(_)) {
                self.program.lists[position] = self.temporary();
            }
            self.program.diverges |= self.program.exec.is_some_and(|exec| exec.contains(&cell));
        }
        self.program.steps.push(Statement {
            at: self.at,
            inputs,
            outputs,
            action,
        });
    }

    /// Cells of `to` for which `from` is too short become undefined.
    pub(super) fn copy(&mut self, to: &[Cell], from: &[Cell]) {
        if to.len() <= from.len() {
            return self.step(Action::Move, to, &from[..to.len()]);
        }
        let mut padded = Cells::from_slice(from);
        padded.resize(to.len(), UNDEFINED);
        self.step(Action::Move, to, &padded);
    }

    pub(super) fn clear(&mut self, cells: &[Cell], cause: Cause) {
        if !cells.is_empty() {
            self.step(Action::Clear(cause), cells, &[]);
        }
    }

    fn compute(&mut self, kind: Kind, traits: Traits, inputs: &[Cell]) -> Cell {
        let result = self.temporary();
        let operation = Operation::plain(kind, fingerprint(kind), traits);
        self.step(Action::Apply(operation), &[result], inputs);
        result
    }

    pub(super) fn alu(&mut self, alu: Alu, inputs: &[Cell]) -> Cell {
        let commutes = if alu.commutes() {
            Commutes::FirstTwo
        } else {
            Commutes::No
        };
        self.compute(
            Kind::Alu(alu),
            Traits {
                commutes,
                ..Traits::default()
            },
            inputs,
        )
    }

    pub(super) fn alu_each(&mut self, alu: Alu, left: &[Cell], right: &[Cell]) -> Cells {
        left.iter()
            .zip(right)
            .map(|(&left, &right)| self.alu(alu, &[left, right]))
            .collect()
    }

    pub(super) fn alu_with(&mut self, alu: Alu, left: Cell, right: u32) -> Cell {
        let right = self.constant(right);
        self.alu(alu, &[left, right])
    }

    /// The value of a symbol: unknown, but the same each time.
    pub(super) fn made_up(&mut self, signature: u64, count: usize) -> Cells {
        let cells = self.temporaries(count);
        let traits = Traits {
            repeatable: true,
            ..Traits::default()
        };
        self.step(
            Action::Apply(Operation::plain(Kind::Opaque, signature, traits)),
            &cells,
            &[],
        );
        cells
    }

    pub(super) fn load(
        &mut self,
        from: [Cell; 2],
        at: i32,
        count: usize,
        invariant: bool,
    ) -> Cells {
        let kind = |word: i32| Kind::Load {
            offset: at.wrapping_add(4 * word),
            invariant,
        };
        let traits = Traits {
            repeatable: invariant,
            ..Traits::default()
        };
        (0..count as i32)
            .map(|word| self.compute(kind(word), traits, &from))
            .collect()
    }

    pub(super) fn store(&mut self, to: [Cell; 2], at: i32, words: &[Cell]) {
        let runs = match self.guard {
            Some(Guard {
                condition,
                runs_on: true,
            }) => condition,
            Some(Guard {
                condition,
                runs_on: false,
            }) => self.alu_with(Alu::Xor, condition, 1),
            None => self.constant(1),
        };
        for (word, &value) in (0..).zip(words) {
            let kind = Kind::Store {
                offset: at.wrapping_add(4 * word),
            };
            let operation = Operation::plain(kind, fingerprint(kind), Traits::default());
            self.step(Action::Apply(operation), &[], &[to[0], to[1], value, runs]);
        }
    }

    /// Writes the result of a real instruction, as far as its predicate lets it. Temporaries
    /// among `values` may not be used afterwards.
    pub(super) fn define(&mut self, inst: &Inst, def: &RegOperand, values: &[Cell]) {
        let (mut to, mut values) = (self.cells(def), Cells::from_slice(values));
        values.resize(to.len(), UNDEFINED);
        to.extend(self.top_half(def));
        if values.len() < to.len() {
            values.resize(to.len(), self.constant(0));
        }
        if let Some(guard) = self.guard {
            values = self.under_guard(inst, def, guard, &values);
        }
        match (&to[..], self.program.steps.last()) {
            // Saves the move from a temporary that was only just computed.
            (&[cell], Some(last))
                if self.program.list(last.outputs) == &values[..]
                    && self.temporaries[..self.temporaries_used].contains(&values[0])
                    && matches!(
                        self.program.cells[cell].home,
                        Home::Virtual(..) | Home::Physical(_)
                    )
                    && self.program.exec.is_none_or(|exec| !exec.contains(&cell)) =>
            {
                self.program.lists[last.outputs.start as usize] = cell;
            }
            _ => self.copy(&to, &values),
        }
    }

    pub(super) fn define_at(&mut self, inst: &Inst, index: usize, values: &[Cell]) -> Option<()> {
        let def = inst
            .reg(index)
            .filter(|def| def.is_def() && !def.is_implicit())?;
        self.define(inst, def, values);
        Some(())
    }

    /// Before allocation, the value that a predicated def keeps is an operand tied to it.
    fn under_guard(&mut self, inst: &Inst, def: &RegOperand, guard: Guard, new: &[Cell]) -> Cells {
        let ties_def = |reg: &&RegOperand| {
            reg.is_implicit() && reg.tied_def.and_then(|at| inst.reg(at.into())) == Some(def)
        };
        let mut old = match inst.uses().find(ties_def) {
            Some(tied) => self.read(tied),
            None => self.cells(def),
        };
        old.resize(new.len(), UNDEFINED);
        let announced: Cells = inst.uses().flat_map(|reg| self.read(reg)).collect();
        let select = |(&new, old)| {
            let traits = Traits {
                keeps_unannounced: !announced.contains(&old),
                ..<_>::default()
            };
            let (yes, no) = if guard.runs_on {
                (new, old)
            } else {
                (old, new)
            };
            self.compute(Kind::Alu(Alu::Select), traits, &[yes, no, guard.condition])
        };
        new.iter().zip(old).map(select).collect()
    }

    pub(super) fn new_node(&mut self) -> NodeId {
        self.program.nodes.push(Node::default())
    }

    /// Ends the current node, and goes on in `next`.
    pub(super) fn leave(&mut self, condition: Option<Cell>, targets: &[NodeId], next: NodeId) {
        let end = self.program.steps.len() as u32;
        let node = &mut self.program.nodes[self.node];
        node.steps.end = end;
        node.condition = condition
            .filter(|_| targets.len() > 1)
            .map(|cell| (cell, self.at));
        node.targets = targets.into();
        self.node = next;
        self.program.nodes[next].steps = Span { start: end, end };
    }
}
