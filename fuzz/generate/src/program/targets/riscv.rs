//! RISC-V: the segment loads and stores of the vector extension.

use super::{AssemblySyntax, Dialect, Effect, GENERAL, Intrinsic, Use, row, vectors_of};
use crate::program::Platform;
use crate::program::types::Type;
use crate::program::write::{Body, Value};

/// From this release on, the fields of a segment are one value of a type of their own.
const TUPLE_TYPES_SINCE: u32 = 20;

pub const DIALECT: Dialect = Dialect {
    processors: &[
        row("riscv64-linux-gnu", "", "+m,+a,+f,+d,+c,+v", 14),
        row("riscv64-linux-gnu", "", "+m,+a,+f,+d,+c,+zba,+zbb,+zbs", 14),
        row("riscv32-linux-gnu", "", "+m,+a,+f,+d,+c,+v", 14),
        row("riscv64-linux-gnu", "", "+m,+a,+f,+d,+c", 0),
    ],
    flags: &[
        super::FLAGS_FOR_TUPLES[0],
        super::FLAGS_FOR_TUPLES[1],
        // Before release 16, fixed vectors use the vector unit only with this.
        (50, &["-riscv-v-vector-bits-min=128"]),
    ],
    intrinsics,
    assembly: Some(&AssemblySyntax {
        constraints: |platform, ty| match ty {
            _ if ty == Type::I32 || ty == Type::int(platform.word_bits()) => &["r"],
            _ if platform.has("d") && (ty == Type::float(32) || ty == Type::float(64)) => &["f"],
            _ => &[],
        },
        clobbers: |_| &["x5", "x6", "x10", "x11", "x12", "x13", "x14", "x15"],
        spoil: |register| format!("li {register}, 7"),
    }),
    has_atomics: |platform| platform.has("a"),
    ..GENERAL
};

fn intrinsics(platform: &Platform) -> Vec<Intrinsic> {
    let mut all = Vec::new();
    if !platform.features.split(',').any(|feature| feature == "+v") || platform.release < 16 {
        return all;
    }
    // A granule has 64 bits, so these take one register for each field, or two, or four.
    for registers in [1, 2, 4] {
        for ty in vectors_of(64 * registers, 64).filter(|ty| ty.lanes() > 1) {
            for parts in (2..=8 / registers).filter(|parts| parts != &6) {
                let rows = [
                    (format!("vlseg{parts}"), Effect::Load { interleaved: true }),
                    (format!("vsseg{parts}"), Effect::Store { interleaved: true }),
                ];
                all.extend(rows.map(|(name, effect)| {
                    Intrinsic::of_tuple(name, effect, ty, parts, write_segments)
                }));
            }
        }
    }
    all
}

fn write_segments(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    let (intrinsic, ty) = (call.intrinsic, call.ty());
    let word = Type::int(body.platform.word_bits());
    let fields: Vec<_> = call
        .operands
        .iter()
        .map(|value| body.widen(ty, value))
        .collect();
    let place = [
        call.pointer(body, ty.scalar()).0,
        Value::new(word, ty.lanes()),
    ];
    let loaded = if body.platform.release >= TUPLE_TYPES_SINCE {
        write_with_tuple(body, call, &fields, &place)
    } else {
        let name = format!("riscv.{}.nx{}.{word}", intrinsic.name, ty.suffix());
        if fields.is_empty() {
            let before = vec![Value::new(ty.scalable(), "undef"); intrinsic.parts()];
            body.call_for_fields(
                &vec![ty.scalable(); before.len()],
                &name,
                &[&before[..], &place].concat(),
            )
        } else {
            body.call("void", &name, &[&fields[..], &place].concat());
            Vec::new()
        }
    };
    loaded.iter().map(|value| body.narrow(ty, value)).collect()
}

/// `place` is the pointer and the number of segments.
fn write_with_tuple(
    body: &mut Body<'_>,
    call: &Use<'_>,
    fields: &[Value],
    place: &[Value; 2],
) -> Vec<Value> {
    const POINTER_IN_NAME_SINCE: u32 = 21;
    let (ty, parts, word) = (call.ty(), call.intrinsic.parts(), &place[1].ty);
    let bytes = Type::int(8).times(ty.bytes());
    let tuple_suffix = format!("triscv.vector.tuple_nx{}_{parts}t", bytes.suffix());
    let mut tuple = Value::new(
        format!(
            "target(\"riscv.vector.tuple\", {}, {parts})",
            bytes.scalable()
        ),
        "poison",
    );
    let tuple_type = tuple.ty.clone();
    for (at, field) in fields.iter().enumerate() {
        let name = format!("riscv.tuple.insert.{tuple_suffix}.nx{}", ty.suffix());
        tuple = body.call(
            &tuple_type,
            &name,
            &[tuple, field.clone(), Value::new(Type::I32, at)],
        );
    }
    let pointer = if body.platform.release >= POINTER_IN_NAME_SINCE {
        ".p0"
    } else {
        ""
    };
    let name = format!(
        "riscv.{}.{tuple_suffix}{pointer}.{word}",
        call.intrinsic.name
    );
    let arguments = [
        tuple,
        place[0].clone(),
        place[1].clone(),
        Value::new(word, ty.lane_bits().ilog2()),
    ];
    if !fields.is_empty() {
        body.call("void", &name, &arguments);
        return Vec::new();
    }
    let tuple = body.call(tuple_type, &name, &arguments);
    let name = format!("riscv.tuple.extract.nx{}.{tuple_suffix}", ty.suffix());
    let field = |at| {
        body.call(
            ty.scalable(),
            &name,
            &[tuple.clone(), Value::new(Type::I32, at)],
        )
    };
    (0..parts).map(field).collect()
}
