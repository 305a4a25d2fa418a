//! Campaigns on the built-in passes.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use mirfuzz_subject::files;
use serde_json::Value;

use crate::support::{BINARY, Sandbox};

const FAULTY: &str = "fuzz --fault fold-keeps-kill --passes si-fold-operands --json";

/// Every file of every finding.
fn findings(sandbox: &Sandbox, out: &str) -> BTreeMap<String, String> {
    let folder = sandbox.path(out).join("findings");
    let named = |path: std::path::PathBuf| {
        (
            path.strip_prefix(&folder).unwrap().display().to_string(),
            sandbox.read(&path),
        )
    };
    files::below(&folder)
        .unwrap()
        .into_iter()
        .map(named)
        .collect()
}

fn counts(summary: &Value) -> (Value, Value, Vec<(Value, Value)>) {
    let findings = summary["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| (finding["id"].clone(), finding["count"].clone()));
    (
        summary["cases"].clone(),
        summary["verdicts"].clone(),
        findings.collect(),
    )
}

#[test]
fn a_fault_is_found_reduced_and_replayed() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .mirfuzz("fuzz --fault fold-keeps-kill --json")
        .exits(1)
        .json();
    let finding = &summary["findings"][0];
    assert_eq!(
        (&finding["kind"], &finding["pass"]),
        (&"invalid".into(), &"si-fold-operands".into())
    );
    assert!(finding["instructions"].as_u64().unwrap() <= 6);
    let folder = format!("mirfuzz-out/1/findings/{}", finding["id"].as_str().unwrap());
    let report = sandbox.read(format!("{folder}/report.md"));
    assert!(
        report.contains("not a finding in LLVM") && report.contains("```diff"),
        "{report}"
    );

    sandbox
        .mirfuzz(&format!("replay {folder}/original.mir"))
        .exits(1);
    sandbox
        .mirfuzz("replay mirfuzz-out --junit 'a <b>.xml'")
        .exits(1);
    assert!(sandbox.read("a <b>.xml").contains("failures=\"1\""));
    sandbox.mirfuzz("replay mirfuzz-out --expect").exits(0);
    sandbox.mirfuzz("replay mirfuzz-out --fault none").exits(0);

    sandbox.mirfuzz(&format!("seed {folder}")).exits(0);
    sandbox.mirfuzz("replay seeds/faults --expect").exits(0);
    let stale = sandbox
        .read(format!("{folder}/reduced.mir"))
        .replace(" fault=fold-keeps-kill", "");
    sandbox.write("stale.mir", stale);
    sandbox.mirfuzz("replay stale.mir --expect").exits(1);
}

#[test]
fn without_a_fault_nothing_is_found() {
    let summary = Sandbox::new()
        .mirfuzz("fuzz --target amdgpu,thumb2 --cases 300 --json")
        .exits(0)
        .json();
    assert_eq!(summary["cases"], 300);
    assert!(summary["inconclusive"].as_u64().unwrap() < 30, "{summary}");
}

#[test]
fn findings_do_not_depend_on_the_number_of_workers() {
    let sandbox = Sandbox::new();
    let run = |jobs| {
        counts(
            &sandbox
                .mirfuzz(&format!(
                    "{FAULTY} --cases 300 --per-signature 3 -j {jobs} --out {jobs}"
                ))
                .exits(1)
                .json(),
        )
    };
    assert_eq!(run(1), run(5));
    assert_eq!(findings(&sandbox, "1"), findings(&sandbox, "5"));
}

#[test]
fn a_killed_campaign_goes_on_to_the_same_result() {
    let sandbox = Sandbox::new();
    let args = |out| format!("{FAULTY} --cases 600 --per-signature 4 --out {out}");
    let whole = counts(&sandbox.mirfuzz(&args("whole")).exits(1).json());
    for millis in [20, 60, 100, 140, 180, 220] {
        let mut child = sandbox
            .command(BINARY, &args("killed"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_millis(millis));
        child.kill().unwrap();
        child.wait().unwrap();
        if sandbox.path("killed/findings").exists() {
            assert_eq!(findings(&sandbox, "killed").len() % 4, 0);
        }
    }
    assert_eq!(
        counts(&sandbox.mirfuzz(&args("killed")).exits(1).json()),
        whole
    );
    assert_eq!(findings(&sandbox, "killed"), findings(&sandbox, "whole"));
    assert_eq!(
        std::fs::read_dir(sandbox.path("killed")).unwrap().count(),
        3
    );

    let refusal = sandbox
        .mirfuzz(&format!("{} --seed 9", args("killed")))
        .exits(2)
        .stderr;
    assert!(refusal.contains("seed is `0`, not `9`"), "{refusal}");
}

#[test]
fn merged_shards_come_to_the_whole() {
    let sandbox = Sandbox::new();
    let whole = counts(
        &sandbox
            .mirfuzz(&format!("{FAULTY} --cases 301"))
            .exits(1)
            .json(),
    );
    for shard in 1..=3 {
        sandbox.mirfuzz(&format!(
            "{FAULTY} --cases 301 --shard {shard}/3 --out {shard}"
        ));
    }
    assert_eq!(
        counts(
            &sandbox
                .mirfuzz("merge 1 2 3 --out all --json")
                .exits(1)
                .json()
        ),
        whole
    );
    sandbox.mirfuzz("replay all --expect").exits(0);
    assert!(
        sandbox
            .mirfuzz("merge 1 1 --out twice")
            .exits(2)
            .stderr
            .contains("same cases")
    );
}

#[test]
fn only_new_findings_fail_a_run() {
    let sandbox = Sandbox::new();
    sandbox
        .mirfuzz(&format!("{FAULTY} --cases 200 --out old"))
        .exits(1);
    let summary = sandbox
        .mirfuzz(&format!("{FAULTY} --cases 200 --seed 1 --known old"))
        .exits(0)
        .json();
    assert!(
        summary["known"][0]["count"].as_u64().unwrap() > 0,
        "{summary}"
    );
}

#[test]
fn a_later_format_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("out/campaign.json", r#"{"version": 99}"#);
    assert!(
        sandbox
            .mirfuzz("fuzz --cases 1 --out out")
            .exits(2)
            .stderr
            .contains("version 99")
    );
}

#[test]
fn text_from_a_corpus_file_stays_text() {
    let sandbox = Sandbox::new();
    let case = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-fold-operands %s; touch pwned
name: '<script>```'
tracksRegLiveness: true
body: |
  bb.0:
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %1:vgpr_32 = V_ADD_U32_e32 %0, %0, implicit $exec
    %2:vgpr_32 = COPY killed %1
    %3:vgpr_32 = COPY %2
    S_ENDPGM 0, implicit %3, implicit %2
";
    sandbox.write("corpus/<i> ü.mir", case);
    sandbox.write("corpus/broken.mir", "body: [");
    let summary = sandbox
        .mirfuzz(&format!(
            "{FAULTY} --corpus corpus --cases 100 --out '<out>'"
        ))
        .exits(1)
        .json();
    assert_eq!(summary["unusable_files"]["not readable as MIR"], 1);
    let page = sandbox.read("<out>/index.html");
    assert!(
        page.contains("si-fold-operands") && !page.contains("<script>") && !page.contains("<i>"),
        "{page}"
    );
    assert!(!sandbox.path("pwned").exists());
}

#[test]
fn a_full_disk_is_a_clear_error() {
    let sandbox = Sandbox::new();
    // With SIGXFSZ ignored, a write past the limit fails as it does on a full disk.
    let args = format!(
        "-c 'trap \"\" XFSZ; ulimit -f 1; exec \"$0\" {FAULTY} --cases 100 --out out' '{BINARY}'"
    );
    assert!(
        sandbox
            .run("sh", &args)
            .exits(2)
            .stderr
            .contains("cannot write")
    );
    let names = std::fs::read_dir(sandbox.path("out"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert!(
        !names
            .into_iter()
            .any(|name| name.to_string_lossy().starts_with('.'))
    );
    sandbox
        .mirfuzz(&format!("{FAULTY} --cases 100 --out out"))
        .exits(1);
}
