//! The interpreter and the validator, on the `.mir` files under `meaning/` and `wrong-code/`.
//!
//! A file under `meaning/` is named `TARGET.TOPIC.mir`. Its first function is the input of a pass,
//! and each of the others an output whose name starts with the verdict.

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use mirfuzz_ir::{Function, Operand, RegOperand};
use mirfuzz_meaning::{
    Difference, Equivalence, Judges, Options, PassKind, Reference, Witness, compare,
};
use mirfuzz_target::Arch;

/// What llc 22's coalescer gets wrong: the case, the lane, and its right and wrong values.
const WRONG_CODE: [[&str; 4]; 4] = [
    ["loop-overwrites-copied-lane", "%1.sub7", "102", "107"],
    ["redefinition-clobbers-copy", "%2.sub6", "104", "109"],
    ["defined-lane-becomes-undef", "%1.sub2", "101", "undefined"],
    ["unreduced", "%1.sub2", "101", "109"],
];

fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, move || {
        test();
        Ok(())
    })
}

fn main() {
    let mut trials = vec![
        trial("the-diagram-marks-the-overwrite", diagram),
        trial("a-reference-judges-like-fresh-comparisons", reference),
        trial("odd-operands-cause-no-panic", odd_operands),
        trial("only-an-index-needs-a-scale", scales),
    ];
    for [name, lane, expected, actual] in WRONG_CODE {
        trials.push(trial(format!("wrong-code/{name}"), move || {
            let witness = miscompiled(name);
            assert_eq!(
                [&witness.lane, &witness.expected, &witness.actual],
                [lane, expected, actual]
            );
            assert!(
                witness.executed && witness.instruction.contains("S_ENDPGM"),
                "{witness}"
            );
        }));
    }
    for (topic, functions) in topics() {
        for after in functions[1..].iter().cloned() {
            let before = functions[0].clone();
            trials.push(trial(format!("{topic}/{}", after.name), move || {
                judge(&before, &after)
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn scales() {
    for (index, is_unencodable) in [("$noreg", false), ("$rsi", true)] {
        let text = format!(
            "---\nname: f\nbody: |\n  bb.0:\n    $eax = MOV32rm $rdi, 0, {index}, 0, $noreg\n...\n"
        );
        let module = mirfuzz_ir::parse(&text, Some(Arch::X86_64.target())).unwrap();
        let found = mirfuzz_meaning::rows::first_unencodable(&module.functions[0]);
        assert_eq!(found.is_some(), is_unencodable, "{index}");
    }
}

fn folder(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", name].iter().collect()
}

fn read(path: &Path, arch: Arch) -> Vec<Function> {
    let text = std::fs::read_to_string(path).unwrap();
    mirfuzz_ir::parse(&text, Some(arch.target()))
        .unwrap()
        .functions
}

fn topics() -> Vec<(String, Vec<Function>)> {
    let topic = |path: PathBuf| {
        let name = path.file_stem().unwrap().display().to_string();
        let arch = Arch::named(name.split('.').next().unwrap()).unwrap();
        (name, read(&path, arch))
    };
    let entries = folder("meaning").read_dir().unwrap();
    let mut topics: Vec<_> = entries.map(|entry| topic(entry.unwrap().path())).collect();
    topics.sort_by(|a, b| a.0.cmp(&b.0));
    topics
}

fn label(verdict: &Equivalence) -> &'static str {
    match verdict {
        Equivalence::Differs(witness) => match witness.kind {
            Difference::WrongValue => "wrong",
            Difference::LostValue => "lost",
            Difference::WrongEffect => "effect",
        },
        Equivalence::Suspect(_) => "suspect",
        other => other.name(),
    }
}

/// An output is that of a pass that only moves values, unless its name says otherwise.
fn pass_of(after: &Function) -> PassKind {
    match after.name.ends_with("_by_any_pass") {
        true => PassKind::Any,
        false => PassKind::MovesValues,
    }
}

/// A judge alone may know less than both, but may not call a right output wrong or the reverse.
fn judge(before: &Function, after: &Function) {
    let by = |judges| {
        compare(
            before,
            after,
            &Options {
                pass: pass_of(after),
                judges,
                runs: 16,
                ..Options::default()
            },
        )
    };
    let verdict = by(Judges::Both);
    assert!(after.name.starts_with(label(&verdict)), "{verdict:#?}");
    if let Equivalence::Differs(_) = verdict {
        assert_ne!(by(Judges::Validator), Equivalence::Proved);
    } else {
        for alone in [Judges::Validator, Judges::Interpreter].map(by) {
            assert_ne!(alone.name(), "differs", "{alone:#?}");
        }
    }
}

fn miscompiled(name: &str) -> Witness {
    let [before, after] = ["before", "after"].map(|side| {
        read(
            &folder("wrong-code").join(format!("{name}.{side}.mir")),
            Arch::Amdgpu,
        )
    });
    match compare(&before[0], &after[0], &Options::default()) {
        Equivalence::Differs(witness) => *witness,
        other => panic!("{other:?}"),
    }
}

fn diagram() {
    let witness = miscompiled("loop-overwrites-copied-lane");
    assert_eq!(witness.path, [0, 1, 2, 3]);
    let marked = witness
        .diagram
        .lines()
        .find(|line| line.ends_with("102 is overwritten here"));
    assert!(
        marked.is_some_and(|line| line.contains("S_MOV_B32 107")),
        "{witness}"
    );
}

fn reference() {
    let options = Options::default();
    for (_, functions) in topics() {
        let mut reference = Reference::new(&functions[0], &options);
        for pair in functions.windows(2) {
            assert_eq!(
                reference.advance(&pair[1]),
                compare(&pair[0], &pair[1], &options)
            );
        }
    }
}

/// Each operand in turn goes missing, ends the list, or becomes something else.
fn odd_operands() {
    let odd = [
        Operand::Imm(i64::MIN),
        RegOperand::read(mirfuzz_ir::Reg::None).into(),
    ];
    let options = Options {
        runs: 1,
        ..Options::default()
    };
    let mut caught = 0;
    for function in topics()
        .into_iter()
        .flat_map(|(_, functions)| functions.into_iter().take(2))
    {
        for (at, inst) in function.located_insts() {
            for index in 0..inst.operands.len() {
                let mut damaged = [(); 4].map(|()| inst.operands.clone());
                damaged[0].remove(index);
                damaged[1].truncate(index);
                [damaged[2][index], damaged[3][index]] = odd.clone();
                for operands in damaged {
                    let mut after = function.clone();
                    after[at].operands = operands;
                    caught += usize::from(compare(&function, &after, &options).name() == "differs");
                    compare(&after, &function, &options);
                }
            }
        }
    }
    assert!(caught > 0);
}
