//! What every subject can be asked.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mirfuzz_ir::{Module, Target};
use mirfuzz_passes::Fault;
use mirfuzz_target::Arch;

use crate::{Anchor, Error, Instrumented, Machine, Passes, Reply, Run, Setup, Watch};

pub type SharedSubject = Arc<dyn Subject>;

/// Picks the reply that a caller is looking for.
pub type Wanted<'a> = dyn Fn(&Reply) -> bool + 'a;

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// A start costs as much as many small cases, so they share one; a failure costs another.
    pub batches: bool,
    /// About how many instructions it reads in the time of a start.
    pub instructions_per_start: usize,
    /// Showing the output of every pass costs no more than showing the last.
    pub shows_steps_freely: bool,
    /// It has LLVM's own pipeline and flags, so it takes LLVM IR and any RUN line.
    pub has_pipeline: bool,
    /// It tells the edges of its own code that a case reaches, as [`Run::features`].
    pub has_coverage: bool,
    /// It refuses input that its passes do not take, and keeps every strict rule on all the rest.
    pub answers_for_any_input: bool,
}

pub trait Subject: fmt::Debug + fmt::Display + Send + Sync {
    fn abilities(&self) -> Abilities;

    /// Runs all cases. `watch` sees the output of every pass, or with `every_pass` off, of as few
    /// as is cheapest. The end of a case does not depend on the others.
    fn run(
        &self,
        setup: &Setup,
        cases: &[&Module],
        every_pass: bool,
        watch: &mut Watch<'_>,
    ) -> Result<Vec<Run>, Error>;

    /// The reply to every case.
    fn replies(&self, setup: &Setup, cases: &[&Module]) -> Result<Vec<Reply>, Error> {
        replies_of_runs(setup, cases)
    }

    /// The replies at least up to the first that is `wanted`, as cheaply as can be: a case that ends
    /// well may have none, and the caller has to check the one that it keeps alone.
    fn search(
        &self,
        setup: &Setup,
        cases: &[&Module],
        _wanted: &Wanted<'_>,
    ) -> Result<Vec<Option<Reply>>, Error> {
        Ok(self.replies(setup, cases)?.into_iter().map(Some).collect())
    }

    /// The reply to a file of LLVM IR.
    fn compile(&self, _setup: &Setup, _ir: &str) -> Result<Reply, Error> {
        Err(Error::NeedsMir)
    }

    /// What it prints of a case after each pass of the setup's range, if it can.
    fn dump(&self, _setup: &Setup, _case: &Module) -> Result<Option<Vec<u8>>, Error> {
        Ok(None)
    }

    /// What [`Run::features`] is for MIR, for a file of LLVM IR.
    fn features_of_program(&self, _setup: &Setup, _ir: &str) -> Result<Vec<u32>, Error> {
        Ok(Vec::new())
    }

    /// The functions whose edges it counts.
    fn instrumented(&self) -> &[Instrumented] {
        &[]
    }

    /// Its own table for a machine, if it can read one that serves better than the embedded.
    fn table(&self, _machine: &Machine) -> Result<Option<&'static Target>, Error> {
        Ok(None)
    }

    /// A slower subject that has the last word on its failures.
    fn plain(&self) -> Option<SharedSubject> {
        None
    }

    /// The place after each pass of the setup's range at which it can stop, in order.
    fn stops(&self, _setup: &Setup) -> Result<Vec<Anchor>, Error> {
        Ok(Vec::new())
    }

    /// The passes and flags that a campaign goes round when the user names none.
    fn rotation(&self, arch: Arch) -> Result<Vec<(Passes, Vec<&'static str>)>, Error>;

    /// A time in which it is through with a small case that does not hang.
    fn ample_time(&self) -> Duration {
        Duration::MAX
    }

    /// Its name without a version. Part of the ids of findings.
    fn family(&self) -> String {
        self.to_string()
    }

    /// The version of the LLVM behind it, such as `22.1.8`.
    fn version(&self) -> Option<&str> {
        None
    }

    /// The major version.
    fn release(&self) -> Option<u32> {
        self.version()?.split('.').next()?.parse().ok()
    }

    /// The program that runs its RUN lines.
    fn program(&self) -> Option<&Path> {
        None
    }

    /// The known bugs that are switched on.
    fn faults(&self) -> &[Fault] {
        &[]
    }

    fn fault_names(&self) -> Vec<String> {
        self.faults()
            .iter()
            .map(|fault| fault.name().to_owned())
            .collect()
    }
}

impl PartialEq for dyn Subject {
    fn eq(&self, other: &Self) -> bool {
        self.program() == other.program() && self.faults() == other.faults()
    }
}

pub(crate) fn replies_of_runs(setup: &Setup, cases: &[&Module]) -> Result<Vec<Reply>, Error> {
    let reply = |run: Run| match run.output {
        Ok(output) => Reply::printed(output.to_string()),
        Err(halt) => Reply {
            stderr: match &halt {
                crate::Halt::Failed(failure) => failure.message.clone(),
                crate::Halt::Inconclusive(reason) => reason.to_string(),
            },
            end: Err(halt),
            ..Reply::printed(String::new())
        },
    };
    Ok(setup
        .run(cases, false, &mut |_| Ok(()))?
        .into_iter()
        .map(reply)
        .collect())
}
