//! Sub-register indexes that a file gives by number, as in `SUBREG_TO_REG 0, %0, 6`.
//!
//! The numbers change between releases. One is taken for the table's only if that part of the whole
//! register exists and has the size of the value put there.

use crate::{Function, Inst, Operand, SubRegIdx, Target, op};

pub fn resolve(function: &mut Function) {
    let Some(table) = function.target() else {
        return;
    };
    let mut found = Vec::new();
    for (at, inst) in function.located_insts() {
        // The places of the whole, of the part and of the index.
        let mut try_places = |whole, part, place| {
            let index = fitting_index(function, table, inst, [whole, part, place]);
            found.extend(index.map(|index| (at, place, index)));
        };
        match inst.opcode {
            op::SUBREG_TO_REG | op::INSERT_SUBREG => try_places(0, 2, 3),
            op::EXTRACT_SUBREG => try_places(1, 0, 2),
            op::REG_SEQUENCE => (2..inst.operands.len())
                .step_by(2)
                .for_each(|place| try_places(0, place - 1, place)),
            _ => {}
        }
    }
    for (at, place, index) in found {
        function[at].operands[place] = Operand::SubRegIdx(index);
    }
}

fn fitting_index(
    function: &Function,
    table: &Target,
    inst: &Inst,
    [whole, part, place]: [usize; 3],
) -> Option<SubRegIdx> {
    // LLVM counts from 1.
    let position = usize::try_from(inst.imm(place)?).ok()?.checked_sub(1)?;
    let index = table.sub_regs().indices().nth(position)?;
    let whole = inst.reg(whole)?.reg;
    let has_part = match whole.virt() {
        Some(vreg) => function.class_info(vreg)?.has_part(index),
        None => table.part(whole.phys()?, index).is_some(),
    };
    let part = inst.reg(part)?;
    let bits = match (part.sub, part.reg.virt()) {
        (Some(sub), _) => table.sub_reg(sub)?.bits?,
        (None, Some(vreg)) => function.class_info(vreg)?.bits,
        (None, None) => table.reg(part.reg.phys()?)?.bits,
    };
    (has_part && table.sub_reg(index)?.bits == Some(bits)).then_some(index)
}
