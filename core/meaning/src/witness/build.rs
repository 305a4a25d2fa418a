//! Puts a clash into words.

use std::ops::Range;

use mirfuzz_ir::RegOperand;

use super::diagram::Diagram;
use super::log::{Clash, Log, Sighting, Value};
use super::names::{Names, Symbols};
use super::{Difference, Harm, Trail, Witness};
use crate::Pair;
use crate::program::{Cell, Home};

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
            time += node.steps.len() as u32;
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
    fn inputs(&self, symbols: &mut Symbols) -> Vec<(String, String)> {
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
                .chunks(self.lane_width())
                .map(|word| symbols.show(&self.names, word));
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

    /// How many cells are shown as one number.
    fn lane_width(&self) -> usize {
        match self.names.program.cell_bits {
            32 => 1,
            bits => 64 / bits as usize,
        }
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

    /// Says which instruction a symbol stands for.
    fn origin(&self, values: &[Value]) -> String {
        let Some(value @ Value::Result { .. }) = values.first() else {
            return String::new();
        };
        let mut times = 0..self.log.steps.len() as u32;
        let made = times.find(|&time| {
            self.log
                .writes(self.names.program, time)
                .any(|w| w.2 == *value)
        });
        made.map_or_else(String::new, |time| {
            let at = self.names.program.steps[self.log.steps[time as usize].0].at;
            format!(
                " (from {}: {})",
                self.names.block(at),
                self.names.instruction(at)
            )
        })
    }
}

/// Widens the cell that differs to the cells that make one lane with it.
fn lane_around([before, after]: &[Side; 2], clash: &Clash, whole_numbers: bool) -> Range<usize> {
    let (width, at) = (before.lane_width(), clash.position);
    let belongs = |&position: &usize| {
        let [expected, actual] = [before, after].map(|side| side.values(&(position..position + 1)));
        let is_lost = actual
            .first()
            .is_none_or(|&value| value == Value::Undefined);
        expected
            .first()
            .is_some_and(|&value| value != Value::Undefined)
            && is_lost == (clash.kind == Difference::LostValue)
            && (whole_numbers || expected != actual)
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
    pub fn witness(&self, clash: &Clash, logs: &[Log; 2], executed: bool) -> Witness {
        let sides = [0, 1].map(|side| Side {
            names: Names {
                function: self.functions[side],
                program: self.programs[side],
                layouts: self.layouts,
            },
            log: &logs[side],
            seen: clash.sightings[side].as_ref(),
        });
        let [before, after] = &sides;
        let mut symbols = Symbols::default();
        let (mut kind, mut positions) = (clash.kind, lane_around(&sides, clash, executed));
        // Two stores that differ in a half of their address.
        if kind == Difference::WrongEffect
            && sides.iter().all(|side| !side.cells(&(0..2)).is_empty())
        {
            let same_opcode = sides
                .each_ref()
                .map(|side| side.seen.map(|seen| side.names.function[seen.at].opcode));
            let differing = [0..1, 1..2]
                .into_iter()
                .find(|half| before.values(half) != after.values(half));
            if let Some(half) = differing.filter(|_| same_opcode[0] == same_opcode[1]) {
                (kind, positions) = (Difference::WrongValue, half);
            }
        }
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
        let (lane, expected, actual) = if kind == Difference::WrongEffect {
            let [expected, actual] = [before, after]
                .map(|side| place(side).map_or("none".into(), |text| format!("`{text}`")));
            ("the effect".into(), expected, actual)
        } else {
            let mut describe = |side: &Side| {
                let values = side.values(&positions);
                let plain = || symbols.show(&side.names, &values) + &side.origin(&values);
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
                diagrams.push(diagram.draw(title, &mut symbols, &mut trail.sources));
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
                before.inputs(&mut symbols)
            } else {
                Vec::new()
            },
            path: before.path(),
            instruction: place(main).unwrap_or_default(),
            lane,
            thread: (vector && executed).then_some(clash.thread / 2 * 32 + clash.thread % 2),
            expected,
            actual,
            diagram: diagrams.join("\n"),
        }
    }
}
