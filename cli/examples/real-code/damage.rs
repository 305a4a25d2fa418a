//! The mistakes that a pass could make in one instruction.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{
    Function, Inst, InstRef, Operand, Reg, RegFlags, RegOperand, Reserved, StackId, op,
};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::RngCore;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    SwappedRegister,
    DroppedCopy,
    DroppedReload,
    ShiftedIndex,
    EarlyKill,
    DroppedInstruction,
    ChangedImmediate,
}

impl Kind {
    /// Those that any pass could make, and that change the machine code.
    pub const OF_ANY_PASS: [Self; 5] = [
        Self::SwappedRegister,
        Self::DroppedInstruction,
        Self::ChangedImmediate,
        Self::SwappedRegister,
        Self::ChangedImmediate,
    ];

    /// Those of a pass that moves values.
    pub const OF_MOVES: [Self; 5] = [
        Self::SwappedRegister,
        Self::DroppedCopy,
        Self::DroppedReload,
        Self::ShiftedIndex,
        Self::EarlyKill,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::SwappedRegister => "swapped-register",
            Self::DroppedCopy => "dropped-copy",
            Self::DroppedReload => "dropped-reload",
            Self::ShiftedIndex => "shifted-index",
            Self::EarlyKill => "early-kill",
            Self::DroppedInstruction => "dropped-instruction",
            Self::ChangedImmediate => "changed-immediate",
        }
    }
}

pub struct Damage {
    pub kind: Kind,
    pub at: InstRef,
    /// The operand that changes, and what it becomes. Without one the instruction goes.
    pub operand: Option<(usize, Operand)>,
}

pub fn pick<T: Copy>(random: &mut ChaCha8Rng, items: &[T]) -> Option<T> {
    items
        .get((random.next_u32() as usize).checked_rem(items.len())?)
        .copied()
}

/// The slot and the register of a plain spill or reload, which computes nothing.
pub fn spill_or_reload<'a>(
    function: &Function,
    reserved: &Reserved,
    inst: &'a Inst,
) -> Option<(StackId, &'a RegOperand)> {
    let slot = spill_slot(function, inst)?;
    let info = function.opcode_info(inst)?;
    let is_value = |operand: &&RegOperand| {
        !operand.is_implicit()
            && operand.reg != Reg::None
            && !operand.reg.phys().is_some_and(|reg| reserved.contains(reg))
    };
    let mut values = inst.regs().filter(is_value);
    let value = values.next().filter(|_| values.next().is_none())?;
    let direction = if value.is_def() {
        OpcodeFlags::MAY_LOAD
    } else {
        OpcodeFlags::MAY_STORE
    };
    let plain = info.flags.contains(direction)
        && info.implicit_defs.is_empty()
        && !info.flags.contains(OpcodeFlags::CALL);
    plain.then_some((slot, value))
}

pub fn spill_slot(function: &Function, inst: &Inst) -> Option<StackId> {
    inst.operands.iter().find_map(|operand| match operand {
        Operand::Stack(slot) if function.stack[*slot].is_spill_slot() => Some(*slot),
        _ => None,
    })
}

impl Damage {
    /// A damage of this kind at a random place that has room for one.
    pub fn choose(kind: Kind, function: &Function, random: &mut ChaCha8Rng) -> Option<Self> {
        let reserved = Reserved::new(function);
        let mut places = Vec::new();
        for (at, inst) in function.located_insts() {
            if function.blocks[at.block].bundle_at(at.index).len() > 1 || inst.is_debug() {
                continue;
            }
            let reloads = || {
                spill_or_reload(function, &reserved, inst).is_some_and(|(_, value)| value.is_def())
            };
            let is_code = !function.has_flag(inst, OpcodeFlags::META);
            match kind {
                Kind::DroppedCopy => places.extend((inst.opcode == op::COPY).then_some((at, None))),
                Kind::DroppedReload => places.extend(reloads().then_some((at, None))),
                Kind::DroppedInstruction => places.extend(is_code.then_some((at, None))),
                Kind::ChangedImmediate => {
                    let numbers = (0..inst.operands.len())
                        .filter(|&index| is_code && inst.imm(index).is_some());
                    places.extend(numbers.map(|index| (at, Some(index))));
                }
                _ => {
                    let reads = (0..inst.operands.len())
                        .filter(|&index| may_change(kind, function, &reserved, inst, index));
                    places.extend(reads.map(|index| (at, Some(index))));
                }
            }
        }
        let (at, index) = pick(random, &places)?;
        let operand = match index {
            Some(index) if kind == Kind::ChangedImmediate => {
                let flipped = function[at].imm(index)? ^ pick(random, &[1, 1, 2, 4, 8])?;
                Some((index, Operand::Imm(flipped)))
            }
            Some(index) => Some((
                index,
                replacement(kind, function, &reserved, at, index, random)?.into(),
            )),
            None => None,
        };
        Some(Self { kind, at, operand })
    }

    pub fn apply(&self, function: &Function) -> Function {
        let mut damaged = function.clone();
        match &self.operand {
            Some((index, operand)) => damaged[self.at].operands[*index] = operand.clone(),
            None => drop(damaged.blocks[self.at.block].insts.remove(self.at.index)),
        }
        damaged
    }

    pub fn describe(&self, function: &Function) -> String {
        let (block, inst) = (
            function.blocks[self.at.block].number,
            function.show(&function[self.at]),
        );
        let change = match &self.operand {
            Some((index, operand)) => format!("operand {index} becomes {}", function.show(operand)),
            None => "dropped".to_owned(),
        };
        format!("bb.{block}, `{inst}`: {change}")
    }
}

fn may_change(
    kind: Kind,
    function: &Function,
    reserved: &Reserved,
    inst: &Inst,
    index: usize,
) -> bool {
    let Some(operand) = inst.reg(index) else {
        return false;
    };
    let is_read = operand.is_use() && !operand.is_undef() && !operand.is_implicit();
    let is_tracked =
        operand.reg != Reg::None && !operand.reg.phys().is_some_and(|reg| reserved.contains(reg));
    let suits = match kind {
        Kind::ShiftedIndex => operand.sub.is_some(),
        Kind::EarlyKill => !operand.is_killed(),
        _ => true,
    };
    is_read && is_tracked && suits && function.tied_def(inst, index).is_none()
}

fn replacement(
    kind: Kind,
    function: &Function,
    reserved: &Reserved,
    at: InstRef,
    index: usize,
    random: &mut ChaCha8Rng,
) -> Option<RegOperand> {
    let (target, old) = (function.target()?, *function[at].reg(index)?);
    match kind {
        Kind::EarlyKill => Some(old.with(RegFlags::KILLED)),
        Kind::ShiftedIndex => {
            let (class, sub) = (function.class_info(old.reg.virt()?)?, old.sub?);
            let bits = target.sub_reg(sub)?.bits;
            let parts = class.parts.iter().map(|&(part, _)| part);
            let shifted: Vec<_> = parts
                .filter(|&part| part != sub && target.sub_regs()[part].bits == bits)
                .collect();
            Some(old.with_sub(pick(random, &shifted)?))
        }
        _ => {
            // A register that the block also mentions is likely to be live, so the result is often valid.
            let alike = |other: &Reg| match (old.reg, *other) {
                (Reg::Virt(old), Reg::Virt(other)) => {
                    function.vregs[old].class == function.vregs[other].class
                }
                (Reg::Phys(old), Reg::Phys(other)) => {
                    let smallest = target.classes().iter().filter(|class| {
                        class.allocatable && class.regs.len() > 6 && class.contains(old)
                    });
                    let smallest = smallest.min_by_key(|class| class.regs.len());
                    !reserved.contains(other) && smallest.is_some_and(|class| class.contains(other))
                }
                _ => false,
            };
            let nearby = function.blocks[at.block].insts[..=at.index]
                .iter()
                .rev()
                .take(12)
                .flat_map(Inst::regs);
            let others: Vec<Reg> = nearby
                .map(|operand| operand.reg)
                .filter(|&reg| reg != old.reg)
                .filter(alike)
                .collect();
            Some(RegOperand {
                reg: pick(random, &others)?,
                ..old.without(RegFlags::KILLED)
            })
        }
    }
}
