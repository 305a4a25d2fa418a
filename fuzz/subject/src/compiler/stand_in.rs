//! The llc that can do again what a compiler did.

use std::sync::Arc;

use super::{Compiler, Family};
use crate::{Absent, Llc, RunLine, SharedSubject};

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
        _ => Arc::new(Absent {
            version: release.map_or("of an unknown release".to_owned(), |release| {
                release.to_string()
            }),
        }),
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
