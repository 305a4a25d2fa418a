//! Runs one program on one input, and records what it observes.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::inputs::Inputs;
use super::word::{Share, THREADS, Word, evaluate};
use crate::program::{
    Action, Cause, Cell, Commutes, ENTRY, Effect, Home, Kind, NodeId, Operation, Program, Span,
    Statement, StatementId, mix,
};

/// How many steps have run before.
pub type Time = u32;

#[derive(Debug, Default)]
pub struct Trace {
    pub events: Vec<Event>,
    /// The inputs of all events.
    pub words: Vec<Word>,
    /// Sorted by place, then by time.
    pub stores: Vec<Stored>,
    pub decisions: Vec<Decision>,
    pub end: RunEnd,
}

#[derive(Debug)]
pub struct Event {
    pub step: StatementId,
    pub time: Time,
    pub active: u8,
    pub words: Span,
}

/// Threads have separate memories, as LLVM orders only one thread's accesses. A call starts a
/// new epoch, in which all memory may have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub epoch: u32,
    pub thread: u8,
    pub address: u64,
}

#[derive(Debug)]
pub struct Stored {
    pub place: Place,
    pub step: StatementId,
    pub time: Time,
    pub value: Share,
}

#[derive(Clone, Copy, Debug)]
pub struct Decision {
    pub node: NodeId,
    pub time: Time,
    pub choice: u32,
    /// The condition was undefined.
    pub guessed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunEnd {
    #[default]
    Finished,
    OutOfFuel,
    /// This step stores to an undefined address, or makes `$exec` undefined, because of `cell`.
    Stuck {
        step: StatementId,
        time: Time,
        cell: Cell,
        thread: usize,
    },
    /// An instruction whose meaning is not known writes `$exec`.
    UnknownThreads,
}

/// Sees a run from inside.
pub trait Watcher {
    fn started(&mut self, _machine: &Machine) {}
    fn entered(&mut self, _node: NodeId) {}
    /// `writers` are the threads that were active before the step.
    fn stepped(&mut self, _step: StatementId, _writers: u8, _machine: &Machine) {}
}

impl Watcher for () {}

pub struct Machine<'a> {
    program: &'a Program,
    /// Whether it is the second program of the comparison.
    second: bool,
    inputs: Inputs<'a>,
    pub cells: IndexVec<Cell, Word>,
    /// One bit for each thread. A target without waves has one.
    active: u8,
    threads: usize,
    cell_mask: u32,
    memory: FxHashMap<Place, Share>,
    epoch: u32,
    /// How many effects may have changed the memory that uninterpreted loads see.
    unknown_writes: u64,
    time: Time,
    scratch: Vec<Word>,
    trace: Trace,
}

const ZERO: Word = Word {
    bits: [0; THREADS],
    undefined: [0; THREADS],
};

impl<'a> Machine<'a> {
    pub fn new(programs: [&'a Program; 2], side: usize, inputs: Inputs<'a>) -> Self {
        let program = programs[side];
        let cell_mask = u32::MAX >> (32 - program.cell_bits);
        let initial = program.cells.iter().map(|info| match info.home {
            Home::Constant(value) => Word::uniform(Share::defined(value)),
            Home::Physical(bits) => inputs.register(bits, info.vector, cell_mask),
            _ => Word::UNDEFINED,
        });
        let mut cells: IndexVec<Cell, Word> = initial.collect();
        let active = program.exec.map_or(1, |_| inputs.threads());
        for (half, cell) in program.exec.into_iter().flatten().enumerate() {
            cells[cell] = Word::uniform(Share::defined(u32::from(active) >> (2 * half) & 3));
        }
        Self {
            program,
            second: side == 1,
            inputs,
            cells,
            active,
            threads: program.exec.map_or(1, |_| THREADS),
            cell_mask,
            memory: FxHashMap::default(),
            epoch: 0,
            unknown_writes: 0,
            time: 0,
            scratch: Vec::new(),
            trace: Trace::default(),
        }
    }

    /// Where `model` had to guess a decision, this run takes the same. Steps and nodes burn fuel.
    pub fn run(mut self, fuel: u32, model: &[Decision], watcher: &mut impl Watcher) -> Trace {
        watcher.started(&self);
        self.trace.end = self
            .run_nodes(fuel, model, watcher)
            .err()
            .unwrap_or_default();
        self.trace
            .stores
            .sort_unstable_by_key(|store| (store.place, store.time));
        self.trace
    }

    fn run_nodes(
        &mut self,
        mut fuel: u32,
        model: &[Decision],
        watcher: &mut impl Watcher,
    ) -> Result<(), RunEnd> {
        let mut id = ENTRY;
        loop {
            let node = &self.program.nodes[id];
            fuel = fuel
                .checked_sub(node.steps.len() as u32 + 1)
                .ok_or(RunEnd::OutOfFuel)?;
            watcher.entered(id);
            for step in node.step_ids() {
                let writers = self.active;
                let outcome = self.step(step);
                watcher.stepped(step, writers, self);
                outcome?;
                self.time += 1;
            }
            id = match (&node.targets[..], node.condition) {
                ([], _) => return Ok(()),
                (targets, Some((condition, _))) => targets[self.decide(id, condition, model)],
                (targets, None) => targets[0],
            };
        }
    }

    fn decide(&mut self, node: NodeId, condition: Cell, model: &[Decision]) -> usize {
        let count = self.program.nodes[node].targets.len() as u32;
        let ordinal = self.trace.decisions.len();
        let value = self.cells[condition].share(0);
        let guessed = value.undefined & if count == 2 { 1 } else { u32::MAX } != 0;
        let arbitrary = guessed || model.get(ordinal).is_some_and(|decision| decision.guessed);
        let choice = if arbitrary {
            self.inputs.noise(!ordinal as u64 - 1) as u32
        } else {
            value.bits
        } % count;
        self.trace.decisions.push(Decision {
            node,
            time: self.time,
            choice,
            guessed,
        });
        choice as usize
    }

    #[inline]
    fn write(&mut self, cell: Cell, word: Word) {
        if self.active == 0b1111 || !self.program.cells[cell].vector {
            self.cells[cell] = word;
        } else {
            self.cells[cell].overwrite(&word, self.active);
        }
    }

    #[inline]
    fn is_active(&self, thread: usize) -> bool {
        self.active >> thread & 1 == 1
    }

    fn step(&mut self, id: StatementId) -> Result<(), RunEnd> {
        let program = self.program;
        let step = &program.steps[id];
        let (inputs, outputs) = (program.list(step.inputs), program.list(step.outputs));
        match &step.action {
            Action::Move => {
                if let ([to], [from]) = (outputs, inputs) {
                    self.write(*to, self.cells[*from]);
                } else {
                    self.scratch.clear();
                    self.scratch
                        .extend(inputs.iter().map(|&cell| self.cells[cell]));
                    for (position, &cell) in outputs.iter().enumerate() {
                        self.write(cell, self.scratch[position]);
                    }
                }
            }
            Action::Clear(_) if self.second && step.only_waives() => {}
            Action::Clear(Cause::Flags | Cause::NotLiveIn)
                if self.second && program.has_waterfall =>
            {
                let scalars = outputs.iter().filter(|&&cell| !program.cells[cell].vector);
                scalars.for_each(|&cell| self.write(cell, Word::UNDEFINED));
            }
            Action::Clear(_) => outputs
                .iter()
                .for_each(|&cell| self.write(cell, Word::UNDEFINED)),
            Action::Apply(operation) => self.apply(id, step, operation)?,
        }
        match program.exec {
            Some(exec) if program.diverges && outputs.iter().any(|cell| exec.contains(cell)) => {
                self.update_threads(id, exec)
            }
            _ => Ok(()),
        }
    }

    fn update_threads(&mut self, id: StatementId, exec: [Cell; 2]) -> Result<(), RunEnd> {
        let step = &self.program.steps[id];
        if step.operation().is_some() {
            return Err(RunEnd::UnknownThreads);
        }
        let [low, high] = exec.map(|cell| self.cells[cell].share(0));
        if low.undefined | high.undefined != 0 {
            let mut sources = self.program.list(step.inputs).iter().copied();
            let cell = sources
                .find(|&cell| self.cells[cell].undefined[0] != 0)
                .unwrap_or(exec[0]);
            return Err(RunEnd::Stuck {
                step: id,
                time: self.time,
                cell,
                thread: 0,
            });
        }
        self.active = (low.bits & 3 | (high.bits & 3) << 2) as u8;
        Ok(())
    }

    fn address(&self, halves: &[Cell], offset: i32, thread: usize) -> Result<u64, Cell> {
        let half = |cell: Cell| match self.cells[cell].share(thread) {
            Share { bits, undefined: 0 } => Ok(u64::from(bits)),
            _ => Err(cell),
        };
        let address =
            (half(halves[0])? | half(halves[1])? << 32).wrapping_add_signed(offset.into());
        Ok(if self.threads == 1 {
            address & 0xffff_ffff
        } else {
            address
        })
    }

    fn apply(
        &mut self,
        id: StatementId,
        step: &Statement,
        operation: &Operation,
    ) -> Result<(), RunEnd> {
        let (inputs, outputs) = (
            self.program.list(step.inputs),
            self.program.list(step.outputs),
        );
        match operation.kind {
            Kind::Alu(alu) => {
                let words =
                    [0, 1, 2].map(|at| inputs.get(at).map_or(&ZERO, |&cell| &self.cells[cell]));
                self.write(outputs[0], evaluate(alu, words, self.active));
            }
            Kind::Sum { scale, offset } => self.sum(step, operation, scale, offset),
            Kind::Load { offset, invariant } => {
                let load = |thread: usize| self.load(inputs, offset, invariant, thread);
                let word = if self.threads == 1 {
                    Word::uniform(load(0))
                } else {
                    Word::from_fn(load)
                };
                self.write(outputs[0], word);
            }
            Kind::Store { offset } => self.store(id, inputs, offset)?,
            Kind::Opaque | Kind::OpaqueLoad => {
                let seeds = self.digest(operation, inputs);
                self.make_up(operation, outputs, seeds);
            }
            Kind::Effect(effect) => self.effect(id, operation, effect),
        }
        Ok(())
    }

    /// A byte of the result is defined if those up to it are in each operand.
    fn sum(&mut self, step: &Statement, operation: &Operation, scale: u8, offset: i32) {
        let (mut total, mut defined) = (i64::from(offset) as u64, usize::MAX);
        let ports = self.program.ports(operation.reads).iter().rev();
        for (port, factor) in ports.zip([u64::from(scale), 1]) {
            let bytes = self.program.list(step.inputs)[port.cells.range()].iter();
            let bytes = bytes.map(|&cell| self.cells[cell].share(0));
            defined = defined.min(bytes.clone().take_while(|byte| byte.undefined == 0).count());
            let value = bytes
                .rev()
                .fold(0, |high, byte| high << 8 | u64::from(byte.bits));
            total = total.wrapping_add(value.wrapping_mul(factor));
        }
        let outputs = self
            .program
            .list(step.outputs)
            .iter()
            .zip(total.to_le_bytes());
        for (position, (&cell, byte)) in outputs.enumerate() {
            let share = if position < defined {
                Share::defined(byte.into())
            } else {
                Share::UNDEFINED
            };
            self.write(cell, Word::uniform(share));
        }
    }

    fn load(&self, address: &[Cell], offset: i32, invariant: bool, thread: usize) -> Share {
        let Ok(address) = self.address(address, offset, thread) else {
            return Share::UNDEFINED;
        };
        let place = Place {
            epoch: self.epoch,
            thread: thread as u8,
            address,
        };
        let stored = self.memory.get(&place).filter(|_| !invariant);
        let epoch = if invariant { 0 } else { self.epoch };
        stored
            .copied()
            .unwrap_or_else(|| Share::defined(self.inputs.value(mix(epoch.into(), address))))
    }

    fn store(&mut self, step: StatementId, inputs: &[Cell], offset: i32) -> Result<(), RunEnd> {
        let (time, runs) = (self.time, self.cells[inputs[3]].share(0));
        let stuck = |cell, thread| RunEnd::Stuck {
            step,
            time,
            cell,
            thread,
        };
        if runs.undefined & 1 == 1 {
            return Err(stuck(inputs[3], 0));
        }
        for thread in 0..self.threads {
            if runs.bits & 1 == 1 && self.is_active(thread) {
                let address = self
                    .address(inputs, offset, thread)
                    .map_err(|cell| stuck(cell, thread))?;
                let place = Place {
                    epoch: self.epoch,
                    thread: thread as u8,
                    address,
                };
                let value = self.cells[inputs[2]].share(thread);
                self.memory.insert(place, value);
                self.trace.stores.push(Stored {
                    place,
                    step,
                    time,
                    value,
                });
            }
        }
        Ok(())
    }

    /// A hash of the operation and its inputs for each thread, unless an input is undefined.
    fn digest(&self, operation: &Operation, inputs: &[Cell]) -> [Option<u64>; THREADS] {
        let of_cells = |cells: &[Cell], thread: usize| {
            cells.iter().try_fold(0, |hash, &cell| {
                let share = self.cells[cell].share(thread);
                (share.undefined == 0).then(|| mix(hash, share.bits.into()))
            })
        };
        let of_thread = |thread: usize| {
            let mut ports = self.program.ports(operation.reads);
            let mut hash = self.inputs.noise(operation.signature);
            let mut rest = inputs;
            if let (Commutes::FirstTwo, [a, b, ..]) = (operation.traits.commutes, ports) {
                let [a, b] = [a, b].map(|port| of_cells(&inputs[port.cells.range()], thread));
                hash = mix(hash, a?.wrapping_add(b?));
                (rest, ports) = (&inputs[ports[1].cells.end as usize..], &ports[2..]);
            }
            if operation.kind == Kind::OpaqueLoad {
                hash = mix(hash, self.unknown_writes);
            }
            Some(mix(mix(hash, ports.len() as u64), of_cells(rest, thread)?))
        };
        match inputs.iter().any(|&cell| self.program.cells[cell].vector) {
            true => std::array::from_fn(of_thread),
            false => [of_thread(0); THREADS],
        }
    }

    /// A scalar result depends on all active threads.
    fn make_up(&mut self, operation: &Operation, outputs: &[Cell], seeds: [Option<u64>; THREADS]) {
        let uniform = seeds.iter().all(|&seed| seed == seeds[0]);
        let mut active = (0..THREADS).filter(|&thread| self.is_active(thread));
        let common = if uniform {
            seeds[0]
        } else {
            active.try_fold(0, |all, t| Some(mix(all, seeds[t]?)))
        };
        for (position, &cell) in outputs.iter().enumerate() {
            let key = self.program.output_key(operation, position);
            let share = |seed: Option<u64>| match seed {
                Some(seed) => Share::defined(mix(seed, key.into()) as u32 & self.cell_mask),
                None => Share::UNDEFINED,
            };
            let info = &self.program.cells[cell];
            let word = match !uniform && (info.vector || info.home == Home::Temporary) {
                true => Word::from_fn(|thread| share(seeds[thread])),
                false => Word::uniform(share(common)),
            };
            self.write(cell, word);
        }
    }

    fn effect(&mut self, id: StatementId, operation: &Operation, effect: Effect) {
        if operation.traits.per_thread && self.active == 0 {
            return;
        }
        let step = &self.program.steps[id];
        let start = self.trace.words.len();
        self.trace.words.extend(
            self.program
                .list(step.inputs)
                .iter()
                .map(|&cell| self.cells[cell]),
        );
        let words = Span::new(start..self.trace.words.len());
        self.trace.events.push(Event {
            step: id,
            time: self.time,
            active: self.active,
            words,
        });
        self.unknown_writes += 1;
        if effect == Effect::Call {
            self.epoch += 1;
            self.memory.clear();
        }
        // The inputs are compared where they are observed, so the results need not depend on them.
        let seed = self
            .inputs
            .noise(mix(operation.signature, self.unknown_writes));
        for (position, &cell) in self.program.list(step.outputs).iter().enumerate() {
            let key = mix(seed, self.program.output_key(operation, position).into());
            let vector = self.program.cells[cell].vector;
            let share =
                |t: usize| mix(key, if vector { t as u64 } else { 0 }) as u32 & self.cell_mask;
            self.write(cell, Word::from_fn(|thread| Share::defined(share(thread))));
        }
    }
}
