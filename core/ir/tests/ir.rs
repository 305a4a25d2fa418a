//! The reader, the printer and the tables.

use mirfuzz_ir::{Arch, BlockId, LaneMask, Operand, RegMask, Reserved, Target, parse};

/// In the printer's own layout.
const EVERYTHING: &str = r#"# RUN: llc %s
--- |
  @g = global i32 0

  define void @f() { ret void }
...
---
name: f
tracksRegLiveness: true
registers:
  - { id: 7, class: gr32, preferred-register: '$eax' }
  - { id: 2, class: _ }
liveins:
  - { reg: '$edi', virtual-reg: '%7' }
fixedStack:
  - { id: 0, offset: -8, size: 4 }
stack:
  - { id: 3, name: x.addr, type: spill-slot, size: 4 }
frameInfo:
  maxAlignment: 4
jumpTable:
  kind: inline
  entries:
    - { id: 0, blocks: [ '%bb.9', '%bb.0' ] }
body: |
  bb.0.entry (align 4, landing-pad):
    successors: %bb.9(0x40000000), %bb.0(0x40000000)
    liveins: $edi, $ymm0:0x0000000000000040
    %7:gr32 = COPY killed renamable $edi
    %2:_(<2 x s32>) = nsw exact G_FOO %named.sub_8bit, i32 -1, intpred(eq), 18446744073709551615
    frame-setup CFI_INSTRUCTION offset $rbp, -16, debug-location !DILocation(line: 1, scope: !2)
    MOV32mr %stack.3.x.addr, 1, $noreg, @"a, b;" + 4, %fixed-stack.0 :: (store (s32) into %ir.p), (load 4)
    INLINEASM &"mov {$0}", 1, def early-clobber %named:gr32, %7(tied-def 2), implicit-def dead $eflags
    undef %4000000000.sub_32bit:gr64 = REG_SEQUENCE undef %7, %subreg.sub_16bit
    BUNDLE implicit-def $eax {
      $eax = MOV32ri -7
      CALL64r internal $eax, csr_64, CustomRegMask($rbx,$rbp)
    }
    JCC_1 target-flags(x86-plt) %bb.9, 4

  bb.9:
    successors:
    DBG_VALUE debug-use %7, $noreg, !3, !DIExpression(DW_OP_plus_uconst, 4)
...
---
name: no body
...
"#;

#[test]
fn every_construct_prints_as_it_was_read() {
    for target in [
        None,
        Some(Arch::X86_64.target()),
        Some(Arch::Thumb2.target()),
    ] {
        assert_eq!(parse(EVERYTHING, target).unwrap().to_string(), EVERYTHING);
    }
}

#[test]
fn references_are_structure_with_dense_ids() {
    let function = &parse(EVERYTHING, None).unwrap().functions[0];
    assert_eq!(
        (
            function.vregs.len(),
            function.blocks.len(),
            function.stack.len()
        ),
        (4, 2, 2)
    );
    let insts = &function.blocks[0].insts;
    assert!(matches!(insts[3].operands[0], Operand::Stack(_)));
    assert_eq!(function.tied_def(&insts[4], 3), Some(2));
    assert_eq!(function.blocks[0].bundle_at(7), 6..9);
    assert!(matches!(
        insts[8].reg_masks().collect::<Vec<_>>()[..],
        [RegMask::Named(_), RegMask::Custom(_)]
    ));
    assert_eq!(insts[9].operands[0].as_block(), Some(BlockId::new(1)));
}

#[test]
fn llcs_own_yaml_is_read() {
    let text = "name: f\ninfo:\n\treg: $sgpr32 # why\ncallSites:\n- { bb: 0, args: \n    - { arg: 0 }\n    - { arg: 1 } }\n- a: \"\\x41\\n\"\n  b:\n";
    let printed = "---\nname: f\ninfo:\n  reg: $sgpr32\ncallSites:\n  - { bb: 0, args: [ { arg: 0 }, { arg: 1 } ] }\n  - { a: \"A\\u000A\", b: '' }\n...\n";
    assert_eq!(parse(text, None).unwrap().to_string(), printed);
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
fn a_second_list_of_successors_gets_what_the_first_leaves() {
    let text = "name: f\nbody: |\n  bb.0:\n    successors: %bb.0\n    successors: %bb.1\n  bb.1:\n";
    assert!(
        parse(text, None)
            .unwrap()
            .to_string()
            .contains("successors: %bb.0(0x80000000), %bb.1\n")
    );
}

#[test]
fn errors_have_their_place() {
    for (body, expected) in [
        ("    é = COPY %0", "4:5: expected an opcode"),
        (
            "    %0:a = COPY %0:b",
            "4:20: the register already has the class `a`",
        ),
        (
            "    COPY $r0.sub",
            "4:13: only a virtual register can have a sub-register index",
        ),
        ("    LOAD %stack.1", "4:10: `stack:` declares no object 1"),
        ("    CALL @\"ü, %0", "4:11: this quote is never closed"),
        (
            "    BUNDLE {\n      NOP",
            "4:12: this bundle is never closed",
        ),
        (
            "    NOP %4294967296",
            "4:9: expected a name or a 32-bit number after `%`",
        ),
        (
            "    NOP\n    liveins: $r0",
            "5:5: `liveins:` must come before the block's instructions",
        ),
        (
            "  bb.0:",
            "4:3: bb.0 is defined twice, or does not start its line",
        ),
        (
            "name: g",
            "4:1: the key `name` appears twice; is a `---` missing between functions?",
        ),
    ] {
        let error = parse(&format!("name: f\nbody: |\n  bb.0:\n{body}\n"), None).unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
}

#[test]
fn the_first_error_in_the_file_is_reported() {
    let text = "name: f\nbody: |\n  NOP\n--- g\n";
    assert_eq!(parse(text, None).unwrap_err().line, 3);
}

#[test]
fn low_and_high_numbers_name_one_register_each() {
    let reads: String = (0..100)
        .map(|number| format!("    NOP %{number}, %{number}\n"))
        .collect();
    let module = parse(&format!("name: f\nbody: |\n  bb.0:\n{reads}"), None).unwrap();
    assert_eq!(module.functions[0].vregs.len(), 100);
    assert!(module.to_string().contains(&reads));
}

#[test]
fn a_file_cut_anywhere_is_an_error_or_prints_stably() {
    for (end, _) in EVERYTHING.char_indices() {
        if let Ok(module) = parse(&EVERYTHING[..end], None) {
            let printed = module.to_string();
            assert_eq!(parse(&printed, None).unwrap().to_string(), printed);
        }
    }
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

#[test]
fn a_carriage_return_in_a_later_comment_does_not_spoil_the_printed_file() {
    let printed = mirfuzz_ir::parse("\n# one\rtwo\nname: f\n", None)
        .unwrap()
        .to_string();
    assert!(printed.starts_with("# one two\n"), "{printed}");
    mirfuzz_ir::parse(&printed, None).unwrap();
}
