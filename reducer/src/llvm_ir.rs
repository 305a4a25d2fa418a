//! The embedded LLVM IR as a list of top-level entities.
//!
//! This is no IR parser. It knows where an entity ends, what it defines and which names it
//! mentions, and those have been spelt the same in every release.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use mirfuzz_ir::Module;

use crate::references::for_each_text;
use crate::syntax::{is_name_char, unquoted};

const KEYWORDS: [&str; 7] = [
    "define ",
    "declare ",
    "attributes ",
    "target ",
    "source_filename",
    "module ",
    "uselistorder",
];

/// A name with its sigil and without quotes or escapes: `@f`, `%struct.s`, `!7`, `#0` or `$comdat`.
pub(crate) type Symbol = String;

/// One definition, declaration or directive, without comments.
#[derive(Clone)]
pub(crate) struct Entity(pub String);

impl Entity {
    pub fn is_definition(&self) -> bool {
        self.0.starts_with("define ")
    }

    pub fn is_function(&self) -> bool {
        self.is_definition() || self.0.starts_with("declare ")
    }

    pub fn is_triple(&self) -> bool {
        self.0.starts_with("target triple")
    }

    /// What it defines, and where. Directives and named metadata define nothing that others can mention.
    pub fn name(&self) -> Option<(Range<usize>, Symbol)> {
        let mut symbols = symbols(&self.0);
        if self.is_function() {
            symbols.find(|(_, symbol)| symbol.starts_with('@'))
        } else {
            symbols
                .next()
                .filter(|(at, _)| at.start == 0 || self.0.starts_with("attributes "))
        }
    }

    pub fn symbol(&self) -> Option<Symbol> {
        self.name().map(|(_, symbol)| symbol)
    }

    /// The text before the last pair of outermost braces, and the text between them.
    pub fn head_and_body(&self) -> Option<(&str, &str)> {
        let braces =
            unquoted(&self.0).filter(|&(_, character, depth)| character == '{' && depth == 0);
        let (open, ..) = braces.last()?;
        Some((
            self.0[..open].trim_end(),
            self.0[open + 1..].strip_suffix('}')?,
        ))
    }

    /// A function's head as the text before its name, the name, the parameters in their brackets, and the rest.
    pub fn signature(&self) -> Option<[&str; 4]> {
        let ((head, _), (name, _)) = (self.head_and_body()?, self.name()?);
        let after_name = head.get(name.end..)?;
        let (close, ..) =
            unquoted(after_name).find(|&(_, character, depth)| character == ')' && depth == 0)?;
        let (parameters, rest) = after_name.split_at(close + 1);
        Some([&head[..name.start], &head[name], parameters, rest])
    }

    /// A definition whose body does nothing.
    pub fn stub(head: &str) -> Self {
        Self(format!("{head} {{\n  unreachable\n}}"))
    }

    fn mentions(&self) -> Vec<Symbol> {
        let mut mentions: Vec<_> = symbols(&self.0).map(|(_, symbol)| symbol).collect();
        // A bare `comdat` stands for the one that has the global's own name.
        if self.0.contains(" comdat") {
            mentions.extend(self.symbol().map(|own| format!("${}", &own[1..])));
        }
        mentions
    }
}

pub(crate) fn entities(ir: &str) -> Vec<Entity> {
    let mut entities: Vec<Entity> = Vec::new();
    let mut open_brackets = 0_usize;
    for line in ir.lines() {
        let comment = unquoted(line).find(|&(_, character, _)| character == ';');
        let line = line[..comment.map_or(line.len(), |(offset, ..)| offset)].trim_end();
        let words = line.trim_start();
        let starts_entity = words.starts_with(['@', '%', '!', '$'])
            || KEYWORDS.iter().any(|keyword| words.starts_with(keyword));
        match entities.last_mut() {
            _ if words.is_empty() => {}
            Some(last) if open_brackets > 0 || !starts_entity => last.0.extend(["\n", line]),
            _ => entities.push(Entity(words.to_owned())),
        }
        for (_, character, _) in unquoted(line) {
            match character {
                '(' | '[' | '{' => open_brackets += 1,
                ')' | ']' | '}' => open_brackets = open_brackets.saturating_sub(1),
                _ => {}
            }
        }
    }
    entities
}

/// Makes `entities` the module's IR, less those that nothing leads to.
pub(crate) fn store(module: &mut Module, entities: &[Entity]) {
    let mut by_symbol = BTreeMap::new();
    let mut pending = Vec::new();
    for (position, entity) in entities.iter().enumerate() {
        match entity.symbol() {
            Some(symbol) => drop(by_symbol.insert(symbol, position)),
            None => pending.push(position),
        }
    }
    let roots = mentioned_by_mir(module)
        .into_iter()
        .chain(function_symbols(module));
    pending.extend(roots.filter_map(|symbol| by_symbol.get(&symbol)));
    let mut kept = BTreeSet::new();
    while let Some(position) = pending.pop() {
        if kept.insert(position) {
            pending.extend(
                entities[position]
                    .mentions()
                    .iter()
                    .filter_map(|symbol| by_symbol.get(symbol)),
            );
        }
    }
    let lines = kept
        .into_iter()
        .flat_map(|position| [entities[position].0.as_str(), "\n"]);
    module.ir = Some(lines.collect::<String>().into());
}

pub(crate) fn function_symbols(module: &Module) -> BTreeSet<Symbol> {
    module
        .functions
        .iter()
        .map(|function| format!("@{}", function.name))
        .collect()
}

/// The symbols in the text of the machine functions. Those with `%` and `$` are mostly not the IR's.
pub(crate) fn mentioned_by_mir(module: &Module) -> BTreeSet<Symbol> {
    let mut mentioned = BTreeSet::new();
    for function in &module.functions {
        for_each_text(function, &mut |text| {
            mentioned.extend(symbols(text).map(|(_, symbol)| symbol))
        });
    }
    mentioned
}

fn symbols(text: &str) -> impl Iterator<Item = (Range<usize>, Symbol)> + '_ {
    let mut taken = 0;
    unquoted(text).filter_map(move |(start, sigil, _)| {
        if start < taken || !matches!(sigil, '@' | '%' | '!' | '#' | '$') {
            return None;
        }
        let rest = &text[start + 1..];
        let numbered = matches!(sigil, '!' | '#');
        let (length, name) = match rest.strip_prefix('"') {
            Some(quoted) if !numbered => {
                let name = &quoted[..quoted.find('"')?];
                (name.len() + 2, unescape(name))
            }
            _ => {
                let belongs = |next: char| {
                    if numbered {
                        next.is_ascii_digit()
                    } else {
                        is_name_char(next)
                    }
                };
                let length = rest.len() - rest.trim_start_matches(belongs).len();
                (length, rest[..length].to_owned())
            }
        };
        taken = start + 1 + length;
        (length > 0).then(|| (start..taken, format!("{sigil}{name}")))
    })
}

/// Reads the `\XX` escapes of a quoted name.
fn unescape(name: &str) -> String {
    let mut pieces = name.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'\\'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
