//! Steps on single operands and live-ins.

use std::ops::Range;

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, InstRef, Operand, Reg, RegFlags, RegMask, Reserved, op};

use super::Picker;
use crate::call_frames::is_call_frame;

/// Offers each operand outside bundle headers and debug instructions, and puts in what `replace` gives.
fn replace_operands(
    function: &mut Function,
    mut replace: impl FnMut(&Function, &Inst, usize) -> Option<Operand>,
) {
    let mut replacements = Vec::new();
    for (at, inst) in function.located_insts().filter(|(_, inst)| is_plain(inst)) {
        let positions = 0..inst.operands.len();
        replacements.extend(
            positions.filter_map(|index| Some((at, index, replace(function, inst, index)?))),
        );
    }
    for (at, index, operand) in replacements {
        function[at].operands[index] = operand;
    }
}

fn is_plain(inst: &Inst) -> bool {
    inst.opcode != op::BUNDLE && !inst.is_debug()
}

pub(super) fn remove(function: &mut Function, picker: &mut Picker) {
    let mut picked: Vec<(InstRef, Range<usize>)> = Vec::new();
    for (at, inst) in function.located_insts().filter(|(_, inst)| is_plain(inst)) {
        let optional = optional_operands(function, inst, picker.cautious());
        picked.extend(
            optional
                .into_iter()
                .filter(|_| picker.take())
                .map(|operands| (at, operands)),
        );
    }
    for (at, operands) in picked.into_iter().rev() {
        let inst = &mut function[at];
        inst.operands.drain(operands.clone());
        for operand in inst.regs_mut() {
            operand.tied_def = operand.tied_def.and_then(|def| match usize::from(def) {
                def if def >= operands.end => u16::try_from(def - operands.len()).ok(),
                def if def >= operands.start => None,
                _ => Some(def),
            });
        }
    }
}

/// The runs of operands that the opcode may do without, in order.
fn optional_operands(function: &Function, inst: &Inst, cautious: bool) -> Vec<Range<usize>> {
    let info = function.opcode_info(inst);
    let explicit = inst.explicit_operands().len();
    let mut runs = Vec::new();
    if inst.opcode == op::REG_SEQUENCE && explicit > 3 {
        runs.extend((1..explicit - 1).step_by(2).map(|index| index..index + 2));
    }
    let grouped = inst.is_phi()
        || matches!(
            inst.opcode,
            op::REG_SEQUENCE | op::INLINEASM | op::INLINEASM_BR
        );
    let variadic =
        info.filter(|info| info.flags.contains(OpcodeFlags::VARIADIC) && !grouped && !cautious);
    let fixed = variadic.map_or(usize::MAX, |info| info.operands.len());
    for (index, operand) in inst.operands.iter().enumerate() {
        let optional = match operand {
            Operand::RegMask(_) => !cautious,
            Operand::Reg(operand) if operand.is_implicit() => match (operand.reg, info) {
                (Reg::Phys(reg), Some(info)) if !cautious => {
                    let required = if operand.is_def() {
                        &info.implicit_defs
                    } else {
                        &info.implicit_uses
                    };
                    let mut earlier = inst.operands[explicit..index]
                        .iter()
                        .filter_map(Operand::as_reg);
                    !required.contains(&reg)
                        || earlier.any(|other| {
                            other.reg == operand.reg && other.is_def() == operand.is_def()
                        })
                }
                (Reg::Phys(_), _) => !cautious,
                _ => true,
            },
            Operand::Reg(_) => index >= fixed,
            _ => false,
        };
        runs.extend(optional.then_some(index..index + 1));
    }
    runs
}

/// Reserved registers are left alone, since nothing tracks them, and generic ones may not be `undef`.
pub(super) fn register_uses(function: &mut Function, picker: &mut Picker) {
    let reserved = Reserved::new(function);
    replace_operands(function, |function, inst, index| {
        let operand = inst.reg(index).filter(|operand| operand.reads())?;
        let tracked = match operand.reg {
            Reg::None => false,
            Reg::Phys(reg) => !reserved.contains(reg),
            Reg::Virt(vreg) => function.vregs[vreg].ty.is_none(),
        };
        let undefined = operand
            .with(RegFlags::UNDEF)
            .without(RegFlags::KILLED | RegFlags::INTERNAL);
        (tracked && picker.take()).then_some(undefined.into())
    });
}

pub(super) fn flags(function: &mut Function, picker: &mut Picker) {
    let hints = RegFlags::KILLED | RegFlags::DEAD | RegFlags::RENAMABLE;
    for operand in function.insts_mut().flat_map(Inst::regs_mut) {
        if operand.flags.intersects(hints) && picker.take() {
            operand.flags -= hints;
        }
    }
}

pub(super) fn live_ins(function: &mut Function, picker: &mut Picker) {
    for block in &mut function.blocks {
        block.live_ins.retain(|_| !picker.take());
    }
}

/// A named mask goes at once: spelling it out to drop one register would make the file far longer.
pub(super) fn register_masks(function: &mut Function, picker: &mut Picker) {
    if picker.cautious() {
        return;
    }
    replace_operands(function, |_, inst, index| {
        let kept = match &inst.operands[index] {
            Operand::RegMask(RegMask::Custom(regs)) => {
                regs.iter().copied().filter(|_| !picker.take()).collect()
            }
            Operand::RegMask(RegMask::Named(_)) if picker.take() => Vec::new(),
            _ => return None,
        };
        Some(RegMask::Custom(kept.into()).into())
    });
}

/// Below this, an immediate that no table describes is more likely a condition or a mode than a value.
const SMALLEST_VALUE: u64 = 16;

pub(super) fn immediates(function: &mut Function, picker: &mut Picker) {
    if picker.cautious() {
        return;
    }
    replace_operands(function, |function, inst, index| {
        let has_fixed_meaning = is_call_frame(function, inst)
            || matches!(
                inst.opcode,
                op::INLINEASM
                    | op::INLINEASM_BR
                    | op::STATEPOINT
                    | op::STACKMAP
                    | op::PATCHPOINT
                    | op::REG_SEQUENCE
                    | op::INSERT_SUBREG
                    | op::EXTRACT_SUBREG
                    | op::SUBREG_TO_REG
                    | op::t2IT
            );
        let zero = match &inst.operands[index] {
            Operand::Imm(value) if !(0..=1).contains(value) && !has_fixed_meaning => {
                let described = function
                    .opcode_info(inst)
                    .and_then(|info| info.operands.get(index));
                let is_value = described.map_or(value.unsigned_abs() >= SMALLEST_VALUE, |info| {
                    !info.predicate
                });
                is_value.then_some(Operand::Imm(0))?
            }
            Operand::Text(text) => {
                let (ty, value) = text.split_once(' ')?;
                let is_integer =
                    ty.strip_prefix('i')?.parse::<u32>().is_ok() && value.parse::<i128>().is_ok();
                (is_integer && value.len() > 1).then(|| Operand::Text(format!("{ty} 0").into()))?
            }
            _ => return None,
        };
        picker.take().then_some(zero)
    });
}
