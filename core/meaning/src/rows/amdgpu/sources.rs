//! The inputs and the result of a vector instruction, in each of its encodings.
//!
//! The table tells the layout: an input has a register class, an immediate just before it holds
//! its modifiers, and those after the last input modify the result or select parts.

use smallvec::SmallVec;

use super::super::Expr;
use super::super::builder::B;
use super::super::common::{FLOAT_ABS, FLOAT_NEGATE};
use super::super::term::Term;
use super::{VCC, is_gfx9, mask, mask_width, set, source, under_exec, unmodified};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Int(u32),
    Float(u32),
    /// Each thread's bit of a mask, which is `$vcc` if no operand is left for it.
    Bit,
}

/// Each input of SDWA selects a byte, a half or all of its register, and so does the result.
const WHOLE: u32 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    Sdwa,
}

pub struct Sources<'b> {
    b: B<'b>,
    pub values: SmallVec<[Term<'b>; 3]>,
    /// Where the part of the result is selected.
    result_part: Option<usize>,
}

/// The lowest bit and the width of the part that an SDWA operand selects.
fn part(b: B, index: usize) -> Option<(u32, u32)> {
    Some(match b.imm_below(index, WHOLE + 1)? {
        byte @ 0..4 => (8 * byte, 8),
        WHOLE => (0, 32),
        half => (16 * (half - 4), 16),
    })
}

pub fn thread_bit(mask: Term<'_>) -> Term<'_> {
    match mask.as_constant() {
        Some(0) => mask.low(1),
        _ if (!mask).as_constant() == Some(0) => mask.low(1),
        _ => mask.b.term(1, Expr::ThreadBit(mask.id)),
    }
}

/// Writes the mask of the active threads for which the value holds.
pub fn set_mask(b: B, index: usize, holds: Term) -> Option<()> {
    set(
        b,
        index,
        holds.b.term(mask_width(b, index)?, Expr::Ballot(holds.id)),
    )
}

fn input(
    b: B<'_>,
    index: usize,
    ty: Type,
    modifiers: i64,
    selector: Option<usize>,
) -> Option<Term<'_>> {
    match (ty, selector) {
        (Type::Bit, _) if modifiers == 0 => {
            let constant = b.imm(index, -1..=0).map(|bit| b.constant(1, bit));
            constant.or_else(|| Some(thread_bit(mask(b, index)?)))
        }
        (Type::Int(bits), None) if modifiers == 0 => source(b, index, bits),
        // The bit that asks for a sign extension has moved between releases.
        (Type::Int(bits), Some(selector)) if matches!(modifiers, 0 | 1 | 16) => {
            let (low, width) = part(b, selector)?;
            Some(
                source(b, index, 32)?
                    .slice(low, width)
                    .extend(bits, modifiers != 0),
            )
        }
        (Type::Float(bits), None) if (0..4).contains(&modifiers) => {
            let value = source(b, index, bits)?;
            let value = if modifiers & 2 == 0 {
                value
            } else {
                FLOAT_ABS(value)
            };
            Some(if modifiers & 1 == 0 {
                value
            } else {
                FLOAT_NEGATE(value)
            })
        }
        _ => None,
    }
}

impl<'b> Sources<'b> {
    /// `has_result` tells an operation from a comparison.
    pub fn read(b: B<'b>, types: &[Type], encoding: Encoding, has_result: bool) -> Option<Self> {
        under_exec(b)?;
        let (count, mut next) = (b.explicit_count(), usize::from(b.info.def_count));
        let selectors = count.checked_sub(2).filter(|_| encoding == Encoding::Sdwa);
        let mut values = SmallVec::new();
        for (number, &ty) in types.iter().enumerate() {
            let is_input = |&at: &usize| b.info.operands[at].class.is_some();
            let Some(index) = (next..b.info.operands.len()).find(is_input) else {
                (ty == Type::Bit).then_some(())?;
                values.push(thread_bit(mask(b, b.implicit_use(&VCC)?)?));
                continue;
            };
            let modifiers = if index > next {
                b.imm(index - 1, ..)?
            } else {
                0
            };
            values.push(input(
                b,
                index,
                ty,
                modifiers,
                selectors.map(|first| first + number),
            )?);
            next = index + 1;
        }
        let result_part = selectors
            .filter(|_| has_result)
            .and_then(|first| first.checked_sub(2));
        match result_part.or(selectors) {
            Some(end) => (next..end).try_for_each(|index| b.imm_is(index, 0))?,
            None => unmodified(b, next)?,
        }
        Some(Self {
            b,
            values,
            result_part,
        })
    }

    pub fn finish(self, mut result: Term<'b>) -> Option<()> {
        let b = self.b;
        if result.bits == 16 && b.width(0)? == 32 {
            is_gfx9(b).then_some(())?;
            result = result.zext(32);
        }
        if let Some(index) = self.result_part {
            // The other bits are padded with zeros.
            let (low, bits) = b.imm_is(index + 1, 0).and_then(|()| part(b, index))?;
            result = b.constant(32, 0).insert(low, result.low(bits));
        }
        set(b, 0, result)
    }
}
