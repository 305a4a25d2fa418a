//! Smaller programs that are still free of undefined behaviour, and still know their answers.
//!
//! Edits are numbered in a fixed order, the boldest first. A caller tries them by number, keeps what
//! still fails, and goes on from the same number.

use super::data::ATOMIC_BYTES;
use super::data::{
    Action, Control, Flow, OUTPUT_BYTES, Operand, Operation, Place, Program, Region, Statement,
    VariableId, visit,
};
use super::types::Type;
use super::{Platform, module};

impl Program {
    /// Orders programs by their text: the lines first, then the bytes.
    pub fn cost(&self, platform: &Platform) -> (usize, usize) {
        let text = module(platform, [self]);
        (text.lines().count(), text.len())
    }

    /// The sound programs that are one edit away, from edit `first` on, each with its edit's number.
    /// Some are no smaller.
    pub fn edited(&self, first: usize) -> impl Iterator<Item = (usize, Self)> {
        let edits = self.edits().into_iter().enumerate().skip(first);
        edits
            .map(|(number, edit)| (number, self.apply(edit)))
            .filter(|(_, program)| program.is_sound())
    }

    /// Whether it can be written for `platform`, which may lack its intrinsics.
    pub fn suits(&self, platform: &Platform) -> bool {
        let known = (platform.dialect().intrinsics)(platform);
        let mut suits = true;
        visit(&self.body, &mut |statement| {
            if let Statement::Action(Action {
                operation: Operation::Intrinsic(intrinsic),
                ..
            }) = statement
            {
                suits &= known.contains(intrinsic);
            }
        });
        suits
    }

    fn edits(&self) -> Vec<Edit> {
        let mut bodies = Vec::new();
        collect_bodies(&self.body, Vec::new(), &mut bodies);
        let mut edits = Vec::new();
        for length in [16, 8, 4, 2, 1] {
            for (path, body) in bodies.iter().filter(|(_, body)| body.len() >= length) {
                // From the end, since what comes later keeps the rest alive.
                let ends = (length..=body.len()).rev().step_by(length);
                edits.extend(
                    ends.map(|end| Edit::Splice(path.clone(), end - length..end, Vec::new())),
                );
            }
        }
        for (path, body) in &bodies {
            for (at, statement) in body.iter().enumerate().rev() {
                let replacements = match statement {
                    Statement::Control(control) => self.simpler_controls(control),
                    Statement::Action(action) => {
                        let actions = self.simpler_actions(action).into_iter();
                        actions
                            .map(|action| vec![Statement::Action(action)])
                            .collect()
                    }
                };
                edits.extend(
                    replacements
                        .into_iter()
                        .map(|new| Edit::Splice(path.clone(), at..at + 1, new)),
                );
            }
        }
        edits.extend((0..self.attributes.len()).map(Edit::DropAttribute));
        edits.extend([Edit::MakeUniform, Edit::MakeCallable]);
        edits
    }

    fn apply(&self, edit: Edit) -> Self {
        let mut program = self.clone();
        match edit {
            Edit::Splice(path, range, new) => {
                let body =
                    path.iter().fold(&mut program.body, |body, &(at, which)| {
                        match &mut body[at] {
                            Statement::Control(control) => &mut control.bodies[which],
                            Statement::Action(_) => unreachable!("a path leads through bodies"),
                        }
                    });
                body.splice(range, new);
            }
            Edit::DropAttribute(at) => drop(program.attributes.remove(at)),
            Edit::MakeUniform => program.is_divergent = false,
            Edit::MakeCallable => program.is_kernel = false,
        }
        program
    }

    fn simpler_controls(&self, control: &Control) -> Vec<Vec<Statement>> {
        let mut simpler = match control.flow {
            Flow::Loop => vec![control.bodies.concat()],
            _ => control.bodies.clone(),
        };
        let mut add = |change: &dyn Fn(&mut Control)| {
            let mut control = control.clone();
            change(&mut control);
            simpler.push(vec![Statement::Control(control)]);
        };
        if control.flow == Flow::Loop && control.operands.len() > 1 {
            add(&|control| control.operands.truncate(1));
        }
        if control.flow == Flow::Switch && control.bodies.len() > 2 {
            (0..control.bodies.len())
                .for_each(|at| add(&|control| drop(control.bodies.remove(at))));
        }
        for (at, operand) in control.operands.iter().enumerate() {
            for other in self.simpler_operands(operand) {
                add(&|control| control.operands[at] = other.clone());
            }
        }
        simpler
    }

    fn simpler_actions(&self, action: &Action) -> Vec<Action> {
        let mut simpler = Vec::new();
        let mut add = |change: &dyn Fn(&mut Action)| {
            let mut action = action.clone();
            change(&mut action);
            simpler.push(action);
        };
        for (position, &id) in action.results.iter().enumerate() {
            let ty = self.variables[id.0].ty;
            let mut become_ = |operation: Operation, operands: &[Operand], place: Option<Place>| {
                add(&|action| {
                    *action = Action {
                        operation: operation.clone(),
                        results: vec![action.results[position]],
                        operands: operands.to_vec(),
                        place: place.clone(),
                    }
                });
            };
            for operand in action
                .operands
                .iter()
                .filter(|operand| self.type_of(operand) == ty)
            {
                become_(Operation::Copy, std::slice::from_ref(operand), None);
            }
            if ty.is_storable() {
                let start = Place {
                    region: Region::Input,
                    offset: 0,
                    index: None,
                    is_volatile: false,
                };
                become_(Operation::Load, &[], Some(start));
            }
        }
        for (at, operand) in action.operands.iter().enumerate() {
            for other in self.simpler_operands(operand) {
                add(&|action| action.operands[at] = other.clone());
            }
        }
        if let Some(place) = &action.place {
            for other in simpler_places(place) {
                add(&|action| action.place = Some(other.clone()));
            }
        }
        self.simpler_operations(action, &mut add);
        // Storing what a value was made from may make the rest needless.
        if action.operation == Operation::Store {
            for other in self.sources_of(&action.operands[0]) {
                let fits =
                    self.variables[other.0].ty.bytes() <= self.type_of(&action.operands[0]).bytes();
                if fits && self.variables[other.0].ty.is_storable() {
                    add(&|action| action.operands[0] = Operand::Variable(other));
                }
            }
        }
        simpler
    }

    fn simpler_operations(&self, action: &Action, add: &mut dyn FnMut(Change<'_>)) {
        let mut drop_operands_from = |first: usize| {
            (first..action.operands.len())
                .for_each(|at| add(&|action| drop(action.operands.remove(at))));
        };
        match &action.operation {
            Operation::Call { .. } => drop_operands_from(1),
            Operation::Assembly(assembly) => {
                drop_operands_from(action.results.len());
                add(&|action| {
                    action
                        .results
                        .truncate(action.results.len().saturating_sub(1))
                });
                let mut simpler = vec![assembly.clone(); 3 + assembly.clobbers.len()];
                simpler[0].clobbers.clear();
                simpler[1].scratch = assembly.scratch.saturating_sub(1);
                simpler[2].ties_are_early = false;
                for (at, assembly) in simpler[3..].iter_mut().enumerate() {
                    assembly.clobbers.remove(at);
                }
                for assembly in simpler {
                    add(&|action| action.operation = Operation::Assembly(assembly.clone()));
                }
            }
            Operation::Insert(None) | Operation::Extract(None) => add(&|action| {
                action.operands.pop();
                if let Operation::Insert(lane) | Operation::Extract(lane) = &mut action.operation {
                    *lane = Some(0);
                }
            }),
            _ => {}
        }
    }

    /// Constants, the arguments, and the variables of its type that it was made from.
    fn simpler_operands(&self, operand: &Operand) -> Vec<Operand> {
        let ty = self.type_of(operand);
        let mut others = vec![Operand::splat(ty, 0), Operand::poison(ty)];
        if ty.is_int() && ty.lanes() == 1 {
            others.push(Operand::splat(ty, 1));
        }
        if ty == Type::I32 {
            others.push(Operand::Variable(VariableId(0)));
        }
        let sources = self.sources_of(operand).into_iter();
        others.extend(
            sources
                .filter(|id| self.variables[id.0].ty == ty)
                .map(Operand::Variable),
        );
        others.retain(|other| other != operand);
        others
    }

    /// The variables that are read by the actions that assign `operand`.
    fn sources_of(&self, operand: &Operand) -> Vec<VariableId> {
        let mut sources = Vec::new();
        visit(&self.body, &mut |statement| {
            if let (Statement::Action(action), Operand::Variable(id)) = (statement, operand)
                && action.results.contains(id)
            {
                for operand in &action.operands {
                    if let Operand::Variable(source) = operand
                        && !sources.contains(source)
                    {
                        sources.push(*source);
                    }
                }
            }
        });
        sources
    }
}

/// Leads to a body: at each level, the position of a statement and which of its bodies.
type Path = Vec<(usize, usize)>;

type Change<'a> = &'a dyn Fn(&mut Action);

enum Edit {
    Splice(Path, std::ops::Range<usize>, Vec<Statement>),
    DropAttribute(usize),
    MakeUniform,
    MakeCallable,
}

fn collect_bodies<'a>(body: &'a [Statement], path: Path, all: &mut Vec<(Path, &'a [Statement])>) {
    all.push((path.clone(), body));
    for (at, statement) in body.iter().enumerate() {
        if let Statement::Control(control) = statement {
            for (which, inner) in control.bodies.iter().enumerate() {
                collect_bodies(inner, [&path[..], &[(at, which)]].concat(), all);
            }
        }
    }
}

fn simpler_places(place: &Place) -> Vec<Place> {
    // Atomic operations keep to their own bytes.
    if place.offset >= OUTPUT_BYTES - ATOMIC_BYTES {
        return Vec::new();
    }
    let mut places = vec![place.clone(); 3];
    places[0].index = None;
    places[1].offset = 0;
    places[2].is_volatile = false;
    places.retain(|other| other != place);
    places
}
