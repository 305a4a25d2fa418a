//! mirfuzz replaces only what it wrote and nobody has changed, or a named output that is no input and no case.

use crate::support::Sandbox;

const CASE: &str = include_str!("../llc/cases/fold-keeps-kill.mir");
const CAMPAIGN: &str = "fuzz --fault fold-keeps-kill --passes si-fold-operands --out out --cases";

#[test]
fn no_input_and_no_case_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mir", CASE);
    sandbox.write("b.mir", CASE);
    sandbox.run("ln", "-s a.mir link").exits(0);
    for command in [
        "run a.mir -o a.mir",
        "run a.mir -o link",
        "run b.mir -o a.mir",
        "replay --fault none --junit a.mir a.mir",
        "replay --fault none --junit a.mir b.mir",
    ] {
        let complaint = sandbox.mirfuzz(command).exits(2).stderr;
        assert!(
            complaint.contains("is not replaced"),
            "{command}: {complaint}"
        );
        assert_eq!(sandbox.read("a.mir"), CASE);
    }
}

#[test]
fn its_own_output_is_replaced_until_somebody_changes_it() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mir", CASE);
    sandbox.write("out.mir", "no case");
    sandbox.mirfuzz("run a.mir -o out.mir").exits(0);
    // On a file system without extended attributes, no case is taken for mirfuzz's own.
    if mirfuzz_subject::files::is_own(&sandbox.path("out.mir")) {
        sandbox.mirfuzz("run a.mir -o out.mir").exits(0);
    }
    sandbox.write("out.mir", sandbox.read("out.mir") + "# a note\n");
    sandbox.mirfuzz("run a.mir -o out.mir").exits(2);
}

#[test]
fn a_folder_that_is_no_campaign_is_left_alone() {
    for file in ["index.html", ".unfinished-notes", "findings/mine/notes"] {
        let sandbox = Sandbox::new();
        sandbox
            .mirfuzz(&format!("{CAMPAIGN} 20").replace("out --cases", "first --cases"))
            .exits(1);
        sandbox.write(&format!("out/{file}"), "mine");
        sandbox.mirfuzz(&format!("{CAMPAIGN} 20")).exits(2);
        sandbox.mirfuzz("merge first --out out").exits(2);
        assert_eq!(sandbox.read(format!("out/{file}")), "mine");
    }
}

#[test]
fn notes_survive_a_campaign_that_goes_on() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .mirfuzz(&format!("{CAMPAIGN} 20 --json"))
        .exits(1)
        .json();
    let report = format!(
        "out/findings/{}/report.md",
        summary["findings"][0]["id"].as_str().unwrap()
    );
    for page in [&report, "out/index.html"] {
        sandbox.write(page, sandbox.read(page) + "my note\n");
    }
    let later = sandbox.mirfuzz(&format!("{CAMPAIGN} 200 --json")).exits(1);
    assert_ne!(later.json()["findings"], summary["findings"]);
    assert!(
        sandbox.read(&report).ends_with("my note\n")
            && sandbox.read("out/index.html").ends_with("my note\n")
    );
    assert!(
        later.stderr.contains("index-2.html")
            && sandbox.read("out/index-2.html").contains("200 cases")
    );
}

#[test]
fn seeding_again_keeps_what_other_releases_did() {
    let sandbox = Sandbox::new();
    let (run_line, rest) = CASE.split_once('\n').unwrap();
    let body = rest
        .lines()
        .filter(|line| !line.contains("MIRFUZZ"))
        .collect::<Vec<_>>()
        .join("\n");
    for record in [" fails-on=14 passes-on=19", ""] {
        sandbox.write(
            "case.mir",
            format!("{run_line}\n# MIRFUZZ: v1 subject=built-in{record}\n{body}\n"),
        );
        sandbox.mirfuzz("seed case.mir").exits(0);
        assert!(
            sandbox
                .read("seeds/regressions/case.mir")
                .contains("fails-on=14 passes-on=19")
        );
    }
}

#[test]
fn an_upper_case_name_is_replayed_and_c_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("cases/A.MIR", CASE);
    sandbox
        .mirfuzz("replay cases --fault fold-keeps-kill")
        .exits(1);
    sandbox.write("crash-1a2b3c.c", "int main() {}");
    sandbox.write(
        "crash-1a2b3c.sh",
        "# Crash reproducer for clang version 22\n",
    );
    for command in ["reduce crash-1a2b3c.c", "replay crash-1a2b3c.sh"] {
        assert!(
            sandbox
                .mirfuzz(command)
                .exits(2)
                .stderr
                .contains("-emit-llvm")
        );
    }
}
