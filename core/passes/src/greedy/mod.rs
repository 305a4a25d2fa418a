//! `greedy`: gives every virtual register a physical one.
//!
//! Registers leave a queue with the widest and longest first. Each takes a free register, by
//! preference one that it is copied to or from, or evicts cheaper ones. If it can do neither it
//! waits until the others are placed, and is then split around what is in its way, or spilled.
//! The new registers join the queue.
//!
//! This ends: a register only evicts cheaper ones, and new registers are at a later [`Stage`].

mod choose;
mod matrix;
mod repack;
mod spill;
pub(crate) mod spill_code;
mod split;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::IndexVec;
use mirfuzz_ir::{BlockId, Function, Inst, PhysReg, RegFlags, StackId, VReg};

use self::matrix::Matrix;
use crate::context::Context;
use crate::intervals::{Assignment, Editor, NodeId, Slot, copies_like_parts, runs_in_order};
use crate::{Counter, Error};

/// The weight of a register that cannot be spilled. Sums of it stay finite.
const UNSPILLABLE: f32 = 1e30;
/// Added to each length, so that among short intervals the number of accesses decides.
const LENGTH_BIAS: f32 = 25.0;
const LOOP_TRIPS: f32 = 8.0;
const DEEPEST_LOOP: i32 = 6;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    #[default]
    New,
    /// It found no register once, and is split if that happens again.
    Deferred,
    /// A result of splitting. It can only be spilled.
    Piece,
    /// It carries a spilled value between several instructions.
    Carrier,
    /// It carries a spilled value to or from one instruction, and must get a register.
    Last,
}

#[derive(Clone, Copy, Default)]
struct State {
    stage: Stage,
    /// What spilling would cost, for each instruction that it frees the register at.
    weight: f32,
    reg: Option<PhysReg>,
    /// The register that splitting made room in.
    hint: Option<PhysReg>,
    /// For a carrier, where its value is spilled.
    home: Option<StackId>,
}

/// Compared field by field; the greatest leaves the queue first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    undeferred: bool,
    bits: u32,
    /// The length of an interval that leaves its block. The others go in the order of the code,
    /// which packs them best.
    global_length: u32,
    start: Reverse<Slot>,
    vreg: Reverse<VReg>,
}

struct Allocator<'a, 'f> {
    editor: &'a mut Editor<'f>,
    cx: &'a mut Context,
    matrix: Matrix,
    queue: BinaryHeap<Priority>,
    states: IndexVec<VReg, State>,
    frequencies: IndexVec<BlockId, f32>,
    /// The instructions that write `$exec`, in layout order.
    exec_writes: Vec<Slot>,
    may_have_frame_pointer: bool,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let assignment = Editor::run(function, cx, |editor, cx| {
        keep_bundles_orderable(editor);
        Allocator::new(editor, cx).allocate()
    })?;
    cx.kept.assignment = Some(assignment);
    Ok(())
}

/// Keeps the results of copies that permute parts away from their sources: in the same register
/// they could form a cycle, which the rewriter cannot put in order.
fn keep_bundles_orderable(editor: &mut Editor) {
    for node in editor.nodes.indices() {
        let bundle = &editor.nodes[node].insts;
        if bundle.len() < 2 || runs_in_order(bundle) || copies_like_parts(bundle) {
            continue;
        }
        let is_read = |reg| {
            bundle
                .iter()
                .flat_map(Inst::uses)
                .any(|read| read.reg == reg)
        };
        let results = bundle
            .iter()
            .flat_map(Inst::defs)
            .filter(|def| !is_read(def.reg));
        for vreg in results.filter_map(|def| def.reg.virt()).collect::<Vec<_>>() {
            editor
                .operands_mut(node, vreg)
                .for_each(|def| def.flags |= RegFlags::EARLY_CLOBBER);
            editor.refresh(vreg);
        }
    }
}

/// llc keeps a frame pointer where the stack is realigned or grows at run time.
fn may_have_frame_pointer(function: &Function) -> bool {
    let frame = function.properties.map("frameInfo");
    frame.and_then(|frame| frame.flag("isFrameAddressTaken")) == Some(true)
        || function.stack.iter().any(|object| {
            let alignment = object
                .fields
                .text("alignment")
                .and_then(|text| text.parse().ok());
            alignment > Some(spill_code::STACK_ALIGNMENT)
                || object.fields.text("type") == Some("variable-sized")
        })
}

fn exec_writes(editor: &Editor) -> Vec<Slot> {
    let target = editor.target();
    let Some(exec) = editor.exec else {
        return Vec::new();
    };
    let writers = editor.nodes.iter().filter(|node| {
        let mut defs = node
            .insts
            .iter()
            .flat_map(Inst::defs)
            .filter_map(|def| def.reg.phys());
        defs.any(|reg| target.overlap(reg, exec))
    });
    writers.map(|node| node.slot).collect()
}

impl<'a, 'f> Allocator<'a, 'f> {
    fn new(editor: &'a mut Editor<'f>, cx: &'a mut Context) -> Self {
        let depths = editor.layout.loop_depths();
        Self {
            matrix: Matrix::new(editor, &cx.reserved),
            queue: BinaryHeap::with_capacity(editor.intervals.len()),
            states: IndexVec::with_capacity(editor.intervals.len()),
            frequencies: depths
                .iter()
                .map(|&depth| LOOP_TRIPS.powi(depth.min(DEEPEST_LOOP)))
                .collect(),
            exec_writes: exec_writes(editor),
            may_have_frame_pointer: may_have_frame_pointer(editor.function),
            editor,
            cx,
        }
    }

    fn allocate(mut self) -> Result<Assignment, Error> {
        for vreg in self.editor.intervals.indices() {
            self.admit(vreg, State::default());
        }
        while let Some(Priority {
            vreg: Reverse(vreg),
            ..
        }) = self.queue.pop()
        {
            self.cx.burn(1 + self.editor.mentions[vreg].len())?;
            self.place(vreg)?;
            if let Some(moved) = self.editor.make_room() {
                self.matrix.move_slots(moved);
            }
        }
        Ok(self.states.iter().map(|state| state.reg).collect())
    }

    fn place(&mut self, vreg: VReg) -> Result<(), Error> {
        let masks = self.matrix.masks_crossed(&self.editor.intervals[vreg].main);
        if let Some(reg) = self.free_register(vreg, &masks) {
            self.assign(vreg, reg);
        } else if let Some((reg, victims)) = self.cheapest_eviction(vreg, &masks) {
            victims.into_iter().for_each(|victim| self.evict(victim));
            self.assign(vreg, reg);
        } else if self.states[vreg].stage == Stage::New {
            self.states[vreg].stage = Stage::Deferred;
            self.enqueue(vreg);
        } else if let Some(plan) = self.plan_split(vreg) {
            self.split(vreg, &plan)?;
        } else if self.states[vreg].weight < UNSPILLABLE {
            self.spill(vreg)?;
        } else if !self.repack(vreg) {
            return Err(self.out_of_registers(vreg));
        }
        Ok(())
    }

    fn out_of_registers(&self, vreg: VReg) -> Error {
        let class = &self.editor.class(vreg).name;
        let name = self.editor.function.show(&vreg);
        Error::OutOfRegisters(format!(
            "no {class} is left for {name}, which cannot be spilled"
        ))
    }

    fn assign(&mut self, vreg: VReg, reg: PhysReg) {
        self.states[vreg].reg = Some(reg);
        self.matrix.assign(vreg, &self.editor.intervals[vreg], reg);
    }

    fn unassign(&mut self, vreg: VReg) {
        if let Some(reg) = self.states[vreg].reg.take() {
            self.matrix
                .unassign(vreg, &self.editor.intervals[vreg], reg);
        }
    }

    fn evict(&mut self, vreg: VReg) {
        self.cx.count(Counter::Evictions);
        self.unassign(vreg);
        self.enqueue(vreg);
    }

    /// Weighs a new or changed register, and queues it if any instruction mentions it.
    fn admit(&mut self, vreg: VReg, state: State) {
        self.states
            .resize(self.editor.intervals.len(), State::default());
        self.states[vreg] = state;
        if !self.editor.mentions[vreg].is_empty() {
            self.states[vreg].weight = self.weight(vreg);
            self.enqueue(vreg);
        }
    }

    fn enqueue(&mut self, vreg: VReg) {
        let layout = &self.editor.layout;
        let span = self.editor.intervals[vreg].main.span();
        let leaves_block =
            span.is_some_and(|(start, end)| end >= layout.end(layout.block_at(start)));
        self.queue.push(Priority {
            undeferred: self.states[vreg].stage != Stage::Deferred,
            bits: self.editor.class(vreg).bits,
            global_length: if leaves_block {
                1 + self.length(vreg) as u32
            } else {
                0
            },
            start: Reverse(span.map_or(layout.function_end(), |(start, _)| start)),
            vreg: Reverse(vreg),
        });
    }

    fn length(&self, vreg: VReg) -> f32 {
        let segments = self.editor.intervals[vreg].main.0.iter();
        segments
            .map(|segment| segment.start.distance_to(segment.end))
            .sum()
    }

    fn weight(&self, vreg: VReg) -> f32 {
        let mentions = &self.editor.mentions[vreg];
        // Nothing can be stored behind a terminator.
        let ends_block = |&node: &NodeId| {
            self.editor.is_terminator(node)
                && self
                    .editor
                    .operands(node, vreg)
                    .any(|operand| operand.is_def())
        };
        if self.states[vreg].stage == Stage::Last || mentions.iter().any(ends_block) {
            return UNSPILLABLE;
        }
        let discount = if self.is_constant(vreg) { 0.5 } else { 1.0 };
        discount * self.memory_cost(vreg, mentions) / (self.length(vreg) + LENGTH_BIAS)
    }

    /// How many loads and stores would run if `vreg` were in memory at these instructions.
    fn memory_cost(&self, vreg: VReg, nodes: &[NodeId]) -> f32 {
        let accesses = nodes
            .iter()
            .filter_map(|&node| self.editor.access(node, vreg));
        let costs = accesses.map(|access| {
            let loads = access.keeps || !access.reads.is_empty();
            let stores = !access.writes.is_empty();
            self.frequencies[access.block] * f32::from(u8::from(loads) + u8::from(stores))
        });
        costs.sum()
    }

    /// Whether an instruction from `first` to `last` changes the set of active threads.
    fn exec_changes(&self, first: Slot, last: Slot) -> bool {
        let next = self.exec_writes.partition_point(|&slot| slot < first);
        self.exec_writes.get(next).is_some_and(|&slot| slot <= last)
    }
}
