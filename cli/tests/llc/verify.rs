//! The verifier against LLVM's: on the examples of each rule, and on damaged generated functions.

use std::path::Path;

use libtest_mimic::Trial;
use mirfuzz_generate::{Config, seeded};
use mirfuzz_ir::Stage;
use mirfuzz_subject::Machine;
use mirfuzz_target::Arch;
use mirfuzz_verify::contract::unmet_expectation;
use mirfuzz_verify::{Options, Rule, RuleSet, broken_rules};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;

use crate::damage::damage;
use crate::support::Sandbox;

pub fn trials() -> Vec<Trial> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../core/verify/tests/rules");
    let mut files: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    let trial = |file: std::path::PathBuf| {
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let rule = Rule::named(name.split('.').next().unwrap()).unwrap();
        let test = move || llc_agrees(rule, &std::fs::read_to_string(file).unwrap());
        crate::trial(format!("verify::{name}"), &[22], test)
    };
    let damaged = Arch::ALL.map(|arch| {
        crate::trial(
            format!("verify::damaged::{}", arch.name()),
            &[22],
            move || llc_agrees_on_damage(arch),
        )
    });
    files.into_iter().map(trial).chain(damaged).collect()
}

/// llc rejects the examples of a valid rule, and accepts those of a strict one.
fn llc_agrees(rule: Rule, text: &str) {
    let (run_line, functions) = text.split_once('\n').unwrap();
    let args = run_line
        .strip_prefix("# RUN: llc")
        .unwrap()
        .replace("%s", "a.mir");
    let sandbox = Sandbox::new();
    let llc = |functions: &str| {
        sandbox.write("a.mir", functions);
        let mut command = sandbox.command("llc-22", &args);
        command
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .output()
            .unwrap()
    };
    let is_invalid = |function: &&str| function.contains("name: bad_") && !rule.is_strict();
    let (invalid, valid): (Vec<_>, Vec<_>) =
        functions.split_inclusive("...\n").partition(is_invalid);
    for function in invalid {
        assert!(!llc(function).status.success(), "llc accepts\n{function}");
    }
    let output = llc(&valid.concat());
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// llc accepts what is valid, and computes sound live intervals for what is well-formed. It stops
/// at the first invalid function, so it gets only one for each rule.
fn llc_agrees_on_damage(arch: Arch) {
    let (mut valid, mut well_formed, mut invalid) = (String::new(), String::new(), Vec::new());
    let mut sampled = RuleSet::NONE;
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for (number, stage) in (0..300).zip(Stage::ALL.into_iter().cycle()) {
        let mut function = seeded(&Config::new(arch, stage), 0, number).function;
        damage(&mut function, &mut random);
        let broken = broken_rules(&function, &Options::STRICT);
        if broken.without_strict().is_empty() {
            valid += &function.to_string();
        } else if (broken.without_strict() & sampled).is_empty() {
            sampled = sampled | broken.without_strict();
            invalid.push(function.to_string());
        }
        if broken.is_empty()
            && stage == Stage::PreRa
            && unmet_expectation("greedy", &function).is_none()
        {
            well_formed += &function.to_string();
        }
    }
    assert!(invalid.len() >= 4 && !well_formed.is_empty(), "{sampled:?}");
    let sandbox = Sandbox::new();
    let llc = |pass: &str, functions: &str| {
        sandbox.write("a.mir", functions);
        let mut command = sandbox.command(
            "llc-22",
            &format!("-run-pass={pass} -verify-machineinstrs -o a.out a.mir"),
        );
        command
            .args(Machine::for_arch(arch).llc_args())
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .output()
            .unwrap()
    };
    for output in [llc("none", &valid), llc("liveintervals", &well_formed)] {
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    for function in invalid {
        assert!(
            !llc("none", &function).status.success(),
            "llc accepts\n{function}"
        );
    }
}
