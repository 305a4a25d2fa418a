//! Print, parse and print again gives the same text.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_harness::engines::{FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("roundtrip");

fuzz_target!(|input: Input<'_, TARGET>| input.run());
