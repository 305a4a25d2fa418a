//! Memory as a term: a chain of stores.
//!
//! An address is a base and a constant offset. Two with one base are compared byte by byte; two
//! with different bases may overlap, unless they are in different stack objects or spaces. LLVM may
//! know more from the IR. Taking its word for that is an *assumption*, which rules out a proof.

use rustc_hash::{FxHashMap, FxHashSet};

use super::terms::{Args, Head, Term, Terms};
use crate::annotations::Alias;
use crate::program::{Access, SymbolKind, ones};
use crate::rows::{Binary, Space};

/// How many stores a load looks back through.
const MAX_LOOK_BACK: usize = 256;
/// How many stores a load may be moved across.
const MAX_CROSSED: usize = 4000;

/// Some bytes of memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent {
    /// `None` for an operation that accesses memory in a way that is not known.
    pub space: Option<Space>,
    pub base: Term,
    pub offset: u64,
    pub bytes: u8,
}

#[derive(Clone, Copy)]
pub struct Store {
    pub extent: Extent,
    pub value: Term,
    /// A truth value, or a mask of threads.
    pub runs: Term,
    pub alias: Alias,
    /// It raises a floating-point exception, which is as unordered as a store to a place of its own.
    pub is_exception: bool,
}

/// How sure it is that an access may pass another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Passing {
    Safe,
    Assumed,
    Unsafe,
}

/// What is known of the nodes of memory terms, beyond their identity.
#[derive(Default)]
pub struct Places {
    aliases: FxHashMap<u32, Alias>,
    /// The first program's memory before each effect that changes it.
    before_effects: FxHashMap<u32, Term>,
    /// For a base of the second program, the first's base that it stands for, and what to add to offsets.
    pub twins: FxHashMap<Term, (Term, u64)>,
}

impl Extent {
    pub fn somewhere(operation: Term) -> Self {
        Self {
            space: None,
            base: operation,
            offset: 0,
            bytes: 1,
        }
    }

    fn at(terms: &mut Terms, address: Term, access: &Access) -> Self {
        let (base, offset) = terms.based(address);
        let offset = offset.wrapping_add(access.offset.into()) & ones(base.bits);
        Self {
            space: Some(access.space),
            base,
            offset,
            bytes: access.bytes,
        }
    }

    pub fn byte(self, index: u8) -> Self {
        let offset = self.offset.wrapping_add(index.into()) & ones(self.base.bits);
        Self {
            offset,
            bytes: 1,
            ..self
        }
    }

    /// Which byte of it the first of `other` is, if they have one base.
    fn index_of(self, other: Self) -> Option<u8> {
        let distance = other.offset.wrapping_sub(self.offset) & ones(self.base.bits);
        u8::try_from(distance).ok().filter(|&it| it < self.bytes)
    }

    /// `None` if they may overlap.
    fn is_apart(self, other: Self, terms: &Terms) -> Option<bool> {
        let (space, other_space) = (self.space?, other.space?);
        let is_object =
            |base| matches!(terms.head(base), Head::Symbol(it) if it.kind == SymbolKind::Object);
        if space != other_space {
            (space != Space::Flat && other_space != Space::Flat).then_some(true)
        } else if self.base == other.base {
            Some(self.index_of(other).is_none() && other.index_of(self).is_none())
        } else {
            (self.base.id != other.base.id && is_object(self.base) && is_object(other.base))
                .then_some(true)
        }
    }

    pub fn passing(self, other: Self, aliases: [Alias; 2], terms: &Terms) -> Passing {
        match self.is_apart(other, terms) {
            Some(true) => Passing::Safe,
            None if aliases[0].may_exclude(aliases[1])
                || self.space.is_none()
                || other.space.is_none() =>
            {
                Passing::Assumed
            }
            _ => Passing::Unsafe,
        }
    }
}

impl Store {
    pub fn at(terms: &mut Terms, address: Term, access: &Access, value: Term, runs: Term) -> Self {
        let extent = Extent::at(terms, address, access);
        Self {
            extent,
            value,
            runs,
            alias: access.alias,
            is_exception: false,
        }
    }

    pub fn somewhere(operation: Term, alias: Alias) -> Self {
        Self {
            extent: Extent::somewhere(operation),
            value: Term::undefined(8),
            runs: Term::TRUE,
            alias,
            is_exception: false,
        }
    }

    pub fn exception(operation: Term) -> Self {
        Self {
            is_exception: true,
            ..Self::somewhere(operation, Alias::default())
        }
    }
}

/// The memory before the last store, where that went, its value and who made it.
fn last_store(terms: &Terms, memory: Term) -> Option<(Term, Extent, Term, Term)> {
    let (Head::Store { space, offset }, &[earlier, base, value, runs]) =
        (terms.head(memory), terms.args(memory))
    else {
        return None;
    };
    Some((
        earlier,
        Extent {
            space,
            base,
            offset,
            bytes: value.bits / 8,
        },
        value,
        runs,
    ))
}

impl Places {
    /// The first program's word counts.
    pub fn note(&mut self, node: Term, alias: Alias, side: usize) {
        let known = self.aliases.entry(node.id).or_insert(alias);
        if side == 0 && known.object == 0 {
            *known = alias;
        }
    }

    pub fn note_clobber(&mut self, clobbered: Term, earlier: Term, side: usize) {
        if side == 0 {
            self.before_effects.insert(clobbered.id, earlier);
        }
    }

    pub fn alias(&self, node: Term) -> Alias {
        self.aliases.get(&node.id).copied().unwrap_or_default()
    }

    pub fn store(&mut self, terms: &mut Terms, memory: Term, store: &Store) -> Term {
        let Extent {
            space,
            base,
            offset,
            ..
        } = store.extent;
        let after = terms.make(
            Head::Store { space, offset },
            1,
            &[memory, base, store.value, store.runs],
        );
        self.note(after, store.alias, 0);
        after
    }

    /// Each byte is that of the last store to it, or else is read from the memory after the last
    /// store that may have written it.
    pub fn load(
        &mut self,
        terms: &mut Terms,
        mut memory: Term,
        address: Term,
        access: &Access,
        runs: Term,
        side: usize,
    ) -> Term {
        if address.is_undefined() {
            return Term::undefined(8 * access.bytes);
        }
        let extent = Extent::at(terms, address, access);
        let mut bytes = [None; 8];
        // A tail call's arguments may take the place of immutable ones.
        let is_overwritten = || {
            let stores =
                std::iter::successors(last_store(terms, memory), |it| last_store(terms, it.0));
            stores
                .take(MAX_LOOK_BACK)
                .any(|it| extent.is_apart(it.1, terms) == Some(false))
        };
        if access.alias.invariant && !(access.alias.in_frame && is_overwritten()) {
            memory = terms.make(Head::Frozen, 1, &[]);
        }
        for _ in 0..MAX_LOOK_BACK {
            let Some((earlier, stored, value, stored_by)) = last_store(terms, memory) else {
                break;
            };
            match extent.is_apart(stored, terms) {
                Some(true) => {}
                Some(false)
                    if (stored_by == Term::TRUE || stored_by == runs)
                        && !terms.has_gaps(extent.base) =>
                {
                    for (index, byte) in (0..access.bytes)
                        .zip(&mut bytes)
                        .filter(|it| it.1.is_none())
                    {
                        *byte = stored
                            .index_of(extent.byte(index))
                            .map(|at| terms.slice(value, 8 * at, 8));
                    }
                }
                _ => break,
            }
            memory = earlier;
        }
        let (mut parts, mut chunk) = (Args::new(), None::<(u64, Term)>);
        for (index, byte) in (0..access.bytes).zip(bytes) {
            let at = extent.byte(index).offset;
            parts.push(byte.unwrap_or_else(|| {
                let (_, node) =
                    *chunk.insert(chunk.filter(|it| it.0 == at & !7).unwrap_or_else(|| {
                        let node = terms.make(
                            Head::Load {
                                space: access.space,
                                offset: at & !7,
                            },
                            64,
                            &[memory, extent.base],
                        );
                        self.note(node, access.alias, side);
                        (at & !7, node)
                    }));
                Term {
                    low: 8 * (at % 8) as u8,
                    bits: 8,
                    ..node
                }
            }));
        }
        terms.concat(&parts)
    }

    /// A node with other arguments, which accesses memory as the node does.
    pub fn rebuilt(&mut self, terms: &mut Terms, node: Term, args: &[Term]) -> Term {
        let (head, alias) = (terms.head(node), self.aliases.get(&node.id).copied());
        if let (Head::Load { space, offset }, &[memory, base]) = (head, args) {
            let (address, alias) = (
                terms.with_constant(Binary::Add, base, offset),
                alias.unwrap_or_default(),
            );
            let access = Access {
                space,
                address_bits: base.bits,
                offset: 0,
                bytes: 8,
                per_thread: false,
                is_push: false,
                may_probe: false,
                alias,
            };
            return self.load(terms, memory, address, &access, Term::TRUE, 1);
        }
        let rebuilt = terms.rebuilt(head, node.bits, args);
        alias
            .into_iter()
            .for_each(|alias| self.note(rebuilt, alias, 1));
        rebuilt
    }

    /// An extent of the second program, in the first's terms.
    pub fn translated(&self, extent: Extent) -> Extent {
        match self.twins.get(&extent.base) {
            Some(&(base, distance)) => Extent {
                base,
                offset: extent.offset.wrapping_add(distance) & ones(base.bits),
                ..extent
            },
            None => extent,
        }
    }

    /// Whether a load gives the same in two memories, which differ by the stores that it passed.
    /// `sources` gives the memories that meet in a `Phi`.
    pub fn crossing(
        &self,
        terms: &Terms,
        memories: [Term; 2],
        load: Extent,
        alias: Alias,
        sources: impl Fn(Term) -> Args,
    ) -> Passing {
        if memories[0] == memories[1] || terms.head(memories[0]) == Head::Frozen {
            return Passing::Safe;
        }
        // How many more stores to each byte the first has seen.
        let mut surplus = FxHashMap::<Extent, (i32, Alias)>::default();
        let mut pending = [0, 1].map(|side| std::collections::BTreeSet::from([memories[side]]));
        let (mut seen, mut passing) = (FxHashSet::default(), Passing::Safe);
        loop {
            let [first, second] = pending.each_ref().map(|set| set.last().copied());
            if first == second && pending.iter().all(|set| set.len() == 1) {
                break;
            }
            let side = usize::from(second > first || first == second && pending[1].len() > 1);
            let Some(memory) = pending[side]
                .pop_last()
                .filter(|_| seen.len() < MAX_CROSSED && first.is_some() && second.is_some())
            else {
                return Passing::Unsafe;
            };
            if !seen.insert((side, memory)) {
                continue;
            }
            if let Some((earlier, stored, ..)) = last_store(terms, memory) {
                let stored = self.translated(stored);
                for index in 0..stored.bytes {
                    surplus
                        .entry(stored.byte(index))
                        .or_insert((0, self.alias(memory)))
                        .0 += 1 - 2 * side as i32;
                }
                pending[side].insert(earlier);
            } else if let Head::Phi { .. } = terms.head(memory) {
                pending[side].extend(
                    sources(memory)
                        .into_iter()
                        .filter(|&it| !seen.contains(&(side, it))),
                );
            } else if let Some(&earlier) = self
                .before_effects
                .get(&memory.id)
                .filter(|_| alias.is_spill)
            {
                passing = Passing::Assumed;
                pending[side].insert(earlier);
            } else {
                return Passing::Unsafe;
            }
        }
        let crossed = surplus.into_iter().filter(|it| it.1.0 != 0);
        crossed
            .map(|(stored, (_, other))| load.passing(stored, [alias, other], terms))
            .fold(passing, Passing::max)
    }
}
