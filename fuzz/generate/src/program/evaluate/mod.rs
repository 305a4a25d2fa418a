//! Runs a program, to know its answer.
//!
//! A lane is a number or unknown. Unknown stands for poison, undef, what `freeze` makes of them, a
//! NaN, and the result of an intrinsic without a meaning here. Whatever depends on it is unknown too,
//! so the answer may say less than LLVM promises, and never more.

mod arithmetic;

use std::fmt;
use std::str::FromStr;

use super::Platform;
use super::data::{
    ARGUMENTS, Action, Control, Conversion, Flow, LOCAL_BYTES, Lanes, MAX_TRIPS, OUTPUT_BYTES,
    Operand, Operation, Place, Program, Region, Statement,
};
use super::targets::Effect;
use super::types::{Type, mask_below};
use arithmetic::{binary, checked, compare, convert, funnel, is_nan, regroup, unary};

/// The output after a run. `None` is a byte that may be anything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer(pub Vec<Option<u8>>);

impl Answer {
    /// The first byte of `output` that is known to be wrong.
    pub fn first_difference(&self, output: &[u8]) -> Option<usize> {
        let differs = |(at, byte): (usize, &Option<u8>)| {
            byte.is_some_and(|byte| output.get(at) != Some(&byte))
        };
        self.0.iter().enumerate().position(differs)
    }
}

/// Two hexadecimal digits for each byte, `..` for an unknown one, and nothing for the zeros at the end.
impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.0.iter().rposition(|&byte| byte != Some(0));
        self.0[..=last.unwrap_or(0)]
            .iter()
            .try_for_each(|byte| match byte {
                Some(byte) => write!(out, "{byte:02x}"),
                None => out.write_str(".."),
            })
    }
}

impl FromStr for Answer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let byte = |pair: &[u8]| {
            let digit = |at: usize| char::from(*pair.get(at)?).to_digit(16);
            match (pair, digit(0), digit(1)) {
                (b"..", ..) => Ok(None),
                (_, Some(high), Some(low)) => Ok(Some((high * 16 + low) as u8)),
                _ => Err(format!("`{}` is no byte", String::from_utf8_lossy(pair))),
            }
        };
        let mut bytes = text
            .as_bytes()
            .chunks(2)
            .map(byte)
            .collect::<Result<Vec<_>, _>>()?;
        if bytes.len() > OUTPUT_BYTES {
            return Err(format!("there are more than {OUTPUT_BYTES} bytes"));
        }
        bytes.resize(OUTPUT_BYTES, Some(0));
        Ok(Self(bytes))
    }
}

impl Program {
    /// For a GPU, that of the first thread.
    pub fn answer(&self, platform: &Platform) -> Answer {
        let first = |variable: &super::data::Variable| {
            vec![variable.is_sure.then_some(0); variable.ty.lanes()]
        };
        let mut run = Run {
            program: self,
            is_big_endian: platform.is_big_endian(),
            values: self.variables.iter().map(first).collect(),
            input: self.input.iter().map(|&byte| Some(byte.into())).collect(),
            output: vec![Some(0); OUTPUT_BYTES],
            locals: Vec::new(),
            counters: Vec::new(),
        };
        for position in 0..ARGUMENTS {
            run.values[position] = vec![Some(self.argument(position).into())];
        }
        run.body(&self.body);
        Answer(
            run.output
                .iter()
                .map(|byte| byte.map(|byte| byte as u8))
                .collect(),
        )
    }

    /// The integer arguments that it is run with.
    pub fn arguments(input: &[u8]) -> [u32; ARGUMENTS] {
        std::array::from_fn(|position| {
            let bytes = input.iter().skip(position * 4).take(4);
            bytes
                .rev()
                .fold(0, |word, &byte| word << 8 | u32::from(byte))
        })
    }

    fn argument(&self, position: usize) -> u32 {
        Self::arguments(&self.input)[position]
    }
}

struct Run<'a> {
    program: &'a Program,
    is_big_endian: bool,
    values: Vec<Lanes>,
    /// Memory has a lane for each byte.
    input: Lanes,
    output: Lanes,
    locals: Vec<Lanes>,
    counters: Vec<u128>,
}

impl Run<'_> {
    /// Gives the jump that ended it, if any.
    fn body(&mut self, body: &[Statement]) -> Option<Flow> {
        body.iter().find_map(|statement| match statement {
            Statement::Control(control) => self.control(control),
            Statement::Action(action) => {
                for (id, mut lanes) in action.results.iter().zip(self.action(action)) {
                    let ty = self.program.variables[id.0].ty;
                    for lane in &mut lanes {
                        *lane = lane.filter(|&lane| !is_nan(ty, lane));
                    }
                    self.values[id.0] = lanes;
                }
                None
            }
        })
    }

    fn control(&mut self, control: &Control) -> Option<Flow> {
        let operands: Vec<_> = control
            .operands
            .iter()
            .map(|operand| self.sure(operand))
            .collect();
        let bodies = &control.bodies;
        match control.flow {
            Flow::If => self.body(&bodies[usize::from(operands[0] == 0)]),
            Flow::Switch => self.body(&bodies[(operands[0] as usize & 7).min(bodies.len() - 1)]),
            Flow::Break | Flow::Continue if self.counters.is_empty() => None,
            Flow::Break | Flow::Continue | Flow::Return => {
                (operands[0] == 1).then_some(control.flow)
            }
            Flow::Scope => {
                self.locals.push(vec![None; LOCAL_BYTES]);
                let jump = self.body(&bodies[0]);
                self.locals.pop();
                jump
            }
            Flow::Loop => {
                for round in 0..=operands[0] % MAX_TRIPS as u128 {
                    let skipped = usize::from(round == 0 && operands.get(1) == Some(&1));
                    self.counters.push(round);
                    let jump = bodies[skipped..].iter().find_map(|body| self.body(body));
                    self.counters.pop();
                    match jump {
                        Some(Flow::Break) => break,
                        Some(Flow::Return) => return jump,
                        _ => {}
                    }
                }
                None
            }
        }
    }

    fn lanes(&self, operand: &Operand) -> Lanes {
        match operand {
            Operand::Variable(id) => self.values[id.0].clone(),
            Operand::Constant(_, lanes) => lanes.clone(),
            Operand::Undef(ty) => vec![None; ty.lanes()],
            Operand::Counter => vec![Some(self.counters.last().copied().unwrap_or(0))],
        }
    }

    fn sure(&self, operand: &Operand) -> u128 {
        self.lanes(operand)[0].expect("a sure value is known")
    }

    /// The bytes from `place` to the end of its region.
    fn memory(&mut self, place: Option<&Place>) -> &mut [Option<u128>] {
        let place = place.expect("an access has a place");
        let step =
            |(index, stride): &(Operand, usize)| self.sure(index) as usize % MAX_TRIPS * stride;
        let start = place.offset + place.index.as_ref().map_or(0, step);
        let region = match place.region {
            Region::Input => &mut self.input,
            Region::Output => &mut self.output,
            Region::Local(out) => self
                .locals
                .iter_mut()
                .nth_back(out)
                .unwrap_or(&mut self.output),
        };
        &mut region[start..]
    }

    fn load(&mut self, action: &Action, element: Type, count: usize) -> Lanes {
        let (bits, is_big_endian) = (element.lane_bits(), self.is_big_endian);
        let bytes = &self.memory(action.place.as_ref())[..count * bits as usize / 8];
        regroup(bytes, 8, bits, is_big_endian)
    }

    fn store(&mut self, action: &Action, element: Type, lanes: &[Option<u128>]) {
        let bytes = regroup(lanes, element.lane_bits(), 8, self.is_big_endian);
        self.memory(action.place.as_ref())[..bytes.len()].copy_from_slice(&bytes);
    }

    /// The value of each result.
    fn action(&mut self, action: &Action) -> Vec<Lanes> {
        let program = self.program;
        let mut values: Vec<_> = action
            .operands
            .iter()
            .map(|operand| self.lanes(operand))
            .collect();
        let from = |position: usize| program.type_of(&action.operands[position]);
        let to = || program.variables[action.results[0].0].ty;
        let lanewise = |apply: &dyn Fn(&[u128]) -> Option<u128>| -> Lanes {
            let lane = |at: usize| {
                apply(
                    &values
                        .iter()
                        .map(|value| value[at])
                        .collect::<Option<Vec<_>>>()?,
                )
            };
            (0..values[0].len()).map(lane).collect()
        };
        let position = |fixed: Option<usize>| {
            let index = || self.sure(&action.operands[action.operands.len() - 1]);
            fixed.unwrap_or_else(|| (index() & mask_below(from(0).lanes())) as usize)
        };
        let choose = |mask: &Lanes, chosen: &Lanes, other: &Lanes| -> Lanes {
            let lane = |at: usize| {
                if mask[at % mask.len()]? == 1 {
                    chosen[at]
                } else {
                    other[at]
                }
            };
            (0..chosen.len()).map(lane).collect()
        };
        vec![match &action.operation {
            Operation::Copy | Operation::Freeze => values.swap_remove(0),
            Operation::Unary(operator) => lanewise(&|x| Some(unary(*operator, to(), x[0]))),
            Operation::Binary(operator) => {
                let safe = |lane: u128| match (&action.operands[1], operator.safe_bits(to())) {
                    (Operand::Constant(..), _) | (_, None) => operator.safe_lane(to(), lane),
                    (_, Some((kept, set))) => lane & kept | set,
                };
                lanewise(&|x| binary(*operator, to(), x[0], safe(x[1])))
            }
            Operation::Funnel { left } => {
                lanewise(&|x| Some(funnel(*left, to(), x[0], x[1], x[2])))
            }
            &Operation::Checked { operator, signed } => {
                let both = |x: &[u128]| checked(operator, signed, to(), x[0], x[1]);
                return vec![
                    lanewise(&|x| Some(both(x).0)),
                    lanewise(&|x| Some(both(x).1.into())),
                ];
            }
            Operation::Compare(predicate) => {
                lanewise(&|x| compare(*predicate, from(0), x[0], x[1]).map(u128::from))
            }
            Operation::Select => choose(&values[0], &values[1], &values[2]),
            Operation::Convert(Conversion::Bitcast) => regroup(
                &values[0],
                from(0).lane_bits(),
                to().lane_bits(),
                self.is_big_endian,
            ),
            Operation::Convert(conversion) => {
                lanewise(&|x| convert(*conversion, from(0), to(), x[0]))
            }
            Operation::Reduce(operator) => {
                let lanes = values[0].iter().copied();
                vec![
                    lanes
                        .reduce(|a, b| binary(*operator, to(), a?, b?))
                        .flatten(),
                ]
            }
            Operation::Shuffle(mask) => {
                let both = values.concat();
                mask.iter().map(|&lane| both[lane?]).collect()
            }
            Operation::Insert(fixed) => {
                values[0][position(*fixed)] = values[1][0];
                values.swap_remove(0)
            }
            Operation::Extract(fixed) => vec![values[0][position(*fixed)]],
            Operation::Load => self.load(action, to(), to().lanes()),
            Operation::MaskedLoad => choose(
                &values[0],
                &self.load(action, to(), to().lanes()),
                &values[1],
            ),
            Operation::Store => {
                self.store(action, from(0), &values[0]);
                return Vec::new();
            }
            Operation::MaskedStore => {
                let old = self.load(action, from(1), from(1).lanes());
                self.store(action, from(1), &choose(&values[0], &values[1], &old));
                return Vec::new();
            }
            Operation::Atomic(..) | Operation::CompareExchange => {
                let old = self.load(action, to(), 1);
                let new = match action.operation {
                    Operation::Atomic(Some(operator), _) => old[0]
                        .zip(values[0][0])
                        .and_then(|(a, b)| binary(operator, to(), a, b)),
                    Operation::Atomic(None, _) => values[0][0],
                    _ if old == values[0] => values[1][0],
                    _ => old[0],
                };
                self.store(action, to(), &[new]);
                old
            }
            Operation::Call { .. } => values.swap_remove(0),
            Operation::Assembly(_) | Operation::Debug => return values,
            Operation::Intrinsic(intrinsic) => {
                let ty = *intrinsic
                    .results
                    .first()
                    .unwrap_or_else(|| &intrinsic.operands[0]);
                return self.intrinsic(action, intrinsic.effect, ty, values);
            }
        }]
    }

    fn intrinsic(
        &mut self,
        action: &Action,
        effect: Effect,
        ty: Type,
        mut values: Vec<Lanes>,
    ) -> Vec<Lanes> {
        let lanes = ty.lanes();
        match effect {
            Effect::Load { interleaved } => {
                let parts = action.results.len();
                let all = self.load(action, ty, parts * lanes);
                let at = |part, lane| {
                    if interleaved {
                        lane * parts + part
                    } else {
                        part * lanes + lane
                    }
                };
                let part = |part| (0..lanes).map(|lane| all[at(part, lane)]).collect();
                (0..parts).map(part).collect()
            }
            Effect::Store { interleaved } => {
                let across = |lane| values.iter().map(move |value| value[lane]);
                let all = if interleaved {
                    (0..lanes).flat_map(across).collect()
                } else {
                    values.concat()
                };
                self.store(action, ty, &all);
                Vec::new()
            }
            Effect::LoadLane(lane) => {
                let loaded = self.load(action, ty, values.len());
                values
                    .iter_mut()
                    .zip(loaded)
                    .for_each(|(value, new)| value[lane] = new);
                values
            }
            Effect::StoreLane(lane) => {
                self.store(
                    action,
                    ty,
                    &values.iter().map(|value| value[lane]).collect::<Lanes>(),
                );
                Vec::new()
            }
            Effect::Lookup => {
                let indices = values.pop().unwrap_or_default();
                let table = values.concat();
                let entry = |index: Option<u128>| *table.get(index? as usize).unwrap_or(&Some(0));
                vec![indices.into_iter().map(entry).collect()]
            }
            Effect::Lanewise(operator) => {
                let pairs = values[0].iter().zip(&values[1]);
                vec![pairs.map(|(&a, &b)| binary(operator, ty, a?, b?)).collect()]
            }
            Effect::Unknown => {
                let unknown = |id: &super::data::VariableId| vec![None; self.values[id.0].len()];
                action.results.iter().map(unknown).collect()
            }
        }
    }
}
