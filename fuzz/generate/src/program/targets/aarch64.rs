//! AArch64: NEON's and SVE's structure loads and stores, and table look-ups.

use super::{
    AssemblySyntax, Dialect, Effect, GENERAL, Intrinsic, Use, row, vectors_of, write_plain,
};
use crate::program::Platform;
use crate::program::data::Binary;
use crate::program::types::Type;
use crate::program::write::{Body, Value};

const TRIPLE: &str = "aarch64-linux-gnu";

/// With the length known, fixed vectors go into SVE's registers. Programs are run with this one.
const KNOWN_LENGTH: &str = "vscale_range(2,2)";
const BRANCH_PROTECTION: &str = r#""branch-target-enforcement"="true" "sign-return-address"="all""#;

pub const DIALECT: Dialect = Dialect {
    processors: &[
        row(TRIPLE, "", "", 0),
        row(TRIPLE, "", "+sve2", 0),
        row(TRIPLE, "neoverse-n1", "", 0),
        row(TRIPLE, "cortex-a57", "", 0),
    ],
    attributes: |platform| match has_sve(platform) {
        true => &[KNOWN_LENGTH, KNOWN_LENGTH, BRANCH_PROTECTION],
        false => &[BRANCH_PROTECTION, "speculative_load_hardening", "uwtable"],
    },
    flags: super::FLAGS_FOR_TUPLES,
    intrinsics,
    assembly: Some(&AssemblySyntax {
        constraints: |_, ty| match (ty.is_vector(), ty.bits()) {
            (true, 64 | 128) if ty.lanes() > 1 => &["w"],
            (false, 32 | 64) if ty.is_int() => &["r"],
            (false, 32 | 64) => &["w"],
            _ => &[],
        },
        clobbers: |_| {
            &[
                "x0", "x1", "x2", "x8", "x9", "x10", "x20", "x21", "v0", "v1", "v2", "v3", "v5",
                "v8", "v17",
            ]
        },
        spoil: |register| match register.strip_prefix('$') {
            Some(operand) => format!("mov ${{{operand}:w}}, 7"),
            None if register.starts_with('v') => format!("movi {register}.16b, 7"),
            None => format!("mov {register}, 7"),
        },
    }),
    floats: |_| &[16, 32, 64],
    ..GENERAL
};

fn has_sve(platform: &Platform) -> bool {
    platform.has("sve")
}

fn intrinsics(platform: &Platform) -> Vec<Intrinsic> {
    let mut all = Vec::new();
    if platform.is_big_endian() || platform.features.contains("-neon") {
        return all;
    }
    for parts in 2..=4 {
        for ty in vectors_of(64, 32).chain(vectors_of(128, 64)) {
            let lane = ty.lanes() - 1;
            let rows = [
                (format!("ld{parts}"), Effect::Load { interleaved: true }),
                (format!("ld1x{parts}"), Effect::Load { interleaved: false }),
                (format!("ld{parts}lane"), Effect::LoadLane(lane)),
                (format!("st{parts}"), Effect::Store { interleaved: true }),
                (format!("st1x{parts}"), Effect::Store { interleaved: false }),
                (format!("st{parts}lane"), Effect::StoreLane(lane)),
            ];
            all.extend(
                rows.map(|(name, effect)| Intrinsic::of_tuple(name, effect, ty, parts, write_neon)),
            );
        }
        let name = format!("aarch64.neon.tbl{parts}.v16i8");
        all.push(Intrinsic::of_tuple(
            name,
            Effect::Lookup,
            Type::int(8).times(16),
            parts,
            write_plain,
        ));
    }
    if has_sve(platform) && platform.release >= 14 {
        for ty in vectors_of(128, 64) {
            for parts in 2..=4 {
                let rows = [
                    (
                        format!("ld{parts}.sret"),
                        Effect::Load { interleaved: true },
                    ),
                    (format!("st{parts}"), Effect::Store { interleaved: true }),
                ];
                all.extend(
                    rows.map(|(name, effect)| {
                        Intrinsic::of_tuple(name, effect, ty, parts, write_sve)
                    }),
                );
            }
            for operator in [Binary::Sub, Binary::Mul, Binary::SMax] {
                let name = <&str>::from(operator).to_owned();
                all.push(Intrinsic::of_tuple(
                    name,
                    Effect::Lanewise(operator),
                    ty,
                    2,
                    write_sve,
                ));
            }
        }
    }
    all
}

fn write_neon(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    let (intrinsic, ty) = (call.intrinsic, call.ty());
    let is_whole_load = intrinsic.effect == Effect::Load { interleaved: true };
    let (pointer, suffix) = call.pointer(body, if is_whole_load { ty } else { ty.scalar() });
    let mut arguments = call.operands.to_vec();
    if let Effect::LoadLane(lane) | Effect::StoreLane(lane) = intrinsic.effect {
        arguments.push(Value::new("i64", lane));
    }
    arguments.push(pointer);
    let name = format!("aarch64.neon.{}.{}.{suffix}", intrinsic.name, ty.suffix());
    if intrinsic.results.is_empty() {
        return vec![body.call("void", &name, &arguments)];
    }
    body.call_for_fields(&intrinsic.results, &name, &arguments)
}

/// Works on the first 128 bits, so that the length of the registers does not matter.
fn write_sve(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    let (intrinsic, ty) = (call.intrinsic, call.ty());
    // The patterns `vl1` to `vl8` have their own numbers, and `vl16` is next.
    let pattern = Value::new(Type::I32, ty.lanes().min(9));
    let name = format!("aarch64.sve.ptrue.nx{}", ty.mask().suffix());
    let active = body.call(ty.mask().scalable(), &name, &[pattern]);
    let mut arguments: Vec<_> = call
        .operands
        .iter()
        .map(|value| body.widen(ty, value))
        .collect();
    let name = format!("aarch64.sve.{}.nx{}", intrinsic.name, ty.suffix());
    let results = if intrinsic.bytes().is_none() {
        arguments.insert(0, active);
        vec![body.call(ty.scalable(), &name, &arguments)]
    } else {
        arguments.extend([active, call.pointer(body, ty.scalar()).0]);
        if intrinsic.results.is_empty() {
            return vec![body.call("void", &name, &arguments)];
        }
        body.call_for_fields(&vec![ty.scalable(); intrinsic.parts()], &name, &arguments)
    };
    results.iter().map(|value| body.narrow(ty, value)).collect()
}
