//! Generated functions of every target and stage, through every pass, with every oracle.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{self as engines, FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("pipeline");

fuzz_target!(init: engines::warm_up(), |input: Input<'_, TARGET>| input.run());
