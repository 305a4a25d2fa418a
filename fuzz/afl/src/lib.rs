//! The fuzz targets for AFL++. Its runtime links only under `cargo afl build`.

#[cfg(feature = "llvm")]
pub mod llvm;

use std::panic::RefUnwindSafe;
use std::process::ExitCode;

use mirfuzz_engines::{self as engines, FuzzTarget};

/// Serves `afl-fuzz`, or without it runs the input on standard input once.
pub fn fuzz(name: &str) -> ExitCode {
    let target = FuzzTarget::named(name).expect("each program is named after a fuzz target");
    engines::warm_up();
    serve(name, |bytes| target.run(bytes))
}

#[cfg(fuzzing)]
fn serve(_name: &str, run: impl Fn(&[u8]) + RefUnwindSafe) -> ExitCode {
    afl::fuzz!(|bytes: &[u8]| run(bytes));
    ExitCode::SUCCESS
}

#[cfg(not(fuzzing))]
fn serve(name: &str, _run: impl Fn(&[u8]) + RefUnwindSafe) -> ExitCode {
    eprintln!("build afl-{name} with `cargo afl build`");
    ExitCode::from(2)
}
