//! Real compilers.

use serde_json::Value;

use crate::script;
use crate::support::Sandbox;

crate::trials! {
    ["clang-22"] clang_writes_what_it_writes_alone,
    ["rustc"] rustc_is_audited,
    ["rustc"] rustc_keeps_its_codegen_units,
    ["llc-14", "llc-22"] llc_is_audited_in_both_styles_of_dump,
    ["llc-14"] an_opcode_may_lack_a_later_releases_tie,
    ["llc-22"] llc_is_audited_on_mir,
    ["llc-22"] no_pass_is_accused_over_a_convention,
    ["llc-19", "llc-22"] the_manuals_miscompile_is_found_where_it_is,
    ["llc-22", "llvm-as-22"] run_and_replay_take_llvm_ir,
    ["llc-22"] a_range_takes_no_process_for_each_pass,
}

const PUSH: &str = include_str!("push.ll");

#[track_caller]
fn assert_allocation_is_proved(report: &Value, functions: u64) {
    assert_eq!(
        report["passes"]["virtregrewriter"]["proved"], functions,
        "{report:#}"
    );
    assert_eq!(report["unreadable"], Value::Array(Vec::new()));
}

fn clang_writes_what_it_writes_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", format!("#warning odd\n{}", include_str!("pair.c")));
    let flags = "--target=riscv64 -O2 -g -S a.c -o";
    let alone = sandbox.run("clang-22", &format!("{flags} alone.s"));
    let ran = sandbox
        .mirfuzz(&format!("audit --json -- clang-22 {flags} audited.s"))
        .exits(0);
    assert_allocation_is_proved(&ran.json(), 2);
    assert_eq!(
        (ran.stderr, sandbox.read("audited.s")),
        (alone.stderr, sandbox.read("alone.s"))
    );
}

fn rustc_is_audited() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.rs",
        "#[inline(never)] pub fn scale(a: u32, b: u32) -> u32 { a / (b | 1) }",
    );
    let ran = sandbox
        .mirfuzz("audit --json -- rustc -O --crate-type lib a.rs")
        .exits(0);
    assert_allocation_is_proved(&ran.json(), 1);
    assert!(
        ran.stderr.is_empty() && sandbox.path("liba.rlib").exists(),
        "{}",
        ran.stderr
    );
}

fn rustc_keeps_its_codegen_units() {
    let sandbox = Sandbox::new();
    let module = |n| {
        format!(
            "pub mod m{n} {{ #[inline(never)] pub fn f(a: u32) -> u32 {{ a / (a % {n} + 1) }} }}\n"
        )
    };
    sandbox.write("a.rs", (11..19).map(module).collect::<String>());
    let flags = "-O --crate-type lib -Ccodegen-units=8 a.rs";
    sandbox.run("rustc", flags).exits(0);
    let size = || sandbox.path("liba.rlib").metadata().unwrap().len();
    let alone = size();
    let ran = sandbox
        .mirfuzz(&format!("audit --json -- rustc {flags}"))
        .exits(0);
    assert_allocation_is_proved(&ran.json(), 8);
    assert_eq!((ran.stderr.as_str(), size()), ("", alone));
}

fn llc_is_audited_in_both_styles_of_dump() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", PUSH);
    for llc in ["llc-14 -opaque-pointers", "llc-22"] {
        for target in ["-march=aarch64", "-mtriple=thumbv7", "-mtriple=x86_64"] {
            let ran = sandbox
                .mirfuzz(&format!("audit --json -- {llc} {target} a.ll"))
                .exits(0);
            assert_allocation_is_proved(&ran.json(), 1);
            assert_eq!(ran.stderr, "");
        }
    }
}

fn llc_is_audited_on_mir() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", PUSH);
    sandbox
        .run(
            "llc-22",
            "-mtriple=aarch64 -stop-before=register-coalescer a.ll -o a.mir",
        )
        .exits(0);
    let ran = sandbox.mirfuzz("audit --json -- llc-22 -run-pass=register-coalescer a.mir -o b.mir");
    assert_eq!(
        ran.exits(0).json()["passes"]["register-coalescer"]["proved"],
        1
    );
}

fn a_range_takes_no_process_for_each_pass() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", PUSH);
    sandbox
        .run(
            "llc-22",
            "-mtriple=aarch64 -stop-after=finalize-isel a.ll -o a.mir",
        )
        .exits(0);
    let line =
        "# RUN: llc -mtriple=aarch64 -start-after=finalize-isel -stop-after=block-placement %s";
    sandbox.write("range.mir", format!("{line}\n{}", sandbox.read("a.mir")));
    script(&sandbox, "llc", "echo >>starts; exec llc-22 \"$@\"");
    let ran = sandbox.mirfuzz("run range.mir --llc ./llc");
    assert!(
        ran.status == 0 || ran.stderr.contains(" in push"),
        "{ran:?}"
    );
    assert!(sandbox.read("starts").len() < 10, "{ran:?}");
}

fn run_and_replay_take_llvm_ir() {
    let sandbox = Sandbox::new();
    let ir = "target triple = \"aarch64\"\ndefine i32 @f(i32 %a, i32 %b) {\n  %c = mul i32 %b, %a\n  ret i32 %c\n}\n";
    sandbox.write("a.ll", ir);
    sandbox.run("llvm-as-22", "a.ll").exits(0);
    for file in ["a.ll", "a.bc"] {
        let ran = sandbox
            .mirfuzz(&format!(
                "run {file} --llc llc-22 --passes greedy,virtregrewriter"
            ))
            .exits(0);
        assert!(
            ran.stderr.contains("proved") && ran.stdout.contains("$w0 = MADDWrrr"),
            "{ran:?}"
        );
        let whole = sandbox.mirfuzz(&format!("run {file} --llc llc-22"));
        assert!([0, 3].contains(&whole.status), "{whole:?}");
        let replayed = sandbox
            .mirfuzz(&format!("replay {file} --llc llc-22 --json"))
            .json();
        assert_eq!(replayed["results"][0]["error"], Value::Null);
        assert!(
            sandbox
                .mirfuzz(&format!("run {file}"))
                .exits(2)
                .stderr
                .contains("llc")
        );
    }
    sandbox.write(
        "tests/b.ll",
        format!("; RUN: llc-22 -stop-after=virtregrewriter %s\n{ir}"),
    );
    sandbox.write("tests/no-test.ll", ir);
    let replayed = sandbox.mirfuzz("replay tests --json").exits(0).json();
    assert_eq!(replayed["results"].as_array().unwrap().len(), 1);
    assert_eq!(replayed["results"][0]["summary"], "proved");
}

fn an_opcode_may_lack_a_later_releases_tie() {
    let sandbox = Sandbox::new();
    let scan = "declare i64 @llvm.ctlz.i64(i64, i1)
define i64 @f(i64 %a) {
  %zeros = call i64 @llvm.ctlz.i64(i64 %a, i1 true)
  ret i64 %zeros
}";
    sandbox.write("a.ll", scan);
    sandbox
        .mirfuzz("audit -- llc-14 -mtriple=x86_64 a.ll")
        .exits(0);
}

fn the_manuals_miscompile_is_found_where_it_is() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", PUSH);
    let report = sandbox
        .mirfuzz("audit --json -- llc-19 -mtriple=armv7 a.ll")
        .exits(1)
        .json();
    assert_eq!(report["findings"][0]["pass"], "machine-sink");
    sandbox
        .mirfuzz("audit -- llc-19 -mtriple=armv7 -disable-machine-sink a.ll")
        .exits(0);
    sandbox
        .mirfuzz("audit -- llc-22 -mtriple=armv7 a.ll")
        .exits(0);
}

/// llc compiles each of these rightly, by a convention that its MIR does not state.
fn no_pass_is_accused_over_a_convention() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/audit/conventions");
    for file in std::fs::read_dir(folder).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let run_line = text.lines().next().unwrap();
        let command = run_line.replace("; RUN: llc", "audit --json -- llc-22");
        let sandbox = Sandbox::new();
        sandbox.write("a.ll", &text);
        let report = sandbox.mirfuzz(&command.replace("%s", "a.ll")).json();
        assert_eq!(report["findings"], serde_json::json!([]), "{text}");
    }
}
