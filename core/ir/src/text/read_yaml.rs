//! Reads the YAML around a function's body.
//!
//! llc writes and reads things that no conforming YAML parser takes: `- item` lists inside `{ }`,
//! tabs as indentation, and continuation lines at any indentation. Hence a reader of our own.

use rustc_hash::FxHashSet;

use super::ParseError;
use super::byte_set::{BLANKS, ByteSet};
use super::documents::{Piece, unindent, without_properties};
use crate::{Mapping, Yaml};

const MAX_NESTING: usize = 64;

/// The bytes at which a scalar may end, or at least needs a closer look.
const PLAIN_STOPS: ByteSet = ByteSet::of(b"\n#:,[]{}");
const QUOTED_STOPS: ByteSet = ByteSet::of(b"\n'\"\\");

/// One of a function's keys.
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Yaml,
    /// If the value is a list, the line of each item.
    pub item_lines: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Place {
    offset: usize,
    line: usize,
    line_start: usize,
}

struct Scanner<'a> {
    text: &'a str,
    at: Place,
    depth: usize,
    item_lines: Vec<usize>,
}

pub fn entries(piece: Piece<'_>) -> Result<Vec<Entry>, ParseError> {
    let at = Place {
        offset: 0,
        line: piece.line,
        line_start: 0,
    };
    let mut scanner = Scanner {
        text: piece.text,
        at,
        depth: 0,
        item_lines: Vec::new(),
    };
    let mut entries = Vec::new();
    scanner.skip_space();
    let column = scanner.column();
    while scanner.peek().is_some() {
        let line = scanner.at.line;
        let (key, value) = scanner.block_entry(column)?;
        entries.push(Entry {
            key,
            line,
            value,
            item_lines: std::mem::take(&mut scanner.item_lines),
        });
    }
    Ok(entries)
}

/// Keeps the last item of each key, as llc does up to release 16. Later ones refuse a repeated key.
pub fn keep_last<T>(items: &mut Vec<T>, key: impl Fn(&T) -> &String) {
    const FEW: usize = 16;
    let is_new = |index: usize| {
        items[..index]
            .iter()
            .all(|earlier| key(earlier) != key(&items[index]))
    };
    if items.len() <= FEW && (0..items.len()).all(is_new) {
        return;
    }
    let mut seen = FxHashSet::default();
    let mut is_last: Vec<_> = items
        .iter()
        .rev()
        .map(|item| seen.insert(key(item)))
        .collect();
    items.retain(|_| is_last.pop() == Some(true));
}

fn mapping(mut fields: Vec<(String, Yaml)>) -> Yaml {
    keep_last(&mut fields, |(key, _)| key);
    Yaml::Map(Mapping(fields))
}

impl<'a> Scanner<'a> {
    #[cold]
    fn error(&self, message: &str) -> ParseError {
        let column = self.text[self.at.line_start..self.at.offset]
            .chars()
            .count()
            + 1;
        ParseError {
            line: self.at.line,
            column,
            message: message.to_owned(),
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at.offset..]
    }

    /// Quicker than [`Self::rest`], which checks that it starts at a character.
    fn rest_bytes(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at.offset..]
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at.offset).copied()
    }

    fn column(&self) -> usize {
        self.at.offset - self.at.line_start
    }

    fn next_char(&mut self) -> Option<char> {
        let letter = self.rest().chars().next()?;
        self.at.offset += letter.len_utf8();
        if letter == '\n' {
            (self.at.line, self.at.line_start) = (self.at.line + 1, self.at.offset);
        }
        Some(letter)
    }

    fn skip_line(&mut self) {
        self.at.offset += self.rest().find('\n').unwrap_or(self.rest().len());
        self.next_char();
    }

    /// Blanks, line ends and comments.
    #[inline]
    fn skip_space(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t' | b'\r') => self.at.offset += BLANKS.run_in(self.rest_bytes()),
                Some(b'\n') => {
                    self.at.offset += 1;
                    (self.at.line, self.at.line_start) = (self.at.line + 1, self.at.offset);
                }
                Some(b'#') => self.skip_line(),
                _ => return,
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.at.offset += 1;
            self.skip_space();
        }
        found
    }

    #[inline]
    fn skip_properties(&mut self) {
        if matches!(self.peek(), Some(b'&' | b'!')) {
            self.at.offset = self.text.len() - without_properties(self.rest()).len();
            self.skip_space();
        }
    }

    fn at_dash(&self) -> bool {
        matches!(
            self.rest_bytes(),
            [b'-'] | [b'-', b' ' | b'\t' | b'\r' | b'\n', ..]
        )
    }

    fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        if self.depth == MAX_NESTING {
            return Err(self.error("YAML is nested deeper than the limit of 64 levels"));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    fn note_item(&mut self) {
        if self.depth == 1 {
            self.item_lines.push(self.at.line);
        }
    }

    /// `key: value`, where the key must stand at `column`.
    fn block_entry(&mut self, column: usize) -> Result<(String, Yaml), ParseError> {
        if self.column() != column {
            return Err(self.error("unexpected text; check the indentation"));
        }
        let start = self.at;
        let key = self.scalar(false)?.0;
        if self.at.line != start.line || !self.eat(b':') {
            self.at = start;
            return Err(self.error("expected `key: value`"));
        }
        self.skip_properties();
        let is_inside = self.column() > column || (self.column() == column && self.at_dash());
        let value = match self.peek() {
            Some(b'|') => self.block_scalar(column),
            Some(_) if self.at.line == start.line => self.inline_value(false)?,
            Some(_) if is_inside => self.block_value()?,
            _ => Yaml::plain(""),
        };
        Ok((key, value))
    }

    /// A value that starts its line, or follows a dash.
    fn block_value(&mut self) -> Result<Yaml, ParseError> {
        self.skip_properties();
        let (start, column) = (self.at, self.column());
        if self.at_dash() {
            return self.dashed_list(Self::block_value);
        }
        let value = self.inline_value(false)?;
        if value.as_text().is_none() || self.peek() != Some(b':') {
            return Ok(value);
        }
        self.at = start;
        self.nested(|scanner| {
            let mut fields = Vec::new();
            while scanner.peek().is_some() && scanner.column() >= column {
                fields.push(scanner.block_entry(column)?);
            }
            Ok(mapping(fields))
        })
    }

    fn dashed_list(
        &mut self,
        item: fn(&mut Self) -> Result<Yaml, ParseError>,
    ) -> Result<Yaml, ParseError> {
        let column = self.column();
        self.nested(|scanner| {
            let mut items = Vec::new();
            while scanner.at_dash() && scanner.column() == column {
                scanner.note_item();
                scanner.eat(b'-');
                items.push(item(scanner)?);
            }
            Ok(Yaml::List(items))
        })
    }

    fn block_scalar(&mut self, column: usize) -> Yaml {
        self.skip_line();
        let start = self.at.offset;
        let is_inside = |line: &str| {
            line.bytes()
                .take(column + 1)
                .all(|byte| byte.is_ascii_whitespace())
        };
        while self.rest().lines().next().is_some_and(is_inside) {
            self.skip_line();
        }
        let text = unindent(&self.text[start..self.at.offset]);
        self.skip_space();
        Yaml::quoted(text)
    }

    fn inline_value(&mut self, in_brackets: bool) -> Result<Yaml, ParseError> {
        self.skip_properties();
        match self.peek() {
            Some(b'*') => Err(self.error("llc reads no YAML alias; write the value out")),
            Some(b'[') => {
                let items = self.bracketed(b']', |scanner| {
                    scanner.note_item();
                    scanner.inline_value(true)
                });
                items.map(Yaml::List)
            }
            Some(b'{') => {
                let fields = self.bracketed(b'}', |scanner| {
                    let key = scanner.scalar(true)?.0;
                    let value = if scanner.eat(b':') {
                        scanner.inline_value(true)?
                    } else {
                        Yaml::plain("")
                    };
                    Ok((key, value))
                });
                fields.map(mapping)
            }
            Some(b'-') if self.at_dash() => self.dashed_list(|scanner| scanner.inline_value(true)),
            _ => self
                .scalar(in_brackets)
                .map(|(text, quoted)| Yaml::Scalar { text, quoted }),
        }
    }

    fn bracketed<T>(
        &mut self,
        close: u8,
        item: fn(&mut Self) -> Result<T, ParseError>,
    ) -> Result<Vec<T>, ParseError> {
        self.next_char();
        self.skip_space();
        self.nested(|scanner| {
            let mut items = Vec::new();
            while !scanner.eat(close) {
                items.push(item(scanner)?);
                if !scanner.eat(b',') && scanner.peek() != Some(close) {
                    return Err(scanner.error(&format!("expected `,` or `{}`", char::from(close))));
                }
            }
            Ok(items)
        })
    }

    /// The text, and whether it was in quotes.
    #[inline(always)]
    fn scalar(&mut self, in_brackets: bool) -> Result<(String, bool), ParseError> {
        let scalar = match self.peek() {
            Some(quote @ (b'\'' | b'"')) => (self.quoted(quote.into())?, true),
            _ => (self.plain(in_brackets).to_owned(), false),
        };
        self.skip_space();
        Ok(scalar)
    }

    #[inline]
    fn plain(&mut self, in_brackets: bool) -> &'a str {
        let rest = self.rest();
        let is_bracket = |byte: u8| in_brackets && matches!(byte, b',' | b'[' | b']' | b'{' | b'}');
        let mut length = 0;
        loop {
            length += PLAIN_STOPS.gap_in(&rest.as_bytes()[length..]);
            let ends = match rest.as_bytes()[length..] {
                [] | [b'\n', ..] | [b':'] => true,
                [b'#', ..] => rest[..length].ends_with([' ', '\t']),
                [b':', next, ..] => next.is_ascii_whitespace() || is_bracket(next),
                [byte, ..] => is_bracket(byte),
            };
            if ends {
                break;
            }
            length += 1;
        }
        self.at.offset += length;
        rest[..length].trim_ascii_end()
    }

    fn quoted(&mut self, quote: char) -> Result<String, ParseError> {
        let start = self.at;
        let mut text = String::new();
        self.next_char();
        loop {
            let length = QUOTED_STOPS.gap_in(self.rest_bytes());
            text.push_str(&self.rest()[..length]);
            self.at.offset += length;
            let Some(letter) = self.next_char() else {
                break;
            };
            match letter {
                '\'' if quote == '\'' && self.peek() == Some(b'\'') => {
                    text.extend(self.next_char())
                }
                '\\' if quote == '"' => text.push(self.escape()?),
                '\n' => {
                    text.truncate(text.trim_ascii_end().len());
                    text.push(' ');
                    self.at.offset += self
                        .rest()
                        .bytes()
                        .take_while(|byte| matches!(byte, b' ' | b'\t'))
                        .count();
                }
                _ if letter == quote => return Ok(text),
                _ => text.push(letter),
            }
        }
        self.at = start;
        Err(self.error("this quote is never closed"))
    }

    fn escape(&mut self) -> Result<char, ParseError> {
        let digits = match self.next_char() {
            Some('x') => 2,
            Some('u') => 4,
            Some('U') => 8,
            Some('n') => return Ok('\n'),
            Some('r') => return Ok('\r'),
            Some('t') => return Ok('\t'),
            Some('0') => return Ok('\0'),
            Some(letter @ ('"' | '\\' | '/' | ' ')) => return Ok(letter),
            _ => return Err(self.error("unknown escape")),
        };
        let code = self
            .rest()
            .get(..digits)
            .and_then(|hex| u32::from_str_radix(hex, 16).ok());
        let letter = code
            .and_then(char::from_u32)
            .ok_or_else(|| self.error("expected a character code"))?;
        self.at.offset += digits;
        Ok(letter)
    }
}
