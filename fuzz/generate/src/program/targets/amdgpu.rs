//! AMDGPU: matrix instructions, and operations across the threads of a wave.

use super::{AssemblySyntax, Dialect, GENERAL, Intrinsic, Kernels, Use, row, write_plain};
use crate::program::Platform;
use crate::program::types::Type;
use crate::program::write::{Body, Value};

const TRIPLE: &str = "amdgcn-amd-amdhsa";

pub const DIALECT: Dialect = Dialect {
    processors: &[
        row(TRIPLE, "gfx900", "", 0),
        row(TRIPLE, "gfx942", "", 17),
        row(TRIPLE, "gfx950", "", 20),
        row(TRIPLE, "gfx1100", "+real-true16", 21),
        row(TRIPLE, "gfx1201", "", 19),
        row(TRIPLE, "gfx908", "", 0),
        row(TRIPLE, "gfx90a", "", 13),
        row(TRIPLE, "gfx1030", "", 12),
    ],
    flags: &[
        (6, &["-vgpr-regalloc=basic", "-sgpr-regalloc=basic"]),
        (
            8,
            &[
                "-amdgpu-sched-strategy=max-ilp",
                "-amdgpu-spill-sgpr-to-vgpr=0",
                "-amdgpu-use-amdgpu-trackers",
            ],
        ),
    ],
    attributes: |_| {
        &[
            "\"amdgpu-num-vgpr\"=\"64\"",
            // With fewer, a kernel may have no room for a tuple of 32.
            "\"amdgpu-num-sgpr\"=\"80\"",
            // More waves leave too few registers for such a tuple, and reserve those that assembly clobbers.
            "\"amdgpu-waves-per-eu\"=\"3,3\"",
            "\"amdgpu-flat-work-group-size\"=\"1,64\"",
        ]
    },
    intrinsics,
    assembly: Some(&AssemblySyntax {
        constraints,
        clobbers: |_| {
            &[
                "v0", "v1", "v2", "v3", "v5", "v8", "v13", "v40", "v41", "s12", "s17", "s20",
                "s36", "s41",
            ]
        },
        spoil: |register| {
            let unit = if register.starts_with('s') { 's' } else { 'v' };
            format!("{unit}_mov_b32 {register}, 7")
        },
    }),
    floats: |_| &[16, 32, 64],
    kernels: Some(&Kernels {
        convention: "amdgpu_kernel",
        thread_id: "amdgcn.workitem.id.x",
    }),
    buffer_space: 1,
    stack_space: 5,
    ..GENERAL
};

fn has_accumulators(platform: &Platform) -> bool {
    ["gfx908", "gfx90a", "gfx94", "gfx95"]
        .iter()
        .any(|start| platform.cpu.starts_with(start))
}

/// Never `s`: a value that differs among threads cannot be put there.
fn constraints(platform: &Platform, ty: Type) -> &'static [&'static str] {
    let fits = ty.lane_bits() == 32 && [1, 2, 3, 4, 8, 16].contains(&ty.lanes());
    if !(fits || ty == Type::int(64)) || ty == ty.times(1) {
        &[]
    } else if has_accumulators(platform) {
        &["v", "a"]
    } else {
        &["v"]
    }
}

fn intrinsics(platform: &Platform) -> Vec<Intrinsic> {
    let (word, float) = (Type::I32, Type::float(32));
    let mut all = vec![
        Intrinsic::unknown("amdgcn.readfirstlane", &[word], word, write_plain),
        Intrinsic::unknown("amdgcn.ds.bpermute", &[word, word], word, write_plain),
        Intrinsic::unknown("amdgcn.mbcnt.lo", &[word, word], word, write_plain),
    ];
    if ["gfx8", "gfx9", "gfx1"]
        .iter()
        .any(|start| platform.cpu.starts_with(start))
    {
        all.push(Intrinsic::unknown(
            "amdgcn.update.dpp.i32",
            &[word, word],
            word,
            write_row_shift,
        ));
        if platform.release >= 13 {
            all.push(Intrinsic::unknown(
                "amdgcn.strict.wwm.i32",
                &[word],
                word,
                write_whole_wave,
            ));
        }
    }
    if has_accumulators(platform) {
        for (shape, lanes) in [
            ("4x4x1", 4),
            ("16x16x4", 4),
            ("16x16x1", 16),
            ("32x32x2", 16),
            ("32x32x1", 32),
        ] {
            let (name, sums) = (format!("amdgcn.mfma.f32.{shape}f32"), float.times(lanes));
            all.push(Intrinsic::unknown(
                &name,
                &[float, float, sums],
                sums,
                write_matrix,
            ));
        }
        for (shape, lanes) in [("4x4x4", 4), ("16x16x4", 16)] {
            let (name, sums) = (format!("amdgcn.mfma.i32.{shape}i8"), word.times(lanes));
            all.push(Intrinsic::unknown(
                &name,
                &[word, word, sums],
                sums,
                write_matrix,
            ));
        }
    }
    let factor_lanes = match &platform.cpu {
        _ if platform.has("wavefrontsize64") || platform.release < 19 => None,
        cpu if cpu.starts_with("gfx11") => Some(16),
        cpu if cpu.starts_with("gfx120") => Some(8),
        _ => None,
    };
    if let Some(lanes) = factor_lanes {
        let (factor, sums) = (Type::float(16).times(lanes), float.times(8));
        let name = format!("amdgcn.wmma.f32.16x16x16.f16.v8f32.{}", factor.suffix());
        all.push(Intrinsic::unknown(
            &name,
            &[factor, factor, sums],
            sums,
            write_plain,
        ));
    }
    all
}

fn write_matrix(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    let modifiers = [0; 3].map(|zero| Value::new(Type::I32, zero));
    vec![body.call(
        call.ty(),
        &call.intrinsic.name,
        &[call.operands, &modifiers].concat(),
    )]
}

fn write_row_shift(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    const ROW_SHIFT_RIGHT_BY_ONE: u32 = 0x111;
    const ALL: u32 = 0xf;
    let mut arguments = call.operands.to_vec();
    arguments.extend([ROW_SHIFT_RIGHT_BY_ONE, ALL, ALL].map(|field| Value::new(Type::I32, field)));
    arguments.push(Value::new(Type::I1, false));
    vec![body.call(call.ty(), &call.intrinsic.name, &arguments)]
}

/// One step of a sum over the wave, in which inactive threads take part with zero.
fn write_whole_wave(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    let zero = Value::new(Type::I32, 0);
    let own = body.call(
        Type::I32,
        "amdgcn.set.inactive.i32",
        &[call.operands[0].clone(), zero],
    );
    let swapped = body.call(
        Type::I32,
        "amdgcn.ds.swizzle",
        &[own.clone(), Value::new(Type::I32, 0x41f)],
    );
    let sum = body.value(Type::I32, format!("add {own}, {}", swapped.name));
    vec![body.call(Type::I32, &call.intrinsic.name, &[sum])]
}
