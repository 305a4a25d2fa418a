//! Undefined values, and `undef`, `killed` and `dead` flags.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{self as engines, FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("undef_flags");

fuzz_target!(init: engines::warm_up(), |input: Input<'_, TARGET>| input.run());
