//! Making, dissolving and mending bundles.

use std::ops::Range;

use mirfuzz_ir::{
    BlockId, Function, Inst, InstRef, Operand, Reg, RegFlags, RegOperand, Target, op,
};

use crate::flow;

/// Which operands overlap, as far as the table says.
#[derive(Clone, Copy)]
struct Aliases(Option<&'static Target>);

impl Aliases {
    fn is_unknown(self, reg: Reg) -> bool {
        reg.phys()
            .is_some_and(|reg| self.0.is_none_or(|target| target.reg(reg).is_none()))
    }

    fn overlap(self, a: Reg, b: Reg) -> bool {
        match (a, b, self.0) {
            (Reg::Phys(a), Reg::Phys(b), Some(target)) => target.overlap(a, b),
            _ => a == b && a != Reg::None,
        }
    }

    /// Whether `def` writes something that `read` reads. A partial def reads the whole register.
    fn feeds(self, def: &RegOperand, read: &RegOperand) -> bool {
        let lanes = |operand: &RegOperand| Some(self.0?.sub_reg(operand.sub?)?.lanes);
        let apart = lanes(def)
            .zip(lanes(read))
            .is_some_and(|(written, wanted)| !written.overlaps(wanted));
        self.overlap(def.reg, read.reg) && (read.is_def() || !apart)
    }

    fn may_feed(self, def: &RegOperand, read: &RegOperand) -> bool {
        self.feeds(def, read) || (self.is_unknown(def.reg) && self.is_unknown(read.reg))
    }

    /// Whether `wholes` together hold all of `part`.
    fn cover(self, wholes: impl Iterator<Item = Reg> + Clone, part: Reg) -> bool {
        match (part, self.0) {
            (Reg::Phys(part), Some(target)) if target.reg(part).is_some() => {
                target.units(part).all(|unit| {
                    wholes
                        .clone()
                        .filter_map(Reg::phys)
                        .any(|whole| target.units(whole).any(|own| own == unit))
                })
            }
            _ => wholes.into_iter().any(|whole| whole == part),
        }
    }
}

fn real_operands(insts: &[Inst]) -> impl Iterator<Item = &RegOperand> + Clone {
    let operands = insts
        .iter()
        .filter(|inst| !inst.is_debug())
        .flat_map(|inst| inst.operands.iter());
    operands
        .filter_map(Operand::as_reg)
        .filter(|operand| operand.reg != Reg::None)
}

fn defs(insts: &[Inst]) -> impl Iterator<Item = &RegOperand> + Clone {
    real_operands(insts).filter(|operand| operand.is_def())
}

fn outside_reads(insts: &[Inst]) -> impl Iterator<Item = &RegOperand> + Clone {
    real_operands(insts).filter(|operand| operand.is_use() && !operand.is_internal())
}

fn header_length(bundle: &[Inst]) -> usize {
    usize::from(bundle[0].opcode == op::BUNDLE)
}

/// Makes one bundle of the instructions in `range`, which holds no part of another bundle.
///
/// Reads of what an earlier one defines become `internal`, so the meaning stays.
pub fn bundle(function: &mut Function, block: BlockId, range: Range<usize>, with_header: bool) {
    let aliases = Aliases(function.target());
    let insts = &mut function.blocks[block].insts;
    let members = &mut insts[range.clone()];
    for position in 0..members.len() {
        let (earlier, rest) = members.split_at_mut(position);
        let member = &mut rest[0];
        member.bundled = with_header || position > 0;
        if !member.is_debug() {
            for read in member.regs_mut().filter(|operand| operand.reads()) {
                let feeding = defs(earlier).filter(|def| aliases.feeds(def, read));
                let internal = aliases.cover(feeding.map(|def| def.reg), read.reg);
                read.flags.set(RegFlags::INTERNAL, internal);
            }
        }
    }
    if with_header && !range.is_empty() {
        let header = Inst::new(op::BUNDLE, summary(aliases, members));
        insts.insert(range.start, header);
    }
}

/// Dissolves the bundle that holds `at`, and removes its header.
pub fn unbundle(function: &mut Function, at: InstRef) {
    let block = &mut function.blocks[at.block];
    let range = block.bundle_at(at.index);
    block.insts[range.clone()].iter_mut().for_each(release);
    if block.insts[range.start].opcode == op::BUNDLE {
        block.insts.remove(range.start);
    }
}

fn release(inst: &mut Inst) {
    inst.bundled = false;
    inst.regs_mut()
        .for_each(|operand| operand.flags.remove(RegFlags::INTERNAL));
}

/// Writes the header of the bundle that holds `at` afresh, if it has one.
pub fn rebuild_header(function: &mut Function, at: InstRef) {
    let aliases = Aliases(function.target());
    let block = &mut function.blocks[at.block];
    let range = block.bundle_at(at.index);
    rebuild(aliases, &mut block.insts[range]);
}

fn rebuild(aliases: Aliases, bundle: &mut [Inst]) {
    let (header, members) = bundle.split_at_mut(header_length(bundle));
    drop_false_internal_flags(members, |def, read| aliases.feeds(def, read));
    if let [header] = header {
        header.operands = summary(aliases, members);
    }
}

/// Removes the instructions that `keep` rejects, and mends their bundles.
///
/// Rejecting a header dissolves its bundle. So does leaving it with fewer than two members.
/// Edges stay as they are: remove branches with [`crate::remove_edges`].
pub fn retain_insts(function: &mut Function, mut keep: impl FnMut(InstRef, &Inst) -> bool) {
    let aliases = Aliases(function.target());
    // A return that goes takes with it the sign that its block does not fall through.
    flow::drop_assumed_edges(function);
    for (block, contents) in function.blocks.iter_mut_enumerated() {
        let old = std::mem::take(&mut contents.insts);
        let kept = &mut contents.insts;
        kept.reserve(old.len());
        let mut rest = old.into_iter().enumerate().peekable();
        while let Some(first) = rest.next() {
            let (start, had_header, mut lost) = (kept.len(), first.1.opcode == op::BUNDLE, false);
            let members = std::iter::from_fn(|| rest.next_if(|(_, inst)| inst.bundled));
            for (index, inst) in std::iter::once(first).chain(members) {
                if keep(InstRef { block, index }, &inst) {
                    kept.push(inst);
                } else {
                    lost = true;
                }
            }
            if !lost || kept.len() == start {
                continue;
            }
            let header = header_length(&kept[start..]);
            if had_header != (header == 1) || kept.len() - start - header < 2 {
                kept.drain(start..start + header);
                kept[start..].iter_mut().for_each(release);
            } else {
                kept[start].bundled = false;
                rebuild(aliases, &mut kept[start..]);
            }
        }
    }
}

/// The operands of a header: what the members define, then what they read from outside.
fn summary(aliases: Aliases, members: &[Inst]) -> Vec<Operand> {
    let mut defs: Vec<RegOperand> = Vec::new();
    let mut reads: Vec<RegOperand> = Vec::new();
    for member in members.chunks(1) {
        for read in real_operands(member).filter(|operand| operand.is_use()) {
            if read.is_internal() {
                let ended = defs
                    .iter_mut()
                    .filter(|def| aliases.cover([read.reg].into_iter(), def.reg));
                ended.for_each(|def| def.flags.set(RegFlags::DEAD, read.is_killed()));
            } else if let Some(known) = reads.iter_mut().find(|known| known.reg == read.reg) {
                known.flags |= read.flags & RegFlags::KILLED;
                known.flags -= RegFlags::UNDEF - read.flags;
            } else {
                let flags = read.flags & (RegFlags::KILLED | RegFlags::UNDEF);
                reads.push(RegOperand::read(read.reg).implicit().with(flags));
            }
        }
        for def in real_operands(member).filter(|operand| operand.is_def()) {
            let flags = def.flags & (RegFlags::DEAD | RegFlags::UNDEF);
            let listed = RegOperand::def(def.reg)
                .with_sub(def.sub)
                .implicit()
                .with(flags);
            let starts_afresh = defs
                .iter()
                .any(|known| known.reg == def.reg && !known.reads());
            match defs
                .iter_mut()
                .find(|known| (known.reg, known.sub) == (def.reg, def.sub))
            {
                Some(known) => known.flags.set(RegFlags::DEAD, def.is_dead()),
                None if def.sub.is_some() && starts_afresh => {
                    defs.push(listed.with(RegFlags::UNDEF))
                }
                None => defs.push(listed),
            }
        }
    }
    defs.into_iter().chain(reads).map(Operand::from).collect()
}

fn drop_false_internal_flags(
    members: &mut [Inst],
    feeds: impl Fn(&RegOperand, &RegOperand) -> bool,
) {
    for position in 0..members.len() {
        let (earlier, rest) = members.split_at_mut(position);
        for read in rest[0].regs_mut().filter(|operand| operand.is_internal()) {
            let internal = defs(earlier).any(|def| feeds(def, read));
            read.flags.set(RegFlags::INTERNAL, internal);
        }
    }
}

/// Drops false `internal` flags and false claims of headers. With `complete`, it also adds what
/// headers lack, and returns whether any did.
pub(crate) fn mend(function: &mut Function, complete: bool) -> bool {
    let aliases = Aliases(function.target());
    let mut added = false;
    for block in &mut function.blocks {
        if let Some(first) = block.insts.first_mut() {
            first.bundled = false;
        }
        for bundle in block.insts.chunk_by_mut(|_, next| next.bundled) {
            let (header, members) = bundle.split_at_mut(header_length(bundle));
            drop_false_internal_flags(members, |def, read| aliases.may_feed(def, read));
            if let [header] = header {
                drop_false_claims(aliases, header, members);
                added |= complete && complete_header(aliases, header, members);
            }
        }
    }
    added
}

fn drop_false_claims(aliases: Aliases, header: &mut Inst, members: &[Inst]) {
    let is_true = |claim: &RegOperand| {
        if claim.is_def() {
            aliases.cover(defs(members).map(|def| def.reg), claim.reg)
        } else {
            let reads = real_operands(members)
                .filter(|it| (it.is_use() || it.reads()) && !it.is_internal());
            reads
                .into_iter()
                .any(|read| aliases.overlap(read.reg, claim.reg))
        }
    };
    let count = header.operands.len();
    header.operands.retain(|operand| {
        operand.as_reg().is_none_or(|claim| {
            claim.reg == Reg::None || aliases.is_unknown(claim.reg) || is_true(claim)
        })
    });
    if header.operands.len() < count {
        header
            .regs_mut()
            .for_each(|operand| operand.tied_def = None);
    }
}

fn complete_header(aliases: Aliases, header: &mut Inst, members: &[Inst]) -> bool {
    let mut added = false;
    for claim in header
        .regs_mut()
        .filter(|claim| claim.is_use() && claim.is_undef())
    {
        if outside_reads(members).any(|read| read.reg == claim.reg && read.reads()) {
            claim.flags.remove(RegFlags::UNDEF);
        }
    }
    for wanted in summary(aliases, members).iter().filter_map(Operand::as_reg) {
        let listed = header
            .operands
            .iter()
            .filter_map(Operand::as_reg)
            .filter(|it| it.is_def() == wanted.is_def());
        if !(aliases.cover(listed.map(|it| it.reg), wanted.reg)
            || wanted.is_use() && wanted.is_undef())
        {
            header.operands.push((*wanted).into());
            added = true;
        }
    }
    added
}
