//! How often each transformation fires, which shows that the cases reach it.

use mirfuzz_target::Arch;

macro_rules! counters {
    ($($pass:literal { $($id:ident $name:literal $(on $arch:ident)?,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Counter { $($($id,)*)* }

        impl Counter {
            /// In the order of the pipeline.
            pub const ALL: &[Self] = &[$($(Self::$id,)*)*];

            pub fn name(self) -> &'static str {
                match self { $($(Self::$id => $name,)*)* }
            }

            /// The name of the pass that does it.
            pub fn pass(self) -> &'static str {
                match self { $($(Self::$id => $pass,)*)* }
            }

            /// The one target on which the pass can do it, if it cannot on all.
            pub(crate) fn only_on(self) -> Option<Arch> {
                match self { $($(Self::$id => None$(.or(Some(Arch::$arch)))?,)*)* }
            }
        }
    };
}

counters! {
    "peephole-opt" { ChainsShortened "chains-shortened", }
    "si-load-store-opt" { LoadsMerged "loads-merged", }
    "si-fold-operands" {
        CopiesFolded "copies-folded",
        ImmediatesFolded "immediates-folded",
        SequencesFolded "sequences-folded",
    }
    "dead-mi-elimination" { DeadErased "dead-erased", }
    "processimpdefs" { ImplicitDefsErased "implicit-defs-erased", }
    "phi-node-elimination" { PhisLowered "phis-lowered", }
    "si-lower-control-flow" {
        ControlFlowLowered "control-flow-lowered",
        MasksCombined "masks-combined",
    }
    "twoaddressinstruction" {
        TiedCopies "tied-copies",
        SequencesLowered "sequences-lowered",
    }

    "register-coalescer" {
        Joins "joins",
        SubRegisterJoins "sub-register-joins",
        UndefCopies "undef-copies",
    }
    "rename-independent-subregs" { Renames "renames" on Amdgpu, }
    "greedy" {
        Evictions "evictions",
        Splits "splits",
        PartialCopyBundles "partial-copy-bundles" on Amdgpu,
        Spills "spills",
        Remats "remats",
    }
    "virtregrewriter" {
        IdentityCopies "identity-copies",
        Kills "kills",
        KillBundles "kill-bundles" on Amdgpu,
    }

    "machine-cp" {
        CopiesForwarded "copies-forwarded",
        CopiesErased "copies-erased",
    }
    "postrapseudos" { TupleCopies "tuple-copies", }
    "if-converter" { IfsConverted "ifs-converted", }
    "thumb2-it" { ItBlocks "it-blocks", }
    "post-RA-sched" { Reorderings "reorderings", }
}

pub(crate) const COUNTER_COUNT: usize = Counter::ALL.len();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The cases that it applies to: those that its pass ran on, on a target that has it.
    pub cases: u64,
    /// How many of them it fired on.
    pub fired: u64,
    /// How often it fired in all.
    pub times: u64,
}

/// A tally for each counter, over one case or many.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counters([Tally; COUNTER_COUNT]);

impl Default for Counters {
    fn default() -> Self {
        Self([Tally::default(); COUNTER_COUNT])
    }
}

impl Counters {
    pub fn get(&self, counter: Counter) -> Tally {
        self.0[counter as usize]
    }

    /// The counters that applied to some case.
    pub fn iter(&self) -> impl Iterator<Item = (Counter, Tally)> + '_ {
        Counter::ALL
            .iter()
            .copied()
            .zip(self.0)
            .filter(|(_, tally)| tally.cases > 0)
    }

    /// Adds the tallies of other cases.
    pub fn add(&mut self, other: &Self) {
        for (sum, tally) in self.0.iter_mut().zip(&other.0) {
            sum.cases += tally.cases;
            sum.fired += tally.fired;
            sum.times += tally.times;
        }
    }

    /// For the counters of a single case, which counts once however often a pass runs on it.
    pub(crate) fn apply(&mut self, counter: Counter) {
        self.0[counter as usize].cases = 1;
    }

    pub(crate) fn fire(&mut self, counter: Counter) {
        let tally = &mut self.0[counter as usize];
        tally.times += tally.cases;
        tally.fired = tally.cases;
    }
}
