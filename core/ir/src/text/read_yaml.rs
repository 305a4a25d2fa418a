//! Builds [`Yaml`] values from the events of a YAML parser.

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput};

use super::ParseError;
use super::documents::Piece;
use crate::{Mapping, Yaml};

const MAX_NESTING: usize = 64;

/// One of a function's keys.
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Yaml,
    /// If the value is a list, the line of each item.
    pub item_lines: Vec<usize>,
}

struct Events<'a> {
    parser: Parser<'a, StrInput<'a>>,
    first_line: usize,
    at: Marker,
    item_lines: Vec<usize>,
}

pub fn entries(piece: Piece<'_>) -> Result<Vec<Entry>, ParseError> {
    let parser = Parser::new_from_str(piece.text);
    let mut events = Events {
        parser,
        first_line: piece.line,
        at: Marker::new(0, 1, 0),
        item_lines: Vec::new(),
    };
    let mut entries = Vec::new();
    loop {
        match events.next()? {
            Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
            Event::StreamEnd => return Ok(entries),
            Event::MappingStart(..) => {
                while let Some(key) = events.key()? {
                    let line = events.line();
                    let first = events.next()?;
                    let value = events.value(first, 0)?;
                    entries.push(Entry {
                        key,
                        line,
                        value,
                        item_lines: std::mem::take(&mut events.item_lines),
                    });
                }
            }
            _ => {
                return Err(
                    events.error("expected the keys of a function, such as `name:` and `body:`")
                );
            }
        }
    }
}

impl<'a> Events<'a> {
    fn line(&self) -> usize {
        self.first_line + self.at.line().saturating_sub(1)
    }

    fn error(&self, message: &str) -> ParseError {
        ParseError {
            line: self.line(),
            column: self.at.col() + 1,
            message: message.to_owned(),
        }
    }

    fn next(&mut self) -> Result<Event<'a>, ParseError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.at = span.start;
                Ok(event)
            }
            Some(Err(error)) => {
                self.at = *error.marker();
                Err(self.error(&format!("invalid YAML: {}", error.info())))
            }
            None => Ok(Event::StreamEnd),
        }
    }

    /// The next key of a mapping, or `None` at its end.
    fn key(&mut self) -> Result<Option<String>, ParseError> {
        match self.next()? {
            Event::Scalar(key, ..) => Ok(Some(key.into_owned())),
            Event::MappingEnd => Ok(None),
            _ => Err(self.error("expected a key")),
        }
    }

    fn value(&mut self, first: Event<'a>, depth: usize) -> Result<Yaml, ParseError> {
        if depth > MAX_NESTING {
            return Err(self.error("YAML is nested deeper than the limit of 64 levels"));
        }
        match first {
            // The parser reports a missing value as `~`.
            Event::Scalar(text, ScalarStyle::Plain, ..) if text == "~" => Ok(Yaml::plain("")),
            Event::Scalar(text, style, ..) => Ok(Yaml::Scalar {
                text: text.into_owned(),
                quoted: style != ScalarStyle::Plain,
            }),
            Event::SequenceStart(..) => {
                let mut items = Vec::new();
                loop {
                    let event = self.next()?;
                    if matches!(event, Event::SequenceEnd) {
                        return Ok(Yaml::List(items));
                    }
                    if depth == 0 {
                        self.item_lines.push(self.line());
                    }
                    items.push(self.value(event, depth + 1)?);
                }
            }
            Event::MappingStart(..) => {
                let mut map = Mapping::default();
                while let Some(key) = self.key()? {
                    let first = self.next()?;
                    map.0.push((key, self.value(first, depth + 1)?));
                }
                Ok(Yaml::Map(map))
            }
            Event::Alias(_) => Err(self.error("MIR has no YAML aliases")),
            _ => Err(self.error("expected a value")),
        }
    }
}
