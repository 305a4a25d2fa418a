//! The verifier.
//!
//! A function is *valid* if it breaks none of the rules that LLVM's verifier also enforces, and
//! *well-formed* if it breaks none of the strict rules either.

mod report;
mod rule;

use mirfuzz_ir::Function;

pub use report::{Culprit, Place, Report, Skip, Skipped, Violation};
pub use rule::{Rule, RuleSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Check the strict rules too.
    pub strict: bool,
    /// The major version of the LLVM that the function is written for; `None` for the table's.
    pub release: Option<u32>,
    /// The function is for another processor, or has other features, than the table.
    pub other_processor: bool,
}

impl Options {
    pub const VALID: Self = Self { strict: false, release: None, other_processor: false };
    pub const STRICT: Self = Self { strict: true, ..Self::VALID };
}

pub fn verify(function: &Function, _options: &Options) -> Report {
    let mut report = Report::default();
    for (id, block) in function.blocks.iter_enumerated() {
        report.skipped.note(Skip::Branches);
        for (position, successor) in block.succs().enumerate() {
            if block.succs().take(position).any(|earlier| earlier == successor) {
                let (at, culprit) = (Place::Block(id), Culprit::Block(successor));
                report.violations.push(Violation { at, rule: Rule::DuplicateSuccessor, culprit });
            }
        }
    }
    report
}

/// The rules that the function breaks.
pub fn broken_rules(function: &Function, options: &Options) -> RuleSet {
    verify(function, options).rules()
}
