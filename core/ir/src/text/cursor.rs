//! A position in a function's body, and the tokens there.
//!
//! Every method that consumes a token also skips the blanks and comments after it.

use super::ParseError;
use super::byte_set::{BLANKS, ByteSet};
use super::documents::Piece;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    pub line: usize,
}

const REGISTER_BYTES: ByteSet = ByteSet::ALPHANUMERIC.and(b"_-$").and_non_ascii();
const WORD_BYTES: ByteSet = REGISTER_BYTES.and(b".");
/// Every byte that [`Cursor::balanced_text`] looks at, its stops among them.
const PUNCTUATION: ByteSet = ByteSet::of(b"\n;/:,\"`!(){}");

pub fn is_register_name(text: &str) -> bool {
    !text.is_empty() && REGISTER_BYTES.holds_all(text)
}

pub fn is_word(text: &str) -> bool {
    !text.is_empty() && WORD_BYTES.holds_all(text)
}

impl<'a> Cursor<'a> {
    pub fn new(piece: Piece<'a>) -> Self {
        let mut cursor = Self {
            text: piece.text,
            offset: 0,
            line: piece.line,
        };
        cursor.skip_blanks();
        cursor
    }

    #[cold]
    pub fn error(self, message: impl Into<String>) -> ParseError {
        let before = &self.text[..self.offset];
        let column = before
            .chars()
            .rev()
            .take_while(|&letter| letter != '\n')
            .count()
            + 1;
        ParseError {
            line: self.line,
            column,
            message: message.into(),
        }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    #[inline]
    pub fn starts_with(&self, prefix: &str) -> bool {
        self.rest().starts_with(prefix.as_bytes())
    }

    #[inline]
    pub fn at_lowercase(&self) -> bool {
        matches!(self.peek(), Some(b'a'..=b'z'))
    }

    #[inline]
    pub fn at_line_end(&self) -> bool {
        matches!(self.peek(), None | Some(b'\n'))
    }

    /// Whether nothing more of an instruction's operand list follows.
    #[inline]
    pub fn at_operands_end(&self) -> bool {
        matches!(self.peek(), None | Some(b'\n' | b'{' | b'}')) || self.starts_with("::")
    }

    #[inline]
    pub fn at_operand_end(&self) -> bool {
        self.peek() == Some(b',') || self.at_operands_end()
    }

    fn skip_line(&mut self) {
        self.offset += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    #[inline(always)]
    fn skip_blanks(&mut self) {
        // Nearly every token is followed by one space or none.
        self.offset += usize::from(self.peek() == Some(b' '));
        if matches!(self.peek(), Some(b' ' | b'\t' | b'\r' | b';' | b'/')) {
            self.skip_more_blanks();
        }
    }

    fn skip_more_blanks(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t' | b'\r') => self.offset += 1,
                Some(b';') => self.skip_line(),
                Some(b'/') if self.skip_inline_comment() => {}
                _ => return,
            }
        }
    }

    fn skip_inline_comment(&mut self) -> bool {
        let Some(inside) = self.rest().strip_prefix(b"/*") else {
            return false;
        };
        let Some(length) = memchr::memmem::find(inside, b"*/") else {
            return false;
        };
        self.line += memchr::memchr_iter(b'\n', &inside[..length]).count();
        self.offset += length + 4;
        true
    }

    /// Moves to the next token, over line ends. False at the end of the body.
    pub fn skip_empty_lines(&mut self) -> bool {
        loop {
            match self.peek() {
                Some(b'\n') => {
                    self.line += 1;
                    self.offset += 1;
                    self.offset += BLANKS.run_in(self.rest());
                    self.skip_blanks();
                }
                Some(b'#') => self.skip_line(),
                next => return next.is_some(),
            }
        }
    }

    #[inline(always)]
    fn advance(&mut self, length: usize) -> &'a str {
        let token = &self.text[self.offset..self.offset + length];
        self.offset += length;
        self.skip_blanks();
        token
    }

    #[inline(always)]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.starts_with(token);
        if found {
            self.offset += token.len();
            self.skip_blanks();
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, token: &str) -> Result<(), ParseError> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.error(format!("expected `{token}`")))
        }
    }

    #[inline]
    fn run_of(&self, bytes: &ByteSet) -> usize {
        bytes.run_in(self.rest())
    }

    /// The identifier or keyword here, which may be empty.
    #[inline]
    pub fn peek_word(&self) -> &'a str {
        &self.text[self.offset..self.offset + self.run_of(&WORD_BYTES)]
    }

    #[inline]
    pub fn word(&mut self) -> &'a str {
        self.advance(self.run_of(&WORD_BYTES))
    }

    /// Consumes the word here if `meaning` knows it.
    #[inline(always)]
    pub fn eat_word<T>(&mut self, meaning: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let found = meaning(word)?;
        self.offset += word.len();
        self.skip_blanks();
        Some(found)
    }

    /// As [`Self::word`], but it stops at a dot.
    #[inline]
    pub fn register_name(&mut self) -> &'a str {
        self.advance(self.run_of(&REGISTER_BYTES))
    }

    /// The text before the next `byte`, or all that is left.
    pub fn up_to(&mut self, byte: u8) -> &'a str {
        self.advance(memchr::memchr(byte, self.rest()).unwrap_or(self.rest().len()))
    }

    /// A decimal or `0x` number.
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T, ParseError> {
        let start = *self;
        let digits = self.advance(self.run_of(&ByteSet::ALPHANUMERIC));
        let value = match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16),
            None => digits.parse(),
        };
        let bits = size_of::<T>() * 8;
        let value = value.ok().and_then(|value| T::try_from(value).ok());
        value.ok_or_else(|| start.error(format!("expected a number of at most {bits} bits")))
    }

    /// Text that is kept as it is: up to a line end, or one of `stops` outside brackets and quotes.
    pub fn balanced_text(&mut self, stops: &[u8]) -> Result<&'a str, ParseError> {
        debug_assert!(stops.iter().all(|&stop| PUNCTUATION.contains(stop)));
        let rest = self.rest();
        let (mut length, mut depth) = (0, 0usize);
        while let Some(&byte) = rest.get(length) {
            if !PUNCTUATION.contains(byte) {
                length += 1;
                continue;
            }
            let next = rest.get(length + 1).copied();
            match byte {
                b'\n' | b';' => break,
                b'/' if depth == 0 && next == Some(b'*') => break,
                b':' if depth == 0 && next == Some(b':') => break,
                _ if depth == 0 && stops.contains(&byte) => break,
                b'"' | b'`' => match memchr::memchr2(byte, b'\n', &rest[length + 1..]) {
                    Some(end) if rest[length + 1 + end] == byte => length += end + 1,
                    _ => {
                        return Err(Self {
                            offset: self.offset + length,
                            ..*self
                        }
                        .error("this quote is never closed"));
                    }
                },
                b'!' if next == Some(b'{') => (length, depth) = (length + 1, depth + 1),
                b'(' | b'{' => depth += 1,
                b')' | b'}' if depth == 0 => break,
                b')' | b'}' => depth -= 1,
                _ => {}
            }
            length += 1;
        }
        if depth > 0 {
            return Err(self.error("a bracket here is never closed"));
        }
        Ok(self.advance(length).trim_ascii_end())
    }
}
