//! What a campaign's folder comes to, as text or JSON.

use std::fmt::Write;

use mirfuzz_campaign::{Counts, Folder, Totals};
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
    } else if totals.inconclusive() == totals.cases && !has_failures {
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
            "also": record.also.iter().map(ToString::to_string).collect::<Vec<_>>(),
        })
    });
    let known = folder
        .state
        .known()
        .map(|entry| json!({ "signature": entry.signature.to_string(), "count": entry.count }));
    json!({
        "out": folder.path().to_string_lossy(),
        "cases": totals.cases,
        "instructions": totals.instructions,
        "seconds": totals.seconds,
        "verdicts": totals.verdicts,
        "inconclusive": totals.inconclusive(),
        "inconclusive_reasons": totals.reasons,
        "waivers": totals.waivers,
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
    for entry in folder.state.known() {
        _ = writeln!(text, "known, seen in {}: {}", entry.count, entry.signature);
    }
    let findings = folder.findings();
    for record in findings.iter().map(|finding| &finding.record) {
        let fault = record
            .faults
            .first()
            .map(|_| format!(", built-in fault {}", record.faults.join(",")))
            .unwrap_or_default();
        _ = writeln!(
            text,
            "\n{}\n  {}{fault}, {}, seen in {}",
            record.signature(),
            record.target,
            counted(record.instructions, "instruction"),
            record.count
        );
        _ = writeln!(
            text,
            "  {}",
            folder
                .path()
                .join("findings")
                .join(&record.id)
                .join("report.md")
                .display()
        );
    }
    _ = writeln!(
        text,
        "\n{}; see {}",
        counted(findings.len(), "finding"),
        folder.path().join("index.html").display()
    );
    text
}
