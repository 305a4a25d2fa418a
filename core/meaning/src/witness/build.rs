//! Puts a clash into words.

use std::ops::Range;

use mirfuzz_ir::RegOperand;

use super::diagram::Diagram;
use super::log::{Clash, Log, Sighting, Value};
use super::names::Names;
use super::{Difference, Harm, Trail, Witness};
use crate::Pair;

use crate::program::{Action, Cell, Home, Primitive};

const MAX_INPUTS: usize = 24;

/// One program's part in a clash.
struct Side<'a> {
    names: Names<'a>,
    log: &'a Log,
    seen: Option<&'a Sighting>,
}

impl Side<'_> {
    fn cells(&self, positions: &Range<usize>) -> &[Cell] {
        self.seen
            .and_then(|seen| seen.cells.get(positions.clone()))
            .unwrap_or_default()
    }

    fn values(&self, positions: &Range<usize>) -> Vec<Value> {
        let time = self.seen.map_or(0, |seen| seen.time);
        let value = |&cell| self.log.value_before(self.names.program, time, cell);
        self.cells(positions).iter().map(value).collect()
    }

    /// The numbers of the blocks entered up to the sighting.
    fn path(&self) -> Vec<u32> {
        let (program, mut time) = (self.names.program, 0);
        let nodes = self.log.nodes.iter().map(|&node| &program.nodes[node]);
        let mut path = Vec::new();
        for node in nodes {
            path.extend(
                node.block
                    .map(|block| self.names.function.blocks[block].number),
            );
            time += node.statements.len() as u32;
            let forks_here = |seen: &Sighting| node.condition.is_some_and(|(_, at)| at == seen.at);
            if self
                .seen
                .is_some_and(|seen| time > seen.time || time == seen.time && forks_here(seen))
            {
                break;
            }
        }
        path
    }

    /// The registers that are live into the function, and `$exec` if it matters.
    fn inputs(&self) -> Vec<(String, String)> {
        let Names {
            function,
            program,
            layouts,
        } = self.names;
        let live_ins = function
            .blocks
            .iter()
            .take(1)
            .flat_map(|entry| &entry.live_ins);
        let exec = layouts.exec.filter(|_| program.diverges);
        let describe = |reg| {
            let value = |&bits| {
                let cell = program
                    .cells
                    .position(|info| info.home == Home::Physical(bits));
                cell.map_or(Value::Undefined, |cell| self.log.initial[cell])
            };
            let values: Vec<Value> = layouts.reg(reg)?.cells.iter().map(value).collect();
            let words = values
                .chunks(program.cells_per_number())
                .map(|word| self.names.values(word));
            let words: Vec<String> = words.collect();
            let text = if words.len() == 1 {
                words.concat()
            } else {
                format!("[{}]", words.join(", "))
            };
            Some((function.show(&RegOperand::read(reg)).to_string(), text))
        };
        live_ins
            .map(|live_in| live_in.reg)
            .chain(exec)
            .filter_map(describe)
            .take(MAX_INPUTS)
            .collect()
    }

    /// Where the branch goes, if the sighting is of its condition.
    fn destination(&self) -> Option<String> {
        let (program, seen) = (self.names.program, self.seen?);
        let condition = Some((*seen.cells.first()?, seen.at));
        let fork = program
            .nodes
            .iter()
            .find(|node| node.condition == condition)?;
        let [Value::Number(choice)] = self.values(&(0..1))[..] else {
            return None;
        };
        let mut node = &program.nodes[fork.targets[choice as usize % fork.targets.len()]];
        while node.block.is_none() {
            let [next] = node.targets[..] else {
                return Some("a fall-through".into());
            };
            node = &program.nodes[next];
        }
        Some(format!(
            "the way to bb.{}",
            self.names.function.blocks[node.block?].number
        ))
    }
}

/// The registers in the place of a temporary that only gathers them, or of a cell that follows one.
fn in_registers(names: Names, log: &Log, seen: &Sighting) -> Sighting {
    let program = names.program;
    let source = |&cell: &Cell| {
        let (time, _) = log.last_write(program, seen.time, cell)?;
        let statement = &program.statements[log.steps[time as usize].0];
        let inputs = program.list(statement.inputs);
        let cells = match statement.action {
            Action::Compute(Primitive::Gather(cuts), _) => {
                let is_whole = program
                    .cuts(cuts)
                    .iter()
                    .all(|cut| u32::from(cut.bits) == program.cell_bits);
                is_whole.then_some(inputs)?
            }
            Action::Move(cuts) if cuts.len() == 0 => {
                let place = program
                    .list(statement.outputs)
                    .iter()
                    .position(|&it| it == cell)?;
                &inputs[place..=place]
            }
            _ => return None,
        };
        let is_kept = |&it: &Cell| {
            log.value_before(program, seen.time, it) == log.value_before(program, time, it)
        };
        (names.cells(&[cell]).is_none()
            && names.cells(cells).is_some()
            && cells.iter().all(is_kept))
        .then_some(cells)
    };
    let sources: Option<Vec<&[Cell]>> = seen.cells.iter().map(source).collect();
    let cells = sources.map_or(seen.cells.clone(), |sources| sources.concat().into());
    Sighting { cells, ..*seen }
}

/// Widens the cell that differs to the cells that make one lane with it.
fn lane_around([before, after]: &[Side; 2], clash: &Clash) -> Range<usize> {
    let (width, at) = (before.names.program.cells_per_number(), clash.position);
    let belongs = |&position: &usize| {
        let [expected, actual] = [before, after].map(|side| side.values(&(position..position + 1)));
        let is_lost = actual
            .first()
            .is_none_or(|&value| value == Value::Undefined);
        expected
            .first()
            .is_some_and(|&value| value != Value::Undefined)
            && is_lost == (clash.kind == Difference::LostValue)
    };
    let start = (at / width * width..at)
        .rev()
        .take_while(belongs)
        .last()
        .unwrap_or(at);
    let end = (at + 1..(at / width + 1) * width)
        .take_while(belongs)
        .last()
        .unwrap_or(at);
    start..end + 1
}

impl Pair<'_> {
    /// `lanes` are the threads that played a free run; a routed one has none.
    pub fn witness(
        &self,
        clash: &Clash,
        mut kind: Difference,
        logs: &[Log; 2],
        lanes: Option<[u8; 4]>,
    ) -> Witness {
        let executed = lanes.is_some();
        let names = [0, 1].map(|side| Names {
            function: self.functions[side],
            program: self.programs[side],
            layouts: self.layouts,
        });
        let mut clash = clash.clone();
        let named = [0, 1].map(|side| {
            Some(in_registers(
                names[side],
                &logs[side],
                clash.sightings[side].as_ref()?,
            ))
        });
        let widths = named
            .each_ref()
            .map(|seen| seen.as_ref().map(|seen| seen.cells.len()));
        if widths[0] == widths[1] || widths.contains(&None) {
            clash.sightings = named;
        }
        let sightings = clash.sightings.clone();
        let sides = [0, 1].map(|side| Side {
            names: names[side],
            log: &logs[side],
            seen: sightings[side].as_ref(),
        });
        let [before, after] = &sides;
        if clash.is_store {
            let differs = |&at: &usize| {
                let [expected, actual] = [before, after].map(|side| side.values(&(at..at + 1)));
                expected != [Value::Undefined]
                    && !expected.is_empty()
                    && !actual.is_empty()
                    && expected != actual
            };
            let position = (0..widths[0].unwrap_or(0)).find(differs);
            let opcodes = sides
                .each_ref()
                .map(|side| side.seen.map(|seen| side.names.function[seen.at].opcode));
            // One store in the place of another has the wrong address.
            if kind == Difference::WrongEffect && position.is_some() && opcodes[0] == opcodes[1] {
                (kind, clash.kind) = (Difference::WrongValue, Difference::WrongValue);
            }
            clash.position = position.unwrap_or(0);
        }
        let positions = lane_around(&sides, &clash);
        let main = if before.seen.is_some() { before } else { after };
        let place = |side: &Side| {
            side.seen.map(|seen| {
                format!(
                    "{}: {}",
                    side.names.block(seen.at),
                    side.names.instruction(seen.at)
                )
            })
        };
        let expected_values = before.values(&positions);
        let is_moved = kind == Difference::WrongEffect && clash.store_order.is_ne();
        let (lane, expected, actual) = if is_moved {
            let [expected, actual] = match clash.store_order.is_lt() {
                true => ["before a call or fence", "after it"],
                false => ["after a call or fence", "before it"],
            };
            ("the store".into(), expected.into(), actual.into())
        } else if kind == Difference::WrongEffect {
            let [expected, actual] = [before, after]
                .map(|side| place(side).map_or("none".into(), |text| format!("`{text}`")));
            ("the effect".into(), expected, actual)
        } else {
            let describe = |side: &Side| {
                let values = side.values(&positions);
                let plain = || side.names.values(&values);
                side.destination().unwrap_or_else(plain)
            };
            let expected = if before.seen.is_some() {
                describe(before)
            } else {
                "defined".into()
            };
            let lane = main.names.cells(main.cells(&positions));
            let branches = main.seen.is_some_and(|seen| {
                let inst = main.names.function.blocks[seen.at.block]
                    .insts
                    .get(seen.at.index);
                inst.is_some_and(|inst| main.names.function.is_terminator(inst))
            });
            let unnamed = if branches { "the branch" } else { "an operand" };
            (lane.unwrap_or(unnamed.into()), expected, describe(after))
        };
        let mut diagrams = Vec::new();
        let mut trails = <[Trail; 2]>::default();
        for ((side, title), trail) in sides.iter().zip(["before", "after"]).zip(&mut trails) {
            if let Some(seen) = side.seen {
                let wanted =
                    title == "after" && kind != Difference::WrongEffect && before.seen.is_some();
                let diagram = Diagram {
                    names: side.names,
                    log: side.log,
                    seen,
                    lane: side.cells(&positions),
                    expected: wanted.then_some(&expected_values[..]),
                };
                trail.observer = Some(seen.at);
                diagrams.push(diagram.draw(title, &mut trail.sources));
            }
        }
        let vector = main
            .cells(&positions)
            .iter()
            .any(|&cell| main.names.program.cells[cell].vector);
        Witness {
            kind,
            harm: Harm::Value,
            trails,
            executed,
            inputs: if executed {
                before.inputs()
            } else {
                Vec::new()
            },
            path: before.path(),
            instruction: place(main).unwrap_or_default(),
            lane,
            thread: lanes
                .filter(|_| vector)
                .map(|lanes| lanes[clash.thread].into()),
            expected,
            actual,
            diagram: diagrams.join("\n"),
        }
    }
}
