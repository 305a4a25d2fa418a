//! Implicit operands that llc prints and cannot read back.

use mirfuzz_ir::{Function, Reg};

/// Where an instruction has only a part of a register that its opcode lists, puts in the whole.
/// Returns whether there was one.
///
/// For waves of 32 threads llc narrows `$vcc` to `$vcc_lo`. Its reader demands `$vcc`, and then
/// narrows that again.
pub fn spell_implicit_operands(function: &mut Function) -> bool {
    let Some(target) = function.target() else {
        return false;
    };
    let mut changed = false;
    for inst in function.insts_mut() {
        let Some(info) = target.opcode(inst.opcode) else {
            continue;
        };
        // The reader demands nothing of a call.
        if info.flags.contains(mirfuzz_ir::target::OpcodeFlags::CALL) {
            continue;
        }
        for (listed, is_def) in [(&info.implicit_defs, true), (&info.implicit_uses, false)] {
            for &whole in listed {
                let parts = inst.regs_mut().filter(|operand| {
                    let is_part = operand
                        .reg
                        .phys()
                        .is_some_and(|reg| target.covers(whole, reg));
                    is_part && operand.is_implicit() && operand.is_def() == is_def
                });
                if let Some(part) = parts.min_by_key(|part| part.reg != Reg::Phys(whole)) {
                    changed |= std::mem::replace(&mut part.reg, whole.into()) != Reg::Phys(whole);
                }
            }
        }
    }
    changed
}
