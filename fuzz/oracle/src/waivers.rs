//! Every way in which a subject is let off a verdict. Each is counted where it applies.

use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// A variant's doc comment is the reason that reports give.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumMessage, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Waiver {
    /// The output breaks a rule that the pass's input broke too.
    RuleBrokenInInput,
    /// The output breaks a strict rule that, by the registry, LLVM does not hold the pass to.
    LaxRule,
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
}

impl Waiver {
    pub const ALL: &'static [Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn reason(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

/// The waivers that applied to a step or a case.
pub type Waivers = std::collections::BTreeSet<Waiver>;
