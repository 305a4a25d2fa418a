//! Numbering registers, blocks and stack objects from zero.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{Function, Inst, Label, Reg, VReg, VRegInfo, Yaml};
use rustc_hash::FxHashMap;

use crate::references::{replace_numbers, rewrite_text};

/// Every `VReg` changes.
pub fn renumber(function: &mut Function) {
    renumber_vregs(function);
    renumber_blocks(function);
    renumber_stack(function);
}

/// Numbers virtual registers in the order in which instructions mention them, and forgets those
/// that are neither mentioned nor declared.
fn renumber_vregs(function: &mut Function) {
    let old = std::mem::take(&mut function.vregs);
    let mut moved: IndexVec<VReg, Option<VReg>> = index_vec![None; old.len()];
    let mut kept: IndexVec<VReg, VRegInfo> = IndexVec::new();
    let mut renamed = |vreg: VReg| *moved[vreg].get_or_insert_with(|| kept.push(old[vreg].clone()));
    for operand in function.insts_mut().flat_map(Inst::regs_mut) {
        if let Reg::Virt(vreg) = &mut operand.reg {
            *vreg = renamed(*vreg);
        }
    }
    for live_in in &mut function.live_ins {
        live_in.vreg = live_in.vreg.map(&mut renamed);
    }
    for vreg in old
        .indices()
        .filter(|&vreg| old[vreg].declaration.is_some())
    {
        renamed(vreg);
    }
    function.set_vregs(kept);
    follow_in_hints(function, &old, &moved);
}

/// A hint is the only kept text that names a virtual register. It goes if that register does.
fn follow_in_hints(
    function: &mut Function,
    old: &IndexVec<VReg, VRegInfo>,
    moved: &IndexVec<VReg, Option<VReg>>,
) {
    let mut declarations = old.iter().filter_map(|info| info.declaration.as_ref());
    if declarations.all(|keys| keys.0.is_empty()) {
        return;
    }
    let spelling = |info: &VRegInfo| match &info.label {
        Label::Number(number) => format!("%{number}"),
        Label::Name(name) => format!("%{name}"),
    };
    let new_ids: FxHashMap<_, _> = old.iter().map(spelling).zip(moved).collect();
    for keys in function
        .vregs
        .iter_mut()
        .filter_map(|info| info.declaration.as_mut())
    {
        keys.0.retain_mut(
            |(_, value)| match value.as_text().and_then(|text| new_ids.get(text)) {
                Some(Some(new)) => {
                    *value = Yaml::quoted(format!("%{}", new.index()));
                    true
                }
                Some(None) => false,
                None => true,
            },
        );
    }
}

/// Numbers blocks in layout order.
fn renumber_blocks(function: &mut Function) {
    let numbers = function.blocks.iter_mut().map(|block| &mut block.number);
    let moved = count_up(numbers);
    follow(function, "%bb.", &moved);
}

/// Numbers stack objects, and fixed ones, in the order of their lists.
fn renumber_stack(function: &mut Function) {
    for (fixed, prefix) in [(false, "%stack."), (true, "%fixed-stack.")] {
        let objects = function
            .stack
            .iter_mut()
            .filter(|object| object.fixed == fixed);
        let moved = count_up(objects.map(|object| &mut object.number));
        follow(function, prefix, &moved);
    }
}

/// Returns the old and new value of those that changed.
fn count_up<'a>(numbers: impl Iterator<Item = &'a mut u32>) -> FxHashMap<u32, u32> {
    let pairs = numbers
        .zip(0..)
        .map(|(number, new)| (std::mem::replace(number, new), new));
    pairs.filter(|(old, new)| old != new).collect()
}

fn follow(function: &mut Function, prefix: &str, moved: &FxHashMap<u32, u32>) {
    if !moved.is_empty() {
        rewrite_text(function, |text| {
            replace_numbers(text, prefix, |old| moved.get(&old).copied())
        });
    }
}
