//! AArch64 with NEON. Writing a W, S or D register clears the rest of the X or Q register.

use super::{Bank, Family, Role, Sketch};
use crate::Feature;

pub(super) fn offers(feature: Feature) -> bool {
    feature.is_common() || feature == Feature::SubregToReg
}

pub fn sketch() -> Sketch {
    let integers = vec![
        Family::plain("gpr32 gpr32common gpr32common"),
        Family::nested("gpr64 gpr64common gpr64common", "", "sub_32"),
    ];
    let vectors = vec![
        Family::plain("fpr32"),
        Family::nested("fpr64", "", "ssub"),
        Family::nested("fpr128 fpr128 fpr128_lo", "", "ssub dsub"),
        Family::tuple("dd", "dsub0 dsub1"),
        Family::tuple("ddd", "dsub0 dsub1 dsub2"),
        Family::tuple("dddd", "dsub0 dsub1 dsub2 dsub3"),
        Family::tuple("qq", "qsub"),
        Family::tuple("qqq", "qsub"),
        Family::tuple("qqqq", "qsub"),
    ];
    let mut sketch = Sketch {
        banks: vec![(Bank::of(29, 64), integers), (Bank::of(32, 128), vectors)],
        avoided: "lr fp x18",
        inputs: &[(b'P', "gpr64common", "x0"), (b'X', "gpr32common", "w1")],
        arguments: &[
            ("gpr64common", "x2"),
            ("gpr32common", "w3"),
            ("fpr128", "q0"),
            ("fpr64", "d1"),
            ("fpr32", "s2"),
        ],
        call_mask: Some("csr_aarch64_aapcs"),
        has_inline_asm: true,
        ..Sketch::default()
    };
    values(&mut sketch);
    control(&mut sketch);
    sketch
}

fn values(sketch: &mut Sketch) {
    sketch.add(
        Role::Constant,
        "gpr32 = MOVi32imm #30000
         gpr64 = MOVi64imm #30000
         gpr32 = COPY $wzr
         gpr64 = COPY $xzr
         fpr32 = FMOVSi #256
         fpr64 = MOVIv2i32 #256, 0
         fpr128 = MOVIv4i32 #256, 0",
    );
    sketch.add(
        Role::Arithmetic,
        "gpr32 = ADDWrr|SUBWrr|EORWrr|ANDWrr gpr32, gpr32
         gpr64 = ADDXrr|SUBXrr|EORXrr|ANDXrr gpr64, gpr64
         gpr32common = ADDWri gpr32common, #256, 0
         gpr64 = SUBXrr|ORRXrr $xzr, gpr64
         gpr64 = MOVKXi gpr64, #30000, 16
         fpr64 = ADDv2i32|SUBv2i32|EORv8i8 fpr64, fpr64
         fpr128 = ADDv4i32|SUBv4i32|EORv16i8 fpr128, fpr128
         fpr128 = MLAv4i32 fpr128, fpr128, fpr128
         fpr128 = INSvi32lane fpr128, 0..3, fpr128, 0..3
         fpr128 = TBLv16i8Two qq, fpr128
         fpr128 = TBLv16i8Three qqq, fpr128
         fpr128 = TBXv16i8Four fpr128, qqqq, fpr128
         gpr32 = STXRW gpr32, %P",
    );
    sketch.add(
        Role::Transfer,
        "fpr32 = COPY gpr32
         gpr32 = COPY fpr32
         fpr64 = COPY gpr64
         gpr64 = COPY fpr64
         fpr128 = DUPv4i32gpr gpr32",
    );
    sketch.add(
        Role::Select,
        "gpr32 = SUBSWrr gpr32!|%X, gpr32!; ...; gpr32 = CSELWr gpr32, gpr32, 0..13
         gpr64 = SUBSXrr gpr64!, gpr64!; ...; gpr64 = CSELXr gpr64, gpr64, 0..13",
    );
    sketch.add(
        Role::Widen,
        "%a:gpr32 = ADDWrr gpr32, gpr32; gpr64 = SUBREG_TO_REG 0, %a, %subreg.sub_32
         %a:gpr32 = MOVi32imm #30000; ...; gpr64 = SUBREG_TO_REG 0, %a, %subreg.sub_32
         %a:fpr64 = ADDv2i32 fpr64, fpr64; fpr128 = SUBREG_TO_REG 0, %a, %subreg.dsub",
    );
    let scalars = [
        ("gpr32", "W", 4),
        ("gpr64", "X", 8),
        ("fpr32", "S", 4),
        ("fpr64", "D", 8),
        ("fpr128", "Q", 16),
    ];
    for ((class, letter, bytes), base) in scalars
        .into_iter()
        .flat_map(|it| [(it, "%P"), (it, "local")])
    {
        sketch.add(
            Role::Load,
            format!("{class} = LDR{letter}ui {base}, offset/{bytes} :: load {bytes}"),
        );
        sketch.add(
            Role::Store,
            format!("STR{letter}ui {class}, {base}, offset/{bytes} :: store {bytes}"),
        );
    }
    // 4097 encodes the mask of the two low bits.
    sketch.add(
        Role::Load,
        "gpr64, gpr64 = LDPXi %P, offset/8 :: load 16
         %a:gpr64common = ANDXri gpr64!, 4097; gpr32 = LDRWroX %P, %a, 0, 1 :: load 4
         %a:gpr64common = ADDXri %P, 0|8|16, 0; %a, gpr64 = LDRXpre|LDRXpost %a, 8|16 :: load 8; gpr64 = LDRXui %a, 0..1 :: load 8",
    );
    sketch.add(
        Role::Store,
        "STPXi gpr64|$xzr, gpr64, %P, offset/8 :: store 16
         STRWui $wzr, %P, offset/4 :: store 4
         STRXui $xzr, %P, offset/8 :: store 8
         %a:gpr64common = ANDXri gpr64!, 4097; STRWroX gpr32, %P, %a, 0, 1 :: store 4
         %a:gpr64common = ADDXri %P, 0|8|16, 0; %a = STRXpre|STRXpost gpr64, %a, 8|16 :: store 8; STRXui gpr64, %a, 0..1 :: store 8",
    );
    let tuples = [
        ("dd", "Twov2s", 16),
        ("ddd", "Threev2s", 24),
        ("dddd", "Fourv2s", 32),
        ("qq", "Twov4s", 32),
        ("qqq", "Threev4s", 48),
        ("qqqq", "Fourv4s", 64),
    ];
    for (class, list, bytes) in tuples {
        sketch.add(
            Role::Load,
            format!("{class} = LD1{list} %P :: load {bytes}"),
        );
        sketch.add(
            Role::Store,
            format!("ST1{list} {class}, %P :: store {bytes}"),
        );
    }
    sketch.add(
        Role::Redefine,
        "%a:gpr32 = MOVi32imm #30000; %a = ADDWrr %a, %a",
    );
}

fn control(sketch: &mut Sketch) {
    sketch.add(Role::Observe, "HINT 0");
    sketch.add(Role::Call, "BL &callee, mask");
    sketch.add(Role::Return, "RET_ReallyLR");
    sketch.add(Role::Jump, "B label");
    sketch.add(
        Role::Branch,
        "TBZW|TBNZW %X|gpr32!, 0..5, label
         %a:gpr32 = SUBSWrr %X|gpr32!, gpr32!; ...; Bcc 0..13, label",
    );
    // 1 encodes the mask of the two low bits.
    sketch.add(Role::LoopStart, "%I:gpr32common = ANDWri %X|gpr32!, 1");
    sketch.add(
        Role::LoopEnd,
        "%I = ADDWri %I, 1, 0; %a:gpr32 = SUBSWri %I, 3..4, 0; Bcc 3, label",
    );
}
