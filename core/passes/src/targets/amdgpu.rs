//! AMDGPU.

use mirfuzz_ir::target::RegInfo;
use mirfuzz_ir::{
    ClassId, Function, Inst, Opcode, Operand, PhysReg, RegOperand, StackId, Target, VReg, Yaml,
    inst, op,
};

use super::{Backend, PLAIN};
use crate::edits::implicit_use;
use crate::greedy::spill_code::SpillForm;
use crate::pseudos::{Lowered, MoveForm, tiles};

const FUNCTION_INFO: &str = "machineFunctionInfo";
const STACK_POINTER: &str = "stackPtrOffsetReg";

pub(super) static BACKEND: Backend = Backend {
    exec_mask,
    is_vector,
    may_forward,
    copies_take_any_class: true,
    moves: &[
        MoveForm::new(op::S_MOV_B64, "sreg_64", &["sreg_64"], 64),
        MoveForm::new(op::S_MOV_B32, "sreg_32", &["sreg_32"], 32),
        MoveForm::new(op::V_MOV_B32_e32, "vgpr_32", &["vgpr_32", "sreg_32"], 32),
    ],
    build_move,
    pseudos: &[op::V_MOV_B64_PSEUDO],
    lower,
    without_terminator_flag,
    spill_form,
    declare_stack_pointer,
    ..PLAIN
};

pub(crate) fn exec_mask(target: &Target) -> Option<PhysReg> {
    target.reg_named("exec")
}

fn is_vector(reg: &RegInfo) -> bool {
    reg.name.starts_with("vgpr") || reg.name.starts_with("agpr")
}

/// Whether an arithmetic instruction can take the register as its vector operand. An AGPR it cannot.
pub(crate) fn is_vgpr(function: &Function, vreg: VReg) -> bool {
    let first = || {
        function
            .target()?
            .reg(*function.class_info(vreg)?.regs.first()?)
    };
    first().is_some_and(|reg| reg.name.starts_with("vgpr"))
}

/// A vector instruction reads at most one scalar register.
fn may_forward(target: &Target, inst: &Inst, old: PhysReg, new: PhysReg) -> bool {
    let is_vector = |reg: PhysReg| is_vector(&target.regs()[reg]);
    let mut reads = inst.uses().filter(|operand| operand.reg == old.into());
    is_vector(old) == is_vector(new) && (is_vector(old) || reads.nth(1).is_none())
}

fn build_move(target: &Target, opcode: Opcode, result: RegOperand, source: Operand) -> Inst {
    let mut inst = inst!(opcode, result, source);
    let exec = exec_mask(target).filter(|_| opcode == op::V_MOV_B32_e32);
    inst.operands.extend(exec.map(implicit_use));
    inst
}

fn lower<'a>(target: &Target, inst: &'a Inst) -> Option<Lowered<'a>> {
    // Each half reads `$exec` on its own.
    let extras = inst.operands.get(inst.explicit_operands().len() + 1..)?;
    let result = *inst.reg(0)?;
    let value = match inst.operands.get(1)? {
        Operand::Reg(source) => return Some(Lowered::Copy(result, *source, extras)),
        source => source.as_imm()?,
    };
    let [low, high] = tiles(target, result.reg.phys()?, 32)[..] else {
        return None;
    };
    let mut halves = [(low, value as i32), (high, (value >> 32) as i32)].map(|(reg, half)| {
        let result = RegOperand {
            reg: reg.into(),
            ..result
        };
        build_move(target, op::V_MOV_B32_e32, result, i64::from(half).into())
    });
    halves[1].operands.extend_from_slice(extras);
    Some(Lowered::Insts(halves.into()))
}

/// Whether it is a terminator whose result only `S_MOV_B64_term` can copy.
pub(crate) fn defines_mask_at_exit(inst: &Inst) -> bool {
    matches!(inst.opcode, op::SI_IF | op::SI_ELSE) || without_terminator_flag(inst.opcode).is_some()
}

fn without_terminator_flag(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        op::S_MOV_B64_term => op::S_MOV_B64,
        op::S_AND_B64_term => op::S_AND_B64,
        op::S_OR_B64_term => op::S_OR_B64,
        op::S_XOR_B64_term => op::S_XOR_B64,
        op::S_ANDN2_B64_term => op::S_ANDN2_B64,
        op::S_AND_SAVEEXEC_B64_term => op::S_AND_SAVEEXEC_B64,
        _ => return None,
    })
}

/// The usual one is never allocated.
fn declare_stack_pointer(function: &mut Function) -> bool {
    let info = function.properties.map(FUNCTION_INFO);
    let named = info.and_then(|info| info.text(STACK_POINTER));
    if named.is_some_and(|name| name != "$sp_reg") {
        return false;
    }
    let mut info = info.cloned().unwrap_or_default();
    info.set(STACK_POINTER, Yaml::quoted("$sgpr32"));
    function
        .properties_mut()
        .set(FUNCTION_INFO, Yaml::Map(info));
    true
}

fn spill_form(function: &Function, target: &Target, class: ClassId) -> Option<SpillForm> {
    let named = function
        .properties
        .map(FUNCTION_INFO)?
        .text(STACK_POINTER)?;
    let stack_pointer = target.reg_named(named.strip_prefix('$')?)?;
    let (exec, info) = (implicit_use(exec_mask(target)?), target.class(class)?);
    let of_bank = |bank: &str, after_slot: &[Operand]| {
        let opcode = |verb| target.opcode_named(&format!("SI_SPILL_{bank}{}_{verb}", info.bits));
        SpillForm::new(
            target,
            class,
            [opcode("SAVE")?, opcode("RESTORE")?],
            after_slot,
        )
    };
    let mut form = if BACKEND.is_vector_class(target, info) {
        let after_slot = [
            RegOperand::read(stack_pointer).into(),
            Operand::Imm(0),
            exec,
        ];
        SpillForm {
            declare_slot: |function, _| set_flag(function, "hasSpilledVGPRs"),
            ..of_bank("V", &after_slot).or_else(|| of_bank("AV", &after_slot))?
        }
    } else {
        SpillForm {
            declare_slot: declare_scalar_slot,
            ..of_bank("S", &[exec, implicit_use(stack_pointer)])?
        }
    };
    form.address_space = ", addrspace 5";
    Some(form)
}

fn declare_scalar_slot(function: &mut Function, slot: StackId) {
    function.stack[slot]
        .fields
        .set("stack-id", Yaml::plain("sgpr-spill"));
    set_flag(function, "hasSpilledSGPRs");
}

fn set_flag(function: &mut Function, key: &str) {
    if let Some(Yaml::Map(info)) = function.properties_mut().get_mut(FUNCTION_INFO) {
        info.set(key, Yaml::plain(true));
    }
}
