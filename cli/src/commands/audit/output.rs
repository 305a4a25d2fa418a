//! An audit's report, as text and as JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use mirfuzz_oracle::Verdict;
use mirfuzz_oracle::audit::{Finding, FunctionReport, Report, Tally};
use mirfuzz_subject::process::End;
use mirfuzz_target::passes::{self, Allocation};
use serde_json::{Value, json};

use super::Args;

/// JSON has them all.
const DIFF_LINES: usize = 60;
const LISTED: usize = 20;

#[derive(serde::Serialize)]
pub struct Step {
    function: String,
    pass: String,
    pub dump_line: usize,
    verdict: &'static str,
    reason: Option<&'static str>,
}

impl Step {
    pub fn all_of(function: &FunctionReport) -> impl Iterator<Item = Self> {
        function.steps.iter().map(|step| {
            let (verdict, reason) = match &step.verdict {
                Verdict::Fail(_) => ("failed", None),
                Verdict::Inconclusive(reason) => ("inconclusive", Some(reason.name())),
                other => (other.name(), None),
            };
            Self {
                function: function.name.clone(),
                pass: step.pass.clone(),
                dump_line: step.line,
                verdict,
                reason,
            }
        })
    }
}

/// What kept the audit from judging more.
pub fn warnings(report: &Report, args: &Args) -> impl Iterator<Item = String> {
    let mut all: Vec<_> = (report.unreadable.iter().take(LISTED))
        .map(|lost| {
            let (line, why) = (lost.error.line, &lost.error.message);
            format!(
                "cannot read {} after {}, at line {line} of the dump: {why}",
                lost.function, lost.pass
            )
        })
        .collect();
    match report.end {
        Some(End::Exited(code @ 1..)) => {
            all.push(format!("the compiler exited with status {code}"))
        }
        Some(End::Signalled(signal)) => {
            all.push(format!("the compiler was ended by signal {signal}"))
        }
        _ => {}
    }
    if report.is_interrupted {
        all.push("interrupted; the report is of what came before".to_owned());
    } else if report.functions == 0 && !args.function.is_empty() {
        all.push(format!(
            "no machine function is named {}",
            args.function.join(" or ")
        ));
    } else if report.snapshots == 0 && args.dump.is_some() {
        all.push("no machine function follows a `*** IR Dump` line; save a compiler's standard error, as UTF-8 with LF or CRLF, from -print-changed=quiet or -print-after-all".to_owned());
    } else if report.snapshots == 0 && report.end == Some(End::Exited(0)) {
        all.push("the compiler made no machine code, as with -flto or -emit-llvm".to_owned());
    } else if report.reasons.contains_key("no-table") {
        all.push("there is no table for this target; make one with `mirfuzz target import`, and name it with --table".to_owned());
    }
    all.into_iter().map(|text| format!("warning: {text}"))
}

pub fn json(report: &Report, steps: Option<&[Step]>) -> Value {
    let finding = |finding: &Finding| {
        let signature = &finding.failure.signature;
        json!({
            "kind": signature.kind,
            "pass": signature.pass,
            "function": finding.function,
            "detail": signature.detail,
            "message": finding.failure.message,
            "witness": finding.failure.witness,
            "diff": finding.diff(),
            "source": finding.source,
            "dump_line": finding.line,
        })
    };
    let unreadable = report.unreadable.iter().map(|lost| {
        json!({ "function": lost.function, "pass": lost.pass, "dump_line": lost.error.line, "message": lost.error.message })
    });
    let waivers = report
        .waivers
        .iter()
        .map(|(waiver, count)| (waiver.name(), count));
    let mut all = json!({
        "functions": report.functions,
        "steps": report.verdicts.steps(),
        "verdicts": report.verdicts,
        "passes": report.passes,
        "reasons": report.reasons,
        "waivers": waivers.collect::<BTreeMap<_, _>>(),
        "findings": report.findings.iter().map(finding).collect::<Vec<_>>(),
        "suspects": report.suspects,
        "unreadable": unreadable.collect::<Vec<_>>(),
        "compiler_succeeded": report.end.map(|end| end == End::Exited(0)),
        "interrupted": report.is_interrupted,
    });
    if let Some(steps) = steps {
        all["each_step"] = json!(steps);
    }
    all
}

pub struct Text<'a>(pub &'a Report, pub &'a [Step]);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Self(report, steps) = self;
        for step in *steps {
            let verdict = step.reason.map_or(step.verdict.to_owned(), |reason| {
                format!("inconclusive ({reason})")
            });
            writeln!(out, "{}: {}: {verdict}", step.function, step.pass)?;
        }
        if !report.passes.is_empty() {
            table(out, report)?;
        }
        suspects(out, report)?;
        report
            .findings
            .iter()
            .try_for_each(|found| finding(out, found))?;
        let count = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        writeln!(
            out,
            "{} in {}; {} decided; {}",
            count(report.verdicts.steps(), "step"),
            count(report.functions, "function"),
            report.verdicts.decided(),
            count(report.findings.len(), "failure"),
        )
    }
}

fn table(out: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let width = report
        .passes
        .keys()
        .map(String::len)
        .max()
        .unwrap_or(0)
        .max(4);
    writeln!(
        out,
        "{:width$}  changed  proved  agreed  inconclusive  failed",
        "pass"
    )?;
    let mut row = |name: &str, tally: &Tally| {
        let Tally {
            proved,
            agreed,
            inconclusive,
            failed,
        } = tally;
        let changed = tally.steps();
        writeln!(
            out,
            "{name:width$}  {changed:7}  {proved:6}  {agreed:6}  {inconclusive:12}  {failed:6}"
        )
    };
    report
        .passes
        .iter()
        .try_for_each(|(pass, tally)| row(pass, tally))?;
    row("all", &report.verdicts)?;
    let mut reasons: Vec<_> = report.reasons.iter().collect();
    reasons.sort_by_key(|&(_, count)| Reverse(count));
    let reasons: Vec<_> = reasons
        .iter()
        .map(|(reason, count)| format!("{count} {reason}"))
        .collect();
    if !reasons.is_empty() {
        writeln!(out, "\ninconclusive: {}", reasons.join(", "))?;
    }
    writeln!(out)
}

fn suspects(out: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    if report.suspects.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "suspect steps, which differ unless the pass knows more of an opcode than mirfuzz does:"
    )?;
    for suspect in report.suspects.iter().take(LISTED) {
        let summary = suspect.witness.lines().next().unwrap_or_default();
        writeln!(out, "  {} in {}: {summary}", suspect.pass, suspect.function)?;
    }
    if report.suspects.len() > LISTED {
        writeln!(out, "  and {} more", report.suspects.len() - LISTED)?;
    }
    writeln!(out, "  --json has the witness of each\n")
}

fn finding(out: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    let failure = &finding.failure;
    writeln!(out, "FAILED {}: {}", finding.function, failure.signature)?;
    if let Some(source) = &finding.source {
        writeln!(out, "  at {source}")?;
    }
    if !failure.by_subject
        && passes::info(&failure.signature.pass).allocation == Allocation::Rewrites
    {
        writeln!(
            out,
            "  This pass puts in the registers that the allocator chose, so either may be wrong."
        )?;
    }
    for line in failure.witness.as_ref().unwrap_or(&failure.message).lines() {
        writeln!(out, "  {line}")?;
    }
    if let Some(diff) = finding.diff() {
        writeln!(out, "\n  what {} changed:", failure.signature.pass)?;
        diff.lines()
            .take(DIFF_LINES)
            .try_for_each(|line| writeln!(out, "  {line}"))?;
        if let left @ 1.. = diff.lines().count().saturating_sub(DIFF_LINES) {
            writeln!(out, "  and {left} more lines, which --json and --out have")?;
        }
    }
    writeln!(out)
}
