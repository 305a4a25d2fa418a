//! Takes apart the bundles of copies that splitting makes.

use mirfuzz_ir::{Inst, RegFlags, Target, op};

use crate::context::Context;
use crate::intervals::Bundle;
use crate::{Counter, Error, Fault};

/// Leaves any other bundle alone.
pub fn unbundle(bundle: &mut Bundle, cx: &mut Context) -> Result<(), Error> {
    if let Some(first) = bundle.first_mut() {
        first.bundled = false;
    }
    if bundle.len() < 2
        || !bundle
            .iter()
            .all(|inst| matches!(inst.opcode, op::COPY | op::KILL))
    {
        return Ok(());
    }
    if bundle.iter().any(|inst| inst.opcode == op::KILL) {
        // Only splitting by lane makes them, so the counter applies to no other target.
        if cx.target.table().tracks_lanes {
            cx.count(Counter::KillBundles);
        }
        if cx.has(Fault::KillBundleKept) {
            return Ok(());
        }
    }
    // A member that reads the result of another fixes the order as it stands.
    if !bundle
        .iter()
        .flat_map(Inst::uses)
        .any(|read| read.is_internal())
    {
        order(bundle, cx.target)?;
    }
    for inst in bundle {
        inst.bundled = false;
        inst.regs_mut()
            .for_each(|operand| operand.flags -= RegFlags::INTERNAL);
    }
    Ok(())
}

/// Puts each copy after all that read what it overwrites.
fn order(copies: &mut [Inst], target: &Target) -> Result<(), Error> {
    for done in 0..copies.len() {
        let rest = &mut copies[done..];
        let harms = |writer: usize| {
            (0..rest.len())
                .any(|reader| reader != writer && overwrites(target, &rest[writer], &rest[reader]))
        };
        let harmless = (0..rest.len()).find(|&writer| !harms(writer));
        let next =
            harmless.ok_or_else(|| Error::unsupported("the copies of a bundle form a cycle"))?;
        rest[..=next].rotate_right(1);
    }
    Ok(())
}

fn overwrites(target: &Target, writer: &Inst, reader: &Inst) -> bool {
    let reads = reader.uses().filter(|read| !read.is_undef());
    reads.filter_map(|read| read.reg.phys()).any(|source| {
        let mut written = writer.defs().filter_map(|def| def.reg.phys());
        written.any(|reg| target.overlap(reg, source))
    })
}
