//! Steps inside single entities of the embedded IR: attributes, parameters and debug fields.

use mirfuzz_ir::Module;

use super::Picker;
use super::embedded_ir::{describes_machine, entities_of, needs_metadata};
use crate::llvm_ir::{Entity, store};
use crate::syntax::split_outside_brackets;

pub(super) fn attributes(module: &mut Module, picker: &mut Picker) {
    let Some(mut entities) = entities_of(module) else {
        return;
    };
    let keeps_debug_info = needs_metadata(module);
    for entity in &mut entities {
        let trimmed = if entity.is_definition() {
            trim_definition(entity, keeps_debug_info, picker)
        } else if entity.0.starts_with("attributes ") {
            trim_group(entity, picker)
        } else {
            None
        };
        if let Some(trimmed) = trimmed {
            *entity = trimmed;
        }
    }
    store(module, &entities);
}

/// A group may not be empty, so its last attribute only goes with the `#N` that names the group.
fn trim_group(group: &Entity, picker: &mut Picker) -> Option<Entity> {
    let (head, body) = group.head_and_body()?;
    let mut attributes = split_outside_brackets(body, ' ');
    attributes
        .retain(|attribute| picker.cautious() && describes_machine(attribute) || !picker.take());
    (!attributes.is_empty()).then(|| Entity(format!("{head} {{ {} }}", attributes.join(" "))))
}

/// Trims the head of a function whose body does nothing: its result, parameters and attributes.
fn trim_definition(
    definition: &Entity,
    keeps_debug_info: bool,
    picker: &mut Picker,
) -> Option<Entity> {
    definition
        .head_and_body()
        .filter(|(_, body)| body.trim() == "unreachable")?;
    let [before, name, mut parameters, after] = definition.signature()?;
    let mut before = before.to_owned();

    let words = split_outside_brackets(&before, ' ').into_iter();
    let convention = words.filter(|word| word.ends_with("cc") || word.starts_with("amdgpu_"));
    let plain = format!(
        "define {}void ",
        convention.flat_map(|word| [word, " "]).collect::<String>()
    );
    if before != plain && picker.take() {
        before = plain;
    }
    if parameters != "()" && picker.take() {
        parameters = "()";
    }
    let mut after = split_outside_brackets(after, ' ');
    let is_group = |word: &str| word.starts_with('#');
    let debug_info = after
        .iter()
        .position(|word| *word == "!dbg")
        .filter(|_| keeps_debug_info);
    let mut essential: Vec<_> = after
        .iter()
        .copied()
        .filter(|word| is_group(word))
        .collect();
    essential.extend(
        debug_info
            .and_then(|at| after.get(at..at + 2))
            .unwrap_or_default(),
    );
    let shapes_code = after
        .iter()
        .any(|word| matches!(*word, "personality" | "gc"));
    if after != essential && !(picker.cautious() && shapes_code) && picker.take() {
        after = essential;
    }
    after.retain(|word| !is_group(word) || picker.cautious() || !picker.take());
    let after: String = after.into_iter().flat_map(|word| [" ", word]).collect();
    Some(Entity::stub(&format!("{before}{name}{parameters}{after}")))
}

/// Fields that no debug node needs. The first ones lead to most of the other nodes.
const OPTIONAL_FIELDS: [&str; 22] = [
    "retainedNodes",
    "retainedTypes",
    "variables",
    "globals",
    "enums",
    "imports",
    "macros",
    "elements",
    "templateParams",
    "declaration",
    "producer",
    "flags",
    "linkageName",
    "scopeLine",
    "column",
    "isOptimized",
    "isLocal",
    "runtimeVersion",
    "splitDebugInlining",
    "nameTableKind",
    "atomGroup",
    "atomRank",
];

pub(super) fn metadata(module: &mut Module, picker: &mut Picker) {
    let Some(mut entities) = entities_of(module).filter(|_| !picker.cautious()) else {
        return;
    };
    for node in entities
        .iter_mut()
        .filter(|entity| entity.0.starts_with('!'))
    {
        let Some((head, fields)) = node
            .0
            .strip_suffix(')')
            .and_then(|text| text.split_once('('))
        else {
            continue;
        };
        let is_optional = |field: &str| {
            field
                .split_once(':')
                .is_some_and(|(key, _)| OPTIONAL_FIELDS.contains(&key))
        };
        let mut fields = split_outside_brackets(fields, ',');
        fields.retain(|field| !(is_optional(field) && picker.take()));
        node.0 = format!("{head}({})", fields.join(", "));
    }
    store(module, &entities);
}
