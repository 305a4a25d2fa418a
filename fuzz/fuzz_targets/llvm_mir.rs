//! Generated and mutated MIR, through passes of a real LLVM, with every oracle.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("llvm_mir");

fuzz_target!(init: mirfuzz_fuzz::prepare(TARGET), |input: Input<'_, TARGET>| input.run_llvm(&mirfuzz_fuzz::HOOKS));
