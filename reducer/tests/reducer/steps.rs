//! What each step does to one file that has something for all of them.

use mirfuzz_ir::Module;
use mirfuzz_reducer::{Options, ReductionStep, STEPS};
use mirfuzz_target::Arch;

use crate::{parse, reduce};

const REAL: &str = include_str!("real.mir");
const UNLINK: &str =
    "debug-info,ir-instruction-references,ir-block-references,ir-function-references";

/// Steps, of which the last is under test; a text that the predicate wants; a text that must go; one that must result.
const EFFECTS: &[(&str, &str, &str, &str)] = &[
    (
        "functions",
        "name: f",
        "define internal",
        "declare void @other()",
    ),
    ("functions", "name: f", "name: other", "name: f"),
    ("comments,cfi,clutter", "CFI_", "a remark", "# RUN:"),
    ("bypass-blocks", "S_NOP 3", "S_NOP 1", "S_NOP 3"),
    ("branches", "", "S_CBRANCH", "S_NOP 1"),
    (
        "merge-blocks",
        "",
        "bb.8",
        "S_NOP 3, implicit %10\n    S_ENDPGM",
    ),
    (
        "instructions",
        "S_NOP 3",
        "V_ADD",
        "S_NOP 3, implicit undef %10",
    ),
    ("instructions", "S_CMP_EQ_U32", "S_NOP 2", "S_CMP_EQ_U32"),
    ("blocks", "S_NOP 1", "S_NOP 3", "S_NOP 1"),
    ("edges", "", "S_CBRANCH", "S_NOP 3"),
    ("jumps", "", "S_BRANCH", "S_CBRANCH"),
    ("registers", "V_ADD", "S_NOP 3", "V_ADD"),
    ("copies", "", "%21:vreg_64 = COPY", "%20, 0, 0"),
    ("bypass", "", "V_ADD", "COPY %11"),
    ("bundles", "", "BUNDLE", "\n    S_NOP 2"),
    ("register-defs", "", "V_ADD", "%12:vgpr_32 = IMPLICIT_DEF"),
    (
        "operands",
        "",
        "implicit %13",
        "S_CBRANCH_SCC1 %bb.1, implicit $scc",
    ),
    (
        "register-uses",
        "",
        "implicit %13",
        "1234, undef %11, implicit $exec",
    ),
    (
        "live-ins",
        "COPY $vgpr0",
        ", $sgpr4",
        "liveins: $vgpr0_vgpr1",
    ),
    (
        "register-masks",
        "$sgpr5",
        "($sgpr4",
        "CustomRegMask($sgpr5)",
    ),
    (
        "sub-registers",
        "",
        "implicit %10\n",
        "%21.sub0:vreg_64 = COPY %20.sub0",
    ),
    (
        "register-classes",
        "",
        "vreg_256",
        "undef %10.sub1:vreg_64 = COPY",
    ),
    ("immediates", "", "1234", "V_ADD_U32_e32 0,"),
    ("comments", "", "a remark", "# RUN:"),
    ("debug-info", "", "debug-location", "V_ADD"),
    ("cfi", "", "CFI_", "DBG_VALUE"),
    ("memory-operands", "", "::", "GLOBAL_LOAD"),
    ("instruction-flags", "", "nsw", "= V_ADD"),
    ("operand-flags", "", "killed", "GLOBAL_LOAD_DWORD %21"),
    ("block-attributes", "", "0x8000", "bb.1.loop:"),
    (
        "ir-instruction-references",
        "",
        "%ir.p",
        "(load (s32), addrspace 1)",
    ),
    ("ir-block-references", "", "bb.0.entry", "bb.1 (align 16):"),
    ("ir-function-references", "", "name: slot", "%stack.1,"),
    ("default-keys", "", "hasCalls", "isSSA: false"),
    ("keys", "stackSize", "alignment: 16", "constants:"),
    (
        "function-live-ins",
        "",
        "reg: '$vgpr0_vgpr1'",
        "liveins: $vgpr0_vgpr1",
    ),
    ("register-hints", "", "preferred-register", "id: 99"),
    (
        "register-declarations",
        "",
        "registers:",
        "%10.sub6:vreg_256",
    ),
    ("stack-objects", "", "size: 16", "%stack.1.slot"),
    ("constants", "", "i32 77", "jumpTable"),
    ("jump-tables", "", "jumpTable", "i32 77"),
    (
        "UNLINK,instructions,embedded-ir",
        "S_NOP 3",
        "define",
        "name: f",
    ),
    (
        "UNLINK,ir-stubs",
        "",
        "%pair",
        "@\"a table\" = external addrspace(1) global i8",
    ),
    (
        "UNLINK,ir-bodies",
        "",
        "alloca",
        "#0 !dbg !3 {\n    unreachable",
    ),
    (
        "ir-entities",
        "",
        "@unused",
        "!1 = !DIFile(filename: \"a;{.c\"",
    ),
    (
        "UNLINK,ir-bodies,ir-attributes",
        "target-cpu",
        "nounwind",
        "define amdgpu_ps void @f() #0 {",
    ),
    (
        "ir-metadata",
        "",
        "retainedNodes",
        "(name: \"f\", unit: !0)",
    ),
    ("globals", "", "lo) @", "lo) &\"a table\""),
    ("repair", "", "BUNDLE {", "BUNDLE implicit-def $scc {"),
    ("renumber", "", "bb.7", "bb.3:"),
];

fn reduced(steps: &[&str], wanted: &str) -> String {
    let steps = steps
        .iter()
        .map(|name| ReductionStep::named(name).unwrap())
        .collect();
    let predicate = |module: &Module| module.to_string().contains(wanted);
    let options = Options {
        steps,
        ..Options::default()
    };
    reduce(&parse(REAL, Some(Arch::Amdgpu)), predicate, &options)
        .module
        .to_string()
}

#[test]
fn each_step_has_its_effect() {
    let mut failures = Vec::new();
    for &(steps, wanted, gone, result) in EFFECTS {
        let steps = steps.replace("UNLINK", UNLINK);
        let steps: Vec<_> = steps.split(',').collect();
        let (before, after) = (reduced(&[], wanted), reduced(&steps, wanted));
        if !before.contains(gone) || after.contains(gone) || !after.contains(result) {
            failures.push(format!(
                "{steps:?} should remove {gone:?} and give {result:?}:\n{after}"
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    for step in STEPS {
        assert!(
            EFFECTS
                .iter()
                .any(|(steps, ..)| steps.rsplit(',').next() == Some(step.name)),
            "{step:?}"
        );
    }
}

#[test]
fn the_ir_stays_while_the_code_refers_to_it() {
    let text = reduced(
        &[
            "embedded-ir",
            "ir-stubs",
            "ir-bodies",
            "ir-entities",
            "ir-attributes",
        ],
        "",
    );
    for needed in [
        "%slot = alloca",
        "loop:",
        "(ptr addrspace(1) %p)",
        "%pair = type",
        "!5 = !{}",
        "!4 = ",
    ] {
        assert!(text.contains(needed), "{needed}:\n{text}");
    }
}

#[test]
fn all_steps_leave_one_tidy_instruction() {
    let all: Vec<_> = STEPS.iter().map(|step| step.name).collect();
    let expected = "\
# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=none -o - %s
---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    %0:vgpr_32 = V_ADD_U32_e32 0, undef %1:vgpr_32, implicit $exec
...
";
    assert_eq!(reduced(&all, "V_ADD"), expected);
}

#[test]
fn a_cautious_reduction_keeps_what_describes_the_machine() {
    let options = Options {
        cautious: true,
        ..Options::default()
    };
    let predicate = |module: &Module| module.to_string().contains("V_ADD");
    let module = reduce(&parse(REAL, None), predicate, &options).module;
    let text = module.to_string();
    assert_eq!(mirfuzz_reducer::instruction_count(&module), 1, "{text}");
    for needed in [
        "target triple",
        "amdgpu_ps",
        "\"target-cpu\"=\"gfx900\"",
        "1234",
        "$exec",
    ] {
        assert!(text.contains(needed), "{needed}:\n{text}");
    }
}

#[test]
fn a_call_frame_goes_whole_and_keeps_its_key() {
    let text = "---\nname: f\nframeInfo:\n  adjustsStack: true\nbody: |\n  bb.0:\n    \
                ADJCALLSTACKDOWN 32, 0\n    NOP\n    ADJCALLSTACKUP 32, 0\n    NOP\n...\n";
    let predicate = |module: &Module| {
        let text = module.to_string();
        let has_frame = text.contains("ADJCALLSTACKDOWN 32");
        assert_eq!(has_frame, text.contains("ADJCALLSTACKUP 32"), "{text}");
        assert!(!has_frame || text.contains("adjustsStack"), "{text}");
        has_frame
    };
    let reduced = reduce(&parse(text, None), predicate, &Options::default()).module;
    assert_eq!(mirfuzz_reducer::instruction_count(&reduced), 2);
}

#[test]
fn a_call_frame_across_blocks_keeps_its_start() {
    let text = "name: f\nbody: |\n  bb.0:\n    ADJCALLSTACKDOWN 8, 0\n  \
                bb.1 (call-frame-size 8):\n    ADJCALLSTACKUP 8, 0\n  bb.2:\n";
    let predicate = |module: &Module| module.to_string().contains("ADJCALLSTACKUP");
    let reduced = reduce(&parse(text, None), predicate, &Options::default()).module;
    assert!(
        reduced.to_string().contains("ADJCALLSTACKDOWN"),
        "{reduced}"
    );
}

#[test]
fn no_operand_is_narrowed_to_a_part_that_no_register_names() {
    let text = "name: f
tracksRegLiveness: true
body: |
  bb.0:
    %0:ddd = IMPLICIT_DEF
    %1:ddd = COPY %0
    HINT 0, implicit %1
";
    let module = parse(text, Some(Arch::Aarch64));
    let offered = std::sync::Mutex::new(String::new());
    let record = |candidate: &Module| {
        *offered.lock().unwrap() += &candidate.to_string();
        false
    };
    reduce(&module, record, &Options::default());
    let offered = offered.into_inner().unwrap();
    assert!(
        offered.contains("ssub") && !offered.contains("_hi"),
        "{offered}"
    );
}
