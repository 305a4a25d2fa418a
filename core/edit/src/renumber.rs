//! Numbering registers, blocks and stack objects from zero.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{ClassId, Function, Label, Reg, VReg, VRegInfo};
use rustc_hash::FxHashMap;

use crate::references::{replace_numbers, rewrite_text};

pub fn renumber(function: &mut Function) {
    renumber_vregs(function);
    renumber_blocks(function);
    renumber_stack(function);
}

/// Numbers virtual registers in the order in which instructions mention them, and forgets those
/// that are neither mentioned nor declared. Every `VReg` changes.
pub fn renumber_vregs(function: &mut Function) {
    let old = std::mem::take(&mut function.vregs);
    // Only a new function starts counting from zero again.
    let empty = Function::new("", None);
    let source = std::mem::replace(function, empty);
    function.name = source.name;
    function.names = source.names;
    function.tracks_liveness = source.tracks_liveness;
    function.properties = source.properties;
    function.stack = source.stack;
    let (mut blocks, mut live_ins) = (source.blocks, source.live_ins);

    let mut moved: IndexVec<VReg, Option<VReg>> = index_vec![None; old.len()];
    let mut renamed = |vreg: VReg| {
        *moved[vreg].get_or_insert_with(|| {
            let new = function.new_vreg(ClassId::new(0));
            let label = function.vregs[new].label.clone();
            function.vregs[new] = VRegInfo {
                label,
                ..old[vreg].clone()
            };
            new
        })
    };
    for operand in blocks
        .iter_mut()
        .flat_map(|block| &mut block.insts)
        .flat_map(|inst| inst.regs_mut())
    {
        if let Reg::Virt(vreg) = &mut operand.reg {
            *vreg = renamed(*vreg);
        }
    }
    live_ins
        .iter_mut()
        .filter_map(|live_in| live_in.vreg.as_mut())
        .for_each(|vreg| *vreg = renamed(*vreg));
    for vreg in old
        .indices()
        .filter(|&vreg| old[vreg].declaration.is_some())
    {
        renamed(vreg);
    }
    function.blocks = blocks;
    function.live_ins = live_ins;

    // A hint is the only kept text that names a virtual register.
    let spelling = |label: &Label| match label {
        Label::Number(number) => format!("%{number}"),
        Label::Name(name) => format!("%{name}"),
    };
    if old.iter().any(|info| {
        info.declaration
            .as_ref()
            .is_some_and(|keys| !keys.0.is_empty())
    }) {
        let new_names: FxHashMap<_, _> = old
            .iter()
            .map(|info| spelling(&info.label))
            .zip(&moved)
            .collect();
        for keys in function
            .vregs
            .iter_mut()
            .filter_map(|info| info.declaration.as_mut())
        {
            keys.0.retain_mut(|(_, value)| {
                match value.as_text().and_then(|text| new_names.get(text)) {
                    Some(Some(new)) => {
                        *value = mirfuzz_ir::Yaml::quoted(format!("%{}", new.index()));
                        true
                    }
                    Some(None) => false,
                    None => true,
                }
            });
        }
    }
}

/// Numbers blocks in layout order.
pub fn renumber_blocks(function: &mut Function) {
    let numbers = function.blocks.iter_mut().map(|block| &mut block.number);
    let moved = count_up(numbers);
    follow(function, "%bb.", &moved);
}

/// Numbers stack objects, and fixed ones, in the order of their lists.
pub fn renumber_stack(function: &mut Function) {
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
