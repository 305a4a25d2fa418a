//! Many cases through one command line, in as few processes as their failures allow.
//!
//! Starting llc costs as much as a hundred small functions, and an abort loses the output of all.
//! But the dump names the function, and those before it are *cleared*: they went through every pass.
//! They wait for one last process, without the verifier, that only prints them. The others go on in
//! windows sized to the rate of aborts, since llc reads a whole window before it runs any of it.
//!
//! What happens to a function can depend on those before it, through memory that LLVM has corrupted.
//! So an end that a batch reports is checked with the case alone, until it has proved reliable.

use std::collections::VecDeque;
use std::time::Duration;

use mirfuzz_ir::Module;

use super::reply::{Ran, check_command, reply_to};
use super::{Llc, diagnosis};
use crate::process::{End, Limits};
use crate::{Error, Halt, Kind, Reply, Setup, Subject};

/// Functions of a window are named this and their position.
pub(super) const NAME: &str = "mirfuzz_case_";
const MAX_WINDOW_CASES: usize = 1000;
pub(super) const MAX_WINDOW_BYTES: usize = 4 << 20;
/// llc starts in the time that this many small functions waste in a window that ends early: those
/// after the end are read in vain, and those before it run twice.
const START_COST: f64 = 60.0;
/// A batch of this many cases says what to expect of the next one.
const TELLING_CASES: usize = 200;

/// Added to the time limit for a case alone. Passes and the verifier are not linear.
pub(super) const TIME_PER_BYTE: Duration = Duration::from_micros(50);
/// The same in a window, where running out only costs a second try.
const WINDOW_TIME_PER_BYTE: Duration = Duration::from_micros(2);
const OUTPUT_PER_BYTE: usize = 64;

/// How many cases got past a window, and how many windows ended early.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct History {
    passed: usize,
    aborts: usize,
}

pub(super) struct Batch<'a> {
    llc: &'a Llc,
    setup: &'a Setup,
    cases: &'a [&'a Module],
    /// Each case's text in a window, once it has been in one.
    documents: Vec<Option<String>>,
    replies: Vec<Option<Reply>>,
    pending: VecDeque<usize>,
    cleared: Vec<usize>,
    window: usize,
    history: History,
    /// This llc does not name functions in its errors, so it is asked for a trace.
    traced: bool,
    /// Whether ends are checked with the case alone.
    confirms: bool,
}

impl<'a> Batch<'a> {
    pub(super) fn new(llc: &'a Llc, setup: &'a Setup, cases: &'a [&'a Module]) -> Self {
        Self {
            llc,
            setup,
            cases,
            documents: vec![None; cases.len()],
            replies: vec![None; cases.len()],
            pending: (0..cases.len()).collect(),
            cleared: Vec::new(),
            window: MAX_WINDOW_CASES,
            history: History::default(),
            traced: false,
            confirms: true,
        }
    }

    /// The reply to every case.
    pub(super) fn all(mut self) -> Result<Vec<Reply>, Error> {
        let command = (self.cases.len() >= TELLING_CASES).then(|| self.setup.llc_args());
        if let Some(History { passed, aborts }) =
            command.as_ref().map(|args| self.llc.history(args))
        {
            self.resize(passed / 2, aborts / 2);
        }
        while !self.pending.is_empty() {
            self.advance()?;
        }
        if let Some(args) = command {
            self.llc.set_history(args, self.history);
        }
        if !self.cleared.is_empty() && self.setup.passes.prints_mir() {
            let printing = self.setup.without_verifier();
            let cases: Vec<_> = self.cleared.iter().map(|&case| self.cases[case]).collect();
            let replies = Batch {
                traced: self.traced,
                ..Batch::new(self.llc, &printing, &cases)
            }
            .all()?;
            for (&case, reply) in self.cleared.iter().zip(replies) {
                self.replies[case] = Some(if reply.end.is_ok() {
                    reply
                } else {
                    self.alone(case)?
                });
            }
        }
        Ok(self
            .replies
            .into_iter()
            .map(|reply| reply.unwrap_or_else(|| Reply::printed(String::new())))
            .collect())
    }

    /// The replies up to and including the first that is `wanted`. A cleared case has none, and no
    /// end is checked alone: this is for a caller that checks its last result itself.
    pub(super) fn until(
        mut self,
        wanted: &dyn Fn(&Reply) -> bool,
    ) -> Result<Vec<Option<Reply>>, Error> {
        self.confirms = false;
        let mut examined = 0;
        while examined < self.cases.len() {
            self.advance()?;
            let settled = self.pending.front().copied().unwrap_or(self.cases.len());
            if let Some(first) =
                (examined..settled).find(|&case| self.replies[case].as_ref().is_some_and(wanted))
            {
                self.replies.truncate(first + 1);
                break;
            }
            examined = settled;
        }
        Ok(self.replies)
    }

    /// Embedded IR and calls between functions tie a file together.
    fn can_share(&self, case: usize) -> bool {
        self.cases[case].ir.is_none() && self.cases[case].functions.len() == 1
    }

    /// Runs the next window, or the next case alone.
    fn advance(&mut self) -> Result<(), Error> {
        let (mut window, mut text) = (Vec::new(), String::new());
        // A short rest is not worth a process of its own.
        let most = if self.pending.len() < self.window + self.window / 2 {
            self.pending.len()
        } else {
            self.window
        };
        while let Some(&case) = self.pending.front()
            && self.can_share(case)
            && window.len() < most
            && text.len() < MAX_WINDOW_BYTES
        {
            let function = &self.cases[case].functions[0];
            text.push_str(self.documents[case].get_or_insert_with(|| {
                renamed(
                    &self.llc.readable(function.to_string()),
                    &format!("name: {NAME}{case}"),
                )
            }));
            window.extend(self.pending.pop_front());
        }
        if window.len() > 1 {
            return self.run_window(window, &text);
        }
        if let Some(case) = window.pop().or_else(|| self.pending.pop_front()) {
            self.replies[case] = Some(self.alone(case)?);
            self.window = self.window.saturating_mul(2).min(MAX_WINDOW_CASES);
        }
        Ok(())
    }

    /// For a window, and for a case that hangs as others have.
    fn short_time(&self) -> Duration {
        self.setup.limits.time.min(self.llc.ample_time())
    }

    fn limits(&self, text: &str, time: Duration, time_per_byte: Duration) -> Limits {
        Limits {
            time: time + time_per_byte * u32::try_from(text.len()).unwrap_or(u32::MAX),
            output: self.setup.limits.output + OUTPUT_PER_BYTE * text.len(),
            ..self.setup.limits
        }
    }

    fn alone(&self, case: usize) -> Result<Reply, Error> {
        self.alone_within(case, self.setup.limits.time)
    }

    fn alone_within(&self, case: usize, time: Duration) -> Result<Reply, Error> {
        let text = self.llc.readable(self.cases[case].to_string());
        let output = self.llc.start(
            &self.setup.llc_args(),
            "mir",
            &text,
            &self.limits(&text, time, TIME_PER_BYTE),
        )?;
        reply_to(self.llc, self.setup, output.into())
    }

    fn run_window(&mut self, window: Vec<usize>, text: &str) -> Result<(), Error> {
        let mut args = self.setup.llc_args();
        args.extend(self.traced.then(|| "-debug-pass=Executions".to_owned()));
        let mut ran = Ran::from(self.llc.start_batch(
            &args,
            text,
            &self.limits(text, self.short_time(), WINDOW_TIME_PER_BYTE),
        )?);
        if self.traced {
            ran.stderr = diagnosis::locate_by_trace(&ran.stderr);
        }
        if ran.end == End::Exited(0) {
            self.take_output(&window, &ran.stdout);
            self.resize(window.len(), 0);
            return Ok(());
        }
        let is_disturbed = diagnosis::disturbance(ran.end, &ran.stderr).is_some();
        let ends = if is_disturbed {
            None
        } else {
            self.attribute(&window, &ran)?
        };
        let Some(Ends { replies, cleared }) = ends else {
            check_command(self.llc, self.setup)?;
            if self.traced || !matches!(ran.end, End::Exited(_)) {
                self.window = window.len() / 2;
            }
            self.traced |= matches!(ran.end, End::Exited(_));
            window
                .into_iter()
                .rev()
                .for_each(|case| self.pending.push_front(case));
            return Ok(());
        };
        tracing::debug!(
            "{} of {} cases end the process, and {cleared} are cleared",
            replies.len(),
            window.len()
        );
        self.resize(cleared, 1);
        for (case, reply) in replies {
            self.replies[case] = Some(self.confirmed(case, reply)?);
        }
        let (done, rest) = window.split_at(cleared);
        let is_open = |case: &&usize| self.replies[**case].is_none();
        self.cleared.extend(done.iter().filter(is_open));
        rest.iter()
            .rev()
            .filter(is_open)
            .for_each(|&case| self.pending.push_front(case));
        Ok(())
    }

    /// Balances starts against functions that are read and never run.
    fn resize(&mut self, passed: usize, aborts: usize) {
        let history = &mut self.history;
        history.passed += passed;
        history.aborts += aborts;
        if history.aborts > 0 {
            let gap = (history.passed + 10) as f64 / history.aborts as f64;
            self.window = ((2.0 * START_COST * gap).sqrt() as usize).clamp(16, MAX_WINDOW_CASES);
        }
    }

    fn take_output(&mut self, window: &[usize], stdout: &str) {
        for &case in window {
            self.replies[case] = Some(Reply::printed(String::new()));
        }
        for document in stdout.split("\n---\n").skip(1) {
            let case = case_named(document.lines().next().unwrap_or_default())
                .filter(|case| window.binary_search(case).is_ok());
            if let Some((case, sent)) =
                case.map(|case| (case, self.cases[case].functions[0].name.as_str()))
            {
                let name = format!("name: '{}'", sent.replace('\'', "''"));
                self.replies[case] = Some(Reply::printed(renamed(
                    &format!("---\n{document}\n"),
                    &name,
                )));
            }
        }
    }

    /// `None` if llc's complaints do not say which cases they are about.
    fn attribute(&self, window: &[usize], ran: &Ran) -> Result<Option<Ends>, Error> {
        let position = |text: &str| window.binary_search(&case_named(text)?).ok();
        let mut ends = Ends {
            replies: Vec::new(),
            cleared: window.len(),
        };
        let mut settle = |position: usize, end: End, stderr: &str| -> Result<(), Error> {
            let case = window[position];
            if ends.replies.iter().all(|(known, _)| *known != case) {
                let stderr = stderr.replace(
                    &format!("{NAME}{case}"),
                    &self.cases[case].functions[0].name,
                );
                ends.replies.push((
                    case,
                    reply_to(
                        self.llc,
                        self.setup,
                        Ran {
                            end,
                            stdout: String::new(),
                            stderr,
                        },
                    )?,
                ));
            }
            Ok(())
        };
        let mut cleared = window.len();
        for line in ran
            .stderr
            .lines()
            .filter(|line| diagnosis::is_error_line(line))
        {
            let Some(at) = position(line)
                .or_else(|| self.position_of_line(window, diagnosis::input_line(line)?))
            else {
                return Ok(None);
            };
            if line.contains("<stdin>") || line.contains("YAML:") {
                cleared = 0;
            }
            settle(at, End::Exited(1), line)?;
        }
        if diagnosis::is_abort(ran.end, &ran.stderr) {
            let diagnosis = diagnosis::diagnose(ran.end, &ran.stderr);
            let Some(at) = diagnosis.function.as_deref().and_then(position) else {
                return Ok(None);
            };
            let own: Vec<_> = ran
                .stderr
                .split_inclusive('\n')
                .filter(|line| !diagnosis::is_error_line(line))
                .collect();
            settle(at, ran.end, &own.concat())?;
            cleared = if diagnosis.in_passes { at } else { 0 };
        }
        Ok(Some(Ends { cleared, ..ends }))
    }

    fn position_of_line(&self, window: &[usize], line: usize) -> Option<usize> {
        let mut lines = 0;
        window.iter().position(|&case| {
            lines += self.documents[case]
                .as_deref()
                .unwrap_or_default()
                .lines()
                .count();
            lines >= line
        })
    }

    fn confirmed(&self, case: usize, reply: Reply) -> Result<Reply, Error> {
        let identity = reply.identity();
        // A window's time and memory are those of all its functions.
        let is_hang = matches!(&reply.end, Err(Halt::Failed(failure)) if failure.signature.kind == Kind::Hang);
        if !is_hang && (!self.confirms || self.llc.is_confirmed(&identity)) {
            return Ok(reply);
        }
        let alone = if self.llc.is_confirmed(&identity) {
            self.alone_within(case, self.short_time())?
        } else {
            self.alone(case)?
        };
        let held = alone.identity() == identity;
        tracing::debug!(held, "tried alone: {identity}");
        // A window that was merely slow says nothing about hangs.
        if held || !is_hang {
            self.llc.note_confirmation(identity, held);
        }
        Ok(alone)
    }
}

/// How a window that failed ends for its cases.
struct Ends {
    replies: Vec<(usize, Reply)>,
    /// How many cases at the front went through all passes, if they have no reply.
    cleared: usize,
}

fn case_named(text: &str) -> Option<usize> {
    let (_, number) = text.split_once(NAME)?;
    number
        .split(|letter: char| !letter.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

/// Replaces the `name:` line of a function's document.
pub(super) fn renamed(document: &str, name_line: &str) -> String {
    let (start, rest) = document.split_once("\nname:").unwrap_or(("---", document));
    format!(
        "{start}\n{name_line}\n{}",
        rest.split_once('\n').map_or("", |(_, rest)| rest)
    )
}
