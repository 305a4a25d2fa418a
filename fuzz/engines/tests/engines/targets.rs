//! The fuzz targets, on seeded bytes.

use mirfuzz_engines::{self as engines, FuzzTarget, Input, MUTATE_MIR, PARSE, PIPELINE, TARGETS};
use mirfuzz_oracle::judge;
use mirfuzz_subject::{BuiltIn, Choice, Setup};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

/// Of all lengths, from none to more than the generator takes.
fn inputs(count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    (0..count).map(move |number| {
        let mut bytes = vec![0; number * number % 701];
        random.fill_bytes(&mut bytes);
        bytes
    })
}

#[track_caller]
fn assert_clean(target: &FuzzTarget, bytes: &[u8]) {
    match target.check(bytes, &BuiltIn::sound()) {
        Ok(is_case) => assert!(is_case, "{}", String::from_utf8_lossy(bytes)),
        Err(crash) => panic!("{}: {crash}", target.name),
    }
}

#[test]
fn every_target_is_clean_without_a_fault() {
    for target in TARGETS.into_iter().filter(|target| !target.needs_llvm()) {
        inputs(30).for_each(|bytes| assert_clean(target, &bytes));
    }
}

#[test]
fn a_crash_shows_mir_pass_and_rule_and_its_case_replays() {
    let subject = BuiltIn::with_faults(["fold-keeps-kill"]).unwrap();
    let found =
        inputs(5000).find_map(|bytes| Some((PIPELINE.check(&bytes, &subject).err()?, bytes)));
    let (crash, bytes) = found.expect("the fault is found");
    let report = crash.to_string();
    for wanted in ["# RUN: llc", "body:", "si-fold-operands", "read-after-kill"] {
        assert!(report.contains(wanted), "no {wanted} in {report}");
    }

    let text = PIPELINE.case(&bytes, &subject).unwrap().to_string();
    let setup = Setup::of_file(&text, &Choice::default()).unwrap().remove(0);
    let verdicts = judge(
        &setup,
        &[mirfuzz_ir::parse(&text, setup.machine.target()).unwrap()],
    )
    .unwrap();
    assert_eq!(
        verdicts[0]
            .failure()
            .map(|failure| failure.signature.to_string()),
        Some(crash.title)
    );
    assert_clean(&PIPELINE, &bytes);
}

#[test]
fn the_custom_mutators_write_cases_that_fit() {
    let (mut data, mut size, mut earlier) = (vec![0; 4096], 0, Vec::new());
    let (mut changes, mut crossings) = (0, 0);
    for seed in 1..100 {
        let before = data[..size].to_vec();
        size = engines::mutate(&mut data, size, 4096, seed);
        assert!(data.starts_with(b"# RUN: llc"));
        assert_clean(&MUTATE_MIR, &data[..size]);
        changes += usize::from(before != data[..size]);

        let mut crossed = vec![0; 8192];
        let length = engines::cross_over(&data[..size], &earlier, &mut crossed, seed);
        if length > 0 {
            assert_clean(&MUTATE_MIR, &crossed[..length]);
            crossings += 1;
        }
        earlier = before;
    }
    assert!(
        changes > 90 && crossings > 30,
        "{changes} changes, {crossings} crossings"
    );
}

#[test]
fn damaged_text_is_no_crash() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    for bytes in inputs(200) {
        let mut text = PIPELINE
            .case(&bytes, &BuiltIn::sound())
            .unwrap()
            .to_string()
            .into_bytes();
        let [from, to] = [(); 2].map(|()| random.next_u32() as usize % text.len());
        text[to] = text[from];
        assert_clean(&PARSE, &text);
        assert_clean(&PARSE, &text[..from]);
    }
}

#[test]
fn ill_formed_text_is_no_case_for_the_passes() {
    let text = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=register-coalescer %s\n---\nname: f\n\
                tracksRegLiveness: true\nbody: |\n  bb.0:\n    S_ENDPGM 0, implicit %0:vgpr_32\n...\n";
    assert!(
        !MUTATE_MIR
            .check(text.as_bytes(), &BuiltIn::sound())
            .unwrap()
    );
    assert_clean(
        &MUTATE_MIR,
        text.replace("implicit", "implicit undef").as_bytes(),
    );
}

#[test]
fn an_input_is_shown_as_mir() {
    let mut bytes = arbitrary::Unstructured::new(b"any bytes at all");
    let input: Input<{ FuzzTarget::position("regalloc") }> = bytes.arbitrary().unwrap();
    let shown = format!("{input:?}");
    assert!(
        shown.starts_with("# RUN: llc") && shown.contains("virtregrewriter -"),
        "{shown}"
    );
}

#[test]
fn both_engines_have_every_target() {
    let fuzz = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for target in TARGETS {
        assert!(std::ptr::eq(
            FuzzTarget::named(&format!("afl-{}", target.name)).unwrap(),
            target
        ));
        for file in [
            format!("fuzz_targets/{}.rs", target.name),
            format!("afl/src/bin/afl-{}.rs", target.name),
        ] {
            let source = std::fs::read_to_string(fuzz.join(&file)).unwrap();
            assert!(source.contains(&format!("\"{}\"", target.name)), "{file}");
        }
    }
}
