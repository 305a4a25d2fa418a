//! Links compiled functions and runs them, natively or under qemu-user.
//!
//! - A *call* is a function `void (ptr input, ptr output, i32, i32)` with what it is given.
//! - The *driver* makes many calls in one process, and prints the output after each. It is freestanding,
//!   so no C library of the target is needed. The llc under test compiles it, without the flags under test.

mod driver;
mod systems;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, fs};

use rustix::process::Signal;

use crate::llc::programs;
use crate::process::{self, End, Limits};
use crate::{Error, Machine, Setup};
use systems::System;

/// A call takes microseconds, and QEMU starts in a tenth of a second.
const RUN_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub function: &'a str,
    pub input: &'a [u8],
    pub arguments: [u32; 2],
    /// The output starts as this many zeros.
    pub output_bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallEnd {
    /// With this output.
    Returned(Vec<u8>),
    /// Completes "it ...".
    Failed(String),
    /// The call tells nothing about the compiler, for the reason of this name.
    NotRun(&'static str),
}

/// Why code for a machine cannot be run here.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("nothing here runs code for {0}")]
    System(String),
    #[error("running code needs the linker ld.lld, which is not installed")]
    Linker,
    #[error("running code for {triple} needs qemu-{emulator}, which is not installed")]
    Emulator {
        triple: String,
        emulator: &'static str,
    },
}

pub struct Runner {
    system: &'static System,
    linker: PathBuf,
    emulator: Option<PathBuf>,
    /// The last driver's command, text and object. Reducing and bisecting ask for the same again and again.
    last_driver: Mutex<Option<(String, Vec<u8>)>>,
}

/// Completes "it was run ...".
impl fmt::Display for Runner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.emulator, self.system.cpu) {
            (None, _) => out.write_str("natively"),
            (Some(_), None) => write!(out, "under qemu-{}", self.system.emulator),
            (Some(_), Some(cpu)) => write!(out, "under qemu-{} -cpu {cpu}", self.system.emulator),
        }
    }
}

impl Runner {
    /// With the programs on `PATH`.
    pub fn find(machine: &Machine) -> Result<Self, Obstacle> {
        Self::find_in(machine, &std::env::var_os("PATH").unwrap_or_default())
    }

    /// Whether the object has an instruction that this release of QEMU is known to get wrong.
    pub fn may_err_on(&self, object: &[u8]) -> Result<bool, Error> {
        let (Some(emulator), Some((mended, is_affected))) = (&self.emulator, self.system.flaw)
        else {
            return Ok(false);
        };
        let mut words = object.windows(4).flat_map(<[u8; 4]>::try_from);
        if !words.any(|word| is_affected(u32::from_le_bytes(word))) {
            return Ok(false);
        }
        let mut command = Command::new(emulator);
        command.arg("--version");
        let output = process::run(command, &[], &Limits::default())?;
        let text = String::from_utf8_lossy(&output.stdout);
        let release = text
            .split_once("version ")
            .and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
        Ok(release.is_none_or(|it| it < mended))
    }

    pub fn find_in(machine: &Machine, path: &OsString) -> Result<Self, Obstacle> {
        let triple = machine.triple.clone();
        let system = systems::of(machine).filter(|_| cfg!(target_os = "linux"));
        let system = system.ok_or_else(|| Obstacle::System(triple.clone()))?;
        let find = |name: String| {
            std::env::split_paths(path)
                .map(|folder| folder.join(&name))
                .find(|file| file.is_file())
        };
        let numbered = (10..40).rev().map(|release| format!("ld.lld-{release}"));
        let linker = std::iter::once("ld.lld".to_owned())
            .chain(numbered)
            .find_map(find);
        let linker = linker.ok_or(Obstacle::Linker)?;
        let emulator = match system.emulator {
            _ if system.host == Some(std::env::consts::ARCH) => None,
            emulator => {
                let found = ["", "-static"]
                    .into_iter()
                    .find_map(|suffix| find(format!("qemu-{emulator}{suffix}")));
                Some(found.ok_or(Obstacle::Emulator { triple, emulator })?)
            }
        };
        Ok(Self {
            system,
            linker,
            emulator,
            last_driver: Mutex::default(),
        })
    }

    /// How each call ends. `object` is what `setup` made of their functions.
    pub fn run(
        &self,
        setup: &Setup,
        object: &[u8],
        calls: &[Call<'_>],
    ) -> Result<Vec<CallEnd>, Error> {
        let folder = process::scratch_dir()?;
        let folder = folder.as_ref();
        fs::write(Path::join(folder, "code.o"), object).map_err(process::Error::Scratch)?;
        let limits = Limits {
            time: RUN_TIME,
            ..setup.limits
        };
        let mut ends = Vec::new();
        // A call that does not return ends the driver. The next driver starts after it.
        while ends.len() < calls.len() {
            let rest = &calls[ends.len()..];
            if let Err(reason) = self.link(setup, folder, rest)? {
                ends.resize(calls.len(), CallEnd::NotRun(reason));
                break;
            }
            let output = process::run(self.command(folder), &[], &limits)?;
            let mut printed = &output.stdout[..];
            for call in rest {
                let Some((own, later)) = printed.split_at_checked(call.output_bytes) else {
                    ends.push(early_end(output.end));
                    break;
                };
                ends.push(CallEnd::Returned(own.to_vec()));
                printed = later;
            }
        }
        Ok(ends)
    }

    fn command(&self, folder: &Path) -> Command {
        let program = folder.join("program");
        let mut command = Command::new(self.emulator.as_ref().unwrap_or(&program));
        if self.emulator.is_some() {
            command
                .args(self.system.cpu.iter().flat_map(|cpu| ["-cpu", cpu]))
                .arg(&program);
        }
        // A core file goes with the folder.
        command.current_dir(folder);
        command
    }

    /// Makes `program` in `folder`, or gives the name of the reason why not.
    fn link(
        &self,
        setup: &Setup,
        folder: &Path,
        calls: &[Call<'_>],
    ) -> Result<Result<(), &'static str>, Error> {
        let Some(driver) = self.driver(setup, calls)? else {
            return Ok(Err("driver-not-compiled"));
        };
        fs::write(folder.join("driver.o"), driver).map_err(process::Error::Scratch)?;
        let limits = Limits {
            until: setup.limits.until,
            ..Limits::default()
        };
        let link = |stand_ins: Vec<String>| {
            let mut command = Command::new(&self.linker);
            command.current_dir(folder).args(stand_ins);
            command.args([
                "-static",
                "--threads=1",
                "--error-limit=0",
                "driver.o",
                "code.o",
                "-o",
                "program",
            ]);
            process::run(command, &[], &limits)
        };
        let first = link(Vec::new())?;
        let complaints = String::from_utf8_lossy(&first.stderr);
        let missing = complaints
            .lines()
            .filter_map(|line| Some(line.split_once("undefined symbol: ")?.1));
        let stand_ins: Vec<_> = missing
            .map(|name| format!("--defsym={name}={}", driver::LIBRARY_STAND_IN))
            .collect();
        let is_linked =
            first.succeeded() || (!stand_ins.is_empty() && link(stand_ins)?.succeeded());
        Ok(if is_linked { Ok(()) } else { Err("not-linked") })
    }

    fn driver(&self, setup: &Setup, calls: &[Call<'_>]) -> Result<Option<Vec<u8>>, Error> {
        let plain = Setup {
            options: vec!["-O1".to_owned()],
            ..setup.clone()
        };
        let text = driver::text(self.system, setup.release().unwrap_or(u32::MAX), calls);
        let key = format!("; {} {}\n{text}", setup.subject, plain.command_line());
        let last = || {
            self.last_driver
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if let Some((_, object)) = last().as_ref().filter(|(known, _)| *known == key) {
            return Ok(Some(object.clone()));
        }
        let compiled = programs::compile(&plain, &text, 1)?;
        if compiled.reply.end.is_err() {
            return Ok(None);
        }
        *last() = Some((key, compiled.object.clone()));
        Ok(Some(compiled.object))
    }
}

fn early_end(end: End) -> CallEnd {
    let is = |signal: Signal| end == End::Signalled(signal.as_raw());
    match end {
        End::Exited(driver::LACKS_LIBRARY) => CallEnd::NotRun("needs-run-time-library"),
        End::TimedOut => CallEnd::Failed("does not return".to_owned()),
        _ if is(Signal::ILL) => CallEnd::NotRun("processor-lacks-instruction"),
        _ if [Signal::SEGV, Signal::BUS, Signal::FPE, Signal::TRAP]
            .into_iter()
            .any(is) =>
        {
            CallEnd::Failed(programs::describe(end))
        }
        // QEMU's own complaints and aborts, and signals from outside.
        _ => CallEnd::NotRun("run-disturbed"),
    }
}
