//! Feeds a child and collects what it prints, on one thread and without blocking on any pipe.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// llc writes its dumps a word at a time. After a read this small, let more pile up.
const TRICKLE_BYTES: usize = 512;
const TRICKLE_PAUSE: Duration = Duration::from_micros(500);

pub(super) struct Pipes<'a> {
    stdin: Option<File>,
    unsent: &'a [u8],
    /// Standard output and standard error, each until its end.
    sources: [Option<File>; 2],
    received: [Vec<u8>; 2],
    limit: usize,
}

fn nonblocking(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<File>> {
    let file = pipe.map(|pipe| File::from(pipe.into()));
    if let Some(file) = &file {
        rustix::io::ioctl_fionbio(file, true)?;
    }
    Ok(file)
}

impl<'a> Pipes<'a> {
    pub(super) fn new(child: &mut Child, input: &'a [u8], limit: usize) -> io::Result<Self> {
        Ok(Self {
            stdin: nonblocking(child.stdin.take())?.filter(|_| !input.is_empty()),
            unsent: input,
            sources: [
                nonblocking(child.stdout.take())?,
                nonblocking(child.stderr.take())?,
            ],
            received: Default::default(),
            limit,
        })
    }

    pub(super) fn is_open(&self) -> bool {
        self.stdin.is_some() || self.sources.iter().any(Option::is_some)
    }

    pub(super) fn flooded(&self) -> bool {
        self.received_bytes() > self.limit
    }

    fn received_bytes(&self) -> usize {
        self.received.iter().map(Vec::len).sum()
    }

    /// Waits up to `patience` for a pipe to be ready, then moves what can be moved.
    pub(super) fn exchange(&mut self, patience: Duration) -> io::Result<()> {
        let readable = self
            .sources
            .iter()
            .flatten()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let writable = self
            .stdin
            .iter()
            .map(|pipe| PollFd::new(pipe, PollFlags::OUT));
        let mut waiting: Vec<_> = readable.chain(writable).collect();
        match poll(&mut waiting, Timespec::try_from(patience).ok().as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        self.send();
        let before = self.received_bytes();
        self.drain()?;
        if (1..TRICKLE_BYTES).contains(&(self.received_bytes() - before)) && self.is_open() {
            std::thread::sleep(TRICKLE_PAUSE);
        }
        Ok(())
    }

    fn send(&mut self) {
        let Some(pipe) = &mut self.stdin else { return };
        match pipe.write(self.unsent) {
            Ok(sent) => self.unsent = &self.unsent[sent..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // A child may end without reading. Its status says the rest.
            Err(_) => self.unsent = &[],
        }
        if self.unsent.is_empty() {
            self.stdin = None;
        }
    }

    /// Reads what the pipes hold now, up to one byte past the limit.
    pub(super) fn drain(&mut self) -> io::Result<()> {
        for stream in 0..self.sources.len() {
            let room = self
                .limit
                .saturating_add(1)
                .saturating_sub(self.received_bytes());
            let Some(pipe) = &mut self.sources[stream] else {
                continue;
            };
            match pipe
                .take(room as u64)
                .read_to_end(&mut self.received[stream])
            {
                Ok(_) => self.sources[stream] = None,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub(super) fn into_output(self) -> [Vec<u8>; 2] {
        self.received
    }
}
