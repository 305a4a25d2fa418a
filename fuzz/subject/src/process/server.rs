//! A child that stays, and answers one request after another.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Group, TICK, stop_requested};

/// It has to keep its own limits, and to read a whole request before it answers. Dropping it kills it.
pub struct Server {
    requests: ChildStdin,
    answers: BufReader<Answers>,
    _group: Group,
}

/// Fails with [`io::ErrorKind::TimedOut`] once the answer is no longer wanted.
pub struct Answers {
    pipe: ChildStdout,
    until: Option<Instant>,
}

impl Server {
    pub fn start(mut command: Command) -> io::Result<Self> {
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut group = Group::start(&mut command)?;
        let pipes = group.leader.stdin.take().zip(group.leader.stdout.take());
        let (requests, pipe) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let answers = BufReader::with_capacity(1 << 16, Answers { pipe, until: None });
        Ok(Self {
            requests,
            answers,
            _group: group,
        })
    }

    pub fn ask(
        &mut self,
        request: &[u8],
        until: Option<Instant>,
    ) -> io::Result<&mut BufReader<Answers>> {
        self.requests.write_all(request)?;
        self.answers.get_mut().until = until;
        Ok(&mut self.answers)
    }
}

impl Read for Answers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let tick = Timespec::try_from(TICK).map_err(io::Error::other)?;
        while !stop_requested() && self.until.is_none_or(|until| Instant::now() < until) {
            if poll(&mut [PollFd::new(&self.pipe, PollFlags::IN)], Some(&tick))? > 0 {
                return self.pipe.read(buffer);
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}
