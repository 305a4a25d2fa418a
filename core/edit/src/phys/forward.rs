//! Finding the reads and live-ins of physical registers that are not justified.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{Block, BlockId, Function, Inst, InstRef, LiveIn, PhysReg, RegFlags, op};

use super::units::Units;
use super::{Demand, Need};
use crate::flow::Flow;

/// A read of which no unit is available before its bundle.
pub(super) struct Unreached {
    pub at: InstRef,
    pub position: usize,
    pub reg: PhysReg,
    pub defined_in_bundle: bool,
}

/// Everything is in layout order.
#[derive(Default)]
pub(super) struct Survey {
    pub unreached: Vec<Unreached>,
    /// Positions in live-in lists, of registers that some predecessor does not have available.
    pub unfounded_live_ins: Vec<(BlockId, usize)>,
    pub demands: Vec<Demand>,
    /// What the live-ins of successors ask of a block.
    pub demands_at_end: Vec<(BlockId, Demand)>,
}

/// The unwinder sets the live-ins of such a block.
pub(super) fn is_entered_from_outside(block: &Block) -> bool {
    block.has_attribute("landing-pad")
}

fn touches(set: &FixedBitSet, mut units: impl Iterator<Item = usize>) -> bool {
    units.any(|unit| set.contains(unit))
}

/// Carries availability over an instruction.
fn define(units: &Units, inst: &Inst, available: &mut FixedBitSet) {
    if inst.opcode != op::BUNDLE {
        units.clobber(inst, available);
        available.extend(inst.defs().flat_map(|def| units.named_by(def)));
    }
}

struct Availability<'a> {
    function: &'a Function,
    flow: &'a Flow,
    units: &'a Units<'a>,
    may_cross: FixedBitSet,
    at_end: IndexVec<BlockId, FixedBitSet>,
}

impl<'a> Availability<'a> {
    fn new(function: &'a Function, flow: &'a Flow, units: &'a Units) -> Self {
        let at_end = index_vec![units.all(); function.blocks.len()];
        let mut this = Self {
            function,
            flow,
            units,
            may_cross: units.may_cross_blocks(function),
            at_end,
        };
        let mut outdated: IndexVec<BlockId, _> = index_vec![true; function.blocks.len()];
        while outdated.iter().any(|&outdated| outdated) {
            for &block in &flow.order {
                if std::mem::take(&mut outdated[block]) && !flow.succs[block].is_empty() {
                    let mut available = this.at_top(block);
                    function.blocks[block]
                        .insts
                        .iter()
                        .for_each(|inst| define(units, inst, &mut available));
                    if available != this.at_end[block] {
                        this.at_end[block] = available;
                        flow.succs[block]
                            .iter()
                            .for_each(|&next| outdated[next] = true);
                    }
                }
            }
        }
        this
    }

    fn needs_preds(&self, block: BlockId, live_in: &LiveIn) -> bool {
        self.units.is_tracked(live_in.reg)
            && self.units.listed(live_in).next().is_some()
            && !is_entered_from_outside(&self.function.blocks[block])
    }

    /// One unit will do: a tuple may be live in of which some lanes are undefined.
    fn is_founded(&self, block: BlockId, live_in: &LiveIn) -> bool {
        let in_table = self
            .function
            .target()
            .is_some_and(|target| target.reg(live_in.reg).is_some());
        let is_exempt =
            block == 0 || self.function.blocks[block].has_attribute("inlineasm-br-indirect-target");
        let may_cross =
            is_exempt || !in_table || touches(&self.may_cross, self.units.listed(live_in));
        // Live intervals take the entry's live-ins for defs, which a loop back to it would not pass.
        let is_looping_entry =
            || block == 0 && !self.flow.preds[block].is_empty() && self.function.has_vregs();
        let supplies = |&pred: &BlockId| touches(&self.at_end[pred], self.units.listed(live_in));
        !self.needs_preds(block, live_in)
            || (may_cross && !is_looping_entry() && self.flow.preds[block].iter().all(supplies))
    }

    fn founded(&self, block: BlockId) -> impl Iterator<Item = &LiveIn> {
        self.function.blocks[block]
            .live_ins
            .iter()
            .filter(move |live_in| self.is_founded(block, live_in))
    }

    fn at_top(&self, block: BlockId) -> FixedBitSet {
        let preds = &self.flow.preds[block];
        let mut available = if block == 0 || preds.is_empty() {
            self.units.none()
        } else {
            self.may_cross.clone()
        };
        preds
            .iter()
            .for_each(|&pred| available.intersect_with(&self.at_end[pred]));
        available.extend(
            self.founded(block)
                .flat_map(|live_in| self.units.listed(live_in)),
        );
        available
    }
}

/// The state of a walk through one block.
struct Cursor<'a> {
    units: &'a Units<'a>,
    need: Need,
    /// Before the current bundle.
    available: FixedBitSet,
    live: FixedBitSet,
    /// Only inside a bundle: what was live before it and is not killed yet, and what it has defined.
    live_outside: FixedBitSet,
    defined_inside: FixedBitSet,
}

impl Survey {
    pub fn new(function: &Function, flow: &Flow, units: &Units, need: Need) -> Self {
        let availability = Availability::new(function, flow, units);
        let mut survey = Self::default();
        let none = || units.none();
        let mut cursor = Cursor {
            units,
            need,
            available: none(),
            live: none(),
            live_outside: none(),
            defined_inside: none(),
        };
        for (id, block) in function.blocks.iter_enumerated() {
            cursor.available = availability.at_top(id);
            cursor.live.clear();
            for (position, live_in) in block.live_ins.iter().enumerate() {
                if availability.is_founded(id, live_in) {
                    cursor.live.extend(units.listed(live_in));
                } else {
                    survey.unfounded_live_ins.push((id, position));
                }
            }
            for range in block.bundle_ranges() {
                cursor.step(
                    InstRef {
                        block: id,
                        index: range.start,
                    },
                    &block.insts[range],
                    &mut survey,
                );
            }
            for &next in &flow.succs[id] {
                for live_in in availability
                    .founded(next)
                    .filter(|it| availability.needs_preds(next, it))
                {
                    if need == Need::EveryLane || !touches(&cursor.live, units.listed(live_in)) {
                        let wanted = units
                            .listed(live_in)
                            .filter(|&unit| cursor.available.contains(unit));
                        let at = InstRef {
                            block: id,
                            index: block.insts.len(),
                        };
                        let demand = Demand {
                            at,
                            reg: live_in.reg,
                            internal: false,
                            units: wanted.collect(),
                        };
                        survey.demands_at_end.push((id, demand));
                    }
                }
            }
        }
        survey
    }
}

impl Cursor<'_> {
    fn step(&mut self, start: InstRef, bundle: &[Inst], survey: &mut Survey) {
        let in_bundle = bundle.len() > 1;
        if in_bundle {
            self.live_outside.clone_from(&self.live);
        }
        for (inst, index) in bundle
            .iter()
            .zip(start.index..)
            .filter(|(inst, _)| !inst.is_debug())
        {
            self.check_reads(InstRef { index, ..start }, inst, in_bundle, survey);
            if inst.opcode != op::BUNDLE {
                self.obey_flags(inst, in_bundle);
            }
        }
        if bundle[0].opcode == op::BUNDLE {
            self.obey_header(&bundle[0]);
        }
        if in_bundle {
            self.defined_inside.clear();
        }
        bundle
            .iter()
            .for_each(|inst| define(self.units, inst, &mut self.available));
    }

    fn check_reads(&self, at: InstRef, inst: &Inst, in_bundle: bool, survey: &mut Survey) {
        let units = self.units;
        for (position, read) in inst
            .operands
            .iter()
            .enumerate()
            .filter_map(|(n, it)| Some((n, it.as_reg()?)))
        {
            let is_read =
                read.is_use() && !read.flags.intersects(RegFlags::UNDEF | RegFlags::DEBUG);
            let Some(reg) = read
                .reg
                .phys()
                .filter(|&reg| is_read && units.is_tracked(reg))
            else {
                continue;
            };
            let mut internal = read.is_internal();
            let live = if in_bundle && !internal {
                &self.live_outside
            } else {
                &self.live
            };
            // LLVM lets an implicit read of a live super-register vouch for a dead part.
            let vouched = || {
                let implicit = inst
                    .uses()
                    .filter(|other| other.is_implicit() && !other.is_undef());
                let mut wholes = implicit.filter_map(|other| other.reg.phys());
                wholes.any(|whole| units.covers(whole, reg) && touches(live, units.of(whole)))
            };
            if self.need == Need::AnyLane && (touches(live, units.of(reg)) || vouched()) {
                continue;
            }
            let defined_in_bundle = touches(&self.defined_inside, units.of(reg));
            if !(touches(&self.available, units.of(reg)) || internal && defined_in_bundle) {
                survey.unreached.push(Unreached {
                    at,
                    position,
                    reg,
                    defined_in_bundle,
                });
                if !defined_in_bundle {
                    continue;
                }
                internal = true;
            }
            let exists = |&unit: &usize| {
                self.available.contains(unit) || internal && self.defined_inside.contains(unit)
            };
            survey.demands.push(Demand {
                at,
                reg,
                internal,
                units: units.of(reg).filter(exists).collect(),
            });
        }
    }

    fn obey_flags(&mut self, inst: &Inst, in_bundle: bool) {
        for read in inst.uses().filter(|read| read.is_killed() && read.reads()) {
            for unit in self.units.named_by(read) {
                self.live.remove(unit);
                if in_bundle {
                    self.live_outside.remove(unit);
                }
            }
        }
        self.units.clobber(inst, &mut self.live);
        inst.defs()
            .flat_map(|def| self.units.named_by(def))
            .for_each(|unit| self.live.remove(unit));
        self.live.extend(
            inst.defs()
                .filter(|def| !def.is_dead())
                .flat_map(|def| self.units.named_by(def)),
        );
        if in_bundle {
            let dead = inst
                .defs()
                .filter(|def| def.is_dead())
                .flat_map(|def| self.units.named_by(def));
            dead.filter(|&unit| !self.live.contains(unit))
                .for_each(|unit| self.live_outside.remove(unit));
            define(self.units, inst, &mut self.defined_inside);
        }
    }

    /// A unit is live after a bundle only if the header and the contents agree on it.
    fn obey_header(&mut self, header: &Inst) {
        let units = self.units;
        let killed = header
            .uses()
            .filter(|read| read.is_killed() && read.reads());
        for unit in killed.flat_map(|read| units.named_by(read)) {
            if !self.defined_inside.contains(unit) {
                self.live.remove(unit);
            }
        }
        for unit in header
            .defs()
            .filter(|def| def.is_dead())
            .flat_map(|def| units.named_by(def))
        {
            if !super::backward::has_live_def(units, header, unit) {
                self.live.remove(unit);
            }
        }
    }
}
