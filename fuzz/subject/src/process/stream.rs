//! Runs a child whose standard error is too long to keep.

use std::io::{self, ErrorKind, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;

use super::{End, Error, GRACE, Group, Limits, TICK, stop_requested};

/// As much as a pipe holds.
const PIECE_BYTES: usize = 64 << 10;
/// LLVM writes a word at a time, and waking a reader for each costs more than writing it.
const TRICKLE_BYTES: usize = 4 << 10;
const TRICKLE_PAUSE: Duration = Duration::from_millis(1);

/// Runs `command` to its end, and hands its standard error to `sink` as it comes. Standard input and
/// output are as the caller set them. Neither the time in `sink` nor the output counts against `limits`.
pub fn stream(
    mut command: Command,
    limits: Option<&Limits>,
    sink: &mut dyn FnMut(&[u8]),
) -> Result<End, Error> {
    command.process_group(0).stderr(Stdio::piped());
    let end = Group::start(&mut command).and_then(|group| group.relay(limits, sink));
    let program = || command.get_program().to_string_lossy().into_owned();
    end.map_err(|cause| Error::Run {
        program: program(),
        cause,
    })?
    .ok_or(Error::Stopped)
}

impl Group {
    /// `None` if it was stopped.
    fn relay(
        mut self,
        limits: Option<&Limits>,
        sink: &mut dyn FnMut(&[u8]),
    ) -> io::Result<Option<End>> {
        let mut pipe = self.leader.stderr.take().ok_or(ErrorKind::BrokenPipe)?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let mut piece = vec![0; PIECE_BYTES];
        let (mut started, mut checked) = (Instant::now(), Instant::now());
        let mut aborted: Option<(End, Instant)> = None;
        let until = limits.and_then(|limits| limits.until);
        loop {
            if stop_requested() || until.is_some_and(|until| Instant::now() >= until) {
                return Ok(None);
            }
            // Asked first, so that nothing can be written between an empty read and the end.
            let has_ended = self.leader_has_ended()?;
            if has_ended || aborted.is_some_and(|(_, since)| since.elapsed() > GRACE) {
                self.kill();
            }
            let length = read_soon(&mut pipe, &mut piece, !has_ended)?;
            if length == 0 && has_ended {
                break;
            }
            let handed = Instant::now();
            sink(&piece[..length]);
            started += handed.elapsed();
            if length < TRICKLE_BYTES && !has_ended {
                std::thread::sleep(TRICKLE_PAUSE);
            }
            if let Some(limits) =
                limits.filter(|_| aborted.is_none() && checked.elapsed() >= 2 * TICK)
            {
                checked = Instant::now();
                aborted = self
                    .broken_limit(started.elapsed(), limits)
                    .map(|end| (end, checked));
                aborted.inspect(|_| self.signal(Signal::ABORT));
            }
        }
        let status = self.leader.wait()?;
        Ok(Some(match (aborted, status.code()) {
            (Some((end, _)), _) => end,
            (None, Some(code)) => End::Exited(code),
            (None, None) => End::Signalled(status.signal().unwrap_or_default()),
        }))
    }
}

/// Reads what there is, if `waits` within a tick.
fn read_soon(pipe: &mut ChildStderr, piece: &mut [u8], waits: bool) -> io::Result<usize> {
    if waits {
        let patience = Timespec::try_from(TICK).ok();
        match poll(&mut [PollFd::new(pipe, PollFlags::IN)], patience.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    match pipe.read(piece) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
        read => read,
    }
}
