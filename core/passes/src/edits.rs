//! Small edits that several passes make.

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{Function, Inst, Operand, PhysReg, Reg, RegFlags, RegOperand, VReg};

pub(crate) struct VRegSet(FixedBitSet);

impl VRegSet {
    pub fn new(function: &Function) -> Self {
        Self(FixedBitSet::with_capacity(function.vregs.len()))
    }

    pub fn insert(&mut self, vreg: VReg) {
        self.0.grow_and_insert(vreg.index());
    }

    #[inline]
    pub fn holds(&self, operand: &RegOperand) -> bool {
        operand
            .reg
            .virt()
            .is_some_and(|vreg| self.0.contains(vreg.index()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }
}

/// For registers that now live longer than their flags say.
pub(crate) fn clear_kills(function: &mut Function, extended: &VRegSet) {
    if extended.is_empty() {
        return;
    }
    for operand in function.insts_mut().flat_map(Inst::regs_mut) {
        if extended.holds(operand) {
            operand.flags -= RegFlags::KILLED;
        }
    }
}

/// For registers whose def is gone: a debugger must not look there.
pub(crate) fn blank_debug_uses<'a>(
    insts: impl Iterator<Item = &'a mut Inst>,
    is_gone: impl Fn(&RegOperand) -> bool,
) {
    for operand in insts
        .filter(|inst| inst.is_debug())
        .flat_map(Inst::regs_mut)
    {
        if is_gone(operand) {
            *operand = RegOperand::read(Reg::None).with(operand.flags & RegFlags::DEBUG);
        }
    }
}

pub(crate) fn mark_undef(operand: &mut RegOperand) {
    *operand = operand.without(RegFlags::KILLED).with(RegFlags::UNDEF);
}

/// The operand as the source of a new instruction, with only the flags that describe its value.
pub(crate) fn as_source(operand: &RegOperand) -> RegOperand {
    let flags = operand.flags & (RegFlags::KILLED | RegFlags::UNDEF | RegFlags::RENAMABLE);
    RegOperand::read(operand.reg)
        .with_sub(operand.sub)
        .with(flags)
}

/// Removes the instructions at `positions`, none of which is in a bundle.
pub(crate) fn erase(insts: &mut Vec<Inst>, positions: &mut Vec<usize>) {
    if positions.is_empty() {
        return;
    }
    positions.sort_unstable();
    let mut doomed = positions.drain(..).peekable();
    let mut position = 0..;
    insts.retain(|_| {
        position
            .next()
            .and_then(|at| doomed.next_if_eq(&at))
            .is_none()
    });
}

/// Whether the instruction is in no bundle, so that its operands can change on their own.
#[inline]
pub(crate) fn stands_alone(insts: &[Inst], index: usize) -> bool {
    !insts[index].bundled && insts.get(index + 1).is_none_or(|next| !next.bundled)
}

pub(crate) fn implicit_use(reg: PhysReg) -> Operand {
    RegOperand::read(reg).implicit().into()
}
