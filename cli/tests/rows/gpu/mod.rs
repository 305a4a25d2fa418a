//! Nothing here runs AMDGPU code. So llc compiles functions whose answers this machine knows, and
//! the rows must give those answers from the MIR after every pass.
//!
//! With MIRFUZZ_ROW_INSTANCES above 1, all cases run, and every row must take part in an answer.

mod cases;
mod host;
mod wave;

use std::collections::{BTreeSet, HashMap};
use std::process::Command;

use libtest_mimic::{Failed, Trial};
use mirfuzz_ir::dump::{Event, History, Splitter};
use mirfuzz_ir::{Function, Inst};
use mirfuzz_meaning::rows::{Meaning, Rows};
use mirfuzz_target::{Arch, Processor};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use self::cases::Case;
use self::host::Inputs;
use self::wave::Wave;
use crate::evaluate::bits_of_bytes;
use crate::{report, setting, trial};

const SAMPLE: usize = 60;
const WAVES: usize = 6;

#[derive(Default)]
struct Outcome {
    answers: usize,
    tested: BTreeSet<String>,
    failures: Vec<String>,
}

/// Calls `each` with the number of a case, a pass, and the function after it.
fn compile(
    processor: &Processor,
    cases: &[&Case],
    mut each: impl FnMut(usize, &str, &Function),
) -> Result<(), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, host::module(cases)).unwrap();
    let mut llc = Command::new("llc-22");
    llc.args([
        "-mtriple=amdgcn-amd-amdhsa",
        "-mcpu",
        processor.cpu,
        "-filetype=null",
        "-print-changed=quiet",
    ]);
    let ran = llc
        .arg(file.path())
        .output()
        .map_err(|error| error.to_string())?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        return Err(said.lines().rev().take(40).collect::<Vec<_>>().join("\n"));
    }
    let (mut splitter, mut histories) = (Splitter::default(), HashMap::new());
    let mut sink = |event: Event| {
        if let Event::Snapshot(snapshot) = event {
            let number: usize = snapshot.function[1..].parse().unwrap();
            let history = histories
                .entry(number)
                .or_insert_with(|| History::new(Some(processor.table())));
            each(
                number,
                &snapshot.banner.title,
                &history.read(&snapshot, false).unwrap(),
            );
        }
    };
    splitter.push(&ran.stderr, &mut sink);
    splitter.finish(&mut sink);
    Ok(())
}

fn run(
    cases: &[&Case],
    meaning_of: impl Fn(&Function, &Inst) -> Option<Meaning>,
) -> Result<Outcome, String> {
    let mut rng = ChaCha8Rng::seed_from_u64(setting("MIRFUZZ_ROW_SEED", 0));
    let all_inputs: Vec<Inputs> = (0..WAVES).map(|_| Inputs::draw(&mut rng)).collect();
    let (answers, mut outcome) = (host::answers(cases, &all_inputs)?, Outcome::default());
    for processor in Arch::Amdgpu.description().processors {
        let size = if processor.cpu.starts_with("gfx9") {
            64
        } else {
            32
        };
        let (mut seen, mut failed) = (BTreeSet::new(), BTreeSet::new());
        compile(processor, cases, |number, pass, function| {
            // Most passes change only flags or register names.
            let insts = function.blocks.iter().flat_map(|block| &block.insts);
            if !seen.insert((number, insts.map(|inst| inst.opcode).collect::<Vec<_>>())) {
                return;
            }
            for (inputs, answer) in all_inputs.iter().zip(&answers[number]) {
                let mut used = Vec::new();
                let Some(memory) = Wave::new(function, inputs, size).run(&meaning_of, &mut used)
                else {
                    continue;
                };
                let answer = bits_of_bytes(answer);
                let wrong = memory
                    .iter()
                    .zip(&answer)
                    .position(|(got, right)| got.is_some() && got != right);
                match wrong {
                    Some(bit) if failed.insert(number) => outcome.failures.push(format!(
                        "{} after {pass}, byte {}: {} ({})",
                        processor.cpu,
                        bit / 8,
                        used.join(" "),
                        cases[number].body
                    )),
                    // A NaN is undefined, so one thread's answer has to do.
                    None if memory
                        .chunks(8 * host::BUFFER)
                        .any(|own| own.iter().all(Option::is_some)) =>
                    {
                        outcome.answers += 1;
                        outcome.tested.extend(used.into_iter().map(String::from));
                    }
                    _ => {}
                }
            }
        })?;
    }
    Ok(outcome)
}

fn rows_give_known_answers() -> Result<(), Failed> {
    let (all, is_whole) = (cases::all(), setting("MIRFUZZ_ROW_INSTANCES", 1) > 1);
    let mut rng = ChaCha8Rng::seed_from_u64(setting("MIRFUZZ_ROW_SEED", 0));
    let cases: Vec<&Case> = all
        .choose_multiple(&mut rng, if is_whole { all.len() } else { SAMPLE })
        .collect();
    let mut total = Outcome::default();
    for chunk in cases.chunks(400) {
        let outcome = run(chunk, Meaning::of)?;
        total.answers += outcome.answers;
        total.tested.extend(outcome.tested);
        total.failures.extend(outcome.failures);
    }
    println!(
        "amdgpu: {} rows, {} functions, {} answers",
        total.tested.len(),
        cases.len(),
        total.answers
    );
    let mut untested = Rows::of(Arch::Amdgpu).opcodes();
    untested.retain(|&opcode| !total.tested.contains(opcode));
    if is_whole && !untested.is_empty() || total.answers < cases.len() {
        total
            .failures
            .push(format!("never run: {}", untested.join(" ")));
    }
    report(&total.failures)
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
    let outcome = run(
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
