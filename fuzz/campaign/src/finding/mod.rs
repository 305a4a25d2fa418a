//! A failure as it is handed to the user: its record, its two cases, and its report.

mod report;
mod shape;

use std::path::Path;

use mirfuzz_ir::Module;
use mirfuzz_subject::{stable_hash, target_name};
use serde::{Deserialize, Serialize};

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
    /// What the reduced case has that instruction selection never emits.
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub record: Record,
    /// Both start with their RUN and MIRFUZZ lines.
    pub original: String,
    pub reduced: String,
}

impl Record {
    pub const VERSION: u32 = 1;

    pub fn signature(&self) -> Signature {
        Signature::new(self.kind, &self.pass, &self.detail)
    }

    pub fn is_duplicate_of(&self, other: &Self) -> bool {
        let identity = |record: &Self| {
            (
                record.llc.clone(),
                record.faults.clone(),
                record.fails_on.clone(),
            )
        };
        self.shape == other.shape && identity(self) == identity(other)
    }

    /// Wrong code first, then what real programs can reach, then the smallest.
    pub fn rank(&self) -> impl Ord + use<> {
        (
            self.kind,
            !self.unusual.is_empty(),
            self.instructions,
            self.id.clone(),
        )
    }
}

impl Finding {
    /// The case stands as its own reduction until [`Self::set_reduced`].
    pub fn new(
        id: String,
        origin: String,
        setup: &Setup,
        mut case: Module,
        failure: &Failure,
    ) -> Self {
        setup.stamp(&mut case, Some(&failure.signature));
        let Signature { kind, pass, detail } = failure.signature.clone();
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
            origin,
            command: String::new(),
            by_subject: false,
            original_instructions: mirfuzz_reducer::instruction_count(&case),
            instructions: 0,
            minimal: false,
            shape: String::new(),
            also: Vec::new(),
            unusual: Vec::new(),
            fails_on: Vec::new(),
            passes_on: Vec::new(),
            comparison: None,
            message: String::new(),
            witness: None,
            diff: None,
        };
        let mut finding = Self {
            record,
            original: case.to_string(),
            reduced: String::new(),
        };
        finding.set_reduced(setup, &case, failure);
        finding
    }

    /// `case` is stamped with `setup`, and fails as `failure` says.
    pub fn set_reduced(&mut self, setup: &Setup, case: &Module, failure: &Failure) {
        let record = &mut self.record;
        record.command = setup.command_line();
        record.by_subject = failure.by_subject;
        record.instructions = mirfuzz_reducer::instruction_count(case);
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
        Ok(Self {
            record: stored::read(&folder.join("finding.json"), Record::VERSION)?,
            original: files::read_text(&folder.join("original.mir"))?,
            reduced: files::read_text(&folder.join("reduced.mir"))?,
        })
    }

    /// Writes the four files, each in one step.
    pub fn write(&self, folder: &Path) -> Result<(), files::Error> {
        files::write(&folder.join("original.mir"), &self.original)?;
        files::write(&folder.join("reduced.mir"), &self.reduced)?;
        self.write_description(folder)
    }

    /// The files that change as more cases are counted.
    pub fn write_description(&self, folder: &Path) -> Result<(), files::Error> {
        files::write(&folder.join("report.md"), report::markdown(self))?;
        stored::write(&folder.join("finding.json"), &self.record)
    }
}
