//! Mistaken decisions that can be switched on inside the passes.

use mirfuzz_target::Arch;

use crate::Pass;

macro_rules! faults {
    ($($id:ident $name:literal in $pass:literal on $arch:ident, $summary:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Fault {
            $(#[doc = $summary] $id),*
        }

        impl Fault {
            /// The first five are mistakes that LLVM really shipped.
            pub const ALL: &[Self] = &[$(Self::$id),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$id => $name),* }
            }

            pub fn pass(self) -> &'static Pass {
                Pass::named(match self { $(Self::$id => $pass),* }).expect("a fault names a pass")
            }

            /// The target on which a campaign looks for it.
            pub fn arch(self) -> Arch {
                match self { $(Self::$id => Arch::$arch),* }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Self::$id => $summary),* }
            }
        }
    };
}

faults! {
    FoldKeepsKill "fold-keeps-kill" in "si-fold-operands" on Amdgpu,
        "A copy reads the first source of its chain, whose kill flags stay.";
    UndefCopyErased "undef-copy-erased" in "register-coalescer" on Amdgpu,
        "A copy of an undefined value is erased though its result leaves the block.";
    KillBundleKept "kill-bundle-kept" in "virtregrewriter" on Amdgpu,
        "A bundle of copies stays bundled once one of them has become a KILL.";
    BundleKillTooEarly "bundle-kill-too-early" in "post-RA-sched" on Thumb2,
        "The kill on a bundle's header goes to a reader before the last one.";
    SaveexecRedefined "saveexec-redefined" in "si-lower-control-flow" on Amdgpu,
        "The result of SI_IF or SI_ELSE also holds the steps between, and so has several defs.";

    ChainLosesIndex "chain-loses-index" in "peephole-opt" on Amdgpu,
        "Of two sub-register indexes in a chain of copies, only the last is kept.";
    MergeAssumesOrder "merge-assumes-order" in "si-load-store-opt" on Amdgpu,
        "The earlier of two merged loads is taken to have the lower address.";
    ImplicitDefsIgnored "implicit-defs-ignored" in "dead-mi-elimination" on Amdgpu,
        "An instruction is erased though the condition flags that it sets are read.";
    OneUndefInputSuffices "one-undef-input-suffices" in "processimpdefs" on Amdgpu,
        "An instruction that joins values becomes an IMPLICIT_DEF as soon as one input is undefined.";
    PhiLostCopy "phi-lost-copy" in "phi-node-elimination" on Amdgpu,
        "Predecessors write the result of a PHI directly, while its old value may still be needed.";
    InsertDropsRest "insert-drops-rest" in "twoaddressinstruction" on Amdgpu,
        "The partial def that replaces an INSERT_SUBREG is marked undef.";
    RenameKeepsPartialRead "rename-keeps-partial-read" in "rename-independent-subregs" on Amdgpu,
        "The first sub-register def of a new register is not marked undef.";
    SpillSkipsReload "spill-skips-reload" in "greedy" on Amdgpu,
        "A sub-register def of a spilled register is stored without reloading the other lanes.";
    TupleCopyUpwards "tuple-copy-upwards" in "postrapseudos" on Amdgpu,
        "A tuple is copied from its lowest part up even where that overwrites the source.";
    PartialClobberMissed "partial-clobber-missed" in "machine-cp" on Amdgpu,
        "A copy is still forwarded after a write to a register that only overlaps its source.";
    ConditionNotInverted "condition-not-inverted" in "if-converter" on Thumb2,
        "The arm that a branch skips is predicated on the condition of that branch.";
    HeaderMissesLast "header-misses-last" in "thumb2-it" on Thumb2,
        "The header of a full IT block leaves out the last instruction.";
}

impl Fault {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|fault| fault.name() == name)
    }
}

/// The faults that are switched on. Collect it from an iterator; the default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Faults(u32);

impl Faults {
    pub const NONE: Self = Self(0);

    pub fn all() -> Self {
        Fault::ALL.iter().copied().collect()
    }

    #[inline]
    pub fn contains(self, fault: Fault) -> bool {
        self.0 & Self::from(fault).0 != 0
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn iter(self) -> impl Iterator<Item = Fault> {
        Fault::ALL
            .iter()
            .copied()
            .filter(move |&fault| self.contains(fault))
    }
}

impl From<Fault> for Faults {
    #[inline]
    fn from(fault: Fault) -> Self {
        Self(1 << fault as u32)
    }
}

impl FromIterator<Fault> for Faults {
    fn from_iter<I: IntoIterator<Item = Fault>>(faults: I) -> Self {
        Self(
            faults
                .into_iter()
                .fold(0, |bits, fault| bits | Self::from(fault).0),
        )
    }
}
