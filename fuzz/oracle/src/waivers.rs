//! Every way in which a subject is let off a verdict. Each is counted where it applies.

use mirfuzz_meaning::Exemption;
use strum::{EnumIter, EnumMessage, IntoEnumIterator, IntoStaticStr};

/// A variant's doc comment is the reason that reports give.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumMessage, IntoStaticStr, EnumIter,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Waiver {
    /// The output breaks a rule that the pass's input broke too.
    RuleBrokenInInput,
    /// The output breaks a strict rule that, by the registry, LLVM does not hold the pass to.
    LaxRule,
    /// The output breaks only a strict rule, no value is lost, and the subject does not trip on it.
    StrictRuleOnly,
    /// The input is ill-formed, so an oracle's complaint about the output proves nothing.
    InputIllFormed,
    /// The subject may number lanes otherwise than the table, so live-ins count as whole registers.
    ForeignLanes,
    /// A dropped value is one that the process's input never had, which live intervals know and MIR does not show.
    UndefinedInSource,
    /// Several passes ran as one step, so no pass's contract is checked.
    SeveralPasses,
    /// The input lacks a form that the pass expects.
    InputInWrongForm,
    /// GlobalISel lacks a case. A compiler then falls back on the other selector.
    GlobalIselGivesUp,
    /// The verifier of release 10 wants ties lowered a pass before they are. Its own pipeline does not run it there.
    EarlyTieCheck,
    /// Without its debug instructions, llc would number the case's registers otherwise, so the two are not compared.
    DebugChangesNumbering,
    /// A stored case that is about a crash or a broken rule need not compute anything.
    MeaningNotAtIssue,
    /// One that the judges of meaning apply themselves.
    #[strum(disabled)]
    Meaning(Exemption),
}

impl Waiver {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter().chain(Exemption::ALL.iter().copied().map(Self::Meaning))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Meaning(exemption) => exemption.name(),
            own => own.into(),
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Meaning(exemption) => exemption.reason(),
            own => own.get_documentation().unwrap_or_default(),
        }
    }
}

/// The waivers that applied to a step or a case.
pub type Waivers = std::collections::BTreeSet<Waiver>;
