//! The target-independent opcodes, whose shapes are known without a table.

use mirfuzz_ir::{
    BlockId, Inst, InstRef, LaneMask, Operand, Reg, RegFlags, RegOperand, SubRegIdx, op,
};
use mirfuzz_target::HasArch;
use smallvec::SmallVec;

use super::branches::fallthrough_is_guessed;
use super::{Culprit, Rule, Verifier};

pub(super) fn check(verifier: &mut Verifier, at: InstRef, inst: &Inst) {
    match inst.opcode {
        op::PHI | op::G_PHI => check_phi(verifier, at, inst),
        op::COPY => check_copy(verifier, at, inst),
        op::REG_SEQUENCE => check_reg_sequence(verifier, at, inst),
        op::INSERT_SUBREG => check_insert(verifier, at, inst),
        op::STATEPOINT => check_statepoint(verifier, at, inst),
        op::DBG_VALUE if inst.operands.len() == 4 => {
            let mut trailers = inst.notes.iter().flat_map(|notes| &notes.trailers);
            if !trailers.any(|trailer| trailer.starts_with("debug-location")) {
                verifier.fail(at, Rule::DebugLocation, Culprit::Whole);
            }
        }
        _ => {}
    }
}

fn is_plain(operand: &RegOperand) -> bool {
    let unusual =
        RegFlags::IMPLICIT | RegFlags::INTERNAL | RegFlags::EARLY_CLOBBER | RegFlags::DEBUG;
    !operand.flags.intersects(unusual) && operand.tied_def.is_none()
}

fn check_phi(verifier: &mut Verifier, at: InstRef, inst: &Inst) {
    let (function, cfg) = (verifier.function, verifier.cfg);
    if function.blocks[at.block].insts[..at.index]
        .last()
        .is_some_and(|before| !before.is_phi())
    {
        verifier.fail(at, Rule::PhiPosition, Culprit::Whole);
    }
    if function.properties.flag("noPhis") == Some(true) {
        verifier.fail(at, Rule::FalseProperty, Culprit::Whole);
    }
    if at.block.index() == 0 {
        verifier.fail(at, Rule::PhiInEntry, Culprit::Whole);
    }
    let def = inst
        .reg(0)
        .filter(|def| def.is_def() && def.reg.virt().is_some() && is_plain(def));
    let pairs = inst
        .phi_inputs()
        .filter(|(input, _)| {
            input.is_use() && is_plain(input) && (input.reg != Reg::None || input.is_undef())
        })
        .count();
    let Some(def) = def.filter(|_| inst.operands.len() == 1 + 2 * pairs) else {
        return verifier.fail(at, Rule::PhiOperands, Culprit::Whole);
    };
    let preds = &cfg.preds[at.block];
    let mut named = SmallVec::<[BlockId; 8]>::new();
    for (pair, (input, from)) in inst.phi_inputs().enumerate() {
        named.push(from);
        if preds.binary_search(&from).is_err() {
            verifier.fail(at, Rule::PhiNotPredecessor, Culprit::Block(from));
        }
        // No reserved register is ever live out.
        if !input.is_undef()
            && input
                .reg
                .phys()
                .is_some_and(|reg| verifier.is_reserved(reg))
        {
            verifier.fail(at, Rule::PhiOperands, Culprit::Whole);
        }
        check_width(verifier, at, 1 + 2 * pair, |verifier| {
            (bits(verifier, def), bits(verifier, input))
        });
    }
    named.sort_unstable();
    for &pred in preds
        .iter()
        .filter(|pred| named.binary_search(pred).is_err())
    {
        let guessed = pred + 1 == at.block && fallthrough_is_guessed(function, pred);
        if cfg.reachable[at.block] && !guessed {
            verifier.fail(at, Rule::PhiMissingInput, Culprit::Block(pred));
        }
    }
}

fn check_copy(verifier: &mut Verifier, at: InstRef, inst: &Inst) {
    match inst.as_copy() {
        Some((to, from)) if to.is_def() && from.is_use() => {
            check_width(verifier, at, 1, |verifier| {
                (bits(verifier, &to), bits(verifier, &from))
            });
        }
        // With a table, the operand list has been checked against it.
        _ if verifier.exact.is_some() && inst.operands.len() < 2 => {}
        Some(_) if verifier.exact.is_some() => {}
        _ => verifier.fail(at, Rule::OperandKind, Culprit::Whole),
    }
}

/// The sub-register index in an operand: `Some(None)` if it is a number, which no table explains.
fn index_in(operand: &Operand) -> Option<Option<SubRegIdx>> {
    match operand {
        Operand::SubRegIdx(index) => Some(Some(*index)),
        Operand::Imm(number) if *number > 0 => Some(None),
        _ => None,
    }
}

fn check_reg_sequence(verifier: &mut Verifier, at: InstRef, inst: &Inst) {
    let pairs = inst.operands.get(1..).unwrap_or_default().chunks(2);
    let inputs = pairs.map(|pair| Some((pair[0].as_reg()?, index_in(pair.get(1)?)?)));
    let def = inst
        .reg(0)
        .filter(|def| def.is_def() && def.reg.virt().is_some() && def.sub.is_none());
    let Some(def) = def.filter(|_| inputs.clone().all(|input| input.is_some())) else {
        if verifier.since(15) {
            verifier.fail(at, Rule::RegSequenceOperands, Culprit::Whole);
        }
        return;
    };
    if !verifier.options.strict {
        return;
    }
    let mut taken = LaneMask::NONE;
    let mut unknown = SmallVec::<[SubRegIdx; 8]>::new();
    for (pair, (input, index)) in inputs.flatten().enumerate() {
        let Some(index) = index else { continue };
        let overlaps = match verifier.target.and_then(|target| target.sub_reg(index)) {
            Some(part) => {
                let earlier = taken;
                taken |= part.lanes;
                earlier.overlaps(part.lanes)
            }
            None => {
                unknown.push(index);
                unknown[..unknown.len() - 1].contains(&index)
            }
        };
        if overlaps {
            verifier.fail(at, Rule::OverlappingInputs, Culprit::Operand(2 + 2 * pair));
        }
        check_placement(verifier, at, 1 + 2 * pair, def, input, index);
    }
}

fn check_insert(verifier: &mut Verifier, at: InstRef, inst: &Inst) {
    let index = inst.operands.get(3).and_then(Operand::as_sub_reg_idx);
    let (Some(def), Some(input), Some(index)) = (inst.reg(0), inst.reg(2), index) else {
        return;
    };
    let room = verifier
        .target
        .and_then(|target| target.sub_reg(index)?.bits);
    if room
        .zip(bits(verifier, input))
        .is_some_and(|(room, inserted)| inserted > room)
    {
        verifier.fail(at, Rule::InsertTooWide, Culprit::Operand(2));
    } else {
        check_placement(verifier, at, 2, def, input, index);
    }
}

fn check_statepoint(verifier: &mut Verifier, at: InstRef, inst: &Inst) {
    let results = inst
        .operands
        .iter()
        .map_while(Operand::as_reg)
        .take_while(|reg| reg.is_def());
    for index in 0..results.count() {
        if !inst
            .uses()
            .any(|input| input.tied_def.map(usize::from) == Some(index))
        {
            verifier.fail(at, Rule::Tie, Culprit::Operand(index));
        }
    }
}

fn bits(verifier: &Verifier, operand: &RegOperand) -> Option<u32> {
    let target = verifier.target?;
    match (operand.sub, operand.reg) {
        (Some(index), _) => target.sub_reg(index)?.bits,
        (None, Reg::Virt(vreg)) => Some(verifier.function.class_info(vreg)?.bits),
        (None, Reg::Phys(reg)) => Some(target.reg(reg)?.bits).filter(|&bits| bits > 0),
        (None, Reg::None) => None,
    }
}

/// `input` becomes part `index` of `whole`.
fn check_placement(
    verifier: &mut Verifier,
    at: InstRef,
    position: usize,
    whole: &RegOperand,
    input: &RegOperand,
    index: SubRegIdx,
) {
    let Some(part) = verifier.target.and_then(|target| target.sub_reg(index)) else {
        return;
    };
    let class = whole
        .reg
        .virt()
        .and_then(|vreg| verifier.function.class_info(vreg));
    if class.is_some_and(|class| whole.sub.is_none() && !class.lanes.contains(part.lanes)) {
        return verifier.fail(at, Rule::WidthMismatch, Culprit::Operand(position + 1));
    }
    check_width(verifier, at, position, |verifier| {
        (part.bits, bits(verifier, input))
    });
}

/// Only AMDGPU and ARM are held to it, and only for whole words: elsewhere a scalar is copied to
/// and from the vector register that holds it, and conditions and halves have no fixed width.
fn check_width(
    verifier: &mut Verifier,
    at: InstRef,
    position: usize,
    widths: impl Fn(&Verifier) -> (Option<u32>, Option<u32>),
) {
    let target = verifier.function.description();
    if verifier.options.strict
        && target.is_some_and(|target| target.copies_keep_width)
        && let (Some(to), Some(from)) = widths(verifier)
        && to != from
        && to.min(from) >= 32
    {
        verifier.fail(at, Rule::WidthMismatch, Culprit::Operand(position));
    }
}
