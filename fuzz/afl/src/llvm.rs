//! Hands LLVM's edges to AFL++. LLVM runs in another process, so AFL++ cannot see them itself.

use std::process::ExitCode;

use mirfuzz_engines::{FuzzTarget, Hooks};

static HOOKS: Hooks = Hooks {
    count,
    is_known: mirfuzz_campaign::triage::is_known_below,
};

/// As [`crate::fuzz`].
pub fn fuzz(name: &str) -> ExitCode {
    let target = FuzzTarget::named(name).expect("each program is named after a fuzz target");
    target.prepare_llvm().inspect(|note| eprintln!("{note}"));
    crate::serve(name, |bytes| target.run_llvm(bytes, &HOOKS))
}

#[cfg(fuzzing)]
#[allow(unsafe_code)]
fn count(edge: u32, times: u8) {
    unsafe extern "C" {
        static mut __afl_area_ptr: *mut u8;
        static mut __afl_map_size: u32;
    }
    // SAFETY: the runtime keeps a map of this size at this address, and only this thread counts.
    unsafe {
        let counter = __afl_area_ptr.add((edge % __afl_map_size) as usize);
        *counter = (*counter).saturating_add(times);
    }
}

#[cfg(not(fuzzing))]
fn count(_edge: u32, _times: u8) {}
