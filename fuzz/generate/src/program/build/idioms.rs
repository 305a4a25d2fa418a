//! Short chains of integer operations, in the shapes that instruction selectors match as a whole.
//!
//! Each step of a shape is drawn on its own, so most chains are near misses, which a selector has to refuse.

use super::values::is_integer;
use super::{Builder, Choice, MAX_BITS, action};
use crate::program::data::{Binary, Conversion, Operand, Operation, Predicate, Unary};
use crate::program::ingredient::Ingredient;
use crate::program::types::Type;

pub(super) const CHOICES: &[Choice] = &[
    (6, Some(Ingredient::Idioms), |builder| builder.idiom()),
    (36, Some(Ingredient::Twiddling), |builder| builder.idiom()),
];

impl Builder<'_, '_> {
    fn idiom(&mut self) -> Option<()> {
        let ty = self.type_where(|ty| is_integer(ty) && ty.lanes() <= 16)?;
        let result = match self.dice.below(8) {
            0 | 1 => self.widened(ty)?,
            2 => self.narrowed(ty)?,
            3 => self.chosen(ty),
            4 => self.with_condition(ty),
            5 => self.bit_identity(ty),
            _ => self.fields(ty),
        };
        let ty = self.program.type_of(&result);
        self.compute(Operation::Copy, vec![result], ty)
    }

    /// A link of a chain: it counts as read.
    fn link(&mut self, operation: Operation, operands: Vec<Operand>, ty: Type) -> Operand {
        let id = self.define(action(operation, operands, None), &[ty], true)[0];
        self.unread.retain(|&other| other != id);
        Operand::Variable(id)
    }

    fn apply(&mut self, operators: &[Binary], left: &Operand, right: &Operand) -> Operand {
        let (operator, ty) = (self.one_of(operators), self.program.type_of(left));
        let operands = vec![left.clone(), right.clone()];
        self.link(Operation::Binary(operator), operands, ty)
    }

    fn apply_number(&mut self, operators: &[Binary], left: &Operand, number: u128) -> Operand {
        let right = Operand::splat(self.program.type_of(left), number);
        self.apply(operators, left, &right)
    }

    fn convert(&mut self, conversion: Conversion, value: Operand, to: Type) -> Operand {
        self.link(Operation::Convert(conversion), vec![value], to)
    }

    fn extension(&mut self) -> Conversion {
        self.one_of(&[Conversion::ZExt, Conversion::SExt])
    }

    fn variable_or_constant(&mut self, ty: Type) -> Operand {
        match self.dice.chance(35) {
            true => self.constant(ty, true),
            false => self.variable(ty, false),
        }
    }

    fn test(&mut self, left: &Operand, right: &Operand) -> Operand {
        let (predicate, ty) = (
            self.one_of(Predicate::OF_INTEGERS),
            self.program.type_of(left),
        );
        let operands = vec![left.clone(), right.clone()];
        self.link(Operation::Compare(predicate), operands, ty.mask())
    }

    /// High halves of products, averages, absolute differences, saturation and dot products.
    fn widened(&mut self, ty: Type) -> Option<Operand> {
        use Binary::{AShr, Add, LShr, Mul, SMax, SMin, Shl, Sub, UMin};
        let bits = ty.lane_bits();
        let wide =
            Type::int(bits.next_power_of_two() * self.one_of(&[2, 2, 2, 4])).shaped(ty.shape);
        if wide.lane_bits() > if ty.is_vector() { 64 } else { 128 } || wide.bits() > MAX_BITS {
            return None;
        }
        let usual = self.extension();
        let [left, right] = [(); 2].map(|()| {
            let conversion = if self.dice.chance(15) {
                self.extension()
            } else {
                usual
            };
            let value = self.variable(ty, false);
            self.convert(conversion, value, wide)
        });
        let right = if self.dice.chance(25) {
            self.constant(wide, true)
        } else {
            right
        };
        let mut value = self.apply(&[Add, Add, Sub, Sub, Mul, Mul, Mul, Shl], &left, &right);
        if self.dice.chance(15) {
            value = self.link(Operation::Unary(Unary::Abs), vec![value], wide);
        }
        if self.dice.chance(55) {
            let any = 1 + self.dice.below(bits as usize) as u32;
            let amount = self.one_of(&[1, bits, bits, bits - 1, any]);
            if self.dice.chance(35) {
                value = self.apply_number(&[Add], &value, 1 << (amount - 1));
            }
            value = self.apply_number(&[LShr, AShr], &value, amount.into());
        }
        let largest = ty.ones() >> 1;
        let bounds: &[_] = match self.dice.below(8) {
            0 => &[(SMin, largest), (SMax, !largest)],
            1 => &[(SMax, 0), (SMin, ty.ones())],
            2 => &[(UMin, ty.ones())],
            _ => &[],
        };
        for &(operator, bound) in bounds {
            value = self.apply_number(&[operator], &value, bound);
        }
        Some(match self.dice.below(8) {
            0 => value,
            1 if ty.is_vector() => self.link(Operation::Reduce(Add), vec![value], wide.scalar()),
            _ => self.convert(Conversion::Trunc, value, ty),
        })
    }

    /// Computes in fewer bits, and extends again.
    fn narrowed(&mut self, ty: Type) -> Option<Operand> {
        let widths = [8, 16, 32, 64].into_iter();
        let widths: Vec<_> = widths.filter(|&bits| bits < ty.lane_bits()).collect();
        let narrow = Type::int(*self.dice.pick(&widths)?).shaped(ty.shape);
        let value = self.field(ty);
        let mut value = self.convert(Conversion::Trunc, value, narrow);
        for _ in 0..self.dice.below(3) {
            value = self.with_constant(&value);
        }
        let conversion = self.extension();
        let value = self.convert(conversion, value, ty);
        Some(if self.dice.chance(50) {
            self.with_constant(&value)
        } else {
            value
        })
    }

    /// A select among values that are made of what it compares.
    fn chosen(&mut self, ty: Type) -> Operand {
        use Binary::{Add, Or, Sub, Xor};
        let (left, right) = (self.field(ty), self.variable_or_constant(ty));
        let mut operands = vec![self.test(&left, &right)];
        for _ in 0..2 {
            operands.push(match self.dice.below(10) {
                0 | 1 => left.clone(),
                2 => right.clone(),
                3 => self.apply(&[Sub, Sub, Add, Xor, Or], &left, &right),
                4 => self.apply(&[Sub], &right, &left),
                5 => self.apply(&[Sub], &Operand::splat(ty, 0), &left),
                6 => self.with_constant(&left),
                7 => Operand::splat(ty, self.one_of(&[0, 1, u128::MAX])),
                _ => self.variable_or_constant(ty),
            });
        }
        self.link(Operation::Select, operands, ty)
    }

    /// Ranges, carries and tests of bits, as numbers.
    fn with_condition(&mut self, ty: Type) -> Operand {
        use Binary::{Add, And, Or, Sub, Xor};
        let (value, other) = (self.variable(ty, false), self.variable_or_constant(ty));
        let derived = self.apply(&[Add, Add, Sub, And, And, Xor], &value, &other);
        let bound = match self.dice.below(4) {
            0 => value.clone(),
            1 => other.clone(),
            2 => Operand::splat(ty, 0),
            _ => self.constant(ty, true),
        };
        let mut condition = self.test(&derived, &bound);
        if self.dice.chance(45) {
            let bound = self.variable_or_constant(ty);
            let second = self.test(&value, &bound);
            condition = self.apply(&[And, Or, Xor], &condition, &second);
        }
        let conversion = self.extension();
        let number = self.convert(conversion, condition, ty);
        let with = if self.dice.chance(50) {
            derived
        } else {
            self.variable_or_constant(ty)
        };
        self.apply(&[Add, Add, Sub, And, Or, Xor], &with, &number)
    }

    /// Lowest bits, masks of a variable width, and masked merges.
    fn bit_identity(&mut self, ty: Type) -> Operand {
        use Binary::{AShr, Add, And, LShr, Or, Shl, Sub, Xor};
        let (value, other) = (self.variable(ty, false), self.variable(ty, false));
        let [zero, one, ones] = [0, 1, u128::MAX].map(|lane| Operand::splat(ty, lane));
        let mut mask = match self.dice.below(7) {
            0 => self.apply(&[Add, Sub], &value, &one),
            1 => self.apply(&[Sub], &zero, &value),
            2 => self.apply(&[Shl], &one, &other),
            3 => self.apply(&[Shl, LShr], &ones, &other),
            4 => self.apply(&[Shl, LShr, AShr], &value, &other),
            5 => self.apply_number(&[AShr], &value, (ty.lane_bits() - 1).into()),
            _ => other.clone(),
        };
        if self.dice.chance(45) {
            mask = self.apply(&[Xor, Add], &mask, &ones);
        }
        let result = self.apply(&[And, And, Or, Xor, Add], &value, &mask);
        match self.dice.below(5) {
            0 => self.apply(&[Sub, Xor], &result, &mask),
            1 => {
                let inverse = self.apply(&[Xor], &mask, &ones);
                let third = self.variable_or_constant(ty);
                let rest = self.apply(&[And], &third, &inverse);
                self.apply(&[Or], &result, &rest)
            }
            _ => result,
        }
    }

    /// Extracts, inserts and rotations of bit fields, and scaled sums.
    fn fields(&mut self, ty: Type) -> Operand {
        use Binary::{Add, And, Or, Sub, Xor};
        let [left, right] = [(); 2].map(|()| {
            let field = self.field(ty);
            self.with_constant(&field)
        });
        let both = self.apply(&[Or, Or, Or, Add, Sub, Xor, And], &left, &right);
        if self.dice.chance(40) {
            self.with_constant(&both)
        } else {
            both
        }
    }

    fn field(&mut self, ty: Type) -> Operand {
        let mut value = self.variable(ty, false);
        for _ in 0..self.one_of(&[0, 0, 1, 1, 2]) {
            value = self.with_constant(&value);
        }
        value
    }

    fn with_constant(&mut self, value: &Operand) -> Operand {
        use Binary::{AShr, Add, And, LShr, Mul, Or, Shl, Xor};
        let ty = self.program.type_of(value);
        let bits = ty.lane_bits() as usize;
        let place = |builder: &mut Self| match builder.dice.below(6) {
            0 => bits - 1,
            1 | 2 => builder.dice.below(bits) / 8 * 8,
            _ => builder.dice.below(bits),
        };
        match self.dice.below(8) {
            0..=3 => {
                let amount = place(self) as u128;
                self.apply_number(&[Shl, Shl, LShr, LShr, AShr], value, amount)
            }
            4..=6 => {
                let run = ty.ones() >> place(self) << place(self);
                let run = if self.dice.chance(30) { !run } else { run };
                self.apply_number(&[And, And, And, Or, Xor], value, run)
            }
            _ => {
                let constant = self.constant(ty, true);
                self.apply(&[Add, Mul, Xor, And], value, &constant)
            }
        }
    }
}
