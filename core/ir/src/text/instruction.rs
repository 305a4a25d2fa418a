//! Reads one instruction.

use std::sync::Arc;

use smallvec::SmallVec;

use super::ParseError;
use super::cursor::Cursor;
use super::declarations::{self, Reader, TOO_MANY_NAMES};
use crate::{Annotations, Inst, Operand, Reg, RegFlags, RegMask, RegOperand, SubRegIdx, VReg, op};

const OPERAND_STOPS: &[u8] = b",{";

/// What starts with `%` and is neither a register, a block, a stack object nor an index.
const TEXT_PREFIXES: [&str; 4] = ["%const.", "%jump-table.", "%ir.", "%ir-block."];

fn register_flag(word: &str) -> Option<RegFlags> {
    Some(match word {
        "implicit" => RegFlags::IMPLICIT,
        "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
        "def" => RegFlags::DEF,
        "dead" => RegFlags::DEAD,
        "killed" => RegFlags::KILLED,
        "undef" => RegFlags::UNDEF,
        "internal" => RegFlags::INTERNAL,
        "early-clobber" => RegFlags::EARLY_CLOBBER,
        "debug-use" => RegFlags::DEBUG,
        "renamable" => RegFlags::RENAMABLE,
        _ => return None,
    })
}

#[rustfmt::skip]
fn is_instruction_flag(word: &str) -> bool {
    matches!(
        word,
        "frame-setup" | "frame-destroy" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn"
            | "reassoc" | "nuw" | "nsw" | "exact" | "nofpexcept" | "fpexcept" | "nomerge"
            | "unpredictable" | "noconvergent" | "nneg" | "disjoint" | "nusw" | "samesign" | "inbounds"
    )
}

#[rustfmt::skip]
fn is_trailer(word: &str) -> bool {
    matches!(
        word,
        "pre-instr-symbol" | "post-instr-symbol" | "heap-alloc-marker" | "pcsections" | "mmra"
            | "cfi-type" | "deactivation-symbol" | "debug-instr-number" | "debug-location"
    )
}

fn starts_register(cursor: &Cursor<'_>) -> bool {
    match cursor.peek() {
        Some(b'$' | b'%') => true,
        Some(b'_' | b'a'..=b'z') => {
            let word = cursor.peek_word();
            word == "_" || register_flag(word).is_some()
        }
        _ => false,
    }
}

impl Reader {
    pub fn instruction(&mut self, cursor: &mut Cursor<'_>) -> Result<Inst, ParseError> {
        let mut operands = SmallVec::<[Operand; 16]>::new();
        let mut notes = Annotations::default();
        if starts_register(cursor) {
            loop {
                operands.push(self.register_operand(cursor, RegFlags::DEF)?.into());
                if !cursor.eat(",") {
                    break;
                }
            }
            cursor.expect("=")?;
        }
        let (start, name) = loop {
            let (start, word) = (*cursor, cursor.word());
            if !is_instruction_flag(word) {
                break (start, word);
            }
            notes.flags += if notes.flags.is_empty() { "" } else { " " };
            notes.flags += word;
        };
        if matches!(name, "successors" | "liveins") {
            return Err(start.error(format!(
                "`{name}:` must come before the block's instructions"
            )));
        }
        let is_keyword = name == "_" || name.starts_with("bb.") || register_flag(name).is_some();
        if is_keyword
            || !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        {
            return Err(start.error("expected an opcode"));
        }
        let opcode = self
            .function
            .names
            .intern_opcode(name)
            .ok_or_else(|| start.error(TOO_MANY_NAMES))?;

        // The operands of a CFI directive are one operand, commas and all.
        let mut directive = Vec::new();
        while !cursor.at_operands_end() {
            if cursor
                .peek()
                .is_some_and(|first| first.is_ascii_lowercase())
                && is_trailer(cursor.peek_word())
            {
                notes.trailers.push(text_operand(cursor)?.to_owned());
            } else if opcode == op::CFI_INSTRUCTION {
                directive.push(text_operand(cursor)?);
            } else {
                operands.push(self.operand(cursor)?);
            }
            if !cursor.eat(",") {
                break;
            }
        }
        if !directive.is_empty() {
            operands.push(Operand::Text(directive.join(", ").into()));
        }
        if cursor.eat("::") {
            notes.memory = cursor.balanced_text(b"{")?.to_owned();
        }
        let mut exact = Vec::with_capacity(operands.len());
        exact.extend(operands.drain(..));
        let mut inst = Inst::new(opcode, exact);
        move_implicit_operands_last(&mut inst);
        inst.notes = (notes != Annotations::default()).then(|| Arc::new(notes));
        Ok(inst)
    }

    fn operand(&mut self, cursor: &mut Cursor<'_>) -> Result<Operand, ParseError> {
        let start = *cursor;
        match cursor.peek() {
            Some(b'%') if cursor.starts_with("%bb.") => {
                return self.block_reference(cursor).map(Operand::Block);
            }
            Some(b'%') if cursor.eat("%stack.") => {
                return self.stack_reference(start, cursor, false);
            }
            Some(b'%') if cursor.eat("%fixed-stack.") => {
                return self.stack_reference(start, cursor, true);
            }
            Some(b'%') if cursor.eat("%subreg.") => {
                return self.sub_reg_index(cursor).map(Operand::SubRegIdx);
            }
            Some(b'%')
                if TEXT_PREFIXES
                    .iter()
                    .any(|prefix| cursor.starts_with(prefix)) => {}
            Some(b'-' | b'0'..=b'9') => {
                if let (Ok(value), true) = (cursor.word().parse(), cursor.at_operand_end()) {
                    return Ok(Operand::Imm(value));
                }
            }
            _ if starts_register(cursor) => {
                return self
                    .register_operand(cursor, RegFlags::empty())
                    .map(Operand::Reg);
            }
            Some(first) if first.is_ascii_alphabetic() => {
                if let Some(operand) = self.keyword_operand(cursor)? {
                    return Ok(operand);
                }
            }
            _ => {}
        }
        *cursor = start;
        Ok(Operand::Text(text_operand(cursor)?.into()))
    }

    /// A register mask or a flagged block; `None` for what is only text.
    fn keyword_operand(&mut self, cursor: &mut Cursor<'_>) -> Result<Option<Operand>, ParseError> {
        let start = *cursor;
        let word = cursor.word();
        if cursor.at_operand_end() {
            let mask = self
                .function
                .names
                .intern_mask(word)
                .ok_or_else(|| start.error(TOO_MANY_NAMES))?;
            return Ok(Some(RegMask::Named(mask).into()));
        }
        if word == "CustomRegMask" && cursor.eat("(") {
            let mut preserved = Vec::new();
            while !cursor.eat(")") {
                let at = *cursor;
                let reg = self.register(cursor)?.phys();
                preserved.push(reg.ok_or_else(|| at.error("expected a physical register"))?);
                cursor.eat(",");
            }
            return Ok(Some(RegMask::Custom(preserved.into()).into()));
        }
        if word == "target-flags" && cursor.eat("(") {
            let flags = cursor.balanced_text(b"")?;
            if cursor.eat(")") && cursor.starts_with("%bb.") {
                return Ok(Some(Operand::FlaggedBlock(
                    flags.into(),
                    self.block_reference(cursor)?,
                )));
            }
        }
        Ok(None)
    }

    fn stack_reference(
        &self,
        start: Cursor<'_>,
        cursor: &mut Cursor<'_>,
        fixed: bool,
    ) -> Result<Operand, ParseError> {
        let number = cursor.number()?;
        if cursor.eat(".") {
            cursor.word();
        }
        let key = if fixed { "fixedStack" } else { "stack" };
        let object = self
            .stack
            .get(&(fixed, number))
            .map(|&id| Operand::Stack(id));
        object.ok_or_else(|| start.error(format!("`{key}:` declares no object {number}")))
    }

    fn sub_reg_index(&mut self, cursor: &mut Cursor<'_>) -> Result<SubRegIdx, ParseError> {
        let start = *cursor;
        match cursor.word() {
            "" => Err(start.error("expected a sub-register index")),
            name => self
                .function
                .names
                .intern_sub_reg(name)
                .ok_or_else(|| start.error(TOO_MANY_NAMES)),
        }
    }

    fn register(&mut self, cursor: &mut Cursor<'_>) -> Result<Reg, ParseError> {
        let start = *cursor;
        let expected = || start.error("expected a register");
        if cursor.eat("%") {
            let label = declarations::label(cursor.register_name());
            let label =
                label.ok_or_else(|| start.error("expected a name or a 32-bit number after `%`"))?;
            Ok(self.vreg(label).into())
        } else if cursor.eat("$") {
            match cursor.register_name() {
                "" => Err(expected()),
                "noreg" => Ok(Reg::None),
                name => self
                    .phys_reg(name)
                    .map(Reg::Phys)
                    .map_err(|message| start.error(message)),
            }
        } else {
            (cursor.word() == "_")
                .then_some(Reg::None)
                .ok_or_else(expected)
        }
    }

    fn register_operand(
        &mut self,
        cursor: &mut Cursor<'_>,
        mut flags: RegFlags,
    ) -> Result<RegOperand, ParseError> {
        while cursor
            .peek()
            .is_some_and(|first| first.is_ascii_lowercase())
        {
            let start = *cursor;
            flags |= register_flag(cursor.word())
                .ok_or_else(|| start.error("expected a register or a flag"))?;
        }
        let mut operand = RegOperand::read(self.register(cursor)?).with(flags);
        let vreg = operand.reg.virt();
        let virtual_only = |at: &Cursor<'_>, what: &str| {
            vreg.ok_or_else(|| at.error(format!("only a virtual register can have {what}")))
        };
        if cursor.peek() == Some(b'.') {
            virtual_only(cursor, "a sub-register index")?;
            cursor.eat(".");
            operand.sub = Some(self.sub_reg_index(cursor)?);
        }
        if cursor.peek() == Some(b':') && !cursor.starts_with("::") {
            let vreg = virtual_only(cursor, "a class")?;
            cursor.eat(":");
            let start = *cursor;
            match cursor.word() {
                "" => return Err(start.error("expected a register class")),
                name => self
                    .set_class(vreg, name)
                    .map_err(|message| start.error(message))?,
            }
        }
        while cursor.eat("(") {
            if cursor.eat("tied-def") {
                operand.tied_def = Some(cursor.number()?);
            } else {
                self.generic_type(virtual_only(cursor, "a type")?, cursor)?;
            }
            cursor.expect(")")?;
        }
        Ok(operand)
    }

    fn generic_type(&mut self, vreg: VReg, cursor: &mut Cursor<'_>) -> Result<(), ParseError> {
        let start = *cursor;
        let ty = cursor.balanced_text(b"")?;
        if ty.is_empty() {
            return Err(start.error("expected a type"));
        }
        let known = self.function.vregs[vreg]
            .ty
            .get_or_insert_with(|| ty.into());
        if **known != *ty && known.replace(' ', "") != ty.replace(' ', "") {
            return Err(start.error(format!("the register already has the type `{known}`")));
        }
        Ok(())
    }
}

fn text_operand<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str, ParseError> {
    match cursor.balanced_text(OPERAND_STOPS)? {
        "" => Err(cursor.error("expected an operand")),
        text => Ok(text),
    }
}

/// llc does the same on reading, so positions here are the ones that opcode descriptions mean.
fn move_implicit_operands_last(inst: &mut Inst) {
    let implicit = |operand: &Operand| operand.as_reg().is_some_and(RegOperand::is_implicit);
    let positions_matter = |inst: &Inst| {
        matches!(inst.opcode, op::INLINEASM | op::INLINEASM_BR)
            || inst.regs().any(|reg| reg.tied_def.is_some())
    };
    if !inst.operands.is_sorted_by_key(implicit) && !positions_matter(inst) {
        inst.operands.sort_by_key(implicit);
    }
}
