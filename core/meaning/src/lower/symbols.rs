//! Operands that are not registers: what they are known by, and their values as addresses.

use mirfuzz_ir::{Mapping, Operand, Reg, RegMask, Yaml};

use super::Lowerer;
use super::fields::{Fields, repeated, slice};
use crate::frame::Location;
use crate::program::{Cell, Home, Symbol, SymbolKind, fingerprint, mix};

/// Stands for the caller's frame, on a target without a stack pointer.
const INCOMING: u64 = u64::MAX - 1;

/// The bits of a scalar constant, and their number.
fn scalar(text: &str) -> Option<(u64, u32)> {
    let (ty, value) = text.split_once(' ')?;
    let real = || match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
        None => value.parse::<f64>().ok(),
    };
    match ty {
        "double" => Some((real()?.to_bits(), 64)),
        "float" => Some((
            (real().filter(|it| !it.is_nan())? as f32).to_bits().into(),
            32,
        )),
        "i32" => Some((value.parse::<i64>().ok()? as u32 as u64, 32)),
        "i64" => Some((value.parse::<i64>().ok()? as u64, 64)),
        _ => None,
    }
}

impl Lowerer<'_> {
    fn pool_entry(&self, id: &str) -> Option<&Mapping> {
        let pool = self.function.properties.get("constants")?.as_list()?;
        let mut entries = pool.iter().filter_map(Yaml::as_map);
        entries.find(|entry| entry.text("id") == Some(id))
    }

    /// Part of a constant whose bits are plain to see. The allocator moves all zeros and all ones
    /// to the pool to fold them.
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
        let untyped = value.rsplit_once("> ").map_or(value, |it| it.1);
        let is_all_ones = untyped == "splat (i32 -1)"
            || untyped
                .trim_matches(['<', '>'])
                .split(", ")
                .all(|it| it == "i32 -1")
                && untyped.starts_with('<');
        let word = match (untyped, scalar(value)) {
            ("zeroinitializer" | "0.000000e+00", _) => 0,
            (_, Some((0, size))) if bits <= size => 0,
            _ if is_all_ones => u64::MAX,
            (_, Some((number, size))) if offset == 0 && bits <= size => {
                let cell = self.constant(number, size);
                return Some(slice(&self.fields_of(&[cell]), 0, bits));
            }
            _ => return None,
        };
        (offset == 0).then(|| repeated(self.constant(word, 64), bits))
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
