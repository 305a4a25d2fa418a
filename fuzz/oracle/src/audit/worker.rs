//! Reads the snapshots of one function after another, and judges each against the one before.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender};

use mirfuzz_ir::dump::{History, Moment, Snapshot};
use mirfuzz_ir::{Function, Yaml};
use mirfuzz_subject::compiler::{self, Setting};
use mirfuzz_subject::{Step, stable_hash};
use mirfuzz_target::passes;

use super::shelf::{Place, Shelf};
use super::{Finding, FunctionReport, StepReport, Unreadable, judge_with_gaps};
use crate::{Failure, Reason, StepJudge, Verdict};

/// The module pass that replaces code by calls, and prints no snapshot.
const OUTLINER: &str = "machine-outliner";
const OUTLINED_CALL: &str = "@OUTLINED_FUNCTION_";

const AFTER_A_FAILURE: Verdict = Verdict::Inconclusive(Reason::Meaning("after-a-failure"));

/// Where a function comes from.
#[derive(Default)]
pub(super) struct Origin {
    pub setting: Setting,
    pub module: Option<PathBuf>,
}

pub(super) struct Job {
    pub snapshot: Snapshot,
    pub origin: Arc<Origin>,
    /// The compiler has just said that it ran out of registers. What it makes from then on is not meant to run.
    pub lacks_registers: bool,
}

/// Whether the snapshot is instruction selection's, so that an earlier function of its name is another one.
pub(super) fn starts_function(snapshot: &Snapshot) -> bool {
    let title = &snapshot.banner.title;
    snapshot.banner.moment == Moment::After
        && (title.ends_with("Instruction Selection") || title == "IRTranslator")
}

/// A function on its way through the pipeline.
struct Trail {
    origin: Arc<Origin>,
    history: History,
    judge: Option<StepJudge>,
    last: Option<(Snapshot, Function)>,
    /// The function before live intervals came into use, which know more of its lanes than a dump shows.
    before_intervals: Option<Function>,
    /// The last snapshot could not be read.
    is_lost: bool,
    has_failed: bool,
    lacks_registers: bool,
    report: FunctionReport,
}

/// A function that others have followed.
struct Shelved {
    history: History,
    text: Option<Place>,
    has_failed: bool,
    lacks_registers: bool,
}

/// The function that a worker saw last, which may be the one that the compiler crashed in.
pub(super) struct Unfinished {
    pub function: Function,
    /// It remembers the strict rules that earlier passes broke. `None` if the function has a finding.
    pub judge: Option<StepJudge>,
}

pub(super) struct Worker {
    release: Option<u32>,
    trail: Option<Trail>,
    shelf: Shelf,
    /// By the hash of the name.
    shelved: HashMap<u64, Shelved>,
}

impl Worker {
    pub fn new(release: Option<u32>) -> Self {
        Self {
            release,
            trail: None,
            shelf: Shelf::default(),
            shelved: HashMap::new(),
        }
    }

    pub fn serve(
        mut self,
        jobs: &Receiver<Job>,
        load: &AtomicUsize,
        done: &Sender<io::Result<FunctionReport>>,
    ) -> Option<Unfinished> {
        // Nobody listens only after a panic.
        let tell = |result| _ = done.send(result);
        for job in jobs {
            let bytes = job.snapshot.text.len();
            let ends = |trail: &mut Trail| {
                trail.report.name != job.snapshot.function || starts_function(&job.snapshot)
            };
            if let Some(trail) = self.trail.take_if(ends) {
                tell(self.shelve(trail));
            }
            match self.trail.take().map_or_else(|| self.take_up(&job), Ok) {
                Ok(mut trail) => {
                    trail.lacks_registers |= job.lacks_registers;
                    self.trail.insert(trail).follow(job.snapshot, self.release)
                }
                Err(error) => tell(Err(error)),
            }
            load.fetch_sub(bytes, Ordering::Relaxed);
        }
        let trail = self.trail?;
        tell(Ok(trail.report));
        Some(Unfinished {
            function: trail.last?.1,
            judge: trail.judge.filter(|_| !trail.has_failed),
        })
    }

    fn shelve(&mut self, mut trail: Trail) -> io::Result<FunctionReport> {
        trail.history.shrink();
        let shelved = Shelved {
            history: trail.history,
            text: trail
                .last
                .map(|(snapshot, _)| self.shelf.put(&snapshot.text))
                .transpose()?,
            has_failed: trail.has_failed,
            lacks_registers: trail.lacks_registers,
        };
        self.shelved
            .insert(stable_hash(&trail.report.name), shelved);
        Ok(trail.report)
    }

    fn take_up(&mut self, job: &Job) -> io::Result<Trail> {
        let Job {
            snapshot, origin, ..
        } = job;
        let shelved = self.shelved.remove(&stable_hash(&snapshot.function));
        let shelved = shelved.filter(|_| !starts_function(snapshot));
        let mut trail = Trail {
            origin: origin.clone(),
            history: History::new(origin.setting.machine.target()),
            judge: None,
            last: None,
            before_intervals: None,
            is_lost: false,
            has_failed: false,
            lacks_registers: shelved.as_ref().is_some_and(|it| it.lacks_registers),
            report: FunctionReport {
                name: snapshot.function.clone(),
                is_continued: shelved.is_some(),
                ..FunctionReport::default()
            },
        };
        if let Some(shelved) = shelved {
            (trail.history, trail.has_failed) = (shelved.history, shelved.has_failed);
            if let Some(place) = shelved.text {
                let last = Snapshot {
                    text: self.shelf.get(place)?,
                    is_whole: true,
                    ..snapshot.clone()
                };
                trail.last = trail
                    .read(&last, false)
                    .ok()
                    .map(|function| (last, function));
            }
        }
        Ok(trail)
    }
}

impl Trail {
    fn read(
        &mut self,
        snapshot: &Snapshot,
        spills: bool,
    ) -> Result<Function, mirfuzz_ir::ParseError> {
        let mut function = self.history.read(snapshot, spills)?;
        if let Some(convention) = &self.origin.setting.calling_convention {
            function
                .properties_mut()
                .set("callingConv", Yaml::plain(convention));
        }
        Ok(function)
    }

    fn follow(&mut self, snapshot: Snapshot, release: Option<u32>) {
        if self
            .last
            .as_ref()
            .is_some_and(|(last, _)| last.text == snapshot.text)
        {
            return;
        }
        let pass = compiler::pass_of(&snapshot.banner);
        let uses_intervals = passes::info(&pass).uses_intervals;
        let is_output = snapshot.banner.moment == Moment::After;
        let read = self.read(&snapshot, is_output && compiler::spills(&pass));
        let last = self.last.take();
        let was_lost = std::mem::replace(&mut self.is_lost, read.is_err());
        let step = |pass: &str, verdict| StepReport {
            pass: pass.to_owned(),
            line: snapshot.line,
            verdict,
            waivers: Default::default(),
        };
        let unjudged = |pass, reason| step(pass, Verdict::Inconclusive(Reason::Meaning(reason)));
        let mut judge = self.judge.take();
        let report = match (&last, &read) {
            _ if !is_output => None,
            (None, _) if !was_lost => None,
            _ if self.lacks_registers => {
                Some(step(&pass, Verdict::Inconclusive(Reason::OutOfRegisters)))
            }
            (None, _) | (_, Err(_)) => Some(unjudged(&pass, "dump-unreadable")),
            (Some((earlier, _)), _) if is_outlined(earlier, &snapshot) => {
                Some(unjudged(OUTLINER, "dump-lacks-outlined-code"))
            }
            (Some((_, before)), Ok(after)) if before == after => {
                self.judge = judge;
                None
            }
            (Some((_, before)), Ok(after)) => {
                let fresh = || StepJudge::for_llvm(&self.origin.setting.machine, release);
                let judge = self.judge.insert(judge.take().unwrap_or_else(fresh));
                let step_to_judge = Step {
                    case: 0,
                    pass: &pass,
                    spans_passes: false,
                    source: self.before_intervals.as_ref().filter(|_| uses_intervals),
                    before,
                    after,
                };
                let judgement = judge_with_gaps(judge, fresh, &step_to_judge);
                Some(StepReport {
                    waivers: judgement.waivers,
                    ..step(&pass, judgement.verdict)
                })
            }
        };
        if let Some(report) = report {
            self.record(report, last.as_ref().map(|(earlier, _)| earlier), &snapshot);
        }
        if uses_intervals && self.before_intervals.is_none() {
            self.before_intervals = last.map(|(_, function)| function);
        }
        match read {
            Ok(function) => self.last = Some((snapshot, function)),
            Err(error) => self.report.unreadable.push(Unreadable {
                function: snapshot.function,
                pass,
                error,
            }),
        }
    }

    fn record(&mut self, mut step: StepReport, earlier: Option<&Snapshot>, later: &Snapshot) {
        match &step.verdict {
            Verdict::Unchanged => return,
            // A pass does not answer for what it makes of a function that is already wrong.
            Verdict::Fail(_) if self.has_failed => {
                step.verdict = AFTER_A_FAILURE;
            }
            Verdict::Fail(failure) => {
                self.has_failed = true;
                self.report.finding = Some(Finding {
                    function: later.function.clone(),
                    failure: (**failure).clone(),
                    source: source_of(failure, [earlier.unwrap_or(later), later]),
                    line: Some(later.line),
                    machine: self.origin.setting.machine.clone(),
                    module: self.origin.module.clone(),
                });
                // What goes wrong here may follow from a rule that an earlier pass broke.
                let guilty = &failure.signature.pass;
                if *guilty != step.pass
                    && let Some(first) = self
                        .report
                        .steps
                        .iter_mut()
                        .rfind(|first| first.pass == *guilty)
                {
                    first.verdict = std::mem::replace(&mut step.verdict, AFTER_A_FAILURE);
                }
            }
            _ => {}
        }
        self.report.steps.push(step);
    }
}

fn is_outlined(earlier: &Snapshot, later: &Snapshot) -> bool {
    let calls = |snapshot: &Snapshot| snapshot.text.matches(OUTLINED_CALL).count();
    later.text.contains(OUTLINED_CALL) && calls(later) > calls(earlier)
}

/// The source line of the instruction that a failure is most about: the last on the wrong value's way,
/// else one that the message shows, else the first that the pass changed.
fn source_of(failure: &Failure, snapshots: [&Snapshot; 2]) -> Option<String> {
    let sides = [&failure.before, &failure.after]
        .into_iter()
        .zip(&failure.trails)
        .rev();
    let on_trails = sides.flat_map(|(function, trail)| {
        let notes = trail
            .iter()
            .rev()
            .filter_map(|&at| function.as_ref()?[at].notes.as_ref());
        notes.flat_map(|notes| notes.trailers.iter().map(String::as_str))
    });
    let diff = super::report::diff(failure, 0).unwrap_or_default();
    let mut candidates = on_trails.chain(failure.message.lines()).chain(diff.lines());
    let place = candidates.find_map(|text| {
        snapshots
            .iter()
            .find_map(|snapshot| snapshot.source_of(text))
    });
    place.map(str::to_owned)
}
