//! Modules of LLVM IR through all of llc, to object files.

use std::collections::BTreeSet;
use std::sync::Arc;

use mirfuzz_target::passes::ONLOOKERS;

use super::reply::{Ran, reply_to};
use super::{Llc, program, schedule};
use crate::compiler::PRINTS_CHANGES;
use crate::process::{End, Limits};
use crate::{Error, Halt, Reply, Setup, flags};

/// This many more functions double the time limit. A hang costs the whole of it.
const FUNCTIONS_PER_LIMIT: u32 = 40;

/// The one name for the selectors of all targets. Their own differ by release, and some lack one.
pub const INSTRUCTION_SELECTION: &str = "instruction-selection";

fn selects_instructions(pass: &str) -> bool {
    pass.ends_with(INSTRUCTION_SELECTION) || (pass.ends_with("-isel") && pass != "finalize-isel")
}

#[derive(Debug)]
pub struct Compiled {
    /// Its `stdout` is empty.
    pub reply: Reply,
    pub object: Vec<u8>,
}

/// The llc behind a subject.
fn llc_of(setup: &Setup) -> Result<Arc<Llc>, Error> {
    Llc::open(setup.subject.program().ok_or(Error::NeedsMir)?)
}

/// The setup's flags, and those that ask for an object file if llc can write one for the machine.
pub fn object_args(setup: &Setup) -> Result<Vec<String>, Error> {
    let mut args = setup.llc_args();
    let probe = [setup.machine.llc_args(), vec!["-filetype=obj".to_owned()]].concat();
    let is_said = args.iter().any(|arg| flags::name(arg) == "filetype");
    if !is_said
        && (setup.machine.arch().is_some() || llc_of(setup)?.ask(probe)?.end == End::Exited(0))
    {
        args.push("-filetype=obj".to_owned());
    }
    Ok(args)
}

/// A flag that spares llc the printing of a function around the passes that cannot change it. With the
/// verifier on, that is two thirds of the time of a dump.
pub fn dump_filter(setup: &Setup) -> Result<Option<String>, Error> {
    let llc = llc_of(setup)?;
    if llc.release < PRINTS_CHANGES || !llc.has_option("-filter-passes")? {
        return Ok(None);
    }
    let listing = llc.ask([setup.llc_args(), vec!["-debug-pass=Arguments".to_owned()]].concat())?;
    let lists = listing
        .text
        .lines()
        .filter_map(|line| line.strip_prefix("Pass Arguments:"));
    let names = lists
        .flat_map(str::split_whitespace)
        .map(|name| name.trim_start_matches('-'));
    let names: BTreeSet<_> = names.filter(|name| !ONLOOKERS.contains(name)).collect();
    // The empty name stands for the passes that have none.
    Ok((!names.is_empty()).then(|| format!("-filter-passes=,{}", Vec::from_iter(names).join(","))))
}

/// An error unless llc knows the setup's processor, passes and flags.
pub fn check(setup: &Setup) -> Result<(), Error> {
    let llc = llc_of(setup)?;
    let answer = llc.ask(setup.llc_args())?;
    // llc only warns of a processor or feature that it does not know.
    if answer.end == End::Exited(0) && !answer.text.contains("is not a recognized ") {
        Ok(())
    } else {
        Err(llc.refusal(&answer))
    }
}

/// Adds a flag, unless llc does not take it or the setup has one of its name.
pub fn add_if_taken(setup: &mut Setup, flag: &str) -> Result<(), Error> {
    let name = |flag: &str| {
        if flag.starts_with("-O") {
            "O".to_owned()
        } else {
            flags::name(flag).to_owned()
        }
    };
    let probe = vec![
        format!("-mtriple={}", setup.machine.triple),
        flag.to_owned(),
    ];
    if setup
        .options
        .iter()
        .all(|option| name(option) != name(flag))
        && llc_of(setup)?.ask(probe)?.end == End::Exited(0)
    {
        setup.add_option(flag);
    }
    Ok(())
}

/// For a module of this many functions.
pub fn limits(setup: &Setup, functions: usize) -> Limits {
    Limits {
        time: setup.limits.time
            + setup.limits.time / FUNCTIONS_PER_LIMIT * functions.saturating_sub(1) as u32,
        ..setup.limits
    }
}

pub fn compile(setup: &Setup, ir: &str, functions: usize) -> Result<Compiled, Error> {
    let llc = llc_of(setup)?;
    let output = llc.start(&object_args(setup)?, "ir", ir, &limits(setup, functions))?;
    let ran = Ran {
        end: output.end,
        stdout: String::new(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    };
    let mut reply = reply_to(&llc, setup, ran)?;
    if let Err(Halt::Failed(failure)) = &mut reply.end
        && selects_instructions(&failure.signature.pass)
    {
        INSTRUCTION_SELECTION.clone_into(&mut failure.signature.pass);
    }
    Ok(Compiled {
        reply,
        object: output.stdout,
    })
}

/// The titles of the passes that ran under `-opt-bisect-limit`, in order, from llc's messages.
pub fn bisected_titles(stderr: &str) -> Vec<&str> {
    fn title(line: &str) -> Option<&str> {
        let (_, rest) = line
            .strip_prefix("BISECT: running pass (")?
            .split_once(") ")?;
        let ends = [
            " on function (",
            " on loop",
            " on module (",
            " on SCC (",
            " on ",
        ];
        ends.iter().find_map(|end| Some(rest.rsplit_once(end)?.0))
    }
    stderr.lines().filter_map(title).collect()
}

/// The current name of the pass with this title. One that has none is called after the title.
pub fn pass_titled(setup: &Setup, title: &str) -> Result<String, Error> {
    let schedule = schedule::schedule(&*llc_of(setup)?, setup)?;
    let name = schedule::name_of(&schedule, title, false).unwrap_or_else(|| {
        let words = title.split(|letter: char| !letter.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        words.join("-").to_ascii_lowercase()
    });
    let is_selector = title.ends_with("Instruction Selection") || selects_instructions(&name);
    Ok(if is_selector {
        INSTRUCTION_SELECTION.to_owned()
    } else {
        name
    })
}

/// Completes "it ...".
pub fn describe(end: End) -> String {
    program::describe(end)
}
