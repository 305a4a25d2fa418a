//! ARM and Thumb2: NEON's structure loads and stores, and MVE's.

use super::{
    AssemblySyntax, Dialect, Effect, GENERAL, Intrinsic, Use, row, vectors_of, write_plain,
};
use crate::program::Platform;
use crate::program::types::Type;
use crate::program::write::{Body, Value};

pub const DIALECT: Dialect = Dialect {
    processors: &[
        row("thumbv7-linux-gnueabihf", "", "+vfp3,+neon,+hwdiv", 0),
        row("thumbv8.1m.main-none-eabihf", "", "+mve.fp,+fp64", 0),
        row("thumbv7-linux-gnueabihf", "cortex-a15", "+neon", 0),
        row("armv7-linux-gnueabihf", "cortex-a7", "+neon", 0),
    ],
    flags: super::FLAGS_FOR_TUPLES,
    intrinsics,
    assembly: Some(&AssemblySyntax {
        constraints: |platform, ty| match (ty.is_vector(), ty.bits()) {
            (true, 128) if ty.lanes() > 1 && (platform.has("neon") || platform.has("mve")) => {
                &["w"]
            }
            (true, 64) if ty.lanes() > 1 && platform.has("neon") => &["w"],
            (false, 32 | 64) if ty.is_int() => &["r"],
            _ => &[],
        },
        clobbers: |platform| match platform.has("neon") || platform.has("mve") {
            true => &[
                "r0", "r1", "r2", "r3", "r4", "r5", "r12", "q0", "q1", "q2", "q4",
            ],
            false => &["r0", "r1", "r2", "r3", "r4", "r5"],
        },
        // `sp` is the one source that every instruction set can move without touching the flags.
        spoil: |register| match register.starts_with('q') {
            true => format!("vmov.i32 {register}, #7"),
            false => format!("mov {register}, sp"),
        },
    }),
    ..GENERAL
};

fn intrinsics(platform: &Platform) -> Vec<Intrinsic> {
    let (load, store) = (
        Effect::Load { interleaved: true },
        Effect::Store { interleaved: true },
    );
    let mut all = Vec::new();
    if platform.is_big_endian() {
        return all;
    }
    if platform.has("mve") {
        for (ty, parts) in vectors_of(128, 32).flat_map(|ty| [(ty, 2), (ty, 4)]) {
            all.push(Intrinsic::of_tuple(
                format!("vld{parts}q"),
                load,
                ty,
                parts,
                write_mve,
            ));
            all.push(Intrinsic::of_tuple(
                format!("vst{parts}q"),
                store,
                ty,
                parts,
                write_mve,
            ));
        }
    } else if platform.has("neon") {
        for parts in 2..=4 {
            for ty in vectors_of(64, 32).chain(vectors_of(128, 32)) {
                let mut rows = vec![
                    (format!("vld{parts}"), load),
                    (format!("vst{parts}"), store),
                ];
                if ty.lanes() < 16 {
                    rows.push((format!("vld{parts}lane"), Effect::LoadLane(ty.lanes() - 1)));
                    rows.push((format!("vst{parts}lane"), Effect::StoreLane(1)));
                }
                all.extend(rows.into_iter().map(|(name, effect)| {
                    Intrinsic::of_tuple(name, effect, ty, parts, write_neon)
                }));
            }
            let name = format!("arm.neon.vtbl{parts}");
            all.push(Intrinsic::of_tuple(
                name,
                Effect::Lookup,
                Type::int(8).times(8),
                parts,
                write_plain,
            ));
        }
    }
    all
}

fn write_neon(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    let (intrinsic, ty) = (call.intrinsic, call.ty());
    let (pointer, suffix) = call.pointer(body, Type::int(8));
    let mut arguments = [&[pointer], call.operands].concat();
    if let Effect::LoadLane(lane) | Effect::StoreLane(lane) = intrinsic.effect {
        arguments.push(Value::new(Type::I32, lane));
    }
    let alignment = Value::new(Type::I32, 1);
    arguments.push(alignment);
    let name = format!("arm.neon.{}", intrinsic.name);
    if intrinsic.results.is_empty() {
        return vec![body.call(
            "void",
            &format!("{name}.{suffix}.{}", ty.suffix()),
            &arguments,
        )];
    }
    body.call_for_fields(
        &intrinsic.results,
        &format!("{name}.{}.{suffix}", ty.suffix()),
        &arguments,
    )
}

fn write_mve(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    let (intrinsic, ty) = (call.intrinsic, call.ty());
    let (pointer, suffix) = call.pointer(body, ty.scalar());
    let name = format!("arm.mve.{}", intrinsic.name);
    if call.operands.is_empty() {
        return body.call_for_fields(
            &intrinsic.results,
            &format!("{name}.{}.{suffix}", ty.suffix()),
            &[pointer],
        );
    }
    // A store takes one instruction for each of its stages.
    for stage in 0..call.operands.len() {
        let arguments = [
            std::slice::from_ref(&pointer),
            call.operands,
            &[Value::new(Type::I32, stage)],
        ]
        .concat();
        body.call(
            "void",
            &format!("{name}.{suffix}.{}", ty.suffix()),
            &arguments,
        );
    }
    Vec::new()
}
