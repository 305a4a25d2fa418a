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
        "1 proved, 1 agreed, 0 different, 0 inconclusive\n"
    );
}

#[test]
fn a_difference_outranks_an_inconclusive_pair() {
    let sandbox = sandbox(&[("f", "S_MOV_B32 7"), ("g", "S_BCNT1_I32_B32 511")]);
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
    let sandbox = sandbox(&[("f", "S_MUL_I32 2, 4"), ("g", "S_MOV_B32 9")]);
    let ran = sandbox
        .mirfuzz("check --judge validator before.mir after.mir")
        .exits(3);
    assert!(
        ran.stdout
            .ends_with("1 inconclusive (1 changed-instructions)\n"),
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
