//! The built-in pipeline on generated cases, under every oracle.

use std::path::PathBuf;

use mirfuzz_generate::{Config, seeded};
use mirfuzz_ir::{Function, InstRef, Stage};
use mirfuzz_oracle::{self as oracle, Checks, Judgement, Reason, Verdict};
use mirfuzz_passes::{Counter, Counters, Driver, Error, Fault, Faults, PASSES, pipeline};
use mirfuzz_subject::{BuiltIn, Machine, Passes, Setup};
use mirfuzz_target::Arch;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

/// The stages take turns, up to `latest`.
fn judgements(arch: Arch, fault: Option<Fault>, latest: Stage) -> impl Iterator<Item = Judgement> {
    let stages = Stage::ALL.into_iter().filter(move |&stage| stage <= latest);
    stages.cycle().zip(0..).map(move |(stage, number)| {
        let subject = BuiltIn::with_faults(fault.map(Fault::name)).unwrap();
        let passes = Passes::list(pipeline(arch, stage).iter().map(|pass| pass.name));
        let setup = Setup::new(subject, Machine::for_arch(arch), passes);
        let config = Config {
            lowered: false,
            ..Config::new(arch, stage)
        };
        let case = seeded(&config, 1, number).function.into();
        oracle::judge_one(&setup, &case, &Checks::default()).unwrap()
    })
}

#[test]
fn without_faults_nothing_fails_and_every_transformation_fires() {
    let mut counters = Counters::default();
    for arch in [Arch::Amdgpu, Arch::Thumb2] {
        for (number, judgement) in judgements(arch, None, Stage::PostRa).take(450).enumerate() {
            let verdict = &judgement.verdict;
            let is_wrong = matches!(
                verdict,
                Verdict::Fail(_) | Verdict::Inconclusive(Reason::Rejected(_))
            );
            assert!(!is_wrong, "{arch:?}, case {number}: {verdict}");
            counters.add(&judgement.counters.unwrap());
        }
    }
    for &counter in Counter::ALL {
        assert!(
            counters.get(counter).fired > 0,
            "{} never fires",
            counter.name()
        );
    }
}

#[test]
fn every_fault_is_found_and_blamed_on_its_pass() {
    for &fault in Fault::ALL {
        let mut cases = judgements(fault.arch(), Some(fault), fault.pass().info().stage).take(3000);
        let blamed = cases.find_map(|case| Some(case.verdict.failure()?.signature.pass.clone()));
        assert_eq!(
            blamed.as_deref(),
            Some(fault.pass().name),
            "{}",
            fault.name()
        );
    }
}

#[test]
fn every_pass_has_a_fault() {
    for pass in PASSES {
        assert!(
            Fault::ALL.iter().any(|fault| fault.pass() == pass),
            "{pass:?}"
        );
    }
}

/// Breaks a few instructions in ways that the reader lets through.
fn damage(function: &mut Function, random: &mut ChaCha8Rng) {
    let mut below = |bound: usize| random.next_u32() as usize % bound;
    let places: Vec<InstRef> = function.located_insts().map(|(at, _)| at).collect();
    for _ in 0..4 {
        let donor = function[places[below(places.len())]].clone();
        let inst = &mut function[places[below(places.len())]];
        if inst.operands.is_empty() || donor.operands.is_empty() {
            continue;
        }
        let index = below(inst.operands.len());
        match below(4) {
            0 => inst.opcode = donor.opcode,
            1 => inst.operands.truncate(index),
            2 => inst.operands[index] = donor.operands[below(donor.operands.len())].clone(),
            _ => inst.operands.rotate_left(index),
        }
    }
}

#[test]
fn ill_formed_input_ends_without_a_panic_or_a_hang() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for arch in [Arch::Amdgpu, Arch::Thumb2] {
        for (stage, number) in Stage::ALL.into_iter().cycle().zip(0..900) {
            let config = Config {
                lowered: false,
                ..Config::new(arch, stage)
            };
            let mut function = seeded(&config, 2, number).function;
            damage(&mut function, &mut random);
            let mut driver = Driver::new(&function, Faults::NONE).unwrap();
            let end = pipeline(arch, stage)
                .iter()
                .try_for_each(|pass| driver.run(pass, &mut function));
            assert_ne!(end, Err(Error::OutOfFuel), "{arch:?}, case {number}");
        }
    }
}

#[test]
#[ignore = "needs MIRFUZZ_CORPUS, the llvm/test folder of LLVM 16 or later"]
fn the_upstream_test_of_copy_folding_fails_only_with_its_fault() {
    let corpus = PathBuf::from(std::env::var_os("MIRFUZZ_CORPUS").expect("MIRFUZZ_CORPUS is set"));
    let text =
        std::fs::read_to_string(corpus.join("CodeGen/AMDGPU/si-fold-copy-kills.mir")).unwrap();
    let module = mirfuzz_ir::parse(&text, Some(Arch::Amdgpu.target())).unwrap();
    let verdict = |fault: &str| {
        let (subject, passes) = (
            BuiltIn::with_faults([fault]).unwrap(),
            Passes::list(["si-fold-operands"]),
        );
        let setup = Setup::new(subject, Machine::for_arch(Arch::Amdgpu), passes);
        oracle::judge_one(&setup, &module, &Checks::default())
            .unwrap()
            .verdict
    };
    assert_eq!(
        verdict("fold-keeps-kill").to_string(),
        "invalid in si-fold-operands: read-after-kill"
    );
    assert!(verdict("none").is_right());
}
