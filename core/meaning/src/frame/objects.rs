//! Which stack object of the second function is which of the first, and whether it is still as good.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Function, Inst, StackId, StackObject, op};
use rustc_hash::FxHashSet;

use super::{
    Frames, LOCAL_BLOCK, Location, is_local, is_marker, mentions, number, objects_of, own_location,
};
use crate::annotations::MemoryOperand;
use crate::lower::Layouts;

/// For each object of the first function, the one of the second. llc keeps their numbers, unless
/// it reads a file whose numbers have gaps.
pub(super) fn namesakes([before, after]: [&Function; 2]) -> IndexVec<StackId, Option<StackId>> {
    let unfixed = |function: &Function| -> Vec<StackId> {
        let objects = function.stack.iter_enumerated();
        objects.filter(|it| !it.1.fixed).map(|it| it.0).collect()
    };
    let (old, new) = (unfixed(before), unfixed(after));
    let numbered: rustc_hash::FxHashMap<_, _> =
        new.iter().map(|&id| (after.stack[id].number, id)).collect();
    let mut maps = [(); 2].map(|()| index_vec![None; before.stack.len()]);
    for (rank, &id) in old.iter().enumerate() {
        maps[0][id] = numbered.get(&before.stack[id].number).copied();
        maps[1][id] = new.get(rank).copied();
    }
    let misfits = |map: &IndexVec<StackId, Option<StackId>>| {
        let outline = |object: &StackObject| (object.size(), object.is_spill_slot());
        let locals = old.iter().filter(|&&id| is_local(&before.stack[id]));
        locals
            .filter(|&&id| {
                map[id].map(|it| outline(&after.stack[it])) != Some(outline(&before.stack[id]))
            })
            .count()
    };
    let has_gaps = (0..)
        .zip(&old)
        .any(|(rank, &id)| before.stack[id].number != rank);
    let is_compact = (0..)
        .zip(&new)
        .all(|(rank, &id)| after.stack[id].number == rank);
    let [by_number, by_rank] = maps;
    match has_gaps && is_compact && misfits(&by_rank) < misfits(&by_number) {
        true => by_rank,
        false => by_number,
    }
}

/// Whether one of two objects may be alive when the other's life starts.
/// That is at its first use, if all uses lie between its markers.
fn conflicts(function: &Function) -> impl Fn(StackId, StackId) -> bool + use<> {
    let flow = |starts_at_use: &dyn Fn(StackId) -> bool,
                visit: &mut dyn FnMut(StackId, bool, &FxHashSet<StackId>)| {
        let mut on_entry: IndexVec<BlockId, Option<FxHashSet<StackId>>> =
            index_vec![None; function.blocks.len()];
        let mut pending: Vec<BlockId> = function.blocks.indices().take(1).collect();
        while let Some(block) = pending.pop() {
            let mut alive = on_entry[block].clone().unwrap_or_default();
            for inst in function.blocks[block]
                .insts
                .iter()
                .filter(|it| !it.is_debug())
            {
                for id in objects_of(inst) {
                    let is_start = inst.opcode == op::LIFETIME_START;
                    if inst.opcode == op::LIFETIME_END {
                        alive.remove(&id);
                    } else if is_start != starts_at_use(id) {
                        visit(id, true, &alive);
                        alive.insert(id);
                    } else {
                        visit(id, false, &alive);
                    }
                }
            }
            for next in function.blocks[block].succs() {
                if on_entry[next]
                    .as_ref()
                    .is_none_or(|known| !alive.is_subset(known))
                {
                    on_entry[next].get_or_insert_default().extend(&alive);
                    pending.push(next);
                }
            }
        }
    };
    let starts = function
        .insts()
        .filter(|it| it.opcode == op::LIFETIME_START);
    let marked: FxHashSet<StackId> = starts.flat_map(objects_of).collect();
    let mut used_outside = FxHashSet::default();
    flow(&|_| false, &mut |id, starts, alive| {
        if !starts && !alive.contains(&id) {
            used_outside.insert(id);
        }
    });
    let mut pairs = FxHashSet::default();
    flow(
        &|id| marked.contains(&id) && !used_outside.contains(&id),
        &mut |id, starts, alive| {
            pairs.extend(
                alive
                    .iter()
                    .filter(|_| starts)
                    .map(|&other| (id.min(other), id.max(other))),
            );
        },
    );
    move |a, b| {
        !marked.contains(&a) || !marked.contains(&b) || pairs.contains(&(a.min(b), a.max(b)))
    }
}

/// Whether a spill slot at a fixed place shares a byte with another object there.
fn fixed_slots_overlap(function: &Function) -> bool {
    let extent = |object: &StackObject| {
        let start = number(object, "offset").unwrap_or(0);
        start..start.saturating_add_unsigned(object.size().unwrap_or(0))
    };
    let fixed = || function.stack.iter_enumerated().filter(|it| it.1.fixed);
    fixed().filter(|it| it.1.is_spill_slot()).any(|(id, slot)| {
        let own = extent(slot);
        fixed().any(|(other, it)| {
            other != id && extent(it).start < own.end && own.start < extent(it).end
        })
    })
}

/// Whether it lets no address of an object that it names escape.
fn only_accesses(function: &Function, inst: &Inst) -> bool {
    function.has_flag(inst, OpcodeFlags::MAY_LOAD | OpcodeFlags::MAY_STORE)
        && !function.has_flag(inst, OpcodeFlags::CALL | OpcodeFlags::SIDE_EFFECTS)
        && MemoryOperand::all(inst).all(|it| !it.is_ordered())
}

impl Frames {
    /// Makes spill slots of the local objects that only plain loads and stores name.
    pub fn hide_private_objects(&mut self, functions: [&Function; 2]) {
        let mut escaped = FxHashSet::default();
        for (setting, function) in self.settings.iter().zip(functions) {
            let others = function
                .insts()
                .filter(|it| !it.is_debug() && !is_marker(it) && !only_accesses(function, it));
            escaped.extend(others.flat_map(objects_of).filter_map(|id| {
                match setting.objects.get(id)? {
                    Location::Area(area, _) => Some(*area),
                    _ => None,
                }
            }));
        }
        for location in self.settings.iter_mut().flat_map(|it| &mut it.objects) {
            if matches!(*location, Location::Area(area, _) if area != LOCAL_BLOCK && !escaped.contains(&area))
            {
                *location = Location::Slot;
            }
        }
    }

    pub(super) fn compare_objects(&mut self, old: &StackObject, new: &StackObject) {
        let less = |key| number(old, key).is_some() && number(new, key) < number(old, key);
        let bank = |object: &StackObject| {
            let id = object.fields.text("stack-id");
            id.filter(|&id| id != "default" && id != "0")
                .map(str::to_owned)
        };
        self.is_damaged |= less("size") || less("alignment") || bank(old) != bank(new);
    }

    pub(super) fn pair_objects(
        &mut self,
        functions @ [before, after]: [&Function; 2],
        layouts: &Layouts,
    ) {
        let mut map = namesakes(functions);
        let [old, new] = functions.map(|function| {
            let locals = mentions(function).filter(|&id| is_local(&function.stack[id]));
            locals.collect::<Vec<_>>()
        });
        let used: FxHashSet<StackId> = new.iter().copied().collect();
        let is_gone = |map: &IndexVec<StackId, Option<StackId>>, id: StackId| {
            map[id].is_none_or(|namesake| !used.contains(&namesake))
        };
        if old.len() == new.len() && old.iter().any(|&id| is_gone(&map, id)) {
            let conflict = conflicts(before);
            let originals: FxHashSet<StackId> = old.iter().copied().collect();
            for (&id, &host) in old.iter().zip(&new) {
                let mut guests = originals.iter().filter(|&&other| map[other] == Some(host));
                if is_gone(&map, id) && guests.all(|&other| !conflict(id, other)) {
                    (map[id], self.has_merged) = (Some(host), true);
                }
            }
        }
        let mut balance = IndexVec::<StackId, isize>::from_vec(vec![0; after.stack.len()]);
        new.iter().for_each(|&id| balance[id] += 1);
        for &id in &old {
            let (object, setting) = (&before.stack[id], &mut self.settings[0]);
            let Some(host) = map[id].filter(|&host| is_local(&after.stack[host])) else {
                setting.objects[id] = Location::Area(1 << 32 | u64::from(object.number), 0);
                self.has_moved = true;
                continue;
            };
            if number(object, "local-offset").is_none()
                || number(&after.stack[host], "local-offset").is_none()
            {
                setting.objects[id] = own_location(after, &after.stack[host], layouts);
            }
            balance[host] -= 1;
            self.compare_objects(object, &after.stack[host]);
            let is_taken = |it: &Inst| {
                !it.is_debug()
                    && !is_marker(it)
                    && !only_accesses(before, it)
                    && objects_of(it).any(|it| it == id)
            };
            if let [Some(old), Some(new)] = [object, &after.stack[host]].map(StackObject::size)
                && new < old
                && before.insts().any(is_taken)
            {
                self.shrunk.push([old, new]);
            }
        }
        self.has_moved |= balance.iter().any(|&count| count != 0);
        self.is_damaged |= fixed_slots_overlap(after) && !fixed_slots_overlap(before);
        if !self.has_merged {
            self.check_overlap(before, old.iter().copied());
        }
        // A slot that keeps its size is the same one, unless an allocator has made them anew.
        for id in mentions(before).filter(|&id| before.stack[id].is_spill_slot()) {
            let same_size =
                |it: &&StackObject| it.is_spill_slot() && it.size() == before.stack[id].size();
            if let Some(slot) = map[id].map(|it| &after.stack[it]).filter(same_size) {
                let is_aligned = number(slot, "alignment").is_some();
                self.compare_objects(if is_aligned { &before.stack[id] } else { slot }, slot);
            }
        }
        for object in mentions(before)
            .map(|id| &before.stack[id])
            .filter(|it| it.fixed)
        {
            let mut fixed = after.stack.iter().filter(|it| it.fixed);
            let is_same = |it: &&StackObject| {
                number(it, "offset").unwrap_or(0) == number(object, "offset").unwrap_or(0)
            };
            let is_immutable = |it: &StackObject| it.fields.flag("isImmutable") == Some(true);
            let serves = |it: &StackObject| {
                it.size() >= object.size() && is_immutable(it) <= is_immutable(object)
            };
            self.is_damaged |=
                fixed.clone().any(|it| is_same(&it)) && !fixed.any(|it| is_same(&it) && serves(it));
        }
    }

    /// Objects that the first function keeps apart must stay apart.
    pub(super) fn check_overlap(
        &mut self,
        before: &Function,
        objects: impl Iterator<Item = StackId>,
    ) {
        let extent = |id: StackId| {
            let (area, start) = match self.settings[0].objects[id] {
                Location::Area(area, offset) => (Some(area), offset),
                Location::Entry(offset) => (None, offset),
                Location::Slot => return None,
            };
            Some((
                area,
                start,
                start.saturating_add_unsigned(before.stack[id].size()?),
                id,
            ))
        };
        let mut extents: Vec<_> = objects
            .filter_map(extent)
            .filter(|it| it.1 < it.2)
            .collect();
        extents.sort_unstable();
        extents.dedup();
        self.is_damaged |= extents
            .windows(2)
            .any(|it| it[0].0 == it[1].0 && it[0].2 > it[1].1);
    }
}
