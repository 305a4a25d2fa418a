//! Runs one program on one input, and records what it observes.

mod operations;

use rustc_hash::FxHashSet;

use super::explorer::{Explorer, Site};
use super::inputs::{Inputs, STACK, WAVE_STACK, address_of};
use super::lanes::Lanes;
use super::memory::{Memory, Stored};
use crate::Pair;
use crate::frame::Stage;
use crate::lower::Layouts;
use crate::program::{
    Access, Action, Cause, Cell, Cut, ENTRY, Home, Kind, NodeId, Primitive, Program, Span,
    StatementId, UNDEFINED,
};
use crate::reorder::AccessKey;
use crate::rows::Binary;
use crate::share::Share;

/// How many threads play a wave.
const THREADS: usize = 4;
/// Each node that a run enters for the first time adds this much fuel for each of its statements.
const FUEL_PER_STATEMENT: u32 = 16;

/// How many statements have run before.
pub type Time = u32;

#[derive(Debug, Default)]
pub struct Trace {
    pub events: Vec<Event>,
    /// The inputs of all events, each for all threads.
    pub shares: Vec<Share>,
    pub threads: usize,
    /// Sorted by interval, place and time.
    pub stores: Vec<Stored>,
    /// When each interval of stores ended.
    pub interval_ends: Vec<Time>,
    pub decisions: Vec<Decision>,
    /// One for each node.
    pub visited: Vec<bool>,
    pub end: RunEnd,
    pub breaks_promise: bool,
    pub meetings: FxHashSet<[AccessKey; 2]>,
    /// It ends in a block that no run may reach.
    pub is_unreachable: bool,
    pub length: Time,
}

#[derive(Debug)]
pub struct Event {
    pub statement: StatementId,
    pub time: Time,
    pub active: u8,
    pub shares: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Decision {
    pub node: NodeId,
    pub time: Time,
    /// What the condition says, which a script may overrule.
    pub choice: u32,
    /// The condition was undefined.
    pub guessed: bool,
    /// The run went where the condition says.
    pub is_obeyed: bool,
}

/// Who picks the way at a fork.
#[derive(Clone, Copy)]
pub enum Steering<'a> {
    /// The condition. Where these decisions of another run had to guess, this run takes the same.
    Free(&'a [Decision]),
    /// The nodes to pass through, whatever the conditions say. All threads stay active.
    Route(&'a [NodeId]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunEnd {
    #[default]
    Finished,
    OutOfFuel,
    /// It stores to an undefined address, or makes `$exec` undefined, because of `cell`.
    Stuck {
        statement: StatementId,
        time: Time,
        cell: Cell,
        thread: usize,
    },
    /// An instruction whose meaning is not known writes `$exec`, or a lane depends on which threads play.
    UnknownThreads,
}

/// The part of an input that starts at bit `low`.
#[derive(Clone, Copy)]
pub struct Draw {
    pub key: u64,
    pub value: u64,
    pub low: u8,
}

/// Sees a run from inside.
pub trait Watcher {
    fn started(&mut self, _machine: &Machine) {}
    fn entered(&mut self, _node: NodeId) {}
    fn has_seen_enough(&self) -> bool {
        false
    }
    fn stepping(&mut self, _statement: StatementId, _machine: &Machine) {}
    /// `writers` are the threads that were active before the statement.
    fn stepped(&mut self, _statement: StatementId, _writers: u8, _machine: &Machine) {}
}

impl Watcher for () {}

pub struct Machine<'a> {
    program: &'a Program,
    layouts: &'a Layouts,
    /// Whether it is the second program of the comparison.
    second: bool,
    waives: bool,
    inputs: Inputs<'a>,
    steering: Steering<'a>,
    explorer: Option<&'a mut Explorer>,
    /// For each cell, the share of each thread. In a scalar cell they are equal.
    cells: Vec<Share>,
    /// A target without waves has one.
    threads: usize,
    /// The number of each in the wave.
    lanes: [u8; THREADS],
    /// One bit for each thread.
    active: u8,
    /// Those for which the current statement writes vector cells.
    writers: u8,
    tables: Lanes,
    /// By how much a wave's stack pointer is shifted.
    wave_shift: Option<u32>,
    cell_bits: u8,
    memory: Memory<'a>,
    /// Grows whenever what uninterpreted loads see may have changed.
    changes: u64,
    effects: u64,
    time: Time,
    scratch: Vec<Share>,
    /// The cells that the start or the last operation filled from inputs, if those may be pinned.
    draws: Vec<(Cell, Draw)>,
    trace: Trace,
}

fn mask_of(lanes: [u8; THREADS], threads: u8) -> u64 {
    (0..THREADS).fold(0, |mask, t| mask | u64::from(threads >> t & 1) << lanes[t])
}

fn threads_of(lanes: [u8; THREADS], mask: u64) -> u8 {
    (0..THREADS).fold(0, |threads, t| {
        threads | ((mask >> lanes[t] & 1) as u8) << t
    })
}

impl<'a> Machine<'a> {
    pub fn new(
        pair: &'a Pair<'a>,
        side: usize,
        inputs: Inputs<'a>,
        steering: Steering<'a>,
    ) -> Self {
        let (program, layouts) = (pair.programs[side], pair.layouts);
        let threads = if program.exec.is_empty() { 1 } else { THREADS };
        let cell_bits = program.cell_bits as u8;
        let (mut cells, mut draws) = (
            Vec::with_capacity(program.cells.len() * threads),
            Vec::new(),
        );
        for (cell, info) in program.cells.iter_enumerated() {
            cells.extend((0..threads).map(|thread| match info.home {
                Home::Constant(value) => Share::defined(value),
                Home::Symbol(symbol) => Share::defined(address_of(symbol)),
                Home::Physical(bits) => {
                    let (key, low) = layouts.number_of(bits);
                    let thread = if info.vector { thread as u64 } else { 0 };
                    let value = inputs.argument(key | thread << 16);
                    if inputs.has_pins() && !program.stack_pointer.contains(&cell) {
                        draws.push((
                            cell,
                            Draw {
                                key,
                                value,
                                low: low as u8,
                            },
                        ));
                    }
                    Share::defined(value >> low).low(cell_bits)
                }
                _ => Share::unknown(if cell == UNDEFINED { 64 } else { cell_bits }),
            }));
        }
        let wave_shift = pair.frames.settings[0].wave_shift;
        let mut memory = Memory::default();
        memory.grows_up = wave_shift.is_some();
        memory.has_only_objects = pair.frames.settings[side].stage == Stage::Promised;
        memory.public =
            (pair.frames.settings[0].stage != Stage::Same).then_some(&pair.frames.public[..]);
        let mut machine = Self {
            program,
            layouts,
            second: side == 1,
            waives: side == 0 || pair.frames.waives_on_both_sides,
            inputs,
            steering,
            explorer: None,
            cells,
            threads,
            lanes: inputs.lanes(),
            active: if threads == 1 { 1 } else { inputs.threads() },
            writers: u8::MAX,
            tables: Lanes::default(),
            wave_shift,
            cell_bits,
            memory,
            changes: 0,
            effects: 0,
            time: 0,
            scratch: Vec::new(),
            draws,
            trace: Trace {
                threads,
                visited: vec![false; program.nodes.len()],
                ..Trace::default()
            },
        };
        for (cells, value) in [
            (&program.exec[..], mask_of(machine.lanes, machine.active)),
            (
                &program.stack_pointer[..],
                wave_shift.map_or(STACK, |shift| WAVE_STACK << shift),
            ),
        ] {
            for (position, &cell) in (0..).zip(cells) {
                let share = Share::defined(value.unbounded_shr(position * program.cell_bits))
                    .low(cell_bits);
                machine.write(cell, |_, _| share);
            }
        }
        machine
    }

    pub fn led_by(self, explorer: &'a mut Explorer) -> Self {
        explorer.start(self.second.into());
        Self {
            explorer: Some(explorer),
            ..self
        }
    }

    #[inline]
    pub fn share(&self, cell: Cell, thread: usize) -> Share {
        self.cells[cell.index() * self.threads + thread]
    }

    pub fn draws(&self) -> &[(Cell, Draw)] {
        &self.draws
    }

    pub fn draw_at(&self, access: &Access, address: u64) -> Option<Draw> {
        self.memory.draw_at(&self.inputs, access, address)
    }

    fn joined(&self, cells: &[Cell]) -> Share {
        let parts = (0..)
            .step_by(self.cell_bits.into())
            .zip(cells)
            .take_while(|it| it.0 < 64);
        parts.fold(Share::default(), |low, (at, &cell)| {
            low.with(self.share(cell, 0), at)
        })
    }

    /// Statements and nodes burn fuel.
    pub fn run(mut self, fuel: u32, watcher: &mut impl Watcher) -> Trace {
        watcher.started(&self);
        self.trace.end = self.run_nodes(fuel, watcher).err().unwrap_or_default();
        if self.trace.end == RunEnd::Finished {
            self.trace.interval_ends.push(self.time);
        }
        self.memory
            .stores
            .sort_unstable_by_key(|it| (it.interval, it.place, it.time));
        Trace {
            stores: self.memory.stores,
            breaks_promise: self.memory.breaks_promise,
            meetings: self.memory.meetings,
            length: self.time,
            ..self.trace
        }
    }

    fn run_nodes(&mut self, mut fuel: u32, watcher: &mut impl Watcher) -> Result<(), RunEnd> {
        let mut id = ENTRY;
        for position in 1.. {
            let node = &self.program.nodes[id];
            let cost = node.statements.len() as u32 + 1;
            if !std::mem::replace(&mut self.trace.visited[id.index()], true) {
                fuel = fuel.saturating_add(cost.saturating_mul(FUEL_PER_STATEMENT));
            }
            fuel = fuel.checked_sub(cost).ok_or(RunEnd::OutOfFuel)?;
            watcher.entered(id);
            if watcher.has_seen_enough() {
                return Err(RunEnd::OutOfFuel);
            }
            self.trace.is_unreachable = node.is_unreachable;
            for statement in node.statement_ids() {
                watcher.stepping(statement, self);
                self.draws.clear();
                let outcome = self.step(statement);
                watcher.stepped(statement, self.writers, self);
                outcome?;
                self.time += 1;
            }
            let choice = node
                .condition
                .map_or(0, |(condition, _)| self.decide(id, condition));
            let next = match self.steering {
                Steering::Free(_) => node.targets.get(choice),
                Steering::Route(route) => route.get(position),
            };
            let Some(&next) = next else { break };
            if let Some(decision) = node.condition.and(self.trace.decisions.last_mut()) {
                decision.is_obeyed = node.targets[choice] == next;
            }
            id = next;
        }
        Ok(())
    }

    fn decide(&mut self, node: NodeId, condition: Cell) -> usize {
        let count = self.program.nodes[node].targets.len() as u64;
        let ordinal = self.trace.decisions.len();
        let value = self.share(condition, 0);
        let guessed = value.undefined & if count == 2 { 1 } else { u64::MAX } != 0;
        let follows = matches!(self.steering, Steering::Free(model) if model.get(ordinal).is_some_and(|it| it.guessed));
        let choice = if guessed || follows {
            self.inputs.noise(!ordinal as u64 - 1)
        } else {
            value.bits
        } % count;
        self.trace.decisions.push(Decision {
            node,
            time: self.time,
            choice: choice as u32,
            guessed,
            is_obeyed: true,
        });
        choice as usize
    }

    #[inline]
    fn is_active(&self, thread: usize) -> bool {
        self.active >> thread & 1 == 1
    }

    /// `share` must not read another thread's share of the cell.
    #[inline]
    fn write(&mut self, cell: Cell, share: impl Fn(&Self, usize) -> Share) {
        if self.threads == 1 {
            self.cells[cell.index()] = share(self, 0);
            return;
        }
        let writers = match self.program.cells[cell].vector {
            true => self.writers,
            false => u8::MAX,
        };
        for thread in (0..THREADS).filter(|thread| writers >> thread & 1 == 1) {
            self.cells[cell.index() * THREADS + thread] = share(self, thread);
        }
    }

    fn step(&mut self, id: StatementId) -> Result<(), RunEnd> {
        let (program, bits) = (self.program, self.cell_bits);
        let statement = &program.statements[id];
        let (inputs, outputs) = (
            program.list(statement.inputs),
            program.list(statement.outputs),
        );
        self.writers = if statement.whole_wave {
            u8::MAX
        } else {
            self.active
        };
        match statement.action {
            Action::Move(cuts) => {
                let (cuts, mut moved) = (program.cuts(cuts), std::mem::take(&mut self.scratch));
                moved.clear();
                for (position, &cell) in inputs.iter().enumerate() {
                    let cut = cuts.get(position).copied().unwrap_or(Cut { low: 0, bits });
                    moved.extend((0..self.threads).map(|thread| self.share(cell, thread).cut(cut)));
                }
                for (&cell, shares) in outputs.iter().zip(moved.chunks(self.threads)) {
                    self.write(cell, |_, thread| shares[thread]);
                }
                self.scratch = moved;
            }
            Action::Clear(_) if !self.waives && statement.only_waives() => {}
            Action::Clear(cause) => {
                let spares_vectors = self.second
                    && program.has_waterfall
                    && matches!(cause, Cause::Flags | Cause::NotLiveIn);
                for &cell in outputs
                    .iter()
                    .filter(|&&cell| !spares_vectors || !program.cells[cell].vector)
                {
                    self.write(cell, |_, _| Share::unknown(bits));
                }
            }
            Action::Compute(Primitive::WriteLane(lane), _) => {
                let [value, old] =
                    [inputs[0], inputs[1]].map(|it| self.share(it, self.first_active()));
                let token = self.tables.write(old, lane, value);
                self.write(outputs[0], |_, _| token);
            }
            Action::Compute(Primitive::ReadLane { lane, is_spill }, _) => {
                let value = self.read_lane(inputs[0], lane, is_spill)?;
                self.write(outputs[0], |_, _| value);
            }
            Action::Compute(primitive, width) => {
                self.write(outputs[0], |this, thread| {
                    this.compute(primitive, width, inputs, thread)
                });
                if let Some(site) = self.explorer.as_ref().and_then(|it| it.site(id)) {
                    self.dictate(site, [inputs[0], inputs[1]], width, outputs[0]);
                }
            }
            Action::Load(access) => self.load(&access, inputs[0], outputs[0]),
            Action::Store(access) => self.store(id, &access, inputs)?,
            Action::Apply(ref operation) => match operation.kind {
                Kind::Pure | Kind::Load => self.make_up(statement, operation),
                Kind::Store | Kind::Effect(_) => self.effect(id, operation),
            },
        }
        if program.diverges && outputs.iter().any(|cell| program.exec.contains(cell)) {
            self.update_threads(id)?;
        }
        Ok(())
    }

    #[inline]
    fn compute(&self, primitive: Primitive, width: u8, inputs: &[Cell], thread: usize) -> Share {
        let input = |position: usize| self.share(inputs[position], thread);
        let voters = || match self.steering {
            Steering::Free(_) => input(1),
            Steering::Route(_) => Share::defined(mask_of(self.lanes, self.active)),
        };
        match primitive {
            Primitive::Gather(cuts) => {
                let parts = self.program.cuts(cuts).iter().zip(inputs).rev();
                let add = |high, (&cut, &cell): (&Cut, &Cell)| match cut.bits {
                    64 => self.share(cell, thread),
                    bits => self.share(cell, thread).cut(cut).with(high, bits),
                };
                parts.fold(Share::default(), add)
            }
            Primitive::SignExtend(from) => input(0).sign_extend(from, width),
            Primitive::Unary(unary) => input(0).unary(unary, width),
            Primitive::Binary(binary) => input(0).binary(binary, width, input(1)),
            Primitive::Select => input(0).select(input(1), input(2), width),
            Primitive::Scramble => input(0).scramble(width),
            Primitive::Ballot => {
                let vote =
                    |all: Share, t: usize| all.with(self.share(inputs[0], t).low(1), self.lanes[t]);
                (0..self.threads)
                    .fold(Share::default(), vote)
                    .binary(Binary::And, width, voters())
            }
            Primitive::WriteLane(_) | Primitive::ReadLane { .. } => unreachable!("`step` has them"),
            Primitive::ThreadBit => input(0).cut(Cut {
                low: self.lanes[thread],
                bits: 1,
            }),
            Primitive::FirstActive => match threads_of(self.lanes, voters().bits) {
                0 => Share::unknown(width),
                active => self.share(inputs[0], active.trailing_zeros() as usize),
            },
        }
    }

    fn dictate(&mut self, site: Site, operands: [Cell; 2], width: u8, result: Cell) {
        let voters = if site.per_thread { self.active } else { 1 };
        for thread in (0..self.threads).filter(|thread| voters >> thread & 1 == 1) {
            let [left, right] = operands.map(|it| self.share(it, thread).low(width));
            let explorer = self
                .explorer
                .as_mut()
                .filter(|_| left.undefined | right.undefined == 0);
            if let Some(truth) =
                explorer.and_then(|it| it.outcome(site, thread, [left.bits, right.bits]))
            {
                let own = thread..if site.per_thread {
                    thread + 1
                } else {
                    self.threads
                };
                self.cells[result.index() * self.threads..][own].fill(Share::defined(truth.into()));
            }
        }
    }

    fn first_active(&self) -> usize {
        self.active.trailing_zeros() as usize % THREADS
    }

    fn read_lane(&self, cell: Cell, lane: u8, is_spill: bool) -> Result<Share, RunEnd> {
        let playing = if self.inputs.is_narrow() { 2 } else { THREADS };
        let found = |thread| self.tables.read(self.share(cell, thread), lane);
        match found(self.first_active()) {
            Some(value) if (0..playing).all(|thread| found(thread) == Some(value)) => Ok(value),
            // A write under `$exec` has reached the lane, or has missed it.
            Some(_) => Err(RunEnd::UnknownThreads),
            None if is_spill => Ok(Share::unknown(32u32)),
            None => Ok(self.share(cell, usize::from(lane) % playing)),
        }
    }

    fn stuck(&self, statement: StatementId, cell: Cell, thread: usize) -> RunEnd {
        RunEnd::Stuck {
            statement,
            time: self.time,
            cell,
            thread,
        }
    }

    fn update_threads(&mut self, id: StatementId) -> Result<(), RunEnd> {
        let (program, statement) = (self.program, &self.program.statements[id]);
        if matches!(self.steering, Steering::Route(_)) {
            return Ok(());
        }
        if statement.operation().is_some() {
            return Err(RunEnd::UnknownThreads);
        }
        let mask = self.joined(&program.exec);
        if threads_of(self.lanes, mask.undefined) != 0 {
            let mut sources = program.list(statement.inputs).iter().copied();
            let cell = sources.find(|&cell| self.share(cell, 0).undefined != 0);
            return Err(self.stuck(id, cell.unwrap_or(program.exec[0]), 0));
        }
        self.active = threads_of(self.lanes, mask.bits)
            & if self.inputs.is_narrow() {
                0b11
            } else {
                0b1111
            };
        Ok(())
    }

    fn load(&mut self, access: &Access, address: Cell, result: Cell) {
        let frozen = self.threads > 1 && !access.per_thread;
        let mut shares = [Share::unknown(8 * access.bytes); THREADS];
        for (thread, share) in shares.iter_mut().enumerate().take(self.threads) {
            let address = self.share(address, thread).low(access.address_bits);
            if address.undefined == 0 && (frozen || self.is_active(thread)) {
                *share = self
                    .memory
                    .load(&self.inputs, access, address.bits, thread, frozen);
            }
        }
        self.write(result, |_, thread| shares[thread]);
    }

    fn store(&mut self, id: StatementId, access: &Access, inputs: &[Cell]) -> Result<(), RunEnd> {
        let runs = inputs
            .get(2)
            .map_or(Share::defined(1), |&cell| self.share(cell, 0).low(1));
        if runs.undefined == 1 {
            return Err(self.stuck(id, inputs[2], 0));
        }
        for thread in (0..self.threads).filter(|_| runs.bits == 1) {
            if !access.per_thread || self.is_active(thread) {
                let address = self.share(inputs[0], thread).low(access.address_bits);
                if address.undefined != 0 {
                    return Err(self.stuck(id, inputs[0], thread));
                }
                let value = self.share(inputs[1], thread);
                self.changes += u64::from(self.memory.store(
                    &self.inputs,
                    access,
                    address.bits,
                    thread,
                    value,
                    (id, self.time),
                ));
            }
        }
        Ok(())
    }
}
