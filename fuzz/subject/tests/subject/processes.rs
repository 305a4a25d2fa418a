//! Limits and clean-up.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mirfuzz_subject::process::{self, End, Error, Limits, Output};

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

fn run(script: &str, input: &[u8], limits: Limits) -> Output {
    process::run(shell(script), input, &limits).unwrap()
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(30), "{what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A zombie has ended too.
fn has_ended(pid: &str) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.trim()));
    status.map_or(true, |status| status.contains("(zombie)"))
}

#[test]
fn more_than_a_pipe_holds_goes_in_and_out() {
    let input = vec![b'x'; 3 << 20];
    let output = run("cat; echo done >&2; exit 7", &input, Limits::default());
    assert_eq!(
        (output.end, &output.stderr[..]),
        (End::Exited(7), &b"done\n"[..])
    );
    assert!(output.stdout == input);
}

#[test]
fn a_child_need_not_read_its_input() {
    assert_eq!(
        run("kill -s SEGV $$", &vec![0; 1 << 20], Limits::default()).end,
        End::Signalled(11)
    );
}

#[test]
fn a_time_out_ends_children_that_ignore_the_first_signal() {
    let limits = Limits {
        time: Duration::from_millis(100),
        ..Limits::default()
    };
    let output = run("trap '' ABRT; sleep 600 & echo $!; wait", &[], limits);
    assert_eq!(output.end, End::TimedOut);
    eventually("the grandchild lives", || {
        has_ended(&String::from_utf8_lossy(&output.stdout))
    });
}

#[test]
fn what_a_child_leaves_running_is_ended() {
    let output = run("sleep 600 & echo $!", &[], Limits::default());
    assert!(output.succeeded());
    eventually("the grandchild lives", || {
        has_ended(&String::from_utf8_lossy(&output.stdout))
    });
}

#[test]
fn output_is_capped() {
    let output = run(
        "yes",
        &[],
        Limits {
            output: 1 << 16,
            ..Limits::default()
        },
    );
    assert_eq!(
        (output.end, output.stdout.len()),
        (End::Flooded, (1 << 16) + 1)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_memory_of_descendants_counts() {
    let script = "(head -c 60000000 /dev/zero; sleep 600) | tail -c 60000000";
    assert_eq!(
        run(
            script,
            &[],
            Limits {
                memory: 30 << 20,
                ..Limits::default()
            }
        )
        .end,
        End::OutOfMemory
    );
}

#[test]
fn a_run_can_be_cancelled() {
    let until = Some(Instant::now() + Duration::from_millis(50));
    let result = process::run(
        shell("sleep 600"),
        &[],
        &Limits {
            until,
            ..Limits::default()
        },
    );
    assert!(matches!(result, Err(Error::Stopped)));
}

/// Names the file in which the victim's child notes its scratch folder and its own child.
const VICTIM: &str = "MIRFUZZ_TEST_VICTIM";

#[test]
fn nothing_outlives_kill_9() {
    if let Some(notes) = std::env::var_os(VICTIM) {
        let folder = process::scratch_dir().unwrap();
        let mut command =
            shell(r#"cat; sleep 600 & echo "$! $1" > "$0.new"; mv "$0.new" "$0"; wait"#);
        command.arg(notes).arg(folder.path());
        process::run(command, &[], &Limits::default()).unwrap();
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes");
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim
        .arg("nothing_outlives_kill_9")
        .env(VICTIM, &notes)
        .stdout(Stdio::null());
    let mut victim = victim.spawn().unwrap();
    eventually("the victim does not start", || notes.exists());
    let notes = std::fs::read_to_string(notes).unwrap();
    let (pid, scratch) = notes.trim_end().split_once(' ').unwrap();
    assert!(Path::new(scratch).is_dir());
    victim.kill().unwrap();
    victim.wait().unwrap();
    eventually("the grandchild lives", || has_ended(pid));
    eventually("the scratch folder stays", || !Path::new(scratch).exists());
}
