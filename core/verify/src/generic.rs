//! GlobalISel's registers and instructions, as far as the rules hold for every `G_` opcode.

use mirfuzz_ir::target::{OpcodeFlags, OperandKind};
use mirfuzz_ir::{Inst, InstRef, Reg, RegOperand, VReg};

use super::{Culprit, Rule, Verifier};

/// How far instruction selection has come.
struct Progress {
    banked: bool,
    selected: bool,
    tracks_debug_values: bool,
}

pub(super) fn check(verifier: &mut Verifier) {
    let function = verifier.function;
    let claims = |key| function.properties.flag(key) == Some(true);
    let has_generic_regs = function
        .vregs
        .iter()
        .any(|info| info.ty.is_some() || info.class.is_none());
    let selected = claims("selected");
    // llc does not verify a function that selection gave up on.
    if !(has_generic_regs || selected) || claims("failedISel") {
        return;
    }
    let progress = Progress {
        banked: claims("regBankSelected"),
        selected,
        tracks_debug_values: claims("tracksDebugUserValues"),
    };
    for (at, inst) in function.located_insts() {
        for (index, operand) in inst.operands.iter().enumerate() {
            if operand
                .as_reg()
                .is_some_and(|reg| is_misused(verifier, &progress, inst, reg))
            {
                verifier.fail(at, Rule::GenericRegister, Culprit::Operand(index));
            }
        }
        check_instruction(verifier, &progress, at, inst);
        if inst
            .as_copy()
            .is_some_and(|(to, from)| !types_agree(verifier, &to, &from))
        {
            verifier.fail(at, Rule::CopyType, Culprit::Operand(1));
        }
    }
}

/// Without a table a bank cannot be told from a class, and counts as one.
fn is_generic(verifier: &Verifier, vreg: VReg) -> bool {
    let info = &verifier.function.vregs[vreg];
    let has_bank = || {
        verifier.exact.is_some()
            && info.ty.is_some()
            && verifier.function.class_info(vreg).is_none()
    };
    info.class.is_none() || has_bank()
}

fn is_misused(verifier: &Verifier, progress: &Progress, inst: &Inst, operand: &RegOperand) -> bool {
    let Some(vreg) = operand
        .reg
        .virt()
        .filter(|&vreg| is_generic(verifier, vreg))
    else {
        return false;
    };
    let function = verifier.function;
    let leftover = || {
        !function
            .insts()
            .flat_map(Inst::defs)
            .any(|def| def.reg == operand.reg)
    };
    let lacks_bank = progress.banked && function.vregs[vreg].class.is_none();
    let too_late = progress.selected || lacks_bank;
    operand.is_undef()
        || operand.sub.is_some()
        || (too_late && !(inst.is_debug() && !progress.tracks_debug_values && leftover()))
}

fn check_instruction(verifier: &mut Verifier, progress: &Progress, at: InstRef, inst: &Inst) {
    let function = verifier.function;
    let info = function
        .opcode_info(inst)
        .filter(|info| info.flags.contains(OpcodeFlags::GENERIC));
    let Some(info) = info else { return };
    if progress.selected {
        return verifier.fail(at, Rule::GenericInstruction, Culprit::Whole);
    }
    // A target's own generic opcodes follow the common ones, and may name registers of a class.
    let last_common = verifier.target.and_then(|it| it.opcode_named("G_UBFX"));
    if last_common.is_some_and(|last| inst.opcode > last) {
        return;
    }
    for (index, wanted) in info.operands.iter().enumerate() {
        let untyped = |operand: &RegOperand| {
            operand
                .reg
                .virt()
                .is_some_and(|vreg| function.vregs[vreg].ty.is_none())
        };
        if wanted.kind == OperandKind::Generic && inst.reg(index).is_some_and(untyped) {
            verifier.fail(at, Rule::GenericInstruction, Culprit::Operand(index));
        }
    }
}

fn types_agree(verifier: &Verifier, to: &RegOperand, from: &RegOperand) -> bool {
    let function = verifier.function;
    let type_of = |operand: &RegOperand| function.vregs[operand.reg.virt()?].ty.as_deref();
    let (ty, other) = match (type_of(to), type_of(from)) {
        (Some(to), Some(from)) => return to.split_whitespace().eq(from.split_whitespace()),
        (Some(ty), None) => (ty, from),
        (None, Some(ty)) => (ty, to),
        (None, None) => return true,
    };
    let same_processor = verifier
        .target
        .filter(|_| !verifier.options.other_processor);
    let whole = to.sub.is_none() && from.sub.is_none();
    let (true, Some(target), Some(bits), Reg::Phys(reg)) =
        (whole, same_processor, bits_of(ty), other.reg)
    else {
        return true;
    };
    // A physical register has the size of whichever of its classes suits the type.
    target.reg(reg).is_none_or(|info| info.bits == bits)
        || target
            .classes()
            .iter()
            .any(|class| class.bits == bits && class.contains(reg))
}

/// The size of `s32` or `<4 x s32>`. Pointers and scalable vectors have none that MIR tells.
fn bits_of(ty: &str) -> Option<u32> {
    match ty
        .strip_prefix('<')
        .and_then(|vector| vector.strip_suffix('>'))
    {
        Some(vector) => {
            let (count, element) = vector.split_once(" x s")?;
            count
                .parse::<u32>()
                .ok()?
                .checked_mul(element.parse().ok()?)
        }
        None => ty.strip_prefix('s')?.parse().ok(),
    }
}
