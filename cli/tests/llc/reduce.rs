//! `mirfuzz reduce` with a real llc.

use std::os::unix::fs::PermissionsExt;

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
            "reduce::drops_features_that_are_off",
            &[22],
            drops_features_that_are_off,
        ),
        trial(
            "reduce::takes_llvm_ir_of_a_target_without_a_table",
            &[22],
            takes_llvm_ir,
        ),
        trial("reduce::reduces_llvm_ir_as_such", &[22], reduces_llvm_ir),
        trial(
            "reduce::holds_wrong_code_from_llvm_ir",
            &[22],
            holds_wrong_code_from_llvm_ir,
        ),
        trial("reduce::takes_wave32_code", &[22], takes_wave32_code),
        trial(
            "reduce::holds_an_abort_on_ill_formed_input",
            &[22],
            holds_an_abort_on_the_input,
        ),
        trial(
            "reduce::matches_no_quote_of_rejected_input",
            &[22],
            matches_no_quote,
        ),
        trial(
            "reduce::adds_nothing_unusual_unasked",
            &[22],
            adds_nothing_unusual,
        ),
        trial(
            "reduce::keeps_to_what_the_baseline_passes",
            &[22],
            keeps_to_the_baseline,
        ),
        trial(
            "reduce::trades_code_for_registers",
            &[22],
            trades_code_for_registers,
        ),
        trial(
            "reduce::exports_updatable_checks",
            &[22],
            exports_updatable_checks,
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

fn drops_features_that_are_off() {
    let sandbox = Sandbox::new();
    sandbox.write("in.mir", DOMINANCE);
    let flags = "-mattr=-xnack,+dpp,-sramecc -run-pass=register-coalescer -verify-machineinstrs";
    let ran = sandbox.mirfuzz(&format!("reduce in.mir -- llc-22 {MACHINE} {flags}"));
    let ran = ran.exits(0);
    assert!(ran.stdout.contains(" -mattr=+dpp "), "{ran:?}");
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

fn reduces_llvm_ir() {
    let sandbox = Sandbox::new();
    sandbox.write("in.ll", LOOP);
    let flags = "--match imul --max-tests 60 -- llc-22 -mtriple=x86_64 -enable-misched=false";
    sandbox
        .mirfuzz(&format!("reduce in.ll -o small.ll {flags}"))
        .exits(0);
    let small = sandbox.read("small.ll");
    assert!(
        small.starts_with("; RUN: llc -mtriple=x86_64 -o - %s\n"),
        "{small}"
    );
    assert!(
        small.contains("mul i32") && small.lines().count() < LOOP.lines().count(),
        "{small}"
    );
    assert!(
        sandbox
            .run("llc-22", "-mtriple=x86_64 -o - small.ll")
            .stdout
            .contains("imul")
    );

    sandbox.run("llvm-as-22", "in.ll").exits(0);
    sandbox
        .mirfuzz(&format!("reduce in.bc -o again.ll {flags}"))
        .exits(0);
    assert_eq!(sandbox.read("again.ll"), small);
}

/// llc prints the branch with `implicit $vcc_lo`, and cannot read that back.
const WAVE32: &str = "\
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-after=machine-cse -o - %s
define amdgpu_kernel void @scale_if_small(ptr addrspace(1) %out, float %limit, i32 %n) {
start:
  %small = fcmp olt float %limit, 2.5
  br i1 %small, label %scale, label %done
scale:
  %m = mul i32 %n, 77
  store i32 %m, ptr addrspace(1) %out
  br label %done
done:
  ret void
}
";

fn takes_wave32_code() {
    let sandbox = Sandbox::new();
    sandbox.write("in.ll", WAVE32);
    let ran = sandbox
        .mirfuzz("reduce in.ll --llc llc-22 --match S_CBRANCH_VCCNZ")
        .exits(0);
    assert!(!ran.stdout.contains("S_MUL_I32"), "{}", ran.stdout);
    sandbox
        .run(
            "llc-22",
            "-mtriple=amdgcn -mcpu=gfx1100 -run-pass=none -o - reduced.mir",
        )
        .exits(0);
}

const LANE_GAP: &str = "\
# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=register-coalescer -verify-coalescing -o - %s
# llc reads this file, and aborts in the coalescer's first verification. The verifier alone accepts it.
---
name: lane_gap
tracksRegLiveness: true
body: |
  bb.0:
    %0:sgpr_32 = S_MOV_B32 12
    %1:sgpr_32 = S_MOV_B32 13
    undef %2.sub2:sgpr_128 = COPY %0
    %2.sub3:sgpr_128 = COPY %1
    %3:sgpr_32 = S_NOT_B32 %2.sub0, implicit-def dead $scc
    S_ENDPGM 0, implicit %3, implicit %2.sub2_sub3
...
";

fn holds_an_abort_on_the_input() {
    let sandbox = Sandbox::new();
    sandbox.write("in.mir", LANE_GAP);
    let ran = sandbox.mirfuzz("reduce in.mir --llc llc-22").exits(0);
    assert!(
        ran.stderr.contains("ill-formed") && !ran.stdout.contains("S_ENDPGM"),
        "{}",
        ran.stderr
    );
    let flags =
        format!("{MACHINE} -run-pass=register-coalescer -verify-coalescing -o - reduced.mir");
    assert!(
        sandbox
            .run("llc-22", &flags)
            .stderr
            .contains("No live subrange at use")
    );
}

fn matches_no_quote() {
    let sandbox = Sandbox::new();
    sandbox.write("in.mir", LANE_GAP.replace(", implicit-def dead $scc", ""));
    let ran = sandbox
        .mirfuzz("reduce in.mir --llc llc-22 --match S_NOT_B32")
        .exits(2);
    assert!(
        ran.stderr.contains("rejects it: missing implicit"),
        "{}",
        ran.stderr
    );
    sandbox
        .mirfuzz("reduce in.mir --llc llc-22 --match 'missing implicit'")
        .exits(0);
}

const ROTATION: &str = "\
# RUN: llc -mtriple=aarch64 -run-pass=machine-cp -enable-spill-copy-elim -verify-machineinstrs -o - %s
# Every copy here reads a defined register. llc returns $x4's value in $x0.
---
name: rotate_back
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $x0, $x1, $x2, $x4
    renamable $x9 = COPY killed renamable $x1
    renamable $x1 = COPY killed renamable $x0
    renamable $x0 = COPY killed renamable $x4
    renamable $x5 = COPY killed renamable $x0
    renamable $x0 = COPY killed renamable $x2
    renamable $x2 = MOVi64imm 3
    renamable $x3 = ADDXrr killed renamable $x2, killed renamable $x5
    renamable $x2 = COPY killed renamable $x0
    renamable $x0 = COPY killed renamable $x1
    renamable $x1 = COPY killed renamable $x9
    RET_ReallyLR implicit $x0, implicit $x1, implicit $x2, implicit $x3
...
";

fn adds_nothing_unusual() {
    let sandbox = Sandbox::new();
    sandbox.write("in.mir", ROTATION);
    for (flag, may_gain) in [("", false), ("--unusual", true)] {
        let ran = sandbox
            .mirfuzz(&format!("reduce in.mir --llc llc-22 -o - {flag}"))
            .exits(0);
        assert!(!ran.stdout.contains("ADDXrr"), "{}", ran.stdout);
        assert_eq!(
            ran.stdout.contains("COPY undef"),
            may_gain,
            "{}",
            ran.stdout
        );
    }
}

/// Writes an llc that aborts on input for which `condition` holds, and is llc 22 otherwise.
fn write_llc(sandbox: &Sandbox, name: &str, condition: &str) {
    let script = format!(
        r#"#!/bin/sh
text=$(cat)
has() {{ case $text in *"$1"*) ;; *) return 1 ;; esac; }}
if {condition}; then echo "LLVM ERROR: planted" >&2; exit 134; fi
printf '%s\n' "$text" | exec llc-22 "$@"
"#
    );
    sandbox.write(name, script);
    std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

fn keeps_to_the_baseline() {
    let sandbox = Sandbox::new();
    sandbox.write("in.mir", DOMINANCE);
    // Both have a second bug with the same signature, which smaller cases meet.
    let drift = "{ has V_MOV_B32 && ! has S_MOV_B32; }";
    write_llc(&sandbox, "bad", "has V_MOV_B32");
    write_llc(&sandbox, "good", drift);
    let reduce = |flag: &str| {
        let steps = "--delta-passes instructions";
        sandbox.mirfuzz(&format!(
            "reduce in.mir -o - {steps} {flag} -- ./bad {MACHINE} -run-pass=dead-mi-elimination"
        ))
    };
    assert!(!reduce("").exits(0).stdout.contains("S_MOV_B32"));
    let held = reduce("--baseline ./good").exits(0).stdout;
    assert!(
        held.contains("S_MOV_B32") && !held.contains("S_NOP"),
        "{held}"
    );
    assert!(
        reduce("--baseline ./bad")
            .exits(2)
            .stderr
            .contains("the baseline")
    );
}

fn trades_code_for_registers() {
    let each = |line: fn(usize) -> String| (0..150).map(line).collect::<String>();
    let defs = each(|n| format!("    S_NOP 0, implicit-def %{n}:sgpr_32\n"));
    let reads = each(|n| format!("    S_NOP 0, implicit %{n}\n"));
    let head = "---\nname: f\ntracksRegLiveness: true\nmachineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'";
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.mir",
        format!("{head}\nbody: |\n  bb.0:\n{defs}{reads}...\n"),
    );
    let command = format!("llc-22 {MACHINE} -run-pass=greedy,virtregrewriter");
    let small = sandbox
        .mirfuzz(&format!("reduce in.mir --match SI_SPILL_S -- {command}"))
        .exits(0)
        .stdout;
    assert!(
        small.contains("-stress-regalloc=") && small.matches("S_NOP").count() < 20,
        "{small}"
    );
}

fn exports_updatable_checks() {
    let sandbox = Sandbox::new();
    let run = format!("{MACHINE} -run-pass=dead-mi-elimination");
    sandbox.write("in.mir", format!("# RUN: llc {run} %s\n{DOMINANCE}"));
    write_llc(&sandbox, "bad", "has V_MOV_B32");
    sandbox
        .mirfuzz("export in.mir --llc llc-22 --bad-llc ./bad -o in.mir")
        .exits(2);
    sandbox
        .mirfuzz("export in.mir --llc llc-22 --bad-llc ./bad -o test.mir")
        .exits(0);
    let test = sandbox.read("test.mir");
    assert!(
        test.starts_with("# NOTE: ") && test.contains("S_NOP 0, implicit [[S_MOV_B32_]]"),
        "{test}"
    );
    sandbox
        .run("llc-22", &format!("{run} -o output test.mir"))
        .exits(0);
    sandbox
        .run("FileCheck-14", "test.mir --input-file output")
        .exits(0);
}

fn holds_wrong_code_from_llvm_ir() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.ll",
        LOOP.replace("ret void", "store volatile i32 77, ptr %p\n  ret void"),
    );
    // Its dumps show one constant changed from the end of PHI elimination on.
    let damage = "/After .*phi-node-elimination/,$ s/noreg, 77/noreg, 78/";
    sandbox.write(
        "llc",
        format!("#!/bin/sh\n{{ llc-22 \"$@\" 2>&1 >&3 | sed '{damage}' >&2; }} 3>&1\n"),
    );
    std::fs::set_permissions(sandbox.path("llc"), PermissionsExt::from_mode(0o755)).unwrap();
    let ran = sandbox
        .mirfuzz("reduce in.ll -o small.ll --max-tests 20 -- ./llc -mtriple=x86_64")
        .exits(0);
    assert!(
        ran.stderr
            .contains("holding: wrong-code in phi-node-elimination"),
        "{}",
        ran.stderr
    );
    assert!(sandbox.read("small.ll").contains("i32 77"));
}
