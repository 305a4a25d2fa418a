//! Thumb2 with VFP and NEON. Condition codes 0 to 13 are the ones that depend on `$cpsr`.

use super::{Bank, Family, Role, Sketch};
use crate::Feature;

pub(super) fn offers(feature: Feature) -> bool {
    feature.is_common() || matches!(feature, Feature::Predication | Feature::ItBlock)
}

const CONSTANTS: &str = "
    rgpr = t2MOVi #256, @, $noreg
    rgpr = t2MOVi16 #30000, @";

const INTEGER: &str = "
    rgpr = t2ADDrr|t2SUBrr|t2ANDrr|t2ORRrr|t2EORrr rgpr, rgpr, @, $noreg
    rgpr = t2ADDri|t2SUBri|t2ANDri rgpr, #256, @, $noreg
    rgpr = t2MUL rgpr, rgpr, @
    rgpr = t2MOVr rgpr, @, $noreg
    rgpr = tMOVr rgpr, @";

const FLOAT_MOVES: &str = "
    spr = VMOVS spr, @
    dpr = VMOVD dpr, @";

const TRANSFERS: &str = "
    spr = VMOVSR rgpr, @
    rgpr = VMOVRS spr, @
    dpr = VMOVDRR rgpr, rgpr, @
    rgpr, rgpr = VMOVRRD dpr, @";

const LOADS: &str = "
    rgpr = t2LDRi12 %P, offset, @ :: load 4
    spr = VLDRS %P, offset/4, @ :: load 4
    dpr = VLDRD %P, offset/4, @ :: load 8";

const STORES: &str = "
    t2STRi12 rgpr, %P, offset, @ :: store 4
    VSTRS spr, %P, offset/4, @ :: store 4
    VSTRD dpr, %P, offset/4, @ :: store 8";

pub fn sketch() -> Sketch {
    let integers = vec![
        Family::plain("gprnopc rgpr rgpr rgpr rgpr tgpr"),
        Family::tuple("gprpairnosp", "gsub"),
    ];
    let floats = vec![
        Family::plain("spr"),
        Family::tuple("dpr dpr_vfp2", "ssub"),
        Family::tuple("qpr qpr_vfp2", "ssub dsub"),
        Family::tuple("qqpr", "dsub qsub"),
        Family::tuple("qqqqpr", "dsub qsub qqsub"),
    ];
    let mut sketch = Sketch {
        banks: vec![(Bank::of(14, 32), integers), (Bank::of(32, 64), floats)],
        avoided: "lr",
        inputs: &[(b'P', "rgpr", "r0"), (b'X', "rgpr", "r1")],
        arguments: &[
            ("rgpr", "r2"),
            ("rgpr", "r3"),
            ("qpr_vfp2", "q0"),
            ("dpr_vfp2", "d2"),
            ("spr", "s6"),
        ],
        call_mask: Some("csr_aapcs"),
        ..Sketch::default()
    };
    values(&mut sketch);
    control(&mut sketch);
    sketch
}

fn values(sketch: &mut Sketch) {
    sketch.add(Role::Constant, CONSTANTS);
    sketch.add(
        Role::Constant,
        "%a:rgpr = t2MOVi16 #30000, @; spr = VMOVSR %a, @
         dpr = VMOVv2i32 #256, @
         qpr = VMOVv4i32 #256, @",
    );
    sketch.add(Role::Arithmetic, INTEGER);
    sketch.add(Role::Arithmetic, FLOAT_MOVES);
    sketch.add(
        Role::Arithmetic,
        "rgpr = t2MOVTi16 rgpr, #30000, @
         dpr = VORRd|VEORd|VADDv2i32 dpr, dpr, @
         qpr = VORRq|VEORq|VADDv4i32 qpr, qpr, @
         dpr = VSETLNi32 dpr, rgpr, 0..1, @
         rgpr = t2STREX rgpr, %P, 0, @",
    );
    sketch.add(Role::Transfer, TRANSFERS);
    sketch.add(
        Role::Transfer,
        "rgpr = VGETLNi32 dpr, 0..1, @\n spr = COPY rgpr\n rgpr = COPY spr",
    );
    sketch.add(
        Role::Select,
        "t2CMPrr rgpr!|%X, rgpr!, @; ...; rgpr = t2MOVCCr rgpr, rgpr, 0..13, $cpsr
         rgpr = t2SUBrr|t2ADDrr rgpr!, rgpr!|%X, @, def $cpsr; ...; rgpr = t2MOVCCr rgpr, rgpr, 0..13, $cpsr",
    );
    sketch.add(Role::Load, LOADS);
    sketch.add(
        Role::Load,
        "rgpr, rgpr = t2LDRDi8 %P, offset, @ :: load 8
         qpr = VLD1q64 %P, 0, @ :: load 16
         qpr = VLDMQIA %P, @ :: load 16",
    );
    sketch.add(Role::Load, LOADS.replace("%P", "local"));
    sketch.add(Role::Store, STORES.replace("%P", "local"));
    let index = "%a:rgpr = t2ANDri rgpr!, 3, @, $noreg";
    sketch.add(
        Role::Load,
        format!("{index}; rgpr = t2LDRs %P, %a, 2, @ :: load 4"),
    );
    sketch.add(
        Role::Store,
        format!(
            "{index}; t2STRs rgpr, %P, %a, 2, @ :: store 4
             %a:rgpr = t2ADDri %P, 0|4|8, @, $noreg; %a = t2STR_PRE|t2STR_POST rgpr, %a, 4|8, @ :: store 4; t2STRi12 rgpr, %a, 0|4, @ :: store 4"
        ),
    );
    sketch.add(Role::Store, STORES);
    sketch.add(
        Role::Store,
        "t2STRDi8 rgpr, rgpr, %P, offset, @ :: store 8
         VST1q64 %P, 0, qpr, @ :: store 16
         VSTMQIA qpr, %P, @ :: store 16",
    );
    for text in [
        CONSTANTS,
        INTEGER,
        INTEGER,
        FLOAT_MOVES,
        TRANSFERS,
        LOADS,
        STORES,
    ] {
        sketch.add(Role::Predicable, text);
    }
    sketch.add(
        Role::Redefine,
        "%a:rgpr = t2MOVi #256, @, $noreg; %a = t2ADDri %a, 1, @, $noreg",
    );
}

fn control(sketch: &mut Sketch) {
    sketch.add(Role::Observe, "t2HINT 0, @");
    sketch.add(Role::Call, "tBL @, &callee, mask");
    sketch.add(Role::Return, "tBX_RET @");
    sketch.add(Role::Jump, "t2B label, @");
    sketch.add(
        Role::Compare,
        "t2CMPrr %X|rgpr!, rgpr!, @\n t2CMPri %X|rgpr!, #256, @",
    );
    sketch.add(
        Role::Branch,
        "%a:rgpr = t2ANDri %X, 1|2|4|8|16|32, @, $noreg; t2CMPri %a, 0, @; t2Bcc label, 0..1, $cpsr
         %a:rgpr = t2ANDri %X, 1|2|4|8|16|32, @, def $cpsr; ...; t2Bcc label, 0..1, $cpsr
         t2CMPrr %X|rgpr!, rgpr!, @; ...; t2Bcc label, 0..13, $cpsr
         t2CMPri %X|rgpr!, #256, @; t2Bcc label, 8..13, $cpsr",
    );
    sketch.add(Role::LoopStart, "%I:rgpr = t2ANDri %X|rgpr!, 3, @, $noreg");
    sketch.add(
        Role::LoopEnd,
        "%I = t2ADDri %I, 1, @, $noreg; t2CMPri %I, 3..4, @; t2Bcc label, 3, $cpsr",
    );
}
