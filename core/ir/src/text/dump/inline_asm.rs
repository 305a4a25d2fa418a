//! Inline assembly. Where MIR has numbers that describe its operands, a dump spells them out.

use std::fmt::Write;

use crate::Target;
use crate::text::cursor::Cursor;
use crate::text::documents::Piece;

/// Bit N of the second operand.
#[rustfmt::skip]
const TRAITS: [&str; 7] = [
    "[sideeffect]", "[alignstack]", "[inteldialect]", "[mayload]", "[maystore]", "[isconvergent]", "[unwind]",
];

/// The kinds of a group of operands, from 1.
const KINDS: [&str; 7] = [
    "reguse",
    "regdef",
    "regdef-ec",
    "clobber",
    "imm",
    "mem",
    "func",
];

/// The constraints of memory operands, from 1, as the newest release numbers them.
#[rustfmt::skip]
const MEMORY_CONSTRAINTS: [&str; 28] = [
    "es", "i", "k", "m", "o", "v", "A", "Q", "R", "S", "T", "Um", "Un", "Uq", "Us", "Ut", "Uv", "Uy",
    "X", "Z", "ZB", "ZC", "Zy", "p", "ZQ", "ZR", "ZS", "ZT",
];

/// The line as MIR has it; `None` unless it is inline assembly as a dump has it.
pub(super) fn with_flag_words(line: &str, target: Option<&Target>) -> Option<String> {
    // Only flags such as `nomerge` come before this opcode, and the search is for every line.
    let at = memchr::memchr(b'&', line.as_bytes())?;
    let (opcode, rest) = line.split_at(at);
    if !opcode.ends_with("INLINEASM ") && !opcode.ends_with("INLINEASM_BR ") {
        return None;
    }
    let mut cursor = Cursor::new(Piece {
        text: rest,
        line: 0,
    });
    let mut items = vec![cursor.balanced_text(b",{").ok()?];
    while cursor.eat(",") {
        items.push(cursor.balanced_text(b",{").ok()?);
    }
    // An empty text has quotes, and a single word has none.
    let end = items[0].rfind('"').map(|quote| quote + 1);
    let (assembly, traits) = items[0].split_at(end.or_else(|| items[0].find(' '))?);
    let bits = TRAITS
        .iter()
        .enumerate()
        .filter(|(_, name)| traits.contains(*name));
    let mut text = format!(
        "{opcode}{assembly}, {}",
        bits.map(|(bit, _)| 1 << bit).sum::<u32>()
    );
    for (index, item) in items.iter().enumerate().skip(1) {
        match description(item) {
            Some(description) => {
                let word = flag_word(description, &items[index + 1..], target)?;
                write!(text, ", {word}").ok()?;
            }
            None => text.extend([", ", item]),
        }
    }
    text.extend([" ", &rest[rest.len() - cursor.rest().len()..]]);
    Some(text)
}

/// The inside of `$1:[reguse tiedto:$0]`.
fn description(item: &str) -> Option<&str> {
    let (number, rest) = item.strip_prefix('$')?.split_once(":[")?;
    number.parse::<u32>().ok()?;
    rest.strip_suffix(']')
}

fn flag_word(text: &str, following: &[&str], target: Option<&Target>) -> Option<u32> {
    let mut words = text.split(' ');
    let first = words.next()?;
    let (kind, detail) = first.split_once(':').unwrap_or((first, ""));
    let position = |names: &[&str], name: &str| names.iter().position(|known| *known == name);
    let mut word = position(&KINDS, kind)? as u32 + 1;
    let mut data = match kind {
        "mem" => position(&MEMORY_CONSTRAINTS, detail),
        _ => {
            target.and_then(|table| Some(table.class_named(&detail.to_ascii_lowercase())?.index()))
        }
    }
    .map_or(0, |position| position as u32 + 1);
    for extra in words {
        match extra.strip_prefix("tiedto:$") {
            Some(group) => data = 1 << 15 | u32::from(group.parse::<u16>().ok()?),
            None => word |= 1 << 30,
        }
    }
    // The last group is followed by what belongs to none: metadata, implicit operands and trailers.
    let in_group = |item: &&&str| description(item).is_none();
    let mut count = following.iter().take_while(in_group).count();
    if count == following.len() {
        let is_own = |item: &&&str| {
            !item.starts_with(['!', '<'])
                && !["implicit", "debug-", "pcsections", "mmra"]
                    .iter()
                    .any(|start| item.starts_with(start))
        };
        // A physical register that the assembly writes is an implicit def.
        count = following.iter().take_while(is_own).count().max(1);
    }
    Some(word | (count as u32) << 3 | data << 16)
}
