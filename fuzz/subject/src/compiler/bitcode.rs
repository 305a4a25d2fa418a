//! Reads a file of LLVM IR, which for bitcode takes an llc.

use std::path::Path;
use std::process::Command;

use mirfuzz_ir::MAX_FILE_BYTES;

use super::flags::FIRST_PASS;
use crate::process::{self, Limits};
use crate::{Error, Subject};

/// The text of a bitcode file, as `llc` prints it before its first pass.
pub fn disassemble(llc: &dyn Subject, bitcode: &Path) -> Result<String, Error> {
    let program = llc.program().ok_or(Error::NeedsMir)?;
    let mut command = Command::new(program);
    command
        .args([
            &format!("-stop-before={FIRST_PASS}"),
            "-x",
            "ir",
            "-o",
            "-",
            "--",
        ])
        .arg(bitcode);
    let limits = Limits {
        output: MAX_FILE_BYTES,
        ..Limits::default()
    };
    let output = process::run(command, &[], &limits)?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let module = mirfuzz_ir::split(&printed, None)
        .ok()
        .filter(|_| output.succeeded());
    let ir = module.and_then(|(module, _)| module.ir);
    ir.as_deref()
        .map(str::to_owned)
        .ok_or_else(|| Error::Refused {
            program: program.display().to_string(),
            message: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        })
}
