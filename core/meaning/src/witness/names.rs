//! Spells cells and values.

use mirfuzz_ir::{Function, InstRef, PhysReg, RegOperand, VReg};

use super::log::Value;
use crate::lower::Layouts;
use crate::program::{Bits, Cell, Home, Program};

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub function: &'a Function,
    pub program: &'a Program,
    pub layouts: &'a Layouts,
}

impl Names<'_> {
    pub fn instruction(&self, at: InstRef) -> String {
        let inst = self.function.blocks[at.block].insts.get(at.index);
        let text = inst.map_or("(end of block)".into(), |inst| {
            self.function.show(inst).to_string()
        });
        text.split(" :: ")
            .next()
            .unwrap_or_default()
            .replace("renamable ", "")
    }

    pub fn block(&self, at: InstRef) -> String {
        format!("bb.{}", self.function.blocks[at.block].number)
    }

    fn bit_range(&self, first: usize, count: usize) -> String {
        let bits = self.program.cell_bits as usize;
        format!("[{}:{}]", (first + count) * bits - 1, first * bits)
    }

    /// Neighbouring cells as a register or sub-register, else as its bits. `None` for cells that
    /// the function has no name for.
    pub fn cells(&self, cells: &[Cell]) -> Option<String> {
        match self.program.cells[*cells.first()?].home {
            Home::Virtual(vreg, first) => Some(self.virtual_part(vreg, first.into(), cells.len())),
            Home::Physical(_) => {
                let bits = cells
                    .iter()
                    .filter_map(|&cell| match self.program.cells[cell].home {
                        Home::Physical(bits) => Some(bits),
                        _ => None,
                    });
                Some(self.physical_part(&bits.collect::<Vec<_>>()))
            }
            Home::Slot(slot, first) => {
                let number = self.function.stack[slot].number;
                Some(format!(
                    "%stack.{number}{}",
                    self.bit_range(first.into(), cells.len())
                ))
            }
            Home::Constant(_) | Home::Symbol(_) | Home::Temporary => None,
        }
    }

    fn virtual_part(&self, vreg: VReg, first: usize, count: usize) -> String {
        let name = self.function.show(&vreg).to_string();
        let class = self.function.vregs[vreg].class;
        let Some(layout) = class.and_then(|class| self.layouts.class(class)) else {
            return name + &self.bit_range(first, count);
        };
        let wanted = || (first..first + count).map(|position| position as u16);
        let place = |index| {
            let positions = layout.positions(index)?;
            let offset = positions
                .windows(count)
                .position(|at| at.iter().copied().eq(wanted()))?;
            Some((positions.len(), index, offset))
        };
        let smallest = self
            .layouts
            .target
            .sub_regs()
            .indices()
            .filter_map(place)
            .min();
        match smallest.filter(|&(width, ..)| width < layout.cell_count) {
            _ if count == layout.cell_count => name,
            Some((width, index, offset)) => {
                let bits = if width == count {
                    String::new()
                } else {
                    self.bit_range(offset, count)
                };
                format!("{name}.{}{bits}", self.function.names.sub_reg(index))
            }
            None => name + &self.bit_range(first, count),
        }
    }

    pub fn physical_part(&self, bits: &[Bits]) -> String {
        let place = |reg: PhysReg| {
            let cells = &self.layouts.reg(reg)?.cells;
            let first = cells
                .windows(bits.len())
                .position(|window| window == bits)?;
            Some((reg, first, cells.len()))
        };
        let target = self.layouts.target;
        let owners = bits.iter().rev().map(|bits| bits.owner);
        let wholes = target
            .regs()
            .indices()
            .filter(|&reg| target.covers(reg, bits[0].owner));
        let found = owners.filter_map(place).next();
        let found = found.or_else(|| wholes.filter_map(place).min_by_key(|place| place.2));
        let (reg, first, width) = found.unwrap_or((bits[0].owner, 0, bits.len()));
        let name = self.function.show(&RegOperand::read(reg)).to_string();
        if width == bits.len() {
            name
        } else {
            name + &self.bit_range(first, bits.len())
        }
    }

    /// The values of neighbouring cells, lowest first.
    pub fn values(&self, values: &[Value]) -> String {
        let number = values
            .iter()
            .rev()
            .try_fold(0u64, |high, value| match value {
                Value::Number(low) => Some(high << self.program.cell_bits | low),
                _ => None,
            });
        match (number, values) {
            _ if values.iter().all(|&value| value == Value::Undefined) => "undefined".into(),
            (Some(small @ ..0x10000), _) => small.to_string(),
            (Some(large), _) => format!("{large:#x}"),
            (_, [Value::Partly { bits, undefined }]) => format!("{bits:#x}?{undefined:#x}"),
            _ => "partly undefined".into(),
        }
    }
}
