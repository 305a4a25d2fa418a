//! RISC-V with the V extension. A vector register counts as 64 bits, its smallest size.

use mirfuzz_ir::Stage;

use super::{Bank, Family, Form, Role, Sketch};
use crate::Feature;

pub(super) fn offers(feature: Feature, stage: Stage) -> bool {
    match feature {
        Feature::Select => false,

        Feature::TiedOperand => stage != Stage::PostRa,
        _ => feature.is_common(),
    }
}

pub fn sketch(release: u32, form: Form) -> Sketch {
    let mut sketch = Sketch {
        banks: vec![
            (
                Bank::of(28, 64),
                vec![Family::plain("gpr gpr gprnox0 gprc")],
            ),
            (Bank::of(32, 64), vec![Family::plain("fpr64")]),
        ],
        avoided: "x1",
        inputs: &[(b'P', "gpr", "x10"), (b'X', "gpr", "x11")],
        arguments: &[("gpr", "x12"), ("gpr", "x13")],
        call_mask: Some("csr_ilp32d_lp64d"),
        has_inline_asm: true,
        ..Sketch::default()
    };
    scalars(&mut sketch);
    if release >= 14 {
        vectors(&mut sketch);
    }
    // Older releases give these other operands, and after allocation they need `vsetvli`.
    if release >= 19 && form != Form::Allocated {
        vector_pseudos(&mut sketch);
    }
    sketch
}

fn scalars(sketch: &mut Sketch) {
    sketch.add(
        Role::Constant,
        "gpr = ADDI $x0, #2048
         gpr = COPY $x0
         %a:gpr = ADDI $x0, #2048; fpr64 = FMV_D_X %a",
    );
    sketch.add(
        Role::Arithmetic,
        "gpr = ADD|SUB|XOR|AND|MUL gpr, gpr
         gpr = ADDI|XORI gpr, #2048
         fpr64 = FSGNJX_D fpr64, fpr64",
    );
    sketch.add(Role::Transfer, "fpr64 = FMV_D_X gpr\n gpr = FMV_X_D fpr64");
    for base in ["%P", "local"] {
        sketch.add(
            Role::Load,
            format!("gpr = LD {base}, offset :: load 8\n fpr64 = FLD {base}, offset :: load 8"),
        );
        sketch.add(
            Role::Store,
            format!("SD gpr|$x0, {base}, offset :: store 8\n FSD fpr64, {base}, offset :: store 8"),
        );
    }
    sketch.add(Role::Redefine, "%a:gpr = ADDI $x0, #2048; %a = ADDI %a, 1");
    sketch.add(Role::Observe, "FENCE 3, 3");
    sketch.add(
        Role::Call,
        "PseudoCALL target-flags(riscv-call) &callee, mask",
    );
    sketch.add(Role::Return, "PseudoRET");
    sketch.add(Role::Jump, "PseudoBR label");
    sketch.add(
        Role::Branch,
        "%a:gpr = ANDI %X|gpr!, 1|2|4|8|16|32; ...; BEQ|BNE %a, $x0, label
         BLT|BGE|BLTU|BGEU %X|gpr!, gpr!, label",
    );
    sketch.add(Role::LoopStart, "%I:gpr = ANDI %X|gpr!, 3");
    sketch.add(
        Role::LoopEnd,
        "%I = ADDI %I, 1; %a:gpr = SLTIU %I, 3..4; BNE %a, $x0, label",
    );
}

/// Whole-register loads and stores, which do not depend on `$vtype`.
fn vectors(sketch: &mut Sketch) {
    let mut families = vec![Family::plain("vr vr vrnov0")];
    let tuples = [
        "vrm2 vrm2nov0",
        "vrm4",
        "vrm8",
        "vrn2m1",
        "vrn3m1",
        "vrn4m1",
        "vrn2m2",
        "vrn3m2",
        "vrn2m4",
    ];
    families.extend(tuples.map(|classes| Family::tuple(classes, "sub_vrm")));
    sketch.banks.push((Bank::of(32, 64), families));
    for (class, count) in [("vr", 1), ("vrm2", 2), ("vrm4", 4), ("vrm8", 8)] {
        let load = format!("%a:gpr = ADDI %P, #2048; {class} = VL{count}RE8_V %a");
        sketch.add(Role::Constant, load);
        sketch.add(Role::Load, format!("{class} = VL{count}RE8_V %P"));
        sketch.add(Role::Store, format!("VS{count}R_V {class}, %P"));
    }
}

/// The last operands are the length (-1 for all), log2 of the element's bits, and the policy.
fn vector_pseudos(sketch: &mut Sketch) {
    for (class, group) in [("vr", "M1"), ("vrm2", "M2"), ("vrm4", "M4")] {
        sketch.add(
            Role::Constant,
            format!(
                "%a:gpr = ADDI $x0, #2048; {class} = PseudoVMV_V_X_{group} undef, %a, -1, 5, 0"
            ),
        );
        sketch.add(
            Role::Arithmetic,
            format!(
                "{class} = PseudoVADD_VV_{group}|PseudoVSUB_VV_{group} undef|{class}, {class}, {class}, -1, 5, 0
                 {class} = PseudoVRGATHER_VI_{group} undef|{class}, {class}, 0..1, -1, 5, 0"
            ),
        );
    }
    sketch.add(
        Role::Arithmetic,
        "vrm2 = PseudoVWADD_VV_M1 undef|vrm2, vr, vr, -1, 5, 0
         vrm4 = PseudoVWADD_VV_M2 undef|vrm4, vrm2, vrm2, -1, 5, 0",
    );
    for (class, fields, group) in [
        ("vrn2m1", 2, "M1"),
        ("vrn3m1", 3, "M1"),
        ("vrn2m2", 2, "M2"),
    ] {
        sketch.add(
            Role::Load,
            format!("{class} = PseudoVLSEG{fields}E32_V_{group} undef, %P, -1, 5, 2"),
        );
        sketch.add(
            Role::Store,
            format!("PseudoVSSEG{fields}E32_V_{group} {class}, %P, -1, 5"),
        );
    }
}
