//! What the engine promises, whatever the steps.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::ControlFlow;

use mirfuzz_ir::Module;
use mirfuzz_reducer::{
    Answer, Completion, Options, Patience, Predicate, emptied, instruction_count,
};
use mirfuzz_target::Arch;
use mirfuzz_verify::{self as verify, broken_rules};

use crate::{parse, reduce};

/// A ladder of loops that passes values on, with three marked instructions far apart.
fn ladder(blocks: usize) -> Module {
    let mut text =
        "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    %0:vreg_64 = IMPLICIT_DEF\n"
            .to_owned();
    for block in 1..=blocks {
        let mark = [1, blocks / 2, blocks]
            .iter()
            .position(|&marked| marked == block)
            .map_or(0, |at| at + 7);
        let (previous, back) = (block - 1, block.div_ceil(2));
        write!(
            text,
            "  bb.{block}:\n    %{block}:vreg_64 = COPY %{previous}\n    \
             %{block}.sub1:vreg_64 = V_MOV_B32_e32 {block}, implicit $exec\n    \
             S_NOP {mark}, implicit %{block}\n    S_CMP_EQ_U32 0, 1, implicit-def $scc\n    \
             S_CBRANCH_SCC1 %bb.{back}, implicit killed $scc\n"
        )
        .unwrap();
    }
    write!(text, "  bb.{}:\n    S_ENDPGM 0\n...\n", blocks + 1).unwrap();
    parse(&text, Some(Arch::Amdgpu))
}

fn has_marks(module: &Module) -> bool {
    let text = module.to_string();
    ["S_NOP 7", "S_NOP 8, implicit %", "S_NOP 9"]
        .iter()
        .all(|mark| text.contains(mark))
}

struct Batched(usize);

impl Predicate for Batched {
    fn first_interesting(&self, candidates: &[Module], _: &dyn Fn() -> bool) -> Answer {
        assert!((1..=self.0).contains(&candidates.len()));
        candidates
            .iter()
            .position(has_marks)
            .map_or(Answer::None, Answer::Interesting)
    }

    fn capacity(&self, _instructions: usize) -> usize {
        self.0
    }
}

#[test]
fn neither_batches_nor_threads_change_the_result() {
    for (cheap_rejections, max_tests) in [(false, None), (true, None), (false, Some(23))] {
        let outcomes = [(1, 1), (1, 3), (3, 2), (50, 1)].map(|(size, jobs)| {
            let options = Options {
                cheap_rejections,
                max_tests,
                jobs,
                ..Options::default()
            };
            let reduction = reduce(&ladder(12), Batched(size), &options);
            (reduction.module.to_string(), reduction.tests, reduction.end)
        });
        assert!(outcomes.iter().all(|it| *it == outcomes[0]), "{outcomes:?}");
    }
}

#[test]
fn candidates_are_well_formed_and_tested_once() {
    let seen = std::sync::Mutex::new(BTreeSet::new());
    let predicate = |module: &Module| {
        let text = module.to_string();
        let read_back = parse(&text, Some(Arch::Amdgpu));
        assert!(
            broken_rules(&read_back.functions[0], &verify::Options::STRICT).is_empty(),
            "{text}"
        );
        assert!(seen.lock().unwrap().insert(text));
        has_marks(module)
    };
    let reduction = reduce(&ladder(12), predicate, &Options::default());
    assert_eq!(reduction.tests, seen.lock().unwrap().len() as u64);
    assert_eq!(
        instruction_count(&reduction.module),
        4,
        "{}",
        reduction.module
    );
}

#[test]
fn a_second_reduction_finds_nothing_more() {
    let first = reduce(&ladder(12), has_marks, &Options::default());
    assert_eq!(first.end, Completion::Minimal);
    assert_eq!(
        reduce(&first.module, has_marks, &Options::default()).module,
        first.module
    );
}

#[test]
fn tests_grow_with_the_logarithm_of_the_size() {
    let [small, large] =
        [16, 256].map(|blocks| reduce(&ladder(blocks), has_marks, &Options::default()).tests);
    assert!(large < 3 * small, "{small} and {large} tests");
}

#[test]
fn a_budget_ends_the_reduction() {
    let reduction = reduce(
        &ladder(12),
        has_marks,
        &Options {
            max_tests: Some(10),
            ..Options::default()
        },
    );
    assert_eq!((reduction.tests, reduction.end), (10, Completion::Budget));
    let reduction = reduce(
        &ladder(12),
        has_marks,
        &Options {
            max_rounds: Some(1),
            ..Options::default()
        },
    );
    assert_eq!(reduction.end, Completion::Budget);
}

#[test]
fn a_stop_keeps_the_best_case() {
    let mut best = None;
    let reduction = mirfuzz_reducer::reduce(
        ladder(12),
        &has_marks,
        &Options::default(),
        &mut |progress| {
            best = progress.improved.then(|| progress.best.clone());
            if progress.improved {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        },
    );
    assert_eq!(
        (Some(reduction.module), reduction.end),
        (best, Completion::Stopped)
    );
}

#[test]
fn a_flaw_of_the_input_may_stay() {
    let text = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    $sgpr0 = S_MOV_B32 1\n    S_NOP 1\n    \
                S_NOP 2, implicit killed $sgpr0\n    S_NOP 3\n    S_ENDPGM 0, implicit $sgpr0\n...\n";
    let is_invalid =
        |module: &Module| !broken_rules(&module.functions[0], &verify::Options::VALID).is_empty();
    let reduced = reduce(
        &parse(text, Some(Arch::Amdgpu)),
        is_invalid,
        &Options::default(),
    )
    .module;
    assert!(
        is_invalid(&reduced) && instruction_count(&reduced) <= 3,
        "{reduced}"
    );
}

#[test]
fn an_emptied_module_has_no_trace_of_the_code() {
    let text = emptied(&parse(include_str!("real.mir"), None)).to_string();
    assert!(
        text.contains("name: f") && !text.contains("S_NOP") && !text.contains("alloca"),
        "{text}"
    );
}

#[test]
fn patience_runs_out_only_on_a_large_case_that_resists() {
    let patience = Some(Patience {
        tests: 60,
        above_instructions: 40,
    });
    let options = Options {
        patience,
        ..Options::default()
    };
    let needs_most = |module: &Module| instruction_count(module) > 180;
    let [one, many] = [1, 3].map(|jobs| {
        let options = Options {
            jobs,
            ..options.clone()
        };
        let reduction = reduce(&ladder(40), needs_most, &options);
        (reduction.end, reduction.tests)
    });
    assert_eq!((one.0, one), (Completion::Stalled, many));
    assert_eq!(
        reduce(&ladder(40), has_marks, &options).end,
        Completion::Minimal
    );
}

#[test]
fn a_usual_case_stays_usual_and_still_shrinks_in_large_chunks() {
    let has_copy = |module: &Module| has_marks(module) && module.to_string().contains("COPY");
    let free = reduce(&ladder(64), has_copy, &Options::default());
    assert!(
        free.module.to_string().contains("COPY undef"),
        "{}",
        free.module
    );
    let is_usual = |module: &Module| {
        let census = verify::contract::unusual::Census::of(module, None);
        assert_eq!(census.names(), [""; 0], "{module}");
        has_copy(module)
    };
    let usual = reduce(
        &ladder(64),
        is_usual,
        &Options {
            stays_usual: true,
            ..Options::default()
        },
    );
    assert!(instruction_count(&usual.module) <= 6, "{}", usual.module);
    assert!(
        usual.tests < 2 * free.tests,
        "{} and {} tests",
        usual.tests,
        free.tests
    );
}
