//! The verifier, and the contracts of passes.
//!
//! - A *rule* is one thing that the verifier demands, and a *violation* one place that breaks it.
//! - A function is *valid* if it breaks none of the rules that LLVM's verifier also enforces. These
//!   keep LLVM's blind spots on purpose.
//! - A *strict* rule is one that LLVM's passes assume and its verifier overlooks. A valid function
//!   that breaks none of those either is *well-formed*.
//! - A *latent* rule is a strict one that LLVM's own output often breaks without harm. It is no part
//!   of being well-formed, and serves to find the guilty pass once a later one has tripped.
//! - A check is *skipped*, and counted, if it takes a table of the function's own release or
//!   processor. A function with something [`Undescribed`] cannot be called valid at all.
//! - A *unit* is the smallest piece in which physical registers overlap, and a *lane* is the same
//!   within one virtual register.
//!
//! Not checked: the type rules of single `G_` opcodes, call frames, convergence tokens, inline
//! assembly, and the targets' own rules apart from AMDGPU's constant bus and copies.

mod accesses;
mod branches;
mod bundles;
pub mod contract;
mod flow;
mod generic;
mod operands;
mod physical;
mod pseudos;
mod report;
mod reserved;
mod rule;
mod shortcuts;
mod targets;
mod undescribed;
mod values;
mod virtuals;

use std::cell::OnceCell;

use mirfuzz_ir::{Cfg, Function, PhysReg, Reserved, Target};

use accesses::Accesses;
pub(crate) use bundles::is_headerless_copies;
use flow::Flow;
pub use report::{Culprit, Place, Report, Skip, Skipped, Violation};
pub use reserved::reservation_varies;
pub use rule::{Rule, RuleSet};
pub use shortcuts::Shortcuts;
pub use undescribed::Undescribed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Check the strict rules too.
    pub strict: bool,
    /// With `strict`, check the latent rules too.
    pub latent: bool,
    /// The major version of the LLVM that the function is written for; `None` for the table's.
    pub release: Option<u32>,
    /// The function is for another processor, or has other features, than the table.
    pub other_processor: bool,
    /// Whether the embedded IR asks for waves of 32 threads, and of 64.
    pub wave_sizes: [bool; 2],
}

impl Options {
    pub const VALID: Self = Self {
        strict: false,
        latent: false,
        release: None,
        other_processor: false,
        wave_sizes: [false; 2],
    };
    pub const STRICT: Self = Self {
        strict: true,
        ..Self::VALID
    };

    /// Takes note of attributes in the embedded IR that change which registers are reserved.
    pub fn for_ir(self, ir: Option<&str>) -> Self {
        let other_processor = self.other_processor || ir.is_some_and(reserved::are_changed_by);
        let asks_for = |feature| ir.is_some_and(|ir| ir.contains(feature));
        Self {
            other_processor,
            wave_sizes: ["+wavefrontsize32", "+wavefrontsize64"].map(asks_for),
            ..self
        }
    }
}

pub fn verify(function: &Function, options: &Options) -> Report {
    let cfg = Cfg::new(function);
    let accesses = Accesses::new(function);
    let mut verifier = Verifier::new(function, &cfg, options);
    branches::check(&mut verifier);
    for (at, inst) in function.located_insts() {
        operands::check(&mut verifier, at, inst);
        pseudos::check(&mut verifier, at, inst);
    }
    generic::check(&mut verifier);
    virtuals::check_declarations(&mut verifier, &accesses);
    if function.tracks_liveness {
        physical::check(&mut verifier);
        if !accesses.is_empty() {
            let mut flow = Flow::new(function, &cfg);
            virtuals::check_liveness(&mut verifier, &accesses, &mut flow);
            if options.strict {
                values::check(&mut verifier, &accesses, &mut flow);
            }
        }
    } else {
        verifier.skip(Skip::Liveness);
        virtuals::check_untracked(&mut verifier, &accesses);
    }
    if options.strict {
        bundles::check(&mut verifier);
    }
    let mut report = verifier.report;
    report
        .violations
        .sort_by_key(|found| (found.rule.is_strict(), found.at.position()));
    report
}

/// The rules that the function breaks.
pub fn broken_rules(function: &Function, options: &Options) -> RuleSet {
    verify(function, options).rules()
}

/// What all checks share.
struct Verifier<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    options: Options,
    target: Option<&'static Target>,
    own_rules: &'static targets::TargetRules,
    same_release: bool,
    /// The table, if it is of the function's own release and processor.
    exact: Option<&'static Target>,
    reserved: OnceCell<Reserved>,
    clues: OnceCell<reserved::Clues>,
    ssa: OnceCell<bool>,
    report: Report,
}

impl<'a> Verifier<'a> {
    fn new(function: &'a Function, cfg: &'a Cfg, options: &Options) -> Self {
        let target = function.target();
        let same_release = target.is_some_and(|target| {
            options
                .release
                .is_none_or(|own| own == target.table().release)
        });
        let (own_rules, mut options) = (targets::rules_for(function), *options);
        options.other_processor |= target.is_some_and(|it| (own_rules.differs)(it, &options));
        let exact = target.filter(|_| same_release && !options.other_processor);
        let (reserved, clues, ssa, report) = Default::default();
        Self {
            function,
            cfg,
            options,
            target,
            own_rules,
            same_release,
            exact,
            reserved,
            clues,
            ssa,
            report,
        }
    }

    #[cold]
    fn fail(&mut self, at: impl Into<Place>, rule: Rule, culprit: Culprit) {
        if self.options.strict || !rule.is_strict() {
            self.report.violations.push(Violation {
                at: at.into(),
                rule,
                culprit,
            });
        }
    }

    fn skip(&mut self, skip: Skip) {
        self.report.skipped.note(skip);
    }

    /// Whether the function's LLVM already has a rule that came with `release`.
    fn since(&self, release: u32) -> bool {
        self.options.release.is_none_or(|own| own >= release)
    }

    fn is_ssa(&self) -> bool {
        *self.ssa.get_or_init(|| self.function.is_ssa())
    }

    fn is_reserved(&self, reg: PhysReg) -> bool {
        let info = self.target.and_then(|target| target.reg(reg));
        info.is_some_and(|info| info.reserved)
            || self
                .reserved
                .get_or_init(|| Reserved::new(self.function))
                .contains(reg)
    }
}
