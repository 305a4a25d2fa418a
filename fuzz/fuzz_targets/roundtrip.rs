//! Print, parse and print again gives the same text.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{self as engines, FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("roundtrip");

fuzz_target!(init: engines::warm_up(), |input: Input<'_, TARGET>| input.run());
