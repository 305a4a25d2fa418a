//! Operations, which have no meaning: a run makes up their results, or records them as events.

use smallvec::SmallVec;

use super::{Draw, Event, Machine};
use crate::program::{
    Cell, Effect, Home, Kind, Operation, Role, Span, Statement, StatementId, mix, ones,
};
use crate::share::Share;

impl Machine<'_> {
    /// A hash of the operation and the operands of its opcode. An undefined input counts as one
    /// more value, since the result need not depend on it.
    fn digest(&self, operation: &Operation, inputs: &[Cell], thread: usize) -> u64 {
        let (mut hash, mut unordered) = (operation.signature, 0u64);
        for (position, port) in (0..)
            .zip(self.program.ports(operation.reads))
            .filter(|it| it.1.role.is_fixed())
        {
            let shares = inputs[port.cells.range()]
                .iter()
                .map(|&cell| self.share(cell, thread).low(self.cell_bits));
            let operand = shares.fold(0, |hash, share| {
                mix(hash, share.bits | share.undefined << 32)
            });
            match operation.traits.symmetric.unbounded_shr(position) & 1 {
                1 => unordered = unordered.wrapping_add(operand),
                _ => hash = mix(hash, operand),
            }
        }
        mix(
            mix(hash, unordered),
            if operation.kind == Kind::Load {
                self.changes
            } else {
                0
            },
        )
    }

    /// A scalar result of vector inputs depends on all active threads.
    pub(super) fn make_up(&mut self, statement: &Statement, operation: &Operation) {
        let (program, bits) = (self.program, self.cell_bits);
        let inputs = program.list(statement.inputs);
        let seeds: SmallVec<[u64; 4]> = (0..self.threads)
            .map(|t| self.digest(operation, inputs, t))
            .collect();
        let common = match inputs.iter().any(|&cell| program.cells[cell].vector) {
            true => (0..self.threads)
                .filter(|&t| self.is_active(t))
                .fold(0, |all, t| mix(all, seeds[t])),
            false => seeds[0],
        };
        let is_spare = |cell: Cell| program.cells[cell].home == Home::Temporary;
        for (cell, key, low) in program.output_keys(statement, operation) {
            let own = program.cells[cell].vector || is_spare(cell);
            self.write(cell, |this, thread| {
                let seed = if own { seeds[thread] } else { common };
                Share::defined(this.inputs.noise(mix(seed, key.into())) >> low).low(bits)
            });
        }
    }

    /// A hash of the undefined vector inputs that a made-up scalar result depends on, if there are any.
    pub fn wave_gaps(&self, statement: &Statement) -> Option<u64> {
        let program = self.program;
        let is_scalar = |&cell: &Cell| {
            !program.cells[cell].vector && program.cells[cell].home != Home::Temporary
        };
        statement.operation()?;
        if !program.list(statement.outputs).iter().any(is_scalar) {
            return None;
        }
        let inputs = program.list(statement.inputs).iter();
        let vectors = inputs.filter(|&&cell| program.cells[cell].vector);
        let shares = vectors.flat_map(|&cell| {
            let active = (0..self.threads).filter(|&thread| self.is_active(thread));
            active.map(move |thread| (thread, self.share(cell, thread).low(self.cell_bits)))
        });
        shares
            .filter(|(_, share)| share.undefined != 0)
            .map(|(thread, share)| mix(thread as u64, share.undefined))
            .reduce(u64::wrapping_add)
    }

    pub(super) fn effect(&mut self, id: StatementId, operation: &Operation) {
        if operation.traits.per_thread && self.active == 0 {
            return;
        }
        let (program, bits) = (self.program, self.cell_bits);
        let (statement, start) = (&program.statements[id], self.trace.shares.len());
        for &cell in program.list(statement.inputs) {
            let shares = &self.cells[cell.index() * self.threads..][..self.threads];
            self.trace
                .shares
                .extend(shares.iter().map(|share| share.low(bits)));
        }
        let shares = Span::new(start..self.trace.shares.len());
        self.trace.events.push(Event {
            statement: id,
            time: self.time,
            active: self.active,
            shares,
        });
        self.effects += 1;
        let is_store = operation.kind == Kind::Store;
        if operation.traits.sees_memory || is_store {
            self.memory.interval += 1;
            self.trace.interval_ends.push(self.time);
        }
        if operation.traits.changes_memory || is_store {
            self.changes += 1 << 32;
            if self.inputs.calls_write() && operation.kind != Kind::Effect(Effect::Other) {
                self.memory.scribble();
            }
        }
        if operation.kind == Kind::Effect(Effect::Call) {
            let stack_pointer = self.joined(&program.stack_pointer).bits;
            self.memory
                .forget_beyond(stack_pointer >> self.wave_shift.unwrap_or(0));
        }
        // The inputs are compared where they are observed, so the results need not depend on them.
        let seed = mix(operation.signature, self.effects);
        let by_register = program
            .ports(operation.writes)
            .iter()
            .any(|it| matches!(it.role, Role::Register { .. }));
        for (cell, key, low) in program.output_keys(statement, operation) {
            let info = program.cells[cell];
            let (key, low) = match info.home {
                Home::Physical(cell) if by_register && key >> 31 == 1 => {
                    self.layouts.number_of(cell)
                }
                _ => (key.into(), low),
            };
            if self.inputs.has_pins() {
                let (key, low) = (mix(seed, key), low as u8);
                let value = self.inputs.argument(key);
                self.draws.push((cell, Draw { key, value, low }));
            }
            let per_thread =
                info.vector || operation.traits.per_thread && info.home == Home::Temporary;
            self.write(cell, |this, thread| {
                let key = mix(seed, key).wrapping_add(if per_thread { thread as u64 } else { 0 });
                Share::defined(this.inputs.argument(key) >> low & ones(bits))
            });
        }
    }
}
