//! Saved dumps, and a script that plays one back as if it were llc.

use serde_json::{Value, json};

use crate::planting;
use crate::support::{Ran, Sandbox};

crate::trials! {
    [] a_right_compile_passes,
    [] the_first_wrong_pass_is_blamed_with_its_source_line,
    [] planted_damage_is_blamed_on_its_pass,
    [] an_immediate_without_an_encoding_is_blamed_on_its_pass,
    [] a_function_without_enough_registers_is_not_accused,
    [] a_paste_is_judged_as_far_as_it_goes,
    [] an_unreadable_snapshot_costs_its_two_steps,
    [] functions_may_take_turns,
    [] what_cannot_be_judged_says_why,
    [] a_verdict_that_depends_on_what_a_dump_lacks_names_it,
    [] a_compiler_keeps_its_arguments_outputs_and_messages,
    [] a_finding_is_written_without_an_llc,
    [] the_steps_before_a_crash_are_judged,
}

const DUMP: &str = include_str!("pair.dump");

fn audit(dump: &str, flags: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("dump.txt", dump);
    sandbox.mirfuzz(&format!("audit dump.txt {flags}"))
}

/// The rewriter swaps the operands of a subtraction in `scale`.
fn miscompiled() -> String {
    DUMP.replace(
        "killed renamable $w0, killed renamable $w1",
        "killed renamable $w1, killed renamable $w0",
    )
}

fn blamed(report: &Value) -> Vec<String> {
    let name = |found: &Value| {
        ["kind", "pass", "function"]
            .map(|key| found[key].as_str().unwrap())
            .join(" ")
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(name)
        .collect()
}

fn a_right_compile_passes() {
    let report = audit(DUMP, "--json").exits(0).json();
    assert_eq!(report["functions"], 2);
    let verdicts = report["verdicts"].as_object().unwrap();
    assert_eq!(
        report["steps"],
        verdicts.values().filter_map(Value::as_u64).sum::<u64>()
    );
    assert_eq!(
        report["passes"]["virtregrewriter"],
        json!({ "proved": 2, "agreed": 0, "inconclusive": 0, "failed": 0 })
    );
    assert_eq!(
        audit(DUMP, "--json --function twice").json()["functions"],
        1
    );
}

fn the_first_wrong_pass_is_blamed_with_its_source_line() {
    let report = audit(&miscompiled(), "--json -j1").exits(1).json();
    assert_eq!(blamed(&report), ["wrong-code virtregrewriter scale"]);
    assert_eq!(report["passes"]["virtregrewriter"]["proved"], 1);
    assert_eq!(report, audit(&miscompiled(), "--json -j3").json());
    let text = audit(&miscompiled(), "").stdout;
    assert!(text.contains("  at pair.c:3:"), "{text}");
    assert!(
        text.contains("+    renamable $w8 = nsw SUBWrr killed renamable $w1"),
        "{text}"
    );
}

fn planted_damage_is_blamed_on_its_pass() {
    let outcomes = planting::plant(DUMP.as_bytes(), 60, 1);
    assert!(outcomes.blamed >= 48, "{outcomes:#?}");
}

fn an_immediate_without_an_encoding_is_blamed_on_its_pass() {
    let dump = DUMP.replace(
        "frame-setup ADDXri $sp, 0, 0",
        "frame-setup ADDXri $sp, 0, 1",
    );
    assert_ne!(dump, DUMP);
    let report = audit(&dump, "--json").exits(1).json();
    assert_eq!(blamed(&report), ["contract prologepilog twice"]);
    assert_eq!(report["findings"][0]["detail"], "encodable-immediates");
}

fn a_function_without_enough_registers_is_not_accused() {
    let banner = "*** IR Dump After Virtual Register Rewriter (virtregrewriter) on scale";
    let error =
        "error: <unknown>:0:0: ran out of registers during register allocation in function 'scale'";
    let dump = miscompiled().replace(banner, &format!("{error}\n{banner}"));
    let report = audit(&dump, "--json").exits(0).json();
    assert_eq!(report["reasons"]["out-of-registers"], 3);
    assert_eq!(report["passes"]["virtregrewriter"]["proved"], 1);
}

fn a_paste_is_judged_as_far_as_it_goes() {
    let dump = miscompiled();
    let part = &dump[dump.find("SUBWrr").unwrap()..dump.find("SUBWrs").unwrap()];
    let pasted = format!("It breaks here:\n```\n{part}\n```\nAny idea?\n").replace('\n', "\r\n");
    let ran = audit(&pasted, "--json --mtriple aarch64").exits(1);
    assert_eq!(blamed(&ran.json()), ["wrong-code virtregrewriter scale"]);
    assert!(ran.stderr.contains("cut short"), "{}", ran.stderr);
    assert!(audit(&pasted, "").exits(2).stderr.contains("--mtriple"));
}

fn an_unreadable_snapshot_costs_its_two_steps() {
    let wrapped = DUMP.replacen(
        "SUBWrr killed renamable $w0,",
        "SUBWrr killed renamable $w0,\n",
        1,
    );
    let report = audit(&wrapped, "--json").exits(0).json();
    assert_eq!(report["reasons"]["dump-unreadable"], 2);
    assert_eq!(report["unreadable"][0]["dump_line"], 173);
}

/// As they do when a module pass stands in the pipeline.
fn functions_may_take_turns() {
    let dump = miscompiled();
    let rewriter = "*** IR Dump After Virtual Register Rewriter (virtregrewriter) on ";
    let cuts = [
        format!("{rewriter}scale"),
        "*** IR Dump After AArch64 Instruction Selection (aarch64-isel) on twice".to_owned(),
        format!("{rewriter}twice"),
    ];
    let [a, b, c] = cuts.map(|banner| dump.find(&banner).unwrap());
    let in_turns = [&dump[..a], &dump[b..c], &dump[a..b], &dump[c..]].concat();
    let (expected, report) = (
        audit(&dump, "--json").json(),
        audit(&in_turns, "--json -j1").json(),
    );
    assert_eq!(blamed(&report), blamed(&expected));
    assert_eq!(
        (&report["passes"], &report["functions"]),
        (&expected["passes"], &expected["functions"])
    );
    // Two files may each have a function of one name.
    assert_eq!(
        audit(&DUMP.repeat(2), "--json").exits(0).json()["functions"],
        4
    );
}

fn what_cannot_be_judged_says_why() {
    for (dump, flags, words) in [
        ("", "", "no machine function follows"),
        (
            DUMP,
            "--function other",
            "no machine function is named other",
        ),
        (DUMP, "--mtriple sparc", "no table"),
    ] {
        let stderr = audit(dump, flags).exits(3).stderr;
        assert!(stderr.contains(words), "{stderr}");
    }
    let stderr = Sandbox::new().mirfuzz("audit -- true x.c").exits(2).stderr;
    assert!(stderr.contains("2> dump.txt"), "{stderr}");
}

/// To read an argument again after a call is right only if its place on the stack is immutable.
fn a_verdict_that_depends_on_what_a_dump_lacks_names_it() {
    let snapshot = |pass: &str, first: &str, second: &str| {
        format!(
            "*** IR Dump After A pass ({pass}) on f ***\n\
             # Machine code for function f: NoPHIs, TracksLiveness, TiedOpsRewritten\n\
             Frame Objects:\n  fi#-1: size=4, align=16, fixed, at location [SP+8]\n\n\
             bb.0:\n  {first}\n  {second}\n  $eax = COPY %0:gr32\n  RET 0, $eax\n\
             # End machine code for function f.\n"
        )
    };
    let load = "%0:gr32 = MOV32rm %fixed-stack.0, 1, $noreg, 0, $noreg :: (load (s32) from %fixed-stack.0)";
    let call = "CALL64pcrel32 @g, <regmask $rbx>, implicit $rsp, implicit $ssp";
    let dump = snapshot("machine-scheduler", load, call) + &snapshot("greedy", call, load);
    let report = audit(&dump, "--json --mtriple x86_64").exits(3).json();
    assert_eq!(
        report["reasons"],
        json!({ "dump-lacks-immutable-objects": 1 })
    );
}

fn fake_llc(sandbox: &Sandbox, script: &str) {
    let version = "[ \"$1\" != --version ] || { echo 'LLVM version 22.1.0'; exit; }";
    crate::script(sandbox, "llc", &format!("{version}\n{script}"));
}

fn a_compiler_keeps_its_arguments_outputs_and_messages() {
    let sandbox = Sandbox::new();
    sandbox.write("dump", DUMP);
    fake_llc(
        &sandbox,
        "printf '%s\\n' \"$@\" >args; cat dump >&2; echo 'warning: odd' >&2; echo assembly",
    );
    let ran = sandbox.mirfuzz("audit -- ./llc '$HOME; *.ll'").exits(0);
    assert!(
        sandbox
            .read("args")
            .starts_with("$HOME; *.ll\n-print-changed=quiet\n")
    );
    assert_eq!(
        (ran.stdout.lines().next(), ran.stderr.as_str()),
        (Some("assembly"), "warning: odd\n")
    );
    assert_eq!(
        sandbox.mirfuzz("audit --json -- ./llc").json()["functions"],
        2
    );
}

fn the_steps_before_a_crash_are_judged() {
    let sandbox = Sandbox::new();
    let stack = "Stack dump:\n1.\tRunning pass 'PostRA Machine Instruction Scheduler' on function '@twice'\n";
    sandbox.write("dump", miscompiled() + stack);
    fake_llc(&sandbox, "cat dump >&2; kill -s SEGV $$");
    let expected = [
        "wrong-code virtregrewriter scale",
        "crash postmisched twice",
    ];
    assert_eq!(
        blamed(&sandbox.mirfuzz("audit --json -- ./llc").exits(1).json()),
        expected
    );
    assert_eq!(
        blamed(&sandbox.mirfuzz("audit --json dump").exits(1).json()),
        expected
    );
}

fn a_finding_is_written_without_an_llc() {
    let sandbox = Sandbox::new();
    sandbox.write("dump", miscompiled());
    sandbox.mirfuzz("audit dump --out out").exits(1);
    let finding = sandbox
        .path("out/findings")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(
        sandbox
            .read(finding.join("original.mir"))
            .contains("SUBWrr %0, %1")
    );
    assert!(
        sandbox
            .read(finding.join("report.md"))
            .contains("It was not reduced")
    );
}
