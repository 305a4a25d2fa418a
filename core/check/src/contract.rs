//! What each pass promises about its output, and what it expects of its input.
//!
//! Passes go by LLVM's current names. The promises hold for LLVM's passes and the built-in ones alike.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{Function, Inst, InstRef, Opcode, Reg, VReg, op};
use rustc_hash::FxHashSet;

use crate::verify::{Place, Rule, RuleSet, is_headerless_copies};

/// A promise that the verifier cannot check, because it depends on the pass or on its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Promise {
    KeepsSsa,
    NoPhis,
    TwoAddressForm,
    NoVirtualRegisters,
    NoHeaderlessBundle,
    UniqueDefs,
}

/// Passes that take SSA form and leave it.
const SSA_PASSES: &[&str] = &[
    "early-ifcvt",
    "early-machinelicm",
    "early-tailduplication",
    "machine-combiner",
    "machine-cse",
    "opt-phis",
    "peephole-opt",
    "processimpdefs",
    "si-fix-sgpr-copies",
    "si-fold-operands",
    "si-i1-copies",
    "si-load-store-opt",
    "si-peephole-sdwa",
];

/// Passes that work on live intervals, between the two-address pass and the end of allocation.
const INTERVAL_PASSES: &[&str] = &[
    "greedy",
    "machine-scheduler",
    "regallocbasic",
    "register-coalescer",
    "rename-independent-subregs",
    "virtregrewriter",
];

const POST_RA_PASSES: &[&str] = &[
    "machine-cp",
    "post-RA-sched",
    "postmisched",
    "postra-machine-sink",
    "thumb2-it",
];

impl Promise {
    /// Part of signatures, so it never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::KeepsSsa => "keeps-ssa",
            Self::NoPhis => "no-phis",
            Self::TwoAddressForm => "two-address-form",
            Self::NoVirtualRegisters => "no-virtual-registers",
            Self::NoHeaderlessBundle => "no-headerless-bundle",
            Self::UniqueDefs => "unique-defs",
        }
    }

    fn complaint(self) -> &'static str {
        match self {
            Self::KeepsSsa => "a register has a second or partial def",
            Self::NoPhis => "there is a PHI",
            Self::TwoAddressForm => "a tie, REG_SEQUENCE or INSERT_SUBREG is not lowered",
            Self::NoVirtualRegisters => "there is a virtual register",
            Self::NoHeaderlessBundle => "there is a bundle of copies without a header",
            Self::UniqueDefs => "a register has more defs than before",
        }
    }

    /// The first place where the function lacks the form. [`Self::UniqueDefs`] is no form.
    fn first_breach(self, function: &Function) -> Option<Breach> {
        let find = |test: &dyn Fn(&Inst) -> Option<Option<VReg>>| {
            function
                .located_insts()
                .find_map(|(at, inst)| Some((at, test(inst)?)))
        };
        let (at, reg) = match self {
            Self::KeepsSsa => first_def_outside_ssa(function),
            Self::NoPhis => find(&|inst| inst.is_phi().then_some(None)),
            Self::TwoAddressForm => find(&|inst| needs_lowering(function, inst).then_some(None)),
            Self::NoVirtualRegisters => find(&|inst| {
                inst.regs()
                    .find_map(|operand| operand.reg.virt())
                    .filter(|_| !inst.is_debug())
                    .map(Some)
            }),
            Self::NoHeaderlessBundle => {
                function
                    .blocks
                    .iter_enumerated()
                    .find_map(|(block, contents)| {
                        let mut ranges = contents.bundle_ranges();
                        let range = ranges
                            .find(|range| is_headerless_copies(&contents.insts[range.clone()]))?;
                        Some((
                            InstRef {
                                block,
                                index: range.start,
                            },
                            None,
                        ))
                    })
            }
            Self::UniqueDefs => None,
        }?;
        Some(Breach {
            promise: self,
            at,
            reg,
        })
    }
}

/// Where a function lacks a promised or expected form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breach {
    pub promise: Promise,
    pub at: InstRef,
    pub reg: Option<VReg>,
}

impl Breach {
    /// Takes the function that has the breach: for [`check`], the output.
    pub fn render(&self, function: &Function) -> String {
        let (name, complaint) = (self.promise.name(), self.promise.complaint());
        let reg = self
            .reg
            .map(|reg| format!(": {}", function.show(&reg)))
            .unwrap_or_default();
        format!(
            "{name}: {complaint}{reg} in {}",
            Place::Inst(self.at).render(function)
        )
    }
}

/// The first breach of each promise that `pass` makes. It may be a list such as `greedy,virtregrewriter`.
///
/// A pass that only keeps a form is not blamed if its input lacked it. Unknown passes promise nothing.
pub fn check(pass: &str, before: &Function, after: &Function) -> Vec<Breach> {
    let runs = |names: &[&str]| pass.split(',').any(|name| names.contains(&name));
    let only = |names: &[&str]| pass.split(',').all(|name| names.contains(&name));
    let had = |promise: Promise| promise.first_breach(before).is_none();
    let allocates = runs(&["virtregrewriter", "regallocfast"]);
    let mut breaches = Vec::new();
    let mut demand = |promise: Promise, made: bool, if_it_had: bool| {
        let breach = (made || if_it_had)
            .then(|| promise.first_breach(after))
            .flatten();
        breaches.extend(breach.filter(|_| made || had(promise)));
    };
    let late = only(INTERVAL_PASSES) || only(POST_RA_PASSES);
    demand(Promise::KeepsSsa, false, only(SSA_PASSES));
    demand(
        Promise::NoPhis,
        runs(&["phi-node-elimination"]),
        late || only(&["twoaddressinstruction"]),
    );
    demand(
        Promise::TwoAddressForm,
        runs(&["twoaddressinstruction"]),
        only(INTERVAL_PASSES),
    );
    // A rewriter that ran without an allocator, or for some classes only, leaves the others.
    let allocates_all =
        runs(&["regallocfast"]) || (allocates && runs(&["greedy", "regallocbasic"]));
    demand(
        Promise::NoVirtualRegisters,
        allocates_all,
        only(POST_RA_PASSES),
    );
    let rewritten = runs(&["virtregrewriter"]) && !after.has_vregs() && before.has_vregs();
    demand(Promise::NoHeaderlessBundle, rewritten, only(POST_RA_PASSES));
    if only(&["si-lower-control-flow"]) {
        breaches.extend(check_unique_defs(before, after));
    }
    breaches
}

/// The strict rules that `pass` does not promise to keep, because LLVM's does not.
pub fn waived_rules(pass: &str, before: &Function) -> RuleSet {
    let tracks_lanes = before
        .target()
        .is_some_and(|target| target.table().tracks_lanes);
    let waived = pass.split(',').filter_map(|name| match name {
        // It lowers the unfilled lanes of a REG_SEQUENCE to no def; detect-dead-lanes marks their reads.
        "twoaddressinstruction" => Some(Rule::ReadWithoutDef),
        // It marks a partial def `undef` once no lane before it is read, and renames nothing.
        "machine-scheduler" if tracks_lanes => Some(Rule::DisconnectedValues),
        // Without lanes an `undef` partial def counts as a whole one, so any part of it may be read.
        _ if !tracks_lanes && INTERVAL_PASSES.contains(&name) => Some(Rule::ReadWithoutDef),
        _ => None,
    });
    waived.collect()
}

/// Whether `pass` takes only what the two-address pass leaves.
pub fn comes_after_ssa(pass: &str) -> bool {
    pass == "regallocfast" || INTERVAL_PASSES.contains(&pass)
}

/// Why `pass` cannot be blamed for what it makes of `input`: the form that it expects is missing.
pub fn unmet_expectation(pass: &str, input: &Function) -> Option<Breach> {
    let expected: &[Promise] = match pass.split(',').next()? {
        "phi-node-elimination" if input.insts().any(Inst::is_phi) => &[Promise::KeepsSsa],
        "twoaddressinstruction" => &[Promise::NoPhis],
        first if SSA_PASSES.contains(&first) => &[Promise::KeepsSsa],
        first if comes_after_ssa(first) => &[Promise::NoPhis, Promise::TwoAddressForm],
        first if POST_RA_PASSES.contains(&first) => &[Promise::NoVirtualRegisters],
        _ => &[],
    };
    expected
        .iter()
        .find_map(|promise| promise.first_breach(input))
}

fn needs_lowering(function: &Function, inst: &Inst) -> bool {
    let differs = |index: usize| {
        let (input, def) = (inst.reg(index)?, inst.reg(function.tied_def(inst, index)?)?);
        Some(input.reg != def.reg && input.reg != Reg::None && def.reg != Reg::None)
    };
    matches!(inst.opcode, op::REG_SEQUENCE | op::INSERT_SUBREG)
        || (0..inst.operands.len()).any(|index| differs(index) == Some(true))
}

fn first_def_outside_ssa(function: &Function) -> Option<(InstRef, Option<VReg>)> {
    let mut defined = FixedBitSet::with_capacity(function.vregs.len());
    function.located_insts().find_map(|(at, inst)| {
        inst.defs().find_map(|def| {
            let vreg = def.reg.virt()?;
            (defined.put(vreg.index()) || def.sub.is_some()).then_some((at, Some(vreg)))
        })
    })
}

/// The registers that have several defs, with those defs; the most first.
fn redefined(function: &Function) -> Vec<(VReg, Vec<InstRef>)> {
    let mut defs: IndexVec<VReg, Vec<InstRef>> = index_vec![Vec::new(); function.vregs.len()];
    for (at, inst) in function.located_insts() {
        inst.defs()
            .filter_map(|def| def.reg.virt())
            .for_each(|vreg| defs[vreg].push(at));
    }
    let mut several: Vec<_> = defs
        .into_iter_enumerated()
        .filter(|(_, defs)| defs.len() > 1)
        .collect();
    several.sort_by_key(|(_, defs)| Reverse(defs.len()));
    several
}

/// llc renumbers registers as it reads them, so they are matched by their number of defs.
fn check_unique_defs(before: &Function, after: &Function) -> Option<Breach> {
    let (old, new) = (redefined(before), redefined(after));
    let outranks = |rank: &usize| {
        old.get(*rank)
            .is_none_or(|(_, defs)| defs.len() < new[*rank].1.len())
    };
    let rank = (0..new.len()).find(outranks)?;
    // The likely culprit is a register whose defs have other opcodes than any had before.
    let opcodes = |function: &Function, defs: &[InstRef]| -> Vec<Opcode> {
        defs.iter().map(|&at| function[at].opcode).collect()
    };
    let known: FxHashSet<_> = old.iter().map(|(_, defs)| opcodes(before, defs)).collect();
    let unknown = new
        .iter()
        .find(|(_, defs)| !known.contains(&opcodes(after, defs)));
    let (vreg, defs) = unknown.unwrap_or(&new[rank]);
    Some(Breach {
        promise: Promise::UniqueDefs,
        at: defs[1],
        reg: Some(*vreg),
    })
}
