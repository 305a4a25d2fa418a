//! Finds what the pipeline never hands to a pass. The registry says what that is for each.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{
    BlockId, Cfg, Function, Inst, InstRef, LaneMask, Module, PhysReg, Reg, RegFlags, RegOperand,
    Target, VReg, op,
};
use mirfuzz_target::passes::{self, Unusual};

/// Where a function has something unusual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub what: Unusual,
    /// For a block, its start.
    pub at: InstRef,
    pub operand: Option<usize>,
}

/// How often a case has each unusual thing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census(BTreeMap<Unusual, usize>);

impl Census {
    /// Without a pass, only what is unusual for all passes counts.
    pub fn of(case: &Module, pass: Option<&str>) -> Self {
        let mut counts = BTreeMap::new();
        for function in &case.functions {
            for found in occurrences(function, pass) {
                *counts.entry(found.what).or_default() += 1;
            }
        }
        Self(counts)
    }

    /// Whether it has no more of anything than `most`.
    pub fn is_within(&self, most: &Self) -> bool {
        self.0
            .iter()
            .all(|(what, count)| Some(count) <= most.0.get(what))
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().map(|what| what.name().to_owned()).collect()
    }
}

pub fn occurrences(function: &Function, pass: Option<&str>) -> Vec<Occurrence> {
    let row = passes::info(pass.unwrap_or_default());
    let mut found = everything(function);
    found.retain(|found| row.finds_unusual(found.what));
    found
}

/// All that is unusual for some pass.
pub fn everything(function: &Function) -> Vec<Occurrence> {
    let mut scan = Scan {
        function,
        found: Vec::new(),
    };
    scan.operands();
    let mut reached = FixedBitSet::with_capacity(function.blocks.len());
    reached.extend(Cfg::new(function).order.iter().map(|block| block.index()));
    for block in function.blocks.indices() {
        let start = InstRef { block, index: 0 };
        scan.note(
            Unusual::UnreachableBlock,
            start,
            None,
            !reached[block.index()],
        );
        scan.bundles(block);
        if let Some(target) = function.target() {
            scan.tuple_copies(target, block);
            scan.masks(target, block);
        }
    }
    scan.found
}

struct Scan<'a> {
    function: &'a Function,
    found: Vec<Occurrence>,
}

#[derive(Clone, Copy)]
struct Mentions {
    reads: usize,
    /// The lanes that some def gives a value.
    values: LaneMask,
}

impl Scan<'_> {
    fn note(&mut self, what: Unusual, at: InstRef, operand: Option<usize>, is_present: bool) {
        self.found
            .extend(is_present.then_some(Occurrence { what, at, operand }));
    }

    fn lanes(&self, operand: &RegOperand) -> LaneMask {
        let part = || self.function.target()?.sub_reg(operand.sub?);
        part().map_or(LaneMask::ALL, |part| part.lanes)
    }

    fn mentions(&self) -> IndexVec<VReg, Mentions> {
        let none = Mentions {
            reads: 0,
            values: LaneMask::NONE,
        };
        let mut all = index_vec![none; self.function.vregs.len()];
        for inst in self.function.insts().filter(|inst| !inst.is_debug()) {
            for operand in inst.regs() {
                let Some(vreg) = operand.reg.virt() else {
                    continue;
                };
                let mentions: &mut Mentions = &mut all[vreg];
                if !operand.is_def() {
                    mentions.reads += 1;
                } else if inst.opcode != op::IMPLICIT_DEF || operand.flags.contains(RegFlags::DEAD)
                {
                    mentions.values |= self.lanes(operand);
                }
            }
        }
        all
    }

    fn operands(&mut self) {
        let (function, mentions) = (self.function, self.mentions());
        for (at, inst) in function
            .located_insts()
            .filter(|(_, inst)| !inst.is_debug())
        {
            let copy = inst.as_copy();
            if let Some((def, source)) = copy {
                self.note(
                    Unusual::SelfCopy,
                    at,
                    None,
                    (def.reg, def.sub) == (source.reg, source.sub),
                );
                self.note(Unusual::UndefCopy, at, None, source.is_undef());
            }
            for index in 0..inst.operands.len() {
                let Some(operand) = inst.reg(index) else {
                    continue;
                };
                let (is_killed, place) = (operand.flags.contains(RegFlags::KILLED), Some(index));
                match operand.reg {
                    Reg::Virt(_) if operand.is_def() => {
                        let is_part = operand.sub.is_some();
                        self.note(
                            Unusual::PartialEarlyClobber,
                            at,
                            place,
                            is_part && operand.is_early_clobber(),
                        );
                        self.note(
                            Unusual::PartialImplicitDef,
                            at,
                            place,
                            is_part && inst.opcode == op::IMPLICIT_DEF,
                        );
                    }
                    Reg::Virt(vreg) => {
                        let Mentions { reads, values } = mentions[vreg];
                        // A lowered tie reads the register that it defines, with or without a value.
                        let is_lowered_tie = || {
                            function
                                .tied_def(inst, index)
                                .and_then(|def| inst.reg(def))
                                .is_some_and(|def| def.reg == operand.reg)
                        };
                        let disowns = operand.is_undef()
                            && copy.is_none()
                            && values.overlaps(self.lanes(operand))
                            && !is_lowered_tie();
                        self.note(Unusual::UndefRead, at, place, disowns);
                        self.note(Unusual::SharedKill, at, place, is_killed && reads > 1);
                    }
                    Reg::Phys(_) => self.note(Unusual::PhysicalKill, at, place, is_killed),
                    Reg::None => {}
                }
            }
        }
    }

    fn bundles(&mut self, block: BlockId) {
        let contents = &self.function.blocks[block];
        for range in contents.bundle_ranges().filter(|range| range.len() > 1) {
            let (at, bundle) = (
                InstRef {
                    block,
                    index: range.start,
                },
                &contents.insts[range],
            );
            // A pass or a reduction may have turned some of the copies into less.
            let only_moves =
                |inst: &Inst| matches!(inst.opcode, op::COPY | op::IMPLICIT_DEF | op::KILL);
            let is_it_block = bundle.iter().any(|inst| inst.opcode == op::t2IT);
            self.note(Unusual::CopyBundle, at, None, bundle.iter().all(only_moves));
            self.note(
                Unusual::PlainBundle,
                at,
                None,
                bundle[0].opcode == op::BUNDLE && !is_it_block,
            );
        }
    }

    fn tuple_copies(&mut self, target: &Target, block: BlockId) {
        let contents = &self.function.blocks[block];
        if target.table().tracks_lanes || !self.function.tracks_liveness {
            return;
        }
        let mut written = FixedBitSet::with_capacity(target.unit_count());
        let live_ins = contents
            .live_ins
            .iter()
            .flat_map(|live_in| target.units_in(live_in.reg, live_in.lanes));
        written.extend(live_ins.map(|unit| unit.index()));
        for (index, inst) in contents.insts.iter().enumerate() {
            if let Some((_, source)) = inst.as_copy().filter(|(_, source)| !source.is_undef())
                && let Some(tuple) = source.reg.phys()
            {
                let is_written = |reg| target.units(reg).any(|unit| written[unit.index()]);
                let lacks_member = is_written(tuple) && !members(target, tuple).all(is_written);
                self.note(
                    Unusual::PartlyDefinedTuple,
                    InstRef { block, index },
                    None,
                    lacks_member,
                );
            }
            let defs = inst.defs().filter_map(|def| def.reg.phys());
            written.extend(
                defs.flat_map(|reg| target.units(reg))
                    .map(|unit| unit.index()),
            );
        }
    }

    fn masks(&mut self, target: &Target, block: BlockId) {
        let (blocks, Some(exec)) = (&self.function.blocks, target.reg_named("exec")) else {
            return;
        };
        for (index, inst) in blocks[block].insts.iter().enumerate() {
            if inst.defs().any(|def| def.reg == Reg::Phys(exec)) {
                let mut live_out = blocks[block]
                    .succs()
                    .flat_map(|next| &blocks[next].live_ins);
                let is_split = live_out.any(|live_in| {
                    let mut masks = inst.uses().filter_map(|read| read.reg.phys());
                    masks.any(|mask| target.index_of_part(mask, live_in.reg).is_some())
                });
                self.note(Unusual::SplitMask, InstRef { block, index }, None, is_split);
            }
        }
    }
}

/// The sub-registers of 32 bits or more that instructions can name.
fn members(target: &Target, tuple: PhysReg) -> impl Iterator<Item = PhysReg> {
    let parts = target
        .reg(tuple)
        .into_iter()
        .flat_map(|info| &info.sub_regs);
    parts.map(|&(_, part)| part).filter(|&part| {
        target
            .reg(part)
            .is_some_and(|info| info.bits >= 32 && !info.artificial)
    })
}
