//! The cells of operands, made as they are first mentioned.

use mirfuzz_ir::{Inst, Operand, PhysReg, Reg, RegOperand, StackId, SubRegIdx, VReg};
use smallvec::{SmallVec, smallvec};

use super::Lowerer;
use crate::Obstacle;
use crate::program::{Bits, Cell, CellInfo, Home, UNDEFINED, fingerprint};

pub type Cells = SmallVec<[Cell; 8]>;

/// Stands for [`Lowerer::folded`] in an instruction whose memory operand was unfolded.
pub const FOLDED: VReg = VReg::from_raw_unchecked(u32::MAX - 1);
/// No register is larger, so no spill is.
const MAX_BYTES: u64 = 1024;

/// The size of a generic type such as `s32`, `p0` or `<4 x s16>`.
fn generic_bits(ty: &str) -> Option<u32> {
    if let Some(vector) = ty.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
        let (count, element) = vector.trim_start_matches("vscale x ").split_once(" x ")?;
        return count
            .parse::<u32>()
            .ok()?
            .checked_mul(generic_bits(element)?);
    }
    if ty.starts_with('p') {
        Some(64)
    } else {
        ty.strip_prefix('s')?.parse().ok()
    }
}

impl Lowerer<'_> {
    pub(super) fn new_cell(&mut self, home: Home, vector: bool) -> Cell {
        self.program.cells.push(CellInfo { home, vector })
    }

    /// A cell that lasts until the next instruction.
    pub(super) fn temporary(&mut self) -> Cell {
        if self.temporaries_used == self.temporaries.len() {
            let cell = self.new_cell(Home::Temporary, false);
            self.temporaries.push(cell);
        }
        self.temporaries_used += 1;
        self.temporaries[self.temporaries_used - 1]
    }

    pub(super) fn temporaries(&mut self, count: usize) -> Cells {
        (0..count).map(|_| self.temporary()).collect()
    }

    pub(super) fn constant(&mut self, value: u32) -> Cell {
        let cells = &mut self.program.cells;
        let new = || {
            cells.push(CellInfo {
                home: Home::Constant(value),
                vector: false,
            })
        };
        *self.constants.entry(value).or_insert_with(new)
    }

    /// `value`, sign-extended or cut to `count` cells.
    pub(super) fn constants(&mut self, value: i64, count: usize) -> Cells {
        let bits = self.layouts.cell_bits;
        let share =
            |index: u32| (value >> (index * bits).min(63)) as u32 & (u32::MAX >> (32 - bits));
        (0..count as u32)
            .map(|index| self.constant(share(index)))
            .collect()
    }

    fn physical_cell(&mut self, bits: Bits, vector: bool) -> Cell {
        let cells = &mut self.program.cells;
        let new = || {
            cells.push(CellInfo {
                home: Home::Physical(bits),
                vector,
            })
        };
        *self.physical.entry(bits).or_insert_with(new)
    }

    fn unknown_register(&mut self) -> Cells {
        self.failure.get_or_insert(Obstacle::UnknownRegister);
        smallvec![UNDEFINED]
    }

    pub(super) fn physical_cells(&mut self, reg: PhysReg) -> Cells {
        match self.layouts.reg(reg).filter(|layout| !layout.too_small) {
            Some(layout) if layout.zero => self.constants(0, layout.cells.len()),
            Some(layout) => layout
                .cells
                .iter()
                .map(|&bits| self.physical_cell(bits, layout.vector))
                .collect(),
            None => self.unknown_register(),
        }
    }

    pub(super) fn virtual_cells(&mut self, vreg: VReg, sub: Option<SubRegIdx>) -> Cells {
        if vreg == FOLDED {
            return self.folded.clone();
        }
        let info = &self.function.vregs[vreg];
        let layout = info.class.and_then(|class| self.layouts.class(class));
        let generic = || info.ty.as_deref().and_then(generic_bits);
        let count = match layout {
            Some(layout) => layout.cell_count,
            None => match generic().filter(|&bits| u64::from(bits) <= 8 * MAX_BYTES) {
                Some(bits) => self.layouts.cells_in(bits),
                None => return self.unknown_register(),
            },
        };
        let first = self.first_cells[vreg].unwrap_or_else(|| {
            let (first, vector) = (
                self.program.cells.next_idx(),
                layout.is_some_and(|l| l.vector),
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
            Reg::Phys(reg) => match self.target.part(reg, operand.sub) {
                Some(part) => self.physical_cells(part),
                None => self.unknown_register(),
            },
        }
    }

    /// Part `index` of what the operand names.
    pub(super) fn part(&self, operand: &RegOperand, index: SubRegIdx) -> Option<RegOperand> {
        Some(operand.with_sub(self.target.compose(operand.sub, Some(index))?))
    }

    /// The top half of the 64-bit register whose low half the operand names, if writes reach it.
    pub(super) fn top_half(&mut self, operand: &RegOperand) -> Cells {
        let Some(low_half) = self.layouts.low_half else {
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
            _ => Cells::new(),
        }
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
            cells
                .iter_mut()
                .filter(|cell| !real.contains(cell))
                .for_each(|cell| *cell = UNDEFINED);
        }
        cells
    }

    /// A register, constant or symbol as `count` cells.
    pub(super) fn source(&mut self, inst: &Inst, index: usize, count: usize) -> Option<Cells> {
        match inst.operands.get(index)? {
            Operand::Reg(reg) if reg.is_use() && !reg.is_implicit() => {
                Some(self.read(reg)).filter(|cells| cells.len() == count)
            }
            Operand::Imm(value) => Some(self.constants(*value, count)),
            symbol @ (Operand::Stack(_) | Operand::Text(_)) => {
                let signature = fingerprint(("address", self.operand_signature(symbol)));
                Some(self.made_up(signature, count))
            }
            _ => None,
        }
    }

    pub(super) fn word(&mut self, inst: &Inst, index: usize) -> Option<Cell> {
        Some(self.source(inst, index, 1)?[0])
    }

    pub(super) fn spill_slot(&self, operand: &Operand) -> Option<StackId> {
        match *operand {
            Operand::Stack(slot) if self.function.stack.get(slot)?.is_spill_slot() => Some(slot),
            _ => None,
        }
    }

    /// `count` cells of a spill slot, from a byte offset. Those past its end hold nothing.
    pub(super) fn slot_cells(
        &mut self,
        slot: StackId,
        offset: i64,
        count: usize,
        vector: bool,
    ) -> Option<Cells> {
        let cell_bytes = self.layouts.cell_bits as usize / 8;
        let offset = usize::try_from(offset)
            .ok()
            .filter(|offset| offset % cell_bytes == 0)?;
        let (first, size) = match self.slots.get(&(slot, vector)) {
            Some(&known) => known,
            None => {
                let bytes = self.function.stack[slot].size()?.min(MAX_BYTES) as usize;
                let made = (self.program.cells.next_idx(), bytes.div_ceil(cell_bytes));
                for position in 0..made.1 as u16 {
                    self.new_cell(Home::Slot(slot, position), vector);
                }
                self.slots.insert((slot, vector), made);
                made
            }
        };
        let cell = |position| {
            if position < size {
                first + position
            } else {
                UNDEFINED
            }
        };
        Some((offset / cell_bytes..).take(count).map(cell).collect())
    }

    pub(super) fn is_vector(&self, cells: &[Cell]) -> bool {
        cells.iter().any(|&cell| self.program.cells[cell].vector)
    }
}
