//! The results of a replay as a table and as JUnit XML.

use std::fmt::Write;

use minijinja::{Environment, context};
use mirfuzz_oracle::replay::Outcome;

use super::Row;

fn word(row: &Row) -> &'static str {
    match row.outcome {
        Some(Outcome::Pass) => "pass",
        Some(Outcome::Fail) => "FAIL",
        Some(Outcome::Inconclusive) => "inconclusive",
        None => "error",
    }
}

/// `rows` holds `columns` rows for each file, one for each subject.
pub fn table(rows: &[Row], columns: usize, expect: bool) -> String {
    let cell = |row: &Row| match (expect, row.as_recorded) {
        (true, Some(true)) if row.outcome == Some(Outcome::Fail) => "fails as recorded".to_owned(),
        (true, Some(false)) => format!("UNEXPECTED {}", word(row).to_lowercase()),
        _ => row
            .kind
            .filter(|_| columns > 1)
            .map_or(word(row).to_owned(), str::to_uppercase),
    };
    let title = |column: usize| {
        rows[column..]
            .iter()
            .step_by(columns)
            .map(|row| &*row.subject)
            .max()
            .unwrap_or_default()
    };
    let titles: Vec<_> = (0..columns).filter(|_| columns > 1).map(title).collect();
    let width = rows
        .iter()
        .map(|row| cell(row).len())
        .chain(titles.iter().map(|title| title.len()))
        .max()
        .unwrap_or(0)
        + 2;
    let mut text: String = titles
        .iter()
        .map(|title| format!("{title:width$}"))
        .collect();
    text += if titles.is_empty() { "" } else { "case\n" };
    for file in rows.chunks(columns) {
        file.iter()
            .for_each(|row| _ = write!(text, "{:width$}", cell(row)));
        let worst = file
            .iter()
            .max_by_key(|row| row.outcome)
            .unwrap_or(&file[0]);
        let summary = worst
            .summary
            .lines()
            .next()
            .map(|line| format!("  {line}"))
            .unwrap_or_default();
        _ = writeln!(text, "{}{summary}", worst.file);
    }
    if let [
        Row {
            message: Some(message),
            ..
        },
    ] = rows
    {
        _ = writeln!(text, "\n{message}");
    }
    text
}

pub fn totals(rows: &[Row], expect: bool) -> String {
    let count = |outcome| rows.iter().filter(|row| row.outcome == outcome).count();
    let (pass, fail, open) = (
        count(Some(Outcome::Pass)),
        count(Some(Outcome::Fail)),
        count(Some(Outcome::Inconclusive)),
    );
    let mut text = format!(
        "{pass} pass, {fail} fail, {open} inconclusive, {} could not be run",
        count(None)
    );
    if expect {
        let recorded = |wanted| {
            rows.iter()
                .filter(|row| row.outcome.is_some() && row.as_recorded == wanted)
                .count()
        };
        _ = write!(
            text,
            "; {} not as recorded, {} with no record for this subject",
            recorded(Some(false)),
            recorded(None)
        );
    }
    text
}

const JUNIT: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
<testsuite name="mirfuzz replay" tests="{{ cases|length }}"
{%- for tag, total in [("failure", "failures"), ("error", "errors"), ("skipped", "skipped")] %} {{ total }}="{{ cases|selectattr("tag", "eq", tag)|list|length }}"{% endfor %}>
{%- for case in cases %}
<testcase name="{{ case.file }}" classname="{{ case.subject }}">
{%- if case.tag %}<{{ case.tag }} message="{{ case.summary }}">{{ case.message }}</{{ case.tag }}>{% endif -%}
</testcase>
{%- endfor %}
</testsuite>
</testsuites>
"#;

pub fn junit(rows: &[Row], expect: bool) -> anyhow::Result<String> {
    let case = |row: &Row| {
        let tag = match row.outcome {
            None => "error",
            _ if row.is_bad(expect) => "failure",
            Some(Outcome::Inconclusive) => "skipped",
            _ => "",
        };
        let (summary, message) = (
            row.error.as_ref().unwrap_or(&row.summary),
            row.message.as_deref().unwrap_or_default(),
        );
        context! { tag, file => row.file, subject => row.subject, summary, message }
    };
    let cases: Vec<_> = rows.iter().map(case).collect();
    // The name's ending switches escaping on.
    let xml = Environment::new().render_named_str("junit.xml", JUNIT, context! { cases })?;
    let is_forbidden = |letter| matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    Ok(xml.replace(is_forbidden, "\u{fffd}") + "\n")
}
