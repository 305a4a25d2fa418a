//! Keeps a verdict from resting on what a dump does not say.
//!
//! A function from a dump holds the reading of each gap that allows a pass the least, so a proof
//! stands. Any other verdict stands only if it is no better under the reading that allows the most.

use mirfuzz_ir::{Function, Operand, RegMask, StackObject, Unknown, Yaml};
use mirfuzz_subject::Step;

use crate::{Reason, StepJudge, StepJudgement, Verdict};

/// A gap that the judges do not mind by themselves.
struct Gap {
    mark: Unknown,
    /// Whether an operand is one of those that it is about.
    concerns: fn(&Function, &Operand) -> bool,
    read_leniently: fn(&mut Function),
}

const GAPS: [Gap; 3] = [
    Gap {
        mark: Unknown::IMMUTABLE_OBJECTS,
        concerns: |function, operand| names_object(function, operand, is_fixed),
        read_leniently: |function| set_field(function, is_fixed, "isImmutable", "true"),
    },
    Gap {
        mark: Unknown::SPILL_SLOTS,
        concerns: |function, operand| names_object(function, operand, lacks_type),
        read_leniently: |function| set_field(function, lacks_type, "type", "spill-slot"),
    },
    Gap {
        mark: Unknown::REGISTER_MASKS,
        concerns: |_, _| false,
        read_leniently: preserve_only_saved_registers,
    },
];

/// `fresh` makes a judge like `judge` that has seen no step.
pub fn judge_with_gaps(
    judge: &mut StepJudge,
    fresh: impl Fn() -> StepJudge,
    step: &Step<'_>,
) -> StepJudgement {
    let judgement = judge.judge(step);
    if judgement.verdict.is_right() {
        return judgement;
    }
    let has_failed = judgement.verdict.failure().is_some();
    // To judge again costs as much again, which only an accusation is always worth.
    let matters = |gap: &&Gap| {
        [step.before, step.after].into_iter().any(|function| {
            let mut operands = function.insts().flat_map(|inst| &inst.operands);
            function.unknown.contains(gap.mark)
                && (has_failed || operands.any(|operand| (gap.concerns)(function, operand)))
        })
    };
    let mut lenient = None;
    for gap in GAPS.iter().filter(matters) {
        let pair = lenient.get_or_insert_with(|| [step.before.clone(), step.after.clone()]);
        pair.iter_mut().for_each(gap.read_leniently);
        let [before, after] = &*pair;
        let verdict = fresh()
            .judge(&Step {
                before,
                after,
                ..*step
            })
            .verdict;
        if verdict.is_right() || (has_failed && verdict.failure().is_none()) {
            return StepJudgement {
                verdict: Verdict::Inconclusive(Reason::Meaning(gap.mark.reason())),
                ..judgement
            };
        }
    }
    judgement
}

fn is_fixed(object: &StackObject) -> bool {
    object.fixed
}

fn lacks_type(object: &StackObject) -> bool {
    !object.fixed && object.fields.get("type").is_none()
}

fn names_object(function: &Function, operand: &Operand, which: fn(&StackObject) -> bool) -> bool {
    matches!(operand, Operand::Stack(id) if which(&function.stack[*id]))
}

fn set_field(function: &mut Function, which: fn(&StackObject) -> bool, key: &str, value: &str) {
    for object in function.stack.iter_mut().filter(|object| which(object)) {
        object.fields.set(key, Yaml::plain(value));
    }
}

/// The judges take such a mask to preserve everything, and so may demand a value that is gone.
fn preserve_only_saved_registers(function: &mut Function) {
    let Some(table) = function.target() else {
        return;
    };
    let saved = table
        .regs()
        .iter_enumerated()
        .filter(|it| it.1.callee_saved);
    let saved = RegMask::Custom(saved.map(|it| it.0).collect());
    for operand in function.insts_mut().flat_map(|inst| &mut inst.operands) {
        if let Operand::RegMask(mask) = operand
            && table.preserved_regs(mask).is_none()
        {
            *mask = saved.clone();
        }
    }
}
