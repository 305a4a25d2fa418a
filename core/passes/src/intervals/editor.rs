//! A function whose instructions keep their ids and slots while a pass edits it.

use index_vec::{Idx, IndexVec, index_vec};
use mirfuzz_ir::{BlockId, Function, Inst, PhysReg, Reg, RegFlags, RegOperand, VReg, op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::compute::Calculator;
use super::slot::has_slot;
use super::{Access, Interval, Intervals, Kept, Layout, Slot, mentioned};
use crate::Error;
use crate::context::Context;
use crate::targets::Backend;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl Idx for NodeId {
    fn from_usize(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

pub type Bundle = SmallVec<[Inst; 1]>;

/// A bundle or a lone instruction. Without instructions it is a label, or has been erased.
pub struct Node {
    pub insts: Bundle,
    pub slot: Slot,
    pub block: BlockId,
    /// The debug instructions that follow it.
    debug: Vec<Inst>,
    previous: NodeId,
    next: NodeId,
}

pub struct Editor<'f> {
    /// Its blocks are empty while it is open.
    pub function: &'f mut Function,
    pub backend: &'static Backend,
    pub exec: Option<PhysReg>,
    pub layout: Layout,
    /// Those of the input in layout order, a label for the function's end, then inserted ones.
    pub nodes: IndexVec<NodeId, Node>,
    inserted: FxHashMap<Slot, NodeId>,
    /// In layout order. Nodes that no longer mention the register stay until [`Self::refresh`].
    pub mentions: IndexVec<VReg, SmallVec<[NodeId; 4]>>,
    pub intervals: Intervals,
    /// A ring through the registers that this pass has made out of one.
    relatives: IndexVec<VReg, VReg>,
    has_debug: bool,
    edited: bool,
    /// Some inserted instructions have little room left between them.
    crowded: bool,
    pub(super) calculator: Calculator,
    /// Those of the register that was refreshed last, one for each of its mentions.
    pub(super) accesses: Vec<Access>,
}

impl<'f> Editor<'f> {
    /// Runs `edit` on the opened function, and keeps the intervals for the next pass.
    ///
    /// Kill flags on virtual registers are dropped: the intervals say it better.
    pub fn run<T>(
        function: &'f mut Function,
        cx: &mut Context,
        edit: impl FnOnce(&mut Self, &mut Context) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let kept = std::mem::take(&mut cx.kept);
        if kept.intervals.is_none() {
            check_input(function)?;
        }
        let mut editor = Self::open(function, cx, kept.intervals);
        let result = edit(&mut editor, cx);
        let edited = editor.edited;
        let intervals = editor.close();
        cx.kept = Kept {
            intervals: result.is_ok().then_some(intervals),
            edited,
            assignment: None,
        };
        result
    }

    fn open(function: &'f mut Function, cx: &Context, intervals: Option<Intervals>) -> Self {
        let layout = Layout::new(function);
        let count = function.vregs.len();
        let mut editor = Self {
            nodes: IndexVec::with_capacity(function.inst_count() + function.blocks.len() + 8),
            inserted: FxHashMap::default(),
            mentions: index_vec![SmallVec::new(); count],
            intervals: IndexVec::new(),
            relatives: function.vregs.indices().collect(),
            has_debug: false,
            edited: false,
            crowded: false,
            calculator: Calculator::new(&layout),
            accesses: Vec::new(),
            layout,
            backend: cx.backend,
            exec: (cx.backend.exec_mask)(cx.target),
            function,
        };
        for block in editor.function.blocks.indices() {
            editor.take_block(block);
        }
        editor.append(editor.function.blocks.len_idx(), Bundle::new());
        editor.intervals = match intervals {
            Some(intervals) => intervals,
            None => (0..count)
                .map(|vreg| editor.compute(VReg::new(vreg)))
                .collect(),
        };
        editor
    }

    fn take_block(&mut self, block: BlockId) {
        let mut last = self.append(block, Bundle::new());
        let mut insts = std::mem::take(&mut self.function.blocks[block].insts);
        let mut rest = insts.drain(..).peekable();
        while let Some(first) = rest.next() {
            let mut bundle = Bundle::from_buf([first]);
            bundle.extend(std::iter::from_fn(|| rest.next_if(|inst| inst.bundled)));
            self.has_debug |= bundle.iter().any(Inst::is_debug);
            if has_slot(&bundle) {
                last = self.append(block, bundle);
            } else {
                self.nodes[last].debug.extend(bundle);
            }
        }
        drop(rest);
        self.function.blocks[block].insts = insts;
    }

    fn append(&mut self, block: BlockId, mut insts: Bundle) -> NodeId {
        let id = self.nodes.next_idx();
        for inst in insts.iter_mut().filter(|inst| !inst.is_debug()) {
            for operand in inst.regs_mut() {
                let Reg::Virt(vreg) = operand.reg else {
                    continue;
                };
                operand.flags -= RegFlags::KILLED;
                if self.mentions[vreg].last() != Some(&id) {
                    self.mentions[vreg].push(id);
                }
            }
        }
        self.nodes.push(Node {
            insts,
            slot: Slot::at(id.index()),
            block,
            debug: Vec::new(),
            previous: NodeId::from_usize(id.index().saturating_sub(1)),
            next: NodeId(id.0 + 1),
        })
    }

    /// Puts the instructions back, and moves the intervals to the slots of the edited function.
    fn close(mut self) -> Intervals {
        self.follow_debug_values();
        let mut moved = index_vec![Slot::at(0); self.nodes.len()];
        let (mut id, mut position, mut shifted) = (NodeId::from_usize(0), 0, false);
        loop {
            let node = &mut self.nodes[id];
            moved[id] = Slot::at(position);
            shifted |= moved[id] != node.slot;
            let Some(block) = self.function.blocks.get_mut(node.block) else {
                break;
            };
            if !node.insts.is_empty() || node.slot == self.layout.start(node.block) {
                position += 1;
            }
            block.insts.extend(node.insts.drain(..));
            block.insts.append(&mut node.debug);
            id = node.next;
        }
        let mut intervals = std::mem::take(&mut self.intervals);
        if shifted {
            move_slots(&mut intervals, |slot| {
                slot.moved_to(moved[self.node_at(slot)])
            });
        }
        intervals
    }

    /// Points each debug operand at the register that now holds its lanes, if any does.
    fn follow_debug_values(&mut self) {
        let relatives = std::mem::take(&mut self.relatives);
        self.edit_debug_operands(|operand, vreg, is_live| {
            let ring = std::iter::successors(Some(vreg), |&member| {
                Some(relatives[member]).filter(|&next| next != vreg)
            });
            let holder = { ring }.find(|&member| is_live(member));
            holder.map(|holder| RegOperand {
                reg: holder.into(),
                ..operand
            })
        });
    }

    /// Replaces each debug operand that names a virtual register, with `$noreg` for `None`.
    /// `replace` is also told which registers have the operand's lanes live there.
    pub fn edit_debug_operands(
        &mut self,
        mut replace: impl FnMut(RegOperand, VReg, &dyn Fn(VReg) -> bool) -> Option<RegOperand>,
    ) {
        if !self.has_debug {
            return;
        }
        for node in &mut self.nodes {
            let bundled = node.insts.iter_mut().filter(|inst| inst.is_debug());
            for operand in bundled.chain(&mut node.debug).flat_map(Inst::regs_mut) {
                let Reg::Virt(vreg) = operand.reg else {
                    continue;
                };
                let lanes = self.function.lanes(vreg, operand.sub);
                let is_live = |vreg: VReg| {
                    self.intervals[vreg]
                        .lanes_at(node.slot.after())
                        .overlaps(lanes)
                };
                let lost = RegOperand {
                    reg: Reg::None,
                    sub: None,
                    ..*operand
                };
                *operand = replace(*operand, vreg, &is_live).unwrap_or(lost);
            }
        }
    }

    /// The label, bundle or erased instruction that a slot belongs to.
    pub fn node_at(&self, slot: Slot) -> NodeId {
        slot.position()
            .map_or_else(|| self.inserted[&slot.before()], NodeId::from_usize)
    }

    pub fn slot(&self, node: NodeId) -> Slot {
        self.nodes[node].slot
    }

    /// The nearest instructions or labels before and after an instruction.
    pub fn neighbours(&self, node: NodeId) -> (NodeId, NodeId) {
        let nearest = |step: fn(&Node) -> NodeId| {
            let mut at = step(&self.nodes[node]);
            while self.nodes[at].insts.is_empty()
                && self.slot(at) != self.layout.start(self.nodes[at].block)
            {
                at = step(&self.nodes[at]);
            }
            at
        };
        (nearest(|node| node.previous), nearest(|node| node.next))
    }

    pub fn is_terminator(&self, node: NodeId) -> bool {
        let mut insts = self.nodes[node].insts.iter();
        insts.any(|inst| self.function.is_terminator(inst))
    }

    /// The first terminator of a block, or else the label of the next.
    pub fn terminators(&self, block: BlockId) -> NodeId {
        let mut first = self.node_at(self.layout.end(block));
        let mut node = self.nodes[first].previous;
        while self.slot(node) != self.layout.start(block) {
            if self.is_terminator(node) {
                first = node;
            } else if !self.nodes[node].insts.is_empty() {
                break;
            }
            node = self.nodes[node].previous;
        }
        first
    }

    /// A new register like `model`, that takes over some of its values.
    pub fn new_relative(&mut self, model: VReg) -> VReg {
        let vreg = self.function.new_vreg_like(model);
        self.mentions.push(SmallVec::new());
        self.intervals.push(Interval::default());
        let next = std::mem::replace(&mut self.relatives[model], vreg);
        self.relatives.push(next);
        vreg
    }

    /// Inserts before `node`, or before all terminators if it is one of them.
    pub fn insert_before(&mut self, mut node: NodeId, insts: Bundle) -> Result<(), Error> {
        if self.is_terminator(node) {
            node = self.terminators(self.nodes[node].block);
        }
        self.insert_behind(self.nodes[node].previous, insts, |(early, _)| early)
    }

    pub fn insert_after(&mut self, node: NodeId, insts: Bundle) -> Result<(), Error> {
        self.insert_behind(node, insts, |(_, late)| late)
    }

    fn insert_behind(
        &mut self,
        previous: NodeId,
        insts: Bundle,
        choose: fn((Slot, Slot)) -> Slot,
    ) -> Result<(), Error> {
        let Node { block, next, .. } = self.nodes[previous];
        let room = self.slot(previous).room_until(self.slot(next));
        let slot = choose(room.ok_or_else(|| {
            Error::unsupported("too many copies and spills are needed at one instruction")
        })?);
        self.crowded |= self.slot(previous).is_near(self.slot(next));
        let debug = Vec::new();
        let node = self.nodes.push(Node {
            insts,
            slot,
            block,
            debug,
            previous,
            next,
        });
        self.nodes[previous].next = node;
        self.nodes[next].previous = node;
        self.inserted.insert(slot, node);
        self.edited = true;
        let vregs: SmallVec<[VReg; 4]> = mentioned(&self.nodes[node].insts).collect();
        vregs
            .into_iter()
            .for_each(|vreg| self.add_mention(vreg, node));
        Ok(())
    }

    /// Spaces the inserted instructions evenly if they have become crowded. Returns what to do to
    /// any slot that the caller holds.
    pub fn make_room(&mut self) -> Option<impl Fn(Slot) -> Slot + use<>> {
        if !std::mem::take(&mut self.crowded) {
            return None;
        }
        let mut order: Vec<NodeId> = self.inserted.drain().map(|(_, node)| node).collect();
        order.sort_unstable_by_key(|&node| self.slot(node));
        let mut moves = FxHashMap::default();
        for run in order.chunk_by(|&a, &b| self.nodes[a].next == b) {
            let anchor = self.slot(self.nodes[run[0]].previous);
            let old = run.iter().map(|&node| self.slot(node));
            moves.extend(old.zip(anchor.spread(run.len())));
        }
        let moved = move |slot: Slot| {
            moves
                .get(&slot.before())
                .map_or(slot, |&new| slot.moved_to(new))
        };
        for node in order {
            self.nodes[node].slot = moved(self.slot(node));
            self.inserted.insert(self.slot(node), node);
        }
        move_slots(&mut self.intervals, &moved);
        Some(moved)
    }

    pub fn add_mention(&mut self, vreg: VReg, node: NodeId) {
        self.edited = true;
        let list = &mut self.mentions[vreg];
        let slot = self.nodes[node].slot;
        if let Err(at) = list.binary_search_by_key(&slot, |&other| self.nodes[other].slot) {
            list.insert(at, node);
        }
    }

    pub fn erase(&mut self, node: NodeId) {
        self.bundle_mut(node).clear();
    }

    pub fn bundle_mut(&mut self, node: NodeId) -> &mut Bundle {
        self.edited = true;
        &mut self.nodes[node].insts
    }

    pub fn operands(&self, node: NodeId, vreg: VReg) -> impl Iterator<Item = &RegOperand> {
        let real = self.nodes[node]
            .insts
            .iter()
            .filter(|inst| !inst.is_debug());
        real.flat_map(Inst::regs)
            .filter(move |operand| operand.reg == Reg::Virt(vreg))
    }

    pub fn operands_mut(
        &mut self,
        node: NodeId,
        vreg: VReg,
    ) -> impl Iterator<Item = &mut RegOperand> {
        let real = self
            .bundle_mut(node)
            .iter_mut()
            .filter(|inst| !inst.is_debug());
        real.flat_map(Inst::regs_mut)
            .filter(move |operand| operand.reg == Reg::Virt(vreg))
    }

    pub fn rename(&mut self, node: NodeId, old: VReg, new: VReg) {
        self.operands_mut(node, old)
            .for_each(|operand| operand.reg = new.into());
        self.add_mention(new, node);
    }

    pub fn access(&self, node: NodeId, vreg: VReg) -> Option<Access> {
        let node = &self.nodes[node];
        Access::of(self.function, &node.insts, (node.block, node.slot), vreg)
    }

    /// Brings a register's interval into line with its operands.
    pub fn refresh(&mut self, vreg: VReg) {
        self.edited = true;
        self.intervals[vreg] = self.compute(vreg);
    }

    fn compute(&mut self, vreg: VReg) -> Interval {
        self.accesses.clear();
        self.mentions[vreg].retain(|node| {
            let node = &self.nodes[*node];
            let access = Access::of(self.function, &node.insts, (node.block, node.slot), vreg);
            self.accesses.extend(access);
            access.is_some()
        });
        let all = self.function.lanes(vreg, None);
        self.calculator.interval(&self.layout, &self.accesses, all)
    }
}

fn move_slots(intervals: &mut Intervals, moved: impl Fn(Slot) -> Slot) {
    let ranges = intervals.iter_mut().flat_map(Interval::ranges_mut);
    for segment in ranges.flat_map(|range| &mut range.0) {
        for slot in [&mut segment.start, &mut segment.end, &mut segment.value] {
            *slot = moved(*slot);
        }
    }
}

fn check_input(function: &Function) -> Result<(), Error> {
    for inst in function.insts().filter(|inst| !inst.is_debug()) {
        if matches!(
            inst.opcode,
            op::REG_SEQUENCE | op::INSERT_SUBREG | op::EXTRACT_SUBREG
        ) {
            return Err(Error::unsupported("twoaddressinstruction has to run first"));
        }
        for (index, operand) in inst.operands.iter().enumerate() {
            let Some(operand) = operand.as_reg() else {
                continue;
            };
            let Reg::Virt(vreg) = operand.reg else {
                continue;
            };
            let fits = function.class_info(vreg).is_some_and(|class| {
                class.allocatable && operand.sub.is_none_or(|sub| class.has_part(sub))
            });
            if !fits {
                return Err(Error::unsupported(format!(
                    "{} is not part of an allocatable register",
                    function.show(operand)
                )));
            }
            let tied = function.tied_def(inst, index).and_then(|def| inst.reg(def));
            if tied.is_some_and(|def| (def.reg, def.sub) != (operand.reg, operand.sub)) {
                return Err(Error::unsupported("twoaddressinstruction has to run first"));
            }
        }
    }
    Ok(())
}
