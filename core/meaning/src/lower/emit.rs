//! Appending statements and nodes.

use mirfuzz_ir::BlockId;
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::Cells;
use crate::frame::Stage;
use crate::program::{
    Action, Cause, Cell, Effect, Home, Kind, MAYBE_ZERO, Node, NodeId, Operation, Port, Primitive,
    Role, Span, Statement, Traits, UNDEFINED, fingerprint,
};
use crate::rows::Binary;

/// The condition of a predicated instruction.
#[derive(Clone, Copy)]
pub struct Guard {
    pub condition: Cell,
    /// The truth value on which the instruction runs.
    pub runs_on: bool,
}

/// The inputs or the outputs of an operation.
#[derive(Default)]
pub struct Side {
    pub cells: Cells,
    pub ports: SmallVec<[Port; 4]>,
}

impl Side {
    pub fn add(&mut self, operand: usize, role: Role, cells: &[Cell]) {
        let start = self.cells.len();
        self.cells.extend_from_slice(cells);
        self.ports.push(Port {
            cells: Span::new(start..self.cells.len()),
            operand: operand as u16,
            role,
        });
    }

    /// An operand that the instruction's text need not have.
    pub fn add_fixed(&mut self, cells: &[Cell]) {
        self.add(u16::MAX.into(), Role::Fixed(0), cells);
    }
}

pub fn node_of(block: BlockId) -> NodeId {
    NodeId::new(block.index() + 1)
}

impl Lowerer<'_> {
    fn list(&mut self, cells: &[Cell]) -> Span {
        let start = self.program.lists.len();
        self.program.lists.extend_from_slice(cells);
        Span::new(start..self.program.lists.len())
    }

    /// Results for a constant register, or past the end of a slot, go nowhere.
    pub(super) fn emit(&mut self, action: Action, outputs: &[Cell], inputs: &[Cell]) {
        let spans = (self.list(inputs), self.list(outputs));
        for (position, &cell) in spans.1.range().zip(outputs) {
            if cell <= MAYBE_ZERO || matches!(self.program.cells[cell].home, Home::Constant(_)) {
                self.program.lists[position] = self.temporary(self.layouts.cell_bits);
            }
            self.program.diverges |= self.program.exec.contains(&cell);
        }
        self.program.statements.push(Statement {
            at: self.at,
            inputs: spans.0,
            outputs: spans.1,
            action,
            whole_wave: self.whole_wave,
        });
        if !self.shadows.is_empty() && self.setting.stage != Stage::Promised {
            let is_real = |&(position, _): &(usize, &Cell)| match action {
                Action::Move(_) => inputs[position] > MAYBE_ZERO,
                Action::Clear(_) => false,
                _ => true,
            };
            let written = outputs.iter().enumerate().filter(is_real);
            let (to, from): (Cells, Cells) = written
                .filter_map(|(_, cell)| Some((*self.shadows.get(cell)?, *cell)))
                .unzip();
            if !to.is_empty() {
                self.copy(&to, &from);
            }
        }
    }

    /// Cells of `to` for which `from` is too short become undefined.
    pub(super) fn copy(&mut self, to: &[Cell], from: &[Cell]) {
        let action = Action::Move(Span::default());
        if to.len() <= from.len() {
            return self.emit(action, to, &from[..to.len()]);
        }
        let mut padded = Cells::from_slice(from);
        padded.resize(to.len(), UNDEFINED);
        self.emit(action, to, &padded);
    }

    pub(super) fn clear(&mut self, cells: &[Cell], cause: Cause) {
        if !cells.is_empty() {
            self.emit(Action::Clear(cause), cells, &[]);
        }
    }

    pub(super) fn compute(&mut self, primitive: Primitive, bits: u32, inputs: &[Cell]) -> Cell {
        let is_test = matches!(primitive, Primitive::Binary(binary) if binary.is_test());
        let result = self.temporary(if is_test || primitive == Primitive::ThreadBit {
            1
        } else {
            bits
        });
        self.emit(Action::Compute(primitive, bits as u8), &[result], inputs);
        result
    }

    pub(super) fn binary(&mut self, binary: Binary, bits: u32, left: Cell, right: Cell) -> Cell {
        self.compute(Primitive::Binary(binary), bits, &[left, right])
    }

    pub(super) fn add_constant(&mut self, value: Cell, constant: i64, bits: u32) -> Cell {
        let constant = self.constant(constant as u64, bits);
        self.binary(Binary::Add, bits, value, constant)
    }

    pub(super) fn apply(
        &mut self,
        kind: Kind,
        signature: u64,
        traits: Traits,
        [reads, writes]: [&Side; 2],
    ) {
        let mut ports = |side: &Side| {
            let start = self.program.ports.len();
            self.program.ports.extend_from_slice(&side.ports);
            Span::new(start..self.program.ports.len())
        };
        let operation = Operation {
            kind,
            signature,
            traits,
            reads: ports(reads),
            writes: ports(writes),
        };
        self.emit(Action::Apply(operation), &writes.cells, &reads.cells);
    }

    /// Applies an operation whose result is `count` new temporaries.
    pub(super) fn result_of(
        &mut self,
        kind: Kind,
        signature: u64,
        traits: Traits,
        reads: &Side,
        count: usize,
    ) -> Cells {
        let mut writes = Side::default();
        writes.add_fixed(&self.temporaries(count));
        self.apply(kind, signature, traits, [reads, &writes]);
        writes.cells
    }

    /// A value that is not known, but is the same each time.
    pub(super) fn made_up(&mut self, signature: u64, count: usize) -> Cells {
        let traits = Traits {
            repeatable: true,
            ..Traits::default()
        };
        self.result_of(Kind::Pure, signature, traits, &Side::default(), count)
    }

    /// An effect that only yields an unknown value, such as whether a call threw.
    pub(super) fn chance(&mut self, name: &str) -> Cell {
        let (kind, reads) = (Kind::Effect(Effect::Other), Side::default());
        let cell = self.result_of(kind, fingerprint(name), Traits::default(), &reads, 1)[0];
        self.compute(Primitive::Scramble, self.layouts.cell_bits, &[cell])
    }

    pub(super) fn new_node(&mut self) -> NodeId {
        self.program.nodes.push(Node::default())
    }

    /// Ends the current node, and goes on in `next`.
    pub(super) fn leave(&mut self, condition: Option<Cell>, targets: &[NodeId], next: NodeId) {
        let end = self.program.statements.len() as u32;
        let node = &mut self.program.nodes[self.node];
        node.statements.end = end;
        node.condition = condition
            .filter(|_| targets.len() > 1)
            .map(|cell| (cell, self.at));
        node.targets = targets.into();
        self.node = next;
        self.program.nodes[next].statements = Span { start: end, end };
    }
}
