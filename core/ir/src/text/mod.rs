//! MIR text in and out, for any target and any release from 10 on.
//!
//! A file is YAML documents: perhaps embedded IR, then one per function. A function's body is a
//! block scalar with a syntax of its own. It is read in place, so that errors point into the file.

mod body;
mod cursor;
mod declarations;
mod documents;
mod instruction;
mod print;
mod print_yaml;
mod read_yaml;

use index_vec::IndexVec;

pub use print::Show;

use crate::{BlockId, InstRef, Module, Target};

/// Larger files are refused.
pub const MAX_FILE_BYTES: usize = 512 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    pub message: String,
}

impl ParseError {
    fn at_line(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            column: 1,
            message: message.into(),
        }
    }
}

/// The lines, counted from 1, that the parts of a function were read from.
#[derive(Clone, Debug, Default)]
pub struct SourceLines {
    pub function: usize,
    blocks: IndexVec<BlockId, (usize, Vec<usize>)>,
}

impl SourceLines {
    pub fn block(&self, block: BlockId) -> usize {
        self.blocks
            .get(block)
            .map_or(self.function, |(label, _)| *label)
    }

    pub fn inst(&self, at: InstRef) -> usize {
        let line = self
            .blocks
            .get(at.block)
            .and_then(|(_, insts)| insts.get(at.index));
        line.copied().unwrap_or_else(|| self.block(at.block))
    }
}

/// Reads a MIR file. Names that `target` lacks are kept as they are, not refused.
pub fn parse(text: &str, target: Option<&'static Target>) -> Result<Module, ParseError> {
    read(text, target, drop)
}

/// As [`parse`], with one [`SourceLines`] for each function.
pub fn parse_with_lines(
    text: &str,
    target: Option<&'static Target>,
) -> Result<(Module, Vec<SourceLines>), ParseError> {
    let mut lines = Vec::new();
    let module = read(text, target, |function| lines.push(function))?;
    Ok((module, lines))
}

fn read(
    text: &str,
    target: Option<&'static Target>,
    mut keep_lines: impl FnMut(SourceLines),
) -> Result<Module, ParseError> {
    if text.len() > MAX_FILE_BYTES {
        return Err(ParseError::at_line(
            1,
            "the file is larger than the limit of 512 MiB",
        ));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // Read as it is, such a file would be one comment line.
    if text
        .lines()
        .next()
        .is_some_and(|line| line.trim_end().contains('\r'))
    {
        let message = "the lines end in a lone carriage return; save the file with LF or CRLF";
        return Err(ParseError::at_line(1, message));
    }
    let mut module = Module::default();
    let mut read_all = || {
        for document in documents::Documents::new(text) {
            let document = document?;
            module
                .comments
                .extend(document.comments.iter().map(|&line| line.to_owned()));
            if let Some(ir) = document.ir {
                if module.ir.is_some() || !module.functions.is_empty() {
                    let message = "embedded IR must be the first document of the file";
                    return Err(ParseError::at_line(document.line, message));
                }
                module.ir = Some(documents::unindent(ir.text).into());
            } else if !document.keys.is_empty() || document.body.is_some() {
                let mut reader = declarations::read(&document, target)?;
                if let Some(body) = document.body {
                    reader.read_body(body)?;
                }
                let (function, lines) = reader.finish();
                module.functions.push(function);
                keep_lines(lines);
            }
        }
        Ok(())
    };
    read_all().map_err(|error| lookalike(text).unwrap_or(error))?;
    // A dump of functions without blocks is all comment lines.
    if let Some(error) = module
        .functions
        .is_empty()
        .then(|| lookalike(text))
        .flatten()
    {
        return Err(error);
    }
    Ok(module)
}

/// Names the things that people take for MIR.
fn lookalike(text: &str) -> Option<ParseError> {
    text.lines().enumerate().find_map(|(index, line)| {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
        let message = if starts(&[
            "# Machine code for function",
            "# *** IR Dump",
            "*** IR Dump",
        ]) {
            "this is a debug dump (-print-after-all), which is not MIR; \
             write MIR with `llc -stop-before=PASS -o FILE.mir`"
        } else if starts(&["```", "~~~"]) {
            "this is a Markdown code fence; keep only the text between the fences"
        } else if starts(&["define ", "source_filename = ", "target triple = "]) {
            "this is LLVM IR, not MIR; write MIR with `llc -stop-before=PASS -o FILE.mir`"
        } else {
            return None;
        };
        Some(ParseError::at_line(index + 1, message))
    })
}

/// The `target triple` of a file's embedded IR, or of an LLVM IR file.
pub fn embedded_triple(text: &str) -> Option<&str> {
    memchr::memmem::find_iter(text.as_bytes(), "target triple").find_map(|at| {
        let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = text[line_start..].lines().next()?.trim_start();
        let value = line
            .strip_prefix("target triple")?
            .trim_start()
            .strip_prefix('=')?;
        let (triple, _) = value.trim_start().strip_prefix('"')?.split_once('"')?;
        (!triple.is_empty()).then_some(triple)
    })
}
