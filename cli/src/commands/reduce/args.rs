//! The flags of `mirfuzz reduce`, llvm-reduce's among them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use mirfuzz_engines::{FuzzTarget, TARGETS};
use mirfuzz_minimise::{self as minimise, Goal, Job, Language, script};
use mirfuzz_reducer::{Options, ReductionStep, STEPS};
use mirfuzz_subject::files;

use crate::input::MachineArgs;

/// Speculation seldom pays beyond this, because every success discards the tests behind it.
const MOST_DEFAULT_JOBS: usize = 4;

const EXAMPLES: &str = "Examples:
  mirfuzz reduce crash.mir -- llc -mtriple=amdgcn -run-pass=register-coalescer -verify-machineinstrs
  mirfuzz reduce crash.mir --test ./interesting.sh --mtriple amdgcn -o small.mir
  mirfuzz reduce has-a-run-line.mir --match 'Using an undefined physical register'
  mirfuzz reduce crash.ll -o small.ll --baseline llc-19 -- llc -mtriple=aarch64 -verify-machineinstrs";

/// Shrink a file while it still shows the same failure
///
/// What is interesting is said by a script, by an llc command after `--`, or else by the file's RUN
/// line. llvm-reduce's flags work as they do there, with one dash or two.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A MIR file, or - for standard input; with an llc, also LLVM IR or bitcode
    #[arg(required_unless_present = "print_delta_passes")]
    pub(super) file: Option<PathBuf>,
    /// llc and its flags; the failure of its first run is held
    #[arg(last = true, value_name = "LLC ARGS", conflicts_with_all = ["test", "llc", "fault"])]
    pub(super) command: Vec<String>,

    /// Where the best case so far is kept: as LLVM IR if the input is and the name ends in .ll; - for standard output [default: reduced.mir, printed too]
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Replace the input
    #[arg(long, conflicts_with = "output")]
    pub(super) in_place: bool,
    /// How many tests run at once; the result does not depend on it [default: 1 for a script, else up to 4]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    /// The language of the input [default: by its name]
    #[arg(short = 'x', value_name = "LANGUAGE")]
    language: Option<LanguageFlag>,

    /// Run as `SCRIPT ARGS... FILE`; status 0 means interesting
    #[arg(long, value_name = "SCRIPT", help_heading = WHAT, conflicts_with_all = ["llc", "fault", "matching", "baseline", "unusual"])]
    test: Option<PathBuf>,
    /// An argument for the script
    #[arg(long, value_name = "ARG", help_heading = WHAT, requires = "test", allow_hyphen_values = true)]
    test_arg: Vec<String>,
    /// Hold this text in llc's output or messages, in place of the failure's signature
    #[arg(long = "match", value_name = "TEXT", help_heading = WHAT, allow_hyphen_values = true)]
    matching: Option<String>,
    /// Run the file's RUN line with this llc
    #[arg(long, value_name = "PATH", help_heading = WHAT, conflicts_with = "fault")]
    pub(super) llc: Option<PathBuf>,
    /// Run the command or the RUN line with the LLVM of this llvm-config, linked in, which starts faster than llc
    #[arg(long, value_name = "PATH", help_heading = WHAT, conflicts_with_all = ["llc", "fault", "test"])]
    pub(super) llvm_config: Option<PathBuf>,
    /// Run the file's RUN line with the built-in passes and this fault
    #[arg(long, value_name = "NAME", help_heading = WHAT, value_delimiter = ',')]
    pub(super) fault: Vec<String>,
    /// An llc without the bug, which must get the input and every candidate right; may be repeated
    #[arg(long, value_name = "GOOD_LLC", help_heading = WHAT)]
    baseline: Vec<PathBuf>,
    /// With a real llc, let the result gain what the pipeline never hands to the pass, such as `COPY undef`
    #[arg(long, help_heading = WHAT)]
    unusual: bool,
    /// FILE is an input of this fuzz target, such as a crash artifact; faults default to $MIRFUZZ_FAULT
    #[arg(long, value_name = "NAME", help_heading = WHAT, value_parser = fuzz_target)]
    #[arg(conflicts_with_all = ["test", "command", "in_place"])]
    pub(super) fuzz_target: Option<&'static FuzzTarget>,
    /// The time for one test [default: 3 for llc; for a script, ten times its first run and at least 10]
    #[arg(long, value_name = "SECONDS", help_heading = WHAT, value_parser = seconds)]
    pub(super) timeout: Option<Duration>,
    /// Let LLVM symbolise the stack dumps of a script's crashes, which is slow
    #[arg(long, help_heading = WHAT)]
    preserve_debug_environment: bool,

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
    /// The program that reduces LLVM IR [default: the llvm-reduce beside llc]
    #[arg(long, value_name = "PATH", help_heading = HOW)]
    llvm_reduce: Option<PathBuf>,

    #[command(flatten)]
    _tuning: Box<LlvmReduceTuning>,
    #[command(flatten)]
    pub(super) machine: Box<MachineArgs>,
}

const WHAT: &str = "What is interesting";
const HOW: &str = "Steps";

// These tune llvm-reduce's own engine. They are accepted so that its command lines work.
#[derive(clap::Args)]
struct LlvmReduceTuning {
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    abort_on_invalid_reduction: Option<Option<String>>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    aggressive_named_md_reduction: Option<Option<String>>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    color: Option<Option<String>>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    print_invalid_reduction_machine_verifier_errors: Option<Option<String>>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    skip_verify_interesting_after_counting_chunks: Option<Option<String>>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    write_tmp_files_as_bitcode: Option<Option<String>>,
    #[arg(long, hide = true)]
    ir_passes: Option<String>,
    #[arg(long, hide = true)]
    reduce_callsite_inline_threshold: Option<String>,
    #[arg(long, hide = true)]
    starting_granularity_level: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum LanguageFlag {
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

fn has_ending(file: &Path, ending: &str) -> bool {
    file.extension()
        .is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

impl Args {
    pub(super) fn input_language(&self) -> Language {
        let by_name =
            self.fuzz_target.is_none() && self.file.as_deref().is_some_and(files::is_llvm_ir);
        match self.language {
            Some(LanguageFlag::Ir) => Language::LlvmIr,
            None if by_name => Language::LlvmIr,
            _ => Language::Mir,
        }
    }

    pub(super) fn is_bitcode(&self) -> bool {
        self.file
            .as_deref()
            .is_some_and(|file| has_ending(file, "bc"))
    }

    pub(super) fn job<'a>(&self, text: &'a str) -> anyhow::Result<Job<'a>> {
        let input = self.input_language();
        let names_ir = self
            .output
            .as_deref()
            .is_some_and(|file| has_ending(file, "ll"));
        let jobs = match self.jobs {
            Some(jobs @ 1..) => jobs,
            // Scripts written for llvm-reduce may not bear being run twice at once.
            _ if self.test.is_some() => 1,
            _ => crate::jobs(None).min(MOST_DEFAULT_JOBS),
        };
        Ok(Job {
            text,
            input,
            result: if names_ir { input } else { Language::Mir },
            options: minimise::Options {
                reducer: self.reducer_options(),
                jobs,
                goal: self.matching.clone().map_or(Goal::FirstFailure, Goal::Text),
                must_pass: crate::input::llcs(&self.baseline)?,
                stays_usual: !self.unusual,
            },
            llvm_reduce: self.llvm_reduce.clone(),
        })
    }

    pub(super) fn script(&self) -> Option<script::Options> {
        Some(script::Options {
            program: self.test.clone()?,
            args: self.test_arg.clone(),
            time_limit: self.timeout,
            preserve_debug_environment: self.preserve_debug_environment,
        })
    }

    fn reducer_options(&self) -> Options {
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
