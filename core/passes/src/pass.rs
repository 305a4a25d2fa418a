//! The list of passes, in the order of the pipeline.

use std::fmt;

use mirfuzz_ir::{Function, Stage};
use mirfuzz_target::{Arch, PassInfo, passes};

use crate::Error;
use crate::context::Context;

type Run = fn(&mut Function, &mut Context) -> Result<(), Error>;

/// The code of a pass. All else about it is its row in the registry.
pub struct Pass {
    /// LLVM's current name.
    pub name: &'static str,
    pub(crate) run: Run,
}

pub static PASSES: &[Pass] = &[
    Pass::new("peephole-opt", crate::peephole::run),
    Pass::new("si-load-store-opt", crate::load_store::run),
    Pass::new("si-fold-operands", crate::fold_operands::run),
    Pass::new("dead-mi-elimination", crate::dead_code::run),
    Pass::new("processimpdefs", crate::implicit_defs::run),
    Pass::new("phi-node-elimination", crate::phi_elimination::run),
    Pass::new("si-lower-control-flow", crate::control_flow::run),
    Pass::new("twoaddressinstruction", crate::two_address::run),
    Pass::new("register-coalescer", crate::coalescer::run),
    Pass::new("rename-independent-subregs", crate::rename_subregs::run),
    Pass::new("greedy", crate::greedy::run),
    Pass::new("virtregrewriter", crate::rewriter::run),
    // Copies are propagated while they are still COPYs.
    Pass::new("machine-cp", crate::copy_propagation::run),
    Pass::new("postrapseudos", crate::pseudos::run),
    Pass::new("if-converter", crate::if_converter::run),
    Pass::new("thumb2-it", crate::it_blocks::run),
    Pass::new("post-RA-sched", crate::scheduler::run),
];

/// The target's default passes for a function of this stage. `Stage::Ssa` gives all of them.
pub fn pipeline(arch: Arch, stage: Stage) -> Vec<&'static Pass> {
    PASSES
        .iter()
        .filter(|pass| pass.info().runs_on(Some(arch)) && pass.info().stage >= stage)
        .collect()
}

impl Pass {
    const fn new(name: &'static str, run: Run) -> Self {
        Self { name, run }
    }

    /// Takes older spellings too.
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = passes::current_name(name);
        PASSES.iter().find(|pass| pass.name == name)
    }

    pub fn info(&self) -> &'static PassInfo {
        passes::info(self.name)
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
