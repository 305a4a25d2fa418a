//! Bundles of copies, bundles with a header, and IT blocks.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{self as engines, FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("bundles");

fuzz_target!(init: engines::warm_up(), |input: Input<'_, TARGET>| input.run());
