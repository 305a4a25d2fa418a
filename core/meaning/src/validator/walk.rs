//! Runs one program on terms, from node to node.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::facts::{Facts, Known};
use super::memory::{Places, Store};
use super::terms::{Args, Head, Term, Terms};
use crate::program::{
    Access, Action, Cell, Home, Kind, NodeId, Operation, Primitive, Program, Span, Statement,
    StatementId,
};

/// What the walks of both programs share.
pub struct World {
    pub terms: Terms,
    pub facts: Facts,
    pub places: Places,
    /// For each program, the statement that first computed each node.
    pub origins: [FxHashMap<u32, StatementId>; 2],
    /// Whether either program writes `$exec`.
    pub diverges: bool,
    pub narrow_wave: bool,
    /// Whether a write to a vector cell changes it only for the active threads.
    pub masked: bool,
    /// How many more statements may be run.
    pub fuel: usize,
}

/// Where a walk is.
#[derive(Clone, Copy)]
pub struct Position {
    pub visit: u32,
    /// The number of its first effect, among those of all legs.
    pub first_effect: u32,
    /// The facts that may decide selections.
    pub known: Known,
}

pub struct Event {
    pub statement: StatementId,
    pub inputs: Span,
    /// How many of the walk's stores come before it.
    pub stores: usize,
    /// The active threads, where they are followed.
    pub mask: Option<Term>,
}

pub struct Walk<'a> {
    pub program: &'a Program,
    side: usize,
    pub cells: IndexVec<Cell, Term>,
    pub memory: Term,
    pub nodes: Vec<NodeId>,
    pub events: Vec<Event>,
    /// The inputs of all events.
    pub inputs: Vec<Term>,
    pub stores: Vec<Store>,
    scratch: Vec<Term>,
}

impl<'a> Walk<'a> {
    /// At the entry of the function.
    pub fn new(program: &'a Program, side: usize, world: &mut World) -> Self {
        let terms = &mut world.terms;
        let absent = &program.exec[if world.narrow_wave {
            program.exec.len() / 2
        } else {
            program.exec.len()
        }..];
        let cells = program
            .cells
            .iter_enumerated()
            .map(|(cell, info)| match info.home {
                _ if absent.contains(&cell) => terms.constant(0, info.bits),
                Home::Constant(value) => terms.constant(value, info.bits),
                Home::Symbol(symbol) => terms.make(Head::Symbol(symbol), 64, &[]),
                Home::Physical(bits) => terms.make(Head::Input(bits), info.bits, &[]),
                _ => Term::undefined(program.cell_bits as u8),
            });
        Self {
            program,
            side,
            cells: cells.collect(),
            memory: terms.make(Head::Memory, 1, &[]),
            nodes: Vec::new(),
            events: Vec::new(),
            inputs: Vec::new(),
            stores: Vec::new(),
            scratch: Vec::new(),
        }
    }

    pub fn restart(&mut self, live: &[Cell], values: &[Term], memory: Term) {
        live.iter()
            .zip(values)
            .for_each(|(&cell, &value)| self.cells[cell] = value);
        self.memory = memory;
        self.nodes.clear();
        self.events.clear();
        self.inputs.clear();
        self.stores.clear();
    }

    pub fn exec(&self, terms: &mut Terms) -> Term {
        terms.concat(
            &self
                .program
                .exec
                .iter()
                .map(|&cell| self.cells[cell])
                .collect::<Args>(),
        )
    }

    /// An active thread sees what was written while the same threads were active.
    #[inline]
    fn read(&self, world: &mut World, cell: Cell, mask: Option<Term>) -> Term {
        let term = self.cells[cell];
        match mask {
            Some(mask)
                if world.terms.whole_head(term) == Some(Head::Masked)
                    && world.terms.args(term)[0] == mask =>
            {
                world.terms.args(term)[1]
            }
            _ => term,
        }
    }

    #[inline]
    fn write(&mut self, world: &mut World, cell: Cell, term: Term, mask: Option<Term>) {
        self.cells[cell] = match mask {
            Some(mask) if self.program.cells[cell].vector => {
                world
                    .terms
                    .rebuilt(Head::Masked, term.bits, &[mask, term, self.cells[cell]])
            }
            _ => term,
        };
    }

    pub fn run(&mut self, world: &mut World, node: NodeId, position: Position) -> Option<()> {
        let program = self.program;
        world.fuel = world
            .fuel
            .checked_sub(program.nodes[node].statements.len() + 1)?;
        self.nodes.push(node);
        let mut mask = world.masked.then(|| self.exec(&mut world.terms));
        for id in program.nodes[node].statement_ids() {
            let statement = &program.statements[id];
            self.step(world, id, position, mask.filter(|_| !statement.whole_wave));
            if world.masked
                && program
                    .list(statement.outputs)
                    .iter()
                    .any(|it| program.exec.contains(it))
            {
                mask = Some(self.exec(&mut world.terms));
            }
        }
        Some(())
    }

    fn step(&mut self, world: &mut World, id: StatementId, position: Position, mask: Option<Term>) {
        let (program, cell_bits) = (self.program, self.program.cell_bits as u8);
        let statement = &program.statements[id];
        let (inputs, outputs) = (
            program.list(statement.inputs),
            program.list(statement.outputs),
        );
        let mut values = std::mem::take(&mut self.scratch);
        values.clear();
        // An operation that looks at other threads' lanes sees the inactive ones too.
        let own_lanes = mask.filter(|_| {
            statement
                .operation()
                .is_none_or(|it| !it.traits.crosses_lanes)
        });
        values.extend(inputs.iter().map(|&cell| self.read(world, cell, own_lanes)));
        match statement.action {
            Action::Move(cuts) => {
                for (value, cut) in values.iter_mut().zip(program.cuts(cuts)) {
                    *value = world.terms.slice(*value, cut.low, cut.bits);
                }
                for (&cell, &value) in outputs.iter().zip(&values) {
                    self.write(world, cell, value, mask);
                }
            }
            Action::Clear(_) if self.side == 1 && statement.only_waives() => {}
            Action::Clear(_) => outputs
                .iter()
                .for_each(|&cell| self.write(world, cell, Term::undefined(cell_bits), mask)),
            Action::Compute(primitive, bits) => {
                let result = self.compute(world, primitive, bits, &mut values, position.known);
                if !matches!(primitive, Primitive::Gather(_))
                    && !values.iter().any(|it| it.id == result.id)
                {
                    world.origins[self.side].entry(result.id).or_insert(id);
                }
                self.write(world, outputs[0], result, mask);
            }
            Action::Load(access) => {
                let address = world.terms.slice(values[0], 0, access.address_bits);
                let runs = self.threads(world, &access);
                let result = world.places.load(
                    &mut world.terms,
                    self.memory,
                    address,
                    &access,
                    runs,
                    self.side,
                );
                for part in world
                    .terms
                    .parts(result)
                    .into_iter()
                    .filter(|&it| matches!(world.terms.head(it), Head::Load { .. }))
                {
                    world.origins[self.side].entry(part.id).or_insert(id);
                }
                self.write(world, outputs[0], result, mask);
            }
            Action::Store(access) => self.store(world, &access, &values, position.known),
            Action::Apply(ref operation) => match operation.kind {
                Kind::Effect(_) => self.effect(world, id, operation, &values, position, mask),
                _ => self.operation(world, id, operation, &values, mask),
            },
        }
        self.scratch = values;
    }

    fn compute(
        &self,
        world: &mut World,
        primitive: Primitive,
        bits: u8,
        values: &mut [Term],
        known: Known,
    ) -> Term {
        let terms = &mut world.terms;
        let mut input = |index: usize, bits| terms.slice(values[index], 0, bits);
        let (head, bits, args): (_, _, &[Term]) = match primitive {
            Primitive::Gather(cuts) => {
                for (value, cut) in values.iter_mut().zip(self.program.cuts(cuts)) {
                    *value = terms.slice(*value, cut.low, cut.bits);
                }
                return terms.concat(values);
            }
            Primitive::SignExtend(from) => {
                let value = input(0, from);
                return terms.sign_extend(value, bits);
            }
            Primitive::Select => {
                let [condition, yes, no] = [input(0, 1), input(1, bits), input(2, bits)];
                return match world.facts.truth(terms, known, condition) {
                    Some(truth) => [no, yes][usize::from(truth)],
                    None => terms.select(condition, yes, no),
                };
            }
            Primitive::Unary(unary) => (Head::Unary(unary), bits, &[input(0, bits)]),
            Primitive::Binary(binary) => (
                Head::Binary(binary),
                bits,
                &[input(0, bits), input(1, bits)],
            ),
            Primitive::Ballot => (Head::Ballot, bits, &[input(0, 1), input(1, bits)]),
            Primitive::ThreadBit => {
                // An active thread finds its own vote in a ballot that it took part in.
                let (votes, exec) = (input(0, bits), self.exec(terms));
                if terms.whole_head(votes) == Some(Head::Ballot)
                    && (!world.masked || terms.slice(exec, 0, bits) == terms.args(votes)[1])
                {
                    return terms.args(votes)[0];
                }
                (Head::ThreadBit, 1, &[votes])
            }
            Primitive::FirstActive => (Head::FirstActive, bits, &[input(0, bits), input(1, 64)]),
            Primitive::WriteLane(lane) => (
                Head::WriteLane(lane),
                bits,
                &[input(0, bits), input(1, bits)],
            ),
            Primitive::ReadLane { lane, .. } => (Head::ReadLane(lane), bits, &[input(0, bits)]),
            Primitive::Scramble => (Head::Scramble, bits, &[input(0, bits)]),
        };
        terms.rebuilt(head, bits, args)
    }

    /// Who makes an access: a mask of threads, or all.
    fn threads(&self, world: &mut World, access: &Access) -> Term {
        match access.per_thread && world.diverges {
            true => self.exec(&mut world.terms),
            false => Term::TRUE,
        }
    }

    fn store(&mut self, world: &mut World, access: &Access, values: &[Term], known: Known) {
        let runs = match values.get(2) {
            Some(&condition) => world.terms.slice(condition, 0, 1),
            None => self.threads(world, access),
        };
        let runs = match Some(runs)
            .filter(|it| it.bits == 1)
            .and_then(|it| world.facts.truth(&world.terms, known, it))
        {
            Some(false) => return,
            Some(true) => Term::TRUE,
            None => runs,
        };
        let terms = &mut world.terms;
        let (address, value) = (
            terms.slice(values[0], 0, access.address_bits),
            terms.slice(values[1], 0, 8 * access.bytes),
        );
        let store = Store::at(terms, address, access, value, runs);
        self.record(world, store);
    }

    fn record(&mut self, world: &mut World, store: Store) {
        self.memory = world.places.store(&mut world.terms, self.memory, &store);
        self.stores.push(store);
    }

    fn operation(
        &mut self,
        world: &mut World,
        id: StatementId,
        operation: &Operation,
        values: &[Term],
        mask: Option<Term>,
    ) {
        let (program, terms) = (self.program, &mut world.terms);
        let memory = if operation.kind == Kind::Pure {
            terms.make(Head::Frozen, 1, &[])
        } else {
            self.memory
        };
        let (mut args, mut extras) = (Args::from_slice(&[memory; 2]), Args::new());
        for port in program.ports(operation.reads) {
            let operand = terms.pack(&values[port.cells.range()]);
            if port.role.is_fixed() {
                &mut args
            } else {
                &mut extras
            }
            .push(operand);
        }
        args[1] = terms.make(Head::List, 1, &extras);
        let (signature, symmetric) = (operation.signature, operation.traits.symmetric);
        let node = terms.rebuilt(
            Head::Operation {
                signature,
                symmetric,
            },
            1,
            &args,
        );
        world.origins[self.side].entry(node.id).or_insert(id);
        if operation.kind != Kind::Pure {
            world.places.note(node, operation.traits.alias, self.side);
        }
        if operation.traits.raises {
            self.stores.push(Store::exception(node));
        }
        if operation.kind == Kind::Store {
            self.record(world, Store::somewhere(node, operation.traits.alias));
        }
        self.results(
            world,
            &program.statements[id],
            operation,
            mask,
            |terms, key| terms.make(Head::Output(key), 64, &[node]),
        );
    }

    fn results(
        &mut self,
        world: &mut World,
        statement: &Statement,
        operation: &Operation,
        mask: Option<Term>,
        number: impl Fn(&mut Terms, u32) -> Term,
    ) {
        let (program, mut last) = (self.program, None);
        for (cell, key, low) in program.output_keys(statement, operation) {
            let known = last.filter(|it: &(u32, Term)| it.0 == key);
            let (_, whole) =
                *last.insert(known.unwrap_or_else(|| (key, number(&mut world.terms, key))));
            let term = Term {
                low: low as u8,
                bits: program.cell_bits as u8,
                ..whole
            };
            self.write(world, cell, term, mask);
        }
    }

    fn effect(
        &mut self,
        world: &mut World,
        id: StatementId,
        operation: &Operation,
        values: &[Term],
        position: Position,
        mask: Option<Term>,
    ) {
        let (visit, effect) = (
            position.visit,
            position.first_effect + self.events.len() as u32,
        );
        let start = self.inputs.len();
        self.inputs.extend_from_slice(values);
        self.events.push(Event {
            statement: id,
            inputs: Span::new(start..self.inputs.len()),
            stores: self.stores.len(),
            mask,
        });
        if operation.traits.changes_memory {
            let clobbered = world.terms.make(Head::Clobbered { visit, effect }, 1, &[]);
            world.places.note_clobber(clobbered, self.memory, self.side);
            self.memory = clobbered;
        }
        let statement = &self.program.statements[id];
        self.results(world, statement, operation, mask, |terms, key| {
            terms.make(Head::Result { visit, effect, key }, 64, &[])
        });
    }
}
