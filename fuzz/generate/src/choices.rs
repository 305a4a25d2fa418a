//! The table of statements.

use super::builder::Builder;
use super::dice::Dice;
use super::{Feature, Features};

struct Choice {
    weight: u8,
    needs: Option<Feature>,
    /// `None` if the statement is not legal at this point.
    emit: fn(&mut Builder<'_, '_>) -> Option<()>,
}

macro_rules! choices {
    ($($weight:literal $method:ident $(if $feature:ident)?,)*) => {
        const CHOICES: &[Choice] = &[$(Choice {
            weight: $weight,
            needs: choices!(@needs $($feature)?),
            emit: |builder| builder.$method(),
        }),*];
    };
    (@needs) => { None };
    (@needs $feature:ident) => { Some(Feature::$feature) };
}

choices! {
    8 constant,
    18 copy,
    4 observe_one,
    1 new_block,
    5 copy_chain if CopyChain,
    6 self_copy if SelfCopy,
    5 lane_shuffle if LaneShuffle,
    4 undef_copy if UndefCopy,
    3 implicit_def if ImplicitDef,
    4 tuple,
    4 insert_subreg if InsertSubreg,
    4 subreg_to_reg if SubregToReg,
    6 copy_bundle if CopyBundle,
    5 debug_value if DebugValue,
    9 arithmetic if Arithmetic,
    3 two_address if TiedOperand,
    3 accumulate if TiedOperand,
    4 early_clobber if EarlyClobber,
    4 transfer if CrossBankCopy,
    4 select if Select,
    4 load if Memory,
    4 store if Memory,
    4 neighbour_loads if NeighbourLoads,
    6 local_access if StackObject,
    14 scoped_local if Lifetime,
    3 call if Call,
    3 fixed_register if FixedReg,
    6 pressure if Pressure,
    4 bundle if Bundle,
    4 predicated if Predication,
    5 it_block if ItBlock,
    6 branch if Branch,
    4 uniform_loop if Loop,
    3 early_exit if EarlyExit,
    2 new_block if Unreachable,
    5 divergent_branch if Divergence,
    2 divergent_loop if Divergence,
}

/// How likely each choice is in one case, as running totals.
pub struct Menu([usize; CHOICES.len()]);

impl Menu {
    pub fn draw(features: Features, dice: &mut Dice<'_, '_>) -> Self {
        dice.next_record();
        let mut total = 0;
        Self(std::array::from_fn(|index| {
            let choice = &CHOICES[index];
            let factor = [1, 1, 2, 3][dice.below(4)];
            if choice
                .needs
                .is_none_or(|feature| features.contains(feature))
            {
                total += factor * usize::from(choice.weight);
            }
            total
        }))
    }
}

impl Builder<'_, '_> {
    pub fn statement(&mut self) {
        self.start_statement();
        let totals = &self.menu.0;
        let ticket = self.dice.below(totals[CHOICES.len() - 1]);
        let choice = &CHOICES[totals.partition_point(|&total| total <= ticket)];
        if (choice.emit)(self).is_none() {
            self.busy.clear();
            self.copy();
        }
        self.trim_pool();
    }

    /// The inside of a branch or loop.
    pub fn statements(&mut self, count: usize) {
        for _ in 0..count {
            if self.dice.is_exhausted() || self.inst_count > self.config.size * 5 / 4 {
                break;
            }
            self.statement();
        }
        self.start_statement();
    }
}
