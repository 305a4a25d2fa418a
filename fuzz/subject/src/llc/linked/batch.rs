//! Puts cases to the shim, and to plain llc whatever the shim cannot answer for.

use std::io::ErrorKind;
use std::process::Command;

use mirfuzz_ir::Module;
use mirfuzz_target::passes::{THUMB2_IT, name_in};

use super::super::batch::{NAME, TIME_PER_BYTE, renamed};
use super::super::program::lock;
use super::super::reply::{Ran, reply_to};
use super::Linked;
use super::protocol::{self, Answer, Death, Request};
use crate::process::{self, Limits, Server};
use crate::{Error, Halt, Kind, Passes, Reply, Setup, Subject, Wanted, flags};

/// Each takes about as much memory as an llc.
const MOST_IDLE_SERVERS: usize = 16;

/// What follows a failure is sent again, so a request is no longer than pays for its fork.
const WINDOW_BYTES: usize = 256 << 10;

/// What a caller needs to know of its cases.
#[derive(Clone, Copy)]
pub(super) enum Need<'a> {
    /// The verdicts that llc would give, from the MIR after every pass or after the last.
    Verdicts { every_pass: bool },
    /// The replies up to the first that is wanted. The caller has llc confirm the one that it keeps.
    Search(&'a Wanted<'a>),
}

/// The shim's word on one case.
pub(super) struct Told {
    /// With `every_pass`, the MIR after each pass that ended well; else after the last.
    pub snapshots: Vec<String>,
    pub features: Vec<u32>,
    /// It has no standard output.
    pub reply: Reply,
}

pub(super) struct Idle {
    /// What it was started with.
    args: Vec<String>,
    server: Server,
    _folder: Option<tempfile::TempDir>,
}

pub(super) fn stands_alone(case: &Module) -> bool {
    case.ir.is_some() || case.functions.len() != 1
}

impl Linked {
    /// In order. `None` for a case that llc has to run.
    pub(super) fn tell(
        &self,
        setup: &Setup,
        cases: &[&Module],
        need: Need<'_>,
    ) -> Result<Vec<Option<Told>>, Error> {
        let names = setup.passes.names();
        let can_run = !names.is_empty() && names.iter().all(|name| name != THUMB2_IT);
        let release = self.llc.release().unwrap_or(u32::MAX);
        let (mut told, mut documents) = (Vec::new(), Vec::new());
        let mut goes_alone = false;
        while can_run && told.len() < cases.len() {
            let (first, mut text, mut count) = (told.len(), String::new(), 0);
            let is_alone = std::mem::take(&mut goes_alone) || stands_alone(cases[first]);
            for (number, case) in cases.iter().enumerate().skip(first) {
                if count > 0 && (is_alone || stands_alone(case) || text.len() >= WINDOW_BYTES) {
                    break;
                }
                if number == documents.len() {
                    documents.push(self.document(case, number));
                }
                text += &documents[number];
                count += 1;
            }
            let time = setup.limits.time
                + TIME_PER_BYTE * u32::try_from(text.len() / count).unwrap_or(u32::MAX);
            let request = Request {
                passes: names.iter().map(|name| name_in(name, release)).collect(),
                every_pass: matches!(need, Need::Verdicts { every_pass: true }),
                has_ir: cases[first].ir.is_some(),
                limits: Limits {
                    time,
                    ..setup.limits
                },
                text,
            };
            let mut answers = self.exchange(setup, &request)?.unwrap_or_default();
            if answers.is_empty() {
                break;
            }
            // Of a case with several functions, the last one that ran says how it ended.
            answers.drain(..answers.len().saturating_sub(count));
            for answer in answers {
                let number = told.len();
                // A function runs once the YAML of the next is read, which may be what the reader refuses.
                if answer.is_unread() && number + 1 < first + count {
                    goes_alone = true;
                    break;
                }
                let word = self.interpret(setup, cases[number], number, answer, need)?;
                let is_found = matches!((need, &word), (Need::Search(wanted), Some(word)) if wanted(&word.reply));
                told.push(word);
                if is_found {
                    return Ok(told);
                }
            }
        }
        told.resize_with(cases.len(), || None);
        Ok(told)
    }

    fn document(&self, case: &Module, number: usize) -> String {
        self.llc.readable(match stands_alone(case) {
            true => case.to_string(),
            false => renamed(
                &case.functions[0].to_string(),
                &format!("name: {NAME}{number}"),
            ),
        })
    }

    /// `None` if the shim lacks a flag or a pass, or has died.
    fn exchange(&self, setup: &Setup, request: &Request) -> Result<Option<Vec<Answer>>, Error> {
        let args = [setup.machine.llc_args(), setup.options.clone()].concat();
        let waiting = {
            let mut idle = lock(&self.idle);
            idle.iter()
                .rposition(|idle| idle.args == args)
                .map(|position| idle.remove(position))
        };
        let mut idle = waiting.map_or_else(|| self.start(args), Ok)?;
        match protocol::exchange(&mut idle.server, request) {
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                Err(process::Error::Stopped.into())
            }
            Err(error) => {
                tracing::debug!("the shim does not answer, so llc runs the cases: {error}");
                Ok(None)
            }
            Ok(answers) => {
                tracing::debug!(
                    "the shim ran {} on {} bytes",
                    request.passes.join(","),
                    request.text.len()
                );
                let mut all = lock(&self.idle);
                all.push(idle);
                let surplus = all.len().saturating_sub(MOST_IDLE_SERVERS);
                all.drain(..surplus);
                Ok(answers)
            }
        }
    }

    fn start(&self, args: Vec<String>) -> Result<Idle, Error> {
        let mut command = Command::new(&self.shim);
        command
            .arg("--serve")
            .args(&args)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let scratch = flags::needs_scratch_folder(&args)
            .then(process::scratch_dir)
            .transpose()?;
        scratch
            .iter()
            .for_each(|folder| _ = command.current_dir(folder));
        let program = self.shim.display().to_string();
        let server =
            Server::start(command).map_err(|cause| process::Error::Run { program, cause })?;
        Ok(Idle {
            args,
            server,
            _folder: scratch,
        })
    }

    /// Where a crash or a hang strikes may depend on the layout of memory. So for a verdict it is taken
    /// at the shim's word only once llc has shown the same twice.
    fn interpret(
        &self,
        setup: &Setup,
        case: &Module,
        number: usize,
        answer: Answer,
        need: Need<'_>,
    ) -> Result<Option<Told>, Error> {
        let Answer {
            snapshots,
            features,
            death,
        } = answer;
        let Some(Death {
            pass,
            end,
            messages,
        }) = death
        else {
            return Ok(Some(Told {
                snapshots,
                features,
                reply: Reply::printed(String::new()),
            }));
        };
        let name = case.functions.first().map_or("", |function| &function.name);
        let mut stderr = messages.replace(&format!("{NAME}{number}"), name);
        let guilty = &setup.passes.names()[pass.unwrap_or(0)];
        if pass.is_some() && !stderr.contains("Running pass ") {
            stderr += &format!("Running pass '{guilty}' on function '@{name}'\n");
        }
        let ran = Ran {
            end,
            stdout: String::new(),
            stderr,
        };
        let reply = reply_to(&self.llc, &setup.with_passes(Passes::list([guilty])), ran)?;
        let identity = format!("shim: {}", reply.identity());
        let is_in_doubt = matches!(need, Need::Verdicts { .. })
            && match &reply.end {
                Err(Halt::Failed(failure)) => failure.signature.kind != Kind::Invalid,
                // A later pass that objects to its input blames the one before.
                _ => pass > Some(0),
            };
        if is_in_doubt && !self.llc.is_confirmed(&identity) {
            if self.llc.is_refuted(&identity) {
                return Ok(None);
            }
            let held = self.llc.replies(setup, &[case])?[0].identity() == reply.identity();
            tracing::debug!(held, "tried on llc: {identity}");
            self.llc.note_confirmation(identity, held);
            if !held {
                return Ok(None);
            }
        }
        Ok(Some(Told {
            snapshots,
            features,
            reply,
        }))
    }
}
