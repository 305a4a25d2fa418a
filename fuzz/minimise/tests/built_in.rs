//! The oracle and the minimiser on the built-in passes.

use std::ops::ControlFlow;

use mirfuzz_ir::Module;
use mirfuzz_minimise::{self as minimise, Goal, Input, Minimised, Options};
use mirfuzz_oracle::{self as oracle, Verdict};
use mirfuzz_subject::{BuiltIn, Choice, Error, Machine, Passes, Setup, SharedSubject};
use mirfuzz_target::Arch;

/// `si-fold-operands` makes the second copy read `%0`, past its kill.
const CHAIN: &str = "---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $sgpr0_sgpr1, $vgpr0
    %0:sreg_64 = COPY $sgpr0_sgpr1
    %5:vgpr_32 = COPY $vgpr0
    %6:vgpr_32 = V_XOR_B32_e32 %5, %5, implicit $exec
    %1:sreg_32 = COPY %0.sub0
    %2:sreg_32 = COPY killed %0.sub1
    %3:vgpr_32 = COPY %1
    S_ENDPGM 0, implicit %2, implicit %3, implicit %6
...
";

fn parse(text: &str) -> Module {
    mirfuzz_ir::parse(text, Some(Arch::Amdgpu.target())).unwrap()
}

fn setup(faults: &[&str], passes: &[&str]) -> Setup {
    Setup::new(
        BuiltIn::with_faults(faults).unwrap(),
        Machine::for_arch(Arch::Amdgpu),
        Passes::list(passes),
    )
}

fn faulty() -> Setup {
    setup(
        &["fold-keeps-kill"],
        &["dead-mi-elimination", "si-fold-operands", "processimpdefs"],
    )
}

fn verdict(setup: &Setup, text: &str) -> Verdict {
    oracle::judge(setup, &[parse(text)]).unwrap().remove(0)
}

fn minimise(setup: &Setup, goal: Goal) -> Result<Minimised, minimise::Error> {
    let options = Options {
        goal,
        ..Options::default()
    };
    minimise::minimise(setup, Input::Mir(parse(CHAIN)), &options, &mut |_| {
        ControlFlow::Continue(())
    })
}

#[test]
fn the_first_pass_that_breaks_is_named() {
    let verdict = verdict(&faulty(), CHAIN);
    let failure = verdict.failure().unwrap();
    assert_eq!(
        (failure.signature.kind.name(), &*failure.signature.pass),
        ("invalid", "si-fold-operands")
    );
    assert_ne!(failure.before, failure.after);
    assert!(matches!(
        self::verdict(&faulty().with_subject(BuiltIn::sound()), CHAIN),
        Verdict::Unchanged | Verdict::Proved | Verdict::Agreed
    ));
}

#[test]
fn invalid_input_and_unknown_passes_blame_no_pass() {
    let invalid = CHAIN.replace("implicit %2", "implicit %0");
    assert!(
        verdict(&faulty(), &invalid)
            .to_string()
            .starts_with("inconclusive (input-rejected")
    );
    assert!(matches!(
        oracle::judge(&setup(&[], &["nothing"]), &[]),
        Err(Error::UnknownPass(_))
    ));
}

#[test]
fn a_minimised_case_has_one_pass_and_replays_from_its_text() {
    let small = minimise(&faulty(), Goal::FirstFailure).unwrap();
    assert_eq!(small.setup.passes, Passes::list(["si-fold-operands"]));
    let text = small.module.to_string();
    assert!(!text.contains("V_XOR"), "{text}");
    let setup = Setup::of_file(&text, &Choice::default()).unwrap().remove(0);
    assert_eq!(
        verdict(&setup, &text).to_string(),
        verdict(&faulty(), CHAIN).to_string()
    );
}

#[test]
fn a_text_can_be_the_goal() {
    let setup = setup(&[], &["dead-mi-elimination"]);
    let small = minimise(&setup, Goal::Text("V_XOR".to_owned()))
        .unwrap()
        .module;
    assert!(
        small.to_string().contains("V_XOR") && small.functions[0].inst_count() <= 3,
        "{small}"
    );
    assert!(matches!(
        minimise(&setup, Goal::Text("name".to_owned())),
        Err(minimise::Error::EmptyIsInteresting)
    ));
    assert!(matches!(
        minimise(&setup, Goal::Text("absent".to_owned())),
        Err(minimise::Error::NotInteresting(_))
    ));
    assert!(matches!(
        minimise(&setup, Goal::FirstFailure),
        Err(minimise::Error::NotInteresting(_))
    ));
}

#[test]
fn an_input_that_the_baseline_fails_on_too_is_refused() {
    let with_baseline = |baseline: SharedSubject| {
        let options = Options {
            must_pass: vec![baseline],
            ..Options::default()
        };
        minimise::minimise(&faulty(), Input::Mir(parse(CHAIN)), &options, &mut |_| {
            ControlFlow::Continue(())
        })
    };
    let small = with_baseline(BuiltIn::sound()).unwrap().module;
    assert!(!small.to_string().contains("V_XOR"));
    let refusal = with_baseline(faulty().subject).unwrap_err().to_string();
    assert!(refusal.contains("the baseline"), "{refusal}");
}
