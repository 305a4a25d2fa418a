//! `mirfuzz reduce` with scripts, the built-in passes and fuzz inputs.

use std::os::unix::fs::PermissionsExt;

use crate::support::Sandbox;

/// A folder with `in.mir`, in which `S_NOP 77` stands, and an executable `test.sh`.
fn with_script(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.mir", FOLDS.replace("S_NOP 1", "S_NOP 77"));
    sandbox.write("test.sh", format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(sandbox.path("test.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox
}

const WANTS_MARK: &str = r#"grep -q 'S_NOP 77' "$1""#;

#[test]
fn takes_a_command_line_of_llvm_reduce() {
    let sandbox = with_script(r#"[ "$1" = -F ] && grep -q "$@""#);
    let input = sandbox.read("in.mir");
    let flags = "-x=mir -mtriple=amdgcn -test=test.sh -test-arg -F --test-arg='S_NOP 77' -abort-on-invalid-reduction";
    let ran = sandbox.mirfuzz(&format!("reduce {flags} in.mir")).exits(0);
    assert!(
        ran.stdout.ends_with("  bb.0:\n    S_NOP 77\n...\n"),
        "{}",
        ran.stdout
    );
    assert_eq!(sandbox.read("reduced.mir"), ran.stdout);
    assert_eq!(sandbox.read("in.mir"), input);

    sandbox
        .mirfuzz(&format!("reduce {flags} -j 3 -in-place in.mir"))
        .exits(0);
    assert_eq!(sandbox.read("in.mir"), ran.stdout);
}

#[test]
fn never_replaces_the_input_unasked() {
    let sandbox = with_script(WANTS_MARK);
    let input = sandbox.read("in.mir");
    assert!(
        sandbox
            .mirfuzz("reduce in.mir --test test.sh -o ./in.mir")
            .exits(2)
            .stderr
            .contains("--in-place")
    );
    sandbox.write("reduced.mir", &input);
    sandbox
        .mirfuzz("reduce reduced.mir --test test.sh")
        .exits(0);
    assert_eq!(sandbox.read("reduced.mir"), input);
    assert!(sandbox.read("reduced-2.mir").len() < input.len());
}

#[test]
fn replaces_only_its_own_result() {
    let sandbox = with_script(WANTS_MARK);
    sandbox.write("reduced.mir", "# RUN: llc %s\n# A day's work.\n");
    let ran = sandbox.mirfuzz("reduce in.mir --test test.sh").exits(0);
    assert!(
        ran.stderr.contains("goes to reduced-2.mir"),
        "{}",
        ran.stderr
    );
    sandbox
        .mirfuzz("reduce in.mir --test test.sh -o reduced.mir")
        .exits(2);
    assert!(sandbox.read("reduced.mir").contains("A day's work"));
    assert_eq!(sandbox.read("reduced-2.mir"), ran.stdout);
}

#[test]
fn a_script_gets_llvms_layout_if_it_needs_that() {
    let wants = r#"echo looking; grep -q '^name:            f$' "$1" && grep -q '^body:             |$' "$1" &&
        grep -q "class: sgpr_128, preferred-register: ''" "$1""#;
    let sandbox = with_script(wants);
    let ran = sandbox
        .mirfuzz("reduce in.mir --test test.sh -j 0 --verbose=true --color=false")
        .exits(0);
    assert!(
        ran.stderr.contains("| looking") && !ran.stdout.contains("S_NOP 77"),
        "{}{}",
        ran.stderr,
        ran.stdout
    );
    sandbox.run("sh", "test.sh reduced.mir").exits(0);
}

#[test]
fn says_which_first_check_failed() {
    for (script, message) in [
        (
            "echo no such bug; exit 1",
            "not interesting: the test exited with status 1\n  | no such bug",
        ),
        ("mkdir ran-once", "flaky"),
        ("exit 0", "an empty function"),
        ("sleep 600", "timed out"),
    ] {
        let sandbox = with_script(script);
        let ran = sandbox
            .mirfuzz("reduce in.mir --test test.sh --timeout 1")
            .exits(2);
        assert!(ran.stderr.contains(message), "{}", ran.stderr);
        assert!(!sandbox.path("reduced.mir").exists());
    }
}

#[test]
fn steps_can_be_chosen() {
    let sandbox = with_script(WANTS_MARK);
    assert!(
        sandbox
            .mirfuzz("reduce -print-delta-passes")
            .exits(0)
            .stdout
            .contains("register-uses")
    );
    sandbox
        .mirfuzz("reduce in.mir --test test.sh --delta-passes nonsense")
        .exits(2);
    let reduced = |flags| {
        sandbox
            .mirfuzz(&format!("reduce in.mir --test test.sh -o - {flags}"))
            .exits(0)
            .stdout
    };
    let copies = |text: &str| text.matches("COPY").count();
    let input = sandbox.read("in.mir");
    let marked = reduced("--delta-passes register-uses,copies --skip-delta-passes copies");
    assert_eq!(copies(&marked), copies(&input));
    assert!(marked.matches("undef").count() > input.matches("undef").count());
}

#[test]
fn an_interrupt_keeps_the_best_case() {
    let interrupts = r#"cmp -s reduced.mir first.mir || [ ! -e reduced.mir ] || [ ! -e first.mir ] || { kill -INT $PPID; sleep 600; }"#;
    let sandbox = with_script(&format!(
        "{interrupts}\n[ ! -e reduced.mir ] || cp reduced.mir first.mir\n{WANTS_MARK}"
    ));
    let ran = sandbox.mirfuzz("reduce in.mir --test test.sh").exits(3);
    let kept = sandbox.read("reduced.mir");
    assert!(
        kept.contains("S_NOP 77") && kept != sandbox.read("first.mir"),
        "{}",
        ran.stderr
    );
}

const FOLDS: &str = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-fold-operands %s
---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $sgpr0_sgpr1
    %0:sgpr_64 = COPY $sgpr0_sgpr1
    S_NOP 1
    %1:sgpr_128 = S_LOAD_DWORDX4_IMM %0, 16, 0
    %2:sgpr_64 = COPY %1.sub0_sub1
    %3:sgpr_64 = COPY killed %1.sub2_sub3
    S_NOP 2, implicit %3
    %4:sgpr_32 = COPY %2.sub0
    S_ENDPGM 0, implicit %4
...
";

#[test]
fn holds_the_failure_of_a_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("in.mir", FOLDS);
    for flags in ["", "--fuzz-target mutate_mir"] {
        let ran = sandbox
            .mirfuzz(&format!("reduce in.mir --fault fold-keeps-kill {flags}"))
            .exits(0);
        assert!(
            ran.stdout.contains("fault=fold-keeps-kill signature=")
                && !ran.stdout.contains("S_NOP 1"),
            "{}",
            ran.stdout
        );
    }
    assert!(
        sandbox
            .mirfuzz("reduce in.mir --fault kill-bundle-kept")
            .exits(2)
            .stderr
            .contains("not interesting")
    );
}

#[test]
fn the_built_in_allocator_trades_code_for_registers() {
    let sandbox = Sandbox::new();
    let large = sandbox
        .mirfuzz("gen --stage pre-ra --seed 1 --size 5000 --weight pressure=255")
        .exits(0)
        .stdout;
    sandbox.write(
        "in.mir",
        large.replacen("=none", "=greedy,virtregrewriter", 1),
    );
    let small = sandbox
        .mirfuzz("reduce in.mir --fault spill-skips-reload")
        .exits(0)
        .stdout;
    assert!(small.lines().count() < 60, "{small}");
    sandbox.mirfuzz("replay reduced.mir").exits(1);
    sandbox.mirfuzz("replay reduced.mir --fault none").exits(0);
}
