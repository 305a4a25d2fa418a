//! Finds inputs with which a value of a tape would be another.
//!
//! It goes back from the value to the inputs, and at each operation changes one operand and holds
//! the rest still. That is a guess, since operands share inputs, so only a new run can confirm it.

use smallvec::{SmallVec, smallvec};

use super::tape::{Piece, Source, Tape};
use crate::interpreter::inputs::{Pins, is_in_a_frame};
use crate::program::{Primitive, mix, ones};
use crate::rows::Binary;
use crate::share::Share;

/// How many entries one attempt may look at.
const STEPS: u32 = 96;

/// The bits of `mask` should be those of `value`.
#[derive(Clone, Copy)]
pub struct Wish {
    pub value: u64,
    pub mask: u64,
}

impl Wish {
    fn is_met_by(self, value: u64) -> bool {
        (value ^ self.value) & self.mask == 0
    }

    fn applied_to(self, value: u64) -> u64 {
        value & !self.mask | self.value & self.mask
    }
}

pub struct Inverter<'a> {
    tape: &'a Tape<'a>,
    pins: Pins,
    dice: u64,
    steps: u32,
}

/// Values for one operand that may give `wanted`, and the bits of it that count.
fn guesses(
    binary: Binary,
    width: u8,
    is_right: bool,
    [own, other]: [u64; 2],
    wanted: Wish,
) -> (SmallVec<[u64; 6]>, u64) {
    use Binary::*;
    let (all, amount) = (ones(width), other.min(64) as u32);
    let near = |it: u64| smallvec![it, it.wrapping_sub(1), it.wrapping_add(1)];
    let Wish { value, mask } = wanted;
    // A difference near zero has the wanted sign and does not overflow.
    let results: SmallVec<[u64; 6]> = match mask == all ^ all >> 1 {
        true => near(0),
        false => smallvec![value],
    };
    let each = |undo: &dyn Fn(u64) -> u64| (results.iter().map(|&it| undo(it)).collect(), all);
    match (binary, is_right) {
        (Add, _) => each(&|it| it.wrapping_sub(other)),
        (Sub, false) => each(&|it| it.wrapping_add(other)),
        (Sub, true) => each(&|it| other.wrapping_sub(it)),
        (Xor, _) => (smallvec![value ^ other], mask),
        (Mul, _) => each(&|it| it.checked_div(other).unwrap_or(own)),
        (Div | DivSigned, false) => each(&|it| it.wrapping_mul(other)),
        (ShiftLeft, false) => (
            smallvec![value.unbounded_shr(amount)],
            mask.unbounded_shr(amount),
        ),
        (ShiftRight | ShiftRightSigned, false) => (
            smallvec![value.unbounded_shl(amount), all],
            mask.unbounded_shl(amount) | all ^ all >> 1,
        ),
        (RotateRight, false) => {
            let back = |it| RotateRight.evaluate(width.into(), it, other.wrapping_neg());
            (smallvec![back(value)], back(mask))
        }
        (Equal | Below | Less, _) => (near(other), all),
        _ => (smallvec![0, 1, 2, 8, all], all),
    }
}

impl<'a> Inverter<'a> {
    /// `pins` are those of the tape's run, and `dice` chooses among the ways back.
    pub fn pins_for(
        tape: &'a Tape,
        pins: &Pins,
        piece: Piece,
        wish: Wish,
        dice: u64,
    ) -> Option<Pins> {
        let mut inverter = Self {
            tape,
            pins: pins.clone(),
            dice,
            steps: STEPS,
        };
        inverter.grant(piece, wish).then_some(inverter.pins)
    }

    fn roll(&mut self, sides: usize) -> usize {
        self.dice = mix(self.dice, 0);
        self.dice as usize % sides
    }

    fn grant(&mut self, piece: Piece, wish: Wish) -> bool {
        let (tape, own) = (self.tape, ones(piece.cut.bits));
        if wish.is_met_by(tape.value(piece)) {
            return true;
        }
        if wish.value & wish.mask & !own != 0 || self.steps == 0 {
            return false;
        }
        self.steps -= 1;
        let entry = &tape.entries[piece.entry];
        let mut wish = Wish {
            value: wish.value << piece.cut.low,
            mask: (wish.mask & own) << piece.cut.low,
        };
        wish.value = wish.applied_to(entry.value);
        match &entry.source {
            Source::Fixed => false,
            Source::Input(key) => {
                let value = wish.applied_to(*self.pins.get(key).unwrap_or(&entry.value));
                // No caller can point into a frame that is yet to be made.
                !is_in_a_frame(value) && {
                    self.pins.insert(*key, value);
                    true
                }
            }
            Source::Parts(parts) => {
                let mut low = 0;
                parts.iter().all(|&part| {
                    let (value, mask) = (wish.value >> low, wish.mask >> low & ones(part.cut.bits));
                    low += part.cut.bits;
                    self.grant(part, Wish { value, mask })
                })
            }
            Source::Compute(primitive, width, operands) => {
                self.undo(*primitive, *width, operands, wish)
            }
        }
    }

    fn undo(&mut self, primitive: Primitive, width: u8, operands: &[Piece], wish: Wish) -> bool {
        let (first, mask) = (operands[0], ones(width));
        match primitive {
            Primitive::SignExtend(from) => {
                let (sign, high) = (1 << (from - 1), wish.mask & !ones(from));
                let mask = wish.mask & ones(from) | if high == 0 { 0 } else { sign };
                let value = match high {
                    0 => wish.value,
                    _ if wish.value & high == 0 => wish.value & !sign,
                    _ => wish.value | sign,
                };
                self.grant(first, Wish { value, mask })
            }
            Primitive::Select => {
                let holds = self.tape.value(first) & 1;
                let [taken, other] = [2 - holds, 1 + holds].map(|it| operands[it as usize]);
                let turned = Wish {
                    value: !holds,
                    mask: 1,
                };
                (!wish.is_met_by(self.tape.value(other)) || self.roll(4) == 0)
                    && self.grant(taken, wish)
                    || self.grant(first, turned) && self.grant(other, wish)
            }
            Primitive::Binary(binary @ (Binary::And | Binary::Or)) => {
                // One operand is enough to decide a bit one way. The other way takes both.
                let by_one = wish.mask
                    & if binary == Binary::Or {
                        wish.value
                    } else {
                        !wish.value
                    };
                let [a, b] = [0, 1].map(|it| self.tape.value(operands[it]));
                let wrong = binary.evaluate(width.into(), a, b) ^ wish.value;
                let [both, one] =
                    [wish.mask & !by_one, by_one & wrong].map(|mask| Wish { mask, ..wish });
                let side = self.roll(2);
                operands.iter().all(|&it| self.grant(it, both))
                    && [side, 1 - side]
                        .into_iter()
                        .any(|it| self.grant(operands[it], one))
            }
            Primitive::Binary(binary) => {
                let side = self.roll(2);
                let mut sides = [side, 1 - side].into_iter();
                sides.any(|side| self.undo_binary(binary, width, operands, side, wish))
            }
            Primitive::Unary(unary) => {
                let powers = (0..width).map(|bit| 1 << bit).chain([0, mask]);
                let mut fitting =
                    powers.filter(|&it| wish.is_met_by(unary.evaluate(width.into(), it)));
                fitting
                    .next()
                    .is_some_and(|value| self.grant(first, Wish { value, mask }))
            }
            _ => false,
        }
    }

    fn undo_binary(
        &mut self,
        binary: Binary,
        width: u8,
        operands: &[Piece],
        side: usize,
        wish: Wish,
    ) -> bool {
        if self.tape.is_fixed(operands[side]) {
            return false;
        }
        let [own, other] = [side, 1 - side].map(|it| self.tape.value(operands[it]) & ones(width));
        let (mut values, mask) = guesses(binary, width, side == 1, [own, other], wish);
        let mask = mask & ones(width);
        values.retain(|&mut value| {
            let mut pair = [Wish { value, mask }.applied_to(own), other];
            pair.rotate_left(side);
            wish.is_met_by(binary.evaluate(width.into(), pair[0], pair[1]))
        });
        let start = self.roll(values.len().max(1));
        values.rotate_left(start);
        (values.into_iter()).any(|value| self.grant(operands[side], Wish { value, mask }))
    }
}

/// What must change for a fork with `count` targets to take the one at `choice`.
pub fn wish_at_fork(
    tape: &Tape,
    condition: Piece,
    count: usize,
    choice: usize,
) -> Option<(Piece, Wish)> {
    let Source::Compute(Primitive::Scramble, width, operands) =
        &tape.entries[condition.entry].source
    else {
        let (value, mask) = (choice as u64, if count == 2 { 1 } else { u64::MAX });
        return Some((condition, Wish { value, mask }));
    };
    let old = tape.value(operands[0]);
    let mut values = (1..=16 * count as u64).map(|step| old ^ step);
    let value = values
        .find(|&it| Share::defined(it).scramble(*width).bits % count as u64 == choice as u64)?;
    Some((
        operands[0],
        Wish {
            value,
            mask: ones(*width),
        },
    ))
}
