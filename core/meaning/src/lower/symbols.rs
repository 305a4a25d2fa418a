//! Operands that are not registers: what they are known by, and their values as addresses.

use mirfuzz_ir::{Mapping, Operand, Reg, RegMask, Yaml};

use super::Lowerer;
use super::fields::{Fields, repeated};
use super::pool::first_bytes;
use crate::frame::Location;
use crate::program::{Cell, Home, Symbol, SymbolKind, UNDEFINED, fingerprint, mix};

/// Stands for the caller's frame, on a target without a stack pointer.
const INCOMING: u64 = u64::MAX - 1;
const MAX_CONSTANT_BYTES: usize = 1 << 12;

impl Lowerer<'_> {
    fn pool_entry(&self, id: &str) -> Option<&Mapping> {
        let pool = self.function.properties.get("constants")?.as_list()?;
        let mut entries = pool.iter().filter_map(Yaml::as_map);
        entries.find(|entry| entry.text("id") == Some(id))
    }

    /// Part of a constant whose bits are plain to see.
    pub(super) fn pooled_constant(
        &mut self,
        operand: &Operand,
        offset: i64,
        bits: u32,
    ) -> Option<Fields> {
        let Operand::Text(text) = operand else {
            return None;
        };
        let value = self
            .pool_entry(text.strip_prefix("%const.")?)?
            .text("value")?;
        let start = usize::try_from(offset)
            .ok()
            .filter(|&it| it < MAX_CONSTANT_BYTES)?;
        let bytes = first_bytes(value, start + bits as usize / 8)?;
        let mut fields = Fields::new();
        let runs = bytes[start..].chunk_by(|a, b| a.is_some() == b.is_some());
        for word in runs.flat_map(|run| run.chunks(8)) {
            let size = 8 * word.len() as u32;
            let number = word
                .iter()
                .rev()
                .try_fold(0, |high, &byte| Some(high << 8 | u64::from(byte?)));
            fields.extend(repeated(
                number.map_or(UNDEFINED, |it| self.constant(it, size)),
                size,
            ));
        }
        Some(fields)
    }

    /// An entry of the constant pool is known by its contents, whatever its number.
    fn text_signature(&self, text: &str) -> u64 {
        let Some((flags, rest)) = text.split_once("%const.") else {
            return fingerprint(text);
        };
        let (id, offset) = rest.split_once(' ').unwrap_or((rest, ""));
        let contents = self.pool_entry(id).and_then(|entry| entry.text("value"));
        fingerprint((flags, contents.unwrap_or(id), offset))
    }

    pub(super) fn operand_signature(&self, operand: &Operand) -> u64 {
        match operand {
            Operand::Reg(reg) => fingerprint((reg.reg == Reg::None, reg.is_def())),
            Operand::Imm(value) => mix(1, *value as u64),
            Operand::Stack(id) => match self.setting.objects.get(*id) {
                Some(&Location::Area(area, offset)) => fingerprint((area, offset)),
                Some(&Location::Entry(offset)) => mix(2, offset as u64),
                _ => 3,
            },
            // Metadata is numbered anew in each file.
            Operand::Text(text) if text.starts_with('!') || text.starts_with("<0x") => 4,
            Operand::Text(text) => self.text_signature(text),
            Operand::Block(block) => self.block_signature("", *block),
            Operand::FlaggedBlock(flags, block) => self.block_signature(flags, *block),
            Operand::RegMask(RegMask::Named(mask)) => fingerprint(self.function.names.mask(*mask)),
            other => fingerprint(other),
        }
    }

    fn block_signature(&self, flags: &str, block: mirfuzz_ir::BlockId) -> u64 {
        fingerprint((flags, self.function.blocks.get(block).map(|it| it.number)))
    }

    /// `None` for a spill slot, which has no address.
    pub(super) fn address_of(&mut self, operand: &Operand, bits: u32) -> Option<Cell> {
        let (base, offset) = match operand {
            Operand::Stack(id) => match *self.setting.objects.get(*id)? {
                Location::Slot => return None,
                Location::Area(area, offset) => (self.symbol(SymbolKind::Object, area), offset),
                Location::Entry(offset) if self.entry_stack.is_empty() => {
                    (self.symbol(SymbolKind::Object, INCOMING), offset)
                }
                Location::Entry(offset) => {
                    (self.stack_address(&self.entry_stack.clone(), bits), offset)
                }
            },
            Operand::Text(text) if text.starts_with(['@', '&']) => {
                (self.symbol(SymbolKind::Global, fingerprint(&text[1..])), 0)
            }
            other => (
                self.symbol(SymbolKind::Derived, self.operand_signature(other)),
                0,
            ),
        };
        let base = self.low_bits(&[base], bits);
        Some(if offset == 0 {
            base
        } else {
            self.add_constant(base, offset, bits)
        })
    }

    fn symbol(&mut self, kind: SymbolKind, id: u64) -> Cell {
        self.fixed_cell(Home::Symbol(Symbol { kind, id }), 64)
    }
}
