//! Steps on the YAML around a function's body.

use std::collections::BTreeSet;

use mirfuzz_ir::{Function, IndexVec, Inst, Label, Mapping, Operand, StackId, Yaml};

use super::Picker;
use crate::call_frames::is_call_frame;
use crate::references::numbers_after;

/// Tables that instructions refer to. They have steps of their own.
const TABLES: [&str; 3] = ["constants", "jumpTable", "machineMetadataNodes"];

/// Keys that llc works out for itself when they are absent, so that no value of theirs is a default.
const COMPUTED: [&str; 3] = ["isSSA", "noPhis", "noVRegs"];

/// Keys that can go without making llc reject the function.
const HARMLESS: [&str; 16] = [
    "alignment",
    "callSites",
    "calledGlobals",
    "savePoint",
    "restorePoint",
    "stackProtector",
    "functionContext",
    "scavengeFI",
    "maxAlignment",
    "stackSize",
    "localFrameSize",
    "offsetAdjustment",
    "tracksDebugUserValues",
    "debugInstrRef",
    "noPhis",
    "noVRegs",
];

fn is_default(key: &str, value: &Yaml) -> bool {
    match value {
        Yaml::List(items) => items.is_empty() && key != "calleeSavedRegisters",
        Yaml::Map(map) => map.0.is_empty(),
        Yaml::Scalar { text, .. } => match key {
            _ if COMPUTED.contains(&key) => false,
            "maxCallFrameSize" => text == "4294967295",
            "alignment" | "maxAlignment" | "maxKernArgAlign" | "dynLDSAlign" => {
                text == "1" || text == "0"
            }
            "callee-saved-restored" | "ieee" | "dx10-clamp" => text == "true",
            _ if key.ends_with("-denormals") => text == "true",
            "id" | "size" | "bb" | "offset" | "local-offset" => false,
            _ => matches!(text.as_str(), "" | "0" | "false" | "default"),
        },
    }
}

/// An entry of `argumentInfo`, which has a `reg`, is one value.
fn has_separate_keys(mapping: &Mapping) -> bool {
    !mapping.0.is_empty() && mapping.get("reg").is_none()
}

/// Removes the picked keys of a mapping and of the mappings below it, and those mappings that this empties.
fn remove_keys(mapping: &mut Mapping, pick: &mut impl FnMut(&str, &Yaml) -> bool) {
    mapping.0.retain_mut(|(key, value)| {
        let picked = pick(key, value);
        match value {
            Yaml::Map(inner) if has_separate_keys(inner) && !TABLES.contains(&key.as_str()) => {
                remove_keys(inner, pick);
                !picked && !inner.0.is_empty()
            }
            _ => !picked,
        }
    });
}

pub(super) fn default_keys(function: &mut Function, picker: &mut Picker) {
    let mut pick = |key: &str, value: &Yaml| is_default(key, value) && picker.take();
    remove_keys(function.properties_mut(), &mut pick);
    for object in &mut function.stack {
        remove_keys(&mut object.fields, &mut pick);
    }
}

pub(super) fn keys(function: &mut Function, picker: &mut Picker) {
    let cautious = picker.cautious();
    let has_call_frames = function.insts().any(|inst| is_call_frame(function, inst));
    remove_keys(function.properties_mut(), &mut |key, value| {
        let holds_sites = value.as_map().is_some_and(has_separate_keys);
        let may_go = if cautious {
            HARMLESS.contains(&key)
        } else {
            !TABLES.contains(&key) && !holds_sites
        };
        may_go && !(key == "adjustsStack" && has_call_frames) && picker.take()
    });
    for object in function.stack.iter_mut().filter(|_| !cautious) {
        let essential =
            |key: &str| matches!(key, "type" | "size" | "name") || key.starts_with("debug-info-");
        object
            .fields
            .0
            .retain(|(key, _)| essential(key) || !picker.take());
    }
}

pub(super) fn function_live_ins(function: &mut Function, picker: &mut Picker) {
    function.live_ins.retain(|_| !picker.take());
}

pub(super) fn register_hints(function: &mut Function, picker: &mut Picker) {
    for declaration in function
        .vregs
        .iter_mut()
        .filter_map(|vreg| vreg.declaration.as_mut())
    {
        declaration
            .0
            .retain(|(key, _)| key != "preferred-register" || !picker.take());
    }
}

pub(super) fn register_declarations(function: &mut Function, picker: &mut Picker) {
    let operands = function.insts().flat_map(Inst::regs);
    let in_code: BTreeSet<_> = operands.filter_map(|operand| operand.reg.virt()).collect();
    let live_in: BTreeSet<_> = function
        .live_ins
        .iter()
        .filter_map(|live_in| live_in.vreg)
        .collect();
    let in_text = numbers_after(function, "%");
    for (vreg, info) in function.vregs.iter_mut_enumerated() {
        let hinted_at = matches!(info.label, Label::Number(n) if u32::try_from(n).is_ok_and(|n| in_text.contains(&n)));
        let needs_class = !in_code.contains(&vreg) && (hinted_at || live_in.contains(&vreg));
        if info.declaration.is_some() && !needs_class && picker.take() {
            info.declaration = None;
        }
    }
}

pub(super) fn stack_objects(function: &mut Function, picker: &mut Picker) {
    let in_text = [
        numbers_after(function, "%stack."),
        numbers_after(function, "%fixed-stack."),
    ];
    let as_stack = |operand: &Operand| {
        if let Operand::Stack(id) = operand {
            Some(*id)
        } else {
            None
        }
    };
    let in_code: BTreeSet<_> = function
        .insts()
        .flat_map(|inst| &inst.operands)
        .filter_map(as_stack)
        .collect();
    let mut new_ids: IndexVec<StackId, StackId> = IndexVec::new();
    for (id, object) in std::mem::take(&mut function.stack).into_iter_enumerated() {
        new_ids.push(function.stack.next_idx());
        let used =
            in_code.contains(&id) || in_text[usize::from(object.fixed)].contains(&object.number);
        if used || !picker.take() {
            function.stack.push(object);
        }
    }
    for operand in function.insts_mut().flat_map(|inst| &mut inst.operands) {
        if let Operand::Stack(id) = operand {
            *id = new_ids[*id];
        }
    }
}

/// Removes the picked entries whose `id` is not in use, and says whether the list is then empty.
fn remove_unused(list: Option<&mut Yaml>, used: &BTreeSet<u32>, picker: &mut Picker) -> bool {
    let Some(Yaml::List(entries)) = list else {
        return false;
    };
    entries.retain(|entry| {
        let id = entry
            .as_map()
            .and_then(|fields| fields.text("id")?.parse().ok());
        id.is_none_or(|id| used.contains(&id)) || !picker.take()
    });
    entries.is_empty()
}

pub(super) fn constants(function: &mut Function, picker: &mut Picker) {
    let used = numbers_after(function, "%const.");
    if remove_unused(
        function.properties_mut().get_mut("constants"),
        &used,
        picker,
    ) {
        function.properties_mut().remove("constants");
    }
    let uses_metadata = function.insts().any(|inst| inst.memory().contains('!'));
    if function.properties.get("machineMetadataNodes").is_some() && !uses_metadata && picker.take()
    {
        function.properties_mut().remove("machineMetadataNodes");
    }
}

pub(super) fn jump_tables(function: &mut Function, picker: &mut Picker) {
    let used = numbers_after(function, "%jump-table.");
    if let Some(Yaml::Map(table)) = function.properties_mut().get_mut("jumpTable")
        && remove_unused(table.get_mut("entries"), &used, picker)
    {
        function.properties_mut().remove("jumpTable");
    }
}
