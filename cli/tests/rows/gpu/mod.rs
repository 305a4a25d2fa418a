//! Nothing here runs AMDGPU code. So llc compiles functions whose answers this machine knows, and
//! the rows must give those answers from the MIR after every pass that changes the opcodes.
//!
//! With MIRFUZZ_ROW_INSTANCES above 1, all cases run, and every row must take part in an answer.

mod cases;
mod host;
mod rewrites;
mod wave;

use std::collections::BTreeSet;
use std::process::Command;

use libtest_mimic::{Failed, Trial};
use mirfuzz_ir::{Function, Inst};
use mirfuzz_meaning::rows::{Meaning, Rows};
use mirfuzz_target::{Arch, Processor};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use self::cases::Case;
use self::host::Inputs;
use self::rewrites::Rewrite;
use self::wave::Wave;
use crate::snapshots::each_snapshot;
use crate::{output_of, report, setting, trial};

const SAMPLE: usize = 40;
const WAVES: usize = 4;

#[derive(Default)]
struct Outcome {
    answers: usize,
    tested: BTreeSet<String>,
    failures: Vec<String>,
}

impl Outcome {
    /// Runs the function, and compares the defined bytes of its answer with those of `right`.
    fn compare(
        &mut self,
        wave: Wave,
        meaning_of: &impl Fn(&Function, &Inst) -> Option<Meaning>,
        right: &[Option<u8>],
    ) -> Result<(), String> {
        let mut used = Vec::new();
        let Some(memory) = wave.run(meaning_of, &mut used) else {
            return Ok(());
        };
        let differ =
            |(got, right): (&Option<u8>, &Option<u8>)| got.zip(*right).is_some_and(|(a, b)| a != b);
        if let Some(byte) = memory.iter().zip(right).position(differ) {
            return Err(format!("byte {byte} is wrong after {}", used.join(" ")));
        }
        // A NaN is undefined, so the answer of one thread has to do.
        if memory
            .chunks(host::BUFFER)
            .any(|own| own.iter().all(Option::is_some))
        {
            self.answers += 1;
            self.tested.extend(used.into_iter().map(String::from));
        }
        Ok(())
    }

    fn run_cases(
        &mut self,
        cases: &[&Case],
        meaning_of: impl Fn(&Function, &Inst) -> Option<Meaning>,
    ) -> Result<(), String> {
        let all_inputs = draw_inputs();
        let answers = host::answers(cases, &all_inputs)?;
        for processor in Arch::Amdgpu.description().processors {
            let (mut seen, mut failed) = (BTreeSet::new(), BTreeSet::new());
            let flags = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu", processor.cpu];
            each_snapshot(
                &host::module(cases),
                &flags,
                processor.table(),
                |pass, function| {
                    let number: usize = function.name[1..].parse().unwrap();
                    // Most passes change only flags, register names and copies.
                    let insts = function.blocks.iter().flat_map(|block| &block.insts);
                    let opcodes: BTreeSet<_> = insts.map(|inst| inst.opcode).collect();
                    if failed.contains(&number) || !seen.insert((number, opcodes)) {
                        return;
                    }
                    let result =
                        all_inputs
                            .iter()
                            .zip(&answers[number])
                            .try_for_each(|(inputs, answer)| {
                                self.compare(Wave::new(function, inputs), &meaning_of, answer)
                            });
                    if let Err(why) = result {
                        failed.insert(number);
                        self.failures.push(format!(
                            "{}, {pass}: {why}: {}",
                            processor.cpu, cases[number].body
                        ));
                    }
                },
            )?;
        }
        Ok(())
    }

    fn run_rewrite(&mut self, rewrite: &Rewrite) -> Result<(), String> {
        let file = tempfile::Builder::new().suffix(".mir").tempfile().unwrap();
        std::fs::write(&file, &rewrite.text).unwrap();
        let flags = [
            "-mtriple=amdgcn",
            "-mcpu",
            rewrite.cpu,
            "-run-pass",
            rewrite.pass,
            "-o",
            "-",
        ];
        let rewritten = output_of(Command::new("llc-22").args(flags).arg(file.path()))?;
        let mut processors = Arch::Amdgpu.description().processors.iter();
        let table = processors
            .find(|processor| processor.cpu == rewrite.cpu.replace("gfx12", "gfx11"))
            .map(Processor::table);
        let read = |text: &str| mirfuzz_ir::parse(text, table).unwrap().functions.remove(0);
        let (before, after) = (
            read(&rewrite.text),
            read(&String::from_utf8_lossy(&rewritten)),
        );
        for inputs in &draw_inputs() {
            for (first, second) in [(&before, &after), (&after, &before)] {
                let answer = Wave::new(first, inputs).run(&Meaning::of, &mut Vec::new());
                self.compare(
                    Wave::new(second, inputs),
                    &Meaning::of,
                    &answer.ok_or("it has no answer")?,
                )?;
            }
        }
        Ok(())
    }
}

fn draw_inputs() -> Vec<Inputs> {
    let mut rng = ChaCha8Rng::seed_from_u64(setting("MIRFUZZ_ROW_SEED", 0));
    (0..WAVES).map(|_| Inputs::draw(&mut rng)).collect()
}

fn rows_give_known_answers() -> Result<(), Failed> {
    let (all, is_whole) = (cases::all(), setting("MIRFUZZ_ROW_INSTANCES", 1) > 1);
    let mut rng = ChaCha8Rng::seed_from_u64(setting("MIRFUZZ_ROW_SEED", 0));
    let count = if is_whole { all.len() } else { SAMPLE };
    let cases: Vec<&Case> = all.choose_multiple(&mut rng, count).collect();
    let mut outcome = Outcome::default();
    for chunk in cases.chunks(400) {
        outcome.run_cases(chunk, Meaning::of)?;
    }
    for rewrite in rewrites::all().iter().filter(|_| is_whole) {
        if let Err(why) = outcome.run_rewrite(rewrite) {
            outcome
                .failures
                .push(format!("{}: {why}\n{}", rewrite.pass, rewrite.text));
        }
    }
    let Outcome {
        answers,
        tested,
        mut failures,
    } = outcome;
    println!(
        "amdgpu: {} rows, {count} functions, {answers} answers",
        tested.len()
    );
    let mut untested = Rows::of(Arch::Amdgpu).opcodes();
    untested.retain(|&opcode| !tested.contains(opcode));
    if is_whole && !untested.is_empty() || answers < count {
        failures.push(format!("never run: {}", untested.join(" ")));
    }
    report(&failures)
}

/// An opcode, another whose row is wrong for it, and a piece of the cases that use it.
const WRONG_ROWS: [(&str, &str, &str); 3] = [
    (
        "V_SUB_U32_e32",
        "V_SUBREV_U32_e32",
        "%r = sub i32 %v0, %v1; store",
    ),
    (
        "V_CMP_LT_I64_e64",
        "V_CMP_LT_U64_e64",
        "icmp slt i64 %v0, %v1; %r",
    ),
    (
        "S_AND_SAVEEXEC_B64",
        "S_OR_SAVEEXEC_B64",
        "icmp ne i32 %v0, %v1; br",
    ),
];

fn wrong_rows_are_caught() -> Result<(), Failed> {
    let all = cases::all();
    let first_with = |piece| all.iter().find(|case| case.body.contains(piece)).unwrap();
    let mut outcome = Outcome::default();
    outcome.run_cases(
        &WRONG_ROWS.map(|wrong| first_with(wrong.2)),
        |function, inst| {
            let opcode = function.names.opcode(inst.opcode);
            let other = WRONG_ROWS
                .iter()
                .find(|wrong| wrong.0 == opcode)
                .map_or(opcode, |wrong| wrong.1);
            Rows::of(Arch::Amdgpu)
                .get(other)?
                .describe(function, inst)
                .ok()
        },
    )?;
    let missed = WRONG_ROWS.iter().filter(|wrong| {
        !outcome
            .failures
            .iter()
            .any(|failure| failure.contains(wrong.2))
    });
    report(
        &missed
            .map(|(opcode, other, _)| format!("{opcode} passes as {other}"))
            .collect::<Vec<_>>(),
    )
}

pub fn trials() -> Vec<Trial> {
    let tools = ["llc-22", "lli-22"];
    vec![
        trial(
            "amdgpu::rows_give_known_answers",
            &tools,
            rows_give_known_answers,
        ),
        trial(
            "amdgpu::wrong_rows_are_caught",
            &tools,
            wrong_rows_are_caught,
        ),
    ]
}
