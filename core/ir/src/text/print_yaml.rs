//! Prints YAML values in the shapes that llc uses.

use std::fmt::Write;

use crate::{Mapping, Yaml};

pub fn scalar(out: &mut String, text: &str, quoted: bool) {
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "_-.$+/ ".contains(letter);
    let ambiguous = matches!(text, "" | "-") || text.starts_with("- ") || text.trim() != text;
    let special = |letter: char| letter.is_control() || "\u{2028}\u{2029}\u{feff}".contains(letter);
    if !quoted
        && !ambiguous
        && text.chars().all(plain)
        && !text.starts_with("---")
        && !text.starts_with("...")
    {
        out.push_str(text);
    } else if text.contains(special) {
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
        out.push_str(&text.replace('\'', "''"));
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
