//! What earlier releases stored still opens. The files in `stored/vN` are never rewritten.

use std::path::Path;

use crate::support::Sandbox;

fn with_version_1() -> Sandbox {
    let (sandbox, folder) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let source = folder.join("tests/stored/v1/.");
    let mut copy = sandbox.command("cp", "-R");
    assert!(copy.arg(source).arg(".").status().unwrap().success());
    sandbox
}

#[test]
fn a_campaign_replays_and_goes_on() {
    let sandbox = with_version_1();
    sandbox.mirfuzz("replay built-in --expect").exits(0);
    let summary = sandbox
        .mirfuzz("fuzz --fault fold-keeps-kill --passes si-fold-operands --cases 60 --json --out built-in")
        .exits(1)
        .json();
    assert_eq!(summary["cases"], 60);
    assert!(summary["findings"][0]["count"].as_u64().unwrap() > 0);
}

#[test]
fn a_steered_campaign_on_llc_merges_whole() {
    let sandbox = with_version_1();
    let summary = sandbox
        .mirfuzz("merge llc --json --out all")
        .exits(1)
        .json();
    assert_eq!(summary["cases"], 250);
    let stored = std::fs::read_dir(sandbox.path("llc/findings")).unwrap();
    for id in stored.map(|entry| entry.unwrap().file_name().into_string().unwrap()) {
        let case = format!("findings/{id}/reduced.mir");
        assert_eq!(
            sandbox.read(format!("all/{case}")),
            sandbox.read(format!("llc/{case}"))
        );
    }
}

#[test]
fn a_table_serves_the_verifier() {
    let sandbox = with_version_1();
    sandbox.write(
        "case.mir",
        "name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    $r12 = COPY $r13\n",
    );
    sandbox.mirfuzz("verify case.mir").exits(3);
    let complaint = sandbox
        .mirfuzz("verify --table msp430.table case.mir")
        .exits(1)
        .stderr;
    assert!(complaint.contains("undefined-physical"), "{complaint}");
}
