//! `mirfuzz check`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mirfuzz_meaning::{Equivalence, Judges, Obstacle, Options, compare};
use serde_json::{Value, json};

use crate::input::{Input, MachineArgs};
use crate::{Status, terminal};

/// Say whether a pass kept the meaning of each function
///
/// Functions are paired by name. Each pair is proved for all inputs, agrees on the inputs tried,
/// differs with a witness, or is inconclusive. If only one file names its target, both get it.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  llc -run-pass=register-coalescer in.mir -o - | mirfuzz check in.mir -"
)]
pub struct Args {
    /// The MIR that the pass read, or - for standard input
    before: PathBuf,
    /// The MIR that the pass wrote, or - for standard input
    after: PathBuf,
    /// Ask one judge alone
    #[arg(long, value_enum)]
    judge: Option<Judge>,
    /// How many inputs the interpreter tries for each function
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    runs: u32,
    /// Chooses those inputs
    #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
    seed: u64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: MachineArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Judge {
    Validator,
    Interpreter,
}

#[derive(Default)]
struct Tally {
    proved: usize,
    agreed: usize,
    differs: usize,
    reasons: BTreeMap<Obstacle, usize>,
}

impl Tally {
    fn of(verdicts: &[(&str, Equivalence)]) -> Self {
        let mut tally = Self::default();
        for (_, verdict) in verdicts {
            *match verdict {
                Equivalence::Suspect(_) => tally.reasons.entry(Obstacle::Suspect).or_default(),
                Equivalence::Unchanged | Equivalence::Proved => &mut tally.proved,
                Equivalence::Agreed => &mut tally.agreed,
                Equivalence::Differs(_) => &mut tally.differs,
                Equivalence::Inconclusive(reason) => tally.reasons.entry(*reason).or_default(),
            } += 1;
        }
        tally
    }

    fn inconclusive(&self) -> usize {
        self.reasons.values().sum()
    }
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (before, after) = read_pair(&args)?;
    let judges = match args.judge {
        Some(Judge::Validator) => Judges::Validator,
        Some(Judge::Interpreter) => Judges::Interpreter,
        None => Judges::Both,
    };
    let options = Options {
        judges,
        runs: args.runs,
        seed: args.seed,
        ..Options::default()
    };
    ensure!(
        !before.module.functions.is_empty(),
        "{} has no machine function",
        before.source.name
    );
    let outputs: HashMap<_, _> = after
        .module
        .functions
        .iter()
        .map(|function| (&function.name, function))
        .collect();
    let mut verdicts = Vec::new();
    for input in &before.module.functions {
        let missing = || {
            format!(
                "{} has no function named {:?}",
                after.source.name, input.name
            )
        };
        let output = outputs.get(&input.name).with_context(missing)?;
        verdicts.push((input.name.as_str(), compare(input, output, &options)));
    }
    let tally = Tally::of(&verdicts);
    if args.json {
        terminal::print_json(&as_json(&verdicts, &tally))?;
    } else {
        terminal::print(as_text(&verdicts, &tally)?)?;
    }
    if tally.reasons.contains_key(&Obstacle::NoTable) {
        terminal::message("note: name the target with --mtriple, or give its --table");
    }
    Ok(match (tally.differs, tally.inconclusive()) {
        (0, 0) => Status::Clean,
        (0, _) => Status::Inconclusive,
        _ => Status::Found,
    })
}

/// Reads both files with one table.
fn read_pair(args: &Args) -> anyhow::Result<(Input, Input)> {
    let stdin = Path::new("-");
    ensure!(
        args.before != stdin || args.after != stdin,
        "only one file can be standard input"
    );
    let flags = args.machine.machine()?;
    let (mut before, mut after) = (
        Input::read(&args.before, &flags)?,
        Input::read(&args.after, &flags)?,
    );
    match (before.machine.target(), after.machine.target()) {
        (None, target @ Some(_)) => before.module = before.source.parse(target)?,
        (target @ Some(_), None) => after.module = after.source.parse(target)?,
        (first, second) => ensure!(
            first == second,
            "{} and {} are for different targets",
            before.source.name,
            after.source.name
        ),
    }
    Ok((before, after))
}

fn as_text(verdicts: &[(&str, Equivalence)], tally: &Tally) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    for (name, verdict) in verdicts {
        let name = name.escape_debug();
        match verdict {
            Equivalence::Differs(witness) => writeln!(text, "{name}: {witness}")?,
            Equivalence::Inconclusive(reason) => writeln!(text, "{name}: inconclusive: {reason}")?,
            _ => {}
        }
    }
    let Tally {
        proved,
        agreed,
        differs,
        ..
    } = tally;
    let inconclusive = tally.inconclusive();
    write!(
        text,
        "{proved} proved, {agreed} agreed, {differs} different, {inconclusive} inconclusive"
    )?;
    if inconclusive > 0 {
        let counts = tally
            .reasons
            .iter()
            .map(|(reason, count)| format!("{count} {}", reason.name()));
        write!(text, " ({})", counts.collect::<Vec<_>>().join(", "))?;
    }
    Ok(text + "\n")
}

fn as_json(verdicts: &[(&str, Equivalence)], tally: &Tally) -> Value {
    let function = |(name, verdict): &(&str, Equivalence)| {
        let mut entry = json!({ "name": name, "verdict": verdict.name() });
        match verdict {
            Equivalence::Inconclusive(reason) => entry["reason"] = reason.name().into(),
            Equivalence::Differs(witness) => {
                entry["witness"] = json!({
                    "kind": witness.kind.name(),
                    "executed": witness.executed,
                    "inputs": witness.inputs.iter().cloned().collect::<BTreeMap<_, _>>(),
                    "path": witness.path,
                    "instruction": witness.instruction,
                    "lane": witness.lane,
                    "thread": witness.thread,
                    "expected": witness.expected,
                    "actual": witness.actual,
                    "diagram": witness.diagram,
                });
            }
            _ => {}
        }
        entry
    };
    let reasons: BTreeMap<_, _> = tally
        .reasons
        .iter()
        .map(|(reason, n)| (reason.name(), n))
        .collect();
    json!({
        "proved": tally.proved,
        "agreed": tally.agreed,
        "differs": tally.differs,
        "inconclusive": tally.inconclusive(),
        "reasons": reasons,
        "functions": verdicts.iter().map(function).collect::<Vec<_>>(),
    })
}
