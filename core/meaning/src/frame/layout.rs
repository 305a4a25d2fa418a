//! The step that lays out the frame, in which the first function takes the addresses of the second.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, PhysReg, StackId, StackObject, op};
use mirfuzz_target::HasArch;
use rustc_hash::FxHashSet;

use super::objects::namesakes;
use super::{Frames, Location, Stage, is_local, laid_out, mentions, number, objects_of};
use crate::annotations::{MemoryOperand, is_frame_code};
use crate::interpreter::FRAME_REACH;
use crate::lower::Layouts;
use crate::rows::{Binary, Expr, Meaning, Value};

/// The address space of a wave's stack.
const PRIVATE_SPACE: u32 = 5;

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

fn writes(function: &Function, layouts: &Layouts, reg: PhysReg) -> bool {
    let defs = function.insts().flat_map(Inst::defs);
    defs.filter(|def| !def.is_dead()).any(|def| {
        def.reg
            .phys()
            .is_some_and(|it| layouts.target.overlap(it, reg))
    })
}

/// A kernel or an interrupt handler does not, and its frame follows rules of its own.
pub fn returns_as_usual(function: &Function) -> bool {
    let mut returns = function
        .insts()
        .filter(|it| function.has_flag(it, OpcodeFlags::RETURN));
    returns.all(|it| Meaning::of(function, it).is_some())
}

/// A wave that reaches its stack through a buffer's descriptor counts the bytes of all 64 threads.
/// `None` if it may have 32, which the rows do not follow, or is a kernel, whose frame has no stack pointer.
fn wave_shift(function: &Function, layouts: &Layouts) -> Option<u32> {
    let target = function.target()?;
    let is_base = |reg| {
        target.reg(reg).is_some_and(|it| it.frame_reserved) || Some(reg) == layouts.wave_stack
    };
    returns_as_usual(function).then_some(())?;
    let may_be_narrow = (layouts.facts.narrow_exec)(&target.table().cpu).is_some();
    let by_buffer = Some(6).filter(|_| !may_be_narrow);
    let Some(access) = function
        .insts()
        .find(|it| MemoryOperand::all(it).any(|it| it.address_space() == PRIVATE_SPACE))
    else {
        // The address of an object is then all that shows it.
        let shifts = |it: &Inst| {
            it.explicit_operands()
                .iter()
                .any(|it| matches!(it.as_imm(), Some(5 | 6)))
                && it.uses().any(|it| it.reg.phys().is_some_and(is_base))
        };
        return if function.insts().any(shifts) {
            by_buffer
        } else {
            Some(0)
        };
    };
    let mut bases = access
        .explicit_operands()
        .iter()
        .skip(1)
        .filter_map(|it| it.as_reg()?.reg.phys());
    let is_descriptor =
        |it| layouts.reg(it).is_some_and(|layout| !layout.vector) && target.regs()[it].bits == 128;
    if bases.any(is_descriptor) {
        by_buffer
    } else {
        Some(0)
    }
}

pub(super) fn lays_out(functions @ [before, after]: [&Function; 2], layouts: &Layouts) -> bool {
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

/// Whether the prologue rounds the stack pointer down, as an attribute can demand of any function.
fn realigns(function: &Function, layouts: &Layouts) -> bool {
    let masks = |value: &Value| matches!(value.expr, Expr::Binary(Binary::And, ..));
    function.insts().any(|inst| {
        let def = inst.reg(0).filter(|it| it.is_def());
        let regs = def.and_then(|it| it.reg.phys()).zip(layouts.stack_pointer);
        regs.is_some_and(|(def, stack_pointer)| layouts.target.overlap(def, stack_pointer))
            && Meaning::of(function, inst).is_some_and(|it| it.values.iter().any(masks))
    })
}

/// Whether it reads the stack pointer where no call has arguments on the stack, and so for its value.
fn reads_stack_pointer(function: &Function, layouts: &Layouts) -> bool {
    let mut has_arguments = false;
    function.insts().filter(|it| !it.is_debug()).any(|inst| {
        if function.has_flag(inst, OpcodeFlags::FRAME_SETUP) {
            has_arguments = inst.imm(0).is_some_and(|bytes| bytes > 0);
        } else if function.has_flag(inst, OpcodeFlags::FRAME_DESTROY) {
            has_arguments = false;
        }
        let mut sources = inst.uses().filter(|it| !it.is_implicit());
        !has_arguments
            && sources.any(|it| {
                let regs = it.reg.phys().zip(layouts.stack_pointer);
                regs.is_some_and(|(reg, stack_pointer)| layouts.target.overlap(reg, stack_pointer))
            })
    })
}

/// Whether the prologue saves the return address on a second stack.
fn has_shadow_stack(function: &Function, layouts: &Layouts) -> bool {
    let reads = |inst: &Inst, reg: Option<PhysReg>| {
        reg.is_some() && inst.uses().any(|it| it.reg.phys() == reg)
    };
    function.insts().any(|inst| {
        is_frame_code(inst)
            && function.has_flag(inst, OpcodeFlags::MAY_STORE)
            && inst.memory().is_empty()
            && reads(inst, layouts.link)
            && !reads(inst, layouts.stack_pointer)
    })
}

/// Whether it takes the address of a fixed object that may stand for the frame's own address.
fn may_take_frame_address(function: &Function, layouts: &Layouts) -> bool {
    let Some(distance) = layouts.facts.frame_address_object else {
        return false;
    };
    let accesses = OpcodeFlags::MAY_LOAD | OpcodeFlags::MAY_STORE;
    let takers = function
        .insts()
        .filter(|it| !function.has_flag(it, accesses) && !it.is_debug());
    let mut objects = takers
        .flat_map(objects_of)
        .filter_map(|id| function.stack.get(id));
    objects.any(|object| {
        object.fixed
            && object.size() == Some(8)
            && laid_out(function, object, layouts) == Location::Entry(distance)
    })
}

impl Frames {
    pub(super) fn lay_out(
        &mut self,
        functions @ [before, after]: [&Function; 2],
        layouts: &Layouts,
    ) {
        let hooks = &layouts.target.table().hooks;
        // Runs have only so much room for a frame, which needs some for arguments too.
        let is_simple = |object: &StackObject| {
            let start = number(object, "offset").unwrap_or(0);
            let end = start.saturating_add_unsigned(object.size().unwrap_or(0));
            object.fields.text("type") != Some("variable-sized")
                && start.unsigned_abs().max(end.unsigned_abs()) < FRAME_REACH / 4 * 3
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
        // The call itself does not say so.
        let has_popping_callee = before.insts().any(|inst| {
            before.has_flag(inst, OpcodeFlags::FRAME_DESTROY)
                && inst.imm(1).is_some_and(|bytes| bytes > 0)
        });
        // As the hardening of loads does, to carry its state across calls.
        let sets_stack_pointer = before.insts().any(|inst| {
            let mut defs = inst.defs().filter(|it| !it.is_implicit());
            defs.any(|it| {
                it.reg
                    .phys()
                    .is_some_and(|it| Some(it) == layouts.stack_pointer)
            })
        });
        let wave_shift = layouts.wave_stack.and_then(|_| wave_shift(after, layouts));
        if layouts.stack_pointer.is_none() && wave_shift.is_none()
            || layouts.target.arch().is_none()
            || reads_frame_pointer
            || spills_scalars
            || has_popping_callee
            || sets_stack_pointer
            || reads_stack_pointer(before, layouts)
            || realigns(after, layouts)
            || has_shadow_stack(after, layouts)
            || may_take_frame_address(before, layouts)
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
