//! Steps on whole entities of the embedded LLVM IR. None removes what the machine functions still refer to.

use mirfuzz_ir::Module;

use super::Picker;
use crate::llvm_ir::{self, Entity, function_symbols, mentioned_by_mir, store};
use crate::references::needs_ir_body;
use crate::syntax::split_outside_brackets;

/// Text of the IR that changes which registers and instructions a function may use.
const MACHINE_WORDS: [&str; 4] = ["\"target-", "frame-pointer", "amdgpu", "arm_"];

pub(super) fn entities_of(module: &Module) -> Option<Vec<Entity>> {
    let entities = llvm_ir::entities(module.ir.as_deref()?);
    let mut missing = function_symbols(module);
    for symbol in entities.iter().filter_map(Entity::symbol) {
        missing.remove(&symbol);
    }
    // IR in which a function cannot be found is beyond these steps, and stays as it is.
    missing.is_empty().then_some(entities)
}

pub(super) fn describes_machine(text: &str) -> bool {
    MACHINE_WORDS.iter().any(|word| text.contains(word))
}

pub(super) fn needs_metadata(module: &Module) -> bool {
    mentioned_by_mir(module)
        .iter()
        .any(|symbol| symbol.starts_with('!'))
}

/// Whether the machine functions need no more of the IR than the names of its globals.
fn needs_names_only(module: &Module, picker: &Picker) -> bool {
    let Some(ir) = &module.ir else { return false };
    !(module.functions.iter().any(needs_ir_body)
        || needs_metadata(module)
        || picker.cautious() && describes_machine(ir))
}

pub(super) fn remove(module: &mut Module, picker: &mut Picker) {
    let names_target = picker.cautious()
        && module
            .ir
            .as_ref()
            .is_some_and(|ir| ir.contains("target triple"));
    if needs_names_only(module, picker)
        && !names_target
        && !mentioned_by_mir(module)
            .iter()
            .any(|symbol| symbol.starts_with('@'))
        && picker.take()
    {
        module.ir = None;
    }
}

pub(super) fn stubs(module: &mut Module, picker: &mut Picker) {
    let Some(entities) =
        entities_of(module).filter(|_| needs_names_only(module, picker) && picker.take())
    else {
        return;
    };
    let functions = function_symbols(module);
    let stub = |entity: &Entity| {
        let Some((at, symbol)) = entity.name() else {
            return entity.is_triple().then(|| entity.clone());
        };
        let name = &entity.0[at];
        Some(match symbol {
            _ if functions.contains(&symbol) => Entity::stub(&format!("define void {name}()")),
            _ if symbol.starts_with("@llvm.") || !symbol.starts_with('@') => entity.clone(),
            _ if entity.is_function() => Entity(format!("declare void {name}()")),
            _ => Entity(format!(
                "{name} = external {}global i8",
                address_space(&entity.0)
            )),
        })
    };
    store(
        module,
        &entities.iter().filter_map(stub).collect::<Vec<_>>(),
    );
}

/// The `addrspace(N) ` of a global variable, which the type of its address depends on.
fn address_space(global: &str) -> String {
    let words = split_outside_brackets(global, ' ').into_iter();
    let mut before_type = words.take_while(|word| !matches!(*word, "global" | "constant"));
    before_type
        .find(|word| word.starts_with("addrspace("))
        .map_or_else(String::new, |word| format!("{word} "))
}

/// Words of a definition that a declaration may not have.
const DEFINING_WORDS: [&str; 8] = [
    "define",
    "private",
    "internal",
    "available_externally",
    "linkonce",
    "linkonce_odr",
    "weak",
    "weak_odr",
];

/// Turns the IR functions that have no machine function into declarations. For a definition llc
/// would make one without blocks, on which many passes crash.
pub(super) fn declare_orphans(module: &mut Module) {
    let Some(mut entities) = entities_of(module) else {
        return;
    };
    let functions = function_symbols(module);
    let ir = module.ir.clone().unwrap_or_default();
    let is_orphan = |entity: &&mut Entity| {
        entity.is_definition()
            && entity
                .symbol()
                .is_some_and(|symbol| !functions.contains(&symbol))
    };
    for entity in entities.iter_mut().filter(is_orphan) {
        if let Some([before, name, parameters, _]) = entity.signature()
            && !ir.contains(&format!("blockaddress({name},"))
        {
            let mut words = split_outside_brackets(before, ' ');
            words.retain(|word| !DEFINING_WORDS.contains(word));
            *entity = Entity(format!("declare {} {name}{parameters}", words.join(" ")));
        }
    }
    store(module, &entities);
}

pub(super) fn bodies(module: &mut Module, picker: &mut Picker) {
    let Some(mut entities) = entities_of(module) else {
        return;
    };
    let takes_block_address =
        |entity: &Entity| !entity.is_definition() && entity.0.contains("blockaddress(");
    if entities.iter().any(takes_block_address) {
        return;
    }
    let in_use = module
        .functions
        .iter()
        .filter(|function| needs_ir_body(function));
    let in_use: Vec<_> = in_use
        .map(|function| format!("@{}", function.name))
        .collect();
    for entity in entities.iter_mut().filter(|entity| entity.is_definition()) {
        if let Some((head, body)) = entity.head_and_body()
            && body.trim() != "unreachable"
            && entity
                .symbol()
                .is_some_and(|symbol| !in_use.contains(&symbol))
            && picker.take()
        {
            *entity = Entity::stub(head);
        }
    }
    store(module, &entities);
}

/// The sites are the entities that stay without being mentioned, and one for dropping the others alone.
pub(super) fn entities(module: &mut Module, picker: &mut Picker) {
    let Some(mut entities) = entities_of(module) else {
        return;
    };
    let taken = picker.taken;
    let debug_info_stays = picker.cautious() && needs_metadata(module);
    entities.retain(|entity| {
        let stays = entity.symbol().is_some()
            || entity.is_triple() && picker.cautious()
            || entity.0.starts_with("target datalayout") && picker.cautious()
            || entity.0.starts_with('!') && debug_info_stays;
        stays || !picker.take()
    });
    if picker.take() || picker.taken > taken {
        store(module, &entities);
    }
}
