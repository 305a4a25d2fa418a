//! Empty inline assembly, which takes explicit operands of any class.

use mirfuzz_ir::{Inst, Operand, RegFlags, RegOperand, op};

use super::builder::Builder;
use super::pool::Content;

const HAS_SIDE_EFFECTS: i64 = 1;
/// The word before an operand: its kind, and above that how many registers follow.
const ONE_INPUT: i64 = 1 | 1 << 3;
const ONE_EARLY_CLOBBER: i64 = 3 | 1 << 3;

/// `asm volatile("" : "=&r"(def) : "r"(use)...)`.
pub fn inline_asm(regs: impl IntoIterator<Item = RegOperand>) -> Inst {
    let mut operands = vec![Operand::Text("&\"\"".into()), HAS_SIDE_EFFECTS.into()];
    for reg in regs {
        let word = if reg.is_def() {
            ONE_EARLY_CLOBBER
        } else {
            ONE_INPUT
        };
        operands.extend([word.into(), Operand::from(reg)]);
    }
    Inst::new(op::INLINEASM, operands)
}

impl Builder<'_, '_> {
    pub fn early_clobber_asm(&mut self) -> Option<()> {
        let (input, output) = (self.any_kind(), self.any_kind());
        let (input, _) = self.loose_operand(input)?;
        self.busy.push(input.reg);
        let output = self.destination(output, Content::DOUBTFUL, true)?;
        let output = self
            .write(output, Content::DOUBTFUL)
            .with(RegFlags::EARLY_CLOBBER);
        self.push(inline_asm([output, input]));
        Some(())
    }
}
