//! `mirfuzz gen`.

use std::fmt::{self, Display};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mirfuzz_generate::{self as generate, Case, Config, Feature};
use mirfuzz_ir::Stage;
use mirfuzz_subject::Machine;
use mirfuzz_target::Arch;

use crate::{Status, terminal};

/// Print random well-formed functions
///
/// A function depends only on the flags, the seed and its own number.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mirfuzz gen --target thumb2 --stage post-ra --count 3")]
pub struct Args {
    /// The target to write for
    #[arg(long, value_name = "T", default_value = "amdgpu", value_parser = one_of(&Arch::ALL, Arch::name))]
    target: Arch,
    /// What the functions may contain
    #[arg(long, value_name = "S", default_value = "ssa", value_parser = one_of(&Stage::ALL, Stage::name))]
    stage: Stage,
    /// Chooses the functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many functions to print
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// About how long each is
    #[arg(
        long,
        value_name = "INSTRUCTIONS",
        default_value_t = Config::DEFAULT_SIZE as u32,
        value_parser = clap::value_parser!(u32).range(1..=1_000_000)
    )]
    size: u32,
    /// Write for an older llc [default: the release of the target table]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(10..))]
    llvm_release: Option<u32>,
    /// Allow a feature in WEIGHT of 255 cases; --stats lists the features
    #[arg(long, value_name = "FEATURE=WEIGHT", value_parser = parse_weight)]
    weight: Vec<(Feature, u8)>,
    /// Print the median size and the share of functions with each feature, not the functions
    #[arg(long)]
    stats: bool,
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
    let mut config = Config::new(args.target, args.stage);
    config.size = args.size as usize;
    config.release = args.llvm_release.unwrap_or(config.release);
    for &(feature, weight) in &args.weight {
        config.weights.set(feature, weight);
    }
    let cases = Cases {
        config,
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

/// Generated while they are printed, so any count takes the memory of one.
struct Cases {
    config: Config,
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
        let machine = Machine::for_arch(self.config.arch).llc_args().join(" ");
        writeln!(
            out,
            "# RUN: llc {machine} -run-pass=none -verify-machineinstrs -o - %s"
        )?;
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
