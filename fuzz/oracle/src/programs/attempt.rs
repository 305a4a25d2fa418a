//! One run of llc on one module, with or without the audit.

use mirfuzz_subject::compiler::Compiler;
use mirfuzz_subject::process::{self, End, Limits};
use mirfuzz_subject::{Halt, Setup, programs};

use crate::audit::{self, Progress, StepReport};
use crate::{Error, Judgement, Verdict};

/// Printing a dump slows llc down, and so does waiting for the judges.
const AUDIT_TIME_FACTOR: u32 = 5;

pub(super) enum Attempt {
    Compiled(Compiled),
    Stopped {
        /// The one that llc was working on, if it says.
        function: Option<String>,
        /// Why. It is not known if the audit was on.
        halt: Option<Halt>,
    },
}

pub(super) struct Compiled {
    pub object: Vec<u8>,
    /// The steps of each function, if the audit was on.
    steps: Option<Vec<(String, Vec<StepReport>)>>,
}

impl Compiled {
    /// What the audit says of the functions that are `meant`. It is never a proof, as instruction
    /// selection is not audited.
    pub fn judgement(&self, meant: impl Fn(&str) -> bool) -> Judgement {
        let functions = self.steps.iter().flatten().filter(|(name, _)| meant(name));
        let mut steps = functions
            .flat_map(|(name, steps)| steps.iter().map(move |step| (name, step)))
            .peekable();
        let mut judgement = super::judgement(match steps.peek() {
            Some(_) => Verdict::Agreed,
            None => Verdict::Inconclusive(super::NOT_AUDITED),
        });
        for (function, step) in steps {
            let judged = !matches!(step.verdict, Verdict::Inconclusive(_));
            judgement.add_effect(&step.pass, true, judged);
            judgement.waivers.extend(step.waivers.iter().copied());
            if judgement.verdict.weaken(step.verdict.clone()) {
                judgement.place = (!judged).then(|| (step.pass.clone(), function.clone()));
            }
        }
        judgement
    }
}

pub(super) fn attempt(
    setup: &Setup,
    ir: &str,
    functions: usize,
    audits: bool,
) -> Result<Attempt, Error> {
    if audits && setup.machine.target().is_some() {
        return audited(setup, ir, functions);
    }
    let programs::Compiled { reply, object } = programs::compile(setup, ir, functions)?;
    Ok(match reply.end {
        Ok(()) => Attempt::Compiled(Compiled {
            object,
            steps: None,
        }),
        Err(halt) => Attempt::Stopped {
            function: reply.function.or_else(|| function_in_error(&reply.stderr)),
            halt: Some(halt),
        },
    })
}

fn audited(setup: &Setup, ir: &str, functions: usize) -> Result<Attempt, Error> {
    let (program, release) = setup
        .subject
        .program()
        .zip(setup.release())
        .ok_or(Error::NeedsMir)?;
    let args = [
        programs::object_args(setup)?,
        Vec::from_iter(programs::dump_filter(setup)?),
        ["-o", "-"].map(String::from).into(),
    ]
    .concat();
    let mut compiler = Compiler::llc(program, release, args).with_input(ir);
    let limits = programs::limits(setup, functions);
    compiler.limits = Some(Limits {
        time: limits.time * AUDIT_TIME_FACTOR,
        ..limits
    });
    let options = audit::Options {
        machine: setup.machine.clone(),
        jobs: 1,
        ..audit::Options::default()
    };
    let (mut steps, mut complaining) = (Vec::new(), None);
    let report = audit::compile(&compiler, &options, &mut |progress| match progress {
        Progress::Function(report) => steps.push((report.name.clone(), report.steps.clone())),
        Progress::Message(line) if complaining.is_none() => {
            complaining = function_in_error(&String::from_utf8_lossy(line));
        }
        _ => {}
    });
    let report = match report {
        Ok(report) if report.is_interrupted => return Err(process::Error::Stopped.into()),
        Ok(report) => report,
        Err(error) if error.is_stop() => return Err(process::Error::Stopped.into()),
        Err(error) => {
            return Err(Error::Refused {
                program: program.display().to_string(),
                message: error.to_string(),
            });
        }
    };
    if report.end == Some(End::Exited(0)) {
        return Ok(Attempt::Compiled(Compiled {
            object: report.output,
            steps: Some(steps),
        }));
    }
    let crash = report
        .findings
        .into_iter()
        .find(|finding| finding.failure.by_subject);
    Ok(Attempt::Stopped {
        function: crash.map(|crash| crash.function).or(complaining),
        halt: None,
    })
}

/// The function that an error such as running out of registers names.
fn function_in_error(messages: &str) -> Option<String> {
    let errors = messages.lines().filter(|line| line.contains("error: "));
    let (_, rest) = errors
        .filter_map(|line| line.split_once("in function "))
        .next()?;
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '.';
    rest.split(|letter| !is_name(letter))
        .find(|word| !word.is_empty())
        .map(str::to_owned)
}
