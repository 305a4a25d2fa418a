//! References such as `%stack.0` and `%bb.3` in what the IR keeps as text.

use mirfuzz_ir::{Function, Mapping, Operand, Yaml};

/// Calls `rewrite` on every piece of kept text that has a `%`, and stores what it returns.
pub(crate) fn rewrite_text(function: &mut Function, rewrite: impl Fn(&str) -> String) {
    let changed = |text: &str| {
        text.contains('%')
            .then(|| rewrite(text))
            .filter(|new| new != text)
    };
    let in_mapping = |mapping: &mut Mapping| {
        for (_, value) in &mut mapping.0 {
            value.for_each_text_mut(&mut |text| {
                changed(text).into_iter().for_each(|new| *text = new)
            });
        }
    };
    in_mapping(function.properties_mut());
    function
        .vregs
        .iter_mut()
        .filter_map(|info| info.declaration.as_mut())
        .for_each(in_mapping);
    for inst in function.insts_mut() {
        if let Some(memory) = changed(inst.memory()) {
            inst.notes_mut().memory = memory;
        }
        for operand in &mut inst.operands {
            if let Operand::Text(text) = operand
                && let Some(new) = changed(text)
            {
                *text = new.into();
            }
        }
    }
}

/// Replaces the number of each reference that starts with `prefix`, unless `new` gives `None`.
pub(crate) fn replace_numbers(
    text: &str,
    prefix: &str,
    new: impl Fn(u32) -> Option<u32>,
) -> String {
    let mut pieces = text.split(prefix);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &piece[..piece.len() - rest.len()];
        let number = digits
            .parse()
            .ok()
            .and_then(&new)
            .map_or_else(|| digits.to_owned(), |new| new.to_string());
        result.extend([prefix, &number, rest]);
    }
    result
}

/// The `N` of a scalar that reads `%bb.N` or `%bb.N.name`.
fn block_number(value: &Yaml) -> Option<u32> {
    value
        .as_text()?
        .strip_prefix("%bb.")?
        .split('.')
        .next()?
        .parse()
        .ok()
}

/// What becomes of a block that jump tables or other keys name.
pub(crate) enum Fate {
    Stays,
    MovesTo(u32),
    Goes,
}

/// Applies `fate`, which takes a block's number, to the function's YAML keys.
pub(crate) fn redirect_blocks(function: &mut Function, fate: impl Fn(u32) -> Fate) {
    let mut names_block = false;
    for (_, value) in &function.properties.0 {
        value.for_each_text(&mut |text| names_block |= text.starts_with("%bb."));
    }
    if names_block {
        function
            .properties_mut()
            .0
            .retain_mut(|(_, value)| redirect(value, &fate));
    }
}

/// Returns whether the value stays.
fn redirect(value: &mut Yaml, fate: &impl Fn(u32) -> Fate) -> bool {
    match (block_number(value).map(fate), &mut *value) {
        (Some(Fate::Goes), _) => return false,
        (Some(Fate::MovesTo(number)), _) => *value = Yaml::quoted(format!("%bb.{number}")),
        (_, Yaml::List(items)) => items.retain_mut(|item| redirect(item, fate)),
        (_, Yaml::Map(map)) => {
            // A save or restore point is nothing without its block.
            let had_point = map.get("point").is_some();
            map.0.retain_mut(|(_, value)| redirect(value, fate));
            return had_point == map.get("point").is_some();
        }
        _ => {}
    }
    true
}
