//! x86-64. Writing 32 bits clears the top half; writing 8 or 16 keeps the rest.

use super::{Bank, Family, Role, Sketch};
use crate::Feature;

pub(super) fn offers(feature: Feature) -> bool {
    match feature {
        Feature::SubregToReg => true,
        // It has no tuples.
        Feature::WideTuple | Feature::LaneShuffle | Feature::RegSequence | Feature::CopyBundle => {
            false
        }
        _ => feature.is_common(),
    }
}

const ADDRESS: &str = "%P, 1, $noreg, offset, $noreg";

const LOCAL: &str = "local, 1, $noreg, offset, $noreg";

pub fn sketch(release: u32) -> Sketch {
    let integers = vec![
        Family::plain("gr8"),
        Family::nested("gr16", "sub_8bit", ""),
        Family::nested(
            "gr32 gr32 gr32 gr32_nosp gr32_abcd",
            "sub_8bit sub_16bit",
            "",
        ),
        Family::nested("gr64 gr64 gr64_nosp", "sub_8bit sub_16bit", "sub_32bit"),
    ];
    let mut sketch = Sketch {
        banks: vec![
            (Bank::of(15, 64), integers),
            (Bank::of(16, 128), vec![Family::plain("vr128")]),
        ],
        inputs: &[(b'P', "gr64", "rdi"), (b'X', "gr32", "esi")],
        arguments: &[
            ("gr64", "rdx"),
            ("gr32", "ecx"),
            ("gr64", "r8"),
            ("vr128", "xmm0"),
        ],
        call_mask: Some("csr_64"),
        has_inline_asm: true,
        ..Sketch::default()
    };
    values(&mut sketch);
    control(&mut sketch, release);
    sketch
}

fn values(sketch: &mut Sketch) {
    for (bits, limit) in [(8, 128), (16, 30000), (32, 30000), (64, 30000)] {
        let (class, bytes) = (format!("gr{bits}"), bits / 8);
        let immediate = if bits == 64 { "ri32" } else { "ri" };
        sketch.add(
            Role::Constant,
            format!("{class} = MOV{bits}{immediate} #{limit}"),
        );
        sketch.add(
            Role::Arithmetic,
            format!(
                "{class} = ADD{bits}rr|SUB{bits}rr|XOR{bits}rr|AND{bits}rr {class}, {class}
                 {class} = ADD{bits}{immediate}|XOR{bits}{immediate} {class}, #{limit}
                 {class} = NOT{bits}r|NEG{bits}r {class}"
            ),
        );
        for address in [ADDRESS, LOCAL] {
            sketch.add(
                Role::Load,
                format!("{class} = MOV{bits}rm {address} :: load {bytes}"),
            );
            sketch.add(
                Role::Store,
                format!("MOV{bits}mr {address}, {class} :: store {bytes}"),
            );
        }
    }
    sketch.add(
        Role::Constant,
        "%a:gr32 = MOV32ri #30000; vr128 = MOVDI2PDIrr %a",
    );
    sketch.add(
        Role::Arithmetic,
        "gr32 = MOVZX32rr8|MOVSX32rr8 gr8
         gr32 = MOVZX32rr16 gr16
         gr32 = MOV32r0
         gr64 = MOVSX64rr32 gr32
         gr64 = LEA64r gr64, 1|2|4, gr64_nosp, #128, $noreg
         gr32 = IMUL32rr gr32, gr32
         vr128 = PADDDrr|PSUBDrr|PXORrr vr128, vr128
         vr128 = PSHUFDri vr128, #128",
    );
    sketch.add(
        Role::Transfer,
        "vr128 = MOVDI2PDIrr gr32\n gr32 = MOVPDI2DIrr vr128",
    );
    sketch.add(
        Role::Select,
        "CMP32rr %X|gr32!, gr32!; ...; gr32 = CMOV32rr gr32, gr32, 2..7
         CMP32rr %X|gr32!, gr32!; ...; gr8 = SETCCr 2..7
         gr64 = ADD64rr gr64, gr64; ...; gr64 = ADC64rr gr64, gr64",
    );
    sketch.add(
        Role::Widen,
        "%a:gr32 = MOV32rr gr32; gr64 = SUBREG_TO_REG 0, %a, %subreg.sub_32bit
         %a:gr32 = ADD32rr gr32, gr32; ...; gr64 = SUBREG_TO_REG 0, %a, %subreg.sub_32bit
         %a:gr32 = MOV32ri #30000; ...; gr64 = SUBREG_TO_REG 0, %a, %subreg.sub_32bit",
    );
    let index = "%a:gr64_nosp = MOVZX64rr8 gr8!";
    sketch.add(
        Role::Load,
        format!("{index}; gr32 = MOV32rm %P, 1|4, %a, offset, $noreg :: load 4"),
    );
    sketch.add(
        Role::Store,
        format!("{index}; MOV32mr %P, 1|4, %a, offset, $noreg, gr32 :: store 4"),
    );
    sketch.add(Role::Load, format!("vr128 = MOVUPSrm {ADDRESS} :: load 16"));
    sketch.add(
        Role::Store,
        format!("MOVUPSmr {ADDRESS}, vr128 :: store 16"),
    );
    sketch.add(Role::Redefine, "%a:gr32 = MOV32ri #30000; %a = NOT32r %a");
}

fn control(sketch: &mut Sketch, release: u32) {
    sketch.add(Role::Observe, "LFENCE");
    sketch.add(Role::Call, "CALL64pcrel32 &callee, mask");
    // The table lacks the name that `RET64` had before release 14.
    sketch.add(
        Role::Return,
        if release < 14 {
            "RET 0"
        } else {
            "RET 0\n RET64"
        },
    );
    sketch.add(Role::Jump, "JMP_1 label");
    sketch.add(
        Role::Branch,
        "TEST32ri %X|gr32!, 1|2|4|8|16|32; ...; JCC_1 label, 4..5
         CMP32rr %X|gr32!, gr32!; ...; JCC_1 label, 2..7",
    );
    sketch.add(Role::LoopStart, "%I:gr32 = AND32ri %X|gr32!, 3");
    sketch.add(
        Role::LoopEnd,
        "%I = ADD32ri %I, 1; CMP32ri %I, 3..4; JCC_1 label, 2",
    );
}
