//! What an instruction or a bundle does to one virtual register.

use mirfuzz_ir::{BlockId, Function, Inst, LaneMask, Reg, RegOperand, VReg};

use super::Slot;

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub slot: Slot,
    pub block: BlockId,
    /// Lanes that must hold their value beforehand.
    pub reads: LaneMask,
    pub writes: LaneMask,
    pub early_clobber: bool,
    /// A sub-register def keeps the lanes that it does not write.
    pub keeps: bool,
    /// An `undef` sub-register def leaves them undefined.
    pub resets: bool,
}

impl Access {
    /// `None` if the bundle does not mention the register.
    pub fn of(
        function: &Function,
        bundle: &[Inst],
        (block, slot): (BlockId, Slot),
        vreg: VReg,
    ) -> Option<Self> {
        let mut access = Self {
            slot,
            block,
            reads: LaneMask::NONE,
            writes: LaneMask::NONE,
            // A later member may still read what an earlier one would overwrite.
            early_clobber: runs_in_order(bundle),
            keeps: false,
            resets: false,
        };
        let mut mentioned = false;
        for inst in bundle.iter().filter(|inst| !inst.is_debug()) {
            let written_before = access.writes;
            for operand in inst.regs().filter(|operand| operand.reg == Reg::Virt(vreg)) {
                mentioned = true;
                access.add(operand, function.lanes(vreg, operand.sub), written_before);
            }
        }
        mentioned.then_some(access)
    }

    fn add(&mut self, operand: &RegOperand, lanes: LaneMask, written_before: LaneMask) {
        if operand.is_def() {
            self.writes |= lanes;
            self.early_clobber |= operand.is_early_clobber();
            if operand.sub.is_some() {
                self.resets |= operand.is_undef();
                self.keeps |= !operand.is_undef() && written_before.is_empty();
            }
        } else if operand.is_undef() {
        } else if operand.is_internal() {
            self.reads |= lanes - written_before;
        } else {
            self.reads |= lanes;
        }
    }

    pub fn def_slot(&self) -> Slot {
        if self.early_clobber {
            self.slot.early()
        } else {
            self.slot.register()
        }
    }
}

/// Whether this is a bundle other than one of copies that read all their sources first.
pub fn runs_in_order(bundle: &[Inst]) -> bool {
    let parallel = |inst: &Inst| inst.as_copy().is_some_and(|(_, from)| !from.is_internal());
    bundle.len() > 1 && !bundle.iter().all(parallel)
}

/// Whether this is a bundle as splitting makes them: each copy moves one part of one register to
/// the same part of another. Whatever registers the two get, some order overwrites no source.
pub fn copies_like_parts(bundle: &[Inst]) -> bool {
    let regs = |inst: &Inst| {
        let (to, from) = inst.as_copy()?;
        (to.sub == from.sub).then_some((to.reg, from.reg))
    };
    let first = bundle.first().and_then(regs);
    first.is_some() && bundle.iter().all(|inst| regs(inst) == first)
}

/// The virtual registers that a bundle mentions, with repeats.
pub fn mentioned(bundle: &[Inst]) -> impl Iterator<Item = VReg> {
    let real = bundle.iter().filter(|inst| !inst.is_debug());
    real.flat_map(Inst::regs)
        .filter_map(|operand| operand.reg.virt())
}
