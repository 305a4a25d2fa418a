use std::path::Path;

use crate::support::Sandbox;

const KILLED: &str = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 %s
---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    %0:sgpr_32 = S_MOV_B32 0
    S_NOP 0, implicit killed %0
    S_ENDPGM 0, implicit %0
...
";

#[test]
fn a_violation_has_its_line_rule_and_instruction() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mir", KILLED);
    let said = sandbox.mirfuzz("verify a.mir").exits(1).stderr;
    assert!(said.starts_with("a.mir:9: invalid: "), "{said}");
    assert!(
        said.contains("[read-after-kill, in f]\n    S_ENDPGM 0, implicit %0\n"),
        "{said}"
    );
}

#[test]
fn another_release_or_processor_skips_operand_lists_and_counts_them() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.mir",
        KILLED.replace("killed ", "").replace("B32 0", "B32 0, 1"),
    );
    assert!(
        sandbox
            .mirfuzz("verify a.mir")
            .exits(1)
            .stderr
            .contains("operand-count")
    );
    for flag in ["--llvm-release 14", "-mcpu=gfx1100"] {
        let said = sandbox
            .mirfuzz(&format!("verify a.mir {flag}"))
            .exits(0)
            .stderr;
        assert!(said.contains("skipped 3 operand lists"), "{said}");
    }
}

#[test]
fn an_unreadable_file_does_not_hide_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("cases/a.mir", "define void @f() {}");
    sandbox.write("cases/b.mir", KILLED);
    let said = sandbox.mirfuzz("verify cases").exits(2).stderr;
    assert!(
        said.contains("b.mir:9:") && said.contains("1 file could not be read"),
        "{said}"
    );
}

#[test]
fn what_llvm_overlooks_is_valid_but_ill_formed() {
    let cases = [
        ("disconnected-values", "disconnected-values"),
        ("early-kill-in-it-block", "kill-in-bundle"),
        ("header-claims-def", "bundle-header"),
        ("headerless-bundle-after-allocation", "headerless-bundle"),
        ("internal-without-def", "internal-without-def"),
        ("lane-never-defined", "read-without-def"),
        ("live-in-never-defined", "live-in-not-live-out"),
        ("self-copy-without-def", "read-without-def"),
    ];
    let sandbox = Sandbox::new();
    for (name, rule) in cases {
        let file =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/ill-formed/{name}.mir"));
        sandbox.write("a.mir", std::fs::read(file).unwrap());
        sandbox.mirfuzz("verify a.mir").exits(0);
        let said = sandbox.mirfuzz("verify --strict a.mir").exits(1).stderr;
        assert!(said.contains(&format!("[{rule}, ")), "{name}: {said}");
    }
}
