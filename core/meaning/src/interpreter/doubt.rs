//! Decides whether a difference may come from the interpreter's ignorance of an opcode.
//!
//! Each value of a run gets *taints*, which say what it rests on and pass to all that is made of it.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, Function, InstRef, Operand};
use rustc_hash::FxHashMap;

use crate::changes::Changes;
use crate::frame::Stage;
use crate::program::{
    Access, Action, Cell, Effect, Home, Kind, MAYBE_ZERO, Operation, Primitive, Program,
    fingerprint, mix, ones,
};
use crate::witness::{Clash, Log, Sighting, Value};
use crate::{Difference, Pair, PassKind};

/// A result that was made up.
const UNKNOWN: u8 = 1;
/// One that was made up from an undefined input, which the other run may have had defined.
const SHAKY: u8 = 1 << 1;
/// One that any pass may rightly have given otherwise.
const DOUBTFUL: u8 = 1 << 2;
/// One of an operation that the other function lacks.
const REWRITTEN: u8 = 1 << 3;

/// A value that was loaded after a fence. A load may move to there, and not from there.
const FENCED: u8 = 1 << 4;

/// What a difference shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    Fault(Difference),
    Suspicion(Difference),
    Nothing,
}

#[derive(Default)]
struct Taints {
    value: u8,
    /// Of the conditions and masks on the way there.
    path: u8,
    /// Stands for the ways taken at forks whose conditions are only `UNKNOWN`, if the pass ignores
    /// conditions. They matter only if the runs part there, and so are not in `path`.
    guesses: u64,
    /// Of the addresses of the stores.
    places: u8,
}

/// The taints of what was stored to addresses that have none.
struct Chunks {
    values: IndexVec<Cell, Value>,
    taints: FxHashMap<u64, u8>,
    all: u8,
}

impl Chunks {
    fn new(log: &Log) -> Self {
        Self {
            values: log.initial.clone(),
            taints: FxHashMap::default(),
            all: 0,
        }
    }

    /// The numbers of the chunks of eight bytes that an access touches.
    fn of(&self, access: &Access, address: Cell) -> Option<impl Iterator<Item = u64> + use<>> {
        let Value::Number(base) = self.values[address] else {
            return None;
        };
        let (start, mask) = (
            base.wrapping_add(access.offset.into()),
            ones(access.address_bits),
        );
        let ends = [start, start.wrapping_add(u64::from(access.bytes) - 1)];
        Some(ends.into_iter().map(move |it| (it & mask) / 8))
    }
}

/// For each signature, a hash of which inputs were undefined, in the runs of it that had any.
fn gaps(program: &Program, log: &Log) -> (FxHashMap<u64, u64>, Vec<bool>) {
    let (mut values, mut all) = (log.initial.clone(), FxHashMap::<u64, u64>::default());
    let step = |time: u32| {
        let statement = &program.statements[log.steps[time as usize].0];
        let mut has_gap = false;
        if let Some(operation) = statement.operation() {
            let inputs = program.list(statement.inputs);
            for port in program
                .ports(operation.reads)
                .iter()
                .filter(|it| it.role.is_fixed())
            {
                let cells = (1..).zip(&inputs[port.cells.range()]);
                for (position, _) in cells.filter(|it| !matches!(values[*it.1], Value::Number(_))) {
                    let hash = all.entry(operation.signature).or_default();
                    (*hash, has_gap) = (hash.wrapping_add(mix(0, position)), true);
                }
            }
            if let Some(&others) = log.wave_gaps.get(&time) {
                let hash = all.entry(operation.signature).or_default();
                (*hash, has_gap) = (hash.wrapping_add(others), true);
            }
        }
        log.writes(program, time)
            .for_each(|(_, cell, value)| values[cell] = value);
        has_gap
    };
    let has_gaps = (0..log.steps.len() as u32).map(step).collect();
    (all, has_gaps)
}

/// Without a sighting, they are those of the whole run.
fn taints(
    pair: &Pair,
    side: usize,
    log: &Log,
    seen: Option<&Sighting>,
    is_shaky: impl Fn(usize, &Operation) -> bool,
) -> Taints {
    let (program, changes) = (pair.programs[side], pair.changes());
    let mut cells: IndexVec<Cell, u8> = index_vec![0; program.cells.len()];
    cells[MAYBE_ZERO] = DOUBTFUL;
    for (cell, info) in program.cells.iter_enumerated() {
        if matches!(info.home, Home::Symbol(symbol) if changes.is_renamed(symbol)) {
            cells[cell] = DOUBTFUL;
        }
    }
    let (mut taints, mut memory, mut time, mut scratch) = (Taints::default(), 0, 0, Vec::new());
    let mut chunks = Chunks::new(log);
    let end = seen.map_or(log.steps.len(), |seen| seen.time as usize);
    'run: for (position, &node) in log.nodes.iter().enumerate() {
        let node = &program.nodes[node];
        for id in node.statement_ids() {
            let statement = &program.statements[id];
            let (inputs, outputs) = (
                program.list(statement.inputs),
                program.list(statement.outputs),
            );
            let from_inputs = || inputs.iter().fold(0, |all, &cell| all | cells[cell]);
            if time == end {
                taints.path |= match statement.action {
                    // Where it goes, and whether it runs.
                    Action::Store(_) => {
                        cells[inputs[0]] | inputs.get(2).map_or(0, |&runs| cells[runs])
                    }
                    Action::Apply(operation) if seen.is_some() => {
                        observer_taint(&operation, changes)
                    }
                    _ => 0,
                };
                break 'run;
            }
            scratch.clear();
            let taint = match &statement.action {
                Action::Move(_) => {
                    // Such a copy is legal only of a value that all threads share, or is yet to be mended.
                    let loses_threads = |from: Cell, to: Cell| {
                        program.cells[from].vector
                            && !program.cells[to].vector
                            && program.cells[to].home != Home::Temporary
                    };
                    let moves = inputs.iter().zip(outputs);
                    scratch.extend(moves.map(|(&from, &to)| {
                        cells[from] | (u8::from(loses_threads(from, to)) * DOUBTFUL)
                    }));
                    0
                }
                Action::Clear(_) => 0,
                Action::Compute(
                    Primitive::ReadLane {
                        is_spill: false, ..
                    },
                    _,
                ) => DOUBTFUL,
                Action::Compute(..) => from_inputs(),
                Action::Load(access) => {
                    let stored = chunks.of(access, inputs[0]).map_or(chunks.all, |all| {
                        all.fold(0, |sum, it| sum | chunks.taints.get(&it).unwrap_or(&0))
                    });
                    from_inputs() | memory | stored | (u8::from(access.alias.is_bounded) * UNKNOWN)
                }
                Action::Store(access) => {
                    match chunks
                        .of(access, inputs[0])
                        .filter(|_| cells[inputs[0]] == 0)
                    {
                        Some(all) => all
                            .for_each(|it| *chunks.taints.entry(it).or_default() |= from_inputs()),
                        None => memory |= from_inputs(),
                    }
                    chunks.all |= from_inputs();
                    taints.places |= cells[inputs[0]];
                    0
                }
                Action::Apply(operation) => {
                    // Laying out the frame moves the stack pointer, which an opcode may name and not need.
                    let sees_layout = pair.frames.settings[side].stage != Stage::Same
                        && matches!(operation.kind, Kind::Pure | Kind::Load)
                        && inputs.iter().any(|it| program.stack_pointer.contains(it));
                    let own = own_taint(operation, changes)
                        | (u8::from(sees_layout) * DOUBTFUL)
                        | (u8::from(is_shaky(time, operation)) * SHAKY);
                    match operation.kind {
                        Kind::Pure => own | from_inputs(),
                        Kind::Load => own | from_inputs() | (memory | chunks.all) & !UNKNOWN,
                        Kind::Store | Kind::Effect(Effect::Other) => {
                            memory |= observer_taint(operation, changes);
                            own & !SHAKY
                        }
                        Kind::Effect(Effect::Ordered) if operation.traits.changes_memory => {
                            let may_be_passed = operation.traits.has_unknown_place
                                && changes.reordering.is_any_at_all;
                            memory |= if may_be_passed { REWRITTEN } else { FENCED };
                            0
                        }
                        Kind::Effect(_) => 0,
                    }
                }
            };
            scratch.resize(
                if statement.only_waives() {
                    0
                } else {
                    outputs.len()
                },
                taint,
            );
            for (&cell, &taint) in outputs.iter().zip(&scratch) {
                let keeps = program.diverges && program.cells[cell].vector;
                cells[cell] = taint | if keeps { cells[cell] } else { 0 };
            }
            taints.path |= program.exec.iter().fold(0, |all, &cell| all | cells[cell]);
            log.writes(program, time as u32)
                .for_each(|(_, cell, value)| chunks.values[cell] = value);
            time += 1;
        }
        let is_seen = |at| time == end && seen.is_some_and(|seen| seen.at == at);
        match node.condition {
            Some((_, at)) if is_seen(at) => break,
            // No pass knows which entry of a table an address stands for.
            Some((cell, _)) if node.targets.len() > 2 => taints.path |= cells[cell] & !UNKNOWN,
            Some((cell, at))
                if cells[cell] == UNKNOWN && pair.pass <= PassKind::IgnoresConditions =>
            {
                let next = log
                    .nodes
                    .get(position + 1)
                    .and_then(|&it| program.nodes[it].block);
                let way = way_of(pair.functions[side], at, next);
                taints.guesses = mix(taints.guesses, way);
            }
            Some((cell, _)) => taints.path |= cells[cell],
            None => {}
        }
    }
    taints.value = seen.map_or(memory | chunks.all, |seen| {
        seen.cells.iter().fold(0, |all, &cell| all | cells[cell])
    });
    taints
}

/// Stands for a branch and the block to which it led.
fn way_of(function: &Function, branch: InstRef, next: Option<BlockId>) -> u64 {
    let inst = function.blocks[branch.block].insts.get(branch.index);
    let codes = inst
        .into_iter()
        .flat_map(|it| &it.operands)
        .filter_map(Operand::as_imm);
    let start = fingerprint((
        inst.map(|it| it.opcode),
        next.map(|it| function.blocks[it].number),
    ));
    codes.fold(start, |all, code| mix(all, code as u64))
}

fn own_taint(operation: &Operation, changes: &Changes) -> u8 {
    let is_doubtful = operation.traits.commutes_somehow
        || operation.traits.may_be_copy
        || operation.kind == Kind::Load && changes.reordering.is_any_at_all;
    UNKNOWN
        | (u8::from(is_doubtful) * DOUBTFUL)
        | (u8::from(changes.is_rewritten(operation)) * REWRITTEN)
}

/// A pass may know that an opcode ignores a part of its operands, or where it stores.
fn observer_taint(operation: &Operation, changes: &Changes) -> u8 {
    match operation.kind {
        Kind::Store | Kind::Effect(Effect::Other) if changes.reordering.is_any_at_all => REWRITTEN,
        Kind::Store | Kind::Effect(Effect::Other) => own_taint(operation, changes),
        _ => 0,
    }
}

pub fn weigh(pair: &Pair, clash: &Clash, logs: &[Log; 2]) -> Weight {
    let changes = pair.changes();
    let gaps = [0, 1].map(|side| gaps(pair.programs[side], &logs[side]));
    let [mut before, mut after] = [0, 1].map(|side| {
        let is_shaky = |time: usize, operation: &Operation| {
            // A pass that knows the opcode may also know which results such an input spoils.
            gaps[side].1[time]
                && (pair.pass != PassKind::MovesValues && clash.kind == Difference::LostValue
                    || gaps[0].0.get(&operation.signature) != gaps[1].0.get(&operation.signature))
        };
        taints(
            pair,
            side,
            &logs[side],
            clash.sightings[side].as_ref(),
            is_shaky,
        )
    });
    let is_lost = clash.kind == Difference::LostValue || after.value & !before.value & SHAKY != 0;
    let kind = match clash.kind {
        Difference::WrongValue if is_lost => Difference::LostValue,
        kind => kind,
    };
    // Whatever an opcode computes from defined inputs, it is not undefined.
    if clash.kind == Difference::LostValue && before.value & (SHAKY | REWRITTEN) == 0 {
        before.value = 0;
    }
    // Which stores correspond depends on where the others went, also the later ones.
    if clash.is_store {
        let wholes = [0, 1].map(|side| taints(pair, side, &logs[side], None, |_, _| false));
        before.path |= wholes[0].places | wholes[1].places;
        // And on which of those were made at all.
        if clash.is_overwritten {
            before.path |= wholes[0].path | wholes[1].path;
            (before.guesses, after.guesses) = (wholes[0].guesses, wholes[1].guesses);
        }
    }
    if before.guesses != after.guesses {
        before.path |= UNKNOWN;
    }
    let [old, new] = [&before, &after].map(|it| it.value | it.path);
    let (all, sinks_a_load) = ((old | new & !SHAKY) & !FENCED, new & !old & FENCED != 0);
    // The few bits that are defined whatever an undefined input is may come out so by other means.
    let is_mostly_open = |seen: &Sighting| {
        let cell = seen.cells.get(clash.position).filter(|_| !clash.is_store);
        let cells = cell.map_or(&seen.cells[..], std::slice::from_ref);
        let value = |&cell| logs[0].value_before(pair.programs[0], seen.time, cell);
        cells
            .iter()
            .map(value)
            .any(|it| matches!(it, Value::Partly { .. }))
    };
    let rests_on_undefined = clash.kind == Difference::LostValue
        && pair.pass != PassKind::MovesValues
        && clash.sightings[0].as_ref().is_some_and(is_mostly_open);
    let crosses_unknown_effect =
        clash.is_store && changes.reordering.is_any_at_all && changes.has_unknown_effects;
    if all & REWRITTEN != 0 || crosses_unknown_effect {
        Weight::Nothing
    } else if all & (SHAKY | DOUBTFUL) != 0
        || clash.is_presumed
        || rests_on_undefined
        || sinks_a_load && changes.reordering.is_any
        || all != 0 && pair.pass != PassKind::MovesValues
    {
        Weight::Suspicion(kind)
    } else {
        Weight::Fault(kind)
    }
}
