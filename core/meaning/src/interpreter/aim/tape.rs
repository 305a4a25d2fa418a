//! A *tape* records how each value of a run was made from the run's inputs.

use index_vec::{IndexVec, define_index_type, index_vec};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::interpreter::machine::{Draw, Machine, Watcher};
use crate::program::{Access, Action, Cell, Cut, NodeId, Primitive, Program, StatementId, ones};
use crate::rows::Binary;
use crate::share::Share;

define_index_type! { pub struct EntryId = u32; }

const SMALL: u64 = 1 << 16;

/// Some bits of an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Piece {
    pub entry: EntryId,
    pub cut: Cut,
}

pub struct Entry {
    pub value: u64,
    pub source: Source,
}

pub enum Source {
    /// No input has a say in it, or none whose way there is known.
    Fixed,
    /// The input with this key.
    Input(u64),
    /// Side by side, the lowest first.
    Parts(SmallVec<[Piece; 3]>),
    Compute(Primitive, u8, SmallVec<[Piece; 3]>),
}

/// A node that the run entered, and if it left by a fork, the condition.
pub struct Visit {
    pub node: NodeId,
    /// How many there were before it.
    pub entries: usize,
    pub condition: Option<Piece>,
}

pub struct Tape<'a> {
    program: &'a Program,
    pub entries: IndexVec<EntryId, Entry>,
    pub visits: Vec<Visit>,
    /// The inputs that serve as pointers, though they are small numbers.
    pub small_pointers: Vec<Piece>,
    /// The run is stopped after so many visits.
    horizon: usize,
    /// `None` if the cell is fixed.
    cells: IndexVec<Cell, Option<Piece>>,
    inputs: FxHashMap<u64, EntryId>,
    /// What the last store to each address left there.
    bytes: FxHashMap<u64, Option<Piece>>,
    /// The values that the next statement reads, which it may overwrite.
    operands: SmallVec<[Share; 8]>,
}

impl Piece {
    fn part(self, Cut { low, bits }: Cut) -> Option<Self> {
        let cut = Cut {
            low: self.cut.low + low,
            bits: bits.min(self.cut.bits.checked_sub(low).filter(|&it| it > 0)?),
        };
        Some(Self { cut, ..self })
    }
}

impl<'a> Tape<'a> {
    pub fn new(program: &'a Program, horizon: usize) -> Self {
        Self {
            program,
            entries: IndexVec::new(),
            visits: Vec::new(),
            small_pointers: Vec::new(),
            horizon,
            cells: index_vec![None; program.cells.len()],
            inputs: FxHashMap::default(),
            bytes: FxHashMap::default(),
            operands: SmallVec::new(),
        }
    }

    pub fn value(&self, piece: Piece) -> u64 {
        self.entries[piece.entry].value >> piece.cut.low & ones(piece.cut.bits)
    }

    pub fn is_fixed(&self, piece: Piece) -> bool {
        matches!(self.entries[piece.entry].source, Source::Fixed)
    }

    fn add(&mut self, value: u64, bits: u8, source: Source) -> Piece {
        Piece {
            entry: self.entries.push(Entry { value, source }),
            cut: Cut { low: 0, bits },
        }
    }

    fn input(&mut self, Draw { key, value, low }: Draw, bits: u8) -> Piece {
        let source = Source::Input(key);
        let entry = self.inputs.entry(key);
        Piece {
            entry: *entry.or_insert_with(|| self.entries.push(Entry { value, source })),
            cut: Cut { low, bits },
        }
    }

    /// Neighbours from one entry become one piece, so that they are changed as one number.
    fn join(&mut self, parts: &[(Option<Piece>, u8)], whole: Share) -> Option<Piece> {
        parts.iter().find_map(|it| it.0)?;
        let (mut joined, mut low) = (SmallVec::<[Piece; 3]>::new(), 0);
        for &(piece, bits) in parts {
            let known = piece.map_or(0, |it| it.cut.bits);
            match (piece, joined.last_mut()) {
                (Some(next), Some(last))
                    if last.entry == next.entry && last.cut.low + last.cut.bits == next.cut.low =>
                {
                    last.cut.bits += known
                }
                _ => joined.extend(piece),
            }
            if known < bits {
                joined.push(self.add(whole.bits >> (low + known), bits - known, Source::Fixed));
            }
            low += bits;
        }
        Some(match joined[..] {
            [only] => only,
            _ => self.add(whole.bits, low, Source::Parts(joined)),
        })
    }

    fn compute(
        &mut self,
        primitive: Primitive,
        width: u8,
        inputs: &[Cell],
        result: Share,
    ) -> Option<Piece> {
        inputs.iter().find_map(|&cell| self.cells[cell])?;
        if let Primitive::Gather(cuts) = primitive {
            let cuts = self.program.cuts(cuts).iter().zip(inputs);
            let part = |(&cut, &cell): (&Cut, &Cell)| {
                (self.cells[cell].and_then(|it| it.part(cut)), cut.bits)
            };
            return self.join(&cuts.map(part).collect::<SmallVec<[_; 8]>>(), result);
        }
        let mut pieces = smallvec![];
        for (position, &cell) in inputs.iter().enumerate() {
            let value = self.operands[position].bits;
            pieces.push(self.cells[cell].unwrap_or_else(|| self.add(value, 64, Source::Fixed)));
        }
        let source = Source::Compute(primitive, width, pieces);
        let bits = match primitive {
            Primitive::Binary(binary) if binary.is_test() => 1,
            _ => width,
        };
        Some(self.add(result.bits, bits, source))
    }

    /// The addresses of the bytes of an access, if they are defined.
    fn addresses(&self, access: Access) -> impl Iterator<Item = u64> + use<> {
        let base = self.operands[0].low(access.address_bits);
        let start = base.bits.wrapping_add(access.offset.into());
        let bytes = (0..access.bytes.into()).filter(move |_| base.undefined == 0);
        bytes.map(move |byte| start.wrapping_add(byte) & ones(access.address_bits))
    }

    fn note_pointer(&mut self, address: Cell, access: Access) -> Option<()> {
        let mut base = self.cells[address]?;
        while let Source::Compute(Primitive::Binary(Binary::Add), _, operands) =
            &self.entries[base.entry].source
        {
            base = operands[0];
        }
        let is_small = self.value(base).wrapping_add(SMALL) & ones(base.cut.bits) < 2 * SMALL;
        let is_input = matches!(self.entries[base.entry].source, Source::Input(_));
        (is_input
            && is_small
            && base.cut.bits == access.address_bits
            && !self.small_pointers.contains(&base))
        .then(|| self.small_pointers.push(base))
    }

    fn note_draws(&mut self, machine: &Machine) {
        for &(cell, draw) in machine.draws() {
            self.cells[cell] = Some(self.input(draw, self.program.cell_bits as u8));
        }
    }
}

impl Watcher for Tape<'_> {
    fn started(&mut self, machine: &Machine) {
        self.note_draws(machine);
    }

    fn entered(&mut self, node: NodeId) {
        if let Some(last) = self.visits.last_mut() {
            let condition = self.program.nodes[last.node].condition;
            last.condition = condition.and_then(|(cell, _)| self.cells[cell]);
        }
        self.visits.push(Visit {
            node,
            entries: self.entries.len(),
            condition: None,
        });
    }

    fn has_seen_enough(&self) -> bool {
        self.visits.len() >= self.horizon
    }

    fn stepping(&mut self, id: StatementId, machine: &Machine) {
        let statement = &self.program.statements[id];
        self.operands.clear();
        if !matches!(statement.action, Action::Apply(_) | Action::Move(_)) {
            let inputs = self.program.list(statement.inputs).iter();
            (self.operands).extend(inputs.map(|&cell| machine.share(cell, 0)));
        }
    }

    fn stepped(&mut self, id: StatementId, _: u8, machine: &Machine) {
        let program = self.program;
        let statement = &program.statements[id];
        let [inputs, outputs] = [statement.inputs, statement.outputs].map(|it| program.list(it));
        match statement.action {
            Action::Move(cuts) => {
                let moved = inputs.iter().enumerate().map(|(position, &cell)| {
                    let (low, bits) = (0, program.cell_bits as u8);
                    let cut = program.cuts(cuts).get(position);
                    self.cells[cell]?.part(cut.copied().unwrap_or(Cut { low, bits }))
                });
                let moved: SmallVec<[_; 8]> = moved.collect();
                (outputs.iter().zip(moved)).for_each(|(&cell, piece)| self.cells[cell] = piece);
            }
            Action::Compute(primitive, width) => {
                let result = machine.share(outputs[0], 0);
                self.cells[outputs[0]] = self.compute(primitive, width, inputs, result);
            }
            Action::Load(access) => {
                self.note_pointer(inputs[0], access);
                let mut bytes = SmallVec::<[_; 8]>::new();
                for address in self.addresses(access) {
                    let piece = match machine.draw_at(&access, address) {
                        Some(draw) => Some(self.input(draw, 8)),
                        None => self.bytes.get(&address).copied().flatten(),
                    };
                    bytes.push((piece, 8));
                }
                self.cells[outputs[0]] = self.join(&bytes, machine.share(outputs[0], 0));
            }
            Action::Store(_) if self.operands.get(2).is_some_and(|it| it.bits & 1 == 0) => {}
            Action::Store(access) => {
                self.note_pointer(inputs[0], access);
                for (low, address) in (0..).step_by(8).zip(self.addresses(access)) {
                    let byte = self.cells[inputs[1]].and_then(|it| it.part(Cut { low, bits: 8 }));
                    self.bytes.insert(address, byte);
                }
            }
            Action::Clear(_) | Action::Apply(_) => {
                outputs.iter().for_each(|&cell| self.cells[cell] = None);
                self.note_draws(machine);
            }
        }
    }
}
