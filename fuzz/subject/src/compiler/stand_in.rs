//! The llc that can do again what a compiler did.

use std::fmt;
use std::sync::Arc;

use mirfuzz_ir::Module;
use mirfuzz_target::Arch;

use super::{Compiler, Family};
use crate::{Abilities, Error, Llc, Passes, Run, RunLine, Setup, SharedSubject, Subject, Watch};

/// llc's flags that say what to print or write, and not what code to make.
const OUTPUT_FLAGS: [&str; 5] = [
    "-print-",
    "-filter-",
    "-filetype",
    "-debug-only",
    "-debug-pass",
];

/// `llc-RELEASE` if it is at hand, else a subject that can be named in a finding and runs nothing.
pub fn llc_of_release(release: Option<u32>) -> SharedSubject {
    match release.map(Llc::of_release) {
        Some(Ok(llc)) => llc,
        _ => Arc::new(MissingLlc(
            release.map_or("of an unknown release".to_owned(), |release| {
                release.to_string()
            }),
        )),
    }
}

impl Compiler {
    /// Itself if it is llc, else that of its release.
    pub fn matching_llc(&self) -> SharedSubject {
        match (self.family == Family::Llc).then(|| Llc::open(&self.program)) {
            Some(Ok(llc)) => llc,
            _ => llc_of_release(self.release),
        }
    }

    /// The flags, other than the target's, with which llc makes the same code of the same IR.
    pub fn llc_options(&self) -> Vec<String> {
        let words = self.words();
        let mut options = match self.family {
            Family::Llc => RunLine::from_args("llc", &words).options,
            Family::Clang => {
                let level = words.iter().rfind(|word| word.starts_with("-O"));
                let level = match level.map(String::as_str) {
                    None | Some("-O0") => "-O0",
                    Some("-O" | "-O1" | "-Og") => "-O1",
                    Some("-O2" | "-Os" | "-Oz") => "-O2",
                    Some(_) => "-O3",
                };
                let own = words
                    .windows(2)
                    .filter(|pair| pair[0] == "-mllvm")
                    .map(|pair| pair[1].clone());
                own.chain([level.to_owned()]).collect()
            }
            Family::Rustc => {
                let level =
                    words
                        .iter()
                        .rev()
                        .find_map(|word| match word.split_once("opt-level=") {
                            Some((_, "s" | "z")) => Some("2"),
                            Some((_, level)) => Some(level),
                            None => (word == "-O").then_some("3"),
                        });
                vec![format!("-O{}", level.unwrap_or("0"))]
            }
        };
        options.retain(|option| !OUTPUT_FLAGS.iter().any(|flag| option.starts_with(flag)));
        options
    }
}

/// It holds the release, in words.
#[derive(Debug)]
struct MissingLlc(String);

impl fmt::Display for MissingLlc {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "llc {}", self.0)
    }
}

impl Subject for MissingLlc {
    fn abilities(&self) -> Abilities {
        Abilities {
            batches: false,
            shows_steps_freely: false,
            has_pipeline: true,
            answers_for_any_input: false,
        }
    }

    fn run(&self, _: &Setup, _: &[&Module], _: bool, _: &mut Watch<'_>) -> Result<Vec<Run>, Error> {
        Err(Error::NoLlc(self.to_string()))
    }

    fn rotation(&self, _: Arch) -> Result<Vec<(Passes, Vec<&'static str>)>, Error> {
        Err(Error::NoLlc(self.to_string()))
    }

    fn family(&self) -> String {
        "llc".to_owned()
    }

    fn version(&self) -> Option<&str> {
        Some(&self.0)
    }
}
