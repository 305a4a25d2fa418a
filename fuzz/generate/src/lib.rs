//! The generator: bytes in, a well-formed function out.
//!
//! A case is a row of statements, each a choice among those that are legal at that point. They
//! work on a pool of variables whose lanes are tracked, so nothing is generated and then rejected.
//! The three stages differ in what a variable is: a register with one def, a register that is
//! written again, or a physical register.

mod accumulate;
mod asm;
mod builder;
mod choices;
mod compute;
mod control;
mod copies;
mod dice;
mod emit;
mod feature;
mod joins;
mod lifetimes;
pub mod mutate;
mod observe;
mod palette;
mod places;
mod pool;
pub mod program;
mod scan;
mod style;
#[cfg(test)]
mod tests;
mod usual;

use arbitrary::Unstructured;
use mirfuzz_ir::{Function, Stage};
use mirfuzz_target::Arch;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use builder::Builder;
use dice::{Dice, RECORD_BYTES};
pub use feature::{Feature, Features, Weights};
pub use lifetimes::module_of;
pub use usual::{generate_usual, seeded_usual};

/// What to generate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub arch: Arch,
    pub stage: Stage,
    /// About how many instructions a case has.
    pub size: usize,
    /// The major version of the llc that has to read the case.
    pub release: u32,
    /// At `pre-ra`: `SI_IF` and its kin are already lowered to `$exec` arithmetic.
    pub lowered: bool,
    pub weights: Weights,
}

impl Config {
    pub const DEFAULT_SIZE: usize = 36;

    pub fn new(arch: Arch, stage: Stage) -> Self {
        let release = arch.target().table().release;
        Self {
            arch,
            stage,
            size: Self::DEFAULT_SIZE,
            release,
            lowered: true,
            weights: Weights::default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    pub function: Function,
    /// What the function really contains.
    pub features: Features,
}

/// Any bytes, even none, give a well-formed function named `f`.
pub fn generate(config: &Config, bytes: &mut Unstructured<'_>) -> Case {
    Builder::new(config, Dice::new(bytes)).build()
}

/// Case `number` of a seed, named `fNUMBER`. It depends on nothing else but `config`.
pub fn seeded(config: &Config, seed: u64, number: u64) -> Case {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(number);
    let mut bytes = vec![0; (config.size * 3 + 64) * RECORD_BYTES];
    random.fill_bytes(&mut bytes);
    let mut case = generate(config, &mut Unstructured::new(&bytes));
    case.function.name = format!("f{number}");
    case
}
