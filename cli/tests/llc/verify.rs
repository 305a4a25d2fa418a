//! LLVM's verifier rejects the examples of the valid rules, and accepts those of the strict ones.

use std::path::Path;

use libtest_mimic::Trial;
use mirfuzz_check::verify::Rule;

use crate::support::Sandbox;

pub fn trials() -> Vec<Trial> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../core/check/tests/rules");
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
    files.into_iter().map(trial).collect()
}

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
