//! A failure as it is handed to the user: its record, its two cases, and its report.

mod report;
mod shape;

use std::path::Path;

use mirfuzz_ir::Module;
use mirfuzz_oracle::programs::ir_of;
use mirfuzz_subject::files::Output;
use mirfuzz_subject::{stable_hash, target_name};
use serde::{Deserialize, Serialize};

use crate::programs::{self, ProgramRecord};
use crate::triage::{Cause, FailingCase};

pub use shape::shape;

use crate::stored;
use mirfuzz_subject::files;
use mirfuzz_subject::{Failure, Kind, Setup, Signature};

/// `finding.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub id: String,
    pub kind: Kind,
    pub pass: String,
    /// The rest of the signature.
    pub detail: String,
    /// How many cases failed this way.
    pub count: u64,
    pub target: String,
    /// llc's version; absent for the built-in passes.
    pub llc: Option<String>,
    pub faults: Vec<String>,
    /// Where the original case came from.
    pub origin: String,
    /// It takes the input file as its last argument.
    pub command: String,
    /// Whether the command shows the failure without mirfuzz.
    pub by_subject: bool,
    pub original_instructions: usize,
    pub instructions: usize,
    /// False if the reduction was cut short.
    pub minimal: bool,
    /// Findings of one subject with the same shape are merged.
    pub shape: String,
    /// The signatures that were merged into this one.
    pub also: Vec<Signature>,
    /// Findings that are thought to come from one bug have the same. Empty until it is worked out.
    #[serde(default)]
    pub cause: String,
    #[serde(default)]
    pub reach: Reach,
    /// For wrong code: the instructions compute the right value, and only the liveness flags are wrong.
    #[serde(default)]
    pub only_liveness: bool,
    /// How many of the `count` cases were counted by their signature alone.
    #[serde(default)]
    pub unexamined: u64,
    /// What the reduced case has that the pipeline never hands to its first pass.
    pub unusual: Vec<String>,
    /// Other releases of llc that the original case was tried on.
    pub fails_on: Vec<u32>,
    pub passes_on: Vec<u32>,
    /// What running both subjects on the original case showed.
    pub comparison: Option<String>,
    pub message: String,
    pub witness: Option<String>,
    /// From the guilty pass's input to its output.
    pub diff: Option<String>,
    /// For reach `ir`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramRecord>,
    /// Keys that a user has added.
    #[serde(flatten)]
    pub others: serde_json::Map<String, serde_json::Value>,
}

/// How near a failure is to what a compiler really sees. The nearest comes first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Reach {
    /// Plain llc fails on the LLVM IR that comes with it.
    Ir,
    /// Only MIR is known to show it, with nothing unusual in it.
    #[default]
    Mir,
    /// It needs what the pipeline never hands to the pass.
    Unusual,
}

impl Reach {
    pub fn of_mir(unusual: &[String]) -> Self {
        if unusual.is_empty() {
            Self::Mir
        } else {
            Self::Unusual
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub record: Record,
    /// Both start with their RUN and MIRFUZZ lines.
    pub original: String,
    pub reduced: String,
    /// `reduced.ll`, for reach `ir`. It starts with such lines too.
    #[serde(default)]
    pub ir: Option<String>,
}

impl Record {
    pub const VERSION: u32 = 1;

    /// Where an earlier release has named none, the finding is a cause of its own.
    pub fn cause(&self) -> String {
        if self.cause.is_empty() {
            format!("{} on {}", self.signature(), self.target)
        } else {
            self.cause.clone()
        }
    }

    pub fn signature(&self) -> Signature {
        Signature::new(self.kind, &self.pass, &self.detail)
    }

    /// With `by_shape`, the same cause and signature do not suffice.
    pub fn is_duplicate_of(&self, other: &Self, by_shape: bool) -> bool {
        let identity = |record: &Self| {
            (
                record.llc.clone(),
                record.faults.clone(),
                record.fails_on.clone(),
                record.cause.clone(),
            )
        };
        let is_alike =
            !by_shape && self.target == other.target && self.signature() == other.signature();
        (is_alike || self.shape == other.shape)
            && self.reach == other.reach
            && identity(self) == identity(other)
    }

    /// What real programs can reach first, then wrong values, then the smallest.
    pub fn rank(&self) -> impl Ord + use<> {
        (
            self.reach,
            self.kind,
            self.only_liveness,
            self.instructions,
            self.id.clone(),
        )
    }
}

impl Finding {
    /// The case stands as its own reduction until [`Self::set_reduced`].
    pub fn new(id: String, failing: &FailingCase) -> Self {
        let FailingCase { setup, failure, .. } = failing;
        let mut case = failing.case.clone();
        setup.stamp(&mut case, Some(&failure.signature));
        let Signature { kind, pass, detail } = failure.signature.clone();
        let ir = ir_of(setup, &failing.case);
        let record = Record {
            version: Record::VERSION,
            id,
            kind,
            pass,
            detail,
            count: 1,
            target: target_name(&setup.machine),
            llc: setup.subject.version().map(str::to_owned),
            faults: setup.subject.fault_names(),
            origin: failing.origin.clone(),
            command: String::new(),
            by_subject: false,
            original_instructions: ir.map_or(
                mirfuzz_reducer::instruction_count(&case),
                programs::instruction_count,
            ),
            instructions: 0,
            minimal: false,
            shape: String::new(),
            also: Vec::new(),
            unusual: Vec::new(),
            fails_on: failing.fails_on.clone(),
            passes_on: failing.passes_on.clone(),
            comparison: failing.comparison.map(str::to_owned),
            cause: String::new(),
            reach: Reach::Mir,
            only_liveness: false,
            unexamined: 0,
            others: serde_json::Map::new(),
            program: ir.map(|_| ProgramRecord::of(setup)),
            message: String::new(),
            witness: None,
            diff: None,
        };
        let mut finding = Self {
            record,
            original: case.to_string(),
            reduced: String::new(),
            ir: ir.map(|ir| {
                programs::as_ll(setup, &failure.signature, &ProgramRecord::default(), ir)
            }),
        };
        finding.set_reduced(setup, &case, failure);
        finding
    }

    /// `case` is stamped with `setup`, and fails as `failure` says.
    pub fn set_reduced(&mut self, setup: &Setup, case: &Module, failure: &Failure) {
        let record = &mut self.record;
        record.command = setup.command_line();
        record.by_subject = failure.by_subject;
        record.instructions = match &self.ir {
            Some(ir) => programs::instruction_count(ir),
            None => mirfuzz_reducer::instruction_count(case),
        };
        record.shape = format!(
            "{:016x}",
            stable_hash(format!(
                "{} {}\n{}",
                record.target,
                record.pass,
                shape(case)
            ))
        );
        record.unusual = setup.unusual(case).names();
        record.reach = Reach::of_mir(&record.unusual);
        if self.ir.is_some() {
            (record.reach, record.unusual) = (Reach::Ir, Vec::new());
        }
        record.cause = Cause::of(&*setup.subject, failure).name;
        record.only_liveness = failure.only_liveness;
        record.message = failure.message.clone();
        record.witness = failure.witness.clone();
        record.diff = failure
            .before
            .as_ref()
            .zip(failure.after.as_ref())
            .map(|(before, after)| report::diff(before, after));
        self.reduced = case.to_string();
    }

    pub fn read(folder: &Path) -> Result<Self, stored::Error> {
        let mut record: Record = stored::read(&folder.join("finding.json"), Record::VERSION)?;
        if record.cause.is_empty() {
            record.reach = Reach::of_mir(&record.unusual);
        }
        let ir = folder.join("reduced.ll");
        Ok(Self {
            ir: ir.exists().then(|| files::read_text(&ir)).transpose()?,
            record,
            original: files::read_text(&folder.join("original.mir"))?,
            reduced: files::read_text(&folder.join("reduced.mir"))?,
        })
    }

    /// Writes its files, each in one step.
    pub fn write(&self, folder: &Path) -> Result<(), files::Error> {
        files::write(&folder.join("original.mir"), &self.original)?;
        files::write(&folder.join("reduced.mir"), &self.reduced)?;
        if let Some(ir) = &self.ir {
            files::write(&folder.join("reduced.ll"), ir)?;
        }
        self.write_description(folder)
    }

    /// The files that change as more cases are counted.
    pub fn write_description(&self, folder: &Path) -> Result<(), files::Error> {
        let path = folder.join("report.md");
        let report = Output::chosen(&path, &[] as &[&Path]);
        // A report with the user's notes in it stays as it is.
        if report.path() == path {
            report.write_page(&report::markdown(self))?;
        }
        stored::write(&folder.join("finding.json"), &self.record)
    }
}
