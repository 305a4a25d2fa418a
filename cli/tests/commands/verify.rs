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
    for flag in ["--llvm-release 14", "-mcpu=gfx803"] {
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

/// Each is checked if the corpus has it, at any depth.
#[test]
#[ignore = "needs MIRFUZZ_CORPUS, the llvm/test folder of an LLVM checkout"]
fn the_corpus_tests_of_llvms_verifier_are_rejected() {
    let cases = [
        ("generic-vreg-undef-use", "generic-register"),
        ("live-ins-01", "flags-not-live-out"),
        ("live-ins-02", "flags-not-live-out"),
        ("live-ins-03", "flags-not-live-out"),
        ("test_copy", "copy-type"),
        ("test_copy_physregs_x86", "copy-type"),
        ("test_insert_subreg", "insert-too-wide"),
        ("test_phis_precede_nonphis", "phi-position"),
        ("undef-should-only-be-set-on-subreg-defs", "misplaced-flag"),
        ("verifier-generic-types-1", "generic-instruction"),
        ("verifier-generic-types-2", "generic-instruction"),
        (
            "verifier-implicit-virtreg-invalid-physreg-liveness",
            "undefined-physical",
        ),
        ("verifier-phi-fail0", "not-dominated"),
        ("verifier-statepoint", "tie"),
        ("verify-regbankselected", "generic-register"),
        ("verify-regbankselected-dbg-undef-use", "generic-register"),
        ("verify-selected", "generic-instruction"),
        ("verify-selected-dbg-undef-use", "generic-register"),
    ];
    let corpus = std::env::var_os("MIRFUZZ_CORPUS").expect("MIRFUZZ_CORPUS is set");
    let files = mirfuzz_subject::files::below(&std::path::absolute(corpus).unwrap()).unwrap();
    let sandbox = Sandbox::new();
    let mut found = 0;
    for file in files
        .iter()
        .filter(|file| file.iter().any(|part| part == "MachineVerifier"))
    {
        let Some((_, rule)) = cases
            .iter()
            .find(|(name, _)| file.ends_with(format!("{name}.mir")))
        else {
            continue;
        };
        sandbox.write("a.mir", std::fs::read(file).unwrap());
        let said = sandbox.mirfuzz("verify a.mir").exits(1).stderr;
        assert!(
            said.contains(&format!("[{rule}, ")),
            "{}: {said}",
            file.display()
        );
        found += 1;
    }
    assert!(found > 0, "the corpus has no MachineVerifier tests");
}

#[test]
fn what_could_not_be_checked_is_called_neither_valid_nor_well_formed() {
    let sound = KILLED.replace("killed ", "");
    let cases = [
        (
            "--- |\n  declare void @f()\n...\n".to_owned(),
            "no machine function",
        ),
        (
            sound.replace("S_NOP", "S_NOPE"),
            "a.mir:8: not checked: the table of LLVM 22 has no opcode S_NOPE",
        ),
        (
            sound.replace("0, implicit %0", "0, implicit $sgrp0"),
            "no register $sgrp0",
        ),
        (sound.replace("-mtriple=amdgcn", ""), "--mtriple"),
        (
            sound.replace("amdgcn -mcpu=gfx900", "hexagon"),
            "target import",
        ),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("good.mir", &sound);
    sandbox.mirfuzz("verify --strict good.mir").exits(0);
    for (text, cause) in cases {
        sandbox.write("a.mir", text);
        for args in ["verify a.mir", "verify --strict good.mir a.mir"] {
            let said = sandbox.mirfuzz(args).exits(3).stderr;
            assert!(said.contains(cause), "{said}");
            assert!(
                !said.contains("valid") && !said.contains("well-formed"),
                "{said}"
            );
        }
    }
}

#[test]
fn only_the_common_generic_opcodes_need_a_type_on_each_register() {
    let sandbox = Sandbox::new();
    let verify = |instruction: &str| {
        let body = format!(
            "%0:vgpr(s32) = G_IMPLICIT_DEF\n    %1:vgpr(s64) = G_IMPLICIT_DEF\n    {instruction}\n    S_ENDPGM 0\n...\n"
        );
        let head = KILLED.split_once("%0").unwrap().0;
        sandbox.write("a.mir", format!("{head}{body}"));
        sandbox.mirfuzz("verify a.mir")
    };
    verify("%2:vgpr(s64), %3:vreg_64 = G_AMDGPU_MAD_U64_U32 %0, %0, %1").exits(0);
    let said = verify("%2:vgpr(s64), %3:vreg_64 = G_UADDO %1, %1").exits(1);
    assert!(said.stderr.contains("[generic-instruction"), "{said:?}");
}
