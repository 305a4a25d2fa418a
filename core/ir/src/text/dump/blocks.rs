//! Reads the blocks of a snapshot. Instructions are as in MIR, apart from a few operands.

use super::{Snapshot, inline_asm};
use crate::text::cursor::{Cursor, is_word};
use crate::text::documents::Piece;
use crate::text::reader::{Reader, take_exact};
use crate::{Block, BlockId, Function, Inst, ParseError};

/// What a compiler may print in the middle of a snapshot.
const DIAGNOSTICS: [&str; 3] = ["warning: ", "remark: ", "note: "];

/// A line that says something, without its margin and its slot index.
pub(super) struct Line<'a> {
    pub text: &'a str,
    pub number: usize,
    /// It starts further right than the snapshot's first line, as instructions do.
    is_indented: bool,
    has_slot_index: bool,
}

impl Line<'_> {
    pub fn is_label(&self) -> bool {
        self.text.starts_with("bb.")
    }

    fn error(&self, message: &str) -> ParseError {
        ParseError::at_line(self.number, message)
    }

    fn cursor<'a>(&self, text: &'a str) -> Cursor<'a> {
        Cursor::new(Piece {
            text,
            line: self.number,
        })
    }
}

pub(super) fn lines(snapshot: &Snapshot) -> Vec<Line<'_>> {
    let text = snapshot.text.as_str();
    let is_margin = |byte: &u8| matches!(byte, b' ' | b'\t' | b'>');
    let margin = text.bytes().take_while(is_margin).count();
    let mut lines = Vec::with_capacity(text.len() / 48);
    let mut start = 0;
    for (end, number) in memchr::memchr_iter(b'\n', text.as_bytes()).zip(snapshot.line..) {
        let whole = text[start..end].trim_ascii_end();
        start = end + 1;
        let indentation = whole.bytes().take_while(is_margin).count();
        let content = without_slot_index(&whole[indentation..]);
        if !content.is_empty() && !content.starts_with(';') {
            lines.push(Line {
                text: content,
                number,
                is_indented: indentation > margin,
                has_slot_index: indentation + content.len() < whole.len(),
            });
        }
    }
    lines
}

/// What follows `16B`.
fn without_slot_index(text: &str) -> &str {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    match text.as_bytes()[digits..] {
        [b'B' | b'e' | b'r' | b'd', b' ' | b'\t', ..] if digits > 0 => {
            text[digits + 1..].trim_ascii_start()
        }
        _ => text,
    }
}

/// `lines` start with a label, unless there are none.
pub(super) fn read(reader: &mut Reader, lines: &[Line<'_>]) -> Result<(), ParseError> {
    for line in lines.iter().filter(|line| line.is_label()) {
        let block = label(line.text).ok_or_else(|| line.error("this label is damaged"))?;
        let number = block.number;
        if reader
            .blocks
            .insert(number, reader.function.blocks.push(block))
            .is_some()
        {
            return Err(line.error("a block has this number already"));
        }
    }
    // A web page may have taken all indentation away.
    let has_indentation = lines.iter().any(|line| line.is_indented);
    for (index, lines) in lines.chunk_by(|_, next| !next.is_label()).enumerate() {
        let mut block = std::mem::take(&mut reader.function.blocks[BlockId::new(index)]);
        contents(reader, &mut block, &lines[1..], has_indentation)?;
        reader.function.blocks[BlockId::new(index)] = block;
    }
    Ok(())
}

/// `bb.3.for.body (landing-pad, align 16):`. The IR block's name has no quotes, whatever is in it.
fn label(text: &str) -> Option<Block> {
    let text = text.strip_prefix("bb.")?.strip_suffix(':')?;
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (number, rest) = text.split_at(digits);
    let bracketed = rest
        .strip_suffix(')')
        .and_then(|rest| rest.split_once(" ("));
    let (name, attributes) = bracketed.unwrap_or((rest, ""));
    let attributes = attributes.split(", ").filter(|item| !item.is_empty());
    Some(Block {
        number: number.parse().ok()?,
        ir_name: name
            .strip_prefix('.')
            .filter(|name| is_word(name))
            .map(str::to_owned),
        attributes: attributes.map(str::to_owned).collect(),
        lists_successors: true,
        ..Block::default()
    })
}

fn contents(
    reader: &mut Reader,
    block: &mut Block,
    lines: &[Line<'_>],
    has_indentation: bool,
) -> Result<(), ParseError> {
    let mut in_bundle = false;
    for line in lines {
        // Any word would pass for an opcode, and the rest of a wrapped line for an instruction.
        if has_indentation && !line.is_indented && !line.has_slot_index {
            if DIAGNOSTICS.iter().any(|kind| line.text.contains(kind)) {
                continue;
            }
            return Err(line.error("other text stands in the function, or a line was wrapped"));
        }
        if let Some(list) = line.text.strip_prefix("successors:") {
            reader.list(
                &mut line.cursor(list),
                &mut block.successors,
                Reader::successor,
            )?;
        } else if let Some(list) = line.text.strip_prefix("liveins:") {
            reader.list(&mut line.cursor(list), &mut block.live_ins, Reader::live_in)?;
        } else if line.text == "}" {
            in_bundle = false;
        } else {
            let inst = instruction(reader, line)?;
            reader.insts.push(Inst {
                bundled: in_bundle,
                ..inst
            });
            // The brace comes after the comment that holds the source line.
            in_bundle |= line.text.ends_with(" {");
        }
    }
    block.insts = take_exact(&mut reader.insts);
    Ok(())
}

fn instruction(reader: &mut Reader, line: &Line<'_>) -> Result<Inst, ParseError> {
    let as_in_mir = inline_asm::with_flag_words(line.text, reader.function.target());
    let mut cursor = line.cursor(as_in_mir.as_deref().unwrap_or(line.text));
    let mut inst = reader.instruction(&mut cursor)?;
    if !cursor.at_line_end() && !cursor.eat("{") {
        return Err(cursor.error("expected `,` or the end of the instruction"));
    }
    drop_implied_ties(&reader.function, &mut inst);
    Ok(inst)
}

/// A dump shows every tie. MIR shows them only if some are not the opcode's own.
fn drop_implied_ties(function: &Function, inst: &mut Inst) {
    if inst.regs().all(|reg| reg.tied_def.is_none()) {
        return;
    }
    let Some(info) = function.opcode_info(inst) else {
        return;
    };
    let is_implied = (0..inst.operands.len()).all(|index| {
        let by_opcode = info
            .operands
            .get(index)
            .and_then(|operand| operand.tied_def);
        let used = inst.reg(index).filter(|reg| reg.is_use());
        used.is_none_or(|reg| reg.tied_def == by_opcode)
    });
    if is_implied {
        inst.regs_mut().for_each(|reg| reg.tied_def = None);
    }
}
