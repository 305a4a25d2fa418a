//! Rules, contracts and meaning on llc's own output, where any complaint is suspect.

use std::collections::BTreeMap;

use mirfuzz_ir::Function;
use mirfuzz_meaning::{self as meaning, Equivalence};
use mirfuzz_verify::{self as verify, contract};

use crate::pairs::Pair;

const COLUMNS: [&str; 8] = [
    "functions",
    "unchanged",
    "proved",
    "agreed",
    "inconclusive",
    "differs",
    "ill-formed",
    "contract",
];

/// Prints a table, and each complaint to standard error. Returns how many there were.
pub fn run(pairs: &[Pair], rules_only: bool) -> anyhow::Result<usize> {
    println!(
        "| target | step | {} |\n|---|---|{}",
        COLUMNS.join(" | "),
        "--:|".repeat(COLUMNS.len())
    );
    let mut complaints = 0;
    for row in pairs.chunk_by(|a, b| (a.arch, a.step) == (b.arch, b.step)) {
        let mut counts = BTreeMap::<&str, usize>::new();
        for pair in row {
            let (before, after) = pair.read()?;
            for (before, after) in before.functions.iter().zip(&after.functions) {
                for (column, detail) in judge(pair, before, after, rules_only) {
                    *counts.entry(column).or_default() += 1;
                    if let Some(detail) = detail {
                        complaints += usize::from(column != "inconclusive");
                        eprintln!("{} {}: {column}: {detail}", pair.name, before.name);
                    }
                }
            }
        }
        let cells = COLUMNS.map(|column| counts.get(column).unwrap_or(&0).to_string());
        println!(
            "| {} | {} | {} |",
            row[0].arch.name(),
            row[0].step,
            cells.join(" | ")
        );
    }
    Ok(complaints)
}

/// The columns that a function counts in.
fn judge(
    pair: &Pair,
    before: &Function,
    after: &Function,
    rules_only: bool,
) -> Vec<(&'static str, Option<String>)> {
    let mut columns = vec![("functions", None)];
    let violation =
        [("input", before), ("output", after)]
            .into_iter()
            .find_map(|(side, function)| {
                let report = verify::verify(function, &verify::Options::STRICT);
                Some(format!(
                    "{side}: {}",
                    report.violations.first()?.render(function)
                ))
            });
    columns.extend(violation.map(|text| ("ill-formed", Some(text))));
    let unmet =
        contract::unmet_expectation(pair.passes, before).map(|breach| breach.render(before));
    let breach = contract::check(pair.passes, before, after)
        .first()
        .map(|breach| breach.render(after));
    columns.extend(unmet.or(breach).map(|text| ("contract", Some(text))));
    if !rules_only {
        let verdict = meaning::compare(before, after, &pair.options());
        let detail = match &verdict {
            Equivalence::Unchanged | Equivalence::Proved | Equivalence::Agreed => None,
            Equivalence::Suspect(witness) => Some(format!("suspect: {}", witness.summary())),
            Equivalence::Differs(witness) => Some(witness.to_string()),
            Equivalence::Inconclusive(reason) => Some(reason.name().to_owned()),
        };
        columns.push((verdict.name(), detail));
    }
    columns
}
