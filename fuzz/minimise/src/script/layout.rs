//! MIR laid out as LLVM prints it, which is what a script written for llvm-reduce has seen.

use mirfuzz_ir::{Inst, Label, Module, Yaml};

/// LLVM starts the value of a key in this column.
const VALUE_COLUMN: usize = 17;
/// The sum of the weights of a block's successors.
const CERTAIN: u32 = 1 << 31;

/// With every register under `registers:`, every edge under `successors:`, and aligned values.
pub(super) fn as_llvm_prints(module: &Module) -> String {
    let mut module = module.clone();
    for function in &mut module.functions {
        let operands = function.insts().flat_map(Inst::regs);
        let mentioned: Vec<_> = operands.filter_map(|operand| operand.reg.virt()).collect();
        for vreg in mentioned {
            let info = &mut function.vregs[vreg];
            if matches!(info.label, Label::Number(_)) {
                let fields = info.declaration.get_or_insert_default();
                if fields.get("preferred-register").is_none() {
                    fields.set("preferred-register", Yaml::quoted(""));
                }
            }
        }
        // Without a table, an edge that the text does not list may be the reader's guess.
        let has_table = function.target().is_some();
        for block in function.blocks.iter_mut().filter(|_| has_table) {
            let count = block.successors.len() as u32;
            block.lists_successors |= count > 0;
            if block.successors.iter().all(|edge| edge.weight.is_none()) {
                for edge in &mut block.successors {
                    edge.weight = Some((CERTAIN + count / 2) / count);
                }
            }
        }
    }
    let is_key =
        |key: &str| !key.is_empty() && key.chars().all(|letter| letter.is_ascii_alphabetic());
    let aligned = |line: &str| match line.split_once(": ").filter(|(key, _)| is_key(key)) {
        Some((key, value)) => {
            // A block of text has one more space before it.
            let width = VALUE_COLUMN - usize::from(key != "body");
            format!("{:<width$} {value}\n", format!("{key}:"))
        }
        None => format!("{line}\n"),
    };
    module.to_string().lines().map(aligned).collect()
}
