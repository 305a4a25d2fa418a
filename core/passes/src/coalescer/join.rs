//! Decides whether the two sides of a copy can share a register.
//!
//! They can unless one is written, in some lane, while the other holds a different value there.
//! Looking at the defs is enough: where two PHI values overlap, each path to them has passed one.

use std::ops::ControlFlow;

use mirfuzz_ir::{LaneMask, RegOperand, Target, VReg};
use smallvec::SmallVec;

use super::classes::{self, Union};
use super::groups::{Groups, Place};
use crate::Counter;
use crate::context::Context;
use crate::intervals::{Editor, NodeId, Segment, Slot, for_each_overlap};

/// How many copies a value is followed back through.
const LONGEST_CHAIN: usize = 32;

/// Some lanes of a group, and what they hold.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Value {
    leader: VReg,
    lanes: LaneMask,
    def: Slot,
}

/// Returns whether the copy is settled: joined, or of a kind that never will be.
pub fn try_join(editor: &mut Editor, groups: &mut Groups, cx: &mut Context, node: NodeId) -> bool {
    let target = cx.target;
    let Some((to, from)) = places(editor, groups, node) else {
        return true;
    };
    if groups.is_pinned(to.leader) || groups.is_pinned(from.leader) {
        return true;
    }
    let mut result = to;
    if to.leader != from.leader {
        let larger_first = groups.segment_count(to.leader) > groups.segment_count(from.leader);
        let (a, b) = if larger_first { (to, from) } else { (from, to) };
        let Some(union) = classes::union(editor.function, target, a, b) else {
            return false;
        };
        let guest = groups.subs(union.guest).iter();
        let placed: SmallVec<[_; 8]> = guest
            .map(|sub| target.lanes_in_whole(union.index, sub.lanes))
            .collect();
        let trial = Trial {
            editor,
            groups,
            target,
            union,
        };
        if trial.conflicts(&placed) || trial.clobbers_an_input() {
            return false;
        }
        groups.join(union, &placed);
        editor.function.vregs[union.host].class = Some(union.class);
        cx.count(Counter::Joins);
        if to.sub.is_some() || from.sub.is_some() {
            cx.count(Counter::SubRegisterJoins);
        }
        result = if union.host == to.leader { to } else { from };
    } else if to.sub != from.sub {
        return true;
    }
    let lanes = editor.function.lanes(result.leader, result.sub);
    groups.drop_identity(result.leader, lanes, editor.slot(node));
    true
}

/// The two sides of a copy of a value between virtual registers.
fn places(editor: &Editor, groups: &Groups, node: NodeId) -> Option<(Place, Place)> {
    let (to, from) = editor
        .plain_copy(node)
        .filter(|(_, from)| !from.is_undef())?;
    let target = editor.target();
    Some((groups.resolve(target, &to)?, groups.resolve(target, &from)?))
}

struct Trial<'a, 'f> {
    editor: &'a Editor<'f>,
    groups: &'a Groups,
    target: &'static Target,
    union: Union,
}

impl Trial<'_, '_> {
    fn conflicts(&self, placed: &[LaneMask]) -> bool {
        let Union {
            host, guest, index, ..
        } = self.union;
        self.groups
            .subs(guest)
            .iter()
            .zip(placed)
            .any(|(of_guest, &placed)| {
                let hosts = self.groups.subs(host).iter();
                hosts
                    .filter(|sub| sub.lanes.overlaps(placed))
                    .any(|of_host| {
                        let shared = of_host.lanes & placed;
                        let check = |a: &Segment, b: &Segment| {
                            let guest_lanes =
                                self.target.lanes_in_part(index, shared) & of_guest.lanes;
                            let values = [
                                Value {
                                    leader: host,
                                    lanes: shared,
                                    def: a.value,
                                },
                                Value {
                                    leader: guest,
                                    lanes: guest_lanes,
                                    def: b.value,
                                },
                            ];
                            let clash = self.overwrites(a, b) || self.overwrites(b, a);
                            if clash && self.origin(values[0]) != self.origin(values[1]) {
                                return ControlFlow::Break(());
                            }
                            ControlFlow::Continue(())
                        };
                        for_each_overlap(&of_host.range.0, &of_guest.range.0, check).is_break()
                    })
            })
    }

    /// An early-clobber def may not share lanes with an input. Ranges miss those that hold no value.
    fn clobbers_an_input(&self) -> bool {
        let function = &*self.editor.function;
        // The side that an operand is on, and its lanes in the joined register.
        let placed = |operand: &RegOperand| {
            let place = self.groups.resolve(self.target, operand)?;
            let lanes = function.lanes(place.leader, place.sub);
            match place.leader {
                leader if leader == self.union.host => Some((leader, lanes)),
                leader if leader == self.union.guest => {
                    Some((leader, self.target.lanes_in_whole(self.union.index, lanes)))
                }
                _ => None,
            }
        };
        let nodes = self.groups.early_clobbers(self.union.guest).iter();
        nodes
            .flat_map(|&node| &self.editor.nodes[node].insts)
            .any(|inst| {
                let mut defs = inst
                    .defs()
                    .filter(|def| def.is_early_clobber())
                    .filter_map(placed);
                defs.any(|(side, written)| {
                    inst.uses()
                        .filter_map(placed)
                        .any(|(other, read)| side != other && written.overlaps(read))
                })
            })
    }

    /// Whether `new` starts inside `old` with a def that the join does not make an identity.
    fn overwrites(&self, new: &Segment, old: &Segment) -> bool {
        if !new.starts_at_def() || new.start < old.start {
            return false;
        }
        let copy = places(self.editor, self.groups, self.editor.node_at(new.value));
        copy.is_none_or(|(to, from)| {
            let to = self.after_join(to);
            to.is_none() || to != self.after_join(from)
        })
    }

    fn after_join(&self, place: Place) -> Option<Place> {
        if place.leader != self.union.guest {
            return Some(place);
        }
        let sub = self.target.compose(self.union.index, place.sub)?;
        Some(Place {
            leader: self.union.host,
            sub,
        })
    }

    /// The value that this one is a copy of.
    fn origin(&self, value: Value) -> Value {
        let chain = std::iter::successors(Some(value), |&value| self.source(value));
        chain.take(LONGEST_CHAIN).last().unwrap_or(value)
    }

    fn source(&self, value: Value) -> Option<Value> {
        let node = self.editor.node_at(value.def);
        let (to, from) = places(self.editor, self.groups, node)?;
        // Two copies of one scalar differ for a thread that left the loop between them.
        if self.editor.is_vector(to.leader) != self.editor.is_vector(from.leader) {
            return None;
        }
        let lanes = self.target.lanes_in_part(to.sub, value.lanes);
        let lanes = self.target.lanes_in_whole(from.sub, lanes);
        let def = self
            .groups
            .value_at(from.leader, lanes, self.editor.slot(node))?;
        (lanes.count() == value.lanes.count()).then_some(Value {
            leader: from.leader,
            lanes,
            def,
        })
    }
}
