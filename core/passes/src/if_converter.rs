//! `if-converter`: the short arms of a triangle or diamond move into its head, predicated.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Cfg, Function, Inst, PhysReg, Reg, RegFlags, RegOperand, inst, op};
use smallvec::SmallVec;

use crate::context::Context;
use crate::edits::implicit_use;
use crate::effects::{is_pinned, writes};
use crate::targets::arm::{ALWAYS, condition, condition_index, may_stand_in_it_block};
use crate::targets::reg_named;
use crate::units::{LiveUnits, physical};
use crate::{Counter, Error, Fault};

/// Beyond this many instructions, a branch around an arm is cheaper than skipping each.
const MAX_ARM: usize = 6;

struct Region {
    /// Where the head's conditional branch stands.
    branch: usize,
    condition: i64,
    flags: RegOperand,
    /// The arm that the branch skips and the arm that it goes to. A triangle has only one.
    arms: [Option<BlockId>; 2],
    tail: BlockId,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    if !function.insts().any(|inst| inst.opcode == op::t2Bcc) {
        return Ok(());
    }
    let cpsr = reg_named(cx.target, "cpsr")?;
    let cfg = Cfg::new(function);
    let mut live = LiveUnits::new(cx.target);
    let mut kept = index_vec::index_vec![true; function.blocks.len()];
    let mut heads = SmallVec::<[BlockId; 4]>::new();
    for head in function.blocks.indices() {
        let Some(region) = find_shape(function, &cfg, cpsr, head) else {
            continue;
        };
        region
            .arms
            .iter()
            .flatten()
            .for_each(|&arm| kept[arm] = false);
        live.start_at_bottom(function, head);
        convert(function, cx, &mut live, head, &region);
        heads.push(head);
        cx.count(Counter::IfsConverted);
    }
    if heads.is_empty() {
        return Ok(());
    }
    for head in heads.into_iter().filter(|&head| kept[head]) {
        let next = (head.index() + 1..kept.len())
            .map(BlockId::new)
            .find(|&block| kept[block]);
        if function.blocks[head].succs().next() == next {
            function.blocks[head].insts.pop();
        }
    }
    let order: Vec<BlockId> = function
        .blocks
        .indices()
        .filter(|&block| kept[block])
        .collect();
    if function.blocks.iter_enumerated().any(|(id, block)| {
        kept[id]
            && block
                .insts
                .iter()
                .flat_map(|inst| &inst.operands)
                .any(|operand| operand.as_block().is_some_and(|named| !kept[named]))
    }) {
        return Err(Error::unsupported(
            "an instruction names a block that is not its successor",
        ));
    }
    function.reorder_blocks(&order);
    Ok(())
}

fn find_shape(function: &Function, cfg: &Cfg, cpsr: PhysReg, head: BlockId) -> Option<Region> {
    let block = &function.blocks[head];
    let branch = function.first_terminator(head);
    let mut terminators = block.insts[branch..].iter().filter(|inst| !inst.is_debug());
    let conditional = terminators.next().filter(|inst| inst.opcode == op::t2Bcc)?;
    if block.successors.len() != 2 || !terminators.all(|inst| is_jump(function, inst)) {
        return None;
    }
    let taken = conditional
        .operands
        .first()?
        .as_block()
        .filter(|&taken| block.succs().any(|next| next == taken))?;
    let skipped = block.succs().find(|&next| next != taken)?;
    let exit = |arm: BlockId| {
        (arm != head && cfg.preds[arm].len() == 1).then(|| arm_exit(function, cpsr, arm))?
    };
    let (arms, tail) = match (exit(skipped), exit(taken)) {
        (Some(tail), _) if tail == taken => ([Some(skipped), None], tail),
        (_, Some(tail)) if tail == skipped => ([None, Some(taken)], tail),
        (Some(tail), Some(other)) if tail == other => ([Some(skipped), Some(taken)], tail),
        _ => return None,
    };
    // Predicates that are undefined would not agree with each other.
    let flags = *conditional.reg(2).filter(|flags| flags.reads())?;
    Some(Region {
        branch,
        condition: condition(function, conditional)?,
        flags,
        arms,
        tail,
    })
}

fn is_jump(function: &Function, inst: &Inst) -> bool {
    inst.opcode == op::t2B && !inst.bundled && condition(function, inst).is_none()
}

/// The one successor of a block that can be predicated.
fn arm_exit(function: &Function, cpsr: PhysReg, arm: BlockId) -> Option<BlockId> {
    let block = &function.blocks[arm];
    let [exit] = block.successors[..] else {
        return None;
    };
    let mut body = block
        .insts
        .iter()
        .filter(|inst| !inst.is_debug() && !is_jump(function, inst));
    let fits = arm.index() != 0
        && block.attributes.is_empty()
        && body
            .by_ref()
            .take(MAX_ARM)
            .all(|inst| can_predicate(function, cpsr, inst))
        && body.next().is_none();
    fits.then_some(exit.block)
}

fn can_predicate(function: &Function, cpsr: PhysReg, inst: &Inst) -> bool {
    may_stand_in_it_block(function, inst)
        && !inst.bundled
        && function.has_flag(inst, OpcodeFlags::PREDICABLE)
        && !is_pinned(function, inst)
        && condition_index(function, inst).and_then(|index| inst.imm(index)) == Some(ALWAYS)
        && !function
            .target()
            .is_some_and(|target| writes(target, inst, cpsr))
}

/// `live` holds what is live out of the head.
fn convert(
    function: &mut Function,
    cx: &Context,
    live: &mut LiveUnits,
    head: BlockId,
    region: &Region,
) {
    let mut insts = std::mem::take(&mut function.blocks[head].insts);
    insts.truncate(region.branch);
    let opposite = if cx.has(Fault::ConditionNotInverted) {
        region.condition
    } else {
        region.condition ^ 1
    };
    let mut last_predicate = None;
    for (arm, condition) in region.arms.into_iter().zip([opposite, region.condition]) {
        let Some(arm) = arm else { continue };
        for mut inst in std::mem::take(&mut function.blocks[arm]).insts {
            // A debug value cannot be predicated, and so goes with the jump.
            let Some(index) = condition_index(function, &inst).filter(|_| inst.opcode != op::t2B)
            else {
                continue;
            };
            inst.operands[index] = condition.into();
            inst.operands[index + 1] = region.flags.without(RegFlags::KILLED).into();
            keep_other_path_alive(&mut inst, live);
            last_predicate = Some((insts.len(), index + 1));
            insts.push(inst);
        }
    }
    if let Some((position, index)) = last_predicate {
        insts[position].operands[index] = region.flags.into();
    }
    insts.push(inst!(
        op::t2B,
        region.tail,
        ALWAYS,
        RegOperand::read(Reg::None)
    ));
    let head = &mut function.blocks[head];
    head.insts = insts;
    head.successors = vec![region.tail.into()];
}

/// What is dead in one arm may be needed when that arm is skipped, and a def that may not happen
/// passes the old value on.
fn keep_other_path_alive(inst: &mut Inst, live: &mut LiveUnits) {
    inst.regs_mut()
        .for_each(|operand| operand.flags -= RegFlags::KILLED | RegFlags::DEAD);
    let written: SmallVec<[PhysReg; 4]> = physical(inst, RegOperand::is_def).collect();
    for &reg in &written {
        if live.has_any(reg) && !inst.operands.contains(&implicit_use(reg)) {
            inst.operands.push(implicit_use(reg));
        }
    }
    written.into_iter().for_each(|reg| live.add(reg));
}
