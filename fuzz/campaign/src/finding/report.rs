//! `report.md`, which can be pasted into LLVM's tracker as it is.

use std::fmt::Write;

use mirfuzz_ir::Function;
use mirfuzz_subject::Kind;

use super::{Finding, Record};
use crate::programs::ProgramRecord;

/// A unified diff of the two bodies.
pub fn diff(before: &Function, after: &Function) -> String {
    let body = |function: &Function| {
        let text = function.to_string();
        let body = text
            .split_once("\nbody: |\n")
            .map_or("", |(_, body)| body.trim_end_matches("...\n"));
        // Only one side may spell out what the other leaves implied.
        let shown = body
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("    successors:"));
        shown.flat_map(|line| [line, "\n"]).collect::<String>()
    };
    let (before, after) = (body(before), body(after));
    similar::TextDiff::from_lines(&before, &after)
        .unified_diff()
        .context_radius(30)
        .header("before", "after")
        .to_string()
}

/// More backticks than any run of them in `text`.
fn fence_for(text: &str, at_least: usize) -> String {
    let longest = text
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

fn code_block(language: &str, text: &str) -> String {
    let fence = fence_for(text, 3);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

fn code(text: &str) -> String {
    let (fence, text) = (fence_for(text, 1), text.replace(char::is_control, " "));
    let padding = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn why(record: &Record) -> &'static str {
    match record.kind {
        Kind::WrongCode if record.detail == mirfuzz_oracle::execute::RUNS_WRONGLY => {
            "The function is called with the bytes of INPUT, 2048 zero bytes, and the first two little-endian \
             words of INPUT. LLVM's semantics then leave the bytes of ANSWER in the second buffer; `..` is a byte \
             that they leave open. The compiled code does not."
        }
        Kind::WrongCode if record.only_liveness => {
            "The instructions still compute the right value, but the liveness flags now disown it, and a later pass that trusts them may destroy it. LLVM's verifier accepts the output."
        }
        Kind::WrongCode => {
            "The pass changed what the function computes. LLVM's verifier cannot see this: it checks \
             form and liveness, not values."
        }
        Kind::Crash => "A pass must not crash on well-formed input.",
        Kind::Hang => "A pass must finish on well-formed input, and this input is small.",
        Kind::Invalid if record.by_subject => {
            "The input keeps this rule, and the state that the pass leaves does not."
        }
        Kind::Invalid => {
            "The input keeps this rule and the output breaks it. Later passes rely on it."
        }
        Kind::Contract => "Later passes rely on this promise, and no verifier checks it.",
    }
}

fn subject(record: &Record) -> String {
    match (&record.llc, record.faults.as_slice()) {
        (Some(version), _) => format!("llc {}", code(version)),
        (None, []) => "mirfuzz's built-in passes. This is a bug in mirfuzz, not in LLVM".to_owned(),
        (None, faults) => format!(
            "mirfuzz's built-in passes with the fault {} switched on. This is not a finding in LLVM",
            code(&faults.join(","))
        ),
    }
}

fn write_reach_of_program(text: &mut String, program: &ProgramRecord) {
    text.push_str(
        "- Reach: `ir`. The LLVM IR below has no undefined behaviour, and llc fails on it",
    );
    _ = match program.needs_flags.join(" ").as_str() {
        "" => writeln!(text, " with its default options."),
        flags => writeln!(text, " with {}, which is not the default.", code(flags)),
    };
    for (words, releases) in [
        ("also fails on", &program.fails_on),
        ("passes on", &program.passes_on),
    ] {
        if !releases.is_empty() {
            let releases: Vec<_> = releases.iter().map(u32::to_string).collect();
            _ = writeln!(
                text,
                "- Written for that release, the program {words} llc {}.",
                releases.join(", ")
            );
        }
    }
    if let Some(line) = program
        .execution
        .as_ref()
        .and_then(|words| words.lines().next())
    {
        _ = writeln!(
            text,
            "- {}",
            line.split(" From byte").next().unwrap_or(line)
        );
    }
}

pub fn markdown(finding: &Finding) -> String {
    let record = &finding.record;
    let mut text = format!(
        "# {} in {} on {}: {}\n\n",
        record.kind.name(),
        code(&record.pass),
        code(&record.target),
        code(&record.detail)
    );
    _ = writeln!(text, "- Subject: {}.", subject(record));
    for (words, releases) in [
        ("also fails on", &record.fails_on),
        ("passes on", &record.passes_on),
    ] {
        if !releases.is_empty() {
            let releases: Vec<_> = releases.iter().map(u32::to_string).collect();
            _ = writeln!(
                text,
                "- The unreduced case {words} llc {}.",
                releases.join(", ")
            );
        }
    }
    if let Some(comparison) = &record.comparison {
        _ = writeln!(
            text,
            "- With both subjects on the unreduced case, {comparison}."
        );
    }
    _ = writeln!(
        text,
        "- Found by mirfuzz in {}; reduced from {} to {} instructions{}.",
        code(&record.origin),
        record.original_instructions,
        record.instructions,
        if record.minimal { "" } else { " (cut short)" }
    );
    if let Some(program) = &record.program {
        write_reach_of_program(&mut text, program);
    } else if record.unusual.is_empty() {
        _ = writeln!(
            text,
            "- Reach: `{}`. The case has nothing that the pipeline is known never to hand to the pass.",
            record.reach
        );
    } else {
        _ = writeln!(
            text,
            "- Reach: `unusual`. The case needs what the pipeline never hands to the pass: {}.",
            code(&record.unusual.join(", "))
        );
    }
    if record.kind == Kind::WrongCode && record.program.is_none() {
        text.push_str("- It was not run: only cases of reach `ir` can be.\n");
    }
    _ = writeln!(text, "- Likely cause: {}.", code(&record.cause()));
    for signature in &record.also {
        _ = writeln!(
            text,
            "- A case of the same shape fails with {}.",
            code(&signature.to_string())
        );
    }
    text.push_str("\n## Reproducer\n\n");
    if let (Some(ir), Some(program)) = (&finding.ir, &record.program) {
        let command = match record.by_subject {
            true => format!("{} reduced.ll", program.command),
            false => format!(
                "{} reduced.ll  # exits 0\nmirfuzz replay reduced.ll",
                program.command
            ),
        };
        _ = writeln!(
            text,
            "{}\n{}",
            code_block("llvm", ir),
            code_block("sh", &command)
        );
    }
    let has_mir = finding.ir.is_none() || finding.reduced.contains("\nbody:");
    if has_mir {
        let introduction = if finding.ir.is_some() {
            "The same failure from MIR:\n\n"
        } else {
            ""
        };
        _ = writeln!(
            text,
            "{introduction}{}",
            code_block("yaml", &finding.reduced)
        );
    }
    let command = match (&record.llc, record.by_subject) {
        (Some(_), true) => format!("{} reduced.mir", record.command),
        (Some(_), false) => format!(
            "{} reduced.mir  # exits 0\nmirfuzz replay reduced.mir",
            record.command
        ),
        (None, _) => "mirfuzz replay reduced.mir".to_owned(),
    };
    _ = write!(
        text,
        "{}\n## What happens\n\n{}",
        if has_mir {
            code_block("sh", &command)
        } else {
            String::new()
        },
        code_block("text", &record.message)
    );
    if let Some(diff) = record.diff.as_ref().filter(|diff| !diff.is_empty()) {
        _ = write!(
            text,
            "\nWhat the pass does to the function:\n\n{}",
            code_block("diff", diff)
        );
    }
    _ = write!(text, "\n## Why it is wrong\n\n{}\n", why(record));
    if let Some(witness) = &record.witness {
        _ = write!(text, "\n{}", code_block("text", witness));
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_close_its_fence() {
        assert_eq!(
            super::code_block("text", "a\n```\n<b>"),
            "````text\na\n```\n<b>\n````\n"
        );
        assert_eq!(super::code("`x`\n# y"), "`` `x` # y ``");
    }
}
