//! The registers that calls and returns observe, though no operand of theirs names them.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Block, Function, Inst, PhysReg, Reg, RegFlags, RegOperand, Reserved, op};
use mirfuzz_target::HasArch;
use rustc_hash::FxHashSet;

use super::{Stage, objects_of};
use crate::annotations::{has_flag, is_frame_code};
use crate::lower::{Layouts, reads_lane};

/// The frame and base pointers, which the prologue makes of the stack pointer.
pub fn frame_bases(function: &Function, layouts: &Layouts) -> Vec<PhysReg> {
    let stack_pointer = layouts.stack_pointer.or(layouts.wave_stack);
    let reads_stack = |inst: &&Inst| {
        inst.uses()
            .any(|it| it.reg.phys().is_some_and(|it| Some(it) == stack_pointer))
    };
    // The copy that sets a wave's frame pointer loses its flag when it is expanded.
    let prologue = function
        .insts()
        .filter(|it| has_flag(it, "frame-setup") || layouts.wave_stack.is_some());
    let written = prologue
        .filter(reads_stack)
        .flat_map(Inst::defs)
        .filter_map(|it| it.reg.phys());
    written
        .filter(|&reg| layouts.target.reg(reg).is_some_and(|it| it.frame_reserved))
        .collect()
}

/// The reserved registers that both functions set on purpose. Of a wave's, most are scratch.
pub(super) fn environment(
    functions: [&Function; 2],
    layouts: &Layouts,
    stage: Stage,
) -> Vec<PhysReg> {
    if let Some(exec) = layouts.exec {
        let stack = layouts.wave_stack.filter(|_| stage == Stage::Same);
        return [exec].into_iter().chain(stack).collect();
    }
    let written = |function: &Function| {
        let reserved = Reserved::new(function);
        let insts = function.insts().filter(|it| !function.is_terminator(it));
        let defs = insts
            .flat_map(Inst::defs)
            .filter(|it| !it.is_implicit() && !it.is_dead());
        let regs = defs.filter_map(|it| it.reg.phys());
        let mut all: Vec<_> = regs
            .filter(|&reg| reserved.contains(reg) && layouts.is_global(reg))
            .collect();
        all.sort_unstable();
        all.dedup();
        all
    };
    let mut shared = written(functions[0]);
    if !shared.is_empty() {
        let after = written(functions[1]);
        shared.retain(|reg| after.contains(reg));
    }
    shared
}

/// The callee-saved registers that either function writes, and that the first hands back: it
/// promises to, or restores them from the stack, or leaves them alone.
pub(super) fn preserved(
    functions: [&Function; 2],
    layouts: &Layouts,
    stage: Stage,
) -> Vec<(PhysReg, bool)> {
    let target = layouts.target;
    let is_saved = |&reg: &PhysReg| {
        target
            .reg(reg)
            .is_some_and(|it| it.callee_saved && !it.artificial)
            && Some(reg) != layouts.stack_pointer.or(layouts.wave_stack)
    };
    let saved_parts = |inst: &Inst, all: &mut Vec<PhysReg>| {
        for reg in inst.defs().filter_map(|def| def.reg.phys()) {
            let parts = target
                .reg(reg)
                .into_iter()
                .flat_map(|it| &it.sub_regs)
                .map(|it| it.1);
            match is_saved(&reg) {
                true => all.push(reg),
                false => all.extend(parts.filter(is_saved)),
            }
        }
    };
    let collect = |side: usize, wanted: &dyn Fn(&Inst) -> bool| {
        let mut all = Vec::new();
        functions[side]
            .insts()
            .filter(|it| wanted(it))
            .for_each(|inst| saved_parts(inst, &mut all));
        all.sort_unstable();
        all.dedup();
        all
    };
    let restores = |inst: &Inst| {
        let pops = inst.uses().any(|it| {
            it.reg
                .phys()
                .is_some_and(|it| Some(it) == layouts.stack_pointer)
        });
        functions[0].has_flag(inst, OpcodeFlags::MAY_LOAD)
            && !functions[0].has_flag(inst, OpcodeFlags::CALL)
            && objects_of(inst).next().is_none()
            && (is_frame_code(inst) || pops && !inst.defs().any(|def| def.is_dead()))
    };
    let written = [0, 1].map(|side| collect(side, &|_| true));
    if written.iter().all(Vec::is_empty) {
        return Vec::new();
    }
    let mut restored = [0, 1].map(|side| collect(side, &restores));
    // Any load from the stack may look like a restore, but a saved register is live on entry.
    for (side, function) in functions.into_iter().enumerate() {
        let flagged = collect(side, &|inst| restores(inst) && is_frame_code(inst));
        let entry = function.blocks.iter().take(1).flat_map(|it| &it.live_ins);
        restored[side].retain(|&reg| {
            !function.tracks_liveness
                || flagged.contains(&reg)
                || target.reg(reg).is_some_and(|it| it.frame_reserved)
                || entry.clone().any(|it| target.overlap(it.reg, reg))
        });
    }
    // A wave's epilogue has no flags. It reloads registers that came in, in a block that returns.
    for (restored, function) in restored
        .iter_mut()
        .zip(functions)
        .filter(|_| layouts.exec.is_some())
    {
        let returns = |block: &&Block| {
            block
                .insts
                .last()
                .is_some_and(|it| function.has_flag(it, OpcodeFlags::RETURN))
        };
        let insts = function
            .blocks
            .iter()
            .filter(returns)
            .flat_map(|block| &block.insts);
        let mut reloaded = Vec::new();
        insts
            .filter(|it| reads_lane(function, it) || it.memory().contains("from %stack."))
            .for_each(|it| saved_parts(it, &mut reloaded));
        let entry = function
            .blocks
            .iter()
            .take(1)
            .flat_map(|block| &block.live_ins);
        restored.extend(entry.map(|it| it.reg).filter(|reg| reloaded.contains(reg)));
    }
    let among = |reg, all: &[PhysReg]| all.iter().any(|&other| target.overlap(reg, other));
    let is_result = |reg| {
        let returns = functions[0]
            .insts()
            .filter(|it| functions[0].has_flag(it, OpcodeFlags::RETURN));
        Some(reg) != layouts.link
            && returns
                .flat_map(Inst::uses)
                .any(|it| it.reg.phys().is_some_and(|it| target.overlap(it, reg)))
    };
    let mut all: Vec<_> = written
        .iter()
        .flatten()
        .copied()
        .filter(|&reg| !is_result(reg))
        .collect();
    all.sort_unstable();
    all.dedup();
    let widest = all
        .iter()
        .filter(|&&reg| !all.iter().any(|&it| it != reg && target.covers(it, reg)));
    let has_calls = functions[0].insts().any(|it| {
        functions[0].has_flag(it, OpcodeFlags::CALL)
            && !functions[0].has_flag(it, OpcodeFlags::RETURN)
    });
    let demand = |&reg: &PhysReg| {
        let is_link = Some(reg) == layouts.link;
        // A call need not say that it writes the link register.
        let left_alone =
            !among(reg, &written[0]) && layouts.exec.is_none() && !(is_link && has_calls);
        match stage {
            Stage::Promised => Some((reg, is_link || among(reg, &restored[1]))),
            _ if among(reg, &restored[0]) || is_link && among(reg, &restored[1]) => {
                Some((reg, true))
            }
            _ => {
                let is_sure = functions[0].insts().any(is_frame_code)
                    && layouts.facts.platform_register != Some(functions[0].names.reg(reg));
                left_alone.then_some((reg, is_sure))
            }
        }
    };
    widest.filter_map(demand).collect()
}

/// The registers that stand in for spill slots. LLVM reserves them, which MIR does not say. But it lists
/// them on entry, and only spills write them.
fn spill_homes(function: &Function, layouts: &Layouts) -> Vec<PhysReg> {
    let is_spill = |inst: &Inst| layouts.bank_spills.contains(&inst.opcode);
    let is_renamable = |operand: &RegOperand| operand.flags.contains(RegFlags::RENAMABLE);
    let spills = function.insts().filter(|inst| is_spill(inst));
    let written: FxHashSet<_> = spills.flat_map(Inst::defs).map(|def| def.reg).collect();
    let on_entry = function.blocks.iter().take(1).flat_map(|it| &it.live_ins);
    let mut homes: Vec<_> = on_entry.map(|it| it.reg).collect();
    homes.retain(|&reg| written.contains(&Reg::Phys(reg)));
    if homes.is_empty() || !function.insts().flat_map(Inst::regs).any(is_renamable) {
        return Vec::new();
    }
    for inst in function.insts().filter(|inst| inst.opcode != op::BUNDLE) {
        let ordinary = inst
            .regs()
            .filter(|it| is_renamable(it) || it.is_def() && !is_spill(inst));
        for reg in ordinary.filter_map(|it| it.reg.phys()) {
            homes.retain(|&home| !layouts.target.overlap(home, reg));
        }
    }
    homes
}

/// The registers that must be reserved, as attributes can make them: a block reads each on entry,
/// and none lists it, but for a prologue that moves it along a shadow stack.
pub(super) fn set_aside(function: &Function, layouts: &Layouts) -> Vec<PhysReg> {
    let (target, description) = (layouts.target, layouts.target.description());
    let Some(description) = description.filter(|it| !it.has_waves) else {
        return spill_homes(function, layouts);
    };
    let units = |reg: PhysReg| target.units(reg);
    let mut listed = FxHashSet::default();
    for block in &function.blocks {
        let prologue = block.insts.iter().filter(|it| has_flag(it, "frame-setup"));
        let pushes = prologue.filter(|it| function.has_flag(it, OpcodeFlags::MAY_STORE));
        let moved: Vec<_> = pushes.flat_map(Inst::defs).map(|it| it.reg).collect();
        let live_ins = block.live_ins.iter().map(|it| it.reg);
        let ordinary = live_ins.filter(|&reg| !moved.contains(&Reg::Phys(reg)));
        listed.extend(ordinary.flat_map(units));
    }
    let (mut found, mut written) = (Vec::new(), FxHashSet::default());
    for block in function
        .blocks
        .iter()
        .skip(1)
        .filter(|_| function.tracks_liveness)
    {
        written.clear();
        for inst in block.insts.iter().filter(|it| !it.is_debug()) {
            let reads = inst
                .uses()
                .filter(|it| !it.flags.intersects(RegFlags::UNDEF | RegFlags::RENAMABLE));
            for reg in reads.filter_map(|it| it.reg.phys()) {
                if !units(reg).any(|it| listed.contains(&it) || written.contains(&it))
                    && !found.contains(&reg)
                    && description.may_reserve(function.names.reg(reg))
                {
                    found.push(reg);
                }
            }
            written.extend(inst.defs().filter_map(|it| it.reg.phys()).flat_map(units));
        }
    }
    found
}
