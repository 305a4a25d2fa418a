//! Symbolic values, shared by both programs. Equal terms are equal values.
//!
//! A term is some bits of a *node*, which has a head and terms as arguments. Each node exists once.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::program::{Bits, Span, Symbol, fingerprint, ones};
use crate::rows::{Binary, Space, Unary};

/// Marks an id that is itself a small constant.
const SMALL: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// Of the node. Those of its arguments are smaller.
    pub id: u32,
    pub low: u8,
    pub bits: u8,
}

pub type Args = SmallVec<[Term; 8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Undefined,
    Constant(u64),
    /// What a physical cell held when the function was entered.
    Input(Bits),
    Symbol(Symbol),
    /// What a place of the state held when the visit began. With `gaps` it may be undefined.
    Phi {
        visit: u32,
        slot: u32,
        gaps: bool,
    },
    /// An output of an effect.
    Result {
        visit: u32,
        effect: u32,
        key: u32,
    },

    /// Side by side, the lowest first. No argument is a `Concat`.
    Concat,
    /// Copies of one bit.
    Fill,
    Unary(Unary),
    Binary(Binary),
    Select,
    Ballot,
    ThreadBit,
    FirstActive,
    Scramble,
    WriteLane(u8),
    ReadLane(u8),
    /// Of a mask, a value, and the value that the threads outside the mask keep.
    Masked,

    /// Its arguments are the memory that it sees, a list of its further operands, and those that
    /// its opcode has.
    Operation {
        signature: u64,
        symmetric: u16,
    },
    Output(u32),
    /// The parts of an operand of more than 64 bits, or several operands.
    List,
    /// Any run of these cells, and most likely the one from `first` on. Only claims have it.
    Among {
        first: u16,
    },

    /// Memory on entry.
    Memory,
    /// Memory that nothing changes.
    Frozen,
    /// Memory after an effect.
    Clobbered {
        visit: u32,
        effect: u32,
    },
    /// Memory after a store. Its arguments are the memory before, a base address, the value and
    /// whether it runs. Without a space, the base is an operation that stores somewhere.
    Store {
        space: Option<Space>,
        offset: u64,
    },
    /// The eight bytes at `offset` from the second argument, in the memory that is the first.
    Load {
        space: Space,
        offset: u64,
    },
}

struct Node {
    head: Head,
    args: Span,
    bits: u8,
    /// Whether it is made of anything undefined.
    gaps: bool,
    age: u32,
}

pub struct Terms {
    nodes: Vec<Node>,
    args: Vec<Term>,
    ids: FxHashMap<u64, u32>,
}

impl Term {
    pub const fn undefined(bits: u8) -> Self {
        Self {
            id: 0,
            low: 0,
            bits,
        }
    }

    pub const TRUE: Self = Self {
        id: SMALL | 1,
        low: 0,
        bits: 1,
    };

    #[inline]
    pub fn is_undefined(self) -> bool {
        self.id == 0
    }
}

impl Terms {
    pub fn with_capacity(size: usize) -> Self {
        let mut nodes = Vec::with_capacity(size);
        nodes.push(Node {
            head: Head::Undefined,
            args: Span::default(),
            bits: 64,
            gaps: true,
            age: 0,
        });
        let ids = FxHashMap::with_capacity_and_hasher(size, <_>::default());
        Self {
            nodes,
            args: Vec::with_capacity(2 * size),
            ids,
        }
    }

    #[inline]
    fn node(&self, term: Term) -> Option<&Node> {
        self.nodes.get(term.id as usize)
    }

    #[inline]
    pub fn head(&self, term: Term) -> Head {
        self.node(term)
            .map_or(Head::Constant((term.id & !SMALL).into()), |node| node.head)
    }

    #[inline]
    pub fn args(&self, term: Term) -> &[Term] {
        self.node(term)
            .map_or(&[], |node| &self.args[node.args.range()])
    }

    #[inline]
    pub fn value(&self, term: Term) -> Option<u64> {
        match self.head(term) {
            Head::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// All the bits of the term's node.
    #[inline]
    pub fn whole(&self, term: Term) -> Term {
        match self.node(term) {
            Some(node)
                if !matches!(node.head, Head::Undefined | Head::Constant(_) | Head::Fill) =>
            {
                Term {
                    low: 0,
                    bits: node.bits,
                    ..term
                }
            }
            _ => term,
        }
    }

    /// The head of a term that is all of its node.
    #[inline]
    pub fn whole_head(&self, term: Term) -> Option<Head> {
        (self.whole(term) == term).then(|| self.head(term))
    }

    #[inline]
    pub fn has_gaps(&self, term: Term) -> bool {
        self.node(term).is_some_and(|node| node.gaps)
    }

    /// Twice the number of the last visit that it depends on, and one more if that is through an effect.
    #[inline]
    pub fn age(&self, term: Term) -> u32 {
        self.node(term).map_or(0, |node| node.age)
    }

    #[inline]
    pub fn constant(&mut self, value: u64, bits: u8) -> Term {
        match u32::try_from(value & ones(bits)) {
            Ok(small @ ..SMALL) => Term {
                id: SMALL | small,
                low: 0,
                bits,
            },
            _ => Term {
                bits,
                ..self.make(Head::Constant(value & ones(bits)), 64, &[])
            },
        }
    }

    /// The node as it is, without simplifying.
    pub fn make(&mut self, head: Head, bits: u8, args: &[Term]) -> Term {
        let mut key = fingerprint((head, bits, args));
        while let Some(&id) = self.ids.get(&key) {
            let node = &self.nodes[id as usize];
            if node.head == head && node.bits == bits && self.args[node.args.range()] == *args {
                return Term { id, low: 0, bits };
            }
            key = key.wrapping_add(1);
        }
        let (gaps, age) = match head {
            Head::Phi { visit, gaps, .. } => (gaps, 2 * visit),
            Head::Result { visit, .. } | Head::Clobbered { visit, .. } => (false, 2 * visit + 1),
            // Whatever an opcode makes of an undefined input, it is one value.
            Head::Operation { .. } | Head::Store { .. } => (
                false,
                args.iter().map(|&it| self.age(it)).max().unwrap_or(0),
            ),
            _ => args.iter().fold((false, 0), |all, &it| {
                (all.0 || self.has_gaps(it), all.1.max(self.age(it)))
            }),
        };
        let (id, start) = (self.nodes.len() as u32, self.args.len());
        self.args.extend_from_slice(args);
        self.nodes.push(Node {
            head,
            args: Span::new(start..self.args.len()),
            bits,
            gaps,
            age,
        });
        self.ids.insert(key, id);
        Term { id, low: 0, bits }
    }

    /// Bits past the end are undefined.
    #[inline]
    pub fn slice(&mut self, term: Term, low: u8, bits: u8) -> Term {
        if (low, bits) == (0, term.bits) {
            return term;
        }
        if term.is_undefined() || low >= term.bits {
            return Term::undefined(bits);
        }
        if low + bits > term.bits {
            let part = self.slice(term, low, term.bits - low);
            return self.concat(&[part, Term::undefined(bits - part.bits)]);
        }
        match self.head(term) {
            Head::Constant(value) => self.constant(value >> low, bits),
            Head::Fill if bits == 1 => self.args(term)[0],
            Head::Fill => Term { bits, ..term },
            Head::Concat => self.slice_parts(term, low, bits),
            _ => Term {
                low: term.low + low,
                bits,
                ..term
            },
        }
    }

    fn slice_parts(&mut self, term: Term, mut low: u8, mut bits: u8) -> Term {
        let mut parts = Args::new();
        for index in 0..self.args(term).len() {
            let part = self.args(term)[index];
            if low < part.bits && bits > 0 {
                let taken = (part.bits - low).min(bits);
                parts.push(self.slice(part, low, taken));
                bits -= taken;
            }
            low = low.saturating_sub(part.bits);
        }
        self.concat(&parts)
    }

    /// The term's parts, if it is a `Concat`, or itself.
    pub fn parts(&self, term: Term) -> Args {
        match self.head(term) {
            Head::Concat => self.args(term).into(),
            _ => smallvec::smallvec![term],
        }
    }

    /// The one term for two neighbours, if there is one.
    fn join(&mut self, low: Term, high: Term) -> Option<Term> {
        let bits = low.bits + high.bits;
        let filled = |this: &Self, term| match this.head(term) {
            Head::Fill => Some(this.args(term)[0]),
            _ => (term.bits == 1).then_some(term),
        };
        match (self.head(low), self.head(high)) {
            (Head::Constant(a), Head::Constant(b)) => Some(self.constant(a | b << low.bits, bits)),
            (Head::Undefined, Head::Undefined) => Some(Term::undefined(bits)),
            (Head::Fill, _) | (_, Head::Fill) => {
                let bit = filled(self, low).filter(|&bit| Some(bit) == filled(self, high))?;
                Some(self.fill(bit, bits))
            }
            _ => (low.id == high.id && low.low + low.bits == high.low)
                .then_some(Term { bits, ..low }),
        }
    }

    /// Together they have at most 64 bits.
    pub fn concat(&mut self, terms: &[Term]) -> Term {
        if let [only] = terms {
            return *only;
        }
        let mut parts = Args::new();
        for &term in terms {
            let count = if self.head(term) == Head::Concat {
                self.args(term).len()
            } else {
                0
            };
            for index in 0..count.max(1) {
                let part = if count == 0 {
                    term
                } else {
                    self.args(term)[index]
                };
                match parts.last().and_then(|&last| self.join(last, part)) {
                    Some(joined) => *parts.last_mut().expect("it has just been read") = joined,
                    None => parts.push(part),
                }
            }
        }
        match parts[..] {
            [only] => only,
            _ => self.make(
                Head::Concat,
                parts.iter().map(|part| part.bits).sum(),
                &parts,
            ),
        }
    }

    pub fn fill(&mut self, bit: Term, bits: u8) -> Term {
        match self.head(bit) {
            _ if bits == 1 => bit,
            Head::Undefined => Term::undefined(bits),
            Head::Constant(value) => self.constant(value.wrapping_neg(), bits),
            _ => Term {
                bits,
                ..self.make(Head::Fill, 64, &[bit])
            },
        }
    }

    /// Cells as one term: their concatenation, or a list of such.
    pub fn pack(&mut self, cells: &[Term]) -> Term {
        let Some(first) = cells.first() else {
            return self.make(Head::List, 1, &[]);
        };
        let chunks: Args = cells
            .chunks((64 / first.bits).into())
            .map(|it| self.concat(it))
            .collect();
        match chunks[..] {
            [only] => only,
            _ => self.make(Head::List, 1, &chunks),
        }
    }

    /// The reverse of [`Self::pack`], for any list.
    pub fn unpack(&mut self, term: Term, cell_bits: u8, cells: &mut Vec<Term>) {
        if self.head(term) == Head::List {
            let parts = Args::from(self.args(term));
            return parts
                .into_iter()
                .for_each(|part| self.unpack(part, cell_bits, cells));
        }
        cells.extend(
            (0..term.bits)
                .step_by(cell_bits.into())
                .map(|low| self.slice(term, low, cell_bits)),
        );
    }
}
