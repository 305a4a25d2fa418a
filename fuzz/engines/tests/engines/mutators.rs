//! Each mutator applies, keeps cases well-formed without help from the verifier, and is repeatable.

use mirfuzz_generate::mutate::{self, MUTATORS, Options};
use mirfuzz_ir::Module;
use mirfuzz_meaning as meaning;

use crate::{assert_well_formed, functions};

fn only(name: &str) -> Options {
    let position = MUTATORS
        .iter()
        .position(|row| row.name == name)
        .expect("the mutator exists");
    Options {
        mutators: &MUTATORS[position..=position],
        ..Options::default()
    }
}

#[test]
fn every_mutator_applies_and_seldom_breaks_a_rule() {
    let parents: Vec<Module> = functions(6).map(Module::from).collect();
    for row in MUTATORS {
        let (mut applied, mut dropped) = (0, Vec::new());
        for (parent, number) in parents.iter().zip(0..) {
            let Some(mutant) = mutate::seeded(parent, &only(row.name), 1, number) else {
                continue;
            };
            assert_ne!(mutant.module, *parent);
            assert_well_formed(&mutant.module.functions[0], || {
                format!("{parent}\nafter {}:", row.name)
            });
            applied += mutant.applied.len();
            dropped.extend(mutant.dropped);
        }
        assert!(applied > 0, "{} never applies", row.name);
        assert!(dropped.len() * 20 <= applied, "of {applied}: {dropped:?}");
    }
}

#[test]
fn copies_and_true_flags_keep_the_meaning() {
    for (parent, number) in functions(4).zip(0..) {
        for name in [
            "through-copy",
            "through-tuple",
            "split-copy",
            "set-kills",
            "clear-kills",
            "bundle",
        ] {
            let Some(mutant) = mutate::seeded(&parent.clone().into(), &only(name), 1, number)
            else {
                continue;
            };
            let child = &mutant.module.functions[0];
            let verdict = meaning::compare(&parent, child, &meaning::Options::default());
            assert!(
                !matches!(verdict, meaning::Equivalence::Differs(_)),
                "{parent}\nafter {name}:\n{child}"
            );
        }
    }
}

#[test]
fn a_mutant_depends_on_seed_and_number_alone() {
    let parent = Module::from(functions(1).next().unwrap());
    let text = |seed, number| {
        mutate::seeded(&parent, &Options::default(), seed, number)
            .unwrap()
            .module
            .to_string()
    };
    assert_eq!(text(1, 2), text(1, 2));
    assert_ne!(text(1, 2), text(1, 3));
    assert_ne!(text(1, 2), text(2, 2));
}

#[test]
fn splicing_adds_instructions_of_the_donor() {
    let parents: Vec<Module> = functions(4).map(Module::from).collect();
    let mut spliced = 0;
    for (pair, number) in parents.chunks_exact(2).zip(0..) {
        let Some(mutant) = mutate::splice(&pair[0], &pair[1], &Options::default(), 1, number)
        else {
            continue;
        };
        let child = &mutant.module.functions[0];
        assert_well_formed(child, || format!("{}\nand\n{}\ngave", pair[0], pair[1]));
        assert!(child.inst_count() > pair[0].functions[0].inst_count());
        spliced += 1;
    }
    assert!(spliced * 4 >= parents.len(), "only {spliced}");
}

#[test]
fn mutators_work_without_a_table() {
    let mut mutants = 0;
    for (function, number) in functions(4).zip(0..) {
        let parent = mirfuzz_ir::parse(&function.to_string(), None).unwrap();
        if let Some(mutant) = mutate::seeded(&parent, &Options::default(), 1, number) {
            mirfuzz_ir::parse(&mutant.module.to_string(), function.target()).unwrap();
            mutants += 1;
        }
    }
    assert!(mutants >= 50, "only {mutants}");
}

#[test]
fn a_legalized_function_gets_nothing_that_its_passes_never_meet() {
    let text = "name: f
legalized: true
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $w0, $w1
    %0:_(s32) = COPY $w0
    %1:_(s32) = COPY $w1
    %2:_(s32) = G_ADD %0, %1
    %3:_(s32) = G_SUB %2, %1
    $w0 = COPY %3
    RET_ReallyLR implicit $w0
";
    let parent = mirfuzz_ir::parse(text, Some(mirfuzz_target::Arch::Aarch64.target())).unwrap();
    let mutants: Vec<_> = (0..200)
        .filter_map(|number| mutate::seeded(&parent, &Options::default(), 1, number))
        .map(|mutant| mutant.module.to_string())
        .collect();
    assert!(mutants.iter().any(|mutant| mutant.contains("bb.1")));
    for mutant in mutants {
        assert!(
            !mutant.contains("G_IMPLICIT_DEF") && mutant.matches("liveins:").count() == 1,
            "{mutant}"
        );
    }
}
