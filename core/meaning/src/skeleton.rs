//! Pairs the control flow of two programs.
//!
//! Block numbers play no part, and neither do blocks that one edge enters and one leaves, so
//! splitting an edge or changing the layout keeps the skeleton.

use index_vec::{IndexVec, define_index_type, index_vec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::program::{ENTRY, NodeId, Program};

define_index_type! { pub struct SegmentId = u32; }

pub const FIRST: SegmentId = SegmentId::from_raw_unchecked(0);

/// What both programs do from a branch or a join to the next.
#[derive(Default)]
pub struct Segment {
    /// Those of the first program, and those of the second. Either may be empty.
    pub nodes: [SmallVec<[NodeId; 2]>; 2],
    /// Following the first of each leads to the entry.
    pub preds: SmallVec<[SegmentId; 2]>,
    /// Whether it ends in a choice.
    pub forks: bool,
}

pub type Skeleton = IndexVec<SegmentId, Segment>;

enum SegmentEnd {
    Stop,
    Join(NodeId),
    Fork(NodeId),
}

/// How many edges from reachable nodes enter each node.
fn in_degrees(program: &Program) -> IndexVec<NodeId, u32> {
    let mut degrees = index_vec![0; program.nodes.len()];
    let mut pending = SmallVec::<[_; 16]>::from_elem(ENTRY, 1);
    while let Some(node) = pending.pop() {
        for &target in &program.nodes[node].targets {
            degrees[target] += 1;
            if degrees[target] == 1 {
                pending.push(target);
            }
        }
    }
    degrees
}

fn follow(
    program: &Program,
    degrees: &IndexVec<NodeId, u32>,
    mut node: NodeId,
    mut at_join: bool,
    nodes: &mut SmallVec<[NodeId; 2]>,
) -> SegmentEnd {
    while std::mem::take(&mut at_join) || degrees[node] < 2 {
        nodes.push(node);
        match program.nodes[node].targets[..] {
            [] => return SegmentEnd::Stop,
            [next] => node = next,
            _ => return SegmentEnd::Fork(node),
        }
    }
    SegmentEnd::Join(node)
}

/// `None` if the programs branch or join differently.
pub fn pair(programs: [&Program; 2]) -> Option<Skeleton> {
    let degrees = programs.map(in_degrees);
    let mut skeleton: Skeleton = index_vec![Segment::default()];
    let mut starts: IndexVec<SegmentId, _> = index_vec![([ENTRY; 2], false)];
    let mut joins = FxHashMap::default();
    let mut id = FIRST;
    while let Some(&(start, at_join)) = starts.get(id) {
        let ends = [0, 1].map(|side| {
            follow(
                programs[side],
                &degrees[side],
                start[side],
                at_join,
                &mut skeleton[id].nodes[side],
            )
        });
        match ends {
            [SegmentEnd::Stop, SegmentEnd::Stop] => {}
            [SegmentEnd::Join(before), SegmentEnd::Join(after)] => {
                let (partner, next) = *joins.entry(before).or_insert_with(|| {
                    starts.push(([before, after], true));
                    (after, skeleton.push(Segment::default()))
                });
                (partner == after).then(|| skeleton[next].preds.push(id))?;
            }
            [SegmentEnd::Fork(before), SegmentEnd::Fork(after)] => {
                let targets = [
                    &programs[0].nodes[before].targets,
                    &programs[1].nodes[after].targets,
                ];
                (targets[0].len() == targets[1].len()).then(|| skeleton[id].forks = true)?;
                for (&before, &after) in targets[0].iter().zip(targets[1]) {
                    starts.push(([before, after], false));
                    skeleton.push(Segment {
                        preds: SmallVec::from_elem(id, 1),
                        ..Segment::default()
                    });
                }
            }
            _ => return None,
        }
        id += 1;
    }
    Some(skeleton)
}
