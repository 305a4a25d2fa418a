//! The control flow of a program, apart from block numbers and the blocks that one edge enters and
//! one leaves. Splitting an edge or changing the layout keeps it.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::program::{ENTRY, NodeId, Program};

pub struct Skeleton {
    /// Only those that can be reached.
    pub preds: IndexVec<NodeId, Vec<NodeId>>,
    /// Each node's place in an order in which only the edges that close loops lead back, and the
    /// nodes of a loop stand together. `u32::MAX` if it cannot be reached.
    pub ranks: IndexVec<NodeId, u32>,
    /// The last rank of the innermost loop that has the node, else its own.
    pub loop_ends: IndexVec<NodeId, u32>,
    pub forks: usize,
    pub loops: usize,
}

/// The reachable nodes in reverse post-order. Targets with a greater `priority` come earlier.
fn order(program: &Program, priority: &IndexVec<NodeId, u32>) -> Vec<NodeId> {
    let mut seen: IndexVec<NodeId, bool> = index_vec![false; program.nodes.len()];
    let (mut order, mut pending) = (Vec::with_capacity(seen.len()), vec![(ENTRY, false)]);
    while let Some((node, is_done)) = pending.pop() {
        if is_done {
            order.push(node);
        } else if !std::mem::replace(&mut seen[node], true) {
            pending.push((node, true));
            let start = pending.len();
            pending.extend(
                program.nodes[node]
                    .targets
                    .iter()
                    .map(|&target| (target, false)),
            );
            pending[start..].sort_by_key(|it| std::cmp::Reverse(priority[it.0]));
        }
    }
    order.reverse();
    order
}

impl Skeleton {
    pub fn new(program: &Program) -> Self {
        let count = program.nodes.len();
        let mut depths = index_vec![0; count];
        let mut skeleton = Self {
            preds: index_vec![Vec::new(); count],
            ranks: index_vec![u32::MAX; count],
            loop_ends: IndexVec::new(),
            forks: 0,
            loops: 0,
        };
        let nodes = order(program, &depths);
        for (rank, &node) in (0..).zip(&nodes) {
            skeleton.ranks[node] = rank;
            skeleton.forks += usize::from(program.nodes[node].targets.len() > 1);
            program.nodes[node]
                .targets
                .iter()
                .for_each(|&target| skeleton.preds[target].push(node));
        }
        let loops = skeleton.loops(&nodes);
        if !loops.is_empty() {
            loops.iter().flatten().for_each(|&node| depths[node] += 1);
            (0..)
                .zip(order(program, &depths))
                .for_each(|(rank, node)| skeleton.ranks[node] = rank);
        }
        skeleton.loop_ends = skeleton.ranks.clone();
        skeleton.loops = loops.len();
        for body in loops {
            let end = body
                .iter()
                .map(|&node| skeleton.ranks[node])
                .max()
                .unwrap_or(0);
            body.into_iter()
                .for_each(|node| skeleton.loop_ends[node] = end);
        }
        skeleton
    }

    /// The nodes of each loop, outer loops first.
    fn loops(&self, nodes: &[NodeId]) -> Vec<Vec<NodeId>> {
        let mut marks: IndexVec<NodeId, Option<NodeId>> = index_vec![None; self.ranks.len()];
        let body = |&head: &NodeId| {
            let is_inside = |node: &&NodeId| self.ranks[**node] >= self.ranks[head];
            self.preds[head].iter().find(is_inside)?;
            let (mut body, mut next) = (vec![head], 0);
            marks[head] = Some(head);
            while let Some(&node) = body.get(next) {
                let preds = self.preds[node].iter().filter(is_inside);
                body.extend(preds.filter(|&&pred| marks[pred].replace(head) != Some(head)));
                next += 1;
            }
            Some(body)
        };
        nodes.iter().filter_map(body).collect()
    }

    pub fn is_join(&self, node: NodeId) -> bool {
        self.preds[node].len() > 1
    }

    /// The next node that forks or ends, or the join before it.
    fn follow(&self, program: &Program, mut node: NodeId, mut at_join: bool) -> (NodeId, bool) {
        while std::mem::take(&mut at_join) || !self.is_join(node) {
            match program.nodes[node].targets[..] {
                [next] => node = next,
                _ => return (node, false),
            }
        }
        (node, true)
    }
}

/// Whether the programs fork and join alike, with their targets in the same order.
pub fn have_same_shape(programs: [&Program; 2], skeletons: [&Skeleton; 2]) -> bool {
    let (mut pending, mut joins) = (vec![([ENTRY; 2], false)], FxHashMap::default());
    while let Some((start, at_join)) = pending.pop() {
        match [0, 1].map(|side| skeletons[side].follow(programs[side], start[side], at_join)) {
            [(before, true), (after, true)] => match joins.insert(before, after) {
                None => pending.push(([before, after], true)),
                Some(partner) if partner == after => {}
                Some(_) => return false,
            },
            [(before, false), (after, false)] => {
                let (old, new) = (
                    &programs[0].nodes[before].targets,
                    &programs[1].nodes[after].targets,
                );
                if old.len() != new.len() {
                    return false;
                }
                pending.extend(old.iter().zip(new).map(|(&old, &new)| ([old, new], false)));
            }
            _ => return false,
        }
    }
    true
}

/// The nodes after `start` on a shortest way to a goal.
fn way_to(
    program: &Program,
    start: NodeId,
    is_goal: impl Fn(NodeId) -> bool,
) -> Option<Vec<NodeId>> {
    let (mut queue, mut next) = (vec![(start, usize::MAX)], 0);
    let mut seen = vec![false; program.nodes.len()];
    while let Some(&(node, _)) = queue.get(next) {
        if is_goal(node) {
            let steps = std::iter::successors(Some(next), |&at| {
                Some(queue[at].1).filter(|&it| it != usize::MAX)
            });
            let way: Vec<_> = steps.map(|at| queue[at].0).collect();
            return Some(way.into_iter().rev().skip(1).collect());
        }
        let targets = program.nodes[node].targets.iter();
        let fresh = targets.filter(|it| !std::mem::replace(&mut seen[it.index()], true));
        queue.extend(fresh.map(|&target| (target, next)));
        next += 1;
    }
    None
}

/// A path from the entry through the nearest nodes that are not `covered`, for as long as it can reach any.
pub fn tour(program: &Program, covered: &[bool]) -> Vec<NodeId> {
    let (mut covered, mut path) = (covered.to_vec(), vec![ENTRY]);
    covered[ENTRY.index()] = true;
    while let Some(way) = way_to(program, path[path.len() - 1], |node| !covered[node.index()]) {
        way.iter().for_each(|node| covered[node.index()] = true);
        path.extend(way);
    }
    path
}

/// For programs of the same shape: a path of the first, led on to an end, and that of the second.
pub fn to_an_end(programs: [&Program; 2], mut path: Vec<NodeId>) -> [Vec<NodeId>; 2] {
    let nodes = &programs[0].nodes;
    let rest = way_to(programs[0], path[path.len() - 1], |it| {
        nodes[it].targets.is_empty()
    });
    path.extend(rest.unwrap_or_default());
    let forks = path
        .windows(2)
        .filter(|step| nodes[step[0]].targets.len() > 1);
    let mut choices =
        forks.filter_map(|step| nodes[step[0]].targets.iter().position(|&it| it == step[1]));
    let next = |&node: &NodeId| match &programs[1].nodes[node].targets[..] {
        [] => None,
        [only] => Some(*only),
        targets => targets.get(choices.next()?).copied(),
    };
    let twin = std::iter::successors(Some(ENTRY), next)
        .take(path.len() + 2 * programs[1].nodes.len())
        .collect();
    [path, twin]
}
