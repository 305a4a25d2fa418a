//! A subject with all that it needs to run, and its form as the first two lines of a file.

use std::time::Duration;

use mirfuzz_ir::Module;
use mirfuzz_target::passes;
use mirfuzz_verify::contract::unusual::Census;
use mirfuzz_verify::{self as verify, contract};

use super::header::quote;
use super::{
    BuiltIn, Error, Header, Llc, Machine, Passes, Recorded, Reply, Run, RunLine, SharedSubject,
    Signature, Watch, lit,
};
use crate::process::Limits;

const VERIFY: &str = "-verify-machineinstrs";
const STRESS: &str = "-stress-regalloc=";
/// Before this release, live intervals may be gone when the verifier runs after the last pass.
const VERIFIES_INTERVALS_SINCE: u32 = 19;

#[derive(Clone, Debug)]
pub struct Setup {
    pub subject: SharedSubject,
    pub machine: Machine,
    pub passes: Passes,
    /// llc's other flags, each as `-name` or `-name=value`. The built-in passes ignore all but `-stress-regalloc`.
    pub options: Vec<String>,
    /// For llc on one small case. Time and output grow with the size of the input.
    pub limits: Limits,
}

impl PartialEq for Setup {
    fn eq(&self, other: &Self) -> bool {
        *self.subject == *other.subject
            && self.machine == other.machine
            && self.llc_args() == other.llc_args()
    }
}

/// What the user's flags say. It overrides what a file says.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub subject: Option<SharedSubject>,
    pub machine: Machine,
    pub passes: Option<Passes>,
}

impl Choice {
    pub fn of(subject: SharedSubject) -> Self {
        Self {
            subject: Some(subject),
            ..Self::default()
        }
    }
}

impl Setup {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);

    /// With llc's verifier on after every pass.
    pub fn new(subject: SharedSubject, machine: Machine, passes: Passes) -> Self {
        let line = RunLine {
            machine,
            passes,
            options: vec![VERIFY.to_owned()],
            ..RunLine::default()
        };
        Self::of_run_line(subject, line).verifying_intervals()
    }

    /// With exactly the line's flags.
    pub fn of_run_line(subject: SharedSubject, line: RunLine) -> Self {
        let limits = Limits {
            time: Self::DEFAULT_TIMEOUT,
            ..Limits::default()
        };
        Self {
            subject,
            machine: line.machine,
            passes: line.passes,
            options: line.options,
            limits,
        }
    }

    /// From `LLC ARGS...` as the user typed it. `text` is the input, which may name the triple.
    pub fn of_command(
        program: &str,
        args: &[String],
        choice: &Choice,
        text: &str,
    ) -> Result<Self, Error> {
        let mut line = RunLine::from_args(program, args);
        line.machine = choice.machine.or(&line.machine).or_embedded(text);
        let subject = match &choice.subject {
            Some(subject) => subject.clone(),
            None => Llc::open(program)?,
        };
        Self::of_run_line(subject, line).with_subjects_table()
    }

    /// Unless the user has given a table.
    pub fn with_subjects_table(mut self) -> Result<Self, Error> {
        if self.machine.table.is_none() {
            self.machine.table = self.subject.table(&self.machine)?;
        }
        Ok(self)
    }

    /// One for each distinct call of llc in the file's RUN lines; at least one.
    ///
    /// The flags choose the subject; without any, the MIRFUZZ line does, else the RUN line.
    pub fn of_file(text: &str, choice: &Choice) -> Result<Vec<Self>, Error> {
        let header = Header::read(text)?;
        let mut lines = RunLine::all(text);
        if lines.is_empty() && choice.passes.is_some() {
            lines.push(RunLine {
                program: "llc".to_owned(),
                options: vec![VERIFY.to_owned()],
                ..RunLine::default()
            });
        }
        let mut setups = Vec::new();
        for mut line in lines {
            if let Some(word) = line.unsupported {
                return Err(Error::Unsupported(word));
            }
            let subject = match (choice.subject.clone(), &header) {
                (Some(subject), _) => subject,
                (
                    None,
                    Some(Header {
                        subject: Recorded::Llc { release },
                        ..
                    }),
                ) => Llc::of_release(*release)?,
                (None, Some(header)) => BuiltIn::with_faults(&header.faults)?,
                (None, None) => Llc::open(&line.program)?,
            };
            line.machine = choice.machine.or(&line.machine).or_embedded(text);
            line.passes = choice.passes.clone().unwrap_or(line.passes);
            let mut setup = Self::of_run_line(subject, line).with_subjects_table()?;
            if header
                .as_ref()
                .is_some_and(|header| header.subject != Recorded::of(&*setup.subject))
            {
                setup = setup.verifying_intervals();
            }
            if !setups.contains(&setup) {
                setups.push(setup);
            }
        }
        if setups.is_empty() {
            Err(Error::NoRunLine)
        } else {
            Ok(setups)
        }
    }

    /// The same work for another subject.
    pub fn with_subject(&self, subject: SharedSubject) -> Self {
        Self {
            subject,
            ..self.clone()
        }
        .verifying_intervals()
    }

    pub fn with_passes(&self, passes: Passes) -> Self {
        Self {
            passes,
            ..self.clone()
        }
    }

    /// The same passes give the same code, and llc aborts less.
    pub fn without_verifier(&self) -> Self {
        let mut setup = self.clone();
        setup
            .options
            .retain(|option| !option.starts_with("-verify-"));
        setup
    }

    /// Adds a flag of llc's, unless it is there.
    pub fn add_option(&mut self, option: impl Into<String>) {
        let option = option.into();
        if !self.options.contains(&option) {
            self.options.push(option);
        }
    }

    /// How many registers of each class the allocator may use, if the flags say.
    pub fn register_limit(&self) -> Option<usize> {
        let mut values = self.options.iter().filter_map(|it| it.strip_prefix(STRESS));
        values.next_back()?.parse().ok().filter(|&limit| limit > 0)
    }

    pub fn with_register_limit(&self, limit: usize) -> Self {
        let mut setup = self.clone();
        setup.options.retain(|option| !option.starts_with(STRESS));
        setup.options.push(format!("{STRESS}{limit}"));
        setup
    }

    /// Adds the flags without which an older llc's verifier misses wrong live intervals.
    fn verifying_intervals(mut self) -> Self {
        let is_old = self
            .release()
            .is_some_and(|release| release < VERIFIES_INTERVALS_SINCE);
        if is_old && self.options.iter().any(|option| option == VERIFY) {
            let checks = self
                .passes
                .names()
                .iter()
                .filter_map(|name| passes::info(name).interval_check);
            for flag in checks.collect::<Vec<_>>() {
                self.add_option(flag);
            }
        }
        self
    }

    /// The major version of the llc in use.
    pub fn release(&self) -> Option<u32> {
        self.subject.release()
    }

    /// How to verify this subject's input and output, strict rules included.
    pub fn verify_options(&self) -> verify::Options {
        verify::Options {
            release: self.release(),
            other_processor: !self.machine.matches_table(),
            ..verify::Options::STRICT
        }
    }

    /// `None` unless the command names it.
    pub fn first_pass(&self) -> Option<&str> {
        match &self.passes {
            Passes::Range {
                start: Some(start), ..
            } if !start.after => Some(&start.pass),
            passes => passes.names().first().map(String::as_str),
        }
    }

    /// What the first pass expects of its input, such as SSA form, and `case` lacks.
    pub fn unmet_expectation(&self, case: &Module) -> Option<contract::Breach> {
        let first = self.first_pass()?;
        case.functions
            .iter()
            .find_map(|function| contract::unmet_expectation(first, function))
    }

    /// What `case` has that the pipeline never hands to the first pass.
    pub fn unusual(&self, case: &Module) -> Census {
        Census::of(case, self.first_pass())
    }

    /// llc would run another target's pass, and crash in it.
    fn check_target(&self) -> Result<(), Error> {
        let (Some(arch), Some(program)) = (self.machine.arch(), self.subject.program()) else {
            return Ok(());
        };
        match self
            .passes
            .names()
            .iter()
            .find(|name| !passes::owner(name).includes(Some(arch)))
        {
            Some(name) => Err(Error::Refused {
                program: program.display().to_string(),
                message: format!("{name} is a pass of another target than {}", arch.name()),
            }),
            None => Ok(()),
        }
    }

    /// See [`crate::Subject::run`].
    pub fn run(
        &self,
        cases: &[&Module],
        every_pass: bool,
        watch: &mut Watch<'_>,
    ) -> Result<Vec<Run>, Error> {
        self.check_target()?;
        self.subject.run(self, cases, every_pass, watch)
    }

    /// What the subject alone makes of one case.
    pub fn reply(&self, case: &Module) -> Result<Reply, Error> {
        self.check_target()?;
        let subject = self.subject.plain().unwrap_or_else(|| self.subject.clone());
        Ok(subject.replies(self, &[case])?.remove(0))
    }

    /// Machine, passes and options as this subject's llc spells them, without input and output.
    pub fn llc_args(&self) -> Vec<String> {
        let passes = self.passes.llc_args(self.release().unwrap_or(u32::MAX));
        [self.machine.llc_args(), passes, self.options.clone()].concat()
    }

    /// `llc FLAGS -o -`, quoted for a shell; the input file goes last.
    pub fn command_line(&self) -> String {
        let args: Vec<_> = self.llc_args().iter().map(|arg| quote(arg)).collect();
        format!("llc {} -o -", args.join(" "))
    }

    /// Without a newline.
    pub fn run_line(&self) -> String {
        format!("# RUN: {} %s", self.command_line())
    }

    /// Replaces the module's RUN and MIRFUZZ lines by those of this setup.
    pub fn stamp(&self, module: &mut Module, signature: Option<&Signature>) {
        let is_directive = |comment: &str| {
            ["RUN:", "DEFINE:", "REDEFINE:", "END.", "MIRFUZZ:"]
                .iter()
                .any(|marker| lit::directives(comment, marker).next().is_some())
        };
        module.comments.retain(|comment| !is_directive(comment));
        let header = Header::new(&*self.subject, signature.cloned());
        module
            .comments
            .splice(0..0, [self.run_line(), header.to_string()]);
    }
}

/// The target's name, or for a back end without an embedded table, its triple.
pub fn target_name(machine: &Machine) -> String {
    let own = if machine.march.is_empty() {
        machine.triple.split('-').next()
    } else {
        Some(&*machine.march)
    };
    machine
        .arch()
        .map(|arch| arch.name())
        .or(own)
        .unwrap_or_default()
        .to_owned()
}
