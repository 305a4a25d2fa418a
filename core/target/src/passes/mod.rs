//! The registry: all that mirfuzz believes about a pass, LLVM's or built in, is one row of it.
//!
//! A pass *expects* forms of its input, and is not blamed without them. It *makes* some forms, and
//! *keeps* others if its input had them. A pass without a row expects and promises nothing.

mod rows;
mod unusual;

use mirfuzz_ir::Stage;

use crate::Arch;
pub use rows::{ONLOOKERS, PASSES};
pub use unusual::Unusual;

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
    /// The stages of GlobalISel, in order. A function says which it has been through.
    Unselected,
    Legalized,
    Banked,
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

/// What a pass may know beyond the meaning of MIR. The first kinds know least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PassKind {
    /// It copies, renames, reorders and deletes, and does not reason about what an opcode computes.
    MovesValues,
    /// It rearranges blocks by their branches alone, and moves no access to memory past another.
    MovesBlocks,
    /// It knows opcodes, and takes every path through the function to be possible.
    IgnoresConditions,
    /// It may know more of an opcode than the judges do, and what a branch has shown.
    #[default]
    Any,
    /// It knows from the IR that arguments and the results of calls are sign-extended.
    ReadsSignatures,
    /// It knows where stack objects will lie, which a pass dump does not say.
    PlacesObjects,
    /// It knows which registers a callee writes.
    KnowsCallees,
    /// It adds a second way in, from which the function gets other inputs.
    AddsAnEntry,
}

impl PassKind {
    /// Of the passes with these names, run one after the other.
    pub fn of<Name: AsRef<str>>(passes: impl IntoIterator<Item = Name>) -> Self {
        let kinds = passes.into_iter().map(|name| info(name.as_ref()).kind);
        let both = |one: Self, other: Self| match one.max(other) {
            // One of them may reorder accesses.
            Self::MovesBlocks if one != other => Self::IgnoresConditions,
            most => most,
        };
        kinds.reduce(both).unwrap_or_default()
    }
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
    pub kind: PassKind,
    /// It only computes something for other passes.
    pub is_analysis: bool,
    /// It works on live intervals, which know more of undefined lanes than MIR shows.
    pub uses_intervals: bool,
    /// It reads the variable of a DBG_VALUE, which needs embedded IR.
    pub reads_debug_variables: bool,
    /// It does nothing without lifetime markers.
    pub reads_lifetimes: bool,
    /// It lowers the pseudos of divergent control flow.
    pub lowers_control_flow: bool,
    /// What is unusual for it, besides what is for all passes.
    unusual: &'static [Unusual],
    /// It takes GlobalISel's generic instructions, which the generator of MIR does not make.
    pub takes_generic: bool,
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
    Some(info(name))
        .filter(|row| row.is_listed())
        .map_or(name, |row| row.name)
}

/// How a release spells the pass with this current name.
pub fn name_in(name: &str, release: u32) -> &str {
    match info(name).older {
        Some((old, until)) if release < until => old,
        _ => name,
    }
}

/// Whose a pass is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Any,
    Targets(&'static [Arch]),
    /// A target without a description.
    Foreign,
}

/// llc runs any target's pass on any other, and may crash. A pass without a row goes by its prefix.
pub fn owner(name: &str) -> Owner {
    let row = info(name);
    let mut prefixes = rows::PREFIXES.iter().filter(|_| !row.is_listed());
    match prefixes.find(|(starts, _)| starts.iter().any(|start| name.starts_with(start))) {
        Some(&(_, owner)) => owner,
        None if row.targets.is_empty() => Owner::Any,
        None => Owner::Targets(row.targets),
    }
}

impl Owner {
    /// `None` stands for a target without a description.
    pub fn includes(self, arch: Option<Arch>) -> bool {
        match self {
            Self::Any => true,
            Self::Targets(targets) => arch.is_some_and(|arch| targets.contains(&arch)),
            Self::Foreign => arch.is_none(),
        }
    }
}

/// The stage of the cases that a list of passes takes. A later pass that needs SSA form decides.
pub fn stage_for(names: &[String]) -> Stage {
    let mut stages = names.iter().map(|name| info(name).stage);
    let first = stages.next().unwrap_or(Stage::PreRa);
    stages.find(|&stage| stage == Stage::Ssa).unwrap_or(first)
}

/// The first pass of a list that would lack a form which it expects, if the input has this stage.
pub fn first_misfit(names: &[String], stage: Stage) -> Option<&str> {
    let mut forms = match stage {
        Stage::Ssa => vec![Form::Ssa],
        Stage::PreRa => vec![Form::NoPhis, Form::TwoAddress],
        Stage::PostRa => vec![Form::NoPhis, Form::TwoAddress, Form::NoVirtualRegisters],
    };
    let misfit = names.iter().find(|name| {
        let row = info(name);
        let is_unmet = row
            .expects
            .iter()
            .any(|form| *form != Form::SsaIfPhis && !forms.contains(form));
        if !row.makes.is_empty() {
            forms.retain(|&form| form != Form::Ssa);
        }
        forms.extend(row.makes);
        if matches!(
            row.allocation,
            Allocation::Rewrites | Allocation::AssignsAndRewrites
        ) {
            forms.push(Form::NoVirtualRegisters);
        }
        is_unmet
    });
    misfit.map(String::as_str)
}

impl PassInfo {
    pub fn only_moves_values(&self) -> bool {
        self.kind == PassKind::MovesValues
    }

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
            kind: PassKind::Any,
            is_analysis: false,
            uses_intervals: false,
            reads_debug_variables: false,
            reads_lifetimes: false,
            lowers_control_flow: false,
            unusual: &[],
            takes_generic: false,
            lax_rules: &[],
            interval_check: None,
        }
    }

    pub fn finds_unusual(&self, what: Unusual) -> bool {
        match what {
            Unusual::SelfCopy | Unusual::UndefCopy | Unusual::UndefRead => true,
            // One pass is there to remove them.
            Unusual::UnreachableBlock => self.name != "unreachable-mbb-elimination",
            Unusual::CopyBundle => self.allocation != Allocation::Rewrites,
            Unusual::PlainBundle => self.targets == [Arch::Thumb2],
            Unusual::PartlyDefinedTuple => self.stage == Stage::PostRa,
            _ => self.unusual.contains(&what),
        }
    }

    pub fn is_listed(&self) -> bool {
        !self.name.is_empty()
    }

    /// `None` stands for the imported table of some other target.
    pub fn runs_on(&self, arch: Option<Arch>) -> bool {
        self.targets.is_empty() || arch.is_some_and(|arch| self.targets.contains(&arch))
    }
}
