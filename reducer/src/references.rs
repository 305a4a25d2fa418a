//! What the parts of a function that are kept as text refer to.

use std::collections::BTreeSet;

use mirfuzz_ir::{Function, Operand};

use crate::syntax::is_name_char;

/// Visits all text of a function that can name a block, a stack object or a piece of the IR.
pub(crate) fn for_each_text<'a>(function: &'a Function, visit: &mut impl FnMut(&'a str)) {
    let declarations = function
        .vregs
        .iter()
        .filter_map(|vreg| vreg.declaration.as_ref());
    let stack = function.stack.iter().map(|object| &object.fields);
    for mapping in declarations.chain(stack).chain([&*function.properties]) {
        mapping
            .0
            .iter()
            .for_each(|(_, value)| value.for_each_text(visit));
    }
    for block in &function.blocks {
        block
            .attributes
            .iter()
            .for_each(|attribute| visit(attribute));
        for inst in &block.insts {
            for operand in &inst.operands {
                if let Operand::Text(text) = operand {
                    visit(text);
                }
            }
            if let Some(notes) = &inst.notes {
                notes.trailers.iter().for_each(|trailer| visit(trailer));
                visit(&notes.memory);
            }
        }
    }
}

/// Every `N` for which the text holds `prefix` and `N`, as in `%stack.3`.
pub(crate) fn numbers_after(function: &Function, prefix: &str) -> BTreeSet<u32> {
    let mut numbers = BTreeSet::new();
    for_each_text(function, &mut |text| {
        let after = text.split(prefix).skip(1);
        numbers.extend(after.filter_map(|rest| rest[..digit_count(rest)].parse::<u32>().ok()));
    });
    numbers
}

/// Whether text such as a jump table or `savePoint` names a block that is gone.
pub(crate) fn names_missing_block(function: &Function) -> bool {
    let mut named = numbers_after(function, "%bb.");
    for block in &function.blocks {
        named.remove(&block.number);
    }
    !named.is_empty()
}

/// Whether the function needs the values or blocks of its IR function.
pub(crate) fn needs_ir_body(function: &Function) -> bool {
    let mut needed = function.blocks.iter().any(|block| block.ir_name.is_some())
        || function.stack.iter().any(|object| {
            object
                .fields
                .text("name")
                .is_some_and(|name| !name.is_empty())
        });
    for_each_text(function, &mut |text| {
        needed |= text.contains("%ir.") || text.contains("%ir-block.")
    });
    needed
}

/// Turns `%stack.0.name` into `%stack.0`, for the prefix `%stack.`.
pub(crate) fn without_names(text: &str, prefix: &str) -> String {
    let mut pieces = text.split(prefix);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (number, mut rest) = piece.split_at(digit_count(piece));
        if rest.starts_with('.') {
            rest = rest.trim_start_matches(is_name_char);
        }
        result.extend([prefix, number, rest]);
    }
    result
}

fn digit_count(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}
