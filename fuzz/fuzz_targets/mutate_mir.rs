//! Mutants of MIR, through the passes. The corpus is `.mir` text.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target};
use mirfuzz_engines::{self as engines, FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("mutate_mir");

fuzz_target!(init: engines::warm_up(), |input: Input<'_, TARGET>| input.run());

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    engines::mutate(data, size, max_size, seed)
});

fuzz_crossover!(|host: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
    engines::cross_over(host, donor, out, seed)
});
