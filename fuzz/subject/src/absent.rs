//! An LLVM that is known only by its version, as that of a pasted dump is.

use std::fmt;

use mirfuzz_ir::Module;
use mirfuzz_target::Arch;

use crate::{Abilities, Error, Passes, Run, Setup, Subject, Watch};

/// It can be named in a finding, and runs nothing.
#[derive(Debug)]
pub struct Absent {
    pub version: String,
}

impl fmt::Display for Absent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "llc {}", self.version)
    }
}

impl Subject for Absent {
    fn abilities(&self) -> Abilities {
        Abilities {
            batches: false,
            instructions_per_start: 0,
            shows_steps_freely: true,
            has_pipeline: true,
            has_coverage: false,
            answers_for_any_input: false,
        }
    }

    fn run(&self, _: &Setup, _: &[&Module], _: bool, _: &mut Watch<'_>) -> Result<Vec<Run>, Error> {
        Err(Error::NoLlc(self.to_string()))
    }

    fn rotation(&self, _: Arch) -> Result<Vec<(Passes, Vec<&'static str>)>, Error> {
        Err(Error::NoLlc(self.to_string()))
    }

    fn family(&self) -> String {
        "llc".to_owned()
    }

    fn version(&self) -> Option<&str> {
        Some(&self.version)
    }
}
