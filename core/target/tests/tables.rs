//! The embedded tables, and what the reader does with one.

use mirfuzz_ir::{BlockId, LaneMask, Reserved, Target, parse};
use mirfuzz_target::Arch;

#[test]
fn a_table_changes_nothing_that_is_printed() {
    let text = include_str!("../../ir/tests/everything.mir");
    for target in [Arch::X86_64, Arch::Thumb2].map(Arch::target) {
        assert_eq!(parse(text, Some(target)).unwrap().to_string(), text);
    }
}

#[test]
fn successors_are_inferred_as_llc_does() {
    let text = "name: f\nbody: |\n  bb.0:\n    S_CBRANCH_SCC1 %bb.2, implicit $scc\n  bb.1:\n    S_BRANCH %bb.0\n  bb.2:\n";
    let function = &parse(text, Some(Arch::Amdgpu.target())).unwrap().functions[0];
    let successors: Vec<Vec<_>> = function
        .blocks
        .iter()
        .map(|block| block.succs().map(BlockId::index).collect())
        .collect();
    assert_eq!(successors, [vec![2, 1], vec![0], vec![]]);
}

#[test]
fn indexes_compose_as_registers_do() {
    for target in Arch::ALL.map(Arch::target) {
        for (whole, info) in target.regs().iter_enumerated().step_by(7) {
            for &(outer, part) in info.sub_regs.iter().step_by(3) {
                assert!(
                    target
                        .units(part)
                        .all(|unit| target.units(whole).any(|own| own == unit))
                );
                for &(inner, leaf) in &target.regs()[part].sub_regs {
                    let both = target.compose(Some(outer), Some(inner)).unwrap();
                    assert_eq!(
                        target.part(whole, both),
                        Some(leaf),
                        "{} in {target:?}",
                        info.name
                    );
                }
            }
        }
    }
}

#[test]
fn lanes_move_between_part_and_whole() {
    let target = Arch::Amdgpu.target();
    let lanes = |name| target.sub_regs()[target.sub_reg_named(name).unwrap()].lanes;
    let pair = target.sub_reg_named("sub2_sub3");
    assert_eq!(target.lanes_in_whole(pair, lanes("sub1")), lanes("sub3"));
    assert_eq!(
        target.lanes_in_part(pair, lanes("sub1_sub2")),
        lanes("sub0")
    );
    assert_eq!(target.lanes_in_part(pair, lanes("sub0")), LaneMask::NONE);
}

#[test]
fn a_function_reserves_what_it_names() {
    let target = Arch::Amdgpu.target();
    let module = parse(
        "name: f\nmachineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'\n",
        Some(target),
    )
    .unwrap();
    let reserved = Reserved::new(&module.functions[0]);
    let answers = ["exec", "sgpr32", "sgpr32_sgpr33", "sgpr33", "sgpr0"]
        .map(|name| reserved.contains(target.reg_named(name).unwrap()));
    assert_eq!(answers, [true, true, true, false, false]);
}

#[test]
fn a_damaged_or_later_table_is_refused() {
    let error = |edit: fn(&mut Vec<u8>)| {
        let mut bytes = include_bytes!("../tables/thumb2.table").to_vec();
        edit(&mut bytes);
        Target::from_bytes(&bytes).unwrap_err().to_string()
    };
    assert!(error(|bytes| bytes[0] = 0).contains("not a mirfuzz target table"));
    assert!(error(|bytes| bytes[21] = 9).contains("version 9"));
    assert!(error(|bytes| bytes[5000] ^= 1).contains("damaged"));
    assert!(error(|bytes| bytes.truncate(5000)).contains("damaged"));
}
