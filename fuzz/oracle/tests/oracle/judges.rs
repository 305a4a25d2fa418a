//! The two judges of meaning check each other on generated cases.
//!
//! `MIRFUZZ_CASES` sets the number of cases for each target and stage; `--nocapture` shows the counts.

use std::collections::BTreeMap;

use mirfuzz_generate::{Config, seeded};
use mirfuzz_ir::{Function, RegFlags, Stage};
use mirfuzz_meaning::{Equivalence, Judges, Options, compare};
use mirfuzz_passes::{Driver, Faults, pipeline};
use mirfuzz_target::Arch;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

const DAMAGES_PER_CASE: usize = 6;

/// How often the validator and the interpreter gave each pair of verdicts.
type Counts = BTreeMap<[&'static str; 2], usize>;

fn cross_check(before: &Function, after: &Function, counts: &mut Counts) {
    let [validator, interpreter] = [Judges::Validator, Judges::Interpreter].map(|judges| {
        compare(
            before,
            after,
            &Options {
                judges,
                ..Options::default()
            },
        )
    });
    if let (Equivalence::Proved, Equivalence::Differs(witness)) = (&validator, &interpreter) {
        panic!("a proof is refuted:\n{before}\n{after}\n{witness}");
    }
    *counts
        .entry([validator.name(), interpreter.name()])
        .or_default() += 1;
}

/// One small change, which may or may not be harmless.
fn damaged(function: &Function, random: &mut ChaCha8Rng) -> Option<Function> {
    let mut pick = |count: usize| random.next_u32() as usize % count.max(1);
    let (at, inst) = function.located_insts().nth(pick(function.inst_count()))?;
    let (_, other) = function.located_insts().nth(pick(function.inst_count()))?;
    let (index, mut result) = (pick(inst.operands.len()), function.clone());
    let insts = &mut result.blocks[at.block].insts;
    match pick(5) {
        0 => drop(insts.remove(at.index)),
        1 => insts.swap(at.index, at.index.checked_sub(1)?),
        2 => insts[at.index].reg_mut(index)?.flags ^= RegFlags::UNDEF,
        3 => {
            let operand = insts[at.index].reg_mut(index)?;
            operand.flags ^= if operand.is_def() {
                RegFlags::DEAD
            } else {
                RegFlags::KILLED
            };
        }
        _ => {
            let model = other.reg(index).filter(|_| other.opcode == inst.opcode)?;
            *insts[at.index].reg_mut(index)? = *model;
        }
    }
    Some(result)
}

fn through_the_passes(
    arch: Arch,
    stage: Stage,
    mut function: Function,
    faults: Faults,
    counts: &mut Counts,
) {
    let Ok(mut driver) = Driver::new(&function, faults) else {
        return;
    };
    for pass in pipeline(arch, stage) {
        let before = function.clone();
        if driver.run(pass, &mut function).is_err() {
            return;
        }
        if function != before {
            cross_check(&before, &function, counts);
        }
    }
}

#[test]
fn the_interpreter_never_refutes_a_proof() {
    let cases = std::env::var("MIRFUZZ_CASES").map_or(20, |count| count.parse().unwrap());
    for arch in Arch::ALL {
        let mut counts = Counts::new();
        for stage in Stage::ALL {
            let config = Config::new(arch, stage);
            for number in 0..cases {
                let function = seeded(&config, 0, number).function;
                let mut random = ChaCha8Rng::seed_from_u64(number);
                for after in (0..DAMAGES_PER_CASE).filter_map(|_| damaged(&function, &mut random)) {
                    cross_check(&function, &after, &mut counts);
                }
                let faults = if number % 2 == 0 {
                    Faults::NONE
                } else {
                    Faults::all()
                };
                through_the_passes(arch, stage, function, faults, &mut counts);
            }
        }
        println!("{}: {counts:?}", arch.name());
        assert!(counts.contains_key(&["proved", "agreed"]), "{counts:?}");
        assert!(
            counts
                .keys()
                .any(|[_, interpreter]| *interpreter == "differs"),
            "{counts:?}"
        );
    }
}
