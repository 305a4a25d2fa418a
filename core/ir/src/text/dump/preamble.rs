//! Reads what stands above a snapshot's first block, into the keys that MIR has for it.

use super::blocks::Line;
use crate::text::reader::Reader;
use crate::{FunctionLiveIn, Mapping, ParseError, StackObject, Yaml};

/// Each property that MIR also has, with its key.
const PROPERTIES: [(&str, &str); 9] = [
    ("Legalized", "legalized"),
    ("RegBankSelected", "regBankSelected"),
    ("Selected", "selected"),
    ("FailedISel", "failedISel"),
    ("NoPHIs", "noPhis"),
    ("IsSSA", "isSSA"),
    ("NoVRegs", "noVRegs"),
    ("FailsVerification", "failsVerification"),
    ("TracksDebugUserValues", "tracksDebugUserValues"),
];

/// Returns the function's properties. `lines` start with the header.
pub(super) fn read(reader: &mut Reader, lines: &[Line<'_>]) -> Result<Mapping, ParseError> {
    let header = lines.first().map_or("", |line| line.text);
    let listed = header.rsplit(':').next().unwrap_or_default();
    let has = |name: &str| listed.split(',').any(|listed| listed.trim() == name);
    reader.function.tracks_liveness = has("TracksLiveness");
    let mut properties = Mapping::default();
    // Without these two keys, a reader would work out from the code what they say.
    for (name, key) in PROPERTIES {
        if has(name) || matches!(key, "isSSA" | "noVRegs") {
            properties.set(key, Yaml::plain(has(name)));
        }
    }
    let fixed_count = lines
        .iter()
        .filter(|line| line.text.starts_with("fi#-"))
        .count();
    let (mut constants, mut tables) = (Vec::new(), Vec::new());
    for line in lines {
        let understood = if let Some(object) = line.text.strip_prefix("fi#") {
            stack_object(reader, object, fixed_count)
        } else if let Some(text) = line.text.strip_prefix("cp#") {
            constant(text).map(|entry| constants.push(entry))
        } else if let Some(text) = line.text.strip_prefix("%jump-table.") {
            jump_tables(text, &mut tables)
        } else if let Some(list) = line.text.strip_prefix("Function Live Ins: ") {
            list.split(", ").try_for_each(|item| live_in(reader, item))
        } else {
            Some(())
        };
        understood
            .ok_or_else(|| ParseError::at_line(line.number, "this declaration is damaged"))?;
    }
    if !constants.is_empty() {
        properties.set("constants", Yaml::List(constants));
    }
    if !tables.is_empty() {
        let entries = ("entries".to_owned(), Yaml::List(tables));
        properties.set("jumpTable", Yaml::Map(Mapping(vec![entries])));
    }
    Ok(properties)
}

/// `3: id=1 size=8, align=8, fixed, at location [SP-16]`. Fixed objects count up to -1.
fn stack_object(reader: &mut Reader, text: &str, fixed_count: usize) -> Option<()> {
    let (index, mut rest) = text.split_once(": ")?;
    let index: i64 = index.parse().ok()?;
    let fixed = index < 0;
    let number = u32::try_from(index + if fixed { fixed_count as i64 } else { 0 }).ok()?;
    let mut fields = Mapping::default();
    if let Some(after) = rest.strip_prefix("id=") {
        let id;
        (id, rest) = after.split_once(' ')?;
        let name = match id {
            "1" => "sgpr-spill",
            "2" => "scalable-vector",
            "3" => "wasm-local",
            "4" => "scalable-predicate-vector",
            "255" => "noalloc",
            other => other,
        };
        fields.set("stack-id", Yaml::plain(name));
    }
    for item in rest.split(", ") {
        if let Some(size) = item.strip_prefix("size=") {
            fields.set("size", Yaml::plain(size));
        } else if let Some(alignment) = item.strip_prefix("align=") {
            fields.set("alignment", Yaml::plain(alignment));
        } else if let Some(place) = item.strip_prefix("at location [SP") {
            let offset = place.strip_suffix(']')?.trim_start_matches('+');
            fields.set(
                "offset",
                Yaml::plain(if offset.is_empty() { "0" } else { offset }),
            );
        } else if item == "variable sized" {
            fields.set("type", Yaml::plain("variable-sized"));
        } else if item == "dead" {
            return Some(());
        }
    }
    // To LLVM an offset of -1 also means "not placed", so it prints none.
    if fields.text("offset").is_none() {
        fields.set("offset", Yaml::plain("-1"));
    }
    let id = reader.function.stack.push(StackObject {
        fixed,
        number,
        fields,
    });
    reader
        .stack
        .insert((fixed, number), id)
        .is_none()
        .then_some(())
}

/// `0: 2.500000e+00, align=4`. The value lacks the type that MIR puts before it.
fn constant(text: &str) -> Option<Yaml> {
    let (id, rest) = text.split_once(": ")?;
    // A target's own kind of constant may end its line early.
    let (value, alignment) = rest.rsplit_once(", align=").unwrap_or((rest, ""));
    let mut fields = Mapping::default();
    fields.set("id", Yaml::plain(id));
    fields.set("value", Yaml::quoted(value));
    if !alignment.is_empty() {
        fields.set("alignment", Yaml::plain(alignment));
    }
    Some(Yaml::Map(fields))
}

/// `0: %bb.3 %bb.4`.
fn jump_tables(text: &str, tables: &mut Vec<Yaml>) -> Option<()> {
    let (id, blocks) = text.split_once(':')?;
    let mut fields = Mapping::default();
    fields.set("id", Yaml::plain(id));
    let blocks = blocks.split_whitespace().map(Yaml::quoted);
    fields.set("blocks", Yaml::List(blocks.collect()));
    tables.push(Yaml::Map(fields));
    Some(())
}

/// `$edi in %18`, or `$edi`.
fn live_in(reader: &mut Reader, text: &str) -> Option<()> {
    let (name, vreg) = match text.split_once(" in %") {
        Some((name, vreg)) => (name, Some(reader.vreg(vreg)?)),
        None => (text, None),
    };
    let reg = reader.phys_reg(name.strip_prefix('$')?).ok()?;
    reader.function.live_ins.push(FunctionLiveIn { reg, vreg });
    Some(())
}
