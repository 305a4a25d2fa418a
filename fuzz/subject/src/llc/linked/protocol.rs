//! Requests to the shim, and its answers. `shim.cpp` describes them.

use std::io::{self, BufRead};

use crate::process::{End, Limits, Server};

/// What came of one function.
#[derive(Clone, Default)]
pub(super) struct Answer {
    /// Its MIR after each pass that was asked for.
    pub snapshots: Vec<String>,
    pub features: Vec<u32>,
    pub death: Option<Death>,
}

impl Answer {
    pub fn is_unread(&self) -> bool {
        self.death
            .as_ref()
            .is_some_and(|death| death.pass.is_none())
    }
}

#[derive(Clone)]
pub(super) struct Death {
    /// The position of the pass that was running; `None` while the file was read.
    pub pass: Option<usize>,
    pub end: End,
    pub messages: String,
}

pub(super) struct Request<'a> {
    pub passes: Vec<&'a str>,
    pub every_pass: bool,
    pub has_ir: bool,
    pub limits: Limits,
    pub text: String,
}

pub(super) fn features(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes)
}

/// The functions in order, up to the first that died. `None` if the passes cannot run there.
pub(super) fn exchange(server: &mut Server, request: &Request) -> io::Result<Option<Vec<Answer>>> {
    let Request {
        passes,
        every_pass,
        has_ir,
        limits,
        text,
    } = request;
    let head = format!(
        "{} {} {} {} {} {}\n",
        text.len(),
        limits.time.as_millis(),
        limits.memory,
        u8::from(*every_pass),
        u8::from(*has_ir),
        passes.join(" ")
    );
    let records = server.ask((head + text).as_bytes(), limits.until)?;
    let (mut answers, mut answer, mut is_supported) = (Vec::new(), Answer::default(), true);
    loop {
        let (tag, pass, payload) = record(records)?;
        match tag {
            'M' => answer
                .snapshots
                .push(String::from_utf8_lossy(&payload).into_owned()),
            'C' => answer.features = features(&payload).collect(),
            'U' => is_supported = false,
            'Z' => return Ok(is_supported.then_some(answers)),
            _ => {
                answer.death = (tag == 'E').then(|| death(pass, &payload));
                answers.push(std::mem::take(&mut answer));
            }
        }
    }
}

fn record(records: &mut impl BufRead) -> io::Result<(char, Option<usize>, Vec<u8>)> {
    let mut line = String::new();
    records.read_line(&mut line)?;
    let head = || {
        let mut words = line.split_whitespace();
        Some((
            words.next()?.parse().ok()?,
            words.next()?.parse().ok(),
            words.next()?.parse().ok()?,
        ))
    };
    let (tag, pass, bytes) = head().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut payload = vec![0; bytes];
    records.read_exact(&mut payload)?;
    Ok((tag, pass, payload))
}

fn death(pass: Option<usize>, payload: &[u8]) -> Death {
    let text = String::from_utf8_lossy(payload);
    let (how, messages) = text.split_once('\n').unwrap_or_default();
    let number = how
        .get(1..)
        .and_then(|number| number.parse().ok())
        .unwrap_or(1);
    let end = match how.as_bytes().first() {
        Some(b'T') => End::TimedOut,
        Some(b'M') => End::OutOfMemory,
        Some(b'F') => End::Flooded,
        Some(b'S') => End::Signalled(number),
        _ => End::Exited(number),
    };
    Death {
        pass,
        end,
        messages: messages.to_owned(),
    }
}
