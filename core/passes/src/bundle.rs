//! Making and dissolving bundles that have a header.

use mirfuzz_ir::{Inst, Operand, PhysReg, RegFlags, RegOperand, Target, op};
use smallvec::SmallVec;

use crate::edits::{erase, stands_alone};

/// Builds the header of a bundle of physical registers, and marks the reads that are internal.
pub(crate) struct Header {
    target: &'static Target,
    defs: SmallVec<[RegOperand; 8]>,
    uses: SmallVec<[RegOperand; 8]>,
}

impl Header {
    pub fn new(target: &'static Target) -> Self {
        Self {
            target,
            defs: SmallVec::new(),
            uses: SmallVec::new(),
        }
    }

    fn defined(&self) -> impl Iterator<Item = PhysReg> {
        self.defs.iter().filter_map(|def| def.reg.phys())
    }

    fn defines_all_of(&self, reg: PhysReg) -> bool {
        self.defined().any(|def| self.target.covers(def, reg))
    }

    /// No flag can say that a register comes partly from inside the bundle and partly from outside.
    pub fn can_take(&self, inst: &Inst) -> bool {
        let mut reads = inst.uses().filter_map(|operand| operand.reg.phys());
        reads.all(|reg| {
            self.defines_all_of(reg) || !self.defined().any(|def| self.target.overlap(def, reg))
        })
    }

    pub fn take(&mut self, inst: &mut Inst) {
        inst.bundled = true;
        for operand in inst.regs_mut().filter(|operand| operand.is_use()) {
            let Some(reg) = operand.reg.phys() else {
                continue;
            };
            let killed = operand.flags & RegFlags::KILLED;
            if self.defines_all_of(reg) {
                operand.flags |= RegFlags::INTERNAL;
                if let Some(def) = self
                    .defs
                    .iter_mut()
                    .find(|def| def.reg == operand.reg && operand.is_killed())
                {
                    def.flags |= RegFlags::DEAD;
                }
            } else if let Some(known) = self.uses.iter_mut().find(|known| known.reg == operand.reg)
            {
                known
                    .flags
                    .set(RegFlags::UNDEF, known.is_undef() && operand.is_undef());
                known.flags |= killed;
            } else {
                self.uses.push(
                    RegOperand::read(reg)
                        .implicit()
                        .with(killed | (operand.flags & RegFlags::UNDEF)),
                );
            }
        }
        for operand in inst.defs() {
            let Some(reg) = operand.reg.phys() else {
                continue;
            };
            let def = RegOperand::def(reg)
                .implicit()
                .with(operand.flags & RegFlags::DEAD);
            match self.defs.iter_mut().find(|known| known.reg == def.reg) {
                Some(known) => *known = def,
                None => self.defs.push(def),
            }
        }
    }

    pub fn build(&self) -> Inst {
        Inst::new(
            op::BUNDLE,
            self.defs
                .iter()
                .chain(&self.uses)
                .copied()
                .map(Operand::from)
                .collect(),
        )
    }
}

/// Takes apart every bundle in which some instruction passes `test`. They run in order as before.
pub(crate) fn dissolve(insts: &mut Vec<Inst>, test: impl Fn(&Inst) -> bool) {
    let mut dissolved = false;
    for bundle in insts.chunk_by_mut(|_, next| next.bundled) {
        if bundle.len() > 1 && bundle.iter().any(&test) {
            dissolved = true;
            for inst in bundle {
                inst.bundled = false;
                inst.regs_mut()
                    .for_each(|operand| operand.flags -= RegFlags::INTERNAL);
            }
        }
    }
    if dissolved {
        let mut headers: Vec<usize> = (0..insts.len())
            .filter(|&index| insts[index].opcode == op::BUNDLE && stands_alone(insts, index))
            .collect();
        erase(insts, &mut headers);
    }
}
