use arbitrary::Unstructured;
use mirfuzz_ir::{Function, Stage, op};
use mirfuzz_meaning::{self as meaning, Equivalence, Judges};
use mirfuzz_target::Arch;
use mirfuzz_verify as verify;
use mirfuzz_verify::contract::unusual::occurrences;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::{Case, Config, Feature, Weights, generate, seeded};

fn configs() -> impl Iterator<Item = Config> {
    Arch::ALL
        .into_iter()
        .flat_map(|arch| Stage::ALL.map(|stage| Config::new(arch, stage)))
}

fn cases(config: &Config, count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(|number| seeded(config, 1, number))
}

fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

fn from_bytes(config: &Config, bytes: &[u8]) -> Function {
    generate(config, &mut Unstructured::new(bytes)).function
}

#[track_caller]
fn assert_well_formed(config: &Config, function: &Function) {
    let options = verify::Options {
        release: Some(config.release),
        ..verify::Options::STRICT
    };
    let report = verify::verify(function, &options);
    assert!(report.is_clean(), "{}\n{function}", report.render(function));
    assert_eq!(function.stage(), config.stage, "{function}");
}

#[test]
fn cases_are_well_formed_large_enough_and_have_every_feature() {
    const COUNT: usize = 500;
    for config in configs() {
        let cases: Vec<_> = cases(&config, COUNT as u64).collect();
        cases
            .iter()
            .for_each(|case| assert_well_formed(&config, &case.function));
        let large = cases
            .iter()
            .filter(|case| case.function.inst_count() >= 30)
            .count();
        assert!(large > COUNT / 2, "{config:?}");
        for &feature in Feature::ALL {
            let count = cases
                .iter()
                .filter(|case| case.features.contains(feature))
                .count();
            let expected =
                if feature.applies(config.arch, config.stage) && config.weights.get(feature) > 0 {
                    COUNT / 20..COUNT + 1
                } else {
                    0..1
                };
            assert!(
                expected.contains(&count),
                "{feature:?} is in {count} cases of {config:?}"
            );
        }
    }
}

#[test]
fn cases_are_well_formed_at_the_extremes_of_every_setting() {
    let mut everything = Weights::default();
    let mut nothing = Weights::default();
    for &feature in Feature::ALL {
        everything.set(feature, Weights::ALWAYS);
        nothing.set(feature, 0);
    }
    for usual in configs() {
        for (config, count) in [
            (
                Config {
                    weights: everything.clone(),
                    lowered: false,
                    ..usual.clone()
                },
                50,
            ),
            (
                Config {
                    weights: nothing.clone(),
                    ..usual.clone()
                },
                20,
            ),
            (
                Config {
                    release: 10,
                    ..usual.clone()
                },
                20,
            ),
            (
                Config {
                    size: 1,
                    ..usual.clone()
                },
                20,
            ),
            (
                Config {
                    size: 1000,
                    ..usual
                },
                2,
            ),
        ] {
            cases(&config, count).for_each(|case| assert_well_formed(&config, &case.function));
        }
    }
}

#[test]
fn any_bytes_give_a_well_formed_case() {
    for config in configs() {
        let repeated = (0..=255).step_by(5).map(|byte| vec![byte; 600]);
        let short = (0..50).map(|seed| random_bytes(seed, seed as usize * 4));
        for bytes in repeated.chain(short) {
            assert_well_formed(&config, &from_bytes(&config, &bytes));
        }
    }
}

#[test]
fn a_changed_byte_keeps_most_of_the_case() {
    let config = Config::new(Arch::Amdgpu, Stage::PreRa);
    let opcodes = |bytes: &[u8]| {
        from_bytes(&config, bytes)
            .insts()
            .map(|inst| inst.opcode)
            .collect::<Vec<_>>()
    };
    let mut similarity = 0.0;
    for seed in 0..100 {
        let mut bytes = random_bytes(seed, 1000);
        let before = opcodes(&bytes);
        bytes[80 + seed as usize] ^= 0x80;
        let after = opcodes(&bytes);
        let edits = similar::capture_diff_slices(similar::Algorithm::Myers, &before, &after);
        similarity += similar::get_diff_ratio(&edits, before.len(), after.len());
    }
    assert!(similarity > 80.0, "{similarity}% alike");
}

#[test]
fn a_case_depends_on_its_seed_and_number() {
    let config = Config::new(Arch::Thumb2, Stage::Ssa);
    let blocks = |seed, number| seeded(&config, seed, number).function.blocks;
    assert_eq!(blocks(3, 4), blocks(3, 4));
    assert_ne!(blocks(3, 4), blocks(3, 5));
    assert_ne!(blocks(3, 4), blocks(4, 4));
}

#[test]
fn a_weight_of_zero_removes_a_trigger() {
    use Feature::*;
    let triggers = [
        SelfCopy,
        LaneShuffle,
        UndefCopy,
        UndefRead,
        CopyBundle,
        Unreachable,
        WideTuple,
        Divergence,
        Loop,
        Call,
        Pressure,
        DebugValue,
        KillFlags,
        Bundle,
        ItBlock,
        Predication,
        EarlyClobber,
        FixedReg,
    ];
    for mut config in configs().filter(|config| matches!(config.arch, Arch::Amdgpu | Arch::Thumb2))
    {
        triggers
            .iter()
            .for_each(|&feature| config.weights.set(feature, 0));
        for case in cases(&config, 200) {
            let left = case.features & triggers.into_iter().collect();
            assert!(left.is_empty(), "{left:?} in\n{}", case.function);
        }
    }
}

#[test]
fn the_interpreter_sees_defined_values_in_nearly_all_cases() {
    let options = meaning::Options {
        judges: Judges::Interpreter,
        ..meaning::Options::default()
    };
    for config in configs() {
        let agrees = |case: &Case| {
            meaning::compare(&case.function, &case.function, &options) == Equivalence::Agreed
        };
        let agreed = cases(&config, 100).filter(agrees).count();
        assert!(agreed >= 99, "{agreed} of 100 for {config:?}");
    }
}

#[test]
fn every_opcode_with_a_meaning_is_emitted() {
    let made_by_passes = [
        op::S_AND_B64_term,
        op::S_OR_B64_term,
        op::S_AND_SAVEEXEC_B64_term,
    ];
    let ranges = [
        (Arch::Amdgpu, op::S_MOV_B32, op::tMOVr),
        (Arch::Thumb2, op::tMOVr, op::VLDMDIA),
    ];
    for (arch, first, end) in ranges {
        let mut missing: Vec<_> = (0..end.index() - first.index())
            .map(|step| first + step)
            .collect();
        missing.retain(|opcode| !made_by_passes.contains(opcode));
        for config in configs().filter(|config| config.arch == arch) {
            for case in cases(&config, 500) {
                missing.retain(|&opcode| case.function.insts().all(|inst| inst.opcode != opcode));
            }
        }
        let names = Function::new("", Some(arch.target())).names;
        assert_eq!(
            missing
                .iter()
                .map(|&opcode| names.opcode(opcode))
                .collect::<Vec<_>>(),
            [""; 0]
        );
    }
}

#[test]
fn usual_cases_are_well_formed_and_about_as_large() {
    for pass in [
        "peephole-opt",
        "register-coalescer",
        "regallocfast",
        "machine-cp",
        "thumb2-it",
    ] {
        let row = mirfuzz_target::passes::info(pass);
        for arch in Arch::ALL
            .into_iter()
            .filter(|&arch| row.runs_on(Some(arch)))
        {
            let config = Config::new(arch, row.stage);
            let (mut size, mut free_size, mut unusual) = (0, 0, 0);
            for number in 0..60 {
                let function = crate::seeded_usual(&config, Some(pass), 1, number).function;
                assert_eq!(occurrences(&function, Some(pass)), [], "{function}");
                assert!(
                    verify::broken_rules(&function, &verify::Options::STRICT).is_empty(),
                    "{function}"
                );
                let free = seeded(&config, 1, number).function;
                unusual += occurrences(&free, Some(pass)).len();
                size += function.inst_count();
                free_size += free.inst_count();
            }
            assert!(
                unusual > 0 && 4 * size > 3 * free_size,
                "{pass} on {arch:?}: {size} of {free_size}"
            );
        }
    }
}

#[test]
fn each_object_with_a_lifetime_has_an_alloca() {
    for arch in Arch::ALL {
        let mut config = Config::new(arch, Stage::Ssa);
        config.weights.set(Feature::Lifetime, Weights::ALWAYS);
        let marked = cases(&config, 100).filter(|case| case.features.contains(Feature::Lifetime));
        let functions: Vec<_> = marked.map(|case| case.function).collect();
        assert!(functions.len() > 30, "{config:?}");
        for function in functions {
            assert_well_formed(&config, &function);
            let objects = function.stack.len();
            let ir = crate::module_of(vec![function]).ir.unwrap();
            assert_eq!(ir.matches(" = alloca ").count(), objects);
        }
    }
}
