//! What a campaign on llc reports, what it takes for known, and when it is green.

use std::collections::BTreeMap;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::trial;

const SEEDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../seeds");

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "triage::a_new_miscompile_is_not_known_by_its_signature",
            &[22],
            planted,
        ),
        trial(
            "triage::two_miscompiles_of_one_pass_are_two_causes",
            &[22],
            two_bugs,
        ),
        trial(
            "triage::the_catalogue_is_grouped_by_its_causes",
            &[22],
            catalogue,
        ),
        trial(
            "triage::a_pass_that_changes_nothing_is_not_green",
            &[22],
            idle_pass,
        ),
        trial(
            "triage::a_pass_gets_its_own_target_and_form",
            &[22],
            own_target,
        ),
        trial("triage::unusual_input_is_off_by_default", &[22], unusual),
        trial(
            "triage::ill_formed_input_is_never_proved",
            &[22],
            ill_formed,
        ),
        trial(
            "triage::a_strict_rule_alone_is_no_failure",
            &[22],
            strict_rules,
        ),
    ]
}

/// Writes `./llc`, which edits what llc 22 prints.
fn wrap(sandbox: &Sandbox, edit: &str) {
    sandbox.write(
        "script",
        format!("#!/bin/bash\nset -o pipefail\nllc-22 \"$@\" | sed -E '{edit}'\n"),
    );
    sandbox.run("install", "script llc").exits(0);
}

fn causes(summary: &Value) -> Vec<&str> {
    let findings = summary["findings"].as_array().unwrap();
    findings
        .iter()
        .map(|finding| finding["cause"].as_str().unwrap())
        .collect()
}

const NEW_CONSTANTS: &str = r"s/(S_MOV_B32) 10([0-9])$/\1 20\2/";
const FOLDING: &str =
    "fuzz --llc ./llc --input mir --passes si-fold-operands --cases 30 --size 12 --json";

fn planted() {
    let sandbox = Sandbox::new();
    wrap(&sandbox, NEW_CONSTANTS);
    for flags in ["--out out", "--baseline llc-22"] {
        let summary = sandbox
            .mirfuzz(&format!("{FOLDING} --known {SEEDS} {flags}"))
            .exits(1)
            .json();
        assert!(
            causes(&summary)[0].contains("changes a constant"),
            "{summary}"
        );
        assert_eq!(summary["findings"][0]["reach"], "mir");
    }
    assert!(
        sandbox
            .read("out/index.html")
            .contains("changes a constant")
    );
}

fn two_bugs() {
    let sandbox = Sandbox::new();
    wrap(
        &sandbox,
        &format!(r"{NEW_CONSTANTS}; s/= (S|V)_AND_B32/= \1_OR_B32/"),
    );
    let summary = sandbox
        .mirfuzz(&FOLDING.replace("30", "200"))
        .exits(1)
        .json();
    for cause in ["changes a constant", "_OR_B32"] {
        assert!(
            causes(&summary).iter().any(|name| name.contains(cause)),
            "{summary}"
        );
    }
    // What was counted by its signature alone is shown as such.
    assert!(summary["unexamined"].as_u64() > Some(0), "{summary}");
}

/// Model-labelled from LLVM's source: each row is one bug.
#[rustfmt::skip]
const BUGS: &[&[&str]] = &[
    &["902cc4cd", "755e1cac", "31809916"], &["e5ddf3d3", "a2f54d36", "52a71ad5"], &["fb5dfe5d", "9391d6fc", "8ef1e3bf"],
    &["90dfe835", "c3671356", "703a09a7"], &["c54c4ce4", "1628ff57", "f6001b6f"], &["fba514e5", "dce166d8"],
    &["d88de2da", "345780a9"], &["7b146938", "ef544902"], &["a3157b64"], &["51cf4f20"], &["37959951"], &["10f8f66f"],
    &["bb06eeb6"], &["43393a1a"], &["c91e0e1b"], &["d992c89e"], &["6f895f70"], &["319d8915"], &["8b4b7003"],
    &["7b9c7285"], &["4af9fd7e"], &["31a7941a"], &["9ffeae99"], &["d07ace1f"], &["e79758eb"],
];

fn catalogue() {
    let files = mirfuzz_subject::files::below(format!("{SEEDS}/llvm").as_ref()).unwrap();
    let bug_of = |file: &str| {
        BUGS.iter()
            .position(|bug| bug.iter().any(|hash| file.contains(hash)))
    };
    let labelled = files
        .iter()
        .map(|file| file.display().to_string())
        .filter(|file| bug_of(file).is_some());
    let replayed = Sandbox::new()
        .mirfuzz(&format!(
            "replay --json {}",
            Vec::from_iter(labelled).join(" ")
        ))
        .exits(1)
        .json();
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in replayed["results"].as_array().unwrap() {
        let cause = row["cause"].as_str().unwrap_or_else(|| panic!("{row}"));
        groups
            .entry(cause)
            .or_default()
            .push(bug_of(row["file"].as_str().unwrap()));
    }
    for (cause, bugs) in &groups {
        assert!(
            bugs.iter().all(|bug| *bug == bugs[0]),
            "`{cause}` joins two bugs"
        );
    }
    let pairs = |size: usize| size * (size - 1) / 2;
    let joined: usize = groups.values().map(|bugs| pairs(bugs.len())).sum();
    assert!(
        2 * joined >= BUGS.iter().map(|bug| pairs(bug.len())).sum::<usize>(),
        "{groups:?}"
    );
}

fn idle_pass() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .mirfuzz("fuzz --llc llc-22 --target x86-64 --input mir --passes funclet-layout --cases 30 --json")
        .exits(3);
    assert!(ran.stderr.contains("it changed no case"), "{}", ran.stderr);
    assert_eq!(ran.json()["verdicts"], json!({ "unchanged": 30 }));
    let summary = sandbox
        .mirfuzz("fuzz --llc llc-22 --passes phi-node-elimination --cases 5 --size 60 --json")
        .json();
    assert!(summary["changed"].as_u64() > Some(0));
    assert_eq!(
        summary["changed"],
        summary["passes"]["phi-node-elimination"]["changed"]
    );
}

fn own_target() {
    let sandbox = Sandbox::new();
    sandbox.mirfuzz("fuzz --llc llc-22 --passes x86-fixup-inst-tuning --cases 5 --out out");
    let state = sandbox.read("out/campaign.json");
    assert!(
        state.contains("post-ra of llc") && state.contains("-mtriple=x86_64"),
        "{state}"
    );
    for (flags, complaint) in [
        (
            "--target thumb2 --passes si-fold-operands",
            "another target",
        ),
        ("--passes ppc-mi-peepholes", "another target"),
        (
            "--passes machine-cp,register-coalescer,machine-cse",
            "does not take",
        ),
        ("--input mir --passes legalizer", "GlobalISel"),
    ] {
        let ran = sandbox
            .mirfuzz(&format!("fuzz --llc llc-22 --cases 5 {flags}"))
            .exits(2);
        assert!(ran.stderr.contains(complaint), "{}", ran.stderr);
    }
}

fn unusual() {
    let features = |flag: &str| {
        let command =
            format!("fuzz --llc llc-22 --passes dead-mi-elimination --cases 60 --json {flag}");
        Sandbox::new().mirfuzz(&command).json()["features"].clone()
    };
    assert!(features("")["undef-copy"].is_null());
    assert!(features("--unusual")["undef-copy"].as_u64() > Some(0));
}

fn ill_formed() {
    let sandbox = Sandbox::new();
    sandbox.write("case.mir", include_str!("cases/killed-then-live-in.mir"));
    for command in [
        "run case.mir --llc llc-22",
        "replay case.mir --llc llc-22",
        "run case.mir",
    ] {
        let ran = sandbox.mirfuzz(command).exits(3);
        assert!(
            (ran.stdout + &ran.stderr).contains("ill-formed"),
            "{command}"
        );
    }
}

fn strict_rules() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llc/right");
    let replayed = Sandbox::new()
        .mirfuzz(&format!("replay {cases} --json"))
        .json();
    for row in replayed["results"].as_array().unwrap() {
        assert!(
            row["outcome"] == "pass" || row["outcome"] == "inconclusive",
            "{row}"
        );
    }
}
