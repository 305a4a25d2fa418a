//! What an instruction does besides writing its results.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, PhysReg, RegOperand, Target, op};

/// Whether the instruction can neither be erased nor have others moved across it.
pub(crate) fn is_pinned(function: &Function, inst: &Inst) -> bool {
    const PINNING: OpcodeFlags = OpcodeFlags::SIDE_EFFECTS
        .union(OpcodeFlags::CALL)
        .union(OpcodeFlags::TERMINATOR);
    is_label(inst)
        || matches!(
            inst.opcode,
            op::INLINEASM
                | op::INLINEASM_BR
                | op::CFI_INSTRUCTION
                | op::LIFETIME_START
                | op::LIFETIME_END
                | op::FAKE_USE
        )
        || function
            .opcode_info(inst)
            .is_none_or(|info| info.flags.intersects(PINNING))
        || inst.reg_masks().next().is_some()
}

pub(crate) fn is_label(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        op::EH_LABEL | op::GC_LABEL | op::ANNOTATION_LABEL
    )
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    None,
    Load,
    /// A store, or a load that may be volatile or atomic, as any without a memory operand may.
    Ordered,
}

pub(crate) fn access(function: &Function, inst: &Inst) -> Access {
    const ORDERINGS: [&str; 6] = [
        "volatile",
        "unordered",
        "monotonic",
        "acquire",
        "acq_rel",
        "seq_cst",
    ];
    if function.has_flag(inst, OpcodeFlags::MAY_STORE) {
        Access::Ordered
    } else if !function.has_flag(inst, OpcodeFlags::MAY_LOAD) {
        Access::None
    } else if inst.memory().is_empty()
        || inst
            .memory()
            .split([' ', '('])
            .any(|word| ORDERINGS.contains(&word))
    {
        Access::Ordered
    } else {
        Access::Load
    }
}

/// Whether the def moves no data: it is on a KILL, or is implicit on a COPY or around an explicit def.
#[inline]
pub(crate) fn describes_liveness(target: &Target, inst: &Inst, def: &RegOperand) -> bool {
    let surrounds = |other: &RegOperand| {
        let regs = def.reg.phys().zip(other.reg.phys());
        !other.is_implicit() && regs.is_some_and(|(outer, inner)| target.overlap(outer, inner))
    };
    inst.opcode == op::KILL
        || (def.is_implicit() && (inst.opcode == op::COPY || inst.defs().any(surrounds)))
}

/// Whether the instruction has a def that overlaps `reg`.
pub(crate) fn writes(target: &Target, inst: &Inst, reg: PhysReg) -> bool {
    inst.defs()
        .filter_map(|def| def.reg.phys())
        .any(|written| target.overlap(written, reg))
}
