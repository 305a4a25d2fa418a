//! `mirfuzz verify`.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use mirfuzz_ir::{Function, SourceLines};
use mirfuzz_subject::Machine;
use mirfuzz_verify::{Options, Place, Skipped, Undescribed, Violation, verify};

use crate::input::{Input, MachineArgs, files_in};
use crate::{Status, terminal};

/// Check that MIR is valid, and with --strict that it is well-formed
///
/// Valid MIR breaks no rule that LLVM's verifier also enforces. The strict rules are those that
/// LLVM's passes assume and its verifier overlooks. Checks that need a table for the file's release
/// or processor are skipped and counted if there is none. The exit status is 3 if no rule is broken
/// but a file cannot be checked: it has no function, there is no table for its target, or the table
/// lacks one of its opcodes or registers.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mirfuzz verify --strict reduced.mir\n  \
                        mirfuzz verify --llvm-release 19 llvm/test/CodeGen/AMDGPU")]
pub struct Args {
    /// MIR files, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check the strict rules too
    #[arg(long)]
    strict: bool,
    /// The major version of LLVM that the files are written for [default: that of the table]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(10..))]
    llvm_release: Option<u32>,
    #[command(flatten)]
    machine: MachineArgs,
}

#[derive(Default)]
struct Totals {
    functions: usize,
    violations: usize,
    /// Functions with something undescribed, and files that are unreadable or have no function.
    unchecked: usize,
    skipped: Skipped,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let machine = args.machine.machine()?;
    let files = files_in(&args.files, |file| {
        file.extension().is_some_and(|end| end == "mir")
    })?;
    ensure!(!files.is_empty(), "there is no .mir file to verify");
    let mut totals = Totals::default();
    let mut unreadable = 0;
    for file in &files {
        match verify_file(file, &machine, &args, &mut totals) {
            Ok(()) => {}
            Err(error) if files.len() == 1 => return Err(error),
            Err(error) => {
                terminal::error(&error);
                unreadable += 1;
            }
        }
    }
    totals.unchecked += unreadable;
    summarise(&totals, files.len() - unreadable, args.strict);
    if unreadable > 0 {
        bail!("{} could not be read", counted(unreadable, "file"));
    }
    Ok(match (totals.violations, totals.unchecked) {
        (0, 0) => Status::Clean,
        (0, _) => Status::Inconclusive,
        _ => Status::Found,
    })
}

fn verify_file(
    file: &Path,
    machine: &Machine,
    args: &Args,
    totals: &mut Totals,
) -> anyhow::Result<()> {
    let input = Input::read(file, machine)?;
    let other_processor = !input.machine.matches_table();
    let options = Options {
        strict: args.strict,
        release: args.llvm_release,
        other_processor,
        ..Options::VALID
    };
    let options = options.for_ir(input.module.ir.as_deref());
    let file = &input.source.name;
    if input.module.functions.is_empty() {
        terminal::message(format_args!(
            "{file}: not checked: there is no machine function"
        ));
        totals.unchecked += 1;
    }
    let mut told_of_target = false;
    for (function, lines) in input.module.functions.iter().zip(&input.lines) {
        let report = verify(function, &options);
        for violation in &report.violations {
            terminal::message(describe(file, function, lines, violation));
        }
        if let Some(undescribed) = Undescribed::find(function) {
            totals.unchecked += 1;
            if !std::mem::replace(&mut told_of_target, undescribed == Undescribed::Target) {
                let (line, excerpt) = locate(function, lines, undescribed.place());
                let (cause, remedy) = (
                    undescribed.message(function),
                    remedy(undescribed, &input.machine),
                );
                terminal::message(format_args!(
                    "{file}:{line}: not checked: {cause}; {remedy}{excerpt}"
                ));
            }
        }
        totals.functions += 1;
        totals.violations += report.violations.len();
        totals.skipped += report.skipped;
    }
    Ok(())
}

fn remedy(undescribed: Undescribed, machine: &Machine) -> &'static str {
    match undescribed {
        Undescribed::Target if !machine.is_known() => "name the target with --mtriple",
        Undescribed::Target => "make one with `mirfuzz target import`, and give it with --table",
        _ => "if it is spelt right, give a table of the file's release with --table",
    }
}

/// The line of a place, and its instruction as a line to append.
fn locate(function: &Function, lines: &SourceLines, place: Place) -> (usize, String) {
    match place {
        Place::Function => (lines.function, String::new()),
        Place::Block(block) => (lines.block(block), String::new()),
        Place::Inst(at) => (
            lines.inst(at),
            format!("\n    {}", function.show(&function[at])),
        ),
    }
}

/// In the form that editors jump to, and then the instruction.
fn describe(file: &str, function: &Function, lines: &SourceLines, violation: &Violation) -> String {
    let (line, excerpt) = locate(function, lines, violation.at);
    let kind = if violation.rule.is_strict() {
        "ill-formed"
    } else {
        "invalid"
    };
    let (rule, message) = (violation.rule, violation.message(function));
    format!(
        "{file}:{line}: {kind}: {message} [{rule}, in {}]{excerpt}",
        function.name
    )
}

fn summarise(totals: &Totals, files: usize, strict: bool) {
    let outcome = match totals.violations {
        0 if totals.unchecked > 0 => "not fully checked".to_owned(),
        0 if strict => "well-formed".to_owned(),
        0 => "valid".to_owned(),
        count => counted(count, "violation"),
    };
    terminal::message(format_args!(
        "{} in {}: {outcome}, {} skipped",
        counted(totals.functions, "function"),
        counted(files, "file"),
        counted(totals.skipped.total(), "check"),
    ));
    for (skip, count) in totals.skipped.iter() {
        terminal::message(format_args!("  skipped {count} {}", skip.description()));
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
