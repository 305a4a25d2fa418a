//! The one module that starts processes.
//!
//! A child gets a process group of its own, which is killed when the child ends, however it ends.
//! If mirfuzz itself is killed, the [`guardian`] ends the groups and removes the scratch folders.

mod guardian;
mod pipes;
mod server;
mod stream;
mod usage;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

pub use guardian::scratch_dir;
use pipes::Pipes;
pub use server::Server;
pub use stream::stream;

/// How often a running child is held against its limits.
const TICK: Duration = Duration::from_millis(50);
/// The time between SIGABRT and SIGKILL, in which llc prints the pass and function that it was in.
const GRACE: Duration = Duration::from_secs(2);

static STOP: AtomicBool = AtomicBool::new(false);

/// Makes every running and later [`run`] end with [`Error::Stopped`]. For a Ctrl-C handler.
pub fn request_stop() {
    STOP.store(true, Ordering::Relaxed);
}

pub fn stop_requested() -> bool {
    STOP.load(Ordering::Relaxed)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Time spent waiting for a free core does not count, so that load makes no hangs.
    pub time: Duration,
    /// Resident bytes of the child and its descendants. Enforced where `/proc` tells them.
    pub memory: u64,
    /// Bytes on standard output and standard error together.
    pub output: usize,
    /// When the caller no longer wants a result: the run then ends with [`Error::Stopped`].
    pub until: Option<Instant>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(60),
            memory: 4 << 30,
            output: 64 << 20,
            until: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    OutOfMemory,
    /// Printed more than its limit.
    Flooded,
}

#[derive(Debug)]
pub struct Output {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {program}: {cause}")]
    Run { program: String, cause: io::Error },
    #[error("cannot make a temporary folder: {0}")]
    Scratch(io::Error),
    #[error("interrupted")]
    Stopped,
}

/// Runs `command` to its end with `input` on its standard input.
pub fn run(command: Command, input: &[u8], limits: &Limits) -> Result<Output, Error> {
    run_unless(command, input, limits, &|| false)
}

/// As [`run`], but ends with [`Error::Stopped`] soon after `cancelled` says so.
pub fn run_unless(
    mut command: Command,
    input: &[u8],
    limits: &Limits,
    cancelled: &dyn Fn() -> bool,
) -> Result<Output, Error> {
    let is_late = || limits.until.is_some_and(|until| Instant::now() >= until);
    let stopped = || stop_requested() || is_late() || cancelled();
    if stopped() {
        return Err(Error::Stopped);
    }
    command
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let output =
        Group::start(&mut command).and_then(|group| group.supervise(input, limits, &stopped));
    let program = || command.get_program().to_string_lossy().into_owned();
    output
        .map_err(|cause| Error::Run {
            program: program(),
            cause,
        })?
        .ok_or(Error::Stopped)
}

/// A child and all that it starts. Dropping it kills them.
struct Group {
    leader: Child,
    id: Pid,
    killed: bool,
}

impl Group {
    fn start(command: &mut Command) -> io::Result<Self> {
        guardian::start()?;
        let leader = command.spawn()?;
        let id = Pid::from_child(&leader);
        guardian::watch(id);
        Ok(Self {
            leader,
            id,
            killed: false,
        })
    }

    /// `None` if it was stopped.
    fn supervise(
        mut self,
        input: &[u8],
        limits: &Limits,
        stopped: &dyn Fn() -> bool,
    ) -> io::Result<Option<Output>> {
        let mut pipes = Pipes::new(&mut self.leader, input, limits.output)?;
        let started = Instant::now();
        let mut checked = started;
        let mut aborted: Option<(End, Instant)> = None;
        let mut nap = Duration::from_micros(50);
        while !self.leader_has_ended()? && !pipes.flooded() {
            if stopped() {
                return Ok(None);
            }
            if pipes.is_open() {
                pipes.exchange(TICK)?;
            } else {
                std::thread::sleep(nap);
                nap = TICK.min(nap * 2);
            }
            match aborted {
                Some((_, since)) if since.elapsed() > GRACE => break,
                None if checked.elapsed() >= 2 * TICK => {
                    checked = Instant::now();
                    if let Some(end) = self.broken_limit(started.elapsed(), limits) {
                        self.signal(Signal::ABORT);
                        aborted = Some((end, checked));
                    }
                }
                _ => {}
            }
        }
        self.kill();
        let status = self.leader.wait()?;
        pipes.drain()?;
        let end = match (aborted, status.code()) {
            (Some((end, _)), _) => end,
            _ if pipes.flooded() => End::Flooded,
            (None, Some(code)) => End::Exited(code),
            (None, None) => End::Signalled(status.signal().unwrap_or_default()),
        };
        let [stdout, stderr] = pipes.into_output();
        Ok(Some(Output {
            end,
            stdout,
            stderr,
        }))
    }

    /// Leaves the leader unreaped: until then no other group can take its id.
    fn leader_has_ended(&self) -> io::Result<bool> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(waitid(WaitId::Pid(self.id), options)?.is_some())
    }

    fn broken_limit(&self, elapsed: Duration, limits: &Limits) -> Option<End> {
        let usage = usage::of_tree(self.id);
        if usage.resident_bytes > limits.memory {
            Some(End::OutOfMemory)
        } else {
            (elapsed.saturating_sub(usage.queued) > limits.time).then_some(End::TimedOut)
        }
    }

    fn signal(&self, signal: Signal) {
        // The only failure is a group with no live member.
        let _ = kill_process_group(self.id, signal);
    }

    fn kill(&mut self) {
        if !std::mem::replace(&mut self.killed, true) {
            self.signal(Signal::KILL);
            guardian::forget(self.id);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        let _ = self.leader.wait();
    }
}
