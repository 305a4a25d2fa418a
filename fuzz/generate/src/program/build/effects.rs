//! Statements that touch memory, call something, or are opaque to the compiler.

use super::{Builder, Choice, action};
use crate::program::data::{
    ATOMIC_BYTES, Assembly, Binary, Conversion, INPUT_BYTES, LOCAL_BYTES, MAX_TRIPS, OUTPUT_BYTES,
    Operand, Operation, Place, Region, VariableId,
};
use crate::program::ingredient::Ingredient;
use crate::program::types::Type;

pub(super) const CHOICES: &[Choice] = &[
    (4, None, |builder| builder.load()),
    (6, None, |builder| builder.store()),
    (6, Some(Ingredient::Aliasing), |builder| builder.load()),
    (4, Some(Ingredient::Aliasing), |builder| builder.store_row()),
    (2, Some(Ingredient::Aliasing), |builder| builder.cluster()),
    (22, Some(Ingredient::MemoryTraffic), |builder| {
        builder.cluster()
    }),
    (5, Some(Ingredient::MaskedMemory), |builder| {
        builder.masked_access()
    }),
    (6, Some(Ingredient::Atomics), |builder| builder.atomic()),
    (5, Some(Ingredient::Calls), |builder| builder.call()),
    (8, Some(Ingredient::InlineAssembly), |builder| {
        builder.assembly()
    }),
    (18, Some(Ingredient::Intrinsics), |builder| {
        builder.intrinsic()
    }),
    (12, Some(Ingredient::DebugRecords), |builder| {
        builder.debug_record()
    }),
];

const PLAIN_OUTPUT_BYTES: usize = OUTPUT_BYTES - ATOMIC_BYTES;

fn capacity(region: Region) -> usize {
    match region {
        Region::Input => INPUT_BYTES,
        Region::Output => PLAIN_OUTPUT_BYTES,
        Region::Local(_) => LOCAL_BYTES,
    }
}

impl Builder<'_, '_> {
    /// A place for `bytes` bytes of `ty`'s elements, as near to `offset` as the region allows.
    fn place(&mut self, region: Region, offset: usize, ty: Type, bytes: usize) -> Place {
        let unit = ty.scalar().bytes().next_power_of_two();
        let stride = self.one_of(&[unit, bytes.next_power_of_two().max(unit)]);
        let reach = (MAX_TRIPS - 1) * stride;
        let is_indexed = bytes + reach <= capacity(region)
            && self.sometimes(Ingredient::Indexing, if self.loops > 0 { 50 } else { 12 });
        let index = is_indexed.then(|| match self.loops > 0 && self.dice.chance(75) {
            true => (Operand::Counter, stride),
            false => (self.variable(Type::I32, true), stride),
        });
        let last = capacity(region) - bytes - if is_indexed { reach } else { 0 };
        Place {
            region,
            offset: offset.min(last) / unit * unit,
            index,
            is_volatile: self.sometimes(Ingredient::Volatile, 50),
        }
    }

    fn input_place(&mut self, ty: Type, bytes: usize) -> Place {
        let unit = if self.dice.chance(70) {
            bytes.next_power_of_two().min(16)
        } else {
            1
        };
        let offset = self.dice.below(INPUT_BYTES - bytes + 1) / unit * unit;
        self.place(Region::Input, offset, ty, bytes)
    }

    /// At or near an earlier store that can still be reached.
    fn aliasing_place(&mut self, ty: Type, bytes: usize) -> Option<Place> {
        let recent = self.stored.len().saturating_sub(4);
        let earlier = self.dice.pick(&self.stored[recent..])?.clone();
        let offset = earlier.offset + self.one_of(&[0, 0, 1, 2]) * ty.scalar().bytes();
        Some(self.place(earlier.region, offset, ty, bytes))
    }

    fn source(&mut self, ty: Type, bytes: usize) -> Place {
        let aliases =
            (self.scopes > 0 && self.dice.chance(60)) || self.sometimes(Ingredient::Aliasing, 60);
        let place = aliases.then(|| self.aliasing_place(ty, bytes)).flatten();
        place.unwrap_or_else(|| self.input_place(ty, bytes))
    }

    /// Bytes of the output that nothing has been stored to, while there are any.
    fn fresh_place(&mut self, ty: Type, bytes: usize) -> Place {
        let mut offset = self
            .output_end
            .next_multiple_of(bytes.next_power_of_two().min(16));
        if offset + bytes > PLAIN_OUTPUT_BYTES {
            offset = 0;
        }
        let place = self.place(Region::Output, offset, ty, bytes);
        let reach = place
            .index
            .as_ref()
            .map_or(0, |(_, stride)| (MAX_TRIPS - 1) * stride);
        self.output_end = place.offset + bytes + reach;
        place
    }

    fn destination(&mut self, ty: Type, bytes: usize) -> Place {
        let place = if self.scopes > 0 && self.dice.chance(50) {
            let (region, offset) = (
                Region::Local(self.dice.below(self.scopes)),
                8 * self.dice.below(8),
            );
            Some(self.place(region, offset, ty, bytes))
        } else if self.sometimes(Ingredient::Aliasing, 30) {
            self.aliasing_place(ty, bytes)
        } else {
            None
        };
        let place = place.unwrap_or_else(|| self.fresh_place(ty, bytes));
        self.stored.push(place.clone());
        place
    }

    pub(super) fn load_input(&mut self, ty: Type, must_be_sure: bool) -> VariableId {
        let place = self.input_place(ty, ty.bytes());
        self.define(
            action(Operation::Load, Vec::new(), Some(place)),
            &[ty],
            must_be_sure,
        )[0]
    }

    /// Stores a value where nothing else overwrites it.
    pub(super) fn observe(&mut self, mut value: Operand) {
        let mut ty = self.program.type_of(&value);
        if !ty.is_storable() {
            ty = ty.container();
            let widen = Operation::Convert(self.one_of(&[Conversion::ZExt, Conversion::SExt]));
            value =
                Operand::Variable(self.define(action(widen, vec![value], None), &[ty], false)[0]);
        }
        let place = self.fresh_place(ty, ty.bytes());
        self.push(action(Operation::Store, vec![value], Some(place)));
    }

    fn load(&mut self) -> Option<()> {
        let ty = self.storable_type(|_| true)?;
        let place = self.source(ty, ty.bytes());
        self.assign(action(Operation::Load, Vec::new(), Some(place)), &[ty])
    }

    fn store(&mut self) -> Option<()> {
        let ty = self.storable_type(|_| true)?;
        let value = self.operand(ty);
        let place = self.destination(ty, ty.bytes());
        self.push(action(Operation::Store, vec![value], Some(place)));
        Some(())
    }

    /// Stores to neighbouring places, in any order, for the passes that merge them.
    fn store_row(&mut self) -> Option<()> {
        let ty = self.storable_type(|ty| ty.bytes() <= 16 && ty.bytes().is_power_of_two())?;
        let count = 2 + self.dice.below(3);
        let first = self.destination(ty, count * ty.bytes());
        let (start, has_zeros) = (self.dice.below(count), self.dice.chance(30));
        let value = |builder: &mut Self| {
            if has_zeros {
                Operand::splat(ty, 0)
            } else {
                builder.operand(ty)
            }
        };
        let values: Vec<_> = (0..count).map(|_| value(self)).collect();
        for (at, value) in values.into_iter().enumerate() {
            let place = Place {
                offset: first.offset + (start + at) % count * ty.bytes(),
                is_volatile: false,
                ..first.clone()
            };
            self.push(action(Operation::Store, vec![value], Some(place)));
        }
        Some(())
    }

    /// Loads and stores of mixed sizes in a few bytes, which are first filled so that a stray zero shows.
    fn cluster(&mut self) -> Option<()> {
        let filling = Type::int(64).times(self.one_of(&[2, 4, 4, 8]));
        let (value, bytes) = (self.variable(filling, false), filling.bytes());
        let mut window = self.destination(filling, bytes);
        window.is_volatile = self.dice.chance(70);
        self.push(action(Operation::Store, vec![value], Some(window.clone())));
        let (mut ty, mut offset, mut kind) = (Type::I32, 0, 0);
        for step in 0..3 + self.dice.below(5) {
            if step == 0 || self.dice.chance(25) {
                let scalar = Type::int(self.one_of(&[8, 16, 32, 32, 64, 64]));
                let own = self.storable_type(|ty| ty.bytes() <= 16 && ty.bytes().is_power_of_two());
                ty = own.filter(|_| self.dice.chance(40)).unwrap_or(scalar);
            }
            if step == 0 || self.dice.chance(35) {
                kind = self.dice.below(6);
            }
            let size = ty.bytes();
            offset = match self.dice.below(8) {
                0 | 1 => self.dice.below(bytes) / size * size,
                2 => offset + bytes - size,
                _ => offset + size,
            } % bytes;
            offset = offset.min(bytes - size);
            let place = Some(Place {
                offset: window.offset + offset,
                is_volatile: false,
                ..window.clone()
            });
            let value = match kind {
                0 | 1 => {
                    self.assign(action(Operation::Load, Vec::new(), place), &[ty]);
                    continue;
                }
                2 => Operand::splat(ty, 0),
                3 => self.constant(ty, true),
                _ => self.variable(ty, false),
            };
            self.push(action(Operation::Store, vec![value], place));
        }
        Some(())
    }

    /// Fills the start of the innermost scope's object.
    pub(super) fn fill_local(&mut self) -> Option<(Place, Type)> {
        let ty = self.storable_type(|_| true)?;
        let value = self.variable(ty, false);
        let mut place = self.place(Region::Local(0), 0, ty, ty.bytes());
        // Or the load would be forwarded, and the object would go.
        place.is_volatile |= self.dice.chance(60);
        self.stored.push(place.clone());
        self.push(action(Operation::Store, vec![value], Some(place.clone())));
        Some((place, ty))
    }

    fn masked_access(&mut self) -> Option<()> {
        let ty = self.storable_type(|ty| ty.is_vector() && ty.lanes() <= 8)?;
        let operands = vec![self.variable(ty.mask(), true), self.filler(ty)];
        if self.dice.chance(50) {
            let place = self.source(ty, ty.bytes());
            return self.assign(action(Operation::MaskedLoad, operands, Some(place)), &[ty]);
        }
        let place = self.destination(ty, ty.bytes());
        self.assign(action(Operation::MaskedStore, operands, Some(place)), &[])
    }

    fn atomic(&mut self) -> Option<()> {
        use Binary::{Add, And, Or, SMax, SMin, Sub, UMax, UMin, Xor};
        if !(self.platform.dialect().has_atomics)(self.platform) {
            return None;
        }
        let ty = Type::int(self.one_of(&[32, 32, self.platform.word_bits(), 8, 16]));
        let place = Place {
            region: Region::Output,
            offset: PLAIN_OUTPUT_BYTES + self.dice.below(8 / ty.bytes()) * ty.bytes(),
            index: None,
            is_volatile: false,
        };
        let mut operands = vec![self.variable(ty, true)];
        let operation = if self.dice.chance(20) {
            operands.insert(0, Operand::splat(ty, 0));
            Operation::CompareExchange
        } else {
            let operator = self.one_of(&[Add, Sub, And, Or, Xor, SMin, SMax, UMin, UMax]);
            let ordering = self.one_of(&["monotonic", "seq_cst"]);
            Operation::Atomic(self.dice.chance(88).then_some(operator), ordering)
        };
        self.assign(action(operation, operands, Some(place)), &[ty])
    }

    fn call(&mut self) -> Option<()> {
        if !self.platform.dialect().has_calls {
            return None;
        }
        let mut operands = Vec::new();
        for _ in 0..self.one_of(&[1, 2, 2, 3, 5, 10]) {
            let ty = self.type_where(|_| true)?;
            operands.push(if operands.is_empty() {
                self.variable(ty, false)
            } else {
                self.filler(ty)
            });
        }
        let ty = self.program.type_of(&operands[0]);
        let (rotation, is_fast) = (self.dice.below(operands.len()), self.dice.chance(25));
        self.compute(Operation::Call { rotation, is_fast }, operands, ty)
    }

    fn assembly(&mut self) -> Option<()> {
        let platform = self.platform;
        let syntax = platform.dialect().assembly?;
        let fits = |ty: Type| !ty.is_aggregate() && !(syntax.constraints)(platform, ty).is_empty();
        // A machine with few registers must be able to meet the constraints.
        let most = if platform.word_bits() == 64 { 4 } else { 2 };
        let (mut types, mut operands) = (Vec::new(), Vec::new());
        for _ in 0..self.dice.below(most + 1) {
            let ty = self.storable_type(fits).unwrap_or(Type::I32);
            types.push(ty);
            operands.push(self.operand(ty));
        }
        types.truncate(self.dice.below(3));
        let share = self.one_of(&[0, 15, 50, 90]);
        let clobbers = (syntax.clobbers)(platform).iter().copied();
        let assembly = Assembly {
            clobbers: clobbers.filter(|_| self.dice.chance(share)).collect(),
            scratch: self.dice.below(most / 2 + 1),
            ties_are_early: self.dice.chance(35),
            variant: self.dice.below(2),
        };
        self.assign(
            action(Operation::Assembly(assembly), operands, None),
            &types,
        )
    }

    fn intrinsic(&mut self) -> Option<()> {
        let intrinsic = self.dice.pick(&self.intrinsics)?.clone();
        let is_tuple = intrinsic.operands.len() > 1;
        let operand = |&ty: &Type| {
            if is_tuple && self.dice.chance(40) {
                self.filler(ty)
            } else {
                self.operand(ty)
            }
        };
        let operands = intrinsic.operands.iter().map(operand).collect();
        let place = intrinsic
            .bytes()
            .map(|bytes| match intrinsic.results.is_empty() {
                true => self.destination(intrinsic.vector(), bytes),
                false => self.source(intrinsic.vector(), bytes),
            });
        let results = intrinsic.results.clone();
        self.assign(
            action(Operation::Intrinsic(intrinsic), operands, place),
            &results,
        )
    }

    fn debug_record(&mut self) -> Option<()> {
        let id = *self.dice.pick(&self.visible)?;
        self.assign(
            action(Operation::Debug, vec![Operand::Variable(id)], None),
            &[],
        )
    }
}
