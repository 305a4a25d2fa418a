//! What a case may contain, and how likely each case is to be allowed it.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use mirfuzz_ir::Stage;
use mirfuzz_target::Arch;

macro_rules! features {
    ($($(#[$doc:meta])* $variant:ident $name:literal $weight:literal,)*) => {
        /// One kind of instruction, operand or control flow.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Feature { $($(#[$doc])* $variant),* }

        impl Feature {
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }

        impl Default for Weights {
            fn default() -> Self {
                Self([$($weight),*])
            }
        }
    };
}

features! {
    /// A COPY from or to a sub-register.
    SubRegCopy "subreg-copy" 220,
    /// A register of 512 bits or more.
    WideTuple "wide-tuple" 90,
    /// A sub-register def that keeps the other lanes.
    PartialDef "partial-def" 220,
    /// A sub-register def with `undef`.
    UndefDef "undef-def" 220,
    /// An `undef` read by anything but a COPY.
    UndefRead "undef-read" 80,
    /// A COPY of an `undef` operand.
    UndefCopy "undef-copy" 85,
    ImplicitDef "implicit-def" 110,
    RegSequence "reg-sequence" 200,
    InsertSubreg "insert-subreg" 130,
    SubregToReg "subreg-to-reg" 110,
    DebugValue "debug-value" 60,
    /// A COPY of the result of a COPY.
    CopyChain "copy-chain" 220,
    /// A COPY of a register or sub-register to itself.
    SelfCopy "self-copy" 40,
    /// A COPY between different parts of one register.
    LaneShuffle "lane-shuffle" 150,
    /// A COPY into another register file, or an instruction that does the same.
    CrossBankCopy "cross-bank-copy" 110,
    /// Exact `killed` and `dead` flags.
    KillFlags "kill-flags" 150,
    /// `renamable` on physical registers.
    Renamable "renamable" 150,
    /// A bundle with a BUNDLE header, other than an IT block.
    Bundle "bundle" 80,
    /// A bundle of partial copies without a header, as live-range splitting makes.
    CopyBundle "copy-bundle" 64,
    /// A conditional branch that all threads take alike.
    Branch "branch" 160,
    Loop "loop" 130,
    /// A branch out of the middle of a loop, or to a second return.
    EarlyExit "early-exit" 80,
    Phi "phi" 230,
    Unreachable "unreachable-block" 45,
    /// Control flow that changes `$exec`.
    Divergence "divergence" 110,
    /// A call with a register mask.
    Call "call" 70,
    /// A physical register that is written or read among virtual ones, away from calls and the entry.
    FixedReg "fixed-register" 60,
    /// More live values than one register file holds.
    Pressure "pressure" 70,
    Arithmetic "arithmetic" 190,
    /// A use that is tied to a def.
    TiedOperand "tied-operand" 130,
    EarlyClobber "early-clobber" 100,
    /// A select or a carry: condition flags read by something other than a branch.
    Select "select" 110,
    Memory "memory" 140,
    /// Loads from neighbouring addresses.
    NeighbourLoads "neighbour-loads" 90,
    /// A predicated instruction outside an IT block.
    Predication "predication" 140,
    ItBlock "it-block" 110,
    /// An access to a local object in the frame.
    StackObject "stack-object" 90,
    /// Lifetime markers around a local object. Its `alloca` keeps the case from sharing a process.
    Lifetime "lifetime" 0,
}

impl Feature {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|feature| feature.name() == name)
    }

    /// Whether generated functions of this target and stage can have it.
    pub fn applies(self, arch: Arch, stage: Stage) -> bool {
        let fits_stage = match self {
            Self::LaneShuffle | Self::PartialDef | Self::UndefDef | Self::CopyBundle => {
                stage == Stage::PreRa
            }
            Self::RegSequence | Self::InsertSubreg | Self::Phi | Self::Lifetime => {
                stage == Stage::Ssa
            }
            Self::SubregToReg
            | Self::SubRegCopy
            | Self::FixedReg
            | Self::Pressure
            | Self::StackObject => stage != Stage::PostRa,
            Self::SelfCopy => stage != Stage::Ssa,
            Self::Bundle | Self::Renamable | Self::Predication | Self::ItBlock => {
                stage == Stage::PostRa
            }
            _ => true,
        };
        fits_stage && crate::palette::offers(arch, self, stage)
    }

    /// Whether a target has it unless its palette says otherwise.
    pub(crate) fn is_common(self) -> bool {
        !matches!(
            self,
            Self::SubregToReg | Self::Divergence | Self::Predication | Self::ItBlock
        )
    }
}

/// A set of features.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Features(u64);

impl Features {
    pub fn contains(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 != 0
    }

    pub fn insert(&mut self, feature: Feature) {
        self.0 |= 1 << feature as u32;
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL
            .iter()
            .copied()
            .filter(move |&feature| self.contains(feature))
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        Self(
            features
                .into_iter()
                .fold(0, |set, feature| set | 1 << feature as u32),
        )
    }
}

impl BitOr for Features {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Features {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set()
            .entries(self.iter().map(Feature::name))
            .finish()
    }
}

/// For each feature, the chance in 255 that a case may use it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Weights([u8; Feature::ALL.len()]);

impl Weights {
    pub const ALWAYS: u8 = u8::MAX;

    pub fn get(&self, feature: Feature) -> u8 {
        self.0[feature as usize]
    }

    pub fn set(&mut self, feature: Feature, weight: u8) {
        self.0[feature as usize] = weight;
    }
}
