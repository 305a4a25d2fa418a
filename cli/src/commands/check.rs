//! `mirfuzz check`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mirfuzz_ir::Function;
use mirfuzz_meaning::{Equivalence, Judges, Options, PassKind, Witness, compare};
use mirfuzz_subject::RunLine;
use mirfuzz_target::HasArch;
use mirfuzz_verify::{self as verify, contract};
use serde_json::{Value, json};

use crate::input::{Input, MachineArgs};
use crate::{Status, terminal};

const VERDICTS: [&str; 5] = ["proved", "agreed", "differs", "inconclusive", "unchanged"];

/// Say whether a pass kept the meaning of each function
///
/// Functions are paired by name. Each pair is proved for all inputs, agrees on the inputs tried,
/// differs with a witness, is inconclusive, or is unchanged. If only one file names its target, both get it.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  llc -run-pass=register-coalescer in.mir -o - | mirfuzz check in.mir -"
)]
pub struct Args {
    /// The MIR that the pass read, or - for standard input
    before: PathBuf,
    /// The MIR that the pass wrote, or - for standard input
    after: PathBuf,
    /// The passes that ran [default: those of BEFORE's RUN line]
    ///
    /// If they only move values, a difference counts even where it rests on an unknown opcode.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pass: Vec<String>,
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

/// What is said of one function.
struct Row<'a> {
    name: &'a str,
    equivalence: Equivalence,
    /// A rule that one of the two breaks, which leaves the pair inconclusive.
    flaw: Option<String>,
}

impl Row<'_> {
    fn verdict(&self) -> &'static str {
        match self.flaw {
            Some(_) => "inconclusive",
            None => self.equivalence.name(),
        }
    }

    fn reason(&self) -> Option<&'static str> {
        match self.flaw {
            Some(_) => Some("ill-formed"),
            None => self.equivalence.obstacle().map(|it| it.name()),
        }
    }

    fn witness(&self) -> Option<&Witness> {
        self.equivalence.witness().filter(|_| self.flaw.is_none())
    }
}

fn count(rows: &[Row], verdict: &str) -> usize {
    rows.iter().filter(|row| row.verdict() == verdict).count()
}

fn reasons(rows: &[Row]) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    for reason in rows.iter().filter_map(Row::reason) {
        *counts.entry(reason).or_default() += 1;
    }
    counts
}

/// The first rule that a function breaks, but for the `excused` ones.
fn flaw(input: &Input, function: &Function, excused: verify::RuleSet) -> Option<String> {
    let options = verify::Options {
        other_processor: !input.machine.matches_table(),
        ..verify::Options::STRICT
    };
    let report = verify::verify(function, &options.for_ir(input.module.ir.as_deref()));
    let violation = report
        .violations
        .iter()
        .find(|it| !excused.contains(it.rule))?;
    Some(format!(
        "{} is ill-formed: {}",
        input.source.name,
        violation.render(function)
    ))
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (before, after) = read_pair(&args)?;
    let judges = match args.judge {
        Some(Judge::Validator) => Judges::Validator,
        Some(Judge::Interpreter) => Judges::Interpreter,
        None => Judges::Both,
    };
    let passes = match RunLine::all(&before.source.text).first() {
        Some(line) if args.pass.is_empty() => line.passes.names().to_vec(),
        _ => args.pass.clone(),
    };
    let options = Options {
        pass: PassKind::of(&passes),
        judges,
        runs: args.runs,
        seed: args.seed,
        ..Options::default().on(before.machine.target(), &before.machine.cpu)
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
    let mut rows = Vec::new();
    for input in &before.module.functions {
        let missing = || {
            format!(
                "{} has no function named {:?}",
                after.source.name, input.name
            )
        };
        let output = outputs.get(&input.name).with_context(missing)?;
        let equivalence = compare(input, output, &options);
        // A witness says more of a broken output than the rule does.
        let in_output = || {
            let lax = passes.iter().map(|pass| contract::lax_rules(pass, input));
            let excused = lax.fold(verify::RuleSet::default(), |all, more| all | more);
            flaw(&after, output, excused).filter(|_| equivalence.witness().is_none())
        };
        rows.push(Row {
            name: &input.name,
            flaw: flaw(&before, input, <_>::default()).or_else(in_output),
            equivalence,
        });
    }
    if args.json {
        terminal::print_json(&as_json(&rows))?;
    } else {
        terminal::print(as_text(&rows)?)?;
    }
    if before.module.functions[0].target().is_none() {
        terminal::message("note: name the target with --mtriple, or give its --table");
    }
    Ok(
        match (count(&rows, "differs"), count(&rows, "inconclusive")) {
            (0, 0) => Status::Clean,
            (0, _) => Status::Inconclusive,
            _ => Status::Found,
        },
    )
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
        // llc's output names the triple, but not the processor.
        (Some(first), Some(second))
            if first != second && first.arch().is_some() && first.arch() == second.arch() =>
        {
            after.module = after.source.parse(Some(first))?;
        }
        (first, second) => ensure!(
            first == second,
            "{} and {} are for different targets",
            before.source.name,
            after.source.name
        ),
    }
    if before.machine.is_known() {
        after.machine = before.machine.clone();
    } else {
        before.machine = after.machine.clone();
    }
    Ok((before, after))
}

fn as_text(rows: &[Row]) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    for row in rows {
        let name = row.name.escape_debug();
        match (&row.flaw, row.equivalence.obstacle()) {
            (Some(flaw), _) => writeln!(text, "{name}: inconclusive: {flaw}")?,
            (_, Some(obstacle)) => writeln!(text, "{name}: inconclusive: {obstacle}")?,
            _ => {}
        }
        if let Some(witness) = row.witness() {
            writeln!(text, "{name}: {witness}")?;
        }
    }
    let [proved, agreed, differs, inconclusive, unchanged] = VERDICTS.map(|it| count(rows, it));
    write!(
        text,
        "{proved} proved, {agreed} agreed, {differs} different, {inconclusive} inconclusive"
    )?;
    if inconclusive > 0 {
        let counts = reasons(rows)
            .into_iter()
            .map(|(reason, count)| format!("{count} {reason}"));
        write!(text, " ({})", counts.collect::<Vec<_>>().join(", "))?;
    }
    if unchanged > 0 {
        write!(text, ", {unchanged} unchanged")?;
    }
    Ok(text + "\n")
}

fn as_json(rows: &[Row]) -> Value {
    let function = |row: &Row| {
        let mut entry = json!({ "name": row.name, "verdict": row.verdict() });
        if let Some(reason) = row.reason() {
            entry["reason"] = reason.into();
        }
        if let Some(flaw) = &row.flaw {
            entry["message"] = flaw.as_str().into();
        }
        if let Some(witness) = row.witness() {
            entry["witness"] = json!({
                "kind": witness.kind.name(),
                "harm": witness.harm.name(),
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
        entry
    };
    let mut all = json!({
        "reasons": reasons(rows),
        "functions": rows.iter().map(function).collect::<Vec<_>>(),
    });
    for verdict in VERDICTS {
        all[verdict] = count(rows, verdict).into();
    }
    all
}
