//! `post-RA-sched`: a list scheduler for a machine that issues one instruction per cycle.
//!
//! A bundle moves as one, and debug values move with the instruction before them. Among the
//! instructions whose inputs are ready, the one that starts the longest chain goes first.

mod graph;
mod kills;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use mirfuzz_ir::{Function, Inst, PhysReg, RegOperand, op};

use crate::context::Context;
use crate::effects::is_pinned;
use crate::units::LiveUnits;
use crate::{Counter, Error};
use graph::Graph;

/// Room for this many nodes is made at the start, which saves growing it step by step.
const USUAL_REGION: usize = 32;

struct Scheduler {
    graph: Graph,
    itstate: Option<PhysReg>,
    /// Where each node of the current region stands in its block.
    region: Vec<Range<usize>>,
    /// The old positions of the block's instructions, in their new order.
    order: Vec<usize>,
    /// Nodes whose predecessors have all issued, by the cycle in which their inputs arrive.
    waiting: BinaryHeap<Reverse<(u32, usize)>>,
    ready: BinaryHeap<(u32, Reverse<usize>)>,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let mut scheduler = Scheduler {
        graph: Graph::new(cx.target),
        itstate: cx.target.reg_named("itstate"),
        region: Vec::with_capacity(USUAL_REGION),
        order: Vec::with_capacity(USUAL_REGION),
        waiting: BinaryHeap::with_capacity(USUAL_REGION),
        ready: BinaryHeap::with_capacity(USUAL_REGION),
    };
    let mut live = LiveUnits::new(cx.target);
    for block in function.blocks.indices() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        scheduler.order_block(function, cx, &insts);
        permute(&mut insts, &mut scheduler.order);
        live.start_at_bottom(function, block);
        kills::recompute(function, cx, &mut live, &mut insts);
        function.blocks[block].insts = insts;
    }
    Ok(())
}

/// Moves the instruction at `order[n]` to `n`, one cycle of the permutation at a time.
fn permute(insts: &mut [Inst], order: &mut [usize]) {
    for start in 0..order.len() {
        let mut position = start;
        while order[position] != start {
            let source = std::mem::replace(&mut order[position], position);
            insts.swap(position, source);
            position = source;
        }
        order[position] = position;
    }
}

impl Scheduler {
    fn order_block(&mut self, function: &Function, cx: &mut Context, insts: &[Inst]) {
        self.order.clear();
        let mut start = 0;
        for bundle in insts.chunk_by(|_, next| next.bundled) {
            let range = start..start + bundle.len();
            start = range.end;
            if let [inst] = bundle
                && inst.is_debug()
            {
                match self.region.last_mut() {
                    Some(node) => node.end = range.end,
                    None => self.order.extend(range),
                }
            } else if self.is_boundary(function, cx, bundle) {
                self.order_region(function, cx, insts);
                self.order.extend(range);
            } else {
                self.region.push(range);
            }
        }
        self.order_region(function, cx, insts);
    }

    fn is_boundary(&self, function: &Function, cx: &Context, bundle: &[Inst]) -> bool {
        let alone = bundle.len() == 1;
        let is_fixed = |operand: &RegOperand| match operand.reg.phys() {
            None => false,
            // An IT block that is no bundle has to stay together.
            reg if reg == self.itstate => alone,
            // A write of `$exec` or of the stack pointer can affect any instruction.
            Some(reg) => {
                cx.target.reg(reg).is_none() || (operand.is_def() && cx.reserved.contains(reg))
            }
        };
        bundle.iter().filter(|inst| !inst.is_debug()).any(|inst| {
            let opens_bundle = !alone && matches!(inst.opcode, op::t2IT | op::BUNDLE);
            (!opens_bundle && is_pinned(function, inst)) || inst.regs().any(is_fixed)
        })
    }

    fn order_region(&mut self, function: &Function, cx: &mut Context, insts: &[Inst]) {
        if self.region.len() < 2 {
            self.order.extend(self.region.drain(..).flatten());
            return;
        }
        let graph = &mut self.graph;
        graph.build(
            function,
            self.region.iter().map(|range| &insts[range.clone()]),
        );
        self.waiting
            .extend(graph.roots().map(|node| Reverse((0, node))));
        let (mut cycle, mut issued, mut moved) = (0, 0, false);
        loop {
            while let Some(&Reverse((arrival, node))) = self.waiting.peek()
                && (arrival <= cycle || self.ready.is_empty())
            {
                cycle = cycle.max(arrival);
                self.waiting.pop();
                self.ready.push((graph.height(node), Reverse(node)));
            }
            let Some((_, Reverse(node))) = self.ready.pop() else {
                break;
            };
            graph.issue(node, cycle, |arrival, freed| {
                self.waiting.push(Reverse((arrival, freed)))
            });
            self.order.extend(self.region[node].clone());
            moved |= node != issued;
            issued += 1;
            cycle += 1;
        }
        self.region.clear();
        if moved {
            cx.count(Counter::Reorderings);
        }
    }
}
