//! The list of passes, in the order of the pipeline.

use std::fmt;

use mirfuzz_ir::{Arch, Function, Stage};

use crate::Error;
use crate::context::Context;

type Run = fn(&mut Function, &mut Context) -> Result<(), Error>;

pub struct Pass {
    /// LLVM's current name.
    pub name: &'static str,
    /// The latest stage of input that it takes, and so the stage of the cases that start with it.
    pub stage: Stage,
    older_name: Option<&'static str>,
    only_on: Option<Arch>,
    pub(crate) takes_phis: bool,
    pub(crate) keeps_intervals: bool,
    pub(crate) run: Run,
}

pub static PASSES: &[Pass] = &[
    Pass::new("peephole-opt", Stage::Ssa, crate::peephole::run),
    Pass::new("si-load-store-opt", Stage::Ssa, crate::load_store::run).only_on(Arch::Amdgpu),
    Pass::new("si-fold-operands", Stage::Ssa, crate::fold_operands::run).only_on(Arch::Amdgpu),
    Pass::new("dead-mi-elimination", Stage::Ssa, crate::dead_code::run),
    Pass::new("processimpdefs", Stage::Ssa, crate::implicit_defs::run),
    Pass::new(
        "phi-node-elimination",
        Stage::Ssa,
        crate::phi_elimination::run,
    ),
    Pass::new(
        "si-lower-control-flow",
        Stage::PreRa,
        crate::control_flow::run,
    )
    .only_on(Arch::Amdgpu),
    Pass::new(
        "twoaddressinstruction",
        Stage::PreRa,
        crate::two_address::run,
    ),
    // These four keep live intervals.
    Pass::allocating("register-coalescer", crate::coalescer::run)
        .formerly("simple-register-coalescing"),
    Pass::allocating("rename-independent-subregs", crate::rename_subregs::run),
    Pass::allocating("greedy", crate::greedy::run),
    Pass::allocating("virtregrewriter", crate::rewriter::run),
    // Copies are propagated while they are still COPYs.
    Pass::new("machine-cp", Stage::PostRa, crate::copy_propagation::run),
    Pass::new("postrapseudos", Stage::PostRa, crate::pseudos::run),
    Pass::new("if-converter", Stage::PostRa, crate::if_converter::run).only_on(Arch::Thumb2),
    Pass::new("thumb2-it", Stage::PostRa, crate::it_blocks::run).only_on(Arch::Thumb2),
    Pass::new("post-RA-sched", Stage::PostRa, crate::scheduler::run),
];

/// The target's default passes for a function of this stage. `Stage::Ssa` gives all of them.
pub fn pipeline(arch: Arch, stage: Stage) -> Vec<&'static Pass> {
    PASSES
        .iter()
        .filter(|pass| pass.runs_on(Some(arch)) && pass.stage >= stage)
        .collect()
}

impl Pass {
    const fn new(name: &'static str, stage: Stage, run: Run) -> Self {
        let takes_phis = matches!(stage, Stage::Ssa);
        Self {
            name,
            stage,
            older_name: None,
            only_on: None,
            takes_phis,
            keeps_intervals: false,
            run,
        }
    }

    const fn allocating(name: &'static str, run: Run) -> Self {
        Self {
            keeps_intervals: true,
            ..Self::new(name, Stage::PreRa, run)
        }
    }

    const fn only_on(self, arch: Arch) -> Self {
        Self {
            only_on: Some(arch),
            ..self
        }
    }

    const fn formerly(self, name: &'static str) -> Self {
        Self {
            older_name: Some(name),
            ..self
        }
    }

    /// Takes older spellings too.
    pub fn named(name: &str) -> Option<&'static Self> {
        PASSES
            .iter()
            .find(|pass| pass.name == name || pass.older_name == Some(name))
    }

    /// `None` stands for the imported table of some other back end.
    pub fn runs_on(&self, arch: Option<Arch>) -> bool {
        self.only_on.is_none() || self.only_on == arch
    }
}

impl PartialEq for Pass {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Pass {}

impl fmt::Debug for Pass {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}
