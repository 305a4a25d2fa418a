//! `phi-node-elimination`: each PHI gets a fresh register, which every predecessor writes last and
//! the block reads first. Nothing else reads it, so no edge needs splitting and no order matters.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Function, IndexVec, RegFlags, RegOperand, VReg, inst, op};

use crate::context::Context;
use crate::edits::as_source;
use crate::effects::is_label;
use crate::error::malformed;
use crate::targets::amdgpu;
use crate::{Counter, Error, Fault};

/// A copy that a predecessor owes to a PHI.
#[derive(Clone)]
struct Incoming {
    carrier: VReg,
    source: RegOperand,
    to_landing_pad: bool,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let mut owed: IndexVec<BlockId, Vec<Incoming>> =
        index_vec::index_vec![Vec::new(); function.blocks.len()];
    for block in function.blocks.indices() {
        let phis = function.blocks[block].phi_count();
        if phis == 0 {
            continue;
        }
        let to_landing_pad = function.blocks[block].has_attribute("landing-pad");
        let mut entry_copies = Vec::with_capacity(phis);
        for index in 0..phis {
            let phi = &function.blocks[block].insts[index];
            let result = phi.reg(0).copied().filter(|result| result.is_def());
            let (result, vreg) = result
                .zip(result.and_then(|result| result.reg.virt()))
                .ok_or_else(|| malformed(function, phi))?;
            cx.count(Counter::PhisLowered);
            if phi.phi_inputs().all(|(input, _)| input.is_undef()) {
                entry_copies.push(inst!(op::IMPLICIT_DEF, result));
                continue;
            }
            let carrier = if cx.has(Fault::PhiLostCopy) {
                vreg
            } else {
                function.new_vreg_like(vreg)
            };
            if carrier != vreg {
                entry_copies.push(inst!(
                    op::COPY,
                    result,
                    RegOperand::read(carrier).with(RegFlags::KILLED)
                ));
            }
            for (input, pred) in function.blocks[block].insts[index].phi_inputs() {
                if owed[pred].last().is_none_or(|last| last.carrier != carrier) {
                    let source = as_source(input).without(RegFlags::KILLED);
                    owed[pred].push(Incoming {
                        carrier,
                        source,
                        to_landing_pad,
                    });
                }
            }
        }
        // A mask that brings threads back must be known before the vector copies that they run.
        entry_copies.sort_by_key(|copy| {
            copy.defs()
                .filter_map(|def| def.reg.virt())
                .filter_map(|vreg| function.class_info(vreg))
                .any(|class| cx.backend.is_vector_class(cx.target, class))
        });
        let insts = &mut function.blocks[block].insts;
        let labels = insts[phis..]
            .iter()
            .take_while(|inst| is_label(inst))
            .count();
        insts[..phis + labels].rotate_left(phis);
        insts.splice(labels..labels + phis, entry_copies);
    }
    for (block, copies) in owed
        .iter_enumerated()
        .filter(|(_, copies)| !copies.is_empty())
    {
        pay(function, block, copies)?;
    }
    Ok(())
}

fn pay(function: &mut Function, block: BlockId, copies: &[Incoming]) -> Result<(), Error> {
    let end = function.first_terminator(block);
    let insts = &function.blocks[block].insts;
    let mut placed = Vec::with_capacity(copies.len());
    for &Incoming {
        carrier,
        source,
        to_landing_pad,
    } in copies
    {
        let carrier = RegOperand::def(carrier);
        // An exception leaves the block at its call.
        let call = || {
            insts[..end]
                .iter()
                .rposition(|inst| function.has_flag(inst, OpcodeFlags::CALL))
        };
        let exit = to_landing_pad
            .then(call)
            .flatten()
            .map_or(end, |call| function.blocks[block].bundle_at(call).start);
        let late_def = insts[exit..]
            .iter()
            .position(|inst| inst.defs().any(|def| def.reg == source.reg));
        placed.push(match late_def.map(|offset| exit + offset) {
            _ if source.is_undef() => (exit, inst!(op::IMPLICIT_DEF, carrier)),
            None => (exit, inst!(op::COPY, carrier, source)),
            // Only a terminator may follow a terminator.
            Some(def) if amdgpu::defines_mask_at_exit(&insts[def]) => {
                (def + 1, inst!(op::S_MOV_B64_term, carrier, source))
            }
            Some(def) => {
                let def = function.show(&insts[def]);
                return Err(Error::unsupported(format!(
                    "no copy for a PHI can follow `{def}`"
                )));
            }
        });
    }
    placed.sort_by_key(|&(position, _)| position);
    let insts = &mut function.blocks[block].insts;
    for (position, copy) in placed.into_iter().rev() {
        insts.insert(position, copy);
    }
    Ok(())
}
