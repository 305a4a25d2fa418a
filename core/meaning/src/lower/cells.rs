//! The cells of operands, made as they are first mentioned.

use mirfuzz_ir::{Inst, PhysReg, Reg, RegOperand, SubRegIdx, VReg};
use smallvec::{SmallVec, smallvec};

use super::Lowerer;
use crate::Obstacle;
use crate::annotations::type_bits;
use crate::program::{Bits, Cell, CellInfo, Home, MAYBE_ZERO, UNDEFINED, ones};

pub type Cells = SmallVec<[Cell; 8]>;

/// No register is larger.
const MAX_BITS: u32 = 8192;

impl Lowerer<'_> {
    pub(super) fn new_cell(&mut self, home: Home, vector: bool) -> Cell {
        let bits = self.layouts.cell_bits as u8;
        self.program.cells.push(CellInfo { home, bits, vector })
    }

    /// Cells like `models` that no operand names.
    pub(super) fn hidden_cells(&mut self, models: &[Cell]) -> Cells {
        let like =
            |&model| self.new_cell(Home::Temporary, self.program.cells[model as Cell].vector);
        models.iter().map(like).collect()
    }

    /// A cell that lasts until the next instruction.
    pub(super) fn temporary(&mut self, bits: u32) -> Cell {
        if self.temporaries_used == self.temporaries.len() {
            let cell = self.new_cell(Home::Temporary, false);
            self.temporaries.push(cell);
        }
        let cell = self.temporaries[self.temporaries_used];
        self.temporaries_used += 1;
        self.program.cells[cell].bits = bits as u8;
        cell
    }

    pub(super) fn temporaries(&mut self, count: usize) -> Cells {
        (0..count)
            .map(|_| self.temporary(self.layouts.cell_bits))
            .collect()
    }

    /// The cell of a constant or symbol.
    pub(super) fn fixed_cell(&mut self, home: Home, bits: u32) -> Cell {
        let (cells, bits) = (&mut self.program.cells, bits as u8);
        let new = || {
            cells.push(CellInfo {
                home,
                bits,
                vector: false,
            })
        };
        *self.fixed.entry((home, bits)).or_insert_with(new)
    }

    pub(super) fn constant(&mut self, value: u64, bits: u32) -> Cell {
        self.fixed_cell(Home::Constant(value & ones(bits)), bits)
    }

    /// `value`, sign-extended or cut to `count` cells.
    pub(super) fn constants(&mut self, value: i64, count: usize) -> Cells {
        let bits = self.layouts.cell_bits;
        let share = |index: u32| self.constant((value >> (index * bits).min(63)) as u64, bits);
        (0..count as u32).map(share).collect()
    }

    fn physical_cell(&mut self, bits: Bits, vector: bool) -> Cell {
        match self.physical.get(&bits) {
            Some(&cell) => cell,
            None => {
                let cell = self.new_cell(Home::Physical(bits), vector);
                self.physical.insert(bits, cell);
                cell
            }
        }
    }

    fn unknown_register(&mut self) -> Cells {
        self.fail(Obstacle::UnknownRegister);
        smallvec![UNDEFINED]
    }

    pub(super) fn physical_cells(&mut self, reg: PhysReg) -> Cells {
        if let Some(cells) = self.registers.get(&reg) {
            return cells.clone();
        }
        let cells = match self.layouts.reg(reg).filter(|layout| !layout.too_small) {
            Some(layout) if layout.zero => self.constants(0, layout.cells.len()),
            Some(layout) => layout
                .cells
                .iter()
                .map(|&bits| self.physical_cell(bits, layout.vector))
                .collect(),
            None => self.unknown_register(),
        };
        self.registers.insert(reg, cells.clone());
        cells
    }

    /// Makes the cells of all physical registers, so that a write can skip those above it that
    /// nothing names.
    pub(super) fn name_registers(&mut self) {
        let insts = self.function.insts().filter(|inst| !inst.is_debug());
        for reg in insts.flat_map(Inst::regs).filter_map(|it| it.reg.phys()) {
            if self.layouts.facts.nests && !self.registers.contains_key(&reg) {
                self.physical_cells(reg);
            }
        }
    }

    pub(super) fn virtual_cells(&mut self, vreg: VReg, sub: Option<SubRegIdx>) -> Cells {
        let info = &self.function.vregs[vreg];
        let layout = info.class.and_then(|class| self.layouts.class(class));
        let generic = || info.ty.as_deref().and_then(type_bits);
        let count = match layout {
            Some(layout) if layout.too_small => return self.unknown_register(),
            Some(layout) => layout.cell_count,
            None => match generic().filter(|&bits| bits <= MAX_BITS) {
                Some(bits) => self.layouts.cells_in(bits),
                None => return self.unknown_register(),
            },
        };
        let first = self.first_cells[vreg].unwrap_or_else(|| {
            let (first, vector) = (
                self.program.cells.next_idx(),
                // A generic register may hold a value for each thread.
                layout.map_or(self.layouts.exec.is_some(), |it| it.vector),
            );
            for position in 0..count as u16 {
                self.new_cell(Home::Virtual(vreg, position), vector);
            }
            *self.first_cells[vreg].insert(first)
        });
        let Some(sub) = sub else {
            return (0..count).map(|position| first + position).collect();
        };
        match layout.and_then(|layout| layout.positions(sub)) {
            Some(positions) => positions
                .iter()
                .map(|&at| first + usize::from(at))
                .collect(),
            None => self.unknown_register(),
        }
    }

    /// The cells that the operand names, whatever its flags.
    pub(super) fn cells(&mut self, operand: &RegOperand) -> Cells {
        match operand.reg {
            Reg::None => Cells::new(),
            Reg::Virt(vreg) => self.virtual_cells(vreg, operand.sub),
            Reg::Phys(_) if self.is_folded(operand) => {
                self.folded.iter().flat_map(|it| it.1.clone()).collect()
            }
            Reg::Phys(reg) => match self.target.part(reg, operand.sub) {
                Some(part) => self.physical_cells(part),
                None => self.unknown_register(),
            },
        }
    }

    fn is_folded(&self, operand: &RegOperand) -> bool {
        self.folded
            .as_ref()
            .is_some_and(|it| operand.reg == Reg::Phys(it.0))
    }

    /// Part `index` of what the operand names.
    pub(super) fn part(&self, operand: &RegOperand, index: SubRegIdx) -> Option<RegOperand> {
        Some(operand.with_sub(self.target.compose(operand.sub, Some(index))?))
    }

    /// The top half of the 64-bit register whose low half the operand names, if writes reach it.
    pub(super) fn top_half(&mut self, operand: &RegOperand) -> Cells {
        let Some(low_half) = self.layouts.low_half.filter(|_| !self.is_folded(operand)) else {
            return Cells::new();
        };
        match operand.reg {
            Reg::Virt(vreg) if operand.sub == Some(low_half) => {
                let count = self.layouts.cells_in(32);
                self.virtual_cells(vreg, None)
                    .into_iter()
                    .skip(count)
                    .take(count)
                    .collect()
            }
            Reg::Virt(vreg) if operand.sub.is_none() => {
                self.top_halves.get(&vreg).cloned().unwrap_or_default()
            }
            // The low half of a member of a tuple.
            Reg::Virt(vreg) => {
                let (class, count) = (self.function.vregs[vreg].class, self.layouts.cells_in(32));
                let layout = class.and_then(|class| self.layouts.class(class));
                let mut parts = layout.into_iter().flat_map(|it| &it.parts);
                let member = parts.find(|(index, positions)| {
                    positions.len() == 2 * count
                        && self.target.compose(Some(*index), Some(low_half)) == Some(operand.sub)
                });
                let cells = member
                    .map(|it| it.0)
                    .map(|it| self.virtual_cells(vreg, Some(it)));
                cells.into_iter().flatten().skip(count).collect()
            }
            Reg::Phys(reg) => {
                let part = self.target.part(reg, operand.sub);
                let layout = part
                    .and_then(|part| self.layouts.reg(part))
                    .filter(|l| !l.zero);
                let top = layout.map_or(&[][..], |layout| &layout.top_half);
                top.iter()
                    .map(|&bits| self.physical_cell(bits, false))
                    .collect()
            }
            Reg::None => Cells::new(),
        }
    }

    /// The cells above the operand in its hardware register, as far as the function has them.
    pub(super) fn above(&mut self, operand: &RegOperand) -> Cells {
        let top = self.top_half(operand);
        let reg = operand
            .reg
            .phys()
            .filter(|_| top.is_empty() && !self.is_folded(operand));
        let Some(reg) = reg.and_then(|reg| self.target.part(reg, operand.sub)) else {
            return top;
        };
        let above = self.layouts.above(reg).iter();
        above
            .map_while(|bits| self.physical.get(bits).copied())
            .collect()
    }

    /// What a use of the operand sees.
    pub(super) fn read(&mut self, operand: &RegOperand) -> Cells {
        let mut cells = self.cells(operand);
        if operand.is_undef() {
            // A widened move reads `undef $d3, implicit $s6`: the part is real.
            let inst = self.function.blocks[self.at.block].insts.get(self.at.index);
            let parts = inst.filter(|_| operand.reg.phys().is_some() && !operand.is_implicit());
            let parts = parts.into_iter().flat_map(Inst::uses).filter(|part| {
                let regs = operand.reg.phys().zip(part.reg.phys());
                part.is_implicit()
                    && !part.is_undef()
                    && regs.is_some_and(|(whole, part)| {
                        whole != part && self.target.covers(whole, part)
                    })
            });
            let parts: SmallVec<[_; 2]> = parts.collect();
            let real: Cells = parts
                .into_iter()
                .flat_map(|part| self.cells(part))
                .collect();
            let rest = match self.layouts.facts.zeroes_above && !real.is_empty() {
                true => MAYBE_ZERO,
                false => UNDEFINED,
            };
            cells
                .iter_mut()
                .filter(|cell| !real.contains(cell))
                .for_each(|cell| *cell = rest);
        }
        cells
    }

    pub(super) fn is_vector(&self, cells: &[Cell]) -> bool {
        cells.iter().any(|&cell| self.program.cells[cell].vector)
    }
}
