//! The lines of one function, while it is written.
//!
//! The value that line N defines is named `%vN`. Lines without an effect are dropped at the end unless
//! something uses them, so a writer need not ask first whether a value is needed.

use std::fmt::{self, Write};

use super::Shared;
use crate::program::Platform;
use crate::program::types::Type;

const OPAQUE_POINTERS_SINCE: u32 = 15;

/// Prints as an argument does: the type, then the name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    pub ty: String,
    pub name: String,
}

impl Value {
    pub fn new(ty: impl ToString, name: impl ToString) -> Self {
        Self {
            ty: ty.to_string(),
            name: name.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.name)
    }
}

/// A pointer to bytes.
#[derive(Clone)]
pub struct Address {
    pub name: String,
    pub space: u32,
    pub alignment: usize,
}

pub fn pointer_type(platform: &Platform, pointee: &str, space: u32) -> String {
    match (platform.release >= OPAQUE_POINTERS_SINCE, space) {
        (true, 0) => "ptr".to_owned(),
        (true, _) => format!("ptr addrspace({space})"),
        (false, 0) => format!("{pointee}*"),
        (false, _) => format!("{pointee} addrspace({space})*"),
    }
}

struct Line {
    text: String,
    defines: bool,
    is_needed: bool,
}

pub struct Body<'a> {
    pub platform: &'a Platform,
    pub(super) shared: &'a mut Shared,
    lines: Vec<Line>,
}

impl<'a> Body<'a> {
    pub(super) fn new(platform: &'a Platform, shared: &'a mut Shared) -> Self {
        Self {
            platform,
            shared,
            lines: Vec::new(),
        }
    }

    fn push(&mut self, text: String, defines: bool, is_needed: bool) -> String {
        self.lines.push(Line {
            text,
            defines,
            is_needed,
        });
        format!("%v{}", self.lines.len() - 1)
    }

    /// An instruction without an effect.
    pub fn value(&mut self, ty: impl ToString, text: String) -> Value {
        Value::new(ty, self.push(text, true, false))
    }

    /// An instruction with an effect and a result.
    pub fn kept_value(&mut self, ty: impl ToString, text: String) -> Value {
        Value::new(ty, self.push(text, true, true))
    }

    /// An instruction without a result, or a label.
    pub fn line(&mut self, text: String) {
        self.push(text, false, true);
    }

    /// Adds to the line that defines `value`.
    pub(super) fn extend(&mut self, value: &str, text: &str) {
        let line = uses(value).next().expect("a line defines it");
        self.lines[line].text.push_str(text);
    }

    /// Declares the intrinsic `llvm.NAME` and calls it. One that gives `void` is taken to have an effect.
    pub fn call(&mut self, ty: impl ToString, name: &str, arguments: &[Value]) -> Value {
        let ty = ty.to_string();
        let types = list(arguments.iter().map(|argument| &argument.ty));
        self.shared
            .declarations
            .insert(format!("declare {ty} @llvm.{name}({types})"));
        let text = format!("call {ty} @llvm.{name}({})", list(arguments));
        let is_void = ty == "void";
        Value::new(ty, self.push(text, !is_void, is_void))
    }

    /// Calls an intrinsic that gives a structure, and takes that apart.
    pub fn call_for_fields(
        &mut self,
        fields: &[impl ToString],
        name: &str,
        arguments: &[Value],
    ) -> Vec<Value> {
        let whole = self.call(structure(fields), name, arguments);
        self.fields(&whole, fields)
    }

    pub fn fields(&mut self, whole: &Value, fields: &[impl ToString]) -> Vec<Value> {
        let field = |(at, ty): (usize, &_)| {
            self.value(
                ToString::to_string(ty),
                format!("extractvalue {whole}, {at}"),
            )
        };
        fields.iter().enumerate().map(field).collect()
    }

    /// `address` as a pointer to `pointee`, and how the names of intrinsics spell its type.
    pub fn pointer(&mut self, address: &Address, pointee: Type) -> (Value, String) {
        let space = address.space;
        let bytes = Value::new(pointer_type(self.platform, "i8", space), &address.name);
        let wanted = pointer_type(self.platform, &pointee.to_string(), space);
        if self.platform.release >= OPAQUE_POINTERS_SINCE {
            return (bytes, format!("p{space}"));
        }
        let suffix = format!("p{space}{}", pointee.suffix());
        if wanted == bytes.ty {
            return (bytes, suffix);
        }
        (
            self.value(&wanted, format!("bitcast {bytes} to {wanted}")),
            suffix,
        )
    }

    /// A fixed vector as the start of a scalable one with as many lanes in each granule.
    pub fn widen(&mut self, ty: Type, value: &Value) -> Value {
        let name = format!("{}.insert.nx{1}.{1}", self.subvector_prefix(), ty.suffix());
        let whole = ty.scalable();
        let arguments = [
            Value::new(&whole, "poison"),
            value.clone(),
            Value::new("i64", 0),
        ];
        self.call(whole, &name, &arguments)
    }

    /// The reverse of [`Self::widen`].
    pub fn narrow(&mut self, ty: Type, value: &Value) -> Value {
        let name = format!("{}.extract.{1}.nx{1}", self.subvector_prefix(), ty.suffix());
        self.call(ty, &name, &[value.clone(), Value::new("i64", 0)])
    }

    fn subvector_prefix(&self) -> &'static str {
        if self.platform.release >= 15 {
            "vector"
        } else {
            "experimental.vector"
        }
    }

    /// The lines that are needed, with their values numbered afresh.
    pub(super) fn finish(mut self) -> String {
        let mut pending: Vec<_> = (0..self.lines.len())
            .filter(|&at| self.lines[at].is_needed)
            .collect();
        while let Some(at) = pending.pop() {
            for used in uses(&self.lines[at].text).collect::<Vec<_>>() {
                if !std::mem::replace(&mut self.lines[used].is_needed, true) {
                    pending.push(used);
                }
            }
        }
        let mut count = 0;
        let number = |line: &Line| {
            count += usize::from(line.is_needed && line.defines);
            count
        };
        let numbers: Vec<_> = self.lines.iter().map(number).collect();
        let mut text = String::new();
        for (line, number) in self
            .lines
            .iter()
            .zip(&numbers)
            .filter(|(line, _)| line.is_needed)
        {
            if line.defines {
                let _ = write!(text, "  %v{number} = ");
            } else if !line.text.ends_with(':') {
                text.push_str("  ");
            }
            let mut pieces = line.text.split("%v");
            text.push_str(pieces.next().unwrap_or_default());
            for piece in pieces {
                let (used, rest) = leading_number(piece);
                let _ = write!(text, "%v{}{rest}", numbers[used]);
            }
            text.push('\n');
        }
        text
    }
}

/// The lines whose values `text` names.
fn uses(text: &str) -> impl Iterator<Item = usize> {
    text.split("%v")
        .skip(1)
        .map(|piece| leading_number(piece).0)
}

fn leading_number(text: &str) -> (usize, &str) {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let number = text[..text.len() - rest.len()].parse();
    (
        number.expect("only the names of values start with `%v`"),
        rest,
    )
}

pub fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let texts: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}

pub fn structure(fields: &[impl ToString]) -> String {
    format!("{{ {} }}", list(fields.iter().map(ToString::to_string)))
}
