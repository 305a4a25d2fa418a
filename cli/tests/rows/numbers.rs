//! Inputs that find mistakes.

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

/// A number that is often on an edge of some width.
pub fn edgy_number(rng: &mut ChaCha8Rng) -> i64 {
    let bits = *[2, 3, 5, 6, 7, 8, 9, 12, 13, 16, 18, 32, 64]
        .choose(rng)
        .unwrap();
    let within = rng.random::<i64>() >> (64 - bits);
    let edge = 1i64 << (bits - 1);
    match rng.random_range(0..12) {
        0..4 => within & (u64::MAX >> (64 - bits)) as i64,
        4..6 => within,
        6 => edge.wrapping_add(rng.random_range(-1..=1)),
        7 => edge.wrapping_neg().wrapping_add(rng.random_range(-1..=1)),
        8 => rng
            .random::<u32>()
            .rotate_left(8)
            .wrapping_rem(256)
            .rotate_left(rng.random())
            .into(),
        9 => (!(u32::MAX >> rng.random_range(0..32) << rng.random_range(0..32))).into(),
        10 => rng.random_range(0..32) | rng.random_range(0..16) << 12,
        _ => rng.random_range(0..256) * [0x1_0001, 0x100_0100, 0x101_0101].choose(rng).unwrap(),
    }
}

/// Eight bytes of numbers of one width.
pub fn random_word(rng: &mut ChaCha8Rng) -> u64 {
    let float = |rng: &mut ChaCha8Rng| match rng.random_range(0..12) {
        0 => *[0.0, -0.0, f64::INFINITY, f64::NAN].choose(rng).unwrap(),
        _ => f64::from(rng.random_range(-40..40)) / 7.0,
    };
    match rng.random_range(0..8) {
        0 => rng.random(),
        1 => float(rng).to_bits(),
        2 => (0..2).fold(0, |word, _| {
            word << 32 | u64::from((float(rng) as f32).to_bits())
        }),
        3 => (0..4).fold(0, |word, _| word << 16 | u64::from(edgy_number(rng) as u16)),
        4 => rng.random::<u64>() << 32 | u64::from(edgy_number(rng) as u32),
        _ => edgy_number(rng) as u64,
    }
}
