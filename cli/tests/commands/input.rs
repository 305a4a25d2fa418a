//! Files as people bring them.

use std::io::Read;
use std::process::Stdio;

use crate::support::{BINARY, Sandbox};

const CLEAN: &str = "\
# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=none -o - %s
--- |
  define void @\"größe\"() {
    ret void
  }
...
---
name: 'größe'
tracksRegLiveness: true
body: |
  bb.0:
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    S_ENDPGM 0, implicit %0
...
";

#[test]
fn saved_variants_read_as_the_clean_file() {
    let sandbox = Sandbox::new();
    let variants = [
        CLEAN.to_owned(),
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.trim_end().to_owned(),
        CLEAN.trim_end_matches("...\n").trim_end().to_owned(),
        CLEAN.replace('\n', " \t\n"),
        CLEAN.replace(
            "  bb.0:\n",
            "  bb.0:\n    ; CHECK: [[X:%[0-9]+]] = {{.*}} \"ü\n",
        ),
    ];
    for variant in variants {
        sandbox.write("my file.mir", &variant);
        assert_eq!(
            sandbox.mirfuzz("fmt 'my file.mir'").exits(0).stdout,
            CLEAN,
            "{variant:?}"
        );
    }
}

#[test]
fn an_error_shows_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.mir", CLEAN.replace("S_ENDPGM 0,", "S_BRANCH %bb.7,"));
    let message = sandbox.mirfuzz("fmt bad.mir").exits(2).stderr;
    for part in [
        "there is no block bb.7",
        "bad.mir:13:14",
        "S_BRANCH %bb.7",
        "^^^^^",
    ] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn lookalikes_are_named() {
    let sandbox = Sandbox::new();
    let cases: [(&[u8], &str); 6] = [
        (b"# *** IR Dump After X (x) ***:\n# Machine code for function f: IsSSA\n\nbb.0:\n  RET 0\n", "-stop-before"),
        (b"```mir\n---\nname: f\n...\n```\n", "Markdown"),
        (b"# RUN: llc %s\rname: f\r", "carriage return"),
        (b"BC\xC0\xDE\x35\x14", "bitcode"),
        (b"define void @f() {\n  ret void\n}\n", "LLVM IR"),
        (b"---\nname: f\n# caf\xE9\n", "input:3: this is not UTF-8"),
    ];
    for (contents, expected) in cases {
        sandbox.write("input", contents);
        let message = sandbox.mirfuzz("fmt input").exits(2).stderr;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn limits_are_refused() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("huge.mir"))
        .unwrap()
        .set_len((512 << 20) + 1)
        .unwrap();
    assert!(
        sandbox
            .mirfuzz("fmt huge.mir")
            .exits(2)
            .stderr
            .contains("512 MiB")
    );
    sandbox.write(
        "deep.mir",
        format!("name: f\nx: {}{}\n", "[".repeat(100), "]".repeat(100)),
    );
    assert!(
        sandbox
            .mirfuzz("fmt deep.mir")
            .exits(2)
            .stderr
            .contains("64 levels")
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let line = "    S_NOP 0\n";
    sandbox.write(
        "long.mir",
        format!("name: f\nbody: |\n  bb.0:\n{}", line.repeat(100_000)),
    );
    let mut command = sandbox.command(BINARY, "fmt long.mir");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 3])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn every_command_has_an_example_and_completions() {
    let sandbox = Sandbox::new();
    let help = sandbox.mirfuzz("--help").exits(0).stdout;
    let completions = sandbox.mirfuzz("completions bash").exits(0).stdout;
    let rows = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> = rows
        .filter_map(|row| row.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert!(commands.len() >= 8, "{help}");
    for command in commands {
        let help = sandbox
            .mirfuzz(&format!("{command} --help"))
            .exits(0)
            .stdout;
        assert!(
            help.contains("Example") && help.contains(&format!("mirfuzz {command}")),
            "{help}"
        );
        assert!(completions.contains(command));
    }
}
