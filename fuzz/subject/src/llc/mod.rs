//! A real llc as a subject.

mod batch;
pub(crate) mod diagnosis;
mod dump;
mod legs;
pub(crate) mod linked;
mod program;
pub mod programs;
mod reply;
mod rotation;
mod schedule;

use std::fmt;
use std::path::Path;
use std::time::Duration;

use mirfuzz_ir::Module;
use mirfuzz_target::Arch;

use crate::process::Limits;
use crate::subject::replies_of_runs;
use crate::{Abilities, Anchor, Error, Passes, Reply, Run, Setup, Subject, Wanted, Watch};
use batch::Batch;
pub(crate) use diagnosis::reason_for;
pub use program::Llc;

/// Compiling IR takes far longer than one pass does.
const IR_TIME_FACTOR: u32 = 20;

impl fmt::Display for Llc {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "llc {}", self.version)
    }
}

impl Subject for Llc {
    fn abilities(&self) -> Abilities {
        Abilities {
            batches: true,
            instructions_per_start: 3000,
            shows_steps_freely: false,
            has_pipeline: true,
            has_coverage: false,
            answers_for_any_input: false,
        }
    }

    fn run(
        &self,
        setup: &Setup,
        cases: &[&Module],
        every_pass: bool,
        watch: &mut Watch<'_>,
    ) -> Result<Vec<Run>, Error> {
        legs::run(self, setup, cases, every_pass, watch)
    }

    fn replies(&self, setup: &Setup, cases: &[&Module]) -> Result<Vec<Reply>, Error> {
        if setup.passes.fits_one_process() {
            Batch::new(self, setup, cases).all()
        } else {
            replies_of_runs(setup, cases)
        }
    }

    fn search(
        &self,
        setup: &Setup,
        cases: &[&Module],
        wanted: &Wanted<'_>,
    ) -> Result<Vec<Option<Reply>>, Error> {
        if setup.passes.fits_one_process() {
            Batch::new(self, setup, cases).until(wanted)
        } else {
            Ok(replies_of_runs(setup, cases)?
                .into_iter()
                .map(Some)
                .collect())
        }
    }

    fn compile(&self, setup: &Setup, ir: &str) -> Result<Reply, Error> {
        let limits = Limits {
            time: setup.limits.time * IR_TIME_FACTOR,
            output: mirfuzz_ir::MAX_FILE_BYTES,
            ..setup.limits
        };
        let output = self.start(&setup.llc_args(), "ir", ir, &limits)?;
        reply::reply_to(self, setup, output.into())
    }

    fn dump(&self, setup: &Setup, case: &Module) -> Result<Option<Vec<u8>>, Error> {
        dump::of(self, setup, case)
    }

    fn stops(&self, setup: &Setup) -> Result<Vec<Anchor>, Error> {
        schedule::stops(self, setup)
    }

    fn rotation(&self, arch: Arch) -> Result<Vec<(Passes, Vec<&'static str>)>, Error> {
        rotation::of(self, arch)
    }

    fn ample_time(&self) -> Duration {
        const LEAST: Duration = Duration::from_millis(400);
        const STARTS: u32 = 10;
        LEAST.max(self.start_time * STARTS)
    }

    fn family(&self) -> String {
        "llc".to_owned()
    }

    fn version(&self) -> Option<&str> {
        Some(&self.version)
    }

    fn program(&self) -> Option<&Path> {
        Some(&self.program)
    }
}
