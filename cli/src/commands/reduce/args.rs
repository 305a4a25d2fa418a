//! The flags of `mirfuzz reduce`, llvm-reduce's among them.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use mirfuzz_engines::{FuzzTarget, TARGETS};
use mirfuzz_reducer::{Options, ReductionStep, STEPS};

use crate::input::MachineArgs;

/// Speculation seldom pays beyond this, because every success discards the tests behind it.
const MOST_DEFAULT_JOBS: usize = 4;

const EXAMPLES: &str = "Examples:
  mirfuzz reduce crash.mir -- llc -mtriple=amdgcn -run-pass=register-coalescer -verify-machineinstrs
  mirfuzz reduce crash.mir --test ./interesting.sh --mtriple amdgcn -o small.mir
  mirfuzz reduce has-a-run-line.mir --match 'Using an undefined physical register'";

/// Shrink a file while it still shows the same failure
///
/// What is interesting is said by a script, by an llc command after `--`, or else by the file's RUN
/// line. llvm-reduce's flags work as they do there, with one dash or two.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A MIR file, or - for standard input; with an llc, also LLVM IR
    #[arg(required_unless_present = "print_delta_passes")]
    pub(super) file: Option<PathBuf>,
    /// llc and its flags; the failure of its first run is held
    #[arg(last = true, value_name = "LLC ARGS", conflicts_with_all = ["test", "llc", "fault"])]
    pub(super) command: Vec<String>,

    /// Where the best case so far is kept; - for standard output [default: reduced.mir, printed too]
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Replace the input
    #[arg(long, conflicts_with = "output")]
    pub(super) in_place: bool,
    /// How many tests run at once; the result does not depend on it [default: 1 for a script, else up to 4]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,
    /// The language of the input [default: by its name]
    #[arg(short = 'x', value_name = "LANGUAGE")]
    language: Option<Language>,

    /// Run as `SCRIPT ARGS... FILE`; status 0 means interesting
    #[arg(long, value_name = "SCRIPT", help_heading = WHAT, conflicts_with_all = ["llc", "fault", "matching"])]
    pub(super) test: Option<PathBuf>,
    /// An argument for the script
    #[arg(long, value_name = "ARG", help_heading = WHAT, requires = "test", allow_hyphen_values = true)]
    pub(super) test_arg: Vec<String>,
    /// Hold this text in llc's output or messages, in place of the failure's signature
    #[arg(long = "match", value_name = "TEXT", help_heading = WHAT, allow_hyphen_values = true)]
    pub(super) matching: Option<String>,
    /// Run the file's RUN line with this llc
    #[arg(long, value_name = "PATH", help_heading = WHAT, conflicts_with = "fault")]
    pub(super) llc: Option<PathBuf>,
    /// Run the file's RUN line with the built-in passes and this fault
    #[arg(long, value_name = "NAME", help_heading = WHAT, value_delimiter = ',')]
    pub(super) fault: Vec<String>,
    /// FILE is an input of this fuzz target, such as a crash artifact; faults default to $MIRFUZZ_FAULT
    #[arg(long, value_name = "NAME", help_heading = WHAT, value_parser = fuzz_target)]
    #[arg(conflicts_with_all = ["test", "command", "in_place"])]
    pub(super) fuzz_target: Option<&'static FuzzTarget>,
    /// The time for one test [default: 3 for llc; for a script, ten times its first run and at least 10]
    #[arg(long, value_name = "SECONDS", help_heading = WHAT, value_parser = seconds)]
    pub(super) timeout: Option<Duration>,
    /// Let LLVM symbolise the stack dumps of a script's crashes, which is slow
    #[arg(long, help_heading = WHAT)]
    pub(super) preserve_debug_environment: bool,

    /// Run only these steps
    #[arg(long, value_name = "A,B", help_heading = HOW, value_delimiter = ',', value_parser = step)]
    delta_passes: Vec<&'static ReductionStep>,
    /// Run all steps but these
    #[arg(long, value_name = "A,B", help_heading = HOW, value_delimiter = ',', value_parser = step)]
    skip_delta_passes: Vec<&'static ReductionStep>,
    /// List the steps
    #[arg(long, help_heading = HOW)]
    pub(super) print_delta_passes: bool,
    /// Run the full list of steps at most this often [default: until nothing changes]
    #[arg(long, value_name = "N", help_heading = HOW)]
    max_pass_iterations: Option<u32>,
    /// Stop after this many tests
    #[arg(long, value_name = "N", help_heading = HOW)]
    max_tests: Option<u64>,

    #[command(flatten)]
    _tuning: LlvmReduceTuning,
    #[command(flatten)]
    pub(super) machine: MachineArgs,
}

const WHAT: &str = "What is interesting";
const HOW: &str = "Steps";

// These tune llvm-reduce's own engine. They are accepted so that its command lines work.
#[derive(clap::Args)]
struct LlvmReduceTuning {
    #[arg(long, hide = true)]
    abort_on_invalid_reduction: bool,
    #[arg(long, hide = true)]
    print_invalid_reduction_machine_verifier_errors: bool,
    #[arg(long, hide = true)]
    skip_verify_interesting_after_counting_chunks: bool,
    #[arg(long, hide = true)]
    starting_granularity_level: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Language {
    Mir,
    Ir,
}

fn step(name: &str) -> Result<&'static ReductionStep, &'static str> {
    ReductionStep::named(name).ok_or("there is no such step; --print-delta-passes lists them")
}

fn fuzz_target(name: &str) -> Result<&'static FuzzTarget, String> {
    FuzzTarget::named(name).ok_or_else(|| {
        format!(
            "the fuzz targets are: {}",
            TARGETS.map(|target| target.name).join(", ")
        )
    })
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f32(seconds).ok());
    let is_sensible =
        |duration: &Duration| !duration.is_zero() && duration.as_secs() <= u32::MAX.into();
    duration
        .filter(is_sensible)
        .ok_or("it takes a positive number of seconds")
}

impl Args {
    pub(super) fn is_llvm_ir(&self) -> bool {
        let by_name = self
            .file
            .as_deref()
            .and_then(|file| file.extension())
            .is_some_and(|ending| ending == "ll");
        self.language
            .map_or(by_name, |language| language == Language::Ir)
    }

    pub(super) fn jobs_for_subject(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.jobs
            .map_or_else(|| cores().min(MOST_DEFAULT_JOBS), usize::from)
    }

    pub(super) fn reducer_options(&self) -> Options {
        let chosen = STEPS
            .iter()
            .filter(|step| self.delta_passes.is_empty() || self.delta_passes.contains(step));
        Options {
            steps: chosen
                .filter(|step| !self.skip_delta_passes.contains(step))
                .collect(),
            max_tests: self.max_tests,
            max_rounds: self.max_pass_iterations,
            ..Options::default()
        }
    }
}
