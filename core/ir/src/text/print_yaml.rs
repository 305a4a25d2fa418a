//! Prints YAML values in the shapes that llc uses.

use std::fmt::Write;

use super::byte_set::ByteSet;
use crate::{Mapping, Yaml};

const PLAIN_BYTES: ByteSet = ByteSet::ALPHANUMERIC.and(b"_-.$+/ ");

/// Whether the text means the same without quotes.
fn can_be_plain(text: &str) -> bool {
    let ambiguous = matches!(
        text.as_bytes(),
        [] | [b' ', ..] | [.., b' '] | b"-" | [b'-', b' ', ..]
    );
    !ambiguous
        && PLAIN_BYTES.holds_all(text)
        && !text.starts_with("---")
        && !text.starts_with("...")
}

#[inline]
pub fn scalar(out: &mut String, text: &str, quoted: bool) {
    if !quoted && can_be_plain(text) {
        out.push_str(text);
    } else {
        in_quotes(out, text);
    }
}

fn in_quotes(out: &mut String, text: &str) {
    let special = |letter: char| {
        letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}')
    };
    if text.contains(special) {
        out.push('"');
        for letter in text.chars() {
            match letter {
                '"' | '\\' => out.extend(['\\', letter]),
                _ if special(letter) => _ = write!(out, "\\u{:04X}", u32::from(letter)),
                _ => out.push(letter),
            }
        }
        out.push('"');
    } else {
        out.push('\'');
        for letter in text.chars() {
            if letter == '\'' {
                out.push('\'');
            }
            out.push(letter);
        }
        out.push('\'');
    }
}

/// `, key: value` for each entry, to continue a `{ ... }`.
pub fn more_fields(out: &mut String, fields: &Mapping) {
    for (key, value) in &fields.0 {
        out.push_str(", ");
        field(out, key, value);
    }
}

fn field(out: &mut String, key: &str, value: &Yaml) {
    scalar(out, key, false);
    out.push_str(": ");
    inline(out, value);
}

fn inline(out: &mut String, value: &Yaml) {
    match value {
        Yaml::Scalar { text, quoted } => scalar(out, text, *quoted),
        Yaml::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { " " } else { ", " });
                inline(out, item);
            }
            out.push_str(if items.is_empty() { "]" } else { " ]" });
        }
        Yaml::Map(map) => {
            out.push('{');
            for (index, (key, value)) in map.0.iter().enumerate() {
                out.push_str(if index == 0 { " " } else { ", " });
                field(out, key, value);
            }
            out.push_str(if map.0.is_empty() { "}" } else { " }" });
        }
    }
}

/// One line for each key, and for each item of a list of mappings.
pub fn block(out: &mut String, map: &Mapping, depth: usize) {
    let indent = "  ".repeat(depth);
    for (key, value) in &map.0 {
        out.push_str(&indent);
        scalar(out, key, false);
        out.push(':');
        match value {
            Yaml::Scalar {
                text,
                quoted: false,
            } if text.is_empty() => out.push('\n'),
            Yaml::Map(inner) if !inner.0.is_empty() && depth < 2 => {
                out.push('\n');
                block(out, inner, depth + 1);
            }
            Yaml::List(items) if items.iter().any(|item| item.as_map().is_some()) => {
                out.push('\n');
                for item in items {
                    out.extend([&indent, "  - "]);
                    inline(out, item);
                    out.push('\n');
                }
            }
            _ => {
                out.push(' ');
                inline(out, value);
                out.push('\n');
            }
        }
    }
}
