//! The built-in pipeline on generated cases, under every oracle.

use mirfuzz_harness::generate::{Config, seeded};
use mirfuzz_harness::oracle::{self, Checks, Judgement, Reason, Verdict};
use mirfuzz_harness::subject::{Machine, Passes, Setup, Subject};
use mirfuzz_ir::{Arch, Stage};
use mirfuzz_passes::{Counters, Fault, PASSES, pipeline};

/// The stages take turns, up to `latest`.
fn judgements(arch: Arch, fault: Option<Fault>, latest: Stage) -> impl Iterator<Item = Judgement> {
    let stages = Stage::ALL.into_iter().filter(move |&stage| stage <= latest);
    stages.cycle().zip(0..).map(move |(stage, number)| {
        let subject = Subject::with_faults(fault.map(Fault::name)).unwrap();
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
    for &counter in mirfuzz_passes::Counter::ALL {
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
        let mut cases = judgements(fault.arch(), Some(fault), fault.pass().stage).take(3000);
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
