//! What one run of llc means for one case, and which pass is to blame.

use super::diagnosis::{self, Complaint};
use super::{Llc, program, schedule};
use crate::process::{End, Output};
use crate::{Error, Failure, Passes, Reason, Reply, Setup, Signature};

/// One process of llc's, with its output as text.
pub(super) struct Ran {
    pub(super) end: End,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self {
            end: output.end,
            stdout,
            stderr,
        }
    }
}

/// An error unless llc takes an empty file with this command line.
pub(super) fn check_command(llc: &Llc, setup: &Setup) -> Result<(), Error> {
    let answer = llc.ask(setup.llc_args())?;
    if answer.end == End::Exited(0) {
        Ok(())
    } else {
        Err(llc.refusal(&answer))
    }
}

/// Reads the result of a run on one file.
pub(super) fn reply_to(llc: &Llc, setup: &Setup, ran: Ran) -> Result<Reply, Error> {
    let Ran {
        end,
        stdout,
        stderr,
    } = ran;
    if end == End::Exited(0) {
        return Ok(Reply {
            end: Ok(()),
            stdout,
            stderr,
            function: None,
        });
    }
    if let Some(what) = diagnosis::disturbance(end, &stderr) {
        return Ok(Reply {
            end: Err(Reason::Disturbed(what).into()),
            stdout,
            stderr,
            function: None,
        });
    }
    // Whatever follows an error, such as running out of registers, is its consequence.
    let error = stderr.lines().find(|line| diagnosis::is_error_line(line));
    let diagnosis = diagnosis::diagnose(end, &stderr);
    let is_about_input = |line: &str| line.starts_with("error: ") || line.contains("<stdin>");
    if !error.map_or(diagnosis.function.is_some(), is_about_input) {
        check_command(llc, setup)?;
    }
    let halt = match (error, diagnosis.finding) {
        (Some(line), _) => diagnosis::reason_for(line).into(),
        (None, Complaint::Inconclusive(reason)) => reason.into(),
        (
            None,
            Complaint::Failure {
                kind,
                detail,
                title,
                before_pass,
            },
        ) => match blame(llc, setup, title.as_deref(), before_pass)? {
            Some(pass) => {
                Failure::of_subject(Signature::new(kind, &pass, detail), message(end, &stderr))
                    .into()
            }
            None => Reason::Rejected(detail).into(),
        },
    };
    Ok(Reply {
        end: Err(halt),
        stdout,
        stderr,
        function: diagnosis.function,
    })
}

/// The guilty pass; `None` if it is the input.
fn blame(
    llc: &Llc,
    setup: &Setup,
    title: Option<&str>,
    before_pass: bool,
) -> Result<Option<String>, Error> {
    if let [only] = setup.passes.names() {
        return Ok((!before_pass).then(|| only.clone()));
    }
    if let Passes::NewManager(text) = &setup.passes {
        return Ok(Some(text.clone()));
    }
    let schedule = schedule::schedule(llc, setup)?;
    let is_list = matches!(setup.passes, Passes::List(_));
    let named = title.and_then(|title| schedule::name_of(&schedule, title, is_list));
    let slug = || {
        title.map(|title| {
            title
                .to_lowercase()
                .split(|letter: char| !letter.is_ascii_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join("-")
        })
    };
    let pass = named
        .or_else(|| setup.passes.names().last().cloned())
        .or_else(slug)
        .unwrap_or_else(|| "llc".to_owned());
    if !before_pass {
        return Ok(Some(pass));
    }
    let earlier = schedule
        .into_iter()
        .filter_map(|pass| pass.name)
        .take_while(|name| *name != pass);
    Ok(earlier.last())
}

/// What llc printed, without the dump of the function, addresses, folders and nameless frames.
fn message(end: End, stderr: &str) -> String {
    const MAX_LINES: usize = 40;
    const MAX_LETTERS: usize = 400;
    const NOISE: &[&str] = &[
        "PLEASE submit",
        "Stack dump without symbol names",
        "Program arguments:",
        "Function Pass Manager",
    ];
    let complaint = stderr
        .find("*** Bad machine code")
        .map_or(stderr, |at| &stderr[at..]);
    let banner = stderr
        .lines()
        .find(|line| line.starts_with("# After "))
        .filter(|_| complaint.len() < stderr.len());
    let lines = banner.into_iter().chain(complaint.lines());
    let telling = lines.filter(|line| {
        !NOISE.iter().any(|noise| line.contains(noise)) && diagnosis::is_telling(line)
    });
    let mut text = String::new();
    for line in telling.take(MAX_LINES) {
        let is_address =
            |word: &&str| word.trim_start_matches(['(', '[']).starts_with("0x") && word.len() >= 14;
        let words = line.split(' ').filter(|word| !is_address(word));
        let words = words.map(
            |word| match word.trim_start_matches('(').strip_prefix('/') {
                Some(path) => path.rsplit('/').next().unwrap_or(path),
                None => word,
            },
        );
        text.extend(
            words
                .collect::<Vec<_>>()
                .join(" ")
                .trim_end()
                .chars()
                .take(MAX_LETTERS),
        );
        text.push('\n');
    }
    format!("{text}llc {}", program::describe(end))
}
