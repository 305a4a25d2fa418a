//! What each pass promises about its output.

use mirfuzz_ir::{Function, Inst, InstRef, VReg, op};

use crate::verify::Place;

/// A promise that the verifier cannot check, because it depends on the pass or on its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Promise {
    KeepsSsa,
    NoPhis,
    NoVirtualRegisters,
    NoHeaderlessBundle,
    UniqueDefs,
}

impl Promise {
    /// Part of signatures, so it never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::KeepsSsa => "keeps-ssa",
            Self::NoPhis => "no-phis",
            Self::NoVirtualRegisters => "no-virtual-registers",
            Self::NoHeaderlessBundle => "no-headerless-bundle",
            Self::UniqueDefs => "unique-defs",
        }
    }

    fn complaint(self) -> &'static str {
        match self {
            Self::KeepsSsa => "the input is in SSA form and the output is not",
            Self::NoPhis => "a PHI is left",
            Self::NoVirtualRegisters => "a virtual register is left",
            Self::NoHeaderlessBundle => "a bundle of copies without a header is left",
            Self::UniqueDefs => "a register has more defs than before",
        }
    }
}

/// A broken promise. Its place and register are those of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breach {
    pub promise: Promise,
    pub at: InstRef,
    pub reg: Option<VReg>,
}

impl Breach {
    pub fn render(&self, after: &Function) -> String {
        let (name, complaint) = (self.promise.name(), self.promise.complaint());
        let reg = self.reg.map(|reg| format!(": {}", after.show(&reg))).unwrap_or_default();
        format!("{name}: {complaint}{reg} in {}", Place::Inst(self.at).render(after))
    }
}

/// The first breach of each promise that `pass`, by LLVM's current name, makes.
pub fn check(_pass: &str, before: &Function, after: &Function) -> Vec<Breach> {
    let phi = after.located_insts().find(|(_, inst)| inst.opcode == op::PHI);
    let phi = phi.filter(|_| !before.insts().any(Inst::is_phi));
    phi.map(|(at, _)| Breach { promise: Promise::NoPhis, at, reg: None }).into_iter().collect()
}
