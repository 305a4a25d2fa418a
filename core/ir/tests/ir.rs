//! The reader and the printer.

use mirfuzz_ir::{BlockId, Operand, RegMask, parse};

/// In the printer's own layout.
const EVERYTHING: &str = include_str!("everything.mir");

#[test]
fn every_construct_prints_as_it_was_read() {
    assert_eq!(parse(EVERYTHING, None).unwrap().to_string(), EVERYTHING);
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
fn a_carriage_return_in_a_later_comment_does_not_spoil_the_printed_file() {
    let printed = mirfuzz_ir::parse("\n# one\rtwo\nname: f\n", None)
        .unwrap()
        .to_string();
    assert!(printed.starts_with("# one two\n"), "{printed}");
    mirfuzz_ir::parse(&printed, None).unwrap();
}

#[test]
fn yaml_that_llc_ignores_changes_nothing() {
    let plain = "---\nname: f\nalignment: 16\nframeInfo:\n  maxAlignment: 32\nstack:\n  - { id: 0, size: 8 }\nbody: |\n  bb.0:\n    RET 0\n";
    let anchored = "--- &d\nname: !!str &n f\nalignment: &a 16\nframeInfo: &x\n  maxAlignment: 32\nstack: &l\n  - &s { id: 0, size: &q 8 }\nbody: &b |2-\n  bb.0:\n    RET 0\n";
    let repeated = "name: f\nname: f\nalignment: 4\nalignment: 16\nframeInfo:\n  maxAlignment: 8\n  maxAlignment: 32\nstack:\n  - { id: 0, size: 4, size: 8 }\nbody: |2\n  bb.0:\n    RET 0\n";
    for text in [anchored, repeated] {
        assert_eq!(parse(text, None), parse(plain, None), "{text}");
    }
}

#[test]
fn an_alias_is_refused_as_llc_refuses_it() {
    let error = parse("name: &n f\nother: *n\n", None).unwrap_err();
    assert_eq!(
        error.to_string(),
        "2:8: llc reads no YAML alias; write the value out"
    );
}
