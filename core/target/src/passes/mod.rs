//! The registry: all that mirfuzz believes about a pass, LLVM's or built in, is one row of it.
//!
//! A pass *expects* forms of its input, and is not blamed without them. It *makes* some forms, and
//! *keeps* others if its input had them. A pass without a row expects and promises nothing.

mod rows;

use mirfuzz_ir::Stage;

use crate::Arch;
pub use rows::PASSES;

/// The pass that llc has no name for.
pub const THUMB2_IT: &str = "thumb2-it";

/// A property of a function that no verifier can demand, because it depends on the pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Form {
    Ssa,
    /// SSA form, unless there is no PHI left to lower.
    SsaIfPhis,
    NoPhis,
    TwoAddress,
    NoVirtualRegisters,
    NoHeaderlessBundle,
    /// No register has more defs than in the input.
    UniqueDefs,
}

/// What a pass does towards allocating registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocation {
    None,
    /// It leaves an assignment behind that only the rewriter, in the same process, can use.
    Assigns,
    Rewrites,
    AssignsAndRewrites,
}

#[derive(Clone, Copy, Debug)]
pub struct PassInfo {
    /// As the newest LLVM spells it.
    pub name: &'static str,
    /// An older spelling, and the first release without it.
    older: Option<(&'static str, u32)>,
    /// Empty for all.
    pub targets: &'static [Arch],
    /// The stage of the cases to generate for it.
    pub stage: Stage,
    pub expects: &'static [Form],
    pub keeps: &'static [Form],
    pub makes: &'static [Form],
    pub allocation: Allocation,
    /// It copies, renames, reorders and deletes, and does not reason about what an opcode computes.
    pub only_moves_values: bool,
    /// It works on live intervals, which know more of undefined lanes than MIR shows.
    pub uses_intervals: bool,
    /// It reads the variable of a DBG_VALUE, which needs embedded IR.
    pub reads_debug_variables: bool,
    /// It lowers the pseudos of divergent control flow.
    pub lowers_control_flow: bool,
    /// The strict rules, by name, that LLVM does not hold it to.
    pub lax_rules: &'static [&'static str],
    /// The flag without which the verifier of a release before 19 misses its wrong live intervals.
    pub interval_check: Option<&'static str>,
}

/// The row of a pass, by any of its spellings.
pub fn info(name: &str) -> &'static PassInfo {
    static UNLISTED: PassInfo = PassInfo::new("", Stage::PreRa);
    let is_named =
        |pass: &&PassInfo| pass.name == name || pass.older.is_some_and(|(old, _)| old == name);
    PASSES.iter().find(is_named).unwrap_or(&UNLISTED)
}

/// The name that the newest LLVM gives a pass.
pub fn current_name(name: &str) -> &str {
    Some(info(name).name)
        .filter(|listed| !listed.is_empty())
        .unwrap_or(name)
}

/// How a release spells the pass with this current name.
pub fn name_in(name: &str, release: u32) -> &str {
    match info(name).older {
        Some((old, until)) if release < until => old,
        _ => name,
    }
}

/// The stage of the cases that a list of passes takes. A later pass that needs SSA form decides.
pub fn stage_for(names: &[String]) -> Stage {
    let mut stages = names.iter().map(|name| info(name).stage);
    let first = stages.next().unwrap_or(Stage::PreRa);
    stages.find(|&stage| stage == Stage::Ssa).unwrap_or(first)
}

impl PassInfo {
    const fn new(name: &'static str, stage: Stage) -> Self {
        Self {
            name,
            older: None,
            targets: &[],
            stage,
            expects: &[],
            keeps: &[],
            makes: &[],
            allocation: Allocation::None,
            only_moves_values: false,
            uses_intervals: false,
            reads_debug_variables: false,
            lowers_control_flow: false,
            lax_rules: &[],
            interval_check: None,
        }
    }

    /// `None` stands for the imported table of some other target.
    pub fn runs_on(&self, arch: Option<Arch>) -> bool {
        self.targets.is_empty() || arch.is_some_and(|arch| self.targets.contains(&arch))
    }
}
