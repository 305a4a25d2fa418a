//! Splits a dump, shares its functions out among the workers, and gathers what they say.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};

use mirfuzz_ir::dump::{Event, Snapshot, Splitter};
use mirfuzz_subject::compiler::{self, Compiler, Crash, Messages, Modules};
use mirfuzz_subject::process::End;
use mirfuzz_subject::stable_hash;

use super::worker::{Job, Origin, Unfinished, Worker, starts_function};
use super::{Error, Finding, FunctionReport, Options, Progress, Report, Watch};

/// Snapshots that may wait for one worker: about one function's worth.
const QUEUE_LENGTH: usize = 32;
/// As much as the main thread has.
const STACK_BYTES: usize = 8 << 20;

/// An audit whose dump is at its end.
pub(super) struct Audit {
    pub report: Report,
    messages: Messages,
    /// Of the last snapshot.
    origin: Option<Arc<Origin>>,
    unfinished: Vec<Unfinished>,
}

impl Audit {
    pub fn conclude(mut self, end: End, compiler: Option<&Compiler>) -> Report {
        self.report.sort();
        let Some(Crash {
            mut failure,
            function,
        }) = self.messages.crash(end, compiler)
        else {
            return self.report;
        };
        let function = function.unwrap_or_default();
        let mut failures = Vec::new();
        if let Some(last) = self
            .unfinished
            .into_iter()
            .find(|last| last.function.name == function)
        {
            failure.before = Some(last.function);
            let mut cause = failure.clone();
            last.judge
                .into_iter()
                .for_each(|mut judge| judge.blame_first(0, &mut cause));
            failures.extend(Some(cause).filter(|cause| cause.signature != failure.signature));
        }
        failures.push(failure);
        let origin = self.origin.unwrap_or_default();
        self.report
            .findings
            .extend(failures.into_iter().map(|failure| Finding {
                function: function.clone(),
                failure,
                source: None,
                line: None,
                machine: origin.setting.machine.clone(),
                module: origin.module.clone(),
            }));
        self.report
    }
}

struct Queue<'a> {
    sender: SyncSender<Job>,
    /// Bytes of snapshots that are not yet judged.
    load: &'a AtomicUsize,
}

struct Dispatcher<'a, 'w> {
    options: &'a Options,
    watch: &'a mut Watch<'w>,
    modules: Modules,
    /// The file of the module that is being printed, or was last.
    module: Option<(PathBuf, BufWriter<File>)>,
    queues: Vec<Queue<'a>>,
    /// The worker that remembers a function, by the hash of its name.
    owners: HashMap<u64, usize>,
    /// The function of the last snapshot.
    current: String,
    /// Whether a message since then says that the registers ran out.
    lacks_registers: bool,
    results: Receiver<Result<FunctionReport, std::io::Error>>,
    audit: Audit,
    error: Option<Error>,
}

/// Calls `produce` with a sink for the dump's bytes, which says whether it wants more.
pub(super) fn run<T>(
    options: &Options,
    modules: Modules,
    watch: &mut Watch<'_>,
    produce: impl FnOnce(&mut dyn FnMut(&[u8]) -> bool) -> T,
) -> Result<(T, Audit), Error> {
    let loads: Vec<_> = (0..options.jobs.max(1))
        .map(|_| AtomicUsize::new(0))
        .collect();
    std::thread::scope(|scope| {
        let (done, results) = mpsc::channel();
        let (mut queues, mut workers) = (Vec::new(), Vec::new());
        for load in &loads {
            let (sender, jobs) = mpsc::sync_channel(QUEUE_LENGTH);
            let done = done.clone();
            let work = move || Worker::new(options.release).serve(&jobs, load, &done);
            let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
            workers.push(builder.spawn_scoped(scope, work)?);
            queues.push(Queue { sender, load });
        }
        drop(done);
        let mut dispatcher = Dispatcher {
            options,
            watch,
            modules,
            module: None,
            queues,
            owners: HashMap::new(),
            current: String::new(),
            lacks_registers: false,
            results,
            audit: Audit {
                report: Report::default(),
                messages: Messages::default(),
                origin: None,
                unfinished: Vec::new(),
            },
            error: None,
        };
        let mut splitter = Splitter::default();
        let produced = produce(&mut |bytes| {
            splitter.push(bytes, &mut |event| dispatcher.take(event));
            while let Ok(result) = dispatcher.results.try_recv() {
                dispatcher.gather(result);
            }
            dispatcher.error.is_none()
        });
        splitter.finish(&mut |event| dispatcher.take(event));
        let mut audit = dispatcher.finish()?;
        for worker in workers {
            audit
                .unfinished
                .extend(worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        Ok((produced, audit))
    })
}

impl Dispatcher<'_, '_> {
    fn take(&mut self, event: Event<'_>) {
        let taken = match event {
            Event::Snapshot(snapshot) => self.snapshot(snapshot),
            Event::Ir { line, is_first } => self.ir(line, is_first),
            Event::Other(line) if compiler::is_about_our_flags(line) => Ok(()),
            Event::Other(line) => {
                self.audit.messages.add(line);
                self.lacks_registers |= compiler::says_out_of_registers(line);
                (self.watch)(Progress::Message(line));
                Ok(())
            }
        };
        self.error = self.error.take().or(taken.err());
    }

    fn ir(&mut self, line: &[u8], is_first: bool) -> Result<(), Error> {
        let in_module = self.modules.read(line, is_first);
        let Some(folder) = self.options.modules.as_ref().filter(|_| in_module) else {
            return Ok(());
        };
        if is_first {
            // The optimiser prints a module again and again. Only one that snapshots came of is kept.
            let path = folder.join(format!("{}.ll", self.audit.report.snapshots));
            self.module = None;
            self.module = Some((path.clone(), BufWriter::new(File::create(path)?)));
        }
        if let Some((_, file)) = &mut self.module {
            file.write_all(line)?;
            file.write_all(b"\n")?;
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: Snapshot) -> Result<(), Error> {
        self.audit.messages.note(&snapshot.banner);
        self.audit.report.snapshots += 1;
        let (wanted, lacks_registers) = (
            &self.options.functions,
            std::mem::take(&mut self.lacks_registers),
        );
        if self.error.is_some() || !(wanted.is_empty() || wanted.contains(&snapshot.function)) {
            return Ok(());
        }
        let same = self
            .audit
            .origin
            .take()
            .filter(|_| self.current == snapshot.function && !starts_function(&snapshot));
        let origin = match same {
            Some(origin) => origin,
            None => self.origin_of(&snapshot.function)?,
        };
        self.audit.origin = Some(origin.clone());
        let queues = &self.queues;
        let idlest =
            || (0..queues.len()).min_by_key(|&index| queues[index].load.load(Ordering::Relaxed));
        let owner = self.owners.entry(stable_hash(&snapshot.function));
        let queue = &queues[*owner.or_insert_with(|| idlest().unwrap_or(0))];
        queue.load.fetch_add(snapshot.text.len(), Ordering::Relaxed);
        // A worker is gone only if it has panicked, which is passed on at the end.
        let _ = queue.sender.send(Job {
            snapshot,
            origin,
            lacks_registers,
        });
        Ok(())
    }

    fn origin_of(&mut self, function: &str) -> Result<Arc<Origin>, Error> {
        function.clone_into(&mut self.current);
        let setting = self.modules.setting(function);
        if !setting.machine.is_known() {
            return Err(Error::NoTarget);
        }
        if let Some(count) = self.modules.take_count() {
            let wanted = Some(self.options.functions.len()).filter(|&wanted| wanted > 0);
            let functions = wanted.unwrap_or(self.owners.len() + count);
            (self.watch)(Progress::Compiling { functions });
        }
        let module = self.module.as_ref().map(|(path, _)| path.clone());
        Ok(Arc::new(Origin { setting, module }))
    }

    fn gather(&mut self, result: Result<FunctionReport, std::io::Error>) {
        match result {
            Ok(function) => {
                (self.watch)(Progress::Function(&function));
                self.audit.report.add(function);
            }
            Err(error) => self.error = Some(error.into()),
        }
    }

    fn finish(mut self) -> Result<Audit, Error> {
        self.queues.clear();
        while let Ok(result) = self.results.recv() {
            self.gather(result);
        }
        if let Some((_, file)) = &mut self.module {
            file.flush()?;
        }
        self.error.map_or(Ok(self.audit), Err)
    }
}
