//! The built-in passes as a subject.

use std::cell::RefCell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use mirfuzz_ir::{Function, Module, Stage};
use mirfuzz_passes::{Counters, Driver, Fault, Faults, Pass};
use mirfuzz_target::Arch;
use mirfuzz_verify as verify;

use super::signature::generalise;
use super::{
    Abilities, Error, Failure, Halt, Kind, Passes, Reason, Run, Setup, SharedSubject, Signature,
    Step, Subject, Watch,
};

/// The built-in passes, with some of their faults switched on.
#[derive(Debug, Default)]
pub struct BuiltIn {
    faults: Vec<Fault>,
}

impl BuiltIn {
    pub fn sound() -> SharedSubject {
        Arc::new(Self::default())
    }

    /// Takes names of faults, `all` and `none`.
    pub fn with_faults(
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<SharedSubject, Error> {
        let mut named = Vec::new();
        for name in names {
            match name.as_ref().trim() {
                "all" => named.extend(Fault::ALL),
                "none" | "" => {}
                name => named
                    .push(Fault::named(name).ok_or_else(|| Error::UnknownFault(name.to_owned()))?),
            }
        }
        let faults = Fault::ALL
            .iter()
            .copied()
            .filter(|fault| named.contains(fault))
            .collect();
        Ok(Arc::new(Self { faults }))
    }

    /// The target's default passes for a function of this stage.
    pub fn passes(arch: Arch, stage: Stage) -> Passes {
        Passes::list(
            mirfuzz_passes::pipeline(arch, stage)
                .iter()
                .map(|pass| pass.name),
        )
    }

    /// Whether `passes` is a list of built-in ones.
    pub fn has(passes: &Passes) -> bool {
        let names = passes.names();
        !names.is_empty() && names.iter().all(|name| Pass::named(name).is_some())
    }
}

impl fmt::Display for BuiltIn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the built-in passes")?;
        match self.fault_names().join(", ").as_str() {
            "" => Ok(()),
            names => write!(out, " with the fault {names}"),
        }
    }
}

impl Subject for BuiltIn {
    fn abilities(&self) -> Abilities {
        Abilities {
            batches: false,
            instructions_per_start: 0,
            shows_steps_freely: true,
            has_pipeline: false,
            has_coverage: false,
            answers_for_any_input: true,
        }
    }

    fn run(
        &self,
        setup: &Setup,
        cases: &[&Module],
        _every_pass: bool,
        watch: &mut Watch<'_>,
    ) -> Result<Vec<Run>, Error> {
        let Passes::List(names) = &setup.passes else {
            return Err(Error::NeedsPassList(setup.passes.to_string()));
        };
        let pass =
            |name: &String| Pass::named(name).ok_or_else(|| Error::UnknownPass(name.clone()));
        let pipeline = Pipeline {
            passes: names.iter().map(pass).collect::<Result<_, _>>()?,
            faults: self.faults.iter().copied().collect(),
            register_limit: setup.register_limit(),
            valid: verify::Options {
                strict: false,
                ..setup.verify_options()
            },
        };
        let runs = cases.iter().enumerate().map(|(case, &module)| {
            let (mut module, mut counters) = (module.clone(), Box::<Counters>::default());
            let end = module
                .functions
                .iter_mut()
                .try_for_each(|function| pipeline.run(case, function, &mut counters, watch));
            Run {
                output: end.map(|()| module),
                counters: Some(counters),
                features: Vec::new(),
            }
        });
        Ok(runs.collect())
    }

    fn rotation(&self, arch: Arch) -> Result<Vec<(Passes, Vec<&'static str>)>, Error> {
        Ok(Stage::ALL
            .map(|stage| (Self::passes(arch, stage), Vec::new()))
            .into())
    }

    fn faults(&self) -> &[Fault] {
        &self.faults
    }
}

struct Pipeline {
    passes: Vec<&'static Pass>,
    faults: Faults,
    register_limit: Option<usize>,
    valid: verify::Options,
}

impl Pipeline {
    fn run(
        &self,
        case: usize,
        function: &mut Function,
        counters: &mut Counters,
        watch: &mut Watch<'_>,
    ) -> Result<(), Halt> {
        // Like llc, the passes take only valid input.
        if let Some(violation) = verify::verify(function, &self.valid).violations.first() {
            return Err(Reason::Rejected(violation.render(function)).into());
        }
        let mut driver = Driver::new(function, self.faults)
            .map_err(|error| Reason::Rejected(error.to_string()))?;
        driver.limit_registers(self.register_limit);
        let mut before = function.clone();
        let end = self.passes.iter().try_for_each(|pass| {
            match catch_panic(|| driver.run(pass, function)) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => return Err(halt(pass, error, &before, function)),
                Err(Panic { site, message }) => {
                    let detail = format!(
                        "{} in {}",
                        generalise(&message),
                        site.split(':').next().unwrap_or_default()
                    );
                    let failure = Failure::of_subject(
                        Signature::new(Kind::Crash, pass.name, detail),
                        format!("panic at {site}: {message}"),
                    );
                    return Err(Failure {
                        before: Some(before.clone()),
                        ..failure
                    }
                    .into());
                }
            }
            let changed = before != *function;
            watch(&Step {
                case,
                pass: pass.name,
                spans_passes: false,
                source: None,
                before: &before,
                after: if changed { function } else { &before },
            })?;
            if changed {
                before.clone_from(function);
            }
            Ok(())
        });
        counters.add(driver.counters());
        end
    }
}

fn halt(pass: &Pass, error: mirfuzz_passes::Error, before: &Function, after: &Function) -> Halt {
    use mirfuzz_passes::Error::{OutOfFuel, OutOfRegisters, Unsupported, WrongIntervals};
    let message = error.to_string();
    let (kind, detail, after) = match error {
        Unsupported(why) => return Reason::Rejected(why).into(),
        OutOfRegisters(_) => return Reason::OutOfRegisters.into(),
        OutOfFuel => (Kind::Hang, "out of fuel", None),
        WrongIntervals { rule, .. } => (Kind::Invalid, rule, Some(after.clone())),
    };
    let failure = Failure::of_subject(Signature::new(kind, pass.name, detail), message);
    Failure {
        before: Some(before.clone()),
        after,
        ..failure
    }
    .into()
}

#[derive(Default)]
struct Panic {
    /// `FOLDER/FILE:LINE`.
    site: String,
    message: String,
}

thread_local! {
    /// Present while this thread is inside [`catch_panic`].
    static CAUGHT: RefCell<Option<Panic>> = const { RefCell::new(None) };
}

/// Keeps a panic in `work` off the terminal. All other panics are reported as before.
fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            CAUGHT.with_borrow_mut(|caught| match (caught, info.location()) {
                (Some(caught), Some(at)) => {
                    let file = at.file().rsplit("src/").next().unwrap_or_default();
                    caught.site = format!("{file}:{}", at.line());
                }
                _ => previous(info),
            });
        }));
    });
    CAUGHT.set(Some(Panic::default()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let caught = CAUGHT.take().unwrap_or_default();
    result.map_err(|payload| {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| payload.downcast_ref().copied());
        Panic {
            message: text.unwrap_or("panic").to_owned(),
            ..caught
        }
    })
}
