//! An instruction's operands against its opcode: count, roles, classes, ties, indexes and flags.

use mirfuzz_ir::target::{ClassInfo, OpcodeFlags, OpcodeInfo, OperandInfo, OperandKind};
use mirfuzz_ir::{ClassId, Inst, InstRef, Operand, PhysReg, Reg, RegFlags, RegOperand, Target, op};

use super::{Culprit, Rule, Skip, Verifier, reserved};

pub(super) fn check(verifier: &mut Verifier, at: InstRef, inst: &Inst) {
    for (index, operand) in inst.operands.iter().enumerate() {
        let Operand::Reg(operand) = operand else {
            continue;
        };
        let flagged = RegFlags::KILLED | RegFlags::DEAD | RegFlags::UNDEF | RegFlags::RENAMABLE;
        if operand.flags.intersects(flagged) && has_misplaced_flag(verifier, operand) {
            verifier.fail(at, Rule::MisplacedFlag, Culprit::Operand(index));
        }
        if operand.sub.is_some() && !has_part(verifier, operand) {
            verifier.fail(at, Rule::SubRegIndex, Culprit::Operand(index));
        }
        if operand.tied_def.is_some() && !written_tie_is_sound(inst, index, operand) {
            verifier.fail(at, Rule::Tie, Culprit::Operand(index));
        }
    }
    match verifier
        .exact
        .and_then(|target| Some((target, target.opcode(inst.opcode)?)))
    {
        Some((target, info)) => {
            check_list(verifier, at, inst, target, info);
            check_implicit(verifier, at, inst, target, info);
            check_memory(verifier, at, inst, info);
            (verifier.own_rules.check_instruction)(verifier, at, inst, target);
        }
        None => verifier.skip(Skip::OperandList),
    }
}

fn has_misplaced_flag(verifier: &Verifier, operand: &RegOperand) -> bool {
    let wrong_side = if operand.is_def() {
        operand.is_killed()
    } else {
        operand.is_dead()
    };
    wrong_side
        || match operand.reg {
            Reg::Virt(_) => {
                operand.is_def()
                    && operand.is_undef()
                    && operand.sub.is_none()
                    && verifier.since(16)
            }
            Reg::Phys(reg) => {
                operand.flags.contains(RegFlags::RENAMABLE)
                    && verifier.exact.is_some()
                    && verifier.is_reserved(reg)
                    && !reserved::reservation_varies(verifier.function, reg)
            }
            Reg::None => false,
        }
}

fn has_part(verifier: &mut Verifier, operand: &RegOperand) -> bool {
    let (Reg::Virt(vreg), Some(index)) = (operand.reg, operand.sub) else {
        return false;
    };
    let known = verifier
        .target
        .is_some_and(|target| target.sub_reg(index).is_some());
    match verifier.function.class_info(vreg) {
        Some(class) if known || verifier.exact.is_some() => class.has_part(index),
        _ => {
            verifier.skip(Skip::SubRegIndex);
            true
        }
    }
}

fn written_tie_is_sound(inst: &Inst, index: usize, operand: &RegOperand) -> bool {
    let def = operand.tied_def.and_then(|def| inst.reg(def.into()));
    let mut earlier = inst.operands[..index].iter().filter_map(Operand::as_reg);
    operand.is_use()
        && def.is_some_and(RegOperand::is_def)
        && earlier.all(|other| other.tied_def != operand.tied_def)
}

fn check_list(
    verifier: &mut Verifier,
    at: InstRef,
    inst: &Inst,
    target: &Target,
    info: &OpcodeInfo,
) {
    let variadic = info.flags.contains(OpcodeFlags::VARIADIC);
    let declared = info.operands.len();
    if inst.operands.len() < declared {
        return verifier.fail(at, Rule::OperandCount, Culprit::Whole);
    }
    let def_count = match inst.opcode {
        // Its result is optional.
        op::PATCHPOINT if inst.reg(0).is_none() => 0,
        _ => usize::from(info.def_count),
    };
    for (index, (operand, wanted)) in inst.operands.iter().zip(&info.operands).enumerate() {
        let broken = if index < def_count {
            check_def(operand, wanted)
        } else if variadic && index + 1 == declared {
            // It stands for the whole variable part.
            None
        } else {
            check_use(operand, wanted, info).or_else(|| check_tie(inst, operand, wanted))
        };
        let misfit = || {
            let fits = fits_class(verifier, target, operand.as_reg()?, wanted.class?);
            (!fits).then_some(Rule::RegisterClass)
        };
        if let Some(rule) = broken.or_else(misfit) {
            verifier.fail(at, rule, Culprit::Operand(index));
        }
    }
    let mut excess = inst.operands.iter().enumerate().skip(declared);
    if !variadic && let Some((index, _)) = excess.find(|(_, operand)| !may_be_appended(operand)) {
        verifier.fail(at, Rule::OperandCount, Culprit::Operand(index));
    }
}

fn may_be_appended(operand: &Operand) -> bool {
    match operand {
        Operand::Reg(reg) => reg.is_implicit(),
        Operand::RegMask(_) => true,
        Operand::Text(text) => ["!", "<mcsymbol"]
            .iter()
            .any(|start| text.starts_with(start)),
        _ => false,
    }
}

fn check_def(operand: &Operand, wanted: &OperandInfo) -> Option<Rule> {
    let Operand::Reg(reg) = operand else {
        return Some(Rule::OperandKind);
    };
    (reg.is_implicit() || (reg.is_use() && !wanted.optional_def)).then_some(Rule::OperandRole)
}

fn check_use(operand: &Operand, wanted: &OperandInfo, info: &OpcodeInfo) -> Option<Rule> {
    match operand {
        Operand::Reg(reg) => {
            let may_define = wanted.optional_def || info.flags.contains(OpcodeFlags::VARIADIC_DEFS);
            if reg.is_implicit() || (reg.is_def() && !may_define) {
                return Some(Rule::OperandRole);
            }
            let constant = matches!(
                wanted.kind,
                OperandKind::Immediate | OperandKind::PcRelative
            );
            constant.then_some(Rule::OperandKind)
        }
        Operand::Stack(_) => None,
        _ => (wanted.kind == OperandKind::Register).then_some(Rule::OperandKind),
    }
}

fn check_tie(inst: &Inst, operand: &Operand, wanted: &OperandInfo) -> Option<Rule> {
    let sound = match (operand.as_reg(), wanted.tied_def) {
        (None, tie) => tie.is_none(),
        (Some(reg), None) => reg.tied_def.is_none(),
        (Some(reg), Some(def)) => {
            // Until the two-address pass has run, tied virtual registers differ.
            let clash = |def: &RegOperand| {
                def.reg.phys().is_some() && reg.reg.phys().is_some() && def.reg != reg.reg
            };
            reg.tied_def.is_none_or(|written| written == def)
                && !inst.reg(def.into()).is_some_and(clash)
        }
    };
    (!sound).then_some(Rule::Tie)
}

fn fits_class(verifier: &Verifier, target: &Target, operand: &RegOperand, wanted: ClassId) -> bool {
    let Some(wanted) = target.class(wanted) else {
        return true;
    };
    let vreg = match operand.reg {
        Reg::None => return true,
        Reg::Phys(reg) => return wanted.contains(reg),
        Reg::Virt(vreg) => vreg,
    };
    let declared = &verifier.function.vregs[vreg];
    let Some((id, class)) = declared.class.and_then(|id| Some((id, target.class(id)?))) else {
        return false;
    };
    let Some(index) = operand.sub else {
        return wanted.includes(id);
    };
    let all_parts_fit = |class: &ClassInfo| {
        class.regs.iter().all(|&reg| {
            target
                .part(reg, index)
                .is_none_or(|part| wanted.contains(part))
        })
    };
    class
        .part_class(index)
        .is_some_and(|parts| wanted.includes(parts))
        || all_parts_fit(class)
}

/// llc's reader demands these, except of calls.
fn check_implicit(
    verifier: &mut Verifier,
    at: InstRef,
    inst: &Inst,
    target: &Target,
    info: &OpcodeInfo,
) {
    if info.flags.contains(OpcodeFlags::CALL) {
        return;
    }
    for (regs, is_def) in [(&info.implicit_defs, true), (&info.implicit_uses, false)] {
        let is_there = |reg| {
            let mut operands = inst.regs().rev();
            operands.any(|operand| operand.reg == Reg::Phys(reg) && operand.is_def() == is_def)
        };
        // Only llc's reader asks for a reserved one, and a dump does not go through that.
        let is_file = verifier.function.unknown.is_empty();
        let is_asked = |reg: &&PhysReg| is_file || !target.regs()[**reg].reserved;
        for &reg in regs.iter().filter(is_asked) {
            if !is_there(reg)
                && !(verifier.own_rules.implicit_stand_in)(target, reg).is_some_and(is_there)
            {
                verifier.fail(at, Rule::MissingImplicit, Culprit::Reg(reg.into()));
            }
        }
    }
}

fn check_memory(verifier: &mut Verifier, at: InstRef, inst: &Inst, info: &OpcodeInfo) {
    let memory = inst.memory();
    if memory.is_empty() || matches!(inst.opcode, op::BUNDLE | op::INLINEASM | op::INLINEASM_BR) {
        return;
    }
    for (flag, access) in [
        (OpcodeFlags::MAY_LOAD, "load"),
        (OpcodeFlags::MAY_STORE, "store"),
    ] {
        let names_it =
            || memory.contains(access) && memory.split([' ', '(']).any(|word| word == access);
        if !info.flags.contains(flag) && names_it() {
            return verifier.fail(at, Rule::MemoryOperand, Culprit::Whole);
        }
    }
}
