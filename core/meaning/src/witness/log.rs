//! The record of one thread's way through a program, from which a witness is told.

use std::cmp::Ordering;

use index_vec::IndexVec;
use mirfuzz_ir::InstRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Difference;
use crate::program::{Cell, NodeId, Program, StatementId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Undefined,
    Number(u64),
    Partly { bits: u64, undefined: u64 },
}

/// Where two programs part.
#[derive(Clone, Debug)]
pub struct Clash {
    pub kind: Difference,
    /// In the first program and in the second. One may lack the observation.
    pub sightings: [Option<Sighting>; 2],
    /// Which of the cells differs.
    pub position: usize,
    pub thread: usize,
    pub is_store: bool,
    /// How the first run's store lies to the second's among calls and fences, if they write one place.
    pub store_order: Ordering,
    /// One run stores there more often than the other.
    pub is_overwritten: bool,
    /// It is a fault only by a convention that the functions need not follow.
    pub is_presumed: bool,
}

impl Clash {
    pub fn new(kind: Difference, sightings: [Option<Sighting>; 2], thread: usize) -> Self {
        Self {
            kind,
            sightings,
            position: 0,
            thread,
            is_store: false,
            store_order: Ordering::Equal,
            is_overwritten: false,
            is_presumed: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub at: InstRef,
    /// How many statements have run before.
    pub time: u32,
    /// Those of the operand.
    pub cells: SmallVec<[Cell; 8]>,
}

#[derive(Default)]
pub struct Log {
    pub initial: IndexVec<Cell, Value>,
    pub nodes: Vec<NodeId>,
    /// Each with the start of its values.
    pub steps: Vec<(StatementId, usize)>,
    /// One for each output; `None` where the thread was not active.
    pub values: Vec<Option<Value>>,
    /// By step, a hash of the undefined inputs of all threads, where a scalar result was made of them.
    pub wave_gaps: FxHashMap<u32, u64>,
}

impl Log {
    pub fn push(&mut self, step: StatementId, values: impl Iterator<Item = Option<Value>>) {
        self.steps.push((step, self.values.len()));
        self.values.extend(values);
    }

    /// What the step at `time` wrote: positions among its outputs, cells and values.
    pub fn writes<'a>(
        &'a self,
        program: &'a Program,
        time: u32,
    ) -> impl DoubleEndedIterator<Item = (usize, Cell, Value)> + 'a {
        let (step, start) = self.steps[time as usize];
        let outputs = program
            .list(program.statements[step].outputs)
            .iter()
            .enumerate();
        outputs.filter_map(move |(at, &cell)| Some((at, cell, self.values[start + at]?)))
    }

    /// When the cell was last written before `time`, and with what.
    pub fn last_write(&self, program: &Program, time: u32, cell: Cell) -> Option<(u32, Value)> {
        (0..time.min(self.steps.len() as u32))
            .rev()
            .find_map(|earlier| {
                let (_, _, value) = self
                    .writes(program, earlier)
                    .rfind(|write| write.1 == cell)?;
                Some((earlier, value))
            })
    }

    pub fn value_before(&self, program: &Program, time: u32, cell: Cell) -> Value {
        self.last_write(program, time, cell)
            .map_or(self.initial[cell], |write| write.1)
    }
}
