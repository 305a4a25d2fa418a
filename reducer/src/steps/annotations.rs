//! Steps on what stands around the code: debug information, memory operands, flags and IR names.

use mirfuzz_edit::retain_insts;
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, Operand, op};

use super::Picker;
use crate::references::without_names;
use crate::syntax::split_outside_brackets;

fn remove_trailers(inst: &mut Inst, picker: &mut Picker, is_site: impl Fn(&str) -> bool) {
    if inst
        .notes
        .as_ref()
        .is_some_and(|notes| notes.trailers.iter().any(|trailer| is_site(trailer)))
    {
        inst.notes_mut()
            .trailers
            .retain(|trailer| !(is_site(trailer) && picker.take()));
    }
}

fn is_debug_trailer(trailer: &str) -> bool {
    trailer.starts_with("debug-")
}

pub(super) fn debug_info(function: &mut Function, picker: &mut Picker) {
    retain_insts(function, |_, inst| !(inst.is_debug() && picker.take()));
    // A debug instruction needs its location.
    for inst in function.insts_mut().filter(|inst| !inst.is_debug()) {
        remove_trailers(inst, picker, is_debug_trailer);
    }
    for object in &mut function.stack {
        let is_variable = |key: &str| key.starts_with("debug-info-");
        if object.fields.0.iter().any(|(key, _)| is_variable(key)) && picker.take() {
            object.fields.0.retain(|(key, _)| !is_variable(key));
        }
    }
    for key in ["debugValueSubstitutions", "entry_values"] {
        if function.properties.get(key).is_some() && picker.take() {
            function.properties_mut().remove(key);
        }
    }
}

pub(super) fn cfi(function: &mut Function, picker: &mut Picker) {
    retain_insts(function, |_, inst| {
        !(inst.opcode == op::CFI_INSTRUCTION && picker.take())
    });
}

pub(super) fn memory_operands(function: &mut Function, picker: &mut Picker) {
    let target = function.target();
    let has_generic_regs = function.vregs.iter().any(|info| info.ty.is_some());
    for inst in function
        .insts_mut()
        .filter(|inst| !inst.memory().is_empty())
    {
        // LLVM demands them of generic loads and stores.
        let info = target.and_then(|target| target.opcode(inst.opcode));
        let required = picker.cautious()
            || info.map_or(has_generic_regs, |it| {
                it.flags.contains(OpcodeFlags::GENERIC)
            });
        if !required && picker.take() {
            inst.notes_mut().memory.clear();
        }
    }
}

pub(super) fn instruction_flags(function: &mut Function, picker: &mut Picker) {
    for inst in function.insts_mut() {
        if let Some(notes) = inst.notes.clone().filter(|notes| !notes.flags.is_empty()) {
            let kept: Vec<_> = notes
                .flags
                .split_whitespace()
                .filter(|_| !picker.take())
                .collect();
            inst.notes_mut().flags = kept.join(" ");
        }
        remove_trailers(inst, picker, |trailer| !is_debug_trailer(trailer));
    }
}

pub(super) fn block_attributes(function: &mut Function, picker: &mut Picker) {
    let cautious = picker.cautious();
    for block in &mut function.blocks {
        // The others tell the verifier why an edge or an open call frame is in order.
        block
            .attributes
            .retain(|attribute| !((!cautious || attribute.starts_with("align")) && picker.take()));
        let spelt_out =
            block.lists_successors || block.successors.iter().any(|edge| edge.weight.is_some());
        if spelt_out && picker.take() {
            block.lists_successors = false;
            block
                .successors
                .iter_mut()
                .for_each(|edge| edge.weight = None);
        }
    }
}

pub(super) fn ir_instruction_references(function: &mut Function, picker: &mut Picker) {
    for inst in function.insts_mut() {
        if inst.memory().contains(['%', '@', '`', '!']) {
            let operands = split_outside_brackets(inst.memory(), ',')
                .into_iter()
                .map(without_ir);
            let memory = operands.collect::<Vec<_>>().join(", ");
            if memory != inst.memory() && picker.take() {
                inst.notes_mut().memory = memory;
            }
        }
        if matches!(inst.opcode, op::INLINEASM | op::INLINEASM_BR) {
            let is_location =
                |operand: &Operand| matches!(operand, Operand::Text(text) if text.starts_with('!'));
            inst.operands
                .retain(|operand| !(is_location(operand) && picker.take()));
        }
    }
}

/// Turns `(load (s32) from %ir.p + 4, align 8, !tbaa !3)` into `(load (s32), align 8)`.
fn without_ir(memory_operand: &str) -> String {
    let Some(inside) = memory_operand
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
    else {
        return memory_operand.to_owned();
    };
    let items = split_outside_brackets(inside, ',')
        .into_iter()
        .filter(|item| !item.starts_with('!'));
    let items = items.map(|item| {
        let split = [" from ", " into ", " on "]
            .iter()
            .find_map(|word| item.split_once(word));
        let from_ir =
            split.filter(|(_, place)| place.starts_with("%ir.") || place.starts_with(['@', '`']));
        from_ir.map_or(item, |(access, _)| access)
    });
    format!("({})", items.collect::<Vec<_>>().join(", "))
}

pub(super) fn globals(function: &mut Function, picker: &mut Picker) {
    for operand in function.insts_mut().flat_map(|inst| &mut inst.operands) {
        if let Operand::Text(text) = operand
            && let Some((flags, name)) = text.split_once('@')
            && (flags.is_empty() || flags.starts_with("target-flags") && flags.ends_with(") "))
            && !picker.cautious()
            && picker.take()
        {
            *text = format!("{flags}&{name}").into();
        }
    }
}

/// Takes the IR names out of all text that refers to a block or a stack object.
fn forget_names(function: &mut Function, prefix: &str) {
    let mut forget = |text: &mut String| {
        if text.contains(prefix) {
            *text = without_names(text, prefix);
        }
    };
    function
        .properties_mut()
        .0
        .iter_mut()
        .for_each(|(_, value)| value.for_each_text_mut(&mut forget));
    for inst in function
        .insts_mut()
        .filter(|inst| inst.memory().contains(prefix))
    {
        forget(&mut inst.notes_mut().memory);
    }
}

pub(super) fn ir_block_references(function: &mut Function, picker: &mut Picker) {
    let names_ir = |attribute: &String| attribute.contains("%ir-block.");
    for block in &mut function.blocks {
        if (block.ir_name.is_some() || block.attributes.iter().any(names_ir)) && picker.take() {
            block.ir_name = None;
            block.attributes.retain(|attribute| !names_ir(attribute));
        }
    }
    forget_names(function, "%bb.");
}

pub(super) fn ir_function_references(function: &mut Function, picker: &mut Picker) {
    for object in &mut function.stack {
        if object.fields.get("name").is_some() && picker.take() {
            object.fields.remove("name");
        }
    }
    forget_names(function, "%stack.");
}
