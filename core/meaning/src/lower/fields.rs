//! Values of any width, as runs of bits of cells.
//!
//! Slicing and joining such values costs no statement. One is emitted when a primitive needs the
//! value in one cell, or when it is written. So a value names registers as they are at that time.

use mirfuzz_ir::{Inst, RegOperand};
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::Cells;
use super::emit::Guard;
use crate::program::{Action, Cell, Cut, Home, Primitive, Span, UNDEFINED, ones};
use crate::rows::Above;

#[derive(Clone, Copy)]
pub struct Field {
    cell: Cell,
    cut: Cut,
}

/// The lowest first.
pub type Fields = SmallVec<[Field; 8]>;

/// Cells, and a value that is as wide as they are.
pub type Write = (Cells, Fields);

pub fn width(fields: &[Field]) -> u32 {
    fields.iter().map(|field| u32::from(field.cut.bits)).sum()
}

/// `bits` from as many copies of a cell of 64 bits as that takes.
pub fn repeated(cell: Cell, bits: u32) -> Fields {
    let field = |start: u32| Field {
        cell,
        cut: Cut {
            low: 0,
            bits: (bits - start).min(64) as u8,
        },
    };
    (0..bits).step_by(64).map(field).collect()
}

/// Bits past the end are undefined.
pub fn slice(fields: &[Field], mut low: u32, mut bits: u32) -> Fields {
    let mut part = Fields::new();
    for field in fields {
        let size = u32::from(field.cut.bits);
        if low < size && bits > 0 {
            let taken = (size - low).min(bits);
            let cut = Cut {
                low: field.cut.low + low as u8,
                bits: taken as u8,
            };
            part.push(Field { cut, ..*field });
            bits -= taken;
        }
        low = low.saturating_sub(size);
    }
    part.extend(repeated(UNDEFINED, bits));
    part
}

impl Lowerer<'_> {
    pub(super) fn fields_of(&self, cells: &[Cell]) -> Fields {
        let field = |&cell: &Cell| Field {
            cell,
            cut: Cut {
                low: 0,
                bits: self.program.cells[cell].bits,
            },
        };
        cells.iter().map(field).collect()
    }

    pub(super) fn zeros(&mut self, bits: u32) -> Fields {
        repeated(self.constant(0, 64), bits)
    }

    fn is_whole(&self, field: &Field) -> bool {
        field.cut.low == 0 && field.cut.bits == self.program.cells[field.cell].bits
    }

    fn add_cuts(&mut self, fields: &[Field]) -> (Span, Cells) {
        let start = self.program.cuts.len();
        self.program
            .cuts
            .extend(fields.iter().map(|field| field.cut));
        let cells = fields.iter().map(|field| field.cell).collect();
        (Span::new(start..self.program.cuts.len()), cells)
    }

    /// A cell with the value, which has at most 64 bits.
    pub(super) fn gather(&mut self, fields: &[Field]) -> Cell {
        let constant = fields.iter().rev().try_fold(0u64, |high, field| {
            let Home::Constant(value) = self.program.cells[field.cell].home else {
                return None;
            };
            Some(
                high.unbounded_shl(field.cut.bits.into())
                    | value >> field.cut.low & ones(field.cut.bits),
            )
        });
        match (fields, constant) {
            ([field], _) if self.is_whole(field) => field.cell,
            (_, Some(value)) => self.constant(value, width(fields)),
            _ => {
                let (cuts, cells) = self.add_cuts(fields);
                self.compute(Primitive::Gather(cuts), width(fields), &cells)
            }
        }
    }

    pub(super) fn low_bits(&mut self, cells: &[Cell], bits: u32) -> Cell {
        self.gather(&slice(&self.fields_of(cells), 0, bits))
    }

    /// One field for each of the cells that the value would fill. Zeros fill the last.
    fn by_cell(&mut self, fields: &[Field]) -> Fields {
        let bits = self.layouts.cell_bits;
        let (mut all, mut open, mut filled) = (Fields::new(), Fields::new(), 0);
        let padding = match width(fields) % bits {
            0 => Fields::new(),
            rest => self.zeros(bits - rest),
        };
        for &(mut field) in fields.iter().chain(&padding) {
            while field.cut.bits > 0 {
                let taken = field.cut.bits.min(bits as u8 - filled);
                open.push(Field {
                    cut: Cut {
                        bits: taken,
                        ..field.cut
                    },
                    ..field
                });
                field.cut = Cut {
                    low: field.cut.low + taken,
                    bits: field.cut.bits - taken,
                };
                filled += taken;
                if u32::from(filled) == bits {
                    all.push(match open[..] {
                        [only] if only.cell == UNDEFINED => self.fields_of(&[UNDEFINED])[0],
                        [only]
                            if !matches!(self.program.cells[only.cell].home, Home::Constant(_)) =>
                        {
                            only
                        }
                        _ => {
                            let cell = self.gather(&open);
                            self.fields_of(&[cell])[0]
                        }
                    });
                    (open, filled) = (Fields::new(), 0);
                }
            }
        }
        all
    }

    /// The value as ordinary cells.
    pub(super) fn cells_with(&mut self, fields: &[Field]) -> Cells {
        let fields = self.by_cell(fields);
        if fields.iter().all(|field| self.is_whole(field)) {
            return fields.iter().map(|field| field.cell).collect();
        }
        let cells = self.temporaries(fields.len());
        self.assign(&[(cells.clone(), fields)]);
        cells
    }

    /// Makes all the writes at once. Of two to one cell, the later wins.
    pub(super) fn assign(&mut self, writes: &[Write]) {
        let (mut to, mut from) = (Cells::new(), Fields::new());
        for (cells, fields) in writes {
            to.extend_from_slice(cells);
            from.extend(self.by_cell(fields));
        }
        if to.is_empty() {
            return;
        }
        if !from.iter().all(|field| self.is_whole(field)) {
            let (cuts, cells) = self.add_cuts(&from);
            return self.emit(Action::Move(cuts), &to, &cells);
        }
        self.copy(&to, &from.iter().map(|field| field.cell).collect::<Cells>());
    }

    /// `new` if the guard holds, else `old`.
    pub(super) fn under(&mut self, guard: Guard, new: &[Field], old: &[Field]) -> Fields {
        let (total, mut chosen) = (width(new), Fields::new());
        for low in (0..total).step_by(64) {
            let bits = (total - low).min(64);
            let [new, old] = [new, old].map(|it| self.gather(&slice(it, low, bits)));
            let (yes, no) = if guard.runs_on {
                (new, old)
            } else {
                (old, new)
            };
            let cell = self.compute(Primitive::Select, bits, &[guard.condition, yes, no]);
            chosen.extend(self.fields_of(&[cell]));
        }
        chosen
    }

    /// Puts a value into some cells from bit `low` on, as far as it fits and the predicate lets it.
    /// `old` is what they hold otherwise.
    pub(super) fn overlay(
        &mut self,
        cells: &[Cell],
        old: &[Cell],
        low: u32,
        value: &[Field],
    ) -> Write {
        let size = self.layouts.cell_bits;
        let end = (low + width(value)).min(cells.len() as u32 * size);
        let (first, last) = (low / size, end.div_ceil(size));
        if end <= low {
            return Write::default();
        }
        let old = slice(&self.fields_of(old), first * size, (last - first) * size);
        let mut new = slice(&old, 0, low % size);
        new.extend(slice(value, 0, end - low));
        new.extend(slice(&old, end - first * size, last * size - end));
        if let Some(guard) = self.guard {
            new = self.under(guard, &new, &old);
        }
        (cells[first as usize..last as usize].into(), new)
    }

    /// The write of a real instruction to the low bits of a register.
    pub(super) fn write_of(
        &mut self,
        inst: &Inst,
        def: &RegOperand,
        mut value: Fields,
        above: Above,
    ) -> Write {
        let mut cells = self.cells(def);
        // Before allocation, the value that a predicated def keeps is an operand tied to it.
        let is_tied = |&index: &usize| {
            self.function
                .tied_def(inst, index)
                .and_then(|at| inst.reg(at))
                == Some(def)
        };
        let tied = self
            .guard
            .and_then(|_| (0..inst.operands.len()).find(is_tied));
        let old = tied
            .and_then(|index| inst.reg(index))
            .map(|tied| self.read(tied));
        let is_truth = def
            .reg
            .phys()
            .is_some_and(|reg| Some(reg) == self.layouts.truth);
        if above != Above::Kept || is_truth {
            let own = cells.len() as u32 * self.layouts.cell_bits;
            value = slice(&value, 0, width(&value).min(own));
            cells.extend(self.above(def));
            let rest = cells.len() as u32 * self.layouts.cell_bits - width(&value);
            value.extend(match above {
                Above::Undefined => repeated(UNDEFINED, rest),
                _ => self.zeros(rest),
            });
        }
        self.overlay(&cells, old.as_ref().unwrap_or(&cells), 0, &value)
    }

    /// Writes the whole result of an instruction that has no row. Missing cells are undefined.
    pub(super) fn define(&mut self, inst: &Inst, def: &RegOperand, values: &[Cell]) {
        let own = self.cells(def).len() as u32 * self.layouts.cell_bits;
        let zeroes = self.layouts.facts.zeroes_above || !self.top_half(def).is_empty();
        let above = if zeroes { Above::Zero } else { Above::Kept };
        let write = self.write_of(inst, def, slice(&self.fields_of(values), 0, own), above);
        self.assign(&[write]);
    }
}
