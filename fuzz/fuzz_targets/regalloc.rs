//! Large functions under register pressure, up to the rewriter.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{self as engines, FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("regalloc");

fuzz_target!(init: engines::warm_up(), |input: Input<'_, TARGET>| input.run());
