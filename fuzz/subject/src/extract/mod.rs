//! The extractor, which reads a target table out of an LLVM installation.

use std::path::Path;
use std::process::Command;

use mirfuzz_ir::target::Table;

use crate::installation::{Error, Installation, output_of};
use crate::{Machine, process};

pub(crate) const SOURCE: &str = concat!(
    include_str!("table.cpp"),
    include_str!("hooks.cpp"),
    include_str!("main.cpp")
);
const OLDEST_RELEASE: u32 = 17;

/// `compiler` is a C++17 compiler, and LLVM's headers must be installed.
pub fn extract(llvm_config: &Path, compiler: &Path, machine: &Machine) -> Result<Table, Error> {
    let installation = Installation::new(llvm_config, compiler, OLDEST_RELEASE)?;
    let folder = process::scratch_dir()?;
    let extractor = folder.path().join("extractor");
    build(&installation, &extractor)?;
    read(&extractor, machine)
}

pub(crate) fn build(installation: &Installation, extractor: &Path) -> Result<(), Error> {
    // The sub-byte classes of some targets trip an assertion in LLVM's headers.
    installation.build(SOURCE, &["-DNDEBUG"], extractor)
}

pub(crate) fn read(extractor: &Path, machine: &Machine) -> Result<Table, Error> {
    let mut run = Command::new(extractor);
    run.args([&machine.triple, &machine.cpu, &machine.features]);
    let (table, hooks) = serde_json::from_str(&output_of("the extractor", run, "")?)?;
    Ok(Table { hooks, ..table })
}
