//! `peephole-opt`: an instruction that only moves a value reads it where it first appeared.
//!
//! The copies that this leaves unread are for `dead-mi-elimination`.

use mirfuzz_ir::{Function, op};

use crate::context::Context;
use crate::edits::{VRegSet, clear_kills};
use crate::values::{Value, Values, in_dominance_order};
use crate::{Counter, Error, Fault};

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let mut values = Values::new(function, cx.target);
    values.loses_outer_index = cx.has(Fault::ChainLosesIndex);
    let mut extended = VRegSet::new(function);
    for at in in_dominance_order(function) {
        let sources = match function[at].opcode {
            op::COPY => 1..2,
            op::REG_SEQUENCE => 1..function[at].explicit_operands().len(),
            // The other input is tied, and stays a whole register.
            op::INSERT_SUBREG => 2..3,
            _ => continue,
        };
        for index in sources {
            let value = function[at].reg(index).and_then(Value::read_by);
            if let Some(origin) = value.and_then(|value| values.earliest(function, value, |_| true))
            {
                function[at].operands[index] = origin.value.operand().into();
                extended.insert(origin.value.vreg);
                cx.count(Counter::ChainsShortened);
            }
        }
    }
    clear_kills(function, &extended);
    Ok(())
}
