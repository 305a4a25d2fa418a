//! What a campaign's folder comes to, as text or JSON.

use std::cmp::Reverse;
use std::fmt::Write;

use mirfuzz_campaign::{Counts, Coverage, Edges, Folder, PassTotals, State, Totals};
use serde_json::json;

use crate::{Status, terminal};

pub fn show(folder: &Folder, as_json: bool) -> anyhow::Result<Status> {
    let totals = &folder.state.totals;
    terminal::message(text(folder).trim_end());
    if as_json {
        terminal::print_json(&to_json(folder))?;
    }
    let has_failures = totals.verdicts.contains_key("fail");
    Ok(if !folder.findings().is_empty() {
        Status::Found
    } else if (totals.inconclusive() == totals.cases && !has_failures)
        || folder.state.unexamined() > 0
        || !folder.state.untested_passes().is_empty()
    {
        Status::Inconclusive
    } else {
        Status::Clean
    })
}

fn unusable_files(totals: &Totals) -> Counts {
    let mut counts = Counts::new();
    totals
        .unusable_files
        .values()
        .for_each(|reason| *counts.entry(reason.clone()).or_default() += 1);
    counts
}

fn to_json(folder: &Folder) -> serde_json::Value {
    let totals = &folder.state.totals;
    let findings = folder.findings().into_iter().map(|finding| {
        let record = &finding.record;
        json!({
            "id": record.id, "kind": record.kind, "pass": record.pass, "count": record.count,
            "signature": record.signature().to_string(), "target": record.target, "llc": record.llc,
            "faults": record.faults, "instructions": record.instructions, "unusual": record.unusual,
            "cause": record.cause(), "reach": record.reach, "only_liveness": record.only_liveness,
            "unexamined": record.unexamined, "program": record.program,
            "also": record.also.iter().map(ToString::to_string).collect::<Vec<_>>(),
        })
    });
    let known = folder
        .state
        .known()
        .map(|entry| json!({ "signature": entry.signature.to_string(), "count": entry.count, "cause": entry.cause }));
    json!({
        "out": folder.path().to_string_lossy(),
        "cases": totals.cases,
        "changed": totals.changed,
        "passes": totals.passes,
        "coverage": folder.state.coverage,
        "untested_passes": folder.state.untested_passes(),
        "unexamined": folder.state.unexamined(),
        "instructions": totals.instructions,
        "seconds": totals.seconds,
        "verdicts": totals.verdicts,
        "inconclusive": totals.inconclusive(),
        "inconclusive_reasons": totals.reasons,
        "waivers": totals.waivers, "executions": totals.executions,
        "features": totals.features,
        "transformations": totals.transformations,
        "comparisons": totals.comparisons,
        "shared_with_baseline": totals.shared_with_baseline,
        "unusable_files": unusable_files(totals),
        "findings": findings.collect::<Vec<_>>(),
        "known": known.collect::<Vec<_>>(),
    })
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn text(folder: &Folder) -> String {
    let totals = &folder.state.totals;
    let list = |counts: &Counts| {
        counts
            .iter()
            .map(|(name, count)| format!("{count} {name}"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut text = format!(
        "\n{} cases in {:.1} s: {}\n",
        totals.cases,
        totals.seconds,
        list(&totals.verdicts)
    );
    for (title, counts) in [
        ("inconclusive", &totals.reasons),
        ("waived", &totals.waivers),
        ("programs run", &totals.executions),
        ("both subjects", &totals.comparisons),
        ("unusable files", &unusable_files(totals)),
    ] {
        if !counts.is_empty() {
            _ = writeln!(text, "{title}: {}", list(counts));
        }
    }
    let rates = totals
        .transformations
        .iter()
        .map(|(name, row)| (100.0 * row.fired as f64 / row.cases as f64, name));
    if let Some((rate, name)) = rates.min_by(|a, b| a.0.total_cmp(&b.0)) {
        _ = writeln!(
            text,
            "rarest transformation: {name}, in {rate:.1}% of its cases (--json lists all)"
        );
    }
    if totals.shared_with_baseline > 0 {
        _ = writeln!(
            text,
            "{} failures are left out: the baseline does not get them right either",
            totals.shared_with_baseline
        );
    }
    write_passes(&mut text, &folder.state);
    folder
        .state
        .coverage
        .iter()
        .for_each(|coverage| write_coverage(&mut text, coverage));
    write_findings(&mut text, folder);
    text
}

fn write_passes(text: &mut String, state: &State) {
    let passes = &state.totals.passes;
    let name = |pass: &str| match pass.split_once(',').zip(pass.rsplit_once(',')) {
        Some(((first, _), (_, last))) => format!("{first} ... {last}"),
        None => pass.to_owned(),
    };
    if let Some(width) = passes.keys().map(|pass| name(pass).len()).max() {
        _ = writeln!(
            text,
            "\n{:width$} {:>9} {:>9} {:>9}",
            "pass", "cases", "changed", "judged"
        );
        for (
            pass,
            PassTotals {
                cases,
                changed,
                judged,
            },
        ) in passes
        {
            _ = writeln!(
                text,
                "{:width$} {cases:>9} {changed:>9} {judged:>9}",
                name(pass)
            );
        }
    }
    for pass in state.untested_passes() {
        let why = if passes[pass].changed == 0 {
            "it changed no case"
        } else {
            "every case that it changed is inconclusive"
        };
        _ = writeln!(text, "nothing was tested of {}: {why}", name(pass));
    }
}

/// The files with most edges reached. `--json` has all.
fn write_coverage(text: &mut String, coverage: &Coverage) {
    const SHOWN: usize = 12;
    let mut files: Vec<_> = coverage.files.iter().collect();
    files.sort_by_key(|(_, edges)| Reverse(edges.reached));
    _ = writeln!(text, "\nedges reached:");
    for (file, Edges { reached, all }) in files.into_iter().take(SHOWN) {
        _ = writeln!(text, "{reached:>7} of {all:<7} {file}");
    }
    _ = writeln!(text, "largest functions never entered:");
    for (function, file, edges) in coverage.never_entered.iter().take(SHOWN) {
        _ = writeln!(text, "{edges:>7} edges in {function} ({file})");
    }
}

fn write_findings(text: &mut String, folder: &Folder) {
    for (position, entry) in folder.state.known().enumerate() {
        let gap = if position == 0 { "\n" } else { "" };
        _ = writeln!(
            text,
            "{gap}known, seen in {}: {}",
            entry.count, entry.signature
        );
    }
    let causes = folder.causes();
    for (cause, findings) in &causes {
        _ = writeln!(text, "\ncause: {cause}");
        for record in findings.iter().map(|finding| &finding.record) {
            let reach = match record.unusual.join(", ").as_str() {
                "" => match record
                    .program
                    .as_ref()
                    .map(|program| program.needs_flags.join(" "))
                {
                    Some(flags) if !flags.is_empty() => format!("{} (with {flags})", record.reach),
                    _ => record.reach.to_string(),
                },
                needs => format!("{} ({needs})", record.reach),
            };
            let runs_wrongly = record
                .program
                .as_ref()
                .and_then(|program| program.runs_wrongly);
            let harm = if runs_wrongly == Some(true) {
                ", seen to run wrongly"
            } else if record.only_liveness {
                ", liveness only"
            } else {
                ""
            };
            let size = counted(record.instructions, "instruction");
            let report = folder
                .path()
                .join("findings")
                .join(&record.id)
                .join("report.md");
            _ = writeln!(text, "  {}", record.signature());
            _ = writeln!(
                text,
                "    {}, reach {reach}{harm}, {size}, seen in {}",
                record.target, record.count
            );
            _ = writeln!(text, "    {}", report.display());
        }
    }
    text.push('\n');
    match folder.state.unexamined() as usize {
        0 => {}
        count => {
            _ = writeln!(
                text,
                "{} not examined, and may have other causes",
                counted(count, "failing case")
            )
        }
    }
    let findings = counted(folder.findings().len(), "finding");
    let causes = if causes.is_empty() {
        String::new()
    } else {
        format!(" of {}", counted(causes.len(), "cause"))
    };
    _ = writeln!(
        text,
        "{findings}{causes}; see {}",
        folder.page().path().display()
    );
}
