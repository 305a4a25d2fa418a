//! What the fuzz targets ask of a case.

use std::ops::ControlFlow;

use mirfuzz_edit::Repair;
use mirfuzz_ir::{Function, Module, Target, parse};
use mirfuzz_oracle::{self as oracle, Checks, Failure, Reason, Verdict};
use mirfuzz_reducer::{instruction_count, reduce};
use mirfuzz_verify::{self as verify, verify};
use similar::TextDiff;

use super::{Case, Crash};

fn crash(mir: impl ToString, title: impl ToString, detail: impl ToString) -> Result<(), Crash> {
    Err(Crash {
        mir: mir.to_string(),
        title: title.to_string(),
        detail: detail.to_string(),
    })
}

/// The first rule that a function breaks, in words.
fn first_violation(module: &Module, options: &verify::Options) -> Option<String> {
    let render = |function: &Function| {
        Some(
            verify(function, options)
                .violations
                .first()?
                .render(function),
        )
    };
    module.functions.iter().find_map(render)
}

pub(crate) fn crash_of(case: &Case, failure: &Failure) -> Crash {
    let after = failure
        .after
        .iter()
        .map(|after| format!("After the pass:\n{after}"));
    let detail: Vec<_> = after
        .chain([failure.message.clone()])
        .chain(failure.witness.clone())
        .collect();
    Crash {
        mir: case.to_string(),
        title: failure.signature.to_string(),
        detail: detail.join("\n"),
    }
}

pub(super) fn passes(case: &Case) -> Result<(), Crash> {
    match oracle::judge_one(&case.setup, &case.module, &Checks::default())
        .map(|judgement| judgement.verdict)
    {
        Ok(Verdict::Fail(failure)) => Err(crash_of(case, &failure)),
        Ok(Verdict::Inconclusive(Reason::Rejected(_))) => {
            match first_violation(&case.module, &case.setup.verify_options()) {
                Some(violation) => crash(
                    case,
                    "the generator or a mutator made an ill-formed case",
                    violation,
                ),
                None => Ok(()),
            }
        }
        Ok(_) => Ok(()),
        Err(error) => crash(case, "the case cannot be run", error),
    }
}

/// Reading `text` and printing it must give `text` again.
fn reprint(text: &str, target: Option<&'static Target>) -> Result<(), Crash> {
    match parse(text, target).map(|module| module.to_string()) {
        Ok(again) if again == text => Ok(()),
        Ok(again) => crash(
            text,
            "printed text changes when it is read and printed",
            TextDiff::from_lines(text, &again).unified_diff(),
        ),
        Err(error) => crash(text, "printed text cannot be read", error),
    }
}

/// The case, and what the passes make of it, with the target's table and without.
pub(super) fn round_trip(case: &Case) -> Result<(), Crash> {
    let runs = case
        .setup
        .run(&[&case.module], false, &mut |_| Ok(()))
        .unwrap_or_default();
    for module in runs
        .iter()
        .filter_map(|run| run.output.as_ref().ok())
        .chain([&case.module])
    {
        let text = module.to_string();
        reprint(&text, case.setup.machine.target())?;
        match parse(&text, None) {
            Ok(plain) => reprint(&plain.to_string(), None)?,
            Err(error) => return crash(text, "printed text cannot be read without a table", error),
        }
    }
    Ok(())
}

/// Whatever is read can be printed and read again, verified and repaired, all without a panic.
pub(super) fn reading(text: &str, case: Option<&Case>) -> Result<(), Crash> {
    let plain = parse(text, None).ok();
    for module in plain.iter().chain(case.map(|case| &case.module)) {
        let printed = module.to_string();
        if let Err(error) = parse(
            &printed,
            module.functions.first().and_then(Function::target),
        ) {
            return crash(printed, "printed text cannot be read", error);
        }
        for function in &module.functions {
            verify(function, &verify::Options::STRICT)
                .violations
                .iter()
                .for_each(|found| drop(found.render(function)));
            let mut edited = function.clone();
            Repair::for_edits_of(function).apply(&mut edited);
            mirfuzz_edit::set_kill_and_dead_flags(&mut edited);
            mirfuzz_edit::bypass_blocks(
                &mut edited,
                &Vec::from_iter(function.blocks.indices().skip(1).step_by(2)),
            );
            mirfuzz_edit::renumber(&mut edited);
        }
    }
    Ok(())
}

/// Reduces with a predicate that wants two of the case's opcodes, which `choice` picks.
pub(super) fn reduction(case: &Case, choice: usize) -> Result<(), Crash> {
    let opcodes: Vec<_> = case
        .module
        .functions
        .iter()
        .flat_map(Function::insts)
        .map(|inst| inst.opcode)
        .collect();
    let wanted: Vec<_> = [choice, choice / 3]
        .iter()
        .filter_map(|&nth| opcodes.iter().cycle().nth(nth))
        .collect();
    let is_interesting = |module: &Module| {
        wanted.iter().all(|&&opcode| {
            module
                .functions
                .iter()
                .flat_map(Function::insts)
                .any(|inst| inst.opcode == opcode)
        })
    };
    let options = mirfuzz_reducer::Options::default();
    let reduced = reduce(case.module.clone(), &is_interesting, &options, &mut |_| {
        ControlFlow::Continue(())
    })
    .module;
    let complaint = if instruction_count(&reduced) > instruction_count(&case.module) {
        "is larger than the input".to_owned()
    } else if !is_interesting(&reduced) {
        "is not interesting".to_owned()
    } else if let Some(violation) = first_violation(&reduced, &verify::Options::STRICT) {
        format!("is ill-formed: {violation}")
    } else {
        return reprint(&reduced.to_string(), case.setup.machine.target());
    };
    crash(
        case,
        format!("the reduced case {complaint}"),
        format!("Reduced:\n{reduced}"),
    )
}
