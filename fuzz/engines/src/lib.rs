//! The fuzz targets, as library functions that libFuzzer, AFL++ and `cargo test` all call.
//!
//! What case an input stands for depends on its bytes, never on the faults that are on. For the targets
//! that test a real LLVM, it also depends on the environment.

mod checks;
mod generated;
mod input;
mod llvm;
mod replay;
mod text;

use std::fmt;
use std::sync::OnceLock;

use mirfuzz_ir::Module;
use mirfuzz_subject::{self as subject, BuiltIn, Setup, SharedSubject};
use mirfuzz_target::Arch;

use generated::Profile;
pub use input::Input;
pub use llvm::Hooks;
pub use text::{cross_over, mutate};

/// The environment variable that switches faults on: names with commas between them, or `all`.
pub const FAULT_VARIABLE: &str = "MIRFUZZ_FAULT";

pub struct FuzzTarget {
    pub name: &'static str,
    source: Source,
    check: Check,
}

/// How bytes become a case.
enum Source {
    Generator(&'static Profile),
    /// MIR text as it is; other bytes choose a generated function and mutations of it.
    Mutants,
    Text,
    /// Generated and mutated MIR for the passes of a real LLVM.
    LlvmMir,
    /// A generated program for all of a real LLVM.
    LlvmIr,
}

/// What is asked of the case.
#[derive(PartialEq)]
enum Check {
    /// Every oracle, after every pass.
    Passes,
    RoundTrip,
    Reading,
    Reduction,
}

const fn row(name: &'static str, source: Source, check: Check) -> FuzzTarget {
    FuzzTarget {
        name,
        source,
        check,
    }
}

pub static PIPELINE: FuzzTarget = row(
    "pipeline",
    Source::Generator(&generated::EVERYTHING),
    Check::Passes,
);
pub static SUBREG_COPIES: FuzzTarget = row(
    "subreg_copies",
    Source::Generator(&generated::SUBREG_COPIES),
    Check::Passes,
);
pub static BUNDLES: FuzzTarget = row(
    "bundles",
    Source::Generator(&generated::BUNDLES),
    Check::Passes,
);
pub static UNDEF_FLAGS: FuzzTarget = row(
    "undef_flags",
    Source::Generator(&generated::UNDEF_FLAGS),
    Check::Passes,
);
pub static CONTROL_FLOW: FuzzTarget = row(
    "control_flow",
    Source::Generator(&generated::CONTROL_FLOW),
    Check::Passes,
);
pub static REGALLOC: FuzzTarget = row(
    "regalloc",
    Source::Generator(&generated::REGALLOC),
    Check::Passes,
);
pub static MUTATE_MIR: FuzzTarget = row("mutate_mir", Source::Mutants, Check::Passes);
pub static ROUNDTRIP: FuzzTarget = row("roundtrip", Source::Mutants, Check::RoundTrip);
pub static PARSE: FuzzTarget = row("parse", Source::Text, Check::Reading);
pub static REDUCE: FuzzTarget = row(
    "reduce",
    Source::Generator(&generated::SMALL),
    Check::Reduction,
);

pub static LLVM_MIR: FuzzTarget = row("llvm_mir", Source::LlvmMir, Check::Passes);
pub static LLVM_IR: FuzzTarget = row("llvm_ir", Source::LlvmIr, Check::Passes);

pub static TARGETS: [&FuzzTarget; 12] = [
    &PIPELINE,
    &SUBREG_COPIES,
    &BUNDLES,
    &UNDEF_FLAGS,
    &CONTROL_FLOW,
    &REGALLOC,
    &MUTATE_MIR,
    &ROUNDTRIP,
    &PARSE,
    &REDUCE,
    &LLVM_MIR,
    &LLVM_IR,
];

/// What an input stands for.
#[derive(Clone, Debug)]
pub struct Case {
    pub module: Module,
    pub setup: Setup,
}

/// As a file that `mirfuzz replay` and `mirfuzz reduce` take.
impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut module = self.module.clone();
        self.setup.stamp(&mut module, None);
        module.fmt(out)
    }
}

/// Why an input stands for no case.
#[derive(Debug, thiserror::Error)]
pub enum NoCase {
    #[error("the input is not MIR: {0}")]
    Unreadable(#[from] mirfuzz_ir::ParseError),
    #[error("the input is not well-formed: {0}")]
    IllFormed(String),
    #[error("the input makes something that the pipeline never hands to the pass")]
    Unusual,
    #[error("{0}")]
    Environment(&'static str),
    #[error(transparent)]
    Setup(#[from] subject::Error),
    #[error(transparent)]
    File(#[from] subject::files::Error),
}

/// A failure of a fuzz target. It displays as the MIR and then what is wrong with it.
#[derive(Clone, Debug)]
pub struct Crash {
    pub mir: String,
    /// One line. For a pass it is the signature: kind, pass and rule.
    pub title: String,
    pub detail: String,
}

impl fmt::Display for Crash {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}\n{}\n\nmirfuzz: {}",
            self.mir,
            self.detail.trim_end(),
            self.title
        )
    }
}

impl FuzzTarget {
    /// Takes the name of the AFL++ program, `afl-NAME`, too.
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = name.strip_prefix("afl-").unwrap_or(name);
        TARGETS.into_iter().find(|target| target.name == name)
    }

    pub fn needs_llvm(&self) -> bool {
        matches!(self.source, Source::LlvmMir | Source::LlvmIr)
    }

    /// Whether its crashes are failures of [`Case::setup`], and not of mirfuzz's reader or reducer.
    pub fn judges_passes(&self) -> bool {
        self.check == Check::Passes
    }

    /// The case that an input, such as a crash artifact, stands for.
    pub fn case(&self, bytes: &[u8], subject: &SharedSubject) -> Result<Case, NoCase> {
        match self.source {
            Source::Generator(profile) => Ok(profile.case(bytes, subject)),
            Source::Mutants => text::mutant(bytes, subject),
            Source::Text => text::unchecked(bytes, subject),
            Source::LlvmMir => llvm::mir(bytes, subject),
            Source::LlvmIr => llvm::ir(bytes, subject),
        }
    }

    /// Runs one input. `Ok(false)` means that it stands for no case.
    pub fn check(&self, bytes: &[u8], subject: &SharedSubject) -> Result<bool, Crash> {
        let case = self.case(bytes, subject);
        match (&self.check, &case) {
            (Check::Reading, _) => {
                checks::reading(&String::from_utf8_lossy(bytes), case.as_ref().ok())?
            }
            (_, Err(_)) => return Ok(false),
            (Check::Passes, Ok(case)) => checks::passes(case)?,
            (Check::RoundTrip, Ok(case)) => checks::round_trip(case)?,
            (Check::Reduction, Ok(case)) => checks::reduction(case, bytes.len())?,
        }
        Ok(true)
    }

    /// The body of the fuzz target, with the faults of [`FAULT_VARIABLE`].
    ///
    /// # Panics
    /// With the [`Crash`] as its message, which is how the engines learn of it.
    pub fn run(&self, bytes: &[u8]) {
        if let Err(crash) = self.check(bytes, subject()) {
            panic!("\n{crash}");
        }
    }
}

/// Loads the tables, so that no input is charged their time or credited with their coverage.
pub fn warm_up() {
    for arch in Arch::ALL {
        PIPELINE
            .case(&generated::first_bytes_for(arch), subject())
            .ok();
    }
}

/// The built-in passes with the faults of [`FAULT_VARIABLE`].
pub fn subject_of_environment() -> Result<SharedSubject, subject::Error> {
    let names = std::env::var_os(FAULT_VARIABLE).unwrap_or_default();
    BuiltIn::with_faults(names.to_string_lossy().split(','))
}

/// # Panics
/// If the variable names no fault, rather than let a campaign run without it.
fn subject() -> &'static SharedSubject {
    static SUBJECT: OnceLock<SharedSubject> = OnceLock::new();
    SUBJECT.get_or_init(|| {
        subject_of_environment().unwrap_or_else(|error| panic!("{FAULT_VARIABLE}: {error}"))
    })
}
