//! Writes the statements that do not branch.

use super::body::{Address, Value, list, pointer_type, structure};
use super::flow::Writer;
use crate::program::data::{
    Action, Assembly, Binary, MAX_TRIPS, Operand, Operation, Place, Region, Unary,
};
use crate::program::types::{Element, Shape, Type, mask_below};

const DEBUG_RECORDS_SINCE: u32 = 19;
/// From this release on, a masked access has its alignment as an attribute.
const ALIGNMENT_ATTRIBUTE_SINCE: u32 = 22;

pub(super) fn constant(ty: Type, lanes: &[Option<u128>]) -> String {
    if lanes.iter().all(Option::is_none) {
        return "poison".to_owned();
    }
    let lane = |lane: &Option<u128>| match (*lane, ty.element) {
        (None, _) => "poison".to_owned(),
        (Some(bit), Element::Int(1)) => (bit == 1).to_string(),
        (Some(bits), Element::Int(_)) => ty.signed(bits).to_string(),
        (Some(bits), Element::Float(16)) => format!("0xH{bits:04X}"),
        (Some(bits), Element::Float(32)) => format!("{:?}", f64::from(f32::from_bits(bits as u32))),
        (Some(bits), Element::Float(_)) => format!("{:?}", f64::from_bits(bits as u64)),
    };
    let all = || {
        list(
            lanes
                .iter()
                .map(|each| format!("{} {}", ty.element, lane(each))),
        )
    };
    match ty.shape {
        Shape::Scalar => lane(&lanes[0]),
        _ if lanes.iter().all(|&lane| lane == Some(0)) => "zeroinitializer".to_owned(),
        Shape::Vector(_) => format!("<{}>", all()),
        Shape::Array(_) => format!("[{}]", all()),
        Shape::Struct(_) => format!("{{ {} }}", all()),
    }
}

impl Writer<'_> {
    pub(super) fn operand(&self, operand: &Operand) -> Value {
        let ty = self.program.type_of(operand);
        match operand {
            Operand::Variable(id) => Value::new(ty, &self.values[id.0]),
            Operand::Constant(_, lanes) => Value::new(ty, constant(ty, lanes)),
            Operand::Undef(_) => Value::new(ty, "undef"),
            Operand::Counter => self.counter(),
        }
    }

    /// The operand with only the bits of `kept`, and with those of `set`.
    fn adjusted(&mut self, operand: &Operand, kept: u128, set: u128) -> Value {
        let ty = self.program.type_of(operand);
        if let Operand::Constant(_, lanes) = operand {
            let lanes: Vec<_> = lanes
                .iter()
                .map(|lane| lane.map(|lane| lane & kept | set))
                .collect();
            return Value::new(ty, constant(ty, &lanes));
        }
        let mut value = self.operand(operand);
        let is_small = *operand == Operand::Counter && kept >= MAX_TRIPS as u128 - 1;
        for (opcode, bits, is_needed) in [("and", kept, !is_small), ("or", set, set != 0)] {
            if is_needed {
                let bits = self.operand(&Operand::splat(ty, bits)).name;
                value = self.body.value(ty, format!("{opcode} {value}, {bits}"));
            }
        }
        value
    }

    pub(super) fn masked(&mut self, operand: &Operand, kept: u128) -> Value {
        self.adjusted(operand, kept, 0)
    }

    /// `count` times `stride` bytes further on.
    pub(super) fn step(&mut self, base: &Address, count: &Value, stride: usize) -> Address {
        let bytes = self.body.value(Type::I32, format!("mul {count}, {stride}"));
        self.offset(base, &bytes, stride)
    }

    /// `bytes` is a multiple of `unit`.
    fn offset(&mut self, base: &Address, bytes: &Value, unit: usize) -> Address {
        let ty = pointer_type(self.body.platform, "i8", base.space);
        let text = format!("getelementptr inbounds i8, {ty} {}, {bytes}", base.name);
        Address {
            name: self.body.value(ty, text).name,
            space: base.space,
            alignment: base.alignment.min(1 << unit.trailing_zeros()),
        }
    }

    fn address(&mut self, place: &Place) -> Address {
        let mut address = match place.region {
            Region::Input => &self.input,
            Region::Output => &self.output,
            Region::Local(out) => self.locals.iter().nth_back(out).unwrap_or(&self.output),
        }
        .clone();
        if let Some((index, stride)) = &place.index {
            let index = self.masked(index, MAX_TRIPS as u128 - 1);
            address = self.step(&address, &index, *stride);
        }
        match place.offset {
            0 => address,
            offset => self.offset(&address, &Value::new(Type::I32, offset), offset),
        }
    }

    pub(super) fn action(&mut self, action: &Action) {
        let values: Vec<_> = action
            .operands
            .iter()
            .map(|operand| self.operand(operand))
            .collect();
        let address = action.place.as_ref().map(|place| self.address(place));
        let results = match (&action.operation, &address) {
            (Operation::Intrinsic(intrinsic), _) => {
                intrinsic.write(&mut self.body, &values, address.as_ref())
            }
            (_, Some(address)) => self.access(action, &values, address).into_iter().collect(),
            (Operation::Assembly(assembly), _) => self.assembly(action, assembly, &values),
            (Operation::Debug, _) => {
                self.debug_record(&values[0]);
                Vec::new()
            }
            (&Operation::Checked { operator, signed }, _) => {
                let ty = self.result_type(action);
                let (sign, verb) = (if signed { 's' } else { 'u' }, <&str>::from(operator));
                let name = format!("{sign}{verb}.with.overflow.{}", ty.suffix());
                self.body.call_for_fields(&[ty, ty.mask()], &name, &values)
            }
            _ => vec![self.computation(action, &values)],
        };
        for (id, value) in action.results.iter().zip(results) {
            self.values[id.0] = value.name;
        }
    }

    fn result_type(&self, action: &Action) -> Type {
        self.program.variables[action.results[0].0].ty
    }

    fn computation(&mut self, action: &Action, values: &[Value]) -> Value {
        let (ty, from) = (
            self.result_type(action),
            self.program.type_of(&action.operands[0]),
        );
        let first = &values[0];
        let mut position = |fixed: Option<usize>| match fixed {
            Some(lane) => Value::new(Type::I32, lane),
            None => self.masked(&action.operands[values.len() - 1], mask_below(from.lanes())),
        };
        let text = match &action.operation {
            Operation::Freeze => format!("freeze {first}"),
            Operation::Unary(operator) => return self.unary(*operator, ty, first),
            Operation::Binary(operator) => {
                return self.binary(*operator, ty, first, &action.operands[1]);
            }
            Operation::Funnel { left } => {
                let name = format!("fsh{}.{}", if *left { 'l' } else { 'r' }, ty.suffix());
                return self.body.call(ty, &name, values);
            }
            Operation::Compare(predicate) => {
                let opcode = if from.is_int() { "icmp" } else { "fcmp" };
                format!(
                    "{opcode} {} {first}, {}",
                    <&str>::from(predicate),
                    values[1].name
                )
            }
            Operation::Select => format!("select {}", list(values)),
            Operation::Convert(conversion) => {
                format!("{} {first} to {ty}", <&str>::from(conversion))
            }
            Operation::Reduce(operator) => {
                let name = format!("vector.reduce.{}.{}", <&str>::from(operator), from.suffix());
                return self.body.call(ty, &name, values);
            }
            Operation::Shuffle(mask) => {
                let lanes: Vec<_> = mask
                    .iter()
                    .map(|lane| lane.map(|lane| lane as u128))
                    .collect();
                let mask = Type::I32.times(mask.len());
                format!(
                    "shufflevector {}, {mask} {}",
                    list(values),
                    constant(mask, &lanes)
                )
            }
            Operation::Insert(Some(lane)) if from.is_aggregate() => {
                format!("insertvalue {}, {lane}", list(values))
            }
            Operation::Extract(Some(lane)) if from.is_aggregate() => {
                format!("extractvalue {first}, {lane}")
            }
            Operation::Insert(fixed) => {
                format!("insertelement {first}, {}, {}", values[1], position(*fixed))
            }
            Operation::Extract(fixed) => format!("extractelement {first}, {}", position(*fixed)),
            &Operation::Call { rotation, is_fast } => return self.call(values, rotation, is_fast),
            _ => return first.clone(),
        };
        self.body.value(ty, text)
    }

    fn unary(&mut self, operator: Unary, ty: Type, value: &Value) -> Value {
        let (name, takes_flag) = match operator {
            Unary::FloatNegate => return self.body.value(ty, format!("fneg {value}")),
            Unary::FloatAbs => ("fabs", false),
            Unary::CountOnes => ("ctpop", false),
            Unary::SwapBytes => ("bswap", false),
            Unary::ReverseBits => ("bitreverse", false),
            Unary::LeadingZeros => ("ctlz", true),
            Unary::TrailingZeros => ("cttz", true),
            Unary::Abs => ("abs", true),
        };
        let arguments = [value.clone(), Value::new(Type::I1, false)];
        self.body.call(
            ty,
            &format!("{name}.{}", ty.suffix()),
            &arguments[..=usize::from(takes_flag)],
        )
    }

    fn binary(&mut self, operator: Binary, ty: Type, left: &Value, right: &Operand) -> Value {
        let right = match (right, operator.safe_bits(ty)) {
            (Operand::Constant(_, lanes), _) => {
                let safe = |lane: &Option<u128>| lane.map(|lane| operator.safe_lane(ty, lane));
                Value::new(ty, constant(ty, &Vec::from_iter(lanes.iter().map(safe))))
            }
            (_, Some((kept, set))) => self.adjusted(right, kept, set),
            (_, None) => self.operand(right),
        };
        let name = <&str>::from(operator);
        if operator.is_intrinsic() {
            self.body.call(
                ty,
                &format!("{name}.{}", ty.suffix()),
                &[left.clone(), right],
            )
        } else {
            self.body
                .value(ty, format!("{name} {left}, {}", right.name))
        }
    }

    fn access(&mut self, action: &Action, values: &[Value], address: &Address) -> Option<Value> {
        let ty = match action.operands.last() {
            Some(operand) => self.program.type_of(operand),
            None => self.result_type(action),
        };
        let is_volatile = action.place.as_ref().is_some_and(|place| place.is_volatile);
        let volatile = if is_volatile { " volatile" } else { "" };
        let (pointer, suffix) = self.body.pointer(address, ty);
        let alignment = address.alignment.min(ty.bytes().next_power_of_two());
        let text = match action.operation {
            Operation::Load => format!("load{volatile} {ty}, {pointer}, align {alignment}"),
            Operation::Store => {
                self.body.line(format!(
                    "store{volatile} {}, {pointer}, align {alignment}",
                    values[0]
                ));
                return None;
            }
            Operation::Atomic(operator, ordering) => {
                let name = match operator {
                    None => "xchg",
                    Some(Binary::SMin) => "min",
                    Some(Binary::SMax) => "max",
                    Some(operator) => operator.into(),
                };
                let text = format!("atomicrmw {name} {pointer}, {} {ordering}", values[0]);
                return Some(self.body.kept_value(ty, text));
            }
            Operation::CompareExchange => {
                let text = format!("cmpxchg {pointer}, {} seq_cst monotonic", list(values));
                let pair = self.body.kept_value(structure(&[ty, Type::I1]), text);
                return self.body.fields(&pair, &[ty]).pop();
            }
            _ => {
                let mut arguments = vec![pointer];
                if self.body.platform.release < ALIGNMENT_ATTRIBUTE_SINCE {
                    arguments.push(Value::new(Type::I32, alignment));
                } else {
                    arguments[0]
                        .name
                        .insert_str(0, &format!("align {alignment} "));
                }
                arguments.extend_from_slice(values);
                let (result, verb) = if action.operation == Operation::MaskedLoad {
                    (ty.to_string(), "load")
                } else {
                    arguments.rotate_right(1);
                    ("void".to_owned(), "store")
                };
                return Some(self.body.call(
                    result,
                    &format!("masked.{verb}.{}.{suffix}", ty.suffix()),
                    &arguments,
                ));
            }
        };
        Some(if is_volatile {
            self.body.kept_value(ty, text)
        } else {
            self.body.value(ty, text)
        })
    }

    fn call(&mut self, values: &[Value], rotation: usize, is_fast: bool) -> Value {
        let returned = rotation % values.len();
        let mut arguments = values.to_vec();
        arguments.rotate_right(returned);
        let ty = &values[0].ty;
        let convention = if is_fast { "fastcc " } else { "" };
        let callee = format!(
            "{convention}{ty} @{}.{}",
            self.program.name,
            self.callees.len()
        );
        let parameters = list(
            arguments
                .iter()
                .enumerate()
                .map(|(at, value)| format!("{} %p{at}", value.ty)),
        );
        // Caller and callee must agree on the length of vectors, which decides how they are passed.
        let shared = self
            .program
            .attributes
            .iter()
            .filter(|text| text.starts_with("vscale_range"));
        let attributes: String = shared.map(|text| format!(" {text}")).collect();
        self.callees.push(format!(
            "define {callee}({parameters}){attributes} {{\n  ret {ty} %p{returned}\n}}\n"
        ));
        self.body
            .kept_value(ty, format!("call {callee}({})", list(&arguments)))
    }

    fn assembly(&mut self, action: &Action, assembly: &Assembly, values: &[Value]) -> Vec<Value> {
        let platform = self.body.platform;
        let syntax = platform
            .dialect()
            .assembly
            .expect("only such targets get inline assembly");
        let letter = |ty: Type| {
            let fitting = (syntax.constraints)(platform, ty);
            fitting[assembly.variant % fitting.len()]
        };
        let tied = action.results.len();
        let types: Vec<_> = action
            .operands
            .iter()
            .map(|operand| self.program.type_of(operand))
            .collect();
        let mut outputs = types[..tied].to_vec();
        outputs.resize(tied + assembly.scratch, Type::I32);
        let mut constraints = Vec::new();
        let mut code = Vec::new();
        for (at, &ty) in outputs.iter().enumerate() {
            if at < tied {
                constraints.push(format!(
                    "={}{}",
                    if assembly.ties_are_early { "&" } else { "" },
                    letter(ty)
                ));
            } else {
                constraints.push(format!("=&{}", (syntax.constraints)(platform, ty)[0]));
                code.push((syntax.spoil)(&format!("${at}")));
            }
        }
        for (at, &ty) in types.iter().enumerate() {
            constraints.push(if at < tied {
                at.to_string()
            } else {
                letter(ty).to_owned()
            });
        }
        for register in &assembly.clobbers {
            constraints.push(format!("~{{{register}}}"));
            code.push((syntax.spoil)(register));
        }
        code.retain(|line| !line.is_empty());
        let call = |ty: &str| {
            format!(
                "call {ty} asm sideeffect \"{}\", \"{}\"({})",
                code.join("\\0A"),
                constraints.join(","),
                list(values)
            )
        };
        match outputs[..] {
            [] => {
                self.body.line(call("void"));
                Vec::new()
            }
            [only] => vec![self.body.kept_value(only, call(&only.to_string()))],
            _ => {
                let ty = structure(&outputs);
                let whole = self.body.kept_value(&ty, call(&ty));
                self.body.fields(&whole, &outputs)
            }
        }
    }

    fn debug_record(&mut self, value: &Value) {
        let scope = self
            .subprogram
            .as_ref()
            .expect("a function with records has a subprogram");
        let name = format!("x{}", self.body.shared.metadata.len());
        let variable = self.body.shared.node(format!(
            "!DILocalVariable(name: \"{name}\", scope: {scope}, type: !4)"
        ));
        let location = format!("!DILocation(line: 1, scope: {scope})");
        if self.body.platform.release >= DEBUG_RECORDS_SINCE {
            self.body.line(format!(
                "  #dbg_value({value}, {variable}, !DIExpression(), {location})"
            ));
        } else {
            let declaration = "declare void @llvm.dbg.value(metadata, metadata, metadata)";
            self.body.shared.declarations.insert(declaration.to_owned());
            self.body.line(format!(
                "call void @llvm.dbg.value(metadata {value}, metadata {variable}, metadata !DIExpression()), !dbg {location}"
            ));
        }
    }
}
