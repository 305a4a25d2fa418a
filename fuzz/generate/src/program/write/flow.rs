//! Turns nested statements over variables into blocks in SSA form.
//!
//! The writer knows each variable's current value. Where edges meet with different values, it makes a
//! PHI. A loop's header gets one for each variable that the loop assigns, completed at the latch.

use super::Shared;
use super::body::{Address, Body, Value, list, pointer_type};
use crate::program::Platform;
use crate::program::data::{
    Control, Flow, INPUT_BYTES, LOCAL_BYTES, MAX_TRIPS, OUTPUT_BYTES, Operand, Operation, Program,
    Statement, visit,
};
use crate::program::types::Type;

const BUFFER_ALIGNMENT: usize = 16;

/// The end of a block, with the value of each variable there.
#[derive(Clone)]
struct Edge {
    from: String,
    values: Vec<String>,
}

struct OpenLoop {
    counter: Value,
    latch: String,
    exit: String,
    continues: Vec<Edge>,
    breaks: Vec<Edge>,
}

pub(super) struct Writer<'a> {
    pub program: &'a Program,
    pub body: Body<'a>,
    pub values: Vec<String>,
    pub input: Address,
    pub output: Address,
    /// The objects of the open scopes, the innermost last.
    pub locals: Vec<Address>,
    /// The text of each function that it calls.
    pub callees: Vec<String>,
    pub subprogram: Option<String>,
    /// The objects of the scopes still to come, the next last.
    allocas: Vec<Address>,
    loops: Vec<OpenLoop>,
    block: String,
    blocks: usize,
}

pub(super) fn function(platform: &Platform, program: &Program, shared: &mut Shared) -> String {
    let (mut scopes, mut has_debug_records) = (0, false);
    visit(&program.body, &mut |statement| match statement {
        Statement::Control(control) => scopes += usize::from(control.flow == Flow::Scope),
        Statement::Action(action) => has_debug_records |= action.operation == Operation::Debug,
    });
    let name = &program.name;
    let subprogram = has_debug_records.then(|| {
        shared.node(format!(
            "distinct !DISubprogram(name: \"{name}\", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)"
        ))
    });
    let dialect = platform.dialect();
    let buffer = |name: &str| Address {
        name: name.to_owned(),
        space: dialect.buffer_space,
        alignment: BUFFER_ALIGNMENT,
    };
    let first = |variable: &crate::program::data::Variable| match variable.is_sure {
        true => super::action::constant(variable.ty, &vec![Some(0); variable.ty.lanes()]),
        false => "poison".to_owned(),
    };
    let mut writer = Writer {
        program,
        body: Body::new(platform, shared),
        values: program.variables.iter().map(first).collect(),
        input: buffer("%in"),
        output: buffer("%out"),
        locals: Vec::new(),
        callees: Vec::new(),
        subprogram,
        allocas: Vec::new(),
        loops: Vec::new(),
        block: String::new(),
        blocks: 0,
    };
    writer.enter(scopes);
    writer.statements(&program.body);
    writer.body.line("ret void".to_owned());
    let convention = dialect.kernels.filter(|_| program.is_kernel);
    let convention = convention.map_or(String::new(), |kernels| format!("{} ", kernels.convention));
    let pointer = pointer_type(platform, "i8", dialect.buffer_space);
    let mut attributes: String = program
        .attributes
        .iter()
        .map(|text| format!(" {text}"))
        .collect();
    if let Some(subprogram) = &writer.subprogram {
        attributes += &format!(" !dbg {subprogram}");
    }
    format!(
        "{}define {convention}void @{name}({pointer} %in, {pointer} %out, i32 %a, i32 %b){attributes} {{\n{}}}\n",
        writer.callees.concat(),
        writer.body.finish()
    )
}

impl Writer<'_> {
    fn enter(&mut self, scopes: usize) {
        let platform = self.body.platform;
        self.start("entry");
        self.values[0] = "%a".to_owned();
        self.values[1] = "%b".to_owned();
        let space = platform.dialect().stack_space;
        let suffix = if space == 0 {
            String::new()
        } else {
            format!(", addrspace({space})")
        };
        let array = Type::int(8).shaped(crate::program::types::Shape::Array(LOCAL_BYTES));
        for _ in 0..scopes {
            let ty = pointer_type(platform, &array.to_string(), space);
            let bytes = pointer_type(platform, "i8", space);
            let mut object = self.body.value(
                ty,
                format!("alloca {array}, align {BUFFER_ALIGNMENT}{suffix}"),
            );
            if object.ty != bytes {
                object = self
                    .body
                    .value(&bytes, format!("bitcast {object} to {bytes}"));
            }
            self.allocas.push(Address {
                name: object.name,
                space,
                alignment: BUFFER_ALIGNMENT,
            });
        }
        self.allocas.reverse();
        let is_divergent = self.program.is_kernel && self.program.is_divergent;
        if let Some(kernels) = platform.dialect().kernels.filter(|_| is_divergent) {
            let thread = self.body.call(Type::I32, kernels.thread_id, &[]);
            self.values[1] = self.body.value(Type::I32, format!("xor {thread}, %b")).name;
            self.input = self.step(&self.input.clone(), &thread, INPUT_BYTES);
            self.output = self.step(&self.output.clone(), &thread, OUTPUT_BYTES);
        }
    }

    pub fn counter(&self) -> Value {
        self.loops
            .last()
            .map_or(Value::new(Type::I32, 0), |open| open.counter.clone())
    }

    fn label(&mut self) -> String {
        self.blocks += 1;
        format!("b{}", self.blocks)
    }

    fn start(&mut self, label: &str) {
        self.body.line(format!("{label}:"));
        label.clone_into(&mut self.block);
    }

    /// Ends the block.
    fn leave(&mut self, terminator: String) -> Edge {
        self.body.line(terminator);
        Edge {
            from: self.block.clone(),
            values: self.values.clone(),
        }
    }

    fn jump(&mut self, to: &str) -> Edge {
        self.leave(format!("br label %{to}"))
    }

    fn branch(&mut self, condition: &Value, taken: &str, other: &str) -> Edge {
        self.leave(format!("br {condition}, label %{taken}, label %{other}"))
    }

    /// Starts the block that `edges` lead to.
    fn join(&mut self, label: &str, edges: &[Edge]) {
        self.start(label);
        for (at, variable) in self.program.variables.iter().enumerate() {
            let first = &edges[0].values[at];
            self.values[at] = if edges.iter().all(|edge| edge.values[at] == *first) {
                first.clone()
            } else {
                let inputs = edges
                    .iter()
                    .map(|edge| format!("[ {}, %{} ]", edge.values[at], edge.from));
                self.body
                    .value(variable.ty, format!("phi {} {}", variable.ty, list(inputs)))
                    .name
            };
        }
    }

    fn statements(&mut self, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Action(action) => self.action(action),
                Statement::Control(control) => self.control(control),
            }
        }
    }

    fn control(&mut self, control: &Control) {
        let operands = &control.operands;
        match control.flow {
            Flow::If => {
                let condition = self.operand(&operands[0]);
                self.fan_out(&control.bodies, |labels| {
                    format!("br {condition}, label %{}, label %{}", labels[0], labels[1])
                });
            }
            Flow::Switch => {
                let selector = self.masked(&operands[0], 7);
                self.fan_out(&control.bodies, |labels| {
                    let (last, cases) = labels.split_last().expect("a switch has a default");
                    let cases = cases
                        .iter()
                        .enumerate()
                        .map(|(at, label)| format!(" i32 {at}, label %{label}"));
                    format!(
                        "switch {selector}, label %{last} [{} ]",
                        cases.collect::<String>()
                    )
                });
            }
            Flow::Loop => self.repeat(control),
            Flow::Break | Flow::Continue => self.cut_short(control.flow, &operands[0]),
            Flow::Return => {
                let (condition, leaving, staying) =
                    (self.operand(&operands[0]), self.label(), self.label());
                self.branch(&condition, &leaving, &staying);
                self.start(&leaving);
                self.body.line("ret void".to_owned());
                self.start(&staying);
            }
            Flow::Scope => {
                let object = self.allocas.pop().expect("each scope was counted");
                self.lifetime("start", &object);
                self.locals.push(object.clone());
                self.statements(&control.bodies[0]);
                self.locals.pop();
                self.lifetime("end", &object);
            }
        }
    }

    fn lifetime(&mut self, event: &str, object: &Address) {
        const WITHOUT_SIZE_SINCE: u32 = 22;
        let (pointer, suffix) = self.body.pointer(object, Type::int(8));
        let arguments = [Value::new("i64", LOCAL_BYTES), pointer];
        let skipped = usize::from(self.body.platform.release >= WITHOUT_SIZE_SINCE);
        self.body.call(
            "void",
            &format!("lifetime.{event}.{suffix}"),
            &arguments[skipped..],
        );
    }

    /// Runs one of `bodies`. An empty one is an edge straight to where they meet.
    fn fan_out(&mut self, bodies: &[Vec<Statement>], terminator: impl Fn(&[String]) -> String) {
        let own: Vec<_> = bodies
            .iter()
            .map(|body| (!body.is_empty()).then(|| self.label()))
            .collect();
        let end = self.label();
        let labels: Vec<_> = own
            .iter()
            .map(|label| label.as_ref().unwrap_or(&end).clone())
            .collect();
        let fork = self.leave(terminator(&labels));
        let mut edges = Vec::new();
        for (body, label) in bodies.iter().zip(&own) {
            edges.push(match label {
                None => fork.clone(),
                Some(label) => {
                    self.join(label, std::slice::from_ref(&fork));
                    self.statements(body);
                    self.jump(&end)
                }
            });
        }
        self.join(&end, &edges);
    }

    fn cut_short(&mut self, flow: Flow, condition: &Operand) {
        let condition = self.operand(condition);
        let Some(mut open) = self.loops.pop() else {
            return;
        };
        let next = self.label();
        let (label, edges) = match flow {
            Flow::Break => (&open.exit, &mut open.breaks),
            _ => (&open.latch, &mut open.continues),
        };
        edges.push(self.branch(&condition, label, &next));
        self.start(&next);
        self.loops.push(open);
    }

    fn repeat(&mut self, control: &Control) {
        let last_round = self.masked(&control.operands[0], MAX_TRIPS as u128 - 1);
        let [header, middle, latch, exit] = [(); 4].map(|()| self.label());
        let side_entry = control
            .operands
            .get(1)
            .map(|condition| self.operand(condition));
        let entry = match &side_entry {
            Some(condition) => self.branch(condition, &middle, &header),
            None => self.jump(&header),
        };
        self.start(&header);
        let counter = self
            .body
            .value(Type::I32, format!("phi i32 [ 0, %{} ]", entry.from));
        let mut phis = Vec::new();
        for at in assigned(control) {
            let ty = self.program.variables[at].ty;
            let text = format!("phi {ty} [ {}, %{} ]", entry.values[at], entry.from);
            self.values[at] = self.body.value(ty, text).name;
            phis.push((at, self.values[at].clone()));
        }
        self.loops.push(OpenLoop {
            counter: counter.clone(),
            latch,
            exit,
            continues: Vec::new(),
            breaks: Vec::new(),
        });
        self.statements(&control.bodies[0]);
        // The counter at each edge to the latch: the side entry gives it a second definition.
        let depth = self.loops.len() - 1;
        let mut counters = vec![counter.clone(); self.loops[depth].continues.len()];
        if side_entry.is_some() {
            let edges = [self.jump(&middle), entry];
            self.join(&middle, &edges);
            let text = format!(
                "phi {} [ {}, %{} ], [ 0, %{} ]",
                counter.ty, counter.name, edges[0].from, edges[1].from
            );
            self.loops[depth].counter = self.body.value(Type::I32, text);
        }
        self.statements(&control.bodies[1]);
        let mut open = self.loops.remove(depth);
        let mut round = open.counter;
        if !open.continues.is_empty() {
            open.continues.push(self.jump(&open.latch));
            counters.resize(open.continues.len(), round.clone());
            self.join(&open.latch, &open.continues);
            if side_entry.is_some() {
                let inputs = counters.iter().zip(&open.continues);
                let inputs =
                    inputs.map(|(counter, edge)| format!("[ {}, %{} ]", counter.name, edge.from));
                round = self
                    .body
                    .value(Type::I32, format!("phi i32 {}", list(inputs)));
            }
        }
        let next = self.body.value(Type::I32, format!("add {round}, 1"));
        let again = self
            .body
            .value(Type::I1, format!("icmp ult {round}, {}", last_round.name));
        let back = self.branch(&again, &header, &open.exit);
        self.body.extend(
            &counter.name,
            &format!(", [ {}, %{} ]", next.name, back.from),
        );
        for (at, phi) in phis {
            self.body
                .extend(&phi, &format!(", [ {}, %{} ]", back.values[at], back.from));
        }
        open.breaks.push(back);
        self.join(&open.exit, &open.breaks);
    }
}

/// The numbers of the variables that the bodies of `control` assign.
fn assigned(control: &Control) -> Vec<usize> {
    let mut numbers = Vec::new();
    for body in &control.bodies {
        visit(body, &mut |statement| {
            if let Statement::Action(action) = statement {
                numbers.extend(action.results.iter().map(|id| id.0));
            }
        });
    }
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
