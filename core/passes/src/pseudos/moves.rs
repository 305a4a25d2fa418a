//! The instructions that move one physical register to another.

use mirfuzz_ir::{Inst, Opcode, Operand, PhysReg, Reg, RegFlags, RegOperand, Target, inst, op};
use mirfuzz_target::{Arch, HasArch};
use smallvec::{SmallVec, smallvec};

use crate::effects::{ALWAYS, exec_mask, implicit_use};

/// A move from any register of one class to any of another.
struct Form {
    opcode: Opcode,
    to: &'static str,
    from: &'static [&'static str],
    bits: u32,
}

/// Wider moves come first.
const AMDGPU: &[Form] = &[
    Form {
        opcode: op::S_MOV_B64,
        to: "sreg_64",
        from: &["sreg_64"],
        bits: 64,
    },
    Form {
        opcode: op::S_MOV_B32,
        to: "sreg_32",
        from: &["sreg_32"],
        bits: 32,
    },
    Form {
        opcode: op::V_MOV_B32_e32,
        to: "vgpr_32",
        from: &["vgpr_32", "sreg_32"],
        bits: 32,
    },
];

const THUMB2: &[Form] = &[
    Form {
        opcode: op::VORRq,
        to: "qpr",
        from: &["qpr"],
        bits: 128,
    },
    Form {
        opcode: op::VMOVD,
        to: "dpr",
        from: &["dpr"],
        bits: 64,
    },
    Form {
        opcode: op::tMOVr,
        to: "gpr",
        from: &["gpr"],
        bits: 32,
    },
    Form {
        opcode: op::VMOVS,
        to: "spr",
        from: &["spr"],
        bits: 32,
    },
    Form {
        opcode: op::VMOVSR,
        to: "spr",
        from: &["gpr"],
        bits: 32,
    },
    Form {
        opcode: op::VMOVRS,
        to: "gpr",
        from: &["spr"],
        bits: 32,
    },
];

pub(super) struct Move {
    pub opcode: Opcode,
    pub to: PhysReg,
    pub from: PhysReg,
}

pub(super) struct Moves {
    target: &'static Target,
    forms: &'static [Form],
    exec: Option<PhysReg>,
}

impl Moves {
    pub fn new(target: &'static Target) -> Self {
        let forms = match target.arch() {
            Some(Arch::Amdgpu) => AMDGPU,
            Some(Arch::Thumb2) => THUMB2,
            _ => &[],
        };
        Self {
            target,
            forms,
            exec: exec_mask(target),
        }
    }

    /// The widest moves that copy `from` to `to`, lowest part first.
    pub fn plan(&self, to: PhysReg, from: PhysReg) -> Option<SmallVec<[Move; 8]>> {
        let class = |name: &str| self.target.class(self.target.class_named(name)?);
        self.forms.iter().find_map(|form| {
            let to_class = class(form.to)?;
            let is_single = to_class.contains(to);
            let parts = |reg| {
                if is_single {
                    smallvec![reg]
                } else {
                    self.parts(reg, form.bits)
                }
            };
            let results = parts(to);
            if results.is_empty() || !results.iter().all(|&part| to_class.contains(part)) {
                return None;
            }
            let sources = parts(from);
            let mut from_classes = form.from.iter().filter_map(|name| class(name));
            let fits = sources.len() == results.len()
                && from_classes.any(|class| sources.iter().all(|&part| class.contains(part)));
            fits.then(|| {
                results
                    .iter()
                    .zip(sources)
                    .map(|(&to, from)| Move {
                        opcode: form.opcode,
                        to,
                        from,
                    })
                    .collect()
            })
        })
    }

    /// The smaller parts of one size that tile the register, lowest first; none if there are no such parts.
    pub fn parts(&self, reg: PhysReg, bits: u32) -> SmallVec<[PhysReg; 8]> {
        let Some(info) = self.target.reg(reg) else {
            return SmallVec::new();
        };
        let mut parts = SmallVec::<[(u32, PhysReg); 8]>::new();
        for &(index, part) in &info.sub_regs {
            let index = &self.target.sub_regs()[index];
            if index.bits == Some(bits)
                && let Some(offset) = index.offset.filter(|offset| offset % bits == 0)
            {
                parts.push((offset, part));
            }
        }
        parts.sort_unstable();
        parts.dedup_by_key(|&mut (offset, _)| offset);
        let units: usize = parts
            .iter()
            .map(|&(_, part)| self.target.unit_lanes(part).len())
            .sum();
        parts
            .iter()
            .map(|&(_, part)| part)
            .filter(|_| units == info.units.len())
            .collect()
    }

    pub fn build(&self, opcode: Opcode, result: RegOperand, source: Operand) -> Inst {
        let no_flags = RegOperand::read(Reg::None);
        match (opcode, source.as_reg(), self.exec) {
            (op::S_MOV_B32 | op::S_MOV_B64, ..) => inst!(opcode, result, source),
            (op::V_MOV_B32_e32, _, Some(exec)) => inst!(opcode, result, source, implicit_use(exec)),
            (op::VORRq, Some(&source), _) => inst!(
                opcode,
                result,
                source.without(RegFlags::KILLED),
                source,
                ALWAYS,
                no_flags
            ),
            _ => inst!(opcode, result, source, ALWAYS, no_flags),
        }
    }
}
