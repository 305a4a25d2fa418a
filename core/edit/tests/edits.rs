//! Each edit on a small function, with the exact result.

use mirfuzz_edit::{self as edit, Repair};
use mirfuzz_ir::{BlockId, Function, InstRef};
use mirfuzz_target::Arch;
use mirfuzz_verify::{Options, verify};

/// `text` is YAML keys, if any, and then the body, without indentation.
fn read(arch: Option<Arch>, text: &str) -> Function {
    let start = text.find("bb.0:").unwrap();
    let keys: String = text[..start]
        .lines()
        .map(|line| format!("{}\n", line.trim()))
        .collect();
    let body: String = text[start..]
        .lines()
        .map(|line| format!("  {}\n", line.trim()))
        .collect();
    let file = format!("---\nname: f\ntracksRegLiveness: true\n{keys}body: |\n{body}...\n");
    mirfuzz_ir::parse(&file, arch.map(Arch::target))
        .unwrap()
        .functions
        .remove(0)
}

/// A line that starts with `-` is only there before the change, and one with `+` only after it.
#[track_caller]
fn check(arch: Option<Arch>, diff: &str, change: impl FnOnce(&mut Function)) {
    let side = |own: char, other: char| {
        let lines = diff
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with(other));
        let mut function = read(
            arch,
            &lines
                .map(|line| line.trim_start_matches(own))
                .collect::<Vec<_>>()
                .join("\n"),
        );
        function
            .blocks
            .iter_mut()
            .for_each(|block| block.live_ins.sort());
        function
    };
    let (mut function, mut expected) = (side('-', '+'), side('+', '-'));
    change(&mut function);
    assert_eq!(
        verify(&function, &Options::STRICT).violations,
        [],
        "{function}"
    );
    for block in function.blocks.iter_mut().chain(&mut expected.blocks) {
        block.lists_successors = true;
        block.live_ins.sort();
    }
    assert_eq!(function.to_string(), expected.to_string());
}

#[track_caller]
fn check_repair(diff: &str) {
    check(GPU, diff, edit::repair_liveness);
}

const GPU: Option<Arch> = Some(Arch::Amdgpu);

fn bb(position: usize) -> BlockId {
    BlockId::new(position)
}

fn at(block: usize, index: usize) -> InstRef {
    InstRef {
        block: bb(block),
        index,
    }
}

#[test]
fn reads_of_lanes_without_a_def_become_undef() {
    check_repair(
        "bb.0:
         -%0.sub0:sgpr_64 = S_MOV_B32 1
         +undef %0.sub0:sgpr_64 = S_MOV_B32 1
         -S_ENDPGM 0, implicit %0.sub1, implicit %0, implicit killed %1:sgpr_32
         +S_ENDPGM 0, implicit undef %0.sub1, implicit %0, implicit undef %1:sgpr_32",
    );
}

#[test]
fn a_lane_may_not_feed_only_itself() {
    check_repair(
        "bb.0:
         undef %0.sub0:sgpr_64 = S_MOV_B32 1
         bb.1:
         -%0.sub1 = COPY %0.sub1
         +%0.sub1 = COPY undef %0.sub1
         S_NOP 0, implicit %0
         S_BRANCH %bb.1",
    );
}

#[test]
fn a_def_on_one_path_is_not_enough() {
    let diamond = |top: &str, read: &str| {
        format!(
            "bb.0:
             {top}
             S_CBRANCH_SCC0 %bb.2, implicit undef $scc
             bb.1:
             undef %0.sub0:sgpr_64 = S_MOV_B32 1
             bb.2:
             -S_ENDPGM 0, implicit %0
             +S_ENDPGM 0, implicit {read}"
        )
    };
    check_repair(&diamond("", "undef %0"));
    let mut repair = Repair::default();
    repair.define_missing = true;
    check(
        GPU,
        &diamond("+%0:sgpr_64 = IMPLICIT_DEF", "%0"),
        |function| repair.apply(function),
    );
}

#[test]
fn unconnected_values_get_registers_of_their_own() {
    check_repair(
        "bb.0:
         %0:sgpr_32 = S_MOV_B32 1
         S_NOP 0, implicit %0
         -%0:sgpr_32 = S_MOV_B32 2
         -S_ENDPGM 0, implicit %0
         +%1:sgpr_32 = S_MOV_B32 2
         +S_ENDPGM 0, implicit %1",
    );
}

#[test]
fn a_generic_register_gets_a_def_instead_of_undef() {
    check(
        Some(Arch::Aarch64),
        "bb.0:
         -$w0 = COPY %0:_(s32)
         +%1:_(s32) = G_IMPLICIT_DEF
         +$w0 = COPY %1
         RET_ReallyLR implicit $w0",
        edit::repair_liveness,
    );
}

#[test]
fn a_physical_read_revives_its_def_across_blocks() {
    check_repair(
        "bb.0:
         -dead $sgpr8 = S_MOV_B32 1
         -S_NOP 0, implicit killed $sgpr8
         +$sgpr8 = S_MOV_B32 1
         +S_NOP 0, implicit $sgpr8
         bb.1:
         -liveins: $sgpr20
         +liveins: $sgpr8
         -S_ENDPGM 0, implicit $sgpr8_sgpr9, implicit $sgpr20
         +S_ENDPGM 0, implicit $sgpr8_sgpr9, implicit undef $sgpr20",
    );
}

#[test]
fn live_ins_name_no_tuple_that_the_function_lacks() {
    check(
        GPU,
        "bb.0:
         $sgpr8_sgpr9_sgpr10_sgpr11 = IMPLICIT_DEF
         bb.1:
         +liveins: $sgpr8, $sgpr9, $sgpr10
         $sgpr11 = S_MOV_B32 1
         S_ENDPGM 0, implicit $sgpr8_sgpr9_sgpr10_sgpr11",
        edit::recompute_live_ins,
    );
}

#[test]
fn false_claims_are_withdrawn() {
    check_repair(
        "-isSSA: true
         +isSSA: false
         bb.0:
         undef %0.sub0:sgpr_64 = S_MOV_B32 1
         S_ENDPGM 0, implicit %0",
    );
}

#[test]
fn without_a_table_aliases_and_reserved_registers_are_learnt() {
    let diff = "bb.0:
         liveins: $r3d
         -$r2d = LGHI 1
         -$r4l = LR $r2l
         +$r4l = LR undef $r2l
         ST $r3l, $r15d, 0, $noreg
         Return implicit $r4l";
    check(None, diff, |function| {
        let (original, repair) = (function.clone(), Repair::for_edits_of(function));
        repair.apply(function);
        assert_eq!(*function, original);
        edit::retain_insts(function, |at, _| at.index > 0);
        repair.apply(function);
    });
}

#[test]
fn exact_flags_mark_only_the_last_read_in_a_bundle() {
    check(
        GPU,
        "bb.0:
         liveins: $sgpr8
         -$sgpr9 = S_MOV_B32 $sgpr8
         -$sgpr10 = S_ADD_U32 $sgpr9, $sgpr8, implicit-def $scc
         -S_ENDPGM 0, implicit $sgpr10
         +BUNDLE implicit-def dead $sgpr9, implicit-def $sgpr10, implicit-def dead $scc, implicit killed $sgpr8 {
         +$sgpr9 = S_MOV_B32 $sgpr8
         +$sgpr10 = S_ADD_U32 internal killed $sgpr9, killed $sgpr8, implicit-def dead $scc
         +}
         +S_ENDPGM 0, implicit killed $sgpr10",
        |function| {
            edit::bundle(function, bb(0), 0..2, true);
            edit::set_kill_and_dead_flags(function);
        },
    );
}

#[test]
fn a_bundle_with_one_member_left_dissolves() {
    check(
        GPU,
        "bb.0:
         -BUNDLE implicit-def $sgpr9, implicit-def $sgpr10 {
         -$sgpr9 = S_MOV_B32 1
         -$sgpr10 = S_MOV_B32 internal $sgpr9
         -}
         +$sgpr10 = S_MOV_B32 undef $sgpr9
         S_ENDPGM 0, implicit $sgpr10",
        |function| {
            edit::retain_insts(function, |at, _| at.index != 1);
            edit::repair_liveness(function);
        },
    );
}

#[test]
fn splitting_and_merging_follow_phis() {
    let split = "bb.0:
         %0:sgpr_32 = S_MOV_B32 1
         +bb.2:
         S_NOP 0
         bb.1:
         -%1:sgpr_32 = PHI %0, %bb.0
         +%1:sgpr_32 = PHI %0, %bb.2
         S_ENDPGM 0, implicit %1";
    check(GPU, split, |function| {
        assert_eq!(edit::split_block(function, at(0, 1)), Some(bb(1)))
    });
    let merged = "bb.0:
         %0:sgpr_32 = S_MOV_B32 1
         -S_BRANCH %bb.1
         -bb.1:
         -%1:sgpr_32 = PHI %0, %bb.0
         +%1:sgpr_32 = COPY %0
         S_ENDPGM 0, implicit %1";
    check(GPU, merged, |function| {
        assert!(edit::merge_blocks(function, &[bb(1)]))
    });
}

#[test]
fn a_branch_that_loses_its_other_way_out_becomes_a_jump() {
    check(
        Some(Arch::X86_64),
        "bb.0:
         -JCC_1 %bb.2, 4, implicit undef $eflags
         +JMP_1 %bb.2
         bb.1:
         RET 0
         bb.2:
         RET 0",
        |function| assert!(edit::remove_edges(function, &[(bb(0), bb(1))])),
    );
}

#[test]
fn a_new_edge_gets_a_branch() {
    check(
        Some(Arch::Thumb2),
        "bb.0:
         +successors: %bb.1, %bb.2
         +t2Bcc %bb.2, 0, undef $cpsr
         bb.1:
         bb.2:
         tBX_RET 14, $noreg",
        |function| {
            assert!(edit::add_edge(function, bb(0), bb(2)));
            edit::repair_liveness(function);
        },
    );
}

#[test]
fn without_a_table_a_bypass_copies_a_jump_and_mends_the_jump_table() {
    check(
        None,
        "-jumpTable: { kind: block-address, entries: [ { id: 0, blocks: [ '%bb.1', '%bb.2' ] } ] }
         +jumpTable: { kind: block-address, entries: [ { id: 0, blocks: [ '%bb.3', '%bb.2' ] } ] }
         bb.0:
         -successors: %bb.1
         -NOP
         -bb.1:
         +successors: %bb.3
         +NOP
         -successors: %bb.3
         J %bb.3
         bb.2:
         successors:
         Return
         bb.3:
         Return",
        |function| assert!(edit::bypass_blocks(function, &[bb(1)])),
    );
}

#[test]
fn renumbering_reaches_kept_text() {
    check(
        Some(Arch::Aarch64),
        "-stack: [ { id: 7, size: 4 } ]
         -frameInfo: { savePoint: '%bb.9' }
         +stack: [ { id: 0, size: 4 } ]
         +frameInfo: { savePoint: '%bb.1' }
         bb.0:
         -%value:gpr32 = LDRWui %stack.7, 0 :: (load (s32) from %stack.7)
         -bb.9:
         -RET_ReallyLR implicit %value
         +%0:gpr32 = LDRWui %stack.0, 0 :: (load (s32) from %stack.0)
         +bb.1:
         +RET_ReallyLR implicit %0",
        edit::renumber,
    );
}

#[test]
fn virtual_registers_are_repaired_without_tracked_liveness() {
    let text = "name: f\nbody: |\n  bb.0:\n    %1:_(s8) = G_TRUNC %0:_(s64)\n";
    let mut function = mirfuzz_ir::parse(text, None).unwrap().functions.remove(0);
    mirfuzz_edit::repair_liveness(&mut function);
    let text = function.to_string();
    assert!(text.contains("(s64) = G_IMPLICIT_DEF"), "{text}");
}

/// gfx900's table reserves them, and a function that has them is for a later processor.
#[test]
fn a_split_block_gets_the_live_ins_that_only_another_processor_tracks() {
    let diff = "bb.0:
        $agpr0 = IMPLICIT_DEF
        $m0 = IMPLICIT_DEF
        +bb.1:
        +liveins: $agpr0
        S_ENDPGM 0, implicit $agpr0, implicit $m0";
    let at = InstRef {
        block: bb(0),
        index: 2,
    };
    check(GPU, diff, |function| {
        let repair = Repair::for_edits_of(function);
        edit::split_block(function, at).unwrap();
        repair.apply(function);
    });
}
