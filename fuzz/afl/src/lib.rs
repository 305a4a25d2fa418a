//! The fuzz targets for AFL++. Its runtime links only under `cargo afl build`.

use std::process::ExitCode;

use mirfuzz_engines::{self as engines, FuzzTarget};

/// Serves `afl-fuzz`, or without it runs the input on standard input once.
pub fn fuzz(name: &str) -> ExitCode {
    let target = FuzzTarget::named(name).expect("each program is named after a fuzz target");
    engines::warm_up();
    serve(target)
}

#[cfg(fuzzing)]
fn serve(target: &'static FuzzTarget) -> ExitCode {
    afl::fuzz!(|bytes: &[u8]| target.run(bytes));
    ExitCode::SUCCESS
}

#[cfg(not(fuzzing))]
fn serve(target: &'static FuzzTarget) -> ExitCode {
    eprintln!("build afl-{} with `cargo afl build`", target.name);
    ExitCode::from(2)
}
