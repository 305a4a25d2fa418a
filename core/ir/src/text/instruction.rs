//! Reads one instruction.

use std::sync::Arc;

use super::ParseError;
use super::cursor::Cursor;
use super::reader::{Reader, TOO_MANY_NAMES, take_exact};
use crate::{
    Annotations, Inst, Opcode, Operand, Reg, RegFlags, RegMask, RegOperand, SubRegIdx, VReg, Yaml,
    op,
};

const OPERAND_STOPS: &[u8] = b",{";

/// What starts with `%` and is no register.
#[rustfmt::skip]
const OTHER_PREFIXES: [&str; 8] = [
    "%bb.", "%stack.", "%fixed-stack.", "%subreg.", "%const.", "%jump-table.", "%ir.", "%ir-block.",
];

#[inline(always)]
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

/// Consumes the flags here, if any.
#[inline]
fn register_flags(cursor: &mut Cursor<'_>) -> RegFlags {
    let mut flags = RegFlags::empty();
    while cursor.at_lowercase()
        && let Some(flag) = cursor.eat_word(register_flag)
    {
        flags |= flag;
    }
    flags
}

#[inline]
fn at_register(cursor: &Cursor<'_>) -> bool {
    match cursor.peek() {
        Some(b'$' | b'%') => true,
        Some(b'_') => cursor.peek_word() == "_",
        _ => false,
    }
}

#[inline]
fn at_register_operand(cursor: &Cursor<'_>) -> bool {
    match cursor.rest() {
        [b'%', b'a'..=b'z', ..] => !OTHER_PREFIXES
            .iter()
            .any(|prefix| cursor.starts_with(prefix)),
        _ => at_register(cursor),
    }
}

impl Reader {
    pub fn instruction(&mut self, cursor: &mut Cursor<'_>) -> Result<Inst, ParseError> {
        self.defs(cursor)?;
        let mut notes = None;
        while cursor.at_lowercase() && is_instruction_flag(cursor.peek_word()) {
            let Annotations { flags, .. } = notes.get_or_insert_default();
            *flags += if flags.is_empty() { "" } else { " " };
            *flags += cursor.word();
        }
        let opcode = self.opcode(cursor)?;

        // The operands of a CFI directive are one operand, commas and all.
        let is_directive = opcode == op::CFI_INSTRUCTION;
        let mut directive = Vec::new();
        while !cursor.at_operands_end() {
            let flags = if is_directive {
                RegFlags::empty()
            } else {
                register_flags(cursor)
            };
            if !flags.is_empty() || (!is_directive && at_register_operand(cursor)) {
                self.push_register(cursor, flags)?;
            } else if cursor.at_lowercase() && is_trailer(cursor.peek_word()) {
                let trailer = text_operand(cursor)?.to_owned();
                notes.get_or_insert_default().trailers.push(trailer);
            } else if is_directive {
                directive.push(text_operand(cursor)?);
            } else {
                let operand = self.other_operand(cursor)?;
                self.operands.push(operand);
            }
            if !cursor.eat(",") {
                break;
            }
        }
        if !directive.is_empty() {
            self.operands
                .push(Operand::Text(directive.join(", ").into()));
        }
        if cursor.eat("::") {
            match cursor.balanced_text(b"{")? {
                "" => {}
                memory => notes.get_or_insert_default().memory = memory.to_owned(),
            }
        }
        let mut inst = Inst::new(opcode, take_exact(&mut self.operands));
        move_implicit_operands_last(&mut inst);
        inst.notes = notes.map(Arc::new);
        Ok(inst)
    }

    /// The operands before the opcode, and their `=`.
    fn defs(&mut self, cursor: &mut Cursor<'_>) -> Result<(), ParseError> {
        let mut flags = register_flags(cursor);
        if flags.is_empty() && !at_register(cursor) {
            return Ok(());
        }
        loop {
            self.push_register(cursor, flags | RegFlags::DEF)?;
            if !cursor.eat(",") {
                return cursor.expect("=");
            }
            flags = register_flags(cursor);
        }
    }

    fn opcode(&mut self, cursor: &mut Cursor<'_>) -> Result<Opcode, ParseError> {
        let (start, name) = (*cursor, cursor.word());
        if matches!(name, "successors" | "liveins") {
            return Err(start.error(format!(
                "`{name}:` must come before the block's instructions"
            )));
        }
        let is_opcode = match start.peek() {
            Some(b'A'..=b'Z') => true,
            Some(b'a'..=b'z') => !name.starts_with("bb.") && register_flag(name).is_none(),
            Some(b'_') => name != "_",
            _ => false,
        };
        if !is_opcode {
            return Err(start.error("expected an opcode"));
        }
        let opcode = self.function.names.intern_opcode(name);
        opcode.ok_or_else(|| start.error(TOO_MANY_NAMES))
    }

    /// An operand that is no register.
    fn other_operand(&mut self, cursor: &mut Cursor<'_>) -> Result<Operand, ParseError> {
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
            Some(b'<') if self.is_dump() && cursor.eat("<regmask") => {
                let list = cursor.up_to(b'>');
                cursor.expect(">")?;
                let masks = self.masks.get_or_insert_default();
                let mask = masks.listed(list, &mut self.function);
                return mask
                    .map(Operand::from)
                    .ok_or_else(|| start.error(TOO_MANY_NAMES));
            }
            Some(b'-' | b'0'..=b'9') => {
                if let (Ok(value), true) = (cursor.word().parse(), cursor.at_operand_end()) {
                    return Ok(Operand::Imm(value));
                }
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
        &mut self,
        start: Cursor<'_>,
        cursor: &mut Cursor<'_>,
        fixed: bool,
    ) -> Result<Operand, ParseError> {
        let number = cursor.number()?;
        let name = match (cursor.eat("."), self.is_dump()) {
            (false, _) => "",
            (true, false) => cursor.word(),
            // A dump puts no quotes round a name.
            (true, true) => cursor.balanced_text(OPERAND_STOPS)?,
        };
        let key = if fixed { "fixedStack" } else { "stack" };
        let id = self.stack.get(&(fixed, number)).copied();
        let id = id.ok_or_else(|| start.error(format!("`{key}:` declares no object {number}")))?;
        // Nor does it give the name anywhere else.
        if self.is_dump() && !name.is_empty() {
            self.function.stack[id]
                .fields
                .set("name", Yaml::plain(name));
        }
        Ok(Operand::Stack(id))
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

    #[inline(always)]
    fn register(&mut self, cursor: &mut Cursor<'_>) -> Result<Reg, ParseError> {
        let start = *cursor;
        let expected = || start.error("expected a register");
        if cursor.eat("%") {
            let vreg = self.vreg(cursor.register_name()).map(Reg::Virt);
            vreg.ok_or_else(|| start.error("expected a name or a 32-bit number after `%`"))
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

    /// Reads what follows [`register_flags`], and adds it to the instruction's operands.
    fn push_register(
        &mut self,
        cursor: &mut Cursor<'_>,
        flags: RegFlags,
    ) -> Result<(), ParseError> {
        if cursor.at_lowercase() {
            return Err(cursor.error("expected a register or a flag"));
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
        self.operands.push(operand.into());
        Ok(())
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
    let positions_matter = |inst: &Inst| {
        matches!(inst.opcode, op::INLINEASM | op::INLINEASM_BR)
            || inst.regs().any(|reg| reg.tied_def.is_some())
    };
    if !inst.operands.is_sorted_by_key(Operand::is_implicit) && !positions_matter(inst) {
        inst.operands.sort_by_key(Operand::is_implicit);
    }
}
