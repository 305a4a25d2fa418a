//! How the stack frames of two functions correspond, and which registers a return must restore.
//!
//! Until a pass *lays out* the frame, stack objects have no addresses, and a function uses
//! callee-saved registers freely. In the step that lays it out, the first function takes the
//! addresses that the second gives its objects, and *promises* to restore those registers.

mod layout;
mod objects;
mod registers;

use index_vec::IndexVec;
use mirfuzz_ir::{Function, Inst, Operand, PhysReg, StackId, StackObject, op};

use self::layout::lays_out;
pub use self::layout::returns_as_usual;
pub use self::registers::frame_bases;
use self::registers::{environment, preserved, set_aside};
use crate::details::{expands_copies_of_truth, moves_fake_uses};
use crate::lower::Layouts;
use crate::{Options, PassKind};

/// Stands for the block in which a pass may place the local objects ahead of the rest.
const LOCAL_BLOCK: u64 = u64::MAX;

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
    /// Registers that the table does not reserve, and that this function or the first shows to be so.
    pub set_aside: Vec<PhysReg>,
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
    /// A copy of a wave's one truth value gives it to all threads, and not to the lowest bit.
    pub spreads_truth: bool,
    /// An explicit read of a lane does not keep it alive past an implicit def of its super-register.
    pub supersedes_read_lanes: bool,
    /// A `FAKE_USE` observes nothing.
    pub ignores_fake_uses: bool,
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
    /// The second function too gives up the lanes that LLVM does not count on.
    pub waives_on_both_sides: bool,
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

impl Frames {
    pub fn new(functions: [&Function; 2], layouts: &Layouts, options: &Options) -> Self {
        let pass = options.pass;
        let mut frames = Self::default();
        let allocated = !functions[0].has_vregs();
        let is_allocated = allocated && !functions[1].has_vregs();
        let ignores_fake_uses = moves_fake_uses(functions);
        for (setting, function) in frames.settings.iter_mut().zip(functions) {
            setting.objects = function
                .stack
                .iter()
                .map(|it| own_location(function, it, layouts))
                .collect();
            setting.is_allocated = is_allocated;
            setting.ignores_fake_uses = ignores_fake_uses;
            setting.has_other_offsets = options.is_old_processor;
            setting.trusts_masks = pass == PassKind::KnowsCallees;
        }
        let [old, mut new] = functions.map(|function| set_aside(function, layouts));
        for reg in &old {
            if !new.contains(reg) {
                new.push(*reg);
            }
        }
        (frames.settings[0].set_aside, frames.settings[1].set_aside) = (old, new);
        frames.settings[0].spreads_truth = expands_copies_of_truth(functions, layouts);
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
}
