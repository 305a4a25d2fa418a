//! Tests that need llc, and one test for each file of seeds/.
//!
//! A test whose llc is missing shows as ignored. With MIRFUZZ_REQUIRE_LLC set, it runs and fails.

#[path = "../support/mod.rs"]
mod support;

mod campaign;
mod damage;
mod generate;
mod linked;
mod programs;
mod reduce;
mod seeds;
mod subject;
mod triage;
mod verdicts;
mod verify;

use libtest_mimic::{Arguments, Trial};
use mirfuzz_subject::Llc;

/// A test that runs `llc-RELEASE` for each of `releases`.
fn trial(name: impl Into<String>, releases: &[u32], test: impl FnOnce() + Send + 'static) -> Trial {
    let missing = releases
        .iter()
        .any(|release| Llc::open(format!("llc-{release}")).is_err());
    let run = || {
        test();
        Ok(())
    };
    Trial::test(name, run)
        .with_ignored_flag(missing && std::env::var_os("MIRFUZZ_REQUIRE_LLC").is_none())
}

fn main() {
    let mut trials = Vec::new();
    trials.extend(generate::trials());
    trials.extend(campaign::trials());
    trials.extend(programs::trials());
    trials.extend(linked::trials());
    trials.extend(reduce::trials());
    trials.extend(seeds::trials());
    trials.extend(subject::trials());
    trials.extend(triage::trials());
    trials.extend(verdicts::trials());
    trials.extend(verify::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
