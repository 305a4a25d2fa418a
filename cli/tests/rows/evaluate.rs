//! Computes the values of a meaning, a bit at a time. It shares nothing with the judges.

use mirfuzz_ir::{Operand, PhysReg};
use mirfuzz_meaning::rows::{Expr, Flag, Meaning, Space, ValueId};

use crate::functions;

/// The lowest first. `None` is undefined.
pub type Bits = Vec<Option<bool>>;

pub fn bits_of(number: u64, width: u32) -> Bits {
    let bit = |at| Some(number.checked_shr(at).unwrap_or(0) & 1 == 1);
    (0..width).map(bit).collect()
}

pub fn number_of(bits: &[Option<bool>]) -> Option<u64> {
    (bits.iter().rev()).try_fold(0, |number, &bit| Some(number << 1 | u64::from(bit?)))
}

pub fn bits_of_bytes(bytes: &[u8]) -> Bits {
    bytes
        .iter()
        .flat_map(|&byte| bits_of(byte.into(), 8))
        .collect()
}

/// The state before an instruction. What it gives is cut, or padded with undefined bits.
pub trait State {
    /// The place in the wave of each thread that is played.
    fn threads(&self) -> &[u32] {
        &[0]
    }

    fn is_active(&self, _thread: usize) -> bool {
        true
    }

    fn operand(&self, index: usize, thread: usize) -> Bits;
    fn register(&self, reg: PhysReg) -> Bits;
    fn flag(&self, flag: Flag) -> bool;
    fn address(&self, of: &Operand) -> u64;
    fn byte(&self, space: Space, address: u64, thread: usize) -> Bits;
}

/// Each value, for each thread.
pub struct Values(Vec<Vec<Bits>>);

impl Values {
    pub fn of(meaning: &Meaning, state: &impl State) -> Self {
        let mut values = Self(Vec::with_capacity(meaning.values.len()));
        for value in &meaning.values {
            let for_thread = |thread| {
                let computed = values.compute(&value.expr, value.bits, state, thread);
                let mut bits = computed.unwrap_or_default();
                bits.resize(value.bits as usize, None);
                bits
            };
            let all = (0..state.threads().len()).map(for_thread).collect();
            values.0.push(all);
        }
        values
    }

    pub fn bits(&self, id: ValueId, thread: usize) -> &[Option<bool>] {
        &self.0[id.index()][thread]
    }

    pub fn number(&self, id: ValueId, thread: usize) -> Option<u64> {
        number_of(self.bits(id, thread))
    }

    pub fn passes_guard(&self, meaning: &Meaning) -> Option<bool> {
        meaning.guard.map_or(Some(true), |guard| {
            Some((self.number(guard.value, 0)? == 1) == guard.holds_on)
        })
    }

    fn compute(&self, expr: &Expr, width: u32, state: &impl State, thread: usize) -> Option<Bits> {
        let bits = |id| self.bits(id, thread);
        let number = |id| self.number(id, thread);
        let width_of = |id| bits(id).len() as u32;
        let mut active = (0..state.threads().len()).filter(|&other| state.is_active(other));
        Some(match *expr {
            Expr::Constant(value) => bits_of(value, width),
            Expr::Undefined => return None,
            Expr::Read(index) => state.operand(index, thread),
            Expr::Register(reg) => state.register(reg),
            Expr::Flag(flag) => vec![Some(state.flag(flag))],
            Expr::Address(ref operand) => bits_of(state.address(operand), width),
            Expr::Slice { of, low } => bits(of)[low as usize..].to_vec(),
            Expr::Concat { low, high } => [bits(low), bits(high)].concat(),
            Expr::SignExtend(of) => [bits(of), &[*bits(of).last()?; 64]].concat(),
            Expr::Unary(op, a) => bits_of(op.evaluate(width, number(a)?), width),
            Expr::Binary(op, a, b) => {
                assert_eq!(width_of(a), width_of(b));
                bits_of(op.evaluate(width_of(a), number(a)?, number(b)?), width)
            }
            Expr::Select { condition, yes, no } => {
                bits(if number(condition)? == 1 { yes } else { no }).to_vec()
            }
            Expr::Load { space, address } => {
                let start = number(address)?;
                let byte = |at| state.byte(space, start.wrapping_add(u64::from(at)), thread);
                (0..width / 8).flat_map(byte).collect()
            }
            Expr::Function {
                name, ref inputs, ..
            } => {
                let numbers: Option<Vec<u64>> = inputs.iter().map(|&id| number(id)).collect();
                bits_of(
                    functions::evaluate(name, &numbers?, width_of(inputs[0]), width)?,
                    width,
                )
            }
            Expr::Ballot(holds) => {
                let mut mask = bits_of(0, width);
                for other in active {
                    mask[state.threads()[other] as usize] = self.bits(holds, other)[0];
                }
                mask
            }
            Expr::ThreadBit(mask) => vec![bits(mask)[state.threads()[thread] as usize]],
            Expr::FirstActive(of) => self.bits(of, active.next()?).to_vec(),
        })
    }
}
