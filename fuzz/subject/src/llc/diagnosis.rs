//! Reads what a failed llc printed.

use super::program::{describe, signal_name};
use super::schedule::VERIFIER_TITLE;
use crate::process::End;
use crate::signature::{function_name, generalise};
use crate::{Kind, Reason};

const BAD_CODE: &str = "*** Bad machine code: ";
const FATAL: &str = "LLVM ERROR: ";

const OUT_OF_REGISTERS: &[&str] = &[
    "ran out of registers",
    "no registers from class available",
    "requires more registers than available",
    "register allocation failed",
];

/// Frames that are on every failing stack.
const COMMON_FRAMES: &[&str] = &[
    "PrintStackTrace",
    "SignalHandler",
    "report_fatal_error",
    "report_bad_alloc",
    "unreachable_internal",
    "CleanupOnSignal",
    "MachineFunctionPass",
    "PassManager",
];

#[derive(Debug, PartialEq)]
pub(crate) enum Complaint {
    Inconclusive(Reason),
    Failure {
        kind: Kind,
        detail: String,
        /// The title of the pass that was running.
        title: Option<String>,
        /// The verifier complained about what that pass was given.
        before_pass: bool,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) struct Diagnosis {
    pub(crate) finding: Complaint,
    pub(crate) function: Option<String>,
    /// Passes were running, so all earlier functions of the file went through them.
    pub(crate) in_passes: bool,
}

/// What ended llc, if that was not its own doing: a signal that only others send, or a full disk.
pub(crate) fn disturbance(end: End, stderr: &str) -> Option<String> {
    use rustix::process::Signal;
    const FROM_OUTSIDE: [Signal; 7] = [
        Signal::KILL,
        Signal::TERM,
        Signal::INT,
        Signal::HUP,
        Signal::QUIT,
        Signal::XCPU,
        Signal::XFSZ,
    ];
    const SYSTEM_ERRORS: [&str; 4] = [
        "No space left on device",
        "Disk quota exceeded",
        "IO failure on output stream",
        "Too many open files",
    ];
    let signal = match end {
        End::Signalled(signal) => signal,
        // A wrapper script reports its child's signal so.
        End::Exited(code) => code - 128,
        _ => return None,
    };
    let error = SYSTEM_ERRORS.iter().find(|error| stderr.contains(*error));
    let is_outside = FROM_OUTSIDE.iter().any(|known| known.as_raw() == signal);
    error
        .map(|error| (*error).to_owned())
        .or_else(|| is_outside.then(|| format!("llc was sent signal {signal}")))
}

/// A complaint that does not end the run at once, or the reader's.
pub(crate) fn is_error_line(line: &str) -> bool {
    line.starts_with("error: ")
        || line
            .split_once(": error: ")
            .is_some_and(|(place, _)| place.starts_with('<') || !place.contains(' '))
}

pub(crate) fn reason_for(error_line: &str) -> Reason {
    if OUT_OF_REGISTERS
        .iter()
        .any(|text| error_line.contains(text))
    {
        return Reason::OutOfRegisters;
    }
    let message = error_line
        .split_once("error: ")
        .map_or(error_line, |(_, message)| message);
    let placed = message
        .split_once(": ")
        .filter(|(place, _)| place.starts_with('<') || place.starts_with("YAML:"));
    Reason::Rejected(placed.map_or(message, |(_, message)| message).to_owned())
}

/// The line of the input that the reader complains about.
pub(crate) fn input_line(error_line: &str) -> Option<usize> {
    let (_, place) = error_line
        .split_once("<stdin>:")
        .or_else(|| error_line.split_once("YAML:"))?;
    place.split(':').next()?.parse().ok()
}

/// Whether llc ended before it was through with the file, for another reason than its errors.
pub(crate) fn is_abort(end: End, stderr: &str) -> bool {
    !matches!(end, End::Exited(_)) || stderr.contains(FATAL) || !stderr.lines().any(is_error_line)
}

/// Says why llc aborted. Error lines are the caller's matter.
pub(crate) fn diagnose(end: End, stderr: &str) -> Diagnosis {
    let after = |marker: &str| {
        stderr
            .split_once(marker)
            .map(|(_, rest)| rest.lines().next().unwrap_or_default().trim())
    };
    let running = stderr.lines().rev().find_map(|line| {
        let (_, running) = line.split_once("Running pass ")?;
        // The new pass manager has double quotes.
        let (title, function) = running
            .get(1..)?
            .split_once("' on function '@")
            .or_else(|| running[1..].split_once("\" on function \""))?;
        Some((
            title,
            function.trim_end().trim_end_matches('\'').trim_matches('"'),
        ))
    });
    let function = running
        .map(|(_, function)| function)
        .or_else(|| after("- function:"));
    let mut title = running
        .map(|(title, _)| title)
        .filter(|&title| title != VERIFIER_TITLE);
    let banner = stderr
        .lines()
        .find(|line| line.starts_with("# After ") || line.starts_with("# Before "));
    let failure = |kind, detail: String, title: Option<&str>, before_pass| {
        let detail = function.map_or(detail.clone(), |name| anonymous(&detail, name));
        Complaint::Failure {
            kind,
            detail,
            title: title.map(str::to_owned),
            before_pass,
        }
    };
    let finding = match (end, after(BAD_CODE), after(FATAL)) {
        (End::TimedOut, ..) => failure(Kind::Hang, describe(end), title, false),
        (End::OutOfMemory, ..) => failure(Kind::Hang, describe(end), title, false),
        (_, Some(rule), _) => {
            let rule = generalise(rule.trim_end_matches('*'));
            title = title.or(banner.and_then(|banner| banner.strip_prefix("# After ")));
            if title.is_none() && banner.is_none() {
                Complaint::Inconclusive(Reason::Rejected(rule))
            } else {
                failure(
                    Kind::Invalid,
                    rule,
                    title,
                    banner.is_some_and(|banner| banner.starts_with("# Before ")),
                )
            }
        }
        (End::Flooded, ..) => failure(Kind::Hang, describe(end), title, false),
        (_, _, Some(error)) if reason_for(error) == Reason::OutOfRegisters => {
            Complaint::Inconclusive(Reason::OutOfRegisters)
        }
        (_, _, Some(error)) if lacks_property(stderr) => {
            Complaint::Inconclusive(Reason::Rejected(generalise(error)))
        }
        // The verifier of LLVM IR says first what it objects to.
        (_, _, Some(error)) if error.starts_with("Broken function") => {
            let detail = format!("broken LLVM IR: {}", generalise(stderr));
            failure(Kind::Crash, detail, title, false)
        }
        (_, _, Some(error)) => failure(Kind::Crash, generalise(error), title, false),
        _ if lacks_property(stderr) => Complaint::Inconclusive(Reason::Rejected(
            "the pass needs another stage of MIR".to_owned(),
        )),
        _ => failure(
            Kind::Crash,
            assertion(stderr).unwrap_or_else(|| crash_site(end, stderr)),
            title,
            false,
        ),
    };
    Diagnosis {
        finding,
        function: function.map(str::to_owned),
        in_passes: running.is_some() || banner.is_some(),
    }
}

/// `detail` with `F` where it names the function.
fn anonymous(detail: &str, name: &str) -> String {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut detail = detail.replace(&format!("'{name}'"), "F");
    for lead in ["function ", "function: "] {
        if let Some((before, after)) = detail.split_once(&format!("{lead}{name}"))
            && !after.starts_with(is_word)
        {
            detail = format!("{before}{lead}F{after}");
        }
    }
    detail
}

/// A build with assertions checks that a pass gets, say, SSA form if it needs that.
fn lacks_property(stderr: &str) -> bool {
    stderr.contains("MachineFunctionProperties required by")
}

/// The text of a failed assertion, of `llvm_unreachable`, or of a sanitizer's report.
fn assertion(stderr: &str) -> Option<String> {
    let mut previous = "";
    stderr.lines().find_map(|line| {
        let message = std::mem::replace(&mut previous, line);
        if let Some(at) = line
            .find("Assertion `")
            .or_else(|| line.find("Assertion failed: "))
            .or_else(|| line.find("Assertion '"))
        {
            let text = &line[at..];
            let condition = generalise(
                text.split_once(", function ")
                    .map_or(text, |(condition, _)| condition),
            );
            // The assertions of a header, such as a cast's, fail for many reasons.
            let caller = innermost_frame(stderr).filter(|_| line[..at].contains(".h:"));
            Some(match caller {
                Some(caller) => format!("{condition} in {}", generalise(&caller)),
                None => condition,
            })
        } else if let Some(place) = line.strip_prefix("UNREACHABLE executed") {
            let file = place
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .split(':')
                .next()
                .unwrap_or_default();
            Some(generalise(&format!(
                "UNREACHABLE in {}: {message}",
                file.trim()
            )))
        } else {
            let summary = line
                .strip_prefix("SUMMARY: ")
                .filter(|summary| summary.contains("Sanitizer"))?;
            let what = generalise(
                &summary
                    .split_whitespace()
                    .take(2)
                    .collect::<Vec<_>>()
                    .join(" "),
            );
            let site = summary
                .split_once(" in ")
                .map(|(_, site)| function_name(site))
                .filter(|site| !site.is_empty());
            // Without symbols, the summary names a source file at best.
            let file = || {
                summary
                    .split_whitespace()
                    .nth(2)?
                    .rsplit('/')
                    .next()?
                    .split_once(':')
                    .map(|(file, _)| file.to_owned())
            };
            Some(
                match stderr.lines().find_map(own_frame).or(site).or_else(file) {
                    Some(site) => format!("{what} in {}", generalise(&site)),
                    None => what,
                },
            )
        }
    })
}

/// The signal, and the innermost function of LLVM's that the stack dump names.
fn crash_site(end: End, stderr: &str) -> String {
    let what = match end {
        End::Signalled(signal) => signal_name(signal).to_owned(),
        // A wrapper script reports its child's signal so.
        End::Exited(code @ 129..=159) => signal_name(code - 128).to_owned(),
        _ => "exits with an error".to_owned(),
    };
    match innermost_frame(stderr) {
        Some(frame) => format!("{what} in {}", generalise(&frame)),
        None => what,
    }
}

/// What called the pass manager says nothing of a crash.
fn innermost_frame(stderr: &str) -> Option<String> {
    stderr
        .lines()
        .take_while(|line| !(is_frame(line) && line.contains("FPPassManager")))
        .find_map(own_frame)
}

/// The function of a stack frame, if it is LLVM's and not on every failing stack.
fn own_frame(line: &str) -> Option<String> {
    // The arguments of other functions and templates name LLVM's types too.
    let start = line
        .split(['(', '<'])
        .next()?
        .find(" llvm::")
        .or_else(|| line.find("(_ZN"))
        .filter(|_| is_frame(line))?;
    let symbol = &line[start + 1..];
    let name = function_name(if symbol.starts_with("_Z") {
        symbol.split(['+', ')']).next()?
    } else {
        symbol.split(" /").next()?
    });
    (name.starts_with("llvm::") && !COMMON_FRAMES.iter().any(|common| name.contains(common)))
        .then_some(name)
}

/// `3  libLLVM.so 0x7f...`, `#3 0x7f...`, or in older releases `/lib/libLLVM.so(...)[0x7f...]`.
fn is_frame(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let is_numbered = words
        .next()
        .is_some_and(|first| first.trim_start_matches('#').parse::<u32>().is_ok());
    (is_numbered && words.take(2).any(|word| word.starts_with("0x")))
        || (line.contains(")[0x") && line.ends_with(']'))
}

/// Everything but the frames that say nothing about this failure.
pub(crate) fn is_telling(line: &str) -> bool {
    !is_frame(line) || own_frame(line).is_some()
}

/// Turns the trace of `-debug-pass=Executions` into what newer releases print by themselves: the
/// function in each error line, and the running pass at the end.
pub(crate) fn locate_by_trace(stderr: &str) -> String {
    let mut running = None;
    let mut located = String::new();
    for line in stderr.lines() {
        let executing = line
            .split_once("Executing Pass '")
            .and_then(|(_, rest)| rest.split_once("' on Function '"));
        if let Some((title, function)) = executing {
            running = Some((title, function.trim_end_matches("'...")));
        } else if !line.contains(" Pass '")
            && !line.contains("Made Modification '")
            && !line.starts_with(" -*- ")
        {
            located.push_str(line);
            if let Some((_, function)) =
                running.filter(|_| is_error_line(line) && !line.contains("in function"))
            {
                located.push_str(&format!(" in function '{function}'"));
            }
            located.push('\n');
        }
    }
    if let Some((title, function)) = running.filter(|_| !located.contains("Running pass '")) {
        located.push_str(&format!(
            "Running pass '{title}' on function '@{function}'\n"
        ));
    }
    located
}
