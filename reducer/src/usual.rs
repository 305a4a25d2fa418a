//! Takes out of a candidate the unusual things that its edit and its repair brought in.
//!
//! Nearly every large chunk removes the def of something that a COPY reads, or strands a block.
//! To refuse all those candidates would leave only the smallest steps.

use std::collections::BTreeSet;

use mirfuzz_ir::{Function, Inst, RegFlags, inst, op};
use mirfuzz_target::passes::Unusual;
use mirfuzz_verify::contract::unusual::occurrences;
use rustc_hash::FxHashSet;

/// Mends what `function` has and `before` has not. Returns whether it changed anything, in which
/// case liveness needs a repair.
pub(crate) fn mend(function: &mut Function, before: &Function, pass: Option<&str>) -> bool {
    let mut old = FxHashSet::<&Inst>::default();
    let mut had_stranded_blocks = false;
    for found in occurrences(before, pass) {
        match found.what {
            Unusual::UnreachableBlock => had_stranded_blocks = true,
            _ => old.extend(before.blocks[found.at.block].insts.get(found.at.index)),
        }
    }
    let (mut stranded, mut needless, mut changed) = (Vec::new(), BTreeSet::new(), false);
    for found in occurrences(function, pass) {
        let at = found.at;
        if found.what == Unusual::UnreachableBlock {
            stranded.extend((!had_stranded_blocks).then_some(at.block));
            continue;
        }
        if old.contains(&function[at]) {
            continue;
        }
        let Some(&operand) = function[at].reg(found.operand.unwrap_or(0)) else {
            continue;
        };
        let replacement = match (found.what, operand.reg.virt()) {
            (Unusual::UndefCopy, _) if operand.sub.is_none() => {
                function[at] = Inst {
                    bundled: function[at].bundled,
                    ..inst![op::IMPLICIT_DEF, operand]
                };
                operand
            }
            (Unusual::UndefCopy | Unusual::SelfCopy | Unusual::PartialImplicitDef, _) => {
                needless.insert(at);
                operand
            }
            // That is how the pipeline writes a read of nothing: a register without any def.
            (Unusual::UndefRead, Some(vreg)) => mirfuzz_ir::RegOperand {
                reg: function.new_vreg_like(vreg).into(),
                ..operand
            },
            (Unusual::SharedKill | Unusual::PhysicalKill, _) => operand.without(RegFlags::KILLED),
            _ => continue,
        };
        function[at].operands[found.operand.unwrap_or(0)] = replacement.into();
        changed = true;
    }
    if !needless.is_empty() {
        mirfuzz_edit::retain_insts(function, |at, _| !needless.contains(&at));
    }
    changed | (!stranded.is_empty() && mirfuzz_edit::remove_blocks(function, &stranded))
}
