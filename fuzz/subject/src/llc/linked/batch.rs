//! Puts cases to the shim, and to plain llc whatever the shim cannot answer for.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::process::Command;

use mirfuzz_ir::Module;
use mirfuzz_target::passes::{THUMB2_IT, name_in};

use super::super::batch::{MAX_WINDOW_BYTES, NAME, TIME_PER_BYTE, renamed};
use super::super::program::lock;
use super::super::reply::{Ran, check_command, reply_to};
use super::Linked;
use super::protocol::{self, Answer, Death, Request};
use crate::process::{self, Limits, Server};
use crate::{Error, Halt, Passes, Reply, Setup, Subject, Wanted, flags};

/// Each takes about as much memory as an llc.
const MOST_IDLE_SERVERS: usize = 16;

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
    /// In order, and at least up to the first that is `wanted`. `None` for a case that llc has to run.
    pub(super) fn tell(
        &self,
        setup: &Setup,
        cases: &[&Module],
        every_pass: bool,
        wanted: &Wanted<'_>,
    ) -> Result<Vec<Option<Told>>, Error> {
        let mut told: Vec<Option<Told>> = cases.iter().map(|_| None).collect();
        let names = setup.passes.names();
        if names.is_empty() || names.iter().any(|name| name == THUMB2_IT) {
            return Ok(told);
        }
        let mut pending: VecDeque<_> = (0..cases.len()).collect();
        let mut is_alone: Vec<_> = cases.iter().map(|case| stands_alone(case)).collect();
        while let Some(&first) = pending.front() {
            if let Some(found) = told[..first]
                .iter()
                .position(|told| told.as_ref().is_some_and(|told| wanted(&told.reply)))
            {
                told.truncate(found + 1);
                break;
            }
            let (mut window, mut text) = (Vec::new(), String::new());
            while let Some(&case) = pending.front()
                && (window.is_empty()
                    || (!is_alone[first] && !is_alone[case] && text.len() < MAX_WINDOW_BYTES))
            {
                text += &self.llc.readable(match is_alone[case] {
                    true => cases[case].to_string(),
                    false => renamed(
                        &cases[case].functions[0].to_string(),
                        &format!("name: {NAME}{case}"),
                    ),
                });
                window.extend(pending.pop_front());
            }
            let time = setup.limits.time
                + TIME_PER_BYTE * u32::try_from(text.len() / window.len()).unwrap_or(u32::MAX);
            let passes = names
                .iter()
                .map(|name| name_in(name, self.llc.release().unwrap_or(u32::MAX)))
                .collect();
            let request = Request {
                passes,
                every_pass,
                limits: Limits {
                    time,
                    ..setup.limits
                },
                text,
            };
            let Some(mut answers) = self.exchange(setup, &request)? else {
                break;
            };
            if answers.is_empty() {
                break;
            }
            if let [case] = window[..] {
                // Of several functions, the first that dies ends the case.
                let end = answers
                    .iter()
                    .position(|(_, answer)| answer.death.is_some())
                    .unwrap_or(0);
                told[case] =
                    self.interpret(setup, cases[case], case, answers.swap_remove(end).1)?;
                continue;
            }
            let mut rest = window.as_slice();
            for (position, answer) in answers {
                if answer
                    .death
                    .as_ref()
                    .is_some_and(|death| death.pass.is_none())
                {
                    // The reader stopped in this function, or in the YAML of the next.
                    window
                        .iter()
                        .skip(position.min(window.len() - 1))
                        .take(2)
                        .for_each(|&case| is_alone[case] = true);
                } else if let Some(&case) = window.get(position) {
                    told[case] = self.interpret(setup, cases[case], case, answer)?;
                    rest = &window[position + 1..];
                }
            }
            rest.iter().rev().for_each(|&case| pending.push_front(case));
        }
        Ok(told)
    }

    /// `None` if the shim lacks a flag or a pass, or has died.
    fn exchange(
        &self,
        setup: &Setup,
        request: &Request,
    ) -> Result<Option<Vec<(usize, Answer)>>, Error> {
        let args = [setup.machine.llc_args(), setup.options.clone()].concat();
        let waiting = {
            let mut idle = lock(&self.idle);
            idle.iter()
                .rposition(|idle| idle.args == args)
                .map(|position| idle.remove(position))
        };
        let mut idle = waiting.map_or_else(|| self.start(setup, args), Ok)?;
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

    fn start(&self, setup: &Setup, args: Vec<String>) -> Result<Idle, Error> {
        check_command(&self.llc, setup)?;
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

    /// A failure is taken at the shim's word only once llc has shown the same twice.
    fn interpret(
        &self,
        setup: &Setup,
        case: &Module,
        number: usize,
        answer: Answer,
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
        let is_failure = matches!(reply.end, Err(Halt::Failed(_)));
        // A later pass that objects to its input blames the one before.
        if (is_failure || pass > Some(0)) && !self.llc.is_confirmed(&identity) {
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
