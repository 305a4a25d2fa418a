//! Campaigns on real llc.

use libtest_mimic::Trial;

use crate::support::Sandbox;
use crate::trial;

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "campaign::finds_the_killed_register_bug_of_14",
            &[14, 22],
            killed_register,
        ),
        trial(
            "campaign::coalescer_findings_reproduce_at_any_j",
            &[22],
            coalescer,
        ),
        trial(
            "campaign::a_baseline_hides_what_it_shares",
            &[14, 22],
            baseline,
        ),
        trial(
            "campaign::a_signature_is_split_by_release",
            &[14],
            split_by_release,
        ),
        trial(
            "campaign::mutants_are_not_blamed_on_passes_that_never_take_them",
            &[22],
            unfit_mutants,
        ),
        trial("campaign::both_subjects_are_told_apart", &[22], both),
    ]
}

const FOLDING: &str = "--input mir --passes si-fold-operands --cases 300 --json";

fn killed_register() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .mirfuzz(&format!("fuzz --llc llc-14 {FOLDING} --out out"))
        .exits(1)
        .json();
    let is_kill =
        |finding: &&serde_json::Value| finding["signature"].as_str().unwrap().contains("killed");
    let finding = summary["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_kill)
        .expect("the bug");
    assert!(finding["instructions"].as_u64().unwrap() <= 6);
    // The bug also shows with a copy of `undef`, which is smaller and would be misleading.
    assert_eq!(finding["unusual"], serde_json::json!([]));
    let folder = format!("out/findings/{}", finding["id"].as_str().unwrap());
    sandbox
        .mirfuzz(&format!("replay {folder} --bisect --llc llc-14"))
        .exits(1);
    sandbox
        .mirfuzz(&format!("replay {folder} --bisect --llc llc-22"))
        .exits(0);
    sandbox
        .mirfuzz(&format!("replay {folder} --bisect --llc ./not-built"))
        .exits(125);
    let table = sandbox
        .mirfuzz(&format!("replay {folder} --llc llc-14 --llc llc-22"))
        .exits(1)
        .stdout;
    assert_eq!(
        table
            .lines()
            .nth(1)
            .unwrap()
            .split_whitespace()
            .take(2)
            .collect::<Vec<_>>(),
        ["INVALID", "pass"]
    );
}

fn coalescer() {
    let sandbox = Sandbox::new();
    let run = |jobs| {
        let args = format!(
            "fuzz --llc llc-22 --passes register-coalescer --cases 200 --json -j {jobs} --out {jobs}"
        );
        sandbox.mirfuzz(&args).exits(1).json()["findings"].clone()
    };
    let findings = run(1);
    assert_eq!(findings, run(3));
    sandbox.mirfuzz("replay 1 --expect").exits(0);
    for finding in findings.as_array().unwrap() {
        let file = format!("findings/{}/reduced.mir", finding["id"].as_str().unwrap());
        assert_eq!(
            sandbox.read(format!("1/{file}")),
            sandbox.read(format!("3/{file}"))
        );
        let flags =
            "-mtriple=amdgcn -mcpu=gfx900 -run-pass=liveintervals -verify-machineinstrs -o -";
        sandbox.run("llc-22", &format!("{flags} 1/{file}")).exits(0);
    }
}

fn baseline() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .mirfuzz(&format!("fuzz --llc llc-14 --baseline llc-14 {FOLDING}"))
        .exits(0)
        .json();
    assert!(
        summary["shared_with_baseline"].as_u64().unwrap() > 0,
        "{summary}"
    );
    sandbox
        .mirfuzz(&format!("fuzz --llc llc-14 --baseline llc-22 {FOLDING}"))
        .exits(1);
}

/// Stands for a release that fixes the bug in part: it drops the kill flags of every other function.
const HALF_FIXED: &str = r#"#!/bin/sh
[ "$1" != --version ] || { echo LLVM version 15.0.0; exit; }
awk '/^name:/ { odd = /[13579]$/ } odd { gsub(/killed /, "") } 1' | llc-14 "$@"
"#;

fn split_by_release() {
    let sandbox = Sandbox::new();
    sandbox.write("script", HALF_FIXED);
    sandbox.run("install", "script half-fixed").exits(0);
    let summary = sandbox
        .mirfuzz(&format!(
            "fuzz --llc llc-14 --compare ./half-fixed {FOLDING} --out out"
        ))
        .exits(1)
        .json();
    let mut releases = Vec::new();
    for finding in summary["findings"].as_array().unwrap() {
        let id = finding["id"].as_str().unwrap();
        let record: serde_json::Value =
            serde_json::from_str(&sandbox.read(format!("out/findings/{id}/finding.json"))).unwrap();
        if record["detail"] == "Using a killed virtual register" {
            releases.push(format!("{} {}", record["fails_on"], record["passes_on"]));
        }
    }
    releases.sort();
    assert_eq!(releases, ["[15] []", "[] [15]"]);
}

fn unfit_mutants() {
    let sandbox = Sandbox::new();
    let case = |flags: &str, body: &str| {
        format!(
            "# RUN: llc {flags} -o - %s\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{body}"
        )
    };
    // MIPS has no legal G_IMPLICIT_DEF of a pointer.
    let generic = "    liveins: $a0, $a1
    %0:_(p0) = COPY $a0
    %1:_(s32) = COPY $a1
    G_STORE %1, %0 :: (store (s32))
    RetRA";
    sandbox.write(
        "generic/a.mir",
        case("-mtriple=mipsel -run-pass=legalizer", generic),
    );
    let summary = sandbox
        .mirfuzz("fuzz --llc llc-22 --corpus generic --cases 40 --json")
        .json();
    assert_eq!(summary["findings"], serde_json::json!([]));
    assert!(summary["inconclusive_reasons"]["input-rejected"].as_u64() > Some(0));

    // It is in SSA form by chance, and the allocator takes no REG_SEQUENCE.
    let late =
        "    %0:sgpr_32 = S_MOV_B32 1\n    S_NOP 0, implicit %0\n    S_ENDPGM 0, implicit %0";
    let flags = "-mtriple=amdgcn -mcpu=gfx900 -start-before=greedy -stop-after=virtregrewriter";
    sandbox.write("late/a.mir", case(flags, late));
    let summary = sandbox
        .mirfuzz("fuzz --llc llc-22 --corpus late --cases 40 --json")
        .exits(0)
        .json();
    assert!(summary["inconclusive_reasons"]["input-in-wrong-form"].is_null());
}

fn both() {
    let summary = Sandbox::new()
        .mirfuzz(&format!(
            "fuzz --llc llc-22 --both --fault fold-keeps-kill {FOLDING}"
        ))
        .exits(1)
        .json();
    assert!(
        summary["comparisons"]["only the built-in passes depart from the input"]
            .as_u64()
            .unwrap()
            > 0,
        "{summary}"
    );
    let is_faulty = |finding: &&serde_json::Value| finding["faults"][0] == "fold-keeps-kill";
    assert!(
        summary["findings"]
            .as_array()
            .unwrap()
            .iter()
            .find(is_faulty)
            .unwrap()["llc"]
            .is_null()
    );
}
