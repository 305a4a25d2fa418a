//! Keeps a pass from being blamed for what a dump does not say.
//!
//! A function from a dump holds the reading of each gap that allows a pass the least, so a proof
//! stands. A failure stands only if it is still there under the reading that allows the most.

use mirfuzz_ir::{Function, Operand, RegMask, Unknown, Yaml};
use mirfuzz_subject::Step;

use crate::{Reason, StepJudge, StepJudgement, Verdict};

type Reading = fn(&mut Function);

/// Each gap that the judges do not mind by themselves, and its most lenient reading.
const READINGS: [(Unknown, Reading); 3] = [
    (Unknown::IMMUTABLE_OBJECTS, make_immutable),
    (Unknown::SPILL_SLOTS, make_spill_slots),
    (Unknown::REGISTER_MASKS, preserve_everything),
];

/// `fresh` makes a judge like `judge` that has seen no step.
pub fn judge_with_gaps(
    judge: &mut StepJudge,
    fresh: impl Fn() -> StepJudge,
    step: &Step<'_>,
) -> StepJudgement {
    let judgement = judge.judge(step);
    let gaps = step.before.unknown | step.after.unknown;
    if judgement.verdict.failure().is_none() {
        return judgement;
    }
    let mut lenient = [step.before.clone(), step.after.clone()];
    for (gap, read) in READINGS.into_iter().filter(|(gap, _)| gaps.contains(*gap)) {
        lenient.iter_mut().for_each(read);
        let [before, after] = &lenient;
        if fresh()
            .judge(&Step {
                before,
                after,
                ..*step
            })
            .verdict
            .failure()
            .is_none()
        {
            return StepJudgement {
                verdict: Verdict::Inconclusive(Reason::Meaning(gap.reason())),
                ..judgement
            };
        }
    }
    judgement
}

fn make_immutable(function: &mut Function) {
    for object in function.stack.iter_mut().filter(|object| object.fixed) {
        object.fields.set("isImmutable", Yaml::plain(true));
    }
}

fn make_spill_slots(function: &mut Function) {
    for object in &mut function.stack {
        if !object.fixed && object.fields.get("type").is_none() {
            object.fields.set("type", Yaml::plain("spill-slot"));
        }
    }
}

fn preserve_everything(function: &mut Function) {
    let Some(table) = function.target() else {
        return;
    };
    let all = RegMask::Custom(table.regs().indices().collect());
    for operand in function.insts_mut().flat_map(|inst| &mut inst.operands) {
        if let Operand::RegMask(mask) = operand
            && table.preserved_regs(mask).is_none()
        {
            *mask = all.clone();
        }
    }
}
