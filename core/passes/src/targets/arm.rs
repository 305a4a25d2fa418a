//! Thumb2, with VFP and NEON.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{
    ClassId, Function, Inst, Opcode, Operand, Reg, RegFlags, RegOperand, Target, inst, op,
};
use smallvec::SmallVec;

use super::{Backend, PLAIN};
use crate::greedy::spill_code::SpillForm;
use crate::pseudos::{Lowered, MoveForm};

/// The condition "always". Flipping bit 0 of any other gives its opposite.
pub(crate) const ALWAYS: i64 = 14;

/// Pseudos that choose between two values, and that the table does not all mark as selects.
const SELECTS: [&str; 13] = [
    "tMOVCCr_pseudo",
    "t2MOVCCr",
    "t2MOVCCi",
    "t2MOVCCi16",
    "t2MOVCCi32imm",
    "t2MOVCClsl",
    "t2MOVCClsr",
    "t2MOVCCasr",
    "t2MOVCCror",
    "t2MVNCCi",
    "VMOVHcc",
    "VMOVScc",
    "VMOVDcc",
];

pub(super) static BACKEND: Backend = Backend {
    has_independent_parts: true,
    condition,
    moves: &[
        MoveForm::new(op::VORRq, "qpr", &["qpr"], 128),
        MoveForm::new(op::VMOVD, "dpr", &["dpr"], 64),
        MoveForm::new(op::tMOVr, "gpr", &["gpr"], 32),
        MoveForm::new(op::VMOVS, "spr", &["spr"], 32),
        MoveForm::new(op::VMOVSR, "spr", &["gpr"], 32),
        MoveForm::new(op::VMOVRS, "gpr", &["spr"], 32),
    ],
    build_move,
    pseudos: &[op::t2MOVCCr],
    lower,
    spill_form,
    ..PLAIN
};

/// Where an instruction has its condition; `$cpsr` or `$noreg` follows it.
pub(crate) fn condition_index(function: &Function, inst: &Inst) -> Option<usize> {
    let index = function
        .opcode_info(inst)?
        .operands
        .iter()
        .position(|info| info.predicate)?;
    inst.imm(index).and(inst.reg(index + 1)).map(|_| index)
}

/// The condition of an instruction that does not always run.
pub(crate) fn condition(function: &Function, inst: &Inst) -> Option<i64> {
    inst.imm(condition_index(function, inst)?)
        .filter(|&condition| condition != ALWAYS)
}

/// Whether it needs no IT block: a conditional branch encodes its condition, and a select is not yet a move.
pub(crate) fn holds_own_condition(function: &Function, inst: &Inst) -> bool {
    let has = |flag| function.has_flag(inst, flag);
    (has(OpcodeFlags::BRANCH) && !has(OpcodeFlags::BARRIER))
        || has(OpcodeFlags::SELECT)
        || SELECTS.contains(&function.names.opcode(inst.opcode))
}

/// NEON instructions have a predicate operand too, and the 16-bit ones set flags only outside an IT
/// block. No table tells those from the rest, so this errs on the side of a branch.
pub(crate) fn may_stand_in_it_block(function: &Function, inst: &Inst) -> bool {
    function.names.opcode(inst.opcode).starts_with("t2")
        || matches!(
            inst.opcode,
            op::tMOVr
                | op::VMOVS
                | op::VMOVD
                | op::VMOVSR
                | op::VMOVRS
                | op::VMOVDRR
                | op::VMOVRRD
                | op::VLDRS
                | op::VLDRD
                | op::VSTRS
                | op::VSTRD
        )
}

fn build_move(_: &Target, opcode: Opcode, result: RegOperand, source: Operand) -> Inst {
    let no_flags = RegOperand::read(Reg::None);
    match (opcode, source.as_reg()) {
        (op::VORRq, Some(&source)) => {
            let first = source.without(RegFlags::KILLED);
            inst!(opcode, result, first, source, ALWAYS, no_flags)
        }
        _ => inst!(opcode, result, source, ALWAYS, no_flags),
    }
}

fn lower<'a>(_: &Target, inst: &'a Inst) -> Option<Lowered<'a>> {
    let [result, old, new, condition, flags] = inst.explicit_operands() else {
        return None;
    };
    let old = RegOperand {
        tied_def: None,
        ..*old.as_reg()?
    }
    .implicit()
    .without(RegFlags::KILLED);
    let mut new = *new.as_reg()?;
    new.flags
        .set(RegFlags::KILLED, new.is_killed() && new.reg != old.reg);
    let no_flags_set = RegOperand::read(Reg::None);
    let mut real = inst!(
        op::t2MOVr,
        result.clone(),
        new,
        condition.clone(),
        flags.clone(),
        no_flags_set,
        old
    );
    real.operands
        .extend_from_slice(&inst.operands[inst.explicit_operands().len()..]);
    Some(Lowered::Insts(vec![real]))
}

fn spill_form(_: &Function, target: &Target, class: ClassId) -> Option<SpillForm> {
    let with_offset = [
        Operand::Imm(0),
        ALWAYS.into(),
        RegOperand::read(Reg::None).into(),
    ];
    let predicate = &with_offset[1..];
    let whole = [
        ([op::t2STRi12, op::t2LDRi12], &with_offset[..]),
        ([op::VSTRS, op::VLDRS], &with_offset),
        ([op::VSTRD, op::VLDRD], &with_offset),
        ([op::VSTMQIA, op::VLDMQIA], predicate),
    ];
    let mut forms = whole.into_iter();
    if let Some(form) =
        forms.find_map(|(opcodes, rest)| SpillForm::new(target, class, opcodes, rest))
    {
        return Some(form);
    }
    let info = target.class(class)?;
    let parts = |prefix: &str| -> SmallVec<_> {
        let indexes = (0..).map(|number| target.sub_reg_named(&format!("{prefix}_{number}")));
        indexes
            .map_while(|sub| sub.filter(|&sub| info.has_part(sub)))
            .collect()
    };
    let (halves, doubles) = (parts("gsub"), parts("dsub"));
    if !halves.is_empty() {
        let class = target.common_sub_class(class, target.class_named("gprpairnosp")?)?;
        return Some(SpillForm {
            parts: halves,
            ..SpillForm::of_class(class, [op::t2STRDi8, op::t2LDRDi8], &with_offset)
        });
    }
    (doubles.len() as u32 * 64 == info.bits).then(|| SpillForm {
        parts: doubles,
        is_list: true,
        ..SpillForm::of_class(class, [op::VSTMDIA, op::VLDMDIA], predicate)
    })
}
