//! Local objects that live for a few statements, and the LLVM IR that llc needs for them.

use std::fmt::Write;

use mirfuzz_ir::{Function, Module, Operand, Yaml, inst, op};
use mirfuzz_target::{Arch, HasArch};

use crate::Feature;
use crate::builder::Builder;
use crate::emit::Slots;
use crate::palette::Role;

const MAX_DEPTH: usize = 3;

impl Builder<'_, '_> {
    /// Only what was stored within the lifetime is loaded.
    pub fn scoped_local(&mut self) -> Option<()> {
        (self.nesting.depth < MAX_DEPTH).then_some(())?;
        let store = self.recipe(Role::Store, |it| it.needs.contains(Feature::StackObject))?;
        let load = self.recipe(Role::Load, |it| {
            it.needs.contains(Feature::StackObject)
                && it.kinds == store.kinds
                && it.bytes == store.bytes
        })?;
        let (local, offset) = (self.new_local(), store.bytes * self.dice.below(2) as i64);
        let slots = || Slots {
            local: Some(local),
            offset,
            ..Slots::default()
        };
        self.marks.insert(Feature::Lifetime);
        self.push(inst!(op::LIFETIME_START, Operand::Stack(local)));
        let mut first = slots();
        if self.emit(store, &mut first).is_some() {
            let count = self.dice.below(4);
            self.nesting.depth += 1;
            self.statements(count);
            self.nesting.depth -= 1;
            self.emit(load, &mut slots());
        }
        self.push(inst!(op::LIFETIME_END, Operand::Stack(local)));
        Some(())
    }
}

/// The functions as a module. If one has lifetime markers, each local object gets an `alloca`,
/// without which `stack-coloring` crashes.
pub fn module_of(mut functions: Vec<Function>) -> Module {
    let mut insts = functions.iter().flat_map(Function::insts);
    let has_markers = insts.any(|it| it.opcode == op::LIFETIME_START);
    drop(insts);
    let mut ir = String::new();
    for function in functions.iter_mut().filter(|_| has_markers) {
        let space = function
            .arch()
            .filter(|&it| it == Arch::Amdgpu)
            .map_or("", |_| ", addrspace(5)");
        _ = writeln!(ir, "define void @{}() {{", function.name);
        for object in &mut function.stack {
            let (name, size) = (format!("s{}", object.number), object.size().unwrap_or(0));
            _ = writeln!(ir, "  %{name} = alloca [{size} x i8], align 8{space}");
            object.fields.set("name", Yaml::plain(name));
        }
        ir.push_str("  ret void\n}\n");
    }
    Module {
        ir: has_markers.then(|| ir.into()),
        functions,
        ..Module::default()
    }
}
