//! Reads a function's YAML keys.

use std::sync::Arc;

use super::ParseError;
use super::documents::Document;
use super::read_yaml::{self, Entry};
use super::reader::Reader;
use crate::{FunctionLiveIn, Mapping, StackObject, Yaml};

pub fn read(reader: &mut Reader, document: &Document<'_>) -> Result<(), ParseError> {
    let mut entries = Vec::new();
    for &piece in &document.keys {
        entries.append(&mut read_yaml::entries(piece)?);
    }
    let mut names = entries.iter().filter(|entry| entry.key == "name");
    let Some(name) = names.next() else {
        return Err(ParseError::at_line(
            document.line,
            "the function has no `name:`",
        ));
    };
    // To keep only the later of two names would lose a function.
    if let Some(again) = names.find(|again| again.value != name.value) {
        let message = "the key `name` appears twice; is a `---` missing between functions?";
        return Err(ParseError::at_line(again.line, message));
    }
    read_yaml::keep_last(&mut entries, |entry| &entry.key);
    // llc numbers the declared registers first, wherever the key stands.
    entries.sort_by_key(|entry| entry.key != "registers");
    let mut properties = Mapping::default();
    for entry in entries {
        let line = entry.line;
        let expected = |what: &str| ParseError::at_line(line, format!("expected {what}"));
        match entry.key.as_str() {
            "name" => {
                reader.function.name = entry
                    .value
                    .as_text()
                    .ok_or_else(|| expected("a name"))?
                    .to_owned()
            }
            "tracksRegLiveness" => {
                let flag = entry.value.as_text().and_then(boolean);
                reader.function.tracks_liveness = flag.ok_or_else(|| expected("true or false"))?;
            }
            "registers" => each_item(entry, |item| reader.declare_vreg(item))?,
            "liveins" => each_item(entry, |item| reader.declare_live_in(&item))?,
            "stack" => each_item(entry, |item| reader.declare_stack_object(false, item))?,
            "fixedStack" => each_item(entry, |item| reader.declare_stack_object(true, item))?,
            _ => properties.0.push((entry.key, entry.value)),
        }
    }
    reader.function.properties = Arc::new(properties);
    Ok(())
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

fn each_item(
    entry: Entry,
    mut declare: impl FnMut(Mapping) -> Result<(), String>,
) -> Result<(), ParseError> {
    let items = match entry.value {
        Yaml::List(items) => items,
        Yaml::Scalar { text, .. } if text.is_empty() => Vec::new(),
        _ => {
            return Err(ParseError::at_line(
                entry.line,
                format!("`{}` must be a list", entry.key),
            ));
        }
    };
    items
        .into_iter()
        .zip(entry.item_lines)
        .try_for_each(|(item, line)| {
            match item {
                Yaml::Map(fields) => declare(fields),
                _ => Err("expected `{ key: value, ... }`".to_owned()),
            }
            .map_err(|message| ParseError::at_line(line, message))
        })
}

fn take_id(fields: &mut Mapping) -> Result<u32, String> {
    let id = fields
        .remove("id")
        .and_then(|id| id.as_text()?.parse().ok());
    id.ok_or_else(|| "expected an `id` from 0 to 4294967295".to_owned())
}

impl Reader {
    fn declare_vreg(&mut self, mut fields: Mapping) -> Result<(), String> {
        let id = take_id(&mut fields)?;
        let vreg = self.numbered_vreg(id);
        if self.function.vregs[vreg].declaration.is_some() {
            return Err(format!("%{id} is declared twice"));
        }
        let class = fields.remove("class");
        let class = class
            .as_ref()
            .and_then(Yaml::as_text)
            .filter(|name| super::cursor::is_word(name));
        self.set_class(vreg, class.ok_or("expected a `class`")?)?;
        fields
            .0
            .retain(|(_, value)| value.as_text() != Some("") && value.as_list() != Some(&[]));
        fields.0.shrink_to_fit();
        self.function.vregs[vreg].declaration = Some(fields);
        Ok(())
    }

    fn declare_live_in(&mut self, fields: &Mapping) -> Result<(), String> {
        let name = fields.text("reg").and_then(|reg| reg.strip_prefix('$'));
        let name = name.filter(|name| super::cursor::is_register_name(name));
        let reg = self.phys_reg(name.ok_or("expected `reg: '$name'`")?)?;
        let vreg = match fields.text("virtual-reg").unwrap_or("") {
            "" => None,
            text => {
                let vreg = text.strip_prefix('%').and_then(|name| self.vreg(name));
                Some(vreg.ok_or("expected `virtual-reg: '%N'`")?)
            }
        };
        self.function.live_ins.push(FunctionLiveIn { reg, vreg });
        Ok(())
    }

    fn declare_stack_object(&mut self, fixed: bool, mut fields: Mapping) -> Result<(), String> {
        let number = take_id(&mut fields)?;
        let id = self.function.stack.push(StackObject {
            fixed,
            number,
            fields,
        });
        match self.stack.insert((fixed, number), id) {
            Some(_) => Err(format!("stack object {number} is declared twice")),
            None => Ok(()),
        }
    }
}
