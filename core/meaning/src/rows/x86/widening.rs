//! What came after SSE2: extensions of lanes, broadcasts, the halves of 256 bits, and FMA.

use super::super::common::FLOAT_NEGATE;
use super::super::term::{Term, join};
use super::super::{Above, Rows};
use super::Place::{self, Memory};
use super::vector::{AVX, AVX_256, PACKED};

pub fn add(rows: &mut Rows) {
    extensions(rows);
    broadcasts(rows);
    halves(rows);
    fused(rows);
}

fn extensions(rows: &mut Rows) {
    let sizes = [
        ("BW", 8, 16),
        ("BD", 8, 32),
        ("BQ", 8, 64),
        ("WD", 16, 32),
        ("WQ", 16, 64),
        ("DQ", 32, 64),
    ];
    for e in PACKED {
        for (size, from, to) in sizes {
            for (name, signed) in [("PMOVZX", false), ("PMOVSX", true)] {
                for (form, place) in Place::either(1) {
                    rows.add(
                        e.name(&format!("{name}{size}"), &format!("r{form}")),
                        move |b| {
                            e.set(
                                place
                                    .get(b, e.bits / to * from)?
                                    .map(from, |x| x.extend(to, signed)),
                            )
                        },
                    );
                }
            }
        }
    }
}

fn broadcasts(rows: &mut Rows) {
    let both: &[_] = &[AVX, AVX_256];
    let broadcasts = [
        ("PBROADCASTB", 8, both),
        ("PBROADCASTW", 16, both),
        ("PBROADCASTD", 32, both),
        ("PBROADCASTQ", 64, both),
        ("BROADCASTSS", 32, both),
        ("BROADCASTSD", 64, &[AVX_256]),
        ("MOVDDUP", 64, &PACKED[..2]),
    ];
    for (name, lane, encodings) in broadcasts {
        for &e in encodings {
            for (form, place) in Place::either(1) {
                rows.add(e.name(name, &format!("r{form}")), move |b| {
                    e.set(place.get(b, lane)?.repeat(e.bits))
                });
            }
        }
    }
}

fn halves(rows: &mut Rows) {
    for domain in ["F", "I"] {
        for (form, place) in Place::either(2) {
            rows.add(format!("VINSERT{domain}128r{form}i"), move |b| {
                let at = 128 * b.imm_below(place.end(), 2)?;
                AVX_256.set(b.read(1, 256)?.insert(at, place.get(b, 128)?))
            });
        }
        for (form, to) in Place::either(0) {
            rows.add(format!("VEXTRACT{domain}128{form}ri"), move |b| {
                let half = b
                    .read(to.end(), 256)?
                    .lane(b.imm_below(to.end() + 1, 2)?, 128);
                if to == Memory(0) {
                    to.set(b, half)
                } else {
                    AVX.set(half)
                }
            });
        }
    }
    rows.add("VZEROUPPER", |b| {
        (0..16).try_for_each(|number| {
            let low = b.read_unnamed(&format!("xmm{number}"), 128)?;
            b.write_implicit(&format!("ymm{number}"), low, Above::Zero)
        })
    });
}

fn fused(rows: &mut Rows) {
    // The name, and whether it negates the product and the addend.
    let signs = [
        ("FMADD", false, false),
        ("FMSUB", false, true),
        ("FNMADD", true, false),
        ("FNMSUB", true, true),
    ];
    // The digits number the inputs that are the two factors and the addend.
    let orders = [("132", [0, 2, 1]), ("213", [1, 0, 2]), ("231", [1, 2, 0])];
    let shapes = [
        ("SS", AVX, 32, 32),
        ("SD", AVX, 64, 64),
        ("PS", AVX, 32, 128),
        ("PD", AVX, 64, 128),
        ("PS", AVX_256, 32, 256),
        ("PD", AVX_256, 64, 256),
    ];
    fn negated(value: Term<'_>, negates: bool) -> Term<'_> {
        if negates { FLOAT_NEGATE(value) } else { value }
    }
    for (name, negates_product, negates_addend) in signs {
        for ((digits, order), (shape, e, lane, bits)) in orders
            .into_iter()
            .flat_map(|order| shapes.map(|shape| (order, shape)))
        {
            for (form, last) in Place::either(3) {
                rows.add(e.name(&format!("{name}{digits}{shape}"), form), move |b| {
                    let inputs = [b.read(1, bits)?, b.read(2, bits)?, last.get(b, bits)?];
                    let result = join((0..bits / lane).map(|number| {
                        let [x, y, z] = order.map(|input| inputs[input].lane(number, lane));
                        // A negated product is a function of its own, so that the factors commute.
                        let name = if negates_product { "fnma" } else { "fma" };
                        b.function(name, &[x, y, negated(z, negates_addend)], lane)
                    }));
                    if bits == lane {
                        e.set_scalar(result)
                    } else {
                        e.set(result)
                    }
                });
            }
        }
    }
}
