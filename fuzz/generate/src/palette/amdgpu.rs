//! AMDGPU, gfx900. A vector instruction reads at most one scalar register or literal.

use super::{Bank, Family, Form, Role, Sketch};
use crate::Feature;

pub(super) fn offers(feature: Feature) -> bool {
    feature.is_common() || feature == Feature::Divergence
}

pub fn sketch(release: u32, form: Form) -> Sketch {
    let scalars = vec![
        Family::plain("sreg_32 sreg_32 sgpr_32 sreg_32_xm0_xexec"),
        Family::tuple("sreg_64 sgpr_64 sgpr_64 sreg_64_xexec", "sub"),
        Family::tuple("sgpr_128", "sub"),
        Family::tuple("sgpr_256", "sub"),
        Family::tuple("sgpr_512", "sub"),
        Family::tuple("sgpr_1024", "sub"),
    ];
    let mut vectors = vec![Family::plain("vgpr_32")];
    let tuples = [
        "vreg_64",
        "vreg_96",
        "vreg_128",
        "vreg_256",
        "vreg_512",
        "vreg_1024",
    ];
    vectors.extend(tuples.map(|class| Family::tuple(class, "sub")));
    let mut sketch = Sketch {
        banks: vec![
            (Bank::of(96, 32), scalars),
            // A function without attributes gets a quarter of the vector registers.
            (
                Bank {
                    per_thread: true,
                    ..Bank::of(64, 32)
                },
                vectors,
            ),
        ],
        avoided: "sgpr30 sgpr31 vcc m0",
        inputs: &[
            (b'P', "sgpr_64", "sgpr4_sgpr5"),
            (b'X', "sreg_32", "sgpr6"),
            (b'Q', "vreg_64", "vgpr0_vgpr1"),
            (b'Y', "vgpr_32", "vgpr2"),
        ],
        arguments: &[
            ("sgpr_32", "sgpr7"),
            ("sgpr_128", "sgpr8_sgpr9_sgpr10_sgpr11"),
            ("sgpr_64", "sgpr12_sgpr13"),
            ("vgpr_32", "vgpr3"),
            ("vreg_128", "vgpr4_vgpr5_vgpr6_vgpr7"),
            ("vreg_64", "vgpr8_vgpr9"),
        ],
        // Older releases share only the empty mask with the table, and no loop counter survives it.
        call_mask: match release {
            21.. => Some("csr_amdgpu"),
            13.. if form != Form::Allocated => Some("csr_amdgpu_noregs"),
            _ => None,
        },
        function_info: &[
            ("scratchRSrcReg", "$sgpr0_sgpr1_sgpr2_sgpr3"),
            ("frameOffsetReg", "$sgpr33"),
            ("stackPtrOffsetReg", "$sgpr32"),
        ],
        ..Sketch::default()
    };
    values(&mut sketch, release);
    memory(&mut sketch, release);
    uniform_control(&mut sketch, release);
    divergent_control(&mut sketch, release, form);
    sketch
}

const SCALAR_COMPARE: &str = "S_CMP_LT_U32|S_CMP_GT_U32|S_CMP_EQ_U32|S_CMP_LG_U32";
const VECTOR_COMPARE: &str = "V_CMP_LT_U32_e64|V_CMP_GT_U32_e64|V_CMP_EQ_U32_e64|V_CMP_NE_U32_e64";

fn values(sketch: &mut Sketch, release: u32) {
    sketch.add(
        Role::Constant,
        "sreg_32 = S_MOV_B32 #30000|#30000|#30000|#64
         sreg_64 = S_MOV_B64 #30000|#64
         vgpr_32 = V_MOV_B32_e32 #30000|#30000|#30000|#64
         vreg_64 = V_MOV_B64_PSEUDO #30000",
    );
    sketch.add(
        Role::Arithmetic,
        "sreg_32 = S_ADD_U32|S_SUB_U32|S_ADD_I32|S_SUB_I32|S_MUL_I32 sreg_32, sreg_32|sreg_32|#30000
         sreg_32 = S_AND_B32|S_OR_B32|S_XOR_B32 sreg_32, sreg_32|sreg_32|#30000
         sreg_32 = S_LSHL_B32|S_LSHR_B32 sreg_32, 1..7|sreg_32
         sreg_32 = S_NOT_B32 sreg_32
         sreg_32 = S_ADDK_I32 sreg_32, #30000
         sreg_64 = S_AND_B64|S_OR_B64|S_XOR_B64|S_ANDN2_B64 sreg_64, sreg_64
         vgpr_32 = V_ADD_U32_e32|V_SUB_U32_e32|V_SUBREV_U32_e32 vgpr_32|sreg_32|#30000, vgpr_32
         vgpr_32 = V_AND_B32_e32|V_OR_B32_e32|V_XOR_B32_e32 vgpr_32|sreg_32|#30000, vgpr_32
         vgpr_32 = V_LSHLREV_B32_e32 1..7|vgpr_32, vgpr_32",
    );
    // The table's form reads `$mode`.
    if release >= 11 {
        sketch.add(
            Role::Arithmetic,
            "vgpr_32 = V_MAC_F32_e32 vgpr_32, vgpr_32, vgpr_32",
        );
    }
    if release >= 13 {
        sketch.add(
            Role::Arithmetic,
            "vreg_64 = V_MQSAD_PK_U16_U8_e64 vreg_64, vgpr_32, vreg_64, 0",
        );
    }
    sketch.add(
        Role::Transfer,
        "vgpr_32 = COPY|COPY|V_MOV_B32_e32 sreg_32
         vreg_64 = COPY sreg_64
         vreg_128 = COPY sgpr_128
         sreg_32_xm0_xexec = V_READFIRSTLANE_B32 vgpr_32",
    );
    sketch.add(
        Role::Select,
        format!(
            "{SCALAR_COMPARE} sreg_32!|%X, sreg_32!|#30000; ...; sreg_32 = S_CSELECT_B32 sreg_32, sreg_32
             {SCALAR_COMPARE} sreg_32!|%X, sreg_32!; ...; sreg_64 = S_CSELECT_B64 sreg_64, sreg_64
             sreg_32 = S_ADD_U32 sreg_32, sreg_32; ...; sreg_32 = S_ADDC_U32 sreg_32, sreg_32|0
             %c:sreg_64_xexec = {VECTOR_COMPARE} vgpr_32!|%X, vgpr_32!|%Y; ...; \
                 vgpr_32 = V_CNDMASK_B32_e64 0, vgpr_32|#64, 0, vgpr_32, %c"
        ),
    );
    sketch.add(
        Role::Redefine,
        "%a:sreg_32 = S_MOV_B32 #30000; %a = S_ADD_I32 %a, 1",
    );
}

/// Scalar loads read constant memory through `%P`; threads have their own at `%Q`.
fn memory(sketch: &mut Sketch, release: u32) {
    let (scalar_policy, policy) = if release < 13 {
        ("0, 0", "0, 0, 0")
    } else {
        ("0", "0")
    };
    let scalars = [
        ("sreg_32_xm0_xexec", "", 4),
        ("sreg_64_xexec", "X2", 8),
        ("sgpr_128", "X4", 16),
        ("sgpr_256", "X8", 32),
        ("sgpr_512", "X16", 64),
    ];
    for (class, width, bytes) in scalars {
        let load = format!("{class} = S_LOAD_DWORD{width}_IMM %P, offset, {scalar_policy}");
        sketch.add(
            Role::Load,
            format!("{load} :: dereferenceable invariant load {bytes}, addrspace 4"),
        );
    }
    let vectors = [
        ("vgpr_32", "", 4),
        ("vreg_64", "X2", 8),
        ("vreg_96", "X3", 12),
        ("vreg_128", "X4", 16),
    ];
    for (class, width, bytes) in vectors {
        let load = format!("{class} = GLOBAL_LOAD_DWORD{width} %Q, offset, {policy}");
        let store = format!("GLOBAL_STORE_DWORD{width} %Q, {class}, offset, {policy}");
        sketch.add(Role::Load, format!("{load} :: load {bytes}, addrspace 1"));
        sketch.add(
            Role::Store,
            format!("{store} :: store {bytes}, addrspace 1"),
        );
    }
    let swizzle_and_policy = match release {
        ..13 => "0, 0, 0, 0, 0",
        13..16 => "0, 0, 0",
        _ => "0, 0",
    };
    let place = format!("local, $sgpr0_sgpr1_sgpr2_sgpr3, 0, offset, {swizzle_and_policy}");
    sketch.add(
        Role::Load,
        format!("vgpr_32 = BUFFER_LOAD_DWORD_OFFEN {place} :: load 4, addrspace 5"),
    );
    sketch.add(
        Role::Store,
        format!("BUFFER_STORE_DWORD_OFFEN vgpr_32, {place} :: store 4, addrspace 5"),
    );
}

fn uniform_control(sketch: &mut Sketch, release: u32) {
    sketch.add(Role::Observe, "S_NOP 0");
    sketch.add(Role::Jump, "S_BRANCH label");
    sketch.add(Role::Return, "S_ENDPGM 0");
    if release >= 15 {
        sketch.add(Role::Return, "S_ENDPGM 0\n S_ENDPGM 0\n SI_RETURN");
    }
    if sketch.call_mask.is_some() {
        sketch.add(Role::Call, "$sgpr30_sgpr31 = SI_CALL %P, 0, mask");
    }
    let bit = "%a:sreg_32 = S_AND_B32 %X, 1|2|4|8|16|32; S_CMP_EQ_U32|S_CMP_LG_U32 %a, 0";
    sketch.add(
        Role::Branch,
        format!(
            "{bit}; ...; S_CBRANCH_SCC0|S_CBRANCH_SCC1 label
             S_CMP_LT_U32|S_CMP_GT_U32 %X, sreg_32!|#64; ...; S_CBRANCH_SCC0|S_CBRANCH_SCC1 label
             {SCALAR_COMPARE} sreg_32!, sreg_32!|%X; S_CBRANCH_SCC0|S_CBRANCH_SCC1 label
             {bit}; %c:sreg_64 = S_CSELECT_B64 -1, 0; $vcc = S_AND_B64 $exec, %c; \
                 S_CBRANCH_VCCZ|S_CBRANCH_VCCNZ label"
        ),
    );
    sketch.add(Role::LoopStart, "%I:sreg_32 = S_AND_B32 %X|sreg_32!, 3");
    sketch.add(
        Role::LoopEnd,
        "%I = S_ADD_I32 %I, 1; S_CMP_LT_U32 %I, 3..4; S_CBRANCH_SCC1 label",
    );
}

fn divergent_control(sketch: &mut Sketch, release: u32, form: Form) {
    let bit = "%v:vgpr_32 = V_AND_B32_e32 1|2|4|8, %Y; %a:sreg_64 = V_CMP_EQ_U32_e64|V_CMP_NE_U32_e64 0, %v";
    sketch.add(
        Role::ThreadCondition,
        format!(
            "%c:sreg_64 = V_CMP_LT_U32_e64|V_CMP_GT_U32_e64 vgpr_32!|%X, %Y
             %v:vgpr_32 = V_AND_B32_e32 1|2|4|8, %Y; %c:sreg_64 = V_CMP_EQ_U32_e64|V_CMP_NE_U32_e64 0, %v
             {bit}; %c:sreg_64 = S_AND_B64|S_AND_B64|S_XOR_B64 $exec, %a
             {bit}; %b:sreg_64 = {VECTOR_COMPARE} vgpr_32!|sreg_32!, %Y; \
                 %c:sreg_64 = S_AND_B64|S_OR_B64|S_XOR_B64|S_ANDN2_B64 %a, %b"
        ),
    );
    sketch.add(
        Role::ThreadLoopStart,
        "%I:vgpr_32 = V_AND_B32_e32 3, %Y|%Y|vgpr_32!; %M:sreg_64 = S_MOV_B64 0",
    );
    let count = "%I = V_ADD_U32_e32 1, %I; %c:sreg_64 = V_CMP_GT_U32_e64 %I, 2..3";
    let masked = "%c:sreg_64 = S_AND_B64 $exec, %c";
    if form == Form::Selected {
        let exec_fix = if release < 12 { ", 0" } else { "" };
        let repeat = "%M = SI_IF_BREAK %c, %M; SI_LOOP %M, label";
        sketch.add(Role::ThreadIf, "%M:sreg_64 = SI_IF %c, label");
        sketch.add(
            Role::ThreadElse,
            format!("%M:sreg_64 = SI_ELSE %M, label{exec_fix}"),
        );
        sketch.add(Role::ThreadEnd, "SI_END_CF %M");
        sketch.add(
            Role::ThreadLoopEnd,
            format!("{count}; {repeat}\n {count}; {masked}; {repeat}"),
        );
        return;
    }
    // Until allocation, writes to `$exec` are terminators, so that no copy lands after them.
    let term = if form == Form::Lowered { "_term" } else { "" };
    let skip = "S_CBRANCH_EXECZ label";
    sketch.add(
        Role::ThreadIf,
        format!(
            "%s:sreg_64 = COPY $exec, implicit-def $exec; %t:sreg_64 = S_AND_B64 %s, %c; \
                 %M:sreg_64 = S_XOR_B64 %t, %s; $exec = S_MOV_B64{term} %t; {skip}"
        ),
    );
    if form == Form::Allocated {
        sketch.add(
            Role::ThreadIf,
            format!("%s:sreg_64 = S_AND_SAVEEXEC_B64 %c; %M:sreg_64 = S_XOR_B64 $exec, %s; {skip}"),
        );
    }
    sketch.add(Role::ThreadFlow, "%M:sreg_64 = S_OR_SAVEEXEC_B64 %M");
    sketch.add(
        Role::ThreadElse,
        format!("%M:sreg_64 = S_AND_B64 $exec, %M; $exec = S_XOR_B64{term} $exec, %M; {skip}"),
    );
    sketch.add(Role::ThreadEnd, "$exec = S_OR_B64 $exec, %M");
    sketch.add(
        Role::ThreadLoopEnd,
        format!(
            "{count}; %M = S_OR_B64 %c, %M; $exec = S_ANDN2_B64{term} $exec, %M; S_CBRANCH_EXECNZ label"
        ),
    );
}
