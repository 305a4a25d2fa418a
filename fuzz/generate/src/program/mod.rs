//! Programs in LLVM IR that know their own answer.
//!
//! - A [`Program`] is data: nested statements over *variables*, which may be assigned many times.
//!   Writing it as LLVM IR makes the SSA form and its PHIs. It becomes one function,
//!   `void (ptr input, ptr output, i32, i32)`.
//! - A *lane* is one element of a vector or aggregate, or all of a scalar.
//! - A variable is *sure* if every lane of it is defined on every path, for any input. Any other may
//!   hold `poison` or `undef`. Only sure values decide a branch, an address or a divisor, and every
//!   access stays in its buffer. So a program has no undefined behaviour, whichever of its statements
//!   are deleted.
//! - Its [`Answer`] is what the output holds after a run on its input. A byte that LLVM's semantics
//!   leave open is *unknown*, and is never compared.
//! - A [`Platform`] is the triple, processor and release that it is written for, and an
//!   *ingredient* one kind of thing that it may contain. Each program draws its own ingredients.

mod build;
mod data;
mod evaluate;
mod ingredient;
mod platform;
mod shrink;
mod targets;
#[cfg(test)]
mod tests;
mod types;
mod write;

use arbitrary::Unstructured;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use crate::dice::{Dice, RECORD_BYTES};
pub use data::{INPUT_BYTES, OUTPUT_BYTES, Program};
pub use evaluate::Answer;

pub use platform::Platform;
pub use write::{module, module_with_main};

/// About how many statements a program has.
pub const DEFAULT_SIZE: usize = 20;
/// Every join looks at every variable, so larger programs are slow to write.
pub const MAX_SIZE: usize = 2000;
/// Older ones lack intrinsics that every program may use.
pub const OLDEST_RELEASE: u32 = 13;

/// Any bytes, even none, give a program, named `f`.
pub fn generate(platform: &Platform, size: usize, bytes: &mut Unstructured<'_>) -> Program {
    build::program(platform, size, Dice::new(bytes))
}

/// As [`generate`].
pub fn of_bytes(platform: &Platform, size: usize, bytes: &[u8]) -> Program {
    generate(platform, size, &mut Unstructured::new(bytes))
}

/// Program `number` of a seed, named `fNUMBER`.
pub fn seeded(platform: &Platform, size: usize, seed: u64, number: u64) -> Program {
    let bytes = random_bytes(seed, number, size * 2 + 32);
    let mut program = of_bytes(platform, size, &bytes);
    program.name = format!("f{number}");
    program
}

fn random_bytes(seed: u64, stream: u64, records: usize) -> Vec<u8> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream);
    let mut bytes = vec![0; records * RECORD_BYTES];
    random.fill_bytes(&mut bytes);
    bytes
}
