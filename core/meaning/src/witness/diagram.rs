//! Instructions against lanes: how the observed lane got its value, and where the right one went.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;

use mirfuzz_ir::InstRef;

use super::log::{Log, Sighting, Value};
use super::names::Names;
use crate::program::{Action, Cause, Cell, Home, Kind, Primitive};

const MAX_COLUMNS: usize = 5;
const MAX_ROWS: usize = 20;
const MAX_TEXT: usize = 72;
/// How many steps back from the observation values are followed.
const MAX_FOLLOWED: usize = 64;

type Lane = Vec<Cell>;

pub struct Diagram<'a> {
    pub names: Names<'a>,
    pub log: &'a Log,
    pub seen: &'a Sighting,
    /// The cells of the observed lane.
    pub lane: &'a [Cell],
    /// What the lane should hold, for the program in which it does not.
    pub expected: Option<&'a [Value]>,
}

struct Row {
    place: String,
    text: String,
    values: Vec<String>,
    note: String,
}

impl Diagram<'_> {
    fn values(&self, time: u32, lane: &[Cell]) -> Vec<Value> {
        lane.iter()
            .map(|&cell| self.log.value_before(self.names.program, time, cell))
            .collect()
    }

    /// The lanes from which the step at `time` made `lane`.
    fn sources(&self, time: u32, lane: &[Cell]) -> Vec<Lane> {
        let program = self.names.program;
        let step = &program.statements[self.log.steps[time as usize].0];
        let inputs = program.list(step.inputs);
        let width = program.cells_per_number();
        let mut lanes: Vec<Lane> = match &step.action {
            Action::Move(_) | Action::Clear(_) => {
                let writes = self
                    .log
                    .writes(program, time)
                    .filter(|write| lane.contains(&write.1));
                let mut sources: Lane = writes
                    .filter_map(|write| inputs.get(write.0).copied())
                    .collect();
                sources.dedup();
                return vec![sources];
            }
            Action::Compute(Primitive::Gather(_), _) => {
                let is_alike =
                    |a: &Cell, b: &Cell| self.names.cells(&[*a]).is_some() && *b == *a + 1;
                inputs
                    .chunk_by(is_alike)
                    .flat_map(|it| it.chunks(width))
                    .map(<[Cell]>::to_vec)
                    .collect()
            }
            Action::Apply(operation) if matches!(operation.kind, Kind::Store | Kind::Effect(_)) => {
                Vec::new()
            }
            Action::Apply(operation) => {
                let ports = program.ports(operation.reads).iter();
                ports
                    .map(|port| {
                        inputs[port.cells.range()]
                            .iter()
                            .copied()
                            .take(width)
                            .collect()
                    })
                    .collect()
            }
            _ => inputs.iter().map(|&cell| vec![cell]).collect(),
        };
        let is_lost = |values: Vec<Value>| {
            values
                .iter()
                .any(|value| matches!(value, Value::Undefined | Value::Partly { .. }))
        };
        if is_lost(self.values(time + 1, lane)) {
            lanes.retain(|source| is_lost(self.values(time, source)));
        }
        lanes
    }

    /// Follows the observed value backwards. Gives the lanes on its way and the first time involved.
    fn provenance(&self) -> (Vec<Lane>, u32) {
        let mut columns: Vec<Lane> = Vec::new();
        let mut first = self.seen.time;
        let mut pending = VecDeque::from([(self.seen.time, self.lane.to_vec())]);
        for _ in 0..MAX_FOLLOWED {
            let Some((time, lane)) = pending.pop_front() else {
                break;
            };
            let Some(&lowest) = lane.first() else {
                continue;
            };
            if self.names.cells(&lane).is_some() && !columns.contains(&lane) {
                if columns.len() == MAX_COLUMNS - 1 {
                    break;
                }
                columns.push(lane.clone());
            }
            if let Some((written, _)) = self.log.last_write(self.names.program, time, lowest) {
                first = first.min(written);
                pending.extend(
                    self.sources(written, &lane)
                        .into_iter()
                        .map(|lane| (written, lane)),
                );
            }
        }
        (columns, first)
    }

    /// The lane that was last given the expected value, preferably one of `columns`, and when.
    fn last_holder(&self, columns: &[Lane]) -> Option<(u32, Lane)> {
        let expected = self.expected.filter(|values| !values.is_empty())?;
        let program = self.names.program;
        let holders = (0..self.seen.time).rev().filter_map(|time| {
            let writes: Vec<_> = self.log.writes(program, time).collect();
            let holds = |window: &&[(usize, Cell, Value)]| {
                program.cells[window[0].1].home != Home::Temporary
                    && window.iter().map(|write| &write.2).eq(expected)
            };
            let window = writes.windows(expected.len()).find(holds)?;
            Some((time, window.iter().map(|write| write.1).collect::<Lane>()))
        });
        let on_entry = || {
            let lane = columns
                .iter()
                .find(|lane| self.values(0, lane) == expected)?;
            Some((0, lane.clone()))
        };
        let mut shown = holders.clone().filter(|(_, lane)| columns.contains(lane));
        let holder = shown
            .next()
            .or_else(on_entry)
            .or_else(|| holders.clone().next());
        // A zero or a one is anywhere by chance.
        holder.filter(|(_, lane)| {
            columns.contains(lane) || !matches!(expected, [Value::Number(0 | 1)])
        })
    }

    /// When the holder loses the expected value, if it does before the observation.
    fn loss(&self, (given, lane): &(u32, Lane)) -> Option<u32> {
        let expected = self.expected?;
        (*given..self.seen.time).find(|&time| {
            self.log
                .writes(self.names.program, time)
                .any(|(_, cell, value)| {
                    lane.iter()
                        .position(|&own| own == cell)
                        .is_some_and(|at| expected[at] != value)
                })
        })
    }

    fn step_row(&self, time: u32) -> Row {
        let step = &self.names.program.statements[self.log.steps[time as usize].0];
        let text = match step.action {
            Action::Clear(Cause::NotLiveIn) => "(not live in)".into(),
            _ => self.names.instruction(step.at),
        };
        Row {
            place: self.names.block(step.at),
            text,
            values: Vec::new(),
            note: String::new(),
        }
    }

    fn loss_note(&self, time: u32, expected: &str) -> String {
        let how = match self.names.program.statements[self.log.steps[time as usize].0].action {
            Action::Clear(Cause::Flags) => "is lost to a killed, dead or undef flag",
            Action::Clear(Cause::EarlyClobber) => "is lost to an early-clobber def",
            Action::Clear(Cause::Mask) => "is lost to the register mask",
            Action::Clear(Cause::NotLiveIn) => "is lost: the block does not list it",
            _ => "is overwritten here",
        };
        format!("<- {expected} {how}")
    }

    pub fn draw(&self, title: &str, shown: &mut Vec<InstRef>) -> String {
        let program = self.names.program;
        let (mut columns, mut first) = self.provenance();
        let holder = self.last_holder(&columns);
        let loss = holder.as_ref().and_then(|holder| self.loss(holder));
        if let Some((given, lane)) = &holder {
            first = first.min(*given);
            columns.extend((!columns.contains(lane)).then(|| lane.clone()));
        }
        let touches =
            |time: u32, lane: &Lane| self.log.writes(program, time).any(|w| lane.contains(&w.1));
        let changes = |time: u32, lane: &Lane| {
            touches(time, lane) && {
                let clears = matches!(
                    program.statements[self.log.steps[time as usize].0].action,
                    Action::Clear(_)
                );
                !clears || self.values(time, lane) != self.values(time + 1, lane)
            }
        };
        let writes = (first..self.seen.time)
            .rev()
            .filter(|&time| columns.iter().any(|lane| changes(time, lane)));
        let mut times: BTreeSet<u32> = writes.take(MAX_ROWS).collect();
        let cut = times.len() == MAX_ROWS;
        times.extend(
            loss.into_iter()
                .chain(holder.map(|holder| holder.0).filter(|&time| time > 0)),
        );

        let place = |&time: &u32| program.statements[self.log.steps[time as usize].0].at;
        let blocks = &self.names.function.blocks;
        shown.extend(times.iter().map(place));
        shown.retain(|at| at.index < blocks[at.block].insts.len());
        shown.dedup();

        let show = |values: &[Value]| self.names.values(values).replace("undefined", "undef");
        let headers = columns
            .iter()
            .filter_map(|lane| self.names.cells(lane))
            .collect();
        let mut rows = vec![Row {
            place: String::new(),
            text: title.into(),
            values: headers,
            note: String::new(),
        }];
        let start = times.first().copied().unwrap_or(self.seen.time);
        let values = columns
            .iter()
            .map(|lane| show(&self.values(start, lane)))
            .collect();
        let text = if cut {
            "(earlier; some steps are left out)"
        } else {
            "(earlier)"
        }
        .into();
        rows.push(Row {
            place: String::new(),
            text,
            values,
            note: String::new(),
        });
        for &time in &times {
            let mut row = self.step_row(time);
            let value = |lane: &Lane| {
                if changes(time, lane) {
                    show(&self.values(time + 1, lane))
                } else {
                    "|".into()
                }
            };
            row.values = columns.iter().map(value).collect();
            if let Some(expected) = self.expected.filter(|_| loss == Some(time)) {
                row.note = self.loss_note(time, &show(expected));
            }
            rows.push(row);
        }
        let observed = |lane: &Lane| {
            if lane == self.lane {
                show(&self.values(self.seen.time, lane))
            } else {
                "|".into()
            }
        };
        let values = columns.iter().map(observed).collect();
        let note = match self.expected {
            Some(expected) => format!("<- should see {}", show(expected)),
            None => "<- observed".into(),
        };
        rows.push(Row {
            place: self.names.block(self.seen.at),
            text: self.names.instruction(self.seen.at),
            values,
            note,
        });
        table(merged(rows))
    }
}

/// An instruction may take several steps, such as a copy and then its flags.
fn merged(mut rows: Vec<Row>) -> Vec<Row> {
    rows.dedup_by(|later, earlier| {
        let apart = later
            .values
            .iter()
            .zip(&earlier.values)
            .all(|(a, b)| a == "|" || b == "|");
        let same = apart && later.text == earlier.text && later.place == earlier.place;
        if same {
            let pairs = earlier.values.iter_mut().zip(&mut later.values);
            pairs
                .filter(|pair| pair.0 == "|")
                .for_each(|(kept, new)| std::mem::swap(kept, new));
            earlier.note += &later.note;
        }
        same
    });
    rows
}

fn table(mut rows: Vec<Row>) -> String {
    for row in &mut rows {
        if let Some((end, _)) = row.text.char_indices().nth(MAX_TEXT) {
            row.text.replace_range(end.., "...");
        }
    }
    let widest = |field: &dyn Fn(&Row) -> &str| {
        rows.iter()
            .map(|row| field(row).chars().count())
            .max()
            .unwrap_or(0)
    };
    let (place, text) = (widest(&|row| &row.place), widest(&|row| &row.text));
    let widths: Vec<usize> = (0..rows[0].values.len())
        .map(|at| widest(&|row| &row.values[at]))
        .collect();
    let mut out = String::new();
    for row in &rows {
        let mut line = format!("  {:place$}  {:text$}", row.place, row.text);
        for (value, width) in row.values.iter().zip(&widths) {
            let _ = write!(line, "  {value:width$}");
        }
        let _ = writeln!(out, "{}", format!("{line}  {}", row.note).trim_end());
    }
    out
}
