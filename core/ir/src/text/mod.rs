//! MIR text in and out, for any target and any release from 10 on.
//!
//! A file is YAML documents: perhaps embedded IR, then one per function. A function's body is a
//! block scalar with a syntax of its own. It is read in place, so that errors point into the file.

mod body;
mod byte_set;
mod cursor;
mod declarations;
mod documents;
pub mod dump;
mod instruction;
mod numbered_indexes;
mod print;
mod print_yaml;
mod read_yaml;
mod reader;

use std::ops::Range;

use index_vec::IndexVec;

pub use print::Show;

use crate::{BlockId, Function, InstRef, Module, Target};
use documents::{Document, Documents};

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
    /// The line of each label, and the block's part of `insts`.
    blocks: IndexVec<BlockId, (usize, Range<usize>)>,
    insts: Vec<usize>,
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
            .and_then(|(_, insts)| self.insts[insts.clone()].get(at.index));
        line.copied().unwrap_or_else(|| self.block(at.block))
    }
}

/// Reads a MIR file. Names that `target` lacks are kept as they are, not refused.
pub fn parse(text: &str, target: Option<&'static Target>) -> Result<Module, ParseError> {
    let (mut module, functions) = split(text, target)?;
    let functions = functions.iter().map(FunctionText::parse);
    module.functions = functions.collect::<Result<_, _>>()?;
    Ok(module)
}

/// As [`parse`], with one [`SourceLines`] for each function.
pub fn parse_with_lines(
    text: &str,
    target: Option<&'static Target>,
) -> Result<(Module, Vec<SourceLines>), ParseError> {
    let (mut module, functions) = split(text, target)?;
    let functions = functions.iter().map(FunctionText::parse_with_lines);
    let lines;
    (module.functions, lines) = functions.collect::<Result<_, _>>()?;
    Ok((module, lines))
}

/// A function that has been found in its file, and not yet read.
pub struct FunctionText<'a> {
    file: &'a str,
    document: Document<'a>,
    target: Option<&'static Target>,
}

impl FunctionText<'_> {
    pub fn parse(&self) -> Result<Function, ParseError> {
        Ok(self.parse_with_lines()?.0)
    }

    fn parse_with_lines(&self) -> Result<(Function, SourceLines), ParseError> {
        reader::read(&self.document, self.target)
            .map_err(|error| lookalike(self.file).unwrap_or(error))
    }
}

/// The first half of [`parse`]: a module without functions, and their texts, which need not be
/// read in order or held all at once.
pub fn split<'a>(
    text: &'a str,
    target: Option<&'static Target>,
) -> Result<(Module, Vec<FunctionText<'a>>), ParseError> {
    let file = checked(text)?;
    let mut module = Module::default();
    let mut functions = Vec::new();
    let outcome = Documents::new(file).try_for_each(|document| {
        let document = document?;
        // Comments are printed first, where a carriage return would pass for a line end.
        let without_returns = |line: &&str| line.trim_end().replace('\r', " ");
        let comments = document.comments.iter().map(without_returns);
        module.comments.extend(comments);
        if let Some(ir) = document.ir {
            if module.ir.is_some() || !functions.is_empty() {
                let message = "embedded IR must be the first document of the file";
                return Err(ParseError::at_line(document.line, message));
            }
            module.ir = Some(documents::unindent(ir.text).into());
        } else if !document.keys.is_empty() || document.body.is_some() {
            functions.push(FunctionText {
                file,
                document,
                target,
            });
        }
        Ok(())
    });
    if let Err(error) = outcome {
        // The error to report is the first in the file.
        for function in &functions {
            function.parse()?;
        }
        return Err(lookalike(file).unwrap_or(error));
    }
    // A dump of functions without blocks is all comment lines.
    if functions.is_empty()
        && let Some(error) = lookalike(file)
    {
        return Err(error);
    }
    Ok((module, functions))
}

/// The text without a byte order mark, unless its size or its line ends rule it out.
fn checked(text: &str) -> Result<&str, ParseError> {
    if text.len() > MAX_FILE_BYTES {
        let message = "the file is larger than the limit of 512 MiB";
        return Err(ParseError::at_line(1, message));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // Read as it is, such a file would be one comment line.
    let first_line = text.lines().next().unwrap_or_default();
    if first_line.trim_end().contains('\r') {
        let message = "the lines end in a lone carriage return; save the file with LF or CRLF";
        return Err(ParseError::at_line(1, message));
    }
    Ok(text)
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
             judge it with `mirfuzz audit`, or write MIR with `llc -stop-before=PASS -o FILE.mir`"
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
