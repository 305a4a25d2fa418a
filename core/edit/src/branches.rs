//! Recognising branches and returns, with a table or without.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Function, Inst, Operand, Reg, op};

pub(crate) fn branches_to(inst: &Inst, block: BlockId) -> bool {
    inst.named_blocks().any(|named| named == block)
}

/// The block that a direct branch goes to.
pub(crate) fn destination(function: &Function, inst: &Inst) -> Option<BlockId> {
    let is_branch = match function.opcode_info(inst) {
        Some(info) => info
            .flags
            .intersects(OpcodeFlags::BRANCH | OpcodeFlags::TERMINATOR),
        None => !inst.is_phi() && inst.opcode != op::INLINEASM_BR,
    };
    inst.operands
        .iter()
        .rev()
        .find_map(Operand::as_block)
        .filter(|_| is_branch)
}

/// Whether it may leave the function, or jump to an address in a register.
pub(crate) fn is_indirect_exit(function: &Function, inst: &Inst) -> bool {
    destination(function, inst).is_none()
        && match function.opcode_info(inst) {
            Some(info) => info.flags.contains(OpcodeFlags::TERMINATOR),
            None => function.is_barrier(inst) == Some(true) || is_named_like_return(function, inst),
        }
}

pub(crate) fn ends_in_barrier(function: &Function, block: BlockId) -> bool {
    let mut last = function.blocks[block].last_bundle().iter();
    last.any(|inst| is_barrier(function, inst))
}

/// Whether control stops here. For an opcode that no table describes, its text decides.
pub(crate) fn is_barrier(function: &Function, inst: &Inst) -> bool {
    function.is_barrier(inst).unwrap_or_else(|| {
        if function.is_terminator(inst) {
            inst.uses().all(|read| read.reg == Reg::None)
                && inst.defs().all(|def| def.is_implicit())
        } else {
            is_named_like_return(function, inst)
        }
    })
}

/// For an opcode that no table describes.
fn is_named_like_return(function: &Function, inst: &Inst) -> bool {
    let name = function.names.opcode(inst.opcode).to_ascii_lowercase();
    let name = name.strip_prefix("pseudo").unwrap_or(&name);
    ["ret", "blr", "tail", "tcreturn"]
        .iter()
        .any(|start| name.starts_with(start))
        || ["return", "_ret", "jmpret", "endpgm"]
            .iter()
            .any(|part| name.contains(part))
}

/// A predicated return is a barrier by its opcode, and may still fall through.
pub(crate) fn is_predicated(function: &Function, inst: &Inst) -> bool {
    let described = function
        .opcode_info(inst)
        .map_or(&[][..], |info| &info.operands);
    let mut predicates = inst
        .operands
        .iter()
        .zip(described)
        .filter(|(_, info)| info.predicate);
    predicates.any(|(operand, _)| operand.as_reg().is_some_and(|reg| reg.reg.phys().is_some()))
}
