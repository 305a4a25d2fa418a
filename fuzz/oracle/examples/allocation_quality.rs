//! Compares the built-in coalescer and allocator with those of an llc, on the same generated cases.
//!
//! Usage: `allocation_quality LLC [CASES]`. Exits 1 if a total is over 1.25 times llc's.

use std::error::Error;
use std::process::ExitCode;

use mirfuzz_generate::{Config, seeded};
use mirfuzz_ir::{Function, Module, Operand, Stage, op};
use mirfuzz_subject::{BuiltIn, Llc, Machine, Passes, Setup, SharedSubject};
use mirfuzz_target::Arch;

const SEED: u64 = 1;
const DEFAULT_CASES: u64 = 1000;
const LIMIT: f64 = 1.25;

struct Measure {
    name: &'static str,
    passes: &'static [&'static str],
    count: fn(&Function) -> usize,
}

const MEASURES: [Measure; 2] = [
    Measure {
        name: "copies",
        passes: &["register-coalescer"],
        count: copies,
    },
    Measure {
        name: "spills",
        passes: &[
            "register-coalescer",
            "rename-independent-subregs",
            "greedy",
            "virtregrewriter",
        ],
        count: spills_and_reloads,
    },
];

fn copies(function: &Function) -> usize {
    function
        .insts()
        .filter(|inst| inst.opcode == op::COPY)
        .count()
}

fn spills_and_reloads(function: &Function) -> usize {
    let operands = function.insts().flat_map(|inst| &inst.operands);
    operands
        .filter(
            |operand| matches!(operand, Operand::Stack(id) if function.stack[*id].is_spill_slot()),
        )
        .count()
}

/// For each case its count, unless the subject failed on it or ran out of registers.
fn counts(
    subject: &SharedSubject,
    arch: Arch,
    measure: &Measure,
    cases: &[Module],
) -> Result<Vec<Option<usize>>, Box<dyn Error>> {
    let setup = Setup::new(
        subject.clone(),
        Machine::for_arch(arch),
        Passes::list(measure.passes),
    );
    let runs = setup.run(&cases.iter().collect::<Vec<_>>(), false, &mut |_| Ok(()))?;
    let outputs = runs.into_iter().map(|run| run.output.ok());
    Ok(outputs
        .map(|module| Some(module?.functions.iter().map(measure.count).sum()))
        .collect())
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let llc: SharedSubject =
        Llc::open(args.next().ok_or("usage: allocation_quality LLC [CASES]")?)?;
    let count = args.next().map_or(Ok(DEFAULT_CASES), |text| text.parse())?;
    let mut status = ExitCode::SUCCESS;
    println!("| target | counted | cases that both finish | built-in | llc | ratio |");
    println!("|---|---|---|---|---|---|");
    for arch in [Arch::Amdgpu, Arch::Thumb2] {
        let config = Config::new(arch, Stage::PreRa);
        let cases: Vec<Module> = (0..count)
            .map(|number| seeded(&config, SEED, number).function.into())
            .collect();
        for measure in &MEASURES {
            let ours = counts(&BuiltIn::sound(), arch, measure, &cases)?;
            let theirs = counts(&llc, arch, measure, &cases)?;
            let pairs = ours
                .into_iter()
                .zip(theirs)
                .filter_map(|(ours, theirs)| ours.zip(theirs));
            let (ours, theirs): (Vec<_>, Vec<_>) = pairs.unzip();
            let finished = ours.len();
            let (ours, theirs): (usize, usize) = (ours.iter().sum(), theirs.iter().sum());
            let ratio = ours as f64 / theirs as f64;
            println!(
                "| {} | {} | {finished} of {count} | {ours} | {theirs} | {ratio:.2} |",
                arch.name(),
                measure.name
            );
            if finished == 0 || ratio > LIMIT {
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}
