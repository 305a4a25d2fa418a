//! `mirfuzz run`.

use crate::support::Sandbox;

const CASE: &str = include_str!("../llc/cases/fold-keeps-kill.mir");

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("case.mir", CASE);
    sandbox
}

#[test]
fn a_fault_is_reported_and_its_output_still_written() {
    let sandbox = sandbox();
    let clean = sandbox.mirfuzz("run case.mir").exits(0);
    assert!(clean.stdout.contains("S_ENDPGM") && !clean.stdout.contains("killed %0"));
    let faulty = sandbox
        .mirfuzz("run case.mir --passes si-fold-operands --fault fold-keeps-kill -o out.mir")
        .exits(1);
    assert!(
        faulty.stderr.contains("invalid in si-fold-operands"),
        "{}",
        faulty.stderr
    );
    assert!(sandbox.read("out.mir").contains("killed %0"));
}

#[test]
fn bad_usage_says_what_would_work() {
    let sandbox = sandbox();
    for (flags, hint) in [
        ("--passes nothing", "register-coalescer"),
        ("--fault nothing", "fold-keeps-kill"),
        ("--passes machine-cp", "without virtual registers"),
        ("--llc ./nowhere", "cannot find"),
        ("--llc false", "is not llc"),
    ] {
        let stderr = sandbox
            .mirfuzz(&format!("run case.mir {flags}"))
            .exits(2)
            .stderr;
        assert!(stderr.contains(hint), "{flags}: {stderr}");
    }
}
