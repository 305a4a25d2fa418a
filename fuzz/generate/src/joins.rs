//! Edges between blocks, and the values that merge where they meet.
//!
//! A predecessor calls [`Builder::feed`] before its terminators and [`Builder::link`] after them.

use mirfuzz_ir::{BlockId, Inst, LiveIn, Operand, RegFlags, RegOperand, Stage, inst, op};
use smallvec::SmallVec;

use super::Feature;
use super::builder::Builder;
use super::emit::Slots;
use super::palette::{KindId, Role};
use super::places::Need;
use super::pool::{Content, Place, Pool};

/// A PHI, or the register that copies in the predecessors write once PHIs are gone.
pub struct Merge {
    pub place: Place,
    /// The slot of a loop's recipes that it carries.
    slot: Option<u8>,
    content: Content,
    inputs: Vec<Operand>,
}

/// A block that is being given its predecessors.
pub struct Join {
    pub block: BlockId,
    pub merges: SmallVec<[Merge; 2]>,
    /// What holds on all edges so far.
    pool: Option<Pool>,
    /// Code after the join has been written, and counts on what merged there.
    is_entered: bool,
}

impl Join {
    pub fn merge(&mut self, place: Place, slot: Option<u8>) {
        let content = Content {
            maybe: Content::UNDEFINED.maybe,
            ..Content::DEFINED
        };
        self.merges.push(Merge {
            place,
            slot,
            content,
            inputs: Vec::new(),
        });
    }
}

impl Builder<'_, '_> {
    pub fn label(&mut self) -> Join {
        Join {
            block: self.function.new_block(),
            merges: SmallVec::new(),
            pool: None,
            is_entered: false,
        }
    }

    /// A block at which a few values merge. Where threads meet, only vectors can.
    pub fn join(&mut self, of_threads: bool) -> Join {
        let mut join = self.label();
        let count = match self.config.stage {
            Stage::Ssa if self.allows(Feature::Phi) => 1 + self.dice.below(3),
            Stage::PreRa => self.dice.below(3),
            _ => 0,
        };
        for _ in 0..count {
            let palette = self.palette;
            let may_merge = |&kind: &KindId| !of_threads || palette.bank(kind).per_thread;
            let kind = self.dice.rotate(&self.style.kinds).copied().find(may_merge);
            if let Some(place) = kind.and_then(|kind| self.fresh_exactly(kind)) {
                join.merge(place, None);
            }
        }
        join
    }

    /// Gives the merges their values from the current block.
    pub fn feed(&mut self, join: &mut Join) {
        let is_entered = join.is_entered;
        for merge in join.merges.iter_mut().filter(|merge| merge.slot.is_none()) {
            let (own, kind) = (merge.place, merge.place.kind);
            let need = if is_entered && merge.content.is_defined() {
                Need::Value
            } else {
                Need::Data
            };
            if need == Need::Data && self.dice.chance(20) && self.feed_undefined(merge) {
                continue;
            }
            let takes_parts = self.tries(Feature::SubRegCopy, if self.is_ssa() { 20 } else { 100 });
            let found = self.find(kind, |variable, part| {
                variable.reg != own.reg
                    && variable.offers(part, need)
                    && (takes_parts || part.sub.is_none())
            });
            match found.or_else(|| if is_entered { None } else { self.produce(kind) }) {
                Some(source) => self.feed_from(merge, source),
                None if is_entered && self.is_ssa() => self.feed_from(merge, own),
                None if is_entered => {}
                None => self.feed_with(merge, |builder, def| {
                    builder.push(inst!(op::IMPLICIT_DEF, def))
                }),
            }
        }
    }

    pub fn feed_from(&mut self, merge: &mut Merge, source: Place) {
        let (operand, content) = self.read(source);
        merge.content = merge.content.meet(content);
        if self.is_ssa() {
            merge
                .inputs
                .extend([operand.into(), Operand::from(self.block)]);
        } else {
            self.push(inst!(op::COPY, RegOperand::def(merge.place.reg), operand));
            // At the end of a loop the merge is a variable, which now holds the next round's value.
            if let Some(variable) = self.pool.get_mut(merge.place.reg) {
                variable.content.surely = content.surely;
            }
        }
    }

    /// Feeds the merge an undefined value that `define` writes.
    fn feed_with(&mut self, merge: &mut Merge, define: impl FnOnce(&mut Self, RegOperand)) {
        merge.content = merge.content.meet(Content::UNDEFINED);
        let mut reg = merge.place.reg;
        if self.is_ssa() {
            reg = self
                .function
                .new_vreg(self.kind(merge.place.kind).class)
                .into();
            merge
                .inputs
                .extend([RegOperand::read(reg).into(), Operand::from(self.block)]);
        } else if let Some(variable) = self.pool.get_mut(reg) {
            variable.content = Content::UNDEFINED;
        }
        define(self, RegOperand::def(reg));
    }

    /// False if the case allows no way to make an undefined value.
    fn feed_undefined(&mut self, merge: &mut Merge) -> bool {
        let kind = merge.place.kind;
        if self.is_ssa() && self.tries(Feature::UndefRead, 40) {
            let blank = self.blank_register(kind);
            merge.content = merge.content.meet(Content::UNDEFINED);
            let operand = RegOperand::read(blank).with(RegFlags::UNDEF);
            merge
                .inputs
                .extend([operand.into(), Operand::from(self.block)]);
            return true;
        }
        let Some(mut inst) = self.undefining(RegOperand::def(merge.place.reg), kind) else {
            return false;
        };
        self.feed_with(merge, |builder, def| {
            inst.operands[0] = def.into();
            builder.push(inst);
        });
        true
    }

    /// Adds the edge from the current block.
    pub fn link(&mut self, join: &mut Join, slots: &Slots) {
        self.function.blocks[self.block].add_successor(join.block);
        for merge in &mut join.merges {
            if let Some(carried) = merge.slot.and_then(|name| slots.get(name)) {
                merge.inputs.extend([
                    RegOperand::read(carried.reg).into(),
                    Operand::from(self.block),
                ]);
            }
        }
        match &mut join.pool {
            Some(pool) => pool.meet(&self.pool),
            None if join.is_entered => {}
            None => join.pool = Some(self.pool.clone()),
        }
    }

    /// Ends the current block with a jump. The merges have been fed.
    pub fn jump(&mut self, join: &mut Join, slots: &Slots) {
        self.control(
            Role::Jump,
            &mut Slots {
                label: Some(join.block),
                ..Slots::default()
            },
        );
        self.link(join, slots);
    }

    /// Goes on in the join's block. A loop's header still lacks an edge, and [`Self::seal`].
    pub fn enter(&mut self, join: &mut Join, slots: &mut Slots) {
        self.block = join.block;
        self.layout.push(join.block);
        self.pool = join.pool.take().unwrap_or_default();
        join.is_entered = true;
        for merge in &join.merges {
            match merge.slot {
                Some(name) => slots.bind(name, merge.place),
                None => drop(self.write(merge.place, merge.content)),
            }
        }
        self.busy.clear();
    }

    /// Writes the PHIs.
    pub fn seal(&mut self, join: Join) {
        if self.is_ssa() {
            self.inst_count += join.merges.len();
            let phis = join.merges.into_iter().map(|mut merge| {
                merge
                    .inputs
                    .insert(0, RegOperand::def(merge.place.reg).into());
                Inst::new(op::PHI, merge.inputs)
            });
            self.function.blocks[join.block].insts.splice(..0, phis);
        }
    }

    /// Goes on in a block whose predecessors are all known.
    pub fn arrive(&mut self, mut join: Join) {
        self.enter(&mut join, &mut Slots::default());
        self.seal(join);
    }

    /// Now and then gives the join one more predecessor, which nothing leads to.
    pub fn maybe_add_unreachable(&mut self, join: &mut Join, percent: usize) {
        // In SSA form it could not define the values that stay live across the join.
        if !self.is_ssa() && !self.nesting.is_divergent && self.tries(Feature::Unreachable, percent)
        {
            self.add_unreachable(join);
        }
    }

    /// Goes on in a block with an unreachable predecessor, where only merged values are left.
    pub fn narrow_to_merges(&mut self) {
        let mut last = self.join(false);
        self.feed(&mut last);
        self.observe_unread();
        self.pool.0.clear();
        self.jump(&mut last, &Slots::default());
        self.add_unreachable(&mut last);
        self.arrive(last);
    }

    fn add_unreachable(&mut self, join: &mut Join) {
        let known = join.pool.clone().unwrap_or_default();
        self.block = self.function.new_block();
        self.layout.push(self.block);
        self.pool = Pool::default();
        self.busy.clear();
        if self.is_allocated() {
            let regs = known.0.iter().filter_map(|variable| variable.reg.phys());
            let live_ins = regs.chain(self.pinned.iter().copied()).map(LiveIn::from);
            self.function.blocks[self.block].live_ins.extend(live_ins);
        } else if !self.is_ssa() {
            for variable in &known.0 {
                self.undefine(variable.reg.virt().map(RegOperand::def), variable.kind);
            }
        }
        for merge in &mut join.merges {
            let content = merge.content;
            if !self.feed_undefined(merge) {
                self.feed_with(merge, |builder, def| {
                    builder.push(inst!(op::IMPLICIT_DEF, def))
                });
            }
            merge.content = content;
        }
        self.pool = known;
        self.jump(join, &Slots::default());
    }

    fn undefine(&mut self, def: Option<RegOperand>, kind: KindId) {
        if let Some(inst) = def
            .filter(|_| self.dice.chance(50))
            .and_then(|def| self.undefining(def, kind))
        {
            self.push(inst);
        }
    }
}
