//! Takes a dump apart, line by line, as it arrives.

use std::borrow::Cow;

use super::{Banner, Snapshot};
use crate::MAX_FILE_BYTES;

const HEADER: &[u8] = b"# Machine code for function ";
const END: &[u8] = b"# End machine code for function ";

/// How lines start that show a snapshot to have been cut short.
const INTERRUPTIONS: [&[u8]; 5] = [
    b"PLEASE submit",
    b"Stack dump:",
    b"LLVM ERROR",
    b"```",
    b"~~~",
];

/// How the lines of LLVM IR start, labels and indented lines aside.
#[rustfmt::skip]
const IR_STARTS: [&[u8]; 14] = [
    b";", b"}", b"@", b"%", b"!", b"$", b"^", b"define ", b"declare ", b"attributes #", b"target ",
    b"source_filename ", b"module asm ", b"uselistorder",
];

#[derive(Debug)]
pub enum Event<'a> {
    Snapshot(Snapshot),
    /// A line of LLVM IR, without its line end, and whether it is the first below its banner.
    Ir {
        line: &'a [u8],
        is_first: bool,
    },
    /// A line that is no part of a dump, with its line end: the compiler's own message.
    Other(&'a [u8]),
}

#[derive(Default)]
enum State {
    #[default]
    Outside,
    /// Only blank lines have followed the last snapshot.
    AfterSnapshot,
    /// Only blank lines have followed a banner.
    AfterBanner,
    InIr,
    /// The text of the snapshot is in [`Splitter::text`].
    InSnapshot(Snapshot),
}

#[derive(Default)]
pub struct Splitter {
    state: State,
    /// The start of a line whose end has not come yet.
    unfinished: Vec<u8>,
    text: Vec<u8>,
    lines: usize,
    /// The last banner, or what is left of one, while nothing that it could introduce has come.
    unanswered: Option<Banner>,
}

impl Splitter {
    pub fn push(&mut self, mut bytes: &[u8], sink: &mut impl FnMut(Event<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let line;
            (line, bytes) = bytes.split_at(end + 1);
            if self.unfinished.is_empty() {
                self.line(line, sink);
            } else {
                self.unfinished.extend_from_slice(line);
                self.finish_line(sink);
            }
        }
        self.unfinished.extend_from_slice(bytes);
        if self.unfinished.len() > MAX_FILE_BYTES {
            self.finish_line(sink);
        }
    }

    /// The dump is at its end.
    pub fn finish(mut self, sink: &mut impl FnMut(Event<'_>)) {
        if !self.unfinished.is_empty() {
            self.finish_line(sink);
        }
        self.end_snapshot(false, sink);
    }

    fn finish_line(&mut self, sink: &mut impl FnMut(Event<'_>)) {
        let line = std::mem::take(&mut self.unfinished);
        self.line(&line, sink);
    }

    fn line(&mut self, mut line: &[u8], sink: &mut impl FnMut(Event<'_>)) {
        if self.lines == 0 {
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        }
        self.lines += 1;
        let original = line;
        let line = &*plain(line);
        let content = content_of(line);
        if is_banner(content) {
            self.end_snapshot(false, sink);
            self.unanswered = Banner::read(&String::from_utf8_lossy(content));
            self.state = State::AfterBanner;
            return;
        }
        if let State::InSnapshot(_) = self.state {
            if content.starts_with(END) {
                return self.end_snapshot(true, sink);
            }
            let is_cut = content.starts_with(HEADER)
                || INTERRUPTIONS.iter().any(|start| content.starts_with(start))
                || self.text.len() > MAX_FILE_BYTES;
            if !is_cut {
                return self.text.extend_from_slice(line);
            }
            self.end_snapshot(false, sink);
        }
        let state = std::mem::take(&mut self.state);
        let is_first = matches!(state, State::AfterBanner);
        self.state = match state {
            State::AfterBanner | State::AfterSnapshot if content.is_empty() => state,
            State::AfterBanner | State::InIr
                if is_ir(line) && !(is_first && line[0].is_ascii_whitespace()) =>
            {
                self.unanswered = None;
                let line = original.trim_ascii_end();
                sink(Event::Ir { line, is_first });
                State::InIr
            }
            _ => match self.snapshot_at(content) {
                Some(snapshot) if content.starts_with(HEADER) => {
                    self.text.extend_from_slice(line);
                    State::InSnapshot(snapshot)
                }
                // Were it passed over, the next pass would answer for this one's changes.
                Some(headless) => {
                    sink(Event::Snapshot(headless));
                    State::AfterSnapshot
                }
                None => {
                    if memchr::memmem::find(content, b"IR Dump After").is_some() {
                        self.unanswered = Some(Banner::damaged());
                    }
                    sink(Event::Other(original));
                    State::Outside
                }
            },
        };
    }

    /// The snapshot that a header or an end line belongs to, if a banner came for it.
    fn snapshot_at(&mut self, content: &[u8]) -> Option<Snapshot> {
        let name = match content.strip_prefix(HEADER) {
            Some(rest) => &rest[..memchr::memrchr(b':', rest).unwrap_or(rest.len())],
            None => content.strip_prefix(END)?.strip_suffix(b".")?,
        };
        Some(Snapshot {
            banner: self.unanswered.take()?,
            function: String::from_utf8_lossy(name).into_owned(),
            line: self.lines,
            text: String::new(),
            is_whole: false,
        })
    }

    fn end_snapshot(&mut self, is_whole: bool, sink: &mut impl FnMut(Event<'_>)) {
        if let State::InSnapshot(snapshot) = std::mem::take(&mut self.state) {
            // The lossy conversion is much the slower on text that needs none.
            let text = String::from_utf8(self.text.clone())
                .unwrap_or_else(|_| String::from_utf8_lossy(&self.text).into_owned());
            self.text.clear();
            self.state = State::AfterSnapshot;
            sink(Event::Snapshot(Snapshot {
                text,
                is_whole,
                ..snapshot
            }));
        }
    }
}

/// A line without the blanks around it, or the marks of a quotation.
fn content_of(line: &[u8]) -> &[u8] {
    let margin = line
        .iter()
        .take_while(|byte| matches!(byte, b' ' | b'\t' | b'>'));
    line[margin.count()..].trim_ascii_end()
}

/// Also the lines that say that a pass changed nothing, or deleted a function.
fn is_banner(content: &[u8]) -> bool {
    match content {
        [b'#' | b';', b' ', rest @ ..] | rest => rest.starts_with(b"*** IR "),
    }
}

/// A line without the colours of a terminal, and with blanks for a web page's no-break spaces.
fn plain(line: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr2(0x1b, 0xa0, line).is_none() {
        return line.into();
    }
    let (mut rest, mut plain) = (line, Vec::with_capacity(line.len()));
    loop {
        rest = match rest {
            [] => return plain.into(),
            [0x1b, b'[', code @ ..] => {
                let is_parameter = |byte: &&u8| byte.is_ascii_digit() || **byte == b';';
                let after = &code[code.iter().take_while(is_parameter).count()..];
                after.strip_prefix(b"m").unwrap_or(after)
            }
            [0xc2, 0xa0, rest @ ..] => {
                plain.push(b' ');
                rest
            }
            [byte, rest @ ..] => {
                plain.push(*byte);
                rest
            }
        };
    }
}

/// Nothing marks the end of dumped IR, so a message is known by not looking like it.
fn is_ir(line: &[u8]) -> bool {
    let is_label = || {
        let code = line.split(|&byte| byte == b';').next().unwrap_or(line);
        let name = code.trim_ascii_end().strip_suffix(b":");
        line.starts_with(b"\"")
            || name.is_some_and(|name| !name.contains(&b' ') && !name.contains(&b':'))
    };
    line.first().is_none_or(u8::is_ascii_whitespace)
        || IR_STARTS.iter().any(|start| line.starts_with(start))
        || is_label()
        || line.starts_with(b"Printing <null>")
}
