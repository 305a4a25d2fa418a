//! Reads the blocks of a function's body.

use super::ParseError;
use super::cursor::Cursor;
use super::documents::Piece;
use super::reader::{Reader, take_exact};
use crate::{Block, BlockId, Inst, LaneMask, LiveIn, Successor};

/// llc scales the weights to a whole after each `successors:` line, which shows if another follows.
fn share_out(successors: &mut [Successor]) {
    const WHOLE: u64 = 1 << 31;
    let given = |successor: &Successor| u64::from(successor.weight.unwrap_or(0));
    let (sum, count) = (successors.iter().map(given).sum(), successors.len() as u64);
    for successor in successors {
        let (part, all) = if sum == 0 {
            (1, count)
        } else {
            (given(successor), sum)
        };
        successor.weight = Some(((part * WHOLE + all / 2) / all) as u32);
    }
}

impl Reader {
    pub fn read_body(&mut self, body: Piece<'_>) -> Result<(), ParseError> {
        self.number_blocks(body.text);
        let mut cursor = Cursor::new(body);
        while cursor.skip_empty_lines() {
            let line = cursor.line;
            let mut block = self.label(&mut cursor)?;
            self.block_lists(&mut cursor, &mut block)?;
            let first = self.lines.insts.len();
            block.insts = self.instructions(&mut cursor)?;
            let inst_lines = first..first + block.insts.len();
            self.function.blocks.push(block);
            self.lines.blocks.push((line, inst_lines));
        }
        if self.blocks.len() != self.function.blocks.len() {
            return Err(ParseError::at_line(
                body.line,
                "a block label stands inside a comment",
            ));
        }
        for id in self.function.blocks.indices() {
            if !self.function.blocks[id].lists_successors {
                let inferred = self.function.inferred_successors(id);
                self.function.blocks[id].successors =
                    inferred.into_iter().map(Successor::from).collect();
            }
        }
        Ok(())
    }

    /// Gives each label its id ahead of time, for the branches that come before it.
    fn number_blocks(&mut self, body: &str) {
        let starts_line = |&at: &usize| {
            let mut before = body.as_bytes()[..at].iter().rev();
            let stop = before.find(|&&byte| byte == b'\n' || !byte.is_ascii_whitespace());
            matches!(stop, None | Some(b'\n'))
        };
        // Dots are rare, and one byte is quicker to find than three.
        let dots = memchr::memchr_iter(b'.', body.as_bytes());
        let labels = dots.filter_map(|dot| Some(body[..dot].strip_suffix("bb")?.len()));
        for at in labels.filter(starts_line) {
            let label = &body[at + "bb.".len()..];
            let digits = label.bytes().take_while(u8::is_ascii_digit).count();
            if let Ok(number) = label[..digits].parse() {
                let id = BlockId::new(self.blocks.len());
                self.blocks.entry(number).or_insert(id);
            }
        }
        self.function.blocks.reserve(self.blocks.len());
        self.lines.blocks.reserve(self.blocks.len());
    }

    fn label(&mut self, cursor: &mut Cursor<'_>) -> Result<Block, ParseError> {
        let start = *cursor;
        if !cursor.eat("bb.") {
            return Err(cursor.error("expected a block label, such as `bb.0:`"));
        }
        let mut block = Block {
            number: cursor.number()?,
            ..Block::default()
        };
        if self.blocks.get(&block.number) != Some(&self.function.blocks.next_idx()) {
            return Err(start.error(format!(
                "bb.{} is defined twice, or does not start its line",
                block.number
            )));
        }
        if cursor.eat(".") {
            block.ir_name = Some(cursor.word().to_owned()).filter(|name| !name.is_empty());
        }
        if cursor.eat("(") {
            while !cursor.eat(")") {
                match cursor.balanced_text(b",")? {
                    "" => return Err(cursor.error("expected a block attribute or `)`")),
                    attribute => block.attributes.push(attribute.to_owned()),
                }
                cursor.eat(",");
            }
        }
        cursor.expect(":")?;
        Ok(block)
    }

    /// `%bb.N`, perhaps with the IR block's name.
    pub fn block_reference(&self, cursor: &mut Cursor<'_>) -> Result<BlockId, ParseError> {
        let start = *cursor;
        cursor.expect("%bb.")?;
        let number = cursor.number()?;
        if cursor.eat(".") {
            cursor.word();
        }
        let block = self.blocks.get(&number).copied();
        block.ok_or_else(|| start.error(format!("there is no block bb.{number}")))
    }

    /// The `successors:` and `liveins:` lines; each may come more than once.
    fn block_lists(
        &mut self,
        cursor: &mut Cursor<'_>,
        block: &mut Block,
    ) -> Result<(), ParseError> {
        while cursor.skip_empty_lines() && matches!(cursor.peek_word(), "successors" | "liveins") {
            let successors = cursor.word() == "successors";
            if successors && std::mem::replace(&mut block.lists_successors, true) {
                share_out(&mut block.successors);
            }
            cursor.expect(":")?;
            if successors {
                self.list(cursor, &mut block.successors, Self::successor)?;
            } else {
                self.list(cursor, &mut block.live_ins, Self::live_in)?;
            }
        }
        Ok(())
    }

    /// Adds the items from here to the end of the line.
    pub fn list<T>(
        &mut self,
        cursor: &mut Cursor<'_>,
        items: &mut Vec<T>,
        item: fn(&mut Self, &mut Cursor<'_>) -> Result<T, ParseError>,
    ) -> Result<(), ParseError> {
        while !cursor.at_line_end() {
            items.push(item(self, cursor)?);
            if !cursor.at_line_end() {
                cursor.expect(",")?;
            }
        }
        Ok(())
    }

    pub fn successor(&mut self, cursor: &mut Cursor<'_>) -> Result<Successor, ParseError> {
        let mut successor = Successor::from(self.block_reference(cursor)?);
        if cursor.eat("(") {
            successor.weight = Some(cursor.number()?);
            cursor.expect(")")?;
        }
        Ok(successor)
    }

    pub fn live_in(&mut self, cursor: &mut Cursor<'_>) -> Result<LiveIn, ParseError> {
        let start = *cursor;
        let name = if cursor.eat("$") {
            cursor.register_name()
        } else {
            ""
        };
        if name.is_empty() {
            return Err(start.error("expected a physical register"));
        }
        let reg = self
            .phys_reg(name)
            .map_err(|message| start.error(message))?;
        let lanes = if cursor.eat(":") {
            LaneMask(cursor.number()?)
        } else {
            LaneMask::ALL
        };
        Ok(LiveIn { reg, lanes })
    }

    /// Reads up to the next label.
    fn instructions(&mut self, cursor: &mut Cursor<'_>) -> Result<Vec<Inst>, ParseError> {
        let mut open_bundle = None;
        while cursor.skip_empty_lines() && !cursor.starts_with("bb.") {
            let start = *cursor;
            if cursor.eat("}") {
                open_bundle
                    .take()
                    .ok_or_else(|| start.error("this `}` closes no bundle"))?;
                continue;
            }
            let mut inst = self.instruction(cursor)?;
            inst.bundled = open_bundle.is_some();
            self.insts.push(inst);
            self.lines.insts.push(start.line);
            let brace = *cursor;
            if cursor.eat("{") {
                if open_bundle.replace(brace).is_some() {
                    return Err(brace.error("bundles do not nest"));
                }
            } else if !cursor.at_line_end() && cursor.peek() != Some(b'}') {
                return Err(cursor.error("expected `,` or the end of the instruction"));
            }
        }
        match open_bundle {
            Some(brace) => Err(brace.error("this bundle is never closed")),
            None => Ok(take_exact(&mut self.insts)),
        }
    }
}
