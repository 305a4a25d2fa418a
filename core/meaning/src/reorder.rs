//! Which accesses to memory a pass has moved past each other.
//!
//! LLVM may know from the IR that two accesses never meet. A run in which they do meet shows
//! nothing if the pass has changed their order, and is as good as any other if it has not.

use mirfuzz_ir::Function;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::PassKind;
use crate::annotations::Alias;
use crate::program::{Action, Kind, Program, Statement, mix};

/// Stands for the accesses of one kind whose memory operands name one place. It is odd for stores.
pub type AccessKey = u64;

pub fn access_key(alias: Alias, is_store: bool) -> AccessKey {
    mix(alias.object.into(), alias.offset as u64) << 1 | u64::from(is_store)
}

/// Where each occurs: its rank among all accesses, and the number of its block.
type Places = SmallVec<[(usize, u32); 1]>;

pub struct Reordering {
    places: FxHashMap<AccessKey, [Places; 2]>,
    has_new_access: bool,
    /// Some accesses outside the frame, or effects that may be such, are in another order.
    pub is_any: bool,
    /// Likewise, with the accesses to the frame too, which any unknown access may be.
    pub is_any_at_all: bool,
}

/// The key of a statement, and whether it names the frame.
fn key_of(statement: &Statement) -> Option<(AccessKey, bool)> {
    match statement.action {
        Action::Load(it) => Some((access_key(it.alias, false), it.alias.in_frame)),
        Action::Store(it) => Some((access_key(it.alias, true), it.alias.in_frame)),
        Action::Apply(it) if it.kind != Kind::Pure => Some((
            mix(it.signature, access_key(it.traits.alias, false)) << 1,
            false,
        )),
        _ => None,
    }
}

/// The keys of those statements that access memory.
pub fn accesses<'a>(statements: impl Iterator<Item = &'a Statement>) -> Vec<AccessKey> {
    statements.filter_map(|it| Some(key_of(it)?.0)).collect()
}

impl Reordering {
    pub fn new(functions: [&Function; 2], programs: [&Program; 2], pass: PassKind) -> Self {
        let mut places = FxHashMap::<_, [Places; 2]>::default();
        let sequences = [0, 1].map(|side| {
            let mut sequence = Vec::new();
            for (rank, statement) in programs[side].statements.iter().enumerate() {
                if let Some((key, in_frame)) = key_of(statement) {
                    let block = functions[side].blocks[statement.at.block].number;
                    places.entry(key).or_default()[side].push((rank, block));
                    sequence.push((key, in_frame));
                }
            }
            sequence
        });
        let has_new_access = sequences[1]
            .iter()
            .any(|(key, in_frame)| !in_frame && places[key][1].len() > places[key][0].len());
        let mut all = Self {
            places,
            has_new_access,
            is_any: false,
            is_any_at_all: false,
        };
        let differs = |with_frame: bool| {
            let [before, after] = sequences.each_ref().map(|keys| {
                let counts = |it: &&(_, bool)| (with_frame || !it.1) && !all.is_dropped_store(it.0);
                keys.iter()
                    .filter(counts)
                    .map(|it| it.0)
                    .collect::<Vec<_>>()
            });
            pass != PassKind::MovesBlocks && before != after
        };
        // Laying out a frame adds accesses to it, and moves none.
        let keeps_count = sequences[0].len() == sequences[1].len();
        (all.is_any, all.is_any_at_all) = (differs(false), differs(keeps_count));
        all
    }

    /// No knowledge of aliasing explains that, unless it has become part of another store.
    fn is_dropped_store(&self, key: AccessKey) -> bool {
        let [before, after] = &self.places[&key];
        key & 1 == 1 && after.len() < before.len() && !self.has_new_access
    }

    /// Whether accesses with these keys have changed their order, both as they are written and
    /// among those that two runs `made`.
    pub fn concerns(&self, keys: [AccessKey; 2], made: &[Vec<AccessKey>; 2]) -> bool {
        let [before, after] = made
            .each_ref()
            .map(|all| all.iter().filter(|it| keys.contains(it)));
        let order = |side: usize| {
            let own = |key| {
                self.places[&key][side]
                    .iter()
                    .map(move |&(rank, block)| (rank, block, key))
            };
            let mut all: Vec<_> = keys.into_iter().flat_map(own).collect();
            all.sort_unstable();
            all.into_iter().map(|(_, block, key)| (block, key))
        };
        self.is_any
            && !keys.iter().any(|&key| self.is_dropped_store(key))
            && !order(0).eq(order(1))
            && !before.eq(after)
    }
}
