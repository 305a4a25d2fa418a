//! What a function that is taken to be right shows about its physical registers.
//!
//! Each guess explains reads that would otherwise lack a def. Whatever stays unexplained is
//! trusted and never touched, so repair leaves the function that it learnt from as it is.

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{Function, PhysReg};
use rustc_hash::{FxHashMap, FxHashSet};

use super::forward::Survey;
use super::units::Units;
use super::{Need, mentioned, sorted};
use crate::flow::Flow;

#[derive(Clone, Debug, Default)]
pub(crate) struct Guesses {
    pub(super) learnt: bool,
    /// One unit for each register that the table lacks. Those that seem to overlap share it.
    pub(super) units: FxHashMap<PhysReg, usize>,
    /// Registers that seem to be reserved.
    pub(super) trusted: FxHashSet<PhysReg>,
    /// The units that a mask preserves if the table lacks it; all of them if this is `None`.
    pub(super) survivors: Option<FixedBitSet>,
}

impl Guesses {
    pub fn learn(function: &Function, flow: &Flow) -> Self {
        let in_table = |reg| {
            function
                .target()
                .is_some_and(|target| target.reg(reg).is_some())
        };
        let unknown = sorted(mentioned(function).filter(|&reg| !in_table(reg)));
        let units = unknown.iter().copied().zip(0..).collect();
        let mut guesses = Self {
            learnt: true,
            units,
            ..Self::default()
        };

        if !unknown.is_empty() {
            guesses.share_units(function, &unknown, &guesses.unexplained(function, flow));
        }
        guesses.trusted.extend(guesses.unexplained(function, flow));

        let is_known = |mask| {
            function
                .target()
                .is_some_and(|target| target.preserved_regs(mask).is_some())
        };
        if !function
            .insts()
            .flat_map(|inst| inst.reg_masks())
            .all(is_known)
        {
            let mut survivors = Units::new(function, &guesses).none();
            guesses.survivors = Some(survivors.clone());
            let units = Units::new(function, &guesses);
            survivors.extend(
                guesses
                    .unexplained(function, flow)
                    .into_iter()
                    .flat_map(|reg| units.of(reg)),
            );
            guesses.survivors = Some(survivors);
            guesses.trusted.extend(guesses.unexplained(function, flow));
        }
        guesses
    }

    /// The registers that a repair would do something about.
    fn unexplained(&self, function: &Function, flow: &Flow) -> Vec<PhysReg> {
        let survey = Survey::new(function, flow, &Units::new(function, self), Need::AnyLane);
        let unreached = survey.unreached.iter().map(|read| read.reg);
        let unfounded = survey
            .unfounded_live_ins
            .iter()
            .map(|&(block, at)| function.blocks[block].live_ins[at].reg);
        let demands = survey
            .demands
            .iter()
            .chain(survey.demands_at_end.iter().map(|(_, demand)| demand));
        sorted(
            unreached
                .chain(unfounded)
                .chain(demands.map(|demand| demand.reg)),
        )
    }

    /// Lets each unexplained register overlap those with the same number: `$r2l` and `$r2d`.
    fn share_units(&mut self, function: &Function, unknown: &[PhysReg], unexplained: &[PhysReg]) {
        let number = |reg| {
            function
                .names
                .reg(reg)
                .matches(|c: char| c.is_ascii_digit())
                .collect::<String>()
        };
        let mut shared = FxHashMap::default();
        for reg in unexplained
            .iter()
            .filter(|reg| self.units.contains_key(reg))
        {
            shared.entry(number(*reg)).or_insert(self.units[reg]);
        }
        shared.remove("");
        for &reg in unknown {
            if let Some(&unit) = shared.get(&number(reg)) {
                self.units.insert(reg, unit);
            }
        }
    }
}
