//! How the stack frames of two functions correspond, and which registers a return must restore.
//!
//! Until a pass *lays out* the frame, stack objects have no addresses, and a function uses
//! callee-saved registers freely. In the step that lays it out, the first function takes the
//! addresses that the second gives its objects, and *promises* to restore those registers.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{
    Block, BlockId, Function, Inst, Operand, PhysReg, Reserved, StackId, StackObject, op,
};
use mirfuzz_target::HasArch;
use rustc_hash::FxHashSet;

use crate::annotations::{MemoryOperand, has_flag, is_frame_code};
use crate::lower::{Layouts, reads_lane};
use crate::rows::Meaning;
use crate::{Options, PassKind};

/// Stands for the block in which a pass may place the local objects ahead of the rest.
const LOCAL_BLOCK: u64 = u64::MAX;

/// The address space of a wave's stack.
const PRIVATE_SPACE: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// A spill slot, which is cells.
    Slot,
    /// At an offset in an area that overlaps no other.
    Area(u64, i64),
    /// At this distance from the stack pointer on entry.
    Entry(i64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Same,
    Promised,
    LaidOut,
}

/// What the lowering of one function takes from the pair.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    pub objects: IndexVec<StackId, Location>,
    /// Each with whether the first function shows that it is callee-saved.
    pub preserved: Vec<(PhysReg, bool)>,
    /// Those of them that the first function's prologue points at its frame.
    pub frame_pointers: Vec<PhysReg>,
    pub stage: Stage,
    /// Where the frame is laid out, how many bytes of arguments each call has on the stack. A call
    /// that no pseudo announces has a convention of its own.
    pub argument_bytes: Vec<Option<u32>>,
    /// Where a wave's frame is laid out, its stack pointer is an address shifted left by this.
    pub wave_shift: Option<u32>,
    /// Reserved registers that callees and callers read.
    pub environment: Vec<PhysReg>,
    /// A sum that overflows against its `nsw` or `nuw` is undefined.
    pub has_poison: bool,
    /// The sizes of the objects that have shrunk, for calls to observe.
    pub sizes: Vec<u64>,
    /// The processor may count the offsets of scalar loads in words.
    pub has_other_offsets: bool,
    /// Neither function has virtual registers.
    pub is_allocated: bool,
    /// The pass knows which registers each callee preserves.
    pub trusts_masks: bool,
}

#[derive(Default)]
pub struct Frames {
    pub settings: [Setting; 2],
    /// Where the frame is laid out, the objects that the first function has, as ranges of distances.
    pub public: Vec<(i64, i64)>,
    /// An object became smaller or less aligned, or two overlap.
    pub is_damaged: bool,
    /// The old and new sizes of the smaller objects whose address is taken.
    shrunk: Vec<[u64; 2]>,
    /// The frame changed in a way that the settings do not follow, and that explains any difference.
    pub is_obscure: bool,
    /// Some objects now share an address.
    pub has_merged: bool,
    /// The functions name different objects, or equally named ones unequally often.
    pub has_moved: bool,
}

fn number(object: &StackObject, key: &str) -> Option<i64> {
    object.fields.text(key)?.parse().ok()
}

fn is_marker(inst: &Inst) -> bool {
    matches!(inst.opcode, op::LIFETIME_START | op::LIFETIME_END)
}

fn objects_of(inst: &Inst) -> impl Iterator<Item = StackId> {
    inst.operands.iter().filter_map(|operand| match operand {
        Operand::Stack(id) => Some(*id),
        _ => None,
    })
}

/// The objects that instructions use, in order.
fn mentions(function: &Function) -> impl Iterator<Item = StackId> {
    let insts = function
        .insts()
        .filter(|it| !it.is_debug() && !is_marker(it));
    insts
        .flat_map(objects_of)
        .filter(|&id| id < function.stack.len())
}

/// Whether it lets no address of an object that it names escape.
fn only_accesses(function: &Function, inst: &Inst) -> bool {
    function.has_flag(inst, OpcodeFlags::MAY_LOAD | OpcodeFlags::MAY_STORE)
        && !function.has_flag(inst, OpcodeFlags::CALL | OpcodeFlags::SIDE_EFFECTS)
        && MemoryOperand::all(inst).all(|it| !it.is_ordered())
}

fn is_local(object: &StackObject) -> bool {
    !object.fixed && !object.is_spill_slot()
}

fn own_location(function: &Function, object: &StackObject, layouts: &Layouts) -> Location {
    match number(object, "local-offset") {
        _ if object.is_spill_slot() => Location::Slot,
        _ if object.fixed => laid_out(function, object, layouts),
        Some(offset) => Location::Area(LOCAL_BLOCK, offset),
        None => Location::Area(object.number.into(), 0),
    }
}

/// A dump gives the distance itself.
fn laid_out(function: &Function, object: &StackObject, layouts: &Layouts) -> Location {
    let area =
        layouts.target.table().hooks.local_area_offset * i32::from(function.unknown.is_empty());
    Location::Entry(
        number(object, "offset")
            .unwrap_or(0)
            .wrapping_sub(area.into()),
    )
}

/// Whether a local object reaches into the caller's frame, or is not aligned.
fn is_misplaced(function: &Function, object: &StackObject, layouts: &Layouts) -> bool {
    let area = layouts.target.table().hooks.local_area_offset;
    let alignment = number(object, "alignment").unwrap_or(1).max(1);
    matches!(laid_out(function, object, layouts), Location::Entry(start)
        if match layouts.wave_stack {
 Some(_) => start < 0,
 None => start.saturating_add_unsigned(object.size().unwrap_or(0)) > 0,
 } || start.wrapping_add(area.into()) % alignment != 0)
}

/// For each object of the first function, the one of the second. llc keeps their numbers, unless
/// it reads a file whose numbers have gaps.
fn namesakes([before, after]: [&Function; 2]) -> IndexVec<StackId, Option<StackId>> {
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

fn writes(function: &Function, layouts: &Layouts, reg: PhysReg) -> bool {
    let mut defs = function.insts().flat_map(Inst::defs);
    defs.any(|def| {
        def.reg
            .phys()
            .is_some_and(|it| layouts.target.overlap(it, reg))
    })
}

impl Frames {
    pub fn new(functions: [&Function; 2], layouts: &Layouts, options: &Options) -> Self {
        let pass = options.pass;
        let mut frames = Self::default();
        let allocated = !functions[0].has_vregs();
        let is_allocated = allocated && !functions[1].has_vregs();
        for (setting, function) in frames.settings.iter_mut().zip(functions) {
            setting.objects = function
                .stack
                .iter()
                .map(|it| own_location(function, it, layouts))
                .collect();
            setting.is_allocated = is_allocated;
            setting.has_other_offsets = options.is_old_processor;
            setting.trusts_masks = pass == PassKind::KnowsCallees;
        }
        if allocated && pass != PassKind::MovesValues && lays_out(functions, layouts) {
            frames.lay_out(functions, layouts);
        } else if !functions[0].stack.is_empty() {
            frames.pair_objects(functions, layouts);
        }
        let environment = environment(functions, layouts, frames.settings[0].stage);
        for setting in &mut frames.settings {
            setting.environment.clone_from(&environment);
        }
        if is_allocated {
            let preserved = preserved(functions, layouts, frames.settings[0].stage);
            let bases = frame_bases(functions[0], layouts);
            for setting in &mut frames.settings {
                setting.frame_pointers = preserved
                    .iter()
                    .map(|it| it.0)
                    .filter(|reg| layouts.exec.is_none() && bases.contains(reg))
                    .collect();
                setting.preserved.clone_from(&preserved);
            }
        }
        frames
    }

    pub fn hold_to_promises(&mut self) {
        for (side, setting) in self.settings.iter_mut().enumerate() {
            setting.has_poison = true;
            setting.sizes = self.shrunk.iter().map(|sizes| sizes[side]).collect();
        }
    }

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

    fn compare_objects(&mut self, old: &StackObject, new: &StackObject) {
        let less = |key| number(old, key).is_some() && number(new, key) < number(old, key);
        let bank = |object: &StackObject| {
            let id = object.fields.text("stack-id");
            id.filter(|&id| id != "default" && id != "0")
                .map(str::to_owned)
        };
        self.is_damaged |= less("size") || less("alignment") || bank(old) != bank(new);
    }

    fn pair_objects(&mut self, functions @ [before, after]: [&Function; 2], layouts: &Layouts) {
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
    fn check_overlap(&mut self, before: &Function, objects: impl Iterator<Item = StackId>) {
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

    fn lay_out(&mut self, functions @ [before, after]: [&Function; 2], layouts: &Layouts) {
        let hooks = &layouts.target.table().hooks;
        let is_simple = |object: &StackObject| {
            object.fields.text("type") != Some("variable-sized")
                && object
                    .fields
                    .text("stack-id")
                    .is_none_or(|id| matches!(id, "default" | "sgpr-spill"))
                && (object.fixed
                    || number(object, "alignment") <= Some(hooks.stack_alignment.into()))
        };
        let reads_frame_pointer = before
            .insts()
            .flat_map(Inst::uses)
            .filter_map(|it| it.reg.phys())
            .any(|reg| {
                layouts
                    .target
                    .reg(reg)
                    .is_some_and(|info| info.frame_reserved && info.bits <= 64)
                    && Some(reg) != layouts.wave_stack
                    && !writes(before, layouts, reg)
            });
        // These go through a few lanes of a vector register, under a mask that no run plays.
        let spills_scalars = layouts.exec.is_some()
            && before.insts().any(|inst| {
                let spill = layouts.target.spill(inst.opcode);
                spill
                    .and_then(|it| layouts.class(it.class))
                    .is_some_and(|it| !it.vector)
            });
        let wave_shift = layouts.wave_stack.and_then(|_| wave_shift(after, layouts));
        if layouts.stack_pointer.is_none() && wave_shift.is_none()
            || layouts.target.arch().is_none()
            || reads_frame_pointer
            || spills_scalars
            || !before.stack.iter().chain(&after.stack).all(is_simple)
        {
            self.is_obscure = true;
            return;
        }
        let map = namesakes(functions);
        let used: FxHashSet<StackId> = mentions(before).collect();
        for (id, object) in before
            .stack
            .iter_enumerated()
            .filter(|it| used.contains(&it.0))
        {
            if is_local(object) {
                let Some(host) = map[id].map(|host| &after.stack[host]) else {
                    self.is_obscure = true;
                    return;
                };
                self.compare_objects(object, host);
                self.is_damaged |= is_misplaced(after, host, layouts);
                self.settings[0].objects[id] = laid_out(after, host, layouts);
            }
            if let Location::Entry(start) = self.settings[0].objects[id] {
                self.public.push((
                    start,
                    start.saturating_add_unsigned(object.size().unwrap_or(0)),
                ));
            }
        }
        // Objects that only a pointer to their neighbour reaches, as the registers of a `va_list`.
        for (id, object) in before
            .stack
            .iter_enumerated()
            .filter(|it| !used.contains(&it.0))
        {
            let host = map[id].map_or(object, |host| &after.stack[host]);
            if let (false, Location::Entry(start)) =
                (object.is_spill_slot(), laid_out(after, host, layouts))
            {
                self.public.push((
                    start,
                    start.saturating_add_unsigned(object.size().unwrap_or(0)),
                ));
            }
        }
        self.check_overlap(
            before,
            used.into_iter().filter(|&id| is_local(&before.stack[id])),
        );
        let (mut open, mut argument_bytes) = (None, Vec::new());
        for inst in before.insts() {
            if before.has_flag(inst, OpcodeFlags::FRAME_SETUP) {
                open = Some(inst.imm(0).unwrap_or(0).clamp(0, 1 << 12) as u32);
            } else if before.has_flag(inst, OpcodeFlags::FRAME_DESTROY) {
                open = None;
            } else if before.has_flag(inst, OpcodeFlags::CALL) {
                argument_bytes.push(open);
            }
        }
        for (setting, stage) in self
            .settings
            .iter_mut()
            .zip([Stage::Promised, Stage::LaidOut])
        {
            (setting.stage, setting.argument_bytes) = (stage, argument_bytes.clone());
            setting.wave_shift = wave_shift;
        }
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

/// The frame and base pointers, which the prologue makes of the stack pointer.
pub fn frame_bases(function: &Function, layouts: &Layouts) -> Vec<PhysReg> {
    let stack_pointer = layouts.stack_pointer.or(layouts.wave_stack);
    let reads_stack = |inst: &&Inst| {
        inst.uses()
            .any(|it| it.reg.phys().is_some_and(|it| Some(it) == stack_pointer))
    };
    let prologue = function.insts().filter(|it| has_flag(it, "frame-setup"));
    let written = prologue
        .filter(reads_stack)
        .flat_map(Inst::defs)
        .filter_map(|it| it.reg.phys());
    written
        .filter(|&reg| layouts.target.reg(reg).is_some_and(|it| it.frame_reserved))
        .collect()
}

/// A kernel or an interrupt handler does not, and its frame follows rules of its own.
pub fn returns_as_usual(function: &Function) -> bool {
    let mut returns = function
        .insts()
        .filter(|it| function.has_flag(it, OpcodeFlags::RETURN));
    returns.all(|it| Meaning::of(function, it).is_some())
}

/// A wave that reaches its stack through a buffer's descriptor counts the bytes of all 64 threads.
/// `None` if the function is a kernel, whose frame has no stack pointer.
fn wave_shift(function: &Function, layouts: &Layouts) -> Option<u32> {
    let target = function.target()?;
    let is_base = |reg| {
        target.reg(reg).is_some_and(|it| it.frame_reserved) || Some(reg) == layouts.wave_stack
    };
    returns_as_usual(function).then_some(())?;
    let Some(access) = function
        .insts()
        .find(|it| MemoryOperand::all(it).any(|it| it.address_space() == PRIVATE_SPACE))
    else {
        // The address of an object is then all that shows it.
        let shifts = |it: &Inst| {
            it.explicit_operands()
                .iter()
                .any(|it| it.as_imm() == Some(6))
                && it.uses().any(|it| it.reg.phys().is_some_and(is_base))
        };
        return Some(if function.insts().any(shifts) { 6 } else { 0 });
    };
    let mut bases = access
        .explicit_operands()
        .iter()
        .skip(1)
        .filter_map(|it| it.as_reg()?.reg.phys());
    Some(
        if bases.any(|it| {
            layouts.reg(it).is_some_and(|layout| !layout.vector) && target.regs()[it].bits == 128
        }) {
            6
        } else {
            0
        },
    )
}

/// The reserved registers that both functions set on purpose. Of a wave's, most are scratch.
fn environment(functions: [&Function; 2], layouts: &Layouts, stage: Stage) -> Vec<PhysReg> {
    if let Some(exec) = layouts.exec {
        let stack = layouts.wave_stack.filter(|_| stage == Stage::Same);
        return [exec].into_iter().chain(stack).collect();
    }
    let written = |function: &Function| {
        let reserved = Reserved::new(function);
        let insts = function.insts().filter(|it| !function.is_terminator(it));
        let defs = insts
            .flat_map(Inst::defs)
            .filter(|it| !it.is_implicit() && !it.is_dead());
        let regs = defs.filter_map(|it| it.reg.phys());
        let mut all: Vec<_> = regs
            .filter(|&reg| reserved.contains(reg) && layouts.is_global(reg))
            .collect();
        all.sort_unstable();
        all.dedup();
        all
    };
    let mut shared = written(functions[0]);
    if !shared.is_empty() {
        let after = written(functions[1]);
        shared.retain(|reg| after.contains(reg));
    }
    shared
}

fn lays_out(functions @ [before, after]: [&Function; 2], layouts: &Layouts) -> bool {
    let has = |test: &dyn Fn(&Function, &Inst) -> bool| {
        functions.map(|function| function.insts().any(|inst| test(function, inst)))
    };
    let names_stack_pointer = |function: &Function| {
        let regs = function.insts().flat_map(Inst::regs);
        regs.filter(|it| {
            it.reg
                .phys()
                .is_some_and(|it| Some(it) == layouts.stack_pointer)
        })
        .count()
    };
    let has_prologue = has(&|_, inst| is_frame_code(inst) && inst.opcode != op::CFI_INSTRUCTION);
    let resolves_objects = mentions(before).next().is_some()
        && mentions(after).next().is_none()
        && (layouts.stack_pointer.is_none()
            || names_stack_pointer(after) > names_stack_pointer(before));
    // A target with waves does not flag its prologue.
    let saves = functions.map(|function| {
        let is_save = |inst: &&Inst| {
            inst.memory().contains("into %stack.") && objects_of(inst).next().is_none()
        };
        function.insts().filter(is_save).count()
    });
    has_prologue == [false, true]
        || layouts.stack_pointer.is_none() && saves[0] == 0 && saves[1] > 0
        || resolves_objects
        || has(&|function, inst| function.has_flag(inst, OpcodeFlags::FRAME_SETUP)) == [true, false]
            && has(&|function, inst| function.has_flag(inst, OpcodeFlags::CALL))[1]
}

/// The callee-saved registers that either function writes, and that the first hands back: it
/// promises to, or restores them from the stack, or leaves them alone.
fn preserved(functions: [&Function; 2], layouts: &Layouts, stage: Stage) -> Vec<(PhysReg, bool)> {
    let target = layouts.target;
    let is_saved = |&reg: &PhysReg| {
        target
            .reg(reg)
            .is_some_and(|it| it.callee_saved && !it.artificial)
            && Some(reg) != layouts.stack_pointer.or(layouts.wave_stack)
    };
    let saved_parts = |inst: &Inst, all: &mut Vec<PhysReg>| {
        for reg in inst.defs().filter_map(|def| def.reg.phys()) {
            let parts = target
                .reg(reg)
                .into_iter()
                .flat_map(|it| &it.sub_regs)
                .map(|it| it.1);
            match is_saved(&reg) {
                true => all.push(reg),
                false => all.extend(parts.filter(is_saved)),
            }
        }
    };
    let collect = |side: usize, wanted: &dyn Fn(&Inst) -> bool| {
        let mut all = Vec::new();
        functions[side]
            .insts()
            .filter(|it| wanted(it))
            .for_each(|inst| saved_parts(inst, &mut all));
        all.sort_unstable();
        all.dedup();
        all
    };
    let restores = |inst: &Inst| {
        let pops = inst.uses().any(|it| {
            it.reg
                .phys()
                .is_some_and(|it| Some(it) == layouts.stack_pointer)
        });
        functions[0].has_flag(inst, OpcodeFlags::MAY_LOAD)
            && !functions[0].has_flag(inst, OpcodeFlags::CALL)
            && objects_of(inst).next().is_none()
            && (is_frame_code(inst) || pops && !inst.defs().any(|def| def.is_dead()))
    };
    let written = [0, 1].map(|side| collect(side, &|_| true));
    if written.iter().all(Vec::is_empty) {
        return Vec::new();
    }
    let mut restored = [0, 1].map(|side| collect(side, &restores));
    // A wave's epilogue has no flags. It reloads registers that came in, in a block that returns.
    for (restored, function) in restored
        .iter_mut()
        .zip(functions)
        .filter(|_| layouts.exec.is_some())
    {
        let returns = |block: &&Block| {
            block
                .insts
                .last()
                .is_some_and(|it| function.has_flag(it, OpcodeFlags::RETURN))
        };
        let insts = function
            .blocks
            .iter()
            .filter(returns)
            .flat_map(|block| &block.insts);
        let mut reloaded = Vec::new();
        insts
            .filter(|it| reads_lane(function, it) || it.memory().contains("from %stack."))
            .for_each(|it| saved_parts(it, &mut reloaded));
        let entry = function
            .blocks
            .iter()
            .take(1)
            .flat_map(|block| &block.live_ins);
        restored.extend(entry.map(|it| it.reg).filter(|reg| reloaded.contains(reg)));
    }
    let among = |reg, all: &[PhysReg]| all.iter().any(|&other| target.overlap(reg, other));
    let is_result = |reg| {
        let returns = functions[0]
            .insts()
            .filter(|it| functions[0].has_flag(it, OpcodeFlags::RETURN));
        Some(reg) != layouts.link
            && returns
                .flat_map(Inst::uses)
                .any(|it| it.reg.phys().is_some_and(|it| target.overlap(it, reg)))
    };
    let mut all: Vec<_> = written
        .iter()
        .flatten()
        .copied()
        .filter(|&reg| !is_result(reg))
        .collect();
    all.sort_unstable();
    all.dedup();
    let widest = all
        .iter()
        .filter(|&&reg| !all.iter().any(|&it| it != reg && target.covers(it, reg)));
    let has_calls = functions[0].insts().any(|it| {
        functions[0].has_flag(it, OpcodeFlags::CALL)
            && !functions[0].has_flag(it, OpcodeFlags::RETURN)
    });
    let demand = |&reg: &PhysReg| {
        let is_link = Some(reg) == layouts.link;
        // A call need not say that it writes the link register.
        let left_alone =
            !among(reg, &written[0]) && layouts.exec.is_none() && !(is_link && has_calls);
        match stage {
            Stage::Promised => Some((reg, is_link || among(reg, &restored[1]))),
            _ if among(reg, &restored[0]) || is_link && among(reg, &restored[1]) => {
                Some((reg, true))
            }
            _ => left_alone.then_some((reg, functions[0].insts().any(is_frame_code))),
        }
    };
    widest.filter_map(demand).collect()
}
