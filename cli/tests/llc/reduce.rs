//! `mirfuzz reduce` with a real llc.

use libtest_mimic::Trial;

use crate::support::Sandbox;
use crate::trial;

const MACHINE: &str = "-mtriple=amdgcn -mcpu=gfx900";

/// Padding around a function on which the coalescer of llc 22 leaves a use that no def dominates.
const DOMINANCE: &str = "---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    %7:sgpr_32 = S_MOV_B32 5
    undef %0.sub0:sgpr_256 = COPY undef %1:sgpr_32
    S_NOP 0, implicit %7
    S_CBRANCH_SCC1 %bb.2, implicit undef $scc
  bb.1:
    %0.sub1:sgpr_256 = IMPLICIT_DEF
    %8:vgpr_32 = V_MOV_B32_e32 %7, implicit $exec
  bb.2:
    undef %2.sub3:sgpr_256 = COPY %0.sub1
  bb.3:
    S_ENDPGM 0
...
";

const LOOP: &str = "\
define void @sum(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %value = load volatile i32, ptr %p
  %product = mul i32 %value, %i
  store volatile i32 %product, ptr %p
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
";

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "reduce::holds_a_verifier_error_at_any_job_count",
            &[22],
            holds_a_verifier_error,
        ),
        trial(
            "reduce::takes_llvm_ir_of_a_target_without_a_table",
            &[22],
            takes_llvm_ir,
        ),
    ]
}

fn holds_a_verifier_error() {
    let sandbox = Sandbox::new();
    sandbox.write("in.mir", DOMINANCE);
    let flags = format!("{MACHINE} -run-pass=register-coalescer -verify-machineinstrs");
    let [one, three] = [1, 3].map(|jobs| {
        sandbox
            .mirfuzz(&format!("reduce in.mir -j {jobs} -- llc-22 {flags}"))
            .exits(0)
            .stdout
    });
    assert_eq!(one, three);
    assert!(!one.contains("V_MOV") && !one.contains("bb.3"), "{one}");
    assert!(
        sandbox
            .run("llc-22", &format!("{flags} -o - reduced.mir"))
            .stderr
            .contains("don't dominate all uses")
    );
    sandbox
        .run(
            "llc-22",
            &format!("{MACHINE} -run-pass=liveintervals -verify-machineinstrs -o - reduced.mir"),
        )
        .exits(0);
}

fn takes_llvm_ir() {
    let sandbox = Sandbox::new();
    sandbox.write("in.ll", LOOP);
    let ran = sandbox
        .mirfuzz(
            "reduce in.ll --match MULLW -- llc-22 -mtriple=powerpc64le -stop-after=machine-cse",
        )
        .exits(0);
    let code: Vec<_> = ran
        .stdout
        .lines()
        .filter(|line| line.starts_with("    "))
        .collect();
    assert!(
        matches!(code[..], [product, _reader] if product.contains("MULLW"))
            && !ran.stdout.contains("define"),
        "{}",
        ran.stdout
    );
    sandbox
        .run(
            "llc-22",
            "-mtriple=powerpc64le -run-pass=none -o - reduced.mir",
        )
        .exits(0);
}
