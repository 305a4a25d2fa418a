//! The instructions that move one physical register to another.

use mirfuzz_ir::{Opcode, PhysReg, Target};
use smallvec::{SmallVec, smallvec};

/// A move from any register of some classes to any of one class.
pub(crate) struct MoveForm {
    opcode: Opcode,
    to: &'static str,
    from: &'static [&'static str],
    bits: u32,
}

impl MoveForm {
    pub const fn new(
        opcode: Opcode,
        to: &'static str,
        from: &'static [&'static str],
        bits: u32,
    ) -> Self {
        Self {
            opcode,
            to,
            from,
            bits,
        }
    }
}

pub(super) struct Move {
    pub opcode: Opcode,
    pub to: PhysReg,
    pub from: PhysReg,
}

/// The widest moves that copy `from` to `to`, lowest part first.
pub(super) fn plan(
    target: &Target,
    forms: &[MoveForm],
    to: PhysReg,
    from: PhysReg,
) -> Option<SmallVec<[Move; 8]>> {
    let class = |name: &str| target.class(target.class_named(name)?);
    forms.iter().find_map(|form| {
        let to_class = class(form.to)?;
        let is_single = to_class.contains(to);
        let parts = |reg| {
            if is_single {
                smallvec![reg]
            } else {
                tiles(target, reg, form.bits)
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
pub(crate) fn tiles(target: &Target, reg: PhysReg, bits: u32) -> SmallVec<[PhysReg; 8]> {
    let Some(info) = target.reg(reg) else {
        return SmallVec::new();
    };
    let mut parts = SmallVec::<[(u32, PhysReg); 8]>::new();
    for &(index, part) in &info.sub_regs {
        let index = &target.sub_regs()[index];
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
        .map(|&(_, part)| target.unit_lanes(part).len())
        .sum();
    parts
        .iter()
        .map(|&(_, part)| part)
        .filter(|_| units == info.units.len())
        .collect()
}
