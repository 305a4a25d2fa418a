//! Leads runs into the code that no input has reached, by dictating the outcomes of comparisons.
//!
//! A *site* is a comparison, known by its operands as they are written. The first program's run
//! makes a *script*: an outcome for each time that a thread comes to a site with some values. The
//! second gets the same outcome if it comes there with the same values, and the true one otherwise.
//! Threads diverge as usual, which a forced route cannot offer. Each heads for the nearest outcome
//! that no run has had.

use std::collections::VecDeque;

use index_vec::IndexVec;
use mirfuzz_ir::Operand;
use mirfuzz_ir::target::OpcodeFlags;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Pair;
use crate::program::{Action, Primitive, Statement, StatementId, fingerprint, mix};

/// A thread that has come to a site so often takes its chance there, and so leaves a loop.
const PATIENCE: u32 = 2;

#[derive(Clone, Copy)]
pub struct Site {
    number: usize,
    /// Each thread has its own outcome.
    pub per_thread: bool,
}

/// Twice the number of a site, and one more for "true".
type Outcome = usize;

pub struct Explorer {
    sites: [IndexVec<StatementId, Option<Site>>; 2],
    /// For each site, the outcomes that a thread had just before it.
    leads: Vec<SmallVec<[Outcome; 2]>>,
    /// From each outcome to one that no run has had.
    distances: Vec<u32>,
    script: FxHashMap<u64, bool>,
    visits: FxHashMap<(usize, usize), u32>,
    latest: [Option<Outcome>; 4],
    side: usize,
    dice: u64,
}

impl Explorer {
    pub fn new(pair: &Pair) -> Self {
        let mut numbers = FxHashMap::default();
        let sites = [0, 1].map(|side| {
            let (function, mut earlier) = (pair.functions[side], None);
            let site = |statement: &Statement| {
                let Action::Compute(Primitive::Binary(test), _) = statement.action else {
                    return None;
                };
                let at = Some(statement.at).filter(|_| test.is_test())?;
                let inst = function.blocks[at.block].insts.get(at.index)?;
                let mut reads = inst.uses().filter_map(|it| it.reg.phys());
                let per_thread = (pair.layouts.exec).is_some_and(|exec| reads.any(|it| it == exec));
                // A wave's branches test masks, which follow from its comparisons.
                let is_test_of_data = function.has_flag(inst, OpcodeFlags::COMPARE)
                    || function.has_flag(inst, OpcodeFlags::BRANCH) && pair.layouts.exec.is_none();
                is_test_of_data.then_some(())?;
                let rank = earlier
                    .filter(|it: &(_, u64)| it.0 == at)
                    .map_or(0, |it| it.1 + 1);
                earlier = Some((at, rank));
                let source = |operand: &Operand| match operand {
                    Operand::Reg(it) if it.is_def() => None,
                    Operand::Reg(it) => {
                        let label = it.reg.virt().map(|vreg| &function.vregs[vreg].label);
                        Some(fingerprint((label, it.reg.phys(), it.sub)))
                    }
                    other => other.as_imm().map(fingerprint),
                };
                let sources = inst.explicit_operands().iter().filter_map(source);
                let key = sources.fold(fingerprint((test, rank)), u64::wrapping_add);
                let count = numbers.len();
                let number = *numbers.entry(key).or_insert(count);
                Some(Site { number, per_thread })
            };
            pair.programs[side].statements.iter().map(site).collect()
        });
        Self {
            sites,
            leads: vec![SmallVec::new(); numbers.len()],
            distances: vec![0; 2 * numbers.len()],
            script: FxHashMap::default(),
            visits: FxHashMap::default(),
            latest: [None; 4],
            side: 0,
            dice: 0,
        }
    }

    /// How many outcomes no run has had.
    pub fn unseen(&self) -> usize {
        self.distances.iter().filter(|&&it| it == 0).count()
    }

    /// Prepares for a run of a program. The second follows the first.
    pub fn start(&mut self, side: usize) {
        (self.side, self.latest) = (side, [None; 4]);
        self.visits.clear();
        if side == 0 {
            self.script.clear();
            self.measure_distances();
        }
    }

    fn measure_distances(&mut self) {
        let mut queue = VecDeque::new();
        for (outcome, distance) in self.distances.iter_mut().enumerate() {
            match distance {
                0 => queue.push_back(outcome),
                _ => *distance = u32::MAX,
            }
        }
        while let Some(outcome) = queue.pop_front() {
            for &lead in &self.leads[outcome / 2] {
                if self.distances[lead] == u32::MAX {
                    self.distances[lead] = self.distances[outcome] + 1;
                    queue.push_back(lead);
                }
            }
        }
    }

    pub fn site(&self, statement: StatementId) -> Option<Site> {
        self.sites[self.side][statement]
    }

    /// `None` if the comparison has its true outcome.
    pub fn outcome(&mut self, site: Site, thread: usize, values: [u64; 2]) -> Option<bool> {
        let visits = self.visits.entry((site.number, thread)).or_default();
        *visits += 1;
        let (visits, [low, high]) = (
            *visits,
            [values[0].min(values[1]), values[0].max(values[1])],
        );
        let key = fingerprint((site.number, thread, visits, low, high));
        if self.side == 1 {
            return self.script.get(&key).copied();
        }
        self.dice = mix(self.dice, key);
        let [no, yes] = [0, 1].map(|truth| self.distances[2 * site.number + truth]);
        let truth = match no == yes || visits > PATIENCE && no.min(yes) > 0 {
            true => self.dice & 1 == 1,
            false => yes < no,
        };
        let outcome = 2 * site.number + usize::from(truth);
        self.distances[outcome] = self.distances[outcome].max(1);
        let leads = &mut self.leads[site.number];
        let lead = self.latest[thread].replace(outcome);
        leads.extend(lead.filter(|it| !leads.contains(it)));
        self.script.insert(key, truth);
        Some(truth)
    }
}
