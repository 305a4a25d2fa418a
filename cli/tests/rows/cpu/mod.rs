//! Runs instructions on a processor or on QEMU, and compares registers, flags, memory and
//! control with what their rows predict.

mod instances;
mod machines;
mod program;
mod record;

use std::collections::{BTreeMap, BTreeSet};

use libtest_mimic::{Failed, Trial};
use mirfuzz_meaning::rows::Rows;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use self::instances::{Drawer, Instance, precedes_allocation};
use self::machines::{MACHINES, Machine};
use self::program::{Program, TOOLS};
use self::record::{Before, random_words};
use crate::{report, setting, trial};

const RUNS_PER_INSTANCE: usize = 12;
/// Many inputs are of no use to some rows: a division traps on most.
const DRAWS_PER_INSTANCE: usize = 200;
const INSTANCES_PER_PROGRAM: usize = 1500;
/// An instance may be of no use either, as when its address is a constant.
const ROUNDS: usize = 8;
/// After so many, it is not worth finding out which other instructions llc refuses.
const MOST_FAILURES: usize = 20;

#[derive(Default)]
struct Outcome {
    runs: usize,
    tested: BTreeSet<String>,
    /// The first for each opcode.
    failures: BTreeMap<String, String>,
}

impl Outcome {
    fn fail(&mut self, opcode: &str, why: String) {
        self.failures.entry(opcode.into()).or_insert(why);
    }

    fn run(&mut self, machine: &Machine, instances: &[Instance], rng: &mut ChaCha8Rng) {
        let program = match (Program::link(machine, instances), instances) {
            (Ok(program), _) => program,
            (Err(why), [only]) => return self.fail(&only.opcode, format!("{}: {why}", only.text)),
            (Err(_), _) if self.failures.len() > MOST_FAILURES => return,
            (Err(_), _) => {
                let halves = instances.chunks(instances.len().div_ceil(2));
                return halves.for_each(|half| self.run(machine, half, rng));
            }
        };
        let (stock, mut runs) = (random_words(rng), Vec::new());
        for numbered in instances.iter().enumerate() {
            let draws = (0..DRAWS_PER_INSTANCE).filter_map(|_| {
                let before = Before::draw((machine, &program), numbered, &stock, rng)?;
                Some((numbered.1, before.predict()?, before))
            });
            runs.extend(draws.take(RUNS_PER_INSTANCE));
        }
        let records: Vec<_> = runs.iter().map(|run| run.2.record.clone()).collect();
        for ((instance, prediction, before), real) in runs.iter().zip(program.run(&records)) {
            self.runs += 1;
            self.tested.insert(instance.opcode.clone());
            let trapped = || Some("it traps".into());
            if let Some(why) = real.map_or_else(trapped, |real| prediction.difference(&real)) {
                let inputs = before.describe_inputs();
                self.fail(
                    &instance.opcode,
                    format!("{}: {inputs}: {why}", instance.text),
                );
            }
        }
    }
}

fn every_row_holds(machine: &Machine) -> Result<(), Failed> {
    let (rows, mut outcome) = (Rows::of(machine.arch), Outcome::default());
    let mut drawer = Drawer::new(
        machine,
        ChaCha8Rng::seed_from_u64(setting("MIRFUZZ_ROW_SEED", 0)),
    );
    let mut untested = rows.opcodes();
    // A generic opcode has no encoding, and its answers test it.
    untested.retain(|opcode| (machine.runs)(opcode) && !opcode.starts_with("G_"));
    for round in 0..ROUNDS {
        let mut instances = Vec::new();
        for &opcode in &untested {
            for _ in 0..setting("MIRFUZZ_ROW_INSTANCES", 1) + round as u64 {
                match drawer.draw(opcode, rows.get(opcode).unwrap()) {
                    Ok(instance) => instances.push(instance),
                    Err(why) => {
                        outcome.fail(opcode, why);
                        break;
                    }
                }
            }
        }
        let (early, late): (Vec<_>, Vec<_>) = instances
            .into_iter()
            .partition(|it| precedes_allocation(&it.opcode));
        for chunk in [&early, &late]
            .into_iter()
            .flat_map(|all| all.chunks(INSTANCES_PER_PROGRAM))
        {
            outcome.run(machine, chunk, &mut drawer.rng);
        }
        untested
            .retain(|&name| !outcome.tested.contains(name) && !outcome.failures.contains_key(name));
    }
    if !untested.is_empty() {
        outcome.fail("never run", untested.join(" "));
    }
    println!(
        "{}: {} rows, {} runs",
        machine.name,
        outcome.tested.len(),
        outcome.runs
    );
    let failures = outcome
        .failures
        .iter()
        .map(|(opcode, why)| format!("{opcode}: {why}"));
    report(&failures.collect::<Vec<_>>())
}

/// A machine, an opcode, and another whose row is wrong for it in one respect.
const WRONG_ROWS: [(&str, &str, &str); 14] = [
    ("aarch64", "SUBSWrr", "ADDSWrr"),
    ("aarch64", "LDPXpost", "LDPXpre"),
    ("aarch64", "CBZW", "CBNZW"),
    ("aarch64", "ORRv16i8", "ORRv8i8"),
    ("thumb2", "t2TSTri", "t2TEQri"),
    ("thumb2", "t2STRBi12", "t2STRHi12"),
    ("arm", "LDRSH", "LDRH"),
    ("riscv64", "ADDW", "ADD"),
    ("riscv64", "BLTU", "BLT"),
    ("riscv32", "MULH", "MULHU"),
    ("i686", "ADD32rm", "SUB32rm"),
    ("x86-64", "CMP32rr", "TEST32rr"),
    ("x86-64", "MOVAPSrr", "VMOVAPSrr"),
    ("x86-64", "SUBSDrr", "ADDSDrr"),
];

fn wrong_rows_are_caught(machine: &Machine) -> Result<(), Failed> {
    let (rows, mut outcome) = (Rows::of(machine.arch), Outcome::default());
    let mut drawer = Drawer::new(machine, ChaCha8Rng::seed_from_u64(0));
    let pairs = WRONG_ROWS.iter().filter(|wrong| wrong.0 == machine.name);
    let mut instances = Vec::new();
    for &(_, opcode, other) in pairs.clone().flat_map(|pair| [pair; 8]) {
        let mut instance = drawer.draw(opcode, rows.get(opcode).unwrap())?;
        let wrong = rows
            .get(other)
            .unwrap()
            .describe(drawer.function(), &instance.inst);
        instance.meaning = wrong.map_err(|_| format!("{other} declines {}", instance.text))?;
        instances.push(instance);
    }
    outcome.run(machine, &instances, &mut drawer.rng);
    let is_caught = |opcode| {
        outcome
            .failures
            .get(opcode)
            .is_some_and(|why| why.contains("of the record"))
    };
    let missed = pairs.filter(|pair| !is_caught(pair.1));
    report(
        &missed
            .map(|(_, opcode, other)| format!("{opcode} passes as {other}"))
            .collect::<Vec<_>>(),
    )
}

pub fn trials() -> Vec<Trial> {
    let both = MACHINES.iter().flat_map(|machine: &'static Machine| {
        let (name, tools) = (
            machine.name,
            [&TOOLS[..], &machine.launcher()[..1]].concat(),
        );
        [
            trial(format!("{name}::every_row_holds"), &tools, || {
                every_row_holds(machine)
            }),
            trial(format!("{name}::wrong_rows_are_caught"), &tools, || {
                wrong_rows_are_caught(machine)
            }),
        ]
    });
    both.collect()
}
