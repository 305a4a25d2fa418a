//! `twoaddressinstruction`: a tied operand becomes the register that it is tied to, by a copy
//! before the instruction. REG_SEQUENCE and its kin become sub-register copies.

use mirfuzz_ir::{
    Function, IndexVec, Inst, LaneMask, Reg, RegFlags, RegOperand, SubRegIdx, VReg, inst, op,
};
use smallvec::SmallVec;

use crate::context::Context;
use crate::edits::{as_source, mark_undef};
use crate::error::malformed;
use crate::values::Value;
use crate::{Counter, Error, Fault, bundle};

struct Lowering<'a> {
    function: &'a mut Function,
    cx: &'a mut Context,
    def_counts: IndexVec<VReg, u32>,
    /// For a register that had one def and now has only partial ones, the lanes that they write.
    written: IndexVec<VReg, LaneMask>,
    out: Vec<Inst>,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let mut def_counts = index_vec::index_vec![0; function.vregs.len()];
    for vreg in function
        .insts()
        .flat_map(Inst::defs)
        .filter_map(|def| def.reg.virt())
    {
        def_counts[vreg] += 1;
    }
    let written = index_vec::index_vec![LaneMask::ALL; function.vregs.len()];
    let mut lowering = Lowering {
        function,
        cx,
        def_counts,
        written,
        out: Vec::new(),
    };
    for block in lowering.function.blocks.indices() {
        if !lowering.function.blocks[block]
            .insts
            .iter()
            .any(|inst| needs_lowering(lowering.function, inst))
        {
            continue;
        }
        let mut insts = std::mem::take(&mut lowering.function.blocks[block].insts);
        bundle::dissolve(&mut insts, |inst| needs_lowering(lowering.function, inst));
        lowering.out.reserve(2 * insts.len());
        for inst in insts {
            lowering.lower(inst)?;
        }
        lowering.function.blocks[block].insts = std::mem::take(&mut lowering.out);
    }
    lowering.mark_reads_of_unwritten_lanes();
    Ok(())
}

fn has_indexes(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        op::REG_SEQUENCE | op::INSERT_SUBREG | op::EXTRACT_SUBREG
    )
}

fn needs_lowering(function: &Function, inst: &Inst) -> bool {
    has_indexes(inst) || open_tie(function, inst).is_some()
}

/// The positions of a def and of a use that is tied to it but names another register.
fn open_tie(function: &Function, inst: &Inst) -> Option<(usize, usize)> {
    (1..inst.operands.len()).find_map(|index| {
        let def_index = function
            .tied_def(inst, index)
            .filter(|_| inst.opcode != op::BUNDLE)?;
        let (def, tied) = (inst.reg(def_index)?, inst.reg(index)?);
        let differs = def.is_def() && (def.reg, def.sub) != (tied.reg, tied.sub);
        (differs && def.reg.virt().is_some() && tied.reg != Reg::None).then_some((def_index, index))
    })
}

/// A source, and the part of the result that it goes to.
type Piece = (RegOperand, Option<SubRegIdx>);

impl Lowering<'_> {
    fn lower(&mut self, inst: Inst) -> Result<(), Error> {
        if has_indexes(&inst)
            && inst
                .operands
                .iter()
                .any(|operand| operand.as_imm().is_some())
        {
            return Err(Error::unsupported(
                "a sub-register index is a number, whose meaning depends on the release",
            ));
        }
        let lowered = match inst.opcode {
            op::REG_SEQUENCE | op::INSERT_SUBREG => self.lower_sequence(&inst),
            op::EXTRACT_SUBREG => self.lower_extract(&inst),
            _ => return self.close_ties(inst),
        };
        lowered.ok_or_else(|| malformed(self.function, &inst))
    }

    fn lower_extract(&mut self, inst: &Inst) -> Option<()> {
        let source = inst.reg(1).filter(|source| source.reg.virt().is_some())?;
        let sub = self
            .cx
            .target
            .compose(source.sub, Some(inst.operands.get(2)?.as_sub_reg_idx()?))?;
        self.out.push(inst!(
            op::COPY,
            *inst.reg(0)?,
            as_source(source).with_sub(sub)
        ));
        Some(())
    }

    fn lower_sequence(&mut self, inst: &Inst) -> Option<()> {
        let result = *inst
            .reg(0)
            .filter(|result| result.is_def() && result.sub.is_none())?;
        let vreg = result.reg.virt()?;
        let inserts = inst.opcode == op::INSERT_SUBREG;
        let mut pieces = SmallVec::<[Piece; 8]>::new();
        if inserts {
            pieces.push((as_source(inst.reg(1)?), None));
        }
        for pair in inst.explicit_operands().get(1 + pieces.len()..)?.chunks(2) {
            let index = pair.get(1)?.as_sub_reg_idx()?;
            let class = self.function.vregs[vreg].class?;
            let narrowed = self
                .cx
                .target
                .largest_sub_class(class, |_, info| info.has_part(index))?;
            self.function.vregs[vreg].class = Some(narrowed);
            pieces.push((as_source(pair[0].as_reg()?), Some(index)));
        }
        pieces.retain(|(source, _)| !source.is_undef());
        delay_kills(&mut pieces);

        // Outside SSA form a later piece may read what an earlier one would overwrite.
        let reads_result = pieces
            .iter()
            .skip(1)
            .any(|(source, _)| source.reg == result.reg);
        let built = if reads_result {
            self.function.new_vreg_like(vreg)
        } else {
            vreg
        };
        let lanes = pieces.iter().fold(LaneMask::NONE, |all, &(_, sub)| {
            all | self.function.lanes(vreg, sub)
        });
        let has_gaps = !lanes.contains(self.function.lanes(vreg, None));
        // With other defs around, it takes an analysis to tell which reads see only the gaps.
        let starts_defined = pieces.is_empty() || (has_gaps && self.def_counts[vreg] > 1);
        if starts_defined {
            self.out
                .push(inst!(op::IMPLICIT_DEF, RegOperand::def(built)));
        } else if has_gaps {
            self.written[vreg] = lanes;
        }
        for (position, &(source, sub)) in pieces.iter().enumerate() {
            let mut def = RegOperand::def(built).with_sub(sub);
            let is_first = position == 0 && !starts_defined;
            let drops_rest = is_first || (inserts && self.cx.has(Fault::InsertDropsRest));
            def.flags.set(RegFlags::UNDEF, sub.is_some() && drops_rest);
            self.out.push(inst!(op::COPY, def, source));
        }
        if reads_result {
            self.out.push(inst!(
                op::COPY,
                result,
                RegOperand::read(built).with(RegFlags::KILLED)
            ));
        }
        self.cx.count(Counter::SequencesLowered);
        Some(())
    }

    fn close_ties(&mut self, mut inst: Inst) -> Result<(), Error> {
        let mut results = SmallVec::<[Inst; 1]>::new();
        let mut closed = 0;
        while let Some((def_index, use_index)) = open_tie(self.function, &inst) {
            closed += 1;
            // Two uses that are tied to one def would open each other's tie for ever.
            if closed > inst.operands.len()
                || self
                    .close_tie(&mut inst, def_index, use_index, &mut results)
                    .is_none()
            {
                return Err(malformed(self.function, &inst));
            }
        }
        self.out.push(inst);
        self.out.extend(results);
        Ok(())
    }

    fn close_tie(
        &mut self,
        inst: &mut Inst,
        def_index: usize,
        use_index: usize,
        results: &mut SmallVec<[Inst; 1]>,
    ) -> Option<()> {
        let (mut def, tied) = (*inst.reg(def_index)?, *inst.reg(use_index)?);
        let mut source = as_source(&tied);
        let mut others = inst
            .operands
            .iter()
            .enumerate()
            .filter(|&(index, _)| index != def_index && index != use_index);
        let is_shared =
            others.any(|(_, other)| other.as_reg().is_some_and(|other| other.reg == def.reg));
        if !source.is_undef() && (is_shared || source.reg == def.reg) {
            // The copy would overwrite something that the instruction needs.
            let class = Value {
                vreg: def.reg.virt()?,
                sub: def.sub,
            }
            .class(self.function)?;
            let fresh = self.function.new_vreg(class);
            let result = def.without(RegFlags::EARLY_CLOBBER | RegFlags::IMPLICIT);
            results.push(inst!(
                op::COPY,
                result,
                RegOperand::read(fresh).with(RegFlags::KILLED)
            ));
            inst.regs_mut()
                .filter(|other| other.reg == def.reg)
                .for_each(|other| other.flags -= RegFlags::KILLED);
            source.flags -= RegFlags::KILLED;
            def = RegOperand {
                reg: fresh.into(),
                sub: None,
                ..def.without(RegFlags::DEAD | RegFlags::UNDEF)
            };
        }
        inst.operands[use_index] = RegOperand {
            reg: def.reg,
            sub: def.sub,
            ..tied.without(RegFlags::KILLED)
        }
        .into();
        if !source.is_undef() {
            if let Some(later) = inst
                .regs_mut()
                .find(|other| other.reg == source.reg && other.is_use() && other.reads())
            {
                later.flags |= source.flags & RegFlags::KILLED;
                source.flags -= RegFlags::KILLED;
            }
            let copy_def = RegOperand::def(def.reg)
                .with_sub(def.sub)
                .with(def.flags & RegFlags::UNDEF);
            self.out.push(inst!(op::COPY, copy_def, source));
            def.flags -= RegFlags::UNDEF;
            self.cx.count(Counter::TiedCopies);
        }
        inst.operands[def_index] = def.into();
        Some(())
    }

    /// A REG_SEQUENCE defines even the lanes that it leaves out; the copies that replace it do not.
    fn mark_reads_of_unwritten_lanes(&mut self) {
        if self.written.iter().all(|&lanes| lanes == LaneMask::ALL) {
            return;
        }
        let target = self.cx.target;
        for operand in self
            .function
            .insts_mut()
            .filter(|inst| !inst.is_debug())
            .flat_map(Inst::regs_mut)
        {
            let written = operand.reg.virt().and_then(|vreg| self.written.get(vreg));
            let read = operand
                .sub
                .filter(|_| operand.is_use())
                .and_then(|sub| target.sub_reg(sub));
            if written
                .zip(read)
                .is_some_and(|(written, read)| !written.overlaps(read.lanes))
            {
                mark_undef(operand);
            }
        }
    }
}

/// The sources are now read one after another, so only the last reader of a register may kill it.
fn delay_kills(pieces: &mut [Piece]) {
    for index in 0..pieces.len() {
        let source = pieces[index].0;
        let mut later = pieces[index + 1..].iter_mut().map(|(later, _)| later);
        if source.is_killed()
            && let Some(later) = later.find(|later| {
                later.reg == source.reg || later.reg.phys().and(source.reg.phys()).is_some()
            })
        {
            later.flags.set(RegFlags::KILLED, later.reg == source.reg);
            pieces[index].0.flags -= RegFlags::KILLED;
        }
    }
}
