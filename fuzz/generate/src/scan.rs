//! Reading features off a function.

use fixedbitset::FixedBitSet;
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Cfg, Function, Inst, Reg, RegFlags, RegOperand, Stage, Target, op};
use mirfuzz_target::HasArch;

use super::{Feature, Features};

pub const WIDE_BITS: u32 = 512;

/// A pass or a reduction may have turned some of the copies into less.
fn is_copy_bundle(bundle: &[Inst]) -> bool {
    let only_moves = |inst: &Inst| matches!(inst.opcode, op::COPY | op::IMPLICIT_DEF | op::KILL);
    bundle.len() > 1 && bundle.iter().all(only_moves)
}

fn is_same(one: &RegOperand, other: &RegOperand) -> bool {
    (one.reg, one.sub) == (other.reg, other.sub)
}

impl Features {
    /// The features that show in the text of any function, generated or not.
    ///
    /// It leaves out those that only the generator can tell: arithmetic, selects, cross-bank
    /// copies, neighbouring loads, fixed registers, early exits and pressure.
    pub fn of(function: &Function) -> Self {
        let mut scan = Scan {
            function,
            found: Self::default(),
            copies: Vec::new(),
        };
        for bundle in function.blocks.iter().flat_map(|block| block.bundles()) {
            scan.bundle(bundle);
        }
        if function.blocks.len() > 1
            || function
                .blocks
                .iter()
                .any(|block| !block.successors.is_empty())
        {
            scan.edges();
        }
        scan.found
    }
}

struct Scan<'a> {
    function: &'a Function,
    found: Features,
    /// Registers last written by a COPY, until a chain is found.
    copies: Vec<Reg>,
}

impl Scan<'_> {
    fn note(&mut self, feature: Feature, is_present: bool) {
        if is_present {
            self.found.insert(feature);
        }
    }

    fn bundle(&mut self, bundle: &[Inst]) {
        let is_it_block = bundle.iter().any(|inst| inst.opcode == op::t2IT);
        self.note(Feature::ItBlock, is_it_block);
        self.note(
            Feature::Bundle,
            bundle[0].opcode == op::BUNDLE && !is_it_block,
        );
        self.note(Feature::CopyBundle, is_copy_bundle(bundle));
        for inst in bundle.iter().filter(|inst| inst.opcode != op::BUNDLE) {
            self.instruction(inst);
            let is_predicated = self.is_predicated(inst);
            self.note(Feature::Predication, is_predicated && !is_it_block);
        }
    }

    fn is_predicated(&self, inst: &Inst) -> bool {
        let function = self.function;
        let condition = || {
            let position = function
                .opcode_info(inst)?
                .operands
                .iter()
                .position(|info| info.predicate)?;
            inst.reg(position + 1)?.reg.phys()
        };
        function
            .target()
            .and_then(Target::arch)
            .is_some_and(|arch| Feature::Predication.applies(arch, Stage::PostRa))
            && !function.has_flag(inst, OpcodeFlags::BRANCH | OpcodeFlags::SELECT)
            && condition().is_some()
    }

    fn instruction(&mut self, inst: &Inst) {
        let named = match inst.opcode {
            op::DBG_VALUE => return self.found.insert(Feature::DebugValue),
            op::IMPLICIT_DEF => Some(Feature::ImplicitDef),
            op::REG_SEQUENCE => Some(Feature::RegSequence),
            op::INSERT_SUBREG => Some(Feature::InsertSubreg),
            op::SUBREG_TO_REG => Some(Feature::SubregToReg),
            op::PHI => Some(Feature::Phi),
            op::SI_IF | op::SI_LOOP | op::S_CBRANCH_EXECZ | op::S_CBRANCH_EXECNZ => {
                Some(Feature::Divergence)
            }
            _ => None,
        };
        named
            .into_iter()
            .for_each(|feature| self.found.insert(feature));
        if let Some(info) = self.function.opcode_info(inst) {
            let flags = info.flags;
            let accesses = flags.intersects(OpcodeFlags::MAY_LOAD | OpcodeFlags::MAY_STORE);
            self.note(
                Feature::Memory,
                accesses && !flags.contains(OpcodeFlags::SIDE_EFFECTS),
            );
            let is_tied = info
                .operands
                .iter()
                .any(|operand| operand.tied_def.is_some());
            self.note(
                Feature::TiedOperand,
                is_tied && inst.opcode != op::INSERT_SUBREG,
            );
        }
        self.note(Feature::Call, inst.reg_masks().next().is_some());
        let copy = inst.as_copy();
        if let Some((def, source)) = copy {
            self.copy(def, source);
        }
        for operand in inst.regs() {
            self.operand(operand, copy.is_some());
        }
    }

    fn copy(&mut self, def: RegOperand, source: RegOperand) {
        self.note(
            Feature::SubRegCopy,
            def.sub.is_some() || source.sub.is_some(),
        );
        self.note(Feature::UndefCopy, source.is_undef());
        self.note(Feature::SelfCopy, is_same(&def, &source));
        self.note(
            Feature::LaneShuffle,
            def.reg == source.reg && def.sub != source.sub,
        );
        if !self.found.contains(Feature::CopyChain) {
            self.note(
                Feature::CopyChain,
                !source.is_undef() && self.copies.contains(&source.reg),
            );
        }
    }

    fn operand(&mut self, operand: &RegOperand, in_copy: bool) {
        if operand.is_def() {
            self.note(
                Feature::UndefDef,
                operand.sub.is_some() && operand.is_undef(),
            );
            self.note(
                Feature::PartialDef,
                operand.sub.is_some() && !operand.is_undef(),
            );
            self.note(Feature::EarlyClobber, operand.is_early_clobber());
            let bits = match operand.reg {
                Reg::Virt(vreg) => self.function.class_info(vreg).map(|class| class.bits),
                Reg::Phys(reg) => self
                    .function
                    .target()
                    .and_then(|table| table.reg(reg))
                    .map(|reg| reg.bits),
                Reg::None => None,
            };
            self.note(Feature::WideTuple, bits >= Some(WIDE_BITS));
            if !self.found.contains(Feature::CopyChain) {
                self.copies.retain(|&reg| reg != operand.reg);
                self.copies.extend(in_copy.then_some(operand.reg));
            }
        } else {
            self.note(Feature::UndefRead, operand.is_undef() && !in_copy);
        }
        self.note(
            Feature::Renamable,
            operand.flags.contains(RegFlags::RENAMABLE),
        );
        self.note(
            Feature::KillFlags,
            operand.flags.intersects(RegFlags::KILLED | RegFlags::DEAD),
        );
    }

    fn edges(&mut self) {
        let cfg = Cfg::new(self.function);
        self.note(
            Feature::Unreachable,
            cfg.order.len() < self.function.blocks.len(),
        );
        let mut seen = FixedBitSet::with_capacity(self.function.blocks.len());
        for &id in &cfg.order {
            seen.insert(id.index());
            let block = &self.function.blocks[id];
            let goes_back = block.succs().any(|next| seen.contains(next.index()));
            let on_threads =
                |inst: &Inst| matches!(inst.opcode, op::SI_IF | op::SI_ELSE | op::S_CBRANCH_EXECZ);
            let is_uniform = !block.insts.iter().rev().take(2).any(on_threads);
            self.note(Feature::Loop, goes_back);
            self.note(
                Feature::Branch,
                block.successors.len() > 1 && !goes_back && is_uniform,
            );
        }
    }
}
