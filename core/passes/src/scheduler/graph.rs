//! The dependence graph of a region: by register unit, and through one memory that may all alias.

use std::ops::Range;

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, Target};

use super::USUAL_REGION;
use crate::effects::{Access, access};

const LOAD_LATENCY: u32 = 4;
const OTHER_LATENCY: u32 = 2;

#[derive(Default)]
struct Node {
    latency: u32,
    /// Its part of `Graph::edges`.
    successors: Range<usize>,
    /// The length in cycles of the longest chain that it starts.
    height: u32,
    unissued_predecessors: u32,
    /// The cycle in which the results of its issued predecessors have all arrived.
    arrival: u32,
    /// The node whose edges are being made, if one of them leads here already, and that edge.
    last_edge: Option<(usize, usize)>,
}

/// What comes later in the region for one register unit, or for memory.
#[derive(Clone, Copy, Default)]
struct Resource {
    writer: Option<u32>,
    /// The readers before that writer: the start of a list in `Graph::readers`.
    readers: Option<u32>,
}

pub(super) struct Graph {
    target: &'static Target,
    nodes: Vec<Node>,
    /// A successor and the cycles that it must wait.
    edges: Vec<(usize, u32)>,
    /// For each unit and then for memory, one more than its position in `resources`, or 0.
    slots: Vec<u16>,
    resources: Vec<(usize, Resource)>,
    /// A reader, and the next in its list.
    readers: Vec<(u32, Option<u32>)>,
}

impl Graph {
    pub fn new(target: &'static Target) -> Self {
        let slots = vec![0; target.unit_count() + 1];
        Self {
            target,
            nodes: Vec::with_capacity(USUAL_REGION),
            edges: Vec::with_capacity(4 * USUAL_REGION),
            slots,
            resources: Vec::with_capacity(4 * USUAL_REGION),
            readers: Vec::with_capacity(4 * USUAL_REGION),
        }
    }

    /// Works from the last node up, so that each node's edges and height are finished in one go.
    pub fn build<'a>(
        &mut self,
        function: &Function,
        region: impl DoubleEndedIterator<Item = &'a [Inst]> + ExactSizeIterator,
    ) {
        self.resources
            .drain(..)
            .for_each(|(key, _)| self.slots[key] = 0);
        self.nodes.clear();
        self.edges.clear();
        self.readers.clear();
        self.nodes.resize_with(region.len(), Node::default);
        let (target, memory) = (self.target, self.target.unit_count());
        for (node, insts) in region.enumerate().rev() {
            let insts = insts.iter().filter(|inst| !inst.is_debug());
            let loads = insts
                .clone()
                .any(|inst| function.has_flag(inst, OpcodeFlags::MAY_LOAD));
            self.nodes[node].latency = if loads { LOAD_LATENCY } else { OTHER_LATENCY };
            let first_edge = self.edges.len();
            for reg in insts
                .clone()
                .flat_map(Inst::defs)
                .filter_map(|def| def.reg.phys())
            {
                target
                    .units(reg)
                    .for_each(|unit| self.write(node, unit.index()));
            }
            for reg in insts
                .clone()
                .flat_map(Inst::uses)
                .filter_map(|operand| operand.reg.phys())
            {
                target
                    .units(reg)
                    .for_each(|unit| self.read(node, unit.index()));
            }
            match insts.map(|inst| access(function, inst)).max() {
                Some(Access::Ordered) => self.write(node, memory),
                Some(Access::Load) => self.read(node, memory),
                _ => {}
            }
            let chains = self.edges[first_edge..]
                .iter()
                .map(|&(next, wait)| self.nodes[next].height + wait);
            self.nodes[node].height = chains.max().unwrap_or(0).max(self.nodes[node].latency);
            self.nodes[node].successors = first_edge..self.edges.len();
        }
    }

    fn resource(&mut self, key: usize) -> &mut Resource {
        if self.slots[key] == 0 {
            self.resources.push((key, Resource::default()));
            self.slots[key] = self.resources.len() as u16;
        }
        &mut self.resources[usize::from(self.slots[key]) - 1].1
    }

    fn write(&mut self, node: usize, key: usize) {
        let later = std::mem::replace(
            self.resource(key),
            Resource {
                writer: Some(node as u32),
                readers: None,
            },
        );
        let mut link = later.readers;
        while let Some((reader, next)) = link.map(|link| self.readers[link as usize]) {
            self.add_edge(node, reader as usize, self.nodes[node].latency);
            link = next;
        }
        if let Some(writer) = later.writer {
            self.add_edge(node, writer as usize, 1);
        }
    }

    fn read(&mut self, node: usize, key: usize) {
        let link = Some(self.readers.len() as u32);
        let resource = self.resource(key);
        let (writer, next) = (
            resource.writer,
            std::mem::replace(&mut resource.readers, link),
        );
        self.readers.push((node as u32, next));
        if let Some(writer) = writer {
            self.add_edge(node, writer as usize, 1);
        }
    }

    fn add_edge(&mut self, from: usize, to: usize, wait: u32) {
        match self.nodes[to].last_edge {
            _ if from == to => {}
            Some((known, edge)) if known == from => {
                self.edges[edge].1 = wait.max(self.edges[edge].1)
            }
            _ => {
                self.nodes[to].last_edge = Some((from, self.edges.len()));
                self.nodes[to].unissued_predecessors += 1;
                self.edges.push((to, wait));
            }
        }
    }

    pub fn roots(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&node| self.nodes[node].unissued_predecessors == 0)
    }

    pub fn height(&self, node: usize) -> u32 {
        self.nodes[node].height
    }

    /// Calls `free` with the arrival cycle of each node whose last predecessor this is.
    pub fn issue(&mut self, node: usize, cycle: u32, mut free: impl FnMut(u32, usize)) {
        for &(next, wait) in &self.edges[self.nodes[node].successors.clone()] {
            let successor = &mut self.nodes[next];
            successor.arrival = successor.arrival.max(cycle + wait);
            successor.unissued_predecessors -= 1;
            if successor.unissued_predecessors == 0 {
                free(successor.arrival, next);
            }
        }
    }
}
