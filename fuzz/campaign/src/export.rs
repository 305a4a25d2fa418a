//! A finding as a lit test, with FileCheck lines from an llc that gets it right.
//!
//! The lines match the output exactly, register numbers included. FileCheck's variables may all
//! bind the same register, and so would let a wrong join pass.

use std::fmt::Write;

use mirfuzz_ir::Module;
use mirfuzz_oracle::{self as oracle, Checks, Signature};
use mirfuzz_subject::{self as subject, Setup};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Subject(#[from] subject::Error),
    #[error("a test needs one llc command that prints MIR, and `{0}` is not one")]
    NoSingleCommand(String),
    #[error("{subject} does not get the case right: {verdict}")]
    NotRight { subject: String, verdict: String },
}

pub struct LitTest {
    /// The whole file.
    pub text: String,
    bodies: Vec<String>,
}

impl LitTest {
    /// `good` must accept the case, and its output must pass every oracle. Only for a `signature`
    /// that is not wrong code may the meaning stay inconclusive.
    pub fn new(good: &Setup, case: &Module, signature: Option<&Signature>) -> Result<Self, Error> {
        let needs_meaning =
            signature.is_none_or(|signature| signature.kind == oracle::Kind::WrongCode);
        let not_right = |verdict: String| Error::NotRight {
            subject: good.subject.to_string(),
            verdict,
        };
        let printed = printed_by(good, case)?;
        match oracle::judge_one(good, case, &Checks::default())?.verdict {
            verdict if verdict.is_right() || (verdict.ran_cleanly() && !needs_meaning) => {}
            verdict => return Err(not_right(verdict.to_string())),
        }
        let bodies = bodies(&printed.ok_or_else(|| not_right("it fails on some runs".to_owned()))?);
        let mut rest = String::new();
        if let Some(signature) = signature {
            let _ = writeln!(
                rest,
                "\n# Found by mirfuzz: {}",
                without_directives(&signature.to_string())
            );
        }
        let _ = writeln!(
            rest,
            "\n{}",
            Module {
                comments: Vec::new(),
                ..case.clone()
            }
        );
        // lit would run a RUN line that it finds in a name or a string.
        let end = if LIT_KEYWORDS.iter().any(|keyword| rest.contains(keyword)) {
            "# END.\n"
        } else {
            ""
        };
        let (run, checks) = (good.run_line(), check_lines(&bodies));
        Ok(Self {
            text: format!("{run} | FileCheck --match-full-lines %s\n{end}{rest}{checks}"),
            bodies,
        })
    }

    /// Whether the test fails on the llc of `bad`: it stops, or prints other code.
    pub fn fails_on(&self, bad: &Setup, case: &Module) -> Result<bool, Error> {
        Ok(printed_by(bad, case)?.is_none_or(|printed| bodies(&printed) != self.bodies))
    }
}

const LIT_KEYWORDS: &[&str] = &[
    "RUN:",
    "XFAIL:",
    "REQUIRES:",
    "UNSUPPORTED:",
    "DEFINE:",
    "ALLOW_RETRIES:",
];

fn without_directives(text: &str) -> String {
    text.replace("CHECK", "check")
        .replace(char::is_control, " ")
}

/// `None` if llc fails.
fn printed_by(setup: &Setup, case: &Module) -> Result<Option<String>, Error> {
    let is_one_command = setup.passes.prints_mir() && setup.passes.fits_one_process();
    if !is_one_command || setup.subject.program().is_none() {
        return Err(Error::NoSingleCommand(setup.passes.to_string()));
    }
    let reply = setup.reply(case)?;
    Ok(reply.end.is_ok().then_some(reply.stdout))
}

/// The `name:` line of each function and the lines from `body:` to the closing `...`.
fn bodies(output: &str) -> Vec<String> {
    let mut in_body = false;
    let lines = output.lines().filter(|line| {
        let is_kept = in_body || line.starts_with("name:") || line.starts_with("body:");
        in_body = (in_body || line.starts_with("body:")) && *line != "...";
        // Some releases end a body with an empty line. The line between two blocks is indented.
        is_kept && !line.is_empty()
    });
    lines.map(str::to_owned).collect()
}

fn check_lines(bodies: &[String]) -> String {
    let mut text = String::new();
    for line in bodies {
        let words: Vec<_> = line.split_whitespace().collect();
        let pattern = words
            .join(" ")
            .replace("{{", "{{[{][{]}}")
            .replace("[[", "{{\\[\\[}}");
        let indent = " ".repeat(line.len() - line.trim_start().len());
        let _ = match words.first() {
            Some(&"name:") if indent.is_empty() => writeln!(text, "# CHECK-LABEL: {pattern}"),
            Some(&"body:") if indent.is_empty() => writeln!(text, "# CHECK: {pattern}"),
            Some(&"...") => writeln!(text, "# CHECK-NOT: {{{{.}}}}\n# CHECK: ..."),
            Some(_) => writeln!(text, "# CHECK-NEXT: {indent}{pattern}"),
            None => writeln!(text, "# CHECK-NEXT: {{{{ +}}}}"),
        };
    }
    text
}
