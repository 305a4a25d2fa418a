//! Edits, mutators and fuzz targets, on seeded cases.

mod edits;
mod mutators;
mod targets;

use mirfuzz_generate::{Config, seeded};
use mirfuzz_ir::{Function, Stage};
use mirfuzz_target::Arch;
use mirfuzz_verify::{Options, verify};

/// Generated functions of every target and stage. `MIRFUZZ_TEST_SCALE` multiplies their number.
fn functions(each: u64) -> impl Iterator<Item = Function> {
    let scale: u64 =
        std::env::var("MIRFUZZ_TEST_SCALE").map_or(1, |text| text.parse().expect("a number"));
    let configs = Arch::ALL
        .into_iter()
        .flat_map(|arch| Stage::ALL.map(|stage| Config::new(arch, stage)));
    configs.flat_map(move |config| {
        (0..each * scale).map(move |number| seeded(&config, 5, number).function)
    })
}

#[track_caller]
fn assert_well_formed(function: &Function, origin: impl FnOnce() -> String) {
    if let Some(violation) = verify(function, &Options::STRICT).violations.first() {
        panic!("{}\n{function}\n{}", origin(), violation.render(function));
    }
}
