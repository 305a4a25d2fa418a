//! Splits a file into YAML documents, and each into its block scalar and its other keys.

use super::ParseError;

/// Whole lines of the file.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub text: &'a str,
    /// The number of its first line.
    pub line: usize,
}

#[derive(Default)]
pub struct Document<'a> {
    pub line: usize,
    pub comments: Vec<&'a str>,
    pub ir: Option<Piece<'a>>,
    /// The YAML before and after the body.
    pub keys: Vec<Piece<'a>>,
    pub body: Option<Piece<'a>>,
}

pub struct Documents<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

/// What follows a `---` or `...` that marks the edge of a document.
fn after_marker<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    line.strip_prefix(marker)
        .filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
}

/// What follows the anchors (`&name`) and standard tags (`!!str`) at the start of a value. llc ignores them.
pub fn without_properties(mut value: &str) -> &str {
    while value.starts_with('&') || value.starts_with("!!") {
        let ends = |letter: char| letter.is_ascii_whitespace() || ",[]{}".contains(letter);
        value = value
            .trim_start_matches(|letter| !ends(letter))
            .trim_start_matches([' ', '\t']);
    }
    value
}

/// Whether this is `|`, perhaps with a chomping sign, an indentation indicator or a comment.
fn opens_block_scalar(value: &str) -> bool {
    let is_indicator = |letter| matches!(letter, '-' | '+' | '1'..='9');
    let rest = without_properties(value.trim_start())
        .strip_prefix('|')
        .map(|rest| rest.trim_start_matches(is_indicator));
    rest.is_some_and(is_blank_or_comment)
}

fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_ascii_start().bytes().next(), None | Some(b'#'))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// Removes the indentation of a block scalar, the blanks at its line ends, and its YAML comments.
pub fn unindent(scalar: &str) -> String {
    let lines = || {
        scalar
            .lines()
            .map(str::trim_ascii_end)
            .filter(|line| !line.starts_with('#'))
    };
    let depth = lines().find(|line| !line.is_empty()).map_or(0, indent);
    let mut text = String::with_capacity(scalar.len());
    for line in lines().skip_while(|line| line.is_empty()) {
        text.push_str(&line[indent(line).min(depth)..]);
        text.push('\n');
    }
    text.truncate(text.trim_ascii_end().len());
    text.push('\n');
    text
}

impl<'a> Documents<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            offset: 0,
            line: 1,
        }
    }

    /// The next line without its trailing blanks, and where the one after it starts.
    #[inline]
    fn peek(&self) -> Option<(&'a str, usize)> {
        let rest = self
            .text
            .get(self.offset..)
            .filter(|rest| !rest.is_empty())?;
        let length =
            memchr::memchr(b'\n', rest.as_bytes()).map_or(rest.len(), |newline| newline + 1);
        Some((rest[..length].trim_ascii_end(), self.offset + length))
    }

    /// Takes lines while `wanted` holds, and notes the comments among them.
    fn take_while(
        &mut self,
        comments: &mut Vec<&'a str>,
        mut wanted: impl FnMut(&'a str) -> bool,
    ) -> Piece<'a> {
        let (start, line) = (self.offset, self.line);
        while let Some((text, next)) = self.peek() {
            if after_marker(text, "---").is_some()
                || after_marker(text, "...").is_some()
                || !wanted(text)
            {
                break;
            }
            if text.starts_with('#') {
                comments.push(text);
            }
            (self.offset, self.line) = (next, self.line + 1);
        }
        Piece {
            text: &self.text[start..self.offset],
            line,
        }
    }

    fn take_line(&mut self) -> &'a str {
        let (text, next) = self.peek().unwrap_or(("", self.offset));
        (self.offset, self.line) = (next, self.line + 1);
        text
    }

    fn block_scalar(&mut self, comments: &mut Vec<&'a str>, parent_indent: usize) -> Piece<'a> {
        self.take_while(comments, |line| {
            let start = line.as_bytes().get(..=parent_indent);
            start.is_some_and(|start| start.iter().all(u8::is_ascii_whitespace))
                || is_blank_or_comment(line)
        })
    }

    fn document(&mut self) -> Result<Document<'a>, ParseError> {
        let mut document = Document::default();
        let comments = &mut document.comments;
        let preamble = self.take_while(&mut Vec::new(), is_blank_or_comment);
        comments.extend(
            preamble
                .text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty()),
        );
        document.line = self.line;
        if let Some(header) = self.peek().and_then(|(line, _)| after_marker(line, "---")) {
            self.take_line();
            if opens_block_scalar(header) {
                document.ir = Some(self.block_scalar(comments, 0));
                self.end_document();
                return Ok(document);
            } else if !is_blank_or_comment(without_properties(header.trim_start())) {
                return Err(ParseError::at_line(
                    document.line,
                    "expected `---` or `--- |` on a line of its own",
                ));
            }
        }
        self.take_while(comments, is_blank_or_comment);
        let key_indent = self.peek().map_or(0, |(line, _)| indent(line));
        let body_value = |line: &'a str| {
            line.get(key_indent..)?
                .strip_prefix("body")?
                .trim_start()
                .strip_prefix(':')
        };
        let is_body = |line: &'a str| indent(line) == key_indent && body_value(line).is_some();
        let before = self.take_while(comments, |line| !is_body(line));
        document.keys.push(before);
        while let Some(mut value) = self.peek().and_then(|(line, _)| body_value(line)) {
            let line = self.line;
            self.take_line();
            if value.is_empty()
                && self
                    .peek()
                    .is_some_and(|(next, _)| opens_block_scalar(next))
            {
                value = self.take_line();
            }
            let body = self.block_scalar(comments, key_indent);
            let absent =
                matches!(value.trim(), "" | "''") && body.text.lines().all(is_blank_or_comment);
            if !opens_block_scalar(value) && !absent {
                return Err(ParseError::at_line(line, "expected `body: |`"));
            }
            // Up to release 14 a later `body:` replaces an earlier one; an empty one loses nothing.
            if document
                .body
                .replace(body)
                .is_some_and(|old| !old.text.lines().all(is_blank_or_comment))
            {
                let message = "the key `body` appears twice; is a `---` missing between functions?";
                return Err(ParseError::at_line(line, message));
            }
            document
                .keys
                .push(self.take_while(comments, |line| !is_body(line)));
        }
        document.keys.retain(|piece| !piece.text.is_empty());
        self.end_document();
        Ok(document)
    }

    fn end_document(&mut self) {
        if self
            .peek()
            .is_some_and(|(line, _)| after_marker(line, "...").is_some())
        {
            self.take_line();
        }
    }
}

impl<'a> Iterator for Documents<'a> {
    type Item = Result<Document<'a>, ParseError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.peek().is_some().then(|| self.document())
    }
}
