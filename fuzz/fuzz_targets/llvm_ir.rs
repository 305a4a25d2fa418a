//! Generated LLVM IR, through all of a real LLVM, with every oracle.
#![cfg_attr(not(test), no_main)]

use libfuzzer_sys::fuzz_target;
use mirfuzz_engines::{FuzzTarget, Input};

const TARGET: usize = FuzzTarget::position("llvm_ir");

fuzz_target!(init: mirfuzz_fuzz::prepare(TARGET), |input: Input<'_, TARGET>| input.run_llvm(&mirfuzz_fuzz::HOOKS));
