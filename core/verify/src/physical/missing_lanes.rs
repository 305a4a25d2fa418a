//! Reads of the part of a live-in register that some predecessor does not supply.
//!
//! A tuple may be live into a block although a predecessor has only some of its units live out: a
//! *gap*. That is harmless until a read names nothing but units of a gap. LLVM's verifier takes
//! the live-in list at its word, and complains only when a later pass copies or moves that read
//! into the predecessor.

use fixedbitset::FixedBitSet;
use index_vec::IndexVec;
use mirfuzz_ir::{BlockId, InstRef, PhysReg, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::live_sets::{LiveSet, Units, walk};
use super::{is_vouched_for, listed_units};
use crate::branches::is_entered_abnormally;
use crate::reserved::may_be_reserved;
use crate::{Culprit, Rule, Verifier};

/// A predecessor, its successor and a unit.
pub(super) type Gaps = FxHashSet<(BlockId, BlockId, usize)>;

/// Is one of these units live into this block on every path?
type Question = (BlockId, SmallVec<[usize; 4]>);

/// The units that are live at the end of a block.
struct AtEnd {
    all: FixedBitSet,
    /// Those that need no predecessor.
    own: FixedBitSet,
}

#[derive(Default)]
struct Questions {
    numbers: FxHashMap<Question, usize>,
    /// Each question, with those that depend on its answer.
    all: Vec<(Question, Vec<usize>)>,
}

impl Questions {
    fn ask(&mut self, question: Question) -> usize {
        *self.numbers.entry(question).or_insert_with_key(|question| {
            self.all.push((question.clone(), Vec::new()));
            self.all.len() - 1
        })
    }
}

pub(super) fn check(verifier: &mut Verifier, target: &Target, pristine: &[PhysReg], gaps: &Gaps) {
    let function = verifier.function;
    let in_gap: FxHashSet<usize> = gaps.iter().map(|&(_, _, unit)| unit).collect();
    let mut at_end = IndexVec::<BlockId, AtEnd>::new();
    let (mut questions, mut reads) = (Questions::default(), Vec::new());
    for (id, block) in function.blocks.iter_enumerated() {
        let mut own = Units::none(target);
        pristine.iter().for_each(|&reg| own.insert(reg));
        let mut all = own.clone();
        for live_in in &block.live_ins {
            all.set.extend(listed_units(verifier, target, live_in));
        }
        walk(block, &mut own, |read| {
            let units = target.units(read.reg).map(|unit| unit.index());
            let listed: SmallVec<_> = units.filter(|&unit| all.set.contains(unit)).collect();
            if !listed.is_empty()
                && listed.iter().all(|unit| in_gap.contains(unit))
                && !is_vouched_for(target, &block.insts[read.index], read.reg)
                && !verifier.is_reserved(read.reg)
                && !may_be_reserved(verifier, read.reg)
            {
                reads.push((id, read, questions.ask((id, listed))));
            }
        });
        walk(block, &mut all, |_| {});
        at_end.push(AtEnd {
            all: all.set,
            own: own.set,
        });
    }
    let denied = answer(verifier, &mut questions, &at_end, gaps);
    for (block, read, _) in reads.into_iter().filter(|read| denied.contains(read.2)) {
        let at = InstRef {
            block,
            index: read.index,
        };
        verifier.fail(at, Rule::LaneNotLiveOut, Culprit::Operand(read.position));
    }
}

/// Passes the questions on to predecessors, and gives those whose answer is no.
fn answer(
    verifier: &Verifier,
    questions: &mut Questions,
    at_end: &IndexVec<BlockId, AtEnd>,
    gaps: &Gaps,
) -> FixedBitSet {
    let mut pending = Vec::new();
    let mut number = 0;
    while let Some(((block, units), _)) = questions.all.get(number) {
        let (block, units) = (*block, units.clone());
        let is_ordinary = !is_entered_abnormally(&verifier.function.blocks[block]);
        for &pred in verifier.cfg.preds[block].iter().filter(|_| is_ordinary) {
            let AtEnd { all, own } = &at_end[pred];
            if units.iter().any(|&unit| own.contains(unit)) {
                continue;
            }
            let passed = units.iter().copied().filter(|&unit| all.contains(unit));
            let passed: SmallVec<_> = passed.collect();
            if !passed.is_empty() {
                let asked = questions.ask((pred, passed));
                questions.all[asked].1.push(number);
            } else if units.iter().any(|&it| gaps.contains(&(pred, block, it))) {
                // Without a gap the whole live-in is missing, which is another rule's business.
                pending.push(number);
            }
        }
        number += 1;
    }
    let mut denied = FixedBitSet::with_capacity(questions.all.len());
    while let Some(number) = pending.pop() {
        if !denied.put(number) {
            pending.extend(&questions.all[number].1);
        }
    }
    denied
}
