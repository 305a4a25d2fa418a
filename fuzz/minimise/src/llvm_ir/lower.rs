//! Turns LLVM IR into MIR with the subject's own pipeline.

use mirfuzz_ir::Module;
use mirfuzz_oracle::{self as oracle, Checks, audit};
use mirfuzz_subject::{self as subject, Anchor, Halt, Passes, Setup};

use crate::goal::{Goal, Held};
use crate::{Case, Error, shorten};

/// The MIR just before the guilty pass, or else that after instruction selection.
pub(crate) fn lower(setup: &Setup, text: &str, goal: &Goal) -> Result<Case, Error> {
    if !matches!(setup.passes, Passes::Range { .. }) {
        return Err(Error::Lowering(
            "it takes an llc and its own pipeline, without -run-pass".to_owned(),
        ));
    }
    let reply = setup.subject.compile(setup, text)?;
    let held = match Held::of_reply(setup, goal, &reply, text)? {
        None if !setup.passes.prints_mir() => Some(learn_verdict(setup, text)?),
        held => held,
    };
    if let Some(held) = held
        && let Some(case) =
            shorten::isolate_in_range(setup, &held, &|stop| stop_at(setup, text, stop))?
    {
        return Ok(case);
    }
    selected(setup, text)?.ok_or_else(|| {
        Error::Lowering(match reply.end {
            Err(Halt::Inconclusive(reason)) => reason.to_string(),
            _ => {
                "llc does not get through instruction selection; `-o FILE.ll` reduces the IR itself"
                    .to_owned()
            }
        })
    })
}

/// The IR in the form in which the oracles judge the setup's passes. `None` if llc does not take it.
pub(super) fn judged_case(setup: &Setup, text: &str) -> Result<Option<Case>, subject::Error> {
    match audit::case_of_ir(setup.clone(), text) {
        Ok((setup, module)) => Ok(Some(Case::new(setup, module))),
        Err(subject::Error::Refused { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Holds what the oracles say of IR that llc does not stop on.
pub(super) fn learn_verdict(setup: &Setup, text: &str) -> Result<Held, Error> {
    let (setup, module) = audit::case_of_ir(setup.clone(), text)?;
    let mut case = Case::new(setup, module);
    let verdict = oracle::judge_one(&case.setup, &case.module, &Checks::default())?.verdict;
    let Some(failure) = verdict.failure() else {
        let subject = &case.setup.subject;
        return Err(Error::NotInteresting(format!(
            "it does not fail on {subject}; the verdict is {verdict}"
        )));
    };
    Ok(Held::learn(&mut case, &Goal::Signature(failure.signature.clone()))?.0)
}

/// The MIR after instruction selection, with the passes that are left. `None` if llc does not get there.
fn selected(setup: &Setup, text: &str) -> Result<Option<Case>, subject::Error> {
    let Passes::Range { stop, .. } = &setup.passes else {
        return Ok(None);
    };
    let selected = Anchor {
        pass: "finalize-isel".to_owned(),
        instance: 0,
        after: true,
    };
    let rest = setup.with_passes(Passes::Range {
        start: Some(selected.clone()),
        stop: stop.clone(),
    });
    Ok(stop_at(setup, text, selected)?.map(|module| Case::new(rest, module)))
}

fn stop_at(setup: &Setup, text: &str, anchor: Anchor) -> Result<Option<Module>, subject::Error> {
    let mut setup = setup.clone();
    if let Passes::Range { stop, .. } = &mut setup.passes {
        *stop = Some(anchor);
    }
    match setup.subject.compile(&setup, text) {
        Ok(reply) if reply.end.is_ok() => {
            Ok(mirfuzz_ir::parse(&reply.stdout, setup.machine.target()).ok())
        }
        Ok(_) | Err(subject::Error::Refused { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}
