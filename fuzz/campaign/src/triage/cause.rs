//! Names the cause of a failure, so that failures of one bug get one name on any target.
//!
//! A reduced case has only what its failure needs. So its *ingredients*, the rare things in the guilty
//! pass's input, say what the pass overlooks, whatever comes of that later. Where there are none, the
//! name is made of all else that is known. In doubt it is the finer one: two names for one bug cost a
//! reader a minute, and one name for two bugs hides one.

use std::collections::BTreeSet;

use mirfuzz_ir::{Function, Inst, RegFlags, RegOperand, op};
use mirfuzz_subject::{Failure, Kind, Subject};
use mirfuzz_target::passes::{self, Allocation, Unusual};
use mirfuzz_verify::contract::unusual;

use super::edits;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub name: String,
    /// The name holds without a reduction: it is a crash site, or a fault that was switched on.
    pub is_direct: bool,
    ingredients: BTreeSet<&'static str>,
}

/// The allocators share nearly all their code.
pub(super) fn family(pass: &str) -> &str {
    match passes::info(pass).allocation {
        Allocation::Assigns => "register allocation",
        _ => pass,
    }
}

impl Cause {
    /// Unless it turns out direct, the failure has to be that of a reduced case.
    pub fn of(subject: &dyn Subject, failure: &Failure) -> Self {
        let signature = &failure.signature;
        let ingredients = failure
            .before
            .as_ref()
            .map(|input| ingredients(input, &signature.pass))
            .unwrap_or_default();
        let (pass, faults) = (family(&signature.pass), subject.fault_names());
        let name = if !faults.is_empty() {
            format!("the built-in fault {}", faults.join(", "))
        } else if signature.has_site() {
            format!("{pass}: {}", signature.detail)
        } else {
            let symptoms = symptoms(failure, ingredients.is_empty()).join(", ");
            let needs = ingredients
                .iter()
                .copied()
                .collect::<Vec<_>>()
                .join(" and ");
            match (needs.as_str(), symptoms.as_str()) {
                ("", _) => format!("{pass}: {symptoms}"),
                (_, "") => format!("{pass} on {needs}"),
                _ => format!("{pass} on {needs}: {symptoms}"),
            }
        };
        Self {
            name,
            is_direct: !faults.is_empty() || signature.has_site(),
            ingredients,
        }
    }
}

/// What tells apart the bugs that have the same ingredients.
fn symptoms(failure: &Failure, is_plain: bool) -> Vec<String> {
    let row = passes::info(&failure.signature.pass);
    let edits = match (&failure.before, &failure.after) {
        (Some(before), Some(after)) => edits::in_function(before, after),
        _ => BTreeSet::new(),
    };
    let names_detail = match failure.signature.kind {
        // One overlooked flag loses a value, changes one or breaks a rule, by what comes after it.
        Kind::WrongCode => false,
        // Live intervals go wrong in many places on the same ingredient.
        Kind::Invalid => is_plain || row.uses_intervals,
        Kind::Crash | Kind::Hang | Kind::Contract => true,
    };
    let mut symptoms = Vec::from_iter(names_detail.then(|| failure.signature.detail.clone()));
    if failure.signature.kind == Kind::WrongCode && (is_plain || row.uses_intervals) {
        symptoms.push("wrong code".to_owned());
    }
    if !failure.operations.is_empty() {
        symptoms.push(format!("with {}", failure.operations.join(" ")));
    }
    let is_telling = |edit: &String| {
        edit == edits::CHANGES_CONSTANT || (is_plain && failure.signature.kind == Kind::WrongCode)
    };
    symptoms.extend(edits.into_iter().filter(is_telling));
    if let Some(input) = failure
        .before
        .as_ref()
        .filter(|_| is_plain && !row.only_moves_values())
    {
        let opcodes: BTreeSet<_> = input
            .insts()
            .filter(|inst| is_worked_on(inst))
            .map(|inst| input.names.opcode(inst.opcode))
            .collect();
        symptoms.extend(
            (!opcodes.is_empty()).then(|| format!("with {}", Vec::from_iter(opcodes).join(" "))),
        );
    }
    symptoms
}

/// Which instruction makes a value from nothing, or observes one, says nothing about a bug.
fn is_worked_on(inst: &Inst) -> bool {
    inst.opcode != op::INLINEASM
        && inst.defs().any(|def| !def.is_implicit())
        && inst.uses().any(|read| {
            !read.is_implicit() && !read.is_undef() && read.reg != mirfuzz_ir::Reg::None
        })
}

fn ingredients(input: &Function, pass: &str) -> BTreeSet<&'static str> {
    let is_told_more_finely = |what| {
        matches!(
            what,
            Unusual::SharedKill
                | Unusual::PhysicalKill
                | Unusual::PartialEarlyClobber
                | Unusual::PartialImplicitDef
                | Unusual::PlainBundle
        )
    };
    let occurrences = unusual::occurrences(input, Some(pass)).into_iter();
    let mut found: BTreeSet<_> = occurrences
        .map(|found| found.what)
        .filter(|&what| !is_told_more_finely(what))
        .map(Unusual::name)
        .collect();
    let keeps_rest = |def: &RegOperand| def.sub.is_some() && !def.is_undef();
    for inst in input.insts() {
        let kills = |is_virtual| {
            inst.uses().any(|read| {
                read.flags.contains(RegFlags::KILLED) && read.reg.virt().is_some() == is_virtual
            })
        };
        let clobbers = |is_partial| {
            inst.defs()
                .any(|def| def.is_early_clobber() && keeps_rest(def) == is_partial)
        };
        let present = [
            ("debug-value", inst.is_debug()),
            ("bundle", inst.opcode == op::BUNDLE),
            ("virtual-kill", kills(true)),
            ("physical-kill", kills(false)),
            ("early-clobber", clobbers(false)),
            ("partial-early-clobber", clobbers(true)),
            (
                "partial-implicit-def",
                inst.opcode == op::IMPLICIT_DEF && inst.defs().any(keeps_rest),
            ),
        ];
        found.extend(
            present
                .iter()
                .filter(|(_, is_there)| *is_there)
                .map(|(name, _)| name),
        );
    }
    found
}
