//! Programs in LLVM IR: their generator, and campaigns on them.

use std::os::unix::fs::PermissionsExt;

use libtest_mimic::Trial;
use mirfuzz_subject::runner::Runner;
use mirfuzz_subject::{Llc, Machine, Passes, Setup, programs};
use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox};
use crate::trial;

const X86: &str = "x86_64-linux-gnu";

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial(
            "programs::each_release_reads_what_is_written_for_it",
            &[14, 19, 22],
            readable,
        ),
        trial(
            "programs::a_crash_comes_with_small_ir_and_is_known_again",
            &[22],
            crash,
        ),
        trial(
            "programs::a_campaign_goes_on_without_a_linker",
            &[22],
            without_linker,
        ),
        trial(
            "programs::lowering_feeds_any_pass_of_any_target",
            &[22],
            lowered,
        ),
        trial(
            "programs::the_filter_of_a_dump_hides_no_step",
            &[19, 22],
            filtered,
        ),
        trial(
            "programs::flags_that_cannot_work_are_refused",
            &[22],
            refusals,
        ),
        trial(
            "programs::a_corpus_of_llvm_ir_is_lowered_and_mutated",
            &[22],
            corpus,
        ),
        running(
            "programs::a_wrong_run_is_reduced_and_traced_to_its_pass",
            X86,
            miscompile,
        ),
    ];
    for triple in [X86, "aarch64-linux-gnu", "s390x-linux-gnu"] {
        let name = format!("programs::compiled_programs_give_their_answers_on_{triple}");
        trials.push(running(&name, triple, move || answers(triple)));
    }
    trials
}

/// A test that also runs code for `triple`.
fn running(name: &str, triple: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    let machine = Machine {
        triple: triple.to_owned(),
        ..Machine::default()
    };
    let trial = trial(name, &[22], test);
    let cannot_run =
        Runner::find(&machine).is_err() && std::env::var_os("MIRFUZZ_REQUIRE_LLC").is_none();
    let is_ignored = trial.has_ignored_flag() || cannot_run;
    trial.with_ignored_flag(is_ignored)
}

/// `./llc` runs `script` with the input in `$ir`, and then gives that to llc 22.
fn with_llc(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "llc",
        format!("#!/bin/sh\nir=$(cat)\n{script}\nprintf '%s\\n' \"$ir\" | llc-22 \"$@\"\n"),
    );
    std::fs::set_permissions(sandbox.path("llc"), std::fs::Permissions::from_mode(0o755)).unwrap();
    sandbox
}

fn first_finding(summary: &Value) -> (&Value, String) {
    let findings = summary["findings"].as_array().unwrap();

    (
        &findings[0],
        format!("out/findings/{}", findings[0]["id"].as_str().unwrap()),
    )
}

fn readable() {
    let sandbox = Sandbox::new();
    let machines = [
        "--mcpu gfx90a",
        "--target thumb2",
        "--mtriple thumbv8.1m.main-none-eabihf --mattr +mve.fp",
        "--target aarch64 --mattr +sve2",
        "--target riscv64",
        "--target x86-64 --mattr +avx512vl,+avx512vp2intersect",
    ];
    for release in [14, 19, 22] {
        for machine in machines {
            let command = format!("gen --input ir {machine} --llvm-release {release} --count 40");
            sandbox.write("all.ll", sandbox.mirfuzz(&command).exits(0).stdout);
            sandbox
                .run(
                    &format!("llc-{release}"),
                    "-O0 -stop-after=pre-isel-intrinsic-lowering all.ll -o /dev/null",
                )
                .exits(0);
        }
    }
}

fn answers(triple: &str) {
    let command = format!("fuzz --llc llc-22 --input ir --mtriple {triple} --cases 24 --json");
    let summary = Sandbox::new().mirfuzz(&command).exits(0).json();
    assert!(
        summary["executions"]["right"].as_u64() >= Some(20),
        "{summary}"
    );
}

fn crash() {
    let sandbox = with_llc(
        r#"case "$ir" in *" = xor <"*) echo "LLVM ERROR: no vector xor" >&2; kill -ABRT $$; esac"#,
    );
    let fuzz = "fuzz --llc ./llc --input ir --mcpu gfx942 --cases 12 --json";
    let summary = sandbox
        .mirfuzz(&format!("{fuzz} --out out"))
        .exits(1)
        .json();
    // The real llc behind it may fail on a program too.
    let mut planted = summary["findings"].as_array().unwrap().clone();
    planted.retain(|finding| finding["signature"].to_string().contains("no vector xor"));
    assert_eq!(planted.len(), 1, "{summary}");
    let planted = json!({ "findings": planted });
    let (finding, folder) = first_finding(&planted);
    assert_eq!(finding["reach"], "ir");
    assert_eq!(finding["program"]["needs_flags"], json!([]));
    assert!(finding["program"]["passes_on"].is_array());
    let ir = sandbox.read(format!("{folder}/reduced.ll"));
    let first = ir.lines().next().unwrap();
    assert!(
        first.starts_with("; RUN: llc ") && first.contains("gfx942") && first.ends_with(" %s"),
        "{ir}"
    );
    assert!(ir.contains(" = xor <") && ir.lines().count() < 20, "{ir}");
    for file in ["reduced.ll", "reduced.mir"] {
        sandbox
            .mirfuzz(&format!("replay {folder}/{file} --llc ./llc"))
            .exits(1);
    }
    sandbox.mirfuzz("merge out --out merged");
    assert_eq!(
        sandbox.read(format!("{folder}/reduced.ll").replacen("out", "merged", 1)),
        ir
    );
    let again = sandbox
        .mirfuzz(&format!("{fuzz} --known out --out again"))
        .json();
    assert_eq!(again["findings"], json!([]));
    assert_ne!(again["known"], json!([]));
}

/// This llc subtracts by adding, unless it is told to stop before its fourth optional pass.
fn miscompile() {
    let sandbox = with_llc(
        r#"case " $* " in *"-opt-bisect-limit="[0-3]" "*) ;; *) ir=$(printf '%s\n' "$ir" | sed 's/ = sub / = add /'); esac"#,
    );
    let fuzz = format!(
        "fuzz --llc ./llc --input ir --mtriple {X86} --size 12 --seed 7 --cases 10 --json --out out"
    );
    let summary = sandbox.mirfuzz(&fuzz).exits(1).json();
    let (finding, folder) = first_finding(&summary);
    assert_eq!(finding["kind"], "wrong-code");
    assert_eq!(finding["program"]["runs_wrongly"], true);
    assert_ne!(finding["pass"], "instruction-selection");
    let report = sandbox.read(format!("{folder}/report.md"));
    assert!(
        report.contains("-opt-bisect-limit=4,") && report.contains(" = sub "),
        "{report}"
    );
    for file in ["reduced.ll", "reduced.mir"] {
        sandbox
            .mirfuzz(&format!("replay {folder}/{file} --llc ./llc"))
            .exits(1);
        sandbox
            .mirfuzz(&format!("replay {folder}/{file} --llc llc-22"))
            .exits(0);
    }
}

fn without_linker() {
    let sandbox = Sandbox::new();
    let llc = sandbox.run("sh", "-c 'command -v llc-22'").stdout;
    std::os::unix::fs::symlink(
        sandbox.run("sh", "-c 'command -v sh'").stdout.trim(),
        sandbox.path("sh"),
    )
    .unwrap();
    let command = format!(
        "fuzz --llc {} --input ir --target aarch64 --cases 4 --json",
        llc.trim()
    );
    let output = sandbox
        .command(BINARY, &command)
        .env("PATH", sandbox.path(""))
        .output()
        .unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(messages.contains("needs the linker"), "{messages}");
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (&summary["cases"], &summary["executions"]),
        (&json!(4), &json!({}))
    );
}

fn lowered() {
    for (machine, pass) in [
        ("--mtriple s390x-linux-gnu", "systemz-shorten-inst"),
        ("--target aarch64", "irtranslator"),
        // Frames for SVE have directives that llc prints and cannot read.
        ("--target aarch64 --mattr +sve2", "block-placement"),
    ] {
        let command =
            format!("fuzz --llc llc-22 --input lowered {machine} --passes {pass} --cases 8 --json");
        let summary = Sandbox::new().mirfuzz(&command).json();
        assert!(summary["changed"].as_u64() > Some(1), "{summary}");
        let unread = &summary["inconclusive_reasons"]["pass-cannot-run-alone"];
        assert!(unread.is_null(), "{summary}");
    }
}

fn corpus() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ir/one.ll",
        sandbox.mirfuzz("gen --input ir --target aarch64").stdout,
    );
    let summary = sandbox
        .mirfuzz("fuzz --llc llc-22 --corpus ir --passes register-coalescer --cases 6 --json")
        .json();
    assert!(summary["changed"].as_u64() > Some(0), "{summary}");
}

fn refusals() {
    for (command, complaint) in [
        ("fuzz --input ir", "needs --llc"),
        (
            "fuzz --llc llc-22 --input ir --passes machine-cp",
            "--input lowered",
        ),
        (
            "fuzz --llc llc-22 --input ir --mcpu gfx9999",
            "not a recognized processor",
        ),
        (
            "fuzz --llc llc-22 --input mir --mtriple s390x",
            "generated only for",
        ),
        (
            "fuzz --llc llc-22 --target thumb2 --mtriple s390x",
            "different targets",
        ),
        ("gen --mtriple s390x", "--input ir"),
        ("gen --input ir --stage ssa", "for MIR"),
    ] {
        let ran = Sandbox::new().mirfuzz(command).exits(2);
        assert!(ran.stderr.contains(complaint), "{command}: {}", ran.stderr);
    }
}

/// Thumb2 has a pass without a name.
fn filtered() {
    for (release, target) in [(19, "aarch64"), (22, "thumb2")] {
        let sandbox = Sandbox::new();
        let made = sandbox
            .mirfuzz(&format!(
                "gen --input ir --target {target} --count 3 --llvm-release {release}"
            ))
            .exits(0);
        sandbox.write("p.ll", &made.stdout);
        let machine = Machine::default().for_file(&made.stdout);
        let flags = machine.llc_args().join(" ");
        let setup = Setup::new(
            Llc::open(format!("llc-{release}")).unwrap(),
            machine,
            Passes::default(),
        );
        let filter = programs::dump_filter(&setup).unwrap().unwrap();
        let [all, some] = ["", &filter].map(|filter| {
            let command = format!(
                "audit --json -- llc-{release} {flags} -verify-machineinstrs {filter} p.ll -o p.s"
            );
            sandbox.mirfuzz(&command).exits(0).json()["passes"].take()
        });
        assert!(all.as_object().unwrap().len() > 8 && !filter.contains("machineverifier"));
        assert_eq!(all, some);
    }
}
