//! x86. Its only tuples of registers are the pairs of masks that AVX-512's intersection gives.

use super::{AssemblySyntax, Dialect, Effect, GENERAL, Intrinsic, Use, row};
use crate::program::Platform;
use crate::program::types::Type;
use crate::program::write::{Body, Value};

const TRIPLE: &str = "x86_64-linux-gnu";

const PATCHABLE: &str = r#""patchable-function-entry"="2" "zero-call-used-regs"="used-gpr""#;

pub const DIALECT: Dialect = Dialect {
    processors: &[
        row(TRIPLE, "", "", 0),
        row(TRIPLE, "haswell", "+avx2", 0),
        row(TRIPLE, "tigerlake", "+avx512vl,+avx512vp2intersect", 0),
        row(TRIPLE, "nehalem", "", 0),
        row("i686-linux-gnu", "pentium4", "+sse2", 0),
    ],
    attributes: |platform| match platform.word_bits() {
        64 => &[
            PATCHABLE,
            r#""target-features"="+lvi-cfi,+lvi-load-hardening""#,
            "speculative_load_hardening",
        ],
        _ => &[PATCHABLE, "uwtable"],
    },
    intrinsics,
    assembly: Some(&AssemblySyntax {
        constraints,
        clobbers: |platform| match platform.word_bits() {
            64 => &[
                "eax", "ecx", "edx", "esi", "edi", "r8d", "r9d", "r12d", "xmm0", "xmm1", "xmm2",
                "xmm9",
            ],
            _ => &["eax", "ecx"],
        },
        spoil: |register| match register {
            _ if register.starts_with('$') => format!("movl $$7, {register}"),
            _ if register.starts_with("xmm") => format!("pcmpeqd %{register}, %{register}"),
            _ => format!("movl $$7, %{register}"),
        },
    }),
    // The x87 rounds to more digits than a type has.
    floats: |platform| if has_sse2(platform) { &[32, 64] } else { &[] },
    ..GENERAL
};

fn has_sse2(platform: &Platform) -> bool {
    platform.word_bits() == 64 || platform.has("sse2")
}

fn constraints(platform: &Platform, ty: Type) -> &'static [&'static str] {
    match (ty.is_vector() && ty.lanes() > 1, ty.bits()) {
        (true, 128) if has_sse2(platform) => &["x"],
        (true, 256) if platform.has("avx") => &["x"],
        (true, 512) if platform.has("avx512") => &["v"],
        (false, 8) if ty == Type::int(8) => &["q"],
        (false, 16 | 32) if ty == Type::int(ty.lane_bits()) => &["r"],
        (false, 64) if ty == Type::int(platform.word_bits()) => &["r"],
        _ => &[],
    }
}

fn intrinsics(platform: &Platform) -> Vec<Intrinsic> {
    let intersection = |ty: Type| Intrinsic {
        name: format!("x86.avx512.vp2intersect.d.{}", ty.bits()),
        effect: Effect::Unknown,
        operands: vec![ty; 2],
        results: vec![ty.mask(); 2],
        writer: write_intersection,
    };
    match platform.has("avx512vp2intersect") && platform.has("avx512vl") {
        true => [4, 8, 16]
            .map(|lanes| intersection(Type::I32.times(lanes)))
            .into(),
        false => Vec::new(),
    }
}

fn write_intersection(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    body.call_for_fields(&call.intrinsic.results, &call.intrinsic.name, call.operands)
}
