//! Statements that only compute.

use super::{Builder, Choice, MAX_BITS, action};
use crate::program::data::{Binary, Conversion, Operand, Operation, Predicate, Unary, VariableId};
use crate::program::ingredient::Ingredient;
use crate::program::types::{Element, Shape, Type};

pub(super) const CHOICES: &[Choice] = &[
    (14, None, |builder| builder.shuffle()),
    (12, None, |builder| builder.insert()),
    (6, None, |builder| builder.extract()),
    (4, None, |builder| builder.copy()),
    (8, Some(Ingredient::LaneTraffic), |builder| builder.copy()),
    (8, Some(Ingredient::LaneTraffic), |builder| builder.insert()),
    (16, Some(Ingredient::Arithmetic), |builder| {
        builder.arithmetic()
    }),
    (2, Some(Ingredient::Arithmetic), |builder| builder.logic()),
    (10, Some(Ingredient::BitTricks), |builder| {
        builder.bit_trick()
    }),
    (2, Some(Ingredient::BitTricks), |builder| builder.reduce()),
    (4, Some(Ingredient::Division), |builder| builder.divide()),
    (7, Some(Ingredient::Conversions), |builder| builder.resize()),
    (5, Some(Ingredient::Conversions), |builder| {
        builder.bitcast()
    }),
    (7, Some(Ingredient::Selects), |builder| builder.select()),
    (12, Some(Ingredient::Twiddling), |builder| {
        builder.bit_trick()
    }),
    (4, Some(Ingredient::Twiddling), |builder| builder.logic()),
    (4, Some(Ingredient::Freeze), |builder| builder.freeze()),
];

pub(super) fn is_integer(ty: Type) -> bool {
    ty.is_int() && !ty.is_aggregate()
}

impl Builder<'_, '_> {
    fn shuffle(&mut self) -> Option<()> {
        let from = self.type_where(Type::is_vector)?;
        let to = self.type_where(|ty| ty.is_vector() && ty.element == from.element)?;
        let operands = vec![self.variable(from, false), self.filler(from)];
        let (lanes, both) = (from.lanes(), 2 * from.lanes());
        let (style, start) = (self.dice.below(9), self.dice.below(both));
        let gaps = if self.sometimes(Ingredient::Poison, 55) {
            25
        } else {
            0
        };
        let lane = |at: usize| {
            let source = match style {
                0 => at,
                1 => start + at,
                2 => at + lanes * self.dice.below(2),
                3 => at / 2 + at % 2 * lanes,
                4 => 2 * at + start % 2,
                5 => at ^ start,
                6 if self.dice.chance(75) => start,
                _ => self.dice.below(both),
            };
            (!self.dice.chance(gaps)).then_some(source % both)
        };
        let mask = (0..to.lanes()).map(lane).collect();
        self.compute(Operation::Shuffle(mask), operands, to)
    }

    /// A lane of `ty`, or none after adding the operand that chooses one.
    fn lane(&mut self, ty: Type, operands: &mut Vec<Operand>) -> Option<usize> {
        if ty.is_vector() && self.sometimes(Ingredient::Indexing, 30) {
            operands.push(self.variable(Type::I32, true));
            return None;
        }
        Some(self.dice.below(ty.lanes()))
    }

    fn insert(&mut self) -> Option<()> {
        let ty = self.type_where(|ty| ty.shape != Shape::Scalar)?;
        let mut operands = vec![self.filler(ty), self.operand(ty.scalar())];
        let lane = self.lane(ty, &mut operands);
        self.compute(Operation::Insert(lane), operands, ty)
    }

    fn extract(&mut self) -> Option<()> {
        let ty = self.type_where(|ty| ty.shape != Shape::Scalar)?;
        let mut operands = vec![self.variable(ty, false)];
        let lane = self.lane(ty, &mut operands);
        self.compute(Operation::Extract(lane), operands, ty.scalar())
    }

    /// It shows only in PHIs.
    fn copy(&mut self) -> Option<()> {
        let ty = self.type_where(|_| true).filter(|_| self.depth > 0)?;
        let value = self.filler(ty);
        self.compute(Operation::Copy, vec![value], ty)
    }

    fn freeze(&mut self) -> Option<()> {
        let ty = self.type_where(|_| true)?;
        let value = self.filler(ty);
        self.compute(Operation::Freeze, vec![value], ty)
    }

    fn binary(&mut self, operators: &[Binary], ty: Type) -> Option<()> {
        let operator = self.one_of(operators);
        let left = self.variable(ty, false);
        let right = match self.dice.chance(if operator.safe_bits(ty).is_some() {
            60
        } else {
            20
        }) {
            true => self.constant(ty, operator.divides()),
            false if operator.divides() => self.variable(ty, true),
            false => self.operand(ty),
        };
        self.compute(Operation::Binary(operator), vec![left, right], ty)
    }

    fn arithmetic(&mut self) -> Option<()> {
        use Binary::{AShr, Add, And, FAdd, FMul, FSub, LShr, Mul, Or, Shl, Sub, Xor};
        let ty = self.type_where(|ty| !ty.is_aggregate())?;
        if ty.is_int() {
            self.binary(
                &[Add, Add, Sub, Mul, And, Or, Xor, Xor, Shl, LShr, AShr],
                ty,
            )
        } else if self.dice.chance(25) {
            let operator = self.one_of(&[Unary::FloatNegate, Unary::FloatAbs]);
            let value = self.variable(ty, false);
            self.compute(Operation::Unary(operator), vec![value], ty)
        } else {
            self.binary(&[FAdd, FSub, FMul], ty)
        }
    }

    fn logic(&mut self) -> Option<()> {
        use Binary::{Add, And, Or, SMax, Sub, UMin, Xor};
        let ty = self.type_where(|ty| !ty.is_aggregate())?;
        self.binary(
            &[And, And, Or, Or, Xor, Xor, Add, Sub, UMin, SMax],
            ty.mask(),
        )
    }

    fn divide(&mut self) -> Option<()> {
        let widest = self.platform.word_bits();
        let ty =
            self.type_where(|ty| is_integer(ty) && ty.lane_bits() <= widest && ty.lanes() <= 4)?;
        self.binary(
            &[Binary::UDiv, Binary::URem, Binary::SDiv, Binary::SRem],
            ty,
        )
    }

    fn bit_trick(&mut self) -> Option<()> {
        use Binary::{SAddSat, SMax, SMin, SSubSat, UAddSat, UMax, UMin, USubSat};
        use Unary::{Abs, CountOnes, LeadingZeros, ReverseBits, SwapBytes, TrailingZeros};
        let ty = self.type_where(|ty| is_integer(ty) && ty.lanes() <= 16)?;
        match self.dice.below(9) {
            0..=2 => self.binary(
                &[SMin, SMax, UMin, UMax, UAddSat, USubSat, SAddSat, SSubSat],
                ty,
            ),
            3 | 4 => {
                let operators = [
                    Abs,
                    CountOnes,
                    LeadingZeros,
                    TrailingZeros,
                    ReverseBits,
                    SwapBytes,
                ];
                let operator = self.one_of(&operators[..5 + usize::from(ty.lane_bits() % 16 == 0)]);
                let value = self.variable(ty, false);
                self.compute(Operation::Unary(operator), vec![value], ty)
            }
            5 | 6 => {
                let amount = if self.dice.chance(60) {
                    self.constant(ty, false)
                } else {
                    self.operand(ty)
                };
                let operands = vec![self.variable(ty, false), self.operand(ty), amount];
                let left = self.dice.chance(50);
                self.compute(Operation::Funnel { left }, operands, ty)
            }
            _ => {
                let operands = vec![self.variable(ty, false), self.operand(ty)];
                // A wider product takes a library.
                let multiplies = ty.lane_bits() <= self.platform.word_bits();
                let operators = [Binary::Add, Binary::Sub, Binary::Mul];
                let operator = self.one_of(&operators[..2 + usize::from(multiplies)]);
                let signed = self.dice.chance(50);
                self.assign(
                    action(Operation::Checked { operator, signed }, operands, None),
                    &[ty, ty.mask()],
                )
            }
        }
    }

    fn reduce(&mut self) -> Option<()> {
        use Binary::{Add, And, Mul, Or, SMax, SMin, UMax, UMin, Xor};
        let ty = self.type_where(|ty| ty.is_vector() && ty.is_int())?;
        let operator = self.one_of(&[Add, Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax]);
        let value = self.variable(ty, false);
        self.compute(Operation::Reduce(operator), vec![value], ty.scalar())
    }

    /// Converts each lane.
    fn resize(&mut self) -> Option<()> {
        let own = self.type_where(|ty| !ty.is_aggregate())?;
        let mut others: Vec<_> = match own.element {
            Element::Int(_) => [1, 8, 16, 32, 64].map(Type::int).into(),
            Element::Float(_) => self
                .floats()
                .iter()
                .map(|&bits| Type::float(bits))
                .collect(),
        };
        // Between `half` and `double`, most targets call a library.
        let is_near =
            |other: &Type| own.is_int() || other.lane_bits().abs_diff(own.lane_bits()) <= 32;
        others.retain(|other| other.element != own.element && is_near(other));
        others.extend((!own.is_int()).then_some(Type::I32));
        others.retain(|other| other.shaped(own.shape).bits() <= MAX_BITS);
        let other = self.dice.pick(&others)?.shaped(own.shape);
        let is_outward = other.is_int() == own.is_int() && self.dice.chance(45);
        let (from, to) = if is_outward {
            (own, other)
        } else {
            (other, own)
        };
        let conversion = match (
            from.is_int(),
            to.is_int(),
            from.lane_bits() < to.lane_bits(),
        ) {
            (true, true, true) => self.one_of(&[Conversion::ZExt, Conversion::SExt]),
            (true, true, false) => Conversion::Trunc,
            (true, false, _) => Conversion::SiToFp,
            (false, _, true) => Conversion::FpExt,
            (false, _, false) => Conversion::FpTrunc,
        };
        let value = self.variable(from, false);
        self.compute(Operation::Convert(conversion), vec![value], to)
    }

    fn bitcast(&mut self) -> Option<()> {
        let own = self.type_where(|ty| !ty.is_aggregate())?;
        let bits = own.bits();
        let lanes = |element: usize| Type::int(element as u32).times(bits / element);
        let elements = [8, 16, 32, 64].into_iter();
        let mut others: Vec<_> = elements
            .filter(|element| bits % element == 0 && bits > *element)
            .map(lanes)
            .collect();
        others.extend((bits <= 128).then(|| Type::int(bits as u32)));
        others.extend((bits <= 16).then(|| lanes(1)));
        others.extend(
            self.types
                .iter()
                .filter(|ty| ty.bits() == bits && !ty.is_aggregate()),
        );
        others.retain(|other| *other != own && other.lanes() <= 64);
        let other = *self.dice.pick(&others)?;
        let (from, to) = if self.dice.chance(50) {
            (own, other)
        } else {
            (other, own)
        };
        let value = self.variable(from, false);
        self.compute(Operation::Convert(Conversion::Bitcast), vec![value], to)
    }

    fn select(&mut self) -> Option<()> {
        let ty = self.type_where(|_| true)?;
        let is_by_lane = ty.is_vector() && self.dice.chance(60);
        let mask = self.variable(if is_by_lane { ty.mask() } else { Type::I1 }, false);
        let operands = vec![mask, self.operand(ty), self.filler(ty)];
        self.compute(Operation::Select, operands, ty)
    }

    /// A new mask.
    pub(super) fn comparison(&mut self, shape: Shape, must_be_sure: bool) -> VariableId {
        let fits = |ty: Type| ty.shape == shape && (ty.is_int() || !must_be_sure);
        let usual = Type::int(if shape == Shape::Scalar { 32 } else { 8 }).shaped(shape);
        let ty = self
            .type_where(fits)
            .filter(|_| shape != Shape::Scalar || self.dice.chance(60));
        let ty = ty.unwrap_or(usual);
        let predicate = self.one_of(if ty.is_int() {
            Predicate::OF_INTEGERS
        } else {
            &[Predicate::Olt, Predicate::Oge]
        });
        let left = self.variable(ty, must_be_sure);
        let mut right = self.variable(ty, must_be_sure);
        if right == left || self.dice.chance(35) {
            right = self.constant(ty, must_be_sure);
        }
        self.define(
            action(Operation::Compare(predicate), vec![left, right], None),
            &[ty.mask()],
            true,
        )[0]
    }
}
