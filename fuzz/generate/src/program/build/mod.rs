//! Builds a program, one statement for each record of the bytes.
//!
//! The builder keeps the variables that every path to this point has assigned, and which of them
//! nothing has read yet. Operands prefer those, and what is still unread at the end of a body is
//! stored to the output, so that little of a program is dead.

mod control;
mod effects;
mod idioms;
mod values;

use std::sync::Arc;

use super::Platform;
use super::data::{
    ARGUMENTS, Action, Conversion, INPUT_BYTES, Operand, Operation, Place, Program, Statement,
    Variable, VariableId,
};
use super::ingredient::{Ingredient, Ingredients};
use super::targets::Intrinsic;
use super::types::{Element, Shape, Type};
use crate::dice::Dice;

/// No value is wider.
const MAX_BITS: usize = 1024;

struct Builder<'a, 'data> {
    platform: &'a Platform,
    dice: Dice<'a, 'data>,
    ingredients: Ingredients,
    program: Program,
    /// The few types that this program is mostly about.
    types: Vec<Type>,
    intrinsics: Vec<Arc<Intrinsic>>,
    /// The statements of the innermost open body.
    body: Vec<Statement>,
    visible: Vec<VariableId>,
    /// How many of `visible` were assigned before the innermost body.
    outer: usize,
    unread: Vec<VariableId>,
    statements_left: usize,
    depth: usize,
    loops: usize,
    scopes: usize,
    /// Where the next store to the output goes.
    output_end: usize,
    stored: Vec<Place>,
}

/// A way to add a statement: its weight, what it needs, and how. It gives `None` where it does not apply.
type Choice = (
    usize,
    Option<Ingredient>,
    fn(&mut Builder<'_, '_>) -> Option<()>,
);

pub(super) fn program<'a>(platform: &'a Platform, size: usize, mut dice: Dice<'a, '_>) -> Program {
    let ingredients = Ingredients::draw(&mut dice);
    let argument = Variable {
        ty: Type::I32,
        is_sure: true,
    };
    let mut builder = Builder {
        platform,
        dice,
        ingredients,
        program: Program {
            name: "f".to_owned(),
            variables: vec![argument; ARGUMENTS],
            body: Vec::new(),
            input: Vec::new(),
            attributes: Vec::new(),
            is_kernel: false,
            is_divergent: false,
        },
        types: Vec::new(),
        intrinsics: Vec::new(),
        body: Vec::new(),
        visible: (0..ARGUMENTS).map(VariableId).collect(),
        outer: 0,
        unread: Vec::new(),
        statements_left: size,
        depth: 0,
        loops: 0,
        scopes: 0,
        output_end: 0,
        stored: Vec::new(),
    };
    builder.draw_function();
    builder.draw_types();
    let held = builder.hold_values();
    builder.statements(size);
    for id in held {
        builder.observe(Operand::Variable(id));
    }
    builder.observe_unread();
    builder.program.body = builder.body;
    builder.program
}

impl Builder<'_, '_> {
    fn has(&self, ingredient: Ingredient) -> bool {
        self.ingredients.has(ingredient)
    }

    /// True `percent` times in a hundred, if the program has the ingredient.
    fn sometimes(&mut self, ingredient: Ingredient, percent: usize) -> bool {
        self.has(ingredient) && self.dice.chance(percent)
    }

    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.dice.below(options.len())]
    }

    fn draw_function(&mut self) {
        self.dice.next_record();
        self.program.is_kernel = self.dice.chance(60);
        self.program.is_divergent = self.dice.chance(60);
        if self.sometimes(Ingredient::Attributes, 50) {
            let attribute =
                self.one_of(&["optsize", "minsize optsize", "\"frame-pointer\"=\"all\""]);
            self.program.attributes.push(attribute);
        }
        if self.sometimes(Ingredient::Attributes, 80) {
            let own = (self.platform.dialect().attributes)(self.platform);
            self.program.attributes.extend(self.dice.pick(own));
        }
        self.dice.next_record();
        while self.program.input.len() < INPUT_BYTES {
            let word = self.number(Type::I32) as u32;
            self.program.input.extend(word.to_le_bytes());
        }
    }

    fn draw_types(&mut self) {
        self.dice.next_record();
        let mut elements = vec![Type::I32; 3];
        elements.push(Type::int(64));
        if self.has(Ingredient::NarrowElements) {
            elements.extend([8, 8, 16, 16, 16].map(Type::int));
        }
        if self.has(Ingredient::Floats) {
            elements.extend(
                self.floats()
                    .iter()
                    .flat_map(|&bits| [Type::float(bits); 2]),
            );
        }
        // Shuffles and inserts need types that share their element.
        for _ in 0..=usize::from(!self.has(Ingredient::LaneTraffic) && self.dice.chance(50)) {
            let element = self.one_of(&elements);
            self.types.push(element);
            if self.has(Ingredient::Vectors) {
                for _ in 0..2 + self.dice.below(2) {
                    let vector = self.vector_of(element);
                    self.types.push(vector);
                }
            }
            if self.has(Ingredient::Aggregates) {
                let fields = 2 + self.dice.below(4);
                let shape = self.one_of(&[Shape::Array(fields), Shape::Struct(fields)]);
                self.types.push(element.shaped(shape));
            }
        }
        if self.has(Ingredient::WideIntegers) {
            let bits = self.one_of(&[128, 128, 128, 96, 48, 24, 64]);
            self.types.extend([Type::int(bits); 2]);
        }
        self.dice.next_record();
        if self.has(Ingredient::OddIntegers) {
            let widest = self.one_of(&[8, 32, 32, 64, 128]);
            let odd = Type::int(2 + self.dice.below(widest - 2) as u32);
            self.types.extend([odd; 2]);
            if self.has(Ingredient::Vectors) && widest <= 64 {
                let lanes = self.one_of(&[2, 3, 4, 4, 8]);
                self.types.push(odd.times(lanes));
            }
        }
        self.dice.next_record();
        if self.has(Ingredient::Intrinsics) {
            self.draw_intrinsics();
        }
    }

    /// Some at one type, so that one's results are the next one's operands, and one other.
    fn draw_intrinsics(&mut self) {
        let all = (self.platform.dialect().intrinsics)(self.platform);
        let Some(ty) = self.dice.pick(&all).map(Intrinsic::vector) else {
            return;
        };
        let other = self.dice.pick(&all);
        let chosen = all
            .iter()
            .filter(|intrinsic| intrinsic.vector() == ty)
            .chain(other);
        self.intrinsics = chosen.cloned().map(Arc::new).collect();
        if !ty.is_mask() {
            self.types.extend([ty; 2]);
        }
    }

    fn floats(&self) -> &'static [u32] {
        (self.platform.dialect().floats)(self.platform)
    }

    fn vector_of(&mut self, element: Type) -> Type {
        let widest = if self.has(Ingredient::WideVectors) {
            MAX_BITS
        } else {
            256
        };
        let mut lanes = vec![2, 2, 4, 4, 4, 8, 8, 16, 16, 32];
        if self.has(Ingredient::OddVectors) {
            lanes.extend([1, 3, 3, 3, 5, 6, 12]);
        }
        lanes.retain(|&lanes| element.times(lanes).bits() <= widest);
        element.times(self.one_of(&lanes))
    }

    /// One of the program's types that `fits`, at times that of a value that nothing has read.
    fn type_where(&mut self, fits: impl Fn(Type) -> bool) -> Option<Type> {
        let unread = self.unread.iter().map(|id| self.program.variables[id.0].ty);
        let mut options: Vec<_> = unread.filter(|ty| !ty.is_mask()).collect();
        options.extend(&self.types);
        options.retain(|&ty| fits(ty));
        self.dice.pick(&options).copied()
    }

    fn storable_type(&mut self, fits: impl Fn(Type) -> bool) -> Option<Type> {
        self.type_where(|ty| ty.is_storable() && fits(ty))
    }

    /// Loads values that stay live until they are stored at the very end.
    fn hold_values(&mut self) -> Vec<VariableId> {
        self.dice.next_record();
        let count = if self.has(Ingredient::Pressure) {
            4 + self.dice.below(12)
        } else {
            0
        };
        let mut held = Vec::new();
        for _ in 0..count {
            let ty = self.one_of(&self.types.clone());
            let ty = if ty.is_storable() { ty } else { ty.container() };
            held.push(self.load_input(ty, true));
        }
        self.unread.clear();
        held
    }

    fn statements(&mut self, count: usize) {
        let choices = values::CHOICES
            .iter()
            .chain(idioms::CHOICES)
            .chain(effects::CHOICES)
            .chain(control::CHOICES);
        let allowed = choices.filter(|(_, needs, _)| needs.is_none_or(|needs| self.has(needs)));
        let weighted: Vec<_> = allowed
            .flat_map(|&(weight, _, add)| vec![add; weight])
            .collect();
        for _ in 0..count {
            if self.statements_left == 0 || self.dice.is_exhausted() {
                break;
            }
            self.statements_left -= 1;
            self.dice.next_record();
            self.dice.rotate(&weighted).find_map(|add| add(self));
        }
    }

    /// A lane, with a liking for the edges of its range.
    fn number(&mut self, ty: Type) -> u128 {
        if let Element::Float(bits) = ty.element {
            // Zero, one, minus two and a half, and seven.
            let (half, number) =
                self.one_of(&[(0, 0.0), (0x3c00, 1.0), (0xc100, -2.5), (0x4700, 7.0_f32)]);
            return match bits {
                16 => half,
                32 => number.to_bits().into(),
                _ => f64::from(number).to_bits().into(),
            };
        }
        let bit = |builder: &mut Self| 1_u128 << builder.dice.below(ty.lane_bits() as usize);
        let number = match self.dice.below(12) {
            0..=2 => self.dice.below(9) as u128,
            3 => !(self.dice.below(3) as u128),
            4 => bit(self),
            5 => bit(self) - 1,
            6 => !(bit(self) - 1),
            _ => {
                (0..ty.scalar().bytes()).fold(0, |bits, _| bits << 8 | self.dice.below(256) as u128)
            }
        };
        number & ty.ones()
    }

    fn constant(&mut self, ty: Type, is_sure: bool) -> Operand {
        match self.dice.below(4) {
            0 if ty.lanes() > 1 => Operand::splat(ty, 0),
            0 | 1 => Operand::splat(ty, self.number(ty)),
            _ => {
                let has_gaps = !is_sure && ty.lanes() > 1 && self.sometimes(Ingredient::Poison, 40);
                let lane = |_| (!has_gaps || self.dice.chance(70)).then(|| self.number(ty));
                Operand::Constant(ty, (0..ty.lanes()).map(lane).collect())
            }
        }
    }

    /// Any operand of the type.
    fn operand(&mut self, ty: Type) -> Operand {
        if self.sometimes(Ingredient::Poison, 3) || self.sometimes(Ingredient::LaneTraffic, 5) {
            Operand::poison(ty)
        } else if self.sometimes(Ingredient::Undef, 5) {
            Operand::Undef(ty)
        } else if self.dice.chance(12) {
            self.constant(ty, false)
        } else {
            self.variable(ty, false)
        }
    }

    /// An operand of which only some lanes are used, or only on some paths, and so is more often undefined.
    fn filler(&mut self, ty: Type) -> Operand {
        if self.sometimes(Ingredient::Poison, 22) || self.sometimes(Ingredient::LaneTraffic, 10) {
            Operand::poison(ty)
        } else {
            self.operand(ty)
        }
    }

    /// An operand that is no constant. If there is none, statements are added that make one.
    fn variable(&mut self, ty: Type, must_be_sure: bool) -> Operand {
        if ty == Type::I32 && self.loops > 0 && self.dice.chance(15) {
            return Operand::Counter;
        }
        let among = if self.sometimes(Ingredient::UndefinedPhis, 12) {
            (0..self.program.variables.len()).map(VariableId).collect()
        } else {
            self.visible.clone()
        };
        let fits = |id: &VariableId| {
            let variable = self.program.variables[id.0];
            variable.ty == ty && (variable.is_sure || !must_be_sure)
        };
        let unread: Vec<_> = self.unread.iter().copied().filter(fits).collect();
        let all: Vec<_> = among.into_iter().filter(fits).collect();
        let reuse = if self.has(Ingredient::LaneTraffic) {
            88
        } else {
            65
        };
        let id = if !unread.is_empty() && self.dice.chance(65) {
            self.one_of(&unread)
        } else if all.len() > 2 || (!all.is_empty() && self.dice.chance(reuse)) {
            self.one_of(&all)
        } else if ty.is_mask() {
            self.comparison(ty.shape, must_be_sure)
        } else if ty.is_storable() {
            self.load_input(ty, must_be_sure)
        } else {
            let whole = vec![self.variable(ty.container(), must_be_sure)];
            let truncate = action(Operation::Convert(Conversion::Trunc), whole, None);
            self.define(truncate, &[ty], must_be_sure)[0]
        };
        self.unread.retain(|&other| other != id);
        Operand::Variable(id)
    }

    /// Adds the action. Its results go to new variables.
    fn define(&mut self, mut action: Action, types: &[Type], keeps_sure: bool) -> Vec<VariableId> {
        // A variable that is not sure can take any value later on.
        let is_sure = self.program.gives_sure(&action) && (keeps_sure || self.dice.chance(40));
        for &ty in types {
            action.results.push(self.new_variable(ty, is_sure));
        }
        self.push(action)
    }

    fn new_variable(&mut self, ty: Type, is_sure: bool) -> VariableId {
        let id = VariableId(self.program.variables.len());
        self.program.variables.push(Variable {
            ty,
            is_sure: is_sure && ty.is_int(),
        });
        self.visible.push(id);
        id
    }

    /// Adds the action. In a nested body its results mostly go to outer variables, which makes PHIs.
    fn assign(&mut self, mut action: Action, types: &[Type]) -> Option<()> {
        let is_sure = self.program.gives_sure(&action);
        for &ty in types {
            let fits = |id: &VariableId| {
                let variable = self.program.variables[id.0];
                variable.ty == ty && (is_sure || !variable.is_sure) && !action.results.contains(id)
            };
            let outer: Vec<_> = self.visible[..self.outer]
                .iter()
                .copied()
                .filter(fits)
                .collect();
            action
                .results
                .push(if !outer.is_empty() && self.dice.chance(65) {
                    self.one_of(&outer)
                } else {
                    let is_sure =
                        is_sure && self.dice.chance(if ty.lanes() == 1 { 75 } else { 20 });
                    self.new_variable(ty, is_sure)
                });
        }
        self.push(action);
        Some(())
    }

    fn push(&mut self, action: Action) -> Vec<VariableId> {
        let results = action.results.clone();
        self.unread.retain(|id| !results.contains(id));
        self.unread.extend(&results);
        self.body.push(Statement::Action(action));
        results
    }

    fn compute(&mut self, operation: Operation, operands: Vec<Operand>, ty: Type) -> Option<()> {
        self.assign(action(operation, operands, None), &[ty])
    }

    /// Stores what the innermost body has made and nothing has read.
    fn observe_unread(&mut self) {
        let own = self.visible[self.outer..].to_vec();
        for id in own {
            if self.unread.contains(&id) {
                self.observe(Operand::Variable(id));
            }
        }
        let outer = &self.visible[..self.outer];
        self.unread.retain(|id| outer.contains(id));
    }
}

/// Without results yet.
fn action(operation: Operation, operands: Vec<Operand>, place: Option<Place>) -> Action {
    Action {
        operation,
        results: Vec::new(),
        operands,
        place,
    }
}
