//! A finding as a lit test, with FileCheck lines from an llc that gets it right.
//!
//! The lines are *updatable*, as `update_mir_test_checks.py` writes them, where such lines are known
//! to catch the bug. Otherwise they are *exact*, register numbers included: FileCheck's variables may
//! all bind the same register, and so would let a wrong join pass.

mod updatable;

use std::fmt::Write;

use mirfuzz_ir::Module;
use mirfuzz_oracle::{self as oracle, Checks, Kind, Signature};
use mirfuzz_subject::{self as subject, Setup};

use updatable::functions;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Subject(#[from] subject::Error),
    #[error("a test needs one llc command that prints MIR, and `{0}` is not one")]
    NoSingleCommand(String),
    #[error("{subject} does not get the case right: {verdict}")]
    NotRight { subject: String, verdict: String },
    #[error("{bad} prints the same code as {good}, so the test would pass on both")]
    SameCode { bad: String, good: String },
}

pub struct LitTest {
    /// The whole file.
    pub text: String,
    /// `update_mir_test_checks.py` would weaken the checks until they miss the bug, or might.
    pub is_exact: bool,
}

impl LitTest {
    /// `good` must accept the case, and its output must pass every oracle. Only for a `signature`
    /// that is not wrong code may the meaning stay inconclusive. The test fails on `bad`.
    pub fn new(
        good: &Setup,
        bad: Option<&Setup>,
        case: &Module,
        signature: Option<&Signature>,
    ) -> Result<Self, Error> {
        let needs_meaning = signature.is_none_or(|signature| signature.kind == Kind::WrongCode);
        let not_right = |verdict: String| Error::NotRight {
            subject: good.subject.to_string(),
            verdict,
        };
        let printed = printed_by(good, case)?;
        match oracle::judge_one(good, case, &Checks::default())?.verdict {
            verdict if verdict.is_right() || (verdict.ran_cleanly() && !needs_meaning) => {}
            verdict => return Err(not_right(verdict.to_string())),
        }
        let printed = printed.ok_or_else(|| not_right("it fails on some runs".to_owned()))?;
        let input = Module {
            comments: Vec::new(),
            ..case.clone()
        }
        .to_string();
        let pairs = functions(&input).into_iter().zip(functions(&printed));
        let checks = pairs.map(|((name, input), (same, output))| {
            updatable::Checks::new(name, &input, &output).filter(|_| name == same)
        });
        let mut checks: Option<Vec<_>> = checks.collect();
        match bad
            .map(|bad| Ok::<_, Error>((bad, printed_by(bad, case)?)))
            .transpose()?
        {
            Some((bad, Some(wrong))) if functions(&wrong) == functions(&printed) => {
                let [bad, good] = [bad, good].map(|setup| setup.subject.to_string());
                return Err(Error::SameCode { bad, good });
            }
            Some((_, Some(wrong))) => {
                let bodies = functions(&wrong);
                checks.take_if(|checks| {
                    checks
                        .iter()
                        .zip(&bodies)
                        .all(|(it, (_, body))| it.accept(body))
                });
            }
            // It stops, which fails any test.
            Some((_, None)) => {}
            None => {
                _ = checks.take_if(|_| {
                    signature.is_none_or(|it| !matches!(it.kind, Kind::Crash | Kind::Hang))
                })
            }
        }

        let origin = signature.map(|it| without_directives(&it.to_string()));
        let origin = origin
            .map(|it| format!("\n# Found by mirfuzz: {it}\n"))
            .unwrap_or_default();
        // lit would run a RUN line that it finds in a name or a string.
        let has_keyword = |text: &str| LIT_KEYWORDS.iter().any(|keyword| text.contains(keyword));
        let end = if has_keyword(&origin) || has_keyword(&input) {
            "# END.\n"
        } else {
            ""
        };
        let run = good.run_line();
        let text = match &checks {
            Some(checks) => {
                let (note, code) = (updatable::NOTE, with_checks(&input, checks));
                format!("{note}\n{run} | FileCheck %s\n{end}{origin}\n{code}")
            }
            None => {
                let checks = exact_checks(&printed);
                format!("{run} | FileCheck --match-full-lines %s\n{end}{origin}\n{input}\n{checks}")
            }
        };
        let is_exact = checks.is_none();
        Ok(Self { text, is_exact })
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

/// Puts the checks of each function into its body.
fn with_checks(input: &str, checks: &[updatable::Checks]) -> String {
    let (mut text, mut rest, mut due) = (String::new(), checks.iter(), None::<&updatable::Checks>);
    for line in input.lines() {
        text.extend(
            due.take_if(|it| it.precede(line))
                .map(updatable::Checks::render),
        );
        text.extend([line, "\n"]);
        if line.starts_with("body:") {
            due = rest.next();
        }
    }
    text
}

fn exact_checks(output: &str) -> String {
    let literal = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        words
            .join(" ")
            .replace("{{", "{{[{][{]}}")
            .replace("[[", "{{\\[\\[}}")
    };
    let mut text = String::new();
    for (name, body) in functions(output) {
        _ = writeln!(
            text,
            "# CHECK-LABEL: name: {}\n# CHECK: body: |",
            literal(name)
        );
        for line in body {
            _ = match line.find(|letter| letter != ' ') {
                Some(indent) => {
                    writeln!(text, "# CHECK-NEXT: {}{}", &line[..indent], literal(line))
                }
                None => writeln!(text, "# CHECK-NEXT: {{{{ +}}}}"),
            };
        }
        text += "# CHECK-NOT: {{.}}\n# CHECK: ...\n";
    }
    text
}
