//! `mirfuzz audit`. A test whose compiler is missing shows as ignored; with MIRFUZZ_REQUIRE_LLC set, it fails.

#[path = "../support/mod.rs"]
mod support;

mod compilers;
mod dumps;
mod planting;

use std::os::unix::fs::PermissionsExt;

use libtest_mimic::{Arguments, Trial};

/// A test that runs each of `programs`.
fn trial(name: &str, programs: &[&str], test: impl FnOnce() + Send + 'static) -> Trial {
    let is_missing = |program: &&str| {
        std::process::Command::new(program)
            .arg("--version")
            .output()
            .is_err()
    };
    let is_ignored =
        std::env::var_os("MIRFUZZ_REQUIRE_LLC").is_none() && programs.iter().any(is_missing);
    let run = || {
        test();
        Ok(())
    };
    Trial::test(name, run).with_ignored_flag(is_ignored)
}

fn script(sandbox: &support::Sandbox, name: &str, text: &str) {
    sandbox.write(name, format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// `[PROGRAMS] FUNCTION` for each test.
macro_rules! trials {
    ($([$($program:literal),*] $test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            vec![$(crate::trial(stringify!($test), &[$($program),*], $test)),*]
        }
    };
}
use trials;

fn main() {
    let trials = dumps::trials().into_iter().chain(compilers::trials());
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
