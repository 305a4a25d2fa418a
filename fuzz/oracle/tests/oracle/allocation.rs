//! The coalescer, the allocator and the rewriter under every oracle.

use std::path::Path;

use mirfuzz_generate::{Config, Feature, Weights, seeded};
use mirfuzz_ir::{Module, Stage};
use mirfuzz_oracle::{Checks, Judgement, Reason, Verdict, judge_one};
use mirfuzz_passes::Counters;
use mirfuzz_subject::{BuiltIn, Machine, Passes, Setup};
use mirfuzz_target::Arch;

const PASSES: [&str; 4] = [
    "register-coalescer",
    "rename-independent-subregs",
    "greedy",
    "virtregrewriter",
];
const CASES: u64 = 400;

fn judge(arch: Arch, passes: &[&str], fault: Option<&str>, case: &Module) -> Judgement {
    let subject = BuiltIn::with_faults(fault).unwrap();
    let setup = Setup::new(subject, Machine::for_arch(arch), Passes::list(passes));
    judge_one(&setup, case, &Checks::default()).unwrap()
}

/// Cases that are short of registers, and have no bundle that the allocator did not make.
fn crowded_cases(arch: Arch) -> impl Iterator<Item = Module> {
    let mut config = Config::new(arch, Stage::PreRa);
    config.weights.set(Feature::Call, Weights::ALWAYS);
    config.weights.set(Feature::CopyBundle, 0);
    (0..CASES).map(move |number| seeded(&config, 1, number).function.into())
}

#[test]
fn generated_cases_pass_and_reach_every_transformation() {
    for arch in [Arch::Amdgpu, Arch::Thumb2] {
        let mut counters = Counters::default();
        for case in crowded_cases(arch) {
            let judgement = judge(arch, &PASSES, None, &case);
            let verdict = judgement.verdict;
            let refused = matches!(verdict, Verdict::Inconclusive(Reason::Rejected(_)));
            assert!(verdict.failure().is_none() && !refused, "{verdict}\n{case}");
            counters.add(&judgement.counters.unwrap());
        }
        for (counter, tally) in counters.iter() {
            assert!(tally.fired > 0, "no {} on {}", counter.name(), arch.name());
        }
    }
}

#[test]
fn each_fault_is_caught_in_its_pass() {
    let faults = [
        "undef-copy-erased",
        "rename-keeps-partial-read",
        "spill-skips-reload",
        "kill-bundle-kept",
    ];
    for (fault, pass) in faults.into_iter().zip(PASSES) {
        let blamed = crowded_cases(Arch::Amdgpu).find_map(|case| {
            let verdict = judge(Arch::Amdgpu, &PASSES, Some(fault), &case).verdict;
            Some(verdict.failure()?.signature.pass.to_string())
        });
        assert_eq!(blamed.as_deref(), Some(pass), "{fault}");
    }
}

#[test]
#[ignore = "needs MIRFUZZ_CORPUS, the llvm/test folder of LLVM 15 or later"]
fn upstream_tests_pass_and_show_the_fault() {
    let corpus = std::env::var_os("MIRFUZZ_CORPUS").expect("MIRFUZZ_CORPUS is set");
    let failures = |name: &str, passes: &[&str], fault| -> Vec<String> {
        let text =
            std::fs::read_to_string(Path::new(&corpus).join("CodeGen/AMDGPU").join(name)).unwrap();
        let module = mirfuzz_ir::parse(&text, Some(Arch::Amdgpu.target())).unwrap();
        let judgements = module
            .functions
            .into_iter()
            .map(|function| judge(Arch::Amdgpu, passes, fault, &function.into()));
        let unfinished = judgements.filter(|judgement| judgement.output.is_none());
        unfinished
            .map(|judgement| judgement.verdict.to_string())
            .collect()
    };
    let none: [&str; 0] = [];
    let (coalescer, allocator) = (&PASSES[..1], &PASSES[2..]);
    assert_eq!(
        failures("undef-subreg-use-after-coalesce.mir", coalescer, None),
        none
    );
    assert_eq!(failures("splitkit-copy-bundle.mir", allocator, None), none);
    assert_eq!(
        failures("coalesce-liveout-undef-copy.mir", coalescer, None),
        none
    );
    assert_eq!(
        failures(
            "coalesce-liveout-undef-copy.mir",
            coalescer,
            Some("undef-copy-erased")
        ),
        ["invalid in register-coalescer: stale-live-range"]
    );
}
