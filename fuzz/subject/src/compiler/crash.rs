//! Tells from a compiler's messages whether it crashed, and where.

use std::collections::{HashMap, VecDeque};

use mirfuzz_ir::dump::{Banner, Event, Moment, Splitter};

use super::passes::{name_from_title, pass_of};
use super::{Compiler, Stdout};
use crate::llc::diagnosis::{self, Complaint};
use crate::process::End;
use crate::{Failure, Signature};

/// A crash is told at the end, but the verifier prints a whole function first.
const KEPT_BYTES: usize = 4 << 20;
const SHOWN_LINES: usize = 40;

/// What shows a crash though the compiler exits by itself, as clang's driver does.
const SIGNS: [&str; 3] = ["Stack dump:", "LLVM ERROR: ", "*** Bad machine code"];

#[derive(Clone, Debug)]
pub struct Crash {
    pub failure: Failure,
    pub function: Option<String>,
}

/// The last of a compiler's messages, and the titles of its passes.
#[derive(Default)]
pub struct Messages {
    text: VecDeque<u8>,
    passes: HashMap<String, String>,
}

impl Messages {
    pub fn add(&mut self, line: &[u8]) {
        self.text.extend(line);
        self.text
            .drain(..self.text.len().saturating_sub(KEPT_BYTES));
    }

    pub fn note(&mut self, banner: &Banner) {
        if !self.passes.contains_key(&banner.title) {
            self.passes.insert(banner.title.clone(), pass_of(banner));
        }
    }

    /// `compiler` may be run again, to learn the name of a pass that has printed no banner.
    pub fn crash(&mut self, end: End, compiler: Option<&Compiler>) -> Option<Crash> {
        let text = String::from_utf8_lossy(self.text.make_contiguous())
            .replace("fatal error: error in backend: ", "LLVM ERROR: ");
        let has_sign = SIGNS.iter().any(|sign| text.contains(sign));
        if end == End::Exited(0) || (matches!(end, End::Exited(_)) && !has_sign) {
            return None;
        }
        let found = diagnosis::diagnose(end, &text);
        let Complaint::Failure {
            kind,
            detail,
            title,
            ..
        } = found.finding
        else {
            return None;
        };
        if let (Some(title), Some(function), Some(compiler)) = (&title, &found.function, compiler)
            && !self.passes.contains_key(title)
            && !matches!(end, End::TimedOut | End::OutOfMemory)
        {
            self.learn_titles(compiler, function);
        }
        let known = |title: String| {
            self.passes
                .remove(&title)
                .unwrap_or_else(|| name_from_title(&title))
        };
        let pass = title.map_or_else(|| "unknown-pass".to_owned(), known);
        let start = SIGNS
            .iter()
            .filter_map(|sign| text.find(sign))
            .min()
            .unwrap_or(0);
        let telling = text[start..]
            .lines()
            .filter(|line| diagnosis::is_telling(line));
        let shown: Vec<_> = telling.take(SHOWN_LINES).collect();
        Some(Crash {
            failure: Failure::of_subject(Signature::new(kind, &pass, detail), shown.join("\n")),
            function: found.function,
        })
    }

    /// A stack dump has only the title of a pass. The banner printed before it has the name too.
    fn learn_titles(&mut self, compiler: &Compiler, function: &str) {
        let mut again = compiler.clone();
        again.stdout = Stdout::Kept;
        again.input.get_or_insert_default();
        let mut flags = vec!["-print-before-all".to_owned()];
        flags.push(format!("-filter-print-funcs={function}"));
        again.without_crash_files();
        let mut splitter = Splitter::default();
        let mut note = |event: Event<'_>| match event {
            Event::Snapshot(snapshot) if snapshot.banner.moment == Moment::Before => {
                self.note(&snapshot.banner)
            }
            _ => {}
        };
        // If this fails, the title serves.
        let _ = again.run_with(flags, &mut |bytes| splitter.push(bytes, &mut note));
    }
}

impl Compiler {
    /// clang has written its reproducer once already.
    fn without_crash_files(&mut self) {
        if self.family == super::Family::Clang {
            self.args.insert(0, "-fno-crash-diagnostics".into());
        }
    }
}

pub fn says_out_of_registers(message: &[u8]) -> bool {
    let line = String::from_utf8_lossy(message);
    line.contains("error: ") && crate::llc::reason_for(&line) == crate::Reason::OutOfRegisters
}
