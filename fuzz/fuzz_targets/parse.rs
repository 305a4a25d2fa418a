//! No text makes the reader, the verifier or a repair panic or hang.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{self as engines, FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("parse");

fuzz_target!(init: engines::warm_up(), |input: Input<'_, TARGET>| input.run());
