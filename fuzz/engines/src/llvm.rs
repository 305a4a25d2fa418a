//! The cases of the targets that test a real LLVM. The environment says which, and what of it.

use std::path::Path;
use std::sync::OnceLock;

use arbitrary::Unstructured;
use mirfuzz_generate::{Config, Feature, generate_usual, mutate};
use mirfuzz_ir::Module;
use mirfuzz_oracle::{Checks, Failure, judge_one, programs};
use mirfuzz_subject::{BuiltIn, FEATURES_PER_EDGE, Linked, Machine, Passes, Setup, SharedSubject};
use mirfuzz_target::Arch;
use mirfuzz_target::passes::{self, Owner};

use crate::generated::{Head, filled};
use crate::{Case, FuzzTarget, NoCase, checks};

const DEFAULT_PASSES: &str = "register-coalescer";
const SIZES: (usize, usize) = (12, 60);

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `given`, if that is an LLVM, else the one that `LLVM_CONFIG` names.
pub(crate) fn subject(given: &SharedSubject) -> Result<SharedSubject, NoCase> {
    static LINKED: OnceLock<SharedSubject> = OnceLock::new();
    if given.abilities().has_pipeline {
        return Ok(given.clone());
    } else if let Some(linked) = LINKED.get() {
        return Ok(linked.clone());
    }
    let linked = Linked::open(Path::new(
        &variable("LLVM_CONFIG").unwrap_or_else(|| "llvm-config".to_owned()),
    ))?;
    Ok(LINKED.get_or_init(|| linked).clone())
}

/// What the environment says, filled up from the processor that cases are generated for.
fn machine(default: Arch) -> Machine {
    let [triple, cpu, features] = ["MIRFUZZ_MTRIPLE", "MIRFUZZ_MCPU", "MIRFUZZ_MATTR"]
        .map(|name| variable(name).unwrap_or_default());
    let given = Machine {
        triple,
        cpu,
        features,
        ..Machine::default()
    };
    given.or(&Machine {
        table: None,
        ..Machine::for_arch(given.arch().unwrap_or(default))
    })
}

pub(crate) fn mir(bytes: &[u8], given: &SharedSubject) -> Result<Case, NoCase> {
    let mut bytes = Unstructured::new(bytes);
    let head = Head::read(&mut bytes);
    let passes = Passes::list(
        variable("MIRFUZZ_PASSES")
            .as_deref()
            .unwrap_or(DEFAULT_PASSES)
            .split(','),
    );
    let own = passes
        .names()
        .iter()
        .find_map(|name| match passes::owner(name) {
            Owner::Targets(targets) => targets.first().copied(),
            _ => None,
        });
    let mut setup = Setup::new(subject(given)?, machine(own.unwrap_or(head.arch)), passes);
    let arch = setup.machine.arch().ok_or(NoCase::Environment(
        "MIR is not generated for MIRFUZZ_MTRIPLE; use llvm_ir",
    ))?;
    if setup
        .passes
        .names()
        .iter()
        .any(|name| passes::info(name).takes_generic)
    {
        return Err(NoCase::Environment(
            "generated MIR has no generic instructions for MIRFUZZ_PASSES",
        ));
    }
    setup.machine.table = Some(arch.target());
    let stage = setup.passes.stage();
    let mut config = Config::new(arch, stage);
    config.release = setup.release().unwrap_or(config.release);
    config.lowered = setup.passes.need_lowered_control_flow(stage);
    config.size = SIZES.0 + head.size * (SIZES.1 - SIZES.0) / usize::from(u8::MAX);
    if setup
        .passes
        .names()
        .iter()
        .any(|name| passes::info(name).reads_debug_variables)
    {
        config.weights.set(Feature::DebugValue, 0);
    }
    let decisions = filled(bytes.take_rest(), head.seed, config.size);
    let is_free = variable("MIRFUZZ_UNUSUAL").is_some();
    let generated = match is_free {
        true => Some(mirfuzz_generate::generate(
            &config,
            &mut Unstructured::new(&decisions),
        )),
        false => generate_usual(
            &config,
            setup.first_pass(),
            &mut Unstructured::new(&decisions),
        ),
    };
    let mut module = Module::from(generated.ok_or(NoCase::Unusual)?.function);
    let options = mutate::Options {
        verify: setup.verify_options(),
        stage: Some(stage),
        ..Default::default()
    };
    for number in 0..head.skipped as u64 {
        let mutant =
            mutate::seeded(&module, &options, head.seed, number).map(|mutant| mutant.module);
        let is_fit = |mutant: &Module| {
            setup.unmet_expectation(mutant).is_none()
                && (is_free || setup.unusual(mutant).names().is_empty())
        };
        module = mutant.filter(is_fit).unwrap_or(module);
    }
    Ok(Case { module, setup })
}

pub(crate) fn ir(bytes: &[u8], given: &SharedSubject) -> Result<Case, NoCase> {
    let mut bytes = Unstructured::new(bytes);
    let head = Head::read(&mut bytes);
    let setup = Setup::new(subject(given)?, machine(head.arch), Passes::default());
    let module = programs::generated_case(&setup, &filled(bytes.take_rest(), head.seed, SIZES.0));
    Ok(Case { module, setup })
}

/// What a program that fuzzes LLVM brings along.
pub struct Hooks {
    /// Tells the engine that LLVM took an edge so many times.
    pub count: fn(u32, u8),
    /// Whether the cases below a folder have the cause of a failure.
    pub is_known: fn(&Path, &Setup, &Module, &Failure) -> bool,
}

impl FuzzTarget {
    /// Builds the shim, so that no input is charged for it, and says if LLVM cannot guide the engine.
    ///
    /// # Panics
    /// If the environment names nothing that can be run.
    pub fn prepare_llvm(&self) -> Option<&'static str> {
        let case = self
            .case(&[], &BuiltIn::sound())
            .unwrap_or_else(|why| panic!("{why}"));
        let note = "mirfuzz: this LLVM has no sanitizer coverage, so the engine is guided by mirfuzz's own code alone";
        (!case.setup.subject.abilities().has_coverage).then_some(note)
    }

    /// The body of a fuzz target that tests LLVM.
    ///
    /// # Panics
    /// On a failure that `MIRFUZZ_KNOWN` does not have, which is how the engines learn of it.
    pub fn run_llvm(&self, bytes: &[u8], hooks: &Hooks) {
        let case = match self.case(bytes, &BuiltIn::sound()) {
            Err(NoCase::Unusual) => return,
            case => case.unwrap_or_else(|why| panic!("{why}")),
        };
        let Case { module, setup } = &case;
        let checks = Checks {
            excuses_crashes: true,
            ..Checks::default()
        };
        let mut judgement =
            judge_one(setup, module, &checks).unwrap_or_else(|error| panic!("{error}"));
        if let Some(ir) =
            programs::ir_of(setup, module).filter(|_| setup.subject.abilities().has_coverage)
        {
            judgement.features = setup
                .subject
                .features_of_program(setup, ir)
                .unwrap_or_default();
        }
        for feature in judgement.features {
            (hooks.count)(
                feature / FEATURES_PER_EDGE,
                1 << (feature % FEATURES_PER_EDGE),
            );
        }
        let is_new = |failure: &&Failure| {
            variable("MIRFUZZ_KNOWN")
                .is_none_or(|folder| !(hooks.is_known)(Path::new(&folder), setup, module, failure))
        };
        if let Some(failure) = judgement.verdict.failure().filter(is_new) {
            panic!("\n{}", checks::crash_of(&case, failure));
        }
    }
}
