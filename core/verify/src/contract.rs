//! What each pass promises about its output, and what it expects of its input.
//!
//! The registry says which forms those are. The promises hold for LLVM's passes and the built-in ones alike.

mod altered;
pub mod unusual;

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{Function, Inst, InstRef, Opcode, Reg, VReg, op};
use mirfuzz_target::Form;
use mirfuzz_target::passes::{self, Allocation};
use rustc_hash::FxHashSet;

pub use self::altered::altered_instruction;
use crate::{Place, Rule, RuleSet, is_headerless_copies};

/// The form's name, which is part of signatures and never changes, and what its breach looks like.
fn words(form: Form) -> (&'static str, &'static str) {
    match form {
        Form::Ssa | Form::SsaIfPhis => ("keeps-ssa", "a register has a second or partial def"),
        Form::NoPhis => ("no-phis", "there is a PHI"),
        Form::TwoAddress => (
            "two-address-form",
            "a tie, REG_SEQUENCE or INSERT_SUBREG is not lowered",
        ),
        Form::NoVirtualRegisters => ("no-virtual-registers", "there is a virtual register"),
        Form::NoHeaderlessBundle => (
            "no-headerless-bundle",
            "there is a bundle of copies without a header",
        ),
        Form::Unselected => ("unselected", "instructions are selected already"),
        Form::Legalized => ("legalized", "the function is not legalized"),
        Form::Banked => ("banks-selected", "register banks are not selected"),
        Form::UniqueDefs => ("unique-defs", "a register has more defs than before"),
    }
}

/// The first place where the function lacks the form.
fn first_breach(form: Form, function: &Function) -> Option<Breach> {
    let find = |test: &dyn Fn(&Inst) -> Option<Option<VReg>>| {
        function
            .located_insts()
            .find_map(|(at, inst)| Some((at, test(inst)?)))
    };
    let says = |key| function.properties.flag(key) == Some(true);
    let (at, reg) = match form {
        Form::SsaIfPhis if !function.insts().any(Inst::is_phi) => None,
        Form::Ssa | Form::SsaIfPhis => first_def_outside_ssa(function),
        Form::NoPhis => find(&|inst| inst.is_phi().then_some(None)),
        Form::TwoAddress => find(&|inst| needs_lowering(function, inst).then_some(None)),
        Form::NoVirtualRegisters => find(&|inst| {
            let vreg = inst.regs().find_map(|operand| operand.reg.virt());
            vreg.filter(|_| !inst.is_debug()).map(Some)
        }),
        Form::NoHeaderlessBundle => first_headerless_bundle(function).map(|at| (at, None)),
        Form::Unselected => find(&|_| says("selected").then_some(None)),
        Form::Legalized => find(&|_| (!says("legalized")).then_some(None)),
        Form::Banked => find(&|_| (!says("regBankSelected")).then_some(None)),
        // It takes the input to tell.
        Form::UniqueDefs => None,
    }?;
    Some(Breach { form, at, reg })
}

fn first_headerless_bundle(function: &Function) -> Option<InstRef> {
    function
        .blocks
        .iter_enumerated()
        .find_map(|(block, contents)| {
            let mut ranges = contents.bundle_ranges();
            let index = ranges
                .find(|range| is_headerless_copies(&contents.insts[range.clone()]))?
                .start;
            Some(InstRef { block, index })
        })
}

/// Where a function lacks a promised or expected form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breach {
    pub form: Form,
    pub at: InstRef,
    pub reg: Option<VReg>,
}

impl Breach {
    pub fn name(&self) -> &'static str {
        words(self.form).0
    }

    /// Takes the function that has the breach: for [`check`], the output.
    pub fn render(&self, function: &Function) -> String {
        let (name, complaint) = words(self.form);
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
/// A pass that only keeps a form is not blamed if its input lacked it.
pub fn check(pass: &str, before: &Function, after: &Function) -> Vec<Breach> {
    let rows: Vec<_> = pass.split(',').map(passes::info).collect();
    let does = |step| rows.iter().any(|row| row.allocation == step);
    let mut made: Vec<_> = rows.iter().flat_map(|row| row.makes).copied().collect();
    // A rewriter that ran without an allocator, or for some classes only, leaves the others.
    // Some targets allocate one kind of register at a time, and llc says if a round was not the last.
    if (does(Allocation::AssignsAndRewrites) && after.properties.flag("noVRegs") != Some(false))
        || (does(Allocation::Assigns) && does(Allocation::Rewrites))
    {
        made.push(Form::NoVirtualRegisters);
    }
    if does(Allocation::Rewrites) && !after.has_vregs() && before.has_vregs() {
        made.push(Form::NoHeaderlessBundle);
    }
    let of_made = made.into_iter().filter_map(|form| match form {
        Form::UniqueDefs if rows.len() == 1 => check_unique_defs(before, after),
        _ => first_breach(form, after),
    });
    let kept = rows[0]
        .keeps
        .iter()
        .filter(|form| rows.iter().all(|row| row.keeps.contains(form)));
    let of_kept = kept.filter_map(|&form| {
        first_breach(form, after).filter(|_| first_breach(form, before).is_none())
    });
    let mut breaches: Vec<_> = of_made.chain(of_kept).collect();
    breaches.sort_by_key(|breach| breach.form);
    breaches
}

/// The strict rules that `pass` does not promise to keep, because LLVM's does not.
pub fn lax_rules(pass: &str, before: &Function) -> RuleSet {
    let tracks_lanes = before
        .target()
        .is_some_and(|target| target.table().tracks_lanes);
    let lax = pass.split(',').map(passes::info).flat_map(|row| {
        // Without lanes an `undef` partial def counts as a whole one, so any part of it may be read.
        let by_lanes = (row.uses_intervals && !tracks_lanes).then_some(Rule::ReadWithoutDef);
        let listed = Rule::ALL
            .iter()
            .filter(|rule| row.lax_rules.contains(&rule.name()));
        listed.copied().chain(by_lanes)
    });
    lax.collect()
}

/// Why `pass` cannot be blamed for what it makes of `input`: a form that it expects is missing.
pub fn unmet_expectation(pass: &str, input: &Function) -> Option<Breach> {
    let expected = passes::info(pass.split(',').next()?).expects;
    expected.iter().find_map(|&form| first_breach(form, input))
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
        form: Form::UniqueDefs,
        at: defs[1],
        reg: Some(*vreg),
    })
}
