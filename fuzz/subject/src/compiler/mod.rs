//! A stock compiler, made to print a dump of its machine passes.
//!
//! - A *compiler* is a command line that starts llc, clang or rustc. It runs without a shell.
//! - Its *messages* are what it prints on standard error besides the dump.
//! - It also prints each module once, from which [`Modules`] learns every function's processor.

mod bitcode;
mod crash;
mod flags;
mod modules;
mod passes;
mod stand_in;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

pub use bitcode::disassemble;
pub use crash::{Crash, Messages, says_out_of_registers};
pub use flags::{PRINTS_CHANGES, dump_flags, is_about_our_flags};
pub use modules::{Modules, Setting};
pub use passes::{pass_of, spills};
pub use stand_in::llc_of_release;

use crate::process::{self, End, Limits};
use crate::{Machine, RunLine, files};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error(
        "`{0}` is not llc, clang or rustc, so mirfuzz does not know how to ask it for a dump.\n\
         Make it pass these flags to LLVM (before release 16, -print-after-all in place of the first):\n    \
         -print-changed=quiet -print-regmask-num-regs=-1\n\
         Save its standard error with `2> dump.txt`, and run `mirfuzz audit dump.txt --mtriple TRIPLE`."
    )]
    Unknown(String),
    #[error("cannot use a temporary file: {0}")]
    Temporary(#[from] io::Error),
    #[error("cannot make a job server for rustc: {0}")]
    Jobs(io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Family {
    Llc,
    Clang,
    Rustc,
}

/// Where a compiler's standard output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdout {
    Inherited,
    /// To this process's standard error.
    Diverted,
    /// Into [`Ended::output`].
    Kept,
}

#[derive(Clone, Debug)]
pub struct Compiler {
    program: PathBuf,
    args: Vec<OsString>,
    family: Family,
    /// LLVM's major version, if the compiler tells it.
    release: Option<u32>,
    /// What it compiles for if nothing else says.
    default_triple: String,
    /// `None` for this process's standard input.
    pub input: Option<Vec<u8>>,
    pub stdout: Stdout,
    pub limits: Option<Limits>,
}

#[derive(Debug)]
pub struct Ended {
    pub end: End,
    pub output: Vec<u8>,
}

impl Compiler {
    /// Asks `program` what it is.
    pub fn identify(program: impl Into<PathBuf>, args: Vec<OsString>) -> Result<Self, Error> {
        let program = program.into();
        // rustup takes a toolchain before all else.
        let toolchain = args
            .first()
            .filter(|arg| arg.as_encoded_bytes().starts_with(b"+"));
        let ask = |flag: &str| -> Result<String, Error> {
            let mut command = Command::new(&program);
            command.args(toolchain).arg(flag);
            let limits = Limits {
                time: Duration::from_secs(10),
                ..Limits::default()
            };
            let output = process::run(command, &[], &limits)?;
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let mut text = ask("--version")?;
        let (family, version, triple) = if text.starts_with("rustc ") {
            text = ask("-vV")?;
            (Family::Rustc, "LLVM version: ", "host: ")
        } else if text.contains("clang version ") {
            (Family::Clang, "clang version ", "Target: ")
        } else if text.contains("LLVM version ") {
            (Family::Llc, "LLVM version ", "Default target: ")
        } else {
            return Err(Error::Unknown(program.display().to_string()));
        };
        let after = |marker| text.split_once(marker)?.1.split_whitespace().next();
        // Apple numbers its releases in its own way.
        let version = after(version).filter(|_| !text.starts_with("Apple"));
        Ok(Self {
            family,
            release: version.and_then(|version| version.split('.').next()?.parse().ok()),
            default_triple: after(triple).unwrap_or_default().to_owned(),
            stdout: Stdout::Inherited,
            ..Self::llc(program, 0, args)
        })
    }

    /// An llc that is known already. Its standard output is kept.
    pub fn llc(
        program: impl Into<PathBuf>,
        release: u32,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self {
            program: program.into(),
            args: args.into_iter().map(Into::into).collect(),
            family: Family::Llc,
            release: Some(release),
            default_triple: String::new(),
            input: None,
            stdout: Stdout::Kept,
            limits: None,
        }
    }

    pub fn with_input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: Some(input.into()),
            ..self
        }
    }

    pub fn release(&self) -> Option<u32> {
        self.release
    }

    fn words(&self) -> Vec<String> {
        let words = self.args.iter().map(|arg| arg.to_string_lossy());
        words.map(String::from).collect()
    }

    /// What is known of the target before the compiler prints a module, as it never does for MIR.
    pub fn modules(&self, chosen: &Machine) -> Modules {
        let mut by_flags = match self.family {
            Family::Llc => RunLine::from_args("llc", &self.words()).machine,
            _ => Machine::default(),
        };
        let mir = self
            .args
            .iter()
            .map(PathBuf::from)
            .filter(|path| files::is_mir(path));
        let is_input = |path: &PathBuf| {
            !self
                .args
                .windows(2)
                .any(|pair| pair[0] == "-o" && pair[1] == **path)
        };
        for text in mir
            .filter(is_input)
            .filter_map(|path| files::read_text(&path).ok())
        {
            by_flags = by_flags.or_embedded(&text);
        }
        Modules::new(chosen.clone(), by_flags, self.default_triple.clone())
    }

    /// Runs it with the flags for a dump of `functions`, or of all if there is none.
    pub fn run(&self, functions: &[String], sink: &mut dyn FnMut(&[u8])) -> Result<Ended, Error> {
        self.run_with(flags::for_command(self, functions), sink)
    }

    fn run_with(
        &self,
        llvm_flags: Vec<String>,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<Ended, Error> {
        let mut command = Command::new(&self.program);
        command.args(flags::added_to(self, llvm_flags));
        if self.family == Family::Rustc {
            // Its codegen units would print at the same time. With no job to spare, it takes them in turn.
            jobserver::Client::new(0)
                .map_err(Error::Jobs)?
                .configure(&mut command);
        }
        if let Some(input) = &self.input {
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            command.stdin(file).env("LLVM_DISABLE_SYMBOLIZATION", "1");
        } else if io::stdin().is_terminal() {
            // In its own process group, it would be stopped for reading the terminal.
            command.stdin(Stdio::null());
        }
        let mut kept: Option<File> = None;
        match self.stdout {
            Stdout::Inherited => &mut command,
            Stdout::Diverted => command.stdout(io::stderr()),
            Stdout::Kept => command.stdout(kept.insert(tempfile::tempfile()?).try_clone()?),
        };
        let end = process::stream(command, self.limits.as_ref(), sink)?;
        let mut output = Vec::new();
        if let Some(mut file) = kept {
            file.rewind()?;
            file.read_to_end(&mut output)?;
        }
        Ok(Ended { end, output })
    }
}
