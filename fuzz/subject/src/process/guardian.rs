//! A small process that cleans up after mirfuzz, even after `kill -9`.
//!
//! It reads a pipe on which every line lists the process groups now running. The pipe closes when
//! mirfuzz ends; the guardian then kills the last list and removes the scratch folders. A
//! parent-death signal would reach neither a test script's children nor the folders.

use std::fmt::Write as _;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;

use super::Error;

/// The shell sees this text, numbers, and one quoted argument: the start of the folders' paths.
const SCRIPT: &str = r#"trap '' HUP INT TERM
groups=
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
for folder in "$1"*; do
  if [ -d "$folder" ]; then command -p rm -rf -- "$folder"; fi
done"#;

struct Guardian {
    process: Child,
    groups: Vec<Pid>,
}

static GUARDIAN: Mutex<Option<Guardian>> = Mutex::new(None);

/// Random, since containers that share a temporary directory repeat process ids.
static SCRATCH_PREFIX: LazyLock<String> = LazyLock::new(|| {
    format!(
        "mirfuzz-{:016x}-",
        RandomState::new().hash_one(std::process::id())
    )
});

fn lock() -> MutexGuard<'static, Option<Guardian>> {
    GUARDIAN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the guardian unless it runs.
pub(super) fn start() -> io::Result<()> {
    let mut guardian = lock();
    if guardian.is_none() {
        // Children inherit this. A campaign makes llc abort thousands of times.
        setrlimit(
            Resource::Core,
            Rlimit {
                current: Some(0),
                ..getrlimit(Resource::Core)
            },
        )?;
        let process = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "mirfuzz-guardian"])
            .arg(std::env::temp_dir().join(&*SCRATCH_PREFIX))
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| io::Error::other(format!("/bin/sh does not start: {error}")))?;
        *guardian = Some(Guardian {
            process,
            groups: Vec::new(),
        });
    }
    Ok(())
}

pub(super) fn watch(group: Pid) {
    update(|groups| groups.push(group));
}

pub(super) fn forget(group: Pid) {
    update(|groups| groups.retain(|&known| known != group));
}

fn update(change: impl FnOnce(&mut Vec<Pid>)) {
    let mut guardian = lock();
    let Some(Guardian { process, groups }) = guardian.as_mut() else {
        return;
    };
    change(groups);
    let mut line = String::new();
    for group in groups {
        let _ = write!(line, "{} ", group.as_raw_nonzero());
    }
    line.push('\n');
    if let Some(pipe) = &mut process.stdin {
        // If somebody killed the guardian, work goes on without it.
        let _ = pipe.write_all(line.as_bytes());
    }
}

/// A temporary folder that is removed when dropped, or else when mirfuzz dies.
pub fn scratch_dir() -> Result<TempDir, Error> {
    start()
        .and_then(|()| TempDir::with_prefix(&*SCRATCH_PREFIX))
        .map_err(Error::Scratch)
}
