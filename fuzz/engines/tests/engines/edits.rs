//! Repair and surgery, judged by the verifier.

use mirfuzz_edit::{self as edit, Repair};
use mirfuzz_ir::{BlockId, Function, Inst, InstRef, RegFlags, Stage};
use mirfuzz_meaning as meaning;
use mirfuzz_subject::{Machine, files};
use mirfuzz_verify::{self as verify, broken_rules};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use crate::{assert_well_formed, functions};

fn below(random: &mut ChaCha8Rng, bound: usize) -> usize {
    random.next_u32() as usize % bound.max(1)
}

fn some_blocks(function: &Function, random: &mut ChaCha8Rng) -> Vec<BlockId> {
    function
        .blocks
        .indices()
        .filter(|_| below(random, 3) == 0)
        .collect()
}

type Edit = fn(&mut Function, &mut ChaCha8Rng);

const EDITS: &[(&str, Edit)] = &[
    ("delete instructions", |function, random| {
        let (model, share) = (function.clone(), 2 + below(random, 12));
        edit::retain_insts(function, |_, inst| {
            model.is_terminator(inst) || below(random, share) > 0
        });
    }),
    ("scramble flags", |function, random| {
        let flags = [
            RegFlags::KILLED,
            RegFlags::DEAD,
            RegFlags::UNDEF,
            RegFlags::INTERNAL,
        ];
        let is_open = |inst: &&mut Inst| !inst.is_debug() && !inst.is_phi();
        for operand in function
            .insts_mut()
            .filter(is_open)
            .flat_map(Inst::regs_mut)
        {
            let allowed = match (operand.is_def(), operand.sub) {
                (true, Some(_)) => RegFlags::DEAD | RegFlags::UNDEF,
                (true, None) => RegFlags::DEAD,
                (false, _) => RegFlags::KILLED | RegFlags::UNDEF | RegFlags::INTERNAL,
            };
            if operand.reg != mirfuzz_ir::Reg::None {
                operand.flags ^= flags
                    .get(below(random, 24))
                    .map_or(RegFlags::empty(), |&flag| flag & allowed);
            }
        }
    }),
    ("drop live-ins", |function, random| {
        function
            .blocks
            .iter_mut()
            .for_each(|block| block.live_ins.retain(|_| below(random, 3) > 0));
    }),
    ("remove blocks", |function, random| {
        _ = edit::remove_blocks(function, &some_blocks(function, random))
    }),
    ("bypass blocks", |function, random| {
        _ = edit::bypass_blocks(function, &some_blocks(function, random))
    }),
    ("merge blocks", |function, _| {
        _ = edit::merge_blocks(function, &Vec::from_iter(function.blocks.indices()))
    }),
    ("remove edges", |function, random| {
        let all = function
            .blocks
            .iter_enumerated()
            .flat_map(|(from, block)| block.succs().map(move |to| (from, to)));
        let edges: Vec<_> = all.filter(|_| below(random, 4) == 0).collect();
        edit::remove_edges(function, &edges);
    }),
    ("add an edge", |function, random| {
        let [from, to] = [(); 2].map(|()| BlockId::new(below(random, function.blocks.len())));
        edit::add_edge(function, from, to);
    }),
    ("split a block", |function, random| {
        let block = BlockId::new(below(random, function.blocks.len()));
        let index = below(random, function.blocks[block].insts.len());
        edit::split_block(function, InstRef { block, index });
    }),
];

#[test]
fn any_edits_and_a_repair_leave_a_well_formed_function() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for original in functions(12) {
        let repair = Repair::for_edits_of(&original);
        let mut function = original.clone();
        for _ in 0..8 {
            let (before, (name, edit)) = (function.clone(), EDITS[below(&mut random, EDITS.len())]);
            edit(&mut function, &mut random);
            repair.apply(&mut function);
            assert_well_formed(&function, || format!("{before}\nafter \"{name}\":"));
            let mut flagged = function.clone();
            edit::set_kill_and_dead_flags(&mut flagged);
            assert_well_formed(&flagged, || format!("{function}\nwith exact flags:"));
        }
    }
}

#[test]
fn repair_leaves_generated_functions_alone() {
    for original in functions(20) {
        let mut function = original.clone();
        edit::repair_liveness(&mut function);
        assert!(function == original, "{original}\nbecame\n{function}");
    }
}

#[test]
fn exact_flags_and_live_ins_keep_the_meaning() {
    for original in functions(6) {
        let mut function = original.clone();
        if function.stage() == Stage::PostRa {
            edit::recompute_live_ins(&mut function);
        }
        edit::set_kill_and_dead_flags(&mut function);
        edit::renumber(&mut function);
        let verdict = meaning::compare(&original, &function, &meaning::Options::default());
        assert!(
            !matches!(verdict, meaning::Equivalence::Differs(_)),
            "{original}\nbecame\n{function}"
        );
    }
}

#[test]
#[ignore = "needs MIRFUZZ_CORPUS, a folder of .mir files"]
fn edits_of_a_corpus_break_no_rule() {
    let folder = std::env::var_os("MIRFUZZ_CORPUS").expect("MIRFUZZ_CORPUS is set");
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let (mut count, mut touched, mut broken) = (0, Vec::new(), Vec::new());
    for path in files::below(folder.as_ref())
        .unwrap()
        .iter()
        .filter(|path| files::is_mir(path))
    {
        let Ok(text) = files::read_text(path) else {
            continue;
        };
        let machine = Machine::default().for_file(&text);
        let Ok(module) = mirfuzz_ir::parse(&text, machine.target()) else {
            continue;
        };
        let options = verify::Options {
            other_processor: !machine.matches_table(),
            ..verify::Options::STRICT
        };
        let well_formed =
            |it: &&Function| !it.blocks.is_empty() && broken_rules(it, &options).is_empty();
        for original in module.functions.iter().take(8).filter(well_formed) {
            let (repair, mut function) = (Repair::for_edits_of(original), original.clone());
            let place = format!("{} {}", path.display(), original.name);
            count += 1;
            repair.apply(&mut function);
            if function != *original {
                let (old, new) = (original.to_string(), function.to_string());
                touched.push(format!(
                    "{place}\n{}",
                    similar::TextDiff::from_lines(&old, &new)
                        .unified_diff()
                        .context_radius(0)
                ));
            }
            for (name, edit) in EDITS.iter().filter(|(name, _)| *name != "scramble flags") {
                let mut function = original.clone();
                edit(&mut function, &mut random);
                repair.apply(&mut function);
                let report = verify::verify(&function, &options);
                broken.extend(
                    report
                        .violations
                        .first()
                        .map(|found| format!("{place}: {name}: {}", found.render(&function))),
                );
            }
        }
    }
    println!("{}\n{}", touched.join(""), broken.join("\n"));
    println!(
        "{count} functions, {} touched by repair, {} edits broke a rule",
        touched.len(),
        broken.len()
    );
    assert!(count > 0 && touched.len() * 200 <= count && broken.len() * 200 <= count);
}
