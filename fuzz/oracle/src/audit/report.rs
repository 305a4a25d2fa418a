//! What an audit found.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mirfuzz_ir::ParseError;
use mirfuzz_subject::Machine;
use mirfuzz_subject::process::End;
use serde::Serialize;
use similar::TextDiff;

use crate::{Failure, Reason, Verdict, Waiver, Waivers};

#[derive(Clone, Debug)]
pub struct StepReport {
    pub pass: String,
    /// The line of the dump at which the pass's output starts.
    pub line: usize,
    pub verdict: Verdict,
    pub waivers: Waivers,
}

#[derive(Clone, Debug, Default)]
pub struct FunctionReport {
    pub name: String,
    /// Earlier steps of the function were reported before.
    pub is_continued: bool,
    pub steps: Vec<StepReport>,
    pub finding: Option<Finding>,
    pub unreadable: Vec<Unreadable>,
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// Empty if the compiler crashed and did not say where.
    pub function: String,
    pub failure: Failure,
    /// `file:line:column`, if there is debug information.
    pub source: Option<String>,
    /// The line of the dump at which the pass's output starts. A crash has none.
    pub line: Option<usize>,
    pub machine: Machine,
    /// The LLVM IR that the back end was given, if the dump holds it and [`super::Options::modules`] is set.
    pub module: Option<PathBuf>,
}

impl Finding {
    /// What the pass did, as a unified diff.
    pub fn diff(&self) -> Option<String> {
        diff(&self.failure, 2)
    }
}

pub(super) fn diff(failure: &Failure, context: usize) -> Option<String> {
    let (before, after) = (
        failure.before.as_ref()?.to_string(),
        failure.after.as_ref()?.to_string(),
    );
    let body = |text: &str| text.find("\nbody:").unwrap_or(0);
    let diff = TextDiff::configure()
        .algorithm(similar::Algorithm::Patience)
        .diff_lines(&before[body(&before)..], &after[body(&after)..]);
    Some(diff.unified_diff().context_radius(context).to_string())
}

/// A step whose output differs, in a way that rests on an opcode which the pass may know more of.
#[derive(Clone, Debug, Serialize)]
pub struct Suspect {
    pub function: String,
    pub pass: String,
    #[serde(rename = "dump_line")]
    pub line: usize,
    pub witness: String,
}

#[derive(Clone, Debug)]
pub struct Unreadable {
    pub function: String,
    pub pass: String,
    /// Its line is the dump's.
    pub error: ParseError,
}

/// Steps by their verdicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub proved: usize,
    pub agreed: usize,
    pub inconclusive: usize,
    pub failed: usize,
}

impl Tally {
    pub fn steps(&self) -> usize {
        self.decided() + self.inconclusive
    }

    pub fn decided(&self) -> usize {
        self.proved + self.agreed + self.failed
    }

    fn count(&mut self, verdict: &Verdict) {
        *match verdict {
            Verdict::Unchanged => return,
            Verdict::Proved => &mut self.proved,
            Verdict::Agreed => &mut self.agreed,
            Verdict::Inconclusive(_) => &mut self.inconclusive,
            Verdict::Fail(_) => &mut self.failed,
        } += 1;
    }
}

/// All lists are in the order of the dump, whatever the number of workers.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Those of functions that were not asked for too.
    pub snapshots: usize,
    pub functions: usize,
    pub verdicts: Tally,
    pub passes: BTreeMap<String, Tally>,
    /// Inconclusive steps, by their reasons.
    pub reasons: BTreeMap<&'static str, usize>,
    pub waivers: BTreeMap<Waiver, usize>,
    pub findings: Vec<Finding>,
    pub suspects: Vec<Suspect>,
    pub unreadable: Vec<Unreadable>,
    /// How the compiler ended, if one ran to its end.
    pub end: Option<End>,
    /// Its standard output, if that was kept.
    pub output: Vec<u8>,
    pub is_interrupted: bool,
}

impl Report {
    pub(super) fn add(&mut self, function: FunctionReport) {
        self.functions += usize::from(!function.is_continued);
        self.findings.extend(function.finding);
        self.unreadable.extend(function.unreadable);
        for step in function.steps {
            self.verdicts.count(&step.verdict);
            self.passes
                .entry(step.pass.clone())
                .or_default()
                .count(&step.verdict);
            for waiver in step.waivers {
                *self.waivers.entry(waiver).or_default() += 1;
            }
            if let Verdict::Inconclusive(reason) = step.verdict {
                *self.reasons.entry(reason.name()).or_default() += 1;
                if let Reason::Suspect(witness) = reason {
                    self.suspects.push(Suspect {
                        function: function.name.clone(),
                        pass: step.pass,
                        line: step.line,
                        witness,
                    });
                }
            }
        }
    }

    pub(super) fn sort(&mut self) {
        self.findings.sort_by_key(|finding| finding.line);
        self.suspects.sort_by_key(|suspect| suspect.line);
        self.unreadable
            .sort_by_key(|unreadable| unreadable.error.line);
    }
}
