//! `mirfuzz gen`.

use std::fmt::{self, Display};

use anyhow::bail;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mirfuzz_generate::program::{self, Platform};
use mirfuzz_generate::{self as generate, Case, Config, Feature};
use mirfuzz_ir::Stage;
use mirfuzz_subject::Machine;
use mirfuzz_target::Arch;

use crate::{Status, terminal};

/// A module is built in memory.
const MAX_STATEMENTS: u64 = 1_000_000;

/// Print random well-formed functions, as MIR or as LLVM IR
///
/// A function depends only on the flags, the seed and its own number.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mirfuzz gen --target thumb2 --stage post-ra --count 3\n  \
    mirfuzz gen --input ir --mtriple amdgcn-amd-amdhsa --mcpu gfx942"
)]
pub struct Args {
    /// The language to write
    #[arg(long, value_name = "KIND", default_value = "mir")]
    input: Language,
    /// The target to write for [default: that of --mtriple, else amdgpu]
    #[arg(long, value_name = "T", value_parser = one_of(&Arch::ALL, Arch::name))]
    target: Option<Arch>,
    /// The target triple, as for llc. LLVM IR can be written for any
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The processor, as for llc
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Target features, as for llc
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// What MIR may contain [default: ssa]
    #[arg(long, value_name = "S", value_parser = one_of(&Stage::ALL, Stage::name))]
    stage: Option<Stage>,
    /// Chooses the functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many functions to print
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// About how long each is [default: 36 instructions of MIR, 20 statements of LLVM IR]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    size: Option<u32>,
    /// Write for an older llc [default: the release of the target table]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(10..))]
    llvm_release: Option<u32>,
    /// Allow a feature in WEIGHT of 255 cases; --stats lists the features
    #[arg(long, value_name = "FEATURE=WEIGHT", value_parser = parse_weight)]
    weight: Vec<(Feature, u8)>,
    /// Print the median size and the share of functions with each feature, not the functions
    #[arg(long)]
    stats: bool,
    /// Add a `main` to the LLVM IR, which returns 0 if every function gives its known answer
    #[arg(long)]
    main: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Language {
    /// Machine IR
    Mir,
    /// LLVM IR without undefined behaviour
    Ir,
}

fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&value| name(value))).try_map(move |text| {
        all.iter()
            .copied()
            .find(|&value| name(value) == text)
            .ok_or("unknown")
    })
}

fn parse_weight(text: &str) -> Result<(Feature, u8), String> {
    let (name, weight) = text.split_once('=').ok_or("expected FEATURE=WEIGHT")?;
    let feature = Feature::named(name).ok_or_else(|| {
        let known: Vec<_> = Feature::ALL.iter().map(|feature| feature.name()).collect();
        format!("the features are {}", known.join(", "))
    })?;
    Ok((
        feature,
        weight
            .parse()
            .map_err(|_| "a weight is a number from 0 to 255")?,
    ))
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let given = Machine {
        triple: args.mtriple.clone().unwrap_or_default(),
        cpu: args.mcpu.clone().unwrap_or_default(),
        features: args.mattr.join(","),
        ..Machine::default()
    };
    if let Some(word) = given
        .llc_args()
        .iter()
        .find(|word| !word.bytes().all(is_plain))
    {
        bail!("{word:?} has a letter that no triple, processor or feature has");
    }
    let arch = match (args.target, given.is_known()) {
        (target, false) => Some(target.unwrap_or(Arch::Amdgpu)),
        (Some(target), true) if given.arch() != Some(target) => {
            bail!(
                "{} is no triple of the target {}",
                given.triple,
                target.name()
            )
        }
        (_, true) => given.arch(),
    };
    match (args.input, arch) {
        (Language::Ir, _) => print_ir(&args, given, arch),
        (Language::Mir, Some(arch)) => print_mir(&args, &given, arch),
        (Language::Mir, None) => bail!(
            "MIR is generated only for {}; for {}, use --input ir",
            Arch::ALL.map(Arch::name).join(", "),
            given.triple
        ),
    }
}

fn is_plain(letter: u8) -> bool {
    letter.is_ascii_alphanumeric() || b"-_=,+.".contains(&letter)
}

fn print_ir(args: &Args, given: Machine, arch: Option<Arch>) -> anyhow::Result<Status> {
    if args.stage.is_some() || args.stats || !args.weight.is_empty() {
        bail!("--stage, --weight and --stats are for MIR, not for --input ir");
    }
    let size = args
        .size
        .map_or(program::DEFAULT_SIZE, |size| size as usize);
    if size > program::MAX_SIZE || args.count.saturating_mul(size as u64) > MAX_STATEMENTS {
        bail!(
            "a program has at most {} statements, and a module {MAX_STATEMENTS}; use several seeds",
            program::MAX_SIZE
        );
    }
    let release = args
        .llvm_release
        .unwrap_or_else(|| Arch::Thumb2.target().table().release);
    if release < program::OLDEST_RELEASE {
        bail!(
            "LLVM IR is written for release {} and later",
            program::OLDEST_RELEASE
        );
    }
    let asked = Platform {
        triple: given.triple,
        cpu: given.cpu,
        features: given.features,
        release,
    };
    let platform = asked.choices(arch).swap_remove(0);
    if args.main && !platform.has_main() {
        bail!("a program for {} has no `main`", platform.triple);
    }
    let numbers = 0..args.count;
    let programs: Vec<_> = numbers
        .map(|number| program::seeded(&platform, size, args.seed, number))
        .collect();
    let module = match args.main {
        true => program::module_with_main(&platform, &programs),
        false => program::module(&platform, &programs),
    };
    let flags = platform.llc_args().join(" ");
    terminal::print(format_args!(
        "; RUN: llc {flags} -verify-machineinstrs -o - %s\n{module}"
    ))?;
    Ok(Status::Clean)
}

fn print_mir(args: &Args, given: &Machine, arch: Arch) -> anyhow::Result<Status> {
    if args.main {
        bail!("--main is for --input ir");
    }
    let mut config = Config::new(arch, args.stage.unwrap_or(Stage::Ssa));
    config.size = args.size.map_or(config.size, |size| size as usize);
    config.release = args.llvm_release.unwrap_or(config.release);
    for &(feature, weight) in &args.weight {
        config.weights.set(feature, weight);
    }
    let cases = Cases {
        config,
        machine: given.or(&Machine::for_arch(arch)),
        seed: args.seed,
        count: args.count,
    };
    if args.stats {
        terminal::print(Statistics(cases))?;
    } else {
        terminal::print(cases)?;
    }
    Ok(Status::Clean)
}

/// Generated while they are printed, so any count takes the memory of one, unless LLVM IR must come first.
struct Cases {
    config: Config,
    machine: Machine,
    seed: u64,
    count: u64,
}

impl Cases {
    fn iter(&self) -> impl Iterator<Item = Case> {
        (0..self.count).map(|number| generate::seeded(&self.config, self.seed, number))
    }
}

impl Display for Cases {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let machine = self.machine.llc_args().join(" ");
        writeln!(
            out,
            "# RUN: llc {machine} -run-pass=none -verify-machineinstrs -o - %s"
        )?;
        if self.config.weights.get(Feature::Lifetime) > 0 {
            let functions = self.iter().map(|case| case.function).collect();
            return write!(out, "{}", generate::module_of(functions));
        }
        self.iter()
            .try_for_each(|case| write!(out, "{}", case.function))
    }
}

struct Statistics(Cases);

impl Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cases { config, count, .. } = &self.0;
        let mut sizes = Vec::new();
        let mut tallies = [0_u64; Feature::ALL.len()];
        for case in self.0.iter() {
            sizes.push(case.function.inst_count());
            case.features
                .iter()
                .for_each(|feature| tallies[feature as usize] += 1);
        }
        sizes.sort_unstable();
        writeln!(out, "{:<18} {:>5}", "median-size", sizes[sizes.len() / 2])?;
        for (feature, tally) in Feature::ALL.iter().zip(tallies) {
            if feature.applies(config.arch, config.stage) {
                writeln!(
                    out,
                    "{:<18} {:>5.1}%",
                    feature.name(),
                    100.0 * tally as f64 / *count as f64
                )?;
            }
        }
        Ok(())
    }
}
