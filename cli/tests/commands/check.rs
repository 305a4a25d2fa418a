//! `mirfuzz check`.

use crate::support::Sandbox;

fn function(name: &str, source: &str) -> String {
    let body = format!("  bb.0:\n    %0:sgpr_32 = {source}\n    S_ENDPGM 0, implicit %0\n");
    format!("---\nname: {name}\ntracksRegLiveness: true\nbody: |\n{body}...\n")
}

/// Only the first file names the target.
fn sandbox(after: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let before = function("f", "S_MOV_B32 8") + &function("g", "S_MOV_B32 9");
    sandbox.write(
        "before.mir",
        format!("# RUN: llc -mtriple=amdgcn -mcpu=gfx900 %s\n{before}"),
    );
    let after = after.iter().map(|(name, source)| function(name, source));
    sandbox.write("after.mir", after.collect::<String>());
    sandbox
}

#[test]
fn pairs_functions_by_name() {
    let sandbox = sandbox(&[("g", "S_MOV_B32 9"), ("f", "S_MUL_I32 2, 4")]);
    let ran = sandbox.mirfuzz("check before.mir after.mir").exits(0);
    assert_eq!(
        ran.stdout,
        "1 proved, 0 agreed, 0 different, 0 inconclusive, 1 unchanged\n"
    );
}

#[test]
fn a_difference_outranks_an_inconclusive_pair() {
    let sandbox = sandbox(&[
        ("f", "S_MOV_B32 7"),
        ("g", "S_QUADMASK_B32 511, implicit-def dead $scc"),
    ]);
    let ran = sandbox.mirfuzz("check before.mir after.mir").exits(1);
    assert!(
        ran.stdout
            .starts_with("f: wrong value: %0 should be 8 and is 7\n"),
        "{ran:?}"
    );
    let json = sandbox
        .mirfuzz("check --json before.mir after.mir")
        .exits(1)
        .json();
    assert_eq!(json["functions"][0]["witness"]["actual"], "7");
    assert_eq!(json["reasons"]["changed-instructions"], 1);
}

#[test]
fn one_judge_alone_may_be_inconclusive() {
    let sandbox = sandbox(&[("f", "S_MOV_B32 7"), ("g", "S_MOV_B32 9")]);
    let ran = sandbox
        .mirfuzz("check --judge validator before.mir after.mir")
        .exits(3);
    assert!(
        ran.stdout
            .ends_with("1 inconclusive (1 suspect), 1 unchanged\n"),
        "{ran:?}"
    );
}

#[test]
fn a_missing_function_is_bad_input() {
    let ran = sandbox(&[("f", "S_MOV_B32 8")])
        .mirfuzz("check before.mir after.mir")
        .exits(2);
    assert!(ran.stderr.contains("no function named \"g\""), "{ran:?}");
}

/// The first reads `%0` and the second `%1`, in an opcode that has no meaning.
fn wrong_operand(run_line: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, operand) in [("before.mir", "%0"), ("after.mir", "%1")] {
        let source = format!(
            "S_MOV_B32 1\n    %1:sgpr_32 = S_MOV_B32 2\n    \
             %2:sgpr_32 = S_QUADMASK_B32 {operand}, implicit-def dead $scc\n    S_NOP 0, implicit %2"
        );
        let header = format!("# RUN: llc -mtriple=amdgcn -mcpu=gfx900 {run_line} %s\n");
        sandbox.write(name, header + &function("f", &source));
    }
    sandbox
}

#[test]
fn a_difference_in_an_unknown_opcode_counts_if_the_pass_only_moves_values() {
    let sandbox = wrong_operand("-run-pass=peephole-opt");
    let ran = sandbox
        .mirfuzz("check --json before.mir after.mir")
        .exits(3);
    let function = &ran.json()["functions"][0];
    assert_eq!(function["reason"], "suspect");
    assert_eq!(function["witness"]["lane"], "%2");
    sandbox
        .mirfuzz("check --pass machine-cse before.mir after.mir")
        .exits(1);
    wrong_operand("-run-pass=machine-cse")
        .mirfuzz("check before.mir after.mir")
        .exits(1);
}

#[test]
fn a_store_that_passes_a_call_is_said_to() {
    let sandbox = Sandbox::new();
    let store = "MOV32mr $rbx, 1, $noreg, 0, $noreg, $ebp :: (store (s32))";
    let call = "CALL64pcrel32 &g, csr_64, implicit $rsp, implicit $ssp";
    for (name, first, second) in [("early.mir", store, call), ("late.mir", call, store)] {
        let body =
            format!("  bb.0:\n    liveins: $rbx, $ebp\n    {first}\n    {second}\n    RET 0\n");
        let head = "# RUN: llc -mtriple=x86_64 %s\n---\nname: f\ntracksRegLiveness: true";
        sandbox.write(name, format!("{head}\nbody: |\n{body}...\n"));
    }
    for (files, words) in [
        (
            "early.mir late.mir",
            "before a call or fence and is after it",
        ),
        (
            "late.mir early.mir",
            "after a call or fence and is before it",
        ),
    ] {
        let ran = sandbox.mirfuzz(&format!("check {files}")).exits(1);
        let summary = format!("f: wrong effect: the store should be {words}\n");
        assert!(ran.stdout.starts_with(&summary), "{ran:?}");
    }
}

#[test]
fn ill_formed_input_is_never_proved() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.mir",
        include_str!("../llc/verdicts/killed-then-live-in.mir"),
    );
    let ran = sandbox.mirfuzz("check case.mir case.mir").exits(3);
    assert!(ran.stdout.contains("case.mir is ill-formed"), "{ran:?}");
}

/// No output in `wrong/` keeps the meaning of its input, and each in `right/` does. Those in `differs/` must be caught.
#[test]
fn no_wrong_pair_passes_and_no_right_one_fails() {
    let sandbox = Sandbox::new();
    for (folder, statuses) in [
        ("wrong", &[1, 3][..]),
        ("right", &[0, 3]),
        ("differs", &[1]),
    ] {
        let folder = format!("{}/tests/pairs/{folder}", env!("CARGO_MANIFEST_DIR"));
        let files = std::fs::read_dir(folder).unwrap();
        let paths: Vec<_> = files
            .map(|file| file.unwrap().path().display().to_string())
            .collect();
        assert!(!paths.is_empty());
        for stem in paths
            .iter()
            .filter_map(|path| path.strip_suffix(".before.mir"))
        {
            let ran = sandbox.mirfuzz(&format!("check '{stem}.before.mir' '{stem}.after.mir'"));
            assert!(statuses.contains(&ran.status), "{stem}: {ran:?}");
            if !statuses.contains(&1) {
                // A proof would keep the interpreter from being asked.
                let files = format!("'{stem}.before.mir' '{stem}.after.mir'");
                let ran = sandbox.mirfuzz(&format!("check --judge interpreter {files}"));
                assert!(statuses.contains(&ran.status), "{stem}: {ran:?}");
            }
        }
    }
}
