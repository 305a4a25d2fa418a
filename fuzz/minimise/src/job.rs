//! A user's file, and the three ways to say what is interesting about it.

use std::path::PathBuf;

use mirfuzz_ir::Module;
use mirfuzz_reducer::Progress;
use mirfuzz_subject::{self as subject, Machine, Setup, process};

use crate::script::{self, Script};
use crate::{Draft, Error, Event, Events, Input, Options, Reduced, llvm_ir, minimise};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Mir,
    LlvmIr,
}

pub struct Job<'a> {
    pub text: &'a str,
    pub input: Language,
    /// LLVM IR only if the input is.
    pub result: Language,
    /// `stays_usual` counts only for a subject that does not answer for any input.
    pub options: Options,
    /// The program that reduces LLVM IR, if it is not the one that goes with llc.
    pub llvm_reduce: Option<PathBuf>,
}

impl Job<'_> {
    /// Reduces under the first of the commands that fails.
    pub fn with_commands(
        &self,
        setups: &[Setup],
        events: &mut Events<'_>,
    ) -> Result<Reduced, Error> {
        let mut first_error = None;
        for setup in setups {
            match self.with_command(setup, events) {
                Err(error @ Error::NotInteresting(_)) => _ = first_error.get_or_insert(error),
                result => return result,
            }
        }
        Err(first_error.unwrap_or(subject::Error::NoRunLine.into()))
    }

    fn with_command(&self, setup: &Setup, events: &mut Events<'_>) -> Result<Reduced, Error> {
        let mut options = self.options.clone();
        options.stays_usual &= !setup.subject.abilities().answers_for_any_input;
        let input = match (self.input, self.result) {
            (Language::Mir, _) => Input::Mir(self.module(&setup.machine)?),
            (Language::LlvmIr, Language::Mir) => Input::Ir(self.text.to_owned()),
            (Language::LlvmIr, Language::LlvmIr) => {
                let program = self.llvm_reduce.as_deref();
                return llvm_ir::reduce(setup, self.text, &options, program, events);
            }
        };
        let minimised = minimise(setup, input, &options, events)?;
        Ok(Reduced {
            draft: Draft::of(&minimised.module),
            tests: minimised.tests,
            end: minimised.end,
        })
    }

    /// `flags` is what the user says of the machine; the file fills in the rest.
    pub fn with_script(
        &self,
        script: script::Options,
        flags: &Machine,
        events: &mut Events<'_>,
    ) -> Result<Reduced, Error> {
        let machine = flags.for_file(self.text);
        let module = self.module(&machine)?;
        let mut note = |applies: bool, text: &str| _ = applies.then(|| events(Event::Note(text)));
        note(
            !machine.is_known(),
            "note: no target is named, so edits go by the text alone; --mtriple gives better ones",
        );
        let script = Script::checked(script, self.text, &module)?;
        note(
            script.accepts_unreadable(),
            "note: the test accepts a file that llc cannot read, so edits that only llc can judge are left out",
        );
        let verify = mirfuzz_verify::Options {
            other_processor: !machine.matches_table(),
            ..mirfuzz_verify::Options::STRICT
        };
        let options = mirfuzz_reducer::Options {
            cautious: script.accepts_unreadable(),
            verify: verify.for_ir(module.ir.as_deref()),
            jobs: self.options.jobs,
            ..self.options.reducer.clone()
        };
        let draft = |module: &Module| Draft::new(module, script.print(module));
        let start = Progress {
            best: &module,
            improved: true,
            step: "start",
            tests: 0,
        };
        _ = events(Event::of(&start, draft));
        let reduction = mirfuzz_reducer::reduce(module, &script, &options, &mut |progress| {
            events(Event::of(progress, draft))
        });
        if let killed @ 1.. = script.runs_cut_short() {
            let text =
                format!("note: {killed} tests were killed for their time or memory; see --timeout");
            _ = events(Event::Note(&text));
        }
        match script.take_error() {
            Some(error) if !process::stop_requested() => Err(error.into()),
            _ => Ok(Reduced {
                draft: draft(&reduction.module),
                tests: script.runs(),
                end: reduction.end,
            }),
        }
    }

    /// Holds what `title` says of the input. `None` if it says nothing.
    pub fn with_title(
        &self,
        title: &(dyn Fn(&Module) -> Option<String> + Sync),
        events: &mut Events<'_>,
    ) -> Result<Option<Reduced>, Error> {
        let module = self.module(&Machine::default().for_file(self.text))?;
        let Some(held) = title(&module) else {
            return Ok(None);
        };
        _ = events(Event::Note(&format!("holding: {held}")));
        let is_same = |candidate: &Module| title(candidate).as_ref() == Some(&held);
        let mut report = |progress: &Progress| events(Event::of(progress, Draft::of));
        let reduction =
            mirfuzz_reducer::reduce(module, &is_same, &self.options.reducer, &mut report);
        Ok(Some(Reduced {
            draft: Draft::of(&reduction.module),
            tests: reduction.tests,
            end: reduction.end,
        }))
    }

    fn module(&self, machine: &Machine) -> Result<Module, Error> {
        if self.input == Language::LlvmIr {
            return Err(Error::NeedsLlc);
        }
        let module = mirfuzz_ir::parse(self.text, machine.target())?;
        if module.functions.is_empty() {
            return Err(Error::NoFunction);
        }
        Ok(module)
    }
}
