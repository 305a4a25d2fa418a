//! Copies of sub-registers, up to the coalescer and the renaming of independent lanes.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{self as engines, FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("subreg_copies");

fuzz_target!(init: engines::warm_up(), |input: Input<'_, TARGET>| input.run());
