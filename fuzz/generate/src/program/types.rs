//! The types of values.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// Of 1 to 128 bits.
    Int(u32),
    /// Of 16, 32 or 64 bits.
    Float(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Vector(usize),
    Array(usize),
    /// All its fields have one type.
    Struct(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub element: Element,
    pub shape: Shape,
}

impl Type {
    pub const I1: Self = Self::int(1);
    pub const I32: Self = Self::int(32);

    pub const fn int(bits: u32) -> Self {
        Self {
            element: Element::Int(bits),
            shape: Shape::Scalar,
        }
    }

    pub const fn float(bits: u32) -> Self {
        Self {
            element: Element::Float(bits),
            shape: Shape::Scalar,
        }
    }

    /// The vector of `lanes` such elements.
    pub const fn times(self, lanes: usize) -> Self {
        self.shaped(Shape::Vector(lanes))
    }

    pub const fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub fn scalar(self) -> Self {
        self.shaped(Shape::Scalar)
    }

    /// What comparing two values of this type gives.
    pub fn mask(self) -> Self {
        Self::I1.shaped(self.shape)
    }

    pub fn lanes(self) -> usize {
        match self.shape {
            Shape::Scalar => 1,
            Shape::Vector(lanes) | Shape::Array(lanes) | Shape::Struct(lanes) => lanes,
        }
    }

    pub fn lane_bits(self) -> u32 {
        let (Element::Int(bits) | Element::Float(bits)) = self.element;
        bits
    }

    pub fn bits(self) -> usize {
        self.lanes() * self.lane_bits() as usize
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8)
    }

    /// A lane with every bit set.
    pub fn ones(self) -> u128 {
        u128::MAX >> (128 - self.lane_bits())
    }

    pub fn signed(self, lane: u128) -> i128 {
        let spare = 128 - self.lane_bits();
        (lane << spare) as i128 >> spare
    }

    pub fn is_int(self) -> bool {
        matches!(self.element, Element::Int(_))
    }

    pub fn is_mask(self) -> bool {
        self.element == Element::Int(1)
    }

    /// Whether each lane is a whole number of bytes.
    pub fn is_storable(self) -> bool {
        self.lane_bits().is_multiple_of(8)
    }

    /// The type that a value which is not storable is extended to, or truncated from.
    pub fn container(self) -> Self {
        Self::int(self.lane_bits().next_power_of_two().max(8)).shaped(self.shape)
    }

    pub fn is_vector(self) -> bool {
        matches!(self.shape, Shape::Vector(_))
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.shape, Shape::Array(_) | Shape::Struct(_))
    }

    /// The scalable vector that has this one's lanes in each granule.
    pub fn scalable(self) -> String {
        format!("<vscale x {} x {}>", self.lanes(), self.element)
    }

    /// As in the name of an intrinsic: `v4i32`.
    pub fn suffix(self) -> String {
        let letter = if self.is_int() { 'i' } else { 'f' };
        match self.shape {
            Shape::Scalar => format!("{letter}{}", self.lane_bits()),
            _ => format!("v{}{letter}{}", self.lanes(), self.lane_bits()),
        }
    }
}

/// The mask that keeps a number below `limit`.
pub fn mask_below(limit: usize) -> u128 {
    (1 << limit.ilog2()) - 1
}

impl fmt::Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Float(16) => out.write_str("half"),
            Self::Float(32) => out.write_str("float"),
            Self::Float(_) => out.write_str("double"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = self.element;
        match self.shape {
            Shape::Scalar => element.fmt(out),
            Shape::Vector(lanes) => write!(out, "<{lanes} x {element}>"),
            Shape::Array(lanes) => write!(out, "[{lanes} x {element}]"),
            Shape::Struct(lanes) => {
                write!(out, "{{ {} }}", vec![element.to_string(); lanes].join(", "))
            }
        }
    }
}
