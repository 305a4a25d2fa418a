//! `mirfuzz fuzz`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use mirfuzz_campaign::{
    self as campaign, Budget, Event, Fate, InputKind, Known, Plan, Settings, Shard, State,
};
use mirfuzz_generate::Config;
use mirfuzz_subject::{BuiltIn, Passes, RunLine};
use mirfuzz_target::Arch;

use crate::input::{MachineArgs, linked, llc};
use crate::terminal::{self, StatusLine};
use crate::{Status, summary};

const EXAMPLES: &str = "Examples:
  mirfuzz fuzz --fault all
  mirfuzz fuzz --llc llc-22 --passes register-coalescer --time 30
  mirfuzz fuzz --llc llc-22 --input ir --mcpu gfx942 --time 60
  mirfuzz fuzz --llc build/bin/llc --corpus llvm/test/CodeGen --time 600 --out nightly";

/// Run a campaign: make cases, judge every pass, and reduce what fails
///
/// Without --cases or --time it runs until Ctrl-C; with --fault, until each fault is found.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The llc to test [default: the built-in passes]
    #[arg(long, value_name = "PATH", group = "llvm")]
    llc: Option<PathBuf>,
    /// Link with this LLVM instead: failures cost less, and its coverage guides the search
    #[arg(long, value_name = "PATH", group = "llvm")]
    llvm_config: Option<PathBuf>,
    /// What cases are made of: generated MIR, LLVM IR through all of llc, or such IR lowered to just
    /// before the passes [default: all that apply]
    #[arg(long, value_name = "KIND", value_delimiter = ',', conflicts_with = "corpus", value_parser = input_kinds())]
    input: Vec<InputKind>,
    /// The targets [default: that of the fault or the passes, else amdgpu]
    #[arg(long, value_name = "T", value_delimiter = ',', value_parser = target_names())]
    target: Vec<String>,
    /// The passes to run [default: rotate through the target's pipelines]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Switch on a known bug of the built-in passes; each of several runs alone
    #[arg(long, value_name = "NAME|all", value_delimiter = ',')]
    fault: Vec<String>,
    /// Mutate the .mir files below this folder, each run as its RUN line says; .ll and .bc files are lowered first
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        help = "Decides all cases"
    )]
    seed: u64,
    /// Stop after this many cases, counting earlier runs in --out and other shards
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Stop searching after this long; open reductions get up to a minute more
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    /// Workers [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The output folder; a campaign that is there goes on [default: a new one in mirfuzz-out/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Failures with the cause of a case below this folder are counted, but not reported
    #[arg(long, value_name = "DIR")]
    known: Vec<PathBuf>,
    /// Report only cases that this older llc gets right
    #[arg(long, value_name = "OLD_LLC", requires = "llvm")]
    baseline: Option<PathBuf>,
    /// Also run failing cases on this llc, and split a signature by where they fail
    #[arg(long, value_name = "LLC", requires = "llvm")]
    compare: Vec<PathBuf>,
    /// Run the built-in passes on each case too, and say which subject departs from its meaning
    #[arg(long, requires = "llvm")]
    both: bool,
    /// One more flag for llc, such as --llc-arg=-stress-regalloc=8
    #[arg(
        long,
        value_name = "FLAG",
        requires = "llvm",
        allow_hyphen_values = true
    )]
    llc_arg: Vec<String>,
    /// Take share I, counted from 1, of N of the seed's cases
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// About how many instructions a case has
    #[arg(long, value_name = "N", default_value_t = Config::DEFAULT_SIZE, value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    size: usize,
    /// Reduce at least this many cases of each signature; each new shape is a finding
    #[arg(long, value_name = "N", default_value = "1")]
    per_signature: NonZeroUsize,
    /// Report the first failure of each signature as it is, and only count the others
    #[arg(long, conflicts_with_all = ["per_signature", "known"])]
    no_reduce: bool,
    /// Let llc have input that its pipeline never hands to a pass, such as a COPY of undef
    #[arg(long)]
    unusual: bool,
    /// Judge every pass in one batch of LLVM IR in N, which takes eight times as long; 0 for none
    #[arg(long, value_name = "N", default_value_t = campaign::programs::AUDIT_EVERY)]
    audit_every: u64,
    /// Keep the generator's weights as they are
    #[arg(long)]
    no_steering: bool,
    /// How long llc may take on one case before it counts as hung
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    timeout: Duration,
    #[command(flatten)]
    machine: MachineArgs,
}

fn input_kinds() -> impl TypedValueParser<Value = InputKind> {
    PossibleValuesParser::new(["mir", "ir", "lowered"]).try_map(|name| name.parse::<InputKind>())
}

fn target_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Arch::ALL.map(Arch::name).into_iter().chain(["all"]))
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Args {
    fn settings(&self) -> Result<Settings> {
        let llvm = self
            .llc
            .as_ref()
            .map(llc)
            .or_else(|| self.llvm_config.as_deref().map(linked))
            .transpose()?;
        let built_in = BuiltIn::with_faults(&self.fault)?;
        if llvm.is_some() && !self.fault.is_empty() && !self.both {
            bail!("--fault belongs to the built-in passes; drop --llc, or add --both");
        }
        let machine = self.machine.machine()?;
        let is_of_machine = |name: &String| machine.arch().is_some_and(|arch| arch.name() == name);
        if self.corpus.is_none() && machine.is_known() && !self.target.iter().all(is_of_machine) {
            bail!("--target and --mtriple name different targets");
        }
        let extra = RunLine::from_args("llc", &self.llc_arg);
        if extra.options.len() != self.llc_arg.len() {
            bail!("--llc-arg takes no flag that names the target, the passes, a file or a plug-in");
        }
        let is_wanted = |arch: &Arch| {
            self.target
                .iter()
                .any(|name| name == "all" || name == arch.name())
        };
        let earlier = || campaign::kinds_in(self.out.as_ref()?);
        Ok(Settings {
            inputs: Some(self.input.clone())
                .filter(|kinds| !kinds.is_empty())
                .or_else(earlier)
                .unwrap_or_default(),
            subject: llvm.unwrap_or_else(|| built_in.clone()),
            built_in: self.both.then_some(built_in),
            targets: Arch::ALL.into_iter().filter(is_wanted).collect(),
            passes: (!self.passes.is_empty()).then(|| Passes::list(&self.passes)),
            llc_options: extra.options,
            corpus: self.corpus.clone(),
            machine,
            seed: self.seed,
            size: self.size,
            shard: self.shard,
            steering: !self.no_steering,
            unusual: self.unusual,
            baseline: self.baseline.as_ref().map(llc).transpose()?,
            other_releases: crate::input::llcs(&self.compare)?,
            per_signature: self.per_signature.get(),
            reduces: !self.no_reduce,
            audit_every: self.audit_every,
            timeout: self.timeout,
        })
    }
}

pub fn run(args: Args) -> Result<Status> {
    let plan = Plan::new(args.settings()?)?;
    let known = Known::load(&args.known)?;
    let until_found =
        !plan.settings.subject.faults().is_empty() && args.cases.is_none() && args.time.is_none();
    let budget = Budget {
        cases: args.cases,
        time: args.time,
        until_found,
        jobs: crate::jobs(args.jobs),
    };
    let out = args.out.map_or_else(new_folder, Ok)?;
    terminal::stop_on_interrupt()?;
    terminal::message(format_args!(
        "testing {}; findings go to {}",
        plan.settings.subject,
        out.display()
    ));
    for shortcoming in plan.shortcomings() {
        terminal::message(format_args!("note: {shortcoming}"));
    }
    let mut status = StatusLine::new();
    let folder = campaign::run(&plan, &budget, &known, &out, &mut |event| match event {
        Event::Progress(state) => status.set(|| progress(state)),

        Event::Met(entry) => status.above(format_args!("met     {}", entry.signature)),
        Event::Reported(finding) => {
            let record = &finding.record;
            status.above(format_args!(
                "reduced {} from {} to {} instructions",
                record.id, record.original_instructions, record.instructions
            ));
        }
    });
    drop(status);
    summary::show(&folder?, args.json)
}

fn progress(state: &State) -> String {
    let totals = &state.totals;
    let reported = state
        .entries
        .iter()
        .filter(|entry| entry.fate == Fate::Reported)
        .count();
    format!(
        "{:.0} s, {} cases ({:.0}/s), {} inconclusive, {reported} findings, {} to reduce",
        totals.seconds,
        totals.cases,
        totals.cases as f64 / totals.seconds.max(1e-3),
        totals.inconclusive(),
        state.pending().count()
    )
}

/// `mirfuzz-out/N` for the first free N.
fn new_folder() -> Result<PathBuf> {
    let parent = Path::new("mirfuzz-out");
    let context = || {
        format!(
            "cannot make a folder in {}; name one with --out",
            parent.display()
        )
    };
    std::fs::create_dir_all(parent).with_context(context)?;
    let mut number = 1;
    loop {
        let folder = parent.join(number.to_string());
        match std::fs::create_dir(&folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => number += 1,
            made => return made.map(|()| folder).with_context(context),
        }
    }
}
